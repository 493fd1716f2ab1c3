//! How bad a difference is.

/// What kind of difference a counterexample shows. The worst comes first, and is the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "cli", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Class {
    /// A result, some memory or a call is another.
    #[default]
    Value,
    /// The target has undefined behaviour.
    Undefined,
    /// The target has poison or `undef`, or a value that is frozen from it, where the source has a value.
    Poison,
    /// Only the sign of a zero is another.
    ZeroSign,
}

impl std::fmt::Display for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Class::Value => "value",
            Class::Undefined => "undefined",
            Class::Poison => "poison",
            Class::ZeroSign => "zero-sign",
        })
    }
}
