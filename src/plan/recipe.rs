//! Recipes.

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{Detail, Effect, Form, Kind, NodeId, RecipeId, Traits, ValueId};
use crate::diagnostic::Span;
use crate::ir::{Attributes, Flags, InstId, LoneInst, Opcode, Predicate};

/// Marks in a recipe's remembered text, where its present results, operands and labels go.
pub(crate) const RESULT_MARK: char = '\u{1}';
pub(crate) const OPERAND_MARK: char = '\u{2}';
pub(crate) const LABEL_MARK: char = '\u{3}';

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub value: ValueId,
    /// This use's index in the value's use list, so that it can be taken out in constant time.
    pub slot: u32,
    pub span: Span,
}

/// Where a labelled phi operand says that it comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label {
    Node(NodeId),
    /// A name that no predecessor has.
    Stray(CompactString),
}

/// One step of a plan: a kind, operands, and zero or more results.
#[derive(Clone, Debug)]
// What the verifier reads of every recipe stands together, at the end: beside the arena's version of the slot.
#[repr(C)]
pub struct Recipe {
    /// One for each operand, or none.
    pub(crate) labels: Vec<Label>,
    pub(crate) detail: Detail,
    /// The text that it was read from, with marks. Empty if it prints in the standard way.
    pub(crate) text: CompactString,
    pub(crate) span: Span,
    /// The instruction that it was built from.
    pub(crate) origin: Option<InstId>,
    pub(crate) previous: Option<RecipeId>,
    pub(crate) block: NodeId,
    pub(crate) operands: SmallVec<[Operand; 3]>,
    pub(crate) results: SmallVec<[ValueId; 2]>,
    pub(crate) flags: Flags,
    pub(crate) traits: Traits,
    pub(crate) kind: Kind,
    pub(crate) form: Form,
    pub(crate) next: Option<RecipeId>,
}

impl Recipe {
    /// What it computes.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// How it is carried out across the lanes.
    pub fn form(&self) -> Form {
        self.form
    }

    /// Its `nuw`, `inbounds`, fast-math and other flags.
    pub fn flags(&self) -> Flags {
        self.flags
    }

    /// The block that it stands in.
    pub fn block(&self) -> NodeId {
        self.block
    }

    /// Its operands, in the order in which they are printed.
    pub fn operands(&self) -> impl ExactSizeIterator<Item = ValueId> + DoubleEndedIterator + Clone {
        self.operands.iter().map(|operand| operand.value)
    }

    /// The operand at `index`, if it has one there.
    pub fn operand(&self, index: usize) -> Option<ValueId> {
        self.operands.get(index).map(|operand| operand.value)
    }

    /// The values that it defines.
    pub fn results(&self) -> &[ValueId] {
        &self.results
    }

    /// Its first result, which for most kinds is the only one.
    pub fn result(&self) -> Option<ValueId> {
        self.results.first().copied()
    }

    /// A comparison's condition.
    pub fn predicate(&self) -> Option<Predicate> {
        match self.detail {
            Detail::Predicate(predicate) => Some(predicate),
            _ => None,
        }
    }

    /// The name of the function that it calls, without the `@`.
    pub fn callee(&self) -> Option<&str> {
        match &self.detail {
            Detail::Call(call) => Some(&call.name),
            _ => None,
        }
    }

    /// The operand that says in which lanes a load, store, division or call takes place, if it has one.
    pub fn mask(&self) -> Option<ValueId> {
        match (self.kind, &self.detail) {
            (Kind::Op(_), Detail::Call(call)) => self.operand(call.arguments + usize::from(self.form == Form::Emit)),
            (Kind::Op(Opcode::GetElementPtr), Detail::Steps(steps)) => self.operand(steps.len() + 1),
            (Kind::Op(_), _) if self.kind.row().operands.1 <= 3 => self.operand(self.kind.row().operands.1.into()),
            _ => None,
        }
    }

    /// The address of a load or a store. A widened store takes it first, and the other forms take it second.
    pub fn address(&self) -> Option<ValueId> {
        match self.kind {
            Kind::Op(Opcode::Load) | Kind::VpLoad | Kind::VpStore | Kind::Interleave => self.operand(0),
            Kind::Op(Opcode::Store) => self.operand(usize::from(self.form != Form::Widen)),
            _ => None,
        }
    }

    /// The value that a store writes.
    pub fn stored_value(&self) -> Option<ValueId> {
        self.operand(usize::from(self.form == Form::Widen)).filter(|_| self.is(Opcode::Store))
    }

    /// What it does besides giving its results. An unknown recipe [`Writes`](Effect::Writes).
    pub fn effect(&self) -> Effect {
        match &self.detail {
            _ if self.flags.intersects(Flags::VOLATILE | Flags::ATOMIC) => Effect::Writes,
            Detail::Call(call)
                if call.attributes.contains(Attributes::PURE) && !call.attributes.contains(Attributes::CONVERGENT) =>
            {
                if call.attributes.contains(Attributes::SPECULATABLE) {
                    Effect::Pure
                } else {
                    Effect::Traps
                }
            }
            _ if self.kind == Kind::Interleave && !self.results.is_empty() => Effect::Reads,
            _ => self.kind.row().effect,
        }
    }

    /// Whether it is this IR operation, in any form.
    pub fn is(&self, opcode: Opcode) -> bool {
        self.kind == Kind::Op(opcode)
    }

    pub(crate) fn opcode(&self) -> Option<Opcode> {
        match self.kind {
            Kind::Op(opcode) => Some(opcode),
            _ => None,
        }
    }

    /// The name of the intrinsic that it calls, without `llvm.` and type suffixes.
    pub(crate) fn intrinsic(&self) -> Option<&str> {
        match &self.detail {
            Detail::Call(call) => call.intrinsic.as_deref(),
            _ => None,
        }
    }

    /// The IR instruction that it wraps, unless that cannot be read.
    pub(crate) fn wrapped(&self) -> Option<&LoneInst> {
        match &self.detail {
            Detail::Wrapped(wrapped) => wrapped.inst(),
            _ => None,
        }
    }

    /// The operands, if there are exactly `N`.
    pub(crate) fn exactly<const N: usize>(&self) -> Option<[ValueId; N]> {
        <&[Operand; N]>::try_from(&self.operands[..]).ok().map(|operands| operands.map(|operand| operand.value))
    }

    /// A blend's values, each with its mask. The first may have none.
    pub(crate) fn blended(&self) -> impl Iterator<Item = (ValueId, Option<ValueId>)> {
        let (first, pairs) = self.operands.split_at(self.operands.len() % 2);
        let first = first.iter().map(|only| (only.value, None));
        first.chain(pairs.chunks_exact(2).map(|pair| (pair[0].value, Some(pair[1].value))))
    }
}

pub(crate) fn is_ir_phi(instruction: &str) -> bool {
    let name_end = if let Some(quoted) = instruction.strip_prefix("%\"") {
        quoted.find('"').map(|at| at + 3)
    } else {
        instruction.find(' ')
    };
    name_end.is_some_and(|end| instruction[end..].starts_with(" = phi "))
}
