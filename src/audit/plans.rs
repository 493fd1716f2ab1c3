//! Makes a compiler print its plans, and sorts what it prints by function.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::compiler::{Compiler, PlanSource};
use super::dumps::text_in;
use super::probe;
use crate::text::{Dump, Finder};

/// How many of a loop's plans are asked for. Printing one after every pass takes LLVM many times as long as compiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wanted {
    None,
    /// The first, the optimized ones that LLVM chooses from, and the one that it executes.
    Stages,
    EveryPass,
}

/// The flags for LLVM.
pub(super) fn flags(compiler: &Compiler, wanted: Wanted) -> Vec<String> {
    let mut flags = match (compiler.plans, wanted) {
        (_, Wanted::None) | (PlanSource::Probe | PlanSource::Nowhere, _) => return Vec::new(),
        (PlanSource::DebugLog, _) => vec!["-debug-only=loop-vectorize".into()],
        (PlanSource::PrintFlag, Wanted::Stages) => vec!["-vplan-print-after=^print".into()],
        (PlanSource::PrintFlag, Wanted::EveryPass) => vec!["-vplan-print-after-all".into()],
    };
    if compiler.has_option("vplan-print-metadata") {
        flags.push("-vplan-print-metadata=false".into());
    }
    flags
}

/// Adds the probe where flags are not enough. It writes to `file`.
pub(super) fn prepare(compiler: &Compiler, wanted: Wanted, command: &mut Command, file: &Path) -> Result<(), String> {
    match compiler.plans {
        PlanSource::Probe => {
            _ = std::fs::remove_file(file);
            probe::attach(command, file, wanted == Wanted::EveryPass)
        }
        PlanSource::Nowhere => Err("`rustc` gives no plans".into()),
        PlanSource::PrintFlag | PlanSource::DebugLog => Ok(()),
    }
}

/// Runs `opt` for its plan before and after each pass. Older releases give fewer, and only before.
pub(crate) fn plans_around_passes(
    compiler: &Compiler,
    command: &mut Command,
    limit: Duration,
) -> Result<Vec<Dump>, String> {
    let scratch = super::scratch_folder()?;
    let file = scratch.path().join("plans");
    command.args(flags(compiler, Wanted::EveryPass));
    command.args(compiler.has_option("vplan-print-before-all").then_some("-vplan-print-before-all"));
    prepare(compiler, Wanted::EveryPass, command, &file)?;
    let ran = crate::child::output(command, limit).map_err(|why| why.to_string())?;
    Ok(dumps_in(&printed(compiler, &ran.errors, &file)?))
}

/// Each function's plans, from the compiler's `messages` or the probe's `file`.
pub(super) fn collect(compiler: &Compiler, messages: &str, file: &Path) -> Result<BTreeMap<String, String>, String> {
    Ok(by_function(&dumps_in(&printed(compiler, messages, file)?)))
}

fn printed<'m>(compiler: &Compiler, messages: &'m str, file: &Path) -> Result<Cow<'m, str>, String> {
    if compiler.plans != PlanSource::Probe {
        return Ok(messages.into());
    }
    let plans = text_in(file).ok_or("this build of LLVM prints no plans, and does not export `VPlan::dump`")?;
    Ok(probe::without_metadata(&plans).into())
}

fn dumps_in(text: &str) -> Vec<Dump> {
    let mut finder = Finder::default();
    let mut dumps: Vec<Dump> = text.split_inclusive('\n').filter_map(|line| finder.push(line)).collect();
    dumps.extend(finder.finish());
    dumps
}

/// Leaves out plans that show nothing new.
fn by_function(dumps: &[Dump]) -> BTreeMap<String, String> {
    let mut all = BTreeMap::<String, String>::new();
    for run in dumps.chunk_by(|a, b| a.raw_text() == b.raw_text() && a.banner().function == b.banner().function) {
        // The first of equal plans shows what made them. The last, if it is printed before a pass, shows what changes them.
        let last = run[1..].last().filter(|last| last.banner().before);
        for dump in run.first().into_iter().chain(last) {
            let function = dump.banner().function.as_deref().unwrap_or_default().trim_start_matches('\u{1}');
            let heading = if dump.starts_loop() {
                format!("LV: Checking a loop in '{function}'")
            } else {
                format!("VPlan for loop in '{function}' {}", dump.banner().when())
            };
            all.entry(function.into()).or_default().extend([
                heading.trim_end(),
                "\n",
                dump.raw_text().trim_end(),
                "\n\n",
            ]);
        }
    }
    all
}
