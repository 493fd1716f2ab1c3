//! Memory: objects in windows of the address space, and sparse pages of bytes with their marks.
//!
//! While the scalar code runs, an object of unknown size grows to hold what that code touches or calls in bounds.
//! The vector code then gets exactly those bounds, so a dropped mask is an access out of bounds.

use rustc_hash::FxHashMap;

use super::globals::Globals;
use super::stop::Halt;
use crate::ir::{Module, Type};

const PAGE_BYTES: usize = 256;
const PAGE_WORDS: usize = PAGE_BYTES / 8;
const CACHED_PAGES: usize = 128;

/// What is known of a byte besides its value. The low bits are a value's marks.
const SET: u8 = 0x80;
const WRITTEN: u8 = 0x40;
const COMPARED: u8 = 0x20;
const MARKS: u8 = 0x0f;

/// A target's addresses. Each object has a window of its own, and starts in the middle of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Space {
    pub pointer_bits: u8,
    window_bits: u8,
    pub big_endian: bool,
}

impl Space {
    pub fn of(module: &Module) -> Space {
        let (pointer_bits, window_bits) =
            if module.layout.bits(&Type::Ptr(0)) == Some(64) { (64, 40) } else { (32, 23) };
        Space { pointer_bits, window_bits, big_endian: module.layout.big_endian }
    }

    #[inline]
    pub fn object(self, address: u64) -> usize {
        (address >> self.window_bits) as usize
    }

    pub fn base(self, object: usize) -> u64 {
        (2 * object as u64 + 1) << (self.window_bits - 1)
    }

    pub fn half_window(self) -> u64 {
        1 << (self.window_bits - 1)
    }

    fn most_objects(self) -> usize {
        1 << (self.pointer_bits - self.window_bits).min(20)
    }

    /// Between a value and the little-endian number that its bytes in memory make.
    #[inline]
    pub fn in_memory_order(self, bits: u128, bytes: usize) -> u128 {
        if self.big_endian { bits.swap_bytes() >> (128 - 8 * bytes) } else { bits }
    }
}

/// Where an object comes from, which also names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Birth {
    Null,
    Global(usize),
    Input(usize),
    /// The pointer that memory has at this address.
    Loaded(u64),
    Returned(u64),
    /// One of the few that pointers from memory and from calls share, in an input where they overlap.
    Shared(u64),
    Stack(u64),
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub birth: Birth,
    /// Where it began. It may have grown both ways.
    pub start: u64,
    pub low: u64,
    pub high: u64,
    grows: bool,
    is_constant: bool,
}

/// Eight bytes in little-endian order, with the state of each beside them so that both share a cache line.
#[derive(Clone, Copy, Default)]
struct Word {
    data: u64,
    state: u64,
}

type Page = [Word; PAGE_WORDS];

/// Some bytes that lie in one word of a page.
struct Field<'p> {
    data: &'p mut u64,
    state: &'p mut u64,
    shift: u64,
    mask: u64,
}

impl Field<'_> {
    /// `byte` in each of its bytes.
    #[inline(always)]
    fn each(&self, byte: u8) -> u64 {
        (u64::from(byte) * 0x0101_0101_0101_0101) & self.mask
    }

    #[inline(always)]
    fn value(&self) -> u64 {
        (*self.data & self.mask) >> self.shift
    }

    #[inline(always)]
    fn has_any(&self, bits: u8) -> bool {
        *self.state & self.each(bits) != 0
    }

    #[inline(always)]
    fn set(&mut self, value: u64, state: u8) {
        *self.data = *self.data & !self.mask | (value << self.shift) & self.mask;
        *self.state = *self.state & !self.mask | self.each(state);
    }
}

#[inline(always)]
fn is_in_one_word(address: u64, bytes: usize) -> bool {
    address as usize % 8 + bytes <= 8
}

