//! One pass over a block: what may stand where in it, with each recipe handed to the other families on the way.

use super::Checker;
use crate::diagnostic::{Finding, Rule};
use crate::graph::Rules;
use crate::ir::Opcode;
use crate::plan::{Effect, Kind, Node, NodeId, NodeKind, Plan, Recipe, RecipeId, Symbol, Traits};
use crate::text::Site;

impl Checker<'_, '_> {
    pub(super) fn block(&mut self, rules: &mut Rules<Plan>, block: NodeId, node: &Node) {
        let plan = self.plan;
        rules.enter(block);
        let mut edges = None;
        let mut lane_mask_phis = 0;
        let mut next = node.first;
        let mut last = None;
        while let Some(id) = next {
            let recipe = &plan[id];
            (next, last) = (recipe.next, Some((id, recipe)));
            // Wrapped instructions are a large share of most plans, and have nothing else to check.
            if recipe.kind == Kind::Ir && node.kind == NodeKind::IrBlock && recipe.operands.is_empty() {
                rules.end_phis(id);
                continue;
            }
            let row = recipe.kind.row();
            let is_well_formed = self.recipe(id, recipe, row);
            if let Some(class) = row.phi {
                rules.phi(&mut edges, id, class, recipe.operands());
                if !is_well_formed {
                    self.ill_formed.insert(id);
                }
                if recipe.kind == Kind::CurrentIterationPhi && !self.leads_block(recipe) {
                    self.faults.at_recipe(
                        Rule::PHI_POSITION,
                        id,
                        "`CURRENT-ITERATION-PHI` must stand first in its block",
                    );
                }
                lane_mask_phis += usize::from(recipe.kind == Kind::LaneMaskPhi);
                if recipe.kind == Kind::LaneMaskPhi && lane_mask_phis > 1 && plan.uf().is_none() {
                    self.faults.at_recipe(
                        Rule::LANE_MASK_PHI,
                        id,
                        "a second active-lane-mask phi in a plan that is not unrolled",
                    );
                }
            } else {
                // An unknown recipe may be a new kind of phi.
                if recipe.kind != Kind::Unknown {
                    rules.end_phis(id);
                } else if recipe.traits.contains(Traits::PHI_LIKE) && rules.is_among_phis() {
                    self.possible_phis.insert(id);
                }
                rules.ordinary(id, recipe.operands());
                if row.effect == Effect::Branches && next.is_some() {
                    self.faults.at_recipe(Rule::TERMINATOR, id, "this branch is not the last recipe of its block");
                }
            }
            if matches!(recipe.kind, Kind::Ir | Kind::IrPhi) && node.kind != NodeKind::IrBlock {
                self.faults.at_recipe(
                    Rule::IR_RECIPE,
                    id,
                    format!("{} wraps no IR block, so it cannot hold IR", self.faults.node(block)),
                );
            }
            rules.define(Some(id), recipe.results.iter().copied());
        }
        if rules.is_sound {
            self.terminator(block, node, last);
        }
    }

    /// Only the canonical induction stands before it, as a recipe of its own or, once regions are dissolved, a scalar phi.
    fn leads_block(&self, phi: &Recipe) -> bool {
        let Some(previous) = phi.previous.map(|previous| &self.plan[previous]) else { return true };
        let is_dissolved_counter = previous.is(Opcode::Phi)
            && previous.is_single_scalar()
            && previous.previous.is_none()
            && self.plan[phi.block].parent.is_none();
        previous.kind == Kind::CanonicalIv || is_dissolved_counter
    }

    /// The middle block gets its branch together with the vector trip count, which that compares.
    fn awaits_middle_check(&self, block: NodeId) -> bool {
        let plan = self.plan;
        plan.symbol(Symbol::VectorTripCount).is_none()
            && plan.vfs().is_empty()
            && plan[block].successors.len() == 2
            && plan.skeleton().scalar_preheader == Some(plan[block].successors[1])
            && plan.skeleton().middle == Some(block)
    }

