//! Memory as a list of guarded stores, and the bounds of objects as what the scalar code has shown to be there.
//!
//! Where two pointer inputs may meet, each distance at which they do is a case of its own. In each case the two are
//! then one pointer with constant offsets, or known to be apart.

use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::{End, Run};
use super::symbols::{Symbols, Value, plain};
use super::terms::{FALSE, Node, TRUE, Term};
use crate::code::{IntOp, Lane, Scalar};
use crate::ir::InstId;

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

#[derive(Default)]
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
    pub promised: FxHashSet<(Term, Term)>,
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

impl Run<'_> {
    pub fn place(&mut self, address: Term, bytes: usize, origins: Origins, inst: Option<InstId>) -> Place {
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
        let roots = self.symbols.root(place.stem).zip(self.symbols.root(store.stem)).filter(|(a, b)| a != b);
        if let Some(roots) = roots.map(|(a, b)| (a.min(b), a.max(b))) {
            if place.inst.zip(store.inst).is_some_and(|(a, b)| self.are_promised_apart(a, b)) {
                self.distances.promised.insert(roots);
            }
            if self.distances.promised.contains(&roots) {
                return Ok(Relation::Apart);
            }
        }
        if roots != Some((place.stem, store.stem)) {
            return Ok(Relation::Unknown(self.symbols.terms.int(IntOp::Sub, place.address, store.address)));
        }
        let (first, second) = if place.stem < store.stem { (place, store) } else { (store, place) };
        let (stems, level) = ((first.stem, second.stem), first.offset - second.offset);
        if let Some(modulus) = place.inst.zip(store.inst).map(|(a, b)| self.alignment(a).min(self.alignment(b))) {
            self.distances.residues.entry(stems).or_insert((modulus, level.rem_euclid(modulus)));
        }
        let (modulus, residue) = self.distances.residues.get(&stems).copied().unwrap_or((1, 0));
        for distance in (level + 1 - second.bytes..level + first.bytes).filter(|it| it.rem_euclid(modulus) == residue) {
            if self.distances.excluded.insert((first.stem, second.stem, distance)) {
                let meeting = self.symbols.terms.offset(first.stem, distance);
                let meets = self.symbols.terms.equal(second.stem, meeting);
                self.leave_to_another_case(meets)?;
            }
        }
        Ok(Relation::Apart)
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
        let bytes = terms.make(Node::Load(place.address), 8 * place.bytes as u8);
        plain(terms.resize(bytes, ty.bits(), false))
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
