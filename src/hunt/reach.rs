//! Which pass has changed which kinds of recipe or instruction: in one function, and in a whole hunt.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{Function, Inst, intrinsic};
use crate::plan::{Kind, Plan, Recipe};
use crate::text::{Diff, Dump};

/// What the passes have done to the plans of one loop.
#[derive(Default)]
pub(crate) struct Changes {
    /// Each pass that ran, and whether it changed a plan.
    passes: BTreeMap<String, bool>,
    /// Each stands for a pass, and a kind of recipe with its operands' kinds, which that pass has made or removed.
    pub(super) combinations: BTreeSet<u64>,
    kinds: BTreeSet<&'static str>,
    pub(super) broken: Option<Broken>,
}

/// The first plan that breaks a rule.
pub(super) struct Broken {
    pub rule: &'static str,
    pub pass: Option<String>,
    pub report: String,
    pub diff: String,
}

/// A recipe without its names.
fn shape(plan: &Plan, recipe: &Recipe) -> u64 {
    let operands: Vec<_> = recipe.operands().map(|value| plan.definer(value).map(Recipe::kind)).take(3).collect();
    FxBuildHasher.hash_one((recipe.kind, recipe.form, recipe.intrinsic(), operands))
}

/// An instruction without its names and the length of its vectors.
fn shape_of_inst(function: &Function, inst: &Inst) -> u64 {
    let kind = |inst: &Inst| (inst.opcode, function.callee(inst).and_then(intrinsic::base_name));
    let operands: Vec<_> = inst.operands.iter().take(3).map(|it| function.inst(it.value).map(kind)).collect();
    FxBuildHasher.hash_one((kind(inst), inst.flags.is_empty(), inst.ty.length().is_some(), operands))
}

/// LLVM prints a pass with its class or without, and numbers its repeats.
fn pass_of(dump: &Dump) -> Option<&str> {
    dump.banner().real_pass()?.rsplit("::").next()?.split('@').next()
}

impl Changes {
    /// From the plans of one function. They stand before and after each pass, or else only before.
    pub(super) fn of_dumps(dumps: &[&Dump]) -> Changes {
        let (mut changes, mut running) = (Changes::default(), Vec::<&Dump>::new());
        let has_both = dumps.iter().any(|dump| !dump.banner().before && pass_of(dump).is_some());
        for &dump in dumps {
            // A pass may run others.
            let before = if has_both && dump.banner().before { None } else { running.pop() };
            running.extend(dump.banner().before.then_some(dump));
            let Some((before, pass)) = before.and_then(|before| Some((before, pass_of(before)?))) else { continue };
            let is_changed = before.raw_text().trim_end() != dump.raw_text().trim_end();
            *changes.passes.entry(pass.into()).or_default() |= is_changed;
            if is_changed && let (Ok(old), Ok(new)) = (before.plan(), dump.plan()) {
                changes.add(pass, &old, &new);
                changes.broken = changes.broken.take().or_else(|| {
                    let report = crate::verify(&new);
                    let (rule, diff) = (report.errors().next()?.rule().id(), Diff::new(&old, &new).to_string());
                    Some(Broken { rule, pass: before.banner().pass.clone(), report: report.to_string(), diff })
                });
            }
        }
        changes
    }

    pub(super) fn of_ir(pass: &str, before: &Function, after: &Function) -> Changes {
        let shapes =
            |function: &Function| function.inst_ids().map(|id| shape_of_inst(function, &function[id])).collect();
        let mut changes = Changes::default();
        changes.add_shapes(pass, shapes(before), shapes(after));
        changes
    }

    pub(super) fn add(&mut self, pass: &str, before: &Plan, after: &Plan) {
        self.kinds.extend(before.recipes.values().chain(after.recipes.values()).map(|recipe| recipe.kind.name()));
        let shapes = |plan: &Plan| plan.recipes.values().map(|recipe| shape(plan, recipe)).collect();
        self.add_shapes(pass, shapes(before), shapes(after));
    }

    fn add_shapes(&mut self, pass: &str, before: Vec<u64>, after: Vec<u64>) {
        let mut gained = FxHashMap::<u64, i32>::default();
        for (shapes, sign) in [(before, -1), (after, 1)] {
            shapes.into_iter().for_each(|shape| *gained.entry(shape).or_default() += sign);
        }
        gained.retain(|_, count| *count != 0);
        *self.passes.entry(pass.into()).or_default() |= !gained.is_empty();
        self.combinations.extend(gained.iter().map(|(shape, count)| FxBuildHasher.hash_one((pass, shape, *count > 0))));
    }

    pub(super) fn changing_passes(&self) -> impl Iterator<Item = &String> {
        self.passes.iter().filter(|(_, has_changed)| **has_changed).map(|(pass, _)| pass)
    }
}

/// What the plans of a hunt have shown.
#[derive(Default)]
pub(crate) struct Reach {
    /// How many loops' plans were read.
    loops: usize,
    /// In how many of those each pass has changed a plan.
    passes: BTreeMap<String, usize>,
    combinations: BTreeSet<u64>,
    kinds: BTreeSet<&'static str>,
}

impl Reach {
    /// Says whether the loop has reached a new combination.
    pub(super) fn add(&mut self, changes: &Changes) -> bool {
        let known = self.combinations.len();
        self.loops += usize::from(!changes.passes.is_empty());
        self.combinations.extend(&changes.combinations);
        self.kinds.extend(&changes.kinds);
        for (pass, &has_changed) in &changes.passes {
            *self.passes.entry(pass.clone()).or_default() += usize::from(has_changed);
        }
        self.combinations.len() > known
    }

    pub(super) fn loops_changed_by(&self, pass: &str) -> usize {
        self.passes.get(pass).copied().unwrap_or(0)
    }
}

impl std::fmt::Display for Reach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.passes.is_empty() {
            return f.write_str("no function was kept to be varied: none that came out right showed what a pass did");
        }
        if self.kinds.is_empty() {
            let (functions, kinds) = (self.loops, self.combinations.len());
            return write!(
                f,
                "kinds of instruction that the passes added or removed: {kinds}; functions studied for that: {functions}"
            );
        }
        let idle: Vec<_> = self.passes.iter().filter(|(_, loops)| **loops == 0).map(|(pass, _)| &**pass).collect();
        let unseen: BTreeSet<_> = Kind::known().map(Kind::name).filter(|name| !self.kinds.contains(name)).collect();
        let listed = |names: Vec<&str>| if names.is_empty() { "none".into() } else { names.join(", ") };
        writeln!(
            f,
            "in the plans of {} {}, {} of {} passes changed a plan, in {} combinations of pass and recipe",
            self.loops,
            if self.loops == 1 { "loop" } else { "loops" },
            self.passes.len() - idle.len(),
            self.passes.len(),
            self.combinations.len()
        )?;
        writeln!(f, "  passes that changed none: {}", listed(idle))?;
        write!(f, "  recipe kinds never seen, of any LLVM release: {}", listed(unseen.into_iter().collect()))
    }
}
