//! A recipe with its operands by name, the same for every LLVM's spelling of it.

use super::{Detail, Form, Kind, Recipe, ReductionOp, Traits, ValueId};
use crate::ir::Opcode;

/// How far a later part lies from the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Distance {
    /// It is the first.
    None,
    /// This many times VF.
    Parts(ValueId),
    /// This many elements.
    Elements(ValueId),
}

/// The lanes in which an access or a reduction takes place: those below the length that the mask has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Active {
    /// `None` is every lane.
    pub mask: Option<ValueId>,
    /// The explicit vector length. `None` is VF.
    pub length: Option<ValueId>,
}

impl Active {
    /// Every lane.
    pub const ALL: Active = Active { mask: None, length: None };

    /// With this mask.
    #[must_use]
    pub fn mask(self, mask: impl Into<Option<ValueId>>) -> Active {
        Active { mask: mask.into(), ..self }
    }

    /// With this vector length.
    #[must_use]
    pub fn length(self, length: impl Into<Option<ValueId>>) -> Active {
        Active { length: length.into(), ..self }
    }

    /// As operands: the length comes first.
    pub(crate) fn operands(self) -> impl Iterator<Item = ValueId> {
        self.length.into_iter().chain(self.mask)
    }

    fn of(operands: &[ValueId], has_length: bool) -> Option<Active> {
        match (operands, has_length) {
            ([], false) => Some(Active::ALL),
            (&[mask], false) => Some(Active::ALL.mask(mask)),
            (&[length], true) => Some(Active::ALL.length(length)),
            (&[length, mask], true) => Some(Active::ALL.length(length).mask(mask)),
            _ => None,
        }
    }
}

/// One member of an interleave group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its place among the elements of one iteration.
    pub index: u32,
    /// The value that is loaded or stored.
    pub value: ValueId,
}

