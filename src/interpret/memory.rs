//! Memory: objects in windows of the address space, and sparse pages of bytes with their marks.
//!
//! While the source runs, an object of unknown size grows: what is accessed is there, and what an `inbounds` address
//! reaches is in bounds. The target then gets exactly those two spans, so a dropped mask is an access out of bounds.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::data::mix;
use super::globals::Globals;
use super::marks::{FLAGS, Marks, POISON, Provenance, TOP, UNDEF, derived, merged};
use super::space::{Anchor, Birth, Space};
use super::stop::Halt;
use crate::semantics::Scalar;

const PAGE_BYTES: usize = 256;
const PAGE_WORDS: usize = PAGE_BYTES / 8;
const CACHED_PAGES: usize = 128;
/// The most pages of one run, which is about 32 MB.
const MOST_PAGES: usize = 1 << 16;
const NO_PAGE: u32 = u32::MAX;

/// Where an object lies that is to have a low address, as in a program that is not position-independent.
const LOW_GLOBAL: u64 = 1 << 22;
const LOW_POINTER: u64 = 1 << 12;

/// What is known of a byte besides its value. It has one:
const SET: u8 = 1;
/// Its page has its marks.
const MARKED: u8 = 1 << 1;
/// Its value is one that the code has stored.
const STORED: u8 = 1 << 2;
/// The code has stored to it, though a call may have written it since.
const WRITTEN: u8 = 1 << 3;
/// No call has seen the stored value yet.
const UNSEEN: u8 = 1 << 4;
const COMPARED: u8 = 1 << 5;

/// A scalar in memory, and the op that touched it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub address: u64,
    pub ty: Scalar,
    pub op: u32,
}

impl Touch {
    pub fn covers(self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.ty.bytes() as u64
    }
}

/// The addresses from `low` up to `high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub low: u64,
    pub high: u64,
}

impl Span {
    pub const EMPTY: Span = Span { low: u64::MAX, high: 0 };

    pub fn at(low: u64, bytes: u64) -> Span {
        Span { low, high: low.saturating_add(bytes) }
    }

    #[inline(always)]
    pub fn holds(self, inner: Span) -> bool {
        self.low <= inner.low && inner.high <= self.high
    }

    pub fn hull(self, other: Span) -> Span {
        Span { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// What the bytes of an object are that the code has not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Contents {
    /// The input's data, with these marks.
    Given(Marks),
    Zeros,
    Undef,
    /// The object is outside its lifetime: a load gives poison, and a store is undefined.
    Dead,
}

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub birth: Birth,
    /// A hash of its birth. Its data depends on this, and not on the objects that were made before it.
    pub key: u64,
    /// Where it began. It may have grown both ways.
    pub start: u64,
    pub accessible: Span,
    pub in_bounds: Span,
    grows: bool,
    pub is_constant: bool,
    /// The function has promised not to write it through one of its pointers, so no call does.
    pub is_spared_by_calls: bool,
    /// A store that changes nothing is harmless.
    pub is_writable: bool,
    /// The caller sees it after the return.
    pub outlives_call: bool,
    pub contents: Contents,
    first_contents: Contents,
    /// How many events there had been when the last that wrote it was over.
    pub epoch: u32,
    /// How many there had been when the world outside got its address.
    pub escaped_at: Option<u32>,
    pub may_escape: bool,
    /// Not zero if something that is not modelled has been given it, and may have shown more of it to be there.
    pub unknown_use: Marks,
    first_page: u32,
}

/// Eight bytes in little-endian order, with the state of each beside them so that both share a cache line.
#[derive(Clone, Copy, Default)]
struct Word {
    data: u64,
    state: u64,
}

struct Page {
    words: [Word; PAGE_WORDS],
    number: u64,
    /// Another of the same object.
    next: u32,
    marks: Option<Box<[Marks; PAGE_BYTES]>>,
}

/// Some bytes that lie in one word of a page.
struct Field<'p> {
    word: &'p mut Word,
    shift: u64,
    mask: u64,
}

/// `byte` in each byte of a word.
#[inline(always)]
fn repeated(byte: u8) -> u64 {
    u64::from(byte) * 0x0101_0101_0101_0101
}

