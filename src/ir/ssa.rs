//! SSA repair: finds the value of a variable with several definitions at any block, adding phis where they meet.

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::{BlockId, Constant, Function, Inst, InstId, Opcode, Type, Value};
use crate::digraph::Digraph;

/// A phi was needed for a type that may not pass through one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct TokenLike;

/// The only maker of phis for existing values, so that its refusal of token-like types holds for every pass.
pub(crate) struct SsaUpdater<'a> {
    predecessors: &'a Digraph,
    ty: Type,
    name: CompactString,
    at_end: FxHashMap<BlockId, Value>,
    at_start: FxHashMap<BlockId, Value>,
    /// The phis made so far. They are in the arena, and wait for [`Function::place_phis`].
    pub phis: Vec<InstId>,
}

impl<'a> SsaUpdater<'a> {
    pub fn new(predecessors: &'a Digraph, ty: &Type, name: CompactString) -> Result<Self, TokenLike> {
        if ty.is_token_like() {
            return Err(TokenLike);
        }
        let (at_end, at_start) = Default::default();
        Ok(SsaUpdater { predecessors, ty: ty.clone(), name, at_end, at_start, phis: Vec::new() })
    }

    pub fn define(&mut self, block: BlockId, value: Value) {
        self.at_end.insert(block, value);
    }

    /// Defines the variable at the start of `block` by a phi that has `value` on every edge.
    pub fn define_by_phi(&mut self, function: &mut Function, block: BlockId, value: Value) {
        let phi = self.empty_phi(function, block);
        self.sources(block).for_each(|from| function[phi].add_incoming(value, from));
        self.phis.push(phi);
        self.at_start.insert(block, Value::Inst(phi));
    }

    pub fn value_at_end(&mut self, function: &mut Function, block: BlockId) -> Value {
        self.at_end.get(&block).copied().unwrap_or_else(|| self.value_at_start(function, block))
    }

    /// On a path from the entry that passes no definition, the value is poison.
    pub fn value_at_start(&mut self, function: &mut Function, block: BlockId) -> Value {
        let mut made = Vec::new();
        let mut touched = Vec::new();
        let value = self.trace(function, block, &mut made, &mut touched);
        let mut filled = 0;
        while let Some(&phi) = made.get(filled) {
            for from in self.sources(function[phi].block) {
                let known = self.at_end.get(&from).copied();
                let incoming = known.unwrap_or_else(|| self.trace(function, from, &mut made, &mut touched));
                function[phi].add_incoming(incoming, from);
            }
            filled += 1;
        }
        let mut replaced = trivial_phis(function, &made);
        for phi in made {
            if !replaced.contains_key(&Value::Inst(phi)) {
                function[phi].operands.iter_mut().for_each(|it| it.value = resolve(&mut replaced, it.value));
                self.phis.push(phi);
            }
        }
        for block in touched {
            self.at_start.entry(block).and_modify(|value| *value = resolve(&mut replaced, *value));
        }
        resolve(&mut replaced, value)
    }

    fn sources(&self, block: BlockId) -> impl Iterator<Item = BlockId> + use<'a> {
        self.predecessors.successors(block.0).iter().copied().map(BlockId)
    }

    fn empty_phi(&self, function: &mut Function, block: BlockId) -> InstId {
        let at = function[block].at;
        function.add_inst(Inst { name: self.name.clone(), at, ..Inst::new(Opcode::Phi, self.ty.clone(), block) })
    }

    /// Walks up single edges to a known value or to a join, which gets an empty phi.
    fn trace(
        &mut self,
        function: &mut Function,
        mut block: BlockId,
        made: &mut Vec<InstId>,
        touched: &mut Vec<BlockId>,
    ) -> Value {
        let first = touched.len();
        let value = loop {
            if let Some(&value) = self.at_start.get(&block) {
                break value;
            }
            touched.push(block);
            // Only a cycle that nothing leads into can make the walk longer than the function.
            let is_circling = touched.len() - first > function.blocks.len();
            match *self.predecessors.successors(block.0) {
                [only] if !is_circling => block = BlockId(only),
                [] | [_] => break function.add_constant(Constant::Poison),
                _ => {
                    let phi = self.empty_phi(function, block);
                    made.push(phi);
                    break Value::Inst(phi);
                }
            }
            if let Some(&value) = self.at_end.get(&block) {
                break value;
            }
        };
        self.at_start.extend(touched[first..].iter().map(|&block| (block, value)));
        value
    }
}

/// Follows a chain of replacements to its end, and shortens it.
pub(crate) fn resolve(replaced: &mut FxHashMap<Value, Value>, value: Value) -> Value {
    let end = std::iter::successors(Some(value), |value| replaced.get(value).copied()).last().unwrap_or(value);
    let mut at = value;
    while at != end {
        at = replaced.insert(at, end).unwrap_or(end);
    }
    end
}

/// Maps each of `phis` that merges only one value, besides itself, to that value.
fn trivial_phis(function: &Function, phis: &[InstId]) -> FxHashMap<Value, Value> {
    let mut users = FxHashMap::<Value, Vec<InstId>>::default();
    for &phi in phis {
        function[phi].incoming().for_each(|(operand, _)| users.entry(operand.value).or_default().push(phi));
    }
    let mut replaced = FxHashMap::default();
    let mut work = phis.to_vec();
    while let Some(phi) = work.pop() {
        let own = Value::Inst(phi);
        if replaced.contains_key(&own) {
            continue;
        }
        let mut others =
            function[phi].incoming().map(|(it, _)| resolve(&mut replaced, it.value)).filter(|&it| it != own);
        if let Some(only) = others.next().filter(|&first| others.all(|other| function.same_value(first, other))) {
            replaced.insert(own, only);
            let affected = users.remove(&own).unwrap_or_default();
            work.extend(&affected);
            users.entry(only).or_default().extend(affected);
        }
    }
    replaced
}
