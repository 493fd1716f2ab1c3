//! `interleave-groups`.

use super::address::{Lanes, is_dense};
use super::skeleton::{self, VectorLoop};
use super::sum::Sum;
use super::{Dce, Pass, PassError};
use crate::ir::alias::Pointer;
use crate::ir::{Flags, Opcode, Type};
use crate::plan::{Active, At, Detail, Effect, Form, Kind, NewRecipe, Plan, RecipeId, Remainder, Symbol, ValueId};

/// The most elements that one iteration of a group covers.
const MOST_FACTOR: i64 = 8;

/// How many accesses after a group's first are looked at.
const REACH: usize = 256;

/// Joins gathers, or scatters, that take every second to eighth element into interleave groups.
///
/// Loads move up to the first of them and stores down to the last, but only past accesses that are shown not to meet
/// them. A group may have gaps. Unmasked loads with a gap at the end read past their last member, so the scalar loop
/// must then run the last iteration. The plan must be widened and have its loop region, and a dump needs its IR.
#[derive(Clone, Copy, Debug, Default)]
pub struct InterleaveGroups;

#[derive(Clone)]
struct Strided {
    recipe: RecipeId,
    start: Sum,
    step: i64,
    bytes: i64,
    stores: bool,
    mask: Option<ValueId>,
}

impl Strided {
    fn of(plan: &Plan, lanes: &mut Lanes, id: RecipeId) -> Option<Strided> {
        let recipe = &plan[id];
        let (address, &Detail::Bytes(bytes)) = (recipe.address()?, &recipe.detail) else { return None };
        let is_ordered = recipe.flags.intersects(Flags::VOLATILE | Flags::ATOMIC);
        let ((start, step), bytes) = (lanes.start_and_step(plan, address)?, i64::from(bytes));
        let is_strided =
            step.checked_rem(bytes) == Some(0) && (2..=MOST_FACTOR).contains(&(step / bytes).wrapping_abs());
        (is_strided && recipe.form == Form::Widen && recipe.opcode().is_some() && is_dense(plan, recipe) && !is_ordered)
            .then(|| Strided { recipe: id, start, step, bytes, stores: recipe.is(Opcode::Store), mask: recipe.mask() })
    }

    /// The bytes from this access to `other`, if they move together.
    fn offset_of(&self, other: &Strided) -> Option<i64> {
        let offset = other.start.plus(&self.start, -1).as_constant()?;
        (self.step == other.step && offset.unsigned_abs() < 1 << 32).then_some(offset)
    }
}

impl Pass for InterleaveGroups {
    fn name(&self) -> &str {
        "interleave-groups"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let shape = VectorLoop::with_checks(plan)?;
        let (mut lanes, mut changed, mut reads_past_end) = (Lanes::new(shape.region), false, false);
        // Where the scalar loop must run already, its one iteration may leave before it touches anything.
        let may_read_past_end = shape.remainder == Remainder::Scalar
            && shape.early_exit.is_none()
            && shape.minimum_check(plan).is_some()
            && plan.branch(shape.middle).is_some();
        for block in plan.walk_shallow(Some(shape.region)) {
            let touches_memory = |&id: &RecipeId| matches!(plan[id].effect(), Effect::Reads | Effect::Writes);
            let accesses = plan.recipes_in(block).filter(touches_memory);
            let mut accesses: Vec<_> = accesses.map(|id| Some((id, Strided::of(plan, &mut lanes, id)))).collect();
            for first in 0..accesses.len() {
                let Some((_, Some(leader))) = accesses[first].clone() else { continue };
                let members = gather_members(plan, &leader, &accesses[first..]);
                let span = members.iter().map(|it| it.offset).max().unwrap_or(0) + leader.bytes;
                let has_open_end = !leader.stores && leader.mask.is_none() && span < leader.step.abs();
                let is_allowed = !has_open_end || (leader.step > 0 && may_read_past_end);
                if !is_allowed || (leader.stores && members.len() == 1) {
                    continue;
                }
                let place = if leader.stores { &members[members.len() - 1] } else { &members[0] };
                let group = join(plan, &lanes, &members, place)?;
                members.iter().for_each(|member| accesses[first + member.position] = None);
                accesses[first + place.position] = Some((group, None));
                (changed, reads_past_end) = (true, reads_past_end || has_open_end);
            }
        }
        if reads_past_end {
            skeleton::require_remainder(plan, shape.middle)?;
            skeleton::erase_unreached_exits(plan)?;
        }
        if changed {
            Dce.run(plan)?;
        }
        Ok(changed)
    }
}

struct Member {
    access: Strided,
    /// Among the accesses from the leader on.
    position: usize,
    /// Bytes from the lowest member.
    offset: i64,
}

