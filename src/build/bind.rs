//! Binds a plan that was read to the loop that it was made from.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Loop, infer, loops};
use crate::diagnostic::{Finding, Report, Rule};
use crate::ir::{Function, InstId, Module, Value, is_numbered};
use crate::plan::{Definition, NodeId, Plan, ValueId};
use crate::text::Site;
use crate::verify::{Faults, Verifier};

/// One function's loops and names.
struct Scope<'m> {
    loops: Vec<Loop<'m>>,
    names: FxHashMap<String, Value>,
}

/// Checks dumps against the IR that they were made from: types, and values that have lost their recipes.
pub struct Binder<'m> {
    module: &'m Module,
    /// Functions are prepared when a plan first needs them.
    scopes: FxHashMap<&'m str, (&'m Function, OnceLock<Scope<'m>>)>,
}

/// A plan's loop, and the IR values that its names stand for.
pub(crate) struct Binding<'b, 'm> {
    pub source: &'b Loop<'m>,
    names: &'b FxHashMap<String, Value>,
    /// Numbered instructions up to this number are known to have kept their numbers.
    trusted_until: Option<u64>,
}

impl<'m> Binder<'m> {
    /// For dumps of the loops of `module`.
    pub fn new(module: &'m Module) -> Self {
        Binder {
            module,
            scopes: module.functions().map(|function| (function.name(), (function, OnceLock::new()))).collect(),
        }
    }

    /// Gives the plan's values their types, and verifies it with the rules that need the IR as well.
    /// `function` is the name from the plan's banner, if it has one.
    pub fn verify(&self, plan: &mut Plan, function: Option<&str>) -> Report {
        self.verify_with(&Verifier::new(), plan, function)
    }

    pub(crate) fn verify_with(&self, verifier: &Verifier, plan: &mut Plan, function: Option<&str>) -> Report {
        let binding = self.bind(plan, function);
        verifier.verify_and(plan, |faults| match &binding {
            Ok(binding) => binding.check(plan, faults),
            Err(why) => {
                faults.at_node(Rule::UNBOUND_PLAN, plan.entry, format!("{why}, so types and live-ins were not checked"))
            }
        })
    }

    fn scope(&self, name: &str) -> Option<&Scope<'m>> {
        let (function, scope) = self.scopes.get(name)?;
        Some(scope.get_or_init(|| {
            let parameters =
                function.parameters.iter().zip(0..).map(|(parameter, index)| (&parameter.name, Value::Argument(index)));
            let insts = function.inst_ids().map(|id| (&function[id].name, Value::Inst(id)));
            let names = parameters.chain(insts).map(|(name, value)| (format!("%{name}"), value)).collect();
            Scope { loops: loops(self.module, function).unwrap_or_default(), names }
        }))
    }

    /// Finds the plan's loop, and infers the plan's types from it.
    pub(crate) fn bind(&self, plan: &mut Plan, function: Option<&str>) -> Result<Binding<'_, 'm>, String> {
        let scopes: Vec<_> = match function {
            Some(name) => vec![
                self.scope(name)
                    .ok_or_else(|| format!("the IR has no function `{}`", crate::diagnostic::excerpt(name)))?,
            ],
            None => self.module.functions().filter_map(|function| self.scope(function.name())).collect(),
        };
        let header = plan.scalar_header();
        let mut candidates: Vec<_> = scopes.into_iter().flat_map(|scope| scope.candidates(plan, header)).collect();
        candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.0));
        let (scope, source) = match candidates[..] {
            [] => return Err("no loop in the IR matches this plan".into()),
            [(best, ..), (second, ..), ..] if best == second => {
                return Err("several loops in the IR match this plan equally well".into());
            }
            [(_, scope, source), ..] => (scope, source),
        };
        let trusted_until = last_number(source);
        let mut binding = Binding { source, names: &scope.names, trusted_until };
        if !binding.has_witness(plan, header) || !binding.numbers_fit(plan) {
            binding.trusted_until = None;
        }
        infer::types(plan, &binding);
        Ok(binding)
    }
}

