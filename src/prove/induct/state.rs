//! What a proof by induction carries along.

use crate::align::Both;
use crate::interpret::{Effort, Found, Input, Pair};
use crate::prove::execute::{Executor, State, Values};
use crate::prove::facts::Facts;
use crate::prove::flow::Flow;
use crate::prove::session::Session;
use crate::prove::symbols::Scope;
use crate::prove::terms::Term;
use rustc_hash::FxHashMap;

/// Both sides as they come to a cut point.
#[derive(Clone)]
pub(super) struct Cut {
    /// The vector code's header.
    pub header: u32,
    pub scalar: State,
    pub scalar_phis: Values,
    pub vector: State,
    pub vector_phis: Values,
    /// Whether the scalar loop has had no iteration yet.
    pub is_first: bool,
}

/// What is known, and what is yet to be ruled out, on one way through the proof.
#[derive(Clone, Default)]
pub(super) struct Branch {
    pub facts: Facts,
    pub scope: Scope,
}

pub(super) struct Induction<'i> {
    pub executor: Executor<'i>,
    pub solver: &'i Session<'i>,
    /// What a model is run on, if any is.
    pub tester: Option<(&'i Pair<'i>, Effort)>,
    pub flows: &'i Both<Flow>,
    /// The scalar loop's header.
    pub header: u32,
    /// The vector bodies for which some step has been shown possible.
    pub reached: Vec<u32>,
    /// The scalar loop's, counted from 0.
    pub last_iteration: Option<Term>,
    pub hoisted: FxHashMap<u32, Vec<usize>>,
    pub refutation: Option<Found>,
    pub leads: Vec<Input>,
    pub short_run: Option<Input>,
}
