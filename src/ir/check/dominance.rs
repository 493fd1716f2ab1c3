//! Each definition dominates its uses.

use super::Checker;
use crate::diagnostic::{Finding, MOST_EXPLAINED, Rule};
use crate::digraph::{describe_path, path_avoiding};
use crate::ir::{BlockId, Inst, Opcode, Operand, Type, Value};

impl Checker<'_> {
    pub(super) fn dominance(&mut self) {
        let function = self.function;
        let mut passed = vec![false; function.insts.len()];
        for id in function.inst_ids() {
            let user = &function[id];
            let is_phi = user.opcode == Opcode::Phi;
            for (index, operand) in user.operands.iter().enumerate().filter(|(_, it)| it.ty != Type::Metadata) {
                let (Value::Inst(source), block) = (operand.value, user.use_block(index)) else { continue };
                let definition = &function[source];
                let holds = if !self.dominators.is_reachable(block.0) {
                    true
                } else if definition.opcode == Opcode::Invoke {
                    self.follows_return(definition, block, is_phi.then_some(user.block))
                } else if definition.block == block {
                    is_phi || passed[source.0 as usize]
                } else {
                    self.dominators.dominates(definition.block.0, block.0)
                };
                if !holds {
                    self.report(user, operand, definition, block);
                }
            }
            passed[id.0 as usize] = true;
        }
    }

    /// An `invoke` defines its result on the edge to its normal destination, not in its block.
    fn follows_return(&self, invoke: &Inst, block: BlockId, phi_block: Option<BlockId>) -> bool {
        let Some(normal) = self.function.successors(invoke.block).next() else { return false };
        if block == invoke.block && phi_block == Some(normal) {
            return true;
        }
        let from_outside =
            |&&from: &&u32| self.dominators.is_reachable(from) && !self.dominators.dominates(normal.0, from);
        self.dominators.dominates(normal.0, block.0)
            && self.predecessors.successors(normal.0).iter().filter(from_outside).eq([&invoke.block.0])
    }

    #[cold]
    fn report(&mut self, user: &Inst, operand: &Operand, definition: &Inst, block: BlockId) {
        let name = self.quote_operand(operand);
        let mut finding = if user.opcode == Opcode::Phi {
            let message = format!("{name} does not reach the end of {}", self.block_name(block));
            Finding::new(Rule::PHI_DOMINANCE, operand.span, message)
                .label(format!("comes in from {}, the block that its label names", self.block_name(block)))
        } else {
            let message = format!("{name} is used where its definition has not been passed");
            Finding::new(Rule::USE_BEFORE_DEF, operand.span, message)
                .label(format!("used in {}", self.block_name(block)))
        };
        finding = finding.related(definition.at, format!("defined in {}", self.block_name(definition.block)));
        if definition.opcode == Opcode::Invoke {
            finding = finding.note("an `invoke` defines its result only on the edge to its normal destination");
        } else if self.findings.len() < MOST_EXPLAINED
            && let Some(path) = path_avoiding(&self.graph, self.function.entry().0, block.0, definition.block.0)
        {
            let path = describe_path(&path, |block| format!("%{}", self.function[BlockId(block)].name));
            finding = finding.note(format!("{path} reaches the use without passing that definition"));
        }
        self.findings.push(finding);
    }
}
