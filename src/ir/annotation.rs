//! The closed world: one table of LLVM's attributes, metadata kinds, loop properties and bundles. What it lacks is kept.
//!
//! Every flag is modelled. Orderings, and the bundles of other calls than `llvm.assume`, are part of what an
//! instruction does, so that both sides must have the same.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    /// With linkages, calling conventions and tail markers. A string attribute's name has its quotes.
    Attribute,
    Metadata,
    /// An entry of an `!llvm.loop`, without its `llvm.loop.`.
    LoopProperty,
    /// A bundle of an `llvm.assume`.
    Assumption,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Treatment {
    /// Its meaning is part of the code, or is checked. Where that is not possible, it is kept.
    Modelled,
    /// It has no meaning.
    Hint,
    /// The target may have it only where the source has it on the same thing.
    Kept,
    /// To drop it is wrong too.
    Same,
    /// The same on both sides, and on a call and its callee.
    Abi,
}

/// Names have spaces between them. One that ends in a dot stands for all that start with it.
const TABLE: &[(Family, Treatment, &str)] = &[
    (
        Family::Attribute,
        Treatment::Modelled,
        r#"align dereferenceable dereferenceable_or_null nofpclass nonnull noundef range
        "vector-function-abi-variant""#,
    ),
    (
        Family::Attribute,
        Treatment::Hint,
        r#"alwaysinline ccc cold external flatten hot immarg inlinehint minsize noinline noipa nomerge nonlazybind
        nooutline noprofile optdebug optforfuzzing optnone optsize skipprofile
        "min-legal-vector-width" "no-inline-line-tables" "prefer-vector-width" "profile-sample-accurate" "target-cpu"
        "target-features" "tune-cpu" "use-sample-profile""#,
    ),
    (
        Family::Attribute,
        Treatment::Kept,
        r#"allocalign allockind allocptr allocsize argmemonly builtin captures coro_elide_safe
        coro_only_destroy_when_complete dead_on_return dead_on_unwind inaccessiblemem_or_argmemonly inaccessiblememonly
        initializes local_unnamed_addr memory mustprogress noalias nocallback nocreateundeforpoison nodivergencesource
        nofree norecurse noreturn nosync nounwind readnone readonly returned speculatable tail unnamed_addr willreturn
        writable writeonly
        "alloc-family" "approx-func-fp-math" "less-precise-fpmad" "no-infs-fp-math" "no-nans-fp-math"
        "no-signed-zeros-fp-math" "no-trapping-math" "unsafe-fp-math""#,
    ),
    (
        Family::Attribute,
        Treatment::Same,
        r#"addrspace appending available_externally comdat common convergent default denormal_fpenv
        disable_sanitizer_instrumentation dllexport dllimport dso_local dso_preemptable extern_weak
        externally_initialized fn_ret_thunk_extern gc hidden hybrid_patchable internal jumptable linkonce linkonce_odr
        musttail naked nobuiltin nocf_check noduplicate noimplicitfloat noredzone nosanitize_bounds nosanitize_coverage
        notail null_pointer_is_valid partition personality prefix presplitcoroutine private prologue protected
        returns_twice safestack sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory
        sanitize_memtag sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread
        sanitize_type section shadowcallstack speculative_load_hardening ssp sspreq sspstrong strictfp thread_local
        uwtable vscale_range weak weak_odr
        "aarch64_pstate_sm_body" "allow_direct_access_in_hot_patch_function" "denormal-fp-math" "denormal-fp-math-f32" "loader-replaceable"
        "marked_for_windows_hot_patching" "no-builtins" "no-jump-tables""#,
    ),
    (
        Family::Attribute,
        Treatment::Abi,
        "... alignstack byref byval elementtype inalloca inreg nest noext preallocated signext sret swiftasync swifterror
        swiftself zeroext",
    ),
    (
        Family::Metadata,
        Treatment::Modelled,
        "alias.scope align dereferenceable dereferenceable_or_null llvm.loop noalias nofpclass nonnull noundef range tbaa",
    ),
    (
        Family::Metadata,
        Treatment::Hint,
        "DIAssignID annotation callsite dbg heapallocsite inline_history irr_loop mem.cache_hint memprof nontemporal
        nosanitize prof section_prefix srcloc unpredictable",
    ),
    (
        Family::Metadata,
        Treatment::Kept,
        "absolute_symbol alloc_token associated callback callee_type callees captures coro.outside.frame
        elf_section_properties exclude fpmath func_sanitize implicit.ref invariant.group invariant.load kcfi_type
        llvm.access.group llvm.mem.parallel_loop_access llvm.preserve.access.index make.implicit mmra noalias.addrspace
        nofree pcsections tbaa.struct type vcall_visibility",
    ),
    // The first two let floats be reordered. The accesses that the third names are kept.
    (Family::LoopProperty, Treatment::Modelled, "vectorize.enable vectorize.width parallel_accesses"),
    (
        Family::LoopProperty,
        Treatment::Hint,
        "align disable_nonforced distribute. estimated_trip_count interleave. isdistributed isvectorized
        licm_versioning. peeled. pipeline. unroll. unroll_and_jam. unswitch. vectorize.",
    ),
    (Family::LoopProperty, Treatment::Kept, "mustprogress"),
    (Family::Assumption, Treatment::Modelled, "align dereferenceable dereferenceable_or_null nonnull noundef"),
    (Family::Assumption, Treatment::Hint, "cold ignore"),
    (Family::Assumption, Treatment::Kept, "separate_storage"),
];

static INDEX: LazyLock<FxHashMap<(Family, &str), Treatment>> = LazyLock::new(|| {
    let entries = TABLE
        .iter()
        .flat_map(|&(family, treatment, names)| names.split_whitespace().map(move |name| ((family, name), treatment)));
    entries.collect()
});

impl Family {
    pub fn listed(self, name: &str) -> Option<Treatment> {
        let index: &FxHashMap<(Family, &str), Treatment> = &INDEX;
        let by_prefix = || index.get(&(self, &name[..=name.find('.')?]));
        index.get(&(self, name)).or_else(by_prefix).copied()
    }

    pub fn treatment(self, name: &str) -> Treatment {
        self.listed(name).unwrap_or(Treatment::Kept)
    }
}
