//! Finding, reading, verifying, printing and comparing plans.
#![no_main]

use vplanck::text::{Diff, Outcome, find_plans};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for dump in find_plans(text) {
        if let Outcome::Plan(plan) | Outcome::Partial(plan, _) = dump.read() {
            _ = (vplanck::verify(&plan).to_string(), Diff::new(&plan, &plan));
        }
    }
});
