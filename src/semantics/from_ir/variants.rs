//! The vector function ABI: which scalar function a vector one stands for, and how it takes its arguments.

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::Module;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Passing {
    /// A lane of a vector, or one scalar for all lanes.
    AsItIs,
    /// The first lane's value. Each further lane has this much more.
    Linear(i64),
}

#[derive(Clone, Debug)]
pub(super) struct Variant {
    pub scalar: CompactString,
    pub parameters: Vec<Passing>,
    /// A mask follows the parameters.
    pub is_masked: bool,
}

/// The variants that some modules name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variants {
    by_vector_name: FxHashMap<CompactString, Variant>,
    scalars: FxHashSet<CompactString>,
}

impl Variants {
    /// Where the two disagree, the `scalar` code's module holds.
    pub fn of(scalar: &Module, vector: &Module) -> Variants {
        let names = vector.variant_names().chain(scalar.variant_names());
        let by_vector_name: FxHashMap<_, _> = names.filter_map(read).collect();
        Variants { scalars: by_vector_name.values().map(|it| it.scalar.clone()).collect(), by_vector_name }
    }

    /// A name of the ABI says what it stands for even where no attribute does.
    pub(super) fn find(variants: Option<&Variants>, callee: &str) -> Option<Variant> {
        variants.and_then(|it| it.by_vector_name.get(callee).cloned()).or_else(|| Some(read(callee)?.1))
    }

    /// That a function has a variant says that its calls may be made in any order.
    pub(super) fn has_variant(&self, scalar: &str) -> bool {
        self.scalars.contains(scalar)
    }
}

/// From `_ZGV<isa><mask><lanes><parameters>_<scalar name>`, perhaps with the vector function's name in brackets.
fn read(mangled: &str) -> Option<(CompactString, Variant)> {
    let (name, redirected) = crate::ir::split_variant(mangled).unwrap_or((mangled, mangled));
    let rest = name.strip_prefix("_ZGV")?;
    let (shape, scalar) = rest.strip_prefix("_LLVM_").or(rest.get(1..))?.split_once('_')?;
    let (mask, rest) = shape.split_at_checked(1)?;
    let mut rest = rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == 'x');
    let mut parameters = Vec::new();
    while let Some((letter, more)) = rest.split_at_checked(1) {
        let digits = more.strip_prefix('n').unwrap_or(more);
        rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
        let size: i64 = digits[..digits.len() - rest.len()].parse().unwrap_or(1);
        match letter {
            "v" | "u" => parameters.push(Passing::AsItIs),
            "l" => parameters.push(Passing::Linear(if more.starts_with('n') { -size } else { size })),
            // The alignment of the parameter before.
            "a" => {}
            _ => return None,
        }
    }
    Some((redirected.into(), Variant { scalar: scalar.into(), parameters, is_masked: mask == "M" }))
}
