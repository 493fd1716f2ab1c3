//! Accesses through different sums are run as if they were apart. That is sound for two places that both sides touch in
//! one order, since each load then sees the same stores. Any other two must be shown to be apart.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Induction;
use crate::ir::InstId;
use crate::prove::execute::{End, State, unsupported};
use crate::prove::memory::{Place, Touch};
use crate::prove::terms::Term;
use crate::semantics::IntOp;

/// All accesses to one place in one step.
struct Accesses {
    place: Place,
    writes: bool,
    /// For each side, the positions of the first and the last.
    spans: [Option<(usize, usize)>; 2],
    scalar_insts: Vec<InstId>,
}

fn by_place(sides: [&[Touch]; 2]) -> Vec<Accesses> {
    let mut all = IndexMap::<(Term, i128), Accesses, FxBuildHasher>::default();
    for (side, touches) in sides.into_iter().enumerate() {
        for (position, touch) in touches.iter().enumerate() {
            let new = Accesses { place: touch.place, writes: false, spans: [None; 2], scalar_insts: Vec::new() };
            let accesses = all.entry((touch.place.address, touch.place.bytes)).or_insert(new);
            accesses.writes |= touch.writes;
            accesses.place.origins |= touch.place.origins;
            accesses.spans[side].get_or_insert((position, position)).1 = position;
            accesses.scalar_insts.extend(touch.place.inst);
        }
    }
    all.into_values().collect()
}

impl Accesses {
    fn precedes(&self, other: &Accesses) -> bool {
        (0..2).all(|side| self.spans[side].zip(other.spans[side]).is_some_and(|(own, other)| own.1 < other.0))
    }

    fn overlaps_in_part(&self, other: &Accesses) -> bool {
        let (a, b) = (self.place, other.place);
        a.stem == b.stem
            && (a.offset, a.bytes) != (b.offset, b.bytes)
            && a.offset < b.offset + b.bytes
            && b.offset < a.offset + a.bytes
    }
}

impl Induction<'_> {
    /// Notes the faults by which memory may differ after a step.
    pub(super) fn require_same_memory(&mut self, scalar: &State, vector: &State) -> Result<(), End> {
        self.executor.compare_memory(&scalar.stores, &vector.stores)?;
        let places = by_place([&scalar.touches, &vector.touches]);
        let (mut relies_on_order, mut meetings) = (false, Vec::new());
        for stored in places.iter().filter(|it| it.writes) {
            self.executor.spend(places.len() / 16)?;
            for other in places
                .iter()
                .filter(|it| it.place.stem != stored.place.stem && it.place.origins & stored.place.origins != 0)
            {
                // The scalar code's results cannot depend on what only the vector code loads.
                let is_speculated =
                    !other.writes && other.spans[0].is_none() && !places.iter().any(|it| it.overlaps_in_part(other));
                let promises = &self.executor.pair.source_promises;
                let mut insts = stored
                    .scalar_insts
                    .iter()
                    .flat_map(|&a| other.scalar_insts.iter().map(move |&b| (a, b)))
                    .peekable();
                let is_promised = insts.peek().is_some() && insts.all(|(a, b)| promises.are_apart(a, b));
                if stored.precedes(other) || other.precedes(stored) {
                    relies_on_order = true;
                } else if !is_speculated && !is_promised {
                    meetings.push(self.meeting(stored.place, other.place));
                }
            }
        }
        if relies_on_order {
            if places.iter().any(|a| places.iter().any(|b| (a.writes || b.writes) && a.overlaps_in_part(b))) {
                return unsupported("accesses of two sizes to memory that other pointers may overlap, by induction");
            }
            self.executor.require_written(&scalar.stores, &vector.stores)?;
        }
        // The lanes of two accesses meet at distances that lie side by side, which makes one range.
        meetings.sort_unstable();
        let mut ranges: Vec<(Term, i128, i128)> = Vec::new();
        for (stem, least, most) in meetings {
            match ranges.last_mut().filter(|last| last.0 == stem && least <= last.2 + 1) {
                Some(last) => last.2 = last.2.max(most),
                None => ranges.push((stem, least, most)),
            }
        }
        for (stem, least, most) in ranges {
            let terms = &mut self.executor.symbols.terms;
            let (from_least, size) =
                (terms.offset(stem, -least), terms.constant((most - least + 1) as u128, terms.bits(stem)));
            let meets = terms.less(false, from_least, size);
            self.executor.symbols.fail_if(meets);
        }
        Ok(())
    }

    /// The distance of two places without its constant, and the least and the greatest value of it at which they meet.
    fn meeting(&mut self, a: Place, b: Place) -> (Term, i128, i128) {
        let terms = &mut self.executor.symbols.terms;
        let gap = terms.int(IntOp::Sub, a.address, b.address);
        let (stem, offset) = terms.split(gap);
        (stem, 1 - a.bytes - offset, b.bytes - 1 - offset)
    }
}
