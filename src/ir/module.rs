//! A module: its functions and globals, and the rest as text.

use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::function::AttributeList;
use super::layout::Layout;
use super::{Attributes, Constant, Function, Inst, Type, intrinsic};
use crate::diagnostic::{Source, Span};

#[derive(Clone, Debug)]
pub(crate) struct Global {
    pub ty: Type,
    pub space: u32,
    pub initializer: Option<Constant>,
    pub is_constant: bool,
    /// Another name for memory that may have a name of its own.
    pub is_alias: bool,
    /// Only this module can name it.
    pub is_internal: bool,
    /// As a power of two, where it says so.
    pub align: Option<u8>,
    pub text: Span,
}

/// One top-level entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Function(usize),
    Global(usize),
    Text(Span),
}

/// LLVM IR that was read from text. `parse` reads it and `Display` prints it.
///
/// ```
/// let module: vplanck::ir::Module = "define void @f() {\n  ret void\n}".parse()?;
/// let function = module.function("f").unwrap();
/// assert!(module.check(function).is_valid());
/// # Ok::<(), vplanck::ReadError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) source: Arc<Source>,
    pub(crate) items: Vec<Item>,
    pub(crate) functions: Vec<Function>,
    pub(crate) globals: Vec<Global>,
    pub(crate) symbols: FxHashMap<CompactString, Item>,
    pub(crate) attribute_groups: FxHashMap<u32, AttributeList>,
    pub(crate) layout: Layout,
    /// Where each numbered metadata node is defined.
    pub(crate) metadata: FxHashMap<u32, Span>,
    /// The internal globals whose addresses are given away, once that has been asked.
    pub(crate) escaped: std::sync::OnceLock<Vec<String>>,
    /// It is one function of a dump, which leaves out the rest of its module.
    pub(crate) is_excerpt: bool,
}

/// An entry of `vector-function-abi-variant`, as what stands before its brackets and the vector function in them.
pub(crate) fn split_variant(entry: &str) -> Option<(&str, &str)> {
    entry.split_once('(').map(|(mangled, function)| (mangled, function.trim_end_matches(')')))
}

impl Module {
    /// The functions that have a body, in order.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_definition())
    }

    /// The function of this name, if it has a body.
    pub fn function(&self, name: &str) -> Option<&Function> {
        let found = self.declared(name).or_else(|| self.declared(&format!("\"{name}\"")));
        found.filter(|function| function.is_definition())
    }

    /// The line of the function's `define`, from 1.
    pub fn line_of(&self, function: &Function) -> usize {
        self.source.line(function.header)
    }

    pub(crate) fn declared(&self, name: &str) -> Option<&Function> {
        match self.symbols.get(name)? {
            Item::Function(index) => Some(&self.functions[*index]),
            _ => None,
        }
    }

    pub(crate) fn global(&self, name: &str) -> Option<&Global> {
        match self.symbols.get(name)? {
            Item::Global(index) => Some(&self.globals[*index]),
            _ => None,
        }
    }

    pub(crate) fn attributes(&self, list: &AttributeList) -> Attributes {
        list.groups
            .iter()
            .filter_map(|group| self.attribute_groups.get(group))
            .fold(list.direct, |all, more| all | more.direct)
    }

    /// Whether a pointer that comes from an argument, a load or a call may point into the global.
    pub(crate) fn is_reachable_by_pointers(&self, name: &str) -> bool {
        let escaped = || self.escaped.get_or_init(|| super::escape::escaped_globals(&self.source.text));
        self.global(name).is_some_and(|global| !global.is_internal || escaped().iter().any(|it| it[1..] == *name))
    }

    /// Whether code that does not name the global may still have its address.
    pub(crate) fn has_escaped(&self, name: &str) -> bool {
        self.global(name).is_none() || self.is_reachable_by_pointers(name)
    }

    /// Each entry of every `vector-function-abi-variant` attribute.
    pub(crate) fn variant_names(&self) -> impl Iterator<Item = &str> {
        let calls = self.functions.iter().flat_map(|it| &it.insts).filter_map(Inst::call).map(|it| &it.attributes);
        let lists = self.attribute_groups.values().chain(self.functions.iter().map(|it| &it.attributes)).chain(calls);
        lists.filter_map(|list| list.variants.as_deref()).flat_map(|names| names.split(','))
    }

    pub(crate) fn vscale_range(&self, function: &Function) -> Option<(u32, u32)> {
        let mut groups = function.attributes.groups.iter().filter_map(|group| self.attribute_groups.get(group));
        let (least, most) = function.attributes.vscale.or_else(|| groups.find_map(|group| group.vscale))?;
        Some((least.into(), if most == 0 { u32::MAX } else { most.into() }))
    }

    /// What the call site, the callee's declaration and the intrinsic's definition promise together.
    pub(crate) fn call_attributes(&self, function: &Function, inst: &Inst) -> Attributes {
        let Some(call) = inst.call() else { return Attributes::empty() };
        let callee = function.callee(inst);
        let declared = callee.and_then(|name| self.declared(name)).map(|callee| self.attributes(&callee.attributes));
        self.attributes(&call.attributes)
            | declared.unwrap_or_default()
            | callee.map(intrinsic::attributes).unwrap_or_default()
            | callee.map(intrinsic::convergence).unwrap_or_default()
    }
}
