//! A fault, and the file that shows it.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::interpret::{Counterexample, Visibility};
use crate::ir::{Module, Opcode, Type};
use crate::judge::Blame;
use crate::plan::{Kind, Plan, Remainder};
use crate::reduce::Symptom;

/// What findings of one fault have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    /// A difference has no particular visibility: one fault may show in any way.
    pub symptom: Symptom,
    /// The pass to blame, or for a crash the place in the compiler.
    pub place: Option<String>,
    /// What the vector code has, beyond plain arithmetic and accesses.
    pub features: BTreeSet<&'static str>,
}

impl Cause {
    pub fn new(symptom: &Symptom, place: Option<String>, features: BTreeSet<&'static str>) -> Cause {
        let symptom =
            if let Symptom::Different(_) = symptom { Symptom::Different(Visibility::All) } else { symptom.clone() };
        Cause { symptom, place, features }
    }

    /// For a loop that has been shrunk, so that all in it matters. A pass needs some check to be reached, which makes no
    /// other fault. Nor does the access, or the widening by unrolling, that shows an index to wrap.
    pub fn of_shrunk(mut self, ir: &str, blame: Option<&Blame>) -> Cause {
        let is_outside_passes = self.place.as_deref().is_some_and(|it| [Blame::CHECKS, Blame::BUILDING].contains(&it));
        let is_named = self.place.is_some() && !is_outside_passes;
        if blame.is_some() && !is_outside_passes {
            self.features.retain(|feature| ![ADDRESS_CHECK, NUMBER_CHECK].contains(feature));
            // Where the fault first shows is the same, whether or not the plan before could be run.
            self.place = blame.and_then(|it| Some(it.first_wrong.as_ref()?.banner().when())).or(self.place);
        }
        let is_plain = matches!(self.symptom, Symptom::Different(_)) && (!is_named || self.features.is_empty());
        if is_plain && ir.parse().is_ok_and(|module| has_wrapping_index(&module)) {
            (self.place, self.features) = (None, ["an index that wraps"].into());
        }
        self
    }
}

const ADDRESS_CHECK: &str = "a check of addresses";
const NUMBER_CHECK: &str = "a check of numbers";

/// Whether an index is cut down to a few bits, or extended from them.
fn has_wrapping_index(module: &Module) -> bool {
    const MOST_STEPS: usize = 6;
    module.functions().any(|function| {
        let indices = function.inst_ids().map(|id| &function[id]).filter(|inst| inst.opcode == Opcode::GetElementPtr);
        let mut values: Vec<_> = indices.flat_map(|inst| &inst.operands[1..]).map(|operand| operand.value).collect();
        for _ in 0..MOST_STEPS {
            let sources = values.iter().filter_map(|&value| function.inst(value));
            let sources: Vec<_> = sources.filter(|inst| !matches!(inst.opcode, Opcode::Load | Opcode::Phi)).collect();
            let is_narrow = |inst: &crate::ir::Inst| inst.operands.iter().any(|it| matches!(it.ty, Type::Int(2..32)));
            if sources
                .iter()
                .any(|inst| matches!(inst.opcode, Opcode::And | Opcode::URem | Opcode::SRem) || is_narrow(inst))
            {
                return true;
            }
            values = sources.iter().flat_map(|inst| &inst.operands).map(|operand| operand.value).take(256).collect();
        }
        false
    })
}

pub(super) fn features(plan: &Plan) -> BTreeSet<&'static str> {
    let feature = |recipe: &crate::plan::Recipe| match recipe.kind {
        Kind::AnyOfResult | Kind::FindIvResult | Kind::ExtractLastActive => Some("a choice"),
        Kind::PartialReduce | Kind::Expression | Kind::Reduce => Some("an in-loop reduction"),
        Kind::RecurrencePhi | Kind::Splice | Kind::ExtractPenultimate => Some("a recurrence"),
        Kind::Interleave => Some("an interleave group"),
        Kind::BranchOnTwoConds | Kind::FirstActiveLane => Some("an early exit"),
        Kind::VectorLength => Some("a vector length"),
        Kind::Histogram => Some("a histogram"),
        _ => None,
    };
    let mut features: BTreeSet<_> = plan.recipes.values().filter_map(feature).collect();
    let skeleton = plan.skeleton();
    features.extend((skeleton.remainder == Remainder::Folded).then_some("a folded tail"));
    for &check in skeleton.checks.iter().filter(|&&check| check != plan.entry) {
        let instructions = || plan.recipes_in(check).filter_map(|id| plan[id].wrapped());
        let compares_addresses = instructions().any(|it| it.inst.ty.is_ptr() || it.inst.opcode == Opcode::PtrToInt);
        if instructions().next().is_some() {
            features.insert(if compares_addresses { ADDRESS_CHECK } else { NUMBER_CHECK });
        }
    }
    features
}

