//! Metadata nodes, and what they say about instructions: source places, loop hints, and promises about memory.

use compact_str::CompactString;

use super::function::Pointee;
use super::{Function, Inst, Module};

/// How many links of a chain of scopes or types are followed.
const MOST_LINKS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Field {
    Node(u32),
    Text(String),
    Int(i128),
    Other,
}

/// `!{...}`, or a specialized node such as `!DILocation(line: 3)`, whose fields have names.
#[derive(Clone, Debug, Default)]
pub(crate) struct MetadataNode {
    pub fields: Vec<(CompactString, Field)>,
}

impl MetadataNode {
    fn at(&self, index: usize) -> &Field {
        self.fields.get(index).map_or(&Field::Other, |(_, field)| field)
    }

    fn named(&self, name: &str) -> &Field {
        self.fields.iter().find(|(known, _)| known == name).map_or(&Field::Other, |(_, field)| field)
    }

    fn nodes(&self) -> impl Iterator<Item = u32> {
        self.fields.iter().filter_map(|(_, field)| field.node())
    }
}

impl Field {
    fn node(&self) -> Option<u32> {
        if let Field::Node(node) = self { Some(*node) } else { None }
    }

    fn text(&self) -> Option<&str> {
        if let Field::Text(text) = self { Some(text) } else { None }
    }

    fn int(&self) -> Option<i128> {
        if let Field::Int(number) = self { Some(*number) } else { None }
    }
}

/// A place in the program that the IR was compiled from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SourcePlace {
    pub file: String,
    pub directory: String,
    pub line: usize,
    pub column: usize,
    /// The location of the call that it was inlined at.
    inlined_at: Option<u32>,
}

/// What the `llvm.loop` node of a loop's latch says.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoopHints {
    pub start: Option<SourcePlace>,
    /// The user asked for vectors, which lets LLVM reorder float reductions.
    pub allows_reordering: bool,
    pub is_vectorized: bool,
    /// Accesses of these groups do not depend on each other across iterations.
    pub parallel_groups: Vec<u32>,
}

impl Module {
    fn place(&self, location: &MetadataNode) -> Option<SourcePlace> {
        let scope = self.metadata_node(location.named("scope").node()?)?;
        let file = self.metadata_node(scope.named("file").node()?)?;
        let number = |name| location.named(name).int().and_then(|it| usize::try_from(it).ok());
        Some(SourcePlace {
            file: file.named("filename").text()?.to_owned(),
            directory: file.named("directory").text().unwrap_or_default().to_owned(),
            line: number("line").filter(|&line| line > 0)?,
            column: number("column").unwrap_or(0),
            inlined_at: location.named("inlinedAt").node(),
        })
    }

    /// The calls that `place` was inlined through, from the inside out.
    pub(crate) fn callers(&self, place: &SourcePlace) -> impl Iterator<Item = SourcePlace> {
        const MOST_DEPTH: usize = 256;
        let locations = std::iter::successors(place.inlined_at.and_then(|it| self.metadata_node(it)), |location| {
            self.metadata_node(location.named("inlinedAt").node()?)
        });
        locations.take(MOST_DEPTH).filter_map(|location| self.place(&location))
    }

    pub(crate) fn source_place(&self, function: &Function, inst: &Inst) -> Option<SourcePlace> {
        self.place(&self.attached(function, inst, "dbg")?)
    }

    /// The names of the source's variables, by the values that debug records give them.
    pub(crate) fn variable_names(&self, function: &Function) -> rustc_hash::FxHashMap<super::Value, String> {
        const MOST_RECORDS: usize = 4096;
        let is_record = |inst: &&Inst| inst.opcode == super::Opcode::DebugRecord && inst.operands.len() == 1;
        let mut names = rustc_hash::FxHashMap::default();
        for record in function.inst_ids().map(|id| &function[id]).filter(is_record).take(MOST_RECORDS) {
            let value = record.operands[0].value;
            if !names.contains_key(&value) {
                names.extend(self.variable_name(function, record).map(|name| (value, name)));
            }
        }
        names
    }

    /// The name of the variable that a debug record describes.
    fn variable_name(&self, function: &Function, record: &Inst) -> Option<String> {
        let variable = self.metadata_node(function.described_variable(record)?)?;
        variable.named("name").text().map(str::to_owned)
    }

    pub(crate) fn loop_hints(&self, function: &Function, latch_branch: &Inst) -> LoopHints {
        let mut hints = LoopHints::default();
        let Some(list) = self.attached(function, latch_branch, "llvm.loop") else { return hints };
        for hint in list.nodes().skip(1).filter_map(|node| self.metadata_node(node)) {
            let number = hint.at(1).int().unwrap_or(1);
            match hint.at(0).text() {
                Some("llvm.loop.vectorize.enable") => hints.allows_reordering |= number != 0,
                Some("llvm.loop.vectorize.width") => hints.allows_reordering |= number > 1,
                Some("llvm.loop.isvectorized") => hints.is_vectorized = number != 0,
                Some("llvm.loop.parallel_accesses") => hints.parallel_groups.extend(hint.nodes()),
                _ if hints.start.is_none() => hints.start = self.place(&hint),
                _ => {}
            }
        }
        hints
    }

    pub(crate) fn access_groups(&self, function: &Function, inst: &Inst) -> Vec<u32> {
        let Some(group) = function.attachment(inst, "llvm.access.group") else { return Vec::new() };
        let listed: Vec<u32> = self.metadata_node(group).map(|node| node.nodes().collect()).unwrap_or_default();
        if listed.is_empty() { vec![group] } else { listed }
    }

