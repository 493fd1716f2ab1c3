//! Convergence control: the `entry`, `anchor` and `loop` intrinsics, and `convergencectrl` bundles.

use rustc_hash::FxHashMap;

use super::Checker;
use crate::diagnostic::{Finding, Rule};
use crate::digraph::{Cycles, reverse_postorder};
use crate::ir::{Attributes, BlockId, Function, Inst, InstId, Opcode, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Control {
    Entry,
    Anchor,
    Loop,
}

/// Live tokens as a stack that blocks share: a stack is the index of its top token.
struct Stacks {
    /// Each token's definition, the token below it, and its depth.
    tokens: Vec<(InstId, usize, usize)>,
}

impl Stacks {
    const EMPTY: usize = 0;

    fn below(&self, top: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(top), |&at| Some(self.tokens[at].1)).take_while(|&at| at != Self::EMPTY)
    }

    /// The tokens that are live on both stacks.
    fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            let deeper = if self.tokens[a].2 > self.tokens[b].2 { &mut a } else { &mut b };
            *deeper = self.tokens[*deeper].1;
        }
        a
    }
}

fn control(function: &Function, inst: &Inst) -> Option<Control> {
    match function.callee(inst)?.strip_prefix("llvm.experimental.convergence.")? {
        "entry" => Some(Control::Entry),
        "anchor" => Some(Control::Anchor),
        "loop" => Some(Control::Loop),
        _ => None,
    }
}

impl Checker<'_> {
    fn fault(&mut self, rule: Rule, inst: &Inst, message: &str) {
        self.findings.push(Finding::new(rule, inst.at, message));
    }

    pub(super) fn convergence(&mut self) {
        let function = self.function;
        let is_involved = |inst: &Inst| {
            inst.call().is_some_and(|call| call.bundles.iter().any(|bundle| bundle.0 == "convergencectrl"))
                || control(function, inst).is_some()
        };
        let Some(first_controlled) = function.inst_ids().map(|id| &function[id]).find(|inst| is_involved(inst)) else {
            return;
        };
        let mut token_of = FxHashMap::default();
        for &block in &function.order {
            // Each block starts afresh, whatever its first instruction is.
            let mut after_convergent = false;
            for &id in function[block].insts.iter().filter(|&&id| function[id].opcode.is_call()) {
                let inst = &function[id];
                let convergent = self.module.call_attributes(function, inst).contains(Attributes::CONVERGENT);
                token_of.extend(self.token(inst).map(|token| (id, token)));
                self.placement(inst, after_convergent);
                if convergent && !is_involved(inst) {
                    let finding = Finding::new(Rule::CONVERGENCE_MIX, inst.at, "this convergent call has no token");
                    self.findings.push(finding.related(first_controlled.at, "the function uses tokens here"));
                }
                after_convergent |= convergent;
            }
        }
        self.token_uses(&token_of);
    }

    /// The definition of the token that `inst` takes, if its bundle is well formed.
    fn token(&mut self, inst: &Inst) -> Option<InstId> {
        let mut bundles = inst.call()?.bundles.iter().filter(|bundle| bundle.0 == "convergencectrl");
        let operands = bundles.next().map(|bundle| &inst.operands[bundle.1.clone()]);
        let problem = match (control(self.function, inst), operands) {
            (Some(Control::Loop), None) => "the `loop` intrinsic needs a `convergencectrl` token",
            (_, None) => return None,
            (Some(Control::Entry | Control::Anchor), _) => "the `entry` and `anchor` intrinsics take no token",
            _ if bundles.next().is_some() => "a call may have only one `convergencectrl` bundle",

            (_, Some([token])) => match token.value {
                Value::Inst(source) if control(self.function, &self.function[source]).is_some() => return Some(source),
                _ => "this token does not come from a convergence intrinsic",
            },
            _ => "a `convergencectrl` bundle holds exactly one token",
        };
        self.fault(Rule::CONVERGENCE_TOKEN, inst, problem);
        None
    }

    fn placement(&mut self, inst: &Inst, after_convergent: bool) {
        let function = self.function;
        let problem = match control(self.function, inst) {
            Some(Control::Entry) if !self.module.attributes(&function.attributes).contains(Attributes::CONVERGENT) => {
                "the `entry` intrinsic stands only in a `convergent` function"
            }
            Some(Control::Entry) if inst.block != function.entry() => {
                "the `entry` intrinsic stands only in the entry block"
            }
            Some(Control::Entry | Control::Loop) if after_convergent => {
                "this intrinsic follows a convergent operation in its own block"
            }
            Some(_) if inst.opcode != Opcode::Call => "a convergence intrinsic cannot be invoked",
            _ => return,
        };
        self.fault(Rule::CONVERGENCE_PLACEMENT, inst, problem);
    }

    fn token_uses(&mut self, token_of: &FxHashMap<InstId, InstId>) {
        let function = self.function;
        let cycles = Cycles::all(&self.graph, &self.predecessors, function.entry().0);
        let mut hearts = FxHashMap::default();
        let mut stacks = Stacks { tokens: vec![(InstId(u32::MAX), Stacks::EMPTY, 0)] };
        let mut live_at_start: Vec<Option<usize>> = vec![None; function.blocks.len()];
        for block in reverse_postorder(&self.graph, function.entry().0) {
            let mut top = live_at_start[block as usize].unwrap_or(Stacks::EMPTY);
            for &id in &function[BlockId(block)].insts {
                let inst = &function[id];
                // A token that does not dominate its use has been reported as `use-before-def`.
                let dominates = |token: InstId| match function[token].block {
                    same if same == inst.block => function[token].at.start < inst.at.start,
                    other => self.dominators.dominates(other.0, block),
                };
                if let Some(&token) = token_of.get(&id).filter(|&&token| dominates(token)) {
                    let live = stacks.below(top).find(|&at| stacks.tokens[at].0 == token);
                    top = live.unwrap_or(top);
                    if live.is_none() {
                        let message = "this token's region has ended: an older token was used since it was made";
                        let finding = Finding::new(Rule::CONVERGENCE_NESTING, inst.at, message);
                        self.findings.push(finding.related(function[token].at, "the token"));
                    }
                    self.heart(inst, function[token].block, &cycles, &mut hearts);
                }
                if control(self.function, inst).is_some() {
                    stacks.tokens.push((id, top, stacks.tokens[top].2 + 1));
                    top = stacks.tokens.len() - 1;
                }
            }
            for &next in self.graph.successors(block) {
                let live = &mut live_at_start[next as usize];
                *live = Some(live.map_or(top, |other| stacks.common(top, other)));
            }
        }
    }

    fn heart(&mut self, user: &Inst, defined_in: BlockId, cycles: &Cycles, hearts: &mut FxHashMap<u32, BlockId>) {
        let around = std::iter::successors(cycles.innermost(user.block.0), |&cycle| cycles.parent(cycle));
        let Some(cycle) = around.take_while(|&cycle| !cycles.contains(cycle, defined_in.0)).last() else { return };
        let problem = if control(self.function, user) != Some(Control::Loop) {
            "only the `loop` intrinsic may use a token from outside its cycle"
        } else if !cycles.is_reducible(cycle) || cycles.header(cycle) != user.block.0 {
            "a cycle's heart must dominate the whole cycle that its token comes from outside of"
        } else if hearts.insert(cycle, user.block).is_some() {
            "this cycle already has a heart"
        } else {
            return;
        };
        self.fault(Rule::CONVERGENCE_HEART, user, problem);
    }
}
