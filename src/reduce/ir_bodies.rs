//! Reductions inside a function. Each keeps a valid function valid.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Chooser;
use crate::digraph::Dominators;
use crate::ir::{
    BlockId, Constant, FloatKind, Function, Inst, InstId, Item, Module, Opcode, Operand, Shape, Type, Value, intrinsic,
};

/// What stands in for an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stand {
    Zero,
    One,
    Poison,
    /// An argument, or something that the operand was computed from.
    Earlier,
    /// The first or the last operand of its type that it was computed from.
    Source {
        is_last: bool,
    },
}

pub(super) fn each(module: &mut Module, mut change: impl FnMut(&mut Function)) {
    for item in &module.items {
        if let Item::Function(index) = *item
            && module.functions[index].is_definition()
        {
            change(&mut module.functions[index]);
        }
    }
}

fn is_pad(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::LandingPad | Opcode::CatchPad | Opcode::CleanupPad | Opcode::CatchSwitch)
}

fn starts_with_pad(function: &Function, block: BlockId) -> bool {
    function[block].insts.iter().any(|&id| is_pad(&function[id]))
}

/// Whether `ty` has a zero. Target types need not.
fn has_zero(ty: &Type) -> bool {
    !matches!(ty, Type::Token | Type::Label | Type::Metadata) && !matches!(ty.shape(), Some(Shape::Target { .. }))
}

/// A lifetime marker takes only an `alloca` or poison.
fn takes_only_poison(function: &Function, user: InstId) -> bool {
    function.callee(&function[user]).is_some_and(|name| intrinsic::is(name, "lifetime"))
}

fn zero(ty: &Type) -> Constant {
    if ty.is_int() { Constant::Int(0) } else { Constant::Zero }
}

/// Gives the operands whose instruction is no longer in a block a constant, and phis just their block's edges.
fn repair(function: &mut Function) {
    let dominators = Dominators::new(&function.graph(), function.entry().0);
    function.retain_blocks(|block| dominators.is_reachable(block.0));
    let (present, predecessors) = (FxHashSet::from_iter(function.inst_ids()), function.graph().reversed());
    for user in function.inst_ids().collect::<Vec<_>>() {
        if function[user].opcode == Opcode::Phi {
            let mut edges = predecessors.successors(function[user].block.0).to_vec();
            function[user].retain_incoming(|from| {
                edges.iter().position(|&edge| edge == from.0).map(|at| edges.swap_remove(at)).is_some()
            });
        }
        for index in 0..function[user].operands.len() {
            let Operand { value, ty, .. } = &function[user].operands[index];
            if matches!(value, Value::Inst(id) if !present.contains(id)) {
                let constant =
                    if has_zero(ty) && !takes_only_poison(function, user) { zero(ty) } else { Constant::Poison };
                function[user].operands[index].value = function.add_constant(constant);
            }
        }
    }
}

/// Ends `block` with a branch to `target`, or with `unreachable`.
fn end_with(function: &mut Function, block: BlockId, target: Option<BlockId>) {
    let mut end = Inst::new(if target.is_some() { Opcode::Br } else { Opcode::Unreachable }, Type::Void, block);
    end.operands.extend(target.map(Operand::label));
    let end = function.add_inst(end);
    function[block].insts.pop();
    function[block].insts.push(end);
}

fn plain_successors(function: &Function, block: BlockId) -> Vec<BlockId> {
    function.successors(block).filter(|&next| !starts_with_pad(function, next)).collect()
}

pub(super) fn blocks(function: &mut Function, chooser: &mut Chooser) {
    let removed: FxHashSet<_> = function.order[1..].iter().copied().filter(|_| chooser.take()).collect();
    for block in function.order.clone() {
        if function.successors(block).any(|next| removed.contains(&next)) {
            end_with(
                function,
                block,
                plain_successors(function, block).into_iter().find(|next| !removed.contains(next)),
            );
        }
    }
    if !removed.is_empty() {
        repair(function);
    }
}

pub(super) fn conditionals(function: &mut Function, chooser: &mut Chooser, first: bool) {
    let branching: Vec<_> = function
        .order
        .iter()
        .copied()
        .filter(|&block| function.successors(block).nth(1).is_some() && chooser.take())
        .collect();
    for &block in &branching {
        let targets = plain_successors(function, block);
        end_with(function, block, if first { targets.first() } else { targets.last() }.copied());
    }
    if !branching.is_empty() {
        repair(function);
    }
}

pub(super) fn instructions(function: &mut Function, chooser: &mut Chooser) {
    let is_removable = |inst: &Inst| !inst.opcode.is_terminator() && !is_pad(inst) && !inst.ty.is_token_like();
    let removed: FxHashSet<_> =
        function.inst_ids().filter(|&id| is_removable(&function[id]) && chooser.take()).collect();
    function.blocks.iter_mut().for_each(|block| block.insts.retain(|id| !removed.contains(id)));
    if !removed.is_empty() {
        repair(function);
    }
}

