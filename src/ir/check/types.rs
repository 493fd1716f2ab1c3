//! Operand types, and token-like values.

use super::Checker;
use crate::diagnostic::{Finding, Rule, Span};
use crate::ir::{Class, Constant, Detail, Flags, Inst, Opcode, Predicate, Type, Value, intrinsic, role};

impl Checker<'_> {
    pub(super) fn types(&mut self) {
        let function = self.function;
        for inst in function.inst_ids().map(|id| &function[id]) {
            // A callee's address space is not written at the call.
            for operand in inst.operands.iter().skip(inst.opcode.is_call().into()) {
                let constant = function.constant(operand.value);
                if operand.ty != Type::Metadata && constant.is_some_and(|it| !it.fits(&operand.ty)) {
                    self.mismatch(operand.span, format!("{} is no `{}`", self.quote_operand(operand), operand.ty));
                    continue;
                }
                let defined = match operand.value {
                    Value::Argument(index) => &function.parameters[index as usize].ty,
                    Value::Inst(id) => &function[id].ty,
                    Value::Block(_) => &Type::Label,
                    Value::Constant(_) if operand.ty == Type::Label => &Type::Void,
                    value => match function
                        .constant(value)
                        .and_then(|it| if let Constant::Global(name) = it { self.module.global(name) } else { None })
                    {
                        Some(global) if !global.is_alias => &Type::Ptr(global.space),
                        _ => continue,
                    },
                };
                if *defined != operand.ty && operand.ty != Type::Metadata {
                    let name = self.quote_operand(operand);
                    self.mismatch(
                        operand.span,
                        format!("{name} has type `{defined}`, but is used as `{}`", operand.ty),
                    );
                }
            }
            if let Some(problem) = self.misfit(inst) {
                self.mismatch(inst.at, format!("`{}` {problem}", inst.opcode));
            }
            if matches!(inst.opcode, Opcode::Phi | Opcode::Select) && inst.ty.is_token_like() {
                let message = format!("a value of type `{}` may not pass through a `{}`", inst.ty, inst.opcode);
                let rule = if inst.opcode == Opcode::Select && inst.ty != Type::Token {
                    Rule::TOKEN_SELECT
                } else {
                    Rule::TOKEN_PHI
                };
                self.findings.push(Finding::new(rule, inst.at, message));
            }
        }
    }

    fn mismatch(&mut self, at: Span, message: String) {
        self.findings.push(Finding::new(Rule::TYPE_MISMATCH, at, message));
    }

    /// What is wrong with the types written in `inst`, whatever its operands' definitions are.
    fn misfit(&self, inst: &Inst) -> Option<String> {
        let ty = |index: usize| inst.operands.get(index).map_or(&Type::Void, |operand| &operand.ty);
        let first = ty(0).lane();
        let unless = |holds: bool, problem: &str| (!holds).then(|| problem.to_owned());
        let is_arithmetic = matches!(inst.opcode.class(), Class::IntBinary | Class::FloatBinary)
            || matches!(inst.opcode, Opcode::ICmp | Opcode::FCmp | Opcode::FNeg);
        let stray_flags = match inst.opcode.class() {
            Class::Cast => inst.flags - inst.opcode.allowed_flags() - Flags::FAST,
            _ if is_arithmetic => inst.flags - inst.opcode.allowed_flags(),
            _ => Flags::empty(),
        };
        let is_vector = |index: usize| ty(index).length().is_some();
        match (inst.opcode.class(), inst.opcode) {
            _ if !stray_flags.is_empty() => Some(format!("takes no flag{stray_flags}")),
            _ if inst.predicate().is_some_and(|it| !is_predicate_of(inst.opcode, it)) => {
                Some("has no such predicate".into())
            }
            (Class::Cast, opcode) if opcode != Opcode::BitCast && ty(0).length() != inst.ty.length() => {
                Some("cannot change the number of lanes".into())
            }
            (_, Opcode::Select) if is_vector(0) && ty(0).length() != ty(1).length() => {
                Some("takes a lane of its condition for each lane".into())
            }
            (_, Opcode::ExtractElement) => unless(is_vector(0) && ty(1).is_int(), "takes a vector and an integer"),
            (_, Opcode::InsertElement) => unless(
                is_vector(0) && ty(1) == first && ty(2).is_int(),
                "takes a vector, one of its lanes and an integer",
            ),
            (_, Opcode::ShuffleVector) => unless(
                is_vector(0) && ty(0) == ty(1) && is_vector(2) && *ty(2).lane() == Type::I32,
                "takes two vectors of one type and a vector of `i32`",
            ),
            (_, Opcode::InsertValue) => {
                let Detail::Indices(indices) = &inst.detail else { return None };
                let member =
                    indices.iter().try_fold(ty(0), |whole, &index| self.module.layout.member(whole, index as usize))?;
                (member != ty(1)).then(|| format!("puts a `{}` where a `{member}` belongs", ty(1)))
            }
            (Class::IntBinary, _) => unless(first.is_int(), "takes integers"),
            (Class::FloatBinary, _) | (_, Opcode::FNeg | Opcode::FCmp) => unless(first.is_float(), "takes floats"),
            (Class::Cast, opcode) => (!can_cast(opcode, first, inst.ty.lane()))
                .then(|| format!("cannot turn `{}` into `{}`", ty(0), inst.ty)),
            (_, Opcode::ICmp) => unless(first.is_int() || first.is_ptr(), "takes integers or pointers"),
            (_, Opcode::Select) => {
                unless(*first == Type::BOOL && ty(1) == ty(2), "takes an `i1` and two values of one type")
            }
            (_, Opcode::Load) => unless(ty(0).is_ptr(), "takes a pointer"),
            (_, Opcode::Store) => unless(ty(1).is_ptr(), "takes a pointer"),
            (_, Opcode::GetElementPtr) => {
                let indices_fit = inst.operands[1..].iter().all(|index| index.ty.lane().is_int());
                unless(first.is_ptr() && indices_fit, "takes a pointer and integers")
            }
            (_, Opcode::Br) => unless(inst.operands.len() == 1 || *ty(0) == Type::BOOL, "takes an `i1`"),
            (_, Opcode::Switch) => {
                let fits =
                    |case: &crate::ir::Operand| case.ty == *ty(0) && self.function.constant(case.value).is_some();
                unless(
                    ty(0).is_int() && inst.operands.iter().skip(2).step_by(2).all(fits),
                    "takes an integer and constants of its type",
                )
            }
            (_, Opcode::Ret) => {
                (*ty(0) != self.function.result).then(|| format!("must give a `{}`", self.function.result))
            }
            (_, Opcode::Call) => self.misfit_of_intrinsic(inst),
            _ => None,
        }
    }

    /// Only for those that become recipes with types of their own.
    fn misfit_of_intrinsic(&self, inst: &Inst) -> Option<String> {
        let name = intrinsic::base_name(self.function.callee(inst)?)?;
        let (result, arguments) = role::of_intrinsic(name)?;
        // Of the others, only the first arguments and the types of lanes are known.
        let is_lanewise = role::of_lanewise(name).is_some();
        let types = inst.arguments().iter().map(|argument| &argument.ty);
        let places = arguments.iter().zip(types).chain([(&result, &inst.ty)]);
        let mut places = places.map(|(role, ty)| (role, if is_lanewise { ty } else { ty.lane() }));
        let tied = places.clone().find(|(role, _)| role.is_tied).map(|(_, ty)| ty);
        let count = inst.arguments().len();
        let fits = (count == arguments.len() || (count > arguments.len() && !is_lanewise))
            && places.all(|(role, ty)| role.sort.takes(ty) && (!role.is_tied || Some(ty) == tied));
        (!fits).then(|| format!("has other types than `llvm.{name}` takes and gives"))
    }
}

