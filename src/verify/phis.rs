//! A phi has an operand for each edge, and each operand's definition dominates the end of its incoming block.

use smallvec::SmallVec;

use super::Checker;
use crate::diagnostic::{Finding, Rule, excerpt};
use crate::plan::{
    Definition, Edges, Incoming, Kind, Label, NodeId, PhiClass, Reason, Recipe, RecipeId, ValueId, slot,
};
use crate::text::Site;

impl Checker<'_> {
    /// Without `edges`, only definedness can be checked.
    pub(super) fn phi_operands(&mut self, id: RecipeId, phi: &Recipe, edges: Option<&Edges>, is_well_formed: bool) {
        let mut all_come_in = true;
        for (index, value) in phi.operands().enumerate() {
            let incoming = edges.map(|edges| self.tree.incoming_over(edges, phi, index));
            let holds = match incoming {
                Some(Some(from)) => self.tree.is_available_at_end(value, from.block),
                _ => self.plan[value].definition != Definition::Undefined,
            };
            if !holds && self.is_defined(Site::Operand(id, index), value) {
                incoming.flatten().into_iter().for_each(|from| self.report_phi(id, index, from));
            }
            if incoming == Some(None) && is_well_formed && (all_come_in || !phi.labels.is_empty()) {
                self.report_no_edge(id, index);
            }
            all_come_in &= incoming != Some(None);
        }
        if let Some(edges) =
            edges.filter(|_| all_come_in && is_well_formed && (!phi.operands.is_empty() || phi.kind != Kind::IrPhi))
        {
            self.phi_covers_edges(id, phi, edges);
        }
    }

    fn phi_covers_edges(&mut self, id: RecipeId, phi: &Recipe, edges: &Edges) {
        let count = phi.operands.len();
        match (&phi.labels[..], phi.kind.row().phi) {
            ([], PhiClass::General | PhiClass::Wrapped) => {
                let wanted =
                    if edges.is_header && phi.kind.row().phi == PhiClass::General { 2 } else { edges.sources.len() };
                if count != wanted {
                    self.faults.at_recipe(
                        Rule::PHI_INCOMING,
                        id,
                        format!("this phi has {count} operand(s) for {wanted} incoming edges"),
                    );
                }
            }
            ([], _) => {}
            // Each label is known to be a predecessor, so a few different ones are all of them.
            ([_], _) if edges.sources.len() == 1 => {}
            ([a, b], _)
                if edges.sources.len() == 2
                    && a != b
                    && edges.sources.iter().all(|&from| [a, b].contains(&&Label::Node(from))) => {}
            _ => self.match_labels_with_edges(id, phi, edges),
        }
    }

    #[inline(never)]
    fn match_labels_with_edges(&mut self, id: RecipeId, phi: &Recipe, edges: &Edges) {
        let labelled =
            |(index, value): (usize, ValueId)| Some((self.tree.incoming_over(edges, phi, index)?.block, index, value));
        let mut operands: SmallVec<[(NodeId, usize, ValueId); 8]> =
            phi.operands().enumerate().filter_map(labelled).collect();
        operands.sort_unstable();
        let mut sources = edges.sources.clone();
        sources.sort_unstable();
        for parallel in sources.chunk_by(|a, b| a == b) {
            let from = parallel[0];
            let given =
                &operands[operands.partition_point(|it| it.0 < from)..operands.partition_point(|it| it.0 <= from)];
            let (index, problem) = match given {
                [] => (usize::MAX, "has no operand for the edge"),
                [.., last] if given.len() > parallel.len() => (last.1, "has more operands than there are edges"),
                [first, rest @ ..] => match rest.iter().find(|other| other.2 != first.2) {
                    Some(other) => (other.1, "has different values for the edges"),
                    None => continue,
                },
            };
            return self.faults.at_operand(
                Rule::PHI_INCOMING,
                id,
                index,
                format!("this phi {problem} from {}", self.faults.node(from)),
            );
        }
    }

    #[cold]
    fn report_no_edge(&mut self, id: RecipeId, index: usize) {
        let (plan, phi) = (self.plan, &self.plan[id]);
        let block = self.faults.node(phi.block);
        let message = match (phi.labels.get(index), phi.kind.row().phi) {
            (Some(Label::Stray(name)), _) => format!("`{}` is not a predecessor of {block}", excerpt(name)),
            (Some(Label::Node(node)), _) => format!("{} is not a predecessor of {block}", self.faults.node(*node)),
            (None, PhiClass::Predicated) => {
                "a predicated phi stands only where a replicate region's two paths join".into()
            }
            _ if self.tree.is_header(phi.block) => {
                format!("the header {block} needs one preheader and one latch, or its phis need labels")
            }
            _ => format!("this phi has more operands than {block} has incoming edges"),
        };
        let mut finding = Finding::new(Rule::PHI_INCOMING, Site::Operand(id, index), message);
        if self.faults.wants_paths() {
            let sources: Vec<_> =
                plan.incoming_edges(phi.block).iter().take(8).map(|&from| self.faults.node(from)).collect();
            finding = finding.note(if sources.is_empty() {
                "no edge leads here".into()
            } else {
                format!("edges lead here from {}", sources.join(", "))
            });
        }
        self.faults.add(finding);
    }

    #[cold]
    fn report_phi(&mut self, id: RecipeId, index: usize, from: Incoming) {
        let (plan, phi) = (self.plan, &self.plan[id]);
        if !self.tree.tree.is_reachable(slot(from.block)) {
            return;
        }
        let value = phi.operands[index].value;
        let place = match (from.reason, plan[phi.block].parent) {
            (Reason::ExitingBlock, Some(region)) if !plan[region].name.is_empty() => {
                format!("the back edge of {}", self.faults.node(region))
            }
            (Reason::ExitingBlock | Reason::Latch, _) => format!("the back edge into {}", self.faults.node(phi.block)),
            _ => format!("the end of {}", self.faults.node(from.block)),
        };
        let finding = Finding::new(
            Rule::PHI_DOMINANCE,
            Site::Operand(id, index),
            format!("{} does not reach {place}", self.faults.value(value)),
        );
        let finding =
            finding.label(format!("comes in from {}, {}", self.faults.node(from.block), from.reason.describe()));
        self.explain(finding, value, from.block);
    }
}
