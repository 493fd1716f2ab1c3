//! The assertions on meaning, and the functions behind them, which panic at the caller's line.

use crate::build::Loop;
use crate::ir::Module;
use crate::plan::Plan;
use crate::run::{Comparer, Prover, Verdict, prove_functions};

/// Panics unless each function of some LLVM IR, as text, still does what it did `before`: with a counterexample, or with
/// the reason why the two could not be compared. It tries a proof, and tests what it does not prove.
///
/// ```should_panic
/// let before = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 2\n  ret i32 %y\n}";
/// vplanck::assert_ir_equivalent!(before, before.replace("mul", "shl"));
/// ```
#[macro_export]
macro_rules! assert_ir_equivalent {
    ($before:expr, $after:expr $(,)?) => {
        $crate::testing::assert_ir_equivalent(&$before, &$after)
    };
}

/// Panics unless a plan computes what its [`Loop`](crate::build::Loop) does: with a counterexample, or with the reason
/// why the two could not be compared. See [`Comparer`](crate::run::Comparer) for an example.
#[macro_export]
macro_rules! assert_equivalent {
    ($source:expr, $plan:expr $(,)?) => {
        $crate::testing::assert_equivalent(&$source, &$plan)
    };
}

/// As [`assert_equivalent!`], and also panics unless the plan is proved right for all data: for every trip count, or
/// else up to a bound. A [`Prover`](crate::run::Prover) of your own may follow.
#[macro_export]
macro_rules! assert_proved {
    ($source:expr, $plan:expr $(,)?) => {
        $crate::assert_proved!($source, $plan, $crate::run::Prover::new())
    };
    ($source:expr, $plan:expr, $prover:expr $(,)?) => {
        $crate::testing::assert_proved(&$source, &$plan, $prover)
    };
}

/// The body of `assert_proved!`.
#[track_caller]
pub fn assert_proved(source: &Loop, plan: &Plan, prover: Prover) {
    let verdict = Comparer::new(source).prove(prover).compare(plan);
    assert!(matches!(verdict, Verdict::Proved { .. }), "the plan is not proved to match its loop\n{verdict}\n");
}

/// The body of `assert_equivalent!`.
#[track_caller]
pub fn assert_equivalent(source: &Loop, plan: &Plan) {
    let verdict = Comparer::new(source).compare(plan);
    assert!(matches!(verdict, Verdict::Equivalent { .. }), "the plan is not shown to match its loop\n{verdict}\n");
}

/// The body of `assert_ir_equivalent!`.
#[track_caller]
pub fn assert_ir_equivalent(before: &str, after: &str) {
    let (before, after) = (valid_module(before, "before"), valid_module(after, "after"));
    assert!(before.functions().next().is_some(), "the IR before defines no function");
    for name in before.functions().map(|function| function.name()) {
        let verdict = prove_functions(&before, &after, name, Prover::quick());
        let is_right = matches!(verdict, Verdict::Proved { .. } | Verdict::Equivalent { .. });
        assert!(is_right, "`{name}` is not shown to do what it did before\n{verdict}\n");
    }
}

#[track_caller]
fn valid_module(text: &str, when: &str) -> Module {
    let module: Module = match text.parse() {
        Ok(module) => module,
        Err(error) => panic!("the IR {when} cannot be read: {error}"),
    };
    for report in module.functions().map(|function| module.check(function)) {
        assert!(report.is_valid(), "the IR {when} is not valid\n\n{report}\n");
    }
    module
}