impl Field<'_> {
    #[inline(always)]
    fn each(&self, byte: u8) -> u64 {
        repeated(byte) & self.mask
    }

    #[inline(always)]
    fn value(&self) -> u64 {
        (self.word.data & self.mask) >> self.shift
    }

    #[inline(always)]
    fn has_any(&self, bits: u8) -> bool {
        self.word.state & self.each(bits) != 0
    }

    #[inline(always)]
    fn set(&mut self, value: u64, state: u8) {
        self.word.data = self.word.data & !self.mask | (value << self.shift) & self.mask;
        self.word.state = self.word.state & !(self.mask & !repeated(WRITTEN)) | self.each(state);
    }
}

#[inline(always)]
fn is_in_one_word(address: u64, bytes: usize) -> bool {
    address as usize % 8 + bytes <= 8
}

/// Where objects lie, beyond what their births say.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Placement {
    pub low: Option<Anchor>,
    /// An object that does not grow, with its span.
    pub fixed: Option<(Birth, Span)>,
    pub null_is_valid: bool,
}

pub(super) struct Memory {
    pub space: Space,
    pub objects: Vec<Object>,
    placement: Placement,
    /// The object in the first window.
    lowest: usize,
    may_grow: bool,
    by_birth: FxHashMap<Birth, usize>,
    pages: Vec<Page>,
    /// In pages without marks.
    size: usize,
    page_numbers: FxHashMap<u64, u32>,
    cache: Box<[(u64, u32); CACHED_PAGES]>,
}

impl Memory {
    pub fn new(space: Space) -> Memory {
        Memory {
            space,
            objects: Vec::new(),
            placement: Placement::default(),
            lowest: 0,
            may_grow: true,
            by_birth: FxHashMap::default(),
            pages: Vec::new(),
            size: 0,
            page_numbers: FxHashMap::default(),
            cache: Box::new([(u64::MAX, 0); CACHED_PAGES]),
        }
    }

    fn forget_bytes(&mut self) {
        self.pages.clear();
        self.size = 0;
        self.page_numbers.clear();
        self.cache.fill((u64::MAX, 0));
    }

    /// Nothing but the globals, with no byte set.
    pub fn reset(&mut self, globals: &Globals, placement: Placement) {
        self.forget_bytes();
        self.objects.clear();
        self.by_birth.clear();
        (self.placement, self.lowest, self.may_grow) = (placement, 0, true);
        // The first window has room for one object.
        self.push(Birth::Absolute, 0, placement.low.map(|_| 0));
        for (index, global) in globals.all.values().enumerate() {
            let size = global.size.map(|size| size.min(self.space.half_window() / 2));
            let object = self.push(Birth::Given(Anchor::Global(index)), global.misalignment(), size);
            object.is_constant = global.is_constant;
            if size.is_some() {
                object.accessible.low -= global.margin;
                object.in_bounds.low -= global.margin;
            }
            object.escaped_at = global.is_visible.then_some(0);
        }
    }

    /// The objects of `other` at the sizes that they have reached, and else as they began.
    pub fn reset_to_objects_of(&mut self, other: &Memory) {
        self.forget_bytes();
        self.objects.clone_from(&other.objects);
        self.by_birth.clone_from(&other.by_birth);
        (self.placement, self.lowest, self.may_grow) = (other.placement, other.lowest, false);
        for object in &mut self.objects {
            (object.contents, object.epoch, object.first_page) = (object.first_contents, 0, NO_PAGE);
        }
    }

    /// As on a CPU, where an access next to an object goes unnoticed.
    pub fn let_all_grow(&mut self) {
        self.may_grow = true;
        self.objects.iter_mut().skip(1).for_each(|object| object.grows = true);
    }

    fn push(&mut self, birth: Birth, offset: u64, size: Option<u64>) -> &mut Object {
        let number = self.objects.len();
        let base = match birth {
            Birth::Absolute => 0,
            Birth::Given(anchor) if self.placement.low == Some(anchor) => {
                self.lowest = number;
                if matches!(anchor, Anchor::Global(_)) { LOW_GLOBAL } else { LOW_POINTER }
            }
            _ => self.space.base(number),
        };
        let fixed = self.placement.fixed.filter(|(fixed, _)| *fixed == birth).map(|(_, span)| span);
        let span = fixed.or(size.map(|size| Span::at(base + offset, size)));
        let is_given = matches!(birth, Birth::Absolute | Birth::Given(_));
        self.by_birth.insert(birth, number);
        self.objects.push(Object {
            birth,
            key: mix(FxBuildHasher.hash_one(birth), 0),
            start: base + offset,
            accessible: span.unwrap_or(Span::EMPTY),
            in_bounds: span.unwrap_or(Span::EMPTY),
            grows: span.is_none(),
            is_constant: false,
            is_spared_by_calls: false,
            is_writable: !is_given,
            outlives_call: is_given,
            contents: Contents::Given(0),
            first_contents: Contents::Given(0),
            epoch: 0,
            escaped_at: is_given.then_some(0),
            may_escape: true,
            unknown_use: 0,
            first_page: NO_PAGE,
        });
        &mut self.objects[number]
    }

