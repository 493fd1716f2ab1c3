//! The types and shapes of each kind's operands and results. Inference and the type rules both read this table.

use super::{Detail, Form, Kind, Recipe, Traits};
use crate::ir::role::{
    ANY, COMPARED, INT, LENGTH, MASK, NUMBER, POINTER, Role, SAME, SAME_FLOAT, SAME_INT, SAME_NUMBER, SAME_POINTER,
    of_intrinsic,
};
use crate::ir::{Class, Opcode};

/// Whether a result is one value for all lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Uniform,
    Varying,
    /// It varies if an operand does.
    Lanewise,
    /// It varies, and a branch on it means its first lane.
    LaneMask,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    pub result: Role,
    pub shape: Shape,
    leading: &'static [Role],
    /// The further operands take these in turn.
    repeated: &'static [Role],
}

const fn row(result: Role, shape: Shape, leading: &'static [Role], repeated: &'static [Role]) -> Signature {
    Signature { result, shape, leading, repeated }
}

impl Signature {
    pub fn operand(&self, index: usize) -> Role {
        match index.checked_sub(self.leading.len()) {
            None => self.leading[index],
            Some(further) => self.repeated[further % self.repeated.len()],
        }
    }
}

impl Recipe {
    pub(crate) fn signature(&self) -> Signature {
        let signature = match (self.kind, &self.detail) {
            // A lit test's pattern may hide operands, and shift the others.
            (_, Detail::Opaque) if self.origin.is_none() => row(ANY, Shape::Uniform, &[], &[ANY]),
            (_, Detail::Call(call)) => {
                call.intrinsic.as_deref().map_or(row(ANY, Shape::Lanewise, &[], &[ANY]), intrinsic)
            }
            (Kind::Op(opcode), _) => operation(opcode, self.form),
            _ => self.own_signature(),
        };
        if self.is_single_scalar() { Signature { shape: Shape::Uniform, ..signature } } else { signature }
    }

