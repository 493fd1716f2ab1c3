//! Moves an input towards a branch that it has just missed, by the gap that the branch's comparison saw.

use fastrand::Rng;

use super::inputs::{Argument, Input};
use super::machine::Machine;
use crate::semantics::{Action, Code, Exit, Op, Register, Scalar, signed, truncate};

/// How many operations are followed back from a comparison.
const MOST_STEPS: usize = 24;

/// `machine` has just run `code` on `input`. `is_new` says which blocks are worth reaching.
pub(super) fn aimed(
    input: &Input,
    code: &Code,
    machine: &Machine,
    is_new: impl Fn(usize) -> bool,
    rng: &mut Rng,
) -> Option<Input> {
    let has_run = |block: usize| machine.counts.get(block).is_some_and(|&times| times > 0);
    let is_missed = |block: u32| !has_run(block as usize) && is_new(block as usize);
    let forks = code
        .blocks
        .iter()
        .enumerate()
        .filter(|&(number, block)| has_run(number) && block.exit.edges().iter().any(|edge| is_missed(edge.block)));
    let exit = &rng.choice(forks.collect::<Vec<_>>())?.1.exit;
    let value = |register: Register, ty: Scalar| signed(machine.registers[register as usize].bits, ty.bits());
    let definer = |register: Register| code.ops.iter().rfind(|op| op.to == register && op.action != Action::Store);
    let is_variable = |register: &Register| {
        definer(*register).is_some() || code.inputs.iter().any(|it| it.slot.register == *register)
    };
    let back =
        |op: &Op, rng: &mut Rng| rng.choice([op.a, op.b, op.c].into_iter().filter(is_variable).collect::<Vec<_>>());

    let (mut register, mut gap) = (exit.condition()?, None);
    if let Exit::Switch { value: slot, cases, .. } = exit {
        gap = Some(signed(rng.choice(cases)?.0, slot.ty.bits()).wrapping_sub(value(slot.register, slot.ty)));
    }
    for _ in 0..MOST_STEPS {
        let Some(op) = definer(register) else { break };
        register = back(op, rng)?;
        if matches!(op.action, Action::Compare(_)) && op.ty != Scalar::BOOL {
            let other = if register == op.a { op.b } else { op.a };
            gap = Some(value(other, op.ty).wrapping_sub(value(register, op.ty)));
        }
    }
    let index = code.inputs.iter().position(|it| it.slot.register == register)?;
    // The way from the input to the comparison may scale it, or turn it round.
    let change = gap.unwrap_or(1) / [1, 1, 1, 1, 1, 2, 4, 8][rng.usize(..8)];
    let change = change.wrapping_add([0, 0, 0, 1, -1, change.signum() * rng.i128(0..32)][rng.usize(..6)]);
    let change = if rng.u8(..4) == 0 { change.wrapping_neg() } else { change };
    let (mut aimed, ty) = (input.clone(), code.inputs[index].slot.ty);
    match &mut aimed.arguments[index] {
        Argument::Bits(bits) if matches!(ty, Scalar::Int(_)) => {
            *bits = truncate(bits.wrapping_add(change as u128), ty.bits())
        }
        _ => return None,
    }
    Some(aimed)
}