/// Joins each block to the one that alone leads to it, and leads past blocks that only branch on.
pub(super) fn merge_blocks(function: &mut Function, chooser: &mut Chooser) {
    let mut edges_into = FxHashMap::<BlockId, usize>::default();
    function
        .order
        .iter()
        .flat_map(|&block| function.successors(block))
        .for_each(|next| *edges_into.entry(next).or_default() += 1);
    let only_target = |function: &Function, block| match function
        .terminator(block)
        .map(|end| (function[end].opcode, &function[end].operands[..]))
    {
        Some((Opcode::Br, [target])) => target.block().filter(|&next| next != block && next != function.entry()),
        _ => None,
    };
    let chosen: Vec<_> = function
        .order
        .iter()
        .copied()
        .filter(|&block| only_target(function, block).is_some() && chooser.take())
        .collect();
    let replace = |function: &mut Function, old: Value, new: Value, in_phis: bool| {
        let users = function.insts.iter_mut().filter(|inst| in_phis || inst.opcode != Opcode::Phi);
        users
            .flat_map(|inst| &mut inst.operands)
            .filter(|operand| operand.value == old)
            .for_each(|operand| operand.value = new);
    };
    for &block in chosen.iter().rev() {
        let Some(next) = only_target(function, block) else { continue };
        let phis: Vec<_> = function.phis(next).collect();
        if edges_into[&next] == 1 && phis.iter().all(|&phi| function[phi].operands.len() == 2) {
            phis.iter().for_each(|&phi| replace(function, Value::Inst(phi), function[phi].operands[0].value, true));
            let moved = function[next].insts.split_off(phis.len());
            moved.iter().for_each(|&id| function[id].block = block);
            function[block].insts.pop();
            function[block].insts.extend(moved);
            function[next].insts.clear();
            replace(function, Value::Block(next), Value::Block(block), true);
        } else if phis.is_empty() && function[block].insts.len() == 1 && block != function.entry() {
            replace(function, Value::Block(block), Value::Block(next), false);
            edges_into.insert(next, usize::MAX);
        }
    }
    if !chosen.is_empty() {
        repair(function);
    }
}

pub(super) fn operands(function: &mut Function, chooser: &mut Chooser, stand: Stand) {
    for user in function.inst_ids().collect::<Vec<_>>() {
        for index in usize::from(function[user].opcode.is_call())..function[user].operands.len() {
            let (inst, operand) = (&function[user], &function[user].operands[index]);
            // Constants stay: some must be what they are, and they keep nothing else alive.
            let is_local = matches!(operand.value, Value::Inst(_) | Value::Argument(_)) && has_zero(&operand.ty);
            let is_phi = inst.opcode == Opcode::Phi;
            let is_repeat =
                is_phi && (0..index).step_by(2).any(|earlier| inst.use_block(earlier) == inst.use_block(index));
            if !is_local || is_repeat || (stand != Stand::Poison && takes_only_poison(function, user)) {
                continue;
            }
            let constant = match (stand, &operand.ty) {
                (Stand::Zero, ty) => Some(zero(ty)),
                (Stand::One, &Type::Int(bits)) => Some(Constant::Int(crate::ir::sign_extend(1, bits))),
                (Stand::One, Type::Float(FloatKind::Float | FloatKind::Double)) => {
                    Some(Constant::Float(1f64.to_bits()))
                }
                (Stand::Poison, _) => Some(Constant::Poison),
                _ => None,
            };
            let earlier = match stand {
                Stand::Earlier => earlier_value(function, operand),
                Stand::Source { is_last: false } => sources(function, operand).next(),
                Stand::Source { is_last: true } => sources(function, operand).last(),
                _ => None,
            };
            if (constant.is_some() || earlier.is_some()) && chooser.take() {
                // A predecessor that is listed several times must have one value in all its entries.
                let together: Vec<_> = (index..inst.operands.len())
                    .step_by(2)
                    .filter(|&other| other == index || is_phi && inst.use_block(other) == inst.use_block(index))
                    .collect();
                let value =
                    earlier.or(constant.map(|constant| function.add_constant(constant))).unwrap_or(Value::Undefined);
                together.into_iter().for_each(|index| function[user].operands[index].value = value);
            }
        }
    }
}

/// What dominates an instruction that is no phi dominates its uses too. A round trip of casts is looked through.
fn sources<'f>(function: &'f Function, operand: &'f Operand) -> impl Iterator<Item = Value> + 'f {
    let inputs = |value: Value| {
        let definer = function.inst(value).filter(|definer| definer.opcode != Opcode::Phi);
        definer.into_iter().flat_map(|definer| definer.operands.iter().skip(definer.opcode.is_call().into()))
    };
    let near = inputs(operand.value)
        .flat_map(move |input| [input].into_iter().chain(inputs(input.value).filter(move |_| input.ty != operand.ty)));
    near.filter(|input| input.ty == operand.ty && matches!(input.value, Value::Inst(_) | Value::Argument(_)))
        .map(|input| input.value)
}

fn earlier_value(function: &Function, operand: &Operand) -> Option<Value> {
    function.inst(operand.value)?;
    let argument = function.parameters.iter().position(|parameter| parameter.ty == operand.ty);
    argument.map(|index| Value::Argument(index as u32)).or_else(|| sources(function, operand).next())
}
