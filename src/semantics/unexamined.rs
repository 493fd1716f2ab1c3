//! The closed world, for all that is not an op of the code: headers, what the functions refer to, and loop metadata.

use std::collections::BTreeSet;

use compact_str::CompactString;
use rustc_hash::FxHashSet;

use super::Variants;
use crate::ir::{
    Attribute, Attributes, BlockId, Constant, Detail, Family, Field, Function, Global, Loops, Memory, Module, Opcode,
    Operand, Position, Shape, Tag, Treatment, Type, intrinsic,
};

/// A difference between two functions that running their code does not examine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unexamined {
    #[error("the two modules have different data layouts or target triples")]
    Layout,
    #[error("the two modules define `%{0}` differently")]
    NamedType(CompactString),
    #[error("the two modules give `@{0}` different signatures")]
    Signature(CompactString),
    #[error("only the target has `{annotation}` on {place}")]
    Added { annotation: String, place: Place },
    #[error("only the source has `{annotation}` on {place}")]
    Dropped { annotation: String, place: Place },
    #[error("the two modules define `@{0}` differently")]
    Global(CompactString),
    #[error("the target uses `@{0}`, which the source's module lacks")]
    NewSymbol(CompactString),
    #[error("only one side makes a pointer into address space {0} of an integer or of memory")]
    Space(u32),
}

/// What an annotation stands on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Place {
    #[error("`@{0}`")]
    Symbol(CompactString),
    /// From 1.
    #[error("parameter {1} of `@{0}`")]
    Parameter(CompactString, usize),
    #[error("a loop")]
    Loop,
    #[error("an access")]
    Access,
    #[error("a call")]
    Call,
}

type Examined = Result<(), Unexamined>;

fn added(annotation: impl ToString, place: Place) -> Examined {
    Err(Unexamined::Added { annotation: crate::diagnostic::excerpt(&annotation.to_string()).into(), place })
}

#[derive(Clone, Copy)]
struct Side<'m> {
    module: &'m Module,
    function: &'m Function,
}

struct Comparison<'m> {
    source: Side<'m>,
    target: Side<'m>,
    /// Found when it is first needed, since that takes a walk of both modules.
    variants: std::cell::OnceCell<Variants>,
}

pub(crate) fn unexamined(source: (&Module, &Function), target: (&Module, &Function)) -> Option<Unexamined> {
    let [source, target] = [source, target].map(|(module, function)| Side { module, function });
    Comparison { source, target, variants: Default::default() }.examine().err()
}

/// What decides whether a loop may run for ever must stay in its step. Each function comes with its blocks' steps.
pub(crate) fn unexamined_in_steps(sides: [(&Module, &Function, &[u32]); 2]) -> Option<Unexamined> {
    let [source, target] = sides.map(|(module, function, step_of)| {
        let LoopProperties { must_progress, may_spin, .. } = LoopProperties::of(Side { module, function });
        let insts = function.inst_ids().map(|id| &function[id]);
        let effects = insts.filter(|inst| function.callee(inst).is_some_and(|name| intrinsic::is(name, "sideeffect")));
        let steps = |blocks: Vec<u32>| FxHashSet::from_iter(blocks.into_iter().map(|block| step_of[block as usize]));
        Progress {
            must: steps(must_progress),
            may_spin: steps(may_spin),
            has_effect: steps(effects.map(|it| it.block.0).collect()),
        }
    });
    let (module, function, _) = sides[0];
    let all_must_end =
        module.attributes(&function.attributes).intersects(Attributes::MUST_PROGRESS | Attributes::WILL_RETURN);
    if !all_must_end && target.must.iter().any(|step| source.may_spin.contains(step) || !source.must.contains(step)) {
        return added("llvm.loop.mustprogress", Place::Loop).err();
    }
    let dropped = Unexamined::Dropped { annotation: "llvm.sideeffect".into(), place: Place::Call };
    (!source.has_effect.is_subset(&target.has_effect)).then_some(dropped)
}

