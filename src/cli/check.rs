//! `vplanck check`.

use std::hint::black_box;
use std::time::Instant;

use rayon::prelude::*;

use super::args::Check;
use super::human::Reporter;
use super::input::{self, Piece};
use super::output::{Fatal, Output};
use super::record::{Kind, Record, Verdict};
use crate::build::{Binder, Options, loops_of_valid};
use crate::diagnostic::{Report, Rule};
use crate::ir::{Function, Module, Unreadable};
use crate::plan::Plan;
use crate::text::{Dump, Outcome, Outline};
use crate::verify::verify;

struct Checker<'a> {
    args: &'a Check,
    options: Options,
    binder: Option<Binder<'a>>,
}

pub(super) fn run(args: &Check, out: &mut Output) -> Result<(), Fatal> {
    if args.timings {
        // A second thread would disturb the times.
        _ = rayon::ThreadPoolBuilder::new().num_threads(1).build_global();
    }
    let module = args.ir.as_ref().map(|path| input::module(path, out)).transpose()?;
    let checker = Checker { args, options: args.planning.options(), binder: module.as_ref().map(Binder::new) };
    let mut reporter = Reporter::new(args.format);
    for path in &args.files {
        reporter.start_file(input::name(path));
        let read = input::stream(path, out, |piece, out| match piece {
            Piece::Plans(dumps) => checker.dumps(&dumps, &mut reporter, out),
            Piece::Audit(units) => units.iter().try_for_each(|unit| checker.audited(unit, &mut reporter, out)),
            Piece::Sections(sections) => {
                let mut modules = sections.into_iter().filter_map(|it| Some((it.module?, it.errors)));
                modules.try_for_each(|(module, errors)| checker.module(&module, errors, &[], &mut reporter, out))
            }
            Piece::Ir(module, errors, dumps) => {
                if dumps.is_empty() {
                    input::note_lit_test(&module, &input::name(path), out);
                }
                let result = checker.module(&module, errors, &dumps, &mut reporter, out);
                // Freeing a large module takes a while, and the process may be about to end.
                std::thread::spawn(|| drop(module));
                result
            }
        })?;
        read.unwrap_or_else(|problem| out.complain(problem));
    }
    reporter.finish(out)
}

/// The best of five batches, in nanoseconds for each call, as `capture-vplans --time` measures LLVM's verifier.
fn time_verifier(plan: &Plan) -> u64 {
    const BATCH_NS: u128 = 200_000;
    let batch = |calls: u128| {
        let start = Instant::now();
        (0..calls).for_each(|_| _ = black_box(verify(black_box(plan))));
        start.elapsed().as_nanos() / calls
    };
    let calls = 1 + BATCH_NS / (batch(1) + 1);
    (0..5).map(|_| batch(calls) as u64).min().unwrap_or(0)
}

