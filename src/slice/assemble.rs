//! Builds the code of one side of a slice: its context, its guards, the step's own blocks, and a return for each exit.

use rustc_hash::FxHashMap;

use super::context::{Context, Counter, Leaf, Role};
use super::guards::{Guard, Repetition};
use super::outputs::{LoopStep, Output};
use crate::ir::{Flags, Predicate};
use crate::semantics::{
    Action, Block, Code, Edge, Exit, FALSE, Form, Input, IntOp, Move, Op, Origin, Preset, Register, Scalar, Slot, TRUE,
    truncate,
};

const COUNT: Scalar = Scalar::Int(64);

pub(super) struct Assembler<'a> {
    context: &'a Context<'a>,
    code: Code,
    /// By those of the whole code.
    registers: FxHashMap<Register, Register>,
    leaves: FxHashMap<Leaf, Register>,
    presets: FxHashMap<(Scalar, Preset), Register>,
    /// Of the ops that are made here.
    origin: Origin,
    /// Where the block that is being built begins.
    first_op: usize,
}

impl<'a> Assembler<'a> {
    /// `leaves` has the position among `inputs` of each.
    pub fn new(context: &'a Context<'a>, inputs: &[Scalar], leaves: impl Iterator<Item = (Leaf, usize)>) -> Self {
        let whole = context.code;
        let inst = whole.blocks[context.blocks[0] as usize].terminator.unwrap_or(crate::ir::InstId(0));
        let mut assembler = Assembler {
            context,
            code: whole.without_blocks(),
            registers: FxHashMap::default(),
            leaves: FxHashMap::default(),
            presets: FxHashMap::default(),
            origin: Origin { inst, lane: None },
            first_op: 0,
        };
        for (truth, register) in [(0, FALSE), (1, TRUE)] {
            let own = assembler.number(truth, Scalar::BOOL).register;
            assembler.registers.insert(register, own);
        }
        for (parameter, &ty) in inputs.iter().enumerate() {
            let slot = assembler.fresh(ty);
            assembler.code.inputs.push(Input { slot, parameter });
        }
        assembler.leaves =
            leaves.map(|(leaf, position)| (leaf, assembler.code.inputs[position].slot.register)).collect();
        assembler
    }

    /// `exits` has the block of each of the step's. Also gives the new numbers of the step's blocks.
    pub fn assemble(
        mut self,
        step: &LoopStep,
        exits: &[u32],
        side: fn(&Output) -> Slot,
    ) -> (Code, FxHashMap<u32, u32>) {
        let context = self.context;
        self.code.blocks.push(Block::default());
        self.code.entry = 1;
        context.needed.iter().for_each(|&register| self.compute(register));
        context.guards.iter().for_each(|&guard| self.guard(guard));

        let first = self.code.blocks.len() as u32;
        let inner = context.blocks.iter().copied().zip(first..).collect::<FxHashMap<_, _>>();
        let first_exit = first + inner.len() as u32;
        // The cut point may be an exit too, by the back edge of an outer loop.
        let mut numbers = inner.clone();
        numbers.extend(exits.iter().copied().zip(first_exit..));
        let outputs = step.exit_phis(side);
        let mut phis = FxHashMap::default();
        for (position, &number) in context.blocks.iter().enumerate() {
            let block = &context.code.blocks[number as usize];
            if position > 0 {
                block.ops.clone().for_each(|index| self.copy(index));
            }
            let mut edge = |assembler: &mut Self, edge: &Edge| {
                let (block, mut moves) = (numbers[&edge.block], Vec::new());
                for moved in edge.moves.iter().filter(|it| block < first_exit || outputs.contains(&it.to.register)) {
                    let to = match block < first_exit {
                        true => assembler.slot(moved.to),
                        false => {
                            *phis.entry((block, moved.to.register)).or_insert_with(|| assembler.fresh(moved.to.ty))
                        }
                    };
                    moves.push(Move { to, from: assembler.register(moved.from) });
                }
                Edge { block, moves }
            };
            let exit = match &block.exit {
                Exit::Jump(only) => Exit::Jump(edge(&mut self, only)),
                Exit::Branch { condition, then, otherwise } => Exit::Branch {
                    condition: self.register(*condition),
                    then: edge(&mut self, then),
                    otherwise: edge(&mut self, otherwise),
                },
                Exit::Switch { value, cases, otherwise } => Exit::Switch {
                    value: self.slot(*value),
                    cases: cases.iter().map(|(case, to)| (*case, edge(&mut self, to))).collect(),
                    otherwise: edge(&mut self, otherwise),
                },
                Exit::Return(slots) => {
                    let slots: Vec<_> = slots.iter().map(|&slot| self.slot(slot)).collect();
                    self.results(step, exits.len(), &slots)
                }
                Exit::Unreachable => Exit::Unreachable,
            };
            self.end_block(exit, block.terminator);
        }
        for ((position, exit), block) in step.exits.iter().enumerate().zip(first_exit..) {
            let mut values = Vec::new();
            for output in &exit.outputs {
                let value =
                    phis.get(&(block, side(output).register)).copied().unwrap_or_else(|| self.slot(side(output)));
                values.push(match output.low_bits {
                    Some(bits) => self.resize(value, Scalar::Int(bits), false),
                    None => Slot { ty: output.source.ty, ..value },
                });
            }
            let exit = self.results(step, position, &values);
            self.end_block(exit, None);
        }
        (self.code, inner)
    }

