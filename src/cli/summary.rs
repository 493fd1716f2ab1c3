//! What became of all loops: first what is wrong, then what is unchecked, and the good news last.

use super::output::{Fatal, Output, Status, count};
use super::record::{Outcome, Verdict};
use crate::prove::Unproved;

#[derive(Default)]
pub(super) struct Summary {
    different: usize,
    invalid: usize,
    unchecked: usize,
    equivalent: usize,
    proved: usize,
    /// No vector code was made of these, so nothing is to their credit.
    scalar: usize,
    inputs: usize,
    /// Whether a verdict rests on something that the IR does not state.
    has_assumptions: bool,
    lacks_solver: bool,
}

impl Summary {
    pub fn add(&mut self, outcome: &Outcome, is_widened: bool) {
        self.inputs += outcome.inputs.filter(|_| is_widened && outcome.verdict == Verdict::Equivalent).unwrap_or(0);
        self.has_assumptions |= is_widened && outcome.verdict.is_right() && !outcome.assumptions.is_empty();
        let no_solver = Some(Unproved::NoSolver.to_string());
        self.lacks_solver |= outcome.unproved == no_solver || outcome.no_induction == no_solver;
        *match outcome.verdict {
            Verdict::Different => &mut self.different,
            Verdict::Invalid => &mut self.invalid,
            _ if !is_widened => &mut self.scalar,
            Verdict::Scalar => &mut self.scalar,
            Verdict::Equivalent => &mut self.equivalent,
            Verdict::Proved => &mut self.proved,
            Verdict::Valid | Verdict::Skipped | Verdict::Unreadable | Verdict::Crash => &mut self.unchecked,
        } += 1;
    }

    pub fn has_vector_code(&self) -> bool {
        self.different + self.invalid + self.unchecked + self.equivalent + self.proved > 0
    }

    /// `scalar` words the loops that were left alone.
    pub fn counts(&self, noun: &str, scalar: &str) -> String {
        let parts = [
            (self.different, "different"),
            (self.invalid, "invalid"),
            (self.unchecked, "unchecked"),
            (self.equivalent, "equivalent"),
            (self.proved, "proved"),
            (self.scalar, scalar),
        ];
        let total = count(parts.iter().map(|&(number, _)| number).sum(), noun);
        let parts: Vec<_> =
            parts.iter().filter(|&&(number, _)| number > 0).map(|(number, word)| format!("{number} {word}")).collect();
        format!("{total}{}{}\n", if parts.is_empty() { "" } else { ": " }, parts.join(", "))
    }

    pub fn caveats(&self) -> String {
        let caveat = match self.equivalent {
            0 => String::new(),
            _ => format!(
                "`equivalent` is testing, not proof: no difference showed on {}.\n",
                count(self.inputs, "input")
            ),
        };
        let assumed = if self.has_assumptions { "`--format json` lists what each verdict assumes.\n" } else { "" };
        let advice = "More is proved with `z3` on PATH: `apt install z3`, or `pip install z3-solver`.\n";
        caveat + if self.lacks_solver { advice } else { "" } + assumed
    }

    /// With `strict`, an unchecked loop shows in the exit status. `has_verdict` says that something else was checked.
    pub fn finish(&self, strict: bool, has_verdict: bool, out: &mut Output) -> Result<(), Fatal> {
        if strict && self.unchecked > 0 {
            out.raise(Status::Unchecked);
        } else if self.different + self.invalid + self.equivalent + self.proved == 0 && !has_verdict {
            return Err("nothing was checked".into());
        }
        Ok(())
    }
}
