//! What is computed in each lane alone: IR operations, calls, masks and blends.

use super::Lowerer;
use crate::ir::{Attributes, Class, Flags, Opcode, Operand, Step, Type, intrinsic};
use crate::lower::lane_builder::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{Active, Detail, Form, RecipeId, ValueId};

impl Lowerer<'_, '_> {
    fn operands(&mut self, id: RecipeId, count: usize) -> Lowering<Vec<Val>> {
        (0..count).map(|index| self.operand(id, index)).collect()
    }

    /// The lanes that take part, as a vector or in a replicate region a scalar. `None` is all of them.
    pub(super) fn mask(&mut self, active: Active) -> Lowering<Option<Val>> {
        let mask = active
            .mask
            .filter(|&mask| self.plan[mask].as_int() != Some(-1))
            .map(|mask| self.value(mask, Some(&Type::BOOL)))
            .transpose()?;
        let mask = match (active.length.map(|length| self.below(length)).transpose()?, mask) {
            (Some(below), Some(mask)) => {
                let (mask, off) = (self.widened(&mask), self.widened(&Val::truth(false)));
                self.builder.select(&below, &mask, &off)
            }
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => return Ok(None),
        };
        Ok(Some(if self.lane.is_some() { self.first_lane(&mask) } else { self.widened(&mask) }))
    }

    /// `value` in the lanes of `mask`, and `otherwise` in the rest.
    pub(super) fn masked(&mut self, mask: &Val, value: &Val, otherwise: &Val) -> Val {
        let [value, otherwise] =
            [value, otherwise].map(|it| if mask.is_wide { self.widened(it) } else { self.first_lane(it) });
        self.builder.select(mask, &value, &otherwise)
    }

    pub(super) fn operation(
        &mut self,
        id: RecipeId,
        opcode: Opcode,
        operands: &[ValueId],
        active: Active,
    ) -> Lowering<Val> {
        let mut values = self.operands(id, operands.len())?;
        if opcode == Opcode::ExtractElement
            && let [vector, lane] = &values[..]
            && (vector.is_wide || vector.ty.length().is_none())
        {
            let lane = self.first_lane(lane);
            return Ok(self.builder.extract(vector, &lane));
        }
        let mask = self.mask(active)?;
        if let (Some(mask), true, [_, divisor]) = (&mask, opcode.is_division(), &mut values[..]) {
            *divisor = self.masked(mask, &divisor.clone(), &Val::int(1, divisor.ty.lane()));
        }
        let result = self.apply(id, opcode, values)?;
        Ok(match mask.filter(|_| active.length.is_some()) {
            Some(mask) => self.masked(&mask, &result, &Val::poison(result.lane_type(), false)),
            None => result,
        })
    }

    fn apply(&mut self, id: RecipeId, opcode: Opcode, values: Vec<Val>) -> Lowering<Val> {
        let (recipe, flags) = (&self.plan[id], self.plan[id].flags);
        if opcode == Opcode::GetElementPtr {
            return self.element_pointer(id, values);
        }
        let values = self.shaped(id, values);
        Ok(match (opcode.class(), opcode, &values[..]) {
            (Class::IntBinary | Class::FloatBinary, _, [a, b]) => self.builder.binary(opcode, flags, a, b),
            (Class::Cast, _, [value]) => match self.result_type(id)? {
                to if to == *value.lane_type() => value.clone(),
                to => self.builder.cast(opcode, flags, value, &to),
            },
            (_, Opcode::FNeg | Opcode::Freeze, [value]) => self.builder.unary(opcode, flags, value),
            (_, Opcode::ICmp | Opcode::FCmp, [a, b]) => match recipe.predicate() {
                Some(predicate) => self.builder.compare(predicate, flags, a, b),
                None => return Err(Skip::Unfinished("a comparison does not show its predicate")),
            },
            (_, Opcode::Select, [condition, then, otherwise]) => {
                self.builder.select_with(flags, condition, then, otherwise)
            }
            _ => self.as_its_instruction(id, &values)?,
        })
    }