    /// Returns the exit's number, and its `values` among zeros for those of the other exits and of the function.
    fn results(&mut self, step: &LoopStep, exit: usize, values: &[Slot]) -> Exit {
        let mut slots = vec![self.number(exit as i128, Scalar::Int(32))];
        let type_of = |output: &Output| output.low_bits.map_or(output.source.ty, Scalar::Int);
        let mut groups: Vec<Vec<Scalar>> =
            step.exits.iter().map(|it| it.outputs.iter().map(type_of).collect()).collect();
        groups.push(step.returned.clone());
        for (position, types) in groups.into_iter().enumerate() {
            if position == exit {
                slots.extend(values);
            } else {
                slots.extend(types.into_iter().map(|ty| self.number(0, ty)));
            }
        }
        Exit::Return(slots)
    }

    fn end_block(&mut self, exit: Exit, terminator: Option<crate::ir::InstId>) {
        self.code.blocks.push(Block { ops: self.first_op..self.code.ops.len(), exit, terminator });
        self.first_op = self.code.ops.len();
    }

    fn fresh(&mut self, ty: Scalar) -> Slot {
        self.code.registers += 1;
        Slot { register: self.code.registers as Register - 1, ty }
    }

    fn register(&mut self, whole: Register) -> Register {
        if let Some(&known) = self.registers.get(&whole) {
            return known;
        }
        let own = self.fresh(Scalar::BOOL).register;
        *self.registers.entry(whole).or_insert(own)
    }

    fn slot(&mut self, whole: Slot) -> Slot {
        Slot { register: self.register(whole.register), ..whole }
    }

    fn preset(&mut self, ty: Scalar, preset: Preset) -> Slot {
        if let Some(&register) = self.presets.get(&(ty, preset.clone())) {
            return Slot { register, ty };
        }
        let slot = self.fresh(ty);
        self.presets.insert((ty, preset.clone()), slot.register);
        self.code.presets.push((slot, preset));
        slot
    }

    fn number(&mut self, value: i128, ty: Scalar) -> Slot {
        self.preset(ty, Preset::Bits(truncate(value as u128, ty.bits())))
    }

