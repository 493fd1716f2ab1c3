//! The rules through the trait, on random nested graphs of a type that shares nothing with `Plan`, against a naive oracle.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use vplanck::graph::{DominatorTree, Graph, INCONSISTENT_GRAPH, PhiClass, Region, verify};
use vplanck::plan::{At, EditError, NewRecipe, NodeKind};
use vplanck::{Plan, Rule};

#[derive(Clone, Default)]
struct Node {
    parent: Option<u64>,
    next: Vec<u64>,
    /// Whether it is a loop, its entry and its exiting node.
    region: Option<(bool, u64, u64)>,
    ops: Vec<Op>,
}

#[derive(Clone)]
struct Op {
    class: Option<PhiClass>,
    uses: Vec<u64>,
    result: u64,
}

/// Ids are sparse. Asking about one that is not there panics.
#[derive(Clone, Default)]
struct Sparse {
    entry: u64,
    nodes: BTreeMap<u64, Node>,
}

impl Graph for Sparse {
    type Node = u64;
    type Op = (u64, usize);
    type Value = u64;

    fn entry(&self) -> u64 {
        self.entry
    }

    fn nodes(&self) -> impl Iterator<Item = u64> {
        self.nodes.keys().copied()
    }

    fn successors(&self, node: u64) -> impl Iterator<Item = u64> {
        self.nodes[&node].next.iter().copied()
    }

    fn parent(&self, node: u64) -> Option<u64> {
        self.nodes[&node].parent
    }

    fn region(&self, node: u64) -> Option<Region<u64>> {
        self.nodes[&node]
            .region
            .map(|(is_loop, a, b)| if is_loop { Region::looping(a, b) } else { Region::replicating(a, b) })
    }

    fn ops(&self, block: u64) -> impl Iterator<Item = Self::Op> {
        (0..self.nodes[&block].ops.len()).map(move |at| (block, at))
    }

    fn operands(&self, (block, at): Self::Op) -> impl Iterator<Item = u64> {
        self.nodes[&block].ops[at].uses.iter().copied()
    }

    fn results(&self, (block, at): Self::Op) -> impl Iterator<Item = u64> {
        [self.nodes[&block].ops[at].result].into_iter()
    }

    fn phi(&self, (block, at): Self::Op) -> Option<PhiClass> {
        self.nodes[&block].ops[at].class
    }

    fn is_live_in(&self, value: u64) -> bool {
        value == 0
    }
}

impl Sparse {
    /// Siblings in a chain, with further edges that neither enter the first nor leave the last.
    fn add_level(&mut self, parent: Option<u64>, depth: u32, rng: &mut Rng) -> (u64, u64) {
        let ids: Vec<_> = (0..rng.usize(1..6)).map(|_| rng.u64(1..)).collect();
        for (at, &id) in ids.iter().enumerate() {
            let mut next = Vec::from_iter(ids.get(at + 1).copied());
            if !next.is_empty() && rng.bool() {
                next.push(ids[rng.usize(1..ids.len())]);
                next.dedup();
            }
            let ends = (depth > 0 && rng.u8(..3) == 0).then(|| self.add_level(Some(id), depth - 1, rng));
            self.nodes
                .insert(id, Node { parent, next, region: ends.map(|(a, b)| (rng.bool(), a, b)), ops: Vec::new() });
        }
        (ids[0], ids[ids.len() - 1])
    }

    fn random(rng: &mut Rng) -> Sparse {
        let mut graph = Sparse::default();
        graph.entry = graph.add_level(None, 3, rng).0;
        let values: Vec<Vec<u64>> =
            graph.blocks().iter().map(|_| (0..rng.usize(..4)).map(|_| rng.u64(1..)).collect()).collect();
        let all = values.concat();
        for (block, results) in graph.blocks().into_iter().zip(values) {
            for (at, result) in results.into_iter().enumerate() {
                let class = (at == 0 && rng.bool()).then_some(PhiClass::Wrapped);
                let count = if class.is_some() { graph.sources(block).len() } else { rng.usize(..3) };
                let uses = (0..count).map(|_| if rng.bool() { 0 } else { all[rng.usize(..all.len())] }).collect();
                graph.nodes.get_mut(&block).unwrap().ops.push(Op { class, uses, result });
            }
        }
        graph
    }

    fn blocks(&self) -> Vec<u64> {
        self.nodes().filter(|node| self.nodes[node].region.is_none()).collect()
    }

    fn first(&self, node: u64) -> u64 {
        self.nodes[&node].region.map_or(node, |(_, entry, _)| self.first(entry))
    }

    fn last(&self, node: u64) -> u64 {
        self.nodes[&node].region.map_or(node, |(_, _, exiting)| self.last(exiting))
    }

    /// The blocks that the edges into `node` come from, then those into the regions that start with it.
    fn sources(&self, node: u64) -> Vec<u64> {
        let edges =
            self.nodes.iter().flat_map(|(&from, it)| it.next.iter().filter(|&&to| to == node).map(move |_| from));
        let back = self.nodes[&node].region.filter(|it| it.0).map(|_| node);
        let outer = self.nodes[&node].parent.filter(|parent| self.nodes[parent].region.unwrap().1 == node);
        edges.chain(back).map(|from| self.last(from)).chain(outer.into_iter().flat_map(|it| self.sources(it))).collect()
    }

    /// Deletes `a`, and walks backwards from `b` to see whether the entry is still found.
    fn dominates(&self, a: u64, b: u64) -> bool {
        let (mut seen, mut work) = (BTreeSet::from([a]), vec![b]);
        while let Some(block) = work.pop() {
            if seen.insert(block) {
                work.extend(self.sources(block));
            }
        }
        a == self.first(self.entry) || !seen.contains(&self.first(self.entry))
    }

