//! Edges and regions. The edits keep each edge in both of its ends' lists, so symmetry needs no check.

use smallvec::SmallVec;

use super::Checker;
use crate::diagnostic::{Finding, Rule};
use crate::plan::{Node, NodeId, NodeKind, slot};
use crate::text::Site;

impl Checker<'_> {
    pub(super) fn graph(&mut self) {
        let plan = self.plan;
        let mut wrapped = SmallVec::<[(&str, NodeId); 8]>::new();
        let mut all_reachable = true;
        for (id, node) in &plan.nodes {
            let (entry, exiting) =
                node.parent.map_or((Some(plan.entry), None), |parent| (plan[parent].entry, plan[parent].exiting));
            let leads_on = node.parent.is_none() || node.successors.is_empty() == (exiting == Some(id));
            let edges_fit = node.successors.iter().all(|&next| Some(next) != entry && plan[next].parent == node.parent);
            if !leads_on || !edges_fit || (node.is_region() && node.entry.is_none()) {
                self.report_edges(id, node);
            }
            if node.kind == NodeKind::IrBlock {
                wrapped.push((&node.name, id));
            }
            all_reachable &= self.tree.tree.is_reachable(slot(id));
        }
        wrapped.sort_unstable_by_key(|&(name, id)| (name.len(), name, id));
        for pair in wrapped.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].0 != "ir-bb<>") {
            let message = format!("{} is wrapped twice", self.faults.node(pair[1].1));
            self.faults.add(
                Finding::new(Rule::WRAPPED_TWICE, Site::Node(pair[1].1), message)
                    .related(Site::Node(pair[0].1), "first here"),
            );
        }
        if !all_reachable && self.graph_is_sound {
            self.report_unreachable();
        }
    }

    #[cold]
    fn report_edges(&mut self, id: NodeId, node: &Node) {
        let plan = self.plan;
        let name = self.faults.node(id);
        let stray = node.successors.iter().find(|&&next| plan[next].parent != node.parent);
        let to_entry = node.successors.iter().find(|&&next| plan.is_entry(next));
        let region = node.parent.map_or_else(|| "the plan".into(), |parent| self.faults.node(parent));
        let boundary = |site, message: String| Finding::new(Rule::REGION_BOUNDARY, site, message);
        let finding = if node.is_region() && node.entry.is_none() {
            boundary(Site::Node(id), format!("region {name} has no blocks"))
        } else if let Some(&next) = stray {
            let message = format!("the edge from {name} to {} crosses a region's boundary", self.faults.node(next));
            Finding::new(Rule::SIBLING_EDGE, Site::Successors(id), message)
                .related(Site::Node(next), "this is not its sibling")
        } else if let Some(&entry) = to_entry {
            boundary(
                Site::Successors(id),
                format!("an edge leads from {name} to {}, the entry of {region}", self.faults.node(entry)),
            )
        } else if node.successors.is_empty() {
            boundary(Site::Successors(id), format!("{name} has no successors, but is not the exiting node of {region}"))
        } else {
            boundary(Site::Successors(id), format!("an edge leaves {name}, the exiting node of {region}"))
        };
        self.faults.add(finding);
        self.graph_is_sound = false;
    }

    /// One warning for each unreachable part: at the nodes that nothing leads to, then in the cycles that are left.
    #[cold]
    fn report_unreachable(&mut self) {
        let (plan, graph) = (self.plan, self.tree.graph());
        let mut covered: Vec<bool> = (0..graph.len() as u32).map(|node| self.tree.tree.is_reachable(node)).collect();
        let is_start = |&node: &NodeId| plan[node].predecessors.is_empty() && !plan.is_entry(node);
        for start in plan.nodes().filter(is_start).chain(plan.nodes()) {
            let mut work = vec![slot(start)];
            if std::mem::replace(&mut covered[slot(start) as usize], true) {
                continue;
            }
            while let Some(node) = work.pop() {
                work.extend(
                    graph
                        .successors(node)
                        .iter()
                        .filter(|&&next| !std::mem::replace(&mut covered[next as usize], true)),
                );
            }
            let message =
                format!("{} is unreachable, so dominance is not checked from there on", self.faults.node(start));
            self.faults.at_node(Rule::UNREACHABLE_BLOCK, start, message);
        }
    }
}
