//! What LLVM has made of a function: a verdict, unless it has done nothing that is hunted.

use super::optimizer::{Side, Subject};
use super::patterns::Patterns;
use super::vectorizer::{Status, Tried};
use crate::audit::is_same_code;
use crate::audit::passes::LOOP_VECTORIZE;
use crate::interpret::{Class, Visibility};
use crate::ir::Function;
use crate::judge::{Evidence, Method, Refinement};
use crate::reduce::Symptom;

fn has_vectors(function: &Function) -> bool {
    let mut insts = function.inst_ids().map(|id| &function[id]);
    insts.any(|inst| inst.operands.iter().any(|operand| operand.ty.length().is_some()))
}

/// The differences that a CPU can show.
pub(super) const ON_CPU: [Visibility; 2] = [Visibility::Values, Visibility::Faults];

/// `None` if the subject has left the function alone. `after` is valid.
pub(super) fn evidence(subject: Subject, before: Side, after: Side, method: &Method) -> Option<Evidence> {
    let refinement = std::cell::LazyCell::new(|| Refinement::new(before, after));
    let is_touched = match subject {
        Subject::Pass(LOOP_VECTORIZE) => !refinement.replaced_loops().is_empty(),
        Subject::Pass(_) => !is_same_code(&before.1.printed().to_string(), &after.1.printed().to_string()),
        Subject::Pipeline => has_vectors(before.1) || has_vectors(after.1),
    };
    is_touched.then(|| refinement.judge(method).of_function())
}

/// Counts only what a CPU can show. Scalar passes make poison in ways that LLVM has long lived with, and move calls
/// that we do not look into.
pub(super) fn compare_pipeline(before: Side, after: Side, method: &Method) -> Tried {
    let seen = |visibility| compare(Subject::Pipeline, before, after, &Method { visibility, ..method.clone() });
    let differs = |tried: &Tried| matches!(tried.status, Status::Wrong(Symptom::Different(_)));
    let tried = seen(Visibility::All);
    if !differs(&tried) {
        return tried;
    }
    ON_CPU.into_iter().map(seen).find(differs).unwrap_or(Tried { status: Status::Unchecked, ..tried })
}

pub(super) fn compare(subject: Subject, before: Side, after: Side, method: &Method) -> Tried {
    let with = |status| Tried { status, is_mild: false, patterns: Patterns::of(after.1) };
    if !after.0.check(after.1).is_valid() {
        return with(Status::Wrong(Symptom::Crash));
    }
    match evidence(subject, before, after, method) {
        None => with(Status::Untouched),
        Some(Evidence::Counterexample(found)) => Tried {
            is_mild: found.example.class >= Class::Poison,
            ..with(Status::Wrong(Symptom::Different(method.visibility)))
        },
        Some(Evidence::Agreement(_)) => with(Status::Right),
        Some(unchecked) => {
            tracing::info!("unchecked: {}", crate::judge::Verdict::from(unchecked));
            with(Status::Unchecked)
        }
    }
}
