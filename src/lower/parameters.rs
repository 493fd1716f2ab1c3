//! What the function promises of each value that a run has to make up.

use super::context::Leaf;
use super::outlined::Parameter;
use crate::digraph::Digraph;
use crate::ir::alias::{Base, Object};
use crate::ir::{Attributes, Function, Known, Module, Opcode, Value};
use crate::obligation::{Assumption, Assumptions};

/// Each leaf's description, and its type with the attributes that restrict its values.
pub(super) fn parameters(
    module: &Module,
    function: &Function,
    predecessors: &Digraph,
    leaves: impl Iterator<Item = Leaf>,
    assumptions: &mut Assumptions,
) -> Vec<(Parameter, String)> {
    let variables = module.variable_names(function);
    let mut bundles = function.inst_ids().filter_map(|id| function[id].call()).flat_map(|call| &call.bundles);
    // Which pointers such an assumption covers is not worked out, so all are kept apart.
    let keeps_apart = bundles.any(|(tag, _)| tag == "separate_storage");
    if keeps_apart {
        assumptions.insert(Assumption::SeparateStorage);
    }
    let describe = |leaf: Leaf| {
        let value = match leaf {
            Leaf::Value(value) => value,
            Leaf::Iteration(header) => {
                let name = format!("the iteration of the outer loop `%{}`", function[header].name);
                let known = Known::nothing(64);
                return (
                    Parameter {
                        name,
                        may_overlap: false,
                        dereferenceable: 0,
                        known,
                        is_defined: true,
                        is_phi: false,
                        is_iteration: true,
                    },
                    "i64".into(),
                );
            }
        };
        let (may_overlap, dereferenceable, range) = match value {
            Value::Argument(index) => {
                let declared = &function.parameters[index as usize];
                (
                    !declared.attributes.contains(Attributes::NO_ALIAS),
                    module.dereferenceable_unless_null(&declared.pointee),
                    declared.range.as_deref().copied(),
                )
            }
            Value::Inst(id) => {
                let inst = &function[id];
                let may_overlap = inst.ty.is_ptr() && may_point_anywhere(module, function, value);
                if inst.ty.is_ptr() && !may_overlap && inst.opcode == Opcode::Phi {
                    assumptions.insert(Assumption::PointerApart(format!("%{}", function.name_of(value))));
                }
                (
                    may_overlap,
                    module.dereferenceable_unless_null(&module.pointee(function, inst)),
                    module.value_span(function, inst),
                )
            }
            _ => (false, 0, None),
        };
        let parameter = Parameter {
            name: variables.get(&value).cloned().unwrap_or_else(|| format!("%{}", function.name_of(value))),
            may_overlap: may_overlap && !keeps_apart,
            dereferenceable,
            known: module.known(function, predecessors, value),
            is_defined: match value {
                Value::Argument(index) => function.parameters[index as usize].attributes.contains(Attributes::NO_UNDEF),
                _ => function.inst(value).is_some_and(|inst| module.is_never_undefined(function, inst)),
            },
            is_phi: function.inst(value).is_some_and(|inst| inst.opcode == Opcode::Phi),
            is_iteration: false,
        };
        let ty = function.type_of(value);
        match range {
            Some((low, high)) => (parameter, format!("{ty} noundef range({} {low}, {high})", ty.lane())),
            None => (parameter, ty.to_string()),
        }
    };
    leaves.map(describe).collect()
}

/// Whether each pointer that `value` may be computed from is a plain argument, or comes from a load or a call.
fn may_point_anywhere(module: &Module, function: &Function, value: Value) -> bool {
    const MOST_POINTERS: usize = 64;
    let (mut seen, mut work) = (Vec::new(), vec![value]);
    while let Some(value) = work.pop() {
        let pointer = module.pointer(function, value);
        let (Base::Local(base), Object::Argument | Object::Unknown) = (pointer.base, pointer.object) else {
            return false;
        };
        if seen.contains(&base) {
            continue;
        }
        seen.push(base);
        match function.inst(base) {
            _ if seen.len() > MOST_POINTERS => return false,
            Some(inst) if matches!(inst.opcode, Opcode::Phi | Opcode::Select | Opcode::Freeze) => {
                work.extend(inst.operands.iter().filter(|it| it.ty.is_ptr()).map(|it| it.value));
            }
            _ => {}
        }
    }
    true
}
