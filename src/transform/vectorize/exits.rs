//! Loops with several ways out.
//!
//! Exits other than the latch's are taken out of the graph first. Those that a counter decides only shorten the trip
//! count, and the scalar loop then runs the last iterations. Those that data decides come back as one early exit.

use super::affine::Analysis;
use super::nest::{Nest, is_hint, name};
use super::trip_count::{self, Count, Test};
use crate::diagnostic::excerpt;
use crate::ir::{Opcode, Predicate, Type};
use crate::plan::{At, DominatorTree, Effect, Kind, Label, NewRecipe, NodeId, NodeKind, Plan, ValueId};
use crate::transform::{PassError, decline};

#[derive(Clone)]
pub(super) struct Exit {
    /// The wrapped block that it leads to, and a value for each of that block's phis.
    target: NodeId,
    values: Vec<ValueId>,
    test: Test,
}

/// How the loop ends.
pub(super) struct Ending {
    pub counts: Vec<Count>,
    /// Tests that end the loop in its first iteration or never.
    pub invariant: Vec<Test>,
    /// The last iteration may leave before its end, or the count may be too low.
    pub needs_remainder: bool,
    /// In the order in which an iteration comes to them, each with the tests that no counter decides.
    early: Vec<(Exit, Vec<Test>)>,
}

fn exiting_blocks(plan: &Plan) -> Vec<NodeId> {
    let exits = plan.nodes().filter(|&node| plan[node].kind == NodeKind::IrBlock && node != plan.entry);
    exits.flat_map(|exit| plan[exit].predecessors()).copied().collect()
}

/// For a plain plan.
pub(crate) fn has_several(plan: &Plan) -> bool {
    plan.vector_loop().is_none() && exiting_blocks(plan).len() > 1
}

fn values_from(plan: &Plan, from: NodeId, target: NodeId) -> Vec<ValueId> {
    let incoming = |phi| {
        let phi = &plan.recipes[phi];
        phi.operand(phi.labels.iter().position(|label| *label == Label::Node(from)).unwrap_or(0))
    };
    plan.phis(target).filter_map(incoming).collect()
}

/// Leaves a plain plan with the latch as its only way out, and gives the others in order.
pub(super) fn detach(plan: &mut Plan) -> Result<Vec<Exit>, PassError> {
    const MOST_EXITS: usize = 64;
    let (header, mut exiting) = (plan[plan.entry].successors[0], exiting_blocks(plan));
    let latch = plan[header].predecessors.iter().copied().find(|&from| from != plan.entry).unwrap_or(header);
    if exiting.len() > MOST_EXITS {
        return decline(format!("a loop with more than {MOST_EXITS} exits is not widened; split it"));
    }
    let tree = DominatorTree::new(plan);
    let closes_inner_loop =
        |node: NodeId| plan[node].successors.iter().any(|&next| next != header && tree.dominates(next, node));
    if plan.walk_shallow(None).into_iter().any(closes_inner_loop) {
        return decline("the loop has several exits and an inner loop; the inner loop has a plan of its own");
    }
    for &block in &exiting {
        let place = excerpt(plan[block].name());
        if plan.branch(block).is_none_or(|branch| plan[branch].kind != Kind::BranchOnCond) {
            return decline(format!(
                "a `switch` leaves the loop from `{place}`; test for the exit before the `switch`"
            ));
        }
        if !tree.dominates(block, latch) {
            return decline(format!(
                "only some iterations test for the exit from `{place}`; join its conditions with `&`, so that all do"
            ));
        }
    }
    let all = exiting.clone();
    exiting.sort_by_key(|&block| all.iter().filter(|&&other| tree.dominates(other, block)).count());
    drop(tree);
    let mut exits = Vec::new();
    for &block in exiting.iter().filter(|&&block| block != latch) {
        let Some(branch) = plan.branch(block) else { continue };
        let ends_on = plan[plan[block].successors[0]].kind == NodeKind::IrBlock;
        let target = plan[block].successors[usize::from(!ends_on)];
        let test = Test { condition: plan[branch].operands[0].value, ends_on };
        exits.push(Exit { target, values: values_from(plan, block, target), test });
        plan.erase(branch)?;
        plan.remove_edge(block, target)?;
    }
    if !exiting.contains(&latch) {
        // A region needs a way out. This one goes again, since the scalar loop must finish.
        let (nowhere, never) = (plan.add_ir_block("nowhere"), plan.live_in("true"));
        plan.branch(latch).map_or(Ok(()), |branch| plan.erase(branch))?;
        plan.insert(At::End(latch), NewRecipe::new(Kind::BranchOnCond, [never]))?;
        plan.connect(latch, nowhere);
    }
    Ok(exits)
}

impl Ending {
    pub fn new(analysis: &mut Analysis, side_exits: Vec<Exit>) -> Result<Ending, PassError> {
        let (plan, nest, sides) = (analysis.plan, analysis.nest, side_exits.len());
        let target = plan[nest.middle].successors[0];
        let last = trip_count::latch_test(plan, nest.region).map(|test| Exit {
            target,
            values: values_from(plan, nest.middle, target),
            test,
        });
        let mut ending =
            Ending { counts: Vec::new(), invariant: Vec::new(), needs_remainder: false, early: Vec::new() };
        for (index, exit) in side_exits.into_iter().chain(last).enumerate() {
            let (mut counts, others) = trip_count::split(analysis, nest.region, exit.test);
            counts.iter_mut().for_each(|count| count.may_be_poison |= index > 0);
            let (invariant, others): (Vec<_>, Vec<_>) =
                others.into_iter().partition(|it| nest.is_invariant(plan, it.condition));
            ending.needs_remainder |= (index < sides && !counts.is_empty()) || !invariant.is_empty();
            ending.invariant.extend(invariant);
            ending.counts.extend(counts);
            if !others.is_empty() {
                ending.early.push((exit, others));
            }
        }
        let has_other_ways = ending.counts.len() + ending.early.len() > 1;
        ending.needs_remainder |= has_other_ways && ending.counts.iter().any(Count::may_miss_its_bound);
        match ending.early.last() {
            Some((_, tests)) if ending.counts.is_empty() || nest.has_inner_loops => {
                trip_count::unknown(plan, tests[0].condition)
            }
            None if ending.counts.is_empty() => {
                decline("the loop ends at once or never; give it a counter and a bound")
            }
            _ => Ok(ending),
        }
    }

