//! The relation at a cut point: each phi of the source may hold anything, and each of the target is guessed to refine
//! one of those, lane by lane.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::state::{Course, Edge, Walker};
use super::state::{Guesses, Relation};
use crate::align::Both;
use crate::ir::Value;
use crate::prove::execute::Values;
use crate::prove::symbols::{Held, Role};
use crate::prove::terms::{TRUE, Term};
use crate::prove::unproved::{Claim, Unproved};
use crate::semantics::{Lane, Register, Scalar};

impl Guesses {
    pub fn by_pairing(course: Course) -> Guesses {
        let (whole, mut twins) = (course.whole, FxHashMap::default());
        let function = whole.source.function;
        for phi in function.order.iter().flat_map(|&block| function.phis(block)).map(Value::Inst) {
            let Some(twin) = course.pairing.value_after(phi) else { continue };
            let own = course.definitions.source.phi_registers(&whole.source.code, phi);
            twins.extend(
                course
                    .definitions
                    .target
                    .phi_registers(&whole.target.code, twin)
                    .into_iter()
                    .zip(own.into_iter().map(Some)),
            );
        }
        // Where the source's phis are known by name, any other is one that the vectorizer has added.
        if !twins.is_empty() {
            course.definitions.target.incoming.keys().for_each(|&phi| _ = twins.entry(phi).or_insert(None));
        }
        Guesses { twins, labels: None }
    }

    /// Phis that start alike are taken to be equal until an edge tells them apart, as in optimistic value numbering.
    pub fn improved(mut self, course: Course) -> Result<Guesses, Unproved> {
        const MOST_ROUNDS: usize = 8;
        let (mut labels, mut count, mut classes) = (FxHashMap::default(), 0, Vec::new());
        for _ in 0..MOST_ROUNDS {
            let guesses = Guesses { twins: FxHashMap::default(), labels: Some(labels) };
            classes = Walker::through(course, &guesses)?.classes();
            let labelled = classes.iter().zip(0..).flat_map(|(class, label): (&Both<Vec<Register>>, u32)| {
                let source = class.source.iter().map(move |&phi| ((true, phi), label));
                source.chain(class.target.iter().map(move |&phi| ((false, phi), label)))
            });
            labels = labelled.collect();
            if std::mem::replace(&mut count, classes.len()) == classes.len() {
                break;
            }
        }
        for class in &classes {
            for (position, &phi) in class.target.iter().enumerate() {
                let named = self.twins.get(&phi).copied().flatten();
                let alike = named.filter(|twin| class.source.contains(twin)).or(class
                    .source
                    .get(position)
                    .or(class.source.first())
                    .copied());
                self.twins.insert(phi, alike.or(named));
            }
        }
        Ok(self)
    }
}

/// The bits that the phi at `position` takes on each edge, cut down to `bits`.
fn taken(walker: &mut Walker, edges: &[Edge], role: Role, position: usize, bits: u8) -> Vec<Term> {
    let values = edges.iter().map(|edge| if role == Role::Source { &edge.values.source } else { &edge.values.target });
    values.map(|values| walker.executor.symbols.terms.resize(values[position].1.value.bits, bits, false)).collect()
}

