//! Terminators, and the phis on their edges.

use super::{Compiled, Compiler, NotModelled};
use crate::ir::{Attributes, BlockId, Inst, InstId, Opcode, Operand, Value};
use crate::semantics::{Edge, Exit, Move, Scalar, Slot};

impl Compiler<'_> {
    pub(super) fn terminator(&mut self, id: InstId, inst: &Inst) -> Compiled<Exit> {
        if !inst.opcode.is_call() {
            self.keep_attachments(inst, &[], self.code.ops.len())?;
        }
        match self.attempt(|compiler| compiler.plain_terminator(inst))? {
            Some(exit) => Ok(exit),
            None => self.branching_event(id, inst),
        }
    }

    fn plain_terminator(&mut self, inst: &Inst) -> Compiled<Exit> {
        let edge = |compiler: &mut Self, label: &Operand| compiler.edge(inst.block, label);
        Ok(match (inst.opcode, &inst.operands[..]) {
            (Opcode::Ret, []) => Exit::Return(Vec::new()),
            (Opcode::Ret, [value]) => Exit::Return(self.returned(value)?),
            (Opcode::Br, [target]) => Exit::Jump(edge(self, target)?),
            (Opcode::Br, [condition, then, otherwise]) => Exit::Branch {
                condition: self.scalar(condition)?.register,
                then: edge(self, then)?,
                otherwise: edge(self, otherwise)?,
            },
            (Opcode::Switch, [value, otherwise, rest @ ..]) => {
                let (value, mut cases) = (self.scalar(value)?, Vec::new());
                for case in rest.chunks_exact(2) {
                    cases.push((self.constant_number(&case[0])?, edge(self, &case[1])?));
                }
                Exit::Switch { value, cases, otherwise: edge(self, otherwise)? }
            }
            (Opcode::Unreachable, _) => Exit::Unreachable,
            _ => return Err(NotModelled),
        })
    }

    /// An event, with one more result if it has several successors: the number of the one that it goes to.
    fn branching_event(&mut self, id: InstId, inst: &Inst) -> Compiled<Exit> {
        let mut labels: Vec<_> = inst.operands.iter().filter(|operand| operand.block().is_some()).collect();
        let is_invoke = inst.opcode == Opcode::Invoke;
        if is_invoke && self.module.call_attributes(self.function, inst).contains(Attributes::NO_UNWIND) {
            labels.truncate(1);
        }
        let choice = (labels.len() > 1).then(|| self.new_slot(if is_invoke { Scalar::BOOL } else { Scalar::Int(32) }));
        self.successor = choice;
        let defined = self.define(id, inst);
        self.successor = None;
        defined?;
        let edges = labels.into_iter().map(|label| self.edge(inst.block, label));
        let mut edges = edges.collect::<Compiled<Vec<_>>>()?.into_iter();
        Ok(match (edges.next(), choice) {
            // It goes to the caller, which sees memory as after a return, and no result.
            (None, _) => {
                let types = self.scalars(&self.function.result)?;
                Exit::Return(types.into_iter().map(|(ty, _)| self.number(0, ty)).collect())
            }
            (Some(only), None) => Exit::Jump(only),
            (Some(normal), Some(unwinds)) if is_invoke => {
                Exit::Branch { condition: unwinds.register, then: edges.next().unwrap_or_default(), otherwise: normal }
            }
            (Some(otherwise), Some(value)) => Exit::Switch { value, cases: (1..).zip(edges).collect(), otherwise },
        })
    }

    fn edge(&mut self, from: BlockId, label: &Operand) -> Compiled<Edge> {
        let (function, target) = (self.function, label.block().unwrap_or(from));
        let mut moves = Vec::new();
        for id in function.phis(target) {
            let phi = &function[id];
            let Some((operand, _)) = phi.incoming().find(|&(_, block)| block == from) else { continue };
            // Flags can only make poison, so that it does no harm to apply them before the branch.
            let sources = self.operand(operand)?;
            let sources = self.with_float_flags(sources, &phi.ty, phi.flags)?;
            let targets = self.values.get(&Value::Inst(id)).into_iter().flatten();
            moves.extend(targets.zip(sources).map(|(&to, from): (&Slot, Slot)| Move { to, from: from.register }));
        }
        self.spend(moves.len())?;
        Ok(Edge { block: target.0, moves })
    }
}
