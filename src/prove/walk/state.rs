//! What a walk is given, and what it carries along.

use crate::align::{Alignment, Both, LoopForm, Pairing};
use crate::obligation::Obligation;
use crate::prove::execute::{Executor, State, Values};
use crate::prove::scopes::Scoped;
use crate::prove::symbols::{Fact, Fault};
use crate::prove::terms::Term;
use crate::semantics::Register;
use crate::slice::{Definitions, LoopStep, Objects};
use rustc_hash::FxHashMap;

/// Two whole functions, and the guesses at how they go together.
#[derive(Clone, Copy)]
pub(crate) struct Course<'c> {
    pub whole: &'c Obligation<'c>,
    pub alignment: &'c Alignment,
    pub pairing: &'c Pairing,
    pub target_form: &'c LoopForm<'c>,
    pub loops: &'c [LoopStep],
    pub definitions: Both<&'c Definitions>,
    pub objects: &'c Objects,
}

/// Both sides on their way from one step to another.
#[derive(Clone)]
pub(super) struct Edge {
    pub from: usize,
    pub guard: Term,
    pub values: Both<Values>,
}

/// What a step has left to be discharged.
#[derive(Default)]
pub(super) struct Record {
    pub is_live: bool,
    pub edges_in: Vec<Edge>,
    pub relations: Vec<Relation>,
    pub facts: Vec<Fact>,
    pub faults: Vec<Fault>,
}

pub(super) struct Walker<'w> {
    pub course: Course<'w>,
    pub executor: Executor<'w>,
    pub states: Both<State>,
    pub records: Vec<Record>,
    /// By step: how many steps lead to it.
    pub ways_in: Vec<usize>,
    pub scoped: Vec<Scoped>,
    /// With guesses at their twins.
    pub scoped_in_loops: Vec<Scoped>,
    pub guesses: &'w Guesses,
}

/// The target's phi at one position refines the source's at another, or its low bits.
#[derive(Clone, Copy)]
pub(super) struct Relation {
    pub positions: Both<usize>,
    /// They take the same bits on each edge that was known when the guess was made.
    pub is_evident: bool,
}

#[derive(Default)]
pub(super) struct Guesses {
    /// By the target's phi: the source's that it is likely to stand for, or `None` if there is likely none.
    pub twins: FxHashMap<Register, Option<Register>>,
    /// Only in a walk that is made for the sake of guessing: phis share a value if they start alike and have one label.
    pub labels: Option<FxHashMap<(bool, Register), u32>>,
}
