//! Sizes, alignments and offsets, from the `datalayout` string and the module's named types.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::{MAX_NESTING, Shape, Type};

/// What one index of a `getelementptr` adds to the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    /// The index times this many bytes.
    Scale(i64),
    /// This many bytes: the index names a field.
    Field(i64),
}

#[derive(Clone, Debug)]
struct Extent {
    /// Bytes that a store writes.
    stored: u64,
    align: u64,
    fields: Option<Arc<[u64]>>,
}

impl Extent {
    fn size(&self) -> Option<u64> {
        self.stored.checked_next_multiple_of(self.align)
    }
}

type NamedType = (Type, OnceLock<Option<Extent>>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// The `datalayout` and the `triple`, as they are written.
    specification: CompactString,
    triple: CompactString,
    pub big_endian: bool,
    /// The module leaves its layout to a target whose layout is not known here.
    pub is_guessed: bool,
    is_stated: bool,
    /// Bytes to which every structure that is not packed is aligned.
    aggregate_alignment: u64,
    /// The narrowest that any pointer's offsets are computed in.
    index_bits: Option<u32>,
    /// The address spaces that `"A"`, `"G"` and `"P"` stand for.
    named_spaces: Vec<(u8, u32)>,
    /// Bytes of alignment, by the `datalayout` letter and a width in bits.
    alignments: Vec<(u8, u32, u64)>,
    /// The address spaces whose pointers are more than an address, as those with bits that offsets leave alone.
    fat_spaces: Vec<u32>,
    /// Address space, width in bits, bytes of alignment.
    pointers: Vec<(u32, u32, u64)>,
    /// Extents are kept, or a type that names another twice at each level would take exponential time.
    named: Arc<FxHashMap<CompactString, NamedType>>,
}

impl Layout {
    /// Without a `datalayout`, LLVM takes the target's.
    pub fn read_triple(&mut self, triple: &str) {
        self.triple = triple.into();
        let is_usual = ["x86_64-", "aarch64-", "arm64-", "riscv64"].iter().any(|it| triple.starts_with(it))
            && !triple.ends_with("32");
        if !self.is_stated && !triple.is_empty() {
            self.is_guessed = !is_usual;
            self.alignments.extend([(b'i', 64, 8), (b'i', 128, 16)].into_iter().filter(|_| is_usual));
            // Those of `__ptr32` and `__ptr64`.
            let has_mixed_pointers = is_usual && !triple.starts_with("riscv");
            self.pointers.extend([(270, 32, 4), (271, 32, 4), (272, 64, 8)].into_iter().filter(|_| has_mixed_pointers));
        }
    }

    /// Whether `opt` may print `other` for a module with this layout: it fills in what is missing or out of date.
    #[cfg(feature = "equiv")]
    pub fn may_become(&self, other: &Layout) -> bool {
        fn lasting_parts(layout: &Layout) -> impl Iterator<Item = &str> {
            const UPGRADED: [&str; 8] = ["p270", "p271", "p272", "i128", "f80", "Fn32", "G1", "n"];
            layout.specification.split('-').filter(|part| !UPGRADED.iter().any(|it| part.starts_with(it)))
        }
        let architectures = [self, other].map(|layout| layout.triple.split('-').next());
        (self.triple.is_empty() || architectures[0] == architectures[1])
            && (self.specification.is_empty() || lasting_parts(self).eq(lasting_parts(other)))
            && (self.big_endian, self.pointer(0).0) == (other.big_endian, other.pointer(0).0)
    }

    pub fn named_space(&self, name: &str) -> u32 {
        self.named_spaces.iter().rfind(|row| name.as_bytes() == [row.0]).map_or(0, |row| row.1)
    }

    /// Whether an offset is so small that no pointer's arithmetic wraps on the way to it.
    pub fn is_modest(&self, offset: i64) -> bool {
        offset.unsigned_abs() < 1 << (self.index_bits.unwrap_or(64).clamp(2, 64) - 2)
    }

    /// Whether a pointer there is a plain address of 32 or 64 bits, as wide as one in the default address space.
    #[cfg(feature = "equiv")]
    pub fn is_flat(&self, space: u32) -> bool {
        let bits = self.pointer(space).0;
        matches!(bits, 32 | 64)
            && bits == self.pointer(0).0
            && ![0, space].iter().any(|it| self.fat_spaces.contains(it))
    }

