//! Which IR value a name in a plan stands for.
//!
//! Names stay, but LLVM renumbers `%7` as it inserts instructions. The wrapped header and preheader show the new
//! numbers beside their instructions. Between such anchors, a number has moved about as far as its neighbours have.

use std::collections::BTreeMap;

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::Loop;
use crate::ir::{Function, Inst, LoneInst, LoneOperand, Opcode, Value};
use crate::plan::{Definition, Kind, NodeId, Plan, Recipe, RecipeId, Skeleton, Spelling, Symbol};

/// How many distances are tried for the numbers of a loop's own values.
const MOST_SHIFTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Source(Value),
    /// An instruction that LLVM has added, and that the plan wraps.
    Wrapped(RecipeId),
    /// LLVM has added the `ptrtoint` of this value outside the plan.
    Address(Value),
    /// LLVM has added the `freeze` of this value outside the plan.
    Frozen(Value),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    known: FxHashMap<CompactString, Meaning>,
    /// Numbers in the plan, each with the IR's.
    anchors: BTreeMap<i64, i64>,
    pub(super) has_guessed: bool,
}

fn number(name: &str) -> Option<i64> {
    name.trim_start_matches('%').parse::<u32>().ok().map(i64::from)
}

/// Whether `recipe` could stand for `inst`. LLVM turns an operation into a cheaper one without renaming it.
pub(super) fn could_be(recipe: &Recipe, inst: &Inst) -> bool {
    match (recipe.kind, recipe.opcode()) {
        (_, Some(opcode)) if opcode == inst.opcode => true,
        (_, Some(Opcode::Call)) => recipe.intrinsic().is_some_and(|name| name.starts_with("vp.")),
        (_, Some(opcode)) => {
            opcode.class() == inst.opcode.class() && opcode.class() != crate::ir::Class::Pure && opcode.is_pure()
        }
        (Kind::VpLoad | Kind::Interleave | Kind::FirstFaultingLoad, _) => inst.opcode == Opcode::Load,
        (Kind::Blend, _) => inst.opcode == Opcode::Phi,
        (kind, _) if kind.is_phi() => matches!(inst.opcode, Opcode::Phi | Opcode::Trunc),
        _ => true,
    }
}

impl Names {
    pub(super) fn new(plan: &Plan, source: &Loop, skeleton: &Skeleton, guesses: bool) -> Names {
        let mut names = Names::default();
        for (parameter, index) in source.function().parameters.iter().zip(0..) {
            if number(&parameter.name).is_some() {
                names.anchor(source, &format!("%{}", parameter.name), Value::Argument(index));
            }
        }
        if let Some((pairs, true)) = skeleton.scalar_header.map(|header| source.header_pairs(plan, header)) {
            for (recipe, own) in pairs {
                if let Some(wrapped) = plan[recipe].wrapped() {
                    names.align(source, wrapped, Value::Inst(own), &source.function()[own]);
                }
            }
        }
        let is_made_here = |node: &NodeId| Some(*node) != skeleton.scalar_header && !skeleton.exits.contains(node);
        for block in plan.walk_shallow(None).into_iter().filter(is_made_here) {
            names.wrapped_block(plan, source, block);
        }
        names.number_results(plan, source);
        names.number_live_ins(plan, source, guesses);
        names
    }

    /// `name` has its `%`.
    pub fn meaning(&self, source: &Loop, name: &str) -> Option<Meaning> {
        match self.known.get(name) {
            Some(&meaning) => Some(meaning),
            None if number(name).is_some() => None,
            None => source.prepared.named(name).map(Meaning::Source).or_else(|| made_from(source, name)),
        }
    }

