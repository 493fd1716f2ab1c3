//! Which instruction each recipe stands for: by its name, or else by its operands.

use rustc_hash::FxHashMap;

use super::names::{Names, could_be};
use crate::build::Loop;
use crate::build::plain::detail_of;
use crate::ir::{Class, InstId, Opcode, Printer, Value};
use crate::plan::{Definition, Detail, Kind, Plan, Recipe, RecipeId, ValueId};

/// How many recipes that only move or reshape a value are looked through.
const MOST_STEPS: usize = 16;

/// How many instructions are compared with one recipe.
const MOST_CANDIDATES: usize = 64;

struct Finder<'a> {
    source: &'a Loop<'a>,
    /// The loop's instructions by each of their operands, and all that have one opcode.
    users: FxHashMap<Value, Vec<InstId>>,
    by_opcode: FxHashMap<Opcode, Vec<InstId>>,
}

pub(super) fn find(plan: &mut Plan, source: &Loop, names: &mut Names) {
    let function = source.function();
    let mut finder = Finder { source, users: FxHashMap::default(), by_opcode: FxHashMap::default() };
    for id in source.insts() {
        finder.by_opcode.entry(function[id].opcode).or_default().push(id);
        function[id].operands.iter().for_each(|operand| finder.users.entry(operand.value).or_default().push(id));
    }
    for id in plan.walk_recipes(None) {
        let recipe = &plan[id];
        let is_own = |own: &InstId| function.insts.get(own.0 as usize).is_some_and(|inst| could_be(recipe, inst));
        let named = recipe.result().and_then(|result| names.source(source, plan[result].ir_text()?));
        let origin = match named {
            Some(value @ Value::Inst(own)) if source.defines(value) => Some(own),
            _ => recipe.origin.filter(is_own).or_else(|| finder.by_operands(plan, names, recipe)),
        };
        plan.recipes[id].origin = origin;
        if let Some(own) = origin {
            finder.adopt(plan, names, id, own);
        }
    }
}

impl Finder<'_> {
    /// The IR value that `value` holds lanes of, or points a vector access at.
    fn value_behind(&self, plan: &Plan, names: &Names, mut value: ValueId) -> Option<Value> {
        for _ in 0..MOST_STEPS {
            if let Some(named) = plan[value].ir_text().and_then(|name| names.source(self.source, name)) {
                return Some(named);
            }
            let recipe = plan.definer(value)?;
            match recipe.kind {
                Kind::VectorPointer
                | Kind::VectorEndPointer
                | Kind::ReverseVectorPointer
                | Kind::Broadcast
                | Kind::Reverse
                | Kind::Unpack
                | Kind::BuildVector
                | Kind::PredicatedPhi
                | Kind::Op(Opcode::ExtractElement) => value = recipe.operand(0)?,
                _ => return recipe.origin.map(Value::Inst),
            }
        }
        None
    }

    /// Only for the kinds whose text leaves something out. Instructions that say the same of it count as one.
    fn by_operands(&self, plan: &Plan, names: &Names, recipe: &Recipe) -> Option<InstId> {
        let (function, module) = (self.source.function(), self.source.module);
        let opcode = match recipe.kind {
            Kind::VpLoad => Opcode::Load,
            Kind::VpStore => Opcode::Store,
            Kind::Op(
                opcode @ (Opcode::Load | Opcode::Store | Opcode::GetElementPtr | Opcode::ExtractValue | Opcode::Call),
            ) => opcode,
            Kind::Op(opcode) if opcode.class() == Class::Cast && recipe.detail == Detail::None => opcode,
            _ => return None,
        };
        let printer = Printer::new(function);
        let behind: Vec<_> = recipe.operands().map(|operand| self.value_behind(plan, names, operand)).collect();
        let shared = |own: InstId| {
            let is_shared = |(operand, behind): (ValueId, &Option<Value>)| {
                function[own].operands.iter().any(|it| match function.constant(it.value) {
                    Some(_) => plan[operand].ir_text() == Some(&printer.operand(it)),
                    None => Some(it.value) == *behind,
                })
            };
            recipe.operands().zip(&behind).filter(|&pair| is_shared(pair)).count()
        };
        let is_alike = |&own: &InstId| {
            let (inst, is_gep) = (&function[own], opcode == Opcode::GetElementPtr);
            inst.opcode == opcode
                && (!is_gep || inst.operands.len() == recipe.operands.len())
                && (opcode != Opcode::Call || function.callee(inst) == recipe.callee())
        };
        let near = behind
            .iter()
            .flatten()
            .filter_map(|value| self.users.get(value))
            .flat_map(|users| users.iter().take(MOST_CANDIDATES));
        let mut candidates: Vec<_> = near.copied().filter(is_alike).collect();
        if candidates.is_empty() {
            candidates = self.by_opcode.get(&opcode)?.iter().take(MOST_CANDIDATES).copied().filter(is_alike).collect();
        }
        let best = candidates.iter().map(|&own| shared(own)).max()?;
        candidates.retain(|&own| shared(own) == best);
        let says = |own: InstId| {
            (
                function[own].access().map_or(&function[own].ty, |(_, ty)| ty),
                detail_of(module, function, &function[own]),
            )
        };
        candidates.iter().all(|&own| says(own) == says(candidates[0])).then(|| candidates[0])
    }

    fn adopt(&self, plan: &mut Plan, names: &mut Names, id: RecipeId, own: InstId) {
        let (function, recipe) = (self.source.function(), &plan[id]);
        let inst = &function[own];
        if !recipe.is(inst.opcode) {
            return;
        }
        // The last resort for a renumbered live-in: it stands where the instruction has one.
        if inst.opcode.is_pure() && inst.operands.len() == recipe.operands.len() {
            for (operand, theirs) in recipe.operands().zip(&inst.operands) {
                let operand = plan
                    .definer(operand)
                    .filter(|it| it.kind == Kind::Broadcast)
                    .and_then(|it| it.operand(0))
                    .unwrap_or(operand);
                let is_open = matches!(plan[operand].spelling, crate::plan::Spelling::Numbered(_))
                    && plan[operand].definition == Definition::LiveIn;
                let is_live_in = function.inst(theirs.value).is_some_and(|it| crate::ir::is_numbered(&it.name))
                    && !self.source.defines(theirs.value);
                if let Some(name) = plan[operand].ir_text().filter(|_| is_open && is_live_in) {
                    names.anchor(self.source, name, theirs.value);
                }
            }
        }
        let detail = detail_of(self.source.module, function, inst);
        let is_missing = match (&recipe.detail, &detail) {
            (Detail::None, Detail::Steps(steps)) => {
                (1..=2).contains(&recipe.operands.len().saturating_sub(steps.len()))
            }
            // A predicate that the text leaves out stays unknown: LLVM may have inverted it.
            (Detail::None, Detail::Bytes(_)) => true,
            _ => false,
        };
        if is_missing {
            plan.recipes[id].detail = detail;
        }
    }
}
