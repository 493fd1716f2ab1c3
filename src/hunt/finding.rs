//! A fault, and the file that shows it.

use std::fmt::Write;

use super::cause::Cause;
use super::cpu::{Cpu, Runner};
use super::shell::command_line;
use super::sources::Provenance;
use super::witness::Witness;
use crate::interpret::{Counterexample, Input};
use crate::ir::Module;
use crate::reduce::Symptom;

/// It starts the comment that a replay takes its flags from.
pub(super) const FLAGS_LINE: &str = "Flags of opt:";

/// What `-O2` and `-O3` make of a finding's function, with no hidden flag.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum DefaultFlags {
    /// This command goes wrong.
    Reach(String),
    /// Another function may still bring them to the same fault.
    NotShown,
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub cause: Cause,
    /// Without `main`.
    pub ir: String,
    pub main: Option<String>,
    /// What runs `main`, unless it needs a machine that is not at hand.
    runner: Option<Runner>,
    pub flags: Vec<String>,
    /// `None` for our own passes.
    pub default_flags: Option<DefaultFlags>,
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
    /// The input of that example.
    pub(super) input: Option<Input>,
    pub cpu: Cpu,
    pub seed: Option<u64>,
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
            default_flags: None,
            origin: Vec::new(),
            vectorize,
            check,
            pass: None,
            blame: "it cannot be named".into(),
            diff: String::new(),
            fault: String::new(),
            input: witness.difference.as_ref().map(|it| it.input.clone()),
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

    pub fn is_reached_by_default(&self) -> bool {
        matches!(self.default_flags, Some(DefaultFlags::Reach(_)))
    }

    /// A line with its line break, or nothing for our own passes.
    pub fn about_default_flags(&self) -> String {
        match &self.default_flags {
            Some(DefaultFlags::Reach(command)) => format!("Default flags reach it: `{command}`\n"),
            Some(DefaultFlags::NotShown) => "Default flags do not show it in this function\n".into(),
            None => String::new(),
        }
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
        let features: Vec<_> = self.cause.features.iter().map(String::as_str).collect();
        if features.is_empty() {
            what + &effect
        } else {
            format!("{what}{effect}, in code with {}", features.join(", "))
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
        let (title, cpu, reach) = (self.title(), self.about_cpu(), self.about_default_flags());
        let flags =
            if reach.is_empty() { String::new() } else { format!("{FLAGS_LINE} {}\n", command_line(&self.flags)) };
        let about = format!(
            "\nFound: {title}\n{}{flags}{reach}{}\n{cpu}\n\nPass to blame: {}{diff}",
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
