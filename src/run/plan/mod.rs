//! The interpreter for plans: control flow, and phis by the verifier's incoming blocks.

mod accesses;
mod dump;
mod program;
mod recipes;
mod reductions;
mod scev;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

pub(super) use self::program::Program;
use super::scalar::{Frame, Machine};
use super::value::{Stop, Val, unsupported};
use crate::ir::{Opcode, Type};
use crate::plan::{Form, Kind, NodeId, NodeKind, Plan, Recipe, RecipeId, ValueId};

/// A recipe, and the lane that it was working on.
pub(super) type Place = (RecipeId, Option<usize>);

/// A vector is `Val::Parts`. Any other value is the same in every lane.
pub(super) struct Runner<'r, 'a> {
    program: &'r Program<'r>,
    plan: &'r Plan,
    pub machine: Machine<'a>,
    frame: &'r Frame<'a>,
    values: SecondaryMap<ValueId, Val>,
    /// Inside a replicate region, its lane.
    lane: Option<usize>,
    last_block: Option<NodeId>,
    /// What is running, for a report if it traps.
    pub place: Option<Place>,
    /// The type that was last stored at each address, and by what.
    pub stores: FxHashMap<u64, (Type, Place)>,
}

impl<'r, 'a> Runner<'r, 'a> {
    pub fn new(program: &'r Program<'r>, machine: Machine<'a>, frame: &'r Frame<'a>) -> Self {
        let (values, stores) = Default::default();
        Runner {
            program,
            plan: program.plan,
            machine,
            frame,
            values,
            lane: None,
            last_block: None,
            place: None,
            stores,
        }
    }

    /// Runs to a block with no successors, and gives it with the block before it.
    pub fn run(&mut self) -> Result<(NodeId, Option<NodeId>), Stop> {
        let (mut node, mut from) = (self.plan.entry, None);
        loop {
            let way = self.node(node)?;
            let Some(&next) = self.plan[node].successors.get(way) else { return Ok((node, from)) };
            (node, from) = (next, self.last_block);
        }
    }

    /// Gives the index of the way out that was taken.
    fn node(&mut self, node: NodeId) -> Result<usize, Stop> {
        match self.plan[node].kind {
            NodeKind::Loop => loop {
                // The back edge comes after the region's successors.
                let way = self.region(node)?;
                if way < self.plan[node].successors.len().max(1) {
                    return Ok(way);
                }
            },
            NodeKind::Replicator => {
                for lane in 0..self.program.vf {
                    self.lane = Some(lane);
                    self.region(node)?;
                }
                self.lane = None;
                Ok(0)
            }
            _ => self.block(node),
        }
    }

    fn region(&mut self, region: NodeId) -> Result<usize, Stop> {
        let mut node = self.plan[region].entry.map_or_else(|| unsupported("an empty region"), Ok)?;
        loop {
            let way = self.node(node)?;
            match self.plan[node].successors.get(way) {
                Some(&next) => node = next,
                None => return Ok(way),
            }
        }
    }

    fn block(&mut self, block: NodeId) -> Result<usize, Stop> {
        let plan = self.plan;
        self.machine.step(1)?;
        let phis = plan.phis(block).filter(|&phi| plan[phi].kind != Kind::IrPhi);
        let values: Vec<_> = phis.map(|phi| Ok((plan[phi].results[0], self.phi(phi)?))).collect::<Result<_, Stop>>()?;
        values.into_iter().for_each(|(result, value)| self.set(result, value));
        self.last_block = Some(block);
        for id in plan.recipes_in(block).filter(|&id| !plan[id].kind.is_phi() && plan[id].kind != Kind::Ir) {
            self.machine.step(1)?;
            self.place = Some((id, self.lane));
            if plan[id].kind.is_branch() {
                return self.branch(&plan[id]);
            }
            if let Some((result, value)) = plan[id].result().zip(self.recipe(id)?) {
                self.set(result, value);
            }
        }
        // Until LLVM adds the check, the entry's second successor is taken when there are iterations enough.
        let is_unchecked = plan[block].successors.len() == 2;
        Ok(if is_unchecked { usize::from(self.program.has_enough_iterations(self)?) } else { 0 })
    }

    fn branch(&mut self, branch: &Recipe) -> Result<usize, Stop> {
        let mut operands = Vec::new();
        for operand in branch.operands() {
            let value = self.get(operand)?;
            let first = value.part(self.lane.unwrap_or(0)).defined("a branch's condition")?;
            // Lanes past the end of a folded tail may be poison, and go along.
            let is_widened = self.plan.definer(operand).is_some_and(|definer| definer.form == Form::Widen);
            if is_widened
                && self.lane.is_none()
                && (1..self.program.vf).any(|lane| matches!(value.part(lane), Val::Int(other) if other != first))
            {
                return unsupported("a branch that differs between lanes");
            }
            operands.push(first);
        }
        Ok(match (branch.kind, &operands[..]) {
            (Kind::BranchOnCount, [count, end]) => usize::from(count != end),
            (Kind::Op(Opcode::Switch), [chosen, cases @ ..]) => {
                cases.iter().position(|case| case == chosen).map_or(0, |case| case + 1)
            }
            (_, []) => 0,
            (_, conditions) => conditions.iter().position(|&holds| holds != 0).unwrap_or(conditions.len()),
        })
    }

    /// The operand of `phi` that comes in from `from`.
    pub fn incoming(&self, phi: RecipeId, from: Option<NodeId>) -> Option<(usize, ValueId)> {
        let index = self.program.incoming.get(phi)?.iter().position(|&block| block.is_some() && block == from)?;
        Some((index, self.plan[phi].operands[index].value))
    }

    fn phi(&mut self, id: RecipeId) -> Result<Val, Stop> {
        let phi = &self.plan[id];
        self.place = Some((id, self.lane));
        let incoming = self.incoming(id, self.last_block);
        match (phi.kind, incoming) {
            (Kind::Induction | Kind::PointerInduction, _) => {
                self.induction(phi, incoming.is_some_and(|(index, _)| index == 0))
            }
            (Kind::ReductionPhi, Some((0, start))) => self.reduction_start(id, start),
            (_, Some((_, value))) => {
                self.get(value).map(|value| self.lane.map_or_else(|| value.clone(), |lane| value.part(lane)))
            }
            (Kind::PredicatedPhi, None) => Ok(Val::Poison),
            _ => unsupported("a phi with no operand for the edge that was taken"),
        }
    }

    pub fn get(&mut self, value: ValueId) -> Result<Val, Stop> {
        if let Some(known) = self.values.get(value) {
            return Ok(known.clone());
        }
        let computed = self.program.live_in(self, value)?;
        self.values.insert(value, computed.clone());
        Ok(computed)
    }

    /// In a replicate region, `value` is that of the present lane.
    fn set(&mut self, result: ValueId, value: Val) {
        let value = match (self.lane, self.values.remove(result)) {
            (None, _) => value,
            (Some(lane), Some(Val::Parts(mut lanes))) if lane > 0 => {
                Arc::make_mut(&mut lanes)[lane] = value;
                Val::Parts(lanes)
            }
            (Some(lane), _) => Val::Parts(
                (0..self.program.vf).map(|at| if at == lane { value.clone() } else { Val::Poison }).collect(),
            ),
        };
        self.values.insert(result, value);
    }
}
