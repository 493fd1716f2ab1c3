//! A small vectorizer that uses only the public API: its own loop type, its own pass, and a planted bug.

use vplanck::ir::Opcode;
use vplanck::plan::{At, EditError, Form, Kind, NewRecipe, NodeId, NodeKind, Plan, Symbol, ValueId};
use vplanck::transform::{Dce, Pass, PassError, Pipeline};

/// `for i in 0..n { output[i] = value }`.
struct ToyLoop {
    output: &'static str,
    value: Expression,
}

enum Expression {
    Element(&'static str),
    Number(i64),
    Binary(Opcode, Box<Expression>, Box<Expression>),
}

fn address(plan: &mut Plan, body: NodeId, array: &str, index: ValueId) -> Result<ValueId, EditError> {
    let base = plan.live_in(array);
    plan.define(At::End(body), NewRecipe::new(Opcode::GetElementPtr, [base, index]).form(Form::Clone))
}

fn widen(plan: &mut Plan, body: NodeId, index: ValueId, expression: &Expression) -> Result<ValueId, EditError> {
    let recipe = match expression {
        Expression::Number(number) => return Ok(plan.live_in(&number.to_string())),
        Expression::Element(array) => NewRecipe::widen(Opcode::Load, [address(plan, body, array, index)?]),
        Expression::Binary(opcode, a, b) => {
            NewRecipe::widen(*opcode, [widen(plan, body, index, a)?, widen(plan, body, index, b)?])
        }
    };
    plan.define(At::End(body), recipe)
}

fn build(source: &ToyLoop) -> Result<Plan, EditError> {
    let mut plan = Plan::new("toy for VF={4},UF>=1");
    let (body, exit) = (plan.add_block("vector.body", None)?, plan.add_block("exit", None)?);
    plan.add_edge(plan.entry(), body, &[])?;
    plan.add_edge(body, exit, &[])?;
    plan.wrap_in_region(body, body, NodeKind::Loop, "vector loop")?;

    let (zero, step, end) = (plan.live_in("0"), plan.declare(Symbol::VfTimesUf), plan.declare(Symbol::VectorTripCount));
    let phi = plan.insert(At::End(body), NewRecipe::new(Kind::CanonicalIv, [zero]).named("i"))?;
    let index = plan[phi].results()[0];
    let (value, output) =
        (widen(&mut plan, body, index, &source.value)?, address(&mut plan, body, source.output, index)?);
    plan.insert(At::End(body), NewRecipe::widen(Opcode::Store, [output, value]))?;
    let next = plan.define(At::End(body), NewRecipe::new(Opcode::Add, [index, step]).named("i.next"))?;
    plan.push_operand(phi, next)?;
    plan.insert(At::End(body), NewRecipe::new(Kind::BranchOnCount, [next, end]))?;
    vplanck::debug_assert_valid!(plan);
    Ok(plan)
}

/// Turns `x * 2` into `x + x`. The planted bug puts the sum at the top of the block, before `x`.
struct Double {
    is_buggy: bool,
}

impl Pass for Double {
    fn name(&self) -> &str {
        "double"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let mut changed = false;
        for id in plan.walk_recipes(None) {
            let (Some(x), Some(factor)) = (plan[id].operand(0), plan[id].operand(1)) else { continue };
            if plan[id].is(Opcode::Mul) && plan[factor].as_int() == Some(2) {
                let at = if self.is_buggy { At::AfterPhis(plan[id].block()) } else { At::Before(id) };
                let sum = plan.define(at, NewRecipe::widen(Opcode::Add, [x, x]))?;
                plan.replace_uses(plan[id].results()[0], sum)?;
                changed = true;
            }
        }
        Ok(changed)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let value = Expression::Binary(Opcode::Mul, Box::new(Expression::Element("%b")), Box::new(Expression::Number(2)));
    let plan = build(&ToyLoop { output: "%a", value })?;

    let mut good = plan.clone();
    Pipeline::new().then(Double { is_buggy: false }).then(Dce).run(&mut good)?;
    println!("{good}");

    println!("With the planted bug, the assertion panics:");
    let mut bad = plan;
    Double { is_buggy: true }.run(&mut bad)?;
    let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| vplanck::assert_valid!(bad)));
    caught.err().map(drop).ok_or_else(|| "the bug went unnoticed".into())
}

#[test]
fn the_planted_bug_is_caught() {
    main().unwrap();
}
