//! Runs a plan on one input, and finds the first thing that it does differently from the scalar loop.

use std::collections::BTreeMap;

use super::inputs::Input;
use super::plan::{Place, Program, Runner};
use super::setup::Setup;
use super::value::{Stop, Val, unsupported};
use crate::ir::{InstId, Type, Value};
use crate::plan::{Kind, NodeId, NodeKind, RecipeId};

pub(super) struct Difference {
    pub what: String,
    pub place: Option<Place>,
}

/// A live-out's name, whether it is a pointer, the value that it should have and the one that it has, and the recipe that gave that.
type LiveOut = (String, bool, Val, Val, Option<RecipeId>);

/// `Err` says that the plan cannot be run, never that it is wrong.
pub(super) fn run<'a>(program: &Program, setup: &Setup<'a>, input: &Input<'a>) -> Result<Option<Difference>, Stop> {
    let mut runner = Runner::new(program, input.machine.clone(), &input.frame);
    if program.is_bypassed(&mut runner)? {
        return Ok(None);
    }
    let live_outs = match runner.run().and_then(|end| leave(program, setup, input, &mut runner, end)) {
        Ok(Ok(live_outs)) => live_outs,
        Ok(Err(what)) => return Ok(Some(Difference { what, place: None })),
        Err(Stop::Limit) => {
            return Ok(Some(Difference { what: "the plan does not finish".into(), place: runner.place }));
        }
        Err(Stop::Undefined(what)) => {
            return Ok(Some(Difference {
                what: format!("the plan has undefined behaviour: {what}"),
                place: runner.place,
            }));
        }
        Err(unsupported) => return Err(unsupported),
    };
    let (layout, expected) = (&setup.source.module.layout, &input.expected.machine);
    let show = |value: &Val, is_pointer: bool| match value {
        Val::Int(address) if is_pointer => expected.memory.describe(*address as u64),
        value => value.to_string(),
    };
    let by_loops = expected
        .accesses
        .iter()
        .chain(&runner.machine.accesses)
        .filter_map(|access| Some((access.address, access.stored.as_ref()?)));
    let written: BTreeMap<u64, &Type> =
        runner.stores.iter().map(|(address, store)| (*address, &store.0)).chain(by_loops).collect();
    for (address, ty) in written.into_iter().filter(|(address, _)| !runner.machine.memory.is_temporary(*address)) {
        let (wanted, actual) =
            (expected.memory.read(layout, address, ty)?, runner.machine.memory.read(layout, address, ty)?);
        let is_stray = expected.memory.is_unset(address);
        if is_stray || !wanted.is_refined_by(&actual, setup.may_reassociate) {
            let wanted = if is_stray { "untouched".into() } else { show(&wanted, ty.is_ptr()) };
            let actual =
                if runner.machine.memory.is_unset(address) { "untouched".into() } else { show(&actual, ty.is_ptr()) };
            let what = format!(
                "the `{ty}` at {} is {wanted} after the scalar loop, and {actual} after the plan",
                expected.memory.describe(address)
            );
            return Ok(Some(Difference { what, place: runner.stores.get(&address).map(|store| store.1) }));
        }
    }
    let wrong =
        live_outs.into_iter().find(|(_, _, wanted, actual, _)| !wanted.is_refined_by(actual, setup.may_reassociate));
    Ok(wrong.map(|(name, is_pointer, wanted, actual, recipe)| Difference {
        what: format!(
            "the live-out {name} is {} after the scalar loop, and {} after the plan",
            show(&wanted, is_pointer),
            show(&actual, is_pointer)
        ),
        place: recipe.map(|recipe| (recipe, Some(0))),
    }))
}

