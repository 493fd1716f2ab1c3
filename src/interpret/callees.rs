//! What the tester may make up about each call, and what it must doubt.
//!
//! LLVM knows the C library by name, and may fold or replace a call to it. A name here can only turn a difference into
//! a suspect, or give an allocation the size that LLVM knows it to have.

use crate::ir::Opcode;
use crate::obligation::Side;
use crate::semantics::{Call, Callee};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CalleeKind {
    /// It may be any function that its attributes allow.
    External,
    /// The module defines it.
    Defined,
    Library,
    /// `malloc` and its like, whose size is the product of so many arguments.
    Allocator {
        factors: usize,
        is_zeroed: bool,
    },
    /// A volatile or an atomic access, or a fence.
    Access,
    Unmodelled,
    Kept,
}

impl CalleeKind {
    /// Whether other code may do the same without this call.
    pub fn may_be_replaced(self) -> bool {
        !matches!(self, CalleeKind::External | CalleeKind::Access | CalleeKind::Kept)
    }

    /// Whether it has results and effects of its own, which ours need not be.
    pub fn has_own_meaning(self) -> bool {
        matches!(self, CalleeKind::Library | CalleeKind::Unmodelled)
    }
}

/// Those that LLVM folds, apart from the ones that the rules below cover.
const LIBRARY: &str = "abs labs llabs aligned_alloc atof atoi atol atoll bcmp bcopy bzero ffs ffsl ffsll fls flsl flsll \
    fgetc fgets fiprintf fopen fprintf fputc fputs fread free fwrite getc getchar htonl htons ntohl ntohs iprintf isascii \
    isdigit posix_memalign printf putc putchar puts realloc reallocf reallocarray siprintf snprintf sprintf stpcpy \
    stpncpy toascii valloc vsnprintf vsprintf wcslen exit _Exit";

/// Each also with an `f` or an `l` after it.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cabs cbrt ceil copysign cos cosh erf exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp log log10 log1p log2 logb lrint llrint lround \
    llround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round roundeven scalbn sin sincos sinh sqrt \
    tan tanh tgamma trunc";

fn is_in_library(name: &str) -> bool {
    let is_listed = |list: &str, name: &str| list.split_ascii_whitespace().any(|it| it == name);
    let is_of_strings =
        (name.starts_with("str") || name.starts_with("mem")) && name.bytes().all(|it| it.is_ascii_lowercase());
    let has_prefix = ["__", "_Znw", "_Zna", "_Zdl", "_Zda", "memset_pattern"].iter().any(|it| name.starts_with(it));
    is_of_strings
        || has_prefix
        || is_listed(LIBRARY, name.trim_end_matches("_unlocked"))
        || is_listed(MATHEMATICS, name)
        || name.strip_suffix(['f', 'l']).is_some_and(|name| is_listed(MATHEMATICS, name))
}

fn kind(side: &Side, call: &Call, opcode: Opcode) -> CalleeKind {
    let gives_pointer = call.results.first().is_some_and(|it| it.ty.is_pointer());
    match &call.callee {
        Callee::Pointer => CalleeKind::External,
        Callee::Kept(_) => CalleeKind::Kept,
        Callee::Function(name) => match (name.as_str(), call.arguments.len()) {
            _ if side.module.function(name).is_some() => CalleeKind::Defined,
            ("malloc" | "_Znwm" | "_Znam" | "_Znwj" | "_Znaj", 1) if gives_pointer => {
                CalleeKind::Allocator { factors: 1, is_zeroed: false }
            }
            ("calloc", 2) if gives_pointer => CalleeKind::Allocator { factors: 2, is_zeroed: true },
            (name, _) if is_in_library(name) => CalleeKind::Library,
            _ => CalleeKind::External,
        },
        Callee::Unmodelled(_) => match opcode {
            Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg | Opcode::Fence
                if call.effects.hidden =>
            {
                CalleeKind::Access
            }
            _ => CalleeKind::Unmodelled,
        },
    }
}

/// One for each of the code's calls.
pub(super) fn kinds(side: &Side) -> Vec<CalleeKind> {
    let mut kinds = vec![CalleeKind::External; side.code.calls.len()];
    for (op, origin) in side.code.ops.iter().zip(&side.code.origins) {
        if let crate::semantics::Action::Call(number) = op.action {
            kinds[number as usize] = kind(side, &side.code.calls[number as usize], side.function[origin.inst].opcode);
        }
    }
    kinds
}
