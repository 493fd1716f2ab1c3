//! The solver's processes, and the budget of one proof.
//!
//! A proof's questions go to one z3, which is reset before the first. Its answers and their costs then depend on those
//! questions alone, and not on the machine or on what else was proved.

use std::cell::{Cell, RefCell};
use std::io::{Seek, Write};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

use super::integers::Start;
use super::unproved::Unproved;
use crate::child::{self, Dialogue, Failure};

const MOST_OUTPUT_BYTES: u64 = 64 << 20;
const MOST_REMEMBERED: usize = 200_000;

/// What z3 counts leaves out reading a question.
const WORK_PER_QUESTION: u64 = 1000;

const LEAST_FOR_ONE: u64 = 600_000;

/// The line that ends an answer.
const END: &str = "end-of-answer";

/// Whether some proof has ended for a reason of the machine's: a time limit, or a solver that is there and fails.
#[derive(Clone, Debug, Default)]
pub(crate) struct Failures(Arc<AtomicBool>);

impl Failures {
    pub(super) fn noted(&self, why: Unproved) -> Unproved {
        let is_of_machine = matches!(why, Unproved::TimeOut | Unproved::Solver(_) | Unproved::SolverNotStarted(_));
        self.0.fetch_or(is_of_machine, Ordering::Relaxed);
        why
    }

