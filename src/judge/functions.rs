//! A function beside its vectorized form: as a whole, and loop by loop.

use super::{Judgement, Method, Terms, Verdict, confirmed};
use crate::build::{Loop, loops_of_valid};
use crate::ir::{BlockId, Function, Loops, Module};
use crate::lower::{Entry, Pairing, Region, Skip, outline_functions, outline_region};

/// Two valid functions of one name.
pub(crate) struct FunctionPair<'m> {
    before: (&'m Module, &'m Function),
    after: (&'m Module, &'m Function),
    pub loops: Vec<Loop<'m>>,
    pairing: Pairing<'m>,
}

/// The verdict on a function, and how far it reaches.
pub(crate) struct LoopOutcome {
    pub judgement: Judgement,
    /// How many loops the vectorizer has changed.
    pub changed: usize,
    /// The function could not be run as a whole, so only its changed loops were compared.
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
    fn whole(&self, method: &Method, needed: &[BlockId]) -> (Judgement, Vec<BlockId>) {
        match outline_functions(self.before, self.after, needed.to_vec()) {
            Ok(outlined) => method.judge(&outlined, self.range(), Terms { is_wild: true, keeps_apart: false, needed }),
            Err(why) => (why.into(), Vec::new()),
        }
    }

    fn region(&self, method: &Method, source: &Loop<'m>, region: &Region) -> Judgement {
        confirmed(method, source, |method, entry| self.region_from(method, source, region, entry))
    }

