//! What is not modelled becomes a call: an unknown function of its operands, or an event.

use std::fmt::Write;
use std::sync::Arc;

use super::{Compiled, Compiler, Lanes};
use crate::ir::{Class, Detail, Flags, Inst, ModRef, Opcode, Ordering, Type};
use crate::semantics::{Action, Call, Callee, Effects, Operation, Scalar, Slot, Trap};

pub(super) fn operation(description: String) -> Callee {
    Callee::Unmodelled(Arc::new(Operation(description)))
}

/// Whether each lane of the result comes from that lane of the operands, and is poison if one of those is.
fn is_lanewise(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode != BitCast
        && (matches!(opcode.class(), Class::IntBinary | Class::FloatBinary | Class::Cast)
            || matches!(opcode, FNeg | ICmp | FCmp | GetElementPtr))
}

impl Compiler<'_> {
    /// An instruction other than a call.
    pub(super) fn unmodelled(&mut self, inst: &Inst) -> Compiled<Lanes> {
        let values = inst.operands.iter().filter(|it| !matches!(it.ty, Type::Label | Type::Metadata));
        let operands = values.map(|it| Ok((&it.ty, self.operand(it)?))).collect::<Compiled<Vec<_>>>()?;
        let is_alignment_checked = self.check_alignment(inst, &operands);
        let callee = operation(self.describe(inst, inst.align.filter(|_| !is_alignment_checked)));
        if is_lanewise(inst.opcode) {
            return self.lanewise_call(&callee, !inst.opcode.is_division(), &operands, &inst.ty);
        }
        let (effects, arguments) = (self.instruction_effects(inst, &operands), all_of(&operands));
        self.call_with(callee, effects, arguments, &inst.ty)
    }

    /// The alignment of a volatile or atomic access is a promise like that of any other, and no part of the event.
    fn check_alignment(&mut self, inst: &Inst, operands: &[(&Type, Lanes)]) -> bool {
        let is_event = inst.flags.contains(Flags::VOLATILE) || inst.ordering() != Ordering::NotAtomic;
        let address = operands.get(usize::from(inst.opcode == Opcode::Store)).map(|(_, lanes)| &lanes[..]);
        let (true, Some(align), Some(&[address])) = (is_event, inst.align, address) else { return false };
        if !address.ty.is_pointer() {
            return false;
        }
        if align > 0 {
            let is_aligned = self.is_aligned(address, align);
            self.access(Action::Require(Trap::Misaligned), Scalar::BOOL, align, &[is_aligned]);
        }
        true
    }

    /// All of the instruction but its operands' values. One that works lane by lane is described by one lane.
    fn describe(&self, inst: &Inst, align: Option<u8>) -> String {
        let shown = |ty: &Type| if is_lanewise(inst.opcode) { ty.lane().to_string() } else { ty.to_string() };
        let mut text = format!("{}{}", inst.opcode, inst.flags);
        _ = match &inst.detail {
            Detail::Predicate(predicate) => write!(text, " {predicate}"),
            Detail::Element(element) => write!(text, " {element},"),
            Detail::Indices(indices) => write!(text, " {indices:?}"),
            Detail::Words(words, _) => write!(text, " {}", words.join(" ")),
            Detail::None | Detail::Call(_) | Detail::MayBePoison => Ok(()),
        };
        for (operand, index) in inst.operands.iter().zip(0..) {
            _ = write!(text, "{} {}", if index == 0 { "" } else { "," }, shown(&operand.ty));
            // A `blockaddress` goes by the name of its block.
            if inst.opcode == Opcode::IndirectBr && operand.block().is_some() {
                _ = write!(text, " %{}", self.function.name_of(operand.value));
            }
        }
        if inst.ty != Type::Void {
            _ = write!(text, " to {}", shown(&inst.ty));
        }
        if let Some(power) = align {
            _ = write!(text, ", align {}", 1u64 << power);
        }
        text + if inst.is_special_slot { ", special" } else { "" }
    }

    fn instruction_effects(&self, inst: &Inst, operands: &[(&Type, Lanes)]) -> Effects {
        let arguments = all_of(operands);
        let (address, access) = match inst.opcode {
            Opcode::Load => (0, ModRef::READS),
            Opcode::Store => (1, ModRef::WRITES),
            Opcode::AtomicRmw | Opcode::CmpXchg => (0, ModRef::ALL),
            Opcode::Alloca => return Effects { hidden: true, allocates: true, ..Effects::pure(&arguments, false) },
            Opcode::LandingPad | Opcode::IndirectBr | Opcode::Switch => {
                return Effects { hidden: true, ..Effects::pure(&arguments, false) };
            }
            Opcode::Fence => return Effects { returns: true, ..Effects::unknown(&arguments) },
            opcode if opcode.is_pure() => return Effects::pure(&arguments, true),
            _ => return Effects::unknown(&arguments),
        };
        let is_volatile = inst.flags.contains(Flags::VOLATILE);
        let mut effects = Effects {
            other: if inst.ordering() == Ordering::Synchronizing { ModRef::ALL } else { ModRef::NONE },
            hidden: is_volatile || inst.ordering() != Ordering::NotAtomic,
            // The program may end at a volatile store.
            returns: !(is_volatile && access.writes),
            ..Effects::pure(&arguments, false)
        };
        let position: usize = operands.iter().take(address).map(|(_, lanes)| lanes.len()).sum();
        if arguments.get(position).is_some_and(|pointer| pointer.ty.is_pointer()) {
            (effects.through_arguments[position], effects.captures[position]) = (access, is_volatile);
        } else {
            effects.other = effects.other | access;
        }
        effects
    }

    /// A pure call for each lane of the result.
    pub(super) fn lanewise_call(
        &mut self,
        callee: &Callee,
        is_speculatable: bool,
        operands: &[(&Type, Lanes)],
        result: &Type,
    ) -> Compiled<Lanes> {
        let (count, mut all) = (self.length(result), Vec::with_capacity(self.scalars(result)?.len()));
        for lane in 0..count {
            self.origin.lane = (count > 1).then_some(lane as u32);
            let mut arguments = Vec::new();
            for (ty, scalars) in operands {
                let pieces = scalars.len() / count;
                arguments.extend(if ty.length().is_some() { &scalars[lane * pieces..][..pieces] } else { scalars });
            }
            self.spend(arguments.len())?;
            let effects = Effects::pure(&arguments, is_speculatable);
            for piece in self.call_with(callee.clone(), effects, arguments.clone(), result.lane())? {
                self.spend(arguments.len())?;
                all.push(arguments.iter().fold(piece, |piece, &argument| self.with_poison_of(piece, argument)));
            }
        }
        self.origin.lane = None;
        Ok(all)
    }

    /// A call that gives a `result`. If it is that of a terminator, it also says which successor comes next.
    pub(super) fn call_with(
        &mut self,
        callee: Callee,
        mut effects: Effects,
        arguments: Lanes,
        result: &Type,
    ) -> Compiled<Lanes> {
        let (lanes, always) = (self.fresh(result)?, self.truth(true));
        let mut results = lanes.clone();
        if let Some(successor) = self.successor {
            results.push(successor);
            effects.hidden = true;
        }
        self.emit_call(Call { callee, effects, arguments, results }, always);
        Ok(lanes)
    }
}

pub(super) fn all_of(operands: &[(&Type, Lanes)]) -> Vec<Slot> {
    operands.iter().flat_map(|(_, lanes)| lanes).copied().collect()
}
