//! `vplanck replay`.

use std::path::PathBuf;

use super::args::{Format, Replay};
use super::input::{Whole, whole};
use super::output::{Fatal, Output, Status, count};
use super::record::{Kind, Outcome, Record, Verdict};
use super::workers::in_order;
use crate::child;
use crate::hunt::{Optimizer, replay};
use crate::ir::Module;

fn findings(paths: &[PathBuf], out: &mut Output) -> Result<Vec<(String, Module)>, Fatal> {
    let mut all = Vec::new();
    for path in paths {
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let is_ir = entry.path().extension().is_some_and(|it| it == "ll");
            if entry.file_type().is_dir() || (entry.depth() > 0 && !is_ir) {
                continue;
            }
            match whole(entry.path(), out) {
                Ok(Whole { name, module: Some(module), .. }) => all.push((name, module)),
                Ok(Whole { name, .. }) => out.complain(format!("{name} is no finding: it has no IR")),
                Err(Fatal::Message(why)) => out.complain(why),
                Err(closed) => return Err(closed),
            }
        }
    }
    if all.is_empty() { Err("there is no finding to replay".into()) } else { Ok(all) }
}

fn in_words(outcome: &Outcome) -> String {
    let reason = outcome.reason.as_deref().unwrap_or_default();
    let text = match (outcome.verdict, &outcome.counterexample) {
        (_, Some(example)) => format!("still wrong: {example}"),
        (Verdict::Crash | Verdict::Invalid, _) => format!("still wrong: {reason}"),
        (Verdict::Scalar, _) => format!("gone: {reason}"),
        (Verdict::Proved, _) => "gone: proved".into(),
        (Verdict::Equivalent, _) => format!("gone: equivalent on {} inputs", outcome.inputs.unwrap_or(0)),
        _ => format!("unchecked: {reason}"),
    };
    text.lines().next().unwrap_or_default().into()
}

pub(super) fn run(args: &Replay, out: &mut Output) -> Result<(), Fatal> {
    child::catch_interrupts(Some(super::INTERRUPT_GRACE))?;
    let (opt, all) = (Optimizer::for_replay(&args.command)?, findings(&args.paths, out)?);
    let (mut wrong, mut gone, mut unchecked) = (0, 0, 0);
    let replay_one = |(file, module): &(String, Module)| {
        let outcome = replay(&opt, module).map_err(|why| format!("{file} is no finding: {why}"))?;
        let function = module.functions().next().map(|it| it.name().into());
        Ok::<_, String>(Record {
            file: file.clone(),
            kind: Kind::Finding,
            line: 1,
            function,
            outcome,
            ..Record::unjudged()
        })
    };
    in_order(&all, "findings", out, replay_one, |record, out| {
        let record = match record {
            Ok(record) => record,
            Err(why) => {
                out.complain(why);
                return Ok(());
            }
        };
        let (tally, status) = match record.outcome.verdict {
            verdict if verdict.is_wrong() => (&mut wrong, Status::Wrong),
            Verdict::Skipped => (&mut unchecked, Status::Unchecked),
            _ => (&mut gone, Status::Fine),
        };
        *tally += 1;
        out.raise(status);
        match args.format {
            Format::Json => out.write(&record.json()?),
            Format::Human => out.write(&format!("{}: {}\n", record.file, in_words(&record.outcome))),
        }
    })?;
    if args.format == Format::Json {
        return Ok(());
    }
    let total = count(wrong + gone + unchecked, "finding");
    out.write(&format!("{total}: {wrong} still wrong, {gone} gone, {unchecked} unchecked\n"))
}