/// What [`Recipe::view`] gives. The manual's page on recipes says what each means.
///
/// ```
/// use vplanck::plan::{Plan, View};
///
/// let plan: Plan = "VPlan 'p' {\nb:\n  WIDEN store ir<%to>, ir<%x>, ir<%m>\nNo successors\n}".parse()?;
/// let View::Store { address, active, .. } = plan[plan.walk_recipes(None)[0]].view() else { panic!() };
/// assert_eq!((plan[address].name(), plan[active.mask.unwrap()].name()), ("ir<%to>", "ir<%m>"));
/// # Ok::<(), vplanck::ReadError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say it")]
pub enum View<'r> {
    /// An IR operation that is none of those below, in each active lane.
    #[non_exhaustive]
    Operation {
        opcode: Opcode,
        operands: Vec<ValueId>,
        active: Active,
    },
    /// `callee` is empty for a call through a pointer.
    #[non_exhaustive]
    Call {
        callee: &'r str,
        arguments: Vec<ValueId>,
        mask: Option<ValueId>,
    },
    #[non_exhaustive]
    Load {
        address: ValueId,
        active: Active,
    },
    #[non_exhaustive]
    Store {
        address: ValueId,
        value: ValueId,
        active: Active,
    },
    /// Its second result is the number of lanes that it loaded.
    #[non_exhaustive]
    FirstFaultingLoad {
        address: ValueId,
        active: Active,
    },
    #[non_exhaustive]
    Interleave {
        address: ValueId,
        factor: u32,
        members: Vec<Member>,
        stores: bool,
        active: Active,
    },
    #[non_exhaustive]
    Histogram {
        buckets: ValueId,
        amount: ValueId,
        subtracts: bool,
        mask: Option<ValueId>,
    },
    #[non_exhaustive]
    VectorPointer {
        base: ValueId,
        stride: Option<ValueId>,
        distance: Distance,
    },
    /// `lanes` is `None` where LLVM 19 leaves the VF out.
    #[non_exhaustive]
    VectorEndPointer {
        base: ValueId,
        lanes: Option<ValueId>,
        distance: Distance,
    },
    #[non_exhaustive]
    PtrAdd {
        base: ValueId,
        bytes: ValueId,
    },

    /// A phi with an operand for each edge, or a scalar one in a header.
    Phi,
    /// `advance` is how many steps one iteration takes. Once unrolled, it adds `wide_step` to `last_part` instead.
    #[non_exhaustive]
    Induction {
        start: ValueId,
        step: ValueId,
        advance: Option<ValueId>,
        wide_step: Option<ValueId>,
        last_part: Option<ValueId>,
    },
    /// It has one lane for every `scale` of the VF.
    #[non_exhaustive]
    ReductionPhi {
        start: ValueId,
        next: ValueId,
        part: Option<ValueId>,
        scale: u32,
    },
    #[non_exhaustive]
    RecurrencePhi {
        start: ValueId,
        next: ValueId,
    },
    #[non_exhaustive]
    LaneMaskPhi {
        start: ValueId,
        next: ValueId,
    },
    #[non_exhaustive]
    PredicatedPhi {
        value: ValueId,
    },
    /// A wrapped IR instruction or phi.
    Wrapped,

    #[non_exhaustive]
    BranchOnMask {
        mask: Option<ValueId>,
    },
    /// It takes the successor of the first condition that holds, or else the last.
    #[non_exhaustive]
    Branch {
        conditions: Vec<ValueId>,
    },
    #[non_exhaustive]
    BranchOnCount {
        count: ValueId,
        end: ValueId,
    },
    #[non_exhaustive]
    Switch {
        value: ValueId,
        cases: Vec<ValueId>,
    },

    /// Each value of `others` replaces what is there where its mask is set.
    #[non_exhaustive]
    Blend {
        first: ValueId,
        others: Vec<(ValueId, ValueId)>,
    },
    #[non_exhaustive]
    Not {
        value: ValueId,
    },
    #[non_exhaustive]
    LogicalAnd {
        first: ValueId,
        second: ValueId,
    },
    #[non_exhaustive]
    LogicalOr {
        first: ValueId,
        second: ValueId,
    },
    /// A recipe whose result is its operand.
    #[non_exhaustive]
    Same {
        value: ValueId,
    },
    #[non_exhaustive]
    Broadcast {
        value: ValueId,
    },
    #[non_exhaustive]
    BuildVector {
        lanes: Vec<ValueId>,
    },
    #[non_exhaustive]
    Reverse {
        value: ValueId,
    },
    #[non_exhaustive]
    Splice {
        before: ValueId,
        now: ValueId,
    },

    #[non_exhaustive]
    ScalarSteps {
        first: ValueId,
        step: ValueId,
        distance: Distance,
    },
    #[non_exhaustive]
    WideCanonicalIv {
        index: ValueId,
        distance: Distance,
    },
    #[non_exhaustive]
    PartIncrement {
        index: ValueId,
        distance: Distance,
    },
    #[non_exhaustive]
    DerivedIv {
        start: ValueId,
        count: ValueId,
        step: ValueId,
    },
    /// What the induction is once the vector loop has done all its iterations.
    #[non_exhaustive]
    ExitingIvValue {
        induction: ValueId,
    },
    #[non_exhaustive]
    WideIvStep {
        count: ValueId,
        step: ValueId,
    },
    StepVector,
    VScale,
    ExpandScev,
    /// It has `parts` times VF lanes.
    #[non_exhaustive]
    ActiveLaneMask {
        first: ValueId,
        end: ValueId,
        parts: Option<ValueId>,
    },
    /// The iterations that are left are `left`, less `done` in LLVM 19.
    #[non_exhaustive]
    VectorLength {
        left: ValueId,
        done: Option<ValueId>,
    },
    #[non_exhaustive]
    TripCountMinusVf {
        count: ValueId,
    },
    #[non_exhaustive]
    MaskPart {
        mask: ValueId,
        part: ValueId,
    },

    #[non_exhaustive]
    AnyOf {
        parts: Vec<ValueId>,
    },
    #[non_exhaustive]
    FirstActiveLane {
        parts: Vec<ValueId>,
    },
    #[non_exhaustive]
    LastActiveLane {
        parts: Vec<ValueId>,
    },
    #[non_exhaustive]
    ActiveLaneCount {
        parts: Vec<ValueId>,
    },
    #[non_exhaustive]
    InsertLane {
        vector: ValueId,
        value: ValueId,
        lane: ValueId,
    },
    #[non_exhaustive]
    ExtractLane {
        lane: ValueId,
        parts: Vec<ValueId>,
    },
    /// The last lane is 1 from the end. `by` gives the distance where it is an operand.
    #[non_exhaustive]
    ExtractFromEnd {
        value: ValueId,
        lanes: u32,
        by: Option<ValueId>,
    },
    /// Each part is a value and its mask.
    #[non_exhaustive]
    ExtractLastActive {
        parts: Vec<(ValueId, ValueId)>,
        otherwise: ValueId,
    },

    #[non_exhaustive]
    ReductionStart {
        start: ValueId,
        identity: ValueId,
        scale: ValueId,
    },
    /// Takes `values` into `chain`: a scalar, or with `is_partial` a shorter vector.
    #[non_exhaustive]
    Reduce {
        op: ReductionOp,
        chain: ValueId,
        values: ValueId,
        is_partial: bool,
        active: Active,
    },
    /// A reduction of the product of `factors`. A dump may hide the chain.
    #[non_exhaustive]
    Expression {
        op: ReductionOp,
        chain: Option<ValueId>,
        factors: Vec<ValueId>,
        is_partial: bool,
        active: Active,
    },
    /// Where `op` is not stated, it is that of the phi's chain.
    #[non_exhaustive]
    ReductionResult {
        phi: Option<ValueId>,
        op: Option<ReductionOp>,
        parts: Vec<ValueId>,
    },
    /// `chosen` is in the IR, if the recipe names its phi instead.
    #[non_exhaustive]
    AnyOfResult {
        first: ValueId,
        second: ValueId,
        parts: Vec<ValueId>,
    },
    #[non_exhaustive]
    FindIvResult {
        start: ValueId,
        sentinel: ValueId,
        parts: Vec<ValueId>,
    },

    /// Its kind is not known, only stands for work that a later pass does, or has the wrong operands.
    Opaque,
}

