//! `vplanck equiv`.

use std::collections::BTreeMap;
use std::fmt::Write;

use indexmap::IndexSet;

use super::args::{Equiv, Format};
use super::input::{self, Whole, located};
use super::output::{Fatal, Output, count};
use super::plans::{by_function, selected_loops};
use super::record::{Culprit, Kind, Record, Verdict};
use super::sections::{Reach, Section};
use super::summary::Summary;
use super::workers::in_order;
use crate::build::{Binder, Loop, Stage};
use crate::diagnostic::excerpt;
use crate::ir::{Function, Module};
use crate::judge::{Comparer, Evidence, Method, PlanHistory, Refinement, histories};
use crate::lower::Skip;
use crate::text::Dump;

/// What is said of one loop or function.
struct Entry {
    /// One of them, at `verdict`, speaks for the whole.
    records: Vec<Record>,
    verdict: usize,
    is_widened: bool,
    text: String,
}

struct Session<'a> {
    args: &'a Equiv,
    method: Method,
    /// The file that records are about.
    file: String,
    colour: bool,
}

/// A function's last form in a dump.
struct Earlier<'e> {
    module: &'e Module,
    function: &'e Function,
    is_before: bool,
    /// Those that have run since, and have shown only a loop.
    loop_passes: IndexSet<&'e str>,
}

struct Tally {
    summary: Summary,
    has_verdict: bool,
}

pub(super) fn run(args: &Equiv, out: &mut Output) -> Result<(), Fatal> {
    crate::child::catch_interrupts(Some(super::INTERRUPT_GRACE))?;
    let Whole { name, module, dumps: own_dumps, units, sections } = input::whole(&args.file, out)?;
    if !units.is_empty() && args.plans.is_none() {
        let format =
            if args.format == Format::Json { super::args::AuditFormat::Json } else { super::args::AuditFormat::Human };
        let reporter =
            super::audit_report::Reporter::new(format, args.planning.function.as_slice(), &args.comparing.allow);
        return super::audit::replay(&units, &name, reporter, &args.comparing.method(), args.strict, out);
    }
    let module =
        module.ok_or_else(|| format!("{name} holds plans, and the IR that they were made from must come first"))?;
    let second = args.plans.as_ref().map(|path| input::whole(path, out)).transpose()?;
    let mut method = args.comparing.method();
    method.reorders_floats |= crate::text::has_run_that_forces_width(&module.source.text);
    let session =
        Session { args, method, file: second.as_ref().map_or(name, |it| it.name.clone()), colour: out.colour };
    let mut tally = Tally { summary: Summary::default(), has_verdict: false };
    let (noun, scalar) = match &second {
        Some(Whole { module: Some(after), dumps, .. }) if dumps.is_empty() => {
            session.functions(&module, after, &mut tally, out)?;
            ("function", "unchanged")
        }
        None if !sections.is_empty() => {
            session.sections(&sections, &mut tally, out)?;
            ("function", "unchanged")
        }
        None if own_dumps.is_empty() => {
            input::note_lit_test(&module, &session.file, out);
            session.built(&module, &mut tally, out)?;
            ("loop", "never widened")
        }
        _ => {
            session.dumps(&module, second.as_ref().map_or(&own_dumps, |it| &it.dumps), &mut tally, out)?;
            ("loop", "never widened")
        }
    };
    if args.format == Format::Human {
        out.write(&(tally.summary.counts(noun, scalar) + &tally.summary.caveats()))?;
    }
    tally.summary.finish(args.strict, tally.has_verdict, out)
}