    fn region_from(&self, method: &Method, source: &Loop<'m>, region: &Region, entry: Entry) -> Judgement {
        let outlined = match outline_region(source, &self.pairing, region, entry) {
            Ok(outlined) => outlined,
            Err(why) => return why.into(),
        };
        let needed = outlined.subject.bodies.get(..1).unwrap_or_default();
        method.judge(&outlined, self.range(), Terms { is_wild: true, keeps_apart: false, needed }).0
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

    /// Where the loop cannot be judged apart from its function, the whole function may still reach it.
    pub fn judge_loop(&self, method: &Method, source: &Loop<'m>) -> Judgement {
        let _span =
            tracing::info_span!("compare", function = source.function_name(), header = source.header()).entered();
        let (region, method) = (self.pairing.region(source), &method.timed());
        let apart = region.as_ref().map_or_else(|why| why.clone().into(), |region| self.region(method, source, region));
        if !matches!(apart, Judgement::Skipped(_)) {
            return apart;
        }
        let needed = region.map_or_else(|_| self.vector_loops(), |region| region.bodies.into_iter().take(1).collect());
        let is_alone = self.loops.iter().filter(|other| self.is_changed(other)).count() == 1;
        let has_differed = matches!(apart, Judgement::Skipped(Skip::Context | Skip::LaterIterations));
        match self.whole(method, &needed).0 {
            same @ Judgement::Same(_) if !needed.is_empty() && !stays_open(&apart) => same,
            different @ Judgement::Different(_) if is_alone || has_differed => different,
            _ => apart,
        }
    }

    pub fn judge(&self, method: &Method) -> LoopOutcome {
        let _span = tracing::info_span!("compare", function = self.before.1.name()).entered();
        let changed: Vec<_> = self
            .loops
            .iter()
            .filter(|source| self.is_changed(source))
            .map(|source| (source, self.pairing.region(source)))
            .collect();
        let regions: Option<Vec<&Region>> = changed.iter().map(|(_, region)| region.as_ref().ok()).collect();
        let needed = match regions.filter(|regions| !regions.is_empty()) {
            Some(regions) => regions.into_iter().filter_map(|region| region.bodies.first().copied()).collect(),
            None => self.vector_loops(),
        };
        // The cases of a function's loops multiply, so with several only the loops are proved.
        let prover = method.prover.clone().filter(|_| self.loops.len() <= 1 || changed.is_empty());
        let method = &if self.loops.len() <= 1 { method.timed() } else { method.clone() };
        // Each changed loop gets a budget of its own below, so the whole function first gets a part of one.
        let is_enough = changed.is_empty() || method.sight != crate::run::Sight::All;
        let steps = if is_enough { method.steps } else { method.steps / 4 };
        let (mut whole, mut reached) = self.whole(&Method { prover: prover.clone(), steps, ..method.clone() }, &needed);
        if !is_enough && matches!(whole, Judgement::Skipped(_)) {
            (whole, reached) = self.whole(&Method { prover, ..method.clone() }, &needed);
        }
        let outcome =
            |judgement, is_by_loops| LoopOutcome { judgement, changed: changed.len().max(needed.len()), is_by_loops };
        // Only the whole function can be called on a CPU.
        if whole.is_different() || whole.is_proved() || is_enough {
            return outcome(whole, false);
        }
        // On its own a loop meets many more inputs than its function lets through.
        let mut parts = Vec::new();
        for (source, region) in &changed {
            let is_reached = whole.is_same()
                || region.as_ref().is_ok_and(|it| it.bodies.first().is_some_and(|body| reached.contains(body)));
            match region.as_ref().map_or_else(|why| why.clone().into(), |region| self.region(method, source, region)) {
                open if stays_open(&open) => parts.push(open),
                Judgement::Skipped(_) if is_reached => {}
                Judgement::Skipped(Skip::NotReached) => {
                    parts.push(Judgement::Skipped(Skip::Unsupported(Skip::NotReached.to_string())))
                }
                judgement => parts.push(judgement),
            }
        }
        if parts.iter().any(stays_open) {
            let thorough = self.whole(&Method { prover: None, ..method.clone() }, &needed).0;
            if thorough.is_different() {
                return outcome(thorough, false);
            }
        }
        if parts.len() == changed.len() && parts.iter().all(Judgement::is_proved) {
            return outcome(Judgement::of_all(parts), true);
        }
        let is_by_loops = !whole.is_same();
        outcome(Judgement::of_all(parts.into_iter().chain(Some(whole).filter(Judgement::is_same))), is_by_loops)
    }
}

/// Runs of a whole nest seldom overlap in just the way that matters, so their agreeing does not clear it.
fn stays_open(apart: &Judgement) -> bool {
    matches!(apart, Judgement::Skipped(Skip::LaterIterations))
}

/// Compares the function `name` of scalar IR with its namesake in vectorized IR.
///
/// It is run as a whole, and each loop that has changed is run apart from it too. Calls are not looked into: both
/// must make the same ones.
pub fn compare_functions(before: &Module, after: &Module, name: &str) -> Verdict {
    compare_by(&Method::default(), before, after, name)
}

/// As [`compare_functions`], and then tries a proof: of the function if it has one loop, and else of each changed loop.
pub fn prove_functions(before: &Module, after: &Module, name: &str, prover: crate::prove::Prover) -> Verdict {
    compare_by(&Method { prover: Some(prover), ..Method::default() }, before, after, name)
}

fn compare_by(method: &Method, before: &Module, after: &Module, name: &str) -> Verdict {
    let valid = |module: &'_ Module| module.function(name).is_some_and(|function| module.check(function).is_valid());
    match before.function(name).zip(after.function(name)).filter(|_| valid(before) && valid(after)) {
        Some((old, new)) => FunctionPair::new((before, old), (after, new)).judge(method).judgement.into(),
        None => Verdict::Skipped(format!("both modules must have a valid function `{name}`")),
    }
}

/// The first function of `before` that differs from its namesake in `after`.
pub(crate) fn first_difference(
    before: &str,
    after: &str,
    method: &Method,
) -> Option<(String, Box<crate::run::Finding>)> {
    let (before, after): (Module, Module) = (before.parse().ok()?, after.parse().ok()?);
    before.functions().find_map(|old| {
        let new = after.function(old.name()).filter(|new| after.check(new).is_valid())?;
        let pair = FunctionPair::new((&before, old), (&after, new));
        match pair.loops.iter().any(|source| pair.is_changed(source)).then(|| pair.judge(method).judgement)? {
            Judgement::Different(finding) => Some((old.name().to_owned(), finding)),
            _ => None,
        }
    })
}
