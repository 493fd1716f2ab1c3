//! What LLVM's intrinsics promise even when a test declares them with no attributes, or not at all.

use super::Attributes;
#[cfg(feature = "equiv")]
use super::{Memory, ModRef};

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

/// Whether a call to it means nothing at all to the program.
#[cfg(feature = "equiv")]
pub(crate) fn is_ignored(callee: &str) -> bool {
    ["dbg", "donothing", "fake.use", "prefetch", "pseudoprobe", "sideeffect"].iter().any(|base| is(callee, base))
}

/// Whether the intrinsic reads or writes through its argument at `position`, and does nothing else with it.
#[cfg(feature = "equiv")]
pub(crate) fn only_accesses(base_name: &str, position: usize) -> bool {
    match memory(base_name) {
        Some(Memory { arguments: ModRef::READS, .. }) => position == 0,
        Some(Memory { arguments: ModRef::WRITES, .. }) if base_name.starts_with("memset") => position == 0,
        Some(Memory { arguments: ModRef::WRITES, .. }) => position == 1,
        Some(Memory { arguments: ModRef::ALL, .. }) => true,
        _ => false,
    }
}

/// Whether each lane of each result depends on that lane of the arguments alone.
#[cfg(feature = "equiv")]
pub(crate) fn is_elementwise(base_name: &str) -> bool {
    const OTHERS: &str = "arithmetic.fence clmul expect expect.with.probability frexp modf ptrmask sincos sincospi
        smul.fix smul.fix.sat umul.fix umul.fix.sat";
    is_lanewise(base_name)
        || base_name.ends_with(".with.overflow")
        || OTHERS.split_whitespace().any(|it| it == base_name)
}

/// The memory that an intrinsic touches, if it is one that is known. Each of those returns, and does not synchronize.
#[cfg(feature = "equiv")]
pub(crate) fn memory(base_name: &str) -> Option<Memory> {
    let through_arguments = match base_name {
        "masked.load" | "masked.gather" | "masked.expandload" => ModRef::READS,
        "vp.load" | "vp.load.ff" | "vp.gather" | "vp.strided.load" => ModRef::READS,
        "masked.store" | "masked.scatter" | "masked.compressstore" => ModRef::WRITES,
        "vp.store" | "vp.scatter" | "vp.strided.store" | "memset" | "memset.inline" => ModRef::WRITES,
        "memcpy" | "memcpy.inline" | "memmove" | "lifetime.start" | "lifetime.end" => ModRef::ALL,
        _ if base_name.starts_with("vector.histogram.") => ModRef::ALL,
        "masked.sdiv" | "masked.udiv" | "masked.srem" | "masked.urem" => ModRef::NONE,
        "assume" | "cttz.elts" | "get.active.lane.mask" | "get.vector.length" | "stepvector" => ModRef::NONE,
        "threadlocal.address" | "vscale" | "noalias.scope.decl" => ModRef::NONE,
        _ if ["vector.", "vp.", "loop.dependence."].iter().any(|family| base_name.starts_with(family)) => ModRef::NONE,
        _ if is_elementwise(base_name) => ModRef::NONE,
        _ => return None,
    };
    Some(Memory::of_arguments(through_arguments))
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
