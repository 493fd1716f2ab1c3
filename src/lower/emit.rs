//! Prints a module with plans' code in the places of their loops.

use indexmap::IndexMap;

use super::function::{Rewriter, lowered_function};
use super::plan::{Bound, Planned};
use super::widths::Widths;
use crate::build::Loop;
use crate::ir::{Function, Module, Opcode};
use crate::obligation::Skip;
use crate::plan::{Condition, Plan, Vf};
use crate::transform::{Pass, RuntimeChecks};

/// A module with vector code in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Emitted {
    /// The module, as LLVM IR.
    pub text: String,
    /// The loops that were left as they are: each one's position among those given, and the reason.
    pub skipped: Vec<(usize, Skip)>,
}

/// A loop, and the plans that are to stand in its place.
pub(crate) struct Replacement<'a> {
    pub source: &'a Loop<'a>,
    pub main: (Bound, Vf),
    pub epilogue: Option<(Bound, Vf)>,
    assumptions: Vec<crate::plan::Assumption>,
}

/// Prints `module` with each loop replaced by its plan's code. The scalar loop stays for the remainder.
///
/// A plan's assumptions become run-time checks first. A plan for several VFs is lowered at the least that fits it.
///
/// ```
/// use vplanck::build::{Options, loops};
///
/// let module: vplanck::ir::Module = "define void @clear(ptr %a, i64 %n) {
/// entry:
///   br label %loop
/// loop:
///   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
///   %p = getelementptr i32, ptr %a, i64 %i
///   store i32 0, ptr %p
///   %next = add i64 %i, 1
///   %done = icmp eq i64 %next, %n
///   br i1 %done, label %exit, label %loop
/// exit:
///   ret void
/// }".parse()?;
/// let source = &loops(&module, module.function("clear").unwrap())?[0];
/// let plan = source.plan(&Options::new().vf(8))?.plan;
/// let emitted = vplanck::lower::emit(&module, [(source, &plan)]);
/// assert!(emitted.skipped.is_empty() && emitted.text.contains("store <8 x i32>"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn emit<'a>(module: &Module, plans: impl IntoIterator<Item = (&'a Loop<'a>, &'a Plan)>) -> Emitted {
    emit_bound(module, plans.into_iter().map(|(source, plan)| Replacement::checked(source, plan)).collect())
}

impl<'a> Replacement<'a> {
    pub fn checked(source: &'a Loop<'a>, plan: &Plan) -> Result<Self, Skip> {
        source.owns(plan).map_err(|why| Skip::Unbound(why.to_string()))?;
        if let Some(assumption) = plan.assumptions().iter().find(|it| !matches!(it.condition, Condition::Holds(_))) {
            return Err(Skip::Uncheckable(assumption.to_string()));
        }
        let mut plan = plan.clone();
        RuntimeChecks.run(&mut plan).map_err(|why| Skip::Unsupported(why.to_string()))?;
        let bound = Bound::new(source, plan, None)?;
        let vf = Widths::of(&bound.plan, Vf::fixed(4), None).all()[0];
        Replacement::of_dump(source, (bound, vf), None)
    }

    /// A plan that has yet to get its checks gets those that ours would need.
    pub fn of_dump(source: &'a Loop<'a>, main: (Bound, Vf), epilogue: Option<(Bound, Vf)>) -> Result<Self, Skip> {
        let assumptions = if main.0.lacks_checks() { source.usual_assumptions() } else { Vec::new() };
        match assumptions.iter().find(|it| !matches!(it.condition, Condition::Holds(_))) {
            Some(assumption) => Err(Skip::Uncheckable(assumption.to_string())),
            None => Ok(Replacement { source, main, epilogue, assumptions }),
        }
    }

    fn planned(&self) -> Planned<'_> {
        let epilogue = self.epilogue.as_ref().map(|(bound, vf)| (bound, *vf));
        Planned { main: (&self.main.0, self.main.1), epilogue, assumptions: &self.assumptions }
    }
}

/// A replacement, with its position among those given.
type Numbered<'r> = (usize, &'r Replacement<'r>);

pub(crate) fn emit_bound(module: &Module, replacements: Vec<Result<Replacement, Skip>>) -> Emitted {
    let (mut by_function, mut skipped) = (IndexMap::<&str, Vec<Numbered>>::new(), Vec::new());
    for (index, replacement) in replacements.iter().enumerate() {
        match replacement {
            Ok(replacement) => {
                by_function.entry(replacement.source.function_name()).or_default().push((index, replacement))
            }
            Err(why) => skipped.push((index, why.clone())),
        }
    }
    let mut emitted = module.clone();
    for replacements in by_function.into_values() {
        if let Some(function) = rewritten(module, replacements, &mut skipped) {
            emitted.replace_function(function);
        }
    }
    skipped.sort_by_key(|&(index, _)| index);
    Emitted { text: emitted.to_string(), skipped }
}

/// The one function of all `replacements`, if any of them can be made. The others are added to `skipped`.
fn rewritten(module: &Module, mut replacements: Vec<Numbered>, skipped: &mut Vec<(usize, Skip)>) -> Option<Function> {
    let original = replacements.first()?.1.source.function();
    let is_unsplittable =
        |opcode| matches!(opcode, Opcode::IndirectBr | Opcode::CallBr | Opcode::CatchSwitch | Opcode::CleanupPad);
    let has_unsplittable_edges = original.insts.iter().any(|inst| is_unsplittable(inst.opcode));
    let mut rewriter = Rewriter::new(original);
    retain_ok(&mut replacements, skipped, |(index, replacement)| {
        if has_unsplittable_edges || replacement.source.module.source.text.len() != module.source.text.len() {
            return Err(Skip::Unsupported(
                "the loop is of another module, or its function has edges that cannot be split".into(),
            ));
        }
        rewriter.replace(replacement.source, replacement.planned(), index)
    });
    if replacements.is_empty() {
        return None;
    }
    // A check takes time for the whole function, so loops are checked one by one only when some are at fault.
    let why = match rewriter.finish(module) {
        Ok(lowered) => return Some(lowered.function),
        Err(why) => why,
    };
    let suspects = replacements.len();
    retain_ok(&mut replacements, skipped, |(_, it)| lowered_function(it.source, it.planned()).map(drop));
    if replacements.len() < suspects {
        return rewritten(module, replacements, skipped);
    }
    skipped.extend(replacements.into_iter().map(|(index, _)| (index, why.clone())));
    None
}

/// Moves each replacement for which `attempt` fails to `skipped`.
fn retain_ok<'r>(
    replacements: &mut Vec<Numbered<'r>>,
    skipped: &mut Vec<(usize, Skip)>,
    mut attempt: impl FnMut(Numbered<'r>) -> Result<(), Skip>,
) {
    replacements.retain(|&numbered| match attempt(numbered) {
        Ok(()) => true,
        Err(why) => {
            skipped.push((numbered.0, why));
            false
        }
    });
}
