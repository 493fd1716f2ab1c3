//! The `select`s that carry a value round a loop, as those of an any-of or a find-last reduction do.
//!
//! Where poison decides one, a later iteration may choose the other arm and give a value again. LLVM's vector code
//! cannot, so it is right only if that never happens.

use rustc_hash::{FxHashMap, FxHashSet};

use super::promises::restricts;
use super::{Compiled, Compiler, Lanes};
use crate::ir::{
    Attributes, Constant, Flags, Function, Inst, InstId, Loops, Module, Opcode, Predicate, Value, intrinsic,
};
use crate::semantics::{Action, Scalar, Trap};

/// What the source's carrying `select`s do. The last two together leave out only the inputs on which one recovers from
/// a condition that is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Carrying {
    AsWritten,
    /// Poison stays in the carried value. That excuses poison in its start and its other arm too.
    KeepsPoison,
    /// A condition that is poison rules the input out.
    NeedsCondition,
}

impl Compiler<'_> {
    /// The result of a carrying `select`, whose phi is the operand at `arm`.
    pub(super) fn carry(&mut self, select: &Inst, arm: usize, result: Lanes) -> Compiled<Lanes> {
        if self.settings.carrying == Carrying::KeepsPoison {
            let carried = self.operand(&select.operands[arm])?;
            return Ok(result.into_iter().zip(carried).map(|(lane, phi)| self.with_poison_of(lane, phi)).collect());
        }
        for condition in self.operand(&select.operands[0])? {
            let is_defined = self.compare(Predicate::Eq, condition, condition);
            self.emit(Action::Require(Trap::Assumption), Scalar::BOOL, Flags::empty(), &[is_defined]);
        }
        Ok(result)
    }
}

/// How many phis may lie between a `select` and its loop's header.
const MOST_JOINS: usize = 2;

/// Each with the position of the operand that is its loop's phi, if only an argument or memory can make its condition poison.
pub(crate) fn carrying_selects(module: &Module, function: &Function) -> FxHashMap<InstId, usize> {
    let loops = Loops::new(function);
    let has_no_nans = module.attributes(&function.attributes).contains(Attributes::NO_NANS);
    let carried_arm = |id: InstId| {
        let select = &function[id];
        let header = loops.cycles.header(loops.cycles.innermost(select.block.0)?);
        let is_carried = |&arm: &usize| {
            let phi = function.inst(select.operands[arm].value).filter(|it| it.block.0 == header);
            phi.is_some_and(|phi| takes(function, phi, id, MOST_JOINS))
        };
        let arm = [1, 2].into_iter().find(is_carried)?;
        (!makes_poison(function, select.operands[0].value, has_no_nans)).then_some((id, arm))
    };
    function.inst_ids().filter(|&id| function[id].opcode == Opcode::Select).filter_map(carried_arm).collect()
}

/// Whether `inst` is a phi that takes `select`, perhaps through so many other phis.
fn takes(function: &Function, inst: &Inst, select: InstId, joins: usize) -> bool {
    let is_through = |value| joins > 0 && function.inst(value).is_some_and(|it| takes(function, it, select, joins - 1));
    inst.opcode == Opcode::Phi && inst.incoming().any(|(it, _)| it.value == Value::Inst(select) || is_through(it.value))
}

fn only_passes_poison_on(function: &Function, call: &Inst) -> bool {
    const TOTAL: [&str; 9] = ["fabs", "fmuladd", "fma", "minnum", "maxnum", "smin", "smax", "umin", "umax"];
    let has_attributes = call
        .call()
        .is_some_and(|it| restricts(&it.attributes) || it.argument_attributes.iter().any(|it| restricts(&it.1)));
    !has_attributes && function.callee(call).and_then(intrinsic::base_name).is_some_and(|name| TOTAL.contains(&name))
}

/// Whether `value` is a phi that is computed from itself, as a counter is. Once it is poison, it stays so.
fn keeps_own_poison(function: &Function, value: Value, inst: &Inst) -> bool {
    let is_step = |step: &Inst| {
        !matches!(step.opcode, Opcode::Phi | Opcode::Select | Opcode::Freeze)
            && step.operands.iter().any(|it| it.value == value)
    };
    inst.opcode == Opcode::Phi && inst.incoming().any(|(it, _)| function.inst(it.value).is_some_and(is_step))
}

/// Whether an operation on the way from the loads and arguments to `value` can make it poison.
fn makes_poison(function: &Function, value: Value, has_no_nans: bool) -> bool {
    const MOST_INSTRUCTIONS: usize = 256;
    let harmless = Flags::FAST - Flags::NNAN - Flags::NINF;
    let (mut seen, mut work) = (FxHashSet::default(), vec![value]);
    while let Some(value) = work.pop() {
        if matches!(function.constant(value), Some(Constant::Poison)) {
            return true;
        }
        let Some(inst) = function.inst(value).filter(|_| seen.insert(value)) else { continue };
        let is_constant = |at: usize| function.constant(inst.operands[at].value).is_some();
        let is_partial = match inst.opcode {
            Opcode::Shl | Opcode::LShr | Opcode::AShr | Opcode::ExtractElement => !is_constant(1),
            Opcode::FCmp => has_no_nans,
            Opcode::FpToSi | Opcode::FpToUi => true,
            Opcode::Load => ["range", "nonnull", "align"].iter().any(|kind| function.attachment(inst, kind).is_some()),
            opcode if opcode.is_call() => !only_passes_poison_on(function, inst),
            _ => false,
        };
        if is_partial || !harmless.contains(inst.flags) || seen.len() > MOST_INSTRUCTIONS {
            return true;
        }
        if inst.opcode != Opcode::Load && !keeps_own_poison(function, value, inst) {
            work.extend(inst.operands.iter().map(|operand| operand.value));
        }
    }
    false
}
