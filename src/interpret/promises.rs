//! Whether a run has kept what its metadata promises of memory. If not, its behaviour is undefined.

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use super::machine::Step;
use crate::ir::alias::tbaa_implies;
use crate::ir::{InstId, Opcode};
use crate::obligation::Side;
use crate::semantics::{Action, Code};

/// How many instructions that touch one byte are compared with each other.
const MOST_PER_BYTE: usize = 32;
/// And how many ops whose addresses meet.
const MOST_MEETING: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Broken {
    #[error("two accesses that `!tbaa` or alias scopes keep apart touch the same byte, and one writes it")]
    Apart,
    #[error("memory that an `!invariant.load` or a constant `!tbaa` tag reads is written")]
    Invariant,
    #[error("two iterations of a parallel loop touch the same byte, and one writes it")]
    Parallel,
}

/// What the accesses of some code promise.
pub(crate) struct Promises<'p> {
    side: &'p Side<'p>,
    /// Its scopes without a declaration, and its parallel loops, hold for one run of a loop. The source's hold
    /// throughout, which can only make an input say nothing.
    is_target: bool,
    /// The scopes that hold only until their next declaration.
    declared: FxHashSet<u32>,
    /// Those that a vector body declares. LLVM copies them from the scalar loop, and still means one scalar iteration.
    void: FxHashSet<u32>,
    /// The accesses whose loops are marked parallel, and the loads that are marked invariant.
    parallel: FxHashSet<InstId>,
    invariant: FxHashSet<InstId>,
    parallel_headers: FxHashSet<u32>,
    /// By register. A lane of a wide load that nothing uses is no access, as with the gaps of an interleave group.
    is_used: Vec<bool>,
    pub are_any: bool,
    apart: std::cell::RefCell<FxHashMap<(InstId, InstId), Apartness>>,
}

/// What keeps two instructions from touching the same byte.
#[derive(Clone)]
struct Apartness {
    by_type: bool,
    by_scopes: std::rc::Rc<[u32]>,
}

/// When something has happened in a run.
#[derive(Clone, Copy, Default)]
struct Time {
    /// In the trace.
    position: usize,
    /// How many iterations of parallel loops had begun.
    iteration: u64,
    /// How many runs of loops had.
    run: u64,
}

/// How one instruction has touched one byte.
struct Use {
    inst: InstId,
    writes: bool,
    /// In the same run of a loop as the last.
    first: Time,
    last: Time,
}

impl<'p> Promises<'p> {
    /// The target's are made with its `source`.
    pub(super) fn of(side: &'p Side<'p>, source: Option<&Side>, flow: &Flow) -> Self {
        let code = &side.code;
        let (module, function) = (side.module, side.function);
        let groups_of = |branch: InstId| module.loop_hints(function, &function[branch]).parallel_groups;
        let branches = function.inst_ids().filter(|&id| function[id].opcode == Opcode::Br);
        let groups: FxHashSet<u32> = branches.flat_map(groups_of).collect();
        let is_marked =
            |&block: &u32| code.blocks[block as usize].terminator.is_some_and(|it| !groups_of(it).is_empty());
        let is_parallel_loop = |&cycle: &_| {
            let before = flow.predecessors.successors(flow.cycles.header(cycle));
            before.iter().filter(|&&block| flow.cycles.contains(cycle, block)).any(is_marked)
        };
        let parallel_headers =
            flow.cycles.ids().filter(is_parallel_loop).map(|cycle| flow.cycles.header(cycle)).collect();
        let has =
            |id: InstId, kinds: &[&str]| function.attachments(&function[id]).any(|(kind, _)| kinds.contains(&kind));
        let is_parallel =
            |id: &InstId| module.access_groups(function, &function[*id]).iter().any(|it| groups.contains(it));
        let parallel: FxHashSet<_> = function.inst_ids().filter(|id| !groups.is_empty() && is_parallel(id)).collect();
        let invariant: FxHashSet<_> =
            function.inst_ids().filter(|&id| module.is_invariant(function, &function[id])).collect();
        let are_any = !parallel.is_empty()
            || !invariant.is_empty()
            || function.inst_ids().any(|id| has(id, &["tbaa", "noalias"]));
        let is_used = code.used_registers();
        let declared =
            |op: &crate::semantics::Op| if let Action::DeclareScope(scope) = op.action { Some(scope) } else { None };
        let is_copied = source.is_some_and(|source| source.code.ops.iter().any(|op| declared(op).is_some()));
        let is_in_body = |block: u32| {
            let header = flow.cycles.innermost(block).map(|cycle| flow.cycles.header(cycle));
            side.bodies.contains(&block) || header.is_some_and(|header| side.bodies.contains(&header))
        };
        let in_bodies = code.blocks.iter().zip(0..).filter(|&(_, block)| is_copied && is_in_body(block));
        let void = in_bodies.flat_map(|(block, _)| &code.ops[block.ops.clone()]).filter_map(declared).collect();
        let (declared, is_target) = (code.ops.iter().filter_map(declared).collect(), source.is_some());
        Promises {
            side,
            is_target,
            declared,
            void,
            parallel,
            invariant,
            parallel_headers,
            is_used,
            are_any,
            apart: Default::default(),
        }
    }

