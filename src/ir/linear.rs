//! A value as a constant plus multiples of others, in wrapping 64-bit arithmetic.

use super::alias::Base;
use super::{Flags, Function, Module, Opcode, Step, Type, Value, zero_extend};

/// How many instructions are looked through.
const MOST_STEPS: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Atom {
    Pointer(Base),
    /// Zero-extended if `unsigned`, and otherwise sign-extended.
    Integer {
        value: Value,
        unsigned: bool,
    },
}

pub(crate) type Linear = crate::linear::Linear<Atom, i64>;

impl Module {
    /// `value` is a pointer, or an integer of at most 64 bits that is extended as `unsigned` says.
    pub(crate) fn linear(&self, function: &Function, value: Value, ty: &Type, unsigned: bool) -> Linear {
        let (mut linear, mut work, mut steps) = (Linear::default(), vec![(value, ty, unsigned, 1i64)], 0);
        while let Some((value, ty, unsigned, scale)) = work.pop() {
            let bits = if let Type::Int(bits) = ty { *bits } else { 64 };
            let unsigned = unsigned && bits < 64;
            let mut add = |number: i64| linear.constant = linear.constant.wrapping_add(number.wrapping_mul(scale));
            let number = |value: Value| {
                let number = function.constant(value)?.as_int()?;
                Some(if unsigned { zero_extend(number as u128, bits) as i64 } else { number as i64 })
            };
            if let Some(number) = number(value) {
                add(number);
                continue;
            }
            steps += 1;
            let no_wrap = if unsigned { Flags::NUW } else { Flags::NSW };
            let inst = function.inst(value).filter(|_| steps < MOST_STEPS && bits <= 64);
            let is_exact = inst.is_some_and(|inst| bits == 64 || inst.flags.contains(no_wrap));
            let part = |operand: &'_ super::Operand, by: i64| (operand.value, ty, unsigned, scale.wrapping_mul(by));
            match inst.map(|inst| (inst, inst.opcode, &inst.operands[..])) {
                Some((_, Opcode::Add, [a, b])) if is_exact => work.extend([part(a, 1), part(b, 1)]),
                Some((inst, Opcode::Or, [a, b])) if inst.flags.contains(Flags::DISJOINT) => {
                    work.extend([part(a, 1), part(b, 1)])
                }
                Some((_, Opcode::Sub, [a, b])) if is_exact => work.extend([part(a, 1), part(b, -1)]),
                Some((_, Opcode::Mul, [a, b])) if is_exact && number(b.value).is_some() => {
                    work.extend(number(b.value).map(|by| part(a, by)))
                }
                Some((_, Opcode::Shl, [a, b]))
                    if is_exact && number(b.value).is_some_and(|by| (0..63).contains(&by)) =>
                {
                    work.extend(number(b.value).map(|by| part(a, 1 << by)))
                }
                Some((_, Opcode::SExt, [a])) if !unsigned => work.push((a.value, &a.ty, false, scale)),
                Some((inst, Opcode::ZExt, [a])) => {
                    work.push((a.value, &a.ty, !inst.flags.contains(Flags::NNEG), scale))
                }
                Some((inst, Opcode::GetElementPtr, [base, indices @ ..]))
                    if self.steps_of(function, inst).is_some() =>
                {
                    work.push(part(base, 1));
                    for (step, index) in self.steps_of(function, inst).into_iter().flatten().zip(indices) {
                        match step {
                            Step::Field(offset) => add(offset),
                            Step::Scale(by) => work.push((index.value, &index.ty, false, scale.wrapping_mul(by))),
                        }
                    }
                }
                _ if ty.is_ptr() => {
                    let pointer = self.pointer(function, value);
                    add(pointer.offset.unwrap_or(0));
                    let base = if pointer.offset.is_some() { pointer.base } else { Base::Local(value) };
                    linear.terms.push((Atom::Pointer(base), scale));
                }
                _ => linear.terms.push((Atom::Integer { value, unsigned }, scale)),
            }
        }
        Linear::new(linear.constant, linear.terms)
    }
}