/// The steps that have a `mustprogress` loop, another loop, and a call of `llvm.sideeffect`.
struct Progress {
    must: FxHashSet<u32>,
    may_spin: FxHashSet<u32>,
    has_effect: FxHashSet<u32>,
}

impl Comparison<'_> {
    fn examine(&self) -> Examined {
        if !self.source.module.layout.may_become(&self.target.module.layout) {
            return Err(Unexamined::Layout);
        }
        self.headers(self.source.function, self.target.function)?;
        if !std::ptr::eq(self.source.module, self.target.module) {
            self.references()?;
        }
        self.loops()?;
        self.tags()?;
        self.spaces()?;
        self.variant_entries()
    }

    fn variants(&self) -> &Variants {
        self.variants.get_or_init(|| Variants::of(self.source.module, self.target.module))
    }

    fn headers(&self, source: &Function, target: &Function) -> Examined {
        let name = &target.name;
        if source.result != target.result
            || !source.parameters.iter().map(|it| &it.ty).eq(target.parameters.iter().map(|it| &it.ty))
        {
            return Err(Unexamined::Signature(name.clone()));
        }
        let (given, claimed) =
            (self.source.module.memory(&source.attributes), self.target.module.memory(&target.attributes));
        let (old, new) =
            (self.source.module.compared(&source.attributes), self.target.module.compared(&target.attributes));
        attributes(&Vec::from_iter(old), &Vec::from_iter(new), given & claimed == given, &Place::Symbol(name.clone()))?;
        self.attachments(&source.metadata, &target.metadata, name)?;
        for ((old, new), number) in source.parameters.iter().zip(&target.parameters).zip(1..) {
            let place = Place::Parameter(name.clone(), number);
            let is_weaker = old.attributes.contains(new.attributes & Attributes::NO_MEMORY);
            attributes(&Vec::from_iter(&old.compared), &Vec::from_iter(&new.compared), is_weaker, &place)?;
            // Of a copy, it says where the caller puts it.
            if new.attributes.contains(Attributes::BY_VALUE) && old.pointee.align != new.pointee.align {
                return added(format_args!("align {}", 1u64 << new.pointee.align), place);
            }
        }
        Ok(())
    }

    /// Of a function or a global.
    fn attachments(
        &self,
        source: &[(CompactString, Field)],
        target: &[(CompactString, Field)],
        name: &str,
    ) -> Examined {
        let described = |module: &Module, list: &[(CompactString, Field)]| -> Vec<String> {
            let meaningful = list.iter().filter(|(kind, _)| Family::Metadata.treatment(kind) != Treatment::Hint);
            meaningful.map(|(kind, field)| format!("!{kind} {}", module.describe(field))).collect()
        };
        let given = FxHashSet::from_iter(described(self.source.module, source));
        let new = described(self.target.module, target).into_iter().find(|it| !given.contains(it));
        new.map_or(Ok(()), |annotation| added(annotation, Place::Symbol(name.into())))
    }

    /// Code knows symbols and named types by their names, so that each must mean the same in both modules.
    fn references(&self) -> Examined {
        let (source, target) = (self.source.module, self.target.module);
        let mut uses = Uses::default();
        uses.add_function(self.source.function);
        let of_source = uses.symbols.len();
        uses.add_function(self.target.function);
        let mut next = 0;
        while let Some(name) = uses.symbols.get_index(next).cloned() {
            match (source.global(&name), target.global(&name), source.declared(&name), target.declared(&name)) {
                (Some(old), Some(new), ..) => {
                    self.globals(&name, old, new)?;
                    uses.add_type(&new.ty);
                    new.initializer.iter().for_each(|value| uses.add_constant(value));
                }
                _ if is_known_intrinsic(&name) => {}
                (_, _, Some(old), Some(new)) if intrinsic::base_name(&name).is_some() => self.intrinsics(old, new)?,
                (_, _, Some(old), Some(new)) => {
                    self.headers(old, new)?;
                    uses.add_header(new);
                }
                (None, _, None, Some(new)) => self.new_declaration(new)?,
                // Either the source alone uses it, or nothing is known of it on either side.
                (None, None, None, None) => {}
                (_, None, _, None) if next < of_source => {}
                _ => return Err(Unexamined::NewSymbol(name)),
            }
            next += 1;
        }
        let mut next = 0;
        while let Some(name) = uses.types.get_index(next).cloned() {
            match (source.layout.definition(&name), target.layout.definition(&name)) {
                (Some(old), Some(new)) if old != new => return Err(Unexamined::NamedType(name)),
                (Some(ty), _) | (_, Some(ty)) => uses.add_type(ty),
                (None, None) => {}
            }
            next += 1;
        }
        Ok(())
    }

    fn globals(&self, name: &CompactString, source: &Global, target: &Global) -> Examined {
        let is_same = (&source.ty, source.space, source.align) == (&target.ty, target.space, target.align)
            && (source.is_constant, source.is_alias) == (target.is_constant, target.is_alias)
            && source.initializer == target.initializer;
        if !is_same {
            return Err(Unexamined::Global(name.clone()));
        }
        let (old, new) =
            (self.source.module.compared(&source.attributes), self.target.module.compared(&target.attributes));
        attributes(&Vec::from_iter(old), &Vec::from_iter(new), false, &Place::Symbol(name.clone()))?;
        self.attachments(&source.metadata, &target.metadata, name)
    }

    /// Of an intrinsic that is not known, the code believes what the declaration says of its effects, and nothing else.
    fn intrinsics(&self, source: &Function, target: &Function) -> Examined {
        let promises = |side: Side, function: &Function| -> (Attributes, Memory) {
            let promised = Attributes::NO_UNWIND | Attributes::WILL_RETURN | Attributes::SPECULATABLE;
            (side.module.attributes(&function.attributes) & promised, side.module.memory(&function.attributes))
        };
        let (old, new) = (promises(self.source, source), promises(self.target, target));
        if old.0.contains(new.0) && old.1 & new.1 == old.1 {
            Ok(())
        } else {
            Err(Unexamined::Global(target.name.clone()))
        }
    }

    /// A vector variant may be declared anew, if it claims no more than its scalar function.
    fn new_declaration(&self, declared: &Function) -> Examined {
        let scalar = self.variants().scalar_of(&declared.name).filter(|_| !declared.is_definition());
        let Some(scalar) = scalar else { return Err(Unexamined::NewSymbol(declared.name.clone())) };
        let Some(source) = self.source.module.declared(&scalar).filter(|_| !is_known_intrinsic(&scalar)) else {
            return Ok(());
        };
        let given: Vec<_> = self.source.module.compared(&source.attributes).collect();
        let mut claimed = self.target.module.compared(&declared.attributes);
        let new = claimed.find(|it| it.treatment == Treatment::Kept && !given.contains(it));
        new.map_or(Ok(()), |attribute| added(attribute, Place::Symbol(declared.name.clone())))
    }

    /// The vector variants that the target's calls name are promises to a later pass.
    fn variant_entries(&self) -> Examined {
        let entries = |side: Side<'_>| -> Vec<String> {
            let calls = side.function.inst_ids().filter_map(|id| side.function[id].call());
            let lists = calls.map(|call| &call.attributes).chain([&side.function.attributes]);
            lists.flat_map(|list| side.module.variants(list)).map(String::from).collect()
        };
        let given = FxHashSet::from_iter(entries(self.source));
        let new = entries(self.target).into_iter().find(|it| !given.contains(it) && !self.variants().knows(it));
        new.map_or(Ok(()), |entry| added(entry, Place::Call))
    }

    fn tags(&self) -> Examined {
        let distinct = |side: Side<'_>| {
            let mut seen = FxHashSet::default();
            let tags = side.function.inst_ids().filter_map(|id| side.function.attached(&side.function[id], "tbaa"));
            tags.filter(|tag| tag.node().is_none_or(|number| seen.insert(number))).collect::<Vec<_>>()
        };
        let (source, target) = (self.source.module, self.target.module);
        let given = distinct(self.source);
        let described: FxHashSet<_> = given.iter().map(|tag| source.describe(tag)).collect();
        for new in distinct(self.target).iter().filter(|tag| !described.contains(&target.describe(tag))) {
            let implies = |new: Tag| given.iter().filter_map(|old| Tag::new(source, old)).any(|old| old.implies(&new));
            if !Tag::new(target, new).is_some_and(implies) {
                return added(format_args!("!tbaa {}", target.describe(new)), Place::Access);
            }
        }
        Ok(())
    }

    /// A run has one memory, but the same number may be another place in another address space.
    fn spaces(&self) -> Examined {
        let made = |Side { function, .. }: Side| {
            let is_cast = |operand: &&Operand| matches!(function.constant(operand.value), Some(Constant::Expression(it)) if it.opcode == Opcode::IntToPtr);
            let types = function.inst_ids().map(|id| &function[id]).flat_map(|inst| {
                let own = matches!(inst.opcode, Opcode::IntToPtr | Opcode::Load | Opcode::Call).then_some(&inst.ty);
                own.into_iter().chain(inst.operands.iter().filter(is_cast).map(|operand| &operand.ty))
            });
            BTreeSet::from_iter(
                types.filter_map(|ty| if let Type::Ptr(space) = *ty.lane() { Some(space) } else { None }),
            )
        };
        let (source, target) = (made(self.source), made(self.target));
        match source.symmetric_difference(&target).max() {
            Some(&space) if source.union(&target).any(|&it| it != 0) => Err(Unexamined::Space(space)),
            _ => Ok(()),
        }
    }

    fn loops(&self) -> Examined {
        let (source, target) = (LoopProperties::of(self.source), LoopProperties::of(self.target));
        if let Some(new) = target.kept.iter().find(|it| !source.kept.contains(*it)) {
            return added(new, Place::Loop);
        }
        if target.allows_reordering && !source.allows_reordering {
            return added("llvm.loop.vectorize.enable", Place::Loop);
        }
        Ok(())
    }
}

