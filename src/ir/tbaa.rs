//! Type-based alias analysis: what two `!tbaa` tags promise, in both of LLVM's formats.

use super::metadata::{Field, MetadataNode};
use super::{Function, Inst, Module};

/// How many types one question looks at. Past that, nothing is promised.
const MOST_TYPES: usize = 256;

#[derive(Clone)]
struct TypeNode<'m> {
    module: &'m Module,
    reference: Field,
    node: MetadataNode,
}

/// An access of the type `access`, at `offset` in an object of the type `base`.
pub(crate) struct Tag<'m> {
    base: TypeNode<'m>,
    access: TypeNode<'m>,
    offset: i128,
    /// The memory never changes.
    is_immutable: bool,
}

impl<'m> TypeNode<'m> {
    fn new(module: &'m Module, reference: &Field) -> Option<Self> {
        Some(TypeNode { module, reference: reference.clone(), node: module.node(reference)? })
    }

    /// `!{parent, size, name, (member, offset, size)...}` rather than `!{name, (member, offset)...}`.
    fn has_new_format(&self) -> bool {
        self.node.fields.len() >= 3 && self.node.at(0).is_node()
    }

    fn name(&self) -> Option<&str> {
        self.node.at(if self.has_new_format() { 2 } else { 0 }).text()
    }

    fn parent(&self) -> Option<Self> {
        TypeNode::new(self.module, self.node.at(if self.has_new_format() { 0 } else { 1 }))
    }

    /// Each with its offset. In the old format, a scalar's one member is its parent.
    fn members(&self) -> impl Iterator<Item = (&Field, i128)> {
        let (first, width) = if self.has_new_format() { (3, 3) } else { (1, 2) };
        let members = self.node.fields.get(first..).unwrap_or_default().chunks(width);
        members.map(|it| (&it[0].1, it.get(1).and_then(|offset| offset.1.int()).unwrap_or(0)))
    }

    /// The type and those above it, up to its root.
    fn ancestors(&self) -> Option<Vec<Self>> {
        let all: Vec<_> = std::iter::successors(Some(self.clone()), Self::parent).take(MOST_TYPES).collect();
        (all.len() < MOST_TYPES).then_some(all)
    }

    /// LLVM merges nodes that are written alike, unless they are distinct.
    fn is(&self, other: &Self) -> bool {
        if std::ptr::eq(self.module, other.module) && (self.reference == other.reference || self.node.is_distinct) {
            return self.reference == other.reference;
        }
        self.name() == other.name() && self.module.describe(&self.reference) == other.module.describe(&other.reference)
    }

    /// Whether it may have a member of the type `wanted`, at any depth.
    fn may_contain(&self, wanted: &Self) -> bool {
        let mut work = vec![self.clone()];
        for _ in 0..MOST_TYPES {
            let Some(outer) = work.pop() else { return false };
            for member in outer.members().filter_map(|(member, _)| TypeNode::new(self.module, member)) {
                if member.is(wanted) {
                    return true;
                }
                work.push(member);
            }
        }
        true
    }
}

impl<'m> Tag<'m> {
    /// `None` if it makes no sense as a tag.
    pub fn new(module: &'m Module, reference: &Field) -> Option<Self> {
        let tag = module.node(reference)?;
        let is_set = |index| tag.at(index).int().is_some_and(|flag| flag != 0);
        if !tag.at(0).is_node() || tag.fields.len() < 3 {
            // The oldest kind of tag is a scalar type.
            let ty = TypeNode::new(module, reference)?;
            return Some(Tag { base: ty.clone(), access: ty, offset: 0, is_immutable: is_set(2) });
        }
        let (base, access) = (TypeNode::new(module, tag.at(0))?, TypeNode::new(module, tag.at(1))?);
        let is_immutable = is_set(if access.has_new_format() { 4 } else { 3 });
        Some(Tag { base, access, offset: tag.at(2).int()?, is_immutable })
    }

