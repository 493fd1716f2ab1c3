//! A loop's whole function, with a plan's code in the loop's place.

use compact_str::format_compact;
use rustc_hash::FxHashMap;

use super::lane_builder::{LaneBuilder, Place};
use super::plan::{self, Arrival, Planned};
use crate::build::Loop;
use crate::ir::{BlockId, Builder, Function, InstId, Module, Opcode, Value};
use crate::obligation::{Lowering, Skip};

/// The blocks and values of the loop's function keep their names and ids.
pub(crate) struct LoweredFunction {
    pub function: Function,
    /// The first block of each vector body, the main loop's first.
    pub bodies: Vec<BlockId>,
    /// The recipe that each new instruction is part of.
    pub places: FxHashMap<InstId, Place>,
}

/// The function of `source`, valid, with the plan's code between the loop's preheader and its header and exits.
pub(crate) fn lowered_function(source: &Loop, planned: Planned) -> Result<LoweredFunction, Skip> {
    let mut rewriter = Rewriter::new(source.function());
    rewriter.replace(source, planned, 0)?;
    rewriter.finish(source.module)
}

/// Replaces any number of loops in one copy of their function.
pub(super) struct Rewriter<'a> {
    original: &'a Function,
    lowered: LoweredFunction,
    /// The new blocks that are to stand after each preheader.
    inserted: FxHashMap<BlockId, Vec<BlockId>>,
}

impl<'a> Rewriter<'a> {
    pub fn new(original: &'a Function) -> Self {
        let lowered = LoweredFunction { function: original.clone(), bodies: Vec::new(), places: FxHashMap::default() };
        Rewriter { original, lowered, inserted: FxHashMap::default() }
    }

    /// After an error the function is as it was. `tag` tells the names in this loop's code from those in the others'.
    pub fn replace(&mut self, source: &Loop, planned: Planned, tag: usize) -> Lowering<()> {
        let entering = self.entering_branch(source)?;
        let function = &mut self.lowered.function;
        let mut builder = LaneBuilder::new(Builder::in_new_block(function, format_compact!("vp.{tag}")));
        let code = match plan::lower(source, planned, &mut builder) {
            Ok(code) => code,
            Err(why) => {
                builder.ir.abandon();
                return Err(why);
            }
        };
        for Arrival { from, target, values } in code.arrivals {
            for (phi, value) in self.original.phis(target).zip(&values) {
                builder.add_incoming(phi, value, from);
            }
        }
        self.lowered.bodies.extend(code.bodies);
        self.lowered.places.extend(builder.places());
        let (preheader, first) = (source.preheader(), builder.ir.first_block());
        self.inserted.insert(preheader, builder.ir.finish());
        function[entering].operands[0].value = Value::Block(first);
        for phi in self.original.phis(source.header_block()) {
            function[phi].retain_incoming(|from| from != preheader);
        }
        Ok(())
    }

    /// The jump from the loop's preheader to its header.
    fn entering_branch(&self, source: &Loop) -> Lowering<InstId> {
        let (own, original) = (source.function(), self.original);
        if own.insts.len() != original.insts.len() || own.blocks.len() != original.blocks.len() {
            return Err(Skip::Unsupported("the loop is of another version of its function".into()));
        }
        if self.inserted.contains_key(&source.preheader()) {
            return Err(Skip::Unsupported("another plan has taken the loop's place".into()));
        }
        match original.terminator(source.preheader()) {
            Some(jump) if original[jump].opcode == Opcode::Br && original[jump].operands.len() == 1 => Ok(jump),
            _ => Err(Skip::Unsupported("the edge into the loop cannot be split".into())),
        }
    }

    pub fn finish(mut self, module: &Module) -> Lowering<LoweredFunction> {
        let function = &mut self.lowered.function;
        function.order.clear();
        for block in &self.original.order {
            function.order.push(*block);
            function.order.extend(self.inserted.get(block).into_iter().flatten());
        }
        function.make_names_unique(self.original.insts.len(), self.original.blocks.len());
        tracing::trace!("{}", function.printed());
        match module.check(function).errors().next() {
            Some(fault) => Err(Skip::IllTyped(fault.message().into())),
            None => Ok(self.lowered),
        }
    }
}
