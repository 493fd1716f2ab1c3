//! LLVM IR: the model, its reader and printer, its checks, and passes over it. It knows nothing of plans.

pub(crate) mod alias;
mod annotation;
mod attribute;
#[cfg(feature = "equiv")]
mod builder;
mod check;
mod constant;
#[cfg(feature = "equiv")]
mod demanded;
#[cfg(feature = "equiv")]
mod escape;
mod function;
pub(crate) mod intrinsic;
#[cfg(feature = "equiv")]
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
#[cfg(feature = "equiv")]
pub(crate) mod references;
pub(crate) mod role;
mod sort_blocks;
mod split_edges;
mod ssa;
#[cfg(feature = "equiv")]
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
#[cfg(feature = "equiv")]
pub(crate) use builder::Builder;
pub(crate) use check::can_cast;
#[cfg(feature = "equiv")]
pub(crate) use constant::Expression;
pub(crate) use constant::{Constant, sign_extend, zero_extend};
#[cfg(feature = "equiv")]
pub(crate) use function::Parameter;
pub(crate) use function::{BlockId, Detail, Inst, InstId, Operand, Ordering, Value};
#[cfg(feature = "equiv")]
pub(crate) use known::Known;
pub(crate) use layout::Step;
pub(crate) use loop_form::{Loops, in_loop_form};

#[cfg(feature = "cli")]
pub(crate) use metadata::SourcePlace;
pub(crate) use metadata::{Field, LoopHints};
pub(crate) use module::Global;
#[cfg(feature = "equiv")]
pub(crate) use module::{Item, split_variant};
pub(crate) use opcode::Class;
#[cfg(feature = "equiv")]
pub(crate) use parse::LoneConstant;
pub(crate) use parse::{LoneInst, LoneOperand};
#[cfg(feature = "cli")]
pub(crate) use parse::{Unreadable, unescape};
#[cfg(feature = "equiv")]
pub(crate) use print::Spelled;
pub(crate) use print::{Printer, is_numbered, suffixed};
#[cfg(feature = "equiv")]
pub(crate) use tbaa::Tag;
pub(crate) use types::Shape;
pub(crate) use vf::Vf;

/// How deep types and constants may nest. They are read, compared and printed by recursion.
pub(crate) const MAX_NESTING: usize = 128;
