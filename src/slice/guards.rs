//! What holds whenever the source comes to a step, because a branch or a check that dominates the step has tested it.
//! LLVM relies on these, and leaving one out only admits states that cannot happen.

use super::context::{Context, Counter, Role};
use super::definitions::operands;
use crate::ir::{BlockId, Predicate};
use crate::semantics::{Action, Exit, Preset, Register, Slot, signed};

/// How many blocks up from the step they are looked for, and how many ops one may add.
const MOST_BLOCKS: usize = 96;
const MOST_OPS: usize = 96;

#[derive(Clone, Copy)]
pub(super) enum Guard {
    Holds {
        condition: Register,
        holds: bool,
    },
    Equals {
        value: Slot,
        case: u128,
    },
    /// A branch has been taken on it, whichever way.
    IsDefined(Slot),
    /// The op at this index, which is undefined unless something holds.
    Check(usize),
    Repeated(Repetition),
}

/// Each earlier iteration of a loop has found `predicate` to hold of a counter and an invariant bound.
#[derive(Clone, Copy)]
pub(super) struct Repetition {
    pub phi: Register,
    pub counter: Counter,
    /// It tests the counter's next value.
    pub is_ahead: bool,
    pub predicate: Predicate,
    pub bound: Register,
    /// What each iteration adds, if that is a constant.
    pub stride: Option<i128>,
}

impl Context<'_> {
    /// Takes in the guards that say something of what is needed.
    pub fn add_guards(&mut self) {
        let mut candidates = self.dominating_guards();
        // A guard may bring in a value that another speaks of.
        for _ in 0..2 {
            let leaves = self.leaves();
            for guard in std::mem::take(&mut candidates) {
                let roots = self.roots(guard);
                let Some(more) = self.slice(roots.iter().copied(), MOST_OPS) else { continue };
                let is_shared = |register: &Register| {
                    !matches!(self.role(*register), Role::Preset(_))
                        && (self.needed.contains(register)
                            || self.leaf_of(*register).is_some_and(|it| leaves.contains(&it)))
                };
                let has_new_leaf = more.iter().any(|&it| self.leaf_of(it).is_some_and(|leaf| !leaves.contains(&leaf)));
                let mut spoken_of =
                    more.iter().flat_map(|&it| self.sources(it)).chain(more.iter().copied()).chain(roots);
                let is_wanted = match guard {
                    // These say too little to be worth another input.
                    Guard::IsDefined(_) => !has_new_leaf && spoken_of.any(|it| is_shared(&it)),
                    _ => spoken_of.any(|it| is_shared(&it)),
                };
                if is_wanted {
                    self.needed.extend(more);
                    self.guards.push(guard);
                } else {
                    candidates.push(guard);
                }
            }
        }
    }

    fn roots(&self, guard: Guard) -> Vec<Register> {
        match guard {
            Guard::Holds { condition, .. } => vec![condition],
            Guard::Equals { value, .. } | Guard::IsDefined(value) => vec![value.register],
            Guard::Check(index) => operands(self.code, &self.code.ops[index]),
            Guard::Repeated(repetition) => vec![repetition.phi, repetition.bound],
        }
    }

    fn dominating_guards(&self) -> Vec<Guard> {
        let (loops, start) = (&self.form.loops, self.blocks[0]);
        let mut blocks: Vec<u32> =
            std::iter::successors(Some(start), |&it| loops.dominators.parent(it)).take(MOST_BLOCKS).collect();
        if blocks.last() != Some(&self.code.entry) {
            blocks.push(self.code.entry);
        }
        let (mut guards, mut may_be_freed) = (Vec::new(), false);
        for (position, &block) in blocks.iter().enumerate() {
            let code = &self.code.blocks[block as usize];
            let next = position.checked_sub(1).map(|position| blocks[position]);
            let leads_on = next.is_none_or(|next| loops.predecessors.successors(next) == [block]);
            may_be_freed |= !leads_on;
            if !self.is_cut(block) {
                may_be_freed |= code.ops.clone().any(|index| self.code.may_free(index));
                continue;
            }
            if let Some(next) = next {
                guards.extend(self.guard_of_exit(&code.exit, leads_on.then_some(next)));
            }
            for index in code.ops.clone().rev() {
                match self.code.ops[index].action {
                    Action::Require(_) => guards.push(Guard::Check(index)),
                    Action::Dereferenceable { lasts } if lasts || !may_be_freed => guards.push(Guard::Check(index)),
                    _ => may_be_freed |= self.code.may_free(index),
                }
            }
            guards.extend(self.repetition(block).map(Guard::Repeated));
        }
        guards
    }

    /// `next` is the block that the exit has led to, if that is known.
    fn guard_of_exit(&self, exit: &Exit, next: Option<u32>) -> Option<Guard> {
        match exit {
            Exit::Branch { condition, then, .. } => Some(match next {
                Some(next) => Guard::Holds { condition: *condition, holds: then.block == next },
                None => Guard::IsDefined(Slot { register: *condition, ty: crate::semantics::Scalar::BOOL }),
            }),
            Exit::Switch { value, cases, .. } => Some(match cases.iter().find(|(_, edge)| Some(edge.block) == next) {
                Some(&(case, _)) => Guard::Equals { value: *value, case },
                None => Guard::IsDefined(*value),
            }),
            Exit::Jump(_) | Exit::Return(_) | Exit::Unreachable => None,
        }
    }

    /// What the latch of the loop with this header tests, if that is a counter.
    fn repetition(&self, header: u32) -> Option<Repetition> {
        let cycle = self.form.headed_by(BlockId(header))?;
        let &[latch] = &self.form.loops.entries_and_latches(cycle).1[..] else { return None };
        let Exit::Branch { condition, then, otherwise } = &self.code.blocks[latch as usize].exit else { return None };
        let test = self.code.ops[self.definitions.leaf_op(*condition)?];
        let (Action::Compare(tested), true) = (test.action, then.block != otherwise.block) else { return None };
        let predicate = if then.block == header { tested } else { tested.negated() };
        let (counted, bound, predicate) = if self.is_invariant(cycle, test.b) {
            (test.a, test.b, predicate)
        } else {
            (test.b, test.a, predicate.swapped())
        };
        let back = if then.block == header { then } else { otherwise };
        let moved = back
            .moves
            .iter()
            .find(|it| [it.from, it.to.register].contains(&counted) && self.counter(it.to.register).is_some())?;
        let (phi, counter) = (moved.to.register, self.counter(moved.to.register)?);
        let stride = match (self.role(counter.step), counter.next.action) {
            (Role::Preset(index), action) => match (&self.code.presets[index].1, action) {
                (&Preset::Bits(step), Action::Offset { scale }) => {
                    signed(step, counter.next.ty.bits()).checked_mul(scale.into())
                }
                (&Preset::Bits(step), Action::Int(crate::semantics::IntOp::Add)) => {
                    Some(signed(step, counter.next.ty.bits()))
                }
                _ => None,
            },
            _ => None,
        };
        let stride = stride.filter(|stride| *stride != 0 && stride.unsigned_abs() < 1 << (counter.next.ty.bits() - 1));
        self.is_invariant(cycle, bound).then_some(Repetition {
            phi,
            counter,
            is_ahead: counted != phi,
            predicate,
            bound,
            stride,
        })
    }
}
