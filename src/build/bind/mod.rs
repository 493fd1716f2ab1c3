//! Binds a plan to the loop that it was made from: which loop, which IR value each name stands for, and all types.

mod names;
mod origins;
#[cfg(feature = "equiv")]
mod references;
mod types;

use std::sync::OnceLock;

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::names::{Meaning, Names};
#[cfg(feature = "equiv")]
pub(crate) use self::references::{Local, Reference, References};
use super::{Loop, loops};
use crate::diagnostic::{Finding, Report, Rule, excerpt};
use crate::ir::{Function, InstId, Module, Opcode, Value};
use crate::plan::{Definition, NodeId, Plan, RecipeId, Skeleton, Spelling};
use crate::text::Site;
use crate::verify::{Faults, Verifier, findings};

/// Checks dumps against the IR that they were made from: types, and values that have lost their recipes.
pub struct Binder<'m> {
    module: &'m Module,
    /// Functions are prepared when a plan first needs them.
    loops: FxHashMap<&'m str, (&'m Function, OnceLock<Vec<Loop<'m>>>)>,
}

/// Why a plan has no loop.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unbound {
    #[error("the IR has no function `{0}`")]
    NoFunction(String),
    #[error("no loop in the IR matches this plan")]
    NoLoop,
    #[error("several loops in the IR match this plan equally well")]
    SeveralLoops,
    #[error("this IR has been vectorized already, and is not what the vectorizer got")]
    Vectorized,
    #[error("the plan is of another loop of the function")]
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    OtherLoop,
}

/// How well a loop fits a plan. Each field counts before the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    header_instructions: usize,
    names_in_their_place: usize,
    same_operations: usize,
    /// Of the loops that hold the plan's instructions, the smallest is the one.
    smallness: std::cmp::Reverse<usize>,
}

impl<'m> Binder<'m> {
    /// For dumps of the loops of `module`.
    pub fn new(module: &'m Module) -> Self {
        let loops = module.functions().map(|function| (function.name(), (function, OnceLock::new())));
        Binder { module, loops: loops.collect() }
    }

    /// Gives the plan's values their types, and verifies it with the rules that need the IR as well.
    /// `function` is the name from the plan's banner, if it has one.
    pub fn verify(&self, plan: &mut Plan, function: Option<&str>) -> Report {
        self.verify_with(&Verifier::new(), plan, function)
    }

    pub(crate) fn verify_with(&self, verifier: &Verifier, plan: &mut Plan, function: Option<&str>) -> Report {
        let bound = self.find(plan, function).map(|source| (source, source.bind(plan)));
        verifier.verify_and(plan, |faults| match &bound {
            Ok((source, names)) => check(plan, source, names, faults),
            Err(why) => {
                faults.at_node(Rule::UNBOUND_PLAN, plan.entry, format!("{why}, so types and live-ins were not checked"))
            }
        })
    }

    pub(crate) fn loops_of(&self, name: &str) -> Option<&[Loop<'m>]> {
        let (function, found) = self.loops.get(name)?;
        Some(found.get_or_init(|| loops(self.module, function).unwrap_or_default()))
    }

    /// The loop that the plan is of.
    pub(crate) fn find(&self, plan: &Plan, function: Option<&str>) -> Result<&Loop<'m>, Unbound> {
        let candidates: Vec<&Loop> = match function {
            Some(name) => {
                self.loops_of(name).ok_or_else(|| Unbound::NoFunction(excerpt(name).into()))?.iter().collect()
            }
            None => self.module.functions().filter_map(|function| self.loops_of(function.name())).flatten().collect(),
        };
        let skeleton = plan.skeleton();
        let mut fits: Vec<_> = candidates
            .iter()
            .filter_map(|&source| Some((source.fit(plan, &skeleton, candidates.len() == 1)?, source)))
            .collect();
        fits.sort_by_key(|&(fit, _)| std::cmp::Reverse(fit));
        match fits[..] {
            [] => Err(Unbound::NoLoop),
            [(_, source), ..] if source.hints().is_vectorized => Err(Unbound::Vectorized),
            [(best, _), (second, _), ..] if best == second => Err(Unbound::SeveralLoops),
            [(_, source), ..] => {
                tracing::info!(function = source.function_name(), header = source.header(), "the plan is of this loop");
                Ok(source)
            }
        }
    }
}

