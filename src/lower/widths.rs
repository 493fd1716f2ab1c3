//! Which of the VFs in its title a plan must be right for.

use crate::ir::Opcode;
use crate::plan::{Detail, Expr, Form, Kind, Plan, Spelling, Symbol, ValueId, Vf};

/// The VFs to run a plan at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Widths {
    /// It claims to be right at each.
    Each(Vec<Vf>),
    /// LLVM has chosen one of these and begun to spell it out, but keeps the whole list in the title.
    OneOf(Vec<Vf>),
    /// As `OneOf`, in a plan whose step says nothing of its lanes.
    AnyOf(Vec<Vf>),
}

impl Widths {
    /// `chosen` is the VF that a later plan of the loop shows. Without it, a plan that has no VF yet gets `fallback`.
    pub fn of(plan: &Plan, fallback: Vf, chosen: Option<Vf>) -> Widths {
        let listed = plan.vfs();
        if listed.is_empty() {
            let counts_vectors = [Symbol::VectorTripCount, Symbol::VfTimesUf, Symbol::Vf]
                .into_iter()
                .any(|it| plan.symbol(it).is_some());
            // LLVM makes its plan for VF 1 of single scalars alone, and names that VF later.
            let has = |form: Form| plan.recipes.values().any(|it| it.form == form && !it.kind.is_phi());
            let is_scalar = has(Form::Clone) && !has(Form::Widen) && !has(Form::Replicate);
            let vf = if counts_vectors && !is_scalar { chosen.unwrap_or(fallback) } else { Vf::fixed(1) };
            return Widths::Each(vec![vf]);
        }
        if listed.len() == 1 || !is_committed(plan) {
            return Widths::Each(listed.to_vec());
        }
        let (step, lanes, uf) = (step(plan), spelled_out_lanes(plan), plan.uf().unwrap_or(1));
        let fits = |vf: &Vf| {
            let whole = Vf { lanes: vf.lanes.saturating_mul(uf), ..*vf };
            step.is_none_or(|step| step == whole || plan.uf().is_none())
                && lanes.is_none_or(|lanes| Vf::fixed(lanes) == *vf)
        };
        let fitting: Vec<_> = listed.iter().copied().filter(fits).collect();
        match (&fitting[..], chosen.filter(|chosen| fitting.contains(chosen))) {
            (&[only], _) | (_, Some(only)) => Widths::Each(vec![only]),
            ([], _) => Widths::AnyOf(listed.to_vec()),
            _ => Widths::OneOf(fitting),
        }
    }

    pub fn all(&self) -> &[Vf] {
        let (Widths::Each(vfs) | Widths::OneOf(vfs) | Widths::AnyOf(vfs)) = self;
        vfs
    }

    #[cfg(feature = "cli")]
    pub fn only(&self) -> Option<Vf> {
        if let &[only] = self.all() { Some(only) } else { None }
    }
}

/// Whether a number in the plan depends on the VF that was chosen.
fn is_committed(plan: &Plan) -> bool {
    let is_spelled_out = |symbol| plan.symbol(symbol).is_some_and(|value| plan[value].spelling != Spelling::Own);
    let bounds_trip =
        |user: &crate::plan::Recipe| user.is(Opcode::ICmp) && user.operand(0) == plan.symbol(Symbol::TripCount);
    let is_bound = |recipe: &crate::plan::Recipe| {
        recipe.result().is_some_and(|it| plan.symbol(Symbol::TripCount) != Some(it) && plan.users(it).any(bounds_trip))
    };
    let check = plan.branch(plan.entry).and_then(|branch| plan[branch].operand(0));
    let is_folded_check = check.is_some_and(|it| plan[it].as_int().is_some());
    let least_count = check.and_then(|it| plan.definer(it)).filter(|it| bounds_trip(it)).and_then(|it| it.operand(1));
    plan.has_its_checks
        || plan.uf().is_some()
        || is_spelled_out(Symbol::VfTimesUf)
        || is_spelled_out(Symbol::VectorTripCount)
        || least_count.is_some_and(|it| Some(it) != plan.symbol(Symbol::VfTimesUf))
        || (is_folded_check && plan.skeleton().remainder != crate::plan::Remainder::Folded)
        || plan
            .recipes
            .values()
            .any(|recipe| matches!(&recipe.detail, Detail::Scev(expr) if **expr != Expr::VScale) && is_bound(recipe))
}

/// What the loop's counter goes up by, where that is a number or a multiple of `vscale`.
fn step(plan: &Plan) -> Option<Vf> {
    if let Some(declared) = plan.symbol(Symbol::VfTimesUf) {
        return multiple(plan, declared);
    }
    let header = plan.skeleton().header?;
    let counters =
        plan.phis(header).map(|phi| &plan[phi]).filter(|phi| phi.is_single_scalar() || phi.kind == Kind::CanonicalIv);
    let increments =
        counters.flat_map(|phi| phi.operands().filter_map(|next| plan.definer(next)).filter(|it| it.is(Opcode::Add)));
    // With a vector length, only the length that a recurrence starts from shows the lanes.
    let lengths =
        plan.phis(header).filter_map(|phi| plan.definer(plan[phi].operand(0)?)).filter(|it| it.is(Opcode::Trunc));
    increments.chain(lengths).flat_map(|recipe| recipe.operands()).find_map(|operand| multiple(plan, operand))
}

fn multiple(plan: &Plan, value: ValueId) -> Option<Vf> {
    let number = |value: ValueId| u32::try_from(plan[value].as_int()?).ok();
    let is_vscale = |value: ValueId| {
        plan.definer(value).is_some_and(|it| it.kind == Kind::VScale || it.intrinsic() == Some("vscale"))
    };
    let Some(recipe) = plan.definer(value) else {
        return number(value).map(Vf::fixed).or_else(|| wrapped_multiple(plan, value));
    };
    match (recipe.opcode(), recipe.exactly()) {
        (Some(Opcode::Mul), Some([scale, factor])) if is_vscale(scale) => number(factor).map(Vf::scalable),
        (Some(Opcode::Shl), Some([scale, shift])) if is_vscale(scale) => {
            1u32.checked_shl(number(shift)?).map(Vf::scalable)
        }
        _ => is_vscale(value).then_some(Vf::scalable(1)),
    }
}

/// Before LLVM 22 the step is computed by wrapped instructions.
fn wrapped_multiple(plan: &Plan, value: ValueId) -> Option<Vf> {
    let wrapped = plan.wrapped_definer(value)?;
    let number = || u32::try_from(wrapped.operands.get(1)?.as_int()?).ok();
    match wrapped.inst.opcode {
        Opcode::Call => Some(1),
        Opcode::Mul => number(),
        Opcode::Shl => 1u32.checked_shl(number()?),
        _ => None,
    }
    .map(Vf::scalable)
}

/// Replicating by VF leaves a vector to be built from its lanes, or each lane to be extracted.
fn spelled_out_lanes(plan: &Plan) -> Option<u32> {
    let built = plan
        .recipes
        .values()
        .filter(|it| it.kind == Kind::BuildVector)
        .map(|it| it.operands.len())
        .filter(|&lanes| lanes > 1);
    let extracted =
        plan.recipes.values().filter(|it| it.is(Opcode::ExtractElement)).filter_map(|it| plan[it.operand(1)?].as_int());
    let extracted = extracted.filter(|&lane| lane > 0).filter_map(|lane| usize::try_from(lane).ok()?.checked_add(1));
    u32::try_from(built.chain(extracted).max()?).ok()
}
