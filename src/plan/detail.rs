//! What a recipe carries besides its kind and operands. The reader fills it in, so that nothing else reads text.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use compact_str::CompactString;

use super::{Expr, ReductionOp};
use crate::ir::{Attributes, Flags, LoneInst, Opcode, Predicate, Step, Type, intrinsic};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Detail {
    #[default]
    None,
    Predicate(Predicate),
    Call(Arc<Callee>),
    /// What each index of a `getelementptr` adds.
    Steps(Arc<[Step]>),
    /// The type that a `getelementptr` or a vector pointer steps by, as a dump or a pass states it.
    Element(Type),
    /// The bytes that a load or a store touches in one lane, or that a vector pointer steps by.
    Bytes(u32),
    /// The type of the result, as a dump states it: `to i64`.
    Stated(Type),
    Reduction(ReductionOp),
    /// The operation of `vp.add` and its like, or of a histogram.
    Operation(Opcode),
    /// A reduction phi has one lane for every so many of the VF.
    Scale(u32),
    Group(Arc<Group>),
    Bundle(Arc<Bundle>),
    Scev(Arc<Expr>),
    Wrapped(Arc<Wrapped>),
    /// The words that name a kind which is not in the table, or an opaque recipe.
    UnknownKind(Arc<str>),
    /// Something that the plan does not model, so that two such recipes are never the same.
    Opaque,
}

bitflags::bitflags! {
    /// Where a recipe means something other than a new recipe of its kind does. Spellings differ between LLVMs.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Traits: u16 {
        /// A vector length stands among the operands.
        const HAS_LENGTH = 1;
        /// The access turns its data round by itself.
        const REVERSES_DATA = 1 << 1;
        /// The access turns its mask round by itself.
        const REVERSES_MASK = 1 << 2;
        /// The last operand is a part's number, where a new recipe has an offset or the VF.
        const COUNTS_PARTS = 1 << 3;
        /// The last operand is an offset in elements, where a new recipe has a part's number.
        const COUNTS_ELEMENTS = 1 << 4;
        /// A vector pointer has a stride before its offset.
        const HAS_STRIDE = 1 << 5;
        /// A vector pointer leads to the lowest element of a reversed access.
        const BACKWARDS = 1 << 6;
        /// A reduction phi puts its start value in one lane, and the identity in the others. Its result converts it.
        const SPREADS_START = 1 << 7;
        /// A reduction's result does not name its phi.
        const WITHOUT_PHI = 1 << 8;
        /// The parts of a reduction's result are scalars already.
        const IN_LOOP = 1 << 9;
        /// The parts of a reduction were chained, so the last one is the result.
        const ORDERED = 1 << 10;
        /// An unknown recipe is spelled as phis are.
        const PHI_LIKE = 1 << 11;
        /// The text does not say whether a float induction adds or subtracts its step.
        const DIRECTION_UNSTATED = 1 << 12;
        /// The chain of a partial reduction, or the default of an extraction, stands at the other end.
        const SWAPPED = 1 << 13;
        /// The second operand of a part's increment is the VF.
        const NAMES_VF = 1 << 14;
        /// Its text has a word that no known LLVM prints for its kind, so it may mean something new.
        const UNSEEN_FORM = 1 << 15;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Callee {
    /// Without its `@`. Empty for a call through a pointer.
    pub name: CompactString,
    /// An intrinsic's name without `llvm.` and type suffixes.
    pub intrinsic: Option<CompactString>,
    /// How many operands are arguments.
    pub arguments: usize,
    pub attributes: Attributes,
}

impl Callee {
    pub fn detail(name: &str, arguments: usize, attributes: Attributes) -> Detail {
        let intrinsic = intrinsic::base_name(name).map(Into::into);
        Detail::Call(Arc::new(Callee { name: name.into(), intrinsic, arguments, attributes }))
    }
}

/// An interleave group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Group {
    pub factor: u32,
    /// Each member's place among the `factor` elements of one iteration.
    pub indices: Vec<u32>,
}

/// The recipes that an `EXPRESSION` holds: a reduction of one value or of a product, each perhaps extended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bundle {
    pub op: ReductionOp,
    pub is_partial: bool,
    pub is_negated: bool,
    /// The product's flags.
    pub flags: Flags,
    /// For each factor, its cast and the type that it gives.
    pub casts: Vec<Option<(Opcode, Type)>>,
    /// The dump has the mask in the place of the chain, and the chain not at all.
    pub hides_chain: bool,
    /// The dump shows that it has a mask, but not which.
    pub hides_mask: bool,
}

/// A wrapped IR instruction. Most are never looked into, so each is read when it first is.
#[derive(Debug)]
pub(crate) struct Wrapped {
    text: CompactString,
    read: OnceLock<Option<Box<LoneInst>>>,
}

impl Wrapped {
    pub fn detail(instruction: &str) -> Detail {
        Detail::Wrapped(Arc::new(Wrapped { text: instruction.into(), read: OnceLock::new() }))
    }

    pub fn inst(&self) -> Option<&LoneInst> {
        self.read.get_or_init(|| LoneInst::read(&self.text).map(Box::new)).as_deref()
    }
}

impl PartialEq for Wrapped {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Wrapped {}

impl Hash for Wrapped {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}
