//! One op of some code, on any machine: when an access or a call happens, when it is undefined, and what may come out.

use super::operations::evaluate;
use super::{Action, Call, Code, Domain, IntOp, Lane, Op, Register, Scalar, Trap};
use crate::ir::Predicate;

type Bits<M> = <<M as Machine>::Domain as Domain>::Bits;
type Value<M> = Lane<<M as Machine>::Domain>;

/// One scalar in memory, which the op at `index` touches if `guard` holds.
#[derive(Clone, Copy)]
pub(crate) struct Access<Bits> {
    pub index: usize,
    /// The register that the address comes from.
    pub pointer: Register,
    pub address: Bits,
    pub ty: Scalar,
    pub guard: Bits,
}

/// Registers, memory and the world outside, over a domain of values. It stores and finds; it decides nothing.
pub(crate) trait Machine {
    type Domain: Domain;
    /// Why a run cannot go on.
    type Stop;

    fn domain(&mut self) -> &mut Self::Domain;
    fn get(&self, register: Register) -> Value<Self>;
    fn set(&mut self, register: Register, value: Value<Self>);
    /// The number that `bits` is for certain.
    fn number(&self, bits: Bits<Self>) -> Option<u128>;
    /// Stops, if the domain has seen undefined behaviour for certain.
    fn stop_if_trapped(&self) -> Result<(), Self::Stop>;
    fn cannot_run(&self, obstacle: Option<u32>) -> Self::Stop;

    /// An access is undefined outside an object, and a store also in a constant one.
    fn load(&mut self, access: Access<Bits<Self>>) -> Result<Value<Self>, Self::Stop>;
    fn store(&mut self, access: Access<Bits<Self>>, value: Value<Self>) -> Result<(), Self::Stop>;
    fn allocate(&mut self, bytes: Bits<Self>) -> Result<Bits<Self>, Self::Stop>;

    /// The results of the call at `index`. Those of a pure one depend on its callee and arguments alone, and any other
    /// is an event that both sides must have alike.
    fn call(&mut self, index: usize, call: &Call, arguments: Vec<Value<Self>>) -> Result<Vec<Value<Self>>, Self::Stop>;
    /// A length from `least` to `most` for `left` elements. It does not rise while `left` falls.
    fn choose_length(&mut self, left: Bits<Self>, least: Bits<Self>, most: Bits<Self>, bits: u8) -> Bits<Self>;
}

/// Runs `op`, which is the one at `index` of `code`.
#[inline(always)]
pub(crate) fn step<M: Machine>(machine: &mut M, code: &Code, op: &Op, index: usize) -> Result<(), M::Stop> {
    let (a, b, c) = (machine.get(op.a), machine.get(op.b), machine.get(op.c));
    let result = match op.action {
        Action::Load => match access(machine, op, index, a, b)? {
            Some(access) => {
                let (loaded, off) = (machine.load(access)?, poison::<M>(machine, op.ty));
                machine.domain().select(b, loaded, off)
            }
            None => poison::<M>(machine, op.ty),
        },
        Action::Store => return access(machine, op, index, a, b)?.map_or(Ok(()), |access| machine.store(access, c)),
        Action::Call(number) => return call(machine, index, &code.calls[number as usize], b),
        Action::VectorLength => vector_length(machine, a, b, op.ty.bits()),
        Action::Allocate => Lane { bits: machine.allocate(a.bits)?, marks: a.marks },
        Action::CopyBytes | Action::FillBytes => return bytes(machine, op, index, [a, b, c]),
        Action::Unsupported(obstacle) => return Err(machine.cannot_run(Some(obstacle))),
        Action::Require(_) | Action::Int(IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem) => {
            let result = evaluate(machine.domain(), op, a, b, c);
            machine.stop_if_trapped()?;
            result
        }
        _ => evaluate(machine.domain(), op, a, b, c),
    };
    machine.set(op.to, result);
    Ok(())
}

#[inline(always)]
fn poison<M: Machine>(machine: &mut M, ty: Scalar) -> Value<M> {
    Lane { bits: machine.domain().constant(0, ty.bits()), marks: M::Domain::POISON }
}