    pub fn read_specification(&mut self, specification: &str) {
        (self.is_stated, self.is_guessed) = (true, false);
        self.specification = specification.into();
        self.alignments.clear();
        self.pointers.clear();
        for part in specification.split('-') {
            let Some((&letter, _)) = part.as_bytes().split_first().filter(|_| part.is_ascii()) else { continue };
            // An address space may have flags before it and a name after it, as in `pu1(global)`.
            let fields = part[1..].trim_start_matches(['u', 'e']);
            let number = |field: &str| field.split('(').next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
            let numbers: Vec<u32> = fields.split(':').map(number).collect();
            let bytes = |bits: u32| u64::from(bits / 8).max(1);
            match (letter, &numbers[..]) {
                (b'E', _) => self.big_endian = true,
                (b'p', &[space, bits @ 8..=128, align, ..]) => {
                    self.pointers.push((space, bits, bytes(align)));
                    let has_flags = fields.len() < part.len() - 1;
                    let is_fat = has_flags || numbers.get(4).is_some_and(|&index| index != bits);
                    self.fat_spaces.extend(is_fat.then_some(space));
                    self.index_bits = Some(self.index_bits.unwrap_or(64).min(numbers.get(4).copied().unwrap_or(bits)));
                }
                (b'p', &[space, ..]) => {
                    self.is_guessed = true;
                    self.fat_spaces.push(space);
                }
                (b'a', &[_, align, ..]) => self.aggregate_alignment = bytes(align),
                (b'A' | b'G' | b'P', &[space]) => self.named_spaces.push((letter, space)),
                (b'i' | b'f' | b'v', &[bits, align, ..]) => self.alignments.push((letter, bits, bytes(align))),
                _ => {}
            }
        }
    }

    pub fn define(&mut self, name: CompactString, ty: Type) {
        Arc::make_mut(&mut self.named).insert(name, (ty, OnceLock::new()));
    }

    pub fn definition(&self, name: &str) -> Option<&Type> {
        self.named.get(name).map(|(ty, _)| ty)
    }

    /// The parts of a type, looking through its name.
    pub fn shape<'a>(&'a self, ty: &'a Type) -> Option<&'a Shape> {
        match ty.shape()? {
            Shape::Named(name) => self.definition(name)?.shape(),
            shape => Some(shape),
        }
    }

    pub fn member<'a>(&'a self, ty: &'a Type, index: usize) -> Option<&'a Type> {
        match self.shape(ty)? {
            Shape::Struct { fields, .. } => fields.get(index),
            Shape::Array { element, .. } | Shape::Vector { element, .. } => Some(element),
            _ => None,
        }
    }

    pub fn member_count(&self, ty: &Type) -> Option<u64> {
        match self.shape(ty)? {
            Shape::Struct { fields, .. } => Some(fields.len() as u64),
            Shape::Array { len, .. } | Shape::Vector { len, scalable: false, .. } => Some(*len),
            _ => None,
        }
    }

    pub fn member_offset(&self, ty: &Type, index: usize) -> Option<u64> {
        match self.shape(ty)? {
            Shape::Struct { .. } => self.extent(ty, 0)?.fields?.get(index).copied(),
            _ => self.size(self.member(ty, index)?)?.checked_mul(index as u64),
        }
    }

    /// The width of an integer, float or pointer.
    pub fn bits(&self, ty: &Type) -> Option<u32> {
        match *ty {
            Type::Int(bits) => Some(bits),
            Type::Float(kind) => Some(kind.bits()),
            Type::Ptr(space) => Some(self.pointer(space).0),
            _ => None,
        }
    }

    /// The distance between two array elements of this type.
    pub fn size(&self, ty: &Type) -> Option<u64> {
        self.extent(ty, 0)?.size()
    }

    #[cfg(feature = "equiv")]
    pub fn alignment(&self, ty: &Type) -> Option<u64> {
        Some(self.extent(ty, 0)?.align)
    }

    /// The bytes that a load or a store of this type touches.
    pub fn stored_size(&self, ty: &Type) -> Option<u64> {
        Some(self.extent(ty, 0)?.stored)
    }