    /// What a plan does not model is a copy of its instruction, with the plan's operands.
    pub(super) fn as_its_instruction(&mut self, id: RecipeId, values: &[Val]) -> Lowering<Val> {
        let function = self.source.function();
        let Some(inst) =
            self.plan[id].origin.map(|origin| &function[origin]).filter(|inst| self.plan[id].is(inst.opcode))
        else {
            return self.no_meaning(id);
        };
        // A callee is an instruction's first operand and a recipe's last, if the recipe has it at all.
        let mut data: Vec<usize> = (0..inst.operands.len())
            .filter(|&index| !matches!(inst.operands[index].ty, Type::Label | Type::Metadata))
            .collect();
        data.rotate_left(usize::from(inst.opcode.is_call()));
        if values.iter().any(|value| value.is_wide)
            || !(values.len()..=values.len() + usize::from(inst.opcode.is_call())).contains(&data.len())
        {
            return self.no_meaning(id);
        }
        let own = |operand: &Operand| match operand.ty {
            Type::Metadata => Val::poison(&operand.ty, false),
            _ => Val::scalar(operand.value, &operand.ty),
        };
        let mut operands: Vec<_> = inst.operands.iter().map(own).collect();
        for (&index, value) in data.iter().zip(values) {
            // The function's own constant keeps its spelling, which the data of some constants does not give back.
            if value.as_constant().is_none() || value.as_constant() != function.constant(inst.operands[index].value) {
                operands[index] = value.clone();
            }
        }
        Ok(self.builder.copy(inst, &operands))
    }

    fn element_pointer(&mut self, id: RecipeId, mut values: Vec<Val>) -> Lowering<Val> {
        let recipe = &self.plan[id];
        if recipe.is_single_scalar() || self.lane.is_some() {
            values = self.shaped(id, values);
        }
        let steps = match &recipe.detail {
            _ if values.iter().any(|value| !value.is_wide && value.ty.length().is_some()) => None,
            Detail::Steps(steps) => Some(steps.to_vec()),
            Detail::Element(element) => self.source.module.layout.steps(element, values[1..].iter().map(Val::as_int)),
            _ => None,
        };
        let Some(steps) = steps else {
            return match recipe.origin {
                Some(_) => self.as_its_instruction(id, &values),
                None => Err(Skip::UnknownType("the elements of a `getelementptr`".into())),
            };
        };
        let mut pointer = values[0].clone();
        for (step, index) in steps.into_iter().zip(&values[1..]) {
            pointer = match step {
                Step::Scale(scale) => self.builder.offset(recipe.flags, &pointer, index, scale),
                Step::Field(bytes) => {
                    self.builder.offset(recipe.flags, &pointer, &Val::int(bytes.into(), &Type::I64), 1)
                }
            };
        }
        Ok(pointer)
    }

    pub(super) fn pointer_add(&mut self, id: RecipeId, base: ValueId, bytes: ValueId) -> Lowering<Val> {
        let values = vec![self.value(base, Some(&Type::Ptr(0)))?, self.value(bytes, None)?];
        let (values, flags) = (self.shaped(id, values), self.plan[id].flags);
        Ok(self.builder.offset(flags, &values[0], &values[1], 1))
    }

    pub(super) fn not(&mut self, id: RecipeId, value: ValueId) -> Lowering<Val> {
        let value = self.like_result(id, value)?;
        let ones = Val::int(-1, value.ty.lane());
        let values = self.shaped(id, vec![value, ones]);
        Ok(self.builder.plain(Opcode::Xor, &values[0], &values[1]))
    }

