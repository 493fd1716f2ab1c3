//! `runtime-checks`.

use rustc_hash::FxHashMap;

use super::{Pass, PassError, decline};
use crate::ir::{Opcode, Type};
use crate::plan::{At, Condition, Expr, Form, Kind, Label, NewRecipe, NodeId, Operator, Plan, ValueId};

/// Turns each assumption into a block before the vector loop, which tests it and falls back to the scalar loop.
///
/// A plan without assumptions, as every dump is, stays as it is. The pass declines if nothing before the loop could
/// test one of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuntimeChecks;

impl Pass for RuntimeChecks {
    fn name(&self) -> &str {
        "runtime-checks"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let mut conditions = Vec::new();
        for assumption in &plan.assumptions {
            match &assumption.condition {
                Condition::Holds(condition) => conditions.push(condition.clone()),
                Condition::Apart | Condition::Unknown => {
                    return decline(format!(
                        "no check before the loop can tell whether {assumption}; mark the pointers `restrict`, or the loop `assume_safety`"
                    ));
                }
            }
        }
        if conditions.is_empty() {
            return Ok(false);
        }
        let skeleton = plan.skeleton();
        let (Some(&last), Some(scalar_preheader)) = (skeleton.checks.last(), skeleton.scalar_preheader) else {
            return decline("the plan has no way to the scalar loop");
        };
        let bypassing = |phi: crate::plan::RecipeId| {
            plan[phi].labels.iter().position(|it| *it == Label::Node(last)).and_then(|index| plan[phi].operand(index))
        };
        let Some(starts) = plan.edge_phis(scalar_preheader).into_iter().map(bypassing).collect::<Option<Vec<_>>>()
        else {
            return decline("a resume value does not say what it is when the vector loop does not run");
        };
        let (mut before, mut expander) = (last, Expander { block: last, known: FxHashMap::default() });
        for (condition, number) in conditions.iter().zip(1..) {
            expander.block = plan.add_block(&format!("vector.check.{number}"), None)?;
            plan.splice(before, expander.block, plan[before].successors[1]);
            plan.add_edge(expander.block, scalar_preheader, &starts)?;
            plan.nodes[expander.block].successors.reverse();
            // A bound that is poison is one that the loop never reaches, so either way will do.
            let holds = expander.expand(plan, condition, &Type::BOOL)?;
            let holds = expander.define(plan, NewRecipe::new(Opcode::Freeze, [holds]), Type::BOOL)?;
            let fails = plan.define(
                At::End(expander.block),
                NewRecipe::new(Kind::Not, [holds]).named("conflict").typed(Type::BOOL),
            )?;
            plan.insert(At::End(expander.block), NewRecipe::new(Kind::BranchOnCond, [fails]))?;
            before = expander.block;
        }
        (plan.assumptions, plan.has_its_checks) = (Vec::new(), true);
        Ok(true)
    }
}

struct Expander<'e> {
    block: NodeId,
    /// Each check block dominates the later ones.
    known: FxHashMap<(&'e Expr, Type), ValueId>,
}

impl<'e> Expander<'e> {
    fn define(&self, plan: &mut Plan, recipe: NewRecipe, ty: Type) -> Result<ValueId, PassError> {
        let form = if recipe.kind == Kind::PtrAdd {
            Form::Emit
        } else if recipe.kind == Kind::Op(Opcode::Call) {
            Form::Clone
        } else {
            Form::EmitScalar
        };
        Ok(plan.define(At::End(self.block), recipe.form(form).typed(ty))?)
    }

    /// `ty` is for an expression of numbers alone.
    fn expand(&mut self, plan: &mut Plan, expr: &'e Expr, ty: &Type) -> Result<ValueId, PassError> {
        let ty = expr.ty(&|_| None).unwrap_or_else(|| ty.clone());
        let (operator, operands) = match expr {
            Expr::Number(number) => return Ok(plan.integer(*number, Some(ty))),
            Expr::LiveIn(name, _) => return Ok(plan.typed_live_in(name, ty)),
            Expr::Symbol(symbol) => return Ok(plan.declare(*symbol)),
            Expr::VScale => return self.define(plan, NewRecipe::new(Kind::VScale, []), ty),
            Expr::Apply(operator, operands) => (operator, operands),
        };
        if let Some(&known) = self.known.get(&(expr, ty.clone())) {
            return Ok(known);
        }
        let inner = match operator {
            Operator::PtrAdd | Operator::Cast(..) => Type::I64,
            Operator::Compare(_) => operands.iter().find_map(|operand| operand.ty(&|_| None)).unwrap_or(Type::I64),
            Operator::Op(_) | Operator::Intrinsic(_) => ty.clone(),
        };
        let values: Vec<_> =
            operands.iter().map(|operand| self.expand(plan, operand, &inner)).collect::<Result<_, _>>()?;
        let recipe = match operator {
            Operator::Op(opcode) | Operator::Cast(opcode, _) => NewRecipe::new(*opcode, values),
            Operator::Compare(predicate) => NewRecipe::new(Opcode::ICmp, values).predicate(*predicate),
            Operator::Intrinsic(name) => NewRecipe::call(&format!("llvm.{name}.{}", ty.mangled()), values),
            Operator::PtrAdd => NewRecipe::new(Kind::PtrAdd, values),
        };
        let value = self.define(plan, recipe, ty.clone())?;
        self.known.insert((expr, ty), value);
        Ok(value)
    }
}