impl Walker<'_> {
    /// Sets the phis of a step's cut point.
    pub(super) fn enter(&mut self, step: usize) {
        let edges = self.records[step].edges_in.clone();
        let Some(Edge { values, .. }) = edges.first() else { return };
        if self.ways_in[step] == 1 {
            self.states.source.set(&values.source);
            self.states.target.set(&values.target);
        } else if self.guesses.labels.is_some() {
            self.enter_optimistically(&edges);
        } else {
            let relations = self.guess_relations(&edges, self.ways_in[step] > edges.len());
            let source: Values = values.source.iter().map(|&(slot, _)| (slot, self.any_value(slot))).collect();
            let mut target: Values = values.target.iter().map(|&(slot, _)| (slot, self.unrelated(slot))).collect();
            for Relation { positions, .. } in &relations {
                let (slot, held) = &mut target[positions.target];
                *held = self.cut_down(source[positions.source].1, slot.ty);
            }
            self.states.source.set(&source);
            self.states.target.set(&target);
            self.records[step].relations = relations;
        }
    }

    fn cut_down(&mut self, held: Held, ty: Scalar) -> Held {
        let bits = self.executor.symbols.terms.resize(held.value.bits, ty.bits(), false);
        Held::new(Lane { bits, ..held.value }, held.provenance)
    }

    fn guess_relations(&mut self, edges: &[Edge], is_header: bool) -> Vec<Relation> {
        let Both { source, target } = &edges[0].values;
        let position_of: FxHashMap<Register, usize> =
            source.iter().enumerate().map(|(at, (slot, _))| (slot.register, at)).collect();
        let hints: Vec<Option<Option<usize>>> = target
            .iter()
            .map(|(slot, _)| {
                self.guesses.twins.get(&slot.register).map(|twin| position_of.get(twin.as_ref()?).copied())
            })
            .collect();
        let mut is_claimed = vec![false; source.len()];
        hints.iter().flatten().flatten().for_each(|&at| is_claimed[at] = true);

        // By the width that they are cut down to, and what they then take.
        let mut alike = FxHashMap::<Vec<Term>, Vec<usize>>::default();
        let widths: FxHashSet<u8> = target.iter().map(|(slot, _)| slot.ty.bits()).collect();
        for (at, (slot, _)) in source.iter().enumerate() {
            for &bits in widths
                .iter()
                .filter(|&&bits| bits == slot.ty.bits() || (bits < slot.ty.bits() && matches!(slot.ty, Scalar::Int(_))))
            {
                alike.entry(taken(self, edges, Role::Source, at, bits)).or_default().push(at);
            }
        }
        let (mut relations, mut left) = (Vec::new(), Vec::new());
        for (at, &(slot, _)) in target.iter().enumerate() {
            let candidates =
                alike.get(&taken(self, edges, Role::Target, at, slot.ty.bits())).map_or(&[][..], Vec::as_slice);
            let is_as_wide = |other: usize| source[other].0.ty.bits() == slot.ty.bits();
            let is_same = |other: usize| {
                edges.iter().all(|edge| edge.values.source[other].1.key() == edge.values.target[at].1.key())
            };
            let hint = hints[at].flatten();
            let rank =
                |&other: &usize| (Some(other) != hint, !is_as_wide(other), is_claimed[other], !is_same(other), other);
            // Which of those that start alike it follows round the loop, only the guesses can say.
            let is_open =
                |other: &usize| !is_header || Some(*other) == hint || !is_claimed[*other] || hints[at].is_none();
            match candidates.iter().copied().filter(is_open).min_by_key(rank) {
                Some(other) => {
                    is_claimed[other] = true;
                    relations.push(Relation { positions: Both { source: other, target: at }, is_evident: true });
                }
                None if edges.iter().any(|edge| edge.values.target[at].1.value.marks != TRUE) => left.push(at),
                None => {}
            }
        }
        for at in left {
            let is_fit = |&other: &usize| source[other].0.ty == target[at].0.ty;
            let other = hints[at]
                .flatten()
                .filter(is_fit)
                .or_else(|| (0..source.len()).filter(is_fit).find(|&other| !is_claimed[other]));
            if let Some(other) = other {
                is_claimed[other] = true;
                relations.push(Relation { positions: Both { source: other, target: at }, is_evident: false });
            }
        }
        relations
    }

    fn enter_optimistically(&mut self, edges: &[Edge]) {
        let mut shared = FxHashMap::default();
        for (role, values) in [(Role::Source, &edges[0].values.source), (Role::Target, &edges[0].values.target)] {
            for (at, &(slot, _)) in values.iter().enumerate() {
                let label =
                    self.guesses.labels.as_ref().and_then(|labels| labels.get(&(role == Role::Source, slot.register)));
                let key = (label, slot.ty.is_pointer(), taken(self, edges, role, at, slot.ty.bits()));
                let held = *shared
                    .entry(key)
                    .or_insert_with(|| if role == Role::Source { self.any_value(slot) } else { self.unrelated(slot) });
                let state = if role == Role::Source { &mut self.states.source } else { &mut self.states.target };
                state.registers[slot.register as usize] = held;
            }
        }
    }

    /// The phis that have shared a value, and take the same bits on every edge.
    fn classes(mut self) -> Vec<Both<Vec<Register>>> {
        let mut classes = IndexMap::<_, Both<Vec<Register>>, FxBuildHasher>::default();
        for step in 0..self.records.len() {
            let edges = std::mem::take(&mut self.records[step].edges_in);
            let Some(Edge { values, .. }) = edges.first().filter(|_| self.ways_in[step] > 1) else { continue };
            for (role, values) in [(Role::Source, &values.source), (Role::Target, &values.target)] {
                for (at, &(slot, _)) in values.iter().enumerate() {
                    let state = if role == Role::Source { &self.states.source } else { &self.states.target };
                    let key = (
                        state.registers[slot.register as usize].value.bits,
                        taken(&mut self, &edges, role, at, slot.ty.bits()),
                    );
                    let class = classes.entry(key).or_default();
                    (if role == Role::Source { &mut class.source } else { &mut class.target }).push(slot.register);
                }
            }
        }
        classes.into_values().collect()
    }

    /// Whether the back edges bear the guesses out.
    pub(super) fn are_phis_alike(&self) -> bool {
        let is_alike = |edge: &Edge, Relation { positions, is_evident }: &Relation| {
            let ((wanted_slot, wanted), (found_slot, found)) =
                (edge.values.source[positions.source], edge.values.target[positions.target]);
            !is_evident || wanted_slot.ty.bits() != found_slot.ty.bits() || wanted.value.bits == found.value.bits
        };
        self.records
            .iter()
            .all(|record| record.edges_in.iter().all(|edge| record.relations.iter().all(|it| is_alike(edge, it))))
    }

    /// Adds to each step the faults by which an edge out of it may not lead to related states.
    pub(super) fn require_relations(&mut self) {
        for step in 0..self.records.len() {
            let (edges, relations) = (self.records[step].edges_in.clone(), self.records[step].relations.clone());
            for Edge { from, guard, values } in edges {
                self.executor.symbols.phase = u32::MAX;
                for Relation { positions, is_evident } in &relations {
                    let (slot, found) = values.target[positions.target];
                    let (wanted, first) = (
                        self.cut_down(values.source[positions.source].1, slot.ty),
                        self.executor.symbols.scope.faults.len(),
                    );
                    self.executor.symbols.require_refinement(guard, wanted, found);
                    if !is_evident {
                        self.executor.symbols.scope.faults[first..]
                            .iter_mut()
                            .for_each(|it| it.claim = Claim::Invariant);
                    }
                }
                self.records[from].faults.append(&mut self.executor.symbols.scope.faults);
            }
        }
    }
}
