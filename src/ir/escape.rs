//! Which internal variables no pointer from an argument, a load or a call can point into.
//!
//! A variable has escaped unless every use of it in the module is on a short list of harmless ones.

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Attributes, Constant, Function, Inst, Module, Opcode, Type, Value, intrinsic};

/// What an instruction does with a pointer.
enum Use {
    Harmless,
    /// Its result is computed from the pointer.
    PassesOn,
    Escapes,
}

impl Module {
    /// Whether code that does not name the global may still have its address.
    pub(crate) fn has_escaped(&self, name: &str) -> bool {
        let is_internal_variable =
            self.global(name).is_some_and(|it| it.is_internal && !it.is_alias && !it.is_constant);
        !is_internal_variable
            || self.is_excerpt
            || self.has_unread_code
            || self.escaped.get_or_init(|| self.escaped_globals()).contains(name)
    }

    fn escaped_globals(&self) -> FxHashSet<CompactString> {
        let mut escaped = FxHashSet::default();
        let mut give_away = |constant: &Constant| constant.for_each_global(&mut |name| _ = escaped.insert(name.into()));
        self.globals.iter().filter_map(|global| global.initializer.as_ref()).for_each(&mut give_away);
        for function in &self.functions {
            function.header_constants.iter().for_each(&mut give_away);
            let escaping = self.escaping_values(function);
            for ((constant, _), index) in function.constants.iter().zip(0..) {
                if escaping.contains(&Value::Constant(index)) || !is_address(constant) {
                    give_away(constant);
                }
            }
        }
        escaped
    }

    fn escaping_values(&self, function: &Function) -> FxHashSet<Value> {
        let (mut work, mut sources) = (Vec::new(), FxHashMap::<Value, Vec<Value>>::default());
        for id in function.inst_ids() {
            for (index, operand) in function[id].operands.iter().enumerate() {
                match self.use_of(function, &function[id], index) {
                    _ if operand.ty == Type::Metadata => {}
                    Use::Harmless => {}
                    Use::PassesOn => sources.entry(Value::Inst(id)).or_default().push(operand.value),
                    Use::Escapes => work.push(operand.value),
                }
            }
        }
        let mut escaping = FxHashSet::default();
        while let Some(value) = work.pop() {
            if escaping.insert(value) {
                work.extend(sources.remove(&value).unwrap_or_default());
            }
        }
        escaping
    }

    fn use_of(&self, function: &Function, inst: &Inst, index: usize) -> Use {
        use Opcode::*;
        match (inst.opcode, index) {
            (Load | ICmp | PtrToAddr, _) | (Store, 1) | (AtomicRmw | CmpXchg, 0) => Use::Harmless,
            (GetElementPtr, 0) | (Phi | Select | Freeze | BitCast | AddrSpaceCast, _) => Use::PassesOn,
            (InsertElement | ExtractElement | ShuffleVector, _) => Use::PassesOn,
            (Call | Invoke, _) => self.use_by_call(function, inst, index),
            _ => Use::Escapes,
        }
    }

    fn use_by_call(&self, function: &Function, call: &Inst, index: usize) -> Use {
        let Some(callee) = function.callee(call) else { return Use::Escapes };
        match intrinsic::base_name(callee) {
            Some("threadlocal.address" | "ptrmask") => return Use::PassesOn,
            Some(name) if intrinsic::is_hint(callee) || intrinsic::only_accesses(name, index.wrapping_sub(1)) => {
                return Use::Harmless;
            }
            _ => {}
        }
        let Some(declared) = self.declared(callee).filter(|it| !it.is_definition()) else { return Use::Escapes };
        let of_call = call.argument_attributes(index).map(|it| it.direct).unwrap_or_default();
        let of_callee = declared.parameters.get(index.wrapping_sub(1)).map(|it| it.attributes).unwrap_or_default();
        // Even a pointer that is not kept is a parameter of the function that it goes to, or of one that this calls.
        let stays_outside = self.call_attributes(function, call).contains(Attributes::NO_CALLBACK);
        let is_argument = call.call().is_some_and(|it| it.arguments.contains(&index));
        if is_argument && stays_outside && (of_call | of_callee).contains(Attributes::NO_CAPTURE) {
            Use::Harmless
        } else {
            Use::Escapes
        }
    }
}

/// Whether the constant only points into the globals that it names, and is seen to. A cast to another space is not modelled.
fn is_address(constant: &Constant) -> bool {
    match constant {
        Constant::Expression(expression) => {
            matches!(expression.opcode, Opcode::GetElementPtr | Opcode::BitCast)
                && expression.operands.iter().all(|(_, operand)| is_address(operand))
        }
        Constant::Aggregate(parts) => parts.iter().all(|(_, part)| is_address(part)),
        Constant::Splat(lane) => is_address(&lane.1),
        Constant::Other(_) => false,
        _ => true,
    }
}