    fn terminator(&mut self, block: NodeId, node: &Node, last: Option<(RecipeId, &Recipe)>) {
        let plan = self.plan;
        // The ways out of the block: its own edges, or those of the regions that it ends, with a loop's back edge.
        let (mut ways, mut ends_loop) = (node.successors.len(), false);
        if ways == 0 && node.parent.is_some() {
            for region in plan.left_through(block).skip(1).map(|region| &plan[region]) {
                let is_loop = region.kind == NodeKind::Loop;
                (ways, ends_loop) = (ways + region.successors.len() + usize::from(is_loop), ends_loop | is_loop);
            }
        }
        let branch = last.filter(|(_, recipe)| recipe.kind.is_branch());
        let fits = match branch.map(|(_, branch)| (branch.kind, branch.operands.len())) {
            None => {
                let may_be_elsewhere = node.kind == NodeKind::IrBlock
                    || block == plan.entry
                    || last.is_some_and(|(_, last)| matches!(last.kind, Kind::Unknown | Kind::Opaque));
                (ways < 2 && !ends_loop)
                    || (may_be_elsewhere && (!ends_loop || node.kind != NodeKind::IrBlock))
                    || self.awaits_middle_check(block)
            }
            Some((Kind::Op(Opcode::Switch), operands)) => ways == operands,
            Some((Kind::BranchOnTwoConds, _)) => ways == 3,
            Some((Kind::BranchOnMask, _)) => ways == 2 && plan.in_replicator(block),
            // LLVM 20 gives a loop with an early exit two successors and one plain branch.
            Some(_) => ways == 2 || ends_loop,
        };
        if !fits {
            self.report_terminator(block, branch.map(|(id, _)| id), ways, ends_loop);
        }
        let header = node.successors.iter().position(|&next| self.tree.inner.is_back_edge(block, next));
        if let Some((id, branch)) = branch.filter(|_| fits && (ends_loop || header.is_some())) {
            self.uniform_latch(id, branch);
        }
        if let Some(header) =
            header.filter(|_| node.parent.is_none() && branch.is_none_or(|(_, branch)| branch.origin.is_none()))
        {
            self.loop_form(block, node, header);
        }
    }

    fn loop_form(&mut self, latch: NodeId, node: &Node, position: usize) {
        let header = node.successors[position];
        let message = if self.plan[header].predecessors.len() != 2 {
            format!("the header {} does not have just a preheader and one latch", self.faults.node(header))
        } else if position + 1 != node.successors.len() {
            format!("the latch {} should have its exit first and its header last", self.faults.node(latch))
        } else {
            return;
        };
        if self.faults.is_first(&message) {
            self.faults.add(Finding::new(Rule::LOOP_FORM, Site::Successors(latch), message));
        }
    }

    #[cold]
    fn report_terminator(&mut self, block: NodeId, branch: Option<RecipeId>, ways: usize, ends_loop: bool) {
        let (plan, name) = (self.plan, self.faults.node(block));
        match branch {
            Some(branch) if plan[branch].kind == Kind::BranchOnMask && ways == 2 => {
                self.faults.at_recipe(Rule::TERMINATOR, branch, "`BRANCH-ON-MASK` stands only in a replicate region");
            }
            Some(branch) => {
                let message =
                    format!("`{}` does not fit {name}, which has {ways} way(s) out", plan[branch].kind.name());
                self.faults.at_recipe(Rule::TERMINATOR, branch, message);
            }
            // A branch that stands too early has been reported there.
            None if plan.recipes_in(block).any(|recipe| plan[recipe].kind.is_branch()) => {}
            None => {
                let why = if ends_loop { "is a loop's exiting block".into() } else { format!("has {ways} successors") };
                self.faults.add(Finding::new(
                    Rule::TERMINATOR,
                    Site::Successors(block),
                    format!("{name} {why}, but does not end in a branch"),
                ));
            }
        }
    }
}