impl Loop<'_> {
    /// Gives the plan's recipes their instructions and its values their types.
    pub(crate) fn bind(&self, plan: &mut Plan) -> Names {
        let skeleton = plan.skeleton();
        let names = Names::new(plan, self, &skeleton, true);
        let unbound = names.has_guessed.then(|| plan.clone());
        let names = self.bind_by(plan, names);
        // A guess must never be what makes a plan invalid.
        match unbound {
            Some(unbound) if findings(plan).iter().any(|finding| finding.rule == Rule::TYPE_MISMATCH) => {
                *plan = unbound;
                let names = Names::new(plan, self, &skeleton, false);
                self.bind_by(plan, names)
            }
            _ => names,
        }
    }

    fn bind_by(&self, plan: &mut Plan, mut names: Names) -> Names {
        origins::find(plan, self, &mut names);
        types::infer(plan, self, &names);
        names
    }

    /// An error unless the plan may be of this loop, and fits no other of its function better.
    #[cfg(feature = "equiv")]
    pub(crate) fn owns(&self, plan: &Plan) -> Result<(), Unbound> {
        let skeleton = plan.skeleton();
        let others = self.prepared.loops.cycles.ids().filter(|&cycle| cycle != self.cycle);
        let best_other = others.filter_map(|cycle| Loop { cycle, ..self.clone() }.fit(plan, &skeleton, false)).max();
        match self.fit(plan, &skeleton, best_other.is_none()) {
            None if best_other.is_none() => Err(Unbound::NoLoop),
            own if own < best_other => Err(Unbound::OtherLoop),
            _ => Ok(()),
        }
    }

    /// The exit that has the name of the IR block which `block` wraps.
    #[cfg(feature = "equiv")]
    pub(crate) fn exit_wrapped_by(&self, plan: &Plan, block: NodeId) -> Option<crate::ir::BlockId> {
        let name = plan[block].name().strip_prefix("ir-bb<")?.strip_suffix('>')?;
        self.exits().into_iter().find(|&exit| self.function()[exit].name == name)
    }

    /// The recipes of `block`, each with the header's instruction in its place, and whether the two agree in kind.
    /// A main plan that an epilogue follows leaves out phis, so those pair only if all are there.
    fn header_pairs(&self, plan: &Plan, block: NodeId) -> (Vec<(RecipeId, InstId)>, bool) {
        let function = self.function();
        let is_wrapped =
            |id: &InstId| !function[*id].opcode.is_terminator() && function[*id].opcode != Opcode::DebugRecord;
        let mut insts: Vec<_> = function[self.header_block()].insts.iter().copied().filter(is_wrapped).collect();
        let mut recipes: Vec<_> = plan.recipes_in(block).collect();
        if plan.phis(block).count() < function.phis(self.header_block()).count() {
            insts.retain(|&id| function[id].opcode != Opcode::Phi);
            recipes.retain(|&id| !plan[id].kind.is_phi());
        }
        let has_all = recipes.len() == insts.len();
        let pairs: Vec<_> = recipes.into_iter().zip(insts).collect();
        let agrees = |&(recipe, id): &(RecipeId, InstId)| {
            plan[recipe].wrapped().is_none_or(|it| it.inst.opcode == function[id].opcode)
        };
        let is_alike = has_all && pairs.iter().all(agrees);
        (pairs, is_alike)
    }

    fn fit(&self, plan: &Plan, skeleton: &Skeleton, is_only: bool) -> Option<Fit> {
        let function = self.function();
        let mut header_instructions = 0;
        if let Some(header) = skeleton.scalar_header.filter(|&header| plan[header].first.is_some()) {
            let (pairs, is_alike) = self.header_pairs(plan, header);
            let pairs = pairs.into_iter().filter_map(|(id, own)| Some((plan[id].wrapped()?, &function[own])));
            let same_names = pairs
                .filter(|(wrapped, inst)| {
                    wrapped.name.get(1..) == Some(&inst.name) && !crate::ir::is_numbered(&inst.name)
                })
                .count();
            if is_alike {
                header_instructions = 1 + same_names;
            } else if same_names == 0 {
                return None;
            }
        }
        let (mut names_in_their_place, mut defined) = (0, 0);
        for value in plan.values.values().filter(|value| value.spelling == Spelling::Named) {
            let Some(known) = value.ir_text().and_then(|name| self.prepared.named(name)) else { continue };
            let (is_inside, has_recipe) = (self.defines(known), value.definition != Definition::LiveIn);
            names_in_their_place += usize::from(is_inside == has_recipe);
            defined += usize::from(is_inside && has_recipe);
        }
        let members = self.prepared.loops.cycles.members(self.cycle);
        let numbered: FxHashSet<(CompactString, Opcode)> = plan
            .recipes
            .values()
            .filter_map(|it| Some((plan[it.result()?].ir_text()?.get(1..)?.into(), it.opcode()?)))
            .collect();
        let same_operations =
            self.insts().filter(|&id| numbered.contains(&(function[id].name.clone(), function[id].opcode))).count();
        let fit = Fit {
            header_instructions,
            names_in_their_place,
            same_operations,
            smallness: std::cmp::Reverse(members.len()),
        };
        (header_instructions + defined + same_operations > 0 || is_only).then_some(fit)
    }
}

fn check(plan: &Plan, source: &Loop, names: &Names, faults: &mut Faults) {
    let defined: FxHashSet<_> = plan
        .values
        .values()
        .filter(|value| value.definition != Definition::LiveIn)
        .filter_map(|value| value.ir_text())
        .collect();
    let mut unmatched = None;
    for (id, value) in plan.values.iter().filter(|(_, value)| value.spelling.is_local()) {
        let first_use = value.uses.iter().min_by_key(|used| plan[used.recipe].span.start);
        let (Some(name), Some(site)) = (value.ir_text(), first_use.map(|used| Site::Operand(used.recipe, used.index)))
        else {
            continue;
        };
        match names.meaning(source, name) {
            None if matches!(value.spelling, Spelling::Numbered(_)) => _ = unmatched.get_or_insert(site),
            Some(Meaning::Source(lost @ Value::Inst(inst))) if source.defines(lost) && !defined.contains(name) => {
                let line = source.module.source.line(source.function()[inst].at);
                let message = format!("{} has no recipe, but the loop computes it", faults.value(id));
                let finding = Finding::new(Rule::LOST_RECIPE, site, message).label("looks like a live-in");
                faults.add(finding.note(format!("line {line} of the IR defines it, inside the loop")));
            }
            _ => {}
        }
    }
    if let Some(site) = unmatched {
        let finding = Finding::new(
            Rule::UNBOUND_PLAN,
            site,
            "a numbered value has been renumbered, and was not matched with the IR",
        );
        faults.add(finding.note("to name all values, run `opt -passes=instnamer` on the IR that the vectorizer gets"));
    }
}
