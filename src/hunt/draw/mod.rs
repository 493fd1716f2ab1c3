//! Random functions for a hunt.

mod loops;

pub(super) fn wide_loop(seed: u64) -> String {
    loops::module(seed)
}