fn is_known_intrinsic(name: &str) -> bool {
    intrinsic::is_ignored(name) || intrinsic::base_name(name).and_then(intrinsic::memory).is_some()
}

/// `allows_more_memory` says that the target's attributes about memory promise no more than the source's.
fn attributes(source: &[&Attribute], target: &[&Attribute], allows_more_memory: bool, place: &Place) -> Examined {
    const OF_MEMORY: [&str; 5] = ["memory", "readnone", "readonly", "writeonly", "argmemonly"];
    let is_implied =
        |it: &Attribute| allows_more_memory && it.position != Position::Result && OF_MEMORY.contains(&it.name.as_str());
    let (old, new) = (FxHashSet::from_iter(source), FxHashSet::from_iter(target));
    if let Some(attribute) = target.iter().find(|it| !old.contains(it) && !is_implied(it)) {
        return added(attribute, place.clone());
    }
    match source.iter().find(|it| it.treatment != Treatment::Kept && !new.contains(it)) {
        Some(attribute) => Err(Unexamined::Dropped { annotation: attribute.to_string(), place: place.clone() }),
        None => Ok(()),
    }
}

/// The symbols and the named types that some IR refers to, in the order in which they are met.
#[derive(Default)]
struct Uses {
    symbols: indexmap::IndexSet<CompactString>,
    types: indexmap::IndexSet<CompactString>,
}

