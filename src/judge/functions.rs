//! A function beside its vectorized form. Its obligations are each changed loop, and the code between those.

use super::{Agreement, Evidence, Method, Precondition, Verdict, confirmed};
use crate::build::{Loop, loops_of_valid};
use crate::ir::{BlockId, Function, Loops, Module};
use crate::lower::{Entry, Pairing, Region, outline_functions, outline_region};
use crate::obligation::{Assumption, Skip};
use crate::prove::{Proof, Unproved};

/// Two valid functions of one name.
pub(crate) struct FunctionPair<'m> {
    before: (&'m Module, &'m Function),
    after: (&'m Module, &'m Function),
    pub loops: Vec<Loop<'m>>,
    pairing: Pairing<'m>,
}

/// The verdict on a function, and how far it reaches.
pub(crate) struct LoopOutcome {
    pub evidence: Evidence,
    /// How many loops the vectorizer has changed.
    pub changed: usize,
    /// The function was not run as a whole: the code between its loops is unchanged.
    pub is_by_loops: bool,
}

impl<'m> FunctionPair<'m> {
    pub fn new(before: (&'m Module, &'m Function), after: (&'m Module, &'m Function)) -> Self {
        let loops = loops_of_valid(before.0, before.1);
        FunctionPair { before, after, pairing: Pairing::new(&loops, after.0, after.1), loops }
    }

    pub fn is_changed(&self, source: &Loop) -> bool {
        !self.pairing.is_unchanged(source)
    }

    fn range(&self) -> Option<(u32, u32)> {
        self.after.0.vscale_range(self.after.1)
    }

    /// `needed` are blocks of the function after.
    fn whole(&self, method: &Method, needed: &[BlockId]) -> Evidence {
        match outline_functions(self.before, self.after, needed.to_vec()) {
            Ok(obligation) => method.judge(
                &obligation,
                self.range(),
                Precondition { is_wild: true, keeps_apart: false, needed, may_be_dead: true },
            ),
            Err(why) => why.into(),
        }
    }

    fn region(&self, method: &Method, source: &Loop<'m>, region: &Region) -> Evidence {
        confirmed(method, source, |method, entry| self.region_from(method, source, region, entry))
    }

    fn region_from(&self, method: &Method, source: &Loop<'m>, region: &Region, entry: Entry) -> Evidence {
        let obligation = match outline_region(source, &self.pairing, region, entry) {
            Ok(obligation) => obligation,
            Err(why) => return why.into(),
        };
        let needed = obligation.subject.bodies.get(..1).unwrap_or_default();
        method.judge(
            &obligation,
            self.range(),
            Precondition { is_wild: true, keeps_apart: false, needed, may_be_dead: true },
        )
    }

    /// The loops of the function after that work on vectors or are marked as vectorized, remainders aside.
    fn vector_loops(&self) -> Vec<BlockId> {
        let (function, loops) = (self.after.1, Loops::new(self.after.1));
        let has_vectors = |block: u32| {
            function[BlockId(block)]
                .insts
                .iter()
                .any(|&id| function[id].operands.iter().any(|it| it.ty.length().is_some()))
        };
        let is_vector = |&cycle: &u32| {
            loops
                .cycles
                .members(cycle)
                .iter()
                .any(|&block| loops.cycles.innermost(block) == Some(cycle) && has_vectors(block))
        };
        loops.cycles.ids().filter(is_vector).map(|cycle| BlockId(loops.cycles.header(cycle))).collect()
    }

    fn changed(&self) -> Vec<(&Loop<'m>, Result<Region, Skip>)> {
        self.loops
            .iter()
            .filter(|source| self.is_changed(source))
            .map(|source| (source, self.pairing.region(source)))
            .collect()
    }

    /// Whether all code outside the changed loops is what it was.
    pub fn is_rest_unchanged(&self) -> bool {
        let changed = self.changed();
        let regions: Option<Vec<_>> =
            changed.iter().map(|(source, region)| Some((*source, region.as_ref().ok()?))).collect();
        regions.is_some_and(|regions| self.pairing.is_rest_unchanged(&regions))
    }