    pub fn source(&self, source: &Loop, name: &str) -> Option<Value> {
        match self.meaning(source, name)? {
            Meaning::Source(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn anchor(&mut self, source: &Loop, name: &str, value: Value) {
        if self.known.contains_key(name) || name.is_empty() {
            return;
        }
        let own = source.function().name_of(value);
        if name[1..] != *own {
            tracing::info!("`{name}` stands for the IR's `%{own}`");
        }
        self.known.insert(name.into(), Meaning::Source(value));
        self.anchors.extend(number(name).zip(number(own)));
    }

    fn align(&mut self, source: &Loop, wrapped: &LoneInst, value: Value, inst: &Inst) {
        self.anchor(source, &wrapped.name, value);
        // A phi's operands change as the loop gets new ways in.
        if inst.opcode != Opcode::Phi {
            for (listed, operand) in wrapped.operands.iter().zip(&inst.operands) {
                if let Some(name) = listed.local()
                    && number(name).is_some()
                    && number(source.function().name_of(operand.value)).is_some()
                {
                    self.anchor(source, name, operand.value);
                }
            }
        }
    }

    /// The entry wraps the preheader, with LLVM's additions among its instructions. Later blocks are all LLVM's.
    fn wrapped_block(&mut self, plan: &Plan, source: &Loop, block: NodeId) {
        let function = source.function();
        let preheader = if block == plan.entry { &function[source.preheader()].insts[..] } else { &[] };
        let mut numbered = preheader.iter().copied().filter(|&id| number(&function[id].name).is_some()).peekable();
        for (id, wrapped) in plan.recipes_in(block).filter_map(|id| Some((id, plan[id].wrapped()?))) {
            let is_alike = |own: &crate::ir::InstId| self.is_same(source, wrapped, *own);
            let own = match number(&wrapped.name) {
                Some(_) => numbered.next_if(is_alike).map(Value::Inst),
                None => source.prepared.named(&wrapped.name).filter(|&it| block == plan.entry && !source.defines(it)),
            };
            match own.and_then(|value| Some((value, function.inst(value)?))) {
                Some((value, inst)) => self.align(source, wrapped, value, inst),
                None if wrapped.name.is_empty() => {}
                None => _ = self.known.entry(wrapped.name.clone()).or_insert(Meaning::Wrapped(id)),
            }
        }
    }

    /// Whether `wrapped` is the instruction `own`, as far as what is known of it and of its operands shows.
    fn is_same(&self, source: &Loop, wrapped: &LoneInst, own: crate::ir::InstId) -> bool {
        let (function, inst) = (source.function(), &source.function()[own]);
        if let Some(&known) = self.known.get(&wrapped.name) {
            return known == Meaning::Source(Value::Inst(own));
        }
        let agrees = |(listed, operand): (&LoneOperand, &crate::ir::Operand)| {
            let own_number = function.constant(operand.value).and_then(|it| it.as_int());
            match listed.local().map(|name| self.meaning(source, name)) {
                None => listed.as_int().is_none_or(|number| own_number == Some(number)),
                Some(Some(Meaning::Wrapped(_))) => false,
                Some(Some(Meaning::Source(value))) => value == operand.value,
                Some(_) => own_number.is_none(),
            }
        };
        inst.opcode == wrapped.inst.opcode
            && inst.ty == wrapped.inst.ty
            && (inst.opcode == Opcode::Phi || wrapped.operands.iter().zip(&inst.operands).all(agrees))
    }

    /// How far the nearest anchors below and above have moved.
    fn shifts_around(&self, number: i64) -> [i64; 2] {
        let shift = |(now, then): (&i64, &i64)| now - then;
        let below = self.anchors.range(..number).next_back().map_or(0, shift);
        [below, self.anchors.range(number..).next().map_or(below, shift)]
    }

    /// Blocks of the loop that stand together have moved together, so the distance that explains the most is taken.
    fn number_results(&mut self, plan: &Plan, source: &Loop) {
        let function = source.function();
        let own: BTreeMap<i64, _> = source.insts().filter_map(|id| Some((number(&function[id].name)?, id))).collect();
        let mut pending: Vec<(i64, &Recipe)> = Vec::new();
        for value in plan.values.values() {
            if let (Spelling::Numbered(now), Definition::Recipe(id)) = (value.spelling, value.definition) {
                pending.push((now.into(), &plan[id]));
            }
        }
        pending.sort_by_key(|&(now, _)| now);
        pending.dedup_by_key(|&mut (now, _)| now);
        pending.retain(|(now, _)| !self.anchors.contains_key(now));
        let mut taken: FxHashSet<i64> = self.anchors.values().copied().collect();
        for _ in 0..MOST_SHIFTS {
            let Some(&(first, _)) = pending.first() else { break };
            let at = |now: i64, recipe: &Recipe, shift: i64| {
                own.get(&(now - shift))
                    .copied()
                    .filter(|&id| !taken.contains(&(now - shift)) && could_be(recipe, &function[id]))
            };
            let shared_names = |recipe: &Recipe, inst: &Inst| {
                let operands = recipe.operands().filter_map(|operand| self.source(source, plan[operand].ir_text()?));
                operands.filter(|&value| inst.operands.iter().any(|it| it.value == value)).count()
            };
            let score = |shift: i64| -> usize {
                let fitting = pending
                    .iter()
                    .take(MOST_SHIFTS)
                    .filter_map(|&(now, recipe)| Some((recipe, at(now, recipe, shift)?)));
                fitting.map(|(recipe, id)| 1 + shared_names(recipe, &function[id])).sum()
            };
            let shifts =
                self.shifts_around(first).into_iter().chain(own.keys().take(MOST_SHIFTS).map(|then| first - then));
            let shifts: Vec<_> = shifts.filter(|&shift| at(first, pending[0].1, shift).is_some()).collect();
            let Some(best) = shifts.into_iter().rev().max_by_key(|&shift| score(shift)) else {
                pending.remove(0);
                continue;
            };
            let found: Vec<_> =
                pending.iter().filter_map(|&(now, recipe)| Some((now, at(now, recipe, best)?))).collect();
            for (now, id) in found {
                taken.insert(now - best);
                self.anchor(source, &format!("%{now}"), Value::Inst(id));
            }
            pending.retain(|(now, _)| !self.anchors.contains_key(now));
        }
    }

    /// The numbered live-ins that have no meaning yet: those that stand for an operand in the loop, and those that
    /// LLVM has taken from SCEV, which looks through the loop's operands to what they are computed from.
    fn open_live_ins<'p>(&self, plan: &'p Plan) -> [Vec<&'p str>; 2] {
        let (mut direct, mut derived) = (Vec::new(), Vec::new());
        for (id, value) in plan.values.iter().filter(|(_, it)| it.definition == Definition::LiveIn) {
            let list = if plan.symbol(Symbol::TripCount) == Some(id) { &mut derived } else { &mut direct };
            list.extend(value.ir_text());
        }
        for recipe in plan.recipes.values() {
            if let crate::plan::Detail::Scev(expr) = &recipe.detail {
                expr.for_each_live_in(&mut |name| derived.push(name));
            }
        }
        for meaning in self.known.values() {
            let Meaning::Wrapped(id) = *meaning else { continue };
            if let Some(wrapped) = plan[id].wrapped().filter(|it| it.inst.opcode != Opcode::Phi) {
                derived.extend(wrapped.operands.iter().filter_map(LoneOperand::local));
            }
        }
        [direct, derived].map(|mut list| {
            list.retain(|name| name.starts_with('%') && number(name).is_some() && !self.known.contains_key(*name));
            list.sort_unstable();
            list.dedup();
            list
        })
    }

    /// A number is settled if its neighbours agree. With `guesses`, so it is if only one value can lie between them.
    fn number_live_ins(&mut self, plan: &Plan, source: &Loop, guesses: bool) {
        let [direct, derived] = self.open_live_ins(plan);
        if direct.is_empty() && derived.is_empty() {
            return;
        }
        let function = source.function();
        let used = source.insts().flat_map(|id| &function[id].operands);
        let used: FxHashSet<Value> =
            used.filter(|it| it.block().is_none() && !source.defines(it.value)).map(|it| it.value).collect();
        let behind = with_sources(function, &used);
        for (wanted, possible) in [(direct, &used), (derived, &behind)] {
            let taken: FxHashSet<i64> = self.anchors.values().copied().collect();
            let numbered = possible.iter().filter_map(|&value| Some((number(function.name_of(value))?, value)));
            let free: BTreeMap<i64, Value> = numbered.filter(|(then, _)| !taken.contains(then)).collect();
            let mut claims = FxHashMap::<Value, Vec<&str>>::default();
            for name in wanted {
                let Some(now) = number(name).filter(|_| !self.known.contains_key(name)) else { continue };
                let [below, above] = self.shifts_around(now);
                if below == above && self.anchors.range(now..).next().is_some() {
                    if let Some(value) = source.prepared.named(&format!("%{}", now - below)) {
                        self.anchor(source, name, value);
                    }
                    continue;
                }
                let mut candidates = free.range(now - below.max(above)..=now - below.min(above)).map(|it| *it.1);
                if let (Some(only), None) = (candidates.next(), candidates.next()) {
                    claims.entry(only).or_default().push(name);
                }
            }
            for (value, names) in claims.into_iter().filter(|(value, _)| guesses && used.contains(value)) {
                // Two names are never one value.
                if let [name] = names[..] {
                    self.anchor(source, name, value);
                    self.has_guessed = true;
                }
            }
        }
    }
}

/// `values`, and all that they are computed from.
fn with_sources(function: &Function, values: &FxHashSet<Value>) -> FxHashSet<Value> {
    let (mut all, mut work) = (FxHashSet::default(), Vec::from_iter(values.iter().copied()));
    while let Some(value) = work.pop() {
        let is_new = all.insert(value);
        if let Some(inst) = function.inst(value).filter(|inst| is_new && inst.opcode.is_pure()) {
            work.extend(inst.operands.iter().map(|it| it.value));
        }
    }
    all
}

/// LLVM names the `ptrtoint` of `%a` `%a1`, and its `freeze` `%a.fr`, and puts them where no plan shows them.
fn made_from(source: &Loop, name: &str) -> Option<Meaning> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if let Some(original) = stem.strip_suffix(".fr") {
        return source.prepared.named(original).map(Meaning::Frozen);
    }
    let is_pointer = |value: &Value| source.function().type_of(*value).is_ptr() && !source.defines(*value);
    let mut candidates =
        (stem.len().max(2)..name.len()).filter_map(|end| source.prepared.named(name.get(..end)?)).filter(is_pointer);
    let only = candidates.next().filter(|_| candidates.next().is_none())?;
    tracing::info!("`{name}` is taken for the address of `%{}`", source.function().name_of(only));
    Some(Meaning::Address(only))
}
