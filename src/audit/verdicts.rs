//! From what was captured to a verdict on each loop.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::log::{FunctionIr, Unit};
use super::names::is_selected;
use super::remarks::{LoopRemarks, Place};
use crate::build::{Binder, Loop, loops_of_valid};
use crate::diagnostic::Report;
use crate::judge::{Blame, Evidence, Method, PlanHistory, Refinement, histories};
use crate::lower::Skip;
use crate::plan::{Plan, Vf};
use crate::text::{Dump, Outcome};

/// One loop that the vectorizer looked at.
pub(crate) struct Audited {
    pub remarks: LoopRemarks,
    /// The label of its header in the IR.
    pub header: Option<String>,
    /// The user's own line, if the loop was inlined there from a library.
    pub inlined_at: Option<Place>,
    /// Those of its instructions, as the vectorizer got them.
    pub opcodes: String,
    /// `None` if it was left scalar.
    pub evidence: Option<Evidence>,
    /// What the IR alone gave.
    of_ir: Option<Evidence>,
    pub blame: Option<Blame>,
    /// The faults of its first invalid plan.
    pub faults: Report,
    /// Where its plans start in the log.
    pub plan_lines: Vec<usize>,
    /// The compiler crashed while it was at this loop.
    pub has_crashed: bool,
}

impl Audited {
    fn new(remarks: LoopRemarks, evidence: Option<Evidence>) -> Audited {
        Audited {
            remarks,
            header: None,
            inlined_at: None,
            opcodes: String::new(),
            of_ir: None,
            evidence,
            blame: None,
            faults: Report::default(),
            plan_lines: Vec::new(),
            has_crashed: false,
        }
    }

    pub fn is_wrong(&self) -> bool {
        matches!(self.evidence, Some(Evidence::Counterexample(_) | Evidence::None(Skip::Invalid(_))))
    }

    pub fn is_unchecked(&self) -> bool {
        self.evidence.as_ref().is_some_and(Evidence::is_unchecked) && !self.is_wrong()
    }

    fn unchecked(remarks: LoopRemarks, why: impl Into<String>) -> Audited {
        Audited::new(remarks, Some(Skip::Unsupported(why.into()).into()))
    }
}

fn place_of(source: &Loop) -> Option<Place> {
    source.source_place().map(Place::from)
}

/// A remark may spell out a folder that the IR keeps apart from the file's name.
fn is_same_place(remarked: Option<&Place>, own: Option<&Place>) -> bool {
    match (remarked, own) {
        (Some(a), Some(b)) => {
            (a.line, a.column) == (b.line, b.column) && std::path::Path::new(&a.file).ends_with(&b.file)
        }
        _ => remarked == own,
    }
}

struct Judge<'u> {
    unit: &'u Unit,
    method: Method,
}

/// All that a unit has on one function.
#[derive(Default)]
struct Records<'u> {
    ir: Vec<&'u FunctionIr>,
    loops: Vec<LoopRemarks>,
    /// Each with its position in the unit.
    dumps: Vec<(usize, &'u Dump)>,
    earlier: Vec<&'u Audited>,
}

/// In the order of the source, for the `functions` that the user has named or else for all.
///
/// IR that `earlier` has a verdict on is not compared again.
pub(crate) fn judge(unit: &Unit, method: &Method, functions: &[String], earlier: &[Audited]) -> Vec<Audited> {
    let judge = Judge {
        unit,
        method: Method { reorders_floats: method.reorders_floats || unit.origin.reorders_floats, ..method.clone() },
    };
    let mut records = BTreeMap::<Option<&str>, Records>::new();
    for ir in unit.functions.iter().filter(|ir| ir.is_of_loops()) {
        records.entry(Some(&ir.function)).or_default().ir.push(ir);
    }
    for remarks in &unit.loops {
        records.entry(remarks.function.as_deref()).or_default().loops.push(remarks.clone());
    }
    for (position, dump) in unit.dumps.iter().enumerate() {
        records.entry(dump.banner().function.as_deref()).or_default().dumps.push((position, dump));
    }
    for audited in earlier {
        records.entry(audited.remarks.function.as_deref()).or_default().earlier.push(audited);
    }
    let named = records.iter().filter_map(|(name, records)| Some(((*name)?, records)));
    let selected: Vec<_> = named.filter(|(name, _)| is_selected(name, functions)).collect();
    let mut all: Vec<_> = selected.into_par_iter().flat_map_iter(|(_, it)| judge.function(it)).collect();
    // Remarks that name no function are matched by their place alone.
    let mut unclaimed: Vec<_> = all.iter().map(|it| it.remarks.source.clone()).collect();
    for remarks in unit.loops.iter().filter(|it| it.function.is_none() && functions.is_empty()) {
        match (&remarks.factors, unclaimed.iter().position(|place| *place == remarks.source)) {
            (None, _) => all.push(Audited::new(remarks.clone(), None)),
            (Some(_), Some(claimed)) => _ = unclaimed.swap_remove(claimed),
            (Some(_), None) => all.push(Audited::unchecked(remarks.clone(), "LLVM's remark matches no loop of the IR")),
        }
    }
    all.sort_by(|a, b| a.remarks.source.cmp(&b.remarks.source));
    all
}