impl Checker<'_> {
    fn levelled(&self, mut report: Report) -> Report {
        report.retain(|diagnostic| {
            !self.args.allow.contains(&diagnostic.rule()) || self.args.deny.contains(&diagnostic.rule())
        });
        self.args.deny.iter().for_each(|&rule| report.deny(rule));
        report
    }

    fn dumps(&self, dumps: &[Dump], reporter: &mut Reporter, out: &mut Output) -> Result<(), Fatal> {
        let is_selected = |dump: &Dump| self.args.planning.selects(dump.banner().function.as_deref());
        let checked: Vec<_> = dumps.par_iter().map(|dump| is_selected(dump).then(|| self.dump(dump))).collect();
        dumps.iter().zip(checked).try_for_each(|(dump, checked)| match checked {
            Some((record, outline)) => reporter.plan(record, dump, outline, out),
            None => {
                reporter.pass_over(Kind::Plan, 1);
                Ok(())
            }
        })
    }

    /// The functions that left a pass, and then the plans, each with its function's IR where the log has that.
    fn audited(&self, unit: &crate::audit::log::Unit, reporter: &mut Reporter, out: &mut Output) -> Result<(), Fatal> {
        for ir in unit.functions.iter().filter(|it| self.args.planning.selects(Some(&it.function))) {
            let Some(after) = &ir.after else { continue };
            let pass = (!ir.is_of_loops()).then(|| ir.pass.clone());
            let record = Record { line: after.line, function: Some(ir.function.clone()), pass, ..Record::unjudged() };
            // Blank lines keep each fault at its line of the log.
            let record = match ("\n".repeat(after.line) + &after.text()).parse::<Module>() {
                Ok(module) => {
                    let report =
                        self.levelled(module.functions().next().map(|it| module.check(it)).unwrap_or_default());
                    Record { outcome: Verdict::of(&report).into(), diagnostics: report.into(), ..record }
                }
                Err(error) => record.unreadable(error),
            };
            reporter.record(record, out)?;
        }
        for dumps in unit.dumps.chunk_by(|a, b| a.banner().function == b.banner().function) {
            let ir = unit
                .functions
                .iter()
                .find(|it| it.is_of_loops() && Some(&it.function) == dumps[0].banner().function.as_ref());
            let module = ir.and_then(|ir| ir.before.text().parse::<Module>().ok());
            let checker = Checker {
                args: self.args,
                options: self.args.planning.options(),
                binder: module.as_ref().map(Binder::new),
            };
            checker.dumps(dumps, reporter, out)?;
        }
        Ok(())
    }

    fn dump(&self, dump: &Dump) -> (Record, Option<Outline>) {
        let _span = tracing::debug_span!("plan", line = dump.line()).entered();
        let record = Record::of_dump(dump);
        let (mut plan, doubt) = match dump.read() {
            Outcome::Plan(plan) => (plan, None),
            Outcome::Partial(plan, doubt) => (plan, Some(doubt)),
            Outcome::Skipped(reason) => {
                return (
                    Record { outcome: super::record::Outcome::new(Verdict::Skipped, Some(reason)), ..record },
                    None,
                );
            }
            Outcome::Unreadable(error) => return (record.unreadable(error), None),
        };
        let report = self.levelled(match &self.binder {
            Some(binder) => binder.verify(&mut plan, record.function.as_deref()),
            None => verify(&plan),
        });
        let reason = doubt.filter(|_| report.is_valid());
        let verdict = if reason.is_some() { Verdict::Skipped } else { Verdict::of(&report) };
        let verify_ns = self.args.timings.then(|| time_verifier(&plan));
        (
            Record {
                outcome: super::record::Outcome::new(verdict, reason),
                verify_ns,
                diagnostics: report.into(),
                ..record
            },
            Some(Outline::of(&plan)),
        )
    }

    fn module(
        &self,
        module: &Module,
        errors: Vec<Unreadable>,
        mut dumps: &[Dump],
        reporter: &mut Reporter,
        out: &mut Output,
    ) -> Result<(), Fatal> {
        let functions: Vec<_> = module.functions().collect();
        let mut records: Vec<_> =
            functions.par_iter().flat_map_iter(|function| self.function(module, function)).collect();
        for Unreadable { line, function, error } in errors {
            match function {
                Some(_) => records.push(Record { line, function, ..Record::unjudged() }.unreadable(error)),
                None => reporter.stray(&error, out),
            }
        }
        records.sort_by_key(|record| record.line);
        for record in records {
            let earlier = dumps.split_off(..dumps.partition_point(|dump| dump.line() < record.line));
            self.dumps(earlier.unwrap_or_default(), reporter, out)?;
            if self.args.planning.selects(record.function.as_deref()) {
                reporter.record(record, out)?;
            } else {
                reporter.pass_over(record.kind, 1);
            }
        }
        self.dumps(dumps, reporter, out)
    }

    fn function(&self, module: &Module, function: &Function) -> Vec<Record> {
        let report = if self.args.deny.contains(&Rule::BLOCK_ORDER) {
            module.check_with_block_order(function)
        } else {
            module.check(function)
        };
        // Nothing is planned from broken IR, whatever is allowed.
        let loops = if report.errors().all(|error| error.rule() == Rule::BLOCK_ORDER) {
            loops_of_valid(module, function)
        } else {
            Vec::new()
        };
        let report = self.levelled(report);
        let (line, name) = (module.line_of(function), Some(function.name().into()));
        let mut records = vec![Record {
            line,
            function: name,
            outcome: Verdict::of(&report).into(),
            diagnostics: report.into(),
            ..Record::unjudged()
        }];
        records.par_extend(loops.par_iter().map(|source| {
            if !self.args.planning.selects(Some(function.name())) {
                return Record { kind: Kind::Loop, line: source.line(), ..Record::unjudged() };
            }
            let mut built = source.plan(&self.options);
            built.iter_mut().for_each(|built| built.report = self.levelled(std::mem::take(&mut built.report)));
            let verify_ns = built.as_ref().ok().filter(|_| self.args.timings).map(|built| time_verifier(&built.plan));
            Record { verify_ns, ..Record::of_loop(source, &built) }
        }));
        records
    }
}
