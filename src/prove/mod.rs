//! Shows that vector code refines scalar code for all data, up to a bound on the trip counts. It knows no recipe.
//!
//! `execute` splits the inputs into cases with fixed trip counts. Most faults of a case vanish as its `terms` are
//! normalized. The rest go to the `solver`, whose `model` counts only if the interpreter finds that it differs.

mod execute;
mod facts;
mod floats;
mod memory;
mod model;
mod solver;
mod symbols;
mod terms;
mod truths;

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use self::execute::{Case, End, LONGEST_CONSTANT_TRIP, Run, Shape};
use self::memory::Origins;
use self::solver::{Answer, Solver};
use self::symbols::Symbols;
use self::terms::{Node, Term};
use self::truths::MARGIN;
use crate::ir::BlockId;
use crate::run::{Effort, Finding, Pair, replay};

/// How to prove. By default the solver is `z3` on `PATH`, and a loop gets ten seconds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Prover {
    solver: Option<Vec<String>>,
    pub(crate) time_limit: Duration,
    pub(crate) skips_testing: bool,
}

impl Default for Prover {
    fn default() -> Self {
        Prover { solver: None, time_limit: Duration::from_secs(10), skips_testing: false }
    }
}

impl Prover {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// A program and its arguments. It must read SMT-LIB on standard input.
    pub fn solver(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Prover { solver: Some(command.into_iter().map(Into::into).collect()), ..self }
    }

    /// For each loop. It is at most a day.
    pub fn time_limit(self, limit: Duration) -> Self {
        Prover { time_limit: limit.min(Duration::from_secs(24 * 60 * 60)), ..self }
    }

    /// For the prover's own tests: testing would find most faults first, and hide a wrong proof.
    #[doc(hidden)]
    pub fn skip_testing(self, skips_testing: bool) -> Self {
        Prover { skips_testing, ..self }
    }
}

/// Why there is no proof.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unproved {
    #[error("the time limit was reached")]
    TimeOut,
    #[error("its constant trip count is above {LONGEST_CONSTANT_TRIP}")]
    LongTrip,
    #[error(
        "it needs an SMT solver: put `z3` on PATH (`apt install z3`, `pip install z3-solver`), or name one with `--solver`"
    )]
    NoSolver,
    #[error("the solver failed: {0}")]
    Solver(String),
    #[error("the solver could not decide")]
    Undecided,
    #[error("the solver's counterexample does not differ when it is run; floats and calls are opaque to it")]
    Spurious,
    #[error("no trip count up to {0} reaches the vector body")]
    NotReached(u64),
    #[error("the prover does not take {0}")]
    Unsupported(String),
}

pub(crate) enum Proof {
    /// For trip counts up to this.
    Proved(u64),
    Refuted(Box<Finding>),
}

/// A variable for each input and each global's address, with the objects that it may point into.
struct Inputs {
    arguments: Vec<(Term, Origins)>,
    globals: Vec<(Term, Origins)>,
    /// Where a pointer that is loaded may point.
    shared: Origins,
}

impl Inputs {
    /// Also assumes what holds for every input.
    fn new(pair: &Pair, effort: Effort, symbols: &mut Symbols) -> Result<Inputs, Unproved> {
        let (terms, bits, count) = (&mut symbols.terms, pair.globals.space.pointer_bits, pair.globals.all.len());
        let pointers: Vec<_> = (0..pair.roles.len()).filter(|&index| pair.roles[index].ty.is_pointer()).collect();
        let is_usual =
            pointers.iter().all(|&index| pair.roles[index].ty.bits() == bits) && !pair.globals.space.big_endian;
        if count + pointers.len() >= Origins::BITS as usize || !is_usual {
            return Err(Unproved::Unsupported(
                "a big-endian target, pointers of two sizes, or so many pointers".into(),
            ));
        }
        let mut variable = |name: String, bits: u8, is_pointer: bool| {
            let variable = terms.intern(Node::Variable(name.into()), bits);
            if is_pointer {
                let least = 4 * MARGIN as u128;
                for (end, is_least) in [(least, true), ((1 << (bits - 1)) - least, false)] {
                    let end = terms.constant(end, bits);
                    let holds =
                        if is_least { terms.less(false, end, variable) } else { terms.less(false, variable, end) };
                    terms.assume(holds);
                }
                terms.pointers.insert(variable);
            }
            variable
        };
        let globals: Vec<_> =
            (0..count).map(|index| (variable(format!("global.{index}"), bits, true), 2 << index)).collect();
        let visible = pair.globals.all.values().zip(&globals).filter(|(global, _)| global.is_visible);
        let shared = visible.fold(1, |all, (_, global)| all | global.1);
        let mut arguments = Vec::new();
        for (index, role) in pair.roles.iter().enumerate() {
            let may_overlap =
                pair.roles.iter().any(|it| it.leader == role.leader && it.may_overlap) && !effort.keeps_apart;
            let own = 2 << (count + pointers.iter().position(|&it| it == role.leader).unwrap_or(0));
            let origins = if !role.ty.is_pointer() {
                Origins::MAX
            } else if may_overlap {
                shared
            } else {
                own
            };
            arguments.push((variable(format!("input.{index}"), role.ty.bits(), role.ty.is_pointer()), origins));
        }
        for (&(iteration, _), _) in arguments.iter().zip(&pair.roles).filter(|(_, role)| role.is_iteration) {
            let minus_one = terms.constant(u128::MAX, terms.bits(iteration));
            let counts = terms.less(true, minus_one, iteration);
            terms.assume(counts);
        }
        Ok(Inputs { arguments, globals, shared })
    }
}