/// Goes on from the plan's last block: into the scalar loop for the remainder, or out through an exit's phis.
fn leave<'a>(
    program: &Program,
    setup: &Setup<'a>,
    input: &Input<'a>,
    runner: &mut Runner<'_, 'a>,
    (end, from): (NodeId, Option<NodeId>),
) -> Result<Result<Vec<LiveOut>, String>, Stop> {
    let (plan, source, function) = (program.plan, setup.source, setup.source.function());
    let mut incoming = Vec::new();
    for phi in plan.recipes_in(end).filter(|&recipe| plan[recipe].kind == Kind::IrPhi) {
        let (_, value) =
            runner.incoming(phi, from).map_or_else(|| unsupported("an IR phi that the plan does not feed"), Ok)?;
        incoming.push((phi, runner.get(value)?.part(0), plan.defining_recipe(value)));
    }
    let (exiting, exit) = input.expected.edge;
    let wrong_exit = |taken: &str| {
        Ok(Err(format!("the scalar loop leaves to `%{}`, and the plan to `{taken}`", function[exit].name)))
    };
    if plan[end].kind != NodeKind::IrBlock {
        return unsupported("a plan that does not lead to the IR around it");
    }
    if from.is_some_and(|from| plan[from].name().contains("scalar.ph")) {
        let phis: Vec<InstId> = function.phis(source.header_block()).collect();
        if phis.len() != incoming.len() {
            return unsupported("a scalar header that differs from the IR's");
        }
        let mut frame = input.frame.clone();
        let narrowed = |phi: InstId, value: Val| match (&function[phi].ty, value) {
            (Type::Int(bits), Val::Int(number)) => Val::Int(crate::ir::sign_extend(number, *bits)),
            (_, value) => value,
        };
        frame.values.extend(
            phis.into_iter().zip(incoming).map(|(phi, (_, value, _))| (Value::Inst(phi), narrowed(phi, value))),
        );
        runner.place = None;
        let finished = setup.finish(runner.machine.clone(), frame)?;
        runner.machine = finished.machine;
        if finished.edge.1 != exit {
            return wrong_exit(&function[finished.edge.1].name);
        }
        let value = |values: &rustc_hash::FxHashMap<Value, Val>, phi| values[&Value::Inst(phi)].clone();
        let live_out = |phi| {
            (
                setup.name(Value::Inst(phi)),
                function[phi].ty.is_ptr(),
                value(&input.expected.frame.values, phi),
                value(&finished.frame.values, phi),
                None,
            )
        };
        return Ok(Ok(function.phis(exit).map(live_out).collect()));
    }
    let names = |block: &crate::ir::BlockId| plan[end].name() == format!("ir-bb<{}>", function[*block].name);
    if source.prepared.loops.exits(source.cycle).iter().any(names) && !names(&exit) {
        return wrong_exit(plan[end].name());
    }
    let mut live_outs = Vec::new();
    for (phi, actual, recipe) in incoming {
        // The exit's phis are known by their text, since LLVM may have added them to the IR.
        let (name, rest) = plan[phi].text.trim_start_matches("IR").trim().split_once(" = phi ").unwrap_or_default();
        let entries: Vec<_> =
            rest.split("[ ").skip(1).filter_map(|entry| entry.rsplit_once(" ]")?.0.rsplit_once(", %")).collect();
        let entry = entries.iter().find(|entry| entries.len() == 1 || entry.1 == function[exiting].name);
        let wanted = match (plan[phi].origin, entry) {
            (Some(origin), _) => input.expected.frame.values.get(&Value::Inst(origin)).cloned(),
            (_, Some((value, _))) if value.starts_with('%') => {
                program.named(value).and_then(|value| input.expected.frame.values.get(&value).cloned())
            }
            (_, Some((constant, _))) => Some(program.ir_value(runner, constant, None)?),
            _ => None,
        };
        let wanted = wanted
            .map_or_else(|| unsupported(format!("the live-out `{name}`, which the IR lacks or has renumbered,")), Ok)?;
        live_outs.push((name.to_owned(), rest.starts_with("ptr"), wanted, actual, recipe));
    }
    Ok(Ok(live_outs))
}
