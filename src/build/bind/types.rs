//! Gives a plan's values their types, from its IR.
//!
//! LLVM narrows arithmetic without renaming it, so a type comes from the operands where it can, and from the name last.

use super::names::{Meaning, Names};
use crate::build::Loop;
use crate::ir::{Class, Opcode, Type, Value, can_cast};
use crate::plan::{Definition, Detail, Kind, Plan, RecipeId, Spelling, Symbol, Types, ValueId};

struct Seeds<'a> {
    plan: &'a Plan,
    source: &'a Loop<'a>,
    names: &'a Names,
    /// Whether a counter that is made of numbers alone gets the likeliest type.
    guesses: bool,
}

pub(super) fn infer(plan: &mut Plan, source: &Loop, names: &Names) {
    let mut types = inferred(&Seeds { plan, source, names, guesses: true });
    // A guess must never be what makes a plan invalid.
    if has_impossible_cast(plan, &types) {
        types = inferred(&Seeds { plan, source, names, guesses: false });
    }
    for (value, ty) in types.into_inferred() {
        tracing::info!("`{}` has type `{ty}`", plan[value].name());
        plan.set_type(value, ty);
    }
}

fn has_impossible_cast(plan: &Plan, types: &Types) -> bool {
    let is_possible = |cast: &crate::plan::Recipe| {
        let opcode = cast.opcode().filter(|opcode| opcode.class() == Class::Cast)?;
        Some(can_cast(opcode, types.of(cast.operand(0)?)?.lane(), types.of(cast.result()?)?.lane()))
    };
    plan.recipes.values().any(|recipe| is_possible(recipe) == Some(false))
}

fn inferred<'p>(seeds: &Seeds<'p>) -> Types<'p> {
    let plan = seeds.plan;
    let mut recipes = plan.walk_recipes(None);
    let (mut types, mut work) = (Types::new(plan), Vec::new());
    for (value, ty) in plan.values.keys().filter_map(|value| Some((value, seeds.certain(value)?))) {
        types.learn(value, ty, &mut work);
    }
    work = recipes.iter().rev().copied().collect();
    types.forwards(&mut work, |_| {});
    seeds.counters(&mut types, false);
    types.both_ways(recipes.iter().rev().copied().collect());
    recipes.retain(|&id| plan[id].results().iter().any(|&result| types.of(result).is_none()));
    for fallback in [Seeds::by_use, Seeds::by_name] {
        for &id in &recipes {
            for &result in plan[id].results() {
                if let Some(ty) = types.of(result).is_none().then(|| fallback(seeds, &types, id, result)).flatten() {
                    types.learn(result, ty, &mut work);
                    types.both_ways(std::mem::take(&mut work));
                }
            }
        }
    }
    if seeds.guesses {
        seeds.counters(&mut types, true);
    }
    types
}

impl Names {
    /// The type of the IR value that has this name in the plan.
    pub(crate) fn type_of(&self, plan: &Plan, source: &Loop, name: &str) -> Option<Type> {
        if name.starts_with('@') {
            return Some(Type::Ptr(0));
        }
        match self.meaning(source, name)? {
            Meaning::Source(value) | Meaning::Frozen(value) => Some(source.function().type_of(value).clone()),
            Meaning::Wrapped(id) => Some(plan[id].wrapped()?.inst.ty.clone()),
            Meaning::Address(_) => Some(source.index_type()),
        }
    }
}

