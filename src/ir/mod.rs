//! LLVM IR: the model, its reader and printer, its checks, and passes over it. It knows nothing of plans.

pub(crate) mod alias;
mod annotation;
mod attribute;
mod builder;
mod check;
mod constant;
mod demanded;
mod escape;
mod function;
pub(crate) mod intrinsic;
mod known;
mod layout;
pub(crate) mod linear;
mod load_pre;
mod loop_form;
mod metadata;
mod module;
mod opcode;
mod parse;
mod pass;
mod print;
pub(crate) mod references;
mod sort_blocks;
mod split_edges;
mod ssa;
mod tbaa;
mod types;
pub(crate) mod vf;

pub use function::Function;
pub use module::Module;
pub use opcode::{Flags, Opcode, Predicate};
pub use pass::Pass;
pub use types::{Compound, FloatKind, Type};

pub(crate) use annotation::{Family, Treatment};
pub(crate) use attribute::{Attribute, AttributeList, Attributes, Memory, ModRef, Pointee, Position};
pub(crate) use builder::Builder;
pub(crate) use check::can_cast;
pub(crate) use constant::{Constant, Expression, sign_extend, zero_extend};
pub(crate) use function::{BlockId, Detail, Inst, InstId, Operand, Ordering, Parameter, Value};
pub(crate) use known::Known;
pub(crate) use layout::Step;
pub(crate) use loop_form::{Loops, in_loop_form};

pub(crate) use metadata::{Field, LoopHints, SourcePlace};
pub(crate) use module::{Global, Item, split_variant};
pub(crate) use opcode::Class;
pub(crate) use parse::{LoneConstant, LoneInst, LoneOperand, Unreadable, unescape};
pub(crate) use print::{Printer, Spelled, is_numbered, suffixed};
pub(crate) use tbaa::Tag;
pub(crate) use types::Shape;
pub(crate) use vf::Vf;

/// How deep types and constants may nest. They are read, compared and printed by recursion.
pub(crate) const MAX_NESTING: usize = 128;
