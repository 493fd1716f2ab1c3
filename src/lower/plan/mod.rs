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

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

pub(super) use self::joints::Arrival;
use self::joints::Handover;
use super::spell::Speller;
use super::writer::{Label, PhiId, Val, Writer};
use crate::build::{Loop, Meaning, Names};
use crate::ir::{Opcode, Predicate, Value};
use crate::obligation::{Lowering, Skip};
use crate::plan::{
    Assumption, Detail, DominatorTree, Expr, Kind, NodeId, Plan, RecipeId, Skeleton, Symbol, ValueId, Vf, View,
};

/// The most lanes, and the most parts.
const MOST_LANES: u32 = 256;

/// The most instructions that one plan may lower to.
const MOST_INSTRUCTIONS: usize = 1 << 20;

/// A valid plan with its types, and the IR values behind its names.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub plan: Plan,
    names: Names,
    /// The trip count, as this plan or an earlier one of its loop states it. LLVM 23 prints it only while it is used.
    pub trip_count: Option<Expr>,
    /// The loop's last plan has no overlap or SCEV checks, so this one may count on none.
    pub gets_no_checks: bool,
}

impl Bound {
    /// `main` is the plan whose epilogue this one is.
    pub fn new(source: &Loop, mut plan: Plan, main: Option<&Bound>) -> Result<Bound, Skip> {
        for (name, ty) in main
            .into_iter()
            .flat_map(|main| main.made_on_entry(source))
            .map(|(_, made)| (made.name.clone(), made.inst.ty.clone()))
        {
            if let Some(&value) = plan.live_ins.get(&(name, None)) {
                plan.set_type(value, ty);
            }
        }
        let names = source.bind(&mut plan);
        match crate::verify(&plan).errors().next() {
            Some(fault) => Err(Skip::Invalid(fault.message().into())),
            None => Ok(Bound { trip_count: stated_trip_count(&plan), gets_no_checks: false, plan, names }),
        }
    }

    /// The instructions that LLVM has added to the preheader.
    fn made_on_entry<'b>(&'b self, source: &'b Loop) -> impl Iterator<Item = (RecipeId, &'b crate::ir::LoneInst)> {
        let wrapped = self.plan.recipes_in(self.plan.entry).filter_map(|id| Some((id, self.plan[id].wrapped()?)));
        wrapped.filter(|(id, made)| self.names.meaning(source, &made.name) == Some(Meaning::Wrapped(*id)))
    }

    pub fn has_its_checks(&self) -> bool {
        self.plan.has_its_checks || self.gets_no_checks
    }

    /// Whether it has all its checks, and they only compare the trip count with a number of lanes.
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
    pub fn resumes_another(&self, source: &Loop) -> bool {
        let is_new = |(id, recipe): (RecipeId, &crate::plan::Recipe)| {
            let is_join = |phi: &&crate::ir::LoneInst| phi.operands.len() >= 4 && recipe.operands.is_empty();
            recipe
                .wrapped()
                .filter(is_join)
                .is_some_and(|phi| self.names.meaning(source, &phi.name) == Some(Meaning::Wrapped(id)))
        };
        // Until it is executed, it does not wrap them, but its first test counts what that loop has done.
        let plan = &self.plan;
        let is_foreign = |value: ValueId| {
            plan[value].spelling.is_local()
                && plan.definer(value).is_none()
                && plan[value].ir_text().is_some_and(|name| self.names.meaning(source, name).is_none())
        };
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

/// What lowering has written so far, for the main plan and its epilogue together.
pub(super) struct Lowered {
    pub writer: Writer,
    pub arrivals: Vec<Arrival>,
    /// The values from before the loop that the code uses.
    pub used: Vec<Value>,
    /// The first block of each vector body.
    pub bodies: Vec<Label>,
}

struct Lowerer<'a> {
    source: &'a Loop<'a>,
    speller: &'a Speller<'a>,
    out: &'a mut Lowered,
    plan: &'a Plan,
    names: &'a Names,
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
    wrapped: FxHashMap<CompactString, Lowering<Val>>,
    labels: FxHashMap<NodeId, Label>,
    /// The edges that have been written into each block.
    edges: FxHashMap<NodeId, Vec<control::Edge>>,
    /// The phis of the blocks that have been written, for the back edges that come later.
    phis: FxHashMap<NodeId, Vec<(phis::Phi, PhiId)>>,
    /// In a replicate region, its lane.
    lane: Option<Val>,
}

/// `tag` tells the code of this loop from that of the function's others.
pub(super) fn lower(source: &Loop, speller: &Speller, planned: Planned, tag: usize) -> Lowering<Lowered> {
    let writer = Writer::new(format!("{}.{tag}", speller.prefix));
    let mut out = Lowered { writer, arrivals: Vec::new(), used: Vec::new(), bodies: Vec::new() };
    let mut handover = None;
    for (bound, vf) in [planned.main].into_iter().chain(planned.epilogue) {
        let (plan, uf) = (&bound.plan, bound.plan.uf().unwrap_or(1));
        if !(1..=MOST_LANES).contains(&vf.lanes) || !(1..=MOST_LANES).contains(&uf) {
            return Err(Skip::TooWide(MOST_LANES));
        }
        let mut lowerer = Lowerer {
            source,
            speller,
            out: &mut out,
            plan,
            names: &bound.names,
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

impl Lowerer<'_> {
    fn w(&mut self) -> &mut Writer {
        &mut self.out.writer
    }

    fn no_meaning<T>(&self, id: RecipeId) -> Lowering<T> {
        let name = match &self.plan[id].detail {
            Detail::UnknownKind(name) => crate::diagnostic::excerpt(name).into(),
            _ => self.plan[id].kind.name().to_owned(),
        };
        Err(Skip::Recipe(name))
    }

    /// What is written next is part of this recipe.
    fn enter(&mut self, recipe: RecipeId) {
        let function = self.source.function();
        let location = self.plan[recipe].origin.and_then(|origin| function.attachment(&function[origin], "dbg"));
        let lane = self.lane.as_ref().and_then(|lane| u32::try_from(lane.as_int()?).ok());
        self.out.writer.place = Some(super::writer::Place { is_epilogue: self.handover.is_some(), recipe, lane });
        self.out.writer.attachment = location.map_or_else(String::new, |node| format!(", !dbg !{node}"));
    }

    /// A recipe that is neither a phi nor a branch.
    fn recipe(&mut self, id: RecipeId) -> Lowering<()> {
        if self.out.writer.len() > MOST_INSTRUCTIONS {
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
