//! A proof for every trip count, by a product of the two programs.
//!
//! The vector code's loop headers are the cut points. At each, the scalar code stands at its own header, memory is
//! equal, and the phis of the two are in a `relation`. From any such state, one iteration of the vector loop must match
//! as many scalar ones as it takes, and end at a cut point or return alike. Each `step` takes at least one scalar
//! iteration, so the vector code ends if the scalar code does.
//!
//! Relations and invariants are only guesses: each is required at the entry and after every step.

mod counting;
mod entries;
mod order;
mod questions;
mod relation;
mod step;
mod walk;

use self::questions::Purity;
use self::walk::{Path, Target};
use super::execute::{End, Executor, Register, Shape, State, unsupported};
use super::facts::Facts;
use super::inputs::Inputs;
use super::memory::{Aliasing, Origins};
use super::solver::Solver;
use super::symbols::{Symbols, plain};
use super::terms::{Node, TRUE, Term};
use super::{Outcome, Proof, Unproved};
use crate::interpret::{Effort, Finding, Pair};
use crate::ir::BlockId;
use crate::semantics::{Lane, Slot};

/// The values of a header's phis.
type Phis = Vec<(Slot, Register)>;

/// Both sides as they come to a cut point.
#[derive(Clone)]
struct Cut {
    /// The vector code's header.
    header: u32,
    scalar: State,
    scalar_phis: Phis,
    vector: State,
    vector_phis: Phis,
    /// Whether the scalar loop has had no iteration yet.
    is_first: bool,
}

struct Induction<'i> {
    executor: Executor<'i>,
    solver: &'i Solver<'i>,
    effort: Effort,
    shapes: [Shape; 2],
    /// The scalar loop's header.
    header: u32,
    purity: Purity,
    names: u32,
    /// The vector bodies for which some step has been shown possible.
    reached: Vec<u32>,
    refutation: Option<Box<Finding>>,
}

/// Runs `work` on a new induction.
fn with_induction<T>(
    pair: &Pair,
    solver: &Solver,
    effort: Effort,
    work: impl FnOnce(Induction) -> Result<T, Unproved>,
) -> Result<T, Unproved> {
    let shapes = [Shape::of(pair.source)?, Shape::of(pair.target)?];
    let is_nest = |shape: &Shape| shape.cycles.ids().any(|cycle| shape.cycles.parent(cycle).is_some());
    let header = match shapes[0].cycles.ids().collect::<Vec<_>>()[..] {
        [only] if !is_nest(&shapes[1]) => shapes[0].cycles.header(only),
        _ => return Err(Unproved::Unsupported("a loop with another inside it, by induction".into())),
    };
    let mut symbols = Symbols::new();
    symbols.terms.facts.keeps_terms = true;
    let inputs = Inputs::new(pair, effort, &mut symbols)?;
    let executor = Executor::new(pair, &inputs, &mut symbols, solver.deadline, Aliasing::ByOrder(Default::default()));
    let (purity, reached) = Default::default();
    work(Induction { executor, solver, effort, shapes, header, purity, names: 0, reached, refutation: None })
}

pub(super) fn prove(pair: &Pair, solver: &Solver, effort: Effort, needed: &[BlockId]) -> Result<Outcome, Unproved> {
    with_induction(pair, solver, effort, |mut induction| match (induction.run(), induction.refutation) {
        (_, Some(finding)) => Ok(Outcome::Refuted(finding)),
        (Ok(greatest), _) if needed.iter().all(|body| induction.reached.contains(&body.0)) => {
            Ok(Outcome::Proved(Proof::EveryTripCount { greatest }))
        }
        (Err(End::GivenUp(why)), _) => Err(why),
        _ => Err(Unproved::NoInvariant("the vector body is reached")),
    })
}

/// The vector bodies that may be the first loop to run, as far as normalization can tell.
pub(super) fn first_bodies(pair: &Pair, solver: &Solver, effort: Effort) -> Result<Vec<BlockId>, Unproved> {
    with_induction(pair, solver, effort, |mut induction| induction.first_bodies().map_err(|_| Unproved::Undecided))
}