    fn own_signature(&self) -> Signature {
        use Kind::*;
        use Shape::{LaneMask, Lanewise, Uniform, Varying};
        let has = |traits: Traits| self.traits.contains(traits);
        match self.kind {
            CanonicalIv | VectorLengthPhi | CurrentIterationPhi => row(SAME_INT, Uniform, &[], &[SAME_INT]),
            // A truncated induction's start and step are wider than its result.
            Induction if matches!(self.detail, Detail::Stated(_)) => row(INT, Varying, &[SAME_INT, SAME_INT], &[INT]),
            Induction => row(SAME_NUMBER, Varying, &[SAME_NUMBER, SAME_NUMBER], &[NUMBER]),
            PointerInduction => row(SAME_POINTER, Varying, &[SAME_POINTER, INT], &[ANY]),
            ReductionPhi => row(SAME, Varying, &[SAME, SAME], &[INT]),
            RecurrencePhi | Splice => row(SAME, Varying, &[], &[SAME]),
            LaneMaskPhi => row(MASK, LaneMask, &[MASK, MASK], &[INT]),
            PredicatedPhi | Reverse | Unpack | BuildVector | ExtractLastPart => row(SAME, Lanewise, &[], &[SAME]),
            ResumePhi | IrPhi | Broadcast | ExtractLastElement | ExtractLastLane | ExtractPenultimate => {
                row(SAME, Uniform, &[], &[SAME])
            }
            BranchOnMask | BranchOnCond | BranchOnTwoConds => row(ANY, Uniform, &[], &[MASK]),
            BranchOnCount => row(ANY, Uniform, &[], &[SAME_INT]),
            Blend if self.operands.len() % 2 == 1 => row(SAME, Lanewise, &[SAME], &[SAME, MASK]),
            Blend => row(SAME, Lanewise, &[], &[SAME, MASK]),
            ScalarSteps => row(SAME_NUMBER, Varying, &[SAME_NUMBER, SAME_NUMBER], &[NUMBER]),
            DerivedIv => row(SAME, Uniform, &[SAME, INT], &[NUMBER]),
            VectorPointer | VectorEndPointer | ReverseVectorPointer => {
                row(SAME_POINTER, Varying, &[SAME_POINTER], &[INT])
            }
            PtrAdd | WidePtrAdd => row(SAME_POINTER, Lanewise, &[SAME_POINTER], &[INT]),
            ExpandScev => row(COMPARED, Uniform, &[], &[ANY]),
            WideCanonicalIv => row(SAME_INT, Varying, &[SAME_INT], &[INT]),
            PartIncrement | TripCountMinusVf => row(SAME_INT, Uniform, &[SAME_INT], &[INT]),
            Interleave => row(ANY, Varying, &[POINTER], &[ANY]),
            Reduce if has(Traits::HAS_LENGTH) => {
                row(SAME_NUMBER, Uniform, &[SAME_NUMBER, SAME_NUMBER, LENGTH], &[MASK])
            }
            Reduce => row(SAME_NUMBER, Uniform, &[SAME_NUMBER, SAME_NUMBER], &[MASK]),
            PartialReduce if has(Traits::HAS_LENGTH) => {
                row(SAME_NUMBER, Varying, &[SAME_NUMBER, SAME_NUMBER, LENGTH], &[MASK])
            }
            PartialReduce => row(SAME_NUMBER, Varying, &[SAME_NUMBER, SAME_NUMBER], &[MASK]),
            Expression => match &self.detail {
                Detail::Bundle(bundle) if !bundle.hides_chain => row(SAME_NUMBER, Lanewise, &[SAME_NUMBER], &[NUMBER]),
                _ => row(NUMBER, Lanewise, &[], &[NUMBER]),
            },
            Histogram => row(ANY, Varying, &[POINTER, INT], &[MASK]),
            FirstFaultingLoad => row(ANY, Uniform, &[POINTER], &[INT]),
            VpLoad => row(ANY, Varying, &[POINTER, LENGTH], &[MASK]),
            VpStore => row(ANY, Varying, &[POINTER, ANY, LENGTH], &[MASK]),
            VpOperation if self.operands.len() == 2 => row(SAME_FLOAT, Lanewise, &[SAME_FLOAT], &[LENGTH]),
            VpOperation => row(SAME_NUMBER, Lanewise, &[SAME_NUMBER, SAME_NUMBER], &[LENGTH]),
            Not => row(SAME_INT, Lanewise, &[], &[SAME_INT]),
            LogicalAnd | LogicalOr | MaskedCond => row(MASK, Lanewise, &[], &[MASK]),
            AnyOf => row(MASK, Uniform, &[], &[MASK]),
            AliasMask => row(MASK, LaneMask, &[], &[ANY]),
            StepVector => row(NUMBER, Varying, &[], &[ANY]),
            VScale => row(INT, Uniform, &[], &[ANY]),
            WideIvStep => row(SAME_NUMBER, Uniform, &[NUMBER], &[NUMBER]),
            ActiveLaneMask | WideLaneMask => row(MASK, LaneMask, &[SAME_INT, SAME_INT], &[INT]),
            MaskPart => row(SAME, LaneMask, &[SAME], &[INT]),
            VectorLength => row(LENGTH, Uniform, &[], &[SAME_INT]),
            FirstActiveLane | LastActiveLane | ActiveLaneCount => row(INT, Uniform, &[], &[MASK]),
            ReductionStart => row(SAME, Varying, &[SAME, SAME], &[INT]),
            // Before LLVM 21 the lanes may be narrower than the result, or an any-of's flags.
            ReductionResult if has(Traits::WITHOUT_PHI) => row(SAME, Uniform, &[], &[SAME]),
            ReductionResult if has(Traits::SPREADS_START) => row(ANY, Uniform, &[ANY], &[SAME]),
            ReductionResult => row(SAME, Uniform, &[ANY], &[SAME]),
            AnyOfResult => row(SAME, Uniform, &[ANY, SAME], &[MASK]),
            FindIvResult => row(SAME_INT, Uniform, &[], &[SAME_INT]),
            ExtractFromEnd => row(SAME, Uniform, &[SAME], &[INT]),
            InsertLane => row(SAME, Varying, &[SAME, SAME], &[INT]),
            ExtractLane => row(SAME, Uniform, &[INT], &[SAME]),
            ExtractLastActive if has(Traits::SWAPPED) => row(SAME, Uniform, &[SAME], &[SAME, MASK]),
            ExtractLastActive => row(SAME, Uniform, &[], &[SAME, MASK]),
            ResumeForEpilogue | ExitingIvValue => row(SAME, Uniform, &[SAME], &[ANY]),
            Op(_) | Llvm19Induction | Ir | LiveOut | BuildStructVector | UnknownPhi | Unknown | Opaque | OpaquePhi
            | OpaqueHeaderPhi | OpaqueInduction | OpaquePredicatedPhi | OpaqueResumePhi | OpaqueWrappedPhi => {
                row(ANY, Uniform, &[], &[ANY])
            }
        }
    }
}

