//! The target's accesses that have alias scopes, as one step's proof hands them to the others.

use crate::ir::InstId;

/// An instruction of the target that has alias scopes, with the source's instructions that it may stand for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Scoped {
    pub(super) inst: InstId,
    pub(super) twins: Vec<InstId>,
    /// Its step, if it stands in vector code. That step's own proof compares any two such accesses.
    pub vector_step: Option<usize>,
}
