//! Lowers a plan to blocks of IR that stand between its loop's preheader and the loop's header and exits.

mod accesses;
mod control;
mod counters;
mod joints;
mod lanes;
mod operations;
mod phis;
mod reductions;
mod unfinished;
mod values;

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

pub(super) use self::joints::Arrival;
use self::joints::Handover;
use super::lane_builder::{LaneBuilder, Place, Val};
use crate::build::{Loop, References};
use crate::ir::{BlockId, InstId};
#[cfg(feature = "cli")]
use crate::ir::{Opcode, Predicate};
use crate::obligation::{Lowering, Skip};
#[cfg(feature = "cli")]
use crate::plan::Kind;
use crate::plan::{
    Assumption, Detail, DominatorTree, Expr, NodeId, Plan, RecipeId, Skeleton, Symbol, ValueId, Vf, View,
};

/// The most lanes, and the most parts.
const MOST_LANES: u32 = 256;

/// The most instructions that one plan may lower to.
const MOST_INSTRUCTIONS: usize = 1 << 20;

/// A valid plan with its types, and the IR values behind its names.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub plan: Plan,
    references: References,
    /// The trip count, as this plan or an earlier one of its loop states it. LLVM 23 prints it only while it is used.
    pub trip_count: Option<Expr>,
    /// The loop's last plan has no overlap or SCEV checks, so this one may count on none.
    pub gets_no_checks: bool,
}

impl Bound {
    /// `main` is the plan whose epilogue this one is.
    pub fn new(source: &Loop, mut plan: Plan, main: Option<&Bound>) -> Result<Bound, Skip> {
        let references = References::bind(source, &mut plan, main.map(|main| (&main.plan, &main.references)));
        match crate::verify(&plan).errors().next() {
            Some(fault) => Err(Skip::Invalid(fault.message().into())),
            None => Ok(Bound { trip_count: stated_trip_count(&plan), gets_no_checks: false, plan, references }),
        }
    }

    pub fn has_its_checks(&self) -> bool {
        self.plan.has_its_checks || self.gets_no_checks
    }

    /// Whether it has all its checks, and they only compare the trip count with a number of lanes.
    #[cfg(feature = "cli")]
    pub fn checks_only_its_trip_count(&self) -> bool {
        let plan = &self.plan;
        let counts = |id: RecipeId| {
            plan[id].wrapped().is_none_or(|wrapped| {
                matches!(wrapped.inst.opcode, Opcode::Call | Opcode::Mul | Opcode::Shl)
                    || matches!(wrapped.inst.predicate(), Some(Predicate::Ult | Predicate::Ule))
            })
        };
        let mut checks = plan.skeleton().checks.into_iter().filter(|&check| check != plan.entry);
        plan.has_its_checks && checks.all(|check| plan.recipes_in(check).all(counts))
    }

    /// Whether it is vector code that has yet to get its run-time checks, and does not say what they will be.
    pub fn lacks_checks(&self) -> bool {
        !self.has_its_checks() && (self.trip_count.is_some() || self.plan.symbol(Symbol::TripCount).is_some())
    }

    /// Whether the plan starts from values that another vector loop has left.
    #[cfg(feature = "cli")]
    pub fn resumes_another(&self, source: &Loop) -> bool {
        let plan = &self.plan;
        let is_new = |(id, recipe): (RecipeId, &crate::plan::Recipe)| {
            let is_join = recipe.operands.is_empty() && recipe.wrapped().is_some_and(|phi| phi.operands.len() >= 4);
            is_join && self.references.is_added(source, plan, id)
        };
        // Until it is executed, it does not wrap them, but its first test counts what that loop has done.
        let is_foreign = |value: ValueId| self.references.is_foreign(plan, value);
        plan.recipes.iter().filter(|(_, recipe)| recipe.kind == Kind::IrPhi).any(is_new)
            || plan.recipes_in(plan.entry).any(|id| plan[id].operands().any(is_foreign))
    }
}

fn stated_trip_count(plan: &Plan) -> Option<Expr> {
    let count = plan.symbol(Symbol::TripCount)?;
    match (plan.definer(count).map(|recipe| &recipe.detail), plan[count].as_int()) {
        (Some(Detail::Scev(expr)), _) => Some(Expr::clone(expr)),
        (Some(_), _) => None,
        (None, Some(number)) => Some(Expr::Number(number)),
        (None, None) => Some(Expr::LiveIn(plan[count].ir_text()?.into(), None)),
    }
}