    /// The object and each of its members that the access lies in, with its offset there.
    fn path(&self) -> Option<Vec<(TypeNode<'m>, i128)>> {
        let inner = |(ty, offset): &(TypeNode<'m>, i128)| {
            if ty.has_new_format() && ty.is(&self.access) {
                return None;
            }
            let (member, start) = ty.members().take_while(|(_, start)| start <= offset).last()?;
            Some((TypeNode::new(ty.module, member)?, offset.checked_sub(start)?))
        };
        let path: Vec<_> =
            std::iter::successors(Some((self.base.clone(), self.offset)), inner).take(MOST_TYPES).collect();
        (path.len() < MOST_TYPES).then_some(path)
    }

    /// If `inner` may access a part of the object that this accesses, whether the two may overlap.
    fn overlaps_part(&self, inner: &Tag<'m>, common: &TypeNode<'m>) -> Option<bool> {
        if self.access.is(&self.base) && self.access.is(common) {
            return Some(true);
        }
        let Some(path) = self.path() else { return Some(true) };
        if let Some((ty, offset)) = path.iter().find(|(ty, _)| ty.is(&inner.base)) {
            return Some(*offset == inner.offset || ty.is(&self.access) || inner.base.is(&inner.access));
        }
        (self.access.has_new_format() && self.access.may_contain(&inner.base)).then_some(true)
    }

    fn is_apart_from(&self, other: &Tag<'m>) -> bool {
        let (Some(own), Some(others)) = (self.access.ancestors(), other.access.ancestors()) else { return false };
        let shared = own.iter().rev().zip(others.iter().rev()).take_while(|(a, b)| a.is(b));
        // Types with different roots say nothing of each other.
        let Some((common, _)) = shared.last() else { return false };
        self.overlaps_part(other, common).or_else(|| other.overlaps_part(self, common)) != Some(true)
    }

    /// Whether `other` promises no more: it is of a part of this path, or of a more general type.
    pub fn implies(&self, other: &Tag<'m>) -> bool {
        if other.is_immutable && !self.is_immutable {
            return false;
        }
        if other.base.is(&other.access) && other.offset == 0 {
            return self.access.ancestors().is_some_and(|all| all.iter().any(|ty| ty.is(&other.access)));
        }
        let is_on_path = |(ty, offset): &(TypeNode, i128)| *offset == other.offset && ty.is(&other.base);
        self.access.is(&other.access) && self.path().is_some_and(|path| path.iter().any(is_on_path))
    }
}

impl Module {
    /// Whether the `!tbaa` tags of two accesses promise that they never touch the same byte. Callers tell tags
    /// apart by their numbers, so one that is spelled out in place promises nothing.
    pub(crate) fn tbaa_apart(&self, function: &Function, a: &Inst, b: &Inst) -> bool {
        let tag = |inst| Tag::new(self, &Field::Node(function.attachment(inst, "tbaa")?));
        tag(a).zip(tag(b)).is_some_and(|(a, b)| a.is_apart_from(&b))
    }

    /// Whether an access promises that its memory never changes.
    pub(crate) fn is_invariant(&self, function: &Function, access: &Inst) -> bool {
        let tag = function.attached(access, "tbaa").and_then(|it| Tag::new(self, &it));
        function.attached(access, "invariant.load").is_some() || tag.is_some_and(|it| it.is_immutable)
    }
}

/// Whether the `!tbaa` tag of the second access promises no more than that of the first.
pub(crate) fn tbaa_implies(first: (&Module, &Function, &Inst), second: (&Module, &Function, &Inst)) -> bool {
    let Some(wanted) = second.1.attached(second.2, "tbaa") else { return true };
    let given = first.1.attached(first.2, "tbaa").and_then(|given| Tag::new(first.0, &given));
    given.zip(Tag::new(second.0, &wanted)).is_some_and(|(given, wanted)| given.implies(&wanted))
}
