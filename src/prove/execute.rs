//! Runs blocks of code on symbols. Branches are merged, as masks are.

use std::collections::BTreeMap;
use std::rc::Rc;

use compact_str::CompactString;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::atoms::{Part, Symbol, Variable};
use super::bounds::Span;
use super::facts::Ground;
use super::metadata::Metadata;
use super::scopes::Scoped;
use super::session::Budget;
use super::symbols::{Held, PROVENANCE_BITS, Role, Symbols, plain};
use super::terms::{FALSE, Node, TRUE, Term};
use super::trace::Trace;
use super::unproved::{Claim, Conclusion, End, Limit, Proof, Unproved};
use crate::align::Both;
use crate::ir::{Flags, InstId, Opcode, Type};
use crate::obligation::{Obligation, Places, Side};
use crate::semantics::{Action, Callee, Code, Domain, Edge, Exit, IntOp, Lane, Preset, Scalar, Slot, Trap};

/// About 400 MB.
const MOST_TERMS: usize = 3_000_000;

/// An op on symbols takes about as long as this much of the solver's work.
const WORK_PER_STEP: u64 = 8;

/// The values of some phis, or the results.
pub(super) type Values = Vec<(Slot, Held)>;

/// One way into a block: when it is taken, and what the phis get.
#[derive(Clone)]
pub(super) struct Arrival {
    pub guard: Term,
    pub values: Values,
}

/// Where a run of some blocks has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Destination {
    Block(u32),
    Return,
}

/// What one side has done so far.
#[derive(Clone)]
pub(super) struct State {
    pub registers: Vec<Held>,
    pub trace: Trace,
    /// In the target: what the source has done in the same step.
    pub source: Rc<Trace>,
}

impl State {
    pub fn set(&mut self, values: &[(Slot, Held)]) {
        values.iter().for_each(|(slot, value)| self.registers[slot.register as usize] = *value);
    }

    /// What the phis get on `edge`.
    pub fn along(&self, edge: &Edge, guard: Term) -> Arrival {
        Arrival { guard, values: edge.moves.iter().map(|it| (it.to, self.registers[it.from as usize])).collect() }
    }
}

/// Where the result of `get.vector.length` comes from.
#[derive(Clone, Default)]
pub(super) struct Lengths {
    /// The length that this case is for. Without one, each is a variable.
    pub chosen: Option<u128>,
    pub calls: Vec<LengthCall>,
}

#[derive(Clone, Copy)]
pub(super) struct LengthCall {
    pub left: Term,
    pub most: Term,
    pub length: Term,
}

/// An instruction reads an operand once, however many of its ops do. So they match only those of its like, in its turn.
#[derive(PartialEq, Eq, Hash)]
struct SharedRead {
    opcode: Opcode,
    callee: Option<CompactString>,
    types: Vec<Type>,
    turn: usize,
    /// Of the op, among the instruction's.
    position: usize,
}

pub(super) struct Executor<'e> {
    pub obligation: &'e Obligation<'e>,
    pub symbols: Symbols,
    budget: Option<&'e Budget>,
    pub lengths: Lengths,
    pub metadata: Metadata<'e>,
    /// Whether a cell that is accessed again, after something that may overlap it, starts afresh. Otherwise the two
    /// must be shown to be apart.
    pub follows_aliasing: bool,
    /// Without that: how the source's loads may have missed a store, since this was last taken.
    pub stale_reads: StaleReads,
    /// Whether pointers of two provenances are apart, as a plan may assume.
    pub takes_objects_apart: bool,
    pub inputs: Vec<Held>,
    pub globals: IndexSet<CompactString, FxBuildHasher>,
    /// The objects that each provenance may be of.
    pub places: FxHashMap<Term, Places>,
    /// By register of the source, where an event's result may point, if that is known. And the stack's objects.
    pub result_places: &'e [Places],
    pub local_places: Places,
    pub callees: IndexSet<Callee, FxBuildHasher>,
    /// The provenances that the source has loaded through.
    pub read_objects: FxHashSet<Term>,
    /// Of the source.
    pub lasting_slots: FxHashSet<InstId>,
    /// The target's accesses with alias scopes that proofs of loops have met.
    pub scoped_in_loops: IndexSet<Scoped, FxBuildHasher>,
    /// Loads of the target that are run elsewhere. In their own place they may give anything.
    pub postponed: FxHashSet<usize>,
    operations_on_undef: IndexSet<(Action, Flags, Scalar, Option<SharedRead>), FxBuildHasher>,
    /// Those of each side that have made a shared read so far.
    sharing: Both<IndexSet<InstId, FxBuildHasher>>,
    steps: usize,
}

