//! What a call may do, by its attributes, those of its callee, and what is known of intrinsics.

use super::{Compiler, Lanes};
use crate::ir::{Attributes, Constant, Function, Inst, Memory, ModRef, Type, intrinsic};
use crate::semantics::Effects;

/// An operand of a call, with what is said of it as an argument.
pub(super) struct Passed<'p> {
    pub ty: &'p Type,
    pub lanes: &'p Lanes,
    pub attributes: Attributes,
}

impl Compiler<'_> {
    /// `operands` are those that the call gets, each with its index.
    pub(super) fn call_effects(&self, inst: &Inst, operands: &[(usize, Lanes)]) -> Effects {
        let (module, callee) = (self.module, self.function.callee(inst));
        let Some(call) = inst.call() else { return Effects::unknown(&[]) };
        let name = callee.and_then(intrinsic::base_name);
        if let Some((name, memory)) = name.and_then(|name| Some((name, intrinsic::memory(name)?))) {
            let passed = operands.iter().map(|(index, lanes)| {
                let keeps_nothing = intrinsic::only_accesses(name, index - 1);
                let attributes = if keeps_nothing { Attributes::NO_CAPTURE } else { Attributes::NO_MEMORY };
                Passed { ty: &inst.operands[*index].ty, lanes, attributes }
            });
            let promised = Attributes::NO_UNWIND | Attributes::WILL_RETURN | Attributes::NO_SYNC;
            // It may be a volatile copy, or an assumption.
            let hidden = memory.arguments.writes || inst.ty == Type::Void;
            // The program may end at a volatile store. The last argument of `memcpy` and its like says so.
            let last = inst.arguments().last().filter(|it| it.ty == Type::Int(1) && memory.arguments.writes);
            let is_volatile = last.and_then(|it| self.function.constant(it.value)?.as_int()).is_some_and(|it| it != 0);
            return Effects { hidden, returns: !is_volatile, ..self.effects(promised, memory, passed) };
        }
        let declared = callee.and_then(|name| module.declared(name));
        let mut attributes = module.call_attributes(self.function, inst);
        let mut memory =
            module.memory(&call.attributes) & declared.map_or(Memory::ALL, |it| module.memory(&it.attributes));
        if !call.bundles.is_empty() {
            memory = Memory::ALL;
            attributes -= Attributes::SPECULATABLE;
        }
        let passed = operands.iter().map(|(index, lanes)| {
            let of_call = inst.argument_attributes(*index).map(|it| it.direct).unwrap_or_default();
            let is_argument = call.arguments.contains(index);
            let parameter = declared.filter(|_| is_argument).and_then(|it| it.parameters.get(index - 1));
            let attributes = of_call | parameter.map(|it| it.attributes).unwrap_or_default();
            Passed { ty: &inst.operands[*index].ty, lanes, attributes }
        });
        let mut effects = self.effects(attributes, memory, passed);
        // Assembly may have side effects that no attribute tells of.
        effects.hidden |= matches!(self.function.constant(inst.operands[0].value), Some(Constant::Other(_)));
        effects.pops_stack = name == Some("stackrestore");
        effects
    }

    /// Of a call to `callee` that has no attributes of its own.
    pub(super) fn declared_effects(&self, callee: &Function, arguments: &[Lanes]) -> Effects {
        let passed = callee.parameters.iter().zip(arguments);
        let passed = passed.map(|(it, lanes)| Passed { ty: &it.ty, lanes, attributes: it.attributes });
        self.effects(self.module.attributes(&callee.attributes), self.module.memory(&callee.attributes), passed)
    }

    fn effects<'p>(&self, attributes: Attributes, memory: Memory, passed: impl Iterator<Item = Passed<'p>>) -> Effects {
        let takes_turns =
            Attributes::CONVERGENT | Attributes::RETURNS_TWICE | Attributes::STRICT_FP | Attributes::NO_ALIAS;
        let may_synchronize = memory.anywhere().writes && !attributes.contains(Attributes::NO_SYNC);
        let mut effects = Effects {
            through_arguments: Vec::new(),
            captures: Vec::new(),
            other: memory.other,
            hidden: memory.hidden != ModRef::NONE || may_synchronize || attributes.intersects(takes_turns),
            returns: attributes.contains(Attributes::NO_UNWIND | Attributes::WILL_RETURN)
                && !attributes.contains(Attributes::NO_RETURN),
            is_speculatable: attributes.contains(Attributes::SPECULATABLE),
            allocates: attributes.contains(Attributes::NO_ALIAS),
            pops_stack: false,
            separates: false,
        };
        for Passed { ty, lanes, attributes } in passed {
            // The call itself makes the copy, and the callee sees no more than that.
            let is_copied = attributes.contains(Attributes::BY_VALUE);
            let access = if is_copied { ModRef::READS } else { memory.arguments & ModRef::allowed_by(attributes) };
            // A pointer that is not modelled may point anywhere.
            if ty.lane().is_ptr() && !self.is_modelled(ty) {
                effects.other = effects.other | access;
            }
            for lane in lanes {
                let is_pointer = lane.ty.is_pointer();
                effects.through_arguments.push(if is_pointer { access } else { ModRef::NONE });
                effects.captures.push(is_pointer && !is_copied && !attributes.contains(Attributes::NO_CAPTURE));
            }
        }
        effects
    }
}
