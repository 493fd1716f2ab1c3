//! The interpreter for scalar IR: blocks, branches and calls.

mod constants;
mod instruction;

use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::data::Data;
use super::memory::Memory;
use super::value::{Stop, Val, undefined, unsupported, width};
use crate::ir::{BlockId, Function, InstId, Module, Opcode, Operand, Type, Value};

/// How deep calls may go. They are run by recursion.
const MOST_CALLS: usize = 100;

/// A load or a store that ran.
#[derive(Clone, Debug)]
pub(super) struct Access {
    pub inst: InstId,
    pub iteration: u64,
    pub address: u64,
    pub bytes: u64,
    /// The type, for a store.
    pub stored: Option<Type>,
}

/// The values of one call.
#[derive(Clone, Debug)]
pub(super) struct Frame<'a> {
    pub function: &'a Function,
    pub values: FxHashMap<Value, Val>,
}

#[derive(Clone, Debug)]
pub(super) struct Machine<'a> {
    pub module: &'a Module,
    pub memory: Memory,
    pub steps_left: u64,
    globals: FxHashMap<CompactString, u64>,
    /// Where memory that was never written gets its contents, and the memory as it would have been from the start.
    pub seeding: Option<(Data, Memory)>,
    /// What was seeded, in order.
    pub seeded: Vec<(u64, Val)>,
    pub iteration: u64,
    pub accesses: Vec<Access>,
    /// The values that chosen instructions took, in order.
    pub watched: FxHashMap<InstId, Vec<Val>>,
    depth: usize,
}

/// How control left a block.
pub(super) enum Exit {
    To(BlockId),
    Return(Option<Val>),
}

impl<'a> Machine<'a> {
    pub fn new(module: &'a Module, steps: u64) -> Self {
        let (memory, globals, seeded, accesses, watched) = Default::default();
        Machine {
            module,
            memory,
            steps_left: steps,
            globals,
            seeding: None,
            seeded,
            iteration: 0,
            accesses,
            watched,
            depth: 0,
        }
    }

    pub fn step(&mut self, count: u64) -> Result<(), Stop> {
        self.steps_left = self.steps_left.checked_sub(count).ok_or(Stop::Limit)?;
        Ok(())
    }

    pub fn operand(&mut self, frame: &Frame, operand: &Operand) -> Result<Val, Stop> {
        match (frame.function.constant(operand.value), frame.values.get(&operand.value)) {
            (Some(constant), _) => self.constant(constant, &operand.ty),
            (_, Some(value)) => Ok(value.clone()),
            _ => unsupported("a value that has not been computed"),
        }
    }

    /// Gives the phis of `block` their values for the edge from `from`, all at once.
    pub fn enter(&mut self, frame: &mut Frame, from: BlockId, block: BlockId) -> Result<(), Stop> {
        let function = frame.function;
        let incoming =
            function.phis(block).filter_map(|phi| Some((phi, function[phi].incoming().find(|it| it.1 == from)?.0)));
        let values: Result<Vec<_>, Stop> =
            incoming.map(|(phi, operand)| Ok((phi, self.operand(frame, operand)?))).collect();
        values?.into_iter().for_each(|(phi, value)| self.define(frame, phi, value));
        Ok(())
    }

    pub fn define(&mut self, frame: &mut Frame, inst: InstId, value: Val) {
        if let Some(seen) = self.watched.get_mut(&inst).filter(|_| self.depth == 0) {
            seen.push(value.clone());
        }
        frame.values.insert(Value::Inst(inst), value);
    }

