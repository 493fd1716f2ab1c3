//! The plans of a file, for the commands that take IR and dumps alike.

use super::args::Planning;
use super::input::{self, Whole, located};
use super::output::{Fatal, Output, Status};
use crate::build::{Loop, loops};
use crate::ir::Module;
use crate::render::Entry;
use crate::text::{Banner, Dump, History, Outcome};

/// The loops of the functions that `planning` selects, each with its index in the file. Broken functions are reported.
pub(super) fn selected_loops<'m>(
    module: &'m Module,
    file: &str,
    planning: &Planning,
    out: &mut Output,
) -> Result<Vec<(usize, Loop<'m>)>, Fatal> {
    if !module.functions().any(|function| planning.selects(Some(function.name()))) {
        return Err(format!("{file} defines no function `{}`", planning.function.as_deref().unwrap_or_default()).into());
    }
    let mut all = Vec::new();
    for function in module.functions() {
        match loops(module, function) {
            Ok(found) => all.extend(found),
            Err(report) if planning.selects(Some(function.name())) => {
                out.log(report.render(file, true));
                out.raise(Status::Wrong);
            }
            Err(_) => {}
        }
    }
    let selected: Vec<_> =
        all.into_iter().enumerate().filter(|(_, source)| planning.selects(Some(source.function_name()))).collect();
    if selected.is_empty() { Err(format!("{file}: there is no loop to plan").into()) } else { Ok(selected) }
}

/// A dump's plans, or else the plans of the IR's loops: the last of each, or with `every_pass` all of them.
pub(super) fn load(
    path: &std::path::Path,
    planning: &Planning,
    every_pass: bool,
    out: &mut Output,
) -> Result<Vec<Entry>, Fatal> {
    entries_of(input::whole(path, out)?, planning, every_pass, out)
}

pub(super) fn entries_of(
    whole: Whole,
    planning: &Planning,
    every_pass: bool,
    out: &mut Output,
) -> Result<Vec<Entry>, Fatal> {
    let Whole { name, module, dumps, .. } = whole;
    let mut entries = Vec::new();
    if let Some(module) = module.filter(|_| dumps.is_empty()) {
        for (index, source) in selected_loops(&module, &name, planning, out)? {
            let first = entries.len();
            let built = source.plan_observed(&planning.options(), |pass, plan| {
                entries.truncate(if every_pass { entries.len() } else { first });
                let banner =
                    Banner { function: Some(source.function_name().into()), pass: Some(pass.into()), before: false };
                let follows = entries.len() > first;
                entries.push(Entry {
                    banner,
                    index,
                    line: source.line(),
                    loop_name: Some(source.header().into()),
                    follows,
                    plan: plan.clone(),
                    notes: Vec::new(),
                });
            });
            match (built, entries[first..].last_mut()) {
                (Ok(built), Some(last)) => last.notes = built.notes().collect(),
                (built, _) => out.log(source.describe(&built).replacen("; ", "note: ", 1)),
            }
        }
    }
    let (mut history, mut follows) = (History::default(), false);
    for (index, dump) in
        dumps.iter().enumerate().filter(|(_, dump)| planning.selects(dump.banner().function.as_deref()))
    {
        let (plan, notes) = match dump.read() {
            Outcome::Plan(plan) => (Some(plan), Vec::new()),
            Outcome::Partial(plan, doubt) => (Some(plan), vec![doubt]),
            Outcome::Skipped(reason) => {
                out.log(format!("note: {name}:{}: skipped: {reason}", dump.line()));
                (None, Vec::new())
            }
            Outcome::Unreadable(error) => {
                out.complain(located(&name, &error));
                (None, Vec::new())
            }
        };
        let loop_name = plan.as_ref().and_then(|plan| plan.loop_name());
        follows &= history.follow(dump, loop_name.clone()).is_some();
        if let Some(plan) = plan {
            let (banner, loop_name) = (dump.banner().clone(), loop_name.map(String::from));
            entries.push(Entry {
                banner,
                index,
                line: dump.line(),
                loop_name,
                follows: std::mem::replace(&mut follows, true),
                plan,
                notes,
            });
        }
    }
    if entries.is_empty() { Err(format!("{name}: there is no plan to use").into()) } else { Ok(entries) }
}

/// The plans that `planning` selects, each with its index, in runs of one function.
pub(super) fn by_function<'d>(dumps: &'d [Dump], planning: &Planning) -> Vec<Vec<(usize, &'d Dump)>> {
    let selected: Vec<_> =
        dumps.iter().enumerate().filter(|(_, dump)| planning.selects(dump.banner().function.as_deref())).collect();
    selected.chunk_by(|a, b| a.1.banner().function == b.1.banner().function).map(<[_]>::to_vec).collect()
}
