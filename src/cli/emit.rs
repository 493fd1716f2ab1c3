//! `vplanck emit`.

use super::args::Emit;
use super::input::{self, Whole};
use super::output::{Fatal, Output, Status};
use super::plans::{by_function, selected_loops};
use crate::build::Binder;
use crate::diagnostic::excerpt;
use crate::judge::{PlanHistory, histories};
use crate::lower::{Replacement, Skip, Widths, emit_bound};
use crate::plan::Vf;

pub(super) fn run(args: &Emit, out: &mut Output) -> Result<(), Fatal> {
    out.protect(args.output.as_deref(), [&args.file].into_iter().chain(&args.plans))?;
    let Whole { name, module, dumps: own_dumps, .. } = input::whole(&args.file, out)?;
    let module =
        module.ok_or_else(|| format!("{name} holds plans, and the IR that they were made from must come first"))?;
    let second = args.plans.as_ref().map(|path| input::whole(path, out)).transpose()?;
    let (file, dumps) = second.as_ref().map_or((&name, &own_dumps), |it| (&it.name, &it.dumps));
    let (binder, loops);
    let (mut places, mut replacements) = (Vec::new(), Vec::new());
    if second.is_some() || !dumps.is_empty() {
        binder = Binder::new(&module);
        for history in by_function(dumps, &args.planning)
            .iter()
            .flat_map(|group| histories(group, &binder))
            .filter(PlanHistory::is_widened)
        {
            places.extend(history.steps.last().map(|last| format!("{file}:{}", last.dump.line())));
            replacements.push(final_replacement(history, args.planning.vf));
        }
    } else {
        loops = selected_loops(&module, &name, &args.planning, out)?;
        for (_, source) in &loops {
            places.push(format!(
                "{name}:{}: loop `%{}` in '{}'",
                source.line(),
                excerpt(source.header()),
                excerpt(source.function_name())
            ));
            replacements.push(match source.plan(&args.planning.options()) {
                Ok(built) if built.stage == args.planning.last_stage() || !built.report.is_valid() => {
                    Replacement::checked(source, &built.plan)
                }
                Ok(built) => Err(Skip::Unsupported(built.reason.unwrap_or_default())),
                Err(why) => Err(Skip::Unsupported(why.reason)),
            });
        }
    }
    let emitted = emit_bound(&module, replacements);
    for (index, why) in &emitted.skipped {
        out.log(format!("note: {}: left as it is: {why}", places[*index]));
        if matches!(why, Skip::Invalid(_)) {
            out.raise(Status::Wrong);
        }
    }
    out.deliver(args.output.as_deref(), &emitted.text)?;
    if emitted.skipped.len() == places.len() { Err("no loop was replaced".into()) } else { Ok(()) }
}

fn final_replacement<'m>(history: PlanHistory<'_, 'm>, fallback: Vf) -> Result<Replacement<'m>, Skip> {
    let mut plans = Vec::new();
    for index in history.final_plans() {
        let bound = history.steps[index].bound.clone()?;
        let vf = Widths::of(&bound.plan, fallback, None).all()[0];
        plans.push((bound, vf));
    }
    let (source, main) = (history.source.ok_or(Skip::NotReached)?, plans.remove(0));
    Replacement::of_dump(source, main, plans.pop())
}