struct Session<'s> {
    pair: &'s Pair<'s>,
    effort: Effort,
    solver: Solver<'s>,
    symbols: Symbols,
    inputs: Inputs,
    shapes: [Shape; 2],
    promises: FxHashMap<(crate::ir::InstId, crate::ir::InstId), bool>,
    visited: FxHashSet<u32>,
    /// For each case that is not settled, its assumptions and that one of its faults holds.
    questions: Vec<Vec<Term>>,
}

/// `needed` are the vector bodies that some case must run.
pub(crate) fn prove(
    pair: &Pair,
    prover: &Prover,
    deadline: Instant,
    effort: Effort,
    needed: &[BlockId],
) -> Result<Proof, Unproved> {
    let _span = tracing::info_span!("prove").entered();
    let mut symbols = Symbols::new();
    let mut session = Session {
        inputs: Inputs::new(pair, effort, &mut symbols)?,
        pair,
        effort,
        solver: Solver { command: prover.solver.as_deref(), deadline, pointer_bits: pair.globals.space.pointer_bits },
        symbols,
        shapes: [Shape::of(&pair.reference)?, Shape::of(&pair.subject)?],
        promises: FxHashMap::default(),
        visited: FxHashSet::default(),
        questions: Vec::new(),
    };
    let (mut bound, mut cases) =
        (2 * pair.constants.width + 1, vec![Case { facts: session.symbols.terms.facts.clone(), doubts: 0 }]);
    loop {
        cases = session.explore(cases, bound)?;
        if let Some(finding) = session.settle()? {
            return Ok(Proof::Refuted(finding));
        }
        // A compiler may ask for more than one vector's worth of iterations.
        if needed.iter().all(|body| session.visited.contains(&body.0)) {
            return Ok(Proof::Proved(bound));
        } else if cases.is_empty() || bound > LONGEST_CONSTANT_TRIP / 2 {
            return Err(Unproved::NotReached(bound));
        }
        bound = 2 * bound - 1;
    }
}

impl Session<'_> {
    /// Runs the cases and all that they split into. Gives those that lie beyond the bound.
    fn explore(&mut self, mut cases: Vec<Case>, bound: u64) -> Result<Vec<Case>, Unproved> {
        /// A few splits are as many run-time checks. More are a loop whose end the terms do not show.
        const MOST_DOUBTS: u32 = 3;
        let (mut beyond, mut doubtful) = (Vec::new(), Vec::<Case>::new());
        while let Some(Case { facts, doubts }) = cases.pop() {
            self.symbols.terms.facts = facts;
            let (others, visited, distances, images, accesses) = Default::default();
            let (pair, inputs, symbols, promises) = (self.pair, &self.inputs, &mut self.symbols, &mut self.promises);
            let deadline = self.solver.deadline;
            let mut run = Run {
                pair,
                inputs,
                symbols,
                bound,
                deadline,
                doubts,
                others,
                visited,
                distances,
                images,
                accesses,
                promises,
                steps: 512,
            };
            let (ended, others, visited) = (run.both(&self.shapes), run.others, run.visited);
            let terms = &mut self.symbols.terms;
            match ended {
                Ok(()) => {
                    self.visited.extend(visited);
                    let (facts, faults) = (std::mem::take(&mut terms.facts), std::mem::take(&mut self.symbols.faults));
                    if !faults.is_empty() {
                        self.questions.push(facts.assumptions.into_iter().chain([terms.any(faults)]).collect());
                    }
                }
                Err(End::Done) => {}
                Err(End::Beyond) => beyond.push(Case { facts: std::mem::take(&mut terms.facts), doubts }),
                Err(End::GivenUp(why)) => return Err(why),
            }
            for other in others.into_iter().rev() {
                if other.doubts > doubts.max(MOST_DOUBTS) { doubtful.push(other) } else { cases.push(other) }
            }
            if cases.is_empty() && !doubtful.is_empty() {
                let questions: Vec<_> = doubtful.iter().map(|case| case.facts.assumptions.clone()).collect();
                let answers = self.solver.check(&self.symbols.terms, &questions)?;
                cases.extend(doubtful.drain(..).zip(answers).filter(|it| it.1 != Answer::Impossible).map(|it| it.0));
            }
        }
        Ok(beyond)
    }

    /// Asks the open questions, the smallest first and in growing batches, so that a fault shows early.
    fn settle(&mut self) -> Result<Option<Box<Finding>>, Unproved> {
        const MOST_REPLAYS: usize = 12;
        let mut questions = std::mem::take(&mut self.questions);
        questions.sort_by_cached_key(|truths| solver::closure(&self.symbols.terms, truths).len());
        tracing::info!("{} terms; {} cases go to the solver", self.symbols.terms.count(), questions.len());
        let (mut rest, mut size, mut failures) = (&questions[..], 2, Vec::new());
        while !rest.is_empty() && failures.len() < MOST_REPLAYS {
            let batch;
            (batch, rest) = rest.split_at(size.min(rest.len()));
            size *= 2;
            for (truths, answer) in batch.iter().zip(self.solver.check(&self.symbols.terms, batch)?) {
                match answer {
                    Answer::Impossible => {}
                    Answer::Possible if failures.len() < MOST_REPLAYS => {
                        let input = model::input_for(self.pair, &self.inputs, &self.symbols, &self.solver, truths)?;
                        if let Some(finding) = input.and_then(|input| replay(self.pair, self.effort, &input)) {
                            return Ok(Some(Box::new(finding)));
                        }
                        failures.push(Unproved::Spurious);
                    }
                    Answer::Possible | Answer::Unknown => failures.push(Unproved::Undecided),
                }
            }
        }
        failures.into_iter().next().map_or(Ok(None), Err)
    }
}