    /// The second operand's poison counts only where the first does not decide.
    pub(super) fn logical(&mut self, id: RecipeId, first: ValueId, second: ValueId, is_or: bool) -> Lowering<Val> {
        let values =
            vec![self.value(first, Some(&Type::BOOL))?, self.value(second, Some(&Type::BOOL))?, Val::truth(is_or)];
        let values = self.shaped(id, values);
        let (then, otherwise) = if is_or { (&values[2], &values[1]) } else { (&values[1], &values[2]) };
        Ok(self.builder.select(&values[0], then, otherwise))
    }

    pub(super) fn blend(&mut self, id: RecipeId, first: ValueId, others: &[(ValueId, ValueId)]) -> Lowering<Val> {
        let mut result = self.like_result(id, first)?;
        for &(value, mask) in others {
            let values = vec![self.value(mask, Some(&Type::BOOL))?, self.like_result(id, value)?, result];
            let values = self.shaped(id, values);
            result = self.builder.select(&values[0], &values[1], &values[2]);
        }
        Ok(result)
    }

    pub(super) fn call(
        &mut self,
        id: RecipeId,
        callee: &str,
        arguments: &[ValueId],
        mask: Option<ValueId>,
    ) -> Lowering<Val> {
        let recipe = &self.plan[id];
        let Detail::Call(details) = &recipe.detail else { return self.no_meaning(id) };
        if intrinsic::is_hint(callee) {
            return Ok(Val::truth(false));
        }
        match details.intrinsic.as_deref() {
            Some("vscale") => return Ok(self.vscale(&self.result_type(id)?)),
            Some("vector.extract") if arguments.len() == 2 => return self.mask_part(id, arguments[0], arguments[1], 1),
            Some(name) if name.starts_with("vp.") => return self.predicated_call(id, &name["vp.".len()..], arguments),
            Some(name) if name.starts_with("masked.") => {
                let division = Opcode::from_word(&name["masked.".len()..]).filter(|opcode| opcode.is_division());
                let (Some(opcode), &[dividend, divisor, mask]) = (division, arguments) else {
                    return self.no_meaning(id);
                };
                let result = self.operation(id, opcode, &[dividend, divisor], Active::ALL.mask(mask))?;
                let (mask, poison) = (self.value(mask, Some(&Type::BOOL))?, Val::poison(result.lane_type(), false));
                let mask = self.widened(&mask);
                return Ok(self.masked(&mask, &result, &poison));
            }
            Some(name) if intrinsic::is_lanewise(name) => {
                let values = self.operands(id, arguments.len())?;
                return self.lanewise(id, name, values);
            }
            _ => {}
        }
        let function = self.source.function();
        let attributes = recipe
            .origin
            .map_or(details.attributes, |origin| self.source.module.call_attributes(function, &function[origin]));
        if mask.is_some() && !attributes.contains(Attributes::NO_MEMORY) {
            return Err(Skip::Unfinished("a call with effects has a mask, and no replicate region yet"));
        }
        let values = self.operands(id, arguments.len() + usize::from(callee.is_empty()))?;
        let runs_once = recipe.is_single_scalar()
            || self.lane.is_some()
            || (recipe.form == Form::Emit && !values.iter().any(|it| it.is_wide));
        if runs_once {
            let values: Vec<_> = values.iter().map(|value| self.first_lane(value)).collect();
            return self.as_its_instruction(id, &values);
        }
        if self.vf.scalable {
            return Err(Skip::Unsupported(
                "a call in each lane of a scalable vector is lowered only in a replicate region".into(),
            ));
        }
        let ty = self.result_type(id)?;
        let mut results = Val::poison(&self.wide_type(&ty), true);
        for lane in (0..self.vf.lanes).map(|lane| Val::int(lane.into(), &Type::I32)) {
            let values: Vec<_> = values.iter().map(|value| self.builder.extract(value, &lane)).collect();
            let result = self.as_its_instruction(id, &values)?;
            if ty.is_scalar() {
                results = self.builder.insert(&results, &result, &lane);
            } else if ty != Type::Void {
                return self.no_meaning(id);
            }
        }
        Ok(results)
    }

