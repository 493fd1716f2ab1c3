//! What the tester may make up about each call, and what it must doubt.
//!
//! LLVM knows the C library by name, and may fold or replace a call to it. A name here can only turn a difference into
//! a suspect, or give an allocation the size that LLVM knows it to have.

use crate::ir::{Attributes, Flags, Inst, Memory, Opcode, Ordering, intrinsic};
use crate::obligation::Side;
use crate::semantics::{Action, Call, Callee};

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
    Free,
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
        matches!(self, CalleeKind::Library | CalleeKind::Free | CalleeKind::Unmodelled)
    }
}

/// Those that LLVM folds, apart from the ones that the rules below cover.
const LIBRARY: &str = "abs access labs llabs aligned_alloc atof atoi atol atoll bcmp bcopy bzero ffs ffsl ffsll fls flsl flsll \
    fgetc fgets fiprintf fopen fprintf fputc fputs fread fwrite getc getchar htonl htons ntohl ntohs iprintf isascii \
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

/// Whether its declaration says what it allocates or frees.
fn manages_memory(side: &Side, name: &str) -> bool {
    let mut attributes = side.module.declared(name).into_iter().flat_map(|it| side.module.compared(&it.attributes));
    attributes.any(|it| matches!(it.name.as_str(), "allocsize" | "allockind"))
}

fn kind(side: &Side, call: &Call, inst: &Inst) -> CalleeKind {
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
            ("free", 1) => CalleeKind::Free,
            (name, _) if is_in_library(name) || manages_memory(side, name) => CalleeKind::Library,
            _ => CalleeKind::External,
        },
        // LLVM may merge, drop and move these almost as it does plain ones.
        Callee::Unmodelled(_) if inst.ordering() == Ordering::Unordered && !inst.flags.contains(Flags::VOLATILE) => {
            CalleeKind::Unmodelled
        }
        Callee::Unmodelled(_) => match inst.opcode {
            Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg | Opcode::Fence
                if call.effects.hidden =>
            {
                CalleeKind::Access
            }
            _ => CalleeKind::Unmodelled,
        },
    }
}

/// What a machine must know of a call, beyond its effects.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallSite {
    pub kind: CalleeKind,
    /// It is `noreturn`, and nothing here catches what it throws.
    pub never_returns: bool,
    /// It writes no memory, not even hidden state, so a second call may be known to give the same.
    pub only_reads: bool,
    /// A second call does nothing that the first has not.
    pub is_idempotent: bool,
    /// It reads no memory, so with the same arguments it writes the same again.
    pub only_writes: bool,
    /// Its metadata keeps it from some memory.
    pub is_restrained: bool,
    /// It is a tail call.
    pub spares_stack: bool,
    /// It writes some bytes of an argument, and does not read them first.
    pub initializes: bool,
    pub captures_in_part: bool,
    /// It copies a `byval` argument, whose bytes are therefore there.
    pub copies: bool,
    /// It is an atomic access that is not volatile, so its bytes are there too.
    pub is_atomic: bool,
    /// The position of the argument that it returns.
    pub returned: Option<usize>,
}

impl CallSite {
    pub const UNKNOWN: CallSite = CallSite {
        kind: CalleeKind::External,
        never_returns: false,
        only_reads: false,
        is_idempotent: false,
        only_writes: false,
        is_restrained: false,
        spares_stack: false,
        initializes: false,
        captures_in_part: false,
        copies: false,
        is_atomic: false,
        returned: None,
    };

    fn of(side: &Side, call: &Call, inst: &Inst) -> CallSite {
        let (module, function, kind) = (side.module, side.function, kind(side, call, inst));
        let Some(own) = inst.call().filter(|_| kind != CalleeKind::Kept) else {
            let is_atomic = inst.ordering() != Ordering::NotAtomic && !inst.flags.contains(Flags::VOLATILE);
            return CallSite { kind, is_atomic: is_atomic && !side.code.null_is_valid, ..CallSite::UNKNOWN };
        };
        let declared = function.callee(inst).and_then(|name| module.declared(name));
        let memory = module.memory(&own.attributes) & declared.map_or(Memory::ALL, |it| module.memory(&it.attributes));
        let is_returned = |&position: &usize| {
            let of_call = inst.argument_attributes(position + 1).into_iter().flat_map(|it| &it.compared);
            let of_callee = declared.and_then(|it| it.parameters.get(position)).into_iter().flat_map(|it| &it.compared);
            of_call.chain(of_callee).any(|it| it.name == "returned")
        };
        let of_call = own.argument_attributes.iter().map(|(_, it)| it.direct);
        let passing: Attributes =
            of_call.chain(declared.into_iter().flat_map(|it| &it.parameters).map(|it| it.attributes)).collect();
        // Where each argument is one scalar.
        let first = usize::from(call.callee == Callee::Pointer);
        let is_plain = call.results.len() == 1 && call.arguments.len() == first + inst.arguments().len();
        let is_trap =
            function.callee(inst).is_some_and(|name| ["trap", "ubsantrap"].iter().any(|it| intrinsic::is(name, it)));
        CallSite {
            kind,
            never_returns: inst.opcode == Opcode::Call
                && (is_trap || module.call_attributes(function, inst).contains(Attributes::NO_RETURN)),
            only_reads: !memory.anywhere().writes && kind != CalleeKind::Unmodelled,
            is_idempotent: !memory.anywhere().writes
                || !(memory.hidden.reads || memory.other.writes || memory.arguments.writes),
            only_writes: !memory.anywhere().reads,
            is_restrained: function
                .attachments(inst)
                .any(|(kind, _)| matches!(kind, "noalias" | "alias.scope" | "tbaa")),
            spares_stack: own.attributes.direct.contains(Attributes::TAIL) && !passing.contains(Attributes::BY_VALUE),
            initializes: passing.contains(Attributes::INITIALIZES),
            captures_in_part: passing.contains(Attributes::CAPTURES_IN_PART),
            copies: passing.contains(Attributes::BY_VALUE),
            is_atomic: false,
            returned: (0..inst.arguments().len())
                .find(is_returned)
                .filter(|_| is_plain)
                .map(|position| first + position),
        }
    }
}

/// One for each of the code's calls.
pub(super) fn call_sites(side: &Side) -> Vec<CallSite> {
    let mut sites = vec![CallSite::UNKNOWN; side.code.calls.len()];
    for (op, origin) in side.code.ops.iter().zip(&side.code.origins) {
        if let Action::Call(number) = op.action {
            sites[number as usize] = CallSite::of(side, &side.code.calls[number as usize], &side.function[origin.inst]);
        }
    }
    sites
}