impl Induction<'_> {
    /// Gives the greatest trip count that the loop can have.
    fn run(&mut self) -> Result<u64, End> {
        let pair = self.executor.pair;
        let mut scalar = self.executor.start(pair.source);
        let Some(entry) = self.scalar_from(pair.source.entry, &mut scalar)?.stays else {
            return Err(End::Done);
        };
        self.executor.symbols.terms.assume(entry.guard);
        let greatest = self.assume_what_later_iterations_show(&scalar, &entry.values)?;
        self.executor.take_side(false);
        let vector = self.executor.start(pair.target);
        let (before, paths) = (self.facts(), self.vector_paths(pair.target.entry, vector)?);
        let (mut questions, mut cuts) = (Vec::new(), Vec::new());
        for path in paths {
            self.enter(&path);
            let Path { target: Target::Header(header), state, values, .. } = path else {
                // It would have to do the whole loop's work.
                self.executor.symbols.fail_if(TRUE);
                questions.extend(self.question("the vector code always enters a loop", &path.conditions));
                continue;
            };
            self.executor.compare_memory(&[], &state.stores)?;
            let cut = Cut {
                header,
                scalar: scalar.clone(),
                scalar_phis: entry.values.clone(),
                vector: state,
                vector_phis: values,
                is_first: true,
            };
            if self.is_remainder(header) {
                self.require_same_phis(&cut.scalar_phis, &cut.vector_phis)?;
            }
            questions.extend(self.question("the checks lead to related states", &path.conditions));
            cuts.push((cut, self.facts()));
        }
        self.settle(questions)?;
        self.prove_remainders(&cuts, &before)?;
        for (cut, facts) in cuts.into_iter().filter(|(cut, _)| pair.obligation.target.bodies.contains(&cut.header)) {
            self.executor.symbols.terms.facts = facts;
            self.prove_vector_loop(&cut)?;
        }
        Ok(greatest)
    }

    /// The remainder is the scalar loop itself, so it needs nothing of the way that leads to it.
    fn prove_remainders(&mut self, cuts: &[(Cut, Facts)], before: &Facts) -> Result<(), End> {
        let headers: Vec<_> = self.shapes[1].cycles.ids().map(|cycle| self.shapes[1].cycles.header(cycle)).collect();
        for header in headers.into_iter().filter(|&header| !self.is_vector_loop(header)).collect::<Vec<_>>() {
            let Some((cut, _)) = cuts.first() else { return Err(End::Done) };
            self.executor.symbols.terms.facts = before.clone();
            self.executor.take_side(false);
            // Only what is computed on every way there can be used in it.
            let vector = self.state_that_dominates(header)?;
            let slots = self.phi_slots(header);
            if !slots.iter().map(|slot| slot.ty).eq(cut.scalar_phis.iter().map(|(slot, _)| slot.ty)) {
                return unsupported("a remainder loop whose phis are not the scalar loop's");
            }
            let vector_phis = slots.into_iter().zip(cut.scalar_phis.iter().map(|(_, value)| *value)).collect();
            self.prove_remainder(&Cut { header, vector, vector_phis, ..cut.clone() })?;
        }
        Ok(())
    }

    fn is_vector_loop(&self, header: u32) -> bool {
        self.executor.pair.obligation.target.bodies.contains(&header)
    }

    fn is_remainder(&self, header: u32) -> bool {
        !self.is_vector_loop(header)
    }

    fn facts(&self) -> Facts {
        self.executor.symbols.terms.facts.clone()
    }

    /// Goes on from the end of a path, with its facts and its faults.
    fn enter(&mut self, path: &Path) {
        self.executor.symbols.terms.facts = path.facts.clone();
        self.executor.symbols.faults.clone_from(&path.faults);
        self.executor.take_side(false);
    }

    fn require_same_phis(&mut self, scalar: &Phis, vector: &Phis) -> Result<(), End> {
        if !scalar.iter().map(|(slot, _)| slot.ty).eq(vector.iter().map(|(slot, _)| slot.ty)) {
            return unsupported("a remainder loop whose phis are not the scalar loop's");
        }
        for ((_, wanted), (_, found)) in scalar.iter().zip(vector) {
            self.executor.require_refinement(TRUE, wanted.value, found.value);
        }
        Ok(())
    }

    fn variable(&mut self, name: &str, bits: u8) -> Term {
        self.names += 1;
        self.executor.symbols.terms.intern(Node::Variable(format!("{name}.{}", self.names).into()), bits)
    }

    /// A new count of iterations.
    fn counter(&mut self) -> Term {
        let counter = self.variable("count", 64);
        self.executor.symbols.terms.counters.insert(counter);
        counter
    }

    /// Any value for a phi, or with `may_be_poison` poison too.
    fn any_value(&mut self, slot: Slot, may_be_poison: bool) -> Register {
        let bits = self.variable(questions::DATA, slot.ty.bits());
        let value = if may_be_poison { Lane { bits, marks: self.variable(questions::DATA, 1) } } else { plain(bits) };
        Register { value, origins: Origins::MAX }
    }

    /// From here on, memory is any that the two sides share.
    fn forget_memory(&mut self, states: &mut [&mut State]) {
        self.names += 1;
        self.executor.symbols.epoch = self.names;
        for state in states {
            state.stores.clear();
            state.touches.clear();
        }
    }
}