impl Uses {
    fn add_header(&mut self, function: &Function) {
        self.add_type(&function.result);
        for parameter in &function.parameters {
            parameter.pointee.ty.iter().chain([&parameter.ty]).for_each(|ty| self.add_type(ty));
        }
    }

    fn add_function(&mut self, function: &Function) {
        self.add_header(function);
        function.header_constants.iter().for_each(|constant| self.add_constant(constant));
        for inst in function.inst_ids().map(|id| &function[id]) {
            self.add_type(&inst.ty);
            match &inst.detail {
                Detail::Element(element) => self.add_type(element),
                Detail::Call(call) => {
                    call.argument_attributes.iter().flat_map(|(_, it)| &it.pointee.ty).for_each(|ty| self.add_type(ty));
                }
                _ => {}
            }
            for operand in &inst.operands {
                self.add_type(&operand.ty);
                function.constant(operand.value).into_iter().for_each(|constant| self.add_constant(constant));
            }
        }
    }

    fn add_constant(&mut self, constant: &Constant) {
        match constant {
            Constant::Aggregate(parts) => parts.iter().for_each(|(_, part)| self.add_constant(part)),
            Constant::Expression(expression) => {
                self.add_type(&expression.element);
                expression.operands.iter().for_each(|(_, part)| self.add_constant(part));
            }
            _ => constant.for_each_global(&mut |name| _ = self.symbols.insert(name.into())),
        }
    }

