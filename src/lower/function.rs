//! A loop's whole function, with a plan's code in the loop's place.
#![allow(dead_code)]

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::plan::{self, Planned};
use super::spell::Speller;
use super::writer::Place;
use crate::build::Loop;
use crate::ir::{BlockId, Function, Inst, InstId, Opcode, Type, Value};
use crate::obligation::Skip;

/// The blocks and values of the loop's function keep their names and ids.
pub(crate) struct LoweredFunction {
    pub function: Function,
    /// The first block of each vector body, the main loop's first.
    pub bodies: Vec<BlockId>,
    /// The recipe that each new instruction is part of.
    pub places: FxHashMap<InstId, Place>,
}

pub(crate) fn lowered_function(source: &Loop, planned: Planned) -> Result<LoweredFunction, Skip> {
    let old = source.function();
    let speller = Speller::new(old, true);
    let all = IndexMap::from_iter([(source.preheader(), plan::lower(source, &speller, planned, 0)?)]);
    let text = super::emit::function_text(&speller, &all);
    let read = source.module.read_function(text).map_err(|error| Skip::IllTyped(error.message))?;
    if let Some(fault) = source.module.check(&read).errors().next() {
        return Err(Skip::IllTyped(fault.message().into()));
    }
    let (mut blocks, mut insts, mut places, mut bodies) = (Vec::new(), Vec::new(), FxHashMap::default(), Vec::new());
    let (mut next_block, mut next_inst) = (old.blocks.len() as u32, old.insts.len() as u32);
    for &block in &old.order {
        blocks.push(block);
        insts.extend(&old[block].insts);
        let Some(code) = all.get(&block) else { continue };
        bodies.extend(code.bodies.iter().map(|body| BlockId(next_block + body.0 as u32)));
        for (_, lines) in code.writer.blocks() {
            blocks.push(BlockId(next_block));
            next_block += 1;
            for line in lines {
                insts.push(InstId(next_inst));
                places.extend(line.place.map(|place| (InstId(next_inst), place)));
                next_inst += 1;
            }
        }
    }
    let mut function = read.clone();
    function.insts = vec![Inst::new(Opcode::Unreachable, Type::Void, BlockId(0)); next_inst as usize];
    function.blocks = old.blocks.clone();
    function.blocks.iter_mut().for_each(|block| block.at = Default::default());
    function.blocks.resize(next_block as usize, read.blocks[0].clone());
    for (mut block, &id) in read.blocks.into_iter().zip(&blocks) {
        block.insts.iter_mut().for_each(|inst| *inst = insts[inst.0 as usize]);
        block.name = old.blocks.get(id.0 as usize).map_or(block.name, |it| it.name.clone());
        function[id] = block;
    }
    for (mut inst, &id) in read.insts.into_iter().zip(&insts) {
        for operand in &mut inst.operands {
            operand.value = match operand.value {
                Value::Inst(id) => Value::Inst(insts[id.0 as usize]),
                Value::Block(id) => Value::Block(blocks[id.0 as usize]),
                other => other,
            };
        }
        inst.block = blocks[inst.block.0 as usize];
        inst.name = old.insts.get(id.0 as usize).map_or(inst.name, |it| it.name.clone());
        function[id] = inst;
    }
    function.order = blocks;
    Ok(LoweredFunction { function, bodies, places })
}
