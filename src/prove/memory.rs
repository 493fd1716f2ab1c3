//! Memory as a list of guarded stores, and the bounds of objects as what the scalar code has shown to be there.
//!
//! Where two pointer inputs may meet, each distance at which they do is a case of its own. In each case the two are
//! then one pointer with constant offsets, or known to be apart. A proof by induction needs no such cases: it takes
//! them to be apart, and shows that the vector code keeps the order of those that may not be.

use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::{End, Executor, unsupported};
use super::symbols::{Symbols, Value, plain};
use super::terms::{FALSE, Node, TRUE, Term};
use crate::ir::InstId;
use crate::semantics::{IntOp, Lane, Scalar};

/// A bit for each group of objects that a pointer may point into.
pub(super) type Origins = u128;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub address: Term,
    /// The address is these two added.
    pub stem: Term,
    pub offset: i128,
    pub bytes: i128,
    pub origins: Origins,
    /// The scalar code's instruction.
    pub inst: Option<InstId>,
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    pub place: Place,
    pub guard: Term,
    pub value: Value,
    pub ty: Scalar,
}

/// A load or a store.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub place: Place,
    pub guard: Term,
    pub writes: bool,
    /// Its op, and its instruction.
    pub index: usize,
    pub inst: InstId,
}

/// How accesses through different sums are told apart.
pub(super) enum Aliasing {
    ByDistance(Distances),
    /// Each stem has a memory of its own, by its number here.
    ByOrder(FxHashMap<(u32, Term), u32>),
}

#[derive(Clone, Default)]
pub(super) struct Bounds {
    /// The sizes of globals.
    pub sizes: FxHashMap<Term, i128>,
    /// By stem: from one offset to another, bytes are there if a guard holds.
    spans: FxHashMap<Term, Vec<(i128, i128, Term)>>,
}

/// What is known of the distances between pointer inputs.
#[derive(Default)]
pub(super) struct Distances {
    /// The second less the first leaves this remainder of this modulus, or an access would not be aligned.
    residues: FxHashMap<(Term, Term), (i128, i128)>,
    excluded: FxHashSet<(Term, Term, i128)>,
    /// Metadata says that the scalar code's accesses through these never meet.
    promised: FxHashSet<(Term, Term)>,
}

impl Symbols {
    /// The pointer input or global that an address is computed from.
    pub fn root(&self, stem: Term) -> Option<Term> {
        let terms = self.terms.linear(stem).terms;
        let mut pointers = terms.into_iter().filter(|it| self.terms.pointers.contains(&it.0));
        pointers.next().filter(|first| first.1 == 1 && pointers.next().is_none()).map(|first| first.0)
    }

    /// Whether `bytes` bytes at `address` lie in an object. One of unknown size is as large as the scalar code needs.
    pub fn reach(&mut self, address: Term, bytes: i128, guard: Term) -> Term {
        let ((stem, offset), bits) = (self.terms.split(address), self.terms.bits(address));
        let root = self.root(stem);
        if let Some((global, &size)) = root.and_then(|root| Some((root, self.bounds.sizes.get(&root)?))) {
            let (from_start, end) = (
                self.terms.int(IntOp::Sub, address, global),
                self.terms.constant((size - bytes + 1).max(0) as u128, bits),
            );
            return self.terms.less(false, from_start, end);
        }
        if self.is_scalar {
            self.bounds.spans.entry(stem).or_default().push((offset, offset + bytes, guard));
            return TRUE;
        }
        let own = self.bounds.spans.get(&stem).map_or(&[][..], Vec::as_slice);
        let below: Vec<_> = own.iter().filter(|span| span.0 <= offset).map(|span| span.2).collect();
        let above: Vec<_> = own.iter().filter(|span| span.1 >= offset + bytes).map(|span| span.2).collect();
        let mut ends = [below, above].map(|guards| if guards.contains(&TRUE) { TRUE } else { self.terms.any(guards) });
        let inside = self.terms.all(ends);
        let is_outside = self.terms.unless(guard, inside);
        if is_outside == FALSE || self.terms.is_refuted(is_outside) {
            return inside;
        }
        // Only a solver can tell how it lies to what was reached by other sums.
        let is_related = |other: Term| other != stem && self.root(other) == root;
        let mut others: Vec<_> =
            self.bounds.spans.iter().filter(|it| is_related(*it.0)).map(|(&it, spans)| (it, spans.clone())).collect();
        others.sort_unstable_by_key(|other| other.0);
        let zero = self.terms.constant(0, bits);
        for (other, spans) in others {
            let gap = self.terms.int(IntOp::Sub, address, other);
            for (low, high, guard) in spans {
                let (after_low, past_high) = (self.terms.offset(gap, -low), self.terms.offset(gap, bytes - high));
                let misses = match root {
                    Some(_) => [self.terms.less(true, after_low, zero), self.terms.less(true, zero, past_high)],
                    // With no root, the two may be of different objects, and only the same bytes count.
                    None => {
                        let room = self.terms.constant((high - low - bytes + 1).max(0) as u128, bits);
                        let fits = self.terms.less(false, after_low, room);
                        [self.terms.not(fits); 2]
                    }
                };
                for (end, misses) in ends.iter_mut().zip(misses) {
                    let covers = self.terms.unless(guard, misses);
                    *end = self.terms.any([*end, covers]);
                }
            }
        }
        self.terms.all(ends)
    }
}

