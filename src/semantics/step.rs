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
    /// A new object on the stack, whose address has `align` low bits clear.
    fn allocate(&mut self, index: usize, bytes: Bits<Self>, align: u8) -> Result<Bits<Self>, Self::Stop>;
    /// If `guard` holds, the behaviour is undefined unless so many bytes are there.
    fn dereferenceable(
        &mut self,
        pointer: Register,
        address: Bits<Self>,
        bytes: Bits<Self>,
        guard: Bits<Self>,
    ) -> Result<(), Self::Stop>;
    fn lifetime(
        &mut self,
        index: usize,
        pointer: Register,
        address: Bits<Self>,
        starts: bool,
    ) -> Result<(), Self::Stop>;
    fn declare_scope(&mut self, scope: u32);

    /// `op`, which is at `index`, copies as if through a buffer. `step` has seen to poison, alignment and overlap.
    fn copy_bytes(
        &mut self,
        index: usize,
        op: &Op,
        to: Bits<Self>,
        from: Bits<Self>,
        count: Bits<Self>,
    ) -> Result<(), Self::Stop> {
        let Some(count) = self.number(count) else { return Err(self.cannot_run(None)) };
        let mut copied = Vec::new();
        for at in 0..count {
            let access = byte_at(self, index, op.b, from, at, op.ty.bits());
            copied.push(self.load(access)?);
        }
        for (byte, at) in copied.into_iter().zip(0..) {
            let access = byte_at(self, index, op.a, to, at, op.ty.bits());
            self.store(access, byte)?;
        }
        Ok(())
    }

    fn fill_bytes(
        &mut self,
        index: usize,
        op: &Op,
        to: Bits<Self>,
        byte: Value<Self>,
        count: Bits<Self>,
    ) -> Result<(), Self::Stop> {
        let Some(count) = self.number(count) else { return Err(self.cannot_run(None)) };
        for at in 0..count {
            let access = byte_at(self, index, op.a, to, at, op.ty.bits());
            self.store(access, byte)?;
        }
        Ok(())
    }

    /// The results of the call at `index`, which is made if `guard` holds. Those of a pure one depend on its callee and
    /// arguments alone, and any other is an event that both sides must have alike.
    fn call(
        &mut self,
        index: usize,
        call: &Call,
        arguments: Vec<Value<Self>>,
        guard: Bits<Self>,
    ) -> Result<Vec<Value<Self>>, Self::Stop>;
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
        Action::Allocate => Lane { bits: machine.allocate(index, a.bits, op.align)?, marks: a.marks },
        Action::Dereferenceable { .. } => return dereferenceable(machine, op, [a, b, c]),
        Action::Lifetime { starts } => return machine.lifetime(index, op.a, a.bits, starts),
        Action::DeclareScope(scope) => {
            machine.declare_scope(scope);
            return Ok(());
        }
        Action::CopyBytes { .. } | Action::FillBytes => return bytes(machine, op, index, [a, b, c]),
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

/// Where the mask is off, no call is made and the results are poison.
#[inline(never)]
fn call<M: Machine>(machine: &mut M, index: usize, call: &Call, mask: Value<M>) -> Result<(), M::Stop> {
    machine.domain().trap_if_poison(mask.marks, Trap::PoisonMask);
    machine.stop_if_trapped()?;
    let mut results = Vec::new();
    if machine.number(mask.bits) != Some(0) {
        let arguments = call.arguments.iter().map(|slot| machine.get(slot.register)).collect();
        results = machine.call(index, call, arguments, mask.bits)?;
    }
    for (position, slot) in call.results.iter().enumerate() {
        let off = poison::<M>(machine, slot.ty);
        let result = results.get(position).map_or(off, |&result| machine.domain().select(mask, result, off));
        machine.set(slot.register, result);
    }
    Ok(())
}

/// The behaviour is undefined if `guard` holds and `value` is poison.
fn trap_if_used_poison<M: Machine>(machine: &mut M, guard: Value<M>, value: Value<M>, trap: Trap) {
    let used = machine.domain().select(guard, value, Lane { marks: M::Domain::DEFINED, ..value });
    machine.domain().trap_if_poison(used.marks, trap);
}

#[inline(never)]
fn dereferenceable<M: Machine>(
    machine: &mut M,
    op: &Op,
    [address, bytes, guard]: [Value<M>; 3],
) -> Result<(), M::Stop> {
    trap_if_used_poison(machine, guard, address, Trap::NotDereferenceable);
    trap_if_used_poison(machine, guard, bytes, Trap::NotDereferenceable);
    machine.stop_if_trapped()?;
    if machine.number(guard.bits) == Some(0) {
        return Ok(());
    }
    machine.dereferenceable(op.a, address.bits, bytes.bits, guard.bits)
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

/// `memcpy`, `memmove` and `memset`. The count is as wide as the pointers. With no bytes, those may be anything.
#[inline(never)]
fn bytes<M: Machine>(machine: &mut M, op: &Op, index: usize, [to, from, count]: [Value<M>; 3]) -> Result<(), M::Stop> {
    let (domain, bits) = (machine.domain(), op.ty.bits());
    domain.trap_if_poison(count.marks, Trap::PoisonAddress);
    let zero = domain.constant(0, bits);
    let has_bytes = Lane { bits: domain.compare(Predicate::Ne, count.bits, zero, bits), marks: M::Domain::DEFINED };
    trap_if_used_poison(machine, has_bytes, to, Trap::PoisonAddress);
    let Action::CopyBytes { may_overlap } = op.action else {
        machine.stop_if_trapped()?;
        return machine.fill_bytes(index, op, to.bits, from, count.bits);
    };
    trap_if_used_poison(machine, has_bytes, from, Trap::PoisonAddress);
    if !may_overlap {
        let domain = machine.domain();
        let are_unequal = domain.compare(Predicate::Ne, to.bits, from.bits, bits);
        for (low, high) in [(to, from), (from, to)] {
            let distance = domain.int(IntOp::Sub, high.bits, low.bits, bits);
            let is_near = domain.compare(Predicate::Ult, distance, count.bits, bits);
            let overlaps = domain.int(IntOp::And, are_unequal, is_near, 1);
            domain.trap_if(overlaps, Trap::OverlappingCopy);
        }
    }
    machine.stop_if_trapped()?;
    machine.copy_bytes(index, op, to.bits, from.bits, count.bits)
}

/// The byte `at` bytes after `start`, a pointer of `bits` bits.
fn byte_at<M: Machine + ?Sized>(
    machine: &mut M,
    index: usize,
    pointer: Register,
    start: Bits<M>,
    at: u128,
    bits: u8,
) -> Access<Bits<M>> {
    let domain = machine.domain();
    let (at, guard) = (domain.constant(at, bits), domain.constant(1, 1));
    Access { index, pointer, address: domain.int(IntOp::Add, start, at, bits), ty: Scalar::Int(8), guard }
}