    /// The obligation of one loop. Where it cannot be run apart from its function, the whole function may still reach it.
    pub fn judge_loop(&self, method: &Method, source: &Loop<'m>) -> Evidence {
        let _span =
            tracing::info_span!("compare", function = source.function_name(), header = source.header()).entered();
        let (region, method) = (self.pairing.region(source), &method.timed());
        let apart = region.as_ref().map_or_else(|why| why.clone().into(), |region| self.region(method, source, region));
        if !apart.is_unchecked() {
            return apart;
        }
        let needed = region.map_or_else(|_| self.vector_loops(), |region| region.bodies.into_iter().take(1).collect());
        let is_alone = self.loops.iter().filter(|other| self.is_changed(other)).count() == 1;
        let prover = method.prover.clone().filter(|_| self.loops.len() == 1);
        match (self.whole(&Method { prover, ..method.clone() }, &needed), &apart) {
            (different @ Evidence::Counterexample(_), Evidence::Suspect(_)) => different,
            (different @ Evidence::Counterexample(_), _) if is_alone => different,
            (same @ Evidence::Agreement(_), Evidence::None(_)) if !needed.is_empty() => same,
            _ => apart,
        }
    }

    /// The obligation of the code between the loops, where it is not what it was. It is tested with them.
    pub fn judge_rest(&self, method: &Method) -> Evidence {
        let mut evidence = self.whole(&Method { prover: None, ..method.clone() }, &[]);
        if let Evidence::Agreement(agreement) = &mut evidence {
            agreement.proof = method.prover.as_ref().map(|_| Err(Unproved::OtherCode));
        }
        evidence.assuming([Assumption::OtherCodeTested])
    }

    pub fn judge(&self, method: &Method) -> LoopOutcome {
        let _span = tracing::info_span!("compare", function = self.before.1.name()).entered();
        let changed = self.changed();
        if changed.is_empty() || method.visibility != crate::interpret::Visibility::All {
            let bodies = changed.iter().map(|(_, region)| region.as_ref().ok()?.bodies.first().copied());
            let needed =
                bodies.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()).unwrap_or_else(|| self.vector_loops());
            return LoopOutcome {
                evidence: self.whole(method, &needed),
                changed: changed.len().max(needed.len()),
                is_by_loops: false,
            };
        }
        // Only the whole function can be called on a CPU, so its counterexample is the one to give.
        let brief = self.whole(&Method { prover: None, steps: method.steps / 8, ..method.clone() }, &[]);
        let outcome = |evidence, is_by_loops| LoopOutcome { evidence, changed: changed.len(), is_by_loops };
        if brief.is_different() || matches!(brief, Evidence::None(Skip::UnknownPromise(_))) {
            return outcome(brief, false);
        }
        let rest = std::iter::once_with(|| {
            if !self.is_rest_unchanged() {
                return self.judge_rest(method);
            }
            let proof = method.prover.as_ref().map(|_| Ok(Proof::EveryTripCount { greatest: 0 }));
            Evidence::Agreement(Agreement { proof, ..Agreement::default() })
        });
        let loops = changed.iter().map(|(source, _)| self.judge_loop(method, source));
        outcome(Evidence::weakest(loops.chain(rest)), !brief.is_same())
    }
}

/// Compares the function `name` of scalar IR with its namesake in vectorized IR.
///
/// It is run as a whole, and each loop that has changed is run apart from it too. Calls are not looked into: both
/// must make the same ones.
pub fn compare_functions(before: &Module, after: &Module, name: &str) -> Verdict {
    compare_by(&Method::default(), before, after, name)
}

/// As [`compare_functions`], and then tries a proof: of each changed loop, with the code between them shown unchanged.
pub fn prove_functions(before: &Module, after: &Module, name: &str, prover: crate::prove::Prover) -> Verdict {
    compare_by(&Method { prover: Some(prover), ..Method::default() }, before, after, name)
}

fn compare_by(method: &Method, before: &Module, after: &Module, name: &str) -> Verdict {
    let valid = |module: &'_ Module| module.function(name).is_some_and(|function| module.check(function).is_valid());
    match before.function(name).zip(after.function(name)).filter(|_| valid(before) && valid(after)) {
        Some((old, new)) => FunctionPair::new((before, old), (after, new)).judge(method).evidence.into(),
        None => Verdict::Skipped(format!("both modules must have a valid function `{name}`")),
    }
}

/// The first function of `before` that differs from its namesake in `after`.
pub(crate) fn first_difference(
    before: &str,
    after: &str,
    method: &Method,
) -> Option<(String, Box<crate::interpret::Finding>)> {
    let (before, after): (Module, Module) = (before.parse().ok()?, after.parse().ok()?);
    before.functions().find_map(|old| {
        let new = after.function(old.name()).filter(|new| after.check(new).is_valid())?;
        let pair = FunctionPair::new((&before, old), (&after, new));
        match pair.loops.iter().any(|source| pair.is_changed(source)).then(|| pair.judge(method).evidence)? {
            Evidence::Counterexample(finding) => Some((old.name().to_owned(), finding)),
            _ => None,
        }
    })
}
