//! What LLVM's intrinsics promise even when a test declares them with no attributes, or not at all.

use super::Attributes;

/// Intrinsics that work on each lane alone, so that a call can be widened.
const LANEWISE: &[&str] = &[
    "abs",
    "acos",
    "asin",
    "atan",
    "atan2",
    "bitreverse",
    "bswap",
    "canonicalize",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "ctlz",
    "ctpop",
    "cttz",
    "exp",
    "exp10",
    "exp2",
    "fabs",
    "floor",
    "fma",
    "fmuladd",
    "fptosi.sat",
    "fptoui.sat",
    "fshl",
    "fshr",
    "is.fpclass",
    "ldexp",
    "llrint",
    "llround",
    "log",
    "log10",
    "log2",
    "lrint",
    "lround",
    "maximum",
    "maximumnum",
    "maxnum",
    "minimum",
    "minimumnum",
    "minnum",
    "nearbyint",
    "pow",
    "powi",
    "rint",
    "round",
    "roundeven",
    "sadd.sat",
    "scmp",
    "sin",
    "sinh",
    "smax",
    "smin",
    "sqrt",
    "sshl.sat",
    "ssub.sat",
    "tan",
    "tanh",
    "trunc",
    "uadd.sat",
    "ucmp",
    "umax",
    "umin",
    "ushl.sat",
    "usub.sat",
];

/// Intrinsics that only tell the optimizer something, and can be dropped.
const HINTS: &[&str] =
    &["assume", "dbg", "lifetime", "experimental.noalias.scope.decl", "sideeffect", "pseudoprobe", "donothing"];

/// Whether `callee` is `llvm.<base>`, with or without type suffixes.
pub(crate) fn is(callee: &str, base: &str) -> bool {
    let suffix = callee.strip_prefix("llvm.").and_then(|rest| rest.strip_prefix(base));
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
}

/// An intrinsic's name without `llvm.`, `experimental.` and its type suffixes.
pub(crate) fn base_name(callee: &str) -> Option<&str> {
    let is_type = |part: &str| {
        let prefixes = ["nxv", "v", "i", "f", "p", "bf", "ppcf", "a"];
        let has_number = |prefix: &&str| {
            part.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        prefixes.iter().any(has_number)
    };
    let name = callee.strip_prefix("llvm.")?;
    let mut name = name.strip_prefix("experimental.").unwrap_or(name);
    while let Some((rest, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = rest;
    }
    Some(name)
}

/// The name of a lane-wise intrinsic, without `llvm.` and type suffixes.
pub(crate) fn lanewise(callee: &str) -> Option<&'static str> {
    let first = *callee.strip_prefix("llvm.")?.as_bytes().first()?;
    LANEWISE.iter().copied().find(|base| base.as_bytes()[0] == first && is(callee, base))
}

pub(crate) fn is_lanewise(base_name: &str) -> bool {
    LANEWISE.contains(&base_name)
}

pub(crate) fn is_hint(callee: &str) -> bool {
    HINTS.iter().any(|base| is(callee, base))
}

pub(crate) fn attributes(callee: &str) -> Attributes {
    if lanewise(callee).is_some() {
        Attributes::PURE | Attributes::SPECULATABLE
    } else if is(callee, "experimental.convergence") {
        Attributes::PURE | Attributes::CONVERGENT
    } else {
        Attributes::empty()
    }
}

/// The intrinsics by which a GPU's threads meet are convergent, whatever their declarations say.
pub(crate) fn convergence(callee: &str) -> Attributes {
    const FAMILIES: [&str; 12] = [
        "amdgcn.s.barrier",
        "amdgcn.wave.",
        "amdgcn.ballot",
        "amdgcn.readlane",
        "amdgcn.readfirstlane",
        "amdgcn.writelane",
        "amdgcn.permlane",
        "amdgcn.ds.bpermute",
        "nvvm.bar",
        "nvvm.shfl",
        "nvvm.vote",
        "nvvm.match",
    ];
    let is_convergent =
        callee.strip_prefix("llvm.").is_some_and(|name| FAMILIES.iter().any(|family| name.starts_with(family)));
    if is_convergent { Attributes::CONVERGENT } else { Attributes::empty() }
}
