//! LLVM's vectorizer as something to hunt, and to shrink for.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::flags::{self, TARGET, name_of};
use super::link::{link, suffix};
use super::opt::{Opt, Side, Stopped};
use super::patterns::Patterns;
use super::reach::Changes;
use super::sources::without_target;
use super::witness::Witness;
use super::{Finding, LoopStatus, Tried, Vectorizer};
use crate::audit::passes::{LOOP_VECTORIZE, Pass};
use crate::audit::{Audited, AuditedUnit, Entities};
use crate::build::Binder;
use crate::child;
use crate::interpret::Visibility;
use crate::ir::Module;
use crate::judge::{Evidence, Method, Refinement};
use crate::lower::Skip;
use crate::plan::Plan;
use crate::reduce::{Case, Setup, Symptom};
use crate::text::{Diff, Dump};

/// All that clang does at `-O2` before it vectorizes, and nothing after.
const SIMPLIFY: &str = "-passes=thinlto-pre-link<O2>";

/// Each crash costs several runs, so a batch with more is given up.
const MOST_CRASHES_OF_BATCH: usize = 2;

/// What is wrong with an audited loop.
pub(crate) fn symptom_of(audited: &Audited) -> Option<Symptom> {
    match audited.evidence.as_ref()? {
        Evidence::Counterexample(_) => Some(Symptom::Different(Visibility::All)),
        Evidence::None(Skip::Invalid(_)) => audited.faults.errors().next().map(|it| Symptom::Invalid(it.rule().id())),
        _ => None,
    }
}

