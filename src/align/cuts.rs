//! From pairs of blocks to steps.

use super::{Both, LoopForm};
use crate::digraph::{Digraph, Dominators, NONE, reverse_postorder};
use crate::ir::BlockId;

/// Each round drops cut points. After so many, all but the entry go.
const MOST_ROUNDS: usize = 32;

/// The blocks that are reached from a cut point without passing another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    /// Each after those that lead to it, cycles aside. The first is the cut point's.
    pub blocks: Both<Vec<u32>>,
    /// The steps that it leads to, which are the same on both sides.
    pub exits: Vec<usize>,
    /// The nearest step that every way to this one passes.
    pub dominator: Option<usize>,
    /// On either side, it has a cycle that does not pass its cut point.
    pub has_loop: bool,
}

/// Steps that hold each reachable block of both functions once.
pub(crate) struct Alignment {
    /// In a preorder of their dominator tree, in which each also follows all that lead to it other than round a loop.
    pub steps: Vec<Step>,
    /// By block.
    pub step_of: Both<Vec<u32>>,
}

impl Step {
    pub fn cut(&self) -> Both<u32> {
        Both { source: self.blocks.source[0], target: self.blocks.target[0] }
    }
}

/// One function's blocks, divided among the cut points.
struct Division<'d> {
    form: &'d LoopForm<'d>,
    order: Vec<u32>,
    /// By block: the pair that it is the cut point of, and the pair whose cut point is its nearest dominator.
    cut_at: Vec<u32>,
    owner: Vec<u32>,
}

impl<'d> Division<'d> {
    fn new(form: &'d LoopForm<'d>) -> Self {
        let order = reverse_postorder(&form.loops.graph, form.function.entry().0);
        let blocks = form.loops.graph.len();
        Division { form, order, cut_at: vec![NONE; blocks], owner: vec![NONE; blocks] }
    }

    fn divide(&mut self, cuts: impl Iterator<Item = u32>) {
        self.cut_at.fill(NONE);
        for (block, pair) in cuts.zip(0..) {
            self.cut_at[block as usize] = pair;
        }
        for &block in &self.order {
            let dominator = self.form.loops.dominators.parent(block);
            self.owner[block as usize] = match (self.cut_at[block as usize], dominator) {
                (NONE, Some(dominator)) => self.owner[dominator as usize],
                (own, _) => own,
            };
        }
    }

    fn edges(&self) -> impl Iterator<Item = (u32, u32)> {
        let successors = |from: u32| self.form.loops.graph.successors(from).iter().map(move |&to| (from, to));
        self.order.iter().copied().flat_map(successors)
    }

    /// Each pair of a step and one that it leads to, sorted.
    fn exits(&self) -> Vec<(u32, u32)> {
        let exits = self.edges().map(|(from, to)| (self.owner[from as usize], self.cut_at[to as usize]));
        let mut exits: Vec<_> = exits.filter(|&(_, to)| to != NONE).collect();
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    /// The steps that lead into the middle of another.
    fn intruders(&self) -> impl Iterator<Item = u32> {
        let intrudes = |&(from, to): &(u32, u32)| {
            self.cut_at[to as usize] == NONE && self.owner[from as usize] != self.owner[to as usize]
        };
        self.edges().filter(intrudes).map(|(from, _)| self.owner[from as usize])
    }

    /// The steps with an edge that goes back to a block other than their cut point.
    fn with_loops(&self) -> Vec<u32> {
        let mut ranks = vec![0; self.owner.len()];
        self.order.iter().zip(0u32..).for_each(|(&block, rank)| ranks[block as usize] = rank);
        let goes_back =
            |&(from, to): &(u32, u32)| self.cut_at[to as usize] == NONE && ranks[to as usize] <= ranks[from as usize];
        self.edges().filter(goes_back).map(|(_, to)| self.owner[to as usize]).collect()
    }
}

impl Alignment {
    /// The entries are a cut point in any case. No block may stand in two of `pairs`.
    pub fn new(forms: Both<&LoopForm>, pairs: impl IntoIterator<Item = Both<BlockId>>) -> Alignment {
        let entries = Both { source: forms.source.function.entry(), target: forms.target.function.entry() };
        let is_usable = |pair: &Both<BlockId>| {
            pair.source != entries.source
                && pair.target != entries.target
                && forms.source.loops.dominators.is_reachable(pair.source.0)
                && forms.target.loops.dominators.is_reachable(pair.target.0)
        };
        let mut cuts: Vec<_> = [entries].into_iter().chain(pairs.into_iter().filter(is_usable)).collect();
        let (mut source, mut target) = (Division::new(forms.source), Division::new(forms.target));
        for round in 0.. {
            if round == MOST_ROUNDS {
                cuts.truncate(1);
            }
            source.divide(cuts.iter().map(|cut| cut.source.0));
            target.divide(cuts.iter().map(|cut| cut.target.0));
            let mut misfits: Vec<u32> = source.intruders().chain(target.intruders()).collect();
            if misfits.is_empty() {
                let (own, other) = (source.exits(), target.exits());
                for (some, others) in [(&own, &other), (&other, &own)] {
                    misfits.extend(some.iter().filter(|exit| others.binary_search(exit).is_err()).map(|exit| exit.1));
                }
            }
            if misfits.is_empty() {
                break;
            }
            misfits.sort_unstable();
            let kept = cuts.into_iter().zip(0..).filter(|(_, pair)| *pair == 0 || misfits.binary_search(pair).is_err());
            cuts = kept.map(|(cut, _)| cut).collect();
        }
        Alignment::of_divisions(&source, &target, cuts.len())
    }

    fn of_divisions(source: &Division, target: &Division, count: usize) -> Alignment {
        let exits = source.exits();
        let graph = Digraph::from_edges(count, exits.iter().copied());
        let dominators = Dominators::new(&graph, 0);
        let mut children = vec![Vec::new(); count];
        for pair in reverse_postorder(&graph, 0) {
            if let Some(parent) = dominators.parent(pair) {
                children[parent as usize].push(pair);
            }
        }
        let (mut position, mut work, mut steps) = (vec![NONE; count], vec![0u32], Vec::new());
        while let Some(pair) = work.pop() {
            position[pair as usize] = steps.len() as u32;
            let dominator = dominators.parent(pair).map(|parent| position[parent as usize] as usize);
            steps.push(Step { dominator, ..Step::default() });
            work.extend(children[pair as usize].iter().rev());
        }
        let step = |pair: u32| position[pair as usize] as usize;
        for (from, to) in exits {
            steps[step(from)].exits.push(step(to));
        }
        for pair in source.with_loops().into_iter().chain(target.with_loops()) {
            steps[step(pair)].has_loop = true;
        }
        for &block in &source.order {
            steps[step(source.owner[block as usize])].blocks.source.push(block);
        }
        for &block in &target.order {
            steps[step(target.owner[block as usize])].blocks.target.push(block);
        }
        let step_of = |division: &Division| {
            division.owner.iter().map(|&pair| position.get(pair as usize).copied().unwrap_or(NONE)).collect()
        };
        Alignment { steps, step_of: Both { source: step_of(source), target: step_of(target) } }
    }
}
