//! `vplanck equiv`.

use compact_str::CompactString;
use rayon::prelude::*;

use super::args::Equiv;
use super::human::Reporter;
use super::input;
use super::output::{Fatal, Output};
use super::plans::selected_loops;
use super::record::{Counterexample, Kind, Record, Verdict};
use crate::build::{Binder, Loop};
use crate::run::{self, Comparer};
use crate::text::{Dump, Outcome};

const CAVEAT: &str = "This is testing, not proof: it ran seeded inputs, and only those that keep the plan's assumptions, \
                      such as that different pointers do not overlap.\n";

pub(super) fn run(args: &Equiv, out: &mut Output) -> Result<(), Fatal> {
    let (module, mut reporter) = (input::module(&args.file, out)?, Reporter::new(args.format));
    reporter.start_file(input::name(args.plans.as_ref().unwrap_or(&args.file)));
    let (mut next, mut inputs) = (0, 0);
    if let Some(plans) = &args.plans {
        let (dumps, binder) = (input::whole(plans, out)?.dumps, Binder::new(&module));
        let selected: Vec<_> = dumps
            .iter()
            .enumerate()
            .filter(|(_, dump)| args.planning.selects(dump.banner().function.as_deref()))
            .collect();
        let of_one_function = selected.par_chunk_by(|a, b| a.1.banner().function == b.1.banner().function);
        let compared: Vec<_> =
            of_one_function.flat_map_iter(|dumps| compare_dumps(dumps, &binder, args.seed)).collect();
        for ((index, dump), (record, loop_name)) in selected.into_iter().zip(compared) {
            reporter.pass_over(Kind::Plan, index - std::mem::replace(&mut next, index + 1));
            inputs += record.inputs.unwrap_or(0);
            reporter.plan(record, dump, loop_name, out)?;
        }
    } else {
        let loops = selected_loops(&module, &input::name(&args.file), &args.planning, out)?;
        for batch in loops.chunks(64) {
            let records: Vec<_> = batch.par_iter().map(|(_, source)| compare_loop(source, args)).collect();
            for ((index, _), record) in batch.iter().zip(records) {
                reporter.pass_over(Kind::Loop, index - std::mem::replace(&mut next, index + 1));
                inputs += record.inputs.unwrap_or(0);
                reporter.record(record, out)?;
            }
            out.flush()?;
        }
    }
    reporter.finish(&format!("{inputs} inputs were compared. {CAVEAT}"), out)
}

fn with_verdict(record: Record, verdict: run::Verdict) -> Record {
    match verdict {
        run::Verdict::Equivalent { inputs, .. } => {
            Record { verdict: Verdict::Equivalent, inputs: Some(inputs), ..record }
        }
        run::Verdict::Skipped(reason) => Record { verdict: Verdict::Skipped, reason: Some(reason), ..record },
        run::Verdict::Different(run::Counterexample { trip_count, inputs, difference, recipe, lane }) => Record {
            verdict: Verdict::Different,
            counterexample: Some(Counterexample { trip_count, inputs, difference, recipe, lane }),
            ..record
        },
    }
}

/// The verdict is that of the first pass whose plan differs, or else of the last.
fn compare_loop(source: &Loop, args: &Equiv) -> Record {
    let (comparer, mut last) = (Comparer::new(source).seed(args.seed), None);
    let built = source.plan_observed(&args.planning.options(), |pass, plan| {
        if !matches!(last, Some((_, run::Verdict::Different(_)))) {
            last = Some((pass.to_owned(), comparer.compare(plan)));
        }
    });
    match (Record::of_loop(source, &built), last) {
        (record, Some((pass, verdict))) if record.verdict == Verdict::Valid => {
            with_verdict(Record { pass: Some(pass), ..record }, verdict)
        }
        (record, _) => record,
    }
}

fn compare_dumps(dumps: &[(usize, &Dump)], binder: &Binder, seed: u64) -> Vec<(Record, Option<CompactString>)> {
    // A loop's plans follow one another, and share its inputs.
    let mut current: Option<(&Loop, Comparer)> = None;
    let compare = |(_, dump): &(usize, &Dump)| {
        let record = Record::of_dump(dump);
        let mut plan = match dump.read() {
            Outcome::Plan(plan) => plan,
            Outcome::Partial(_, reason) | Outcome::Skipped(reason) => {
                return (with_verdict(record, run::Verdict::Skipped(reason)), None);
            }
            Outcome::Unreadable(error) => return (record.unreadable(error), None),
        };
        let verdict =
            binder.bind(&mut plan, record.function.as_deref()).map_or_else(run::Verdict::Skipped, |binding| {
                let kept = current.take().filter(|(source, _)| std::ptr::eq(*source, binding.source));
                let (_, comparer) =
                    current.insert(kept.unwrap_or_else(|| (binding.source, Comparer::new(binding.source).seed(seed))));
                comparer.compare_bound(&plan, Some(&binding))
            });
        (with_verdict(record, verdict), plan.loop_name())
    };
    dumps.iter().map(compare).collect()
}
