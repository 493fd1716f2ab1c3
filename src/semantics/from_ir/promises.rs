//! What IR promises of parameters, loads and calls: ranges, alignment and the bytes behind a pointer.

use super::{Compiled, Compiler, Lanes};
use crate::ir::{Attributes, Flags, Inst, Opcode, Predicate, Type, Value};
use crate::semantics::{Action, IntOp, Scalar, Slot, Trap};

impl Compiler<'_> {
    pub(super) fn restrict_parameters(&mut self) {
        for (parameter, index) in self.function.parameters.iter().zip(0..) {
            if let (Some(range), Some(lanes)) = (&parameter.range, self.values.get(&Value::Argument(index)).cloned()) {
                let is_defined = parameter.attributes.contains(Attributes::NO_UNDEF);
                let lanes = lanes.into_iter().map(|lane| self.restrict(lane, &[**range], is_defined)).collect();
                self.values.insert(Value::Argument(index), lanes);
            }
        }
    }

    /// The ops of `inst` are those from `first_op` on.
    pub(super) fn restrict_result(&mut self, inst: &Inst, lanes: Vec<Slot>, first_op: usize) -> Vec<Slot> {
        if let (true, &[pointer]) = (inst.ty.is_ptr() && inst.opcode != Opcode::Alloca, &lanes[..]) {
            let bytes = self.module.dereferenceable_unless_null(&self.module.pointee(self.function, inst));
            if bytes > 0 {
                let bytes = self.number(bytes.into(), Scalar::Int(pointer.ty.bits()));
                self.end_of(pointer, bytes);
            }
        }
        let ranges = self.module.value_ranges(self.function, inst);
        let is_defined = self.module.is_never_undefined(self.function, inst);
        if ranges.is_empty() {
            return lanes.into_iter().map(|lane| self.restrict(lane, &[], is_defined)).collect();
        }
        for index in first_op..self.code.ops.len() {
            if self.code.ops[index].action == Action::Load {
                self.code.load_ranges.insert(index as u32, ranges.clone());
            }
        }
        lanes.into_iter().map(|lane| self.restrict(lane, &ranges, is_defined)).collect()
    }

    /// The arguments of a call that are data, each held to its `range` and `noundef`.
    pub(super) fn arguments(&mut self, call: &Inst) -> Compiled<Vec<Lanes>> {
        let mut all = Vec::new();
        for (argument, index) in call.arguments().iter().zip(1..).filter(|(it, _)| it.ty != Type::Metadata) {
            let mut lanes = self.operand(argument)?;
            if let Some(attributes) = call.argument_attributes(index) {
                let ranges = Vec::from_iter(attributes.range.as_deref().copied());
                let is_defined = attributes.direct.contains(Attributes::NO_UNDEF);
                lanes = lanes.into_iter().map(|lane| self.restrict(lane, &ranges, is_defined)).collect();
            }
            all.push(lanes);
        }
        Ok(all)
    }

    /// A pointer to the end of such bytes is in bounds, which is what tells memory that they are there.
    fn end_of(&mut self, pointer: Slot, bytes: Slot) -> Slot {
        self.offset(pointer, bytes, 1, Flags::INBOUNDS | Flags::NUW)
    }

    /// The operand bundles of an `llvm.assume`.
    pub(super) fn assume_bundles(&mut self, inst: &Inst) -> Compiled<()> {
        for (tag, operands) in inst.call().into_iter().flat_map(|call| &call.bundles) {
            let holds = match (tag.as_str(), &inst.operands[operands.clone()]) {
                ("dereferenceable", [pointer, bytes]) => {
                    let (pointer, bytes) = (self.scalar(pointer)?, self.scalar(bytes)?);
                    let end = self.end_of(pointer, bytes);
                    self.compare(Predicate::Uge, end, pointer)
                }
                ("align", [pointer, alignment, excess @ ..]) => {
                    let mut pointer = self.scalar(pointer)?;
                    // LLVM makes nothing of an alignment that is not a constant.
                    let Ok(alignment) = self.constant_number(alignment) else { continue };
                    if let [excess] = excess {
                        let excess = self.scalar(excess)?;
                        pointer = self.offset(pointer, excess, -1, Flags::empty());
                    }
                    let pointer = self.address_of(pointer, false);
                    let mask = self.number(alignment.saturating_sub(1) as i128, pointer.ty);
                    let (low_bits, zero) = (self.int(IntOp::And, pointer, mask), self.number(0, pointer.ty));
                    self.compare(Predicate::Eq, low_bits, zero)
                }
                _ => continue,
            };
            self.emit(Action::Require(Trap::Assumption), Scalar::BOOL, Flags::empty(), &[holds]);
        }
        Ok(())
    }

    /// A value outside all its ranges, if it has any, is poison, which `noundef` makes undefined behaviour.
    fn restrict(&mut self, lane: Slot, ranges: &[(i128, i128)], is_defined: bool) -> Slot {
        if ranges.is_empty() {
            if is_defined && self.bits_of(lane).is_none() {
                let is_itself = self.compare(Predicate::Eq, lane, lane);
                self.emit(Action::Require(Trap::OutOfRange), Scalar::BOOL, Flags::empty(), &[is_itself]);
            }
            return lane;
        }
        let mut is_inside = self.truth(false);
        for &(low, high) in ranges {
            let (start, length) = (self.number(low, lane.ty), self.number(high.wrapping_sub(low), lane.ty));
            let distance = self.int(IntOp::Sub, lane, start);
            let hits = self.compare(Predicate::Ult, distance, length);
            is_inside = self.int(IntOp::Or, is_inside, hits);
        }
        if is_defined {
            self.emit(Action::Require(Trap::OutOfRange), Scalar::BOOL, Flags::empty(), &[is_inside]);
            return lane;
        }
        let always = self.truth(true);
        let is_outside = self.int(IntOp::Xor, is_inside, always);
        self.poison_if(lane, is_outside)
    }
}