/// What `take` gives for each loop that has plans, with its function's symbol.
fn of_histories<T>(unit: &Unit, mut take: impl FnMut(&str, &Loop, &PlanHistory) -> Vec<T>) -> Vec<T> {
    let mut dumps = BTreeMap::<Option<&str>, Vec<(usize, &Dump)>>::new();
    for (position, dump) in unit.dumps.iter().enumerate() {
        dumps.entry(dump.banner().function.as_deref()).or_default().push((position, dump));
    }
    let mut all = Vec::new();
    for ir in unit.functions.iter().filter(|ir| ir.is_of_loops()) {
        let (Ok(module), Some(dumps)) = (ir.before.module(), dumps.remove(&Some(ir.function.as_str()))) else {
            continue;
        };
        let binder = Binder::new(&module);
        for history in histories(&dumps, &binder) {
            all.extend(history.source.into_iter().flat_map(|source| take(&ir.function, source, &history)));
        }
    }
    all
}

/// For each loop that has plans: its function and its place, and the line of its last plan. An epilogue's is another.
pub(crate) fn final_plan_lines(unit: &Unit) -> Vec<(String, usize)> {
    of_histories(unit, |function, source, history| {
        let name = place_of(source).map_or(source.header().into(), |place| format!("{}:{}", place.line, place.column));
        let lines = history.final_plans().into_iter().map(|last| history.steps[last].dump.line());
        lines.map(|line| (format!("{} {name}", super::names::lasting(function)), line)).collect()
    })
}

/// Each plan that breaks a rule once it has the types of its IR, with those types and its line.
pub(crate) fn invalid_plans(unit: &Unit) -> Vec<(usize, Plan)> {
    of_histories(unit, |_, source, history| {
        let bound = |dump: &Dump| {
            let mut plan = dump.plan().ok()?;
            source.bind(&mut plan);
            Some((dump.line(), plan))
        };
        history.steps.iter().filter(|step| !step.report.is_valid()).filter_map(|step| bound(step.dump)).collect()
    })
}

