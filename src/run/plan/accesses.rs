//! Loads and stores. A lane that is masked off touches no memory.

use super::Runner;
use super::recipes::Operands;
use crate::ir::{Opcode, Printer, Type};
use crate::plan::{Form, Kind, Recipe, RecipeId, ValueId};
use crate::run::value::{Stop, Val, unsupported};

fn moved(address: &Val, bytes: i128) -> Val {
    if let Val::Int(address) = address { Val::Int((address.wrapping_add(bytes) as i64).into()) } else { Val::Poison }
}

impl Runner<'_, '_> {
    /// The type of a value that is loaded or stored. A dump's constants have none, so the loop's stores are asked.
    fn data_type(&self, value: ValueId) -> Result<Type, Stop> {
        if let Some(ty) = self.plan[value].ty() {
            return Ok(ty.clone());
        }
        let (source, function) = (self.program.source, self.frame.function);
        let constant = std::iter::successors(Some(value), |&it| {
            self.plan.definer(it).filter(|it| matches!(it.kind, Kind::Broadcast | Kind::Reverse))?.operand(0)
        })
        .last();
        let text = constant.and_then(|constant| self.plan[constant].ir_text());
        let insts = source.blocks().into_iter().flat_map(|block| &function[block].insts).map(|&id| &function[id]);
        let stored: Vec<_> =
            insts.filter(|inst| inst.opcode == Opcode::Store).map(|store| &store.operands[0]).collect();
        let same_text =
            stored.iter().filter(|it| Some(Printer::new(function).operand(it).as_str()) == text);
        let only = |mut types: Vec<&Type>| {
            types.dedup();
            types.first().filter(|_| types.len() == 1).map(|&ty| ty.clone())
        };
        let known = only(same_text.map(|it| &it.ty).collect()).or_else(|| {
            only(stored.iter().map(|it| &it.ty).collect())
                .filter(|_| self.plan.definer(value).is_none_or(|it| !it.is(Opcode::Load)))
        });
        known.map_or_else(|| unsupported("an access whose type the IR does not give"), Ok)
    }

    fn element(&self, access: &Recipe) -> Result<(Type, i128), Stop> {
        let data = access.result().or(access.stored_value()).or(access.operands().next_back());
        let ty = data.map_or_else(|| unsupported("an access with no value"), |value| self.data_type(value))?;
        let bytes = self.machine.module.layout.size(&ty).map_or_else(|| unsupported(format!("the type `{ty}`")), Ok)?;
        Ok((ty, bytes.into()))
    }

    fn transfer(&mut self, address: &Val, ty: &Type, stored: Option<Val>) -> Result<Val, Stop> {
        let layout = &self.machine.module.layout;
        let address = self.machine.memory.check(address, layout.stored_size(ty).unwrap_or(0))?;
        let Some(value) = stored else { return self.machine.memory.read(layout, address, ty) };
        self.stores.extend(self.place.map(|place| (address, (ty.clone(), place))));
        self.machine.memory.write(layout, address, ty, &value).map(|()| Val::Poison)
    }

    pub(super) fn access(&mut self, id: RecipeId, mut operands: Operands) -> Result<Option<Val>, Stop> {
        let (plan, recipe) = (self.plan, &self.plan[id]);
        let mut mask = recipe.mask().and_then(|_| operands.pop());
        // LLVM 22 shows the reversal of a reversed access's data, but not that of its mask.
        let kind_of = |value: Option<ValueId>| Some(plan.definer(value?)?.kind);
        if plan.scalar_loop.is_none()
            && kind_of(recipe.address()) == Some(Kind::VectorEndPointer)
            && kind_of(recipe.mask()) != Some(Kind::Reverse)
        {
            mask = mask.map(|mask| Val::Parts((0..self.program.vf).rev().map(|lane| mask.part(lane)).collect()));
        }
        let address = operands.remove(usize::from(recipe.is(Opcode::Store) && recipe.form != Form::Widen));
        let (stored, (ty, bytes)) = (operands.pop(), self.element(recipe)?);
        // The text does not say that an access is consecutive, but such a one has a scalar for its address.
        let is_scalar = |definer: &Recipe| {
            matches!(definer.kind, Kind::VectorPointer | Kind::VectorEndPointer | Kind::PtrAdd)
                || matches!(definer.form, Form::Clone | Form::EmitScalar)
        };
        let runs_once = || {
            !plan.recipes.values().any(|it| it.kind.is_header_phi() || (it.kind.is_phi() && it.block == recipe.block))
        };
        let is_consecutive = recipe.form == Form::Widen
            && recipe.address().and_then(|it| plan.definer(it)).map_or_else(runs_once, is_scalar);
        let in_lane = |runner: &mut Self, lane: usize| match &mask {
            Some(mask) if mask.part(lane).defined("a mask")? == 0 => Ok(Val::Poison),
            _ => {
                let address =
                    if is_consecutive { moved(&address.part(0), lane as i128 * bytes) } else { address.part(lane) };
                runner.transfer(&address, &ty, stored.as_ref().map(|value| value.part(lane)))
            }
        };
        let is_single = matches!(recipe.form, Form::Clone | Form::EmitScalar) || self.program.vf == 1;
        if is_single { in_lane(self, self.lane.unwrap_or(0)) } else { self.lanes(in_lane) }.map(Some)
    }