/// What stands in a loop's place: a plan at one VF, perhaps followed by an epilogue.
#[derive(Clone, Copy)]
pub(crate) struct Planned<'p> {
    pub main: (&'p Bound, Vf),
    pub epilogue: Option<(&'p Bound, Vf)>,
    /// Where one of these fails, the scalar loop does all the work.
    pub assumptions: &'p [Assumption],
}

/// How the code of the main plan and its epilogue meets the rest of the function.
#[derive(Default)]
pub(super) struct Lowered {
    pub arrivals: Vec<Arrival>,
    /// The first block of each vector body.
    pub bodies: Vec<BlockId>,
}

struct Lowerer<'a, 'f> {
    source: &'a Loop<'a>,
    builder: &'a mut LaneBuilder<'f>,
    out: &'a mut Lowered,
    plan: &'a Plan,
    references: &'a References,
    stated_trip_count: Option<&'a Expr>,
    tree: DominatorTree<'a>,
    skeleton: Skeleton,
    vf: Vf,
    uf: u32,
    planned: Planned<'a>,
    /// In an epilogue, what the main loop has left.
    handover: Option<Handover>,
    /// In a main plan, what it leaves to its epilogue.
    to_hand_over: Option<Handover>,
    values: SecondaryMap<ValueId, Val>,
    /// Instructions that LLVM has added. One that cannot be lowered is an obstacle only if it is used.
    wrapped: FxHashMap<RecipeId, Lowering<Val>>,
    labels: FxHashMap<NodeId, BlockId>,
    /// The edges that have been written into each block.
    edges: FxHashMap<NodeId, Vec<control::Edge>>,
    /// The phis of the blocks that have been written, for the back edges that come later.
    phis: FxHashMap<NodeId, Vec<(phis::Phi, InstId)>>,
    /// In a replicate region, its lane.
    lane: Option<Val>,
}

/// The code starts in the builder's first block.
pub(super) fn lower(source: &Loop, planned: Planned, builder: &mut LaneBuilder) -> Lowering<Lowered> {
    let mut out = Lowered::default();
    let mut handover = None;
    for (bound, vf) in [planned.main].into_iter().chain(planned.epilogue) {
        let (plan, uf) = (&bound.plan, bound.plan.uf().unwrap_or(1));
        if !(1..=MOST_LANES).contains(&vf.lanes) || !(1..=MOST_LANES).contains(&uf) {
            return Err(Skip::TooWide(MOST_LANES));
        }
        let mut lowerer = Lowerer {
            source,
            builder,
            out: &mut out,
            plan,
            references: &bound.references,
            stated_trip_count: bound.trip_count.as_ref(),
            tree: DominatorTree::new(plan),
            skeleton: plan.skeleton(),
            vf,
            uf,
            planned,
            handover: handover.take(),
            to_hand_over: None,
            values: SecondaryMap::new(),
            wrapped: FxHashMap::default(),
            labels: FxHashMap::default(),
            edges: FxHashMap::default(),
            phis: FxHashMap::default(),
            lane: None,
        };
        lowerer.refuse_unfinished()?;
        lowerer.all_blocks()?;
        handover = lowerer.to_hand_over;
        if handover.is_none() {
            break;
        }
    }
    Ok(out)
}

impl Lowerer<'_, '_> {
    fn no_meaning<T>(&self, id: RecipeId) -> Lowering<T> {
        let name = match &self.plan[id].detail {
            Detail::UnknownKind(name) => crate::diagnostic::excerpt(name).into(),
            _ => self.plan[id].kind.name().to_owned(),
        };
        Err(Skip::Recipe(name))
    }

    /// What is written next is part of this recipe.
    fn enter(&mut self, recipe: RecipeId) {
        let lane = self.lane.as_ref().and_then(|lane| u32::try_from(lane.as_int()?).ok());
        self.builder.set_place(Some(Place { is_epilogue: self.handover.is_some(), recipe, lane }));
        self.builder.ir.locate_at(self.plan[recipe].origin);
    }

    /// A recipe that is neither a phi nor a branch.
    fn recipe(&mut self, id: RecipeId) -> Lowering<()> {
        if self.builder.ir.inst_count() > MOST_INSTRUCTIONS {
            return Err(Skip::Unsupported(format!(
                "a plan of more than {MOST_INSTRUCTIONS} instructions is not lowered"
            )));
        }
        self.enter(id);
        let result = match self.plan[id].view() {
            View::Wrapped => return self.wrapped_instruction(id),
            View::Operation { opcode, operands, active } => self.operation(id, opcode, &operands, active)?,
            View::Call { callee, arguments, mask } => self.call(id, callee, &arguments, mask)?,
            View::Load { address, active } => self.load(id, address, active)?,
            View::Store { address, value, active } => return self.store(id, address, value, active),
            View::Interleave { address, factor, members, stores, active } => {
                return self.group(id, address, factor, &members, stores, active);
            }
            View::Histogram { buckets, amount, subtracts, mask } => {
                return self.histogram(id, buckets, amount, subtracts, mask);
            }
            View::VectorPointer { base, stride, distance } => self.vector_pointer(id, base, stride, distance)?,
            View::VectorEndPointer { base, lanes, distance } => self.vector_end_pointer(id, base, lanes, distance)?,
            View::PtrAdd { base, bytes } => self.pointer_add(id, base, bytes)?,

            View::Blend { first, others } => self.blend(id, first, &others)?,
            View::Not { value } => self.not(id, value)?,
            View::LogicalAnd { first, second } => self.logical(id, first, second, false)?,
            View::LogicalOr { first, second } => self.logical(id, first, second, true)?,
            View::Same { value } => self.like_result(id, value)?,
            View::Broadcast { value } => {
                let value = self.like_result(id, value)?;
                self.first_lane(&value)
            }
            View::BuildVector { lanes } => self.build_vector(id, &lanes)?,
            View::Reverse { value } => {
                let value = self.like_result(id, value)?;
                self.reversed(&value, None)
            }
            View::Splice { before, now } => self.splice(id, before, now)?,
            View::AnyOf { parts } => self.any_of(&parts)?,
            View::FirstActiveLane { parts } => self.first_lane_that(id, &parts, true)?,
            View::LastActiveLane { parts } => self.last_active_lane(id, &parts)?,
            View::ActiveLaneCount { parts } => self.active_lane_count(id, &parts)?,
            View::InsertLane { vector, value, lane } => self.insert_lane(id, vector, value, lane)?,
            View::ExtractLane { lane, parts } => self.extract_lane(id, lane, &parts)?,
            View::ExtractFromEnd { value, lanes, by } => self.extract_from_end(id, value, lanes, by)?,
            View::ExtractLastActive { parts, otherwise } => self.extract_last_active(id, &parts, otherwise)?,
            View::MaskPart { mask, part } => self.mask_part(id, mask, part, self.vf.lanes)?,

            View::ScalarSteps { first, step, distance } => self.scalar_steps(id, first, Some(step), distance)?,
            View::WideCanonicalIv { index, distance } => self.scalar_steps(id, index, None, distance)?,
            View::PartIncrement { index, distance } => self.part_increment(id, index, distance)?,
            View::DerivedIv { start, count, step } => self.derived(id, start, count, step)?,
            View::ExitingIvValue { induction } => self.exiting_value(id, induction)?,
            View::WideIvStep { count, step } => self.wide_step(id, count, step)?,
            View::StepVector => self.step_vector(&self.result_type(id)?),
            View::VScale => self.vscale(&self.result_type(id)?),
            View::ExpandScev => self.expand(id)?,
            View::ActiveLaneMask { first, end, parts } => self.active_lane_mask(id, first, end, parts)?,
            View::VectorLength { left, done } => self.vector_length(id, left, done)?,
            View::TripCountMinusVf { count } => self.trip_count_minus_step(id, count)?,

            View::ReductionStart { start, identity, scale } => self.reduction_start(id, start, identity, scale)?,
            View::Reduce { op, chain, values, is_partial, active } => {
                let (chain, values) = (self.like_result(id, chain)?, self.like_result(id, values)?);
                self.take_in(id, op, &chain, &values, is_partial, active)?
            }
            View::Expression { op, chain, factors, is_partial, active } => {
                self.bundle(id, op, chain, &factors, is_partial, active)?
            }
            View::ReductionResult { phi, op, parts } => self.reduction_result(id, phi, op, &parts)?,
            View::AnyOfResult { first, second, parts } => self.any_of_result(id, first, second, &parts)?,
            View::FindIvResult { start, sentinel, parts } => self.find_result(id, start, sentinel, &parts)?,

            // How many lanes it loads is the machine's choice, so no one run shows what it may do.
            View::FirstFaultingLoad { .. } | View::Opaque => return self.no_meaning(id),
            View::Phi
            | View::Induction { .. }
            | View::ReductionPhi { .. }
            | View::RecurrencePhi { .. }
            | View::LaneMaskPhi { .. }
            | View::PredicatedPhi { .. }
            | View::BranchOnMask { .. }
            | View::Branch { .. }
            | View::BranchOnCount { .. }
            | View::Switch { .. } => {
                return self.no_meaning(id);
            }
        };
        if let Some(value) = self.plan[id].result() {
            self.values.insert(value, result);
        }
        Ok(())
    }
}