    /// What is said of the pointer that `inst` gives.
    pub(crate) fn pointee(&self, function: &Function, inst: &Inst) -> Pointee {
        if let Some(call) = inst.call() {
            let own = &call.attributes.pointee;
            let declared = function.callee(inst).and_then(|name| self.declared(name));
            let other = declared.map_or(own, |callee| &callee.attributes.pointee);
            return Pointee {
                align: own.align.max(other.align),
                bytes: own.bytes.max(other.bytes),
                bytes_unless_null: own.bytes_unless_null.max(other.bytes_unless_null),
                ty: None,
            };
        }
        if let (super::Detail::Element(ty), super::Opcode::Alloca) = (&inst.detail, inst.opcode) {
            let ty = inst.operands.is_empty().then(|| ty.clone());
            return Pointee { align: inst.align.unwrap_or(0), ty, ..Pointee::default() };
        }
        let number = |kind| self.attached(function, inst, kind).and_then(|node| u64::try_from(node.at(0).int()?).ok());
        Pointee {
            align: number("align").map_or(0, u64::trailing_zeros).min(32) as u8,
            bytes: number("dereferenceable").unwrap_or(0),
            bytes_unless_null: number("dereferenceable_or_null").unwrap_or(0),
            ty: None,
        }
    }

    /// How many bytes can be read there.
    pub(crate) fn dereferenceable(&self, pointee: &Pointee) -> u64 {
        pointee.ty.as_ref().and_then(|ty| self.layout.size(ty)).unwrap_or(0).max(pointee.bytes)
    }

    pub(crate) fn dereferenceable_unless_null(&self, pointee: &Pointee) -> u64 {
        self.dereferenceable(pointee).max(pointee.bytes_unless_null)
    }

    /// The half-open, wrapping intervals of a `!range`, or the one that a call or its callee gives its result.
    pub(crate) fn value_ranges(&self, function: &Function, inst: &Inst) -> Vec<(i128, i128)> {
        if let Some(node) = self.attached(function, inst, "range") {
            return node.fields.chunks_exact(2).filter_map(|pair| Some((pair[0].1.int()?, pair[1].1.int()?))).collect();
        }
        let Some(call) = inst.call() else { return Vec::new() };
        let declared = || self.declared(function.callee(inst)?)?.attributes.range.as_deref();
        Vec::from_iter(call.attributes.range.as_deref().or_else(declared).copied())
    }

    /// One interval that holds them all.
    pub(crate) fn value_span(&self, function: &Function, inst: &Inst) -> Option<(i128, i128)> {
        let ranges = self.value_ranges(function, inst);
        Some((ranges.first()?.0, ranges.last()?.1))
    }

    /// Whether a load or a call is `noundef`.
    pub(crate) fn is_never_undefined(&self, function: &Function, inst: &Inst) -> bool {
        self.attached(function, inst, "noundef").is_some()
            || self.call_attributes(function, inst).contains(super::Attributes::NO_UNDEF)
    }

    /// Whether `!tbaa` or alias scopes promise that two accesses never touch the same byte.
    pub(crate) fn promised_apart(&self, function: &Function, a: &Inst, b: &Inst) -> bool {
        self.tbaa_apart(function, a, b) || !self.scopes_apart(function, a, b).is_empty()
    }

    /// Whether the `!tbaa` tags of two accesses promise that they never touch the same byte.
    pub(crate) fn tbaa_apart(&self, function: &Function, a: &Inst, b: &Inst) -> bool {
        let tags = self.attached(function, a, "tbaa").zip(self.attached(function, b, "tbaa"));
        tags.is_some_and(|(a, b)| !self.may_lie_in(&a, &b) && !self.may_lie_in(&b, &a))
    }

    /// The alias scopes by which two accesses never touch the same byte. There are none if they may.
    pub(crate) fn scopes_apart(&self, function: &Function, a: &Inst, b: &Inst) -> Vec<u32> {
        let scoped = [(a, b), (b, a)].into_iter().find(|(scoped, other)| self.scopes_exclude(function, scoped, other));
        let scopes = scoped.and_then(|(scoped, _)| self.attached(function, scoped, "alias.scope"));
        scopes.map(|scopes| scopes.nodes().collect()).unwrap_or_default()
    }

    /// Whether walking down from `outer`'s base type, along its offset, comes to `inner`'s base type and offset.
    fn may_lie_in(&self, outer: &MetadataNode, inner: &MetadataNode) -> bool {
        let (Some(mut ty), Some(mut offset)) = (outer.at(0).node(), outer.at(2).int()) else { return true };
        for _ in 0..MOST_LINKS {
            if Some(ty) == inner.at(0).node() {
                return Some(offset) == inner.at(2).int() || inner.at(0) == inner.at(1);
            }
            let Some(node) = self.metadata_node(ty) else { return true };
            let members = node.fields.get(1..).unwrap_or_default().chunks(2);
            let members = members.filter_map(|it| Some((it[0].1.node()?, it.get(1).map_or(Some(0), |at| at.1.int())?)));
            let Some((member, start)) = members.take_while(|&(_, start)| start <= offset).last() else { return false };
            (ty, offset) = (member, offset - start);
        }
        true
    }

    /// Whether, in some domain, every scope of `scoped` is one that `other` does not alias.
    fn scopes_exclude(&self, function: &Function, scoped: &Inst, other: &Inst) -> bool {
        let (Some(scopes), Some(excluded)) =
            (self.attached(function, scoped, "alias.scope"), self.attached(function, other, "noalias"))
        else {
            return false;
        };
        let domain = |scope: u32| self.metadata_node(scope).and_then(|node| node.at(1).node());
        let is_excluded = |scope: u32| excluded.nodes().any(|it| it == scope);
        scopes.nodes().any(|scope| scopes.nodes().filter(|&it| domain(it) == domain(scope)).all(is_excluded))
    }
}
