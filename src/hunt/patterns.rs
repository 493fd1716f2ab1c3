//! A function as the set of its operations, each with an operation that feeds it.
//!
//! That is a cheap stand-in for plans: it picks the loops whose plans are worth printing, and tells whether a wrong
//! loop looks like one that has been shrunk already.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{Function, Inst, Type, intrinsic};

#[derive(Clone, Debug, Default)]
pub(super) struct Patterns(BTreeSet<u64>);

fn operation(function: &Function, inst: &Inst) -> u64 {
    let callee = function.callee(inst).and_then(intrinsic::base_name);
    let is_vector = inst.ty.length().is_some() || inst.operands.iter().any(|it| it.ty.length().is_some());
    FxBuildHasher.hash_one((inst.opcode, callee, is_vector, *inst.ty.lane() == Type::Int(1)))
}

impl Patterns {
    pub fn of(function: &Function) -> Patterns {
        let mut all = BTreeSet::new();
        for inst in function.inst_ids().map(|id| &function[id]) {
            let user = operation(function, inst);
            let sources = inst.operands.iter().filter_map(|operand| function.inst(operand.value));
            all.insert(user);
            all.extend(sources.map(|source| FxBuildHasher.hash_one((user, operation(function, source)))));
        }
        Patterns(all)
    }
}

/// In how many functions each pattern has been seen.
#[derive(Clone, Default)]
pub(super) struct Frequencies {
    counts: FxHashMap<u64, u32>,
    functions: u32,
}

impl Frequencies {
    pub fn add(&mut self, patterns: &Patterns) {
        self.functions += 1;
        patterns.0.iter().for_each(|&pattern| *self.counts.entry(pattern).or_default() += 1);
    }

    fn count(&self, pattern: &u64) -> f64 {
        self.counts.get(pattern).copied().unwrap_or(0).into()
    }

    /// About the number of its patterns that have never been seen.
    pub fn novelty(&self, patterns: &Patterns) -> f64 {
        patterns.0.iter().map(|pattern| 1.0 / (1.0 + self.count(pattern)).powi(2)).sum()
    }

    /// How much of `part` is in `whole`, from 0 to 1. Rare patterns count for more.
    pub fn share(&self, part: &Patterns, whole: &Patterns) -> f64 {
        let weight = |pattern: &u64| ((f64::from(self.functions) + 2.0) / (self.count(pattern) + 1.0)).ln();
        let all: f64 = part.0.iter().map(weight).sum();
        if part.0.is_empty() { 0.0 } else { part.0.intersection(&whole.0).map(weight).sum::<f64>() / all }
    }
}
