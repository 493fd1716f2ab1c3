//! Where each register of some code gets its value.

use rustc_hash::FxHashMap;

use crate::ir::Value;
use crate::obligation::Side;
use crate::semantics::{Action, Code, Op, Register, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Definition {
    Input,
    /// The preset at this index.
    Preset(usize),
    /// The op at this index. A call's results have its op.
    Op(usize),
    Phi,
    Nowhere,
}

/// One way into a phi.
#[derive(Clone, Copy)]
pub(crate) struct Incoming {
    pub block: u32,
    pub from: Register,
}

pub(crate) struct Definitions {
    /// Each by register.
    pub of: Vec<Definition>,
    pub blocks: Vec<u32>,
    pub types: Vec<Scalar>,
    /// Whether it may be computed from `undef`, other than through memory.
    pub may_be_undef: Vec<bool>,
    values: Vec<Option<Value>>,
    pub incoming: FxHashMap<Register, Vec<Incoming>>,
}

/// The registers that the op reads.
pub(crate) fn operands(code: &Code, op: &Op) -> Vec<Register> {
    let mut all = vec![op.a, op.b, op.c];
    if let Action::Call(call) = op.action {
        all.extend(code.calls[call as usize].arguments.iter().map(|slot| slot.register));
    }
    all
}

/// By register. `inputs` may be `undef` too.
pub(crate) fn reached_by_undef(code: &Code, inputs: impl IntoIterator<Item = Register>) -> Vec<bool> {
    let mut reached = vec![false; code.registers];
    let mut work: Vec<Register> = code.ops.iter().filter(|op| op.action == Action::Undef).map(|op| op.to).collect();
    work.extend(inputs);
    if work.is_empty() {
        return reached;
    }
    let mut users = vec![Vec::new(); code.registers];
    for op in code.ops.iter().filter(|op| !matches!(op.action, Action::Freeze | Action::Load | Action::Call(_))) {
        [op.a, op.b, op.c].into_iter().for_each(|operand| users[operand as usize].push(op.to));
    }
    for moved in code.blocks.iter().flat_map(|block| block.exit.edges()).flat_map(|edge| &edge.moves) {
        users[moved.from as usize].push(moved.to.register);
    }
    while let Some(register) = work.pop() {
        if !std::mem::replace(&mut reached[register as usize], true) {
            work.extend(&users[register as usize]);
        }
    }
    reached
}

impl Definitions {
    pub fn new(side: &Side) -> Definitions {
        let (code, count) = (&side.code, side.code.registers);
        let mut all = Definitions {
            of: vec![Definition::Nowhere; count],
            blocks: vec![code.entry; count],
            types: vec![Scalar::BOOL; count],
            may_be_undef: reached_by_undef(code, []),
            values: vec![None; count],
            incoming: FxHashMap::default(),
        };
        for input in &code.inputs {
            all.define(input.slot.register, input.slot.ty, Definition::Input, code.entry);
            all.values[input.slot.register as usize] = Some(Value::Argument(input.parameter as u32));
        }
        for (index, (slot, _)) in code.presets.iter().enumerate() {
            all.define(slot.register, slot.ty, Definition::Preset(index), code.entry);
        }
        for (block, number) in code.blocks.iter().zip(0..) {
            for index in block.ops.clone() {
                let op = &code.ops[index];
                let is_truth = matches!(op.action, Action::Compare(_) | Action::Overflows { .. });
                let results =
                    code.call_at(index).into_iter().flat_map(|call| &call.results).map(|it| (it.register, it.ty));
                for (register, ty) in results.chain([(op.to, if is_truth { Scalar::BOOL } else { op.ty })]) {
                    all.define(register, ty, Definition::Op(index), number);
                    all.values[register as usize] = Some(Value::Inst(code.origins[index].inst));
                }
            }
            for edge in block.exit.edges() {
                for moved in &edge.moves {
                    all.define(moved.to.register, moved.to.ty, Definition::Phi, edge.block);
                    all.incoming
                        .entry(moved.to.register)
                        .or_default()
                        .push(Incoming { block: number, from: moved.from });
                }
            }
        }
        for phi in side.function.order.iter().flat_map(|&block| side.function.phis(block)).map(Value::Inst) {
            for register in all.phi_registers(code, phi) {
                if all.of[register as usize] == Definition::Phi {
                    all.values[register as usize] = Some(phi);
                }
            }
        }
        all
    }

    fn define(&mut self, register: Register, ty: Scalar, definition: Definition, block: u32) {
        let at = register as usize;
        (self.of[at], self.types[at], self.blocks[at]) = (definition, ty, block);
    }

    /// The argument or the instruction that it is part of.
    pub fn value_of(&self, register: Register) -> Option<Value> {
        self.values[register as usize]
    }

    pub fn leaf_op(&self, register: Register) -> Option<usize> {
        if let Definition::Op(index) = self.of[register as usize] { Some(index) } else { None }
    }

    /// The registers that an edge into the phi's block sets for it.
    pub fn phi_registers(&self, code: &Code, phi: Value) -> Vec<Register> {
        code.slots_of(phi).into_iter().flatten().map(|slot| self.behind_flags(code, phi, slot.register)).collect()
    }

    /// A phi's flags make ops at the start of its block.
    fn behind_flags(&self, code: &Code, phi: Value, mut register: Register) -> Register {
        while let Definition::Op(index) = self.of[register as usize]
            && Value::Inst(code.origins[index].inst) == phi
        {
            register = code.ops[index].a;
        }
        register
    }
}
