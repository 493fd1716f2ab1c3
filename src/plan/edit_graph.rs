//! Adding, splitting and merging blocks, edges and regions. Phis are kept in step.

use compact_str::format_compact;
use rustc_hash::FxHashSet;

use super::error::require;
use super::{At, EditError, Kind, Label, NewRecipe, Node, NodeId, NodeKind, Plan, RecipeId, ValueId, slot};
use crate::diagnostic::{Span, excerpt};
use crate::graph::PhiClass;
use crate::ir::Type;

impl Plan {
    /// Adds an empty block with no edges, inside `region` or at the top level.
    pub fn add_block(&mut self, name: &str, region: Option<NodeId>) -> Result<NodeId, EditError> {
        if let Some(region) = region {
            self.check(region)?;
            require(self[region].is_region(), "only a region holds blocks")?;
        }
        Ok(self.new_node(name, NodeKind::Block, region))
    }

    /// Adds a top-level block that wraps the IR block `name`, and prints as `ir-bb<name>`.
    pub fn add_ir_block(&mut self, name: &str) -> NodeId {
        self.new_node(&format_compact!("ir-bb<{name}>"), NodeKind::IrBlock, None)
    }

    /// Changes a node's name.
    pub fn rename(&mut self, node: NodeId, name: &str) -> Result<(), EditError> {
        self.check(node)?;
        self.touch_graph();
        self.nodes[node].name = name.into();
        Ok(())
    }

    /// Erases an empty block that has no edges.
    pub fn erase_block(&mut self, block: NodeId) -> Result<(), EditError> {
        self.check(block)?;
        let node = &self[block];
        require(!node.is_region() && node.first.is_none(), "only an empty block can be erased")?;
        require(node.successors.is_empty() && node.predecessors.is_empty(), "the block still has edges")?;
        require(!self.is_entry(block) && !self.is_exiting(block), "an entry or exiting block cannot be erased")?;
        self.remove_node(block);
        Ok(())
    }

    /// The phis of `block` that have one operand for each edge into it, in order. A new edge needs a value for each.
    pub fn edge_phis(&self, block: NodeId) -> Vec<RecipeId> {
        let edges = self[block].predecessors.len();
        let is_per_edge = |&phi: &RecipeId| {
            let phi = &self[phi];
            let by_position = matches!(phi.kind.row().phi, Some(PhiClass::General | PhiClass::Wrapped));
            !phi.labels.is_empty() || (by_position && phi.operands.len() == edges)
        };
        self.phis(block).filter(is_per_edge).collect()
    }

    /// Adds an edge after the others from `from`. `incoming` has a value for each of the [`edge_phis`](Self::edge_phis)
    /// of `to`. The branch that a second successor needs is yours to add.
    pub fn add_edge(&mut self, from: NodeId, to: NodeId, incoming: &[ValueId]) -> Result<(), EditError> {
        self.check(from).and(self.check(to))?;
        incoming.iter().try_for_each(|&value| self.check(value))?;
        let phis = self.edge_phis(to);
        if phis.len() != incoming.len() {
            return Err(EditError::PhiValues { phis: phis.len(), values: incoming.len() });
        }
        for (phi, &value) in phis.into_iter().zip(incoming) {
            if self[phi].labels.len() == self[phi].operands.len() {
                self.push_incoming(phi, value, self.exiting_block(from))?;
            } else {
                self.push_operand(phi, value)?;
            }
        }
        self.connect(from, to);
        Ok(())
    }

    /// Removes the first edge from `from` to `to`, and the phi operands that came in over it.
    pub fn remove_edge(&mut self, from: NodeId, to: NodeId) -> Result<(), EditError> {
        self.check(from).and(self.check(to))?;
        let position = self[to].predecessors.iter().position(|&source| source == from);
        let position = position.ok_or(EditError::Shape("there is no such edge"))?;
        let parallel = self[to].predecessors.iter().filter(|&&source| source == from).count();
        let block = self.exiting_block(from);
        for phi in self.edge_phis(to) {
            let labels = &self[phi].labels;
            let names_it = |label: &Label| matches!(*label, Label::Node(node) if self.label_block(node) == Some(block));
            let matching: Vec<usize> = (0..labels.len()).filter(|&index| names_it(&labels[index])).collect();
            // One labelled operand may serve several edges from the same block.
            let gone = if labels.is_empty() { Some(position) } else { matching.get(parallel - 1).copied() };
            self.retain_operands(phi, |index| Some(index) != gone);
        }
        self.disconnect(from, to);
        Ok(())
    }