    /// Runs `block` after its phis.
    pub fn block(&mut self, frame: &mut Frame, block: BlockId) -> Result<Exit, Stop> {
        let function = frame.function;
        self.step(function[block].insts.len() as u64)?;
        for &id in &function[block].insts {
            let inst = &function[id];
            let target = |index: usize| {
                inst.operands[index].block().map_or_else(|| unsupported("a branch to no block"), |to| Ok(Exit::To(to)))
            };
            match inst.opcode {
                Opcode::Phi | Opcode::DebugRecord => {}
                Opcode::Br if inst.operands.len() == 1 => return target(0),
                Opcode::Br => {
                    return target(if self.operand(frame, &inst.operands[0])?.defined("a branch's condition")? != 0 {
                        1
                    } else {
                        2
                    });
                }
                Opcode::Switch => {
                    let chosen = self.operand(frame, &inst.operands[0])?.defined("a switch's condition")?;
                    let matches = |&case: &usize| {
                        function.constant(inst.operands[case].value).and_then(|it| it.as_int()) == Some(chosen)
                    };
                    return target((2..inst.operands.len()).step_by(2).find(matches).map_or(1, |case| case + 1));
                }
                Opcode::Ret => {
                    return inst.operands.first().map(|it| self.operand(frame, it)).transpose().map(Exit::Return);
                }
                Opcode::Unreachable => return undefined("`unreachable` was reached"),
                _ => {
                    if let Some(value) = self.instruction(frame, id)? {
                        self.define(frame, id, value);
                    }
                    if inst.opcode == Opcode::Invoke {
                        return target(inst.operands.len() - 2);
                    }
                }
            }
        }
        unsupported("a block with no terminator")
    }

    pub fn call(&mut self, function: &Function, arguments: Vec<Val>) -> Result<Option<Val>, Stop> {
        if self.depth == MOST_CALLS {
            return Err(Stop::Limit);
        }
        let mut frame = Frame { function, values: (0..).map(Value::Argument).zip(arguments).collect() };
        let mut block = function.entry();
        self.depth += 1;
        loop {
            match self.block(&mut frame, block)? {
                Exit::To(next) => self.enter(&mut frame, std::mem::replace(&mut block, next), next)?,
                Exit::Return(result) => {
                    self.depth -= 1;
                    return Ok(result);
                }
            }
        }
    }

    fn access(&mut self, inst: InstId, address: &Val, ty: &Type, stores: bool) -> Result<u64, Stop> {
        let bytes = self.module.layout.stored_size(ty).map_or_else(|| unsupported(format!("the type `{ty}`")), Ok)?;
        let address = self.memory.check(address, bytes)?;
        self.accesses.push(Access {
            inst,
            iteration: self.iteration,
            address,
            bytes,
            stored: stores.then(|| ty.clone()),
        });
        Ok(address)
    }

    /// Gives contents to the bytes of a value that have none yet.
    fn seed(&mut self, address: u64, ty: &Type) -> Result<(), Stop> {
        let layout = &self.module.layout;
        if self.memory.is_temporary(address) {
            return Ok(());
        }
        if !ty.is_scalar() {
            return super::memory::members(layout, ty)?
                .into_iter()
                .try_for_each(|(offset, member)| self.seed(address + offset, member));
        }
        let bits = width(ty)?;
        let bytes = address..address + u64::from(bits.div_ceil(8));
        let Some((data, initial)) = self.seeding.as_mut().filter(|_| bytes.clone().any(|at| self.memory.is_unset(at)))
        else {
            return Ok(());
        };
        let value = data.value(ty, bits, &mut self.memory, |memory| {
            format!("*({})", crate::diagnostic::excerpt(&memory.describe(address)))
        });
        let mut fresh = Memory::default();
        fresh.write(layout, address, ty, &value)?;
        for at in bytes {
            if self.memory.is_unset(at) {
                self.memory.set_byte(at, fresh.byte(at));
                initial.set_byte(at, fresh.byte(at));
            }
        }
        self.seeded.push((address, value));
        Ok(())
    }
}

fn parts(values: impl Iterator<Item = Result<Val, Stop>>) -> Result<Val, Stop> {
    values.collect::<Result<Arc<[Val]>, Stop>>().map(Val::Parts)
}