    fn lanewise(&mut self, id: RecipeId, name: &str, mut values: Vec<Val>) -> Lowering<Val> {
        // These take their last argument as a scalar.
        let immediate = matches!(name, "abs" | "ctlz" | "cttz" | "powi" | "is.fpclass").then(|| values.pop()).flatten();
        let mut values = self.shaped(id, values);
        values.extend(immediate.map(|value| self.first_lane(&value)));
        let Some(first) = values.first() else { return self.no_meaning(id) };
        let lane = self.result_type(id)?;
        let result = if first.is_wide { first.ty.with_lane(lane) } else { lane };
        let overloads = match (name, &values[..]) {
            ("ldexp" | "powi", [_, power]) => vec![&result, &power.ty],
            ("is.fpclass", _) => vec![&first.ty],
            _ if !self.plan[id].signature().result.is_tied => vec![&result, &first.ty],
            _ => vec![&result],
        };
        let flags = self.plan[id].flags;
        let called = self.builder.intrinsic(name, &overloads, flags, &values.iter().collect::<Vec<_>>(), &result);
        Ok(called.wide_if(first.is_wide))
    }

    /// `llvm.vp.*`, whose last arguments are a mask and a length.
    fn predicated_call(&mut self, id: RecipeId, name: &str, arguments: &[ValueId]) -> Lowering<Val> {
        let poison = Val::poison(&self.result_type(id)?, false);
        let (result, active) = match (name, arguments) {
            ("merge" | "select", &[mask, then, otherwise, length]) => {
                let (then, otherwise) = (self.like_result(id, then)?, self.like_result(id, otherwise)?);
                let chosen = self.mask(Active::ALL.mask(mask).length(length))?.unwrap_or(Val::truth(true));
                return Ok(self.masked(&chosen, &then, &otherwise));
            }
            ("splice", &[before, now, offset, mask, before_length, length]) => {
                let [before, now, mask] =
                    [self.like_result(id, before)?, self.like_result(id, now)?, self.value(mask, Some(&Type::BOOL))?]
                        .map(|it| self.widened(&it));
                let (offset, before_length, length) = (
                    self.count(offset, &Type::I32)?,
                    self.count(before_length, &Type::I32)?,
                    self.count(length, &Type::I32)?,
                );
                if !self.vf.scalable && offset.as_int() == Some(-1) {
                    return Ok(self.splice_by_lengths([&before, &now, &mask], [&before_length, &length]));
                }
                let arguments = [&before, &now, &offset, &mask, &before_length, &length];
                return Ok(self.builder.intrinsic(
                    "experimental.vp.splice",
                    &[&now.ty],
                    Flags::empty(),
                    &arguments,
                    &now.ty,
                ));
            }
            ("strided.load", &[start, stride, mask, length]) => {
                return self.strided(id, start, stride, None, Active::ALL.mask(mask).length(length));
            }
            ("strided.store", &[value, start, stride, mask, length]) => {
                return self.strided(id, start, stride, Some(value), Active::ALL.mask(mask).length(length));
            }
            ("reverse", &[value, mask, length]) => {
                let (value, length) = (self.like_result(id, value)?, self.count(length, &Type::I32)?);
                (self.reversed(&value, Some(&length)), Active::ALL.mask(mask))
            }
            (_, &[ref data @ .., mask, length]) => {
                let active = Active::ALL.mask(mask).length(length);
                match Opcode::from_word(name) {
                    Some(opcode) => return self.operation(id, opcode, data, active),
                    None if intrinsic::is_lanewise(name) => {
                        let values = self.operands(id, data.len())?;
                        (self.lanewise(id, name, values)?, active)
                    }
                    None => return self.no_meaning(id),
                }
            }
            _ => return self.no_meaning(id),
        };
        Ok(self.mask(active)?.map_or(result.clone(), |mask| self.masked(&mask, &result, &poison)))
    }
}