impl<'e> Executor<'e> {
    /// With `puts_off_facts`, equal code gives equal terms whatever is known; the facts then only discharge faults.
    pub fn new(obligation: &'e Obligation<'e>, budget: Option<&'e Budget>, puts_off_facts: bool) -> Self {
        let mut executor = Executor {
            obligation,
            symbols: Symbols::new(),
            budget,
            lengths: Lengths::default(),
            metadata: Metadata::new(obligation),
            follows_aliasing: puts_off_facts,
            stale_reads: StaleReads::default(),
            takes_objects_apart: false,
            inputs: Vec::new(),
            globals: IndexSet::default(),
            places: FxHashMap::default(),
            result_places: &[],
            local_places: 0,
            callees: IndexSet::default(),
            read_objects: FxHashSet::default(),
            lasting_slots: obligation.source.function.lasting_slots().collect(),
            scoped_in_loops: IndexSet::default(),
            postponed: FxHashSet::default(),
            operations_on_undef: IndexSet::default(),
            sharing: Both::default(),
            steps: 0,
        };
        executor.symbols.put_off = puts_off_facts.then(Vec::new);
        executor.symbols.terms.keeps_counts = !puts_off_facts;
        executor.symbols.terms.flushes_subnormals = obligation.source.code.may_flush_subnormals;
        executor.declare_inputs();
        executor.declare_globals();
        executor
    }

    pub fn proved(self, proof: Proof) -> Conclusion {
        let scoped = self.scoped_in_loops.into_iter().collect();
        Conclusion::Proved { proof, assumed: self.symbols.terms.assumed, scoped }
    }

    pub fn sides(&self) -> Both<&'e Side<'e>> {
        Both { source: &self.obligation.source, target: &self.obligation.target }
    }

    pub fn side(&self) -> &'e Side<'e> {
        match self.symbols.role {
            Role::Source => &self.obligation.source,
            Role::Target => &self.obligation.target,
        }
    }

    fn declare_inputs(&mut self) {
        let obligation = self.obligation;
        for ((input, live_in), index) in obligation.source.code.inputs.iter().zip(&obligation.live_ins).zip(0..) {
            let mut held = self.symbols.unknown(input.slot, |part| Variable::Input { index, part });
            if live_in.may_be_undef {
                held.value.bits = self.symbols.carried(input.slot, true).value.bits;
            }
            if live_in.is_iteration {
                held.value.marks = FALSE;
            }
            self.places.extend(held.provenance.map(|provenance| (provenance, live_in.places)));
            if let (Some(bytes), Some(provenance)) = (live_in.size, held.provenance) {
                held.value.marks = FALSE;
                self.state_object(held.value.bits, provenance, bytes);
            }
            self.symbols.guard = self.symbols.terms.not(held.value.marks);
            self.state_alignment(held.value.bits, live_in.known.zeros);
            for (signed, least, most) in live_in.known.bounds() {
                let terms = &mut self.symbols.terms;
                let [least, most] = [least, most].map(|end| terms.constant(end as u128, input.slot.ty.bits()));
                let outside = [terms.less(signed, held.value.bits, least), terms.less(signed, most, held.value.bits)];
                for is_outside in outside {
                    let holds = self.symbols.terms.not(is_outside);
                    self.symbols.learn(holds, Ground::Stated);
                }
            }
            self.symbols.guard = TRUE;
            self.inputs.push(held);
        }
    }