/// What `lli` makes of a finding's `main`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cpu {
    Confirms,
    /// Our verdict is wrong.
    Disagrees(String),
    NotAsked(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub cause: Cause,
    /// Without `main`.
    pub ir: String,
    pub main: Option<String>,
    pub flags: Vec<String>,
    /// Lines on the compiler, the user's command and the loop's place.
    pub origin: Vec<String>,
    /// The command that reads `%s` and prints the vector code, and the one that checks it without a `main`.
    pub vectorize: String,
    pub check: String,
    pub pass: Option<String>,
    pub blame: String,
    pub diff: String,
    pub fault: String,
    pub example: Option<Counterexample>,
    pub cpu: Cpu,
    pub seed: Option<u64>,
}

const WITHOUT_TARGET: &str = r#"sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g'"#;

/// As `lit` and a shell read them.
pub(super) fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = |word: &str| match word.chars().all(|it| it.is_ascii_alphanumeric() || "-_=+,./:".contains(it)) {
        true => word.to_owned(),
        false => shlex::try_quote(word).map_or_else(|_| "''".into(), |word| word.replace('%', "%%")),
    };
    words.into_iter().map(|word| quoted(&word.as_ref().replace(char::is_control, " "))).collect::<Vec<_>>().join(" ")
}

impl Finding {
    pub fn instructions(&self) -> usize {
        self.ir.parse::<Module>().map_or(0, |module| module.functions().map(|it| it.inst_ids().count()).sum())
    }

    /// One line.
    pub fn title(&self) -> String {
        let what = match self.cause.symptom {
            Symptom::Different(_) => "wrong code".into(),
            Symptom::Invalid(rule) => format!("a plan that breaks `{rule}`"),
            Symptom::Crash => "a crash".into(),
        };
        let features: Vec<_> = self.cause.features.iter().copied().collect();
        if features.is_empty() { what } else { format!("{what}, in a loop with {}", features.join(" and ")) }
    }

    pub fn about_cpu(&self) -> String {
        match &self.cpu {
            Cpu::Confirms => "confirmed by `lli`: `main` returns 0 before vectorizing, and not after".into(),
            Cpu::Disagrees(how) => {
                format!("THE CPU DISAGREES, so this is a bug in vplanck and not in the compiler: {how}")
            }
            Cpu::NotAsked(why) => format!("not confirmed on a CPU: {why}"),
        }
    }

    /// The module under its `RUN` lines and all that is known.
    pub fn text(&self) -> String {
        let has_target = self.ir.contains("target triple") || self.flags.iter().any(|flag| flag.contains("mtriple"));
        let mut text = match &self.main {
            Some(_) if self.example.as_ref().is_some_and(|it| it.vscale.is_some()) => {
                format!("; RUN: {}\n", self.check)
            }
            // Vectors of fixed length mean the same on every machine, so without its target the code runs on any.
            Some(_) if has_target => {
                format!("; RUN: {WITHOUT_TARGET} %s | lli\n; RUN: {} | {WITHOUT_TARGET} | lli\n", self.vectorize)
            }
            Some(_) => format!("; RUN: lli %s\n; RUN: {} | lli\n", self.vectorize),
            None => format!("; RUN: {}\n", self.check),
        };
        let diff = if self.diff.is_empty() { String::new() } else { format!("\nWhat it did:\n{}", self.diff) };
        let (title, cpu) = (self.title(), self.about_cpu());
        let about = format!(
            "\nFound: {title}\n{}{}\n{cpu}\n\nPass to blame: {}{diff}",
            self.origin.iter().flat_map(|line| [line.as_str(), "\n"]).collect::<String>(),
            self.fault.trim_end(),
            self.blame
        );
        about.lines().for_each(|line| _ = writeln!(text, "{}", format!("; {line}").trim_end()));
        format!("{text}\n{}\n{}", self.ir.trim(), self.main.as_deref().unwrap_or_default())
    }
}
