//! Runs both sides on symbols, for one case. Branches inside a loop's body are merged, as masks are. A branch that
//! enters, repeats or leaves a loop splits the case, so each case has fixed trip counts.

use std::collections::BTreeMap;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;
use super::memory::{Distances, Origins, Place, Store};
use super::symbols::{Symbols, Value, plain};
use super::terms::{FALSE, Node, TRUE, Term};
use super::{Inputs, Unproved};
use crate::code::{Action, Code, Edge, Exit, Lane, Op, Preset, Scalar, Slot, evaluate};
use crate::graph::{Cycles, Dominators, Graph, reverse_postorder};
use crate::ir::InstId;
use crate::run::Pair;

/// The most iterations of a loop whose trip count is a constant.
pub(super) const LONGEST_CONSTANT_TRIP: u64 = 512;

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

/// The order in which to run the blocks of some code, and its loops.
pub(super) struct Shape {
    ranks: Vec<usize>,
    cycles: Cycles,
}

impl Shape {
    pub fn of(code: &Code) -> Result<Shape, Unproved> {
        let graph = Graph::new(code.blocks.len(), |block| {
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

    fn is_header(&self, block: u32) -> bool {
        self.cycles.innermost(block).is_some_and(|cycle| self.cycles.header(cycle) == block)
    }
}

#[derive(Clone, Copy)]
struct Register {
    value: Value,
    origins: Origins,
}

/// One way into a block: when it is taken, and what the phis get.
struct Arrival {
    guard: Term,
    values: Vec<(Slot, Register)>,
}

/// What one side has done.
#[derive(Default)]
struct Outcome {
    stores: Vec<Store>,
    results: Vec<Value>,
}

pub(super) struct Run<'r> {
    pub pair: &'r Pair<'r>,
    pub inputs: &'r Inputs,
    pub symbols: &'r mut Symbols,
    pub bound: u64,
    pub deadline: Instant,
    pub doubts: u32,
    /// The cases that have been split off.
    pub others: Vec<Case>,
    /// The blocks of the vector code that have run.
    pub visited: FxHashSet<u32>,
    pub distances: Distances,
    /// The contents of constant globals.
    pub images: FxHashMap<Term, &'r [u8]>,
    /// Each access of the scalar code: its root, its instruction, and whether it writes.
    pub accesses: FxHashSet<(Term, InstId, bool)>,
    pub promises: &'r mut FxHashMap<(InstId, InstId), bool>,
    pub steps: usize,
}

fn unsupported<T>(what: &str) -> Result<T, End> {
    Err(End::GivenUp(Unproved::Unsupported(what.into())))
}

impl Run<'_> {
    /// Leaves in the symbols' faults all that the two sides may differ by.
    pub fn both(&mut self, shapes: &[Shape; 2]) -> Result<(), End> {
        let (pair, symbols) = (self.pair, &mut *self.symbols);
        (symbols.faults, symbols.freedoms, symbols.bounds, symbols.freezes) = Default::default();
        (symbols.is_scalar, symbols.guard) = (true, TRUE);
        for (global, &(address, _)) in pair.globals.all.values().zip(&self.inputs.globals) {
            symbols.bounds.sizes.extend(global.size.map(|size| (address, size.into())));
            self.images.extend(global.image.as_deref().map(|image| (address, image)));
        }
        for (role, &(variable, _)) in pair.roles.iter().zip(&self.inputs.arguments).filter(|it| it.0.ty.is_pointer()) {
            symbols.reach(symbols.terms.facts.replacement(variable), role.dereferenceable.into(), TRUE);
        }
        let wanted = self.side(&pair.reference, &shapes[0])?;
        self.check_promises()?;
        self.symbols.is_scalar = false;
        self.symbols.freezes.clear();
        let found = self.side(&pair.subject, &shapes[1])?;
        self.symbols.guard = TRUE;
        wanted
            .results
            .iter()
            .zip(found.results)
            .for_each(|(&wanted, found)| self.require_refinement(TRUE, wanted, found));
        self.compare_memory(&wanted.stores, &found.stores)
    }

    pub fn require_refinement(&mut self, guard: Term, wanted: Value, found: Value) {
        let terms = &mut self.symbols.terms;
        let (matters, is_same) = (terms.unless(guard, wanted.marks), terms.equal(wanted.bits, found.bits));
        for fault in [terms.all([matters, found.marks]), terms.unless(matters, is_same)] {
            self.symbols.fail_if(fault);
        }
    }

    pub fn are_promised_apart(&mut self, a: InstId, b: InstId) -> bool {
        let side = &self.pair.outlined.reference;
        *self
            .promises
            .entry((a, b))
            .or_insert_with(|| side.module.promised_apart(&side.function, &side.function[a], &side.function[b]))
    }

    /// The vector code may reorder any accesses of two roots that were taken to be apart, so all must be.
    fn check_promises(&mut self) -> Result<(), End> {
        let accesses: Vec<_> = self.accesses.iter().copied().filter(|_| !self.distances.promised.is_empty()).collect();
        for (a, b) in accesses.iter().flat_map(|a| accesses.iter().map(move |b| (a, b))) {
            if (a.2 || b.2) && self.distances.promised.contains(&(a.0, b.0)) && !self.are_promised_apart(a.1, b.1) {
                return unsupported("pointers that metadata keeps apart only in some accesses");
            }
        }
        Ok(())
    }

    pub fn alignment(&self, inst: InstId) -> i128 {
        1 << self.pair.outlined.reference.function[inst].align.unwrap_or(0).min(4)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), End> {
        self.steps += steps + 1;
        if self.steps > 512 {
            self.steps = 0;
            if Instant::now() > self.deadline || crate::child::is_interrupted() {
                return Err(End::GivenUp(Unproved::TimeOut));
            } else if self.symbols.terms.count() > MOST_TERMS {
                return unsupported("so many terms");
            }
        }
        Ok(())
    }

    fn split_off(&mut self, truth: Term, doubts: u32) {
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

    /// Whether an edge is taken in this case. If `stays`, this run goes on with it.
    fn decide(&mut self, guard: Term, stays: bool, iterations: u64) -> Result<bool, End> {
        let terms = &mut self.symbols.terms;
        let denial = terms.not(guard);
        if terms.is_refuted(guard) || terms.is_refuted(denial) {
            return Ok(!terms.is_refuted(guard));
        } else if self.symbols.is_scalar && iterations > self.bound {
            return Err(End::Beyond);
        } else if self.symbols.is_scalar {
            return self.leave_to_another_case(if stays { denial } else { guard }).map(|()| stays);
        }
        let (truth, doubts) = terms.least_of_few().map_or((guard, self.doubts + 1), |truth| (truth, self.doubts));
        let denial = terms.not(truth);
        [truth, denial].into_iter().for_each(|truth| self.split_off(truth, doubts));
        Err(End::Done)
    }

    fn registers(&mut self, code: &Code) -> Vec<Register> {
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
                Preset::Undef => plain(terms.make(Node::Variable("undef".into()), bits)),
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
        registers
    }

    fn merge(&mut self, arrivals: Vec<Arrival>) -> Option<Arrival> {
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
    fn edges<'c>(&mut self, exit: &'c Exit, registers: &[Register]) -> Vec<(&'c Edge, Term)> {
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

    fn side(&mut self, code: &Code, shape: &Shape) -> Result<Outcome, End> {
        let (mut registers, mut outcome, mut returns) = (self.registers(code), Outcome::default(), Vec::new());
        let mut pending = BTreeMap::from([((0, code.entry), vec![Arrival { guard: TRUE, values: Vec::new() }])]);
        let mut iterations = FxHashMap::<u32, u64>::default();
        while let Some(((_, number), arrivals)) = pending.pop_first() {
            let (Some(arrival), block) = (self.merge(arrivals), &code.blocks[number as usize]) else { continue };
            arrival.values.into_iter().for_each(|(slot, value)| registers[slot.register as usize] = value);
            // With no other way open, this one is taken.
            self.symbols.guard = if pending.is_empty() && returns.is_empty() { TRUE } else { arrival.guard };
            self.visited.extend((!self.symbols.is_scalar).then_some(number));
            for index in block.ops.clone() {
                self.step(code, index, &mut registers, &mut outcome.stores)?;
            }
            match &block.exit {
                Exit::Unreachable => self.symbols.fail_if(TRUE),
                Exit::Return(slots) => {
                    let values = slots.iter().map(|slot| (*slot, registers[slot.register as usize])).collect();
                    returns.push(Arrival { guard: self.symbols.guard, values });
                }
                _ => {}
            }
            let cycle = shape.cycles.innermost(number);
            let done = cycle.map_or(0, |cycle| iterations[&shape.cycles.header(cycle)]);
            for (edge, mut guard) in self.edges(&block.exit, &registers) {
                let stays = cycle.is_none_or(|cycle| shape.cycles.contains(cycle, edge.block));
                let is_decisive = !stays || shape.is_header(edge.block);
                if guard == FALSE || (is_decisive && guard != TRUE && !self.decide(guard, stays, done)?) {
                    continue;
                }
                if is_decisive {
                    (guard, pending, returns) = (TRUE, BTreeMap::new(), Vec::new());
                }
                if shape.is_header(edge.block) {
                    let repeats = shape.ranks[edge.block as usize] <= shape.ranks[number as usize];
                    let count = iterations.entry(edge.block).or_default();
                    *count = if repeats { *count + 1 } else { 1 };
                    if *count > LONGEST_CONSTANT_TRIP.max(self.bound + 1) {
                        return Err(End::GivenUp(Unproved::LongTrip));
                    }
                }
                let values = edge.moves.iter().map(|it| (it.to, registers[it.from as usize])).collect();
                pending
                    .entry((shape.ranks[edge.block as usize], edge.block))
                    .or_default()
                    .push(Arrival { guard, values });
                if is_decisive {
                    break;
                }
            }
            self.spend(0)?;
            if self.symbols.terms.facts.assumptions.last() == Some(&FALSE) {
                return Err(End::Done);
            }
        }
        outcome.results = self.merge(returns).into_iter().flat_map(|it| it.values).map(|(_, it)| it.value).collect();
        Ok(outcome)
    }

    fn step(
        &mut self,
        code: &Code,
        index: usize,
        registers: &mut [Register],
        stores: &mut Vec<Store>,
    ) -> Result<(), End> {
        let op = &code.ops[index];
        let [a, b, c] = [op.a, op.b, op.c].map(|register| registers[register as usize]);
        self.spend(0)?;
        registers[op.to as usize] = match op.action {
            Action::Load | Action::Store => {
                let place = self.access(op, code.origins[index].inst, a, b.value);
                let guard = self.symbols.terms.all([self.symbols.guard, b.value.bits]);
                if op.action == Action::Store {
                    stores.extend(place.map(|place| Store { place, guard, value: c.value, ty: op.ty }));
                    return Ok(());
                }
                let off = Lane { bits: self.symbols.terms.constant(0, op.ty.bits()), marks: TRUE };
                let loaded = place.map_or(Ok(off), |place| self.read(stores, place, op.ty))?;
                Register { value: self.symbols.choose(b.value.bits, loaded, off, true), origins: self.inputs.shared }
            }
            Action::Call(call) => {
                let call = &code.calls[call as usize];
                if !call.is_pure {
                    return unsupported("a call with effects");
                }
                let arguments = call.arguments.iter().map(|slot| registers[slot.register as usize].value);
                let (bits, marks): (Vec<_>, Vec<_>) = arguments.map(|it| (it.bits, it.marks)).unzip();
                let terms = &mut self.symbols.terms;
                for (slot, position) in call.results.iter().zip(0..) {
                    let result = terms.make(
                        Node::Opaque(format!("call.{position}.{}", call.callee).into(), bits.clone()),
                        slot.ty.bits(),
                    );
                    let value = Lane { bits: result, marks: terms.any(marks.clone()) };
                    registers[slot.register as usize] = Register { value, origins: Origins::MAX };
                }
                return Ok(());
            }
            Action::Allocate | Action::CopyBytes | Action::FillBytes => {
                return unsupported("an `alloca`, a `memcpy` or a `memset`");
            }
            Action::Unsupported(obstacle) => return unsupported(&code.obstacles[obstacle as usize].to_string()),
            action => {
                self.symbols.selects_float = !matches!(op.ty, Scalar::Int(_));
                let origins = match action {
                    Action::Offset { .. } | Action::Freeze | Action::PoisonIf => a.origins,
                    Action::Select => b.origins | c.origins,
                    _ => Origins::MAX,
                };
                Register { value: evaluate(self.symbols, op, a.value, b.value, c.value), origins }
            }
        };
        Ok(())
    }

    /// Checks that an access is defined. `None` if its lane is off.
    fn access(&mut self, op: &Op, inst: InstId, address: Register, mask: Value) -> Option<Place> {
        self.symbols.fail_if(mask.marks);
        let guard = Some(self.symbols.terms.all([self.symbols.guard, mask.bits])).filter(|&it| it != FALSE)?;
        let inside = self.symbols.reach(address.value.bits, op.ty.bytes() as i128, guard);
        let terms = &mut self.symbols.terms;
        for fault in [terms.all([mask.bits, address.value.marks]), terms.unless(mask.bits, inside)] {
            self.symbols.fail_if(fault);
        }
        let inst = self.symbols.is_scalar.then_some(inst);
        let place = self.place(address.value.bits, op.ty.bytes(), address.origins, inst);
        self.accesses
            .extend(inst.and_then(|inst| Some((self.symbols.root(place.stem)?, inst, op.action == Action::Store))));
        Some(place)
    }
}
