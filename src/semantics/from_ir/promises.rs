//! What IR promises of a value: of a parameter, an argument, a result, what is loaded, and what is assumed.

use std::fmt;

use super::{Compiled, Compiler, Lanes, NotModelled};
use crate::ir::{
    AttributeList, Attributes, Family, Field, Flags, Inst, Operand, Parameter, Pointee, Predicate, Treatment, Type,
    Value,
};
use crate::semantics::{Action, FloatOp, IntOp, Scalar, Slot, Trap};

/// Half-open and wrapping.
type Interval = (i128, i128);

/// A value that breaks one of the first four is poison. To break one of the others is undefined behaviour.
#[derive(Clone, Default, PartialEq)]
struct Restrictions {
    /// It lies in one interval of each list.
    ranges: Vec<Vec<Interval>>,
    is_non_null: bool,
    /// As a power of two.
    align: u8,
    excluded_classes: u16,
    is_defined: bool,
    bytes: u64,
    bytes_unless_null: u64,
}

impl Restrictions {
    fn add(&mut self, attributes: Attributes, pointee: &Pointee, range: Option<&Interval>, excluded_classes: u16) {
        self.ranges.extend(range.map(|&range| vec![range]).filter(|range| !self.ranges.contains(range)));
        self.is_non_null |= attributes.contains(Attributes::NON_NULL);
        self.is_defined |= attributes.contains(Attributes::NO_UNDEF);
        self.align = self.align.max(pointee.align);
        self.excluded_classes |= excluded_classes;
        self.bytes = self.bytes.max(pointee.bytes);
        self.bytes_unless_null = self.bytes_unless_null.max(pointee.bytes_unless_null);
    }

    fn add_list(&mut self, list: &AttributeList) {
        self.add(list.direct, &list.pointee, list.range.as_deref(), list.excluded_classes);
    }

    fn add_parameter(&mut self, it: &Parameter) {
        self.add(it.attributes, &it.pointee, it.range.as_deref(), it.excluded_classes);
    }

    /// Whether all that it says can be said of such a scalar.
    fn suits(&self, ty: Scalar) -> bool {
        let is_of_pointer = self.is_non_null || self.align > 0 || self.bytes > 0 || self.bytes_unless_null > 0;
        (self.ranges.is_empty() || matches!(ty, Scalar::Int(_)))
            && (self.excluded_classes == 0 || matches!(ty, Scalar::Float(_)))
            && (!is_of_pointer || ty.is_pointer())
    }
}

/// All but `noundef`, which suits any type.
impl fmt::Display for Restrictions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = [
            ("nonnull", self.is_non_null.into()),
            ("align", (1 << self.align) & !1),
            ("nofpclass", self.excluded_classes.into()),
            ("dereferenceable", self.bytes),
            ("dereferenceable_or_null", self.bytes_unless_null),
        ];
        self.ranges.iter().try_for_each(|range| write!(f, "range{range:?} "))?;
        numbers.iter().filter(|it| it.1 != 0).try_for_each(|(name, number)| write!(f, "{name}({number}) "))
    }
}