/// How a place lies to a store.
enum Relation {
    Apart,
    /// It starts this many bytes after the store does.
    At(i128),
    /// By a distance that depends on data.
    Unknown(Term),
}

impl Executor<'_> {
    pub fn place(&mut self, address: Term, bytes: usize, origins: Origins, inst: InstId) -> Place {
        let inst = self.symbols.is_scalar.then_some(inst);
        let (stem, offset) = self.symbols.terms.split(address);
        Place { address, stem, offset, bytes: bytes as i128, origins, inst }
    }

    fn relation(&mut self, place: Place, store: Place) -> Result<Relation, End> {
        let at = |gap: i128| if -place.bytes < gap && gap < store.bytes { Relation::At(gap) } else { Relation::Apart };
        if place.origins & store.origins == 0 {
            return Ok(Relation::Apart);
        } else if place.stem == store.stem {
            return Ok(at(place.offset - store.offset));
        }
        let Aliasing::ByDistance(distances) = &mut self.aliasing else { return Ok(Relation::Apart) };
        let roots = self.symbols.root(place.stem).zip(self.symbols.root(store.stem)).filter(|(a, b)| a != b);
        if let Some(roots) = roots.map(|(a, b)| (a.min(b), a.max(b))) {
            if place.inst.zip(store.inst).is_some_and(|(a, b)| self.pair.source_promises.are_apart(a, b)) {
                distances.promised.insert(roots);
            }
            if distances.promised.contains(&roots) {
                return Ok(Relation::Apart);
            }
        }
        if roots != Some((place.stem, store.stem)) {
            return Ok(Relation::Unknown(self.symbols.terms.int(IntOp::Sub, place.address, store.address)));
        }
        let (first, second) = if place.stem < store.stem { (place, store) } else { (store, place) };
        let (stems, level) = ((first.stem, second.stem), first.offset - second.offset);
        let alignment = |inst: InstId| 1i128 << self.pair.obligation.source.function[inst].align.unwrap_or(0).min(4);
        if let Some(modulus) = place.inst.zip(store.inst).map(|(a, b)| alignment(a).min(alignment(b))) {
            distances.residues.entry(stems).or_insert((modulus, level.rem_euclid(modulus)));
        }
        let (modulus, residue) = distances.residues.get(&stems).copied().unwrap_or((1, 0));
        let mut open: Vec<_> = (level + 1 - second.bytes..level + first.bytes).collect();
        open.retain(|&it| {
            it.rem_euclid(modulus) == residue && distances.excluded.insert((first.stem, second.stem, it))
        });
        for distance in open {
            let meeting = self.symbols.terms.offset(first.stem, distance);
            let meets = self.symbols.terms.equal(second.stem, meeting);
            self.leave_to_another_case(meets)?;
        }
        Ok(Relation::Apart)
    }

    /// The vector code may reorder any accesses of two roots that metadata was taken to keep apart, so it must keep all apart.
    pub fn check_what_was_taken_apart(&self, scalar: &[Touch]) -> Result<(), End> {
        let Aliasing::ByDistance(Distances { promised, .. }) = &self.aliasing else { return Ok(()) };
        let by_root = |touch: &Touch| Some((self.symbols.root(touch.place.stem)?, touch.inst, touch.writes));
        let accesses: FxHashSet<_> = scalar.iter().filter(|_| !promised.is_empty()).filter_map(by_root).collect();
        for (a, b) in accesses.iter().flat_map(|a| accesses.iter().map(move |b| (a, b))) {
            if (a.2 || b.2) && promised.contains(&(a.0, b.0)) && !self.pair.source_promises.are_apart(a.1, b.1) {
                return unsupported("pointers that metadata keeps apart only in some accesses");
            }
        }
        Ok(())
    }

    /// That the two share a byte.
    pub fn meets(&mut self, a: Place, b: Place) -> Term {
        let terms = &mut self.symbols.terms;
        if a.origins & b.origins == 0 {
            return FALSE;
        }
        let gap = terms.int(IntOp::Sub, a.address, b.address);
        let (past_start, span) =
            (terms.offset(gap, a.bytes - 1), terms.constant((a.bytes + b.bytes - 1) as u128, terms.bits(gap)));
        terms.less(false, past_start, span)
    }

    /// Notes the faults by which an access of `some` and one of `others` break what the vector code's metadata promises.
    /// A promise that the `scalar` code makes of the same accesses needs no proof.
    pub fn require_promises(&mut self, scalar: &[Touch], some: &[Touch], others: &[Touch]) -> Result<(), End> {
        let (pair, promises) = (self.pair, &self.pair.target_promises);
        if !promises.are_any {
            return Ok(());
        }
        let scalar: FxHashMap<_, _> = scalar.iter().map(|it| ((it.place.address, it.writes), it.inst)).collect();
        let twins: FxHashMap<_, _> =
            some.iter().filter_map(|it| Some((it.inst, *scalar.get(&(it.place.address, it.writes))?))).collect();
        let counts = |touch: &&Touch| promises.counts(pair.target, touch.index);
        for store in some.iter().filter(|it| it.writes) {
            self.spend(others.len() / 16)?;
            for other in others.iter().filter(counts) {
                let twins = twins.get(&store.inst).zip(twins.get(&other.inst));
                let is_granted = |(&a, &b)| pair.source_promises.keep_apart(a, b);
                if promises.keep_apart(store.inst, other.inst) && !twins.is_some_and(is_granted) {
                    let meets = self.meets(store.place, other.place);
                    let fault = self.symbols.terms.all([store.guard, other.guard, meets]);
                    self.symbols.fail_if(fault);
                }
            }
        }
        Ok(())
    }

    /// The value at `place` after these stores.
    pub fn read(&mut self, stores: &[Store], place: Place, ty: Scalar) -> Result<Value, End> {
        let (mut hits, mut value) = (Vec::new(), None);
        self.spend(stores.len() / 16)?;
        for store in stores.iter().rev() {
            let relation = self.relation(place, store.place)?;
            let terms = &mut self.symbols.terms;
            let stored =
                Lane { bits: terms.resize(store.value.bits, 8 * store.place.bytes as u8, false), ..store.value };
            let is_aligned = |gap: Term| {
                let sum = terms.linear(gap);
                sum.terms.iter().map(|it| it.1).chain([sum.constant]).all(|it| it % place.bytes as u128 == 0)
            };
            let (meets, stored) = match relation {
                Relation::Apart => continue,
                Relation::At(0) if place.bytes == store.place.bytes => (TRUE, stored),
                Relation::Unknown(gap)
                    if place.bytes == store.place.bytes && place.bytes.count_ones() == 1 && is_aligned(gap) =>
                {
                    (terms.equal(place.address, store.place.address), stored)
                }
                _ if place.bytes > 1 => return self.read_bytes(stores, place, ty),
                Relation::At(gap) => {
                    let shift = terms.constant(8 * gap as u128, terms.bits(stored.bits));
                    (TRUE, Lane { bits: terms.int(IntOp::LShr, stored.bits, shift), ..stored })
                }
                Relation::Unknown(gap) => {
                    let size = terms.constant(store.place.bytes as u128, terms.bits(gap));
                    let shift = terms.resize(gap, terms.bits(stored.bits), false);
                    let shift = terms.scaled(shift, 8);
                    (terms.less(false, gap, size), Lane { bits: terms.int(IntOp::LShr, stored.bits, shift), ..stored })
                }
            };
            let stored = Lane { bits: terms.resize(stored.bits, ty.bits(), false), ..stored };
            match terms.all([store.guard, meets]) {
                TRUE => {
                    value = Some(stored);
                    break;
                }
                condition => hits.push((condition, stored)),
            }
        }
        let first = value.unwrap_or_else(|| self.initial(place, ty));
        let is_float = matches!(ty, Scalar::Float(_));
        Ok(hits
            .into_iter()
            .rev()
            .fold(first, |old, (condition, new)| self.symbols.choose(condition, new, old, is_float)))
    }

    fn initial(&mut self, place: Place, ty: Scalar) -> Value {
        let terms = &mut self.symbols.terms;
        let start = usize::try_from(place.offset).ok();
        if let Some((image, start)) = self.images.get(&place.stem).zip(start) {
            let byte = |at: usize| u128::from(image.get(start.saturating_add(at)).copied().unwrap_or(0));
            return plain(terms.constant((0..ty.bytes()).rev().fold(0, |value, at| value << 8 | byte(at)), ty.bits()));
        }
        let (memory, marks) = (self.memory_of(place), self.is_poison_at_first(place));
        let bytes = self.symbols.terms.make(Node::Load(memory, place.address), 8 * place.bytes as u8);
        Lane { bits: self.symbols.terms.resize(bytes, ty.bits(), false), marks }
    }

    fn memory_of(&mut self, place: Place) -> u32 {
        let Aliasing::ByOrder(memories) = &mut self.aliasing else { return 0 };
        let next = memories.len() as u32;
        *memories.entry((self.symbols.epoch, place.stem)).or_insert(next)
    }

    pub fn is_poison_at_first(&mut self, place: Place) -> Term {
        let memory = self.memory_of(place);
        self.symbols.terms.make(Node::Opaque(format!("poison.{memory}").into(), vec![place.address]), 1)
    }

    /// That one of `stores` writes all of `place`.
    fn is_written(&mut self, stores: &[Store], place: Place) -> Result<Term, End> {
        let mut ways = Vec::new();
        for store in stores {
            let covers = match self.relation(place, store.place)? {
                Relation::At(gap) if gap >= 0 && gap + place.bytes <= store.place.bytes => TRUE,
                Relation::Unknown(_) if place.bytes <= store.place.bytes => {
                    self.symbols.terms.equal(place.address, store.place.address)
                }
                _ => FALSE,
            };
            ways.push(self.symbols.terms.all([store.guard, covers]));
        }
        Ok(self.symbols.terms.any(ways))
    }

    /// Notes the faults by which one of `some` writes where none of `others` does.
    pub fn require_written(&mut self, some: &[Store], others: &[Store]) -> Result<(), End> {
        let known: FxHashSet<_> = others.iter().map(|it| (it.place.address, it.place.bytes, it.guard)).collect();
        for store in some.iter().filter(|it| !known.contains(&(it.place.address, it.place.bytes, it.guard))) {
            self.spend(others.len() / 16)?;
            let is_written = self.is_written(others, store.place)?;
            let is_stray = self.symbols.terms.unless(store.guard, is_written);
            self.symbols.fail_if(is_stray);
        }
        Ok(())
    }

    fn read_bytes(&mut self, stores: &[Store], place: Place, ty: Scalar) -> Result<Value, End> {
        let bits = 8 * place.bytes as u8;
        let mut value = plain(self.symbols.terms.constant(0, bits));
        for at in 0..place.bytes {
            let address = self.symbols.terms.offset(place.address, at);
            let byte = self.read(
                stores,
                Place { address, offset: place.offset + at, bytes: 1, inst: None, ..place },
                Scalar::Int(8),
            )?;
            let terms = &mut self.symbols.terms;
            let wide = terms.resize(byte.bits, bits, false);
            let shifted = terms.scaled(wide, 1 << (8 * at));
            value =
                Lane { bits: terms.int(IntOp::Add, value.bits, shifted), marks: terms.any([value.marks, byte.marks]) };
        }
        Ok(Lane { bits: self.symbols.terms.resize(value.bits, ty.bits(), false), ..value })
    }

    /// Notes the faults by which the vector code's memory may end up unlike the scalar code's.
    pub fn compare_memory(&mut self, wanted: &[Store], found: &[Store]) -> Result<(), End> {
        // Even the old value may not be written back: that memory may be read-only, or another thread's.
        self.require_written(found, wanted)?;
        let mut groups: Vec<_> = wanted.iter().chain(found).map(|store| store.place.origins).collect();
        groups.sort_unstable();
        groups.dedup();
        for origins in groups {
            let [wanted, found] = [wanted, found]
                .map(|all| Vec::from_iter(all.iter().copied().filter(|it| it.place.origins & origins != 0)));
            let key = |it: &Store| (it.place.address, it.place.bytes, it.guard, it.value.bits);
            // The same stores in the same order need no thought about which of them meet.
            if wanted.iter().map(key).eq(found.iter().map(key)) {
                wanted.iter().zip(&found).for_each(|(a, b)| self.require_refinement(a.guard, a.value, b.value));
                continue;
            }
            let mut seen = FxHashSet::default();
            for store in wanted.iter().chain(&found).filter(|it| it.place.origins == origins) {
                if seen.insert((store.place.address, store.place.bytes)) {
                    let (a, b) =
                        (self.read(&wanted, store.place, store.ty)?, self.read(&found, store.place, store.ty)?);
                    self.require_refinement(TRUE, a, b);
                }
            }
        }
        Ok(())
    }
}
