//! Gives a finding in LLVM the pass to blame, and its cause.

use super::finding::Finding;
use super::flags::{self, name_of};
use super::optimizer::{Optimizer, Stopped, Subject};
use crate::audit::passes::{self, LOOP_VECTORIZE};
use crate::audit::{Audited, AuditedUnit};
use crate::build::Binder;
use crate::interpret::Visibility;
use crate::ir::Module;
use crate::judge::{Evidence, Method};
use crate::lower::Skip;
use crate::plan::Plan;
use crate::reduce::Symptom;
use crate::text::{Diff, Dump};

/// What is wrong with an audited loop.
pub(crate) fn symptom_of(audited: &Audited) -> Option<Symptom> {
    match audited.evidence.as_ref()? {
        Evidence::Counterexample(_) => Some(Symptom::Different(Visibility::All)),
        Evidence::None(Skip::Invalid(_)) => audited.faults.errors().next().map(|it| Symptom::Invalid(it.rule().id())),
        _ => None,
    }
}

/// The plan that LLVM has chosen, before it is unrolled and its recipes are taken apart. It has the types of `ir`.
fn chosen_plan(ir: &str, dumps: &[Dump]) -> Option<Plan> {
    let plans: Vec<_> = dumps.iter().filter_map(|dump| dump.plan().ok()).collect();
    let executed = plans.iter().find(|plan| plan.uf().is_some()).or(plans.last())?;
    let is_earlier_form = |plan: &&Plan| plan.uf().is_none() && executed.vfs().iter().all(|vf| plan.vfs().contains(vf));
    let mut plan = plans.iter().rfind(is_earlier_form).unwrap_or(executed).clone();
    let module: Module = ir.parse().ok()?;
    if let Ok(source) = Binder::new(&module).find(&plan, None) {
        source.bind(&mut plan);
    }
    Some(plan)
}

impl Finding {
    /// `ir` is what that pass was given.
    fn blame_pass(&mut self, pass: &str, ir: &str) {
        (self.blame, self.pass, self.cause.place) = (format!("`{pass}`"), Some(pass.into()), Some(pass.into()));
        if let (Symptom::Different(_), Ok(module)) = (&self.cause.symptom, ir.parse::<Module>()) {
            module.functions().for_each(|function| self.cause.note_instructions(function));
        }
    }

    /// Says whether the audit has a wrong loop.
    fn blame_loop(&mut self, AuditedUnit { unit, loops, .. }: &AuditedUnit) -> bool {
        let Some(audited) = loops.iter().find(|it| symptom_of(it).is_some()) else { return false };
        self.fault = audited.faults.to_string();
        if let Some(Evidence::Counterexample(found)) = &audited.evidence {
            self.example.get_or_insert(found.example.clone());
            self.cause.effect.get_or_insert(found.effect);
        }
        self.blame = format!("`{LOOP_VECTORIZE}`");
        let plan = |dump: Option<&Dump>| dump?.plan().ok();
        if let Some(blame) = &audited.blame {
            if let Some((right, wrong)) = plan(blame.last_right.as_ref()).zip(plan(blame.first_wrong.as_ref())) {
                self.diff = Diff::new(&right, &wrong).to_string();
                self.cause.is_certain = true;
            }
            self.cause.place.clone_from(&blame.pass);
            self.pass.clone_from(&blame.pass);
            self.blame = blame.words.clone().unwrap_or(self.blame.clone());
        }
        let given = unit.functions.iter().find(|it| it.is_of_loops());
        if let (Symptom::Different(_), Some(plan)) =
            (&self.cause.symptom, given.and_then(|it| chosen_plan(&it.before.text(), &unit.dumps)))
        {
            self.cause.note_recipes(&plan);
        }
        true
    }

