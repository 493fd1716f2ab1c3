//! The ranges that IR states for parameters, loads and calls.

use super::Compiler;
use crate::code::{Action, IntOp, Scalar, Slot, Trap};
use crate::ir::{Attributes, Flags, Inst, Predicate, Value};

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
        let ranges = self.module.value_ranges(self.function, inst);
        if ranges.is_empty() {
            return lanes;
        }
        for index in first_op..self.code.ops.len() {
            if self.code.ops[index].action == Action::Load {
                self.code.load_ranges.insert(index as u32, ranges.clone());
            }
        }
        let is_defined = self.module.is_never_undefined(self.function, inst);
        lanes.into_iter().map(|lane| self.restrict(lane, &ranges, is_defined)).collect()
    }

    /// A value outside all its ranges is poison, which `noundef` makes undefined behaviour.
    fn restrict(&mut self, lane: Slot, ranges: &[(i128, i128)], is_defined: bool) -> Slot {
        let mut is_inside = self.truth(false);
        for &(low, high) in ranges {
            let (start, length) = (self.number(low, lane.ty), self.number(high.wrapping_sub(low), lane.ty));
            let distance = self.int(IntOp::Sub, lane, start);
            let hits = self.compare(Predicate::Ult, distance, length);
            is_inside = self.int(IntOp::Or, is_inside, hits);
        }
        if is_defined && self.settings.enforces_noundef {
            self.emit(Action::Require(Trap::OutOfRange), Scalar::BOOL, Flags::empty(), &[is_inside]);
            return lane;
        }
        let always = self.truth(true);
        let is_outside = self.int(IntOp::Xor, is_inside, always);
        self.poison_if(lane, is_outside)
    }
}
