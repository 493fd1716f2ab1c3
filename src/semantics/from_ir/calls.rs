//! Calls: the lane-wise intrinsics, and what cannot be looked into.

use super::instructions::misfit;
use super::variants::{Passing, Variant, Variants};
use super::{Compiled, Compiler, Lanes, column};
use crate::ir::{Attributes, Flags, Inst, Operand, Predicate, Type, intrinsic};
use crate::semantics::{Action, Call, Callee, Effects, FloatOp, IntOp, Scalar, Slot, Trap};

/// The intrinsic that a function of the C library is, such as `sin` for `sinf`.
fn library_intrinsic(callee: &str) -> Option<&str> {
    const OTHERS: [&str; 8] = ["fabs", "copysign", "fma", "ldexp", "lrint", "llrint", "lround", "llround"];
    let intrinsic = |name| match name {
        "fmin" => Some("minnum"),
        "fmax" => Some("maxnum"),
        "fminimum_num" => Some("minimumnum"),
        "fmaximum_num" => Some("maximumnum"),
        _ => (FloatOp::math(name).is_some() || OTHERS.contains(&name)).then_some(name),
    };
    intrinsic(callee).or_else(|| intrinsic(callee.strip_suffix('f')?))
}

impl Compiler<'_> {
    pub(super) fn call(&mut self, inst: &Inst, flags: Flags) -> Compiled<Lanes> {
        let attributes = self.module.call_attributes(self.function, inst);
        let Some(callee) = self.function.callee(inst) else {
            let end = inst.call().map_or(1, |call| call.arguments.end);
            return self.event("", &inst.operands[..end], &inst.ty, attributes.contains(Attributes::NO_MEMORY));
        };
        if intrinsic::is_hint(callee) && !intrinsic::is(callee, "assume") {
            return Ok(Vec::new());
        }
        let arguments = self.arguments(inst)?;
        if let Some(name) = intrinsic::base_name(callee) {
            return self.intrinsic(name, inst, flags, &arguments);
        }
        if let Some(variant) = Variants::find(self.settings.variants, callee) {
            return self.vector_variant(&variant, inst, flags, &arguments);
        }
        let has_variant = inst.ty != Type::Void && self.settings.variants.is_some_and(|it| it.has_variant(callee));
        // The C library's functions read nothing but the rounding mode, which LLVM takes to be the default.
        let is_library = library_intrinsic(callee).is_some() && attributes.contains(Attributes::NO_WRITES);
        if (has_variant || is_library) && arguments.iter().all(|lanes| lanes.len() == 1) {
            let results: Vec<_> = self.scalars(&inst.ty)?.into_iter().map(|(ty, _)| ty).collect();
            return self.pure_call(callee, flags, column(&arguments, 0), &results);
        }
        let results = self.event(callee, inst.arguments(), &inst.ty, attributes.contains(Attributes::NO_MEMORY))?;
        let last = self.code.calls.len() - 1;
        self.code.calls[last].effects.allocates = attributes.contains(Attributes::NO_ALIAS);
        Ok(results)
    }

    /// A scalar function that does nothing but give its results.
    fn pure_call(&mut self, callee: &str, flags: Flags, arguments: Lanes, results: &[Scalar]) -> Compiled<Lanes> {
        let takes_float = arguments.first().is_some_and(|first| matches!(first.ty, Scalar::Float(_)));
        match (intrinsic::base_name(callee).or(library_intrinsic(callee).filter(|_| takes_float)), results) {
            (Some(name), &[to]) => Ok(vec![self.in_one_lane(name, flags, &arguments, to)?]),
            (Some(name), &[_, second]) => self.two_results(name, flags, &arguments, second).map(Vec::from),
            _ => {
                let (results, always) = (results.iter().map(|&ty| self.new_slot(ty)).collect(), self.truth(true));
                Ok(self.emit_call(
                    Call {
                        callee: Callee::Function(callee.into()),
                        effects: Effects::pure(&arguments, true),
                        arguments,
                        results,
                    },
                    always,
                ))
            }
        }
    }

    /// The scalar function in each lane that is on. The lanes that are off are poison.
    fn vector_variant(&mut self, variant: &Variant, inst: &Inst, flags: Flags, arguments: &[Lanes]) -> Compiled<Lanes> {
        let types = self.scalars(&inst.ty)?;
        let lanes = arguments.iter().map(Vec::len).max().unwrap_or(1).max(self.length(&inst.ty));
        if arguments.len() != variant.parameters.len() + usize::from(variant.is_masked) || types.len() % lanes != 0 {
            return misfit(&variant.scalar);
        }
        if !self.code.variants_of.contains(&variant.scalar) {
            self.code.variants_of.push(variant.scalar.clone());
        }
        let members: Vec<_> = types.iter().step_by(lanes).map(|&(ty, _)| ty).collect();
        let mut by_member = vec![Vec::new(); members.len()];
        for lane in 0..lanes {
            self.origin.lane = Some(lane as u32);
            let mut own = column(arguments, lane);
            let mask = own.split_off(variant.parameters.len()).pop().unwrap_or(self.truth(true));
            let off = self.number(0, mask.ty);
            let is_on = self.compare(Predicate::Ne, mask, off);
            for (argument, passing) in own.iter_mut().zip(&variant.parameters) {
                if let Passing::Linear(step) = *passing {
                    let distance = self.number(i128::from(step) * lane as i128, Scalar::Int(argument.ty.bits()));
                    *argument = if argument.ty.is_pointer() {
                        self.offset(*argument, distance, 1, Flags::empty())
                    } else {
                        self.int(IntOp::Add, *argument, distance)
                    };
                }
            }
            if members.is_empty() {
                let callee = Callee::Function(variant.scalar.clone());
                self.emit_call(
                    Call { callee, effects: Effects::unknown(&own), arguments: own, results: Vec::new() },
                    is_on,
                );
                continue;
            }
            for (all, result) in by_member.iter_mut().zip(self.pure_call(&variant.scalar, flags, own, &members)?) {
                let poison = self.poison(result.ty);
                all.push(self.select(is_on, result, poison));
            }
        }
        self.origin.lane = None;
        Ok(by_member.concat())
    }

    /// `llvm.sincos` and its like in one lane.
    fn two_results(&mut self, name: &str, flags: Flags, arguments: &[Slot], second: Scalar) -> Compiled<[Slot; 2]> {
        let &[a] = arguments else { return misfit(format!("llvm.{name}")) };
        let [first_name, second_name] = match name {
            "sincos" => ["sin", "cos"],
            "sincospi" => ["sinpi", "cospi"],
            "modf" => ["modf.fraction", "trunc"],
            "frexp" => ["frexp.fraction", "frexp.exponent"],
            _ => return misfit(format!("llvm.{name}")),
        };
        let [first, other] = [first_name, second_name].map(|name| self.float_intrinsic(name, flags, &[a], a.ty));
        if second == a.ty {
            return Ok([first?, other?]);
        }
        Ok([
            first?,
            self.float(FloatOp::ToInt { bits: second.bits(), signed: true }, Flags::empty(), &[other?], second)?,
        ])
    }

    /// A call that is not looked into.
    pub(super) fn event(&mut self, callee: &str, operands: &[Operand], ty: &Type, is_pure: bool) -> Compiled<Lanes> {
        let mut arguments = Vec::new();
        for operand in operands.iter().filter(|operand| operand.ty != Type::Metadata) {
            arguments.extend(self.operand(operand)?);
        }
        let (results, always) = (self.fresh(ty)?, self.truth(true));
        let callee = if callee.is_empty() { Callee::Pointer } else { Callee::Function(callee.into()) };
        let effects = if is_pure { Effects::pure(&arguments, false) } else { Effects::unknown(&arguments) };
        Ok(self.emit_call(Call { callee, effects, arguments, results }, always))
    }

    fn emit_call(&mut self, call: Call, mask: Slot) -> Lanes {
        let results = call.results.clone();
        self.code.calls.push(call);
        self.emit(Action::Call(self.code.calls.len() as u32 - 1), Scalar::BOOL, Flags::empty(), &[mask, mask]);
        results
    }

    fn intrinsic(&mut self, name: &str, inst: &Inst, flags: Flags, arguments: &[Lanes]) -> Compiled<Lanes> {
        if arguments.iter().any(Vec::is_empty) {
            return misfit(format!("llvm.{name}"));
        }
        if let Some(op) = name.strip_suffix(".with.overflow") {
            return self.with_overflow(op, arguments);
        }
        if let ("sincos" | "sincospi" | "modf" | "frexp", [values]) = (name, arguments) {
            let Some(&(second, _)) = self.scalars(&inst.ty)?.last() else { return misfit(name) };
            let pairs = values.iter().map(|&value| self.two_results(name, flags, &[value], second));
            let pairs = pairs.collect::<Compiled<Vec<_>>>()?;
            return Ok((0..2).flat_map(|member| pairs.iter().map(move |pair| pair[member])).collect());
        }
        let action = match (name, arguments) {
            ("assume", _) => {
                self.assume_bundles(inst)?;
                Action::Require(Trap::Assumption)
            }
            ("memcpy" | "memmove" | "memcpy.inline", [_, _, _, _]) => {
                Action::CopyBytes { may_overlap: name == "memmove" }
            }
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
        let mut operands = column(arguments, 0);
        if let [to, _, count, _] = &mut operands[..] {
            *count = self.resize(*count, Scalar::Int(to.ty.bits()), false);
        }
        self.emit(action, operands.first().map_or(Scalar::BOOL, |first| first.ty), Flags::empty(), &operands);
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
                flags |= Flags::CONTRACT;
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
