//! Operands: live-ins, symbols, expressions and wrapped instructions, as scalars or as vectors.

use super::Lowerer;
use crate::build::{Local, Meaning, Reference};
use crate::diagnostic::excerpt;
use crate::ir::{Flags, LoneConstant, LoneInst, LoneOperand, Opcode, Predicate, Type, Value, intrinsic};
use crate::lower::lane_builder::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{Definition, Detail, Expr, Operator, RecipeId, Remainder, Symbol, Types, ValueId, Vf};

impl Lowerer<'_, '_> {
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
        match self.references.of_value(value).filter(|_| plan[value].definition == Definition::LiveIn) {
            Some(Reference::Local(local)) => return self.local(local),
            Some(Reference::Constant(constant)) => {
                return self.literal(constant, ty, || self.describe(value));
            }
            None => {}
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
        Ok(self.builder.convert(&count, ty, count.as_int().is_some()))
    }

    /// In a replicate region, that is the present lane.
    pub(super) fn first_lane(&mut self, value: &Val) -> Val {
        let lane = self.lane.clone().unwrap_or_else(|| Val::int(0, &Type::I32));
        self.builder.extract(value, &lane)
    }

    pub(super) fn wide_type(&self, lane: &Type) -> Type {
        Type::vector(self.vf.lanes.into(), self.vf.scalable, lane.clone())
    }

    pub(super) fn widened(&mut self, value: &Val) -> Val {
        let ty = self.wide_type(&value.ty);
        if value.is_wide { value.clone() } else { self.builder.splat(value, &ty) }
    }

    /// All as scalars if the recipe runs for one lane or none varies, and else all as vectors.
    pub(super) fn shaped(&mut self, id: RecipeId, values: Vec<Val>) -> Vec<Val> {
        if self.plan[id].is_single_scalar() || self.lane.is_some() {
            return values.iter().map(|value| self.first_lane(value)).collect();
        }
        let Some(wide) = values.iter().find(|value| value.is_wide).map(|value| value.ty.clone()) else { return values };
        values
            .into_iter()
            .map(
                |value| {
                    if value.is_wide { value } else { self.builder.splat(&value, &wide.with_lane(value.ty.clone())) }
                },
            )
            .collect()
    }

    /// A value from before the loop. A scalar constant is taken by its content, so that it can be folded and splatted.
    pub(super) fn source_value(&self, value: Value, ty: &Type) -> Val {
        match self.source.function().constant(value) {
            Some(constant) if ty.is_scalar() => Val::constant(constant.clone(), ty),
            _ => Val::scalar(value, ty),
        }
    }

    fn literal(&self, constant: &LoneConstant, ty: Option<&Type>, describe: impl Fn() -> String) -> Lowering<Val> {
        let ty = match (constant, ty) {
            (LoneConstant::Address(_), Some(ty)) if ty.lane().is_ptr() => ty.clone(),
            (LoneConstant::Address(_), _) => Type::Ptr(0),
            (_, Some(ty)) => ty.clone(),
            (LoneConstant::Truth(_), None) => Type::BOOL,
            // A number that nothing gives a type is a count or an index.
            (LoneConstant::Int(_), None) => self.source.index_type(),
            (_, None) => return Err(Skip::UnknownType(describe())),
        };
        match constant.in_type(&ty) {
            Some(constant) => Ok(Val::constant(constant, &ty)),
            None => Err(Skip::IllTyped(format!("`{}` is no `{ty}`", describe()))),
        }
    }

    pub(super) fn local(&mut self, local: &Local) -> Lowering<Val> {
        let own = match local.meaning {
            Some(Meaning::Wrapped(id)) => self.wrapped.get(&id),
            _ => None,
        };
        if let Some(made) = own.or_else(|| self.handover.as_ref()?.made.get(&local.in_main?)) {
            return made.clone();
        }
        let function = self.source.function();
        match local.meaning {
            Some(Meaning::Source(value)) if !self.source.defines(value) && self.source.is_available(value) => {
                Ok(self.source_value(value, function.type_of(value)))
            }
            Some(Meaning::Address(pointer)) if self.source.is_available(pointer) => {
                let (pointer, ty) = (self.source_value(pointer, function.type_of(pointer)), self.source.index_type());
                Ok(self.builder.cast(Opcode::PtrToInt, Flags::empty(), &pointer, &ty))
            }
            Some(Meaning::Frozen(value)) if self.source.is_available(value) => {
                let value = self.source_value(value, function.type_of(value));
                Ok(self.builder.freeze(&value))
            }
            _ => self.left_by_main().ok_or_else(|| Skip::UnknownValue(excerpt(&local.name).into())),
        }
    }

    /// Only what LLVM has added is written: the rest has run before the plan does.
    pub(super) fn wrapped_instruction(&mut self, id: RecipeId) -> Lowering<()> {
        if let Some(made) = self.plan[id].wrapped().filter(|_| self.references.is_added(self.source, self.plan, id)) {
            let result = self.added_instruction(made);
            self.wrapped.insert(id, result);
        }
        Ok(())
    }

