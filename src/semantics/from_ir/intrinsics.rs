//! Intrinsics: those that work lane by lane, and those that touch memory or only tell something.

use super::{Compiled, Compiler, Lanes, NotModelled, column};
use crate::ir::{Constant, Flags, Inst, Opcode, Predicate, Type};
use crate::semantics::{Action, FloatOp, IntOp, Scalar, Slot, Trap};

impl Compiler<'_> {
    /// `llvm.sincos` and its like in one lane.
    pub(super) fn two_results(
        &mut self,
        name: &str,
        flags: Flags,
        arguments: &[Slot],
        second: Scalar,
    ) -> Compiled<[Slot; 2]> {
        let &[a] = arguments else { return Err(NotModelled) };
        let [first_name, second_name] = match name {
            "sincos" => ["sin", "cos"],
            "sincospi" => ["sinpi", "cospi"],
            "modf" => ["modf.fraction", "trunc"],
            "frexp" => ["frexp.fraction", "frexp.exponent"],
            _ => return Err(NotModelled),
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

    pub(super) fn intrinsic(&mut self, name: &str, inst: &Inst, flags: Flags, arguments: &[Lanes]) -> Compiled<Lanes> {
        if arguments.iter().any(Vec::is_empty) {
            return Err(NotModelled);
        }
        if let Some(op) = name.strip_suffix(".with.overflow") {
            return self.with_overflow(op, arguments);
        }
        match (name, arguments) {
            ("sincos" | "sincospi" | "modf" | "frexp", [values]) => {
                let &(second, _) = self.scalars(&inst.ty)?.last().ok_or(NotModelled)?;
                let pairs = values.iter().map(|&value| self.two_results(name, flags, &[value], second));
                let pairs = pairs.collect::<Compiled<Vec<_>>>()?;
                Ok((0..2).flat_map(|member| pairs.iter().map(move |pair| pair[member])).collect())
            }
            ("expect" | "expect.with.probability" | "threadlocal.address", [same, ..]) => Ok(same.clone()),
            _ if inst.ty == Type::Void && self.statement(name, inst, &column(arguments, 0))? => Ok(Vec::new()),
            _ => {
                if let Some(lanes) = self.across_lanes(name, inst, flags, arguments)? {
                    return Ok(lanes);
                }
                let to = self.scalar_type(inst.ty.lane())?;
                self.each_lane(self.length(&inst.ty), |compiler, lane| {
                    compiler.in_one_lane(name, flags, &column(arguments, lane), to)
                })
            }
        }
    }

    /// An intrinsic of scalars that gives nothing. False if it is none of these.
    fn statement(&mut self, name: &str, inst: &Inst, arguments: &[Slot]) -> Compiled<bool> {
        match (name, arguments) {
            ("assume", &[holds]) => {
                self.assume_bundles(inst)?;
                if self.bits_of(holds) != Some(1) {
                    self.emit(Action::Require(Trap::Assumption), Scalar::BOOL, Flags::empty(), &[holds]);
                }
            }
            ("memcpy" | "memmove" | "memcpy.inline" | "memset" | "memset.inline", &[to, from, count, is_volatile]) => {
                let fits = count.ty.bits() <= to.ty.bits()
                    || self.bits_of(count).is_some_and(|it| it >> to.ty.bits().min(64) == 0);
                if self.bits_of(is_volatile) != Some(0) || !fits {
                    return Err(NotModelled);
                }
                let copy = Action::CopyBytes { may_overlap: name == "memmove" };
                let action = if name.starts_with("memset") { Action::FillBytes } else { copy };
                let count = self.resize(count, Scalar::Int(to.ty.bits()), false);
                self.emit(action, to.ty, Flags::empty(), &[to, from, count]);
            }
            // Before LLVM 22 a size stands first.
            ("lifetime.start" | "lifetime.end", &[.., object]) => {
                let constant = inst.arguments().last().and_then(|last| self.function.constant(last.value));
                if !matches!(constant, Some(Constant::Poison | Constant::Undef)) {
                    self.emit(
                        Action::Lifetime { starts: name == "lifetime.start" },
                        object.ty,
                        Flags::empty(),
                        &[object],
                    );
                }
            }
            ("noalias.scope.decl", []) => {
                let list = inst.call().and_then(|call| self.module.node(call.metadata.first()?)).ok_or(NotModelled)?;
                for (_, scope) in &list.fields {
                    self.emit(
                        Action::DeclareScope(scope.node().ok_or(NotModelled)?),
                        Scalar::BOOL,
                        Flags::empty(),
                        &[],
                    );
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn with_overflow(&mut self, name: &str, arguments: &[Lanes]) -> Compiled<Lanes> {
        let (op, signed) = match name.split_at_checked(1) {
            Some((sign, "add")) => (IntOp::Add, sign == "s"),
            Some((sign, "sub")) => (IntOp::Sub, sign == "s"),
            Some((sign, "mul")) => (IntOp::Mul, sign == "s"),
            _ => return Err(NotModelled),
        };
        let [left, right] = arguments else { return Err(NotModelled) };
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
            _ => return Err(NotModelled),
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
        let other = if by.ty.bits() == 1 { self.int(IntOp::And, other, last) } else { self.int(away, other, one) };
        let other = self.int(away, other, rest);
        self.int(IntOp::Or, kept, other)
    }

    fn float_intrinsic(&mut self, name: &str, flags: Flags, arguments: &[Slot], to: Scalar) -> Compiled<Slot> {
        let op = match (name, arguments) {
            // Either rounding is allowed. LLVM itself splits the two in an ordered reduction.
            ("fmuladd", &[a, b, c]) => {
                let product = self.float(FloatOp::Mul, flags | Flags::CONTRACT, &[a, b], to)?;
                return self.float(FloatOp::Add, flags | Flags::CONTRACT, &[product, c], to);
            }
            ("ldexp" | "powi", &[a, power]) if power.ty.bits() <= 64 => {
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
                // Out of range, it gives any number.
                let exact = self.cast(Opcode::FpToSi, Flags::empty(), whole, to)?;
                let frozen = self.emit(Action::Freeze, to, Flags::empty(), &[exact]);
                return Ok(self.with_poison_of(frozen, whole));
            }
            ("is.fpclass", &[_, mask]) => FloatOp::Class(self.bits_of(mask).ok_or(NotModelled)? as u16),
            ("fptosi.sat" | "fptoui.sat", _) => FloatOp::ToInt { bits: to.bits(), signed: name == "fptosi.sat" },
            ("fma", _) => FloatOp::Fma,
            ("fabs", _) => FloatOp::Abs,
            ("copysign", _) => FloatOp::CopySign,
            ("minnum", _) => FloatOp::MinNum,
            ("maxnum", _) => FloatOp::MaxNum,
            ("minimumnum", _) => FloatOp::MinimumNum,
            ("maximumnum", _) => FloatOp::MaximumNum,
            ("minimum", _) => FloatOp::Minimum,
            ("maximum", _) => FloatOp::Maximum,
            _ => match FloatOp::math(name) {
                Some(op) => op,
                None => return Err(NotModelled),
            },
        };
        self.float(op, flags, &arguments[..op.float_operands().min(arguments.len())], to)
    }
}