/// In the order of the block, starting with `leader`.
fn gather_members(plan: &Plan, leader: &Strided, accesses: &[Option<(RecipeId, Option<Strided>)>]) -> Vec<Member> {
    let mut members = vec![Member { access: leader.clone(), position: 0, offset: 0 }];
    let mut passed = Vec::new();
    for (position, entry) in accesses.iter().enumerate().skip(1).take(REACH) {
        let Some((id, strided)) = entry else { continue };
        let is_alike = |it: &&Strided| (it.stores, it.bytes, it.mask) == (leader.stores, leader.bytes, leader.mask);
        let has_room = |offset: &i64| {
            offset % leader.bytes == 0
                && members.iter().all(|it| it.offset != *offset && (it.offset - offset).abs() < leader.step.abs())
        };
        match strided.as_ref().filter(is_alike).and_then(|it| Some((it, leader.offset_of(it).filter(has_room)?))) {
            Some((access, offset)) if leader.stores || passed.iter().all(|&other| commute(plan, access, other)) => {
                members.push(Member { access: access.clone(), position, offset })
            }
            _ if leader.stores && !members.iter().all(|it| commute(plan, &it.access, (*id, strided.as_ref()))) => break,
            _ => passed.push((*id, strided.as_ref())),
        }
    }
    let lowest = members.iter().map(|it| it.offset).min().unwrap_or(0);
    members.iter_mut().for_each(|member| member.offset -= lowest);
    members
}

/// Whether `access` may change places with another recipe that touches memory.
fn commute(plan: &Plan, access: &Strided, (other, strided): (RecipeId, Option<&Strided>)) -> bool {
    if !access.stores && plan[other].effect() == Effect::Reads {
        return true;
    }
    if let Some((strided, offset)) = strided.and_then(|it| Some((it, access.offset_of(it)?))) {
        let (ahead, period) = (offset.rem_euclid(access.step.abs()), access.step.abs());
        return ahead >= access.bytes && period - ahead >= strided.bytes;
    }
    // The `vector` stage has shown or assumed that different bases do not overlap, unless a hint spared it that.
    let is_checked = plan.scalar_loop.as_ref().is_some_and(|scalar| !scalar.is_parallel);
    let bases = base_of(plan, access.recipe).zip(base_of(plan, other));
    bases.is_some_and(|(a, b)| a.base != b.base && (is_checked || a.object.is_apart_from(b.object)))
}

fn base_of(plan: &Plan, access: RecipeId) -> Option<&Pointer> {
    const MOST_STEPS: usize = 32;
    let source = |&address: &ValueId| {
        let recipe = plan.definer(address)?;
        let moves_first_operand = recipe.is(Opcode::GetElementPtr)
            || matches!(
                recipe.kind,
                Kind::PtrAdd | Kind::WidePtrAdd | Kind::VectorPointer | Kind::VectorEndPointer | Kind::PointerInduction
            );
        recipe.operand(0).filter(|_| moves_first_operand)
    };
    let root = std::iter::successors(plan[access].address(), source).take(MOST_STEPS).last()?;
    plan.scalar_loop.as_ref()?.pointers.get(&root)
}

/// Puts a group where the member `place` is, and erases the members.
fn join(plan: &mut Plan, lanes: &Lanes, members: &[Member], place: &Member) -> Result<RecipeId, PassError> {
    let Strided { recipe, step, bytes, stores, mask, .. } = place.access;
    let (at, address) = (At::Before(recipe), plan[recipe].operands[0].value);
    let (mut start, ty) = (lanes.first_lane(plan, address, at)?, plan[address].ty().cloned());
    if place.offset != 0 {
        let back = plan.integer((-place.offset).into(), Some(Type::I64));
        start = plan.define(at, NewRecipe::new(Kind::PtrAdd, [start, back]).typed(ty.clone()))?;
    }
    if step < 0 {
        let vf = plan.declare(Symbol::Vf);
        start = plan.define(at, NewRecipe::new(Kind::VectorEndPointer, [start, vf]).typed(ty))?;
    }
    let mut members: Vec<_> = members.iter().map(|it| ((it.offset / bytes) as u32, it.access.recipe)).collect();
    members.sort_unstable();
    let (factor, active) = ((step / bytes).unsigned_abs() as u32, Active::ALL.mask(mask));
    let mut group = if stores {
        let values = members.iter().filter_map(|&(index, id)| Some((index, plan[id].stored_value()?)));
        NewRecipe::interleaved_store(start, factor, values, active)
    } else {
        let types = members.iter().filter_map(|&(index, id)| Some((index, plan[plan[id].result()?].ty()?.clone())));
        NewRecipe::interleaved_load(start, factor, types, active)
    };
    for (result, &(_, id)) in group.results.iter_mut().zip(&members) {
        result.0 = plan[plan[id].results[0]].name.clone();
    }
    let group = plan.insert(at, group)?;
    for (member, &(_, id)) in members.iter().enumerate() {
        if let Some(loaded) = plan[id].result() {
            plan.replace_uses(loaded, plan[group].results[member])?;
        }
        plan.erase(id)?;
    }
    Ok(group)
}
