//! Loads, stores and their pointers. A lane that is off touches no memory.

use super::Lowerer;
use crate::ir::{Flags, Opcode, Type};
use crate::lower::lane_builder::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{Active, Detail, Distance, Form, Kind, Member, Recipe, RecipeId, Remainder, Traits, ValueId, View};

impl Lowerer<'_, '_> {
    fn size(&self, ty: &Type) -> Lowering<i64> {
        let size = self.source.module.layout.size(ty).and_then(|size| i64::try_from(size).ok());
        size.ok_or_else(|| Skip::Unsupported(format!("an access of type `{ty}` cannot be run")))
    }

    /// That of its instruction, or else the least that any of the loop's accesses of this type has.
    fn alignment(&self, id: RecipeId, ty: &Type) -> u64 {
        let function = self.source.function();
        let accesses = self.plan[id].origin.map_or_else(|| self.source.insts().collect(), |origin| vec![origin]);
        let alike =
            accesses.into_iter().map(|it| &function[it]).filter(|inst| inst.access().is_some_and(|(_, own)| own == ty));
        let natural = self.source.module.layout.alignment(ty).unwrap_or(1);
        let least = alike.map(|inst| inst.align.map_or(natural, |power| 1 << power)).min().unwrap_or(1);
        least.min(natural)
    }

    /// A stored literal has the type that the store's instruction stores.
    fn stored_type(&self, id: RecipeId, value: ValueId) -> Lowering<Type> {
        let function = self.source.function();
        let of_origin = || function[self.plan[id].origin?].access().map(|(_, ty)| ty.clone());
        let of_all_stores = || {
            let mut types = self
                .source
                .insts()
                .filter(|&it| function[it].opcode == Opcode::Store)
                .map(|it| &function[it].operands[0].ty);
            types.next().filter(|first| types.all(|other| other == *first)).cloned()
        };
        self.plan[value].ty().cloned().or_else(of_origin).or_else(of_all_stores).map_or_else(|| self.type_of(value), Ok)
    }

    fn member_type(&self, id: RecipeId, members: &[Member]) -> Lowering<Type> {
        members
            .iter()
            .find_map(|it| self.plan[it.value].ty().cloned())
            .map_or_else(|| self.stored_type(id, members[0].value), Ok)
    }

    /// The bytes from one lane's element to the next, for a vector pointer. `None` if no access takes the pointer.
    fn pointer_step(&self, id: RecipeId) -> Lowering<Option<i64>> {
        let plan = self.plan;
        let mut pointers = plan[id].results().to_vec();
        while let Some(pointer) = pointers.pop() {
            for user in plan[pointer].uses().iter().map(|used| used.recipe) {
                let (ty, factor) = match plan[user].view() {
                    View::Load { .. } => (self.result_type(user)?, 1),
                    View::Store { address, value, .. } if address == pointer => (self.stored_type(user, value)?, 1),
                    View::Interleave { factor, members, .. } => (self.member_type(user, &members)?, factor),
                    View::VectorPointer { .. } | View::VectorEndPointer { .. } => {
                        pointers.extend(plan[user].results());
                        continue;
                    }
                    _ => continue,
                };
                return Ok(Some(self.size(&ty)?.wrapping_mul(factor.into())));
            }
        }
        if let Detail::Element(element) = &plan[id].detail { self.size(element).map(Some) } else { Ok(None) }
    }

    fn pointer(&mut self, value: ValueId) -> Lowering<Val> {
        let pointer = self.value(value, Some(&Type::Ptr(0)))?;
        Ok(self.first_lane(&pointer))
    }

    pub(super) fn vector_pointer(
        &mut self,
        id: RecipeId,
        base: ValueId,
        stride: Option<ValueId>,
        distance: Distance,
    ) -> Lowering<Val> {
        let (base, ty, flags) = (self.pointer(base)?, self.source.index_type(), self.plan[id].flags);
        let Some(step) = self.pointer_step(id)? else {
            let is_unused = self.plan[id].result().is_none_or(|result| self.plan[result].uses().is_empty());
            return if distance == Distance::None || is_unused { Ok(base) } else { self.no_meaning(id) };
        };
        let mut elements = self.distance(distance, &ty)?;
        if let Some(stride) = stride {
            let stride = self.count(stride, &ty)?;
            elements = self.builder.plain(Opcode::Mul, &elements, &stride);
        }
        Ok(self.builder.offset(flags, &base, &elements, step))
    }