    fn apartness(&self, a: InstId, b: InstId) -> Apartness {
        let (module, function) = (self.side.module, self.side.function);
        let find = || Apartness {
            by_type: module.tbaa_apart(function, &function[a], &function[b]),
            by_scopes: module.scopes_apart(function, &function[a], &function[b]).into(),
        };
        self.apart.borrow_mut().entry((a, b)).or_insert_with(find).clone()
    }

    pub fn are_apart(&self, a: InstId, b: InstId) -> bool {
        let apartness = self.apartness(a, b);
        apartness.by_type || !apartness.by_scopes.is_empty()
    }

    /// Whether it is promised that a write by one never touches a byte of the other.
    pub fn keep_apart(&self, a: InstId, b: InstId) -> bool {
        self.invariant.contains(&a) || self.invariant.contains(&b) || self.are_apart(a, b)
    }

    /// Whether the op at `index` is a store, or a load whose result counts.
    pub fn counts(&self, code: &Code, index: usize) -> bool {
        let op = &code.ops[index];
        op.action != Action::Load || self.is_used[op.to as usize]
    }

    /// Of the target's trace, all but the loads that it adds only because it safely can. Such a load is of an address that
    /// the source never reads, or reads only with another load than the one that this stands for.
    pub(super) fn without_added_loads(&self, mut trace: Vec<Step>, source: &Side, source_trace: &[Step]) -> Vec<Step> {
        let load = |step: &Step| if let Step::Access { at, writes: false } = *step { Some(at) } else { None };
        let inst = |side: &Side, op: u32| side.code.origins[op as usize].inst;
        // Loads of one type and one tag count as one.
        let sort = |op: u32| {
            (source.code.ops[op as usize].ty, source.function.attachment(&source.function[inst(source, op)], "tbaa"))
        };
        let loads = (0..source.code.ops.len() as u32).filter(|&op| source.code.ops[op as usize].action == Action::Load);
        let sorts: FxHashMap<_, _> = loads.map(|op| (sort(op), inst(source, op))).collect();
        let read: FxHashSet<_> = source_trace.iter().filter_map(load).map(|at| (at.address, sort(at.op))).collect();
        let addresses: FxHashSet<_> = read.iter().map(|&(address, _)| address).collect();
        let mut origins = FxHashMap::<u32, Vec<_>>::default();
        trace.retain(|step| {
            let Some(at) = load(step) else { return true };
            let own = (self.side.module, self.side.function, &self.side.function[inst(self.side, at.op)]);
            let origins = origins.entry(at.op).or_insert_with(|| {
                let implies = |id: InstId| tbaa_implies((source.module, source.function, &source.function[id]), own);
                sorts.iter().filter(|&(&(ty, _), &id)| ty == at.ty && implies(id)).map(|(&sort, _)| sort).collect()
            });
            addresses.contains(&at.address)
                && (origins.is_empty() || origins.iter().any(|&sort| read.contains(&(at.address, sort))))
        });
        trace
    }