impl Recipe {
    /// Its operands by name.
    pub fn view(&self) -> View<'_> {
        let operands: smallvec::SmallVec<[ValueId; 6]> = self.operands().collect();
        let view = match self.kind {
            _ if self.detail == Detail::Opaque && self.origin.is_none() => None,
            _ if self.traits.contains(Traits::UNSEEN_FORM) => None,
            Kind::Op(opcode) => self.operation_view(opcode, &operands),
            _ => self.own_view(&operands),
        };
        view.unwrap_or(View::Opaque)
    }

    fn operation_view(&self, opcode: Opcode, operands: &[ValueId]) -> Option<View<'_>> {
        let mask = self.mask();
        let active = Active::ALL.mask(mask);
        let unmasked = &operands[..operands.len() - usize::from(mask.is_some())];
        Some(match (opcode, &self.detail) {
            (Opcode::Phi, _) => View::Phi,
            (Opcode::Load, _) => View::Load { address: self.address()?, active },
            (Opcode::Store, _) => View::Store { address: self.address()?, value: self.stored_value()?, active },
            (Opcode::Switch, _) => View::Switch { value: *operands.first()?, cases: operands[1..].to_vec() },
            (_, Detail::Call(call)) => {
                View::Call { callee: &call.name, arguments: operands.get(..call.arguments)?.to_vec(), mask }
            }
            (Opcode::Call, _) => return None,
            _ => View::Operation { opcode, operands: unmasked.to_vec(), active },
        })
    }

    /// What an optional last operand says, where a new recipe of the kind counts parts.
    fn distance(&self, last: &[ValueId]) -> Option<Distance> {
        match *last {
            [] => Some(Distance::None),
            [offset] if self.traits.contains(Traits::COUNTS_ELEMENTS) => Some(Distance::Elements(offset)),
            [part] => Some(Distance::Parts(part)),
            _ => None,
        }
    }

    fn own_view(&self, operands: &[ValueId]) -> Option<View<'_>> {
        use Kind::*;
        let (traits, has_length) = (self.traits, self.traits.contains(Traits::HAS_LENGTH));
        let op = if let Detail::Reduction(op) = self.detail { Some(op) } else { None };
        let from_end = |value, lanes| View::ExtractFromEnd { value, lanes, by: None };
        Some(match (self.kind, operands) {
            (CanonicalIv | VectorLengthPhi | CurrentIterationPhi | ResumePhi, _) => View::Phi,
            (Induction | PointerInduction, &[start, step, ref rest @ ..]) => {
                let (advance, unrolled) = rest.split_at(rest.len() % 2);
                View::Induction {
                    start,
                    step,
                    advance: advance.first().copied(),
                    wide_step: unrolled.first().copied(),
                    last_part: unrolled.get(1).copied(),
                }
            }
            (ReductionPhi, &[start, next, ref part @ ..]) => {
                let scale = if let Detail::Scale(scale) = self.detail { scale } else { 1 };
                View::ReductionPhi { start, next, part: part.first().copied(), scale }
            }
            (RecurrencePhi, &[start, next]) => View::RecurrencePhi { start, next },
            (LaneMaskPhi, &[start, next, ..]) => View::LaneMaskPhi { start, next },
            (PredicatedPhi, &[value]) => View::PredicatedPhi { value },
            (Ir | IrPhi, _) => View::Wrapped,
            (BranchOnMask, _) => View::BranchOnMask { mask: operands.first().copied() },
            (BranchOnCond | BranchOnTwoConds, [_, ..]) => View::Branch { conditions: operands.to_vec() },
            (BranchOnCount, &[count, end]) => View::BranchOnCount { count, end },
            (Blend, &[first, ..]) => {
                let others = self.blended().skip(1).filter_map(|(value, mask)| Some((value, mask?)));
                View::Blend { first, others: others.collect() }
            }
            (ScalarSteps, &[first, step, ref rest @ ..]) => {
                let without_vf = rest.get(usize::from(!traits.contains(Traits::COUNTS_PARTS))..).unwrap_or_default();
                View::ScalarSteps { first, step, distance: self.distance(without_vf)? }
            }
            (DerivedIv, &[start, count, step]) => View::DerivedIv { start, count, step },
            (VectorPointer, &[base, ref part @ ..]) if traits.contains(Traits::BACKWARDS) => {
                View::VectorEndPointer { base, lanes: None, distance: self.distance(part)? }
            }
            (VectorPointer, &[base, ref rest @ ..]) => {
                let (stride, rest) = rest.split_at_checked(traits.contains(Traits::HAS_STRIDE).into())?;
                let distance = match self.distance(rest)? {
                    Distance::Parts(offset) if !traits.contains(Traits::COUNTS_PARTS) => Distance::Elements(offset),
                    distance => distance,
                };
                View::VectorPointer { base, stride: stride.first().copied(), distance }
            }
            (VectorEndPointer | ReverseVectorPointer, &[base, lanes, ref rest @ ..]) => {
                View::VectorEndPointer { base, lanes: Some(lanes), distance: self.distance(rest)? }
            }
            (ExpandScev, []) => View::ExpandScev,
            (WideCanonicalIv, &[index, ref rest @ ..]) => {
                View::WideCanonicalIv { index, distance: self.distance(rest)? }
            }
            (PartIncrement, &[index, _, offset]) => View::PartIncrement { index, distance: Distance::Elements(offset) },
            (PartIncrement, &[index, _]) if traits.contains(Traits::NAMES_VF) => {
                View::PartIncrement { index, distance: Distance::None }
            }
            (PartIncrement, &[index, ref rest @ ..]) => View::PartIncrement { index, distance: self.distance(rest)? },
            (Interleave, &[address, ref rest @ ..]) => self.group_view(address, rest)?,
            (PartialReduce, &[values, chain, ..]) if traits.contains(Traits::SWAPPED) => {
                View::Reduce { op: op?, chain, values, is_partial: true, active: Active::ALL }
            }
            (Reduce | PartialReduce, &[chain, values, ref rest @ ..]) => View::Reduce {
                op: op?,
                chain,
                values,
                is_partial: self.kind == PartialReduce,
                active: Active::of(rest, has_length)?,
            },
            (Expression, &[first, ref rest @ ..]) => {
                let Detail::Bundle(bundle) = &self.detail else { return None };
                if bundle.hides_mask {
                    return None;
                }
                let (factors, rest) = rest.split_at_checked(bundle.casts.len())?;
                let active = Active::of(rest, has_length)?;
                let (chain, active) =
                    if bundle.hides_chain { (None, active.mask(first)) } else { (Some(first), active) };
                View::Expression {
                    op: bundle.op,
                    chain,
                    factors: factors.to_vec(),
                    is_partial: bundle.is_partial,
                    active,
                }
            }
            (Histogram, &[buckets, amount, ref mask @ ..]) => View::Histogram {
                buckets,
                amount,
                subtracts: self.detail == Detail::Operation(Opcode::Sub),
                mask: mask.first().copied(),
            },
            (FirstFaultingLoad, &[address, ref rest @ ..]) => {
                View::FirstFaultingLoad { address, active: Active::of(rest, !rest.is_empty())? }
            }
            (VpLoad, &[address, ref rest @ ..]) => View::Load { address, active: Active::of(rest, true)? },
            (VpStore, &[address, value, ref rest @ ..]) => {
                View::Store { address, value, active: Active::of(rest, true)? }
            }
            (VpOperation, &[ref operands @ .., length]) => {
                let Detail::Operation(opcode) = self.detail else { return None };
                View::Operation { opcode, operands: operands.to_vec(), active: Active::ALL.length(length) }
            }
            (Not, &[value]) => View::Not { value },
            (LogicalAnd, &[first, second]) => View::LogicalAnd { first, second },
            (LogicalOr, &[first, second]) => View::LogicalOr { first, second },
            (PtrAdd | WidePtrAdd, &[base, bytes]) => View::PtrAdd { base, bytes },
            (Splice, &[before, now]) => View::Splice { before, now },
            (Reverse, &[value]) => View::Reverse { value },
            (Broadcast, &[value]) => View::Broadcast { value },
            (MaskedCond, &[second, first]) => View::LogicalAnd { first, second },
            (ExitingIvValue, &[induction]) => View::ExitingIvValue { induction },
            (BuildVector | Unpack | ExtractLastPart | MaskedCond, &[value]) | (ResumeForEpilogue, &[value, ..]) => {
                View::Same { value }
            }
            (BuildVector, [_, _, ..]) => View::BuildVector { lanes: operands.to_vec() },
            (StepVector, []) => View::StepVector,
            (VScale, []) => View::VScale,
            (WideIvStep, &[count, step]) => View::WideIvStep { count, step },
            (ActiveLaneMask | WideLaneMask, &[first, end, ref parts @ ..]) => {
                View::ActiveLaneMask { first, end, parts: parts.first().copied() }
            }
            (MaskPart, &[mask, part]) => View::MaskPart { mask, part },
            (VectorLength, &[left]) => View::VectorLength { left, done: None },
            (VectorLength, &[done, left]) => View::VectorLength { left, done: Some(done) },
            (TripCountMinusVf, &[count, ..]) => View::TripCountMinusVf { count },
            (AnyOf, [_, ..]) => View::AnyOf { parts: operands.to_vec() },
            (FirstActiveLane, [_, ..]) => View::FirstActiveLane { parts: operands.to_vec() },
            (LastActiveLane, [_, ..]) => View::LastActiveLane { parts: operands.to_vec() },
            (ActiveLaneCount, [_, ..]) => View::ActiveLaneCount { parts: operands.to_vec() },
            (ReductionStart, &[start, identity, scale]) => View::ReductionStart { start, identity, scale },
            (ReductionResult, [_, ..]) if traits.contains(Traits::WITHOUT_PHI) => {
                View::ReductionResult { phi: None, op, parts: operands.to_vec() }
            }
            (ReductionResult, &[phi, _, ..]) => {
                View::ReductionResult { phi: Some(phi), op, parts: operands[1..].to_vec() }
            }
            (AnyOfResult, &[first, second, _, ..]) => {
                View::AnyOfResult { first, second, parts: operands[2..].to_vec() }
            }
            (FindIvResult, _) => {
                let [start, sentinel, parts @ ..] =
                    operands.get(usize::from(!traits.contains(Traits::WITHOUT_PHI))..)?
                else {
                    return None;
                };
                (!parts.is_empty()).then(|| View::FindIvResult {
                    start: *start,
                    sentinel: *sentinel,
                    parts: parts.to_vec(),
                })?
            }
            (ExtractFromEnd, &[value, by]) => View::ExtractFromEnd { value, lanes: 0, by: Some(by) },
            (ExtractLastElement | ExtractLastLane, &[value]) => from_end(value, 1),
            (ExtractPenultimate, &[value]) => from_end(value, 2),
            (InsertLane, &[vector, value, lane]) => View::InsertLane { vector, value, lane },
            (ExtractLane, &[lane, _, ..]) => View::ExtractLane { lane, parts: operands[1..].to_vec() },
            (ExtractLastActive, [_, _, _, ..]) if operands.len() % 2 == 1 => {
                let (otherwise, parts) =
                    if traits.contains(Traits::SWAPPED) { operands.split_first()? } else { operands.split_last()? };
                View::ExtractLastActive {
                    parts: parts.chunks_exact(2).map(|it| (it[0], it[1])).collect(),
                    otherwise: *otherwise,
                }
            }
            _ => return None,
        })
    }

    fn group_view(&self, address: ValueId, rest: &[ValueId]) -> Option<View<'_>> {
        let Detail::Group(group) = &self.detail else { return None };
        let stores = self.results.is_empty();
        let (active, stored) = rest.split_at(rest.len().checked_sub(if stores { group.indices.len() } else { 0 })?);
        let values = if stores { stored } else { &self.results[..] };
        let fits = !values.is_empty()
            && values.len() == group.indices.len()
            && group.indices.iter().all(|&index| index < group.factor);
        let members = group.indices.iter().zip(values).map(|(&index, &value)| Member { index, value }).collect();
        let active = Active::of(active, self.traits.contains(Traits::HAS_LENGTH))?;
        fits.then_some(View::Interleave { address, factor: group.factor, members, stores, active })
    }

    /// Whether it gives one value for all lanes because of its form.
    pub(crate) fn is_single_scalar(&self) -> bool {
        matches!(self.form, Form::Clone | Form::EmitScalar)
    }
}