    fn declare_globals(&mut self) {
        let Both { source, target } = self.sides();
        for (slot, preset) in source.code.presets.iter().chain(&target.code.presets) {
            let Preset::Global(name, _) = preset else { continue };
            if !self.globals.insert(name.clone()) {
                continue;
            }
            let (address, provenance) = self.global(name, slot.ty.bits());
            self.places.insert(provenance, self.obligation.global_places.get(name).copied().unwrap_or(Places::MAX));
            if let Some(bytes) = source.module.global_size(name) {
                self.state_object(address, provenance, bytes);
                self.state_alignment(address, source.module.global_alignment(name).into());
            }
        }
    }

    /// Its address and its provenance.
    pub fn global(&mut self, name: &str, bits: u8) -> (Term, Term) {
        let (index, terms) = (self.globals.get_index_of(name).unwrap_or(0) as u32, &mut self.symbols.terms);
        let address = terms.variable(Variable::Global { index, part: Part::Bits }, bits);
        (address, terms.variable(Variable::Global { index, part: Part::Provenance }, PROVENANCE_BITS))
    }

    fn state_object(&mut self, start: Term, provenance: Term, bytes: u64) {
        let terms = &mut self.symbols.terms;
        let bytes = terms.constant(bytes.into(), terms.bits(start));
        self.symbols.scope.bounds.add(terms, provenance, Span { start, bytes, guard: TRUE, era: None });
        let wraps = terms.overflows(IntOp::Add, false, start, bytes);
        let holds = terms.not(wraps);
        self.symbols.learn(holds, Ground::Stated);
    }

    /// An access asks about just its own low bits, so each count of them is a fact.
    pub fn state_alignment(&mut self, address: Term, zeros: u32) {
        const MOST: u32 = 12;
        for low in 1..=zeros.min(MOST).min(self.symbols.terms.bits(address).into()) {
            let is_misaligned = self.symbols.is_misaligned(address, low as u8);
            let holds = self.symbols.terms.not(is_misaligned);
            self.symbols.learn(holds, Ground::Stated);
        }
    }

    /// The objects that a pointer of this provenance may point into.
    pub fn places_of(&mut self, provenance: Term) -> Places {
        let (mut all, mut work, mut seen) = (0, vec![provenance], Vec::new());
        while let Some(term) = work.pop() {
            match (self.places.get(&term), self.symbols.terms.node(term)) {
                (Some(places), _) => all |= places,
                _ if seen.contains(&term) => {}
                (None, &Node::Ite(_, then, otherwise)) if seen.len() < 64 => {
                    seen.push(term);
                    work.extend([then, otherwise]);
                }
                (None, Node::Variable(Variable::Cell { .. }) | Node::Apply(Symbol::Exposed, _)) => {
                    all |= self.obligation.unknown_places
                }
                (None, _) => all = Places::MAX,
            }
        }
        self.places.insert(provenance, all);
        all
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), End> {
        self.steps += steps + 1;
        if self.steps > 512 {
            let work = std::mem::take(&mut self.steps) as u64 * WORK_PER_STEP;
            self.budget.map_or(Ok(()), |budget| budget.spend(work))?;
            if crate::child::is_interrupted() {
                return Err(Unproved::TimeOut.into());
            } else if self.symbols.terms.count() > MOST_TERMS {
                return Err(Limit::Terms.into());
            }
        }
        Ok(())
    }

    /// Before the code's first block.
    pub fn start(&mut self, code: &Code) -> State {
        let mut registers = vec![Held::new(plain(FALSE), None); code.registers];
        for (slot, preset) in &code.presets {
            let bits = slot.ty.bits();
            registers[slot.register as usize] = match preset {
                Preset::Bits(value) => {
                    let provenance = slot.ty.is_pointer().then(|| self.symbols.no_object());
                    Held::new(plain(self.symbols.terms.constant(*value, bits)), provenance)
                }
                Preset::Poison => Held::new(Lane { bits: self.symbols.terms.constant(0, bits), marks: TRUE }, None),
                Preset::Global(name, offset) => {
                    let (address, provenance) = self.global(name, bits);
                    Held::new(plain(self.symbols.terms.offset(address, (*offset).into())), Some(provenance))
                }
            };
        }
        for (input, held) in code.inputs.iter().zip(&self.inputs) {
            let [bits, marks] = [held.value.bits, held.value.marks].map(|it| self.symbols.terms.facts.replacement(it));
            registers[input.slot.register as usize] = Held::new(Lane { bits, marks }, held.provenance);
        }
        State { registers, trace: Trace::default(), source: Rc::default() }
    }

