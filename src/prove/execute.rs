//! The prover's machine: runs blocks of code on symbols. Branches are merged, as masks are.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Unproved;
use super::facts::Facts;
use super::inputs::Inputs;
use super::memory::{Aliasing, Origins, Store, Touch};
use super::symbols::{Symbols, Value, plain};
use super::terms::{FALSE, Node, TRUE, Term};
use crate::digraph::{Cycles, Digraph, Dominators, reverse_postorder};
use crate::interpret::Pair;
use crate::ir::Predicate;
use crate::semantics::{self, Access, Action, Call, Code, Edge, Exit, Lane, Preset, Scalar, Slot};

/// About 400 MB.
const MOST_TERMS: usize = 3_000_000;

#[derive(Clone, Default)]
pub(super) struct Case {
    pub facts: Facts,
    /// How often the vector code has split it. Such a case may be empty.
    pub doubts: u32,
}

/// Why a run has not come to its end.
pub(super) enum End {
    /// The case is empty, or has been handed on.
    Done,
    /// A trip count is above the bound.
    Beyond,
    GivenUp(Unproved),
}

impl From<Unproved> for End {
    fn from(why: Unproved) -> End {
        End::GivenUp(why)
    }
}

pub(super) fn unsupported<T>(what: &str) -> Result<T, End> {
    Err(Unproved::Unsupported(what.into()).into())
}

/// The order in which to run the blocks of some code, and its loops.
pub(super) struct Shape {
    pub ranks: Vec<usize>,
    pub cycles: Cycles,
}

impl Shape {
    pub fn of(code: &Code) -> Result<Shape, Unproved> {
        let graph = Digraph::new(code.blocks.len(), |block| {
            code.blocks[block as usize].exit.edges().into_iter().map(|it| it.block)
        });
        let (dominators, mut ranks) = (Dominators::new(&graph, code.entry), vec![usize::MAX; graph.len()]);
        reverse_postorder(&graph, code.entry)
            .into_iter()
            .zip(0..)
            .for_each(|(block, rank)| ranks[block as usize] = rank);
        let goes_back =
            |&(from, to): &(u32, u32)| dominators.is_reachable(from) && ranks[to as usize] <= ranks[from as usize];
        if graph.edges().filter(goes_back).any(|(from, to)| !dominators.dominates(to, from)) {
            return Err(Unproved::Unsupported("a cycle with several entries".into()));
        }
        Ok(Shape { ranks, cycles: Cycles::natural(&graph.reversed(), &dominators) })
    }