    fn copy(&mut self, index: usize) {
        let whole = self.context.code;
        let mut op = whole.ops[index];
        [op.to, op.a, op.b, op.c] = [op.to, op.a, op.b, op.c].map(|register| self.register(register));
        if let Some(call) = whole.call_at(index) {
            let mut call = call.clone();
            call.arguments.iter_mut().chain(&mut call.results).for_each(|slot| *slot = self.slot(*slot));
            op.action = Action::Call(self.code.calls.len() as u32);
            self.code.calls.push(call);
        }
        if let Some(ranges) = whole.load_ranges.get(&(index as u32)) {
            self.code.load_ranges.insert(self.code.ops.len() as u32, ranges.clone());
        }
        self.code.ops.push(op);
        self.code.origins.push(whole.origins[index]);
    }

    fn emit(&mut self, action: Action, ty: Scalar, flags: Flags, operands: &[Slot]) -> Slot {
        let (to, operand) = (self.fresh(ty), |at: usize| operands.get(at).map_or(FALSE, |slot| slot.register));
        let (a, b, c) = (operand(0), operand(1), operand(2));
        self.code.ops.push(Op { action, ty, form: Form::of(action, ty), flags, align: 0, to: to.register, a, b, c });
        self.code.origins.push(self.origin);
        to
    }

    fn int(&mut self, op: IntOp, a: Slot, b: Slot) -> Slot {
        self.emit(Action::Int(op), a.ty, Flags::empty(), &[a, b])
    }

    fn compare(&mut self, predicate: Predicate, a: Slot, b: Slot) -> Slot {
        Slot { ty: Scalar::BOOL, ..self.emit(Action::Compare(predicate), a.ty, Flags::empty(), &[a, b]) }
    }

    fn resize(&mut self, a: Slot, to: Scalar, signed: bool) -> Slot {
        match a.ty.bits() {
            from if from == to.bits() => Slot { ty: to, ..a },
            from => self.emit(Action::Resize { from, signed }, to, Flags::empty(), &[a]),
        }
    }

    fn as_integer(&mut self, a: Slot) -> Slot {
        match a.ty {
            Scalar::Pointer(bits) => {
                self.emit(Action::ToAddress { exposes: false }, Scalar::Int(bits), Flags::empty(), &[a])
            }
            _ => a,
        }
    }

    fn compute(&mut self, register: Register) {
        let own = match self.context.role(register) {
            Role::Leaf => self.leaves[&Leaf::Register(register)],
            Role::Preset(index) => {
                let (slot, preset) = &self.context.code.presets[index];
                self.preset(slot.ty, preset.clone()).register
            }
            Role::Computed(index) => return self.copy(index),
            Role::Copy(from) => self.register(from),
            Role::Counter(counter) => self.counter_after(counter, self.count(counter)).register,
        };
        self.registers.insert(register, own);
    }

    fn count(&self, counter: Counter) -> Slot {
        Slot { register: self.leaves[&counter.iteration], ty: COUNT }
    }

    fn counter_after(&mut self, counter: Counter, count: Slot) -> Slot {
        let moved = self.counter_moved(counter, count);
        if let Role::Preset(index) = self.context.role(counter.step)
            && self.context.code.presets[index].1 != Preset::Poison
        {
            return moved;
        }
        // A step that is poison has not touched the counter in the first iteration.
        let (zero, start) = (self.number(0, COUNT), self.slot(Slot { register: counter.start, ty: moved.ty }));
        let is_first = self.compare(Predicate::Eq, count, zero);
        self.emit(Action::Select, moved.ty, Flags::empty(), &[is_first, start, moved])
    }