impl Session<'_> {
    fn report(&self, entries: Vec<Entry>, tally: &mut Tally, out: &mut Output) -> Result<(), Fatal> {
        let mut records = Vec::new();
        for entry in entries {
            tally.summary.add(&entry.records[entry.verdict].outcome, entry.is_widened);
            tally.has_verdict |= entry.records[entry.verdict].outcome.verdict.is_right();
            records.extend(entry.records);
            if self.args.format == Format::Human {
                out.write(&entry.text)?;
            }
        }
        records.sort_by_key(|record| record.index);
        for mut record in records {
            out.raise(record.outcome.status_allowing(&self.args.comparing.allow));
            if self.args.format == Format::Json {
                record.file.clone_from(&self.file);
                out.write(&record.json()?)?;
            }
        }
        Ok(())
    }

    fn built(&self, module: &Module, tally: &mut Tally, out: &mut Output) -> Result<(), Fatal> {
        let loops = selected_loops(module, &self.file, &self.args.planning, out)?;
        in_order(
            &loops,
            "loops",
            out,
            |(index, source)| self.built_loop(*index, source),
            |entry, out| self.report(vec![entry], tally, out),
        )
    }

    fn built_loop(&self, index: usize, source: &Loop) -> Entry {
        let (options, comparer) = (self.args.planning.options(), Comparer::new(source).method(&self.method));
        let built = source.plan(&options);
        let mut record = Record { index, ..Record::of_loop(source, &built) };
        let mut blamed = String::new();
        if let Some(built) = built.as_ref().ok().filter(|_| record.outcome.verdict == Verdict::Valid) {
            let mut evidence = comparer.judge(&built.plan);
            if evidence.is_different() {
                let mut first_wrong = None;
                let comparer = Comparer::new(source).method(&Method {
                    lead: evidence.input(),
                    prover: None,
                    ..self.method.clone()
                });
                _ = source.plan_observed(&options, |pass, plan| match comparer.judge(plan) {
                    wrong @ Evidence::Counterexample(_) => _ = first_wrong.get_or_insert((pass.to_owned(), wrong)),
                    Evidence::Agreement(_) => first_wrong = None,
                    Evidence::Suspect(..) | Evidence::None(_) => {}
                });
                (record.pass, evidence) =
                    first_wrong.map_or((record.pass.clone(), evidence), |(pass, wrong)| (Some(pass), wrong));
                record.blame = Some(Culprit { pass: record.pass.clone(), last_right_line: None });
            }
            record = record.judged(evidence);
        }
        if matches!(record.outcome.verdict, Verdict::Different | Verdict::Invalid) {
            blamed = format!("\n  pass to blame: `{}`", record.pass.as_deref().unwrap_or_default());
        }
        let stopped = built.as_ref().map_or_else(
            |why| Some(why.to_string()),
            |built| {
                built.reason.as_ref().filter(|_| built.stage != Stage::Vector).map(|why| source.in_source_terms(why))
            },
        );
        let words = match &stopped {
            Some(why) if blamed.is_empty() => format!("never widened: {why}"),
            _ => record.outcome.describe(&blamed),
        };
        let mut text = format!(
            "{}:{}: loop `%{}` in '{}'{}: {words}\n",
            self.file,
            record.line,
            excerpt(source.header()),
            excerpt(source.function_name()),
            record.place
        );
        for assumption in built.iter().flat_map(|built| built.plan.assumptions()) {
            _ = writeln!(text, "  assumes that {}", source.in_source_terms(&assumption.to_string()));
        }
        record.declined.iter().for_each(|declined| _ = writeln!(text, "  {declined}"));
        text += &record.diagnostics.report.render("<built plan>", self.colour);
        Entry { records: vec![record], verdict: 0, is_widened: stopped.is_none(), text }
    }

    fn dumps(&self, module: &Module, dumps: &[Dump], tally: &mut Tally, out: &mut Output) -> Result<(), Fatal> {
        let (binder, groups) = (Binder::new(module), by_function(dumps, &self.args.planning));
        let judge = |group: &Vec<_>| histories(group, &binder).iter().map(|history| self.history(history)).collect();
        in_order(&groups, "functions", out, judge, |entries, out| self.report(entries, tally, out))
    }

    fn history(&self, history: &PlanHistory) -> Entry {
        let (all_evidence, culprit) = history.judge_all(&self.method, self.args.planning.vf);
        let (mut records, mut faults) = (Vec::new(), String::new());
        for (step, evidence) in history.steps.iter().zip(all_evidence) {
            let record =
                Record { index: step.position, diagnostics: step.report.clone().into(), ..Record::of_dump(step.dump) };
            records.push(match (&step.unreadable, step.report.errors().next()) {
                (Some(error), _) => {
                    _ = writeln!(faults, "error: {}", located(&self.file, error));
                    record.unreadable(error.clone())
                }
                (_, Some(fault)) => record.judged(Skip::Invalid(fault.message().into()).into()),
                _ => record.judged(evidence),
            });
        }
        let invalid = history.first_invalid();
        let unchecked = history.final_plans().into_iter().find(|&last| !records[last].outcome.verdict.is_right());
        let culprit = culprit.or(invalid);
        let verdict = culprit.map(|it| it.first_wrong).or(unchecked).unwrap_or(records.len() - 1);
        let mut blame_text = String::new();
        if let Some(culprit) = culprit {
            let blame = history.blame(culprit);
            (records[verdict].blame, blame_text) = (Some(Culprit::from(&blame)), blame.lines(Some(&self.file)));
        }
        faults += &invalid
            .map_or_else(String::new, |it| history.steps[it.first_wrong].report.render(&self.file, self.colour));
        let is_widened = history.is_widened() || culprit.is_some();
        let words = if is_widened { records[verdict].outcome.describe(&blame_text) } else { "never widened".into() };
        let place = match (history.source, &records[verdict].function) {
            (Some(source), _) => {
                format!(
                    "loop `%{}` in '{}'{}",
                    excerpt(source.header()),
                    excerpt(source.function_name()),
                    source.place_in_source()
                )
            }
            (None, Some(function)) => format!("plan in '{}'", excerpt(function)),
            (None, None) => "plan".into(),
        };
        let text = format!("{}:{}: {place}: {words}\n{faults}", self.file, records[verdict].line);
        Entry { records, verdict, is_widened, text }
    }

    fn functions(&self, before: &Module, after: &Module, tally: &mut Tally, out: &mut Output) -> Result<(), Fatal> {
        let functions: Vec<_> =
            before.functions().enumerate().filter(|(_, it)| self.args.planning.selects(Some(it.name()))).collect();
        if before.functions().any(has_vector_loop) && !after.functions().any(has_vectors) {
            out.log(
                "note: only the first file has vector code; the order is BEFORE.ll AFTER.ll, so the two may be swapped",
            );
        }
        let judge = |&(index, function): &(usize, &Function)| self.function(index, (before, function), after, None);
        in_order(&functions, "functions", out, judge, |entry, out| self.report(vec![entry], tally, out))
    }

    /// Each function of an `After` section, beside its last earlier form.
    fn sections(&self, sections: &[Section], tally: &mut Tally, out: &mut Output) -> Result<(), Fatal> {
        let (mut last, mut pairs, mut passed_over) = (BTreeMap::<&str, Earlier>::new(), Vec::new(), 0);
        for Section { is_before, pass, reach, module, .. } in sections {
            let Some(module) = module else {
                if let (Reach::Function(name), Some(pass), false) = (reach, pass, is_before) {
                    last.get_mut(name.as_str()).into_iter().for_each(|it| _ = it.loop_passes.insert(pass.as_str()));
                }
                continue;
            };
            let is_selected = |name: &str| {
                !matches!(reach, Reach::Function(own) if own != name && module.function(own).is_some())
                    && self.args.planning.selects(Some(name))
            };
            for function in module.functions().filter(|function| is_selected(function.name())) {
                let now = Earlier { module, function, is_before: *is_before, loop_passes: IndexSet::new() };
                let Some(earlier) = last.insert(function.name(), now).filter(|_| !is_before) else { continue };
                if !earlier.is_before && crate::audit::is_same_code(&earlier.function.printed(), &function.printed()) {
                    continue;
                }
                if *reach == Reach::Several {
                    passed_over += 1;
                    continue;
                }
                let passes: Vec<_> = earlier.loop_passes.iter().copied().chain(pass.as_deref()).collect();
                pairs.push((pairs.len(), (earlier.module, earlier.function), module, passes.join(" or ")));
            }
        }
        if passed_over > 0 {
            let changes = count(passed_over, "change");
            out.log(format!("note: passes on several functions at once have made {changes}, which are not compared"));
        }
        if pairs.is_empty() {
            return Err(format!(
                "{}: no function has changed between two of its sections; give LLVM `-print-before` too",
                self.file
            )
            .into());
        }
        let judge = |(index, before, after, pass): &(usize, (&Module, &Function), &Module, String)| {
            self.function(*index, *before, after, Some(pass))
        };
        in_order(&pairs, "functions", out, judge, |entry, out| self.report(vec![entry], tally, out))
    }

    fn function(&self, index: usize, (before, old): (&Module, &Function), after: &Module, pass: Option<&str>) -> Entry {
        let new = after.function(old.name());
        let line = new.map_or_else(|| before.line_of(old), |new| after.line_of(new));
        let mut record = Record {
            kind: Kind::Function,
            index,
            line,
            function: Some(old.name().into()),
            pass: pass.map(Into::into),
            ..Record::unjudged()
        };
        let reports = [
            (input::name(&self.args.file), before.check(old)),
            (self.file.clone(), new.map(|new| after.check(new)).unwrap_or_default()),
        ];
        let (mut is_widened, mut faults) = (true, String::new());
        record = match (new, reports.into_iter().find(|(_, report)| !report.is_valid())) {
            (_, Some((file, report))) => {
                faults = report.render(&file, self.colour);
                Record { outcome: Verdict::Invalid.into(), diagnostics: report.into(), ..record }
            }
            (None, _) => record.judged(Skip::Unpaired("the second module does not define it").into()),
            (Some(new), None) => {
                let refinement = Refinement::new((before, old), (after, new));
                is_widened = !refinement.replaced_loops().is_empty()
                    || !crate::audit::is_same_code(&old.printed(), &new.printed());
                let judgement = refinement.judge(&self.method);
                let evidence = judgement.of_function();
                let evidence = if before.is_excerpt || after.is_excerpt { evidence.of_excerpt(old) } else { evidence };
                Record { scope: judgement.is_by_loops.then_some("loops"), ..record.judged(evidence) }
            }
        };
        let text = format!(
            "{}:{line}: function '{}'{}: {}\n{faults}",
            self.file,
            excerpt(old.name()),
            pass.map_or_else(String::new, |pass| format!(", after {pass}")),
            record.outcome.describe("")
        );
        Entry { records: vec![record], verdict: 0, is_widened, text }
    }
}

fn has_vector_loop(function: &Function) -> bool {
    has_vectors(function) && crate::ir::Loops::new(function).cycles.ids().next().is_some()
}

fn has_vectors(function: &Function) -> bool {
    function.inst_ids().any(|id| function[id].operands.iter().any(|operand| operand.ty.length().is_some()))
}
