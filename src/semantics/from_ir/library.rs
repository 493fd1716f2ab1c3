//! The functions of the C library that are LLVM's intrinsics under other names.

use super::Compiler;
use crate::ir::{Attributes, Flags, FloatKind, Inst, Type};

/// Each takes so many floats, and gives one.
const OF_FLOATS: [(usize, &str); 3] = [
    (
        1,
        "acos asin atan ceil cos cosh exp exp10 exp2 fabs floor log log10 log2 nearbyint rint round roundeven sin sinh sqrt tan tanh trunc",
    ),
    (2, "atan2 copysign fmax fmaximum_num fmin fminimum_num pow"),
    (3, "fma"),
];

/// The intrinsic that a function of this name and type is, and the flags that it has.
pub(super) fn library_intrinsic<'n>(name: &'n str, parameters: &[&Type], result: &Type) -> Option<(&'n str, Flags)> {
    let stem = match parameters.first()? {
        Type::Float(FloatKind::Float) => name.strip_suffix('f')?,
        Type::Float(FloatKind::Double) => name,
        _ => return None,
    };
    let fits = match stem {
        "ldexp" => parameters[1..] == [&Type::I32] && result == parameters[0],
        "lrint" | "llrint" | "lround" | "llround" => parameters.len() == 1 && matches!(result, Type::Int(32 | 64)),
        _ => {
            let is_listed =
                |&(count, names): &(usize, &str)| count == parameters.len() && names.split(' ').any(|it| it == stem);
            OF_FLOATS.iter().any(is_listed) && parameters.iter().all(|&ty| ty == result)
        }
    };
    fits.then_some(match stem {
        // C lets these two give either zero.
        "fmin" => ("minnum", Flags::NSZ),
        "fmax" => ("maxnum", Flags::NSZ),
        "fminimum_num" => ("minimumnum", Flags::empty()),
        "fmaximum_num" => ("maximumnum", Flags::empty()),
        _ => (stem, Flags::empty()),
    })
}

impl Compiler<'_> {
    /// Whether LLVM may take `name`, at this call, for the library's function.
    pub(super) fn may_be_builtin(&self, call: &Inst, name: &str) -> bool {
        let (module, attributes) = (self.module, self.module.call_attributes(self.function, call));
        let own = module.declared(name).map(|callee| module.attributes(&callee.attributes)).unwrap_or_default();
        let forbids = |attribute: &str| {
            let quoted = attribute.trim_matches('"');
            quoted == "no-builtins" || quoted.strip_prefix("no-builtin-") == Some(name)
        };
        let is_builtin =
            attributes.contains(Attributes::BUILTIN) || !(attributes | own).contains(Attributes::NO_BUILTIN);
        is_builtin
            && !(attributes | own).intersects(Attributes::INTERNAL | Attributes::STRICT_FP)
            && !module.compared(&self.function.attributes).any(|it| forbids(&it.name))
    }
}