    fn add_type(&mut self, ty: &Type) {
        match ty.shape() {
            Some(Shape::Named(name)) => _ = self.types.insert(name.clone()),
            Some(Shape::Array { element, .. }) => self.add_type(element),
            Some(Shape::Struct { fields, .. }) => fields.iter().for_each(|field| self.add_type(field)),
            _ => {}
        }
    }
}

/// What a function's `!llvm.loop` nodes say that is neither a hint nor part of the code.
#[derive(Default)]
struct LoopProperties {
    kept: indexmap::IndexSet<String>,
    /// The headers of the loops that are `mustprogress`, and of those that are not.
    must_progress: Vec<u32>,
    may_spin: Vec<u32>,
    /// Some loop lets a vectorizer reorder its floats.
    allows_reordering: bool,
}

impl LoopProperties {
    fn of(Side { module, function }: Side) -> Self {
        let (mut all, loops) = (LoopProperties::default(), Loops::new(function));
        let mut progressing = FxHashSet::default();
        for &block in &function.order {
            let list = function.terminator(block).and_then(|id| function.attached(&function[id], "llvm.loop"));
            if list.is_some_and(|list| all.add(module, &list)) {
                progressing.insert(block);
            }
        }
        for cycle in loops.cycles.ids() {
            let must_progress = loops.entries_and_latches(cycle).1.iter().any(|&it| progressing.contains(&BlockId(it)));
            let headers = if must_progress { &mut all.must_progress } else { &mut all.may_spin };
            headers.push(loops.cycles.header(cycle));
        }
        all
    }

    /// Gives whether the list, or a follow-up in it, has `mustprogress`.
    fn add(&mut self, module: &Module, list: &Field) -> bool {
        let (mut work, mut seen, mut must_progress) = (vec![list.clone()], FxHashSet::default(), false);
        while let Some(field) = work.pop() {
            let is_new = field.node().is_none_or(|number| seen.insert(number));
            let Some(node) = module.node(&field).filter(|node| is_new && !node.is_debug) else { continue };
            let name = node.at(0).text().map(|name| name.strip_prefix("llvm.loop.").unwrap_or(name));
            match name.map(|name| (name, Family::LoopProperty.treatment(name))) {
                Some(("mustprogress", _)) => must_progress = true,
                Some(("vectorize.enable", _)) => self.allows_reordering |= node.at(1).int() != Some(0),
                Some(("vectorize.width", _)) => self.allows_reordering |= node.at(1).int().is_some_and(|it| it > 1),
                Some((_, Treatment::Modelled)) => {}
                // A follow-up holds the properties of the loops that a pass will make.
                None | Some((_, Treatment::Hint)) => work.extend(node.fields.into_iter().map(|(_, field)| field)),
                Some(_) => _ = self.kept.insert(module.describe(&field)),
            }
        }
        must_progress
    }
}
