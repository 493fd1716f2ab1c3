//! Functions of two modules, by their name.

use super::{Evidence, Method, Refinement, Verdict};
use crate::interpret::Finding;
use crate::ir::Module;
use crate::prove::Prover;

/// Compares the function `name` of scalar IR with its namesake in vectorized IR.
///
/// Both are walked in step, and run as a whole; each loop that has changed is run apart from them too. Calls are not
/// looked into: both must make the same ones.
pub fn compare_functions(before: &Module, after: &Module, name: &str) -> Verdict {
    compare_by(&Method::default(), before, after, name)
}

/// As [`compare_functions`], and then tries a proof of each changed loop.
pub fn prove_functions(before: &Module, after: &Module, name: &str, prover: Prover) -> Verdict {
    compare_by(&Method { prover: Some(prover), ..Method::default() }, before, after, name)
}

fn compare_by(method: &Method, before: &Module, after: &Module, name: &str) -> Verdict {
    let valid = |module: &'_ Module| module.function(name).is_some_and(|function| module.check(function).is_valid());
    match before.function(name).zip(after.function(name)).filter(|_| valid(before) && valid(after)) {
        Some((old, new)) => Refinement::new((before, old), (after, new)).judge(method).of_function().into(),
        None => Verdict::Skipped(format!("both modules must have a valid function `{name}`")),
    }
}

/// The first function of `before` that differs from its namesake in `after`.
pub(crate) fn first_difference(before: &str, after: &str, method: &Method) -> Option<(String, Box<Finding>)> {
    let (before, after): (Module, Module) = (before.parse().ok()?, after.parse().ok()?);
    before.functions().find_map(|old| {
        let new = after.function(old.name()).filter(|new| after.check(new).is_valid())?;
        match Refinement::new((&before, old), (&after, new)).judge(method).of_function() {
            Evidence::Counterexample(finding) => Some((old.name().to_owned(), finding)),
            _ => None,
        }
    })
}
