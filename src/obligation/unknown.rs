//! Finds a promise of the vector code that is not checked, and that the scalar code does not make.

use compact_str::{CompactString, format_compact};
use rustc_hash::FxHashSet;

use super::{Obligation, Side};
use crate::ir::{Flags, Opcode, intrinsic};

/// The metadata that the semantics checks, and the metadata that only advises.
const UNDERSTOOD: [&str; 15] = [
    "range",
    "noundef",
    "invariant.load",
    "tbaa",
    "alias.scope",
    "noalias",
    "llvm.access.group",
    "dbg",
    "DIAssignID",
    "llvm.loop",
    "prof",
    "unpredictable",
    "nontemporal",
    "annotation",
    "nosanitize",
];

impl Side<'_> {
    fn unchecked_promises(&self) -> Vec<CompactString> {
        let (function, mut all) = (self.function, Vec::new());
        for inst in function.inst_ids().map(|id| &function[id]) {
            let kinds = function.attachments(inst).map(|(kind, _)| kind).filter(|kind| !UNDERSTOOD.contains(kind));
            all.extend(kinds.map(|kind| format_compact!("!{kind}")));
            let Some(call) = inst.call() else { continue };
            let name = function.callee(inst).and_then(intrinsic::base_name).unwrap_or_default();
            let checks_alignment = name.starts_with("masked.") || name.starts_with("vp.");
            for list in call.argument_attributes.iter().map(|(_, list)| list).chain([&call.attributes]) {
                all.extend(list.others.iter().cloned());
                if list.pointee.align > 0 && !checks_alignment {
                    all.push(format_compact!("align {}", 1u64 << list.pointee.align));
                }
                if list.pointee.bytes > 0 {
                    all.push(format_compact!("dereferenceable({})", list.pointee.bytes));
                }
            }
        }
        all
    }

    fn flags_of(&self, is_wanted: impl Fn(Opcode) -> bool) -> Flags {
        let insts = self.function.inst_ids().map(|id| &self.function[id]);
        insts.filter(|inst| is_wanted(inst.opcode)).map(|inst| inst.flags).collect()
    }
}

impl Obligation<'_> {
    pub fn unknown_promise(&self) -> Option<CompactString> {
        /// How a call is made, which promises nothing.
        const CONVENTIONS: [&str; 4] = ["aarch64_vector_pcs", "aarch64_sve_vector_pcs", "signext", "zeroext"];
        let granted: FxHashSet<_> = self.source.unchecked_promises().into_iter().collect();
        let is_new = |promise: &CompactString| !granted.contains(promise) && !CONVENTIONS.contains(&promise.as_str());
        let on_phis = self.target.flags_of(|opcode| opcode == Opcode::Phi) - self.source.flags_of(|_| true);
        let flags = (!on_phis.is_empty()).then(|| format_compact!("phi{on_phis}"));
        self.target.unchecked_promises().into_iter().find(is_new).or(flags)
    }
}
