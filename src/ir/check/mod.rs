//! The IR rules. Names and terminators are checked first: without them there is no graph to check the rest on.
//!
//! - `structure`: `duplicate-definition`, `undefined-value`, `terminator`, `phi-position`, `region-boundary`,
//!   `phi-incoming`, `block-order`
//! - `dominance`: `use-before-def`, `phi-dominance`
//! - `types`: `type-mismatch`, `token-phi`
//! - `convergence`: the five `convergence-` rules

mod convergence;
mod dominance;
mod structure;
mod types;

pub(crate) use types::can_cast;

use super::{BlockId, Function, Module, Operand, Printer};
use crate::diagnostic::{Finding, Report, Span, excerpt};
use crate::digraph::{Digraph, Dominators};

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    graph: Digraph,
    predecessors: Digraph,
    dominators: Dominators,
    findings: Vec<Finding<Span>>,
}

impl Checker<'_> {
    fn quote(&self, span: Span) -> String {
        format!("`{}`", excerpt(self.function.source.slice(span)))
    }

    /// By its present name, as an operand that was built has no text.
    fn quote_operand(&self, operand: &Operand) -> String {
        format!("`{}`", excerpt(&Printer::new(self.function).operand(operand)))
    }

    fn block_name(&self, block: BlockId) -> String {
        format!("`%{}`", excerpt(&self.function[block].name))
    }
}

impl Module {
    /// Checks a function's SSA form, types and convergence tokens.
    pub fn check(&self, function: &Function) -> Report {
        self.check_with(function, false)
    }

    /// As [`check`](Self::check), and also that each block stands after its dominator.
    pub fn check_with_block_order(&self, function: &Function) -> Report {
        self.check_with(function, true)
    }

    fn check_with(&self, function: &Function, block_order: bool) -> Report {
        let _span = tracing::debug_span!("check_function", name = function.name()).entered();
        let graph = function.graph();
        let (predecessors, dominators) = (graph.reversed(), Dominators::new(&graph, function.entry().0));
        let mut checker = Checker { module: self, function, graph, predecessors, dominators, findings: Vec::new() };
        let graph_is_sound = checker.names() & checker.blocks();
        checker.types();
        if graph_is_sound {
            checker.phi_edges();
            checker.dominance();
            checker.convergence();
            if block_order {
                checker.block_order();
            }
        }
        Report::new(&function.source, checker.findings)
    }
}