pub(crate) struct Memory {
    pub space: Space,
    pub objects: Vec<Object>,
    by_birth: FxHashMap<Birth, usize>,
    pages: Vec<Page>,
    page_numbers: FxHashMap<u64, u32>,
    cache: Box<[(u64, u32); CACHED_PAGES]>,
}

impl Memory {
    pub fn new(space: Space) -> Memory {
        let (objects, by_birth, pages, page_numbers) = Default::default();
        Memory { space, objects, by_birth, pages, page_numbers, cache: Box::new([(u64::MAX, 0); CACHED_PAGES]) }
    }

    fn forget_bytes(&mut self) {
        self.pages.clear();
        self.page_numbers.clear();
        self.cache.fill((u64::MAX, 0));
    }

    /// Nothing but the globals, with no byte set.
    pub fn reset(&mut self, globals: &Globals) {
        self.forget_bytes();
        self.objects.clear();
        self.by_birth.clear();
        self.objects.push(Object { birth: Birth::Null, start: 0, low: 0, high: 0, grows: false, is_constant: true });
        for (index, global) in globals.all.values().enumerate() {
            let low = globals.start(index);
            let high = low + global.size.unwrap_or(0).min(self.space.half_window() / 2);
            self.objects.push(Object {
                birth: Birth::Global(index),
                start: low,
                low,
                high,
                grows: global.size.is_none(),
                is_constant: global.is_constant,
            });
        }
    }

    /// The objects of `other` at the sizes that they have reached, with no byte set.
    pub fn reset_to_objects_of(&mut self, other: &Memory) {
        self.forget_bytes();
        self.objects.clone_from(&other.objects);
        self.by_birth.clone_from(&other.by_birth);
        self.objects.iter_mut().for_each(|object| object.grows = false);
    }

    /// As on a CPU, where an access next to an object goes unnoticed.
    pub fn let_all_grow(&mut self) {
        self.objects.iter_mut().skip(1).for_each(|object| object.grows = true);
    }

    /// The start of the object of this birth, which is made if it is new. Without a size it grows.
    pub fn object(&mut self, birth: Birth, size: Option<u64>) -> Result<u64, Halt> {
        if let Some(&known) = self.by_birth.get(&birth) {
            return Ok(self.space.base(known));
        }
        if self.objects.len() + 1 >= self.space.most_objects()
            || size.is_some_and(|size| size >= self.space.half_window())
        {
            return Err(Halt::Limit);
        }
        let low = self.space.base(self.objects.len());
        self.by_birth.insert(birth, self.objects.len());
        self.objects.push(Object {
            birth,
            start: low,
            low,
            high: low + size.unwrap_or(0),
            grows: size.is_none(),
            is_constant: false,
        });
        Ok(low)
    }

    /// Whether one object holds the bytes from `low` up to `high`, if need be by growing.
    #[inline(always)]
    pub fn holds(&mut self, low: u64, high: u64) -> bool {
        let space = self.space;
        let Some(object) = self.objects.get_mut(space.object(low)) else { return false };
        if object.low <= low && high <= object.high && low <= high {
            return true;
        }
        let can_grow = object.grows && low <= high && space.object(high) == space.object(low);
        if can_grow {
            (object.low, object.high) = (object.low.min(low), object.high.max(high));
        }
        can_grow
    }

    #[inline(always)]
    pub fn check(&mut self, address: u64, bytes: u64, writes: bool) -> Result<(), Halt> {
        if !self.holds(address, address.wrapping_add(bytes)) {
            return Err(Halt::OutOfBounds { address, bytes });
        }
        if writes && self.objects[self.space.object(address)].is_constant {
            Err(Halt::ReadOnly { address })
        } else {
            Ok(())
        }
    }

