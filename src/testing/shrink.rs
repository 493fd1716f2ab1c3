//! Shrinks a loop that our planner, or a pass of yours, gets wrong.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::build::{Loop, Options, loops};
use crate::interpret::Visibility;
use crate::ir::Module;
use crate::judge::{Comparer, Evidence, Method, first_difference};
use crate::plan::Plan;
use crate::reduce::{Case, Setup, Symptom};
use crate::text::Diff;

/// A small loop that goes wrong. `Display` gives all of it, for a test's message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shrunk {
    /// The module.
    pub ir: String,
    /// What is left of the options.
    pub options: Options,
    /// The stage or pass after which the plan is first wrong.
    pub pass: String,
    /// The counterexample, or the verifier's report.
    pub fault: String,
    /// What that pass did.
    pub diff: String,
}

impl fmt::Display for Shrunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shrunk { ir, options, pass, fault, diff } = self;
        write!(f, "pass `{pass}` broke the plan, with {}\n\n{fault}\n\n", options.flags().join(" "))?;
        if !diff.is_empty() {
            write!(f, "what `{pass}` did:\n{diff}\n")?;
        }
        write!(f, "the loop:\n{}", ir.trim())
    }
}

/// Plans each loop of `ir` with `options`. If a plan is invalid or differs from its loop, or a pass panics, this gives
/// the smallest loop and options that it can find which still show that.
///
/// `None` says that no fault showed, which is also so if a plan could not be compared: for that, see
/// [`assert_equivalent!`](crate::assert_equivalent).
///
/// ```
/// use vplanck::build::Options;
/// use vplanck::testing::{random_loop, shrink_loop};
///
/// let options = Options::new().then(vplanck::transform::Simplify);
/// if let Some(shrunk) = shrink_loop(&random_loop(3), &options)? {
///     panic!("{shrunk}");
/// }
/// # Ok::<(), vplanck::ReadError>(())
/// ```
pub fn shrink_loop(ir: &str, options: &Options) -> Result<Option<Shrunk>, crate::ReadError> {
    let (module, planner) = (ir.parse::<Module>()?, Planner::new(options.clone()));
    if let Some(error) = module.functions().find_map(|it| module.check(it).errors().next().cloned()) {
        return Err(crate::ReadError::at_line(error.line(), error.message().to_owned()));
    }
    let Some(symptom) = planner.symptom(&module) else { return Ok(None) };
    let mut case = Case { ir: ir.to_owned(), setup: planner, symptom };
    case.shrink(&|| false);
    Ok(case.setup.explain(&case.ir))
}

/// Our own planner, as something to shrink for.
#[derive(Clone)]
pub(crate) struct Planner {
    pub options: Options,
    pub method: Method,
}

/// What became of one loop.
pub(crate) struct Tried {
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub is_widened: bool,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub is_checked: bool,
    pub symptom: Option<Symptom>,
}

fn all_loops(module: &Module) -> impl Iterator<Item = Loop<'_>> {
    module.functions().filter_map(|function| loops(module, function).ok()).flatten()
}

impl Planner {
    pub fn new(options: Options) -> Planner {
        Planner { options, method: Method::default() }
    }

    #[cfg(feature = "cli")]
    pub fn try_loops(&self, module: &Module) -> Vec<Tried> {
        all_loops(module).map(|source| self.try_loop(&source)).collect()
    }

    pub fn symptom(&self, module: &Module) -> Option<Symptom> {
        all_loops(module).find_map(|source| self.try_loop(&source).symptom)
    }

