//! The steps of two functions at one `vscale`: what is walked, what is tested, and what each result is worth.

use rustc_hash::FxHashMap;

use super::evidence::Suspicion;
use super::judgement::Judgement;
use super::sides::Refinement;
use super::{Agreement, Evidence, Method};
use crate::align::{Alignment, Both};
use crate::interpret::{Effort, Finding, Found, Input, Pair, Visibility, lead_from, replay, search};
use crate::ir::BlockId;
use crate::obligation::{Assumption, Doubt, Skip};
use crate::prove::{
    Answered, Attempt, Claim, Conclusion, Course, OpenStep, Proof, Prover, Scoped, Unproved, Walk, are_scopes_implied,
};
use crate::semantics::{Action, Op, Settings};
use crate::slice::{Definitions, LoopStep, Objects, Slicer, has_forbidden_load, loop_steps};

/// By step: why it has no proof at a lesser `vscale`. One at a greater would be of no use.
pub(super) type GivenUp = FxHashMap<usize, Unproved>;

/// What a quick prover spends on testing code that it has proved.
const INPUTS_WHEN_PROVED: usize = 32;

pub(super) struct Steps<'s> {
    refinement: &'s Refinement<'s>,
    method: &'s Method,
    /// The steps without loops are walked even if no proof is asked for: no test can show that they are all reached.
    prover: Prover,
    settings: Settings<'s>,
    whole: &'s Pair<'s>,
    effort: Effort,
}

impl<'s> Steps<'s> {
    pub fn judge(
        refinement: &Refinement,
        method: &Method,
        vscale: u32,
        given_up: &mut GivenUp,
    ) -> Result<Judgement, Skip> {
        let Method { reorders_floats, carrying, .. } = *method;
        let settings = Settings { vscale, reorders_floats, carrying, ..Settings::default() };
        let mut whole = refinement.compiled(settings)?;
        let objects = Objects::new(&whole.source, &whole.target.code);
        objects.describe(&mut whole);
        let definitions = Both { source: &Definitions::new(&whole.source), target: &Definitions::new(&whole.target) };
        let Refinement { alignment, pairing, plan, .. } = refinement;
        let (sides, forms) = (Both { source: &whole.source, target: &whole.target }, refinement.forms.as_ref());
        let mut loops = loop_steps(sides, forms, definitions, alignment, pairing);
        if let Some(plan) = plan {
            let is_own = |step: &&mut LoopStep| {
                plan.bodies.iter().all(|body| alignment.step_of.target[body.0 as usize] as usize == step.step)
            };
            let own = loops.iter_mut().find(is_own).ok_or(Skip::NotReached)?;
            own.bodies.target = plan.bodies.iter().map(|body| body.0).collect();
        }
        if !loops.is_empty() {
            whole.source.bodies = loops.iter().flat_map(|step| &step.bodies.source).copied().collect();
            whole.target.bodies = loops.iter().flat_map(|step| &step.bodies.target).copied().collect();
        }
        let effort = Effort {
            seed: method.seed,
            inputs: method.inputs,
            steps: method.steps,
            may_overlap: plan.as_ref().is_none_or(|plan| plan.may_overlap),
            has_extreme_counts: plan.as_ref().is_none_or(|plan| plan.has_extreme_counts),
            visibility: method.visibility,
        };
        let prover = method.prover.clone().unwrap_or_default().noting(&method.failures);
        let steps = Steps { refinement, method, prover, settings, whole: &Pair::new(&whole)?, effort };
        let course = Course {
            whole: &whole,
            alignment,
            pairing,
            target_form: forms.target,
            loops: &loops,
            definitions,
            objects: &objects,
        };
        let bodies: Vec<u32> = loops.iter().flat_map(|step| steps.needed(&step.bodies.target)).copied().collect();
        // Only the whole function can be called on a CPU.
        if method.only_runs || method.visibility != Visibility::All {
            return Ok(Judgement::of_whole(steps.tested(steps.whole, effort, &bodies, &[])));
        }
        let walk = match steps.walk(course) {
            Ok(walk) => walk,
            Err(why) => return Ok(Judgement::of_whole(steps.unwalked(&bodies, why))),
        };
        let variables = whole.source.module.variable_names(whole.source.function);
        let slicer = Slicer {
            whole: &whole,
            forms,
            alignment,
            definitions,
            objects: &objects,
            equalities: &walk.equalities,
            variables,
        };
        let mut scoped = walk.scoped.clone();
        let of_loop = |step: &LoopStep| {
            let evidence = match walk.is_live[step.step] {
                true => steps.of_loop(&slicer, step, given_up, &mut scoped),
                false if plan.is_some() => Skip::NotReached.into(),
                false => Evidence::Agreement(Agreement { is_dead: true, ..steps.walked() }),
            };
            (alignment.steps[step.step].blocks.source.clone(), evidence)
        };
        let mut judgement = Judgement {
            loops: loops.iter().map(of_loop).collect(),
            ..Judgement::of_whole(Evidence::Agreement(steps.walked()))
        };
        if scoped.len() > walk.scoped.len() && !are_scopes_implied(&whole, &scoped) {
            for (_, evidence) in &mut judgement.loops {
                *evidence = evidence.clone().unproved(Some(Unproved::ScopesAround));
            }
        }
        steps.judge_rest(&walk.open, &bodies, &mut judgement);
        if has_forbidden_load(&whole.source) {
            judgement.rest = Evidence::weakest([judgement.rest, Skip::ForbiddenLoad.into()]);
        }
        Ok(judgement)
    }