    pub fn merge(&mut self, arrivals: Vec<Arrival>) -> Option<Arrival> {
        arrivals.into_iter().reduce(|mut all, one| {
            for ((slot, merged), (_, new)) in all.values.iter_mut().zip(one.values) {
                *merged = self.symbols.choose(one.guard, new, *merged, matches!(slot.ty, Scalar::Int(_)));
            }
            Arrival { guard: self.symbols.terms.either_way(all.guard, one.guard), ..all }
        })
    }

    /// Each edge out of a block, with when it is taken.
    pub fn edges<'c>(&mut self, exit: &'c Exit, registers: &[Held]) -> Vec<(&'c Edge, Term)> {
        let value = exit.condition().map_or(plain(TRUE), |condition| registers[condition as usize].value);
        self.symbols.trap_if(value.marks, Trap::PoisonBranch);
        self.symbols.trap_if_varies(value.bits, TRUE, Trap::PoisonBranch);
        self.symbols.require_defined_in_any_order(value.bits);
        let terms = &mut self.symbols.terms;
        let mut conditions = match exit {
            Exit::Branch { .. } => vec![value.bits],
            Exit::Switch { value: slot, cases, .. } => {
                let cases: Vec<_> = cases.iter().map(|case| terms.constant(case.0, slot.ty.bits())).collect();
                cases.into_iter().map(|case| terms.equal(value.bits, case)).collect()
            }
            _ => Vec::new(),
        };
        let any = terms.any(conditions.clone());
        conditions.push(terms.not(any));
        exit.edges().into_iter().zip(conditions).map(|(edge, it)| (edge, terms.all([self.symbols.guard, it]))).collect()
    }

    /// Runs a block's ops under the present guard.
    pub fn ops(&mut self, number: u32, state: &mut State) -> Result<(), End> {
        let code = &self.side().code;
        for index in code.blocks[number as usize].ops.clone() {
            self.spend(0)?;
            self.op(code, index, state)?;
        }
        Ok(())
    }

    /// Runs a block under the present guard. Gives what it returns, if it does.
    pub fn block(&mut self, number: u32, state: &mut State) -> Result<Option<Arrival>, End> {
        self.ops(number, state)?;
        match &self.side().code.blocks[number as usize].exit {
            Exit::Unreachable => self.symbols.trap_if(TRUE, Trap::Unreachable),
            Exit::Return(slots) => {
                let values = slots.iter().map(|slot| (*slot, state.registers[slot.register as usize])).collect();
                return Ok(Some(Arrival { guard: self.symbols.guard, values }));
            }
            _ => {}
        }
        Ok(None)
    }

    /// Runs the side at hand from `start`, whose phis are set, up to the edges at which `stops` holds. `rank` orders
    /// the blocks between, which have no cycle.
    pub fn run(
        &mut self,
        start: u32,
        state: &mut State,
        rank: impl Fn(u32) -> usize,
        stops: impl Fn(u32, u32) -> bool,
    ) -> Result<BTreeMap<Destination, Arrival>, End> {
        let code = &self.side().code;
        let mut pending = BTreeMap::from([((0, start), vec![Arrival { guard: TRUE, values: Vec::new() }])]);
        let (mut ends, mut has_ended) = (BTreeMap::<Destination, Vec<Arrival>>::new(), false);
        while let Some(((_, number), arrivals)) = pending.pop_first() {
            let Some(arrival) = self.merge(arrivals) else { continue };
            state.set(&arrival.values);
            // With no other way open, this one is taken. One that ends after a call may have been taken instead.
            self.symbols.guard = if pending.is_empty() && ends.is_empty() && !has_ended { TRUE } else { arrival.guard };
            if let Some(returned) = self.block(number, state)? {
                ends.entry(Destination::Return).or_default().push(returned);
            }
            let exit = &code.blocks[number as usize].exit;
            has_ended |= matches!(exit, Exit::Unreachable) && self.symbols.put_off.is_some();
            for (edge, guard) in self.edges(exit, &state.registers) {
                if guard == FALSE || (self.symbols.put_off.is_none() && self.symbols.terms.is_refuted(guard)) {
                    continue;
                }
                let arrivals = if stops(number, edge.block) {
                    ends.entry(Destination::Block(edge.block)).or_default()
                } else {
                    pending.entry((rank(edge.block), edge.block)).or_default()
                };
                arrivals.push(state.along(edge, guard));
            }
        }
        self.symbols.guard = TRUE;
        Ok(ends.into_iter().filter_map(|(end, arrivals)| Some((end, self.merge(arrivals)?))).collect())
    }

    pub fn op(&mut self, code: &Code, index: usize, state: &mut State) -> Result<(), End> {
        let op = &code.ops[index];
        if op.action == Action::Load && self.symbols.role == Role::Target && self.postponed.contains(&index) {
            state.registers[op.to as usize] = self.symbols.carried(Slot { register: op.to, ty: op.ty }, false);
            return Ok(());
        }
        let [a, b, c] = [op.a, op.b, op.c].map(|register| state.registers[register as usize]);
        if [a, b, c].iter().any(|it| self.symbols.terms.has_undef(it.value.bits))
            && let Some(result) = self.on_undef(code, index, [a, b, c])
        {
            state.registers[op.to as usize] = result;
            return Ok(());
        }
        match op.action {
            Action::Load | Action::Store => {
                [a, b].iter().for_each(|it| self.symbols.require_defined_in_any_order(it.value.bits))
            }
            Action::Require(_) => self.symbols.require_defined_in_any_order(a.value.bits),
            Action::Int(IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem) => {
                self.symbols.require_defined_in_any_order(b.value.bits)
            }
            _ => {}
        }
        self.symbols.selects_bits = !matches!(op.ty, Scalar::Int(_)) || op.action != Action::Select;
        self.symbols.moved_provenance = a.provenance.filter(|_| matches!(op.action, Action::Offset { .. }));
        let provenance = match op.action {
            _ if !op.ty.is_pointer() => None,
            Action::Offset { .. } | Action::PoisonIf | Action::Int(IntOp::And) => a.provenance,
            // Frozen poison is based on nothing, and is then no refinement of the pointer.
            Action::Freeze => self.symbols.chosen_provenance(a.value.marks, Held::new(plain(FALSE), None), a),
            Action::Select => self.symbols.chosen_provenance(a.value.bits, b, c),
            Action::FromAddress => Some(self.exposed(a.value.bits)),
            _ => None,
        };
        self.apply(code, state, index, provenance)?;
        match (op.action, a.provenance) {
            (Action::Float { .. }, _) if self.symbols.role == Role::Target => {
                let result = &mut state.registers[op.to as usize].value;
                result.marks = self.symbols.terms.without_partial_results(*result, [a.value.bits, b.value.bits]);
            }
            (Action::ToAddress { exposes }, Some(provenance)) => {
                *state.trace.is_exposed.entry(provenance).or_default() |= exposes
            }
            _ => {}
        }
        if let (Action::Offset { scale }, true) = (op.action, self.symbols.put_off.is_some()) {
            let terms = &mut self.symbols.terms;
            let steps = super::addresses::index(terms, code, &state.registers, op.b);
            let distance = terms.scaled(steps, scale as u128);
            state.registers[op.to as usize].value.bits = terms.int(IntOp::Add, a.value.bits, distance);
        }
        Ok(())
    }

    pub fn exposed(&mut self, address: Term) -> Term {
        self.symbols.terms.make(Node::Apply(Symbol::Exposed, vec![address]), PROVENANCE_BITS)
    }

    fn shared_read(&mut self, code: &Code, index: usize, operands: [Held; 3]) -> Option<SharedRead> {
        let (id, function) = (code.origins[index].inst, self.side().function);
        let registers = |at: usize| [code.ops[at].a, code.ops[at].b, code.ops[at].c];
        let own =
            registers(index).into_iter().zip(operands).filter(|(_, it)| self.symbols.terms.has_undef(it.value.bits));
        let own: Vec<_> = own.map(|(register, _)| register).collect();
        let is_its = |at: &usize| code.origins[*at].inst == id;
        let earlier = (0..index).rev().take_while(is_its);
        let mut others = earlier.clone().chain((index + 1..code.ops.len()).take_while(is_its));
        if !others.any(|at| registers(at).iter().any(|register| own.contains(register))) {
            return None;
        }
        let sharing =
            if self.symbols.role == Role::Source { &mut self.sharing.source } else { &mut self.sharing.target };
        let (inst, turn) = (&function[id], sharing.insert_full(id).0);
        Some(SharedRead {
            opcode: inst.opcode,
            types: inst.operands.iter().map(|operand| operand.ty.clone()).collect(),
            callee: function.callee(inst).map(Into::into),
            turn,
            position: earlier.count(),
        })
    }

    /// Each use of `undef` may see another value, so an operation on it is equal only to the very same one. `None` if
    /// the op only passes its operands on, or has been checked here and may run as usual.
    fn on_undef(&mut self, code: &Code, index: usize, [a, b, c]: [Held; 3]) -> Option<Held> {
        let op = &code.ops[index];
        let symbols = &mut self.symbols;
        let bits = match op.action {
            Action::Select if !symbols.terms.has_undef(a.value.bits) => return None,
            Action::PoisonIf if !symbols.terms.has_undef(b.value.bits) => return None,
            Action::Load | Action::Store => {
                symbols.trap_if_varies(b.value.bits, TRUE, Trap::PoisonMask);
                symbols.trap_if_varies(a.value.bits, b.value.bits, Trap::PoisonAddress);
                return None;
            }
            Action::Require(trap) => {
                symbols.trap_if_varies(a.value.bits, TRUE, trap);
                return None;
            }
            Action::Compare(_) | Action::Overflows { .. } => 1,
            Action::Int(_) | Action::Select | Action::PoisonIf | Action::Resize { .. } | Action::Float { .. } => {
                op.ty.bits()
            }
            Action::Offset { .. } | Action::VectorLength => op.ty.bits(),
            _ => return None,
        };
        let key = (op.action, op.flags, op.ty, self.shared_read(code, index, [a, b, c]));
        let (operation, symbols) = (self.operations_on_undef.insert_full(key).0 as u32, &mut self.symbols);
        let operands = vec![a.value.bits, b.value.bits, c.value.bits];
        let mut part =
            |part, bits| symbols.terms.make(Node::Apply(Symbol::OnUndef { operation, part }, operands.clone()), bits);
        let (bits, is_poison) = (part(Part::Bits, bits), part(Part::IsPoison, 1));
        let operands = vec![a.value.bits, b.value.bits, c.value.bits, a.value.marks, b.value.marks, c.value.marks];
        if let Action::Int(IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem) = op.action {
            let traps = symbols
                .terms
                .make(Node::Apply(Symbol::OnUndef { operation, part: Part::Provenance }, operands.clone()), 1);
            symbols.trap_if(traps, Trap::DivisionByZero);
        }
        // A `select` hides the poison of the arm that it does not choose.
        let marks = if op.action == Action::Select {
            symbols.terms.make(Node::Apply(Symbol::OnUndef { operation, part: Part::IsPoison }, operands), 1)
        } else {
            symbols.terms.any([a.value.marks, b.value.marks, c.value.marks, is_poison])
        };
        let provenance = match op.action {
            Action::Select => symbols.chosen_provenance(a.value.bits, b, c),
            _ => a.provenance.filter(|_| op.ty.is_pointer() && !matches!(op.action, Action::Compare(_))),
        };
        Some(Held::new(Lane { bits, marks }, provenance))
    }

    /// Notes the faults by which the values that the target has found may not refine those that are wanted.
    pub fn require_refinements(&mut self, guard: Term, wanted: &Values, found: &Values) {
        if wanted.len() != found.len() {
            self.symbols.fail_if(guard, Claim::SameValues);
        }
        for ((_, wanted), (_, found)) in wanted.iter().zip(found) {
            self.symbols.require_refinement(guard, *wanted, *found);
        }
    }
}

/// What the source shows after a load that has missed a store is false, so it must not help to rule that out.
#[derive(Default)]
pub(super) struct StaleReads {
    /// Those from before the first such load.
    pub facts: Vec<Term>,
    pub faults: Vec<Term>,
}