    /// The bytes must lie in one word.
    #[inline(always)]
    fn field(&mut self, address: u64, bytes: usize) -> Field<'_> {
        let number = address / PAGE_BYTES as u64;
        let way = (number ^ ((number >> (self.space.window_bits - 8)) * 9)) as usize % CACHED_PAGES;
        if self.cache[way].0 != number {
            self.cache[way] = (number, self.find_page(number));
        }
        let word = &mut self.pages[self.cache[way].1 as usize][address as usize / 8 % PAGE_WORDS];
        let shift = address % 8 * 8;
        Field { data: &mut word.data, state: &mut word.state, shift, mask: u64::MAX >> (64 - 8 * bytes) << shift }
    }

    #[cold]
    fn find_page(&mut self, number: u64) -> u32 {
        *self.page_numbers.entry(number).or_insert_with(|| {
            self.pages.push([Word::default(); PAGE_WORDS]);
            self.pages.len() as u32 - 1
        })
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// A value with its marks, unless one of its bytes is not set yet.
    #[inline(always)]
    pub fn read(&mut self, address: u64, bytes: usize) -> Option<(u128, u8)> {
        let space = self.space;
        if is_in_one_word(address, bytes) {
            let field = self.field(address, bytes);
            if *field.state & field.each(SET | MARKS) == field.each(SET) {
                return Some((space.in_memory_order(field.value().into(), bytes), 0));
            } else if !field.has_any(SET) {
                return None;
            }
        }
        self.read_each_byte(address, bytes)
    }

    #[inline(never)]
    fn read_each_byte(&mut self, address: u64, bytes: usize) -> Option<(u128, u8)> {
        let (mut value, mut marks) = (0u128, 0);
        for byte in (0..bytes as u64).rev() {
            let field = self.field(address + byte, 1);
            if !field.has_any(SET) {
                return None;
            }
            value = value << 8 | u128::from(field.value());
            marks |= (*field.state >> field.shift) as u8 & MARKS;
        }
        Some((self.space.in_memory_order(value, bytes), marks))
    }

    #[inline(always)]
    pub fn write(&mut self, address: u64, bytes: usize, value: u128, marks: u8) {
        self.put(address, bytes, value, SET | WRITTEN | marks, 0);
    }

    /// Gives the bytes that are not set yet their first value.
    #[inline(always)]
    pub fn seed(&mut self, address: u64, bytes: usize, value: u128, marks: u8) {
        self.put(address, bytes, value, SET | marks, SET);
    }

    /// Leaves alone the bytes whose state has a bit of `spared`.
    #[inline(always)]
    fn put(&mut self, address: u64, bytes: usize, value: u128, state: u8, spared: u8) {
        let value = self.space.in_memory_order(value, bytes);
        if is_in_one_word(address, bytes) {
            let mut field = self.field(address, bytes);
            if !field.has_any(spared) {
                return field.set(value as u64, state);
            }
        }
        self.put_each_byte(address, bytes, value, state, spared);
    }

    #[inline(never)]
    fn put_each_byte(&mut self, address: u64, bytes: usize, value: u128, state: u8, spared: u8) {
        for byte in 0..bytes {
            let mut field = self.field(address + byte as u64, 1);
            if !field.has_any(spared) {
                field.set((value >> (8 * byte)) as u64, state);
            }
        }
    }

    pub fn is_written(&mut self, address: u64, bytes: usize) -> bool {
        if is_in_one_word(address, bytes) {
            let field = self.field(address, bytes);
            return *field.state & field.each(WRITTEN) == field.each(WRITTEN);
        }
        (address..address + bytes as u64).all(|byte| self.field(byte, 1).has_any(WRITTEN))
    }

    /// Notes that these bytes have been compared, and gives a bit for each that had not been before.
    pub fn claim(&mut self, address: u64, bytes: usize) -> u32 {
        if is_in_one_word(address, bytes) && !self.field(address, bytes).has_any(COMPARED) {
            let field = self.field(address, bytes);
            *field.state |= field.each(COMPARED);
            return (1 << bytes) - 1;
        }
        let claim_byte = |byte: usize| {
            let field = self.field(address + byte as u64, 1);
            let is_new = !field.has_any(COMPARED);
            *field.state |= field.each(COMPARED);
            u32::from(is_new) << byte
        };
        (0..bytes).map(claim_byte).sum()
    }
}