    /// Moves the recipes from `at` on into a new block, which takes over the old one's successors. Gives the new block.
    pub fn split_block(&mut self, at: At, name: &str) -> Result<NodeId, EditError> {
        let (block, first) = self.resolve(at)?;
        let tail: Vec<_> = std::iter::successors(first, |&recipe| self[recipe].next).collect();
        let must_stay = |&recipe: &RecipeId| self[recipe].kind.is_phi() || self[recipe].kind == Kind::Ir;
        require(!tail.iter().any(must_stay), "a block is split after its phis and its wrapped IR")?;
        require(first.is_some() || self.branch(block).is_none(), "a block is split before its branch")?;
        let new = self.new_node(name, NodeKind::Block, self[block].parent);
        self.move_all(tail, new);
        self.hand_over_exit(block, new);
        self.relabel(new, block, new);
        self.connect(block, new);
        Ok(new)
    }

    /// Moves the recipes of `second` to the end of `first`, and erases `second`. The edge between them must be the only
    /// one out of `first` and into `second`. The phis of `second` are replaced by their operands.
    pub fn merge_blocks(&mut self, first: NodeId, second: NodeId) -> Result<(), EditError> {
        self.check(first).and(self.check(second))?;
        require(!self[first].is_region() && self[second].kind == NodeKind::Block, "only recipe blocks can be merged")?;
        let is_only_edge = self[first].successors[..] == [second] && self[second].predecessors[..] == [first];
        require(
            is_only_edge && first != second && !self.is_entry(second),
            "the blocks must be joined by their only edge",
        )?;
        require(self[first].parent == self[second].parent, "the blocks must be siblings")?;
        require(self.branch(first).is_none(), "the first block ends in a branch")?;
        let copied = |phi: RecipeId| {
            let (result, [operand]) = (self[phi].result()?, self[phi].exactly()?);
            (self[phi].kind.row().phi == Some(PhiClass::General) && result != operand).then_some(phi)
        };
        let phis: Option<Vec<_>> = self.phis(second).map(copied).collect();
        for phi in phis.ok_or(EditError::Shape("the second block has a phi that is not a plain copy"))? {
            self.replace_uses(self[phi].results[0], self[phi].operands[0].value)?;
            self.erase(phi)?;
        }
        self.move_all(self.recipes_in(second).collect(), first);
        self.disconnect(first, second);
        self.hand_over_exit(second, first);
        self.relabel(first, second, first);
        self.remove_node(second);
        Ok(())
    }

    /// Puts the sibling nodes from `entry` to `exiting` into a new region, which takes over the edges into the one and
    /// out of the other. For a [`Loop`](NodeKind::Loop), an edge from `exiting` to `entry` becomes the implied back edge.
    ///
    /// A loop region repeats while its branch's condition is false. So where the back edge is the first successor of a
    /// `branch-on-cond`, a `not` is put before it. A region has one way out, so a side exit is an error that names it.
    pub fn wrap_in_region(
        &mut self,
        entry: NodeId,
        exiting: NodeId,
        kind: NodeKind,
        name: &str,
    ) -> Result<NodeId, EditError> {
        self.check(entry).and(self.check(exiting))?;
        require(matches!(kind, NodeKind::Loop | NodeKind::Replicator), "a region is a loop or a replicator")?;
        let members = self.members(entry, exiting)?;
        let inside = |nodes: &[NodeId]| nodes.iter().filter(|node| members.contains(node)).count();
        let back_edges = usize::from(kind == NodeKind::Loop && self[exiting].successors.contains(&entry));
        let only_back_edge =
            inside(&self[entry].predecessors) == back_edges && inside(&self[exiting].successors) == back_edges;
        require(
            only_back_edge,
            "the only edge back into the nodes may be a loop's, from the exiting node to the entry",
        )?;
        if back_edges == 1 {
            self.turn_branch_to_exit(exiting, entry)?;
            self.disconnect(exiting, entry);
        }
        let region = self.new_node(name, kind, self[entry].parent);
        self.hand_over_entry(entry, region);
        self.hand_over_exit(exiting, region);
        members.into_iter().for_each(|member| self.nodes[member].parent = Some(region));
        (self.nodes[region].entry, self.nodes[region].exiting) = (Some(entry), Some(exiting));
        Ok(region)
    }