    pub(super) fn vector_end_pointer(
        &mut self,
        id: RecipeId,
        base: ValueId,
        lanes: Option<ValueId>,
        distance: Distance,
    ) -> Lowering<Val> {
        let (mut pointer, ty, flags) = (self.pointer(base)?, self.source.index_type(), self.plan[id].flags);
        let Some(step) = self.pointer_step(id)? else { return Ok(pointer) };
        let lanes = match lanes {
            Some(lanes) => self.count(lanes, &ty)?,
            None => self.lanes_of(self.vf, 1, &ty),
        };
        match distance {
            Distance::None => {}
            Distance::Elements(_) => {
                let (elements, element) = (self.distance(distance, &ty)?, &self.plan[id].detail);
                let step = if let Detail::Element(element) = element { self.size(element)? } else { step };
                return Ok(self.builder.offset(flags, &pointer, &elements, step));
            }
            Distance::Parts(part) => {
                let part = self.count(part, &ty)?;
                let back = self.builder.plain(Opcode::Sub, &Val::int(0, &ty), &part);
                let back = self.builder.plain(Opcode::Mul, &back, &lanes);
                pointer = self.builder.offset(flags, &pointer, &back, step);
            }
        }
        let to_lowest = self.builder.plain(Opcode::Sub, &Val::int(1, &ty), &lanes);
        Ok(self.builder.offset(flags, &pointer, &to_lowest, step))
    }

    /// The text does not say that an access is consecutive, but such a one takes a scalar that moves with the loop.
    fn is_consecutive(&self, access: &Recipe, address: ValueId) -> bool {
        let plan = self.plan;
        let repeats = |block| self.skeleton.header.is_some_and(|header| self.tree.dominates(header, block));
        let Some(definer) = plan.definer(address).filter(|_| access.form == Form::Widen) else {
            return access.form == Form::Widen && !repeats(access.block);
        };
        match definer.kind {
            Kind::VectorPointer | Kind::VectorEndPointer | Kind::ReverseVectorPointer => true,
            _ if repeats(access.block) && !repeats(definer.block) => false,
            Kind::PtrAdd | Kind::Op(Opcode::ExtractElement) => true,
            // Unrolling folds the first part's vector pointer away.
            _ => {
                definer.is_single_scalar()
                    || (definer.form == Form::Replicate && plan.users(address).any(|it| it.kind == Kind::VectorPointer))
            }
        }
    }

    /// One access of all lanes: consecutive from a scalar address, and else at each lane's own.
    fn transfer(&mut self, id: RecipeId, address: &Val, ty: &Type, stored: Option<&Val>, mask: Option<&Val>) -> Val {
        let (wide, align, none) = (self.wide_type(ty), self.alignment(id, ty), Flags::empty());
        let stored = stored.map(|value| self.widened(value));
        if mask.is_none() && !address.is_wide {
            return match stored {
                Some(value) => self.builder.store(&value, address, align),
                None => self.builder.load(&wide, true, address, align),
            };
        }
        let (mask, align) = (self.widened(mask.unwrap_or(&Val::truth(true))), Val::int(align.into(), &Type::I32));
        match stored {
            Some(value) => {
                let name = if address.is_wide { "masked.scatter" } else { "masked.store" };
                self.builder.intrinsic(
                    name,
                    &[&wide, &address.ty],
                    none,
                    &[&value, address, &align, &mask],
                    &Type::Void,
                )
            }
            None => {
                let name = if address.is_wide { "masked.gather" } else { "masked.load" };
                self.builder.intrinsic(
                    name,
                    &[&wide, &address.ty],
                    none,
                    &[address, &align, &mask, &Val::poison(&wide, true)],
                    &wide,
                )
            }
        }
    }

    fn access(
        &mut self,
        id: RecipeId,
        address: ValueId,
        ty: &Type,
        stored: Option<ValueId>,
        active: Active,
    ) -> Lowering<Val> {
        let recipe = &self.plan[id];
        let pointer = self.value(address, Some(&Type::Ptr(0)))?;
        let mut stored = stored.map(|value| self.value(value, Some(ty))).transpose()?;
        let varies = pointer.is_wide || stored.as_ref().is_some_and(|value| value.is_wide);
        let runs_once = recipe.is_single_scalar() || self.lane.is_some() || (recipe.form == Form::Emit && !varies);
        if runs_once && active == Active::ALL {
            let values: Vec<_> = stored.iter().chain([&pointer]).map(|value| self.first_lane(value)).collect();
            if recipe.flags.intersects(Flags::VOLATILE | Flags::ATOMIC) {
                return self.as_its_instruction(id, &values);
            }
            let align = self.alignment(id, ty);
            return Ok(match &values[..] {
                [value, pointer] => self.builder.store(value, pointer, align),
                _ => self.builder.load(ty, false, &values[0], align),
            });
        }
        if self.lane.is_some() || !ty.is_scalar() {
            return self.no_meaning(id);
        }
        let length = active.length.map(|length| self.count(length, &Type::I32)).transpose()?;
        let mut mask = self.mask(Active::ALL.mask(active.mask))?;
        if recipe.traits.contains(Traits::REVERSES_MASK) {
            mask = mask.map(|mask| self.reversed(&mask, length.as_ref()));
        }
        if let Some(below) = self.mask(Active::ALL.length(active.length))? {
            mask = Some(mask.map_or(below.clone(), |mask| self.masked(&below, &mask, &Val::truth(false))));
        }
        let reverses = recipe.traits.contains(Traits::REVERSES_DATA);
        if reverses {
            stored = stored.map(|value| self.reversed(&value, length.as_ref()));
        }
        let pointer =
            if self.is_consecutive(recipe, address) { self.first_lane(&pointer) } else { self.widened(&pointer) };
        let result = self.transfer(id, &pointer, ty, stored.as_ref(), mask.as_ref());
        Ok(if reverses { self.reversed(&result, length.as_ref()) } else { result })
    }