impl Seeds<'_> {
    fn named(&self, value: ValueId) -> Option<Type> {
        self.names.type_of(self.plan, self.source, self.plan[value].ir_text()?)
    }

    fn of_origin(&self, id: RecipeId) -> Option<Type> {
        Some(self.source.function()[self.plan[id].origin?].ty.clone()).filter(|ty| *ty != Type::Void)
    }

    fn certain(&self, value: ValueId) -> Option<Type> {
        let plan = self.plan;
        let Definition::Recipe(id) = plan[value].definition else {
            return self
                .named(value)
                .filter(|_| plan[value].spelling.is_local() || plan[value].spelling == Spelling::Address);
        };
        match (plan[id].kind, &plan[id].detail) {
            (Kind::Interleave, _) => self.named(value),
            (Kind::FirstFaultingLoad, _) if plan[id].result() != Some(value) => Some(Type::I32),
            (Kind::Op(Opcode::Load | Opcode::ExtractValue) | Kind::VpLoad | Kind::FirstFaultingLoad, _) => {
                self.of_origin(id)
            }
            (Kind::Op(Opcode::GetElementPtr), _) => self.of_origin(id).filter(Type::is_ptr),
            // A narrowed cast says so, and one that is replicated is never narrowed.
            (Kind::Op(opcode), _) if opcode.class() == Class::Cast => self.of_origin(id),
            (_, Detail::Call(_)) if !plan[id].signature().result.is_tied => self.of_origin(id),
            (_, Detail::Scev(expr)) => expr.ty(&|name| self.names.type_of(plan, self.source, name)),
            (_, Detail::Bundle(bundle)) => bundle.casts.iter().flatten().next().map(|(_, to)| to.clone()),
            _ => None,
        }
    }

    /// Only LLVM knows which phis it has taken for inductions, so where the plan truncates a counter, it is wider.
    fn likely_counter(&self, counters: &[ValueId]) -> Type {
        let (layout, widest) = (&self.source.module.layout, self.source.widest_induction());
        let truncations = counters.iter().flat_map(|&it| self.plan.users(it)).filter(|user| user.is(Opcode::Trunc));
        let mut results = truncations.filter_map(|user| self.plan[user.result()?].ty());
        if results.any(|to| layout.bits(to) >= layout.bits(&widest)) { Type::I64 } else { widest }
    }

    /// The trip count, the vector trip count and the canonical induction have one type: that of the widest induction.
    fn counters(&self, types: &mut Types, is_last_resort: bool) {
        let plan = self.plan;
        let symbols = [Symbol::TripCount, Symbol::VectorTripCount, Symbol::VfTimesUf, Symbol::Vf]
            .into_iter()
            .filter_map(|symbol| plan.symbol(symbol));
        let inductions = plan.recipes.values().filter(|it| it.kind == Kind::CanonicalIv).filter_map(|it| it.result());
        let counters: Vec<_> = symbols
            .chain(inductions)
            .filter(|&it| plan[it].spelling == Spelling::Own || plan.symbol(Symbol::TripCount) == Some(it))
            .collect();
        let known = counters.iter().find_map(|&value| types.of(value)).cloned();
        let Some(ty) = known.or_else(|| is_last_resort.then(|| self.likely_counter(&counters))) else { return };
        let mut work = Vec::new();
        counters.into_iter().for_each(|value| types.learn(value, ty.clone(), &mut work));
        if !is_last_resort {
            return types.forwards(&mut work, |_| {});
        }
        types.both_ways(work);
        // What is left is made of numbers alone, such as a lane's number or the count of a loop that runs 100 times.
        for id in plan.walk_recipes(None) {
            let is_number = |operand: ValueId| {
                plan[operand].as_int().is_some()
                    || types.of(operand).is_some_and(Type::is_int)
                    || plan.definer(operand).is_some()
            };
            let counts = plan[id].signature().result.sort.takes(&ty)
                && plan[id].operands().all(is_number)
                && plan[id].address().is_none();
            if let Some(result) =
                plan[id].result().filter(|&result| counts && types.of(result).is_none() && !plan[id].kind.is_unknown())
            {
                tracing::info!(
                    "`{}` counts, so it is taken for an `{ty}`, as the widest induction is",
                    plan[result].name()
                );
                let mut work = Vec::new();
                types.learn(result, ty.clone(), &mut work);
                types.both_ways(work);
            }
        }
        let mut work = Vec::new();
        plan.symbol(Symbol::BackedgeTakenCount).into_iter().for_each(|value| types.learn(value, ty.clone(), &mut work));
        types.both_ways(work);
    }

    /// A value made of literals takes the type that its user's instruction has in that place.
    fn by_use(&self, _: &Types, _: RecipeId, value: ValueId) -> Option<Type> {
        let (plan, function) = (self.plan, self.source.function());
        plan[value].uses().iter().find_map(|used| {
            let (user, inst) = (&plan[used.recipe], &function[plan[used.recipe].origin?]);
            let is_stored = inst.opcode == Opcode::Store && user.address() != Some(value) && used.index < 2;
            let is_cast = user.is(inst.opcode)
                && inst.opcode.class() == Class::Cast
                && (user.form != crate::plan::Form::Widen || !user.is(Opcode::Trunc));
            (is_stored || is_cast).then(|| inst.operands[0].ty.clone())
        })
    }

    fn by_name(&self, _: &Types, id: RecipeId, _: ValueId) -> Option<Type> {
        let (plan, function) = (self.plan, self.source.function());
        match plan[id].kind {
            Kind::ReductionResult => self.of_origin(plan.defining_recipe(plan[id].operand(0)?)?),
            Kind::Llvm19Induction if plan[id].origin.is_none() => None,
            // A derived induction has no name, but starts and steps as one of the loop's does.
            Kind::DerivedIv if self.guesses => {
                let start = plan[plan[id].operand(0)?].ir_text()?;
                let printer = crate::ir::Printer::new(function);
                let starts_so = |phi: &&crate::ir::Inst| {
                    phi.incoming().any(|(it, _)| !matches!(it.value, Value::Inst(_)) && printer.operand(it) == start)
                };
                let step = plan[plan[id].operand(2)?].as_int();
                let phis = function
                    .phis(self.source.header_block())
                    .filter(|&phi| step.is_none() || self.source.constant_step(phi) == step);
                phis.map(|phi| &function[phi])
                    .filter(starts_so)
                    .map(|phi| phi.ty.clone())
                    .max_by_key(|ty| self.source.module.layout.bits(ty))
            }
            _ => self.of_origin(id),
        }
    }
}
