//! Recipes, and the description of one that is about to be inserted.

use std::sync::Arc;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{Effect, Form, Kind, NodeId, RecipeId, ReductionOp, ValueId};
use crate::diagnostic::Span;
use crate::ir::{Attributes, Flags, InstId, Opcode, Predicate, Step, Type, intrinsic};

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

/// What a kind needs to know besides its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Detail {
    #[default]
    None,
    Predicate(Predicate),
    /// The callee without its `@`, how many operands are arguments, and what the call promises.
    Call(Arc<(CompactString, usize, Attributes)>),
    /// What each index of a `getelementptr` adds.
    Steps(Arc<[Step]>),
    /// The bytes that a load or a store touches in one lane, or that a vector pointer steps by.
    Bytes(u32),
    /// The type that a dump states, as in `to i64`.
    Stated(Type),
    Reduction(ReductionOp),
    /// Something that the plan does not model, so that two such recipes are never the same.
    Opaque,
}

/// One step of a plan: a kind, operands, and zero or more results.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub(crate) kind: Kind,
    pub(crate) form: Form,
    pub(crate) flags: Flags,
    pub(crate) block: NodeId,
    pub(crate) previous: Option<RecipeId>,
    pub(crate) next: Option<RecipeId>,
    pub(crate) operands: SmallVec<[Operand; 3]>,
    pub(crate) results: SmallVec<[ValueId; 2]>,
    /// One for each operand, or none.
    pub(crate) labels: Vec<Label>,
    pub(crate) detail: Detail,
    /// The text that it was read from, with marks. Empty if it prints in the standard way.
    pub(crate) text: CompactString,
    pub(crate) span: Span,
    /// The instruction that it was built from.
    pub(crate) origin: Option<InstId>,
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
            Detail::Call(call) => Some(&call.0),
            _ => None,
        }
    }

    /// The operand that says in which lanes a load, store, division or call takes place, if it has one.
    pub fn mask(&self) -> Option<ValueId> {
        match (self.kind, &self.detail) {
            (Kind::Op(_), Detail::Call(call)) => self.operand(call.1 + usize::from(self.form == Form::Emit)),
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
            Detail::Call(call) if call.2.contains(Attributes::PURE) && !call.2.contains(Attributes::CONVERGENT) => {
                if call.2.contains(Attributes::SPECULATABLE) {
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

/// A recipe that is not in a plan yet. Give it to [`Plan::insert`](super::Plan::insert) or
/// [`Plan::define`](super::Plan::define).
///
/// It gets one result if its kind has one, printed as `vp<%N>` unless it is [`named`](Self::named).
#[derive(Clone, Debug)]
#[must_use]
pub struct NewRecipe {
    pub(crate) kind: Kind,
    pub(crate) form: Form,
    pub(crate) flags: Flags,
    pub(crate) operands: SmallVec<[ValueId; 4]>,
    pub(crate) labels: Vec<Label>,
    pub(crate) results: SmallVec<[(CompactString, Option<Type>); 1]>,
    pub(crate) detail: Detail,
    pub(crate) text: CompactString,
    pub(crate) origin: Option<InstId>,
}

impl NewRecipe {
    /// A recipe of `kind` in its usual form, which for an IR operation is [`Form::Emit`].
    pub fn new(kind: impl Into<Kind>, operands: impl IntoIterator<Item = ValueId>) -> Self {
        let kind = kind.into();
        let has_result = kind.row().results.0 > 0 || kind == Kind::Op(Opcode::Call);
        NewRecipe {
            kind,
            form: kind.usual_form(),
            flags: Flags::empty(),
            operands: operands.into_iter().collect(),
            labels: Vec::new(),
            results: has_result.then(Default::default).into_iter().collect(),
            detail: Detail::None,
            text: CompactString::default(),
            origin: None,
        }
    }

    /// An IR operation on all lanes at once.
    pub fn widen(opcode: Opcode, operands: impl IntoIterator<Item = ValueId>) -> Self {
        NewRecipe::new(opcode, operands).form(Form::Widen)
    }

    /// An `icmp`.
    pub fn icmp(predicate: Predicate, left: ValueId, right: ValueId) -> Self {
        NewRecipe::new(Opcode::ICmp, [left, right]).predicate(predicate)
    }

    /// A widened call of `callee`, such as `llvm.smax`.
    pub fn call(callee: &str, arguments: impl IntoIterator<Item = ValueId>) -> Self {
        let call = NewRecipe::widen(Opcode::Call, arguments);
        let detail = Detail::Call(Arc::new((callee.into(), call.operands.len(), intrinsic::attributes(callee))));
        call.detail(detail)
    }

    /// A phi whose operands are labelled with the blocks that they come from.
    pub fn phi(incoming: impl IntoIterator<Item = (ValueId, NodeId)>) -> Self {
        let (operands, labels): (Vec<_>, _) =
            incoming.into_iter().map(|(value, from)| (value, Label::Node(from))).unzip();
        NewRecipe { labels, ..NewRecipe::new(Opcode::Phi, operands) }
    }

    /// A wrapped IR instruction with this text. A phi takes one operand for each predecessor of its block.
    pub fn wrapped(instruction: &str, operands: impl IntoIterator<Item = ValueId>) -> Self {
        let kind = if is_ir_phi(instruction) { Kind::IrPhi } else { Kind::Ir };
        let mut text = CompactString::with_capacity(instruction.len() + 5);
        text.push_str("IR   ");
        if instruction.contains(char::is_control) {
            text.push_str(&instruction.replace(char::is_control, " "));
        } else {
            text.push_str(instruction);
        }
        NewRecipe { text, ..NewRecipe::new(kind, operands) }
    }

    /// Sets the form.
    pub fn form(self, form: Form) -> Self {
        NewRecipe { form, ..self }
    }

    /// Sets the flags.
    pub fn flags(self, flags: Flags) -> Self {
        NewRecipe { flags, ..self }
    }

    /// Sets a comparison's condition.
    pub fn predicate(self, predicate: Predicate) -> Self {
        self.detail(Detail::Predicate(predicate))
    }

    /// Names the result: `x` prints as `vp<%x>`, and a whole name such as `ir<%x>` as it is.
    /// A name that is taken is printed with a suffix, such as `.1`.
    pub fn named(mut self, name: &str) -> Self {
        let is_whole = name.starts_with("ir<") || name.starts_with("vp<");
        if let Some(result) = self.results.first_mut() {
            result.0 = if is_whole { name.into() } else { compact_str::format_compact!("vp<%{name}>") };
        }
        self
    }

    /// Gives the result the type of one lane, so that the verifier checks its uses.
    pub fn typed(mut self, ty: impl Into<Option<Type>>) -> Self {
        if let Some(result) = self.results.first_mut() {
            result.1 = ty.into();
        }
        self
    }

    pub(crate) fn detail(self, detail: Detail) -> Self {
        NewRecipe { detail, ..self }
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
