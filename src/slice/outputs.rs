//! What a step with a loop hands on: a guess at which value of the target stands for each of the source.
//!
//! Later steps take each such pair to be alike, and the step's own obligation requires that.

use rustc_hash::FxHashSet;

use super::definitions::{Definition, Definitions, operands};
use crate::align::{Alignment, Both, LoopForm, Pairing};
use crate::digraph::NONE;
use crate::ir::{BlockId, Value};
use crate::obligation::Side;
use crate::semantics::{Action, Code, Exit, Register, Scalar, Slot};

/// A phi of the exit's block, or a register that the step has set on every way there.
pub(crate) struct Output {
    pub source: Slot,
    pub target: Slot,
    /// Only so many of the lowest bits are alike, as when a reduction has been narrowed.
    pub low_bits: Option<u8>,
    name: String,
}

pub(crate) struct LoopExit {
    /// The step that it leads to.
    pub step: usize,
    pub outputs: Vec<Output>,
}

pub(crate) struct LoopStep {
    pub step: usize,
    pub exits: Vec<LoopExit>,
    /// The registers that are set after its first block, and read in other steps.
    pub live_outs: Both<Vec<Slot>>,
    /// Of the source, its loops' headers. Of the target, each vector body's first block, the main loop's first.
    pub bodies: Both<Vec<u32>>,
    /// The function's results, if it may return in this step.
    pub returned: Vec<Scalar>,
}

impl LoopStep {
    pub(super) fn exit_phis(&self, side: impl Fn(&Output) -> Slot) -> FxHashSet<Register> {
        self.exits.iter().flat_map(|exit| &exit.outputs).map(|output| side(output).register).collect()
    }

    pub(super) fn result_names(&self, returned: &[String]) -> Vec<String> {
        let outputs = self.exits.iter().flat_map(|exit| &exit.outputs).map(|output| output.name.clone());
        outputs.chain(returned.iter().take(self.returned.len()).cloned()).collect()
    }
}

/// One side, as far as finding outputs needs it.
#[derive(Clone, Copy)]
struct View<'v> {
    code: &'v Code,
    form: &'v LoopForm<'v>,
    definitions: &'v Definitions,
    step_of: &'v [u32],
}

impl View<'_> {
    /// By step.
    fn live_outs(self, alignment: &Alignment, cut: fn(Both<u32>) -> u32) -> Vec<Vec<Slot>> {
        let (mut all, mut seen) = (vec![Vec::new(); alignment.steps.len()], FxHashSet::default());
        for (block, &user) in self.code.blocks.iter().zip(self.step_of).filter(|(_, step)| **step != NONE) {
            let mut read: Vec<Register> =
                self.code.ops[block.ops.clone()].iter().flat_map(|op| operands(self.code, op)).collect();
            read.extend(block.exit.condition());
            read.extend(block.exit.edges().into_iter().flat_map(|edge| &edge.moves).map(|moved| moved.from));
            if let Exit::Return(slots) = &block.exit {
                read.extend(slots.iter().map(|slot| slot.register));
            }
            for register in read {
                let home = self.definitions.blocks[register as usize];
                let step = self.step_of[home as usize];
                if step != user
                    && step != NONE
                    && cut(alignment.steps[step as usize].cut()) != home
                    && seen.insert(register)
                {
                    all[step as usize].push(self.slot(register));
                }
            }
        }
        all
    }

    fn slot(self, register: Register) -> Slot {
        Slot { register, ty: self.definitions.types[register as usize] }
    }

    /// Whether `register` has its value when `blocks` are left for `exit`.
    fn is_output(self, register: Register, blocks: &[u32], exit: u32) -> bool {
        let home = self.definitions.blocks[register as usize];
        if home == exit && self.definitions.of[register as usize] == Definition::Phi {
            return true;
        }
        let mut leaving = self.form.loops.predecessors.successors(exit).iter().filter(|from| blocks.contains(from));
        blocks[1..].contains(&home) && leaving.all(|&from| self.form.loops.dominators.dominates(home, from))
    }

    fn registers(self, value: Value) -> Vec<Register> {
        match self.form.function.inst(value) {
            Some(inst) if inst.opcode == crate::ir::Opcode::Phi => self.definitions.phi_registers(self.code, value),
            _ => self.code.slots_of(value).into_iter().flatten().map(|slot| slot.register).collect(),
        }
    }

    /// The width from which a reduction's total is extended on its way to `register`.
    fn narrowed_width(self, register: Register) -> Option<u8> {
        let incoming = self.definitions.incoming.get(&register).into_iter().flatten().map(|it| it.from);
        incoming.chain([register]).find_map(|from| match self.code.ops[self.definitions.leaf_op(from)?] {
            op @ crate::semantics::Op { action: Action::Resize { from, .. }, .. } if from < op.ty.bits() => Some(from),
            _ => None,
        })
    }

    fn returned(self, blocks: &[u32]) -> Option<Vec<Scalar>> {
        blocks.iter().find_map(|&block| match &self.code.blocks[block as usize].exit {
            Exit::Return(slots) => Some(slots.iter().map(|slot| slot.ty).collect()),
            _ => None,
        })
    }

    fn headers(self, blocks: &[u32]) -> Vec<u32> {
        blocks[1..].iter().copied().filter(|&block| self.form.headed_by(BlockId(block)).is_some()).collect()
    }
}

