//! No IR block is wrapped twice.

use super::Checker;
use crate::diagnostic::{Finding, Rule};
use crate::plan::NodeId;
use crate::text::Site;

impl Checker<'_, '_> {
    /// `wrapped` are the plan's IR blocks, with their names.
    pub(super) fn wrapped_blocks(&mut self, wrapped: &mut [(&str, NodeId)]) {
        let may_be_twins = |at: usize| wrapped[..at].iter().any(|other| other.0 == wrapped[at].0);
        if wrapped.len() <= 8 && !(0..wrapped.len()).any(may_be_twins) {
            return;
        }
        wrapped.sort_unstable_by_key(|&(name, id)| (name.len(), name, id));
        for pair in wrapped.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].0 != "ir-bb<>") {
            let message = format!("{} is wrapped twice", self.faults.node(pair[1].1));
            let finding = Finding::new(Rule::WRAPPED_TWICE, Site::Node(pair[1].1), message);
            self.faults.add(finding.related(Site::Node(pair[0].1), "first here"));
        }
    }
}
