//! One pass over a block: what may stand where in it, with each recipe handed to the other families on the way.

use super::Checker;
use crate::diagnostic::{Finding, Rule};
use crate::ir::Opcode;
use crate::plan::{Edges, Effect, Kind, Node, NodeId, NodeKind, PhiClass, Recipe, RecipeId, Symbol, slot};
use crate::text::Site;

impl Checker<'_> {
    pub(super) fn block(&mut self, block: NodeId, node: &Node) {
        let plan = self.plan;
        let checks_dominance = self.graph_is_sound && self.tree.tree.is_reachable(slot(block));
        let mut edges: Option<Edges> = None;
        let mut first_ordinary = None;
        let mut lane_mask_phis = 0;
        let mut next = node.first;
        let mut last = None;
        while let Some(id) = next {
            let recipe = &plan[id];
            (next, last) = (recipe.next, Some((id, recipe)));
            // Wrapped instructions are a large share of most plans, and have nothing else to check.
            if recipe.kind == Kind::Ir && node.kind == NodeKind::IrBlock && recipe.operands.is_empty() {
                first_ordinary.get_or_insert(id);
                continue;
            }
            let row = recipe.kind.row();
            let is_well_formed = self.recipe(id, recipe, row);
            if row.phi == PhiClass::No {
                // An unknown recipe may be a new kind of phi.
                if recipe.kind != Kind::Unknown {
                    first_ordinary.get_or_insert(id);
                }
                self.ordinary_operands(id, recipe, checks_dominance, first_ordinary.is_none());
                if row.effect == Effect::Branches && next.is_some() {
                    self.faults.at_recipe(Rule::TERMINATOR, id, "this branch is not the last recipe of its block");
                }
            } else {
                if let Some(ordinary) = first_ordinary {
                    self.report_late_phi(id, ordinary);
                }
                if recipe.kind == Kind::CurrentIterationPhi && !self.leads_block(recipe) {
                    self.faults.at_recipe(
                        Rule::PHI_POSITION,
                        id,
                        "`CURRENT-ITERATION-PHI` must stand first in its block",
                    );
                }
                let edges = edges.get_or_insert_with(|| self.tree.edges_into(block));
                let fits = checks_dominance && self.phi_fits_block(id, row.phi, edges.is_header);
                self.phi_operands(id, recipe, fits.then_some(edges), is_well_formed);
                lane_mask_phis += usize::from(recipe.kind == Kind::LaneMaskPhi);
                if recipe.kind == Kind::LaneMaskPhi && lane_mask_phis > 1 && plan.uf().is_none() {
                    self.faults.at_recipe(
                        Rule::LANE_MASK_PHI,
                        id,
                        "a second active-lane-mask phi in a plan that is not unrolled",
                    );
                }
            }
            if matches!(recipe.kind, Kind::Ir | Kind::IrPhi) && node.kind != NodeKind::IrBlock {
                self.faults.at_recipe(
                    Rule::IR_RECIPE,
                    id,
                    format!("{} wraps no IR block, so it cannot hold IR", self.faults.node(block)),
                );
            }
            // Uses first, then definitions: a recipe must not use itself.
            recipe.results.iter().for_each(|&result| self.passed_in[slot(result) as usize] = slot(block));
        }
        if self.graph_is_sound {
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

    #[cold]
    fn report_late_phi(&mut self, phi: RecipeId, ordinary: RecipeId) {
        let finding =
            Finding::new(Rule::PHI_POSITION, Site::Recipe(phi), "this phi stands after a recipe that is not a phi");
        self.faults.add(finding.related(Site::Recipe(ordinary), "phis must come before this"));
    }

    fn phi_fits_block(&mut self, phi: RecipeId, class: PhiClass, is_header: bool) -> bool {
        let problem = match (class, is_header) {
            (PhiClass::Header | PhiClass::Induction, false) => "is a header phi, but its block is not a loop header",
            (PhiClass::Predicated | PhiClass::Resume, true) => "is not a header phi, but stands in a loop header",
            _ => return true,
        };
        self.faults.at_recipe(Rule::HEADER_PHI, phi, format!("`{}` {problem}", self.plan[phi].kind.name()));
        false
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
                    || last.is_some_and(|(_, last)| last.kind == Kind::Unknown);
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
        let header = node.successors.iter().position(|&next| self.tree.is_back_edge(block, next));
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