    fn wrong_operands(&self) -> BTreeSet<((u64, usize), usize)> {
        let ops = || self.blocks().into_iter().flat_map(|block| self.ops(block));
        let is_wrong = |(block, at): (u64, usize), index: usize, value: u64| {
            let Some((home, position)) = ops().find(|&op| self.results(op).any(|it| it == value)) else { return false };
            match self.phi((block, at)) {
                Some(_) => !self.dominates(home, self.sources(block)[index]),
                None if home == block => position >= at,
                None => !self.dominates(home, block),
            }
        };
        let uses = ops().flat_map(|op| self.operands(op).enumerate().map(move |(index, value)| (op, index, value)));
        uses.filter(|&(op, index, value)| is_wrong(op, index, value)).map(|(op, index, _)| (op, index)).collect()
    }
}

#[test]
fn faults_and_dominance_are_the_oracles() {
    let mut wrong = 0;
    for seed in 0..400 {
        let graph = Sparse::random(&mut Rng::with_seed(seed));
        let (report, tree) = (verify(&graph), DominatorTree::new(&graph).unwrap());
        let found: BTreeSet<_> = report.faults().iter().map(|it| (it.op.unwrap(), it.operand.unwrap())).collect();
        assert_eq!(found, graph.wrong_operands(), "seed {seed}: {report}");
        for (&a, &b) in graph.blocks().iter().zip(graph.blocks().iter().rev()) {
            assert_eq!(tree.dominates(a, b), graph.dominates(a, b), "seed {seed}");
        }
        for fault in report.faults().iter().take(50) {
            let (end, way) = fault.path.split_last().unwrap();
            assert!(
                *end == fault.incoming.map_or(fault.node, |it| it.block) && !way.contains(&fault.defined_in.unwrap()),
                "{fault}"
            );
        }
        let plan = Plan::from_graph("random", &graph).unwrap();
        let read: Plan = plan.to_string().parse().unwrap();
        // A dump cannot say which of two edges from one block is the first.
        let has_twin_edges =
            |&block: &u64| BTreeSet::from_iter(graph.sources(block)).len() < graph.sources(block).len();
        let errors = [&plan, if graph.blocks().iter().any(has_twin_edges) { &plan } else { &read }]
            .map(|plan| vplanck::verify(plan).errors().count());
        assert_eq!(errors, [found.len(); 2], "seed {seed}: {}\n{plan}", vplanck::verify(&read));
        wrong += found.len();
    }
    assert!(wrong > 400);
}

#[test]
fn an_inconsistent_graph_is_a_fault_and_no_panic() {
    let mut rules = BTreeSet::new();
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let mut graph = Sparse::random(rng);
        let ids: Vec<_> = graph.nodes().collect();
        let (id, other, kind) = (ids[rng.usize(..ids.len())], ids[rng.usize(..ids.len())], rng.u8(..9));
        let node = graph.nodes.get_mut(&id).unwrap();
        match kind {
            0 => node.next.push(0),
            1 => node.parent = Some(0),
            2 => node.parent = Some(id),
            3 => node.region = Some((true, id, 0)),
            4 => graph.entry = 0,
            5 => node.parent = Some(other),
            6 => node.next.push(other),
            7 => node.next.clear(),
            _ => _ = graph.nodes.remove(&id),
        }
        let report = verify(&graph);
        let is_inconsistent = report.breaks(INCONSISTENT_GRAPH);
        assert!(is_inconsistent || kind > 4, "seed {seed}: {report}");
        assert_eq!(Plan::from_graph("random", &graph).map(|plan| plan.to_string()).is_err(), is_inconsistent);
        rules.extend(report.faults().iter().map(|it| it.rule.id()));
    }
    assert!(
        [Rule::SIBLING_EDGE, Rule::REGION_BOUNDARY, Rule::UNREACHABLE_BLOCK].iter().all(|it| rules.contains(it.id()))
    );
}

#[test]
fn a_loop_is_wrapped_whichever_way_its_back_edge_is_listed_and_a_side_exit_is_named() {
    let text = |early: &str| {
        format!(
            "VPlan 'p' {{\nentry:\nSuccessor(s): head\nhead:\n{early}latch:\n  EMIT branch-on-cond ir<%c>\nSuccessor(s): head, exit\nexit:\nNo successors\n}}"
        )
    };
    let wrap = |text: String| {
        let mut plan: Plan = text.parse().unwrap();
        let [head, latch] = ["head", "latch"].map(|name| plan.nodes().find(|&it| plan[it].name() == name).unwrap());
        let pair = plan.insert(At::Start(head), NewRecipe::opaque("two results", [], 2)).unwrap();
        plan.insert(At::Start(latch), NewRecipe::opaque("sink", plan[pair].results().to_vec(), 0)).unwrap();
        plan.wrap_in_region(head, latch, NodeKind::Loop, "loop").map(|_| plan)
    };
    let plan = wrap(text("Successor(s): latch\n")).unwrap();
    vplanck::assert_valid!(plan);
    let printed = plan.to_string();
    assert!(printed.contains("= not ir<%c>") && printed.contains("OPAQUE vp<%0>, vp<%1> = two_results"), "{plan}");
    let error = wrap(text("  EMIT branch-on-cond ir<%d>\nSuccessor(s): exit, latch\n")).unwrap_err();
    assert!(matches!(&error, EditError::SideExit { from, to, .. } if from == "head" && to == "exit"), "{error}");
}
