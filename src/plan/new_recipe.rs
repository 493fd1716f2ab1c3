//! The description of a recipe that is about to be inserted.

use std::sync::Arc;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{
    Active, Bundle, Callee, Detail, Form, Group, Kind, Label, NodeId, ReductionOp, Traits, ValueId, Wrapped, is_ir_phi,
};
use crate::ir::{Flags, InstId, Opcode, Predicate, Type, intrinsic};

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
    pub(crate) traits: Traits,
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
            traits: Traits::empty(),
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

    /// An operation of which only a name is known, with any number of results. Passes take it to have effects, and as
    /// its block's last recipe it may be the branch. In `name`, all but letters, digits, `.` and `_` print as `_`.
    pub fn opaque(name: &str, operands: impl IntoIterator<Item = ValueId>, results: usize) -> Self {
        let results = std::iter::repeat_n(Default::default(), results).collect();
        NewRecipe { results, ..NewRecipe::new(Kind::Opaque, operands) }
            .detail(Detail::UnknownKind(plain_name(name).into()))
    }

    /// An `icmp`.
    pub fn icmp(predicate: Predicate, left: ValueId, right: ValueId) -> Self {
        NewRecipe::new(Opcode::ICmp, [left, right]).predicate(predicate)
    }

    /// A widened call of `callee`, such as `llvm.smax`.
    pub fn call(callee: &str, arguments: impl IntoIterator<Item = ValueId>) -> Self {
        let call = NewRecipe::widen(Opcode::Call, arguments);
        let detail = Callee::detail(callee, call.operands.len(), intrinsic::attributes(callee));
        call.detail(detail)
    }

    /// A widened load of lanes of type `ty`: consecutive from a vector pointer, or a gather from a vector of addresses.
    pub fn load(ty: Type, address: ValueId, active: Active) -> Self {
        let kind = if active.length.is_some() { Kind::VpLoad } else { Opcode::Load.into() };
        NewRecipe::new(kind, [address].into_iter().chain(active.operands())).form(Form::Widen).typed(ty)
    }

    /// A widened store.
    pub fn store(address: ValueId, value: ValueId, active: Active) -> Self {
        let kind = if active.length.is_some() { Kind::VpStore } else { Opcode::Store.into() };
        NewRecipe::new(kind, [address, value].into_iter().chain(active.operands())).form(Form::Widen)
    }

    /// A `getelementptr` into `element`.
    pub fn element_pointer(element: Type, base: ValueId, indices: impl IntoIterator<Item = ValueId>) -> Self {
        NewRecipe::new(Opcode::GetElementPtr, [base].into_iter().chain(indices)).detail(Detail::Element(element))
    }

    /// An interleave group that loads. Each iteration covers `factor` elements, and each member is the index of one of
    /// them with its type. It has a result for each member.
    pub fn interleaved_load(
        address: ValueId,
        factor: u32,
        members: impl IntoIterator<Item = (u32, Type)>,
        active: Active,
    ) -> Self {
        let (indices, results) =
            members.into_iter().map(|(index, ty)| (index, (CompactString::default(), Some(ty)))).unzip();
        let group =
            NewRecipe::new(Kind::Interleave, [address].into_iter().chain(active.operands())).with_length(active);
        NewRecipe { results, ..group }.detail(Detail::Group(Arc::new(Group { factor, indices })))
    }

    /// An interleave group that stores each member's value at its index.
    pub fn interleaved_store(
        address: ValueId,
        factor: u32,
        members: impl IntoIterator<Item = (u32, ValueId)>,
        active: Active,
    ) -> Self {
        let (indices, values): (_, Vec<_>) = members.into_iter().unzip();
        let group = NewRecipe::new(Kind::Interleave, [address].into_iter().chain(active.operands()).chain(values));
        group.with_length(active).detail(Detail::Group(Arc::new(Group { factor, indices })))
    }

    /// Takes the active lanes of `values` into the scalar `chain`, in order.
    pub fn reduce(op: ReductionOp, chain: ValueId, values: ValueId, active: Active) -> Self {
        let operands = [chain, values].into_iter().chain(active.operands());
        NewRecipe::new(Kind::Reduce, operands).with_length(active).detail(Detail::Reduction(op))
    }

    /// Takes the active lanes of `values` into `chain`, a vector with fewer lanes.
    pub fn partial_reduce(op: ReductionOp, chain: ValueId, values: ValueId, active: Active) -> Self {
        NewRecipe { kind: Kind::PartialReduce, ..NewRecipe::reduce(op, chain, values, active) }
    }

    /// A reduction phi with one lane for every `scale` of the VF. Push its back-edge value later.
    pub fn scaled_reduction_phi(start: ValueId, scale: u32) -> Self {
        NewRecipe::new(Kind::ReductionPhi, [start]).detail(Detail::Scale(scale))
    }

    /// Adds to the scalar `chain` the lanes of one factor or of the product of two, each after its cast if it has one.
    pub fn expression(chain: ValueId, factors: impl IntoIterator<Item = (ValueId, Option<(Opcode, Type)>)>) -> Self {
        let (factors, casts): (Vec<_>, _) = factors.into_iter().unzip();
        let op = ReductionOp::Arithmetic(Opcode::Add);
        let bundle = Bundle {
            op,
            is_partial: false,
            is_negated: false,
            flags: Flags::empty(),
            casts,
            hides_chain: false,
            hides_mask: false,
        };
        NewRecipe::new(Kind::Expression, [chain].into_iter().chain(factors)).detail(Detail::Bundle(Arc::new(bundle)))
    }

    /// Adds `amount` at each active lane's address, or with [`Opcode::Sub`] subtracts it. Addresses may repeat.
    pub fn histogram(opcode: Opcode, buckets: ValueId, amount: ValueId, mask: Option<ValueId>) -> Self {
        NewRecipe::new(Kind::Histogram, [buckets, amount].into_iter().chain(mask)).detail(Detail::Operation(opcode))
    }

    fn with_length(mut self, active: Active) -> Self {
        self.traits.set(Traits::HAS_LENGTH, active.length.is_some());
        self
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
        NewRecipe { text, ..NewRecipe::new(kind, operands) }.detail(Wrapped::detail(instruction))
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

/// `name` with nothing in it that a dump gives a meaning.
pub(super) fn plain_name(name: &str) -> String {
    name.replace(|it: char| !it.is_alphanumeric() && it != '.', "_").trim_end_matches('_').to_owned()
        + if name.is_empty() { "_" } else { "" }
}