impl Compiler<'_> {
    pub(super) fn restrict_parameters(&mut self) {
        for (parameter, index) in self.function.parameters.iter().zip(0..) {
            let Some(lanes) = self.values.get(&Value::Argument(index)).cloned() else { continue };
            let mut restrictions = Restrictions::default();
            restrictions.add_parameter(parameter);
            restrictions.bytes = self.module.dereferenceable(&parameter.pointee);
            let lanes = self.restrict(lanes, &parameter.ty, &restrictions, None);
            self.values.insert(Value::Argument(index), lanes);
        }
    }

    pub(super) fn returned(&mut self, value: &Operand) -> Compiled<Lanes> {
        let (lanes, mut restrictions) = (self.operand(value)?, Restrictions::default());
        restrictions.add_list(&self.function.attributes);
        Ok(self.restrict(lanes, &value.ty, &restrictions, None))
    }

    /// What an attachment says of a result. `None` if it says something else.
    fn add_attachment(&self, to: &mut Restrictions, kind: &str, field: &Field) -> Option<()> {
        let number = || u64::try_from(self.module.node(field)?.at(0).int()?).ok();
        match kind {
            "range" => to.ranges.push(self.module.node(field)?.intervals()?),
            "nonnull" => to.is_non_null = true,
            "noundef" => to.is_defined = true,
            "align" => to.align = to.align.max(number()?.trailing_zeros().min(32) as u8),
            "nofpclass" => to.excluded_classes |= u16::try_from(number()?).ok()?,
            "dereferenceable" => to.bytes = to.bytes.max(number()?),
            "dereferenceable_or_null" => to.bytes_unless_null = to.bytes_unless_null.max(number()?),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn is_restriction(&self, kind: &str, field: &Field) -> bool {
        self.add_attachment(&mut Restrictions::default(), kind, field).is_some()
    }

    /// The ops of `inst` are those from `first_op` on.
    pub(super) fn restrict_result(&mut self, inst: &Inst, lanes: Lanes, first_op: usize) -> Lanes {
        let mut restrictions = Restrictions::default();
        for (kind, field) in self.function.attachments(inst) {
            self.add_attachment(&mut restrictions, kind, &field);
        }
        if let Some(range) = restrictions.ranges.first() {
            let loads = (first_op..self.code.ops.len()).filter(|&index| self.code.ops[index].action == Action::Load);
            self.code.load_ranges.extend(loads.map(|index| (index as u32, range.clone())));
        }
        let of_callee = self.declaration(inst).map(|callee| &callee.attributes);
        inst.call().map(|call| &call.attributes).into_iter().chain(of_callee).for_each(|it| restrictions.add_list(it));
        // An `invoke` that unwinds has no result.
        let has_result = self.successor.map(|successor| {
            let first = self.number(0, successor.ty);
            self.compare(Predicate::Eq, successor, first)
        });
        self.restrict(lanes, &inst.ty, &restrictions, has_result)
    }

    /// The argument at `index` of a call's operands, held to what the call and its callee say of it.
    pub(super) fn argument(&mut self, call: &Inst, index: usize) -> Compiled<Lanes> {
        let (operand, mut restrictions) = (&call.operands[index], Restrictions::default());
        if let Some(list) = call.argument_attributes(index) {
            restrictions.add_list(list);
            restrictions.bytes = self.module.dereferenceable(&list.pointee);
        }
        if let Some(parameter) = self.declaration(call).and_then(|callee| callee.parameters.get(index - 1)) {
            restrictions.add_parameter(parameter);
        }
        if self.masked_address(call) == Some(index) && !restrictions.is_defined {
            restrictions.align = 0;
        }
        let lanes = self.operand(operand)?;
        Ok(self.restrict(lanes, &operand.ty, &restrictions, None))
    }

    /// The operand bundles of an `llvm.assume`.
    pub(super) fn assume_bundles(&mut self, inst: &Inst) -> Compiled<()> {
        for (tag, operands) in inst.call().into_iter().flat_map(|call| &call.bundles) {
            let operands = &inst.operands[operands.clone()];
            if Family::Assumption.treatment(tag) == Treatment::Hint
                || self.attempt(|compiler| compiler.assume_bundle(tag, operands))?.is_some()
            {
                continue;
            }
            let arguments = operands.iter().filter(|it| it.ty != Type::Metadata).map(|it| self.operand(it));
            let arguments = arguments.collect::<Compiled<Vec<_>>>()?.concat();
            self.keep_always(format!("the assumption {tag}"), arguments);
            if let Some(kept) = self.code.calls.last_mut() {
                kept.effects.separates = tag == "separate_storage";
            }
        }
        Ok(())
    }

    fn assume_bundle(&mut self, tag: &str, operands: &[Operand]) -> Compiled<()> {
        let (value, rest) = operands.split_first().filter(|it| self.is_modelled(&it.0.ty)).ok_or(NotModelled)?;
        let (mut lanes, mut restrictions) =
            (self.operand(value)?, Restrictions { is_defined: true, ..Default::default() });
        match (tag, rest) {
            ("noundef", []) => {}
            ("nonnull", []) => restrictions.is_non_null = true,
            ("dereferenceable" | "dereferenceable_or_null", [bytes]) => {
                let (pointer, bytes) = (self.scalar(value)?, self.scalar(bytes)?);
                let always = self.truth(true);
                let guard = if tag == "dereferenceable" { always } else { self.is_not_null(pointer) };
                self.dereferenceable(pointer, bytes, guard);
                return Ok(());
            }
            ("align", [alignment, excess @ ..]) if excess.len() < 2 => {
                let bytes = Some(self.constant_number(alignment)?).filter(|it| it.is_power_of_two() && *it <= 1 << 32);
                restrictions.align = bytes.ok_or(NotModelled)?.trailing_zeros() as u8;
                if let [excess] = excess {
                    let (pointer, excess) = (self.scalar(value)?, self.scalar(excess)?);
                    lanes = vec![self.offset(pointer, excess, -1, Flags::empty())];
                }
            }
            _ => return Err(NotModelled),
        }
        self.restrict(lanes, &value.ty, &restrictions, None);
        Ok(())
    }

    fn dereferenceable(&mut self, pointer: Slot, bytes: Slot, guard: Slot) {
        let bytes = self.resize(bytes, Scalar::Int(pointer.ty.bits()), false);
        self.emit(Action::Dereferenceable { lasts: false }, pointer.ty, Flags::empty(), &[pointer, bytes, guard]);
    }

    fn is_not_null(&mut self, pointer: Slot) -> Slot {
        let null = self.number(0, pointer.ty);
        self.compare(Predicate::Ne, pointer, null)
    }

    pub(super) fn is_aligned(&mut self, pointer: Slot, align: u8) -> Slot {
        let address = self.address_of(pointer, false);
        let (mask, zero) = (self.number((1 << align) - 1, address.ty), self.number(0, address.ty));
        let low_bits = self.int(IntOp::And, address, mask);
        self.compare(Predicate::Eq, low_bits, zero)
    }

    /// Nothing is undefined unless `guard`, if there is one, holds.
    fn restrict(&mut self, mut lanes: Lanes, ty: &Type, restrictions: &Restrictions, guard: Option<Slot>) -> Lanes {
        if *restrictions == Restrictions::default() {
            return lanes;
        }
        let guard = guard.unwrap_or(self.truth(true));
        let only_defined = Restrictions { is_defined: restrictions.is_defined, ..Default::default() };
        let is_modelled = self.is_modelled(ty) && lanes.iter().all(|lane| restrictions.suits(lane.ty));
        if !is_modelled && *restrictions != only_defined {
            let promise = format!("{restrictions}on a {ty}");
            self.keep(&super::kept::annotation(promise.clone()), lanes.clone(), guard);
            if !restrictions.is_defined {
                lanes = lanes.into_iter().map(|lane| self.poison_if_broken(&promise, lane)).collect();
            }
        }
        let restrictions = if is_modelled { restrictions } else { &only_defined };
        lanes.into_iter().map(|lane| self.restrict_lane(lane, restrictions, guard)).collect()
    }

    fn restrict_lane(&mut self, lane: Slot, restrictions: &Restrictions, guard: Slot) -> Slot {
        let (conditions, always) = (self.conditions(lane, restrictions), self.truth(true));
        let holds = conditions.into_iter().reduce(|all, one| self.int(IntOp::And, all, one));
        if !restrictions.is_defined && restrictions.bytes == 0 && restrictions.bytes_unless_null == 0 {
            return holds.map_or(lane, |holds| self.poison_unless(lane, holds));
        }
        let holds = holds.unwrap_or_else(|| self.compare(Predicate::Eq, lane, lane));
        let holds = self.select(guard, holds, always);
        if holds != always {
            self.emit(Action::Require(Trap::OutOfRange), Scalar::BOOL, Flags::empty(), &[holds]);
        }
        let size = Scalar::Int(lane.ty.bits());
        if restrictions.bytes > 0 {
            let bytes = self.number(restrictions.bytes.into(), size);
            self.dereferenceable(lane, bytes, guard);
        }
        if restrictions.bytes_unless_null > restrictions.bytes {
            let (bytes, never) = (self.number(restrictions.bytes_unless_null.into(), size), self.truth(false));
            let is_not_null = self.is_not_null(lane);
            let guard = self.select(guard, is_not_null, never);
            self.dereferenceable(lane, bytes, guard);
        }
        lane
    }

    /// What must hold for the lane not to be poison.
    fn conditions(&mut self, lane: Slot, restrictions: &Restrictions) -> Vec<Slot> {
        let mut conditions = Vec::new();
        for intervals in &restrictions.ranges {
            let hits: Vec<_> = intervals.iter().map(|&interval| self.lies_in(lane, interval)).collect();
            conditions.extend(hits.into_iter().reduce(|any, one| self.int(IntOp::Or, any, one)));
        }
        if restrictions.is_non_null {
            conditions.push(self.is_not_null(lane));
        }
        if restrictions.align > 0 {
            conditions.push(self.is_aligned(lane, restrictions.align));
        }
        if let (Scalar::Float(format), 1..) = (lane.ty, restrictions.excluded_classes) {
            let op = FloatOp::Class(!restrictions.excluded_classes & 0x3ff);
            conditions.push(self.emit(Action::Float { op, format }, Scalar::BOOL, Flags::empty(), &[lane]));
        }
        conditions
    }

    fn lies_in(&mut self, lane: Slot, (low, high): Interval) -> Slot {
        let (start, length) = (self.number(low, lane.ty), self.number(high.wrapping_sub(low), lane.ty));
        let distance = self.int(IntOp::Sub, lane, start);
        self.compare(Predicate::Ult, distance, length)
    }
}

/// Whether the attributes make some numbers poison.
pub(super) fn restricts(list: &AttributeList) -> bool {
    list.range.is_some() || list.excluded_classes != 0
}