/// The name and the opcode of each wrapped instruction.
fn wrapped(plan: &Plan, block: NodeId) -> impl Iterator<Item = (&str, &str)> {
    plan.recipes_in(block).map(|recipe| {
        let text = plan[recipe].text.trim_start_matches("IR").trim_start();
        let (name, rest) = text
            .split_once(" = ")
            .filter(|_| text.starts_with('%'))
            .map_or(("", text), |(name, rest)| (&name[1..], rest));
        (name, rest.split(' ').find(|word| !word.ends_with("tail")).unwrap_or_default())
    })
}

/// The source's instructions in a loop's header, as LLVM wraps them.
fn header_insts<'a>(source: &'a Loop) -> impl Iterator<Item = &'a crate::ir::Inst> {
    let function = source.function();
    let insts = function[source.header_block()].insts.iter().map(|&id| &function[id]);
    insts.filter(|inst| !inst.opcode.is_terminator() && inst.opcode != crate::ir::Opcode::DebugRecord)
}

/// The highest number of an instruction of the loop.
fn last_number(source: &Loop) -> Option<u64> {
    let function = source.function();
    source
        .blocks()
        .into_iter()
        .flat_map(|block| &function[block].insts)
        .filter_map(|&id| function[id].name.parse().ok())
        .max()
}

impl<'m> Scope<'m> {
    /// The loops that could be the plan's, each with how well it fits.
    fn candidates(&self, plan: &Plan, header: Option<NodeId>) -> Vec<((usize, usize, isize), &Self, &Loop<'m>)> {
        let named = |value: &crate::plan::Value| {
            value
                .ir_text()
                .filter(|text| text.starts_with('%') && !is_numbered(&text[1..]))
                .and_then(|text| self.names.get(text))
        };
        let known: Vec<_> = plan
            .values
            .values()
            .filter_map(|value| Some((*named(value)?, value.definition != Definition::LiveIn)))
            .collect();
        let score = |source: &Loop| {
            let function = source.function();
            let in_loop = |value: Value| function.inst(value).is_some_and(|inst| source.contains(inst.block));
            let agreeing = known.iter().filter(|&&(value, has_recipe)| in_loop(value) == has_recipe).count();
            let defined = known.iter().filter(|&&(value, has_recipe)| has_recipe && in_loop(value)).count();
            let alike = match header {
                Some(header)
                    if wrapped(plan, header)
                        .map(|it| it.1)
                        .eq(header_insts(source).map(|inst| inst.opcode.spelling())) =>
                {
                    1 + wrapped(plan, header)
                        .zip(header_insts(source))
                        .filter(|(wrapped, inst)| inst.name == wrapped.0)
                        .count()
                }
                Some(header)
                    if plan[header].first.is_some() && plan[header].name() != format!("ir-bb<{}>", source.header()) =>
                {
                    return None;
                }
                _ => 0,
            };
            // Of the loops that hold the plan's instructions, the smallest is the one.
            (alike + defined > 0 || self.loops.len() == 1)
                .then(|| (alike, agreeing, -(source.prepared.loops.cycles.members(source.cycle).len() as isize)))
        };
        self.loops.iter().filter_map(|source| Some((score(source)?, self, source))).collect()
    }
}

impl Binding<'_, '_> {
    /// The IR value that `value` is named after, unless its number cannot be trusted.
    pub fn ir_value(&self, plan: &Plan, value: ValueId) -> Option<Value> {
        self.named(plan[value].ir_text()?)
    }

    pub fn named(&self, text: &str) -> Option<Value> {
        let found = *self.names.get(text)?;
        let is_doubtful =
            text[1..].parse::<u64>().is_ok_and(|number| self.trusted_until.is_none_or(|until| number > until));
        (matches!(found, Value::Argument(_)) || !is_doubtful).then_some(found)
    }

