//! Verifies a vectorizer's own graph in place, by its own ids. Implement [`Graph`], and call [`verify`] or
//! [`debug_assert_valid!`](crate::debug_assert_valid).
//!
//! The dominator tree, the incoming blocks and the rules of structure and dominance here are those that a
//! [`Plan`](crate::Plan) gets too. [`Plan::from_graph`](crate::Plan::from_graph) makes a plan of a graph, for text, diffs
//! and pictures. `examples/own_graph.rs` has regions and every class of phi, and `examples/block_parameters.rs` has
//! parameters and dense ids.
//!
//! ```
//! use vplanck::graph::Graph;
//!
//! /// Each block has its successors, and its operations as a result with its operands.
//! struct Function(Vec<(Vec<usize>, Vec<(char, Vec<char>)>)>);
//!
//! impl Graph for Function {
//!     type Node = usize;
//!     type Op = (usize, usize);
//!     type Value = char;
//!     fn entry(&self) -> usize { 0 }
//!     fn nodes(&self) -> impl Iterator<Item = usize> { 0..self.0.len() }
//!     fn successors(&self, block: usize) -> impl Iterator<Item = usize> { self.0[block].0.iter().copied() }
//!     fn ops(&self, block: usize) -> impl Iterator<Item = Self::Op> { (0..self.0[block].1.len()).map(move |at| (block, at)) }
//!     fn operands(&self, (block, at): Self::Op) -> impl Iterator<Item = char> { self.0[block].1[at].1.iter().copied() }
//!     fn results(&self, (block, at): Self::Op) -> impl Iterator<Item = char> { [self.0[block].1[at].0].into_iter() }
//!     fn is_live_in(&self, value: char) -> bool { value == 'n' }
//! }
//!
//! let function = Function(vec![(vec![1, 2], vec![]), (vec![2], vec![('x', vec!['n'])]), (vec![], vec![('y', vec!['x'])])]);
//! let report = vplanck::graph::verify(&function);
//! let fault = &report.faults()[0];
//! assert_eq!((fault.rule.id(), fault.op, fault.value, &fault.path[..]), ("use-before-def", Some((2, 0)), Some('x'), &[0, 2][..]));
//! ```

mod arguments;
mod assertion;
mod consistency;
mod fault;
mod incoming;
mod model;
mod operands;
mod problem;
mod report;
mod structure;
mod table;
mod tree;
pub(crate) mod walk;

#[doc(hidden)]
pub use self::assertion::Asserted;
pub use self::consistency::INCONSISTENT_GRAPH;
pub use self::fault::Fault;
#[cfg(feature = "plan")]
pub(crate) use self::fault::{Names, Wording};
pub use self::incoming::{Incoming, Reason};
pub use self::model::{Graph, PhiClass, Region};
pub(crate) use self::operands::Rules;
#[cfg(feature = "plan")]
pub(crate) use self::problem::{Found, Problem};
pub use self::report::{Report, verify};
pub use self::tree::DominatorTree;
