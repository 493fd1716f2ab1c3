//! Moves an input towards a branch that it has just missed, by undoing the operations that led to its condition.
//!
//! It is a guess from the values that the last run has left in the registers. Only the next run says if it was right.

use fastrand::Rng;

use super::flow::{Definition, Flow};
use super::inputs::{Argument, Input, Pin, Planted};
use super::machine::{FirstRead, Machine};
use super::marks::{Cause, POISON};
use super::memory::Touch;
use super::space::Anchor;
use super::stop::Halt;
use crate::ir::Predicate;
use crate::semantics::{Action, Code, Exit, FloatOp, Format, IntOp, Op, Register, Scalar, compare, signed, truncate};

/// How many operations are followed back from one condition.
const MOST_STEPS: usize = 96;

/// One side after a run on `input`, which is being changed.
pub(super) struct Aim<'a> {
    pub code: &'a Code,
    pub flow: &'a Flow,
    pub machine: &'a Machine<'a>,
    /// The source, whose loads and calls an input pins.
    pub source: (&'a Code, &'a Machine<'a>),
    pub rng: &'a mut Rng,
    pub input: Input,
    pub steps: usize,
    pub has_changed: bool,
}

impl Aim<'_> {
    fn finish(self) -> Option<Input> {
        self.has_changed.then_some(Input { last_event: None, ..self.input })
    }

    fn has_run(&self, block: u32) -> bool {
        self.machine.counts.get(block as usize).is_some_and(|&times| times > 0)
    }

    /// At an edge to a block that has not run. `rank` is low for the blocks that matter, and `None` for those that do not.
    pub fn at_missed_edge(mut self, rank: impl Fn(u32) -> Option<u32>) -> Option<Input> {
        let mut missed = Vec::new();
        for (block, number) in self.code.blocks.iter().zip(0..).filter(|&(_, number)| self.has_run(number)) {
            let edges = block.exit.edges().into_iter().filter(|edge| !self.has_run(edge.block));
            missed.extend(edges.filter_map(|edge| Some((rank(edge.block)?, number, edge.block))));
        }
        self.rng.shuffle(&mut missed);
        missed.sort_by_key(|&(rank, ..)| rank);
        let skipped = if self.rng.u8(..4) == 0 {
            self.rng.usize(..=missed.len())
        } else {
            self.rng.u8(..).leading_zeros() as usize
        };
        let &(_, from, to) = missed.get(skipped).or(missed.first())?;
        self.take_edge(from, to);
        self.finish()
    }

    /// At the other outcome of a comparison, or at a divisor of zero.
    pub fn at_any_operation(mut self) -> Option<Input> {
        let ran = self.code.blocks.iter().zip(0..).filter(|&(_, number)| self.has_run(number));
        let has_edge_case = |op: &&Op| match op.action {
            Action::Compare(_) => op.a != op.b,
            Action::Float { op, .. } => matches!(op, FloatOp::Compare(_)),
            Action::Int(op) => matches!(op, IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem),
            _ => false,
        };
        let ops: Vec<_> = ran.flat_map(|(block, _)| &self.code.ops[block.ops.clone()]).filter(has_edge_case).collect();
        match self.rng.choice(ops)? {
            op @ Op { action: Action::Int(_), .. } => self.want(op.b, op.ty, 0),
            op => self.want(op.to, Scalar::BOOL, self.bits(op.to) ^ 1),
        }
        self.finish()
    }

    /// Past what has stopped the run.
    pub fn past(mut self, halt: Halt) -> Option<Input> {
        let stopped = self.machine.stopped_at.ok().map(|index| self.code.ops[index]);
        match (stopped, halt) {
            _ if self.cure() => {}
            (Some(Op { action: Action::Require(_), a, .. }), _) => self.want(a, Scalar::BOOL, 1),
            (Some(Op { action: Action::Int(_), b, ty, .. }), _) => self.want(b, ty, 1),
            (Some(op), Halt::OutOfBounds { address: ..4096, .. }) => {
                self.want(op.a, Scalar::Pointer(self.machine.globals.space.pointer_bits), 1 << 20)
            }
            (Some(op), Halt::OutOfBounds { address, .. } | Halt::OtherObject { address }) => {
                let memory = &self.machine.numbers.memory;
                if let Some(object) = memory.pointee(address, self.machine.registers[op.a as usize].marks) {
                    let inside = memory.objects[object].start + self.rng.u64(..16) * op.ty.bytes() as u64;
                    self.want(op.a, Scalar::Pointer(memory.space.pointer_bits), inside.into());
                }
            }
            _ => {}
        }
        if self.has_changed {
            return self.finish();
        }
        let code = self.code;
        self.at_missed_edge(|block| {
            let block = &code.blocks[block as usize];
            (!block.ops.is_empty() || !matches!(block.exit, Exit::Unreachable)).then_some(0)
        })
    }

    /// Puts a number in the place of the poison from memory that has made the run undefined, if some has.
    fn cure(&mut self) -> bool {
        let fatal = self.machine.numbers.course.fatal;
        let is_fatal =
            |read: &&FirstRead| read.value.marks & POISON != 0 && Cause::of(read.value.marks) == Cause::of(fatal);
        let read =
            self.machine.first_reads.iter().rfind(is_fatal).filter(|read| read.epoch == 0 && !read.at.ty.is_pointer());
        read.is_some_and(|read| self.plant(read.at, read.value.bits))
    }

    /// Tells whether an input can say what is there.
    fn plant(&mut self, at: Touch, value: u128) -> bool {
        let Some((anchor, offset)) = self.source.1.place_of(at.address) else { return false };
        let value = Some(self.machine.globals.space.in_memory_order(value, at.ty.bytes()));
        self.input.planted.retain(|it| (it.anchor, it.offset) != (anchor, offset));
        self.input.planted.push(Planted { anchor, offset, bits: 8 * at.ty.bytes() as u8, value });
        self.has_changed = true;
        true
    }

    fn take_edge(&mut self, from: u32, to: u32) {
        match &self.code.blocks[from as usize].exit {
            Exit::Branch { condition, then, .. } => self.want(*condition, Scalar::BOOL, (then.block == to).into()),
            Exit::Switch { value, cases, .. } => {
                let leading: Vec<_> =
                    cases.iter().filter(|(_, edge)| edge.block == to).map(|&(case, _)| case).collect();
                let beyond = cases.iter().map(|&(case, _)| case.wrapping_add(1)).max().unwrap_or(0);
                let case = self.rng.choice(leading).unwrap_or(beyond);
                self.want(value.register, value.ty, case);
            }
            _ => {}
        }
    }

    /// At the branch that has kept the run from a block nearby.
    fn reach(&mut self, mut block: u32) {
        for _ in 0..8 {
            let before = self.flow.predecessors.successors(block);
            if let Some(from) =
                self.rng.choice(before.iter().copied().filter(|&it| self.has_run(it)).collect::<Vec<_>>())
            {
                return self.take_edge(from, block);
            }
            let Some(&earlier) = self.rng.choice(before) else { return };
            block = earlier;
        }
    }

    fn bits(&self, register: Register) -> u128 {
        self.machine.registers[register as usize].bits
    }

    fn is_variable(&self, register: Register) -> bool {
        !matches!(self.flow.definitions[register as usize], Definition::Constant)
    }

    /// An operand that can be changed, and the other.
    fn either(&mut self, op: &Op) -> (Register, Register) {
        let takes_first = !self.is_variable(op.b) || (self.is_variable(op.a) && self.rng.bool());
        if takes_first { (op.a, op.b) } else { (op.b, op.a) }
    }

    fn want(&mut self, register: Register, ty: Scalar, wanted: u128) {
        let (wanted, now) = (truncate(wanted, ty.bits()), self.bits(register));
        self.steps += 1;
        if wanted == now || self.steps > MOST_STEPS {
            return;
        }
        match self.flow.definitions[register as usize] {
            Definition::Constant => {}
            Definition::Input(index) => {
                let ty = self.code.inputs[index].slot.ty;
                self.input.arguments[index] = self.argument(ty, wanted, Anchor::Input(index));
                self.has_changed = true;
            }
            Definition::Op(index) => self.undo(&self.code.ops[index], wanted),
            Definition::Result { op, position } => self.want_result(op, position, wanted),
            Definition::Phi => {
                let incoming = &self.flow.incoming[&register];
                let is_useful = |&&(block, from): &&(u32, Register)| match self.is_variable(from) {
                    true => self.has_run(block) || self.steps < 4,
                    false => !self.has_run(block) && self.bits(from) != now,
                };
                match self.rng.choice(incoming.iter().filter(is_useful).collect::<Vec<_>>()) {
                    Some(&(block, _)) if !self.has_run(block) => self.reach(block),
                    Some(&(_, from)) => self.want(from, ty, self.bits(from).wrapping_add(wanted).wrapping_sub(now)),
                    None => {}
                }
            }
        }
    }

    /// A pointer that is wanted where no object is gets the object `own`.
    fn argument(&self, ty: Scalar, wanted: u128, own: Anchor) -> Argument {
        if !ty.is_pointer() || wanted == 0 {
            return Argument::Bits(truncate(wanted, ty.bits()));
        }
        let (anchor, offset) = self.source.1.place_of(wanted as u64).unwrap_or((own, 0));
        Argument::Pointer { anchor, offset }
    }

    fn pin(&mut self, op: u32, position: u32, ty: Scalar, wanted: u128) {
        let value = self.argument(ty, wanted, Anchor::Loaded(op.into()));
        self.input.pin(Pin { op, position, ty, value });
        self.has_changed = true;
    }

    fn want_result(&mut self, op: usize, position: u32, wanted: u128) {
        let (Some(call), (code, source)) = (self.code.call_at(op), self.source) else { return };
        let own = match self.machine.record.events.iter().rposition(|event| event.op == op) {
            Some(turn) => source.record.events.get(turn).map(|event| event.op),
            None if !self.machine.numbers.is_target => Some(op),
            None => {
                let is_alike = |&other: &usize| code.call_at(other).is_some_and(|it| it.callee == call.callee);
                self.rng.choice((0..code.ops.len()).filter(is_alike).collect::<Vec<_>>())
            }
        };
        if let Some(own) = own {
            self.pin(own as u32, position, call.results[position as usize].ty, wanted);
        }
    }

    fn want_loaded(&mut self, op: &Op, wanted: u128) {
        let (address, source) = (self.bits(op.a) as u64, self.source.1);
        let read = source.first_reads.iter().rfind(|read| read.at.address == address);
        let store = self.machine.stores.iter().rfind(|store| store.address == address);
        match (read, store.map(|store| self.code.ops[store.op as usize])) {
            (_, Some(store)) if store.action == Action::Store && (read.is_none() || self.rng.bool()) => {
                self.want(store.c, store.ty, wanted)
            }
            (Some(read), _) => {
                let reads_others =
                    source.first_reads.iter().any(|it| it.at.op == read.at.op && it.at.address != address);
                let is_alone = reads_others && read.epoch == 0 && !op.ty.is_pointer() && self.rng.bool();
                if !(is_alone && self.plant(read.at, wanted)) {
                    self.pin(read.at.op, 0, read.at.ty, wanted);
                }
            }
            _ => {}
        }
    }

    fn undo(&mut self, op: &Op, wanted: u128) {
        let (a, gap) = (self.bits(op.a), wanted.wrapping_sub(self.bits(op.to)));
        match op.action {
            Action::Compare(predicate) => self.undo_comparison(op, predicate, wanted != 0),
            Action::Int(int) => self.undo_integer(op, int, wanted),
            Action::Resize { from, .. } if from < op.ty.bits() => self.want(op.a, Scalar::Int(from), wanted),
            Action::Resize { from, .. } => self.want(op.a, Scalar::Int(from), signed(wanted, op.ty.bits()) as u128),
            Action::Select => {
                let (taken, other) = if a != 0 { (op.b, op.c) } else { (op.c, op.b) };
                let turns = self.bits(other) == wanted || !self.is_variable(taken);
                if turns && (!self.is_variable(taken) || self.rng.bool()) {
                    self.want(op.a, Scalar::BOOL, a ^ 1);
                    self.want(other, op.ty, wanted);
                } else {
                    self.want(taken, op.ty, wanted);
                }
            }
            Action::Offset { scale } => {
                let elements = signed(truncate(gap, op.ty.bits()), op.ty.bits()).checked_div(scale.into()).unwrap_or(0);
                if self.is_variable(op.b)
                    && (!self.is_variable(op.a) || (a != 0 && elements.abs() < 1 << 32 && self.rng.u8(..4) > 0))
                {
                    self.want(op.b, Scalar::Int(op.ty.bits()), self.bits(op.b).wrapping_add(elements as u128));
                } else {
                    self.want(op.a, op.ty, if wanted == 0 { 0 } else { a.wrapping_add(gap) });
                }
            }
            Action::Freeze | Action::PoisonIf | Action::FromAddress | Action::ToAddress { .. } => {
                self.want(op.a, op.ty, wanted)
            }
            Action::Load => self.want_loaded(op, wanted),
            Action::Float { op: float @ FloatOp::Compare(_), format } => {
                let (own, other) = self.either(op);
                let near = format.decode(self.bits(other));
                let mut candidates = [near, near + 1.0, near - 1.0, near * 2.0, f64::NAN].map(|it| format.encode(it));
                self.rng.shuffle(&mut candidates[..4]);
                let operands = |it| if own == op.a { [it, self.bits(other), 0] } else { [self.bits(other), it, 0] };
                if let Some(value) = candidates.into_iter().find(|&it| float.apply(format, operands(it)) == wanted) {
                    self.want(own, Scalar::Float(format), value);
                }
            }
            Action::Float { op: float, format } => self.undo_float(op, float, format, wanted),
            _ => {}
        }
    }

    fn undo_float(&mut self, op: &Op, float: FloatOp, format: Format, wanted: u128) {
        let (own, other) = if float.float_operands() == 2 { self.either(op) } else { (op.a, op.b) };
        let (number, fixed) = (float.result(format).unwrap_or(format).decode(wanted), format.decode(self.bits(other)));
        let operand = match float {
            FloatOp::FromInt { bits, .. } => return self.want(op.a, Scalar::Int(bits), number as i128 as u128),
            FloatOp::ToInt { bits, .. } => signed(wanted, bits) as f64,
            FloatOp::Class(_) | FloatOp::OutOfRange { .. } => return,
            FloatOp::Add => number - fixed,
            FloatOp::Sub if own == op.a => number + fixed,
            FloatOp::Sub => fixed - number,
            FloatOp::Mul => number / fixed,
            FloatOp::Div if own == op.a => number * fixed,
            FloatOp::Div => fixed / number,
            FloatOp::Neg => -number,
            _ => number,
        };
        self.want(own, Scalar::Float(format), format.encode(operand));
    }

    /// Beyond the line by about as much as a loop needs to fill its vectors.
    fn undo_comparison(&mut self, op: &Op, predicate: Predicate, holds: bool) {
        let ((own, other), bits, constants) = (self.either(op), op.ty.bits(), self.machine.constants);
        let line = self.bits(other);
        let unit = if op.ty.is_pointer() { constants.alignment.into() } else { 1 };
        let far = self.rng.u128(1..=u128::from(3 * constants.width + 4)) * unit;
        let distance = if self.rng.u8(..3) == 0 { unit } else { far };
        let mut candidates = [line.wrapping_add(distance), line, line.wrapping_sub(distance.min(line.max(1)))];
        if self.rng.u8(..4) == 0 {
            self.rng.shuffle(&mut candidates);
        }
        let decides = |&it: &u128| {
            let (a, b) = if own == op.a { (it, line) } else { (line, it) };
            compare(predicate, a, b, bits) == holds
        };
        if let Some(value) = candidates.into_iter().map(|it| truncate(it, bits)).find(decides) {
            self.want(own, op.ty, value);
        }
    }

    fn undo_integer(&mut self, op: &Op, int: IntOp, wanted: u128) {
        let ((own, other), ty) = (self.either(op), op.ty);
        let (now, fixed, by) = (self.bits(own), self.bits(other), self.bits(op.b));
        let (gap, number) = (wanted.wrapping_sub(self.bits(op.to)), signed(wanted, ty.bits()));
        match int {
            IntOp::Sub if own == op.b => self.want(own, ty, now.wrapping_sub(gap)),
            IntOp::Xor => self.want(own, ty, wanted ^ fixed),
            IntOp::And => {
                self.want(own, ty, now & !fixed | wanted);
                self.want(other, ty, fixed | wanted);
            }
            IntOp::Or if ty == Scalar::BOOL && wanted != 0 => self.want(own, ty, 1),
            // The operands are mostly fields of one number, and each takes its own bits.
            IntOp::Or | IntOp::SMin | IntOp::SMax | IntOp::UMin | IntOp::UMax => {
                self.want(op.a, ty, wanted);
                self.want(op.b, ty, wanted);
            }
            // An odd factor has an inverse, which each step of Newton's method gives twice as many bits of.
            IntOp::Mul if fixed % 2 == 1 && number.unsigned_abs() > 4096 && self.rng.bool() => {
                let refined = |inverse: u128, _| inverse.wrapping_mul(2u128.wrapping_sub(fixed.wrapping_mul(inverse)));
                self.want(own, ty, wanted.wrapping_mul((0..7).fold(fixed, refined)));
            }
            IntOp::URem | IntOp::SRem => self.want(op.a, ty, wanted),
            IntOp::Mul => {
                let factor = signed(fixed, ty.bits());
                self.want(
                    own,
                    ty,
                    number.checked_div(factor).map_or(1, |it| it + i128::from(it == 0 && number != 0)) as u128,
                );
                if factor == 0 {
                    self.want(other, ty, wanted);
                }
            }
            IntOp::Shl => self.want(op.a, ty, (number >> by.min(127)) as u128),
            IntOp::LShr | IntOp::AShr => self.want(op.a, ty, wanted << by.min(127)),
            IntOp::UDiv | IntOp::SDiv => self.want(op.a, ty, wanted.wrapping_mul(by)),
            IntOp::SwapBytes | IntOp::ReverseBits => self.want(op.a, ty, int.apply(wanted, wanted, ty.bits())),
            _ => self.want(own, ty, now.wrapping_add(gap)),
        }
    }
}
