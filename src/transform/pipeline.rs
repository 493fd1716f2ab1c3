//! Runs passes, verifies after each, and names the one that broke the plan.

use std::fmt;
use std::sync::Arc;

use super::{Pass, PassError};
use crate::diagnostic::Report;
use crate::plan::{EditError, Plan};
use crate::text::Diff;
use crate::verify::Verifier;

type Observer<'a> = dyn Fn(&str, &Plan) -> Result<(), String> + 'a;

/// Passes in order, with the checks to make after each.
///
/// ```
/// use vplanck::transform::{Dce, Pipeline, from_fn};
/// use vplanck::{Plan, plan::At};
///
/// let mut plan: Plan = "VPlan 'p' {
/// body:
///   WIDEN ir<%x> = load ir<%p>
///   WIDEN store ir<%q>, ir<%x>
/// No successors
/// }".parse()?;
/// let buggy = from_fn("sink-load", |plan| {
///     plan.move_recipe(plan.walk_recipes(None)[0], At::End(plan.entry()))?;
///     Ok(true)
/// });
/// let failure = Pipeline::new().then(Dce).then(buggy).run(&mut plan).unwrap_err();
/// assert_eq!(failure.pass.as_deref(), Some("sink-load"));
/// # Ok::<(), vplanck::ReadError>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Pipeline<'a> {
    passes: Vec<Arc<dyn Pass + 'a>>,
    verifier: Verifier,
    observers: Vec<Arc<Observer<'a>>>,
}

/// What one pass of a pipeline did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The pass's name.
    pub pass: String,
    /// Whether it said that it changed the plan.
    pub changed: bool,
    /// Why it declined, if it did.
    pub declined: Option<String>,
}

/// What went wrong in a pipeline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Cause {
    /// The plan breaks these rules.
    Invalid(Report),
    /// The pass misused an edit.
    Edit(EditError),
    /// An observer objected, in these words.
    Observer(String),
}

/// The first pass after which a check failed. `Display` and `Debug` both show the faults and the diff.
#[derive(Clone)]
#[non_exhaustive]
pub struct Failure {
    /// The guilty pass, or `None` if the plan was wrong before the first.
    pub pass: Option<String>,
    /// What is wrong.
    pub cause: Cause,
    /// What the pass did.
    pub diff: Diff,
}

impl<'a> Pipeline<'a> {
    /// No passes, and the built-in rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pass at the end.
    pub fn then(mut self, pass: impl Pass + 'a) -> Self {
        self.passes.push(Arc::new(pass));
        self
    }

    /// Verifies with `verifier`, which may have rules of your own.
    pub fn verify_with(self, verifier: Verifier) -> Self {
        Pipeline { verifier, ..self }
    }

    /// Shows `observer` the pass's name and the plan after each pass that leaves it valid. An `Err` fails that pass.
    pub fn observe(mut self, observer: impl Fn(&str, &Plan) -> Result<(), String> + 'a) -> Self {
        self.observers.push(Arc::new(observer));
        self
    }

    /// Runs the passes. After a failure, `plan` is as the guilty pass left it.
    pub fn run(&self, plan: &mut Plan) -> Result<Vec<Step>, Box<Failure>> {
        let verify =
            |plan: &Plan| Some(self.verifier.verify(plan)).filter(|report| !report.is_valid()).map(Cause::Invalid);
        if let Some(cause) = verify(plan) {
            return Err(Box::new(Failure { pass: None, cause, diff: Diff::new(plan, plan) }));
        }
        let mut steps = Vec::new();
        for pass in &self.passes {
            let _span = tracing::info_span!("pass", name = pass.name()).entered();
            let before = plan.clone();
            let (changed, declined, misuse) = match pass.run(plan) {
                Ok(changed) => (changed, None, None),
                Err(PassError::Declined(reason)) => (false, Some(reason), None),
                Err(PassError::Edit(error)) => (true, None, Some(Cause::Edit(error))),
            };
            let objection =
                || self.observers.iter().find_map(|observer| observer(pass.name(), plan).err()).map(Cause::Observer);
            if let Some(cause) = misuse.or_else(|| verify(plan)).or_else(objection) {
                return Err(Box::new(Failure {
                    pass: Some(pass.name().into()),
                    cause,
                    diff: Diff::new(&before, plan),
                }));
            }
            steps.push(Step { pass: pass.name().into(), changed, declined });
        }
        Ok(steps)
    }
}

impl fmt::Debug for Pipeline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.passes.iter().map(|pass| pass.name())).finish()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pass {
            Some(pass) => writeln!(f, "pass `{pass}` broke the plan\n")?,
            None => writeln!(f, "the plan was wrong before any pass ran\n")?,
        }
        match &self.cause {
            Cause::Invalid(report) => writeln!(f, "{report}")?,
            Cause::Edit(error) => writeln!(f, "error: {error}")?,
            Cause::Observer(objection) => writeln!(f, "{objection}")?,
        }
        self.pass.as_ref().map_or(Ok(()), |pass| write!(f, "\nwhat `{pass}` did:\n{}", self.diff))
    }
}

/// As `Display`, so that `unwrap` in a test shows the report.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
