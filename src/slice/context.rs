//! What a step needs from the code before it.
//!
//! In SSA form a value is the function of its operands wherever it may be used, so the ops that dominate a step can be
//! run again there. The inductions of an earlier or an outer loop all follow from one leaf, its count of iterations.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::definitions::{Definition, Definitions, operands};
use super::guards::Guard;
use crate::align::LoopForm;
use crate::ir::{BlockId, Flags};
use crate::semantics::{Action, Code, Exit, IntOp, Op, Register, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Leaf {
    Register(Register),
    /// Of the loop whose header is this step's cut point.
    Iteration(usize),
}

/// A header's phi, to which each iteration adds `step` by `next`.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub iteration: Leaf,
    pub start: Register,
    pub step: Register,
    pub next: Op,
}

pub(super) enum Role {
    Leaf,
    Preset(usize),
    /// By the op at this index.
    Computed(usize),
    /// A phi that only passes a value on.
    Copy(Register),
    Counter(Counter),
}

pub(super) struct Context<'c> {
    pub code: &'c Code,
    pub form: &'c LoopForm<'c>,
    pub definitions: &'c Definitions,
    step_of: &'c [u32],
    /// Of the step. The ops of the first are context, and its exit is the step's first.
    pub blocks: &'c [u32],
    /// Each after what it is computed from.
    pub needed: IndexSet<Register, FxBuildHasher>,
    pub guards: Vec<Guard>,
}

impl<'c> Context<'c> {
    pub fn new(
        code: &'c Code,
        form: &'c LoopForm<'c>,
        definitions: &'c Definitions,
        step_of: &'c [u32],
        blocks: &'c [u32],
    ) -> Self {
        Context { code, form, definitions, step_of, blocks, needed: IndexSet::default(), guards: Vec::new() }
    }

    fn block_of(&self, register: Register) -> u32 {
        self.definitions.blocks[register as usize]
    }

    /// Whether the block is its step's cut point. The others of a step with a loop have not been walked.
    pub fn is_cut(&self, block: u32) -> bool {
        self.form
            .loops
            .dominators
            .parent(block)
            .is_none_or(|it| self.step_of[it as usize] != self.step_of[block as usize])
    }

    pub fn role(&self, register: Register) -> Role {
        let block = self.block_of(register);
        match self.definitions.of[register as usize] {
            Definition::Preset(index) => Role::Preset(index),
            _ if !self.is_cut(block) => Role::Leaf,
            Definition::Op(index) if self.code.ops[index].action.only_computes() => Role::Computed(index),
            Definition::Phi => match self.definitions.incoming[&register][..] {
                [only] if self.is_cut(only.block) => Role::Copy(only.from),
                _ => self.counter(register).map_or(Role::Leaf, Role::Counter),
            },
            _ => Role::Leaf,
        }
    }

    pub fn is_invariant(&self, cycle: u32, register: Register) -> bool {
        !self.form.loops.cycles.contains(cycle, self.block_of(register))
    }

    pub fn counter(&self, phi: Register) -> Option<Counter> {
        let (header, incoming) = (self.block_of(phi), self.definitions.incoming.get(&phi)?);
        let cycle = self.form.headed_by(BlockId(header)).filter(|_| self.is_cut(header) && incoming.len() == 2)?;
        let from =
            |is_inside: bool| incoming.iter().find(|it| self.form.loops.cycles.contains(cycle, it.block) == is_inside);
        let (start, next) = (from(false)?.from, self.code.ops[self.definitions.leaf_op(from(true)?.from)?]);
        let step = match next.action {
            Action::Int(IntOp::Add | IntOp::Sub) | Action::Offset { .. } if next.a == phi => next.b,
            Action::Int(IntOp::Add) if next.b == phi => next.a,
            _ => return None,
        };
        // Each offset may fit its type where their sum does not. Only within one object is that sure to fit.
        if next.flags.contains(Flags::NUSW) && !next.flags.contains(Flags::INBOUNDS) {
            return None;
        }
        let iteration = Leaf::Iteration(self.step_of[header as usize] as usize);
        (self.is_invariant(cycle, step) && (2..=64).contains(&next.ty.bits())).then_some(Counter {
            iteration,
            start,
            step,
            next,
        })
    }

    pub fn type_of(&self, leaf: Leaf) -> Scalar {
        match leaf {
            Leaf::Register(register) => self.definitions.types[register as usize],
            Leaf::Iteration(_) => Scalar::Int(64),
        }
    }

    /// Whether `register` is a leaf that has its value when the step starts.
    pub fn is_leaf_here(&self, register: Register) -> bool {
        matches!(self.role(register), Role::Leaf)
            && self.form.loops.dominators.dominates(self.block_of(register), self.blocks[0])
    }

    pub fn sources(&self, register: Register) -> Vec<Register> {
        match self.role(register) {
            Role::Leaf | Role::Preset(_) => Vec::new(),
            Role::Computed(index) => operands(self.code, &self.code.ops[index]),
            Role::Copy(from) => vec![from],
            Role::Counter(counter) => vec![counter.start, counter.step],
        }
    }

    /// What `roots` are computed from and is not needed yet, each after its own. `None` if that is more than `most`.
    pub fn slice(&self, roots: impl IntoIterator<Item = Register>, most: usize) -> Option<Vec<Register>> {
        let (mut slice, mut seen) = (Vec::new(), FxHashSet::default());
        let mut work: Vec<_> = roots.into_iter().map(|register| (register, false)).collect();
        work.reverse();
        while let Some((register, is_ready)) = work.pop() {
            if is_ready {
                slice.push(register);
            } else if !self.needed.contains(&register) && seen.insert(register) {
                work.push((register, true));
                work.extend(self.sources(register).into_iter().map(|source| (source, false)));
            }
            if seen.len() > most {
                return None;
            }
        }
        Some(slice)
    }

    pub fn require(&mut self, roots: impl IntoIterator<Item = Register>) {
        self.needed.extend(self.slice(roots, usize::MAX).unwrap_or_default());
    }

    /// What the step reads from before it. Of the phis of its exits, only `outputs` count.
    pub fn require_for_step(&mut self, outputs: &FxHashSet<Register>) {
        let inside: FxHashSet<u32> = self.blocks[1..].iter().copied().collect();
        let mut read = Vec::new();
        for (position, block) in self.blocks.iter().map(|&number| &self.code.blocks[number as usize]).enumerate() {
            if position > 0 {
                read.extend(self.code.ops[block.ops.clone()].iter().flat_map(|op| operands(self.code, op)));
            }
            read.extend(block.exit.condition());
            for edge in block.exit.edges() {
                let moves =
                    edge.moves.iter().filter(|it| inside.contains(&edge.block) || outputs.contains(&it.to.register));
                read.extend(moves.map(|moved| moved.from));
            }
            if let Exit::Return(slots) = &block.exit {
                read.extend(slots.iter().map(|slot| slot.register));
            }
        }
        read.retain(|&register| !inside.contains(&self.block_of(register)));
        self.require(read);
    }

    pub fn leaf_of(&self, register: Register) -> Option<Leaf> {
        match self.role(register) {
            Role::Leaf => Some(Leaf::Register(register)),
            Role::Counter(counter) => Some(counter.iteration),
            Role::Preset(_) | Role::Computed(_) | Role::Copy(_) => None,
        }
    }

    pub fn leaves(&self) -> IndexSet<Leaf, FxBuildHasher> {
        self.needed.iter().filter_map(|&register| self.leaf_of(register)).collect()
    }
}