    pub(super) fn vector_pointer(&mut self, id: RecipeId, operands: &[Val]) -> Result<Val, Stop> {
        let (plan, recipe, vf) = (self.plan, &self.plan[id], self.program.vf as i128);
        let access =
            recipe.result().and_then(|pointer| plan.users(pointer).find(|user| user.address() == Some(pointer)));
        let Some(access) = access else { return Ok(Val::Poison) };
        let numbers: Vec<_> =
            operands[1..].iter().map(|it| it.part(0).defined("an offset")).collect::<Result<_, _>>()?;
        // LLVM 20 and 21 give a part's number where 22 gives an offset, which is never 1 for a vector.
        let names_part = |it: &Recipe| {
            it.kind == Kind::VectorPointer && it.operand(1).is_some_and(|part| plan[part].as_int() == Some(1))
        };
        let elements = match (recipe.kind, &numbers[..]) {
            _ if access.kind == Kind::Interleave || recipe.text.contains("reverse") => {
                return unsupported("a reversed pointer of this form");
            }
            (Kind::VectorPointer, []) => 0,
            (Kind::VectorPointer, &[part]) if plan.scalar_loop.is_none() && plan.recipes.values().any(names_part) => {
                part * vf
            }
            (Kind::VectorPointer, &[offset]) => offset,
            (Kind::VectorEndPointer, &[lanes, ref part @ ..]) => 1 - lanes * (1 + part.first().unwrap_or(&0)),
            _ => return unsupported("a vector pointer of this form"),
        };
        Ok(moved(&operands[0].part(0), elements.wrapping_mul(self.element(access)?.1)))
    }

    pub(super) fn interleaved(&mut self, id: RecipeId, operands: &[Val]) -> Result<(), Stop> {
        let recipe = &self.plan[id];
        let number = |text: &str, after: &str| {
            text.split_once(after)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u16>().ok().map(i128::from)
        };
        let indices: Option<Vec<_>> = recipe.text.lines().skip(1).map(|line| number(line, " index ")).collect();
        let (Some(factor), Some(indices), false) =
            (number(&recipe.text, "factor "), indices, recipe.text.contains("vp."))
        else {
            return unsupported("an interleave group of this form");
        };
        let stored = if recipe.results.is_empty() { indices.len().min(operands.len() - 1) } else { 0 };
        let (address, mask) = (operands[0].part(0), operands[1..operands.len() - stored].first());
        let values = recipe.results.iter().copied().chain(recipe.operands().skip(operands.len() - stored));
        for (member, (value, index)) in values.zip(indices).enumerate() {
            let (ty, bytes) = (self.data_type(value)?, self.element(recipe)?.1);
            let source = operands.get(operands.len() - stored + member).filter(|_| stored > 0);
            let lanes = self.lanes(|runner, lane| match mask {
                Some(mask) if mask.part(lane).defined("a mask")? == 0 => Ok(Val::Poison),
                _ => runner.transfer(
                    &moved(&address, (lane as i128 * factor + index) * bytes),
                    &ty,
                    source.map(|it| it.part(lane)),
                ),
            })?;
            if stored == 0 {
                self.set(value, lanes);
            }
        }
        Ok(())
    }
}
