//! The closed world, for all that is not an op of the code.

use crate::ir::{Function, Module};

/// A difference between two functions that running their code does not examine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unexamined {
    #[error("the two functions have different signatures")]
    Signature,
}

pub(crate) fn unexamined(source: (&Module, &Function), target: (&Module, &Function)) -> Option<Unexamined> {
    let (source, target) = (source.1, target.1);
    let has_same_parameters = source.parameters.iter().map(|it| &it.ty).eq(target.parameters.iter().map(|it| &it.ty));
    (source.result != target.result || !has_same_parameters).then_some(Unexamined::Signature)
}