    pub fn find(&self, birth: Birth) -> Option<usize> {
        self.by_birth.get(&birth).copied()
    }

    /// The object of this birth, which is made if it is new. Without a size it grows.
    pub fn object(&mut self, birth: Birth, size: Option<u64>) -> Result<usize, Halt> {
        if let Some(known) = self.find(birth) {
            return Ok(known);
        }
        if self.objects.len() + 1 >= self.space.most_objects() || size.is_some_and(|size| !self.has_room_for(size)) {
            return Err(Halt::Limit);
        }
        self.push(birth, 0, size);
        Ok(self.objects.len() - 1)
    }

    pub fn has_room_for(&self, size: u64) -> bool {
        size < self.space.half_window() / 2
    }

    /// An object that the code makes, `offset` bytes into its window. The target may give it another size.
    pub fn allocate(&mut self, birth: Birth, offset: u64, size: u64, contents: Contents) -> Result<usize, Halt> {
        if !self.has_room_for(size) {
            return Err(Halt::Limit);
        }
        let number = self.object(birth, Some(size))?;
        let (start, object) = (self.space.base(number) + offset, &mut self.objects[number]);
        let span = Span::at(start, size);
        (object.start, object.accessible, object.in_bounds) = (start, span, span);
        self.set_first_contents(number, contents);
        Ok(number)
    }

    pub fn set_first_contents(&mut self, object: usize, contents: Contents) {
        (self.objects[object].contents, self.objects[object].first_contents) = (contents, contents);
    }

    /// The number of the object in whose window an address lies. There may be no such object.
    #[inline(always)]
    pub fn number_at(&self, address: u64) -> usize {
        match self.space.window(address) {
            0 => self.lowest,
            window if window == self.lowest => usize::MAX,
            window => window,
        }
    }

    pub fn object_at(&self, address: u64) -> Option<&Object> {
        self.objects.get(self.number_at(address))
    }

    /// The object that a pointer may access.
    pub fn pointee(&self, address: u64, marks: Marks) -> Option<usize> {
        match Provenance::of(marks) {
            _ if marks & (POISON | UNDEF) != 0 => None,
            Provenance::None => None,
            Provenance::Any => Some(self.number_at(address)),
            Provenance::Object(object) => Some(object),
        }
        .filter(|&object| object < self.objects.len())
    }

    /// Whether one object has all of `span` in bounds, if need be by growing.
    #[inline(always)]
    pub fn is_in_bounds(&mut self, span: Span) -> bool {
        let number = self.number_at(span.low);
        self.objects.get(number).is_some_and(|object| object.in_bounds.holds(span)) || self.grow(number, span)
    }

    #[inline]
    fn grow(&mut self, number: usize, span: Span) -> bool {
        let fits = self.may_grow
            && self.space.window(span.high) == self.space.window(span.low)
            && (span.low != 0 || self.placement.null_is_valid);
        let Some(object) = self.objects.get_mut(number).filter(|object| object.grows && fits) else { return false };
        object.in_bounds = object.in_bounds.hull(span);
        true
    }

