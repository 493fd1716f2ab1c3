//! A module: its functions and globals, and the rest as text.

use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Layout;
#[cfg(feature = "equiv")]
use super::{Attribute, Memory};
use super::{AttributeList, Attributes, Constant, Field, Function, Inst, Type, intrinsic};
use crate::diagnostic::{Source, Span};

#[derive(Clone, Debug)]
pub(crate) struct Global {
    pub ty: Type,
    pub space: u32,
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub initializer: Option<Constant>,
    pub is_constant: bool,
    /// Another name for memory that may have a name of its own.
    pub is_alias: bool,
    /// Only this module can name it.
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub is_internal: bool,
    /// As a power of two, where it says so.
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub align: Option<u8>,
    /// Its linkage, its section and the like.
    pub attributes: AttributeList,
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub metadata: Vec<(CompactString, Field)>,
    pub text: Span,
}

impl Global {
    /// Whether this is the definition that the program has: no other module's can take its place.
    #[cfg(feature = "equiv")]
    pub fn is_definitive(&self) -> bool {
        self.initializer.is_some() && !self.attributes.direct.contains(Attributes::INTERPOSABLE)
    }

    /// What it holds for the whole run, if that is known.
    #[cfg(feature = "equiv")]
    pub fn constant_value(&self) -> Option<&Constant> {
        if self.is_constant && self.is_definitive() { self.initializer.as_ref() } else { None }
    }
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
    /// The globals whose addresses are given away, once that has been asked.
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub(crate) escaped: std::sync::OnceLock<FxHashSet<CompactString>>,
    /// It has assembly, or an entity that could not be read, which may do anything with its globals.
    pub(crate) has_unread_code: bool,
    /// It is one function of a dump, which leaves out the rest of its module.
    pub(crate) is_excerpt: bool,
}

/// An entry of `vector-function-abi-variant`, as what stands before its brackets and the vector function in them.
#[cfg(feature = "equiv")]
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

    /// Gives a global that is only declared here the definition that `other` has for it.
    #[cfg(feature = "cli")]
    pub(crate) fn define_as(&mut self, name: &str, other: &Module) {
        if let (Some(&Item::Global(index)), Some(definition)) = (self.symbols.get(name), other.global(name)) {
            self.globals[index] = Global { text: self.globals[index].text, ..definition.clone() };
        }
    }

    pub(crate) fn global(&self, name: &str) -> Option<&Global> {
        match self.symbols.get(name)? {
            Item::Global(index) => Some(&self.globals[*index]),
            _ => None,
        }
    }

    fn with_groups<'a>(&'a self, list: &'a AttributeList) -> impl Iterator<Item = &'a AttributeList> {
        list.groups.iter().filter_map(|group| self.attribute_groups.get(group)).chain([list])
    }

    pub(crate) fn attributes(&self, list: &AttributeList) -> Attributes {
        self.with_groups(list).map(|list| list.direct).collect()
    }

    /// Those of the list and of its groups that are neither modelled nor hints.
    #[cfg(feature = "equiv")]
    pub(crate) fn compared<'a>(&'a self, list: &'a AttributeList) -> impl Iterator<Item = &'a Attribute> {
        self.with_groups(list).flat_map(|list| &list.compared)
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn memory(&self, list: &AttributeList) -> Memory {
        self.with_groups(list).fold(Memory::ALL, |memory, list| memory & list.memory)
    }

    /// The entries of the list's `vector-function-abi-variant`.
    #[cfg(feature = "equiv")]
    pub(crate) fn variants<'a>(&'a self, list: &'a AttributeList) -> impl Iterator<Item = &'a str> {
        self.with_groups(list).filter_map(|list| list.variants.as_deref()).flat_map(|names| names.split(','))
    }

    /// Each entry of every `vector-function-abi-variant` attribute.
    #[cfg(feature = "equiv")]
    pub(crate) fn variant_names(&self) -> impl Iterator<Item = &str> {
        let calls = self.functions.iter().flat_map(|it| &it.insts).filter_map(Inst::call).map(|it| &it.attributes);
        let lists = self.attribute_groups.values().chain(self.functions.iter().map(|it| &it.attributes)).chain(calls);
        lists.filter_map(|list| list.variants.as_deref()).flat_map(|names| names.split(','))
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn vscale_range(&self, function: &Function) -> Option<(u32, u32)> {
        let (least, most) = self.with_groups(&function.attributes).find_map(|list| list.vscale)?;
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