    fn walk(&self, course: Course) -> Result<Walk, Unproved> {
        let walk = self.prover.walk(course)?;
        if walk.open.is_empty() || course.alignment.steps.len() == 1 || !self.is_acyclic() {
            return Ok(walk);
        }
        // Without loops no cut point is needed, so none can have been guessed wrongly.
        let alignment = Alignment::new(self.refinement.forms.as_ref(), Vec::new());
        let mut whole = self.prover.walk(Course { alignment: &alignment, ..course })?;
        // The tests must still reach the steps in which the two have been seen to part.
        if let Some(first) = walk.open.first() {
            whole.open.iter_mut().for_each(|open| open.step = first.step);
        }
        Ok(whole)
    }

    fn is_acyclic(&self) -> bool {
        let Both { source, target } = &self.refinement.forms;
        source.loops.cycles.ids().chain(target.loops.cycles.ids()).next().is_none()
    }

    /// Those of a step's vector bodies that a test must run.
    fn needed<'b>(&self, bodies: &'b [u32]) -> &'b [u32] {
        match &self.refinement.plan {
            Some(plan) => &bodies[usize::from(plan.is_epilogue).min(bodies.len())..],
            None => &bodies[..bodies.len().min(1)],
        }
    }

    /// What the walk alone shows.
    fn walked(&self) -> Agreement {
        let proof = self.method.prover.as_ref().map(|_| Ok(Proof::EveryTripCount { greatest: 0 }));
        Agreement { proof, ..Agreement::default() }
    }

    fn tested(&self, pair: &Pair, effort: Effort, needed: &[u32], leads: &[Input]) -> Evidence {
        if self.prover.skips_testing {
            let found =
                leads.iter().map(|lead| replay(pair, effort, lead)).find(|it| matches!(it, Found::Difference(_)));
            return found.map_or(Evidence::Agreement(Agreement::default()), |found| self.evidence(pair, found, needed));
        }
        let own = self.method.lead.iter().filter(|_| pair.obligation.start == self.whole.obligation.start);
        self.evidence(pair, search(pair, effort, needed, &Vec::from_iter(leads.iter().chain(own).cloned())), needed)
    }

    fn evidence(&self, pair: &Pair, found: Found, needed: &[u32]) -> Evidence {
        match found {
            Found::Skipped(why) => why.into(),
            Found::Difference(finding) => Evidence::Counterexample(finding),
            Found::Suspect(finding, doubt) => Evidence::Suspect(Suspicion::Tested(doubt), Some(finding)),
            Found::Nothing { reached, .. } if !needed.iter().all(|block| reached.contains(block)) => {
                Skip::NotReached.into()
            }
            Found::Nothing { inputs, discarded, mut assumptions, .. } => {
                let reorders = self.method.reorders_floats && pair.source.reorders_floats;
                assumptions.extend(reorders.then_some(Assumption::FloatsReordered));
                Evidence::Agreement(Agreement { inputs, discarded, assumptions, ..Agreement::default() })
            }
        }
    }

    /// Tests alone, which must run all vector code.
    fn unwalked(&self, bodies: &[u32], why: Unproved) -> Evidence {
        let target = &self.refinement.forms.target;
        let has_vectors = |&block: &u32| target.has_vectors(BlockId(block));
        let vector_blocks = self
            .refinement
            .alignment
            .steps
            .iter()
            .filter(|step| !step.has_loop)
            .filter_map(|step| step.blocks.target.iter().copied().find(has_vectors));
        let needed: Vec<_> = bodies.iter().copied().chain(vector_blocks).collect();
        self.tested(self.whole, self.effort, &needed, &[]).unproved(self.method.prover.as_ref().map(|_| why))
    }

    /// Runs the whole functions, which checks the walk too, and weighs what the walk has left open.
    fn judge_rest(&self, open: &[OpenStep], bodies: &[u32], judgement: &mut Judgement) {
        let has_culprit = judgement.loops.iter().any(|(_, evidence)| evidence.is_different());
        let tested = match open {
            // Its difference would show again, and be laid to the other loops.
            _ if has_culprit => Skip::BesideWrongLoop.into(),
            [] => {
                let inputs = if bodies.is_empty() { self.effort.inputs } else { self.effort.inputs / 4 };
                let brief = match self.prover.is_quick {
                    true => Effort { inputs: INPUTS_WHEN_PROVED / 2, steps: self.effort.steps / 64, ..self.effort },
                    false => Effort { inputs, steps: self.effort.steps / 8, ..self.effort },
                };
                self.tested(self.whole, brief, &[], &[])
            }
            _ => {
                let steps = &self.refinement.alignment.steps;
                let needed: Vec<_> = open.iter().map(|it| steps[it.step].cut().target).collect();
                let witnesses = open.iter().filter_map(|it| match &it.answer {
                    Answered::Fails { witness, .. } => Some(witness.as_ref()?.input(self.whole)),
                    Answered::Not(_) => None,
                });
                self.tested(self.whole, self.effort, &needed, &Vec::from_iter(witnesses))
            }
        };
        let tested = match tested {
            Evidence::Counterexample(_) => tested,
            _ if has_culprit => tested,
            _ if self.prover.is_quick && open.is_empty() && judgement.loops.iter().all(|(_, it)| it.is_proved()) => {
                tested
            }
            _ => self.with_floats_freed(bodies).unwrap_or(tested),
        };
        judgement.is_by_loops = !bodies.is_empty() && matches!(tested, Evidence::None(_)) && !has_culprit;
        let are_loops_proved = judgement.loops.iter().all(|(_, it)| it.is_proved());
        let mut suspects =
            judgement.loops.iter_mut().map(|(_, it)| it).filter(|it| matches!(it, Evidence::Suspect(..)));
        judgement.rest = match (tested, open.first()) {
            (different @ Evidence::Counterexample(_), None) => match suspects.next() {
                Some(suspect) => return *suspect = different,
                None if are_loops_proved => different.against_proof(),
                None => different,
            },
            (different @ Evidence::Counterexample(_), Some(_)) => different,
            (Evidence::Agreement(tested), None) => {
                Evidence::Agreement(Agreement { proof: self.walked().proof, ..tested })
            }
            // What no run has reached is proved all the same, and each loop has had its own tests.
            (Evidence::None(_), None) if !judgement.loops.is_empty() || self.method.prover.is_some() => {
                Evidence::Agreement(self.walked())
            }
            (other, None) => other,
            (suspect @ Evidence::Suspect(..), Some(_)) => suspect,
            (tested, Some(first)) => match self.beyond_testing(open) {
                Some(claim) => Evidence::Suspect(Suspicion::NotShown(claim.clone()), None),
                None if tested.is_unchecked() && !has_culprit => Skip::NotRun(first.claim.to_string()).into(),
                None => tested.unproved(self.method.prover.as_ref().map(|_| first.why())),
            },
        };
        if let Evidence::Agreement(Agreement { proof: Some(Ok(_)), assumptions, .. }) = &mut judgement.rest {
            assumptions.extend(self.whole.obligation.may_start_with_undef().then_some(Assumption::NoUndef));
            let rounds = |op: &Op| matches!(op.action, Action::Float { op, format } if op.result(format).is_some());
            assumptions.extend(self.whole.source.ops.iter().any(rounds).then_some(Assumption::FloatsRepeat));
        }
    }

    /// An open claim that tests without a difference do not clear.
    fn beyond_testing<'o>(&self, open: &'o [OpenStep]) -> Option<&'o Claim> {
        // Where the two are only arranged otherwise, values that are alike may not be known to be.
        let is_rearranged = !self.is_acyclic() && open.iter().any(|it| it.claim.is_of_arrangement());
        let is_beyond = |it: &&OpenStep| match it.answer {
            _ if it.claim.is_of_safety() => true,
            Answered::Fails { is_telling, .. } => is_telling && !is_rearranged,
            Answered::Not(_) => false,
        };
        open.iter().find(is_beyond).map(|it| &it.claim)
    }

    /// A difference that shows once a later pass uses the target's fast-math flags.
    fn with_floats_freed(&self, bodies: &[u32]) -> Option<Evidence> {
        if !self.whole.target.has_loose_flags() {
            return None;
        }
        let mut freed = self.refinement.compiled(Settings { uses_freedom: true, ..self.settings }).ok()?;
        freed.source.bodies.clone_from(&self.whole.obligation.source.bodies);
        freed.target.bodies.clone_from(&self.whole.obligation.target.bodies);
        let effort = Effort { inputs: self.effort.inputs / 2, steps: self.effort.steps / 4, ..self.effort };
        Some(self.tested(&Pair::new(&freed).ok()?, effort, bodies, &[])).filter(Evidence::is_different)
    }

    /// A proof adds its accesses that have alias scopes to `all_scoped`.
    fn of_loop(
        &self,
        slicer: &Slicer,
        step: &LoopStep,
        given_up: &mut GivenUp,
        all_scoped: &mut Vec<Scoped>,
    ) -> Evidence {
        let slice = slicer.slice(step);
        let pair = match Pair::new(&slice) {
            Ok(pair) => pair,
            Err(why) => return why.into(),
        };
        let mut needed = self.needed(&slice.target.bodies).to_vec();
        let attempt = |needed: &[u32]| match (&self.method.prover, given_up.get(&step.step)) {
            (Some(_), Some(why)) => Some(Attempt { conclusion: Err(why.clone()), leads: Vec::new() }),
            (prover, _) => prover.as_ref().map(|_| self.prover.prove(&pair, self.effort, needed)),
        };
        let mut attempted = attempt(&needed);
        let mut evidence = self.tested_after(attempted.as_ref(), &pair, &needed);
        // A main body that its own checks keep dead need not be reached. Its epilogue must be.
        if matches!(evidence, Evidence::None(Skip::NotReached))
            && let Some(live) = self.prover.first_bodies(&slice)
            && live.first() != needed.first()
            && (self.refinement.plan.is_none() || !live.is_empty())
        {
            needed = Vec::from_iter(live.first().copied());
            attempted = attempt(&needed);
            evidence = self.tested_after(attempted.as_ref(), &pair, &needed);
            if let Evidence::Agreement(agreement) = &mut evidence {
                agreement.is_dead = live.is_empty();
            }
        }
        if let (Evidence::None(Skip::NotReached | Skip::NoInputs(_)), Some(attempted)) = (&evidence, &mut attempted) {
            attempted.leads = self.prover.inputs_reaching(&pair, self.effort, &needed);
            if !attempted.leads.is_empty() {
                evidence = self.tested_after(Some(attempted), &pair, &needed);
            }
        }
        let is_proved = attempted.as_ref().is_some_and(Attempt::is_complete);
        match (attempted.map(|it| it.conclusion), &mut evidence) {
            (Some(Ok(Conclusion::Refuted(found))), Evidence::Agreement(_) | Evidence::None(_)) => {
                evidence = self.evidence(&pair, found, &needed)
            }
            (Some(Ok(Conclusion::Proved { proof, assumed, mut scoped })), Evidence::Agreement(agreement)) => {
                scoped.iter_mut().for_each(|it| it.vector_step = it.vector_step.and(Some(step.step)));
                all_scoped.append(&mut scoped);
                agreement.proof = Some(Ok(proof));
                agreement.assumptions.extend(assumed);
            }
            (Some(Err(why)), Evidence::Agreement(agreement)) => {
                given_up.insert(step.step, why.clone());
                agreement.proof = Some(Err(why));
            }
            // A proof counts only where the interpreter has run the same code, and agrees.
            _ => {}
        }
        let evidence = match evidence {
            Evidence::Suspect(Suspicion::Tested(doubt), Some(finding)) if doubt.is_of_state() => {
                self.confirmed(&pair, step, doubt, finding)
            }
            Evidence::None(why) => self.tested_from_entry(step).unwrap_or(Evidence::None(why)),
            evidence => evidence,
        };
        if is_proved { evidence.against_proof() } else { evidence }
    }

    fn tested_after(&self, attempt: Option<&Attempt>, pair: &Pair, needed: &[u32]) -> Evidence {
        let leads = attempt.map_or(&[][..], |it| &it.leads);
        if !attempt.is_some_and(Attempt::is_complete) {
            return self.tested(pair, self.effort, needed, leads);
        }
        let brief = Effort { inputs: INPUTS_WHEN_PROVED, steps: self.effort.steps / 16, ..self.effort };
        match self.prover.is_quick.then(|| self.tested(pair, brief, needed, leads)) {
            Some(agreement @ Evidence::Agreement(_)) => agreement,
            // A late start may be no state of the loop, so only the others can tell against a proof.
            _ => self.tested(
                pair,
                self.effort,
                needed,
                &Vec::from_iter(leads.iter().filter(|it| it.late_start.is_none()).cloned()),
            ),
        }
    }

    /// A difference from a cut point is a counterexample only if one also shows from the entry.
    fn confirmed(&self, slice: &Pair, step: &LoopStep, doubt: Doubt, finding: Box<Finding>) -> Evidence {
        let leads = [lead_from(slice, &finding, self.whole)];
        let own = self.method.lead.iter().chain(&leads).cloned();
        match search(self.whole, self.effort, self.needed(&step.bodies.target), &Vec::from_iter(own)) {
            Found::Difference(finding) => Evidence::Counterexample(finding),
            _ => Evidence::Suspect(Suspicion::Tested(doubt), Some(finding)),
        }
    }

    /// Where no state is found that runs a loop by itself, the code before it may still make one.
    fn tested_from_entry(&self, step: &LoopStep) -> Option<Evidence> {
        let needed = self.needed(&step.bodies.target);
        let evidence = (!needed.is_empty() && !self.prover.skips_testing)
            .then(|| self.tested(self.whole, self.effort, needed, &[]))?;
        let why = self.method.prover.as_ref().map(|_| Unproved::NotRunAlone);
        Some(evidence.unproved(why)).filter(|it| !matches!(it, Evidence::None(_)))
    }
}
