//! A function's first line without the parameters and attributes that a fault does not need.

use crate::ir::{Attributes, Function, Module, Parameter, Value};

/// What stays, each with all before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kept {
    Types,
    NoAlias,
    Sizes,
    FunctionAttributes,
}

fn parameter(parameter: &Parameter, kept: Kept) -> String {
    let mut text = parameter.ty.to_string();
    if kept >= Kept::NoAlias && parameter.attributes.contains(Attributes::NO_ALIAS) {
        text += " noalias";
    }
    if kept >= Kept::Sizes && parameter.pointee.bytes > 0 {
        text += &format!(" align {} dereferenceable({})", 1u64 << parameter.pointee.align, parameter.pointee.bytes);
    }
    format!("{text} %{}", parameter.name)
}

fn header(function: &Function, kept: Kept) -> String {
    let is_used = |index: u32| {
        function.inst_ids().flat_map(|id| &function[id].operands).any(|it| it.value == Value::Argument(index))
    };
    let used = function.parameters.iter().zip(0..).filter(|&(_, index)| is_used(index));
    let parameters: Vec<_> = used.map(|(it, _)| parameter(it, kept)).collect();
    let end_of_list = function.parameters.last().map_or("()".into(), |last| format!("%{})", last.name));
    let rest =
        function.source.slice(function.header).split_once(&end_of_list).filter(|_| kept >= Kept::FunctionAttributes);
    let rest = rest.map_or("", |(_, rest)| rest);
    format!("define {} @{}({}){rest}", function.result, function.name, parameters.join(", "))
}

/// Forms of the module's first function, shortest first.
pub(super) fn shorter(ir: &str) -> Vec<String> {
    let Ok(module) = ir.parse::<Module>() else { return Vec::new() };
    let Some(function) = module.functions().next() else { return Vec::new() };
    let (before, after) = (&ir[..function.header.start as usize], &ir[function.header.end as usize..]);
    let levels = [Kept::Types, Kept::NoAlias, Kept::Sizes, Kept::FunctionAttributes];
    let mut all = Vec::from(levels.map(|kept| format!("{before}{}{after}", header(function, kept))));
    all.dedup();
    all
}
