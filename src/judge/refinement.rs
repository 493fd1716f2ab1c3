//! Whether one function refines another. Every verdict on meaning comes from [`Refinement::judge`].

use super::judgement::Judgement;
use super::sides::{PlanTerms, Refinement};
use super::steps::{GivenUp, Steps};
use super::{Evidence, Method};
use crate::align::{Alignment, Both, Guide, LoopForm, Pairing};
use crate::ir::{BlockId, Function, Module};
use crate::obligation::{Assumption, Obligation, Side, Skip};
use crate::semantics::{Carrying, Settings, Variants, carrying_selects, compile, unexamined, unexamined_in_steps};

/// No machine with scalable vectors has been built with more.
const GREATEST_VSCALE: u32 = 16;

impl<'m> Refinement<'m> {
    pub fn new(source: (&'m Module, &Function), target: (&'m Module, &Function)) -> Self {
        Self::guided(source, target, None)
    }

    pub(super) fn guided(
        source: (&'m Module, &Function),
        target: (&'m Module, &Function),
        plan: Option<PlanTerms>,
    ) -> Self {
        let forms = Both { source: LoopForm::new(source.0, source.1), target: LoopForm::new(target.0, target.1) };
        let pairing = Pairing::new(forms.as_ref(), if plan.is_some() { Guide::SameIds } else { Guide::Nothing });
        let alignment = Alignment::new(forms.as_ref(), pairing.cut_points(&forms.source));
        Refinement { forms, pairing, alignment, plan }
    }

    /// The headers of the source's loops that have other loops in their place.
    pub fn replaced_loops(&self) -> &[BlockId] {
        &self.pairing.replaced
    }

    pub fn judge(&self, method: &Method) -> Judgement {
        let Both { source, target } = &self.forms;
        let _span = tracing::info_span!("compare", function = source.function.name()).entered();
        let (old, new) = (&source.function, &target.function);
        if !old.has_the_type_of(new) {
            return Judgement::of_whole(Skip::Unpaired("the two functions have different types").into());
        }
        let mut judgement = self.at_any_vscale(method);
        if judgement.parts().any(Evidence::differs_by_poison)
            && !self.replaced_loops().is_empty()
            && !carrying_selects(source.module, old).is_empty()
        {
            let with = |carrying, seed| self.at_any_vscale(&Method { carrying, seed, ..method.clone() });
            // Their inputs are added up, so they get different ones.
            judgement = with(Carrying::KeepsPoison, method.seed).and(with(Carrying::NeedsCondition, !method.seed));
            judgement.rest = judgement.rest.assuming([Assumption::PoisonLasts]);
        }
        if method.only_runs {
            return judgement;
        }
        let step_of = &self.alignment.step_of;
        let in_steps =
            || unexamined_in_steps([(source.module, old, &step_of.source), (target.module, new, &step_of.target)]);
        if let Some(what) = unexamined((source.module, old), (target.module, new)).or_else(in_steps) {
            judgement.rest = Evidence::weakest([Skip::Unexamined(what.to_string()).into(), judgement.rest]);
        }
        judgement
    }

    fn at_any_vscale(&self, method: &Method) -> Judgement {
        let (Both { source, target }, mut given_up) = (&self.forms, GivenUp::default());
        if [source, target].iter().any(|form| form.function.depends_on_vscale(&form.module.layout)) {
            self.at_each_vscale(method, &mut given_up)
        } else {
            self.at(method, 1, &mut given_up)
        }
    }

    fn at_each_vscale(&self, method: &Method, given_up: &mut GivenUp) -> Judgement {
        let source = &self.forms.source;
        let (least, most) = source.module.vscale_range(&source.function).unwrap_or((method.least_vscale, u32::MAX));
        let powers = (0..=GREATEST_VSCALE.ilog2()).map(|power| 1 << power);
        let mut all = Vec::new();
        for vscale in powers.filter(|vscale| (least..=most).contains(vscale)) {
            // Wide vectors make long runs, and seldom show what narrow ones do not.
            let share = if all.len() < 2 { 1 } else { 4 };
            let method = Method { inputs: method.inputs / share, steps: method.steps / share as u64, ..method.clone() };
            let judgement = self.at(&method, vscale, given_up);
            let is_wrong = judgement.of_function().is_worst();
            all.push((vscale, judgement));
            if is_wrong {
                break;
            }
        }
        if all.is_empty() {
            return Judgement::of_whole(Skip::VscaleAbove(GREATEST_VSCALE).into());
        }
        let mut judgement = Judgement::at_each(all);
        judgement.rest =
            judgement.rest.assuming((most > GREATEST_VSCALE).then_some(Assumption::VscaleAtMost(GREATEST_VSCALE)));
        judgement
    }

    fn at(&self, method: &Method, vscale: u32, given_up: &mut GivenUp) -> Judgement {
        Steps::judge(self, method, vscale, given_up).unwrap_or_else(|why| Judgement::of_whole(why.into()))
    }

    /// Both whole functions as code.
    pub(super) fn compiled(&self, settings: Settings) -> Result<Obligation<'_>, Skip> {
        let Both { source, target } = &self.forms;
        let variants = Variants::of(source.module, target.module);
        let settings = Settings { variants: Some(&variants), ..settings };
        fn side<'s>(form: &'s LoopForm, settings: Settings) -> Result<Side<'s>, Skip> {
            let code = compile(form.module, &form.function, settings)?;
            let bodies = form.loops.cycles.ids().map(|cycle| form.header(cycle).0).collect();
            Ok(Side { module: form.module, function: &form.function, code, bodies })
        }
        let (source, target) = (
            side(source, settings)?,
            side(target, Settings { is_target: true, carrying: Carrying::AsWritten, ..settings })?,
        );
        Ok(Obligation { is_plan: self.plan.is_some(), ..Obligation::of_functions(source, target, settings.vscale) })
    }
}
