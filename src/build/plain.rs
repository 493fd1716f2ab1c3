//! The `cfg` stage: a loop in loop form becomes a plain plan, block for block and instruction for instruction.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use rustc_hash::FxHashMap;

use super::Loop;
use crate::ir::{self, Attributes, BlockId, Function, Inst, InstId, Module, Opcode, Printer, Value, is_numbered};
use crate::plan::{Callee, Detail, Kind, Label, NewRecipe, NodeId, NodeKind, Plan, ScalarLoop, ValueId, ir_name};

struct Builder<'a> {
    source: &'a Loop<'a>,
    function: &'a Function,
    printer: Printer<'a>,
    plan: Plan,
    scalar: ScalarLoop,
    nodes: FxHashMap<BlockId, NodeId>,
    values: FxHashMap<Value, ValueId>,
}

pub(super) fn build(source: &Loop) -> Plan {
    let (function, header, preheader) = (source.function(), source.header_block(), source.preheader());
    let plan =
        Plan::with_entry("Plain CFG for UF>=1", &format!("ir-bb<{}>", function[preheader].name), NodeKind::IrBlock);
    let nodes = FxHashMap::from_iter([(preheader, plan.entry)]);
    let printer = Printer::new(function);
    let mut builder =
        Builder { source, function, printer, plan, scalar: ScalarLoop::default(), nodes, values: FxHashMap::default() };
    let (blocks, exits) = (source.blocks(), source.prepared.loops.exits(source.cycle));
    let size: usize = blocks.iter().map(|&block| function[block].insts.len()).sum();
    builder.plan.recipes.reserve(size + function[header].insts.len() + 16);
    builder.plan.values.reserve(size + 24);
    builder.values.reserve(size);
    for &block in &blocks {
        let name = &function[block].name;
        let name = if is_numbered(name) { format_compact!("bb{name}") } else { name.clone() };
        builder.nodes.insert(block, builder.plan.new_node(&name, NodeKind::Block, None));
    }
    for &exit in &exits {
        builder.nodes.insert(exit, builder.plan.add_ir_block(&function[exit].name));
    }
    for &block in std::iter::once(&preheader).chain(&blocks) {
        function.successors(block).for_each(|next| builder.plan.connect(builder.nodes[&block], builder.nodes[&next]));
    }
    // Results first, since a phi or a block that stands early may use a value that is defined further down.
    let body = blocks.iter().flat_map(|&block| &function[block].insts).copied();
    let exit_phis = exits.iter().flat_map(|&exit| function.phis(exit));
    let recipes: Vec<_> = body.chain(exit_phis).filter_map(|id| Some((id, builder.recipe(id)?))).collect();
    for (id, recipe) in recipes {
        for (operand, from) in builder.operands(&function[id]) {
            let value = builder.value(operand);
            builder.plan.attach(recipe, value, Default::default());
            builder.plan.recipes[recipe].labels.extend(from.map(|from| Label::Node(builder.nodes[&from])));
        }
    }
    builder.finish()
}

/// What a recipe needs to know of the instruction that it stands for.
pub(crate) fn detail_of(module: &Module, function: &Function, inst: &Inst) -> Detail {
    let bytes = |ty| module.layout.stored_size(ty).and_then(|bytes| u32::try_from(bytes).ok());
    match (inst.opcode, &inst.detail) {
        (_, ir::Detail::Predicate(predicate)) => Detail::Predicate(*predicate),
        (_, ir::Detail::Call(call)) => {
            let mut attributes = module.call_attributes(function, inst);
            if !call.bundles.is_empty() {
                attributes &= Attributes::CONVERGENT;
            }
            let arguments = inst.operands[1..].iter().filter(|operand| operand.ty != ir::Type::Metadata).count();
            Callee::detail(function.callee(inst).unwrap_or_default(), arguments, attributes)
        }
        (Opcode::GetElementPtr, _) => {
            module.steps_of(function, inst).map_or(Detail::Opaque, |steps| Detail::Steps(steps.into()))
        }
        (Opcode::Load | Opcode::Store, _) => {
            inst.access().and_then(|(_, ty)| bytes(ty)).map_or(Detail::Opaque, Detail::Bytes)
        }
        (_, ir::Detail::None) => Detail::None,
        _ => Detail::Opaque,
    }
}

impl<'a> Builder<'a> {
    fn text(&self, inst: &Inst) -> String {
        let mut text = String::with_capacity(inst.text.range().len() + inst.name.len() + 16);
        if inst.ty != ir::Type::Void {
            text.extend(["%", &inst.name, " = "]);
        }
        _ = self.printer.operation(inst, &mut text);
        text
    }

