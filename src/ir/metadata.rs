//! Metadata nodes, and what they say about instructions: source places, loop hints, and promises about values.

#[cfg(feature = "equiv")]
use std::fmt::Write;

use compact_str::CompactString;
#[cfg(feature = "equiv")]
use rustc_hash::FxHashMap;

use super::{Function, Inst, Module, Pointee};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Field {
    Node(u32),
    /// A node that is spelled out where it is used.
    Inline(Box<MetadataNode>),
    Text(String),
    Int(i128),
    /// `null`, or any other constant, in one spelling.
    Other(CompactString),
}

static MISSING: Field = Field::Other(CompactString::const_new(""));

/// `!{...}`, or a specialized node such as `!DILocation(line: 3)`, whose fields have names.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MetadataNode {
    pub fields: Vec<(CompactString, Field)>,
    /// It is not the same as another that is written alike.
    pub is_distinct: bool,
    /// It is specialized, and so debug information.
    pub is_debug: bool,
}

impl MetadataNode {
    pub fn at(&self, index: usize) -> &Field {
        self.fields.get(index).map_or(&MISSING, |(_, field)| field)
    }

    fn named(&self, name: &str) -> &Field {
        self.fields.iter().find(|(known, _)| known == name).map_or(&MISSING, |(_, field)| field)
    }

    pub fn nodes(&self) -> impl Iterator<Item = u32> {
        self.fields.iter().filter_map(|(_, field)| field.node())
    }

    /// The half-open, wrapping intervals of a `!range`.
    #[cfg(feature = "equiv")]
    pub fn intervals(&self) -> Option<Vec<(i128, i128)>> {
        self.fields.chunks(2).map(|pair| Some((pair[0].1.int()?, pair.get(1)?.1.int()?))).collect()
    }
}

impl Field {
    pub fn node(&self) -> Option<u32> {
        if let Field::Node(node) = self { Some(*node) } else { None }
    }

    #[cfg(feature = "equiv")]
    pub fn is_node(&self) -> bool {
        matches!(self, Field::Node(_) | Field::Inline(_))
    }

    pub fn text(&self) -> Option<&str> {
        if let Field::Text(text) = self { Some(text) } else { None }
    }

    pub fn int(&self) -> Option<i128> {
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
    pub(crate) fn node(&self, field: &Field) -> Option<MetadataNode> {
        match field {
            Field::Node(number) => self.metadata_node(*number),
            Field::Inline(node) => Some((**node).clone()),
            _ => None,
        }
    }

    pub(crate) fn attached(&self, function: &Function, inst: &Inst, kind: &str) -> Option<MetadataNode> {
        self.node(&function.attached(inst, kind)?)
    }

    /// The field's structure, which is the same whatever numbers its module gives to nodes. Each node follows once, in
    /// the order in which they are met.
    #[cfg(feature = "equiv")]
    pub(crate) fn describe(&self, field: &Field) -> String {
        let (mut nodes, mut places, mut text) = (Vec::new(), FxHashMap::default(), String::new());
        let mut write = |field: &Field, nodes: &mut Vec<Field>, text: &mut String| {
            let place = match field {
                Field::Node(number) => *places.entry(*number).or_insert(nodes.len()),
                Field::Inline(_) => nodes.len(),
                Field::Text(string) => return text.push_str(&format!("!{string:?}")),
                Field::Int(number) => return text.push_str(&number.to_string()),
                Field::Other(other) => return text.push_str(other),
            };
            if place == nodes.len() {
                nodes.push(field.clone());
            }
            if !text.is_empty() {
                _ = write!(text, "!{place}");
            }
        };
        write(field, &mut nodes, &mut text);
        let mut next = 0;
        while let Some(node) = nodes.get(next).map(|field| self.node(field).unwrap_or_default()) {
            text += if next == 0 { "" } else { " " };
            text += if node.is_distinct { "distinct !{" } else { "!{" };
            for (index, (_, field)) in node.fields.iter().enumerate().filter(|_| !node.is_debug) {
                text += if index == 0 { "" } else { ", " };
                write(field, &mut nodes, &mut text);
            }
            text += "}";
            next += 1;
        }
        text
    }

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
    #[cfg(feature = "cli")]
    pub(crate) fn callers(&self, place: &SourcePlace) -> impl Iterator<Item = SourcePlace> {
        const MOST_DEPTH: usize = 256;
        let locations = std::iter::successors(place.inlined_at.and_then(|it| self.metadata_node(it)), |location| {
            self.metadata_node(location.named("inlinedAt").node()?)
        });
        locations.take(MOST_DEPTH).filter_map(|location| self.place(&location))
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn source_place(&self, function: &Function, inst: &Inst) -> Option<SourcePlace> {
        self.place(&self.attached(function, inst, "dbg")?)
    }

    /// The names of the source's variables, by the values that debug records give them.
    #[cfg(feature = "equiv")]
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
    #[cfg(feature = "equiv")]
    fn variable_name(&self, function: &Function, record: &Inst) -> Option<String> {
        let variable = self.metadata_node(function.described_variable(record)?)?;
        variable.named("name").text().map(str::to_owned)
    }

    pub(crate) fn loop_hints(&self, function: &Function, latch_branch: &Inst) -> LoopHints {
        let mut hints = LoopHints::default();
        let Some(list) = self.attached(function, latch_branch, "llvm.loop") else { return hints };
        for hint in list.fields.iter().skip(1).filter_map(|(_, field)| self.node(field)) {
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

    /// The half-open, wrapping intervals of a `!range`, or the one that a call or its callee gives its result.
    #[cfg(feature = "equiv")]
    pub(crate) fn value_ranges(&self, function: &Function, inst: &Inst) -> Vec<(i128, i128)> {
        if let Some(node) = self.attached(function, inst, "range") {
            return node.intervals().unwrap_or_default();
        }
        let Some(call) = inst.call() else { return Vec::new() };
        let declared = || self.declared(function.callee(inst)?)?.attributes.range.as_deref();
        Vec::from_iter(call.attributes.range.as_deref().or_else(declared).copied())
    }

    /// One interval that holds them all.
    #[cfg(feature = "equiv")]
    pub(crate) fn value_span(&self, function: &Function, inst: &Inst) -> Option<(i128, i128)> {
        let ranges = self.value_ranges(function, inst);
        Some((ranges.first()?.0, ranges.last()?.1))
    }
}
