//! Blocks, branches and replicate regions.

use super::Lowerer;
use crate::ir::{BlockId, Flags, Opcode, Predicate, Type};
use crate::lower::lane_builder::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{NodeId, NodeKind, ValueId, View};

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    /// The plan's block that it comes from, and the last block of that one's code.
    pub from: NodeId,
    pub label: BlockId,
}

impl Lowerer<'_, '_> {
    pub(super) fn all_blocks(&mut self) -> Lowering<()> {
        let plan = self.plan;
        if plan.branch_order_unknown {
            return Err(Skip::Graph("its unnamed blocks leave a branch's direction open"));
        }
        let start = self.handover.as_ref().map_or(self.builder.ir.first_block(), |handover| handover.start);
        self.labels.insert(plan.entry_block(plan.entry), start);
        for node in plan.walk_deep(None) {
            let is_repeated = plan.enclosing_regions(node).any(|region| plan[region].kind == NodeKind::Replicator);
            match plan[node].kind {
                NodeKind::Loop if is_repeated => return Err(Skip::Graph("a loop stands in a replicate region")),
                _ if is_repeated || !self.labels.contains_key(&plan.entry_block(node)) => {}
                NodeKind::Loop => {}
                NodeKind::Replicator => self.replicator(node)?,
                NodeKind::Block | NodeKind::IrBlock if self.leaves_plan(node) => {}
                NodeKind::Block | NodeKind::IrBlock => {
                    self.block(node)?;
                    self.leave(node)?;
                }
            }
        }
        // Without a loop, the one vector iteration follows the last check.
        let after_checks = self.skeleton.checks.last().and_then(|&check| plan[check].successors.last().copied());
        let body = self.skeleton.header.or(after_checks).unwrap_or(plan.entry);
        self.out.bodies.extend(self.labels.get(&plan.entry_block(body)));
        Ok(())
    }

    pub(super) fn leaves_plan(&self, block: NodeId) -> bool {
        self.skeleton.scalar_header == Some(block) || self.skeleton.exits.contains(&block)
    }

    /// Everything but the branch.
    fn block(&mut self, block: NodeId) -> Lowering<()> {
        let plan = self.plan;
        self.builder.ir.switch_to(self.labels[&block]);
        self.block_phis(block)?;
        plan.recipes_in(block)
            .filter(|&id| !plan[id].kind.is_phi() && !plan[id].kind.is_branch())
            .try_for_each(|id| self.recipe(id))
    }

    /// The label that a branch from the present block to `target` names.
    pub(super) fn edge_to(&mut self, from: NodeId, target: NodeId) -> Lowering<BlockId> {
        if self.leaves_plan(target) {
            return self.arrive(from, target);
        }
        let edge = Edge { from, label: self.builder.ir.current_block() };
        if let Some(phis) = self.phis.get(&target).cloned() {
            phis.into_iter().try_for_each(|(phi, id)| self.feed(phi, id, edge))?;
        }
        self.edges.entry(target).or_default().push(edge);
        let label = self.labels.get(&target).copied().unwrap_or_else(|| self.builder.ir.new_block());
        self.labels.insert(target, label);
        Ok(label)
    }

    fn condition(&mut self, value: ValueId) -> Lowering<Val> {
        let condition = self.value(value, Some(&Type::BOOL))?;
        Ok(self.first_lane(&condition))
    }

    fn leave(&mut self, block: NodeId) -> Lowering<()> {
        let (plan, targets) = (self.plan, self.plan.flat_successors(block));
        if block == plan.entry {
            self.implied_bypasses()?;
        }
        let branch = plan.branch(block).inspect(|&branch| self.enter(branch));
        let conditions = match branch.map(|branch| (branch, plan[branch].view())) {
            None if targets.is_empty() => return Err(Skip::Unfinished("it does not lead to the IR around it")),
            None if targets.len() == 1 => Vec::new(),
            None => vec![self.implied_condition(block)?],
            Some((_, View::BranchOnMask { mask })) => {
                vec![mask.map_or(Ok(Val::truth(true)), |mask| self.condition(mask))?]
            }
            Some((_, View::Branch { conditions })) => {
                self.refuse_unpredicated(block, &conditions)?;
                conditions.into_iter().map(|condition| self.condition(condition)).collect::<Lowering<_>>()?
            }
            Some((id, View::BranchOnCount { .. })) => {
                let [count, end] = [self.operand(id, 0)?, self.operand(id, 1)?].map(|value| self.first_lane(&value));
                vec![self.equal(&count, &end)]
            }
            Some((id, View::Switch { value, cases })) => {
                self.refuse_unpredicated(block, &[value])?;
                let value = self.operand(id, 0)?;
                let value = self.first_lane(&value);
                let cases =
                    (1..=cases.len()).map(|index| self.operand(id, index).map(|case| self.equal(&value, &case)));
                let conditions: Vec<_> = cases.collect::<Lowering<_>>()?;
                // The default is the first successor.
                let targets: Vec<_> = targets.iter().cycle().skip(1).take(targets.len()).copied().collect();
                return self.choose(block, &conditions, &targets);
            }
            Some((id, _)) => return self.no_meaning(id),
        };
        if block == plan.entry
            && self.handover.is_some()
            && let ([condition], &[_, next]) = (&conditions[..], &targets[..])
        {
            return self.enter_epilogue(condition, next);
        }
        self.choose(block, &conditions, &targets)
    }

