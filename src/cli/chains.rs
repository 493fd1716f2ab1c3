//! The plans of a log, sorted into chains: one for each plan that LLVM has made for a loop, from pass to pass.

use rustc_hash::{FxHashMap, FxHashSet};

use super::args::Planning;
use super::input::{Whole, located};
use super::output::Output;
use crate::audit::invalid_plans;
use crate::render::{Chain, Entry, Gap, Review, Role};
use crate::text::{History, Link, Outcome, Outline};

/// A plan or a gap.
struct Node {
    parent: Option<usize>,
    /// Its own entry, or else that of the nearest plan that it has come from.
    entry: Option<usize>,
    is_gap: bool,
    group: usize,
    is_of_epilogue: bool,
    is_unrolled: bool,
}

/// The chain of each node, and those chains. What several plans have come from goes with the one that was taken.
fn chains_of(nodes: &[Node]) -> (Vec<usize>, Vec<Chain>) {
    let mut is_last = vec![true; nodes.len()];
    nodes.iter().filter_map(|node| node.parent).for_each(|parent| is_last[parent] = false);
    let mut ends: Vec<_> = (0..nodes.len()).filter(|&node| is_last[node]).collect();
    ends.sort_by_key(|&end| {
        (nodes[end].group, nodes[end].is_of_epilogue, !nodes[end].is_unrolled, std::cmp::Reverse(end))
    });
    let (mut chain_of, mut chains) = (vec![None; nodes.len()], Vec::<Chain>::new());
    for end in ends {
        let group = nodes[end].group;
        let role = match chains.last() {
            _ if nodes[end].is_of_epilogue => Role::Epilogue,
            Some(last) if last.group == group && !nodes[end].is_unrolled => Role::NotTaken,
            _ => Role::Main,
        };
        let mut next = Some(end);
        while let Some(node) = next.filter(|&node| chain_of[node].is_none()) {
            (chain_of[node], next) = (Some(chains.len()), nodes[node].parent);
        }
        chains.push(Chain { group, role });
    }
    (chain_of.into_iter().flatten().collect(), chains)
}

pub(super) fn read_plans(Whole { name, dumps, units, .. }: &Whole, planning: &Planning, out: &mut Output) -> Review {
    let mut review = Review { is_audit: !units.is_empty(), ..Review::default() };
    let records = units.iter().map(|unit| crate::audit::Unit::new(&unit.origin, &[], &[], None));
    review.unchecked_units = records.filter_map(|unit| Some((unit.file, unit.unchecked?))).collect();
    // Some faults show only with the types of the IR.
    let mut invalid: FxHashMap<_, _> = units.iter().flat_map(invalid_plans).collect();
    let (mut history, mut nodes) = (History::<usize>::default(), Vec::<Node>::new());
    // The function and the name of the present loop, and its group.
    let (mut present, mut group, mut groups) = ((None, None), 0, 0);
    let starts_of_units: FxHashSet<_> = units.iter().filter_map(|unit| Some(unit.dumps.first()?.line())).collect();
    let selected = dumps.iter().enumerate().filter(|(_, dump)| planning.selects(dump.banner().function.as_deref()));
    for (index, dump) in selected {
        let (banner, line) = (dump.banner().clone(), dump.line());
        if starts_of_units.contains(&line) {
            (history, present) = Default::default();
        }
        let read = match dump.read() {
            Outcome::Plan(plan) => Ok((invalid.remove(&line).unwrap_or(plan), Vec::new())),
            Outcome::Partial(plan, doubt) => Ok((plan, vec![doubt])),
            Outcome::Skipped(reason) => {
                out.log(format!("note: {name}:{line}: skipped: {reason}"));
                Err((false, "skipped", reason))
            }
            Outcome::Unreadable(error) => {
                out.complain(located(name, &error));
                Err((true, "unreadable", located(name, &error)))
            }
        };
        let outline = read.as_ref().ok().map(|(plan, _)| Outline::of(plan));
        let loop_name = outline.as_ref().and_then(|it| it.loop_name.as_deref()).map(String::from);
        let link = history.follow(dump, outline);
        history.note(nodes.len());
        // Before LLVM 23, each plan of a loop starts from the first pass.
        let own = (banner.function.clone(), loop_name.clone());
        let is_same_loop = own == present && own.1.is_some() && banner.pass.is_some() && !dump.starts_loop();
        let is_loop_done = nodes.last().is_some_and(|last| last.is_unrolled);
        match link {
            Link::Starts if !is_same_loop || is_loop_done => (present, group, groups) = (own, groups, groups + 1),
            Link::Aside => groups += 1,
            _ => {}
        }
        let parent = link.parent().map(|&parent| &nodes[parent]);
        let (before, is_after_gap) = (parent.and_then(|it| it.entry), parent.is_some_and(|it| it.is_gap));
        let node = Node {
            parent: link.parent().copied(),
            entry: if read.is_ok() { Some(review.entries.len()) } else { before },
            is_gap: read.is_err(),
            group: if matches!(link, Link::Aside) { groups - 1 } else { group },
            is_of_epilogue: matches!(link, Link::Epilogue) || parent.is_some_and(|it| it.is_of_epilogue),
            is_unrolled: read.as_ref().map_or(parent.is_some_and(|it| it.is_unrolled), |it| it.0.uf().is_some()),
        };
        // The node's number stands for its chain, until that is known.
        let chain = nodes.len();
        nodes.push(node);
        match read {
            Ok((plan, notes)) => {
                let (parent, stop) = (before, None);
                review.entries.push(Entry {
                    banner,
                    index,
                    line,
                    loop_name,
                    parent,
                    is_after_gap,
                    chain,
                    stop,
                    plan,
                    notes,
                });
            }
            Err((is_error, what, why)) => review.gaps.push(Gap { banner, line, chain, is_error, what, why }),
        }
    }
    let (chain_of, chains) = chains_of(&nodes);
    review.entries.iter_mut().for_each(|entry| entry.chain = chain_of[entry.chain]);
    review.gaps.iter_mut().for_each(|gap| gap.chain = chain_of[gap.chain]);
    Review { chains, ..review }
}
