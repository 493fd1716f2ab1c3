//! `vplanck plan` and `vplanck opt`.

use std::cell::RefCell;
use std::fmt::Write;

use super::args::{Opt, Plan};
use super::input::{self, Whole, located};
use super::output::{Fatal, Output, Status};
use super::plans::selected_loops;
use crate::ir::{self, Module};
use crate::text::{Banner, Dump, Outcome};
use crate::transform::{Cause, Pipeline, by_name};

pub(super) fn plan(args: &Plan, out: &mut Output) -> Result<(), Fatal> {
    let (module, options) = (input::module(&args.file, out)?, args.planning.options());
    for (_, source) in selected_loops(&module, &input::name(&args.file), &args.planning, out)? {
        let mut earlier = Vec::new();
        let built = source.plan_observed(&options, |pass, plan| {
            earlier.extend(
                args.print_after_all
                    .then(|| format!("VPlan for loop in '{}' after {pass}\n{plan}\n", source.function_name())),
            );
        });
        earlier.pop();
        out.write(&(earlier.concat() + &source.describe(&built, &source.place_in_source()) + "\n"))?;
        if let Some(built) = built.ok().filter(|built| !built.report.is_valid()) {
            out.log(format!("`{}` broke the plan\n{}", built.pass, built.report.render("<built plan>", true)));
            out.raise(Status::Wrong);
        }
    }
    Ok(())
}

pub(super) fn run(args: &Opt, out: &mut Output) -> Result<(), Fatal> {
    let Whole { name, module, dumps, .. } = input::whole(&args.file, out)?;
    let ir_passes: Vec<_> = args.passes.iter().filter_map(|name| ir::Pass::by_name(name)).collect();
    let text = match module {
        Some(module) if ir_passes.len() == args.passes.len() => optimize_ir(module, &ir_passes, args, &name, out),
        _ if !ir_passes.is_empty() => {
            return Err(format!("`{}` runs on IR, and only with other passes on IR", ir_passes[0].name()).into());
        }
        _ if dumps.is_empty() => {
            return Err(
                format!("{name} is IR, and these passes run on plans: use `vplanck plan {name} --passes ...`").into()
            );
        }
        _ => {
            let results: Vec<_> = dumps.iter().map(|dump| optimize_plan(dump, args, &name, out)).collect();
            // What did go through is worth printing, but not worth replacing a file with.
            let is_whole = results.iter().all(Option::is_some);
            Some(results.into_iter().flatten().collect::<Vec<_>>().join("\n"))
                .filter(|_| is_whole || args.output.is_none())
        }
    };
    text.map_or(Ok(()), |text| out.deliver(args.output.as_deref(), &text))
}

fn optimize_ir(mut module: Module, passes: &[ir::Pass], args: &Opt, file: &str, out: &mut Output) -> Option<String> {
    let mut text = String::new();
    let reports = module.functions().map(|function| module.check(function));
    let mut faults: String =
        reports.filter(|report| !report.is_valid()).map(|report| report.render(file, true)).collect();
    for &pass in passes {
        match faults.is_empty().then(|| module.run(pass)) {
            Some(Ok(changes)) => tracing::info!(pass = pass.name(), changes),
            Some(Err(report)) => {
                faults = format!("`{}` broke the function\n{}", pass.name(), report.render(file, true))
            }
            None => break,
        }
        if args.print_after_all {
            _ = writeln!(text, "; *** IR after {} ***\n{module}", pass.name());
        }
    }
    if !faults.is_empty() {
        out.log(faults);
        out.raise(Status::Wrong);
        return None;
    }
    Some(if text.is_empty() { module.to_string() } else { text })
}

fn optimize_plan(dump: &Dump, args: &Opt, file: &str, out: &mut Output) -> Option<String> {
    let mut plan = match dump.read() {
        Outcome::Plan(plan) => plan,
        Outcome::Partial(_, reason) | Outcome::Skipped(reason) => {
            out.complain(format!("{file}:{}: skipped: {reason}", dump.line()));
            return None;
        }
        Outcome::Unreadable(error) => {
            out.complain(located(file, &error));
            return None;
        }
    };
    let heading = |banner: &Banner| if *banner == Banner::default() { String::new() } else { format!("{banner}\n") };
    let printed =
        RefCell::new(Vec::from_iter(args.print_after_all.then(|| format!("{}{plan}", heading(dump.banner())))));
    let pipeline =
        args.passes.iter().filter_map(|name| by_name(name, args.uf)).fold(Pipeline::new(), Pipeline::then).observe(
            |pass, plan| {
                let banner = Banner { pass: Some(pass.into()), before: false, ..dump.banner().clone() };
                printed.borrow_mut().extend(args.print_after_all.then(|| format!("{banner}\n{plan}")));
                Ok(())
            },
        );
    let steps = pipeline.run(&mut plan).map_err(|failure| {
        match (&failure.pass, &failure.cause) {
            (None, Cause::Invalid(report)) => out.log(report.render(file, true)),
            _ => out.log(format!("{file}:{}: {failure}", dump.line())),
        }
        out.raise(Status::Wrong);
    });
    for step in steps.ok()? {
        step.declined
            .iter()
            .for_each(|reason| out.log(format!("note: {file}:{}: `{}` declined: {reason}", dump.line(), step.pass)));
    }
    Some(if args.print_after_all { printed.borrow().join("\n") } else { format!("{}{plan}", heading(dump.banner())) })
}
