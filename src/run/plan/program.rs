//! What is worked out once for a plan: whether it can be run, its live-ins, and its phis' incoming blocks.

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

use super::Runner;
use super::dump::check_complete;
use crate::build::{Binding, Loop};
use crate::diagnostic::excerpt;
use crate::ir::{Constant, Inst, Operand, Printer, Type, Value};
use crate::plan::{Definition, DominatorTree, Kind, NodeId, NodeKind, Plan, RecipeId, Symbol, ValueId};
use crate::run::value::{Stop, Val, unsupported};

/// What becomes of the iterations that do not fill a vector.
#[derive(Clone, Copy, PartialEq)]
enum Remainder {
    Scalar,
    /// The scalar loop runs at least once.
    Required,
    Folded,
}

pub(in crate::run) struct Program<'p> {
    pub plan: &'p Plan,
    pub source: &'p Loop<'p>,
    binding: Option<&'p Binding<'p, 'p>>,
    pub vf: usize,
    pub uf: usize,
    remainder: Remainder,
    pub(super) incoming: SecondaryMap<RecipeId, Vec<Option<NodeId>>>,
    /// The operands of the loop's instructions, by their text.
    operands: FxHashMap<CompactString, &'p Operand>,
}

impl<'p> Program<'p> {
    /// `binding` is for a plan that was read.
    pub fn new(plan: &'p Plan, source: &'p Loop<'p>, binding: Option<&'p Binding<'p, 'p>>) -> Result<Self, Stop> {
        let is_symbolic = plan.symbol(Symbol::VfTimesUf).is_some_and(|step| plan[step].ir_text().is_none());
        // A scalable VF is run with `vscale` 1, and a plan that serves several VFs with the least.
        let vf = match plan.listed_vfs()[..] {
            [] if plan.symbol(Symbol::VectorTripCount).is_none() => 1,
            [] => return unsupported("a plan that has no VF yet"),
            [(vf @ 1..=256, _)] => vf,
            [(vf @ 1..=256, _), ..] if is_symbolic => vf,
            _ => return unsupported("a plan that does not say which VF it is for"),
        };
        if plan.branch_order_unknown {
            return unsupported("a plan whose unnamed blocks leave a branch's direction open");
        }
        if let Some(recipe) = plan
            .recipes
            .values()
            .find(|recipe| recipe.kind.is_unknown() || matches!(recipe.kind, Kind::LiveOut | Kind::Llvm19Induction))
        {
            return unsupported(format!("a recipe of kind `{}`", recipe.kind.name()));
        }

        let tree = DominatorTree::new(plan);
        let phis = plan.recipes.iter().filter(|(_, recipe)| recipe.kind.is_phi());
        let incoming = phis
            .map(|(phi, _)| (phi, tree.all_incoming(phi).into_iter().map(|from| Some(from?.block)).collect()))
            .collect();
        let (function, printer) = (source.function(), Printer::new(source.function()));
        let exit_phis = source.prepared.loops.exits(source.cycle).into_iter().flat_map(|exit| function.phis(exit));
        let insts =
            source.blocks().into_iter().flat_map(|block| function[block].insts.iter().copied()).chain(exit_phis);
        let operands =
            insts.flat_map(|id| &function[id].operands).map(|operand| (printer.operand(operand), operand)).collect();
        let uf = plan.uf().unwrap_or(1).clamp(1, 256) as usize;
        let program =
            Program { plan, source, binding, vf: vf as usize, uf, remainder: remainder(plan), incoming, operands };
        binding.map_or(Ok(()), |_| check_complete(plan, source)).map(|()| program)
    }

    pub fn width(&self) -> i128 {
        (self.vf * self.uf) as i128
    }

