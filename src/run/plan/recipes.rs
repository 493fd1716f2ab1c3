//! Recipes that compute values, lane by lane or across lanes.

use smallvec::SmallVec;

use super::{Runner, scev};
use crate::ir::{Class, Flags, FloatKind, Opcode, Type, intrinsic, sign_extend};
use crate::plan::{Detail, Form, Kind, Recipe, RecipeId};
use crate::run::intrinsics;
use crate::run::operations::{Operation, offset};
use crate::run::value::{Stop, Val, rounded, unsupported, width};

pub(super) type Operands = SmallVec<[Val; 4]>;

impl<'r> Runner<'r, '_> {
    pub(super) fn operands(&mut self, recipe: &Recipe) -> Result<Operands, Stop> {
        recipe.operands().map(|operand| self.get(operand)).collect()
    }

    /// A value for each lane, or for the present lane of a replicate region.
    pub(super) fn lanes(
        &mut self,
        mut value_in: impl FnMut(&mut Self, usize) -> Result<Val, Stop>,
    ) -> Result<Val, Stop> {
        let mut in_lane = |runner: &mut Self, lane| {
            runner.place = runner.place.map(|(recipe, _)| (recipe, Some(lane)));
            value_in(runner, lane)
        };
        match self.lane {
            Some(lane) => in_lane(self, lane),
            None => (0..self.program.vf).map(|lane| in_lane(self, lane)).collect::<Result<_, _>>().map(Val::Parts),
        }
    }

    /// The type that a recipe computes in. A dump's counters may have none, and are then taken as 64 bits wide.
    pub(super) fn result_type(&self, recipe: &Recipe, sample: Option<&Val>) -> Type {
        let known = recipe.result().and_then(|result| self.plan[result].ty());
        let is_float = sample.is_some_and(|sample| matches!(sample.part(0), Val::Float(_)));
        let in_loop = || self.frame.function.insts.iter().map(|inst| &inst.ty).find(|ty| ty.is_float()).cloned();
        known
            .cloned()
            .or_else(|| is_float.then(|| in_loop().unwrap_or(Type::Float(FloatKind::Double))))
            .unwrap_or(Type::I64)
    }

    pub(super) fn recipe(&mut self, id: RecipeId) -> Result<Option<Val>, Stop> {
        let recipe = &self.plan[id];
        let mut operands = match recipe.kind {
            // An `EMIT call` has its callee as a last operand, which is no value to compute.
            Kind::Op(Opcode::Call) if recipe.callee().is_some_and(intrinsic::is_hint) => return Ok(None),
            Kind::Op(Opcode::Call) => recipe
                .operands()
                .take(recipe.operands.len() - usize::from(recipe.form == Form::Emit))
                .map(|it| self.get(it))
                .collect(),
            _ => self.operands(recipe),
        }?;
        match recipe.kind {
            Kind::Op(Opcode::Load | Opcode::Store) => self.access(id, operands),
            Kind::Interleave => self.interleaved(id, &operands).map(|()| None),
            Kind::Op(Opcode::ExtractElement) => self.across_lanes(id, &operands).map(Some),
            Kind::Op(_)
            | Kind::Not
            | Kind::LogicalAnd
            | Kind::LogicalOr
            | Kind::PtrAdd
            | Kind::WidePtrAdd
            | Kind::Blend => {
                let mask = recipe.mask().and_then(|_| operands.pop());
                let is_uniform = matches!(recipe.form, Form::Clone | Form::EmitScalar)
                    || !operands.iter().chain(&mask).any(|it| matches!(it, Val::Parts(_)));
                let in_lane = |runner: &mut Self, lane: usize| match &mask {
                    Some(mask) if mask.part(lane).defined("a mask")? == 0 => Ok(Val::Poison),
                    _ => {
                        runner.in_one_lane(id, &operands.iter().map(|operand| operand.part(lane)).collect::<Operands>())
                    }
                };
                if is_uniform { in_lane(self, self.lane.unwrap_or(0)) } else { self.lanes(in_lane) }.map(Some)
            }
            _ => self.across_lanes(id, &operands).map(Some),
        }
    }

    fn in_one_lane(&mut self, id: RecipeId, operands: &[Val]) -> Result<Val, Stop> {
        let (plan, recipe) = (self.plan, &self.plan[id]);
        let origin = self.program.origin(id).filter(|inst| recipe.is(inst.opcode));
        let is_cast = recipe.opcode().is_some_and(|opcode| opcode.class() == Class::Cast);
        let to = match origin.filter(|_| is_cast && plan[recipe.results[0]].ty().is_none()) {
            Some(inst) => inst.ty.clone(),
            None => self.result_type(recipe, operands.first()),
        };
        let typed_operand = recipe.operands().take(if is_cast { 1 } else { 2 }).find_map(|operand| plan[operand].ty());
        let from = typed_operand
            .or(origin.and_then(|inst| inst.operands.get(inst.opcode.is_call() as usize)).map(|first| &first.ty));
        let operation = |opcode| Operation {
            opcode,
            flags: recipe.flags,
            predicate: recipe.predicate(),
            from: from.unwrap_or(if is_cast || to == Type::BOOL { &Type::I64 } else { &to }),
            to: &to,
        };
        match (recipe.kind, &recipe.detail, operands) {
            (Kind::Op(Opcode::GetElementPtr), Detail::Steps(steps), _) if steps.len() + 1 == operands.len() => {
                Ok(offset(steps, operands))
            }
            (Kind::PtrAdd | Kind::WidePtrAdd, ..) => Ok(offset(&[crate::ir::Step::Scale(1)], operands)),
            (Kind::Op(Opcode::Call), Detail::Call(call), _) => {
                match (intrinsic::lanewise(&call.0), self.machine.module.function(&call.0)) {
                    (Some(name), _) => intrinsics::call(name, operands, from.unwrap_or(&to), recipe.flags),
                    (_, Some(function)) => {
                        self.machine.call(function, operands.to_vec()).map(|result| result.unwrap_or(Val::Poison))
                    }
                    _ => unsupported(format!("a call to `@{}`", call.0)),
                }
            }
            (Kind::Not, _, [Val::Int(number)]) => Ok(Val::Int(!number)),
            (Kind::Not, ..) => Ok(Val::Poison),
            (Kind::LogicalAnd, _, [a, b]) => operation(Opcode::Select).apply(&[a.clone(), b.clone(), false.into()]),
            (Kind::LogicalOr, _, [a, b]) => operation(Opcode::Select).apply(&[a.clone(), true.into(), b.clone()]),
            // Each later value replaces the first where its mask is set.
            (Kind::Blend, _, [first, rest @ ..]) => {
                rest[rest.len() % 2..].chunks_exact(2).try_fold(first.clone(), |chosen, pair| {
                    operation(Opcode::Select).apply(&[pair[1].clone(), pair[0].clone(), chosen])
                })
            }
            (Kind::Op(opcode), ..) if opcode.is_pure() && opcode != Opcode::GetElementPtr => {
                operation(opcode).apply(operands)
            }
            (kind, ..) => unsupported(format!("a `{}` that the IR does not explain", kind.name())),
        }
    }

    /// `start + count * step`, in the recipe's type.
    fn advanced(&self, recipe: &Recipe, start: &Val, count: &Val, step: &Val) -> Result<Val, Stop> {
        let bits = width(&self.result_type(recipe, Some(start)))?;
        Ok(match (start, count, step) {
            // An induction starts at its start value, even if its step is poison.
            (_, Val::Int(0), Val::Poison) => start.clone(),
            (Val::Int(start), Val::Int(count), Val::Int(step)) => {
                Val::Int(sign_extend(start.wrapping_add(count.wrapping_mul(*step)), bits))
            }
            (Val::Float(_), ..) if self.subtracts_floats() => {
                return unsupported("a float induction that may subtract its step");
            }
            (Val::Float(start), Val::Int(count), Val::Float(step)) => {
                Val::Float(rounded(start + rounded(*count as f64 * step, bits), bits))
            }
            _ => Val::Poison,
        })
    }

    /// A dump does not show which way a float induction goes.
    fn subtracts_floats(&self) -> bool {
        let function = self.frame.function;
        let is_subtraction = |value| function.inst(value).is_some_and(|inst| inst.opcode == Opcode::FSub);
        self.plan.scalar_loop.is_none()
            && function
                .phis(self.program.source.header_block())
                .any(|phi| function[phi].incoming().any(|it| is_subtraction(it.0.value)))
    }

    pub(super) fn induction(&mut self, phi: &Recipe, is_first: bool) -> Result<Val, Stop> {
        let operands: Operands =
            phi.operands().take(if is_first { 2 } else { 5 }).map(|it| self.get(it)).collect::<Result<_, _>>()?;
        let before = if is_first { Val::Poison } else { self.get(phi.results[0])? };
        self.lanes(|runner, lane| match &operands[..] {
            [start, step] if is_first => runner.advanced(phi, &start.part(0), &Val::Int(lane as i128), &step.part(0)),
            [_, step, count] => runner.advanced(phi, &before.part(lane), &count.part(0), &step.part(0)),
            [.., wide_step, last_part] if operands.len() == 5 => {
                runner.advanced(phi, &last_part.part(lane), &Val::Int(1), &wide_step.part(lane))
            }
            _ => unsupported("an induction in this form"),
        })
    }

    fn across_lanes(&mut self, id: RecipeId, operands: &[Val]) -> Result<Val, Stop> {
        let (recipe, vf) = (&self.plan[id], self.program.vf);
        let number = |value: &Val| value.part(0).defined("a count");
        let part_start = |part: &[Val]| part.first().map_or(Ok(0), |part| Ok(number(part)? * vf as i128));
        let all_lanes =
            |parts: &[Val]| parts.iter().flat_map(|part| (0..vf).map(|lane| part.part(lane))).collect::<Vec<_>>();
        let pick = |lanes: Vec<Val>, index: &Val| match index.part(0) {
            Val::Int(index) => {
                usize::try_from(index).ok().and_then(|index| lanes.get(index).cloned()).unwrap_or(Val::Poison)
            }
            _ => Val::Poison,
        };
        let is_set = |lane: &Val| matches!(lane, Val::Int(bit) if *bit != 0);
        let one = Val::Int(1);
        Ok(match (recipe.kind, operands) {
            (Kind::ScalarSteps, [first, step, _, part @ ..]) => {
                let start = part_start(part)?;
                self.lanes(|runner, lane| {
                    runner.advanced(recipe, &first.part(0), &Val::Int(start + lane as i128), &step.part(0))
                })?
            }
            (Kind::WideCanonicalIv, [index, part @ ..]) => {
                let start = part_start(part)?;
                self.lanes(|runner, lane| {
                    runner.advanced(recipe, &index.part(0), &Val::Int(start + lane as i128), &one)
                })?
            }
            (Kind::DerivedIv, [start, count, step]) => {
                self.advanced(recipe, &start.part(0), &count.part(0), &step.part(0))?
            }
            (Kind::PartIncrement, [index, part @ ..]) if part.len() < 2 => {
                self.advanced(recipe, &index.part(0), &Val::Int(part_start(part)?), &one)?
            }
            (Kind::WideIvStep, [count, step]) => self.advanced(
                recipe,
                &if let Val::Float(_) = step.part(0) { Val::Float(0.0) } else { Val::Int(0) },
                &count.part(0),
                &step.part(0),
            )?,
            (Kind::TripCountMinusVf, [count, ..]) => Val::Int((number(count)? - self.program.width()).max(0)),
            (Kind::StepVector, []) => self.lanes(|_, lane| Ok(Val::Int(lane as i128)))?,
            (Kind::VScale, []) => one,
            (Kind::ActiveLaneMask, [first, end, ..])
                if operands.get(2).is_none_or(|parts| matches!(parts, Val::Int(1))) =>
            {
                let (first, end) = (number(first)?, number(end)?);
                self.lanes(|_, lane| Ok((first + (lane as i128) < end).into()))?
            }
            (Kind::Broadcast, [value]) => value.part(0),
            (Kind::Unpack | Kind::ResumeForEpilogue | Kind::ExtractLastPart, [value]) => value.clone(),
            (Kind::BuildVector, [only]) => only.clone(),
            (Kind::BuildVector, lanes) => Val::Parts(lanes.iter().map(|lane| lane.part(0)).collect()),
            (Kind::Reverse, [value]) => self.lanes(|_, lane| Ok(value.part(vf - 1 - lane)))?,
            (Kind::Splice, [before, now]) => self
                .lanes(|_, lane| Ok(lane.checked_sub(1).map_or_else(|| before.part(vf - 1), |lane| now.part(lane))))?,
            (Kind::ExtractLastLane | Kind::ExtractLastElement, [value]) => value.part(vf - 1),
            (Kind::ExtractPenultimate, [value]) if vf > 1 => value.part(vf - 2),
            (Kind::ExtractFromEnd, [value, back]) if number(back)? <= vf as i128 => {
                pick(all_lanes(std::slice::from_ref(value)), &Val::Int(vf as i128 - number(back)?))
            }
            (Kind::Op(Opcode::ExtractElement), [value, lane]) => pick(all_lanes(std::slice::from_ref(value)), lane),
            (Kind::ExtractLane, [lane, parts @ ..]) => pick(all_lanes(parts), lane),
            (Kind::AnyOf, parts) => all_lanes(parts).iter().any(is_set).into(),
            (Kind::FirstActiveLane, parts) => {
                Val::Int(all_lanes(parts).iter().take_while(|lane| !is_set(lane)).count() as i128)
            }
            (Kind::LastActiveLane, parts) => {
                Val::Int(all_lanes(parts).iter().take_while(|lane| is_set(lane)).count() as i128 - 1)
            }
            (Kind::ExpandScev, _) => {
                scev::evaluate(recipe.text.split_once("SCEV").map_or("", |parts| parts.1), &mut |name| {
                    let bits = self.program.named(name).and_then(|value| match value {
                        crate::ir::Value::Argument(index) => {
                            width(&self.frame.function.parameters[index as usize].ty).ok()
                        }
                        _ => width(&self.frame.function.inst(value)?.ty).ok(),
                    });
                    Ok((self.program.ir_value(self, name, None)?.defined("a term of the trip count")?, bits))
                })?
            }
            (Kind::VectorPointer | Kind::VectorEndPointer, _) => self.vector_pointer(id, operands)?,
            _ => self.reduce(id, operands)?,
        })
    }

    pub(super) fn binary(opcode: Opcode, ty: &Type, a: Val, b: Val) -> Result<Val, Stop> {
        Operation { opcode, flags: Flags::empty(), predicate: None, from: ty, to: ty }.apply(&[a, b])
    }
}