    #[cfg(feature = "cli")]
    pub fn has_any(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// How much a proof may still do, in the units of z3's `rlimit`. The deadline is only a last stop.
pub(super) struct Budget {
    work: Cell<u64>,
    /// A question that z3 does not settle soon, it seldom settles.
    most_for_one: u64,
    deadline: Instant,
    pub failures: Failures,
}

impl Budget {
    pub fn new(work: u64, deadline: Instant, failures: Failures) -> Budget {
        Budget { work: Cell::new(work), most_for_one: (work / 20).max(LEAST_FOR_ONE), deadline, failures }
    }

    /// Fails if nothing was left before.
    pub fn spend(&self, work: u64) -> Result<(), Unproved> {
        match self.work.replace(self.work.get().saturating_sub(work)) {
            0 => Err(Unproved::OutOfWork),
            _ if self.time_left().is_zero() || child::is_interrupted() => Err(self.failures.noted(Unproved::TimeOut)),
            _ => Ok(()),
        }
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

/// Whether some assertions can all hold.
pub(super) struct Question {
    /// With their declarations.
    pub assertions: String,
    /// The names whose values are wanted if they can.
    pub wanted: String,
}

impl Question {
    fn with_check(&self, check: &str) -> String {
        let values = if self.wanted.is_empty() { String::new() } else { format!("(get-value ({}))\n", self.wanted) };
        format!("{}{check}\n{values}", self.assertions)
    }

    fn for_z3(&self, work: u64) -> String {
        let (question, limit) = (self.with_check("(check-sat-using qfufbv)"), work.min(u32::MAX.into()));
        format!("(push)\n(set-option :rlimit {limit})\n{question}(set-option :rlimit 0)\n(pop)\n(get-info :rlimit)\n")
    }

    fn for_any_solver(&self) -> String {
        format!("(set-option :produce-models true)\n(set-logic QF_UFBV)\n{}(reset)\n", self.with_check("(check-sat)"))
    }
}

/// What the proofs of one prover share.
#[derive(Default)]
pub(super) struct Pool {
    idle: Mutex<Vec<Dialogue>>,
    /// By the hash of all that a session has asked. So equal obligations cost the solver's time once.
    answers: Mutex<FxHashMap<u128, String>>,
}

/// It has no bearing on any verdict, so the key of a cache must not see it.
impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Pool")
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Transcript {
    z3: Option<Dialogue>,
    hash: Xxh3,
    /// The questions whose answers were remembered. z3 must hear them before a new one.
    unheard: Vec<String>,
    /// What z3 has counted so far.
    work: u64,
}

pub(super) struct Session<'s> {
    /// `None` is `z3`.
    command: Option<&'s [String]>,
    pool: &'s Pool,
    pub budget: Budget,
    pub is_quick: bool,
    transcript: RefCell<Transcript>,
    pub last_model: RefCell<Start>,
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        locked(&self.pool.idle).extend(self.transcript.get_mut().z3.take());
    }
}

impl<'s> Session<'s> {
    pub fn new(command: Option<&'s [String]>, pool: &'s Pool, budget: Budget, is_quick: bool) -> Self {
        Session { command, pool, budget, is_quick, transcript: RefCell::default(), last_model: RefCell::default() }
    }

    /// What the solver says to each question, one after the other.
    pub fn ask(&self, questions: &[Question]) -> Result<String, Unproved> {
        let is_z3 = |program: &String| std::path::Path::new(program).file_stem().is_some_and(|name| name == "z3");
        let said = match self.command {
            _ if questions.is_empty() => Ok(String::new()),
            None | Some([]) => questions.iter().map(|it| self.ask_z3("z3", it)).collect(),
            Some([program]) if is_z3(program) => questions.iter().map(|it| self.ask_z3(program, it)).collect(),
            Some([program, arguments @ ..]) => self.ask_other(Command::new(program).args(arguments), questions),
        };
        said.map_err(|why| self.budget.failures.noted(why))
    }

    fn ask_z3(&self, program: &str, question: &Question) -> Result<String, Unproved> {
        self.budget.spend(WORK_PER_QUESTION + question.assertions.len() as u64 / 4)?;
        let (transcript, script) = (
            &mut *self.transcript.borrow_mut(),
            question.for_z3(self.budget.work.get().clamp(1, self.budget.most_for_one)),
        );
        tracing::trace!("asking the solver:\n{script}");
        transcript.hash.update(script.as_bytes());
        transcript.unheard.push(script);
        let key = transcript.hash.digest128();
        let remembered = locked(&self.pool.answers).get(&key).cloned();
        let output = match remembered {
            Some(output) => output,
            None => self.catch_up(program, transcript).map_err(|why| self.failure(why))?,
        };
        let counted = output.rsplit_once("(:rlimit ").and_then(|(answer, count)| {
            Some((answer.to_owned(), count.trim_end().strip_suffix(')')?.parse::<u64>().ok()?))
        });
        let (answer, count) = counted.ok_or_else(|| Unproved::Solver("it gave no answer".into()))?;
        let mut answers = locked(&self.pool.answers);
        if answers.len() < MOST_REMEMBERED {
            answers.insert(key, output);
        }
        let cost = count.saturating_sub(std::mem::replace(&mut transcript.work, count));
        tracing::debug!(cost, "the solver says {}", answer.lines().next().unwrap_or_default());
        self.budget.spend(cost)?;
        if self.budget.work.get() == 0 { Err(Unproved::OutOfWork) } else { Ok(answer) }
    }

    /// Gives the answer to the last question. A z3 that fails is not used again.
    fn catch_up(&self, program: &str, transcript: &mut Transcript) -> Result<String, Failure> {
        let say = |z3: &mut Dialogue, text: &str| z3.say(format!("{text}(echo \"{END}\")\n"), self.budget.time_left());
        let idle = || locked(&self.pool.idle).pop();
        let mut z3 = match transcript.z3.take() {
            Some(z3) => z3,
            None => {
                let start = || Dialogue::start(Command::new(program).arg("-in"), END);
                let mut z3 = idle().map_or_else(start, Ok)?;
                say(&mut z3, "(reset)\n(set-option :produce-models true)\n")?;
                z3
            }
        };
        let mut output = String::new();
        for script in transcript.unheard.drain(..) {
            output = say(&mut z3, &script)?;
        }
        transcript.z3 = Some(z3);
        Ok(output)
    }

    /// Another solver may read to the end before it answers, and counts no work.
    fn ask_other(&self, command: &mut Command, questions: &[Question]) -> Result<String, Unproved> {
        let script: String = questions.iter().map(Question::for_any_solver).collect();
        let failed = |error: std::io::Error| Unproved::Solver(error.to_string());
        let mut file = tempfile::tempfile().map_err(failed)?;
        file.write_all(script.as_bytes()).and_then(|()| file.rewind()).map_err(failed)?;
        match child::output_up_to(command.stdin(file), self.budget.time_left(), MOST_OUTPUT_BYTES) {
            Ok(ran) if ran.status.code().is_none_or(|code| code > 1) => {
                Err(Unproved::Solver(format!("it died ({})", ran.status)))
            }
            Ok(ran) => Ok(ran.output + &ran.errors),
            Err(why) => Err(self.failure(why)),
        }
    }

    fn failure(&self, why: Failure) -> Unproved {
        match why {
            Failure::CannotRun(..) if self.command.is_none() => Unproved::NoSolver,
            Failure::CannotRun(..) => Unproved::SolverNotStarted(why.to_string()),
            Failure::TooMuchOutput(..) | Failure::Ended(_) => Unproved::Solver(why.to_string()),
            Failure::TimedOut(..) | Failure::Interrupted => Unproved::TimeOut,
        }
    }
}