    pub(super) fn load(&mut self, id: RecipeId, address: ValueId, active: Active) -> Lowering<Val> {
        self.access(id, address, &self.result_type(id)?, None, active)
    }

    pub(super) fn store(&mut self, id: RecipeId, address: ValueId, value: ValueId, active: Active) -> Lowering<()> {
        self.access(id, address, &self.stored_type(id, value)?, Some(value), active).map(drop)
    }

    pub(super) fn strided(
        &mut self,
        id: RecipeId,
        start: ValueId,
        stride: ValueId,
        stored: Option<ValueId>,
        active: Active,
    ) -> Lowering<Val> {
        let ty = stored.map_or_else(|| self.result_type(id), |value| self.stored_type(id, value))?;
        let (start, stride, mask) = (self.pointer(start)?, self.step(stride, &Type::Ptr(0))?, self.mask(active)?);
        let (lanes, stride) = (self.step_vector(&stride.ty), self.widened(&stride));
        let bytes = self.builder.plain(Opcode::Mul, &lanes, &stride);
        let addresses = self.builder.offset(Flags::empty(), &start, &bytes, 1);
        let stored = stored.map(|value| self.value(value, Some(&ty))).transpose()?;
        Ok(self.transfer(id, &addresses, &ty, stored.as_ref(), mask.as_ref()))
    }

    /// Each member is an access of every `factor`th element.
    pub(super) fn group(
        &mut self,
        id: RecipeId,
        address: ValueId,
        factor: u32,
        members: &[Member],
        stores: bool,
        active: Active,
    ) -> Lowering<()> {
        let (start, index_type) = (self.pointer(address)?, self.source.index_type());
        let (element, mask) = (self.member_type(id, members)?, self.mask(active)?);
        let size = self.size(&element)?;
        let mut lanes = self.step_vector(&index_type);
        // A reversed group starts at its lowest address, where the last lane's members are.
        if self.plan.definer(address).is_some_and(|it| matches!(it.view(), View::VectorEndPointer { .. })) {
            let length = active.length.map(|length| self.count(length, &Type::I32)).transpose()?;
            lanes = self.reversed(&lanes, length.as_ref());
        }
        let firsts = self.builder.offset(Flags::empty(), &start, &lanes, size.wrapping_mul(factor.into()));
        let at = |lowerer: &mut Self, index: u32| {
            lowerer.builder.offset(Flags::empty(), &firsts, &Val::int(index.into(), &index_type), size)
        };
        for member in members {
            let (addresses, ty) = (at(self, member.index), self.plan[member.value].ty().unwrap_or(&element));
            let stored = stores.then(|| self.value(member.value, Some(ty))).transpose()?;
            let loaded = self.transfer(id, &addresses, ty, stored.as_ref(), mask.as_ref());
            self.values.extend((!stores).then_some((member.value, loaded)));
        }
        // The one wide load reads the gaps too, which is why a gap at the end needs a scalar iteration after it.
        if !stores && self.skeleton.remainder != Remainder::Folded && members.iter().all(|it| it.index + 1 < factor) {
            let addresses = at(self, factor - 1);
            self.transfer(id, &addresses, &element, None, mask.as_ref());
        }
        Ok(())
    }

    pub(super) fn histogram(
        &mut self,
        id: RecipeId,
        buckets: ValueId,
        amount: ValueId,
        subtracts: bool,
        mask: Option<ValueId>,
    ) -> Lowering<()> {
        let (ty, buckets) = (self.stored_type(id, amount)?, self.value(buckets, None)?);
        let (buckets, mut amount) = (self.widened(&buckets), self.count(amount, &ty)?);
        if subtracts {
            amount = self.builder.plain(Opcode::Sub, &Val::int(0, &ty), &amount);
        }
        let mask = self.mask(Active::ALL.mask(mask))?.unwrap_or(Val::truth(true));
        let mask = self.widened(&mask);
        self.builder.intrinsic(
            "experimental.vector.histogram.add",
            &[&buckets.ty, &ty],
            Flags::empty(),
            &[&buckets, &amount, &mask],
            &Type::Void,
        );
        Ok(())
    }
}