    /// Makes the branch of `latch` hold where the loop ends.
    fn turn_branch_to_exit(&mut self, latch: NodeId, header: NodeId) -> Result<(), EditError> {
        let Some(branch) = self.branch(latch).filter(|_| self[latch].successors.last() != Some(&header)) else {
            return Ok(());
        };
        require(
            self[branch].kind == Kind::BranchOnCond,
            "the back edge is not the last successor, and only a `branch-on-cond` can be turned round",
        )?;
        let leaves =
            self.define(At::Before(branch), NewRecipe::new(Kind::Not, self[branch].operand(0)).typed(Type::BOOL))?;
        self.set_operand(branch, 0, leaves)
    }

    fn members(&self, entry: NodeId, exiting: NodeId) -> Result<FxHashSet<NodeId>, EditError> {
        let (mut lead_on, mut work) = (FxHashSet::from_iter([exiting]), vec![exiting]);
        while let Some(node) = work.pop() {
            work.extend(self[node].predecessors.iter().filter(|&&from| node != entry && lead_on.insert(from)));
        }
        require(lead_on.contains(&entry), "no path leads from the entry to the exiting node")?;
        let (mut members, mut work) = (FxHashSet::from_iter([entry]), vec![entry]);
        while let Some(node) = work.pop() {
            require(self[node].parent == self[entry].parent, "the nodes must be siblings")?;
            if node != exiting {
                if let Some(&next) = self[node].successors.iter().find(|next| !lead_on.contains(next)) {
                    let [from, to] = [node, next].map(|it| excerpt(self[it].name()).into_owned());
                    return Err(EditError::SideExit { from, to });
                }
                work.extend(self[node].successors.iter().filter(|&&next| members.insert(next)));
            }
        }
        let is_sealed = |&node: &NodeId| {
            node == entry || (!self.is_entry(node) && self[node].predecessors.iter().all(|from| members.contains(from)))
        };
        let outer_exiting = self[entry].parent.and_then(|parent| self[parent].exiting);
        require(
            outer_exiting.is_none_or(|node| node == exiting || !members.contains(&node)),
            "the nodes must be left only at the exiting node",
        )?;
        require(
            members.contains(&exiting) && members.iter().all(is_sealed),
            "the nodes must be entered only at the entry",
        )?;
        Ok(members)
    }

    /// Replaces a region by its nodes. A loop's back edge is written out, as the exiting block's last successor.
    ///
    /// A replicator's nodes then run once, not once for each lane, and its predicated phis are yours to replace.
    pub fn dissolve_region(&mut self, region: NodeId) -> Result<(), EditError> {
        self.check(region)?;
        let Node { entry: Some(entry), exiting: Some(exiting), parent, kind, .. } = self[region] else {
            return Err(EditError::Shape("only a region with an entry and an exiting node can be dissolved"));
        };
        require(
            self[region].values.iter().all(|it| !self.is_used(it.value)),
            "a value that the region defines is still used",
        )?;
        // An edit may have cut some of them off from the entry.
        let members = Vec::from_iter(self.nodes.keys().filter(|&node| self[node].parent == Some(region)));
        self.relabel(exiting, region, self.exiting_block(exiting));
        members.into_iter().for_each(|member| self.nodes[member].parent = parent);
        self.hand_over_entry(region, entry);
        self.hand_over_exit(region, exiting);
        if kind == NodeKind::Loop {
            self.connect(exiting, entry);
        }
        self.remove_node(region);
        Ok(())
    }

