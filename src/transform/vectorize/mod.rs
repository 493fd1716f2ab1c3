//! The `vector` stage. Every check comes before the first edit, so a loop that stops keeps the plan that it has.
//!
//! - Checks: `nest` (shape and instructions), `phis` and `reduction`, `trip_count`, `memory`; all on `affine`.
//! - Edits: `predicate` (branches to masks), `carry` (header phis, live-outs, resume values), `widen`, `schedule`.

mod affine;
mod carry;
mod conditions;
mod expand;
mod memory;
mod nest;
mod phis;
mod predicate;
mod reduction;
mod schedule;
mod sum;
mod trip_count;
mod widen;

use self::affine::Analysis;
use self::expand::Expander;
use self::nest::Nest;
use super::{Dce, Pass, PassError, guard, skeleton};
use crate::plan::{Kind, Plan, Vf};

/// Widens a built plan that has its regions, for `vf` lanes and with room for `uf` parts.
pub(crate) struct Vectorize {
    pub vf: Vf,
    pub uf: u32,
}

impl Pass for Vectorize {
    fn name(&self) -> &str {
        "vector"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        self.widen(plan).map(|()| true).map_err(|error| match error {
            PassError::Declined(problem) => PassError::Declined(skeleton::advice(plan, problem)),
            misuse => misuse,
        })
    }
}

impl Vectorize {
    fn widen(&self, plan: &mut Plan) -> Result<(), PassError> {
        let nest = Nest::new(plan)?;
        let mut analysis = Analysis::new(plan, &nest);
        let counts = trip_count::find(&mut analysis, nest.region)?;
        counts.iter().flat_map(|count| &count.wraps).for_each(|wrap| analysis.assume_no_wrap(wrap));
        let carried = phis::classify(&mut analysis)?;
        let memory = memory::check(&mut analysis, &carried, self.vf.most_lanes() * u64::from(self.uf))?;
        let assumptions = analysis.assumptions;
        // Only the edits can show whether a recurrence's users can be put after its next value.
        let has_recurrence = carried.iter().any(|(_, class)| matches!(class, phis::Class::Recurrence));
        let original = has_recurrence.then(|| plan.clone());

        let mut expander = Expander::new(plan.entry);
        let trip_count = trip_count::emit(plan, &mut expander, &counts)?;
        let mut masks = predicate::linearize(plan, &nest)?;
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