    /// The instruction of the loop that `value` is named after.
    pub fn loop_inst(&self, plan: &Plan, value: ValueId) -> Option<InstId> {
        let Value::Inst(id) = self.ir_value(plan, value)? else { return None };
        self.source.contains(self.source.function()[id].block).then_some(id)
    }

    /// Inserting an instruction renumbers all that follow, so a number that still fits vouches for those below it.
    /// It fits if the wrapped header has it in its place, or if a recipe joins it to a name as the IR does.
    fn has_witness(&self, plan: &Plan, header: Option<NodeId>) -> bool {
        let source = self.source;
        if let Some(header) = header.filter(|_| header_insts(source).any(|inst| inst.name.parse::<u64>().is_ok())) {
            return wrapped(plan, header)
                .eq(header_insts(source).map(|inst| (inst.name.as_str(), inst.opcode.spelling())));
        }
        let has_number =
            |value: ValueId| plan[value].ir_text().is_some_and(|text| text.get(1..).is_some_and(is_numbered));
        plan.recipes.values().any(|recipe| {
            let Some((result, id)) = recipe.result().and_then(|result| Some((result, self.loop_inst(plan, result)?)))
            else {
                return false;
            };
            let inst = &source.function()[id];
            let is_shared =
                |operand: ValueId| inst.operands.iter().any(|it| Some(it.value) == self.ir_value(plan, operand));
            recipe.is(inst.opcode)
                && recipe.operands().any(|operand| has_number(operand) != has_number(result) && is_shared(operand))
        })
    }

    /// Whether each numbered recipe is the kind of instruction that has its number in the loop.
    fn numbers_fit(&self, plan: &Plan) -> bool {
        plan.recipes.values().all(|recipe| {
            let numbered = recipe
                .result()
                .filter(|&result| plan[result].ir_text().is_some_and(|text| text.len() > 1 && is_numbered(&text[1..])));
            numbered.is_none_or(|result| {
                let inst = self.loop_inst(plan, result).map(|id| &self.source.function()[id]);
                inst.is_some_and(|inst| {
                    recipe.opcode().is_none_or(|opcode| {
                        // LLVM turns an operation into a cheaper one of its class without renaming it.
                        opcode == inst.opcode || (opcode.class() == inst.opcode.class() && opcode.is_pure())
                    })
                })
            })
        })
    }

    fn check(&self, plan: &Plan, faults: &mut Faults) {
        let mut unmatched = None;
        let defined: FxHashSet<_> = plan
            .values
            .values()
            .filter(|value| value.definition != Definition::LiveIn)
            .map(|value| value.name())
            .collect();
        for (id, value) in plan.values.iter().filter(|(_, value)| !value.uses.is_empty()) {
            let first_use = value
                .uses
                .iter()
                .min_by_key(|used| plan[used.recipe].span.start)
                .map(|used| Site::Operand(used.recipe, used.index));
            let (Some(text), Some(site)) =
                (value.ir_text().filter(|text| text.len() > 1 && text.starts_with('%')), first_use)
            else {
                continue;
            };
            if is_numbered(&text[1..]) && self.trusted_until.is_none() && self.named(text).is_none() {
                unmatched.get_or_insert(site);
            } else if let Some(inst) = self
                .loop_inst(plan, id)
                .filter(|_| value.definition == Definition::LiveIn && !defined.contains(value.name()))
            {
                let line = self.source.module.source.line(self.source.function()[inst].at);
                let message = format!("{} has no recipe, but the loop computes it", faults.value(id));
                faults.add(
                    Finding::new(Rule::LOST_RECIPE, site, message)
                        .label("looks like a live-in")
                        .note(format!("line {line} of the IR defines it, inside the loop")),
                );
            }
        }
        if let Some(site) = unmatched {
            let finding = Finding::new(
                Rule::UNBOUND_PLAN,
                site,
                "numbered values may have been renumbered, so they were not matched with the IR",
            );
            faults.add(finding.note("run `opt -passes=instnamer` on the IR before you vectorize it"));
        }
    }
}
