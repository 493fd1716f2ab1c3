//! The forest of a graph's natural loops, or of all its cycles.

use super::order::depth_first;
use super::{Digraph, Dominators, NONE};

#[derive(Clone, Debug)]
struct Cycle {
    header: u32,
    parent: u32,
    /// The nodes with an edge from outside. A natural loop has only its header.
    entries: Vec<u32>,
    /// This cycle's stretch of `Cycles::members`.
    start: u32,
    len: u32,
}

/// Cycles are numbered so that an inner one comes before the one around it.
#[derive(Clone, Debug)]
pub(crate) struct Cycles {
    cycles: Vec<Cycle>,
    innermost: Vec<u32>,
    members: Vec<u32>,
    member_index: Vec<u32>,
}

impl Cycles {
    /// Loops whose header dominates their body.
    pub fn natural(predecessors: &Digraph, dominators: &Dominators) -> Self {
        let reachable = |node| dominators.is_reachable(node);
        Self::find(predecessors, &dominators.preorder(), reachable, |header, node| dominators.dominates(header, node))
    }

    /// Irreducible cycles too. Their headers depend on the walk, which takes the last successor first, as LLVM's does.
    pub fn all(graph: &Digraph, predecessors: &Digraph, root: u32) -> Self {
        let mirrored = Digraph::new(graph.len(), |node| graph.successors(node).iter().rev().copied());
        let mut order = Vec::new();
        let mut subtree = vec![NONE..NONE; graph.len()];
        depth_first(&mirrored, root, |node, entering| {
            if entering {
                subtree[node as usize].start = order.len() as u32;
                order.push(node);
            } else {
                subtree[node as usize].end = order.len() as u32;
            }
        });
        let below = |header: u32, node: u32| subtree[header as usize].contains(&subtree[node as usize].start);
        Self::find(predecessors, &order, |node| below(root, node), below)
    }

    fn find(
        predecessors: &Digraph,
        order: &[u32],
        reached: impl Fn(u32) -> bool,
        below: impl Fn(u32, u32) -> bool,
    ) -> Self {
        let mut cycles: Vec<Cycle> = Vec::new();
        let mut innermost = vec![NONE; predecessors.len()];
        let mut outermost: Vec<u32> = Vec::new();
        let mut work = Vec::new();
        for &header in order.iter().rev() {
            work.extend(predecessors.successors(header).iter().filter(|&&from| below(header, from)));
            if work.is_empty() {
                continue;
            }
            let id = cycles.len() as u32;
            let mut cycle = Cycle { header, parent: NONE, entries: vec![header], start: 0, len: 1 };
            innermost[header as usize] = id;
            outermost.push(id);
            while let Some(node) = work.pop() {
                let mut follow = |node: u32, cycle: &mut Cycle| {
                    let sources = predecessors.successors(node);
                    work.extend(sources.iter().filter(|&&from| below(header, from)));
                    if sources.iter().any(|&from| reached(from) && !below(header, from)) {
                        cycle.entries.push(node);
                    }
                };
                if innermost[node as usize] == NONE {
                    innermost[node as usize] = id;
                    cycle.len += 1;
                    follow(node, &mut cycle);
                    continue;
                }
                let inner = find_root(&mut outermost, innermost[node as usize]);
                if inner != id {
                    outermost[inner as usize] = id;
                    cycles[inner as usize].parent = id;
                    cycle.len += cycles[inner as usize].len;
                    cycles[inner as usize].entries.iter().for_each(|&entry| follow(entry, &mut cycle));
                }
            }
            cycles.push(cycle);
        }
        Self::lay_out(cycles, innermost, order)
    }

    /// Gives each cycle one stretch of a shared list, so that membership is a range test.
    fn lay_out(mut cycles: Vec<Cycle>, innermost: Vec<u32>, order: &[u32]) -> Self {
        let mut free = vec![0; cycles.len()];
        let mut total = 0;
        for id in (0..cycles.len()).rev() {
            let next = free.get_mut(cycles[id].parent as usize).unwrap_or(&mut total);
            cycles[id].start = *next;
            *next += cycles[id].len;
            free[id] = cycles[id].start;
        }
        let mut members = vec![0; total as usize];
        let mut member_index = vec![NONE; innermost.len()];
        for &node in order {
            if let Some(next) = free.get_mut(innermost[node as usize] as usize) {
                (members[*next as usize], member_index[node as usize]) = (node, *next);
                *next += 1;
            }
        }
        Cycles { cycles, innermost, members, member_index }
    }

    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.cycles.len() as u32
    }

    pub fn header(&self, cycle: u32) -> u32 {
        self.cycles[cycle as usize].header
    }

    pub fn parent(&self, cycle: u32) -> Option<u32> {
        Some(self.cycles[cycle as usize].parent).filter(|&parent| parent != NONE)
    }

    pub fn is_reducible(&self, cycle: u32) -> bool {
        self.cycles[cycle as usize].entries.len() == 1
    }

    /// Nodes that were added to the graph later are in no cycle.
    pub fn innermost(&self, node: u32) -> Option<u32> {
        self.innermost.get(node as usize).copied().filter(|&cycle| cycle != NONE)
    }

    pub fn contains(&self, cycle: u32, node: u32) -> bool {
        let Cycle { start, len, .. } = self.cycles[cycle as usize];
        self.member_index.get(node as usize).is_some_and(|index| index.wrapping_sub(start) < len)
    }

    /// The cycle's nodes, those of inner cycles included, in no particular order.
    pub fn members(&self, cycle: u32) -> &[u32] {
        let Cycle { start, len, .. } = self.cycles[cycle as usize];
        &self.members[start as usize..(start + len) as usize]
    }
}

fn find_root(parents: &mut [u32], mut node: u32) -> u32 {
    while parents[node as usize] != node {
        parents[node as usize] = parents[parents[node as usize] as usize];
        node = parents[node as usize];
    }
    node
}