    /// Goes to the target of the first condition that holds, or else to the last.
    fn choose(&mut self, block: NodeId, conditions: &[Val], targets: &[NodeId]) -> Lowering<()> {
        let Some((&last, earlier)) = targets.split_last().filter(|(_, earlier)| earlier.len() == conditions.len())
        else {
            return Err(Skip::Graph("a branch does not fit its successors"));
        };
        for (index, (condition, &target)) in conditions.iter().zip(earlier).enumerate() {
            let then = self.edge_to(block, target)?;
            if index + 1 == conditions.len() {
                let otherwise = self.edge_to(block, last)?;
                self.builder.branch(condition, then, otherwise);
                return Ok(());
            }
            let next = self.builder.ir.new_block();
            self.builder.branch(condition, then, next);
            self.builder.ir.switch_to(next);
        }
        let target = self.edge_to(block, last)?;
        self.builder.ir.jump(target);
        Ok(())
    }

    /// Until a plan is predicated, its body branches on vectors.
    fn refuse_unpredicated(&self, block: NodeId, conditions: &[ValueId]) -> Lowering<()> {
        let plan = self.plan;
        let is_wide = conditions.iter().any(|&it| self.values.get(it).is_some_and(|value| value.is_wide));
        let repeats = plan.flat_successors(block).into_iter().any(|next| self.phis.contains_key(&next));
        if is_wide && !repeats && !self.vf.is_scalar() && plan.vfs().is_empty() {
            return Err(Skip::Unfinished("it still branches on a value that varies by lane"));
        }
        Ok(())
    }

    fn replicator(&mut self, region: NodeId) -> Lowering<()> {
        let plan = self.plan;
        let (blocks, exiting) = (plan.walk_deep(Some(region)), plan.exiting_block(region));
        if blocks.iter().any(|&node| plan[node].is_region()) {
            return Err(Skip::Graph("a region stands in a replicate region"));
        }
        let results = blocks.iter().flat_map(|&block| plan.recipes_in(block)).flat_map(|id| plan[id].results());
        let escaping: Vec<_> =
            results.copied().filter(|&value| plan.users(value).any(|user| !plan.lies_in(user.block, region))).collect();
        let mut packed = Vec::new();
        for &value in &escaping {
            packed.push(Val::poison(&self.wide_type(&self.type_of(value)?), true));
        }
        let landing = self.labels[&blocks[0]];
        self.builder.ir.switch_to(landing);
        if self.vf.scalable {
            packed = self.lane_loop(&blocks, &escaping, packed)?;
        } else {
            for lane in 0..self.vf.lanes {
                packed = self.one_lane(&blocks, Val::int(lane.into(), &Type::I32), &escaping, &packed)?;
            }
        }
        self.lane = None;
        self.labels.insert(blocks[0], landing);
        self.values.extend(escaping.into_iter().zip(packed));
        self.leave(exiting)
    }

    /// Gives the vectors of the values that leave the region, with this lane's in them.
    fn one_lane(&mut self, blocks: &[NodeId], lane: Val, escaping: &[ValueId], packed: &[Val]) -> Lowering<Vec<Val>> {
        for block in blocks {
            self.labels.remove(block);
            self.edges.remove(block);
            self.phis.remove(block);
        }
        self.lane = Some(lane.clone());
        self.labels.insert(blocks[0], self.builder.ir.current_block());
        for &block in blocks {
            self.block(block)?;
            if !self.plan[block].successors.is_empty() {
                self.leave(block)?;
            }
        }
        let pack = |(&value, vector): (&ValueId, &Val)| {
            let value = self.value(value, None)?;
            let value = self.first_lane(&value);
            Ok(self.builder.insert(vector, &value, &lane))
        };
        escaping.iter().zip(packed).map(pack).collect()
    }

    /// The lanes of a scalable vector are counted at run time.
    fn lane_loop(&mut self, blocks: &[NodeId], escaping: &[ValueId], empty: Vec<Val>) -> Lowering<Vec<Val>> {
        let lanes = self.lanes_of(self.vf, 1, &Type::I32);
        let (before, header, after) =
            (self.builder.ir.current_block(), self.builder.ir.new_block(), self.builder.ir.new_block());
        self.builder.ir.jump(header);
        self.builder.ir.switch_to(header);
        let starts: Vec<_> = [Val::int(0, &Type::I32)].into_iter().chain(empty).collect();
        let (values, phis): (Vec<_>, Vec<_>) =
            starts.iter().map(|start| self.builder.phi(&start.ty, start.is_wide)).unzip();
        let packed = self.one_lane(blocks, values[0].clone(), escaping, &values[1..])?;
        let next = self.builder.plain(Opcode::Add, &values[0], &Val::int(1, &Type::I32));
        let (latch, goes_on) =
            (self.builder.ir.current_block(), self.builder.compare(Predicate::Ult, Flags::empty(), &next, &lanes));
        for ((phi, start), again) in phis.into_iter().zip(&starts).zip([&next].into_iter().chain(&packed)) {
            self.builder.add_incoming(phi, start, before);
            self.builder.add_incoming(phi, again, latch);
        }
        self.builder.branch(&goes_on, header, after);
        self.builder.ir.switch_to(after);
        Ok(packed)
    }
}
