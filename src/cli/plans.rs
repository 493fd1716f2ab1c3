//! The plans of a file, for the commands that take IR and dumps alike.

use super::args::Planning;
use super::chains::read_plans;
use super::input::Whole;
use super::output::{Fatal, Output, Status};
use crate::build::{Loop, loops};
use crate::ir::Module;
use crate::render::{Entry, Gap, Review};
use crate::text::{Banner, Dump};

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
pub(super) fn review_of(
    whole: &Whole,
    planning: &Planning,
    every_pass: bool,
    out: &mut Output,
) -> Result<Review, Fatal> {
    match whole.module.as_ref().filter(|_| whole.dumps.is_empty()) {
        Some(module) => built_plans(module, &whole.name, planning, every_pass, out),
        None => Ok(read_plans(whole, planning, out)),
    }
}

pub(super) fn require_plans(review: &Review, file: &str) -> Result<(), Fatal> {
    if review.entries.is_empty() { Err(format!("{file}: there is no plan to use").into()) } else { Ok(()) }
}

fn built_plans(
    module: &Module,
    file: &str,
    planning: &Planning,
    every_pass: bool,
    out: &mut Output,
) -> Result<Review, Fatal> {
    let (mut entries, mut gaps) = (Vec::new(), Vec::new());
    let banner = |function: &str, pass: Option<&str>| Banner {
        function: Some(function.into()),
        pass: pass.map(Into::into),
        before: false,
    };
    for function in module.functions().filter(|function| planning.selects(Some(function.name()))) {
        let report = module.check(function);
        if !report.is_valid() {
            let (line, chain, why) = (module.line_of(function), usize::MAX - gaps.len(), report.render(file, false));
            gaps.push(Gap {
                banner: banner(function.name(), None),
                line,
                chain,
                is_error: true,
                what: "invalid function",
                why,
            });
        }
    }
    let loops = match selected_loops(module, file, planning, out) {
        Err(_) if !gaps.is_empty() => Vec::new(),
        loops => loops?,
    };
    for (index, source) in loops {
        let (first, line) = (entries.len(), source.line());
        let built = source.plan_observed(&planning.options(), |pass, plan| {
            entries.truncate(if every_pass { entries.len() } else { first });
            entries.push(Entry {
                banner: banner(source.function_name(), Some(pass)),
                index,
                line,
                loop_name: Some(source.header().into()),
                parent: (entries.len() > first).then(|| entries.len() - 1),
                is_after_gap: false,
                chain: index,
                stop: None,
                plan: plan.clone(),
                notes: Vec::new(),
            });
        });
        match (&built, entries[first..].last_mut()) {
            (Ok(built), Some(last)) => (last.notes, last.stop) = (built.notes().collect(), built.reason.clone()),
            _ => out.log(source.describe(&built, "").replacen("; ", "note: ", 1)),
        }
        if let Err(why) = built {
            let (banner, why) = (banner(source.function_name(), None), why.to_string());
            gaps.push(Gap { banner, line, chain: index, is_error: false, what: "not planned", why });
        }
    }
    Ok(Review { entries, gaps, ..Review::default() })
}

/// The plans that `planning` selects, each with its index, in runs of one function.
pub(super) fn by_function<'d>(dumps: &'d [Dump], planning: &Planning) -> Vec<Vec<(usize, &'d Dump)>> {
    let selected: Vec<_> =
        dumps.iter().enumerate().filter(|(_, dump)| planning.selects(dump.banner().function.as_deref())).collect();
    selected.chunk_by(|a, b| a.1.banner().function == b.1.banner().function).map(<[_]>::to_vec).collect()
}
