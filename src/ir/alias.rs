//! Which memory a pointer points into. The reasoning is simple, and errs towards "may overlap".

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

#[cfg(feature = "equiv")]
pub(crate) use super::tbaa::tbaa_implies;
use super::{Attributes, Constant, Detail, Function, Inst, Module, Opcode, Step, Type, Value};

/// How many `getelementptr`s are looked through.
const MOST_STEPS: usize = 32;

/// The pointer that another was computed from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Base {
    Local(Value),
    Global(CompactString),
}

/// What kind of memory a [`Base`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Object {
    /// An `alloca` or the result of a `noalias` call, which did not exist when the function was entered.
    Fresh,
    NoAliasArgument,
    Argument,
    Global,
    /// A `constant` global, which nothing writes.
    Constant,
    Unknown,
}

impl Object {
    /// Whether two different bases of these kinds cannot point into the same memory.
    pub fn is_apart_from(self, other: Object) -> bool {
        use Object::*;
        !matches!(
            (self, other),
            (Unknown, _) | (_, Unknown) | (Argument, Argument | Global | Constant) | (Global | Constant, Argument)
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pointer {
    pub base: Base,
    pub object: Object,
    /// Bytes from the base, if that is a constant.
    pub offset: Option<i64>,
}

/// For each `noalias` argument, the values that may be computed from it. No other pointer overlaps it.
pub(crate) type Descendants = FxHashMap<Value, FxHashSet<Value>>;

pub(crate) fn descendants(function: &Function) -> Descendants {
    /// Each costs a walk of the function.
    const MOST_ARGUMENTS: usize = 32;
    let parameters = function.parameters.iter().zip(0..);
    let arguments: Vec<_> = parameters.filter(|(it, _)| it.attributes.contains(Attributes::NO_ALIAS)).collect();
    let mut users = FxHashMap::<Value, Vec<_>>::default();
    for id in function.inst_ids().filter(|_| !arguments.is_empty()) {
        let pointers = function[id].operands.iter().enumerate().filter(|(_, operand)| operand.ty.lane().is_ptr());
        pointers.for_each(|(index, operand)| users.entry(operand.value).or_default().push((id, index)));
    }
    let of = |argument: Value| {
        let (mut found, mut work) = (FxHashSet::from_iter([argument]), vec![argument]);
        while let Some(value) = work.pop() {
            for &(id, index) in users.get(&value).into_iter().flatten() {
                let keeps_nothing = function.callee(&function[id]).is_some_and(|name| {
                    ["memcpy", "memmove", "memset"].iter().any(|it| super::intrinsic::is(name, it))
                        || super::intrinsic::is_hint(name)
                });
                match (function[id].opcode, index) {
                    (Opcode::Load | Opcode::ICmp | Opcode::Ret | Opcode::DebugRecord, _) | (Opcode::Store, 1) => {}
                    (Opcode::Call, _) if keeps_nothing => {}
                    (Opcode::GetElementPtr | Opcode::Phi | Opcode::Select | Opcode::Freeze, _) => {
                        work.extend(Some(Value::Inst(id)).filter(|&user| found.insert(user)))
                    }
                    // It has escaped, and may come back from any load or call.
                    _ => return None,
                }
            }
        }
        Some((argument, found))
    };
    arguments.into_iter().take(MOST_ARGUMENTS).filter_map(|(_, index)| of(Value::Argument(index))).collect()
}

impl Module {
    /// As a power of two. Without a stated one, only this module's own definition is known to have its type's.
    #[cfg(feature = "equiv")]
    pub(crate) fn global_alignment(&self, name: &str) -> u8 {
        let Some(global) = self.global(name).filter(|global| !global.is_alias) else { return 0 };
        let of_type = self.layout.alignment(&global.ty).filter(|_| global.is_definitive());
        global.align.unwrap_or(of_type.unwrap_or(1).trailing_zeros() as u8)
    }

    /// The bytes of a global variable that is sure to be there.
    #[cfg(feature = "equiv")]
    pub(crate) fn global_size(&self, name: &str) -> Option<u64> {
        let global =
            self.global(name).filter(|it| !it.is_alias && !it.attributes.direct.contains(Attributes::MAY_BE_NULL))?;
        self.layout.size(&global.ty)
    }

    /// How many bytes can be read from `base` on.
    pub(crate) fn readable(&self, function: &Function, base: &Base) -> u64 {
        match base {
            Base::Global(name) => {
                let is_there = |global: &&super::Global| !global.attributes.direct.contains(Attributes::MAY_BE_NULL);
                self.global(name).filter(is_there).and_then(|global| self.layout.size(&global.ty)).unwrap_or(0)
            }
            Base::Local(Value::Argument(index)) => self.dereferenceable(&function.parameters[*index as usize].pointee),
            Base::Local(value) => {
                function.inst(*value).map_or(0, |inst| self.dereferenceable(&self.pointee(function, inst)))
            }
        }
    }

    /// What each index of a `getelementptr` adds, unless a type has no fixed size.
    pub(crate) fn steps_of(&self, function: &Function, gep: &Inst) -> Option<Vec<Step>> {
        let (Opcode::GetElementPtr, Detail::Element(element)) = (gep.opcode, &gep.detail) else { return None };
        let indices = gep.operands[1..].iter().map(|index| function.constant(index.value)?.as_int());
        self.layout.steps(element, indices)
    }

    fn constant_offset(&self, element: &Type, indices: impl Iterator<Item = Option<i128>> + Clone) -> Option<i64> {
        self.layout.steps(element, indices.clone())?.into_iter().zip(indices).try_fold(0i64, |sum, step| match step {
            (Step::Field(offset), _) => sum.checked_add(offset),
            (Step::Scale(scale), index) => sum.checked_add(scale.checked_mul(i64::try_from(index?).ok()?)?),
        })
    }

    pub(crate) fn pointer(&self, function: &Function, mut value: Value) -> Pointer {
        let mut offset = Some(0i64);
        let mut add = |more: Option<i64>| {
            offset = offset.zip(more).and_then(|(a, b)| a.checked_add(b)).filter(|&sum| self.layout.is_modest(sum))
        };
        for _ in 0..MOST_STEPS {
            let Some(gep @ Inst { opcode: Opcode::GetElementPtr, detail: Detail::Element(element), .. }) =
                function.inst(value)
            else {
                break;
            };
            add(self.constant_offset(
                element,
                gep.operands[1..].iter().map(|index| function.constant(index.value)?.as_int()),
            ));
            value = gep.operands[0].value;
        }
        let mut constant = function.constant(value);
        while let Some(Constant::Expression(gep)) = constant
            && let (Opcode::GetElementPtr, [(_, base), indices @ ..]) = (gep.opcode, &gep.operands[..])
        {
            add(self.constant_offset(&gep.element, indices.iter().map(|index| index.1.as_int())));
            constant = Some(base);
        }
        if let Some(Constant::Global(name)) = constant {
            let object = match self.global(name) {
                Some(global) if !global.is_alias => {
                    if global.is_constant {
                        Object::Constant
                    } else {
                        Object::Global
                    }
                }
                _ => Object::Unknown,
            };
            return Pointer { base: Base::Global(name.clone()), object, offset };
        }
        let is_fresh = |inst: &Inst| {
            inst.opcode == Opcode::Alloca
                || inst.call().is_some_and(|call| call.attributes.direct.contains(Attributes::NO_ALIAS))
        };
        let object = match value {
            Value::Argument(index) if function.parameters[index as usize].attributes.contains(Attributes::NO_ALIAS) => {
                Object::NoAliasArgument
            }
            Value::Argument(_) => Object::Argument,
            Value::Inst(id) if is_fresh(&function[id]) => Object::Fresh,
            _ => Object::Unknown,
        };
        Pointer { base: Base::Local(value), object, offset: offset.filter(|_| constant.is_none()) }
    }
}

impl Module {
    /// The alias scopes by which two accesses never touch the same byte. There are none if they may.
    #[cfg(feature = "equiv")]
    pub(crate) fn scopes_apart(&self, function: &Function, a: &Inst, b: &Inst) -> Vec<u32> {
        let mut scopes = self.excluded_scopes(function, a, b);
        scopes.extend(self.excluded_scopes(function, b, a));
        scopes
    }

    /// The scopes of `scoped`, in each domain in which `other` aliases none of them.
    #[cfg(feature = "equiv")]
    fn excluded_scopes(&self, function: &Function, scoped: &Inst, other: &Inst) -> Vec<u32> {
        let list = |inst, kind| self.metadata_node(function.attachment(inst, kind)?);
        let (Some(scopes), Some(excluded)) = (list(scoped, "alias.scope"), list(other, "noalias")) else {
            return Vec::new();
        };
        let excluded: FxHashSet<u32> = excluded.nodes().collect();
        let mut by_domain = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (_, scope) in &scopes.fields {
            let Some(domain) = self.node(scope).map(|scope| scope.at(1).clone()) else { continue };
            // LLVM merges domains that are written alike, unless they are distinct.
            let is_distinct = self.node(&domain).is_some_and(|it| it.is_distinct || it.at(0) == &domain);
            let identity = if is_distinct { (domain.node(), String::new()) } else { (None, self.describe(&domain)) };
            by_domain.entry(identity).or_default().push(scope.node().filter(|it| excluded.contains(it)));
        }
        by_domain.into_values().filter_map(Option::<Vec<u32>>::from_iter).flatten().collect()
    }
}