    fn recipe(&mut self, id: InstId) -> Option<crate::plan::RecipeId> {
        let inst = &self.function[id];
        let mut new = match inst.opcode {
            Opcode::DebugRecord => return None,
            Opcode::Br if inst.operands.len() == 1 => return None,
            Opcode::Switch if inst.operands.len() == 2 => return None,
            Opcode::Br => NewRecipe::new(Kind::BranchOnCond, []),
            _ if !self.source.contains(inst.block) => NewRecipe::wrapped(&self.text(inst), []),
            opcode => {
                NewRecipe::new(opcode, []).flags(inst.flags).detail(detail_of(self.source.module, self.function, inst))
            }
        };
        new.origin = Some(id);
        new.results.clear();
        if inst.ty != ir::Type::Void && new.kind != Kind::IrPhi {
            new.results.push((ir_name(&self.printer.value(Value::Inst(id), &inst.ty)), Some(inst.ty.clone())));
        }
        let recipe = self.plan.insert_unchecked(self.nodes[&inst.block], None, new);
        self.values.extend(self.plan[recipe].result().map(|result| (Value::Inst(id), result)));
        Some(recipe)
    }

    /// The plan's operands for `inst`: a header phi's start value first, a callee last, and no labels or metadata.
    fn operands(&self, inst: &'a Inst) -> smallvec::SmallVec<[(&'a ir::Operand, Option<BlockId>); 4]> {
        if inst.opcode == Opcode::Phi {
            let cycles = &self.source.prepared.loops.cycles;
            let headed = cycles.innermost(inst.block.0).filter(|&cycle| cycles.header(cycle) == inst.block.0);
            let mut incoming: smallvec::SmallVec<[_; 4]> =
                inst.incoming().map(|(operand, from)| (operand, Some(from))).collect();
            incoming
                .sort_by_key(|(_, from)| headed.zip(*from).is_some_and(|(cycle, from)| cycles.contains(cycle, from.0)));
            return incoming;
        }
        let (callee, rest) = inst.operands.split_at(inst.opcode.is_call().into());
        let is_data = |operand: &&ir::Operand| !matches!(operand.ty, ir::Type::Label | ir::Type::Metadata);
        rest.iter().chain(callee).filter(is_data).map(|operand| (operand, None)).collect()
    }

    fn value(&mut self, operand: &ir::Operand) -> ValueId {
        if let Some(&known) = self.values.get(&operand.value) {
            return known;
        }
        let mut text = self.printer.operand(operand);
        if text.contains(char::is_control) {
            text = CompactString::from(text.replace(char::is_control, " "));
        }
        let value = self.plan.typed_live_in(&text, operand.ty.clone());
        let (module, function, scalar) = (self.source.module, self.function, &mut self.scalar);
        if operand.ty.is_ptr() && !scalar.pointers.contains_key(&value) {
            let pointer = module.pointer(function, operand.value);
            let readable = module.readable(function, &pointer.base);
            scalar.readable.extend((readable > 0).then(|| (pointer.base.clone(), readable)));
            scalar.pointers.insert(value, pointer);
        }
        if matches!(operand.ty, ir::Type::Ptr(_) | ir::Type::Int(..=64)) && self.plan[value].as_int().is_none() {
            for unsigned in [false, true] {
                let definition = || module.linear(function, operand.value, &operand.ty, unsigned);
                scalar.definitions.entry((value, unsigned)).or_insert_with(definition);
            }
        }
        value
    }

    fn finish(mut self) -> Plan {
        let (function, header) = (self.function, self.source.header_block());
        let insts = || function[header].insts.iter().map(|&id| &function[id]);
        let wrapped = insts().filter(|inst| !inst.opcode.is_terminator() && inst.opcode != Opcode::DebugRecord);
        self.scalar.instructions = wrapped.map(|inst| self.text(inst)).collect();
        self.scalar.header = function[header].name.clone();
        let is_variable =
            |address: &ir::Operand| function.inst(address.value).is_some_and(|it| it.opcode == Opcode::Alloca);
        let loads_variables = insts().any(|inst| inst.opcode == Opcode::Load && is_variable(&inst.operands[0]));
        self.scalar.unoptimized = self.source.module.attributes(&function.attributes).contains(Attributes::OPT_NONE)
            || (loads_variables && function.phis(header).next().is_none());
        let hints = self.source.hints();
        let is_listed = |inst: &Inst| {
            self.source.module.access_groups(function, inst).iter().any(|group| hints.parallel_groups.contains(group))
        };
        self.scalar.is_parallel = !hints.parallel_groups.is_empty()
            && self.source.insts().map(|id| &function[id]).filter(|inst| inst.access().is_some()).all(is_listed);
        self.scalar.allows_reordering = hints.allows_reordering;
        self.scalar.descendants = self.source.prepared.descendants();
        self.plan.has_its_checks = true;
        self.plan.index_type = Some(ir::Type::I64);
        self.plan.scalar_loop = Some(Arc::new(self.scalar));
        self.plan
    }
}
