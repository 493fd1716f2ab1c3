//! Which memory is there: only what the source accesses, what an attribute or a definition states, and what lies
//! between two such places of one object. An address that is merely computed shows nothing.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::atoms::Symbol;
use super::terms::{FALSE, Node, TRUE, Term, Terms};
use crate::semantics::IntOp;

/// Bytes that are there if `guard` holds.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Term,
    pub bytes: Term,
    pub guard: Term,
    /// It holds only between the two events that may free it. `None` holds throughout.
    pub era: Option<u32>,
}

/// The spans of one object, by their starts without a constant, each with that constant.
type Spans = IndexMap<Term, Vec<(i128, Span)>, FxBuildHasher>;

#[derive(Clone, Default)]
pub(super) struct Bounds {
    by_provenance: FxHashMap<Term, Spans>,
    /// For each `inbounds` step of the source, by provenance, base and result: when it runs, and when it is poison.
    steps: FxHashMap<[Term; 3], (Term, Term)>,
}

/// Some bytes that the target needs, where `guard` holds.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub provenance: Term,
    pub address: Term,
    pub bytes: i128,
    pub guard: Term,
    pub era: u32,
}

impl Bounds {
    pub fn add(&mut self, terms: &mut Terms, provenance: Term, span: Span) {
        let (stem, offset) = terms.split(span.start);
        self.by_provenance.entry(provenance).or_default().entry(stem).or_default().push((offset, span));
    }

    pub fn keep_only_lasting(&mut self) {
        let all = self.by_provenance.values_mut().flat_map(|spans| spans.values_mut());
        all.for_each(|spans| spans.retain(|(_, span)| span.era.is_none()));
    }

    /// Whether the source has stated this very span.
    pub fn has(&self, terms: &mut Terms, provenance: Term, wanted: Span) -> bool {
        let spans = self.by_provenance.get(&provenance).and_then(|spans| spans.get(&terms.split(wanted.start).0));
        spans.into_iter().flatten().any(|(_, span)| {
            (span.start, span.bytes) == (wanted.start, wanted.bytes)
                && (span.guard == wanted.guard || span.guard == TRUE)
                && (span.era.is_none() || span.era == wanted.era)
        })
    }

    /// When a span starts at or before the bytes, and when one ends at or after them, by constants alone.
    fn ends_by_constants(&self, terms: &mut Terms, need: Need) -> [Term; 2] {
        let ((stem, offset), far) = (terms.split(need.address), 1i128 << (terms.bits(need.address) - 3));
        let spans = self.by_provenance.get(&need.provenance).and_then(|spans| spans.get(&stem));
        let (mut below, mut above) = (Vec::new(), Vec::new());
        for (start, span) in spans.into_iter().flatten().filter(|(_, it)| it.era.is_none_or(|era| era == need.era)) {
            let Some(bytes) = terms.value(span.bytes).filter(|&bytes| bytes > 0 && bytes < far as u128) else {
                continue;
            };
            if (0..far).contains(&(offset - start)) {
                below.push(span.guard);
            }
            if (0..far).contains(&(start + bytes as i128 - offset - need.bytes)) {
                above.push(span.guard);
            }
        }
        [below, above].map(|guards| if guards.contains(&TRUE) { TRUE } else { terms.any(guards) })
    }

    /// When the bytes are there, as far as constant offsets show.
    pub fn holds_by_constants(&self, terms: &mut Terms, need: Need) -> Term {
        let ends = self.ends_by_constants(terms, need);
        terms.all(ends)
    }

    /// When the bytes are there.
    pub fn holds(&self, terms: &mut Terms, need: Need) -> Term {
        const MOST_SPANS: usize = 256;
        let mut ends = self.ends_by_constants(terms, need).map(|end| vec![end]);
        let by_constants = terms.all([ends[0][0], ends[1][0]]);
        let is_outside = terms.unless(need.guard, by_constants);
        if is_outside == FALSE || terms.is_refuted(is_outside) {
            return by_constants;
        }
        let (stem, bits) = (terms.split(need.address).0, terms.bits(need.address));
        // Two distances this small cannot meet round the address space.
        let (far, end) = (terms.constant(1 << (bits - 3), bits), terms.offset(need.address, need.bytes));
        let all = self.by_provenance.get(&need.provenance).into_iter().flatten();
        let all = all.flat_map(|(&other, spans)| spans.iter().map(move |&(_, span)| (other, span)));
        let all: Vec<_> = all.filter(|(other, span)| *other != stem || terms.value(span.bytes).is_none()).collect();
        for (_, span) in all.into_iter().filter(|(_, it)| it.era.is_none_or(|era| era == need.era)).take(MOST_SPANS) {
            let (zero, span_end) = (terms.constant(0, bits), terms.int(IntOp::Add, span.start, span.bytes));
            let has_bytes = terms.less(false, zero, span.bytes);
            let gaps = [terms.int(IntOp::Sub, need.address, span.start), terms.int(IntOp::Sub, span_end, end)];
            for (ways, gap) in ends.iter_mut().zip(gaps) {
                let is_near = terms.less(false, gap, far);
                ways.push(terms.all([span.guard, has_bytes, is_near]));
            }
        }
        let ends = ends.map(|ways| terms.any(ways));
        terms.all(ends)
    }

    /// Whether an `inbounds` step of the source leaves its object. How large objects are is not known.
    pub fn source_leaves(&mut self, terms: &mut Terms, [provenance, base, moved]: [Term; 3], guard: Term) -> Term {
        let inside = [base, moved].map(|address| in_bounds(terms, provenance, address));
        let leaves = leaves_unless(terms, base, moved, inside);
        self.steps.entry([provenance, base, moved]).or_insert((guard, leaves));
        leaves
    }

    /// Whether an `inbounds` step of the target from `base` to the needed address may leave its object.
    pub fn target_leaves(&self, terms: &mut Terms, base: Term, need: Need) -> Term {
        let step = self.steps.get(&[need.provenance, base, need.address]);
        if let Some(&(_, leaves)) = step.filter(|(guard, _)| *guard == TRUE || *guard == need.guard) {
            return leaves;
        }
        let inside = [base, need.address].map(|address| {
            let ways = [self.holds(terms, Need { address, ..need }), in_bounds(terms, need.provenance, address)];
            terms.any(ways)
        });
        leaves_unless(terms, base, need.address, inside)
    }
}

fn in_bounds(terms: &mut Terms, provenance: Term, address: Term) -> Term {
    terms.make(Node::Apply(Symbol::InBounds, vec![provenance, address]), 1)
}

/// A step of no bytes is always in bounds.
fn leaves_unless(terms: &mut Terms, base: Term, moved: Term, inside: [Term; 2]) -> Term {
    let ways = [terms.all(inside), terms.equal(base, moved)];
    let is_fine = terms.any(ways);
    terms.not(is_fine)
}