    /// It moves one way, so an increment has broken its flags on the way just if the whole distance does.
    fn counter_moved(&mut self, counter: Counter, count: Slot) -> Slot {
        let Op { action, ty, flags, .. } = counter.next;
        let start = self.slot(Slot { register: counter.start, ty });
        let step = self.slot(Slot { register: counter.step, ty: Scalar::Int(ty.bits()) });
        let times = self.resize(count, step.ty, false);
        let Action::Int(op) = action else {
            let stays = if flags.contains(Flags::INBOUNDS) { Flags::NSW } else { Flags::empty() };
            let steps = self.emit(Action::Int(IntOp::Mul), step.ty, stays | (flags & Flags::NUW), &[times, step]);
            return self.emit(action, ty, flags, &[start, steps]);
        };
        let distance = self.int(IntOp::Mul, times, step);
        let mut value = self.int(op, start, distance);
        for (flag, signed) in [(Flags::NSW, true), (Flags::NUW, false)] {
            if flags.contains(flag) {
                const EXACT: Scalar = Scalar::Int(128);
                let [start, step, found] = [start, step, value].map(|it| self.resize(it, EXACT, signed));
                let count = self.resize(count, EXACT, false);
                let distance = self.int(IntOp::Mul, count, step);
                let exact = self.int(op, start, distance);
                let wraps = self.compare(Predicate::Ne, exact, found);
                value = self.emit(Action::PoisonIf, ty, Flags::empty(), &[value, wraps]);
            }
        }
        value
    }

    /// Each ends a block, so that a run shows how far it got. Block 0 is unreachable.
    fn guard(&mut self, guard: Guard) {
        let (condition, holds) = match guard {
            Guard::Check(index) => return self.copy(index),
            Guard::Holds { condition, holds } => (self.register(condition), holds),
            Guard::Equals { value, case } => {
                let (value, case) = (self.slot(value), self.number(case as i128, value.ty));
                (self.compare(Predicate::Eq, value, case).register, true)
            }
            Guard::IsDefined(value) => {
                let value = self.slot(value);
                (self.compare(Predicate::Eq, value, value).register, true)
            }
            Guard::Repeated(repetition) => (self.has_repeated(repetition).register, true),
        };
        let [next, dead] = [self.code.blocks.len() as u32 + 1, 0].map(|block| Edge { block, moves: Vec::new() });
        let (then, otherwise) = if holds { (next, dead) } else { (dead, next) };
        self.end_block(Exit::Branch { condition, then, otherwise }, None);
    }

    fn has_repeated(&mut self, Repetition { counter, is_ahead, predicate, bound, stride, .. }: Repetition) -> Slot {
        let (count, bound) = (self.count(counter), self.slot(Slot { register: bound, ty: counter.next.ty }));
        let [zero, one] = [0, 1].map(|number| self.number(number, COUNT));
        let last = if is_ahead { count } else { self.int(IntOp::Sub, count, one) };
        let tested = self.counter_after(counter, last);
        let mut went_on = self.compare(predicate, tested, bound);
        // No earlier iteration has met the bound either.
        if let (Predicate::Ne, Some(stride)) = (predicate, stride) {
            let start = self.slot(Slot { register: counter.start, ty: counter.next.ty });
            let (start, bound) = (self.as_integer(start), self.as_integer(bound));
            let (size, ahead) =
                (self.number(stride.abs(), start.ty), self.number(stride * i128::from(is_ahead), start.ty));
            let first = self.int(IntOp::Add, start, ahead);
            let distance =
                if stride > 0 { self.int(IntOp::Sub, bound, first) } else { self.int(IntOp::Sub, first, bound) };
            let (missed_by, none) = (self.int(IntOp::URem, distance, size), self.number(0, start.ty));
            let never_meets = self.compare(Predicate::Ne, missed_by, none);
            let most = self.int(IntOp::UDiv, distance, size);
            let most = self.resize(most, COUNT, false);
            let is_short = self.compare(Predicate::Ule, count, most);
            let is_possible = self.int(IntOp::Or, never_meets, is_short);
            went_on = self.int(IntOp::And, went_on, is_possible);
        }
        let (is_first, always) = (self.compare(Predicate::Eq, count, zero), self.number(1, Scalar::BOOL));
        self.emit(Action::Select, Scalar::BOOL, Flags::empty(), &[is_first, always, went_on])
    }
}