    pub fn origin(&self, recipe: RecipeId) -> Option<&'p Inst> {
        self.plan[recipe].origin.map(|id| &self.source.function()[id])
    }

    /// The IR value that the plan calls `text`.
    pub fn named(&self, text: &str) -> Option<Value> {
        match self.binding {
            Some(binding) => binding.named(text),
            None => self.operands.get(text).map(|operand| operand.value),
        }
    }

    fn trip_count(&self, runner: &mut Runner) -> Result<i128, Stop> {
        let count = self.plan.symbol(Symbol::TripCount).map_or_else(|| unsupported("a plan with no trip count"), Ok)?;
        let bits = self.plan[count].ty().map_or(Ok(64), crate::run::value::width)?;
        Ok(crate::ir::zero_extend(runner.get(count)?.defined("the trip count")? as u128, bits) as i128)
    }

    pub(super) fn has_enough_iterations(&self, runner: &mut Runner) -> Result<bool, Stop> {
        if self.plan.symbol(Symbol::TripCount).is_none() || self.remainder == Remainder::Folded {
            return Ok(true);
        }
        Ok(self.trip_count(runner)? >= self.width() + i128::from(self.remainder == Remainder::Required))
    }

    /// LLVM 19 and 20 keep the check for short trips outside the plan, which such a trip then never enters.
    pub fn is_bypassed(&self, runner: &mut Runner) -> Result<bool, Stop> {
        let plan = self.plan;
        let is_unchecked = plan[plan.entry].successors.len() == 1
            && plan.recipes.values().any(|recipe| recipe.kind == Kind::ResumePhi);
        Ok(is_unchecked && !self.has_enough_iterations(runner)?)
    }

    pub(super) fn live_in(&self, runner: &mut Runner, value: ValueId) -> Result<Val, Stop> {
        let plan = self.plan;
        if plan[value].definition != Definition::LiveIn {
            return unsupported("a value that a region defines");
        }
        if let Some(text) = plan[value].ir_text() {
            return self.ir_value(runner, text, plan[value].ty());
        }
        let width = self.width();
        Ok(Val::Int(match plan.declarations.iter().find(|it| it.value == value).and_then(|it| it.symbol) {
            Some(Symbol::Vf) => self.vf as i128,
            Some(Symbol::Uf) => self.uf as i128,
            Some(Symbol::VfTimesUf) => width,
            Some(Symbol::BackedgeTakenCount) => self.trip_count(runner)? - 1,
            Some(Symbol::VectorTripCount) => {
                let slack = [0, -1, width - 1][self.remainder as usize];
                (self.trip_count(runner)? + slack) / width * width
            }
            _ => return unsupported(format!("the live-in `{}`", excerpt(plan[value].name()))),
        }))
    }

    /// A name or a constant, as IR spells it.
    pub fn ir_value(&self, runner: &mut Runner, text: &str, ty: Option<&Type>) -> Result<Val, Stop> {
        let lacks = || unsupported(format!("`{}`, which the IR lacks or has renumbered,", excerpt(text)));
        if text.starts_with('%') {
            return self.named(text).and_then(|value| runner.frame.values.get(&value).cloned()).map_or_else(lacks, Ok);
        }
        let guessed = match text {
            "true" | "false" => Type::BOOL,
            "null" => Type::Ptr(0),
            _ if text.contains(['.', 'x']) => Type::Float(crate::ir::FloatKind::Double),
            _ => Type::Int(128),
        };
        let ty = ty.unwrap_or(&guessed);
        match (Constant::literal(text, ty), self.operands.get(text)) {
            (Some(literal), _) => runner.machine.constant(&literal, ty),
            (_, Some(operand)) => runner.machine.operand(runner.frame, operand),
            _ => lacks(),
        }
    }
}

/// The block after the loop tells: it leads only to the scalar loop, only to the exit, or to both.
fn remainder(plan: &Plan) -> Remainder {
    let Some(middle) = plan.nodes().find(|&node| plan[node].name().contains("middle.block")) else {
        return Remainder::Scalar;
    };
    let condition = plan.branch(middle).and_then(|branch| plan[plan[branch].operand(0)?].as_int());
    let is_scalar = |next: &NodeId| plan[*next].name().contains("scalar.ph") || plan[*next].kind != NodeKind::IrBlock;
    match (plan[middle].successors(), condition) {
        ([_, _], Some(0)) => Remainder::Required,
        ([_, _], Some(_)) => Remainder::Folded,
        ([only], _) if is_scalar(only) => Remainder::Required,
        ([_], _) => Remainder::Folded,
        _ => Remainder::Scalar,
    }
}