    /// What is broken if `own` touches a byte `now` that `other` has, and one writes it.
    fn conflict(&self, own: InstId, now: Time, other: &Use, declarations: &FxHashMap<u32, usize>) -> Option<Broken> {
        if self.invariant.contains(&own) || self.invariant.contains(&other.inst) {
            return Some(Broken::Invariant);
        }
        let is_same_run = !self.is_target || other.last.run == now.run;
        let holds = |scope: &u32| match self.declared.contains(scope) {
            _ if self.void.contains(scope) => false,
            true => declarations.get(scope).is_none_or(|&position| position < other.last.position),
            false => is_same_run,
        };
        let Apartness { by_type, by_scopes } = self.apartness(own, other.inst);
        let is_scoped = if self.is_target { by_scopes.iter().all(holds) } else { by_scopes.iter().any(holds) };
        if by_type || (is_scoped && !by_scopes.is_empty()) {
            return Some(Broken::Apart);
        }
        let is_later_iteration = other.first.iteration != now.iteration;
        let are_parallel = self.parallel.contains(&own) && self.parallel.contains(&other.inst);
        (is_later_iteration && is_same_run && are_parallel).then_some(Broken::Parallel)
    }

    /// By op: whether its span of addresses meets that of an op which it could conflict with.
    fn ops_at_risk(&self, trace: &[Step]) -> Vec<bool> {
        let code = &self.side.code;
        let mut spans = FxHashMap::<usize, (u64, u64)>::default();
        for step in trace {
            if let Step::Access { at, .. } = step {
                let span = spans.entry(at.op as usize).or_insert((u64::MAX, 0));
                *span = (span.0.min(at.address), span.1.max(at.address + at.ty.bytes() as u64));
            }
        }
        let mut ops: Vec<_> = spans.into_iter().filter(|&(op, _)| self.counts(code, op)).collect();
        ops.sort_unstable_by_key(|&(op, span)| (span, op));
        let mut at_risk = vec![false; code.ops.len()];
        for (position, &(first, (_, end))) in ops.iter().enumerate() {
            let meeting = ops[position..].iter().take_while(|(_, (start, _))| *start < end);
            for &(second, _) in meeting.take(MOST_MEETING) {
                let [a, b] = [first, second].map(|op| code.origins[op].inst);
                let writes = [first, second].iter().any(|&op| code.ops[op].action != Action::Load);
                if writes && (self.keep_apart(a, b) || (self.parallel.contains(&a) && self.parallel.contains(&b))) {
                    (at_risk[first], at_risk[second]) = (true, true);
                }
            }
        }
        at_risk
    }

    /// Whether going from one block to another starts a run of a loop. A vector body need not have a back edge, so an
    /// iteration of any other loop counts as a new run too.
    fn starts_run(&self, flow: &Flow, from: u32, to: u32) -> bool {
        let headed = flow.cycles.innermost(to).filter(|&cycle| flow.cycles.header(cycle) == to);
        match self.side.bodies.contains(&to) {
            true => !headed.is_some_and(|cycle| flow.cycles.contains(cycle, from)),
            false => headed.is_some(),
        }
    }

    /// The op of the first access that breaks a promise.
    pub(super) fn first_broken(&self, flow: &Flow, trace: &[Step]) -> Option<(u32, Broken)> {
        let at_risk = Some(self.ops_at_risk(trace)).filter(|at_risk| at_risk.contains(&true))?;
        let (mut touched, mut declarations) = (FxHashMap::<u64, Vec<Use>>::default(), FxHashMap::default());
        let (mut now, mut block) = (Time::default(), self.side.code.entry);
        for &step in trace {
            now.position += 1;
            let (at, writes) = match step {
                Step::Access { at, writes } if at_risk[at.op as usize] => (at, writes),
                Step::Access { .. } => continue,
                Step::Block(next) => {
                    now.run += u64::from(self.is_target && self.starts_run(flow, block, next));
                    now.iteration += u64::from(self.parallel_headers.contains(&next));
                    block = next;
                    continue;
                }
                Step::DeclareScope(scope) => {
                    declarations.insert(scope, now.position);
                    continue;
                }
            };
            let inst = self.side.code.origins[at.op as usize].inst;
            for byte in at.address..at.address + at.ty.bytes() as u64 {
                let earlier = touched.entry(byte).or_default();
                let mut rivals = earlier.iter().filter(|other| other.writes || writes);
                if let Some(broken) = rivals.find_map(|other| self.conflict(inst, now, other, &declarations)) {
                    return Some((at.op, broken));
                }
                match earlier.iter().position(|it| (it.inst, it.writes) == (inst, writes)) {
                    Some(known) if earlier[known].last.run == now.run => earlier[known].last = now,
                    Some(known) => (earlier[known].first, earlier[known].last) = (now, now),
                    None if earlier.len() < MOST_PER_BYTE => earlier.push(Use { inst, writes, first: now, last: now }),
                    None => {}
                }
            }
        }
        None
    }
}
