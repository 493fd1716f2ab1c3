//! Memory: objects in windows of the address space, and sparse pages of bytes with their marks.
//!
//! While the scalar code runs, an object of unknown size grows to hold what that code touches or calls in bounds.
//! The vector code then gets exactly those bounds, so a dropped mask is an access out of bounds.

use rustc_hash::FxHashMap;

use super::globals::Globals;
use super::stop::Halt;
use crate::ir::{Module, Type};

const PAGE_BYTES: usize = 256;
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
    Stack(u64),
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub birth: Birth,
    pub low: u64,
    pub high: u64,
    grows: bool,
    is_constant: bool,
}

/// Padded, so that any scalar that starts in it can be read at once.
#[derive(Clone)]
struct Page {
    data: [u8; PAGE_BYTES + 16],
    state: [u8; PAGE_BYTES + 16],
}

pub(crate) struct Memory {
    pub space: Space,
    pub objects: Vec<Object>,
    by_birth: FxHashMap<Birth, usize>,
    pages: Vec<Page>,
    page_numbers: FxHashMap<u64, u32>,
    cache: Box<[(u64, u32); CACHED_PAGES]>,
}

/// `byte` in each of the low `bytes` bytes.
#[inline]
fn repeated(byte: u8, bytes: usize) -> u64 {
    (u64::from(byte) * 0x0101_0101_0101_0101) >> (64 - 8 * bytes)
}

#[inline]
fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap_or_default())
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
        self.objects.push(Object { birth: Birth::Null, low: 0, high: 0, grows: false, is_constant: true });
        for (index, global) in globals.all.values().enumerate() {
            let low = self.space.base(index + 1);
            let high = low + global.size.unwrap_or(0).min(self.space.half_window() - 1);
            self.objects.push(Object {
                birth: Birth::Global(index),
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
            low,
            high: low + size.unwrap_or(0),
            grows: size.is_none(),
            is_constant: false,
        });
        Ok(low)
    }

    /// Whether one object holds the bytes from `low` up to `high`, if need be by growing.
    #[inline]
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

    #[inline]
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

    #[inline]
    fn page(&mut self, address: u64) -> (&mut Page, usize) {
        let number = address / PAGE_BYTES as u64;
        let way = (number ^ ((number >> (self.space.window_bits - 8)) * 9)) as usize % CACHED_PAGES;
        if self.cache[way].0 != number {
            self.cache[way] = (number, self.find_page(number));
        }
        (&mut self.pages[self.cache[way].1 as usize], address as usize % PAGE_BYTES)
    }

    #[cold]
    fn find_page(&mut self, number: u64) -> u32 {
        *self.page_numbers.entry(number).or_insert_with(|| {
            self.pages.push(Page { data: [0; PAGE_BYTES + 16], state: [0; PAGE_BYTES + 16] });
            self.pages.len() as u32 - 1
        })
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// A value with its marks, unless one of its bytes is not set yet.
    #[inline]
    pub fn read(&mut self, address: u64, bytes: usize) -> Option<(u128, u8)> {
        let space = self.space;
        let (page, at) = self.page(address);
        if bytes <= 8
            && at + bytes <= PAGE_BYTES
            && word(&page.state, at) & repeated(SET | MARKS, bytes) == repeated(SET, bytes)
        {
            return Some((space.in_memory_order((word(&page.data, at) & repeated(0xff, bytes)).into(), bytes), 0));
        }
        let (mut value, mut marks) = (0u128, 0);
        for byte in (0..bytes as u64).rev() {
            let (page, at) = self.page(address + byte);
            if page.state[at] & SET == 0 {
                return None;
            }
            (value, marks) = (value << 8 | u128::from(page.data[at]), marks | page.state[at] & MARKS);
        }
        Some((space.in_memory_order(value, bytes), marks))
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: usize, value: u128, marks: u8) {
        self.put(address, bytes, value, SET | WRITTEN | marks, 0);
    }

    /// Gives the bytes that are not set yet their first value.
    #[inline]
    pub fn seed(&mut self, address: u64, bytes: usize, value: u128) {
        self.put(address, bytes, value, SET, SET);
    }

    /// Leaves alone the bytes whose state has a bit of `spared`.
    #[inline]
    fn put(&mut self, address: u64, bytes: usize, value: u128, state: u8, spared: u8) {
        let value = self.space.in_memory_order(value, bytes);
        let (page, at) = self.page(address);
        if bytes <= 8 && at + bytes <= PAGE_BYTES && word(&page.state, at) & repeated(spared, bytes) == 0 {
            let kept = !repeated(0xff, bytes);
            let (data, state) = (
                word(&page.data, at) & kept | value as u64 & !kept,
                word(&page.state, at) & kept | repeated(state, bytes),
            );
            page.data[at..at + 8].copy_from_slice(&data.to_le_bytes());
            page.state[at..at + 8].copy_from_slice(&state.to_le_bytes());
            return;
        }
        for byte in 0..bytes {
            let (page, at) = self.page(address + byte as u64);
            if page.state[at] & spared == 0 {
                (page.data[at], page.state[at]) = ((value >> (8 * byte)) as u8, state);
            }
        }
    }

    pub fn is_written(&mut self, address: u64, bytes: usize) -> bool {
        (address..address + bytes as u64).all(|byte| {
            let (page, at) = self.page(byte);
            page.state[at] & WRITTEN != 0
        })
    }

    /// Notes that these bytes have been compared, and gives a bit for each that had not been before.
    pub fn claim(&mut self, address: u64, bytes: usize) -> u32 {
        let claim_byte = |byte: usize| {
            let (page, at) = self.page(address + byte as u64);
            let is_new = page.state[at] & COMPARED == 0;
            page.state[at] |= COMPARED;
            u32::from(is_new) << byte
        };
        (0..bytes).map(claim_byte).sum()
    }
}
