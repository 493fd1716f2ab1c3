//! The model: regions, blocks, recipes and values, their edits, and the dominator tree.
//!
//! A [`Plan`] is a graph of [`Node`]s. A node is a block of [`Recipe`]s, a block that wraps an IR block, or a region
//! with a graph of its own. Index a plan with an id to read the thing: `plan[recipe].kind()`. Indexing with a stale
//! id panics with a message, as a `Vec` does out of bounds; [`Plan::contains`] asks first. Edits return an
//! [`EditError`] and then change nothing.
//!
//! A plan may be wrong: edits keep use lists and edges consistent, and leave the rest to [`verify`](crate::verify()).
//!
//! ```
//! use vplanck::ir::Opcode;
//! use vplanck::plan::{At, Kind, NewRecipe, NodeKind, Plan};
//!
//! let mut plan = Plan::new("count to n");
//! let body = plan.add_block("vector.body", None)?;
//! plan.add_edge(plan.entry(), body, &[])?;
//! plan.wrap_in_region(body, body, NodeKind::Loop, "vector loop")?;
//!
//! let (zero, one, n) = (plan.live_in("0"), plan.live_in("1"), plan.live_in("%n"));
//! let phi = plan.insert(At::End(body), NewRecipe::new(Kind::CanonicalIv, [zero]))?;
//! let index = plan[phi].results()[0];
//! let next = plan.define(At::End(body), NewRecipe::new(Opcode::Add, [index, one]))?;
//! plan.push_operand(phi, next)?;
//! plan.insert(At::End(body), NewRecipe::new(Kind::BranchOnCount, [next, n]))?;
//! vplanck::assert_valid!(plan);
//! # Ok::<(), vplanck::plan::EditError>(())
//! ```

mod as_graph;
mod assumption;
mod detail;
mod dominance;
mod edit_graph;
mod edit_recipes;
mod error;
mod expr;
mod factors;
mod from_graph;
mod infer;
mod kind;
mod literal;
mod model;
mod new_recipe;
mod recipe;
mod reduction;
mod signature;
mod skeleton;
mod view;
mod visit;
mod walk;

pub use crate::graph::Reason;
pub use crate::ir::vf::Vf;
pub use assumption::Assumption;
pub use dominance::DominatorTree;
pub use edit_recipes::At;
pub use error::EditError;
pub use kind::{Effect, Form, Kind};
pub use model::{Definition, Id, Node, NodeId, NodeKind, Plan, RecipeId, Symbol, Use, Value, ValueId};
pub use new_recipe::NewRecipe;
pub use recipe::Recipe;
pub use reduction::ReductionOp;
pub use skeleton::{Remainder, Skeleton};
pub use view::{Active, Distance, Member, View};

pub(crate) use assumption::{Condition, ScalarLoop};
pub(crate) use detail::{Bundle, Callee, Detail, Group, Traits, Wrapped};
pub(crate) use expr::{Expr, Operator};
pub(crate) use factors::Factors;
pub(crate) use infer::Types;
pub(crate) use kind::{MANY, Row};
pub(crate) use literal::Spelling;
pub(crate) use model::{Declaration, RegionRole, RegionValue, ir_name, slot};
pub(crate) use recipe::{LABEL_MARK, Label, OPERAND_MARK, RESULT_MARK, is_ir_phi};
pub(crate) use signature::Shape;

/// The block at whose end a phi reads an operand.
pub type Incoming = crate::graph::Incoming<NodeId>;
