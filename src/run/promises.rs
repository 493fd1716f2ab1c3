//! Whether a run has kept what its metadata promises of memory. If not, its behaviour is undefined.

use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::Touch;
use crate::code::{Action, Code};
use crate::ir::{InstId, Opcode};
use crate::lower::Side;

/// How many instructions that touch one byte are compared with each other.
const MOST_PER_BYTE: usize = 32;

/// `trace` has each access, with a time that changes from block to block.
pub(super) fn are_kept(side: &Side, code: &Code, trace: &[(Touch, u64)]) -> bool {
    let (module, function) = (side.module, &*side.function);
    let branches = function.inst_ids().map(|id| &function[id]).filter(|inst| inst.opcode == Opcode::Br);
    let parallel: FxHashSet<u32> =
        branches.flat_map(|branch| module.loop_hints(function, branch).parallel_groups).collect();
    let is_parallel =
        |id: InstId| module.access_groups(function, &function[id]).iter().any(|group| parallel.contains(group));
    // For each byte, the first time that each instruction has touched it.
    let mut touched = FxHashMap::<u64, Vec<(InstId, bool, u64)>>::default();
    let mut compared = FxHashSet::default();
    for &(touch, time) in trace {
        let (own, writes) = (code.origins[touch.op as usize].inst, code.ops[touch.op as usize].action != Action::Load);
        for byte in touch.address..touch.address + touch.ty.bytes() as u64 {
            let earlier = touched.entry(byte).or_default();
            for &(other, _, then) in earlier.iter().filter(|(_, wrote, _)| *wrote || writes) {
                let is_later = then != time && (own.0 <= other.0 || function[own].block == function[other].block);
                if compared.insert((own, other, is_later))
                    && (module.promised_apart(function, &function[own], &function[other])
                        || (is_later && is_parallel(own) && is_parallel(other)))
                {
                    return false;
                }
            }
            if earlier.len() < MOST_PER_BYTE && earlier.iter().all(|it| it.0 != own) {
                earlier.push((own, writes, time));
            }
        }
    }
    true
}