    /// Says whether the audit has a wrong change.
    fn blame_change(&mut self, AuditedUnit { unit, changes, .. }: &AuditedUnit) -> bool {
        let first = changes.iter().filter(|it| it.evidence.is_different()).min_by_key(|it| it.position);
        let Some(change) = first else { return false };
        self.blame_pass(&change.pass, &unit.functions[change.position].before.text());
        self.diff.clone_from(&change.instructions);
        true
    }
}

impl Optimizer {
    /// Why it crashes on `ir`, or makes IR of it that is not valid.
    fn crash(&self, ir: &str) -> Option<String> {
        match self.run(ir) {
            Ok(after) => {
                let after = after.parse::<Module>().ok()?;
                let fault = after.functions().find_map(|it| after.check(it).errors().next().cloned())?;
                Some(format!("the compiler's output breaks `{}`\n{}", fault.rule().id(), fault.message()))
            }
            Err(crashed @ Stopped::Crashed(_)) => Some(crashed.to_string()),
            Err(Stopped::Refused(_)) => None,
        }
    }

    pub(super) fn blame(&self, finding: &mut Finding) {
        if !self.is_clang() {
            let names = self.flags.iter().map(|flag| name_of(flag));
            finding.cause.flags = names.filter(|name| flags::is_unusual(name)).map(String::from).collect();
        }
        // An audit verifies only the plans of loops that are vectorized in the end.
        if let Symptom::Invalid(_) = finding.cause.symptom
            && let Some(broken) =
                self.changes_of_plans(std::slice::from_ref(&finding.ir)).pop().and_then(|it| it.broken)
        {
            finding.blame = format!("`{}`", broken.pass.as_deref().unwrap_or_default());
            (finding.fault, finding.diff) = (broken.report, broken.diff);
            (finding.cause.place, finding.pass) = (broken.pass.clone(), broken.pass);
            return;
        }
        // A plan that is wrong but seems right would put the blame on a later pass.
        let Method { inputs, steps, .. } = Method::default();
        let (method, ir) = (
            Method {
                inputs,
                steps,
                lead: finding.input.clone(),
                only_runs: false,
                visibility: Visibility::All,
                ..self.method()
            },
            finding.ir.clone(),
        );
        let suspects = match self.subject {
            Subject::Pass(pass) => vec![pass],
            Subject::Pipeline => passes::DEFAULT.into(),
        };
        if let Subject::Pass(pass) = self.subject
            && pass != LOOP_VECTORIZE
        {
            finding.blame_pass(pass.name, &ir);
        }
        let Some(audit) = self.audit(&ir, suspects, method.clone()) else { return };
        if let Some(crash) = self.crash(&ir) {
            return blame_crash(finding, crash, &audit);
        }
        if !finding.blame_loop(&audit) && !finding.blame_change(&audit) && self.subject == Subject::Pipeline {
            let others = passes::all().filter(|&pass| pass != LOOP_VECTORIZE).collect();
            if !self.audit(&ir, others, method).is_some_and(|audit| finding.blame_change(&audit))
                && let Some(Evidence::None(why)) = audit.loops.iter().find_map(|it| it.evidence.as_ref())
            {
                finding.blame = format!("perhaps `{LOOP_VECTORIZE}`, whose own result is unchecked: {why}");
            }
        }
    }
}

fn blame_crash(finding: &mut Finding, crash: String, AuditedUnit { unit, .. }: &AuditedUnit) {
    let unfinished = unit.functions.iter().find(|it| it.after.is_none() && !it.is_of_loops());
    let last_plan = unit.dumps.last().map(|dump| dump.banner().when());
    match (unfinished, &last_plan) {
        (Some(given), _) => finding.blame_pass(&given.pass, ""),
        (None, Some(last)) => finding.blame = format!("what ran after the last plan, which is the one {last}"),
        (None, None) => {}
    }
    let place = finding.pass.clone().or(last_plan).unwrap_or_default();
    finding.cause.place = Some(format!("{} {place}", crash.lines().next().unwrap_or_default()));
    finding.fault = crash;
}