    fn added_instruction(&mut self, made: &LoneInst) -> Lowering<Val> {
        let is_intrinsic = made.inst.opcode == Opcode::Call && made.callee().and_then(intrinsic::base_name).is_some();
        if made.has_annotations || !(made.inst.opcode.is_pure() || is_intrinsic) {
            return Err(Skip::UnknownValue(excerpt(&made.name).into()));
        }
        let mut values = Vec::new();
        for (listed, operand) in made.operands.iter().zip(&made.inst.operands) {
            values.push(match listed {
                LoneOperand::Local(name) => self.local(&self.references.local(self.source, name))?,
                LoneOperand::Constant(constant) => Val::constant(constant.clone(), &operand.ty),
            });
        }
        Ok(self.builder.copy(&made.inst, &values))
    }

    pub(super) fn vscale(&mut self, ty: &Type) -> Val {
        self.builder.intrinsic("vscale", &[ty], Flags::empty(), &[], ty)
    }

    /// `parts` times the lanes of `vf`, at run time.
    pub(super) fn lanes_of(&mut self, vf: Vf, parts: u32, ty: &Type) -> Val {
        let lanes = Val::int(i128::from(vf.lanes) * i128::from(parts), ty);
        if !vf.scalable {
            return lanes;
        }
        let vscale = self.vscale(ty);
        self.builder.plain(Opcode::Mul, &vscale, &lanes)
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
            Symbol::BackedgeTakenCount => self.builder.plain(Opcode::Sub, &count, &one),
            Symbol::VectorTripCount => {
                let step = self.lanes_of(self.vf, self.uf, &count.ty);
                let fitting = match self.skeleton.remainder {
                    Remainder::Scalar => count,
                    Remainder::Required => self.builder.plain(Opcode::Sub, &count, &one),
                    Remainder::Folded => {
                        let slack = self.builder.plain(Opcode::Sub, &step, &one);
                        self.builder.plain(Opcode::Add, &count, &slack)
                    }
                };
                let rest = self.builder.plain(Opcode::URem, &fitting, &step);
                self.builder.plain(Opcode::Sub, &fitting, &rest)
            }
            _ => count,
        };
        Ok(self.builder.convert(&value, ty, false))
    }

    pub(super) fn expand(&mut self, id: RecipeId) -> Lowering<Val> {
        let Detail::Scev(expr) = &self.plan[id].detail else {
            return Err(Skip::Unsupported(
                "an `EXPAND SCEV` of an outer loop's counter, or of an unknown form, cannot be run".into(),
            ));
        };
        self.expression(expr, &self.result_type(id)?)
    }

    fn leaf(&mut self, text: &str, stated: Option<&Type>) -> Lowering<Val> {
        match self.references.of_leaf(self.source, text, stated) {
            Some(Reference::Local(local)) => self.local(&local),
            Some(Reference::Constant(constant)) => self.literal(&constant, stated, || excerpt(text).into()),
            None => Err(Skip::UnknownValue(excerpt(text).into())),
        }
    }

    /// `ty` is for an expression of numbers alone.
    pub(super) fn expression(&mut self, expr: &Expr, ty: &Type) -> Lowering<Val> {
        let (operator, operands) = match expr {
            Expr::Number(number) => return Ok(Val::int(*number, ty)),
            Expr::VScale => return Ok(self.vscale(ty)),
            Expr::Symbol(symbol) => return self.symbol(*symbol, &Type::I64),
            Expr::LiveIn(text, stated) => return self.leaf(text, stated.as_ref()),
            Expr::Apply(operator, operands) => (operator, operands),
        };
        let type_of = |name: &str| self.references.type_of_leaf(self.source, self.plan, name);
        let data = operands.iter().skip(usize::from(*operator == Operator::Op(Opcode::Select)));
        let inner = match (operator, data.into_iter().find_map(|operand| operand.ty(&type_of))) {
            (Operator::PtrAdd, _) | (Operator::Cast(..) | Operator::Compare(_), None) => Type::I64,
            (_, known) => known.unwrap_or_else(|| ty.clone()),
        };
        let values: Vec<_> =
            operands.iter().map(|operand| self.expression(operand, &inner)).collect::<Lowering<_>>()?;
        let (builder, none) = (&mut *self.builder, Flags::empty());
        Ok(match (operator, &values[..]) {
            (Operator::Op(Opcode::Select), [condition, then, otherwise]) => builder.select(condition, then, otherwise),
            (Operator::Op(opcode), [a, b]) => builder.plain(*opcode, a, b),
            (Operator::Op(_), [a]) => builder.freeze(a),
            (Operator::Cast(opcode, to), [a]) => builder.cast(*opcode, none, a, to),
            (Operator::Compare(predicate), [a, b]) => builder.compare(*predicate, none, a, b),
            (Operator::PtrAdd, [base, bytes]) => builder.offset(none, base, bytes, 1),
            (Operator::Intrinsic(name), [first, ..]) => {
                builder.intrinsic(name, &[&first.ty], none, &values.iter().collect::<Vec<_>>(), &first.ty)
            }
            _ => return Err(Skip::Recipe("EXPAND SCEV".into())),
        })
    }

    pub(super) fn equal(&mut self, a: &Val, b: &Val) -> Val {
        self.builder.compare(Predicate::Eq, Flags::empty(), a, b)
    }
}
