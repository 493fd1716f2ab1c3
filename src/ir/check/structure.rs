//! Names, terminators, and phis against predecessors.

use rustc_hash::FxHashMap;

use super::Checker;
use crate::diagnostic::{Finding, Rule};
use crate::ir::{BlockId, Opcode, Operand, Type, Value};

impl Checker<'_> {
    /// False if a name is ambiguous or a label leads nowhere.
    pub(super) fn names(&mut self) -> bool {
        let (module, function) = (self.module, self.function);
        for &(again, first) in &function.redefinitions {
            let message = format!("{} is defined twice", self.quote(again));
            self.findings.push(Finding::new(Rule::DUPLICATE_DEFINITION, again, message).related(first, "first here"));
        }
        if module.declared(&function.name).is_some_and(|first| first.header != function.header) {
            let message = format!("`@{}` is declared or defined twice", function.name);
            self.findings.push(Finding::new(Rule::DUPLICATE_DEFINITION, function.header, message));
        }
        let mut labels_resolve = true;
        for id in function.inst_ids() {
            for operand in &function[id].operands {
                let mut undefined = operand.value == Value::Undefined;
                if let Some(constant) = function.constant(operand.value) {
                    // LLVM declares intrinsics by itself.
                    let is_known = |name: &str| {
                        name.starts_with("llvm.") || module.is_excerpt || module.symbols.contains_key(name)
                    };
                    constant.for_each_global(&mut |name| undefined |= !is_known(name));
                }
                if undefined {
                    let message = format!("{} is defined nowhere", self.quote(operand.span));
                    self.findings.push(Finding::new(Rule::UNDEFINED_VALUE, operand.span, message));
                }
                labels_resolve &= (operand.ty == Type::Label) == operand.block().is_some();
            }
        }
        labels_resolve && function.redefinitions.is_empty()
    }

    /// False if a block has no terminator.
    pub(super) fn blocks(&mut self) -> bool {
        let function = self.function;
        let mut all_end = true;
        for &block in &function.order {
            let insts = &function[block].insts;
            if function.terminator(block).is_none() {
                all_end = false;
                let at = insts.last().map_or(function[block].at, |&last| function[last].at);
                let message = format!("block {} does not end in a terminator", self.block_name(block));
                self.findings.push(Finding::new(Rule::TERMINATOR, at, message));
            }
            let rest = &insts[function.phis(block).count()..];
            for late in rest.iter().map(|&id| &function[id]).filter(|inst| inst.opcode == Opcode::Phi) {
                let finding =
                    Finding::new(Rule::PHI_POSITION, late.at, "this phi stands after an ordinary instruction");
                self.findings.push(finding.related(function[rest[0]].at, "phis must come before this"));
            }
            let targets = function.terminator(block).into_iter().flat_map(|id| &function[id].operands);
            for target in targets.filter(|operand| operand.block() == Some(function.entry())) {
                self.findings.push(Finding::new(
                    Rule::REGION_BOUNDARY,
                    target.span,
                    "a branch leads to the entry block",
                ));
            }
        }
        all_end
    }

    /// A phi has one entry for each edge, so a block that branches here twice is listed twice, with one value.
    pub(super) fn phi_edges(&mut self) {
        let function = self.function;
        for phi in function.inst_ids().map(|id| &function[id]).filter(|inst| inst.opcode == Opcode::Phi) {
            let edges = self.predecessors.successors(phi.block.0);
            let count = phi.operands.len() / 2;
            let usual = count == edges.len()
                && count <= 4
                && edges.windows(2).all(|pair| pair[0] != pair[1])
                && edges.iter().all(|&edge| phi.incoming().any(|(_, from)| from.0 == edge));
            if usual {
                continue;
            }
            // For each predecessor: the edges still without an entry, and its first entry.
            let mut open = FxHashMap::<u32, (usize, Option<&Operand>)>::default();
            edges.iter().for_each(|&edge| open.entry(edge).or_default().0 += 1);
            let before = self.findings.len();
            for ((value, from), label) in phi.incoming().zip(phi.operands.iter().skip(1).step_by(2)) {
                let name = self.block_name(from);
                let problem = match open.get_mut(&from.0) {
                    None => format!("{name} is not a predecessor of {}", self.block_name(phi.block)),
                    Some((0, _)) => format!("this phi has more entries for {name} than there are edges from it"),
                    Some((left, first)) => {
                        *left -= 1;
                        if function.same_value(first.get_or_insert(value).value, value.value) {
                            continue;
                        }
                        format!("this phi has different values for the edges from {name}")
                    }
                };
                self.findings.push(Finding::new(Rule::PHI_INCOMING, label.span, problem));
            }
            if let Some(&edge) = edges.iter().find(|edge| open[edge].0 > 0 && self.findings.len() == before) {
                let message = format!("this phi has no entry for an edge from {}", self.block_name(BlockId(edge)));
                self.findings.push(Finding::new(Rule::PHI_INCOMING, phi.at, message));
            }
        }
    }

    pub(super) fn block_order(&mut self) {
        let function = self.function;
        let mut seen = vec![false; function.blocks.len()];
        for &block in &function.order {
            if let Some(parent) = self.dominators.parent(block.0).filter(|&parent| !seen[parent as usize]).map(BlockId)
            {
                let message =
                    format!("{} stands before its dominator {}", self.block_name(block), self.block_name(parent));
                let finding = Finding::new(Rule::BLOCK_ORDER, function[block].at, message);
                self.findings.push(finding.related(function[parent].at, "the dominator"));
            }
            seen[block.0 as usize] = true;
        }
    }
}
