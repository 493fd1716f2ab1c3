//! Terms as text, for the log of `-vv`.

use std::fmt::Write;

use super::terms::{Node, Term, Terms};
use crate::semantics::signed;

const MOST_LINES: usize = 600;

impl Terms {
    /// A line for each of the latest terms that `roots` are made of.
    pub fn show(&self, roots: &[Term]) -> String {
        let name = |term: Term| match self.value(term) {
            Some(value) => signed(value, self.bits(term)).to_string(),
            None => format!("t{}", term.0),
        };
        let (mut text, mut all) =
            (roots.iter().map(|&it| format!(" {}", name(it))).collect::<String>(), self.closure(roots));
        all.retain(|&term| self.value(term).is_none());
        for &term in all.iter().rev().take(MOST_LINES) {
            let (node, bits) = (self.node(term), self.bits(term));
            let operation = match node {
                Node::Variable(variable) => format!("{variable:?}"),
                Node::Sum(sum) => {
                    let scales: Vec<_> = sum.terms.iter().map(|&(_, by)| signed(by, bits)).collect();
                    format!("{} + {scales:?} *", signed(sum.constant, bits))
                }
                Node::Many(op, _) | Node::Int(op, ..) => format!("{op:?}"),
                Node::Less { signed, .. } => format!("Less, signed: {signed}"),
                Node::Overflows { op, signed, .. } => format!("{op:?} overflows, signed: {signed}"),
                Node::Resize { signed, .. } => format!("Resize, signed: {signed}"),
                Node::Apply(symbol, _) => format!("{symbol:?}"),
                Node::Constant(_) => String::new(),
                Node::Not(_) => "Not".into(),
                Node::IsZero(_) => "IsZero".into(),
                Node::Ite(..) => "Ite".into(),
            };
            let operands: Vec<_> = node.operands().into_iter().map(name).collect();
            _ = write!(text, "\n  {}: i{bits} = {operation} {}", name(term), operands.join(" "));
        }
        text
    }
}
