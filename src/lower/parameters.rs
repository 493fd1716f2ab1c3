//! What the function promises of each value that a run has to make up.

use super::context::Leaf;
use crate::graph::Graph;
use crate::ir::alias::Object;
use crate::ir::{Attributes, Function, Known, Module, Opcode, Value};

/// What the caller of an outlined function must know of a parameter.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    /// For a person: the source's name where the IR has it.
    pub name: String,
    /// A pointer may lie in the memory of another such, or of a global that other modules see.
    pub may_overlap: bool,
    pub dereferenceable: u64,
    pub known: Known,
    /// LLVM may know more of a phi than `known` says, such as how it is tied to another.
    pub is_phi: bool,
    /// It counts an outer loop's iterations, so it is never negative.
    pub is_iteration: bool,
}

/// Each leaf's description, and its type with the attributes that restrict its values.
pub(super) fn parameters(
    module: &Module,
    function: &Function,
    predecessors: &Graph,
    leaves: impl Iterator<Item = Leaf>,
) -> Vec<(Parameter, String)> {
    let variables = module.variable_names(function);
    let mut bundles = function.inst_ids().filter_map(|id| function[id].call()).flat_map(|call| &call.bundles);
    // Which pointers such an assumption covers is not worked out, so all are kept apart.
    let keeps_apart = bundles.any(|(tag, _)| tag == "separate_storage");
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
                (
                    // Through a phi LLVM may see objects that are not known here.
                    inst.opcode == Opcode::Load && module.pointer(function, value).object == Object::Unknown,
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