/// What a load or a store touches. A lane that is off touches nothing, and its address may be anything.
#[inline(always)]
fn access<M: Machine>(
    machine: &mut M,
    op: &Op,
    index: usize,
    address: Value<M>,
    mask: Value<M>,
) -> Result<Option<Access<Bits<M>>>, M::Stop> {
    machine.domain().trap_if_poison(mask.marks, Trap::PoisonMask);
    if machine.number(mask.bits) == Some(0) {
        return machine.stop_if_trapped().map(|()| None);
    }
    let domain = machine.domain();
    let used = domain.select(mask, address, Lane { marks: M::Domain::DEFINED, ..address });
    domain.trap_if_poison(used.marks, Trap::PoisonAddress);
    let is_misaligned = domain.is_misaligned(address.bits, op.align);
    let is_misaligned = domain.int(IntOp::And, mask.bits, is_misaligned, 1);
    domain.trap_if(is_misaligned, Trap::Misaligned);
    machine.stop_if_trapped()?;
    Ok(Some(Access { index, pointer: op.a, address: address.bits, ty: op.ty, guard: mask.bits }))
}

#[inline(never)]
fn call<M: Machine>(machine: &mut M, index: usize, call: &Call, mask: Value<M>) -> Result<(), M::Stop> {
    match machine.number(mask.bits) {
        Some(0) => return Ok(()),
        Some(_) => {}
        None => return Err(machine.cannot_run(None)),
    }
    let arguments: Vec<_> = call.arguments.iter().map(|slot| machine.get(slot.register)).collect();
    // Nothing is known of a pure function, so poison may come out wherever it goes in.
    let mut marks = M::Domain::DEFINED;
    for argument in arguments.iter().filter(|_| call.is_pure) {
        marks = machine.domain().join(marks, argument.marks);
    }
    for (slot, result) in call.results.iter().zip(machine.call(index, call, arguments)?) {
        let marks = machine.domain().join(marks, result.marks);
        machine.set(slot.register, Lane { bits: result.bits, marks });
    }
    Ok(())
}

/// Any length from `ceil(left / ceil(left / lanes))` to `min(left, lanes)`.
#[inline(never)]
fn vector_length<M: Machine>(machine: &mut M, left: Value<M>, lanes: Value<M>, bits: u8) -> Value<M> {
    let domain = machine.domain();
    let (zero, one) = (domain.constant(0, bits), domain.constant(1, bits));
    let below = domain.int(IntOp::Sub, left.bits, one, bits);
    let mut divide_upwards = |by| {
        let quotient = domain.int(IntOp::UDiv, below, by, bits);
        domain.int(IntOp::Add, quotient, one, bits)
    };
    let vectors = divide_upwards(lanes.bits);
    let least = divide_upwards(vectors);
    let most = domain.int(IntOp::UMin, left.bits, lanes.bits, bits);
    let is_empty = domain.compare(Predicate::Eq, left.bits, zero, bits);
    let [is_empty, zero, least] = [is_empty, zero, least].map(|bits| Lane { bits, marks: M::Domain::DEFINED });
    let least = domain.select(is_empty, zero, least).bits;
    Lane { bits: machine.choose_length(left.bits, least, most, bits), marks: left.marks }
}

/// `memmove` and `memset`, a byte at a time.
#[inline(never)]
fn bytes<M: Machine>(machine: &mut M, op: &Op, index: usize, [to, from, count]: [Value<M>; 3]) -> Result<(), M::Stop> {
    machine.domain().trap_if_poison(count.marks, Trap::PoisonAddress);
    let Some(count) = machine.number(count.bits) else { return Err(machine.cannot_run(None)) };
    let always = Lane { bits: machine.domain().constant(1, 1), marks: M::Domain::DEFINED };
    let byte_at = |machine: &mut M, pointer: Register, start: Value<M>, at: u128| {
        let (domain, bits) = (machine.domain(), op.ty.bits());
        let at = domain.constant(at, bits);
        let address = Lane { bits: domain.int(IntOp::Add, start.bits, at, bits), marks: start.marks };
        access(machine, &Op { ty: Scalar::Int(8), align: 0, a: pointer, ..*op }, index, address, always)
    };
    let mut copied = Vec::new();
    for at in (0..count).take_while(|_| op.action == Action::CopyBytes) {
        if let Some(access) = byte_at(machine, op.b, from, at)? {
            copied.push(machine.load(access)?);
        }
    }
    for at in 0..count {
        if let Some(access) = byte_at(machine, op.a, to, at)? {
            machine.store(access, copied.get(at as usize).copied().unwrap_or(from))?;
        }
    }
    machine.stop_if_trapped()
}
