//! Operands: live-ins, symbols, expressions and wrapped instructions, as scalars or as vectors.

use super::Lowerer;
use crate::build::Meaning;
use crate::diagnostic::excerpt;
use crate::ir::{Flags, Opcode, Predicate, Type, Value, intrinsic};
use crate::lower::writer::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{Definition, Detail, Expr, Operator, RecipeId, Remainder, Spelling, Symbol, Types, ValueId, Vf};

impl Lowerer<'_> {
    fn describe(&self, value: ValueId) -> String {
        excerpt(crate::text::Names::new(self.plan).value(value)).into()
    }

    pub(super) fn type_of(&self, value: ValueId) -> Lowering<Type> {
        self.plan[value].ty().cloned().ok_or_else(|| Skip::UnknownType(self.describe(value)))
    }

    pub(super) fn result_type(&self, id: RecipeId) -> Lowering<Type> {
        self.plan[id].result().map_or(Ok(Type::Void), |result| self.type_of(result))
    }

    /// The type that the signature gives an operand, for the sake of literals.
    pub(super) fn operand_type(&self, id: RecipeId, index: usize) -> Option<Type> {
        let (recipe, role) = (&self.plan[id], self.plan[id].signature().operand(index));
        let of_origin = || {
            let inst = &self.source.function()[recipe.origin?];
            inst.operands
                .get(index + usize::from(inst.opcode.is_call()))
                .filter(|_| recipe.is(inst.opcode))
                .map(|it| it.ty.clone())
        };
        let tied = role.is_tied.then(|| Types::new(self.plan).tied(recipe)).flatten();
        tied.or_else(|| role.sort.only_type()).or_else(of_origin)
    }

    /// `value`, which has the type `expected` if it is a literal or a symbol.
    pub(super) fn value(&mut self, value: ValueId, expected: Option<&Type>) -> Lowering<Val> {
        if let Some(known) = self.values.get(value) {
            return Ok(known.clone());
        }
        let plan = self.plan;
        let ty = plan[value].ty().or(expected);
        if let Some(text) = plan[value].ir_text().filter(|_| plan[value].definition == Definition::LiveIn) {
            return match (plan[value].spelling, ty) {
                (Spelling::Named | Spelling::Numbered(_), _) => self.named(text),
                (Spelling::Address, _) => Ok(Val::scalar(text, ty.filter(|ty| ty.is_ptr()).unwrap_or(&Type::Ptr(0)))),
                (_, Some(ty)) => Ok(Val::scalar(text, ty)),
                // A number that nothing gives a type is a count or an index.
                (Spelling::Int(_), None) => Ok(Val::scalar(text, &self.source.index_type())),
                (Spelling::OtherConstant, None) if text.starts_with("getelementptr") => {
                    Ok(Val::scalar(text, &Type::Ptr(0)))
                }
                (_, None) => Err(Skip::UnknownType(self.describe(value))),
            };
        }
        let declared = plan.declarations.iter().find(|it| it.value == value).and_then(|it| it.symbol);
        match declared.filter(|&symbol| symbol != Symbol::TripCount && plan[value].definition == Definition::LiveIn) {
            Some(symbol) => {
                self.symbol(symbol, &expected.filter(|ty| ty.is_int()).or(ty).cloned().unwrap_or(Type::I64))
            }
            None => Err(Skip::UnknownValue(self.describe(value))),
        }
    }

    pub(super) fn operand(&mut self, id: RecipeId, index: usize) -> Lowering<Val> {
        self.value(self.plan[id].operands[index].value, self.operand_type(id, index).as_ref())
    }

    /// An operand that has the type of the recipe's result.
    pub(super) fn like_result(&mut self, id: RecipeId, value: ValueId) -> Lowering<Val> {
        self.value(value, self.plan[id].result().and_then(|result| self.plan[result].ty()))
    }

    /// The first lane of a count, as an integer of type `ty`, or as a float.
    pub(super) fn count(&mut self, value: ValueId, ty: &Type) -> Lowering<Val> {
        let count = self.value(value, Some(ty).filter(|ty| ty.is_int()))?;
        let count = self.first_lane(&count);
        Ok(self.w().convert(&count, ty, count.as_int().is_some()))
    }

    /// In a replicate region, that is the present lane.
    pub(super) fn first_lane(&mut self, value: &Val) -> Val {
        let lane = self.lane.clone().unwrap_or_else(|| Val::int(0, &Type::I32));
        self.w().extract(value, &lane)
    }

    pub(super) fn wide_type(&self, lane: &Type) -> Type {
        Type::vector(self.vf.lanes.into(), self.vf.scalable, lane.clone())
    }

    pub(super) fn widened(&mut self, value: &Val) -> Val {
        let ty = self.wide_type(&value.ty);
        if value.is_wide { value.clone() } else { self.w().splat(value, &ty) }
    }

    /// All as scalars if the recipe runs for one lane or none varies, and else all as vectors.
    pub(super) fn shaped(&mut self, id: RecipeId, values: Vec<Val>) -> Vec<Val> {
        if self.plan[id].is_single_scalar() || self.lane.is_some() {
            return values.iter().map(|value| self.first_lane(value)).collect();
        }
        let Some(wide) = values.iter().find(|value| value.is_wide).map(|value| value.ty.clone()) else { return values };
        values
            .into_iter()
            .map(|value| if value.is_wide { value } else { self.w().splat(&value, &wide.with_lane(value.ty.clone())) })
            .collect()
    }

    pub(super) fn source_value(&mut self, value: Value, ty: &Type) -> Val {
        if matches!(value, Value::Argument(_) | Value::Inst(_)) {
            self.out.used.push(value);
        }
        Val::scalar(self.speller.value(value, ty), ty)
    }

    /// A local as the plan names it.
    pub(super) fn named(&mut self, name: &str) -> Lowering<Val> {
        let handed_over = self.handover.as_ref().and_then(|handover| handover.made.get(name));
        if let Some(made) = self.wrapped.get(name).or(handed_over) {
            return made.clone();
        }
        let function = self.source.function();
        match self.names.meaning(self.source, name) {
            Some(Meaning::Source(value)) if !self.source.defines(value) && self.source.is_available(value) => {
                Ok(self.source_value(value, function.type_of(value)))
            }
            Some(Meaning::Address(pointer)) if self.source.is_available(pointer) => {
                let (pointer, ty) = (self.source_value(pointer, function.type_of(pointer)), self.source.index_type());
                Ok(self.w().cast(Opcode::PtrToInt, Flags::empty(), &pointer, &ty))
            }
            Some(Meaning::Frozen(value)) if self.source.is_available(value) => {
                let value = self.source_value(value, function.type_of(value));
                Ok(self.w().freeze(&value))
            }
            _ => self.left_by_main().ok_or_else(|| Skip::UnknownValue(excerpt(name).into())),
        }
    }

    /// Only what LLVM has added is written: the rest has run before the plan does.
    pub(super) fn wrapped_instruction(&mut self, id: RecipeId) -> Lowering<()> {
        let Some(made) = self.plan[id].wrapped() else { return Ok(()) };
        if self.names.meaning(self.source, &made.name) != Some(Meaning::Wrapped(id)) {
            return Ok(());
        }
        let is_intrinsic = made.callee.as_deref().is_some_and(|name| intrinsic::base_name(name).is_some());
        let mut write = || {
            if !made.inst.opcode.is_pure() && !is_intrinsic {
                return Err(Skip::UnknownValue(excerpt(&made.name).into()));
            }
            let mut text = String::new();
            for (spelling, before) in &made.operands {
                text.push_str(before);
                text.push_str(&if spelling.starts_with('%') { self.named(spelling)?.text } else { spelling.clone() });
            }
            if let Some(callee) = made.callee.as_deref() {
                let types: Vec<_> = made.inst.arguments().iter().map(|it| it.ty.to_string()).collect();
                self.w()
                    .declarations
                    .insert(callee.into(), format!("declare {} @{callee}({})", made.inst.ty, types.join(", ")));
            }
            Ok(self.w().define(&(text + &made.ending), &made.inst.ty, false))
        };
        let result = write();
        self.wrapped.insert(made.name.clone(), result);
        Ok(())
    }

    pub(super) fn vscale(&mut self, ty: &Type) -> Val {
        self.w().intrinsic("vscale", &[ty], Flags::empty(), &[], ty)
    }

    /// `parts` times the lanes of `vf`, at run time.
    pub(super) fn lanes_of(&mut self, vf: Vf, parts: u32, ty: &Type) -> Val {
        let lanes = Val::int(i128::from(vf.lanes) * i128::from(parts), ty);
        if !vf.scalable {
            return lanes;
        }
        let vscale = self.vscale(ty);
        self.w().plain(Opcode::Mul, &vscale, &lanes)
    }

    pub(super) fn trip_count(&mut self) -> Lowering<Val> {
        let counter = [Symbol::VectorTripCount, Symbol::VfTimesUf]
            .into_iter()
            .find_map(|it| self.plan[self.plan.symbol(it)?].ty());
        let ty = counter.cloned().unwrap_or_else(|| self.source.widest_induction());
        match (self.plan.symbol(Symbol::TripCount), self.stated_trip_count) {
            (Some(count), _) => self.value(count, Some(&ty)),
            (None, Some(expr)) => self.expression(expr, &ty),
            (None, None) => Err(Skip::Unfinished("it has no trip count")),
        }
    }

    pub(super) fn symbol(&mut self, symbol: Symbol, ty: &Type) -> Lowering<Val> {
        let count = match symbol {
            Symbol::Vf => return Ok(self.lanes_of(self.vf, 1, ty)),
            Symbol::Uf => return Ok(Val::int(self.uf.into(), ty)),
            Symbol::VfTimesUf => return Ok(self.lanes_of(self.vf, self.uf, ty)),
            Symbol::TripCount | Symbol::BackedgeTakenCount | Symbol::VectorTripCount => self.trip_count()?,
        };
        let one = Val::int(1, &count.ty);
        let value = match symbol {
            Symbol::BackedgeTakenCount => self.w().plain(Opcode::Sub, &count, &one),
            Symbol::VectorTripCount => {
                let step = self.lanes_of(self.vf, self.uf, &count.ty);
                let fitting = match self.skeleton.remainder {
                    Remainder::Scalar => count,
                    Remainder::Required => self.w().plain(Opcode::Sub, &count, &one),
                    Remainder::Folded => {
                        let slack = self.w().plain(Opcode::Sub, &step, &one);
                        self.w().plain(Opcode::Add, &count, &slack)
                    }
                };
                let rest = self.w().plain(Opcode::URem, &fitting, &step);
                self.w().plain(Opcode::Sub, &fitting, &rest)
            }
            _ => count,
        };
        Ok(self.w().convert(&value, ty, false))
    }

    pub(super) fn expand(&mut self, id: RecipeId) -> Lowering<Val> {
        let Detail::Scev(expr) = &self.plan[id].detail else {
            return Err(Skip::Unsupported(
                "an `EXPAND SCEV` of an outer loop's counter, or of an unknown form, cannot be run".into(),
            ));
        };
        self.expression(expr, &self.result_type(id)?)
    }

    /// `ty` is for an expression of numbers alone.
    pub(super) fn expression(&mut self, expr: &Expr, ty: &Type) -> Lowering<Val> {
        let (operator, operands) = match expr {
            Expr::Number(number) => return Ok(Val::int(*number, ty)),
            Expr::VScale => return Ok(self.vscale(ty)),
            Expr::Symbol(symbol) => return self.symbol(*symbol, &Type::I64),
            // An assumption has the IR's own names, and a dump those of its time.
            Expr::LiveIn(name, Some(ty)) => {
                return Ok(self
                    .source
                    .prepared
                    .named(name)
                    .map_or_else(|| Val::scalar(name.clone(), ty), |value| self.source_value(value, ty)));
            }
            Expr::LiveIn(name, None) if name.starts_with('@') => return Ok(Val::scalar(name.clone(), &Type::Ptr(0))),
            Expr::LiveIn(name, None) => return self.named(name),
            Expr::Apply(operator, operands) => (operator, operands),
        };
        let type_of = |name: &str| self.names.type_of(self.plan, self.source, name);
        let data = operands.iter().skip(usize::from(*operator == Operator::Op(Opcode::Select)));
        let inner = match (operator, data.into_iter().find_map(|operand| operand.ty(&type_of))) {
            (Operator::PtrAdd, _) | (Operator::Cast(..) | Operator::Compare(_), None) => Type::I64,
            (_, known) => known.unwrap_or_else(|| ty.clone()),
        };
        let values: Vec<_> =
            operands.iter().map(|operand| self.expression(operand, &inner)).collect::<Lowering<_>>()?;
        let (writer, none) = (self.w(), Flags::empty());
        Ok(match (operator, &values[..]) {
            (Operator::Op(Opcode::Select), [condition, then, otherwise]) => writer.select(condition, then, otherwise),
            (Operator::Op(opcode), [a, b]) => writer.plain(*opcode, a, b),
            (Operator::Op(_), [a]) => writer.freeze(a),
            (Operator::Cast(opcode, to), [a]) => writer.cast(*opcode, none, a, to),
            (Operator::Compare(predicate), [a, b]) => writer.compare(*predicate, none, a, b),
            (Operator::PtrAdd, [base, bytes]) => writer.offset(none, base, bytes, 1),
            (Operator::Intrinsic(name), [first, ..]) => {
                writer.intrinsic(name, &[&first.ty], none, &values.iter().collect::<Vec<_>>(), &first.ty)
            }
            _ => return Err(Skip::Recipe("EXPAND SCEV".into())),
        })
    }

    pub(super) fn equal(&mut self, a: &Val, b: &Val) -> Val {
        self.w().compare(Predicate::Eq, Flags::empty(), a, b)
    }
}