    /// A step for each index into `element`. Indices are given by their value where they are constant.
    pub fn steps(&self, element: &Type, indices: impl Iterator<Item = Option<i128>>) -> Option<Vec<Step>> {
        let mut within: Option<&Type> = None;
        let step = |index: Option<i128>| {
            if let Some(outer) = within.filter(|ty| matches!(self.shape(ty), Some(Shape::Struct { .. }))) {
                let field = usize::try_from(index?).ok()?;
                within = Some(self.member(outer, field)?);
                return Some(Step::Field(self.member_offset(outer, field)? as i64));
            }
            let inner = within.map_or(Some(element), |outer| self.member(outer, 0))?;
            // The lanes of a vector have no padding between them.
            let is_lane = within.is_some_and(|outer| outer.length().is_some());
            within = Some(inner);
            Some(Step::Scale(if is_lane { self.stored_size(inner)? } else { self.size(inner)? } as i64))
        };
        indices.map(step).collect()
    }

    fn pointer(&self, space: u32) -> (u32, u64) {
        let find = |space| self.pointers.iter().rfind(|row| row.0 == space).map(|row| (row.1, row.2));
        find(space).or(find(0)).unwrap_or((64, 8))
    }

    fn stated_alignment(&self, letter: u8, bits: u32) -> Option<u64> {
        self.alignments.iter().rfind(|row| (row.0, row.1) == (letter, bits)).map(|row| row.2)
    }

    /// An integer is aligned as the next wider one that has a rule, or as the widest.
    fn integer_alignment(&self, bits: u32) -> u64 {
        let stated = self.alignments.iter().rev().filter(|row| row.0 == b'i').map(|row| (row.1, row.2));
        let rules = stated.chain([(8, 1), (16, 2), (32, 4), (64, 4)]);
        let widest = rules.clone().map(|rule| rule.0).max().unwrap_or(64);
        rules.filter(|rule| rule.0 >= bits.min(widest)).min_by_key(|rule| rule.0).map_or(1, |rule| rule.1)
    }

    fn extent(&self, ty: &Type, depth: usize) -> Option<Extent> {
        let plain = |bits: u64, align| Some(Extent { stored: bits.div_ceil(8), align, fields: None });
        let natural = |letter, bits: u64| {
            let stated = self.stated_alignment(letter, u32::try_from(bits).ok()?);
            plain(bits, stated.unwrap_or(bits.div_ceil(8).next_power_of_two()))
        };
        match *ty {
            Type::Int(bits) => return plain(bits.into(), self.integer_alignment(bits)),
            Type::Float(kind) => return natural(b'f', kind.bits().into()),
            Type::Ptr(space) => return plain(self.pointer(space).0.into(), self.pointer(space).1),
            _ if depth > 2 * MAX_NESTING => return None,
            _ => {}
        }
        match ty.shape()? {
            Shape::Vector { len, scalable: false, element } => {
                natural(b'v', len.checked_mul(self.bits(element)?.into())?)
            }
            Shape::Array { len, element } => {
                let element = self.extent(element, depth + 1)?;
                Some(Extent { stored: element.size()?.checked_mul(*len)?, align: element.align, fields: None })
            }
            Shape::Struct { fields, packed } => {
                let (mut end, mut align, mut offsets) = (0u64, 1, Vec::with_capacity(fields.len()));
                for field in fields {
                    let field = self.extent(field, depth + 1)?;
                    let field_align = if *packed { 1 } else { field.align };
                    let offset = end.checked_next_multiple_of(field_align)?;
                    offsets.push(offset);
                    (end, align) = (offset.checked_add(field.size()?)?, align.max(field_align));
                }
                let stored = end.checked_next_multiple_of(align)?;
                let align = if *packed { align } else { align.max(self.aggregate_alignment) };
                Some(Extent { stored, align, fields: Some(offsets.into()) })
            }
            Shape::Named(name) => {
                let (body, known) = self.named.get(name)?;
                // Not `get_or_init`: a type that contains itself would enter it twice.
                let extent = known.get().cloned().unwrap_or_else(|| self.extent(body, depth + 1));
                known.get_or_init(|| extent).clone()
            }
            _ => None,
        }
    }
}
