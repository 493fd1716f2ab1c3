//! The `vector` stage. A loop that stops keeps the plan that it has: checks come before edits, or work on a copy.
//!
//! - Checks: `nest` (shape and instructions), `exits` and `trip_count`, `phis` with `reduction` and `min_max_index`, `memory`
//!   with `access` and `distance`; all on `affine`.
//! - Edits: `predicate` (branches to masks), `carry` (header phis, live-outs, resume values), `widen`, `schedule`.

mod access;
mod affine;
mod carry;
mod conditions;
mod distance;
mod exits;
mod expand;
mod extended;
mod memory;
mod min_max_index;
mod nest;
mod phis;
mod predicate;
mod reduction;
mod schedule;
mod trip_count;
mod widen;

pub(crate) use self::exits::has_several as has_several_exits;

use self::affine::Analysis;
use self::exits::{Ending, Exit};
use self::expand::Expander;
use self::nest::Nest;
use super::{Dce, Pass, PassError, Regions, decline, guard, skeleton};
use crate::plan::{Kind, Plan, Vf};

/// Widens a built plan that has its regions, or a plain one with several exits, for `vf` lanes and with room for `uf` parts.
pub(crate) struct Vectorize {
    pub vf: Vf,
    pub uf: u32,
}

impl Pass for Vectorize {
    fn name(&self) -> &str {
        "vector"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let mut widened = self.widen_any(plan);
        // Only as a second try: such a phi is a recurrence too, and stored tests have it so.
        if matches!(widened, Err(PassError::Declined(_)))
            && let Some(mut copy) = extended::with_casts(plan)?
        {
            widened = self.widen_any(&mut copy).map(|()| *plan = copy);
        }
        widened.map(|()| true).map_err(|error| match error {
            PassError::Declined(problem) => PassError::Declined(skeleton::advice(plan, problem)),
            misuse => misuse,
        })
    }
}

impl Vectorize {
    fn widen_any(&self, plan: &mut Plan) -> Result<(), PassError> {
        if has_several_exits(plan) { self.widen_with_exits(plan) } else { self.widen(plan, Vec::new()) }
    }
    fn widen_with_exits(&self, plan: &mut Plan) -> Result<(), PassError> {
        let mut copy = plan.clone();
        let side_exits = exits::detach(&mut copy)?;
        Regions.run(&mut copy)?;
        self.widen(&mut copy, side_exits)?;
        *plan = copy;
        Ok(())
    }

    fn widen(&self, plan: &mut Plan, side_exits: Vec<Exit>) -> Result<(), PassError> {
        let nest = Nest::new(plan, !side_exits.is_empty())?;
        let mut analysis = Analysis::new(plan, &nest);
        let ending = Ending::new(&mut analysis, side_exits)?;
        ending.check_speculation(plan, &nest)?;
        ending.counts.iter().flat_map(|count| &count.wraps).for_each(|wrap| analysis.assume_no_wrap(wrap));
        let carried = phis::classify(&mut analysis)?;
        if ending.is_early() && carried.iter().any(|(_, class)| matches!(class, phis::Class::Reduction(_))) {
            return decline(format!(
                "{}, and they must not count in a reduction; find the end in one loop and reduce in another",
                ending.about_early(plan)
            ));
        }
        let memory = memory::check(&mut analysis, &carried, &ending, self.vf.most_lanes() * u64::from(self.uf))?;
        let assumptions = analysis.assumptions;
        // Only the edits can show whether a recurrence's users can be put after its next value.
        let has_recurrence = carried.iter().any(|(_, class)| matches!(class, phis::Class::Recurrence));
        let original = has_recurrence.then(|| plan.clone());

        let mut expander = Expander::new(plan.entry);
        let trip_count = trip_count::emit(plan, &mut expander, &ending.counts, &ending.invariant)?;
        let early_exit = ending.prepare(plan, &nest)?;
        let mut masks = predicate::linearize(plan, &nest)?;
        if ending.is_early() {
            // All is safe in every lane, and a mask may be poison in those past the exit.
            masks.clear();
        }
        let index = carry::rewrite(plan, &nest, &mut expander, carried, trip_count)?;
        // Masks are not operands yet, so a recurrence that is one has not been replaced by its splice.
        for mask in
            masks.values_mut().filter(|mask| plan.definer(**mask).is_some_and(|it| it.kind == Kind::RecurrencePhi))
        {
            *mask = plan.users(*mask).find(|it| it.kind == Kind::Splice).and_then(|it| it.result()).unwrap_or(*mask);
        }
        if let Some(original) = original
            && let Err(error) = schedule::after_operands(plan, &nest, &masks)
        {
            *plan = original;
            return Err(error);
        }
        if ending.needs_remainder {
            skeleton::require_remainder(plan, nest.middle)?;
        }
        early_exit.map_or(Ok(()), |exit| exit.connect(plan, &nest))?;
        skeleton::erase_unreached_exits(plan)?;
        let guarded = widen::choose_forms(plan, &nest, &masks, &memory)?;
        Dce.run(plan)?;
        widen::narrow_to_scalars(plan, &nest, index)?;
        Dce.run(plan)?;
        let guarded: Vec<_> = guarded.into_iter().filter(|&recipe| plan.contains(recipe)).collect();
        guard::add_regions(plan, &guarded)?;
        plan.set_widened(self.vf);
        (plan.assumptions, plan.safe_width) = (assumptions.into_values().collect(), memory.safe_width);
        Ok(())
    }
}
