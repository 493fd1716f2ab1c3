//! Calls: the lane-wise intrinsics, and what cannot be looked into.

use super::instructions::misfit;
use super::{Compiled, Compiler, Lanes, column};
use crate::code::{Action, Call, FloatOp, IntOp, Scalar, Slot, Trap};
use crate::ir::{Attributes, Flags, Inst, Operand, Predicate, Type, intrinsic};

/// The scalar function that a name of the vector function ABI stands for, and whether a mask is its last argument.
fn scalar_variant(callee: &str) -> Option<(&str, bool)> {
    let (shape, scalar) = callee.strip_prefix("_ZGV")?.split_once('_')?;
    let takes_only_vectors = shape.get(2..)?.chars().all(|c| c.is_ascii_digit() || matches!(c, 'v' | 'x' | 'u'));
    takes_only_vectors.then(|| (scalar, shape[1..].starts_with('M')))
}

/// The intrinsic that a function of the C library is, such as `sin` for `sinf`.
fn library_intrinsic(callee: &str) -> Option<&str> {
    let is_math = |name: &&str| FloatOp::math(name).is_some();
    Some(callee).filter(is_math).or(callee.strip_suffix('f').filter(is_math))
}

impl Compiler<'_> {
    pub(super) fn call(&mut self, inst: &Inst, flags: Flags) -> Compiled<Lanes> {
        let is_pure = self.module.call_attributes(self.function, inst).contains(Attributes::NO_MEMORY);
        let Some(callee) = self.function.callee(inst) else {
            let end = inst.call().map_or(1, |call| call.arguments.end);
            return self.event("", &inst.operands[..end], &inst.ty, is_pure);
        };
        if intrinsic::is_hint(callee) && !intrinsic::is(callee, "assume") {
            return Ok(Vec::new());
        }
        let data = inst.arguments().iter().filter(|argument| argument.ty != Type::Metadata);
        let arguments: Vec<Lanes> = data.map(|argument| self.operand(argument)).collect::<Compiled<_>>()?;
        if let Some(name) = intrinsic::base_name(callee) {
            return self.intrinsic(name, inst, flags, &arguments);
        }
        let (scalar, is_masked) = match scalar_variant(callee) {
            Some(variant) => variant,
            None if is_pure && library_intrinsic(callee).is_some() => (callee, false),
            None => return self.event(callee, inst.arguments(), &inst.ty, is_pure),
        };
        let to = self.scalar_type(inst.ty.lane())?;
        self.each_lane(self.length(&inst.ty), |compiler, lane| {
            let mut arguments = column(&arguments, lane);
            let mask = if is_masked { arguments.pop() } else { None };
            let result = match library_intrinsic(scalar) {
                Some(name) => compiler.in_one_lane(name, flags, &arguments, to)?,
                None => {
                    let results = vec![compiler.new_slot(to)];
                    compiler.emit_call(Call { callee: scalar.into(), is_pure: true, arguments, results })[0]
                }
            };
            let off = compiler.poison(to);
            Ok(mask.map_or(result, |mask| compiler.select(mask, result, off)))
        })
    }

    /// A call that is not looked into.
    pub(super) fn event(&mut self, callee: &str, operands: &[Operand], ty: &Type, is_pure: bool) -> Compiled<Lanes> {
        let mut arguments = Vec::new();
        for operand in operands.iter().filter(|operand| operand.ty != Type::Metadata) {
            arguments.extend(self.operand(operand)?);
        }
        let results = self.fresh(ty)?;
        Ok(self.emit_call(Call { callee: callee.into(), is_pure, arguments, results }))
    }

    fn emit_call(&mut self, call: Call) -> Lanes {
        let (results, always) = (call.results.clone(), self.truth(true));
        self.code.calls.push(call);
        self.emit(Action::Call(self.code.calls.len() as u32 - 1), Scalar::BOOL, Flags::empty(), &[always, always]);
        results
    }

    fn intrinsic(&mut self, name: &str, inst: &Inst, flags: Flags, arguments: &[Lanes]) -> Compiled<Lanes> {
        if arguments.iter().any(Vec::is_empty) {
            return misfit(format!("llvm.{name}"));
        }
        if let Some(op) = name.strip_suffix(".with.overflow") {
            return self.with_overflow(op, arguments);
        }
        let action = match (name, arguments) {
            ("assume", _) => {
                self.assume_bundles(inst)?;
                Action::Require(Trap::Assumption)
            }
            ("memcpy" | "memmove" | "memcpy.inline", [_, _, _, _]) => Action::CopyBytes,
            ("memset" | "memset.inline", [_, _, _, _]) => Action::FillBytes,
            ("expect" | "expect.with.probability" | "arithmetic.fence" | "threadlocal.address", [same, ..])
            | ("launder.invariant.group" | "strip.invariant.group", [same]) => return Ok(same.clone()),
            ("prefetch" | "stackrestore" | "invariant.end" | "fake.use", _) => return Ok(Vec::new()),
            ("trap" | "debugtrap" | "ubsantrap" | "stacksave" | "invariant.start" | "va_start" | "va_end", _) => {
                return self.event(name, inst.arguments(), &inst.ty, false);
            }
            _ => {
                if let Some(lanes) = self.across_lanes(name, inst, flags, arguments)? {
                    return Ok(lanes);
                }
                let to = self.scalar_type(inst.ty.lane())?;
                return self.each_lane(self.length(&inst.ty), |compiler, lane| {
                    compiler.in_one_lane(name, flags, &column(arguments, lane), to)
                });
            }
        };
        self.emit(action, Scalar::BOOL, Flags::empty(), &column(arguments, 0));
        Ok(Vec::new())
    }

    fn with_overflow(&mut self, name: &str, arguments: &[Lanes]) -> Compiled<Lanes> {
        let (op, signed) = match name.split_at_checked(1) {
            Some((sign, "add")) => (IntOp::Add, sign == "s"),
            Some((sign, "sub")) => (IntOp::Sub, sign == "s"),
            Some((sign, "mul")) => (IntOp::Mul, sign == "s"),
            _ => return misfit(name),
        };
        let [left, right] = arguments else { return misfit(name) };
        let pairs = || left.iter().copied().zip(right.iter().copied());
        let mut lanes: Lanes = pairs().map(|(a, b)| self.int(op, a, b)).collect();
        lanes.extend(pairs().map(|(a, b)| self.overflows(op, signed, a, b)));
        Ok(lanes)
    }

    pub(super) fn overflows(&mut self, op: IntOp, signed: bool, a: Slot, b: Slot) -> Slot {
        Slot { ty: Scalar::BOOL, ..self.emit(Action::Overflows { op, signed }, a.ty, Flags::empty(), &[a, b]) }
    }

    /// A lane-wise intrinsic in one lane.
    pub(super) fn in_one_lane(&mut self, name: &str, flags: Flags, arguments: &[Slot], to: Scalar) -> Compiled<Slot> {
        match arguments.first().map(|first| first.ty) {
            Some(Scalar::Float(_)) => self.float_intrinsic(name, flags, arguments, to),
            _ => self.int_intrinsic(name, arguments, to),
        }
    }

    fn int_intrinsic(&mut self, name: &str, arguments: &[Slot], to: Scalar) -> Compiled<Slot> {
        let zero = self.number(0, to);
        Ok(match (name, arguments) {
            ("smin", &[a, b]) => self.int(IntOp::SMin, a, b),
            ("smax", &[a, b]) => self.int(IntOp::SMax, a, b),
            ("umin", &[a, b]) => self.int(IntOp::UMin, a, b),
            ("umax", &[a, b]) => self.int(IntOp::UMax, a, b),
            ("ctpop", &[a]) => self.int(IntOp::CountOnes, a, a),
            ("bswap", &[a]) => self.int(IntOp::SwapBytes, a, a),
            ("bitreverse", &[a]) => self.int(IntOp::ReverseBits, a, a),
            ("ptrmask", &[a, mask]) => self.int(IntOp::And, a, mask),
            ("abs", &[a, least_is_poison]) => {
                let flags = if self.bits_of(least_is_poison) == Some(0) { Flags::empty() } else { Flags::NSW };
                let negated = self.flagged_int(IntOp::Sub, flags, zero, a);
                self.int(IntOp::SMax, a, negated)
            }
            ("ctlz" | "cttz", &[a, zero_is_poison]) => {
                let count = self.int(if name == "ctlz" { IntOp::LeadingZeros } else { IntOp::TrailingZeros }, a, a);
                let is_zero = self.compare(Predicate::Eq, a, zero);
                let is_poison = self.int(IntOp::And, is_zero, zero_is_poison);
                self.poison_if(count, is_poison)
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let less = if name == "scmp" { Predicate::Slt } else { Predicate::Ult };
                let [above, below] = [(b, a), (a, b)].map(|(left, right)| {
                    let holds = self.compare(less, left, right);
                    self.resize(holds, to, false)
                });
                self.int(IntOp::Sub, above, below)
            }
            ("sadd.sat" | "uadd.sat", &[a, b]) => self.saturating(IntOp::Add, name.starts_with('s'), a, b),
            ("ssub.sat" | "usub.sat", &[a, b]) => self.saturating(IntOp::Sub, name.starts_with('s'), a, b),
            ("sshl.sat" | "ushl.sat", &[a, b]) => self.saturating(IntOp::Shl, name.starts_with('s'), a, b),
            ("fshl" | "fshr", &[high, low, by]) => self.funnel_shift(name == "fshl", high, low, by),
            _ => return misfit(format!("llvm.{name}")),
        })
    }

    fn saturating(&mut self, op: IntOp, signed: bool, a: Slot, b: Slot) -> Slot {
        let wrapped = self.int(op, a, b);
        let saturates = if op == IntOp::Shl {
            let undone = self.int(if signed { IntOp::AShr } else { IntOp::LShr }, wrapped, b);
            self.compare(Predicate::Ne, undone, a)
        } else {
            self.overflows(op, signed, a, b)
        };
        let zero = self.number(0, a.ty);
        let bound = if signed {
            let greatest = i128::MAX >> (128 - a.ty.bits());
            let (least, greatest) = (self.number(!greatest, a.ty), self.number(greatest, a.ty));
            let is_negative = self.compare(Predicate::Slt, a, zero);
            self.select(is_negative, least, greatest)
        } else if op == IntOp::Sub {
            zero
        } else {
            self.number(-1, a.ty)
        };
        self.select(saturates, bound, wrapped)
    }

    fn funnel_shift(&mut self, leftwards: bool, high: Slot, low: Slot, by: Slot) -> Slot {
        let [one, width, last] = [1, by.ty.bits(), by.ty.bits() - 1].map(|it| self.number(it.into(), by.ty));
        let by = self.int(IntOp::URem, by, width);
        let rest = self.int(IntOp::Sub, last, by);
        let (kept, toward, other, away) =
            if leftwards { (high, IntOp::Shl, low, IntOp::LShr) } else { (low, IntOp::LShr, high, IntOp::Shl) };
        let kept = self.int(toward, kept, by);
        // In two steps, since one shift by the whole width would be poison.
        let other = self.int(away, other, one);
        let other = self.int(away, other, rest);
        self.int(IntOp::Or, kept, other)
    }

    fn float_intrinsic(&mut self, name: &str, mut flags: Flags, arguments: &[Slot], to: Scalar) -> Compiled<Slot> {
        let op = match (name, arguments) {
            // Either rounding is allowed. LLVM itself splits the two in an ordered reduction.
            ("fmuladd", &[a, b, c]) => {
                let product = self.float(FloatOp::Mul, flags, &[a, b], to)?;
                return self.float(FloatOp::Add, flags, &[product, c], to);
            }
            ("ldexp" | "powi", &[a, power]) => {
                let power = self.resize(power, Scalar::Int(64), true);
                return self.float(
                    if name == "ldexp" { FloatOp::Ldexp } else { FloatOp::PowInt },
                    flags,
                    &[a, power],
                    to,
                );
            }
            ("lrint" | "llrint" | "lround" | "llround", &[a]) => {
                let rounding = if name.ends_with("rint") { "rint" } else { "round" };
                let whole = self.float_intrinsic(rounding, flags, &[a], a.ty)?;
                return self.float(FloatOp::ToInt { bits: to.bits(), signed: true }, Flags::empty(), &[whole], to);
            }
            ("is.fpclass", &[_, mask]) => FloatOp::Class(self.bits_of(mask).unwrap_or(0) as u16),
            ("fptosi.sat" | "fptoui.sat", _) => FloatOp::ToInt { bits: to.bits(), signed: name == "fptosi.sat" },
            ("fma", _) => FloatOp::Fma,
            ("fabs", _) => FloatOp::Abs,
            ("copysign", _) => FloatOp::CopySign,
            ("minnum" | "minimumnum", _) => FloatOp::MinNum,
            ("maxnum" | "maximumnum", _) => FloatOp::MaxNum,
            ("minimum", _) => FloatOp::Minimum,
            ("maximum", _) => FloatOp::Maximum,
            _ => match FloatOp::math(name) {
                Some(op) => op,
                None => return misfit(format!("llvm.{name}")),
            },
        };
        // Between two zeros these may pick either.
        if matches!(name, "minnum" | "maxnum") {
            flags |= Flags::NSZ;
        }
        self.float(op, flags, &arguments[..op.float_operands().min(arguments.len())], to)
    }
}