    pub fn is_header(&self, block: u32) -> bool {
        self.cycles.innermost(block).is_some_and(|cycle| self.cycles.header(cycle) == block)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Register {
    pub value: Value,
    pub origins: Origins,
}

/// One way into a block: when it is taken, and what the phis get.
#[derive(Clone)]
pub(super) struct Arrival {
    pub guard: Term,
    pub values: Vec<(Slot, Register)>,
}

/// What one side has done so far.
#[derive(Clone)]
pub(super) struct State {
    pub registers: Vec<Register>,
    pub stores: Vec<Store>,
    /// Every load and store, in order.
    pub touches: Vec<Touch>,
}

impl State {
    pub fn set(&mut self, values: &[(Slot, Register)]) {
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
    /// For each call so far: the elements that were left, the most that it could give, and what it gave.
    pub calls: Vec<[Term; 3]>,
}

pub(super) struct Executor<'r> {
    pub pair: &'r Pair<'r>,
    pub inputs: &'r Inputs,
    pub symbols: &'r mut Symbols,
    pub deadline: Instant,
    pub aliasing: Aliasing,
    pub lengths: Lengths,
    pub doubts: u32,
    /// The cases that have been split off.
    pub others: Vec<Case>,
    /// The blocks of the vector code that have run.
    pub visited: FxHashSet<u32>,
    /// The contents of constant globals.
    pub images: FxHashMap<Term, &'r [u8]>,
    steps: usize,
}

impl<'r> Executor<'r> {
    /// Ready to run the scalar code.
    pub fn new(
        pair: &'r Pair<'r>,
        inputs: &'r Inputs,
        symbols: &'r mut Symbols,
        deadline: Instant,
        aliasing: Aliasing,
    ) -> Self {
        (symbols.faults, symbols.freedoms, symbols.bounds, symbols.freezes) = Default::default();
        (symbols.is_scalar, symbols.guard) = (true, TRUE);
        let mut images = FxHashMap::default();
        for (global, &(address, _)) in pair.globals.all.values().zip(&inputs.globals) {
            symbols.bounds.sizes.extend(global.size.map(|size| (address, size.into())));
            images.extend(global.image.as_deref().map(|image| (address, image)));
        }
        for (role, &(variable, _)) in pair.roles.iter().zip(&inputs.arguments).filter(|it| it.0.ty.is_pointer()) {
            symbols.reach(symbols.terms.facts.replacement(variable), role.size.unwrap_or(0).into(), TRUE);
        }
        let (lengths, others, visited) = Default::default();
        Executor {
            pair,
            inputs,
            symbols,
            deadline,
            aliasing,
            lengths,
            doubts: 0,
            others,
            visited,
            images,
            steps: usize::MAX / 2,
        }
    }

    /// What follows is the scalar code's, or else the vector code's.
    pub fn take_side(&mut self, is_scalar: bool) {
        (self.symbols.is_scalar, self.symbols.guard) = (is_scalar, TRUE);
        self.symbols.freezes.clear();
    }

    /// Notes the faults by which `found` may be no refinement of `wanted`.
    pub fn require_refinement(&mut self, guard: Term, wanted: Value, found: Value) {
        let terms = &mut self.symbols.terms;
        let (matters, is_same) = (terms.unless(guard, wanted.marks), terms.equal(wanted.bits, found.bits));
        for fault in [terms.all([matters, found.marks]), terms.unless(matters, is_same)] {
            self.symbols.fail_if(fault);
        }
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), End> {
        self.steps += steps + 1;
        if self.steps > 512 {
            self.steps = 0;
            if Instant::now() > self.deadline || crate::child::is_interrupted() {
                return Err(Unproved::TimeOut.into());
            } else if self.symbols.terms.count() > MOST_TERMS {
                return unsupported("so many terms");
            }
        }
        Ok(())
    }

    pub fn split_off(&mut self, truth: Term, doubts: u32) {
        let terms = &mut self.symbols.terms;
        let own = terms.facts.clone();
        terms.assume(truth);
        self.others.push(Case { facts: std::mem::replace(&mut terms.facts, own), doubts });
    }

    /// Goes on where `truth` does not hold.
    pub fn leave_to_another_case(&mut self, truth: Term) -> Result<(), End> {
        if truth == FALSE {
            return Ok(());
        } else if truth == TRUE {
            return unsupported("a pointer that meets another in a way that is not understood");
        }
        self.split_off(truth, self.doubts);
        let terms = &mut self.symbols.terms;
        let (denial, substitutions) = (terms.not(truth), terms.facts.substitutions);
        terms.assume(denial);
        // What has been computed does not know the new value, so the case starts again.
        if terms.facts.substitutions > substitutions {
            self.split_off(TRUE, self.doubts);
            return Err(End::Done);
        }
        Ok(())
    }

    /// Before the code's first block.
    pub fn start(&mut self, code: &Code) -> State {
        let terms = &mut self.symbols.terms;
        let mut registers = vec![Register { value: plain(FALSE), origins: Origins::MAX }; code.registers];
        for (slot, preset) in &code.presets {
            let (register, bits) = (&mut registers[slot.register as usize], slot.ty.bits());
            register.value = match preset {
                Preset::Bits(value) => plain(terms.constant(*value, bits)),
                Preset::Poison => {
                    register.origins = 0;
                    Lane { bits: terms.constant(0, bits), marks: TRUE }
                }
                Preset::Global(name, offset) => {
                    let index = self.pair.globals.all.get_index_of(name);
                    let (address, origins) =
                        index.map_or((terms.constant(0, bits), Origins::MAX), |it| self.inputs.globals[it]);
                    register.origins = origins;
                    let address = terms.offset(terms.facts.replacement(address), (*offset).into());
                    plain(terms.resize(address, bits, false))
                }
            };
        }
        for (input, &(variable, origins)) in code.inputs.iter().zip(&self.inputs.arguments) {
            registers[input.slot.register as usize] =
                Register { value: plain(terms.facts.replacement(variable)), origins };
        }
        State { registers, stores: Vec::new(), touches: Vec::new() }
    }

    pub fn merge(&mut self, arrivals: Vec<Arrival>) -> Option<Arrival> {
        arrivals.into_iter().reduce(|mut all, one| {
            for ((slot, merged), (_, new)) in all.values.iter_mut().zip(one.values) {
                let value =
                    self.symbols.choose(one.guard, new.value, merged.value, matches!(slot.ty, Scalar::Float(_)));
                *merged = Register { value, origins: merged.origins | new.origins };
            }
            Arrival { guard: self.symbols.terms.any([all.guard, one.guard]), ..all }
        })
    }

    /// Each edge out of a block, with when it is taken.
    pub fn edges<'c>(&mut self, exit: &'c Exit, registers: &[Register]) -> Vec<(&'c Edge, Term)> {
        let value = exit.condition().map_or(plain(TRUE), |condition| registers[condition as usize].value);
        self.symbols.fail_if(value.marks);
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

    /// Runs a block's ops under the present guard. Gives what it returns, if it does.
    pub fn block(&mut self, code: &Code, number: u32, state: &mut State) -> Result<Option<Arrival>, End> {
        let block = &code.blocks[number as usize];
        self.visited.extend((!self.symbols.is_scalar).then_some(number));
        for index in block.ops.clone() {
            self.spend(0)?;
            let op = &code.ops[index];
            let [a, b, c] = [op.a, op.b, op.c].map(|register| state.registers[register as usize].origins);
            self.symbols.selects_float = !matches!(op.ty, Scalar::Int(_)) || op.action == Action::Load;
            let origins = match op.action {
                Action::Offset { .. } | Action::Freeze | Action::PoisonIf => a,
                Action::Select => b | c,
                Action::Load => self.inputs.shared,
                _ => Origins::MAX,
            };
            semantics::step(&mut Frame { executor: self, code, state, origins }, code, op, index)?;
        }
        match &block.exit {
            Exit::Unreachable => self.symbols.fail_if(TRUE),
            Exit::Return(slots) => {
                let values = slots.iter().map(|slot| (*slot, state.registers[slot.register as usize])).collect();
                return Ok(Some(Arrival { guard: self.symbols.guard, values }));
            }
            _ => {}
        }
        Ok(None)
    }
}

/// The executor at one op.
struct Frame<'f, 'r> {
    executor: &'f mut Executor<'r>,
    code: &'f Code,
    state: &'f mut State,
    /// Of the op's result.
    origins: Origins,
}

impl Frame<'_, '_> {
    fn touch(&mut self, access: Access<Term>, writes: bool) -> Touch {
        let (symbols, origins) = (&mut *self.executor.symbols, self.state.registers[access.pointer as usize].origins);
        let guard = symbols.terms.all([symbols.guard, access.guard]);
        let inside = symbols.reach(access.address, access.ty.bytes() as i128, guard);
        let is_outside = symbols.terms.unless(access.guard, inside);
        symbols.fail_if(is_outside);
        let inst = self.code.origins[access.index].inst;
        let place = self.executor.place(access.address, access.ty.bytes(), origins, inst);
        let touch = Touch { place, guard, writes, index: access.index, inst };
        self.state.touches.push(touch);
        touch
    }
}

impl semantics::Machine for Frame<'_, '_> {
    type Domain = Symbols;
    type Stop = End;

    fn domain(&mut self) -> &mut Symbols {
        self.executor.symbols
    }

    fn get(&self, register: semantics::Register) -> Value {
        self.state.registers[register as usize].value
    }

    fn set(&mut self, register: semantics::Register, value: Value) {
        self.state.registers[register as usize] = Register { value, origins: self.origins };
    }

    fn number(&self, bits: Term) -> Option<u128> {
        let terms = &self.executor.symbols.terms;
        terms.value(terms.facts.replacement(bits))
    }

    fn stop_if_trapped(&self) -> Result<(), End> {
        Ok(())
    }

    fn cannot_run(&self, obstacle: Option<u32>) -> End {
        let what = obstacle.map(|number| self.code.obstacles[number as usize].to_string());
        Unproved::Unsupported(what.unwrap_or("a masked call, or a `memcpy` or `memset` whose length varies".into()))
            .into()
    }

    fn load(&mut self, access: Access<Term>) -> Result<Value, End> {
        let touch = self.touch(access, false);
        let executor = &mut *self.executor;
        if executor.symbols.is_scalar {
            let is_poison = executor.is_poison_at_first(touch.place);
            let is_poison = executor.symbols.terms.all([access.guard, is_poison]);
            executor.symbols.fail_if(is_poison);
        }
        let loaded = executor.read(&self.state.stores, touch.place, access.ty)?;
        executor.symbols.selects_float = true;
        Ok(loaded)
    }

    fn store(&mut self, access: Access<Term>, value: Value) -> Result<(), End> {
        let Touch { place, guard, .. } = self.touch(access, true);
        self.state.stores.push(Store { place, guard, value, ty: access.ty });
        self.executor.spend(0)
    }

    fn allocate(&mut self, _: usize, _: Term, _: u8) -> Result<Term, End> {
        unsupported("an `alloca`")
    }

    fn dereferenceable(&mut self, _: semantics::Register, _: Term, _: Term, _: Term) -> Result<(), End> {
        unsupported("`dereferenceable`")
    }

    fn lifetime(&mut self, _: usize, _: semantics::Register, _: Term, _: bool) -> Result<(), End> {
        unsupported("a lifetime")
    }

    fn declare_scope(&mut self, _: u32) {}

    fn call(&mut self, _: usize, call: &Call, arguments: Vec<Value>, _: Term) -> Result<Vec<Value>, End> {
        if !call.effects.is_pure() {
            return unsupported("a call with effects");
        }
        let result = |(slot, position): (&Slot, usize)| {
            let name = format!("call.{position}.{}", call.callee).into();
            let node = Node::Opaque(name, arguments.iter().map(|it| it.bits).collect());
            plain(self.executor.symbols.terms.make(node, slot.ty.bits()))
        };
        Ok(call.results.iter().zip(0..).map(result).collect())
    }

    fn choose_length(&mut self, left: Term, least: Term, most: Term, bits: u8) -> Term {
        let (terms, lengths) = (&mut self.executor.symbols.terms, &mut self.executor.lengths);
        if let Some(&[_, _, length]) = lengths.calls.last().filter(|last| last[0] == left) {
            return length;
        }
        let length = match lengths.chosen {
            Some(length) => terms.constant(length, bits),
            None if least == most => most,
            None => {
                let variable = terms.intern(Node::Variable(format!("length.{}", lengths.calls.len()).into()), bits);
                for (low, high) in [(least, variable), (variable, most)] {
                    let fits =
                        terms.compare(Predicate::Ule, terms.facts.replacement(low), terms.facts.replacement(high));
                    terms.assume(fits);
                }
                terms.facts.replacement(variable)
            }
        };
        lengths.calls.push([left, most, length]);
        length
    }
}
