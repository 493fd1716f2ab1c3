//! Dominator trees by the Semi-NCA algorithm, numbered so that a query is a subtraction and a comparison.

use smallvec::SmallVec;

#[cfg(feature = "plan")]
use super::Digraph;
use super::NONE;

/// A node's place in a preorder walk of the tree: its subtree is `first..first + size`.
#[derive(Clone, Copy, Debug)]
struct Place {
    parent: u32,
    first: u32,
    size: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Dominators {
    places: Vec<Place>,
}

/// The state of one reachable node. Links are depth-first numbers.
#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    idom: u32,
    semi: u32,
    /// The least semidominator on the compressed path up to `ancestor`.
    least: u32,
    ancestor: u32,
    /// The head of this node's list of incoming edges, other than the one that found it.
    incoming: u32,
}

/// Most graphs are this small, and are then worked on without the heap.
type Scratch<T> = SmallVec<[T; 32]>;

impl Dominators {
    #[cfg(feature = "plan")]
    pub fn new(graph: &Digraph, root: u32) -> Self {
        Self::from_successors(graph.len(), root, |node| graph.successors(node).iter().copied())
    }

    /// For graphs that are cheaper to walk than to copy.
    pub fn from_successors<I: Iterator<Item = u32>>(nodes: usize, root: u32, successors: impl Fn(u32) -> I) -> Self {
        // Until the tree is numbered, `first` holds each node's depth-first number.
        let mut places = vec![Place { parent: NONE, first: NONE, size: 0 }; nodes];
        let mut visits = Scratch::<Visit>::with_capacity(nodes);
        let mut edges = Scratch::<(u32, u32)>::new();
        let mut stack = Scratch::<(u32, u32)>::new();
        stack.push((root, 0));
        while let Some((node, from)) = stack.pop() {
            let place = &mut places[node as usize];
            if place.first == NONE {
                let number = visits.len() as u32;
                (place.first, place.size) = (number, 1);
                visits.push(Visit { node, idom: from, semi: from, least: from, ancestor: from, incoming: NONE });
                successors(node).for_each(|next| stack.push((next, number)));
            } else {
                let head = &mut visits[place.first as usize].incoming;
                edges.push((from, std::mem::replace(head, edges.len() as u32)));
            }
        }
        let visits = &mut visits[..];
        find_semidominators(visits, &edges);
        find_parents(visits);
        number_tree(visits, &mut places);
        Dominators { places }
    }

    pub fn is_reachable(&self, node: u32) -> bool {
        self.places[node as usize].size != 0
    }

    /// Whether both are reachable and every path to `b` passes `a`. A node dominates itself.
    #[inline]
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        let (a, b) = (self.places[a as usize], self.places[b as usize]);
        b.first.wrapping_sub(a.first) < a.size
    }

    pub fn parent(&self, node: u32) -> Option<u32> {
        Some(self.places[node as usize].parent).filter(|&parent| parent != NONE)
    }

    pub fn nearest_common(&self, a: u32, b: u32) -> Option<u32> {
        std::iter::successors(Some(a), |&node| self.parent(node)).find(|&node| self.dominates(node, b))
    }

    /// The reachable nodes, each subtree together and after its root.
    #[cfg(feature = "plan")]
    pub fn preorder(&self) -> Vec<u32> {
        let reachable = || self.places.iter().zip(0..).filter(|(place, _)| place.size != 0);
        let mut order = vec![0; reachable().count()];
        reachable().for_each(|(place, node)| order[place.first as usize] = node);
        order
    }
}

fn find_semidominators(visits: &mut [Visit], edges: &[(u32, u32)]) {
    let mut path = Scratch::<u32>::new();
    for number in (1..visits.len() as u32).rev() {
        let Visit { mut semi, mut incoming, .. } = visits[number as usize];
        while let Some(&(from, next)) = edges.get(incoming as usize) {
            semi = semi.min(if from <= number { from } else { least_above(visits, from, number, &mut path) });
            incoming = next;
        }
        let visit = &mut visits[number as usize];
        (visit.semi, visit.least) = (semi, semi);
    }
}

/// The least semidominator among `from` and its ancestors numbered above `bound`, compressing the path.
fn least_above(visits: &mut [Visit], from: u32, bound: u32, path: &mut Scratch<u32>) -> u32 {
    let mut top = from;
    while visits[top as usize].ancestor > bound {
        path.push(top);
        top = visits[top as usize].ancestor;
    }
    let Visit { mut least, ancestor, .. } = visits[top as usize];
    while let Some(below) = path.pop() {
        let visit = &mut visits[below as usize];
        least = least.min(visit.least);
        (visit.least, visit.ancestor) = (least, ancestor);
    }
    least
}

/// A node's parent is the nearest ancestor of its depth-first parent that is numbered no higher than its
/// semidominator. `ancestor` becomes a skew-binary jump pointer and `least` a depth, so the search is logarithmic.
fn find_parents(visits: &mut [Visit]) {
    for number in 1..visits.len() {
        let Visit { mut idom, semi, .. } = visits[number];
        while idom > semi {
            let above = visits[idom as usize];
            idom = if above.ancestor > semi { above.ancestor } else { above.idom };
        }
        let parent = visits[idom as usize];
        let jump = visits[parent.ancestor as usize];
        let doubles = parent.least - jump.least == jump.least - visits[jump.ancestor as usize].least;
        let visit = &mut visits[number];
        (visit.idom, visit.least) = (idom, parent.least + 1);
        visit.ancestor = if doubles { jump.ancestor } else { idom };
    }
}

/// A parent's depth-first number is below its children's, so two sweeps number the tree without a walk.
fn number_tree(visits: &mut [Visit], places: &mut [Place]) {
    for visit in visits[1..].iter().rev() {
        places[visits[visit.idom as usize].node as usize].size += places[visit.node as usize].size;
    }
    // From here on `least` is the first number that the node has not yet given to a child.
    visits[0].least = 1;
    for number in 1..visits.len() {
        let Visit { node, idom, .. } = visits[number];
        let (place, parent) = (&mut places[node as usize], &mut visits[idom as usize]);
        (place.parent, place.first) = (parent.node, parent.least);
        parent.least += place.size;
        visits[number].least = place.first + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digraph::path_avoiding;

    #[test]
    fn agrees_with_deleting_a_node_on_random_graphs() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..400 {
            let nodes = rng.u32(1..40);
            let graph = Digraph::new(nodes as usize, |node| {
                let next = (node + 1 < nodes && rng.u8(..10) > 0).then_some(node + 1);
                next.into_iter().chain((0..rng.u8(..2)).map(|_| rng.u32(..nodes)).collect::<Vec<_>>())
            });
            let tree = Dominators::new(&graph, 0);
            for (a, b) in (0..nodes).flat_map(|a| (0..nodes).map(move |b| (a, b))) {
                let reachable = path_avoiding(&graph, 0, b, NONE).is_some();
                let expected = reachable && (a == b || path_avoiding(&graph, 0, b, a).is_none());
                assert_eq!(tree.dominates(a, b), expected, "{a} over {b} in {graph:?}");
            }
        }
    }
}