    pub fn is_early(&self) -> bool {
        !self.early.is_empty()
    }

    /// How a reason for stopping starts.
    pub fn about_early(&self, plan: &Plan) -> String {
        let condition = self.early.first().map(|(_, tests)| name(plan, tests[0].condition));
        format!("the exit on {} depends on data, so lanes past it would run too", condition.unwrap_or_default())
    }

    /// Lanes past an early exit must leave no trace. Whether their loads are safe is for `memory` to say.
    pub fn check_speculation(&self, plan: &Plan, nest: &Nest) -> Result<(), PassError> {
        let is_unsafe = |recipe: &&crate::plan::Recipe| match recipe.effect() {
            Effect::Writes => !is_hint(recipe),
            Effect::Traps => !super::widen::is_safe_division(plan, recipe),
            _ => false,
        };
        match nest.recipes.iter().map(|&id| &plan[id]).find(is_unsafe).filter(|_| self.is_early()) {
            Some(recipe) => decline(format!(
                "{}, and they must not run its `{}`; find the end in one loop and do the work in another",
                self.about_early(plan),
                recipe.kind.name()
            )),
            None => Ok(()),
        }
    }

    /// Computes each early exit's mask and live-outs, while their operands are still the scalar loop's values.
    pub fn prepare(&self, plan: &mut Plan, nest: &Nest) -> Result<Option<EarlyExit>, PassError> {
        let at = At::BeforeBranch(plan.exiting_block(nest.region));
        let emit = |plan: &mut Plan, kind: Kind, operands: &[ValueId]| {
            plan.define(at, NewRecipe::new(kind, operands.iter().copied()).typed(Type::BOOL))
        };
        let either = |plan: &mut Plan, so_far: Option<ValueId>, mask: ValueId| match so_far {
            Some(so_far) => emit(plan, Opcode::Or.into(), &[so_far, mask]),
            None => Ok(mask),
        };
        let (mut masks, mut any) = (Vec::new(), None);
        for (_, tests) in &self.early {
            let mut taken = None;
            for test in tests {
                // A lane past the exit may be poison.
                let frozen = emit(plan, Opcode::Freeze.into(), &[test.condition])?;
                let leaves = if test.ends_on { frozen } else { emit(plan, Kind::Not, &[frozen])? };
                taken = Some(either(plan, taken, leaves)?);
            }
            if let Some(taken) = taken {
                masks.push(taken);
                any = Some(either(plan, any, taken)?);
            }
        }
        let Some(mask) = any else { return Ok(None) };
        let block = plan.add_block("vector.early.exit", None)?;
        let first = NewRecipe::new(Kind::FirstActiveLane, [mask]).named("first.active.lane").typed(Type::I64);
        let lane = plan.define(At::End(block), first)?;
        let extract = |plan: &mut Plan, value: ValueId| match plan.definer(value) {
            Some(_) => plan.define(
                At::End(block),
                NewRecipe::new(Kind::ExtractLane, [lane, value]).typed(plan[value].ty().cloned()),
            ),
            None => Ok(value),
        };
        let mut ways = Vec::new();
        for ((exit, _), taken) in self.early.iter().zip(masks) {
            let values = exit.values.iter().map(|&value| extract(plan, value)).collect::<Result<_, _>>()?;
            ways.push(Way { target: exit.target, values, is_taken: extract(plan, taken)? });
        }
        Ok(Some(EarlyExit { block, mask, ways }))
    }
}

struct Way {
    target: NodeId,
    values: Vec<ValueId>,
    is_taken: ValueId,
}

/// A block that is not in the graph yet.
pub(super) struct EarlyExit {
    block: NodeId,
    mask: ValueId,
    ways: Vec<Way>,
}

impl EarlyExit {
    /// The loop already ends in a `branch-on-count`.
    pub fn connect(self, plan: &mut Plan, nest: &Nest) -> Result<(), PassError> {
        let latch = plan.exiting_block(nest.region);
        let Some((branch, [count, end])) = plan.branch(latch).and_then(|it| Some((it, plan[it].exactly()?))) else {
            return decline("the loop must end in a `branch-on-count`");
        };
        plan.erase(branch)?;
        let leaves = plan.define(At::End(latch), NewRecipe::new(Kind::AnyOf, [self.mask]).typed(Type::BOOL))?;
        let is_done = plan.define(At::End(latch), NewRecipe::icmp(Predicate::Eq, count, end).typed(Type::BOOL))?;
        plan.insert(At::End(latch), NewRecipe::new(Kind::BranchOnTwoConds, [leaves, is_done]))?;
        plan.connect(nest.region, self.block);
        plan.nodes[nest.region].successors.reverse();
        let mut block = self.block;
        for (way, number) in self.ways.iter().zip(1..) {
            plan.add_edge(block, way.target, &way.values)?;
            if number < self.ways.len() {
                let next = plan.add_block(&format!("vector.early.exit.{number}"), None)?;
                plan.insert(At::End(block), NewRecipe::new(Kind::BranchOnCond, [way.is_taken]))?;
                plan.connect(block, next);
                block = next;
            }
        }
        Ok(())
    }
}