    pub(crate) fn new_node(&mut self, name: &str, kind: NodeKind, parent: Option<NodeId>) -> NodeId {
        self.touch_graph();
        let id = self.nodes.insert(Node {
            name: name.into(),
            kind,
            parent,
            successors: Default::default(),
            predecessors: Default::default(),
            first: None,
            last: None,
            entry: None,
            exiting: None,
            values: Vec::new(),
            span: Span::default(),
            successors_span: Span::default(),
            edge_is_implied: false,
        });
        self.node_slots = self.node_slots.max(slot(id) as usize + 1);
        id
    }

    /// The caller has emptied the node, and taken away or handed over its edges.
    pub(crate) fn remove_node(&mut self, node: NodeId) {
        self.touch_graph();
        for defined in self.nodes.remove(node).into_iter().flat_map(|removed| removed.values) {
            self.values.remove(defined.value);
        }
    }

    /// Adds an edge, and leaves phis to the caller.
    pub(crate) fn connect(&mut self, from: NodeId, to: NodeId) {
        self.touch_graph();
        self.nodes[from].successors.push(to);
        self.nodes[to].predecessors.push(from);
    }

    /// Removes an edge, and leaves phis to the caller.
    pub(crate) fn disconnect(&mut self, from: NodeId, to: NodeId) {
        self.touch_graph();
        if let Some(at) = self[from].successors.iter().position(|&next| next == to) {
            self.nodes[from].successors.remove(at);
        }
        if let Some(at) = self[to].predecessors.iter().position(|&source| source == from) {
            self.nodes[to].predecessors.remove(at);
        }
    }

    /// Puts `node`, which has no edges, on the first edge from `from` to `to`.
    pub(crate) fn splice(&mut self, from: NodeId, node: NodeId, to: NodeId) {
        self.touch_graph();
        self.nodes[from].successors.iter_mut().find(|next| **next == to).into_iter().for_each(|next| *next = node);
        self.nodes[to]
            .predecessors
            .iter_mut()
            .find(|source| **source == from)
            .into_iter()
            .for_each(|source| *source = node);
        self.nodes[node].predecessors.push(from);
        self.nodes[node].successors.push(to);
        self.relabel(node, self.exiting_block(from), self.exiting_block(node));
    }

    /// Gives `new` the edges out of `old`, in their places, and its role as an exiting node.
    pub(crate) fn hand_over_exit(&mut self, old: NodeId, new: NodeId) {
        self.touch_graph();
        let successors = std::mem::take(&mut self.nodes[old].successors);
        for &next in &successors {
            self.nodes[next]
                .predecessors
                .iter_mut()
                .find(|source| **source == old)
                .into_iter()
                .for_each(|source| *source = new);
        }
        self.nodes[new].successors = successors;
        if let Some(parent) = self[old].parent.filter(|_| self.is_exiting(old)) {
            self.nodes[parent].exiting = Some(new);
        }
    }

    fn hand_over_entry(&mut self, old: NodeId, new: NodeId) {
        let predecessors = std::mem::take(&mut self.nodes[old].predecessors);
        for &from in &predecessors {
            self.nodes[from].successors.iter_mut().find(|next| **next == old).into_iter().for_each(|next| *next = new);
        }
        self.nodes[new].predecessors = predecessors;
        match self[old].parent {
            Some(parent) if self.is_entry(old) => self.nodes[parent].entry = Some(new),
            None if self.entry == old => self.entry = new,
            _ => {}
        }
    }

    /// In the phis that follow `node`, makes the labels that name `old` name `new`.
    pub(crate) fn relabel(&mut self, node: NodeId, old: NodeId, new: NodeId) {
        for next in self.flat_successors(self.exiting_block(node)) {
            for phi in self.phis(next).collect::<Vec<_>>() {
                let labels = self.recipes[phi].labels.iter_mut().filter(|label| **label == Label::Node(old));
                labels.for_each(|label| *label = Label::Node(new));
            }
        }
    }

    fn move_all(&mut self, recipes: Vec<RecipeId>, block: NodeId) {
        for recipe in recipes {
            self.unlink(recipe);
            self.link(recipe, block, None);
        }
    }

    fn touch_graph(&mut self) {
        (self.source, self.graph_as_read) = (None, false);
    }
}