impl Judge<'_> {
    fn function(&self, records: &Records) -> Vec<Audited> {
        let (dumps, mut remarked) = (&records.dumps, records.loops.clone());
        let mut all = Vec::new();
        let mut why = if records.ir.is_empty() {
            "the compiler did not print its IR".to_owned()
        } else {
            "LLVM's remark matches no loop of the IR".to_owned()
        };
        for ir in records.ir.iter().filter(|_| !crate::child::is_interrupted()) {
            match self.function_ir(ir, records, &mut remarked) {
                Ok(audited) => all.extend(audited),
                Err(reason) => why = reason,
            }
        }
        if all.iter().all(|it| it.faults.is_valid()) {
            all.extend(dumps.iter().find_map(|(_, dump)| invalid(dump)));
        }
        let left = |remarks: LoopRemarks| match remarks.factors {
            Some(_) => Audited::unchecked(remarks, &why),
            None => Audited::new(remarks, None),
        };
        all.extend(remarked.into_iter().map(left));
        all
    }

    /// Takes the remarks of the loops that it finds out of `remarked`.
    fn function_ir(
        &self,
        ir: &FunctionIr,
        records: &Records,
        remarked: &mut Vec<LoopRemarks>,
    ) -> Result<Vec<Audited>, String> {
        let name = &ir.function;
        let before = ir.before.module()?;
        let after = ir.after.as_ref().map(|after| after.module()).transpose()?;
        let binder = Binder::new(&before);
        let histories = histories(&records.dumps, &binder);
        let sides =
            before.functions().next().zip(after.as_ref().and_then(|after| Some((after, after.functions().next()?))));
        let Some((old, new)) = sides else {
            let mut all: Vec<_> = histories.iter().filter_map(|history| self.cut_short(name, history)).collect();
            all.last_mut().into_iter().for_each(|last| last.has_crashed = true);
            return Ok(all);
        };
        let (refinement, loops) = (Refinement::new((&before, old), new), loops_of_valid(&before, old));
        let is_changed = |source: &&Loop| refinement.replaced_loops().contains(&source.header_block());
        let history_of =
            |source: &Loop| histories.iter().position(|it| it.source.is_some_and(|it| it.header() == source.header()));
        // Remarks come in the order in which LLVM takes the loops.
        let mut changed: Vec<_> = loops.iter().filter(is_changed).collect();
        changed.sort_by_key(|source| history_of(source));
        let claimed = self.claim(name, &changed, remarked);
        let judgement = std::cell::LazyCell::new(|| refinement.judge(&self.method));
        let audit = |(source, remarks): (&Loop, LoopRemarks)| {
            // A function that passes the vectorizer twice may have two loops of one name.
            let earlier = records.earlier.iter().find(|it| it.header.as_deref() == Some(source.header()));
            let known = earlier.filter(|_| records.ir.len() == 1).and_then(|it| it.of_ir.clone());
            let evidence = known.unwrap_or_else(|| judgement.of_loop(source.header_block()));
            let mut audited = Audited::new(remarks, Some(evidence.clone()));
            audited.of_ir = Some(evidence);
            audited.opcodes = source.insts().map(|id| source.function()[id].opcode.to_string()).collect();
            audited.inlined_at = source.source_place().and_then(|place| self.unit.origin.users_call(&before, &place));
            audited.header = Some(source.header().into());
            if let Some(history) = history_of(source) {
                self.consult(&histories[history], &mut audited);
            }
            audited
        };
        let mut all: Vec<_> = claimed.into_iter().map(audit).collect();
        // LLVM may have dropped the vector loop again. Whatever it has left is in some step of the function.
        if records.ir.len() == 1 {
            let claimed = remarked.extract_if(.., |it| it.factors.is_some());
            all.extend(claimed.map(|remarks| Audited::new(remarks, Some(judgement.of_function()))));
        }
        // A loop that was left scalar may have plans, which LLVM found too costly.
        for source in loops.iter().filter(|source| !is_changed(source)) {
            let is_own =
                |it: &LoopRemarks| it.factors.is_none() && is_same_place(it.source.as_ref(), place_of(source).as_ref());
            if let Some((history, at)) =
                history_of(source).and_then(|history| Some((history, remarked.iter().position(is_own)?)))
            {
                let plan_lines = histories[history].steps.iter().map(|step| step.dump.line()).collect();
                all.push(Audited { plan_lines, ..Audited::new(remarked.remove(at), None) });
            }
        }
        Ok(all)
    }

    /// Each changed loop with what LLVM says of it.
    fn claim<'l, 'm>(
        &self,
        name: &str,
        changed: &[&'l Loop<'m>],
        remarked: &mut Vec<LoopRemarks>,
    ) -> Vec<(&'l Loop<'m>, LoopRemarks)> {
        let (mut claimed, mut others) = (Vec::new(), Vec::new());
        for &source in changed {
            let place = place_of(source);
            let fits = |remarks: &LoopRemarks| {
                remarks.factors.is_some() && is_same_place(remarks.source.as_ref(), place.as_ref())
            };
            match remarked.iter().position(fits) {
                Some(at) => claimed.push((source, remarked.remove(at))),
                None => others.push((source, self.unit.loops.iter().find(|it| it.function.is_none() && fits(it)))),
            }
        }
        for (source, nameless) in others {
            let remarks = match (nameless, remarked.iter().position(|it| it.factors.is_some())) {
                (Some(nameless), _) => nameless.clone(),
                (None, Some(at)) => remarked.remove(at),
                (None, None) => LoopRemarks { source: place_of(source), ..LoopRemarks::default() },
            };
            claimed.push((source, LoopRemarks { function: Some(name.into()), ..remarks }));
        }
        claimed
    }

    /// The plans are verified, and name the pass where the IR differs. They never stand in for the IR.
    fn consult(&self, history: &PlanHistory, audited: &mut Audited) {
        audited.plan_lines = history.steps.iter().map(|step| step.dump.line()).collect();
        if let Some(culprit) = history.first_invalid() {
            audited.faults = history.steps[culprit.first_wrong].report.clone();
            audited.blame = Some(history.blame(culprit));
        }
        let Some(input) = audited.evidence.as_ref().and_then(Evidence::input) else {
            if let Some(fault) = audited.faults.errors().next() {
                audited.evidence = Some(Skip::Invalid(fault.message().into()).into());
            }
            return;
        };
        let method = Method { lead: Some(input), prover: None, ..self.method.clone() };
        let (all_evidence, culprit) = history.judge_all(&method, Vf::fixed(4));
        let ends_right = history.final_plans().into_iter().all(|last| all_evidence[last].is_same());
        audited.blame = culprit.map(|culprit| history.blame(culprit)).or(ends_right.then(Blame::of_execution));
        if let (Some(blame), Some(Evidence::Counterexample(finding))) =
            (&mut audited.blame, culprit.map(|it| &all_evidence[it.first_wrong]))
        {
            blame.recipe.clone_from(&finding.example.recipe);
        }
    }

    /// A loop of the function in which the compiler crashed.
    fn cut_short(&self, name: &str, history: &PlanHistory) -> Option<Audited> {
        let source = history.source?;
        let remarks = LoopRemarks { function: Some(name.into()), source: place_of(source), ..LoopRemarks::default() };
        let mut audited = Audited::unchecked(remarks, "the compiler crashed before the function left the vectorizer");
        audited.header = Some(source.header().into());
        self.consult(history, &mut audited);
        Some(audited)
    }
}

/// A plan that breaks a rule, and whose loop is not known.
fn invalid(dump: &Dump) -> Option<Audited> {
    let remarks = LoopRemarks { function: dump.banner().function.clone(), ..LoopRemarks::default() };
    let Outcome::Plan(plan) = dump.read() else { return None };
    let faults = crate::verify(&plan);
    let evidence = Skip::Invalid(faults.errors().next()?.message().into()).into();
    let (blame, plan_lines) = (Some(Blame::new(dump, None, false)), vec![dump.line()]);
    Some(Audited { faults, blame, plan_lines, ..Audited::new(remarks, Some(evidence)) })
}