fn operation(opcode: Opcode, form: Form) -> Signature {
    use Shape::{Lanewise, Uniform};
    match (opcode.class(), opcode) {
        (Class::IntBinary, _) => row(SAME_INT, Lanewise, &[SAME_INT, SAME_INT], &[MASK]),
        (Class::FloatBinary, _) => row(SAME_FLOAT, Lanewise, &[SAME_FLOAT, SAME_FLOAT], &[MASK]),
        (_, Opcode::FNeg) => row(SAME_FLOAT, Lanewise, &[SAME_FLOAT], &[MASK]),
        (_, Opcode::Freeze) => row(SAME, Lanewise, &[SAME], &[MASK]),
        (_, Opcode::ICmp) => row(MASK, Lanewise, &[COMPARED, COMPARED], &[MASK]),
        (_, Opcode::FCmp) => row(MASK, Lanewise, &[SAME_FLOAT, SAME_FLOAT], &[MASK]),
        (_, Opcode::Select) => row(SAME, Lanewise, &[MASK, SAME, SAME], &[MASK]),
        (_, Opcode::Trunc | Opcode::ZExt | Opcode::SExt) => row(INT, Lanewise, &[INT], &[MASK]),
        (_, Opcode::IntToPtr) => row(POINTER, Lanewise, &[INT], &[MASK]),
        (Class::Cast, _) => row(ANY, Lanewise, &[ANY], &[MASK]),
        (_, Opcode::GetElementPtr) => row(POINTER, Lanewise, &[POINTER], &[INT]),
        (_, Opcode::Load) => row(ANY, Lanewise, &[POINTER], &[MASK]),
        (_, Opcode::Store) if form == Form::Widen => row(ANY, Lanewise, &[POINTER, ANY], &[MASK]),
        (_, Opcode::Store) => row(ANY, Lanewise, &[ANY, POINTER], &[MASK]),
        (_, Opcode::Phi) => row(SAME, Lanewise, &[], &[SAME]),
        (_, Opcode::Switch) => row(ANY, Uniform, &[], &[SAME_INT]),
        (_, Opcode::ExtractElement) => row(ANY, Uniform, &[ANY], &[INT]),
        _ => row(ANY, Lanewise, &[], &[ANY]),
    }
}

/// A callee or a mask may follow the arguments.
fn intrinsic(name: &str) -> Signature {
    let shape = match name {
        "vscale" => Shape::Uniform,
        "vector.extract" | "loop.dependence.war.mask" | "loop.dependence.raw.mask" => Shape::LaneMask,
        _ => Shape::Lanewise,
    };
    let (result, arguments) = of_intrinsic(name).unwrap_or((ANY, &[]));
    row(result, shape, arguments, &[ANY])
}