    fn try_loop(&self, source: &Loop) -> Tried {
        let unchecked = |symptom| Tried { is_widened: false, is_checked: false, symptom };
        let built = match catch_unwind(AssertUnwindSafe(|| source.plan(&self.options))) {
            Ok(Ok(built)) => built,
            Ok(Err(why)) if !why.is_misuse => return unchecked(None),
            _ => return unchecked(Some(Symptom::Crash)),
        };
        let is_widened = built.stage == crate::build::Stage::Vector;
        if let Some(error) = built.report.errors().next() {
            return Tried { is_widened, is_checked: true, symptom: Some(Symptom::Invalid(error.rule().id())) };
        }
        let evidence = Comparer::new(source).method(&self.method).judge(&built.plan);
        let is_checked = !evidence.is_unchecked();
        Tried {
            is_widened,
            is_checked,
            symptom: evidence.is_different().then_some(Symptom::Different(Visibility::All)),
        }
    }

    /// What `emit` prints.
    pub fn emitted(&self, ir: &str) -> Option<String> {
        let module: Module = ir.parse().ok()?;
        let sources: Vec<_> = all_loops(&module).collect();
        let plans: Vec<_> =
            sources.iter().filter_map(|source| Some((source, source.plan(&self.options).ok()?.plan))).collect();
        Some(crate::lower::emit(&module, plans.iter().map(|(source, plan)| (*source, plan))).text)
    }

    /// Names the pass for the first loop of `ir` that goes wrong.
    pub fn explain(&self, ir: &str) -> Option<Shrunk> {
        let module: Module = ir.parse().ok()?;
        let source = all_loops(&module).find(|source| self.try_loop(source).symptom.is_some())?;
        let (comparer, mut steps) = (Comparer::new(&source).method(&self.method), Vec::<(String, Plan)>::new());
        let observe = |pass: &str, plan: &Plan| steps.push((pass.into(), plan.clone()));
        let ended = catch_unwind(AssertUnwindSafe(|| source.plan_observed(&self.options, observe)));
        let shrunk =
            |pass: String, fault, diff| Shrunk { ir: ir.into(), options: self.options.clone(), pass, fault, diff };
        let after_last = || format!("the one after {}", steps.last().map_or("none", |(pass, _)| pass));
        match ended {
            Ok(Ok(_)) => {}
            Ok(Err(why)) => return Some(shrunk(after_last(), why.to_string(), String::new())),
            Err(_) => return Some(shrunk(after_last(), "it panicked".into(), String::new())),
        }
        let fault_of = |plan: &Plan| match crate::verify(plan) {
            report if !report.is_valid() => Some(report.to_string()),
            _ => Some(comparer.judge(plan))
                .filter(Evidence::is_different)
                .map(|it| crate::judge::Verdict::from(it).to_string()),
        };
        let (first_wrong, fault) =
            (0..steps.len()).rev().map_while(|index| Some((index, fault_of(&steps[index].1)?))).last()?;
        let before = first_wrong.checked_sub(1).map(|index| Diff::new(&steps[index].1, &steps[first_wrong].1));
        Some(shrunk(steps[first_wrong].0.clone(), fault, before.map_or_else(String::new, |diff| diff.to_string())))
    }
}

impl Setup for Planner {
    fn simpler(&self, _: &Symptom) -> Vec<Planner> {
        self.options.simpler().into_iter().map(|options| Planner { options, ..self.clone() }).collect()
    }

    fn first_showing(&self, modules: &[String], symptom: &Symptom) -> Option<usize> {
        modules.iter().position(|ir| self.shows(ir, symptom))
    }

    fn shows(&self, ir: &str, symptom: &Symptom) -> bool {
        let Ok(module) = ir.parse::<Module>() else { return false };
        let is_wrong = |symptom: &Symptom| {
            all_loops(&module).any(|source| self.try_loop(&source).symptom.as_ref() == Some(symptom))
        };
        match *symptom {
            Symptom::Different(visibility) if visibility != Visibility::All => {
                let method = Method { visibility, ..self.method.clone() };
                is_wrong(&Symptom::Different(Visibility::All))
                    && self.emitted(ir).is_some_and(|after| first_difference(ir, &after, &method).is_some())
            }
            _ => is_wrong(symptom),
        }
    }
}
