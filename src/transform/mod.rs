//! The [`Pass`] trait, the [`Pipeline`] that verifies after each pass, and the built-in passes.
//!
//! Each pass works on built plans and on LLVM's, treats an unknown recipe as having effects, and expects a valid plan.

mod address;
mod cse;
mod dce;
mod dissolve;
mod fold_tail;
mod guard;
mod interleave_groups;
mod licm;
mod mask_accesses;
mod merge_blocks;
mod merge_regions;
mod pipeline;
mod regions;
mod runtime_checks;
mod simplify;
mod sink;
mod skeleton;
mod sum;
mod unroll;
mod vector_length;
mod vectorize;

use std::sync::Arc;

pub use cse::Cse;
pub use dce::Dce;
pub use dissolve::Dissolve;
pub use fold_tail::FoldTail;
pub use interleave_groups::InterleaveGroups;
pub use licm::Licm;
pub use mask_accesses::MaskAccesses;
pub use merge_blocks::MergeBlocks;
pub use merge_regions::MergeRegions;
pub use pipeline::{Cause, Failure, Pipeline, Step};
pub use regions::Regions;
pub use runtime_checks::RuntimeChecks;
pub use simplify::Simplify;
pub use sink::Sink;
pub use unroll::Unroll;
pub use vector_length::VectorLength;

pub(crate) use unroll::MAX_UF;
pub(crate) use vectorize::{Vectorize, has_several_exits};

use crate::plan::{EditError, Plan};

/// A transform of a plan.
///
/// ```
/// use vplanck::transform::{Pass, PassError};
/// use vplanck::{Plan, ir::Flags};
///
/// struct DropFlags;
///
/// impl Pass for DropFlags {
///     fn name(&self) -> &str {
///         "drop-flags"
///     }
///
///     fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
///         let mut flagged = plan.walk_recipes(None);
///         flagged.retain(|&recipe| plan[recipe].flags().contains(Flags::NSW));
///         for &recipe in &flagged {
///             plan.set_flags(recipe, plan[recipe].flags() - Flags::NSW)?;
///         }
///         Ok(!flagged.is_empty())
///     }
/// }
/// ```
pub trait Pass: Send + Sync {
    /// The name that reports and file tests use.
    fn name(&self) -> &str;

    /// Transforms `plan`, and tells whether it changed. A pass that declines leaves the plan as it was.
    fn run(&self, plan: &mut Plan) -> Result<bool, PassError>;
}

impl<P: Pass + ?Sized> Pass for Arc<P> {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        (**self).run(plan)
    }
}

/// Why a pass did not finish.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PassError {
    /// The pass cannot be right for this plan, for this reason. That is no fault.
    #[error("{0}")]
    Declined(String),
    /// The pass misused an edit.
    #[error(transparent)]
    Edit(#[from] EditError),
}

pub(crate) fn decline<T>(reason: impl Into<String>) -> Result<T, PassError> {
    Err(PassError::Declined(reason.into()))
}

/// A pass made of a name and a function.
pub fn from_fn(
    name: &str,
    run: impl Fn(&mut Plan) -> Result<bool, PassError> + Send + Sync + 'static,
) -> impl Pass + 'static {
    struct Named<F>(String, F);
    impl<F: Fn(&mut Plan) -> Result<bool, PassError> + Send + Sync> Pass for Named<F> {
        fn name(&self) -> &str {
            &self.0
        }

        fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
            self.1(plan)
        }
    }
    Named(name.to_owned(), run)
}

/// The name of each built-in pass, with what it does.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("dce", "erase unused recipes, dead phi cycles and empty replicate regions"),
    ("simplify", "fold identities of arithmetic, masks, selects and blends"),
    ("cse", "reuse an equal recipe that dominates"),
    ("licm", "hoist invariant recipes out of loop regions"),
    ("sink", "sink scalar operands into the replicate regions that use them"),
    ("merge-regions", "merge neighbouring replicate regions that have the same mask"),
    ("merge-blocks", "merge each block with its only successor"),
    ("unroll", "make UF parts explicit; `unroll=N` names the factor"),
    ("fold-tail", "mask the last vector iteration, so that no scalar remainder runs"),
    ("dissolve", "turn loop regions into plain cycles"),
    ("regions", "turn plain cycles into loop regions"),
    ("runtime-checks", "test each assumption before the loop, and fall back to the scalar loop"),
    ("mask-accesses", "replace guarded replicate regions with masked loads and stores"),
    ("interleave-groups", "join strided loads and stores into interleave groups"),
    ("vector-length", "fold the tail with an explicit vector length"),
];

/// The built-in pass of this name. Plain `unroll` unrolls by `uf`.
pub fn by_name(name: &str, uf: u32) -> Option<Arc<dyn Pass>> {
    Some(match name {
        "dce" => Arc::new(Dce),
        "simplify" => Arc::new(Simplify),
        "cse" => Arc::new(Cse),
        "licm" => Arc::new(Licm),
        "sink" => Arc::new(Sink),
        "merge-regions" => Arc::new(MergeRegions),
        "merge-blocks" => Arc::new(MergeBlocks),
        "unroll" => Arc::new(Unroll::by(uf)),
        "fold-tail" => Arc::new(FoldTail),
        "dissolve" => Arc::new(Dissolve),
        "regions" => Arc::new(Regions),
        "runtime-checks" => Arc::new(RuntimeChecks),
        "mask-accesses" => Arc::new(MaskAccesses),
        "interleave-groups" => Arc::new(InterleaveGroups),
        "vector-length" => Arc::new(VectorLength),
        _ => Arc::new(Unroll::by(name.strip_prefix("unroll=")?.parse().ok()?)),
    })
}