/// Whether `opcode` turns lanes of type `from` into lanes of type `to`.
pub(crate) fn can_cast(opcode: Opcode, from: &Type, to: &Type) -> bool {
    use Type::{Float, Int, Ptr};
    match (opcode, from, to) {
        (Opcode::Trunc, Int(from), Int(to)) => from > to,
        (Opcode::ZExt | Opcode::SExt, Int(from), Int(to)) => from < to,
        (Opcode::FpTrunc, Float(from), Float(to)) => from.bits() > to.bits(),
        (Opcode::FpExt, Float(from), Float(to)) => from.bits() < to.bits(),
        (Opcode::FpToUi | Opcode::FpToSi, Float(_), Int(_))
        | (Opcode::UiToFp | Opcode::SiToFp, Int(_), Float(_))
        | (Opcode::PtrToInt | Opcode::PtrToAddr, Ptr(_), Int(_))
        | (Opcode::IntToPtr, Int(_), Ptr(_))
        | (Opcode::AddrSpaceCast, Ptr(_), Ptr(_)) => true,
        (Opcode::BitCast, ..) => from.is_ptr() == to.is_ptr() || !from.is_scalar() || !to.is_scalar(),
        _ => false,
    }
}

fn is_predicate_of(opcode: Opcode, predicate: Predicate) -> bool {
    use Predicate::*;
    match predicate {
        Ugt | Uge | Ult | Ule => true,
        Eq | Ne | Sgt | Sge | Slt | Sle => opcode == Opcode::ICmp,
        _ => opcode == Opcode::FCmp,
    }
}
