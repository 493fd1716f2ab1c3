//! What a loop needs from the code before it, so that it can run apart from its function.
//!
//! Its live-ins are computed as the function computes them, from *leaves*: the arguments, loads, calls and phis that
//! they go back to. An outer loop's inductions all follow from one leaf, the number of that loop's iteration.

use compact_str::{CompactString, format_compact};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::spell::Speller;
use crate::build::Prepared;
use crate::ir::{BlockId, Inst, InstId, Module, Opcode, Operand, Predicate, Type, Value, intrinsic};

/// How many blocks up from the loop its guards are looked for.
const MOST_GUARDS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Leaf {
    Value(Value),
    /// How many iterations the outer loop with this header has finished.
    Iteration(BlockId),
}

/// Which of the states in which the function may come to the loop are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// Phis are leaves, so this has them all, and some that cannot be.
    Any,
    /// Outer loops are in their first iteration, and each merge is entered by its first edge.
    First,
    /// As `First`, and outer loops end with that iteration, so no later one can be undefined.
    Only,
}

enum Role<'a> {
    Leaf,
    Computed(&'a Inst),
    /// A phi that only passes a value on.
    Copy(&'a Operand),
    /// An outer loop's phi, to which each iteration adds `step` with `next`.
    Counter {
        header: BlockId,
        start: &'a Operand,
        step: &'a Operand,
        next: &'a Inst,
    },
}

/// Something that holds whenever the loop is reached.
enum Guard<'a> {
    Holds(&'a Operand, bool),
    Equals(&'a Operand, &'a Operand),
    /// A call of `llvm.assume`.
    Assumed(&'a Inst),
    /// Unless this is its first iteration, an outer loop has found its counter short of the bound.
    Repeated {
        phi: InstId,
        predicate: Predicate,
        bound: &'a Operand,
        /// The loop ends on `!=`, so its counter is short of the bound in the first iteration too, or it would wrap.
        holds_at_first: bool,
    },
}

pub(super) struct Context<'a> {
    module: &'a Module,
    prepared: &'a Prepared,
    /// The last block before the loop.
    before: BlockId,
    entry: Entry,
    /// Phis that stay leaves although they have one operand.
    is_kept: &'a dyn Fn(InstId) -> bool,
    /// Each after what it is computed from.
    needed: IndexSet<Value, FxBuildHasher>,
    guards: Vec<Guard<'a>>,
}

fn is_local(operand: &Operand) -> bool {
    matches!(operand.value, Value::Argument(_) | Value::Inst(_)) && operand.ty != Type::Metadata
}

impl<'a> Context<'a> {
    pub fn new(
        module: &'a Module,
        prepared: &'a Prepared,
        before: BlockId,
        entry: Entry,
        is_kept: &'a dyn Fn(InstId) -> bool,
    ) -> Self {
        Context { module, prepared, before, entry, is_kept, needed: IndexSet::default(), guards: Vec::new() }
    }

    fn role(&self, value: Value) -> Role<'a> {
        let (function, Value::Inst(id)) = (&self.prepared.function, value) else { return Role::Leaf };
        let inst = &function[id];
        let is_simple =
            |name: &str| intrinsic::is_lanewise(name) || name == "vscale" || name.ends_with(".with.overflow");
        if inst.opcode.is_pure()
            || (inst.opcode == Opcode::Call
                && function.callee(inst).and_then(intrinsic::base_name).is_some_and(is_simple))
        {
            return Role::Computed(inst);
        }
        match (inst.opcode, &inst.operands[..]) {
            (Opcode::Phi, [only, _]) if !(self.is_kept)(id) => Role::Copy(only),
            (Opcode::Phi, _) if self.entry != Entry::Any => {
                let edge = self.first_edge(inst.block);
                inst.incoming().find(|&(_, from)| Some(from) == edge).map_or(Role::Leaf, |(value, _)| Role::Copy(value))
            }
            (Opcode::Phi, [_, _, _, _]) => self.counter(id).unwrap_or(Role::Leaf),
            _ => Role::Leaf,
        }
    }

    /// The block that `block` is first entered from, unless it has to do with an earlier loop, which would have to run.
    fn first_edge(&self, block: BlockId) -> Option<BlockId> {
        let (loops, cycles) = (&self.prepared.loops, &self.prepared.loops.cycles);
        let is_outside = |block: u32| cycles.innermost(block).is_none_or(|cycle| cycles.contains(cycle, self.before.0));
        let sources = loops.predecessors.successors(block.0);
        if !is_outside(block.0) || !sources.iter().all(|&from| is_outside(from)) {
            return None;
        }
        let is_entry = |from: &u32| self.headed_by(block).is_none_or(|cycle| !cycles.contains(cycle, *from));
        sources.iter().copied().filter(is_entry).min().map(BlockId)
    }

    /// The outer loop that `block` is the header of.
    fn headed_by(&self, block: BlockId) -> Option<u32> {
        let cycles = &self.prepared.loops.cycles;
        cycles
            .innermost(block.0)
            .filter(|&cycle| cycles.header(cycle) == block.0 && cycles.contains(cycle, self.before.0))
    }

    fn is_invariant(&self, cycle: u32, operand: &Operand) -> bool {
        self.prepared
            .function
            .inst(operand.value)
            .is_none_or(|inst| !self.prepared.loops.cycles.contains(cycle, inst.block.0))
    }

    fn counter(&self, phi: InstId) -> Option<Role<'a>> {
        let (function, cycles) = (&self.prepared.function, &self.prepared.loops.cycles);
        let cycle = self.headed_by(function[phi].block)?;
        let incoming = |inside: bool| {
            function[phi].incoming().find(|(_, from)| cycles.contains(cycle, from.0) == inside).map(|it| it.0)
        };
        let (start, next) = (incoming(false)?, function.inst(incoming(true)?.value)?);
        let step = match (next.opcode, &next.operands[..]) {
            (Opcode::Add | Opcode::Sub | Opcode::GetElementPtr, [same, step]) | (Opcode::Add, [step, same])
                if same.value == Value::Inst(phi) =>
            {
                step
            }
            _ => return None,
        };
        (self.is_invariant(cycle, step) && next.ty.is_scalar()).then_some(Role::Counter {
            header: function[phi].block,
            start,
            step,
            next,
        })
    }

    /// The values that `roots` are computed from and that are not needed yet, each after its own.
    fn slice(&self, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let (mut slice, mut seen) = (Vec::new(), FxHashSet::default());
        let mut work: Vec<_> = roots.into_iter().map(|value| (value, false)).collect();
        work.reverse();
        while let Some((value, is_ready)) = work.pop() {
            if is_ready {
                slice.push(value);
            } else if !self.needed.contains(&value) && seen.insert(value) {
                work.push((value, true));
                let operands = match self.role(value) {
                    Role::Leaf => Vec::new(),
                    Role::Computed(inst) => inst.operands.iter().collect(),
                    Role::Copy(only) => vec![only],
                    Role::Counter { start, step, .. } => vec![start, step],
                };
                work.extend(operands.into_iter().filter(|it| is_local(it)).map(|it| (it.value, false)));
            }
        }
        slice
    }

    pub fn require(&mut self, roots: impl IntoIterator<Item = Value>) {
        self.needed.extend(self.slice(roots));
    }

    /// What the instructions of `blocks` use from outside them.
    pub fn require_for(&mut self, blocks: &[BlockId], insts: impl Iterator<Item = InstId>) {
        let (function, inside): (_, FxHashSet<BlockId>) = (&self.prepared.function, blocks.iter().copied().collect());
        let mut roots = Vec::new();
        for inst in insts.map(|id| &function[id]).filter(|inst| inst.opcode != Opcode::DebugRecord) {
            for (index, operand) in inst.operands.iter().enumerate().filter(|(_, operand)| is_local(operand)) {
                let is_reached = inst.use_block(index) == self.before || inside.contains(&inst.use_block(index));
                if is_reached && function.inst(operand.value).is_none_or(|it| !inside.contains(&it.block)) {
                    roots.push(operand.value);
                }
            }
        }
        self.require(roots);
    }

    /// What holds on each way to `end`.
    fn guards_before(&self, end: BlockId) -> Vec<Guard<'a>> {
        let (function, loops) = (&self.prepared.function, &self.prepared.loops);
        let mut guards = Vec::new();
        for block in
            std::iter::successors(Some(end.0), |&block| loops.dominators.parent(block)).take(MOST_GUARDS).map(BlockId)
        {
            let insts = function[block].insts.iter().map(|&id| &function[id]);
            guards.extend(insts.filter(|it| function.callee(it) == Some("llvm.assume")).map(Guard::Assumed));
            if self.entry == Entry::Any {
                guards.extend(self.repetition(block));
            }
            if let &[from] = loops.predecessors.successors(block.0) {
                guards.extend(self.guard_of_edge(BlockId(from), block));
            }
        }
        guards
    }

    fn guard_of_edge(&self, from: BlockId, to: BlockId) -> Option<Guard<'a>> {
        let function = &self.prepared.function;
        let end = &function[function.terminator(from)?];
        match (end.opcode, &end.operands[..]) {
            (Opcode::Br, [condition, then, otherwise]) if then.block() != otherwise.block() => {
                Some(Guard::Holds(condition, then.block() == Some(to)))
            }
            (Opcode::Switch, [value, _, cases @ ..]) => {
                let case = cases.chunks_exact(2).find(|case| case[1].block() == Some(to))?;
                Some(Guard::Equals(value, &case[0]))
            }
            _ => None,
        }
    }

    /// For each outer loop, its latch's condition and the outcome that leaves it. `None` if a latch has no way out.
    fn outer_exits(&self) -> Option<Vec<(&'a Operand, bool)>> {
        let (function, loops) = (&self.prepared.function, &self.prepared.loops);
        let exit = |cycle: u32| {
            let &[latch] = &loops.entries_and_latches(cycle).1[..] else { return None };
            let end = &function[function.terminator(BlockId(latch))?];
            let (Opcode::Br, [condition, then, otherwise]) = (end.opcode, &end.operands[..]) else { return None };
            let leaves = |target: &Operand| target.block().is_some_and(|it| !loops.cycles.contains(cycle, it.0));
            (leaves(then) || leaves(otherwise)).then(|| (condition, leaves(then)))
        };
        std::iter::successors(loops.cycles.innermost(self.before.0), |&cycle| loops.cycles.parent(cycle))
            .map(exit)
            .collect()
    }

    /// Whether an outer loop may go on after the iteration that is run.
    pub fn has_later_iterations(&self) -> bool {
        let is_nested = self.prepared.loops.cycles.innermost(self.before.0).is_some();
        is_nested && (self.entry != Entry::Only || self.outer_exits().is_none())
    }

    /// Takes in the conditions on the way to the loop that say something of what it needs. LLVM relies on those.
    pub fn add_guards(&mut self) {
        let function = &self.prepared.function;
        let mut candidates = self.guards_before(self.before);
        if self.entry == Entry::Only {
            for (condition, holds) in self.outer_exits().unwrap_or_default() {
                self.require(is_local(condition).then_some(condition.value));
                self.guards.push(Guard::Holds(condition, holds));
            }
        }
        if self.entry != Entry::Any {
            let phis = self.needed.iter().filter_map(|&it| function.inst(it)).filter(|it| it.opcode == Opcode::Phi);
            let merges: IndexSet<BlockId> = phis.map(|phi| phi.block).collect();
            for (from, to) in merges.into_iter().filter_map(|to| Some((self.first_edge(to)?, to))).take(MOST_GUARDS) {
                candidates.extend(self.guard_of_edge(from, to));
                candidates.extend(self.guards_before(from));
            }
        }
        // A guard may bring in a value that another guard speaks of.
        for _ in 0..2 {
            for guard in std::mem::take(&mut candidates) {
                let roots: Vec<_> = match guard {
                    Guard::Holds(value, _) | Guard::Equals(value, _) => {
                        [value].into_iter().filter(|it| is_local(it)).map(|it| it.value).collect()
                    }
                    Guard::Assumed(call) => call.operands.iter().filter(|it| is_local(it)).map(|it| it.value).collect(),
                    Guard::Repeated { phi, bound, .. } => {
                        [Value::Inst(phi)].into_iter().chain(is_local(bound).then_some(bound.value)).collect()
                    }
                };
                let more = self.slice(roots.iter().copied());
                let operands = more
                    .iter()
                    .filter_map(|&it| function.inst(it).filter(|_| !matches!(self.role(it), Role::Leaf)))
                    .flat_map(|it| &it.operands);
                let is_shared = |value: Value| self.needed.contains(&value);
                let shares_iteration = matches!(guard, Guard::Repeated { phi, .. } if self.leaves().contains(&Leaf::Iteration(function[phi].block)));
                if shares_iteration
                    || roots.into_iter().any(is_shared)
                    || operands.into_iter().any(|it| is_shared(it.value) && !it.ty.is_ptr())
                    || more.iter().all(|&it| !matches!(self.role(it), Role::Leaf))
                {
                    self.needed.extend(more);
                    self.guards.push(guard);
                } else {
                    candidates.push(guard);
                }
            }
        }
    }

    /// What the latch of the outer loop with this header has tested, if that is a counter's next value.
    fn repetition(&self, header: BlockId) -> Option<Guard<'a>> {
        let (function, cycle) = (&self.prepared.function, self.headed_by(header)?);
        let latch = BlockId(*self.prepared.loops.entries_and_latches(cycle).1.first()?);
        let [condition, then, _] = &function[function.terminator(latch)?].operands[..] else { return None };
        let test = function.inst(condition.value).filter(|it| it.opcode == Opcode::ICmp)?;
        let [counted, bound] = &test.operands[..] else { return None };
        let (phi, step, next) = function.phis(header).find_map(|phi| match self.counter(phi)? {
            Role::Counter { step, next, .. }
                if function.inst(counted.value).is_some_and(|it| std::ptr::eq(it, next)) =>
            {
                Some((phi, step, next))
            }
            _ => None,
        })?;
        let rises = function
            .constant(step.value)
            .and_then(|it| it.as_int())
            .is_none_or(|step| (step > 0) != (next.opcode == Opcode::Sub));
        let tested = if then.block() == Some(header) { test.predicate()? } else { test.predicate()?.negated() };
        let predicate = match tested {
            // No earlier iteration has met the bound either.
            Predicate::Ne if rises => Predicate::Slt,
            Predicate::Ne => Predicate::Sgt,
            predicate => predicate,
        };
        let holds_at_first = tested == Predicate::Ne;
        self.is_invariant(cycle, bound).then_some(Guard::Repeated { phi, predicate, bound, holds_at_first })
    }

    /// Whether `leaf` counts the iterations of an outer loop whose test is not understood. LLVM may know it to be short.
    pub fn is_unbounded(&self, leaf: Leaf) -> bool {
        matches!(leaf, Leaf::Iteration(header) if self.repetition(header).is_none())
    }

    pub fn assumes_outer_loop_ends(&self) -> bool {
        self.guards.iter().any(|guard| matches!(guard, Guard::Repeated { holds_at_first: true, .. }))
    }

    pub fn leaves(&self) -> IndexSet<Leaf, FxBuildHasher> {
        let leaf = |&value: &Value| match self.role(value) {
            Role::Leaf => Some(Leaf::Value(value)),
            Role::Counter { header, .. } => Some(Leaf::Iteration(header)),
            Role::Computed(_) | Role::Copy(_) => None,
        };
        self.needed.iter().filter_map(leaf).collect()
    }

    pub fn leaf_name(speller: &Speller, leaf: Leaf) -> CompactString {
        match leaf {
            Leaf::Value(value) => speller.value(value, &Type::Void),
            Leaf::Iteration(header) => format_compact!("%{}.iteration{}", speller.prefix, header.0),
        }
    }

    /// The instructions before the loop, a line each. Each guard ends a block, so that a run shows how far it got.
    pub fn lines(&self, speller: &Speller) -> Vec<String> {
        let (function, mut lines) = (&self.prepared.function, Vec::new());
        for (&value, number) in self.needed.iter().zip(0..) {
            let (name, own) = (speller.value(value, &Type::Void), format!("%{}.c{number}", speller.prefix));
            match self.role(value) {
                Role::Leaf => {}
                Role::Computed(inst) => lines.push(speller.unchanged(value, inst).replace('\n', " ")),
                Role::Copy(only) => {
                    lines.push(format!("{name} = select i1 true, {0} {1}, {0} {1}", only.ty, speller.operand(only)))
                }
                Role::Counter { header, start, step, next } => {
                    let (ty, iteration) = (&step.ty, Self::leaf_name(speller, Leaf::Iteration(header)));
                    let cast = match self.module.layout.bits(ty) {
                        Some(..64) => "trunc",
                        Some(64) => "bitcast",
                        _ => "zext",
                    };
                    lines.push(format!("{own}.k = {cast} i64 {iteration} to {ty}"));
                    lines.push(format!(
                        "{own} = mul{} {ty} {own}.k, {}",
                        next.flags & crate::ir::Flags::NSW,
                        speller.operand(step)
                    ));
                    let spell = |index: usize| {
                        if std::ptr::eq(&next.operands[index], step) {
                            own.as_str().into()
                        } else {
                            speller.operand(start)
                        }
                    };
                    lines.push(format!("{name} = {}", speller.operation(next, spell)));
                }
            }
        }
        for (guard, number) in self.guards.iter().zip(0..) {
            let own = format!("%{}.g{number}", speller.prefix);
            match *guard {
                Guard::Assumed(call) => {
                    lines.push(speller.unchanged(Value::Undefined, call));
                    continue;
                }
                Guard::Holds(condition, holds) => {
                    lines.push(format!("{own} = icmp eq i1 {}, {holds}", speller.operand(condition)))
                }
                Guard::Equals(value, case) => lines.push(format!(
                    "{own} = icmp eq {} {}, {}",
                    value.ty,
                    speller.operand(value),
                    speller.operand(case)
                )),
                Guard::Repeated { phi, predicate, bound, holds_at_first } => {
                    let (counter, iteration) = (
                        speller.value(Value::Inst(phi), &bound.ty),
                        Self::leaf_name(speller, Leaf::Iteration(function[phi].block)),
                    );
                    lines.push(format!("{own}.first = icmp ult i64 {iteration}, {}", u8::from(!holds_at_first)));
                    lines.push(format!(
                        "{own}.short = icmp {predicate} {} {counter}, {}",
                        bound.ty,
                        speller.operand(bound)
                    ));
                    lines.push(format!("{own} = select i1 {own}.first, i1 true, i1 {own}.short"));
                }
            }
            lines.push(format!(
                "br i1 {own}, label {own}.holds, label %{}.unreached\n{}.holds:",
                speller.prefix,
                &own[1..]
            ));
        }
        lines
    }
}