    /// Whether a pointer with these marks may access the bytes.
    #[inline(always)]
    pub fn check(&mut self, marks: Marks, address: u64, bytes: u64, writes: bool) -> Result<(), Halt> {
        let (number, span) = (self.number_at(address), Span::at(address, bytes));
        if marks & TOP != Provenance::Object(number & 0xff_ffff).marks() {
            match Provenance::of(marks) {
                Provenance::Any => {}
                Provenance::None if self.placement.null_is_valid && number == 0 => {}
                _ if number == 0 || number >= self.objects.len() => return Err(Halt::OutOfBounds { address, bytes }),
                _ => return Err(Halt::OtherObject { address }),
            }
        }
        if !self.objects.get(number).is_some_and(|object| object.accessible.holds(span)) {
            if !self.grow(number, span) {
                return Err(Halt::OutOfBounds { address, bytes });
            }
            self.objects[number].accessible = self.objects[number].accessible.hull(span);
        }
        match &self.objects[number] {
            object if writes && object.is_constant => Err(Halt::ReadOnly { address }),
            Object { contents: Contents::Dead, .. } if writes => Err(Halt::Dead { address }),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn page(&mut self, address: u64) -> &mut Page {
        let number = address / PAGE_BYTES as u64;
        let way = (number ^ ((number >> (self.space.window_bits - 8)) * 9)) as usize % CACHED_PAGES;
        if self.cache[way].0 != number {
            self.cache[way] = (number, self.find_page(number));
        }
        &mut self.pages[self.cache[way].1 as usize]
    }

    /// The bytes must lie in one word.
    #[inline(always)]
    fn field(&mut self, address: u64, bytes: usize) -> Field<'_> {
        let shift = address % 8 * 8;
        let word = &mut self.page(address).words[address as usize / 8 % PAGE_WORDS];
        Field { word, shift, mask: u64::MAX >> (64 - 8 * bytes) << shift }
    }

    #[cold]
    fn find_page(&mut self, number: u64) -> u32 {
        let owner = self.number_at(number * PAGE_BYTES as u64);
        *self.page_numbers.entry(number).or_insert_with(|| {
            let index = self.pages.len() as u32;
            let next = self.objects.get_mut(owner).map_or(NO_PAGE, |it| std::mem::replace(&mut it.first_page, index));
            self.pages.push(Page { words: [Word::default(); PAGE_WORDS], number, next, marks: None });
            self.size += 1;
            index
        })
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.size > MOST_PAGES
    }

    /// A value with its marks, unless one of its bytes is not set yet.
    #[inline(always)]
    pub fn read(&mut self, address: u64, bytes: usize) -> Option<(u128, Marks)> {
        let space = self.space;
        if is_in_one_word(address, bytes) {
            let field = self.field(address, bytes);
            if field.word.state & field.each(SET | MARKED) == field.each(SET) {
                return Some((space.in_memory_order(field.value().into(), bytes), 0));
            } else if !field.has_any(SET) {
                return None;
            }
        }
        self.read_each_byte(address, bytes)
    }

    #[inline(never)]
    fn read_each_byte(&mut self, address: u64, bytes: usize) -> Option<(u128, Marks)> {
        let (mut value, mut all) = (0u128, None);
        for address in (address..address + bytes as u64).rev() {
            let (page, at) = (self.page(address), address as usize % PAGE_BYTES);
            let Word { data, state } = page.words[at / 8];
            let state = (state >> (at % 8 * 8)) as u8;
            if state & SET == 0 {
                return None;
            }
            value = value << 8 | u128::from((data >> (at % 8 * 8)) as u8);
            let own = page.marks.as_ref().filter(|_| state & MARKED != 0).map_or(0, |marks| marks[at]);
            all = Some(match all {
                None => own,
                Some(others) if others == own => own,
                Some(others) if others & own & UNDEF != 0 => merged(others, own),
                Some(others) => derived(merged(others, own)),
            });
        }
        Some((self.space.in_memory_order(value, bytes), all.unwrap_or(0)))
    }

    #[inline(always)]
    pub fn write(&mut self, address: u64, bytes: usize, value: u128, marks: Marks) {
        self.put(address, bytes, value, marks, SET | STORED | WRITTEN | UNSEEN, 0);
    }

    /// Gives the bytes that are not set yet their first value.
    #[inline(always)]
    pub fn seed(&mut self, address: u64, bytes: usize, value: u128, marks: Marks) {
        self.put(address, bytes, value, marks, SET, SET);
    }

    /// Leaves alone the bytes whose state has a bit of `spared`.
    #[inline(always)]
    fn put(&mut self, address: u64, bytes: usize, value: u128, marks: Marks, state: u8, spared: u8) {
        let value = self.space.in_memory_order(value, bytes);
        if is_in_one_word(address, bytes) {
            let mut field = self.field(address, bytes);
            if !field.has_any(spared) {
                if marks == 0 {
                    return field.set(value as u64, state);
                }
                field.set(value as u64, state | MARKED);
                return self.mark(address, bytes, marks);
            }
        }
        self.put_each_byte(address, bytes, value, marks, state, spared);
    }

    #[inline(never)]
    fn put_each_byte(&mut self, address: u64, bytes: usize, value: u128, marks: Marks, state: u8, spared: u8) {
        for byte in 0..bytes {
            let address = address + byte as u64;
            let mut field = self.field(address, 1);
            if !field.has_any(spared) {
                field.set((value >> (8 * byte)) as u64, if marks == 0 { state } else { state | MARKED });
                if marks != 0 {
                    self.mark(address, 1, marks);
                }
            }
        }
    }

    /// The bytes must lie in one word.
    #[inline(never)]
    fn mark(&mut self, address: u64, bytes: usize, marks: Marks) {
        let page = self.page(address);
        let is_first = page.marks.is_none();
        page.marks.get_or_insert_with(|| Box::new([0; PAGE_BYTES]))[address as usize % PAGE_BYTES..][..bytes]
            .fill(marks);
        self.size += 4 * usize::from(is_first);
    }

    /// Calls `visit` with each page of an object, and gives their number.
    fn each_page(&mut self, object: usize, mut visit: impl FnMut(&mut Page)) -> u64 {
        let (mut next, mut count) = (self.objects[object].first_page, 0);
        while let Some(page) = self.pages.get_mut(next as usize) {
            visit(page);
            (next, count) = (page.next, count + 1);
        }
        count
    }

    /// Drops an object's bytes for new contents. It gives the number of pages that this took.
    pub fn replace(&mut self, object: usize, contents: Contents) -> u64 {
        self.objects[object].contents = contents;
        self.each_page(object, |page| page.words.iter_mut().for_each(|word| word.state &= repeated(WRITTEN)))
    }

    /// A hash of what has been stored in an object since this was last asked, and the number of pages that it took.
    pub fn digest(&mut self, object: usize) -> (u64, u64) {
        let mut digest = 0u64;
        let pages = self.each_page(object, |page| {
            for (index, word) in page.words.iter_mut().enumerate().filter(|(_, it)| it.state & repeated(UNSEEN) != 0) {
                let mask = (word.state & repeated(UNSEEN)) / u64::from(UNSEEN) * 0xff;
                let mut own = mix(mix(page.number * PAGE_WORDS as u64 + index as u64, mask), word.data & mask);
                for byte in (0..8).filter(|byte| ((word.state & mask) >> (8 * byte)) as u8 & MARKED != 0) {
                    let marks = page.marks.as_ref().map_or(0, |marks| marks[8 * index + byte]);
                    let telling = if marks & FLAGS == 0 { marks } else { marks & (POISON | UNDEF) };
                    own = own.wrapping_add(telling.rotate_left(byte as u32));
                }
                digest = digest.wrapping_add(own);
                word.state &= !repeated(UNSEEN);
            }
        });
        (digest, pages)
    }

    fn all_have(&mut self, touch: Touch, state: u8) -> bool {
        if is_in_one_word(touch.address, touch.ty.bytes()) {
            let field = self.field(touch.address, touch.ty.bytes());
            return field.word.state & field.each(state) == field.each(state);
        }
        (touch.address..touch.address + touch.ty.bytes() as u64).all(|byte| self.field(byte, 1).has_any(state))
    }

    pub fn is_written(&mut self, touch: Touch) -> bool {
        self.all_have(touch, WRITTEN)
    }

    /// Whether the bytes hold what the code has stored.
    pub fn is_stored(&mut self, touch: Touch) -> bool {
        self.all_have(touch, STORED)
    }

    /// Notes that the stored bytes among these have been compared, and gives a bit for each that had not been before.
    pub fn claim(&mut self, address: u64, bytes: usize) -> u32 {
        let mut claim_whole = |address: u64, bytes: usize| {
            let field = self.field(address, bytes);
            let is_new = field.word.state & field.each(STORED | COMPARED) == field.each(STORED);
            if is_new {
                field.word.state |= field.each(COMPARED);
            }
            is_new
        };
        if is_in_one_word(address, bytes) && claim_whole(address, bytes) {
            return (1 << bytes) - 1;
        }
        (0..bytes).map(|byte| u32::from(claim_whole(address + byte as u64, 1)) << byte).sum()
    }
}