/// Each step that has a loop.
pub(crate) fn loop_steps(
    sides: Both<&Side>,
    forms: Both<&LoopForm>,
    definitions: Both<&Definitions>,
    alignment: &Alignment,
    pairing: &Pairing,
) -> Vec<LoopStep> {
    if !alignment.steps.iter().any(|step| step.has_loop) {
        return Vec::new();
    }
    let step_of = &alignment.step_of;
    let source = View {
        code: &sides.source.code,
        form: forms.source,
        definitions: definitions.source,
        step_of: &step_of.source,
    };
    let target = View {
        code: &sides.target.code,
        form: forms.target,
        definitions: definitions.target,
        step_of: &step_of.target,
    };
    let live_outs =
        source.live_outs(alignment, |it| it.source).into_iter().zip(target.live_outs(alignment, |it| it.target));
    let (function, demanded) = (&forms.source.function, std::cell::OnceCell::new());
    let mut all = Vec::new();
    for (index, (step, live_outs)) in
        alignment.steps.iter().zip(live_outs).enumerate().filter(|(_, (it, _))| it.has_loop)
    {
        let live_outs = Both { source: live_outs.0, target: live_outs.1 };
        let exit = |&exit: &usize| {
            let cut = alignment.steps[exit].cut();
            let phis = function.phis(BlockId(cut.source)).map(Value::Inst);
            let mut values: Vec<_> =
                phis.chain(live_outs.source.iter().filter_map(|it| definitions.source.value_of(it.register))).collect();
            values.dedup();
            let mut outputs = Vec::new();
            for value in values {
                let twins = pairing.value_after(value).map(|twin| target.registers(twin)).unwrap_or_default();
                for (own, twin) in source.registers(value).into_iter().zip(twins) {
                    let (own, twin) = (source.slot(own), target.slot(twin));
                    if own.ty.bits() != twin.ty.bits()
                        || !source.is_output(own.register, &step.blocks.source, cut.source)
                        || !target.is_output(twin.register, &step.blocks.target, cut.target)
                    {
                        continue;
                    }
                    let is_enough = |&bits: &u8| match value {
                        Value::Inst(id) if function[id].ty.is_int() => demanded
                            .get_or_init(|| function.demanded_bits())
                            .get(&id)
                            .is_none_or(|used| used >> bits == 0),
                        _ => false,
                    };
                    let low_bits = target.narrowed_width(twin.register).filter(is_enough);
                    outputs.push(Output {
                        source: own,
                        target: twin,
                        low_bits,
                        name: format!("%{}", function.name_of(value)),
                    });
                }
            }
            LoopExit { step: exit, outputs }
        };
        let exits = step.exits.iter().map(exit).collect();
        let headers = source.headers(&step.blocks.source);
        let bodies = vector_bodies(target, &step.blocks.target, &headers, pairing);
        let returned =
            source.returned(&step.blocks.source).or(target.returned(&step.blocks.target)).unwrap_or_default();
        all.push(LoopStep {
            step: index,
            exits,
            live_outs,
            bodies: Both { source: headers, target: bodies },
            returned,
        });
    }
    all
}

/// The outermost loops among `blocks` but the remainder, or else the first block that works on vectors.
fn vector_bodies(target: View, blocks: &[u32], scalar_headers: &[u32], pairing: &Pairing) -> Vec<u32> {
    let (form, cycles) = (target.form, &target.form.loops.cycles);
    let is_outermost =
        |&header: &u32| cycles.innermost(header).and_then(|it| cycles.parent(it)) == cycles.innermost(blocks[0]);
    let mut loops: Vec<u32> = target.headers(blocks).into_iter().filter(is_outermost).collect();
    let remainders: Vec<_> = scalar_headers.iter().filter_map(|&header| pairing.block_after(BlockId(header))).collect();
    let works_on_vectors = |header: u32| {
        let members = cycles.innermost(header).map_or(&[][..], |cycle| cycles.members(cycle));
        members.iter().any(|&block| form.has_vectors(BlockId(block)))
    };
    let vector_block = blocks[1..].iter().copied().find(|&block| form.has_vectors(BlockId(block)));
    // A loop that has been rewritten where it stands is its own body.
    if let [only] = loops[..]
        && (works_on_vectors(only) || vector_block.is_none())
    {
        return loops;
    }
    loops.retain(|&header| !remainders.contains(&BlockId(header)));
    if loops.is_empty() { Vec::from_iter(vector_block) } else { loops }
}
