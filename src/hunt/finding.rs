//! A fault, and the file that shows it.

use std::fmt::Write;

use super::cause::Cause;
use super::cpu::Runner;
use super::witness::Witness;
use super::{Cpu, Provenance};
use crate::interpret::Counterexample;
use crate::ir::Module;
use crate::reduce::Symptom;

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub cause: Cause,
    /// Without `main`.
    pub ir: String,
    pub main: Option<String>,
    /// What runs `main`, unless it needs a machine that is not at hand.
    runner: Option<Runner>,
    pub flags: Vec<String>,
    /// Lines on the compiler, the user's command and the loop's place.
    pub origin: Vec<String>,
    /// The command that reads `%s` and prints the vector code, and the one that checks it without a `main`.
    vectorize: String,
    pub(super) check: String,
    pub pass: Option<String>,
    pub blame: String,
    pub(super) diff: String,
    /// What is wrong, where there is no counterexample.
    pub(super) fault: String,
    pub example: Option<Counterexample>,
    pub cpu: Cpu,
    pub seed: Option<u64>,
}

/// As `lit` and a shell read them.
pub(super) fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = |word: &str| match word.chars().all(|it| it.is_ascii_alphanumeric() || "-_=+,./:".contains(it)) {
        true => word.to_owned(),
        false => shlex::try_quote(word).map_or_else(|_| "''".into(), |word| word.replace('%', "%%")),
    };
    words.into_iter().map(|word| quoted(&word.as_ref().replace(char::is_control, " "))).collect::<Vec<_>>().join(" ")
}

impl Finding {
    /// With no flags, and nothing blamed yet.
    pub(super) fn new(ir: &str, symptom: &Symptom, witness: Witness, vectorize: String, check: String) -> Finding {
        Finding {
            cause: Cause::new(symptom, witness.difference.as_ref().map(|it| it.effect)),
            ir: ir.into(),
            main: witness.main,
            runner: witness.runner,
            flags: Vec::new(),
            origin: Vec::new(),
            vectorize,
            check,
            pass: None,
            blame: "it cannot be named".into(),
            diff: String::new(),
            fault: String::new(),
            example: witness.difference.map(|it| it.example),
            cpu: witness.cpu,
            seed: None,
        }
    }

    pub(super) fn coming_from(mut self, provenance: &Provenance) -> Finding {
        match provenance {
            Provenance::Generated => {}
            Provenance::Seed(seed) => self.seed = Some(*seed),
            Provenance::Source(name) => self.origin.push(format!("Made from: {name}")),
        }
        self
    }

    pub fn function(&self) -> Option<String> {
        self.ir.parse::<Module>().ok()?.functions().next().map(|function| function.name().into())
    }

    pub fn instructions(&self) -> usize {
        self.ir.parse::<Module>().map_or(0, |module| module.functions().map(|it| it.inst_ids().count()).sum())
    }

    pub fn has_target(&self) -> bool {
        self.ir.contains("target triple") || self.flags.iter().any(|flag| flag.contains("mtriple"))
    }

    pub fn is_confirmed(&self) -> bool {
        matches!(self.cpu, Cpu::Confirms(_))
    }

    pub fn fault(&self) -> String {
        self.example.as_ref().map_or(self.fault.clone(), ToString::to_string)
    }

    /// One line.
    pub fn title(&self) -> String {
        let what = match self.cause.symptom {
            Symptom::Different(_) => "wrong code".into(),
            Symptom::Invalid(rule) => format!("a plan that breaks `{rule}`"),
            Symptom::Crash => "a crash".into(),
        };
        let effect = self.cause.effect.map_or_else(String::new, |effect| format!(" with {effect}"));
        let features: Vec<_> = self.cause.features.iter().copied().collect();
        if features.is_empty() {
            what + &effect
        } else {
            format!("{what}{effect}, in a loop with {}", features.join(", "))
        }
    }

    pub fn about_cpu(&self) -> String {
        match &self.cpu {
            Cpu::Confirms(means) => format!("confirmed by {means}: `main` returns 0 before vectorizing, and not after"),
            Cpu::Disagrees(how) => {
                format!("THE CPU DISAGREES, so this is a bug in vplanck and not in the compiler: {how}")
            }
            Cpu::NotAsked(why) => format!("not confirmed on a CPU: {why}"),
        }
    }

    /// The module under its `RUN` lines and all that is known.
    pub fn text(&self) -> String {
        let mut text = match &self.runner {
            Some(runner) => runner.run_lines(&self.vectorize, self.has_target()),
            None => format!("; RUN: {}\n", self.check),
        };
        let diff = if self.diff.is_empty() { String::new() } else { format!("\nWhat it did:\n{}", self.diff) };
        let (title, cpu) = (self.title(), self.about_cpu());
        let about = format!(
            "\nFound: {title}\n{}{}\n{cpu}\n\nPass to blame: {}{diff}",
            self.origin.iter().flat_map(|line| [line.as_str(), "\n"]).collect::<String>(),
            self.fault().trim_end(),
            self.blame
        );
        // The user's own text must not become a command of the test.
        about
            .replace("RUN:", "RUN :")
            .split(['\n', '\r'])
            .for_each(|line| _ = writeln!(text, "{}", format!("; {line}").trim_end()));
        let runtime = self.runner.as_ref().and_then(Runner::runtime).unwrap_or_default();
        format!("{text}\n{}\n{}{runtime}", self.ir.trim(), self.main.as_deref().unwrap_or_default())
    }
}