fn compare(pass: Pass, before: Side, after: Side, method: &Method) -> LoopStatus {
    if !after.0.check(after.1).is_valid() {
        return LoopStatus::Wrong(Symptom::Crash);
    }
    let refinement = Refinement::new(before, after);
    if pass == LOOP_VECTORIZE && refinement.replaced_loops().is_empty() {
        return LoopStatus::Scalar;
    }
    match refinement.judge(method).of_function() {
        Evidence::Counterexample(_) => LoopStatus::Wrong(Symptom::Different(method.visibility)),
        Evidence::Agreement(_) => LoopStatus::Right,
        unchecked => {
            tracing::info!("unchecked: {}", crate::judge::Verdict::from(unchecked));
            LoopStatus::Unchecked
        }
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

impl Opt {
    /// Shrinks a function that an audit has found wrong.
    pub fn reduce(self, ir: &str, symptom: Symptom) -> Result<Finding, String> {
        if !self.shows(ir, &symptom) {
            let why = self.run(ir).map_or_else(|why| why.to_string(), |_| "the fault does not show".into());
            return Err(format!("with `{}`, {why}", self.command_line()));
        }
        let mut case = Case { ir: ir.to_owned(), setup: self, symptom };
        case.shrink(&child::is_interrupted);
        Ok(case.setup.examine(&case))
    }

    /// The user's flags, and then these.
    fn with_choices(&self, chosen: Vec<String>) -> Opt {
        let mut flags = [self.common.flags.clone(), chosen].concat();
        // With no target to ask, LLVM would take no vectors.
        if !flags.iter().any(|flag| ["mtriple", "force-vector-width"].contains(&name_of(flag))) {
            flags.push("-force-vector-width=4".into());
        }
        self.with_flags(flags)
    }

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

    /// Gives `finding` the pass to blame, and its cause.
    fn blame(&self, finding: &mut Finding, symptom: &Symptom) {
        let names = self.flags.iter().map(|flag| name_of(flag));
        finding.cause.flags = names.filter(|name| flags::is_unusual(name)).map(String::from).collect();
        if self.common.pass != LOOP_VECTORIZE {
            let pass = self.common.pass;
            (finding.blame, finding.pass, finding.cause.place) =
                (format!("`{pass}`"), Some(pass.to_string()), Some(pass.to_string()));
            finding.fault = self.crash(&finding.ir).unwrap_or_default();
            return;
        }
        // An audit verifies only the plans of loops that are vectorized in the end.
        if let Symptom::Invalid(_) = symptom
            && let Some(broken) = self.changes(self, std::slice::from_ref(&finding.ir)).pop().and_then(|it| it.broken)
        {
            finding.blame = format!("`{}`", broken.pass.as_deref().unwrap_or_default());
            (finding.fault, finding.diff) = (broken.report, broken.diff);
            (finding.cause.place, finding.pass) = (broken.pass.clone(), broken.pass);
            return;
        }
        // A plan that is wrong but seems right would put the blame on a later pass.
        let Method { inputs, steps, .. } = Method::default();
        let audit = self.audit(&finding.ir, Method { inputs, steps, ..self.method() });
        let (dumps, loops) = audit.map(|AuditedUnit { unit, loops, .. }| (unit.dumps, loops)).unwrap_or_default();
        if let Some(crash) = self.crash(&finding.ir) {
            let last = dumps.last().map(|dump| dump.banner().when());
            finding.cause.place =
                Some(format!("{} {}", crash.lines().next().unwrap_or_default(), last.clone().unwrap_or_default()));
            finding.blame = last
                .map_or(finding.blame.clone(), |last| format!("what ran after the last plan, which is the one {last}"));
            finding.fault = crash;
            return;
        }
        let Some(audited) = loops.iter().find(|it| symptom_of(it).is_some()) else { return };
        finding.fault = audited.faults.to_string();
        if let Some(Evidence::Counterexample(found)) = &audited.evidence {
            finding.example.get_or_insert(found.example.clone());
            finding.cause.effect.get_or_insert(found.effect);
        }
        let plan = |dump: Option<&Dump>| dump?.plan().ok();
        if let Some(blame) = &audited.blame {
            if let Some((right, wrong)) = plan(blame.last_right.as_ref()).zip(plan(blame.first_wrong.as_ref())) {
                finding.diff = Diff::new(&right, &wrong).to_string();
                finding.cause.is_certain = true;
            }
            finding.cause.place.clone_from(&blame.pass);
            finding.pass.clone_from(&blame.pass);
            finding.blame = blame.words.clone().unwrap_or(finding.blame.clone());
        }
        if let (Symptom::Different(_), Some(plan)) = (symptom, chosen_plan(&finding.ir, &dumps)) {
            finding.cause.note_recipes(&plan);
        }
    }
}

impl Setup for Opt {
    fn simpler(&self) -> Vec<Opt> {
        flags::simpler(&self.flags).into_iter().map(|flags| self.with_flags(flags)).collect()
    }

    fn first_showing(&self, modules: &[String], symptom: &Symptom) -> Option<usize> {
        let method = match *symptom {
            // Plans take long to print, so a few are asked for at a time.
            Symptom::Invalid(rule) => {
                let mut all = modules.chunks(6).flat_map(|few| self.changes(self, few));
                return all.position(|it| it.broken.is_some_and(|broken| broken.rule == rule));
            }
            Symptom::Different(visibility) => Some(Method { visibility, ..self.method() }),
            Symptom::Crash => None,
        };
        let mut found = None;
        _ = self.run_all(modules, 0, &mut |position, result| {
            let shows = match (result, &method) {
                (Ok((before, after)), Some(method)) => {
                    compare(self.common.pass, before, after, method) == LoopStatus::Wrong(symptom.clone())
                }
                (Ok((_, after)), None) => !after.0.check(after.1).is_valid(),
                (Err(why), _) => method.is_none() && matches!(why, Stopped::Crashed(_)),
            };
            found = shows.then_some(position);
            if shows { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}

impl Vectorizer for Opt {
    type Setup = Opt;

    fn random_setup(&self, rng: &mut Rng) -> Opt {
        self.with_choices(self.common.choices.draw(rng))
    }

    fn varied_setup(&self, setup: &Opt, rng: &mut Rng) -> Opt {
        self.with_choices(self.common.choices.redraw(&setup.flags[self.common.flags.len()..], rng))
    }

    fn setup_with(&self, flags: &[String]) -> Opt {
        let own = self.common.choices.among(flags);
        // A test that names no target and no width means just that.
        if flags.iter().any(|flag| flag.contains("loop-vectorize")) {
            self.with_flags([self.common.flags.clone(), own].concat())
        } else {
            self.with_choices(own)
        }
    }

    fn simplified(&self, setup: &Opt, modules: Vec<String>) -> Vec<String> {
        let mut flags: Vec<_> = setup.flags.iter().filter(|flag| TARGET.contains(&name_of(flag))).cloned().collect();
        flags.push(SIMPLIFY.into());
        let Ok(output) = self.with_flags(flags).run(&link(&modules)) else { return modules };
        let entities = Entities::new(&output);
        let simplified = |(position, original): (usize, String)| {
            let (suffix, name) = (suffix(position), format!("f{}", suffix(position)));
            let ir = without_target(&entities.excerpt(&[&name])).replace(&suffix, "");
            // It names a temporary file.
            let ir: String = ir.split_inclusive('\n').filter(|line| !line.starts_with("source_filename")).collect();
            if entities.definition(&name).is_some() { ir } else { original }
        };
        modules.into_iter().enumerate().map(simplified).collect()
    }

    fn try_all(&self, setup: &Opt, modules: &[String]) -> Result<Vec<Tried>, String> {
        let (method, mut all) = (setup.method().quick(), Vec::new());
        let (mut crashes, mut refusal) = (0, None);
        _ = setup.run_all(modules, 0, &mut |position, result| {
            all.resize(position + 1, Tried::default());
            match result {
                Ok((before, after)) => {
                    all[position] = Tried {
                        status: compare(self.common.pass, before, after, &method),
                        patterns: Patterns::of(after.1),
                    };
                }
                Err(Stopped::Crashed(_)) => {
                    let module = modules[position].parse::<Module>().ok();
                    let patterns = module.and_then(|it| it.functions().next().map(Patterns::of)).unwrap_or_default();
                    all[position] = Tried { status: LoopStatus::Wrong(Symptom::Crash), patterns };
                    crashes += 1;
                }
                Err(Stopped::Refused(why)) => {
                    tracing::info!("`{}` refuses a loop: {why}", setup.command_line());
                    crashes += 1;
                    refusal = Some(why);
                }
            }
            if crashes < MOST_CRASHES_OF_BATCH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        // A file's loop, or a target that this build lacks, may be refused. The user's own command may not.
        match refusal.map(|_| self.run("")) {
            Some(Err(why)) => Err(format!("`{}` no longer runs: {why}", self.command_line())),
            _ => Ok(all),
        }
    }

    fn changes(&self, setup: &Opt, modules: &[String]) -> Vec<Changes> {
        let dumps = if modules.is_empty() { Vec::new() } else { setup.plans(&link(modules)) };
        let of_module = |position: usize| {
            let is_own = |dump: &&Dump| {
                modules.len() == 1 || dump.banner().function.as_ref().is_some_and(|it| it.ends_with(&suffix(position)))
            };
            Changes::of_dumps(&dumps.iter().filter(is_own).collect::<Vec<_>>())
        };
        (0..modules.len()).map(of_module).collect()
    }

    fn examine(&self, Case { ir, setup, symptom }: &Case<Opt>) -> Finding {
        let (method, opt) = (setup.method(), setup.command_line());
        let reorders = if method.reorders_floats { " --reorder-floats" } else { "" };
        let witness = Witness::find(ir, symptom, method, &setup.tools(), |ir| setup.run(ir).ok());
        let check = match symptom {
            Symptom::Crash => format!("{opt} -S %s | vplanck check -"),
            Symptom::Invalid(_) if setup.has_option("vplan-print-after-all") => {
                format!("{opt} -vplan-print-after-all -disable-output %s 2>&1 | vplanck check -")
            }
            Symptom::Invalid(_) => format!("vplanck audit --save %t.log -- {opt} %s"),
            Symptom::Different(_) => format!("{opt} -S %s | vplanck equiv %s -{reorders}"),
        };
        let mut finding = Finding::new(ir, symptom, witness, format!("{opt} -S %s"), check);
        (finding.flags, finding.origin) = (setup.flags.clone(), setup.common.origin.clone());
        if *symptom == Symptom::Crash && setup.run(ir).is_err() {
            finding.check = format!("{opt} -disable-output %s");
        }
        setup.blame(&mut finding, symptom);
        finding
    }
}
