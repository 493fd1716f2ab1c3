//! Runs an obligation's two sides on one input after another.

use super::class::Class;
use super::compare::{Comparison, Difference, worse};
use super::contract::keeps_attributes;
use super::doubts::Scrutiny;
use super::execute::Opaque;
use super::inputs::Input;
use super::machine::{LastEvent, Machine, Step};
use super::marks::{FROM_UNDEF, MADE_UP, POISON};
use super::memory::{Placement, Span};
use super::numbers::Value;
use super::pair::Pair;
use super::reproducer::{Reproducer, Runs};
use super::space::Birth;
use super::stop::Halt;
use crate::obligation::Doubt;
use crate::semantics::{Scalar, Trap};

/// In steps of the source.
const SHORT_RUN: u64 = 20_000;

/// Which differences count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Visibility {
    All,
    /// Those that a CPU shows, with memory on both sides of each object.
    Values,
    /// Those that a CPU shows, where an object may end with its page.
    Faults,
}

/// What one input has shown.
pub(super) enum TestResult {
    /// The source has stopped, so the input says nothing.
    Discarded(Halt),
    /// They differ where the source's behaviour is open or undefined after all.
    Inconclusive,
    /// They differ, which says nothing until these arguments are made small.
    TooLarge(Vec<usize>),
    /// The target has come to something that is not run.
    Unsupported(u32),
    Same,
    Different(Divergence),
}

pub(super) struct Divergence {
    /// `None` if there is only the doubt, which is about `undef`.
    pub difference: Option<Difference>,
    pub class: Class,
    /// The turn of the event at which both runs have ended.
    pub seen_by: Option<usize>,
    pub doubt: Option<Doubt>,
}

/// How large the objects are whose size only the source's run shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bounds {
    /// The target may access what the source does.
    Accessed,
    /// And this object has just that span for both, so that an `inbounds` address beyond it is poison.
    Fixed(Birth, Span),
    /// The target may access all that the source has in bounds.
    Computed,
    /// The target may access anything near.
    Any,
}

/// One pair of runs.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    input: &'a Input,
    limit: u64,
    bounds: Bounds,
    last_event: LastEvent,
    /// Varies what the source chooses for `undef` and `freeze`.
    choices: u64,
}

pub(super) struct Trial<'t> {
    pub pair: &'t Pair<'t>,
    pub source: Machine<'t>,
    pub target: Machine<'t>,
    /// Of the last run.
    pub arguments: Vec<Value>,
    /// Of all runs so far.
    pub steps: u64,
    /// Of the last run of the source.
    pub last_steps: u64,
    /// The seed of its data.
    first_long_run: Option<u64>,
    visibility: Visibility,
    /// The last difference's input, where a CPU can show it.
    pub reproducer: Option<Reproducer>,
}

impl<'t> Trial<'t> {
    pub fn new(pair: &'t Pair<'t>, visibility: Visibility) -> Self {
        let [source, target] = pair.sites.each_ref().map(|sites| Machine::new(&pair.globals, &pair.constants, sites));
        let (arguments, reproducer) = (Vec::new(), None);
        Trial { pair, source, target, arguments, steps: 0, last_steps: 0, first_long_run: None, visibility, reproducer }
    }

    pub fn run(&mut self, input: &Input, limit: u64) -> TestResult {
        let last_event = input.last_event.map_or(LastEvent::None, LastEvent::From);
        let mut attempt = Attempt { input, limit, bounds: Bounds::Accessed, last_event, choices: 0 };
        let mut result = self.attempt(attempt);
        if let Some(fixed) = self.merely_in_bounds(&result) {
            // The source shows those bytes to be there only if it is undefined without them.
            result = self.attempt(Attempt { bounds: fixed, ..attempt });
            let is_elsewhere = self.merely_in_bounds(&result).is_some();
            if !matches!(result, TestResult::Different(_)) || is_elsewhere {
                attempt.bounds = Bounds::Computed;
                result = self.attempt(attempt);
            }
        }
        if !matches!(result, TestResult::Same) || self.visibility != Visibility::All {
            return result;
        }
        // A digest only says at which events to look closely.
        let unlike = Comparison::new(self.pair.source, &mut self.source, &mut self.target).unlike_digests();
        let Some(&first) = unlike.first() else { return result };
        for turn in [first, unlike[(input.data.seed >> 8) as usize % unlike.len()]] {
            let closely = Attempt { bounds: Bounds::Any, last_event: LastEvent::Exactly(turn), ..attempt };
            if let different @ TestResult::Different(_) = self.attempt(closely) {
                return different;
            }
        }
        self.attempt(attempt)
    }

    /// If the target has accessed bytes that the source only has in bounds: their object, without them.
    fn merely_in_bounds(&self, result: &TestResult) -> Option<Bounds> {
        let TestResult::Different(Divergence { difference: Some(difference), .. }) = result else { return None };
        let &Difference::Halt(Halt::OutOfBounds { address, bytes }) = difference else { return None };
        let object = self.source.numbers.memory.object_at(address)?;
        let (span, is_loose) = (Span::at(address, bytes), object.in_bounds != object.accessible);
        (is_loose && object.in_bounds.holds(span)).then_some(Bounds::Fixed(object.birth, object.accessible))
    }

    /// No results if the run has ended where it was to.
    fn run_source(
        &mut self,
        Attempt { input, limit, bounds, last_event, choices }: Attempt,
    ) -> Result<Option<Vec<Value>>, Halt> {
        let fixed = if let Bounds::Fixed(birth, span) = bounds { Some((birth, span)) } else { None };
        let placement = Placement { low: input.low, fixed, null_is_valid: self.pair.source.null_is_valid };
        self.arguments = self.pair.start(&mut self.source, input, placement, limit)?;
        self.source.last_event = last_event;
        self.source.numbers.restart(input.data.seed.wrapping_add(choices));
        let results = self.source.run(self.pair.source, &self.arguments, &Opaque);
        self.last_steps = limit - self.source.steps_left;
        self.steps += self.last_steps;
        match results {
            Err(Halt::Cut) => Ok(None),
            results => results.map(Some),
        }
    }

    /// The turn of the event at which the source's run has been ended.
    fn last_turn(&self) -> Option<usize> {
        let turn = self.source.record.events.len().checked_sub(1)?;
        (self.source.stopped_at == Ok(self.source.record.events[turn].op)).then_some(turn)
    }

    fn run_target(&mut self, attempt: Attempt, last_turn: Option<usize>) -> Result<Vec<Value>, Halt> {
        // Vector code also works on lanes that are off, and on masks, but not without bound.
        let allowance =
            64 * self.last_steps + 8 * (self.pair.target.ops.len() as u64 + 1000) * self.pair.constants.width.min(64);
        self.target.start_as(&self.source, allowance);
        self.target.skipping = attempt.input.late_start.as_ref().map(|it| (it.vector.clone(), it.iteration));
        self.target.last_event = last_turn.map_or(LastEvent::None, LastEvent::Exactly);
        let memory = &mut self.target.numbers.memory;
        if self.visibility == Visibility::Values || attempt.bounds == Bounds::Any {
            memory.let_all_grow();
        } else if attempt.bounds == Bounds::Computed {
            memory.objects.iter_mut().for_each(|object| object.accessible = object.in_bounds);
        }
        // Without overlap, every run breaks the same promises.
        let checks_promises = self.pair.target_promises.are_any
            && !self.pair.obligation.is_plan
            && self.visibility == Visibility::All
            && (attempt.input.shares_an_object()
                || self.last_steps < SHORT_RUN
                || self.first_long_run.is_none_or(|seed| seed == attempt.input.data.seed));
        if self.last_steps >= SHORT_RUN {
            self.first_long_run.get_or_insert(attempt.input.data.seed);
        }
        self.target.trace = checks_promises.then(Vec::new);
        let found = self.target.run(self.pair.target, &self.arguments, &Opaque);
        self.steps +=
            allowance - self.target.steps_left + 2 * (self.source.first_reads.len() + self.source.stores.len()) as u64;
        found
    }

    fn attempt(&mut self, attempt: Attempt) -> TestResult {
        // Setting up counts as work too.
        self.steps += (self.pair.source.registers + self.pair.target.registers) as u64 / 8 + 100;
        let wanted = match self.run_source(attempt) {
            Ok(wanted) => wanted,
            Err(halt) => return TestResult::Discarded(halt),
        };
        let seen_by = if wanted.is_none() { self.last_turn() } else { None };
        let found = self.run_target(attempt, seen_by);
        let is_cut_in_loop = wanted.is_none() && seen_by.is_none();
        let is_undefined = !matches!(found, Ok(_) | Err(Halt::Cut));
        let has_steps_left = self.target.steps_left > self.pair.target.ops.len() as u64;
        let mut comparison = Comparison::new(self.pair.source, &mut self.source, &mut self.target);
        let of_events = comparison.events(is_undefined);
        let of_end = match (&wanted, &found) {
            (_, Err(Halt::Unsupported(obstacle))) => return TestResult::Unsupported(*obstacle),
            (_, Err(Halt::Limit)) if has_steps_left => return TestResult::Inconclusive,
            // The source has not yet shown how large its objects are, or the two have not done the same iterations.
            (_, Ok(_) | Err(Halt::OutOfBounds { .. } | Halt::Trap(Trap::PoisonAddress))) if is_cut_in_loop => {
                return TestResult::Inconclusive;
            }
            _ if matches!(of_events, Some(Difference::Event { .. })) => Ok(None),
            (Some(wanted), Ok(found)) => comparison.at_return(wanted, found),
            (None, Err(Halt::Cut)) if is_cut_in_loop => comparison.at_return(&[], &[]),
            (None, Err(Halt::Cut)) if of_events.is_none() => comparison.at_event(),
            (_, Ok(_) | Err(Halt::Cut)) if of_events.is_some() => Ok(None),
            (_, Ok(_) | Err(Halt::Cut)) => return TestResult::Inconclusive,
            (_, Err(halt)) => Ok(Some(Difference::Halt(*halt))),
        };
        let Ok(of_end) = of_end else { return TestResult::Inconclusive };
        let mut difference = worse(of_events, of_end);
        if difference.is_none() && self.visibility == Visibility::All {
            difference = self.broken_promise(attempt).or(self.target.unmatched_call.map(|op| Difference::Call { op }));
        }
        let decides_by_undef = self.target.numbers.course.from_undef != 0 && self.visibility == Visibility::All;
        if difference.is_none() && (!decides_by_undef || self.source.numbers.course.depends_on_choice) {
            if let (Some(wanted), Ok(found)) = (&wanted, &found)
                && self.is_beyond_choices(attempt, wanted, found)
            {
                let doubt = Some(Doubt::Choices);
                return TestResult::Different(Divergence { difference: None, class: Class::Value, seen_by, doubt });
            }
            return TestResult::Same;
        }
        if self.source.numbers.course.depends_on_choice || self.source_trace(attempt).is_none() {
            return TestResult::Inconclusive;
        }
        let too_large = self.pair.too_large_for_nest(attempt.input, &self.arguments);
        if !too_large.is_empty() {
            return TestResult::TooLarge(too_large);
        }
        if self.visibility != Visibility::All && !self.shows_on_cpu(attempt.input, wanted.as_deref(), &found) {
            return TestResult::Same;
        }
        TestResult::Different(self.divergence(attempt.input, difference, seen_by))
    }

    /// Where the source computes a result or an argument from `undef`, any value has passed. This tries other choices,
    /// and tells whether the target has a bit that the source has with none of them.
    fn is_beyond_choices(&mut self, attempt: Attempt, wanted: &[Value], found: &[Value]) -> bool {
        const CHOICES: u64 = 64;
        const LONGEST_RUN: u64 = 256;
        if self.last_steps > LONGEST_RUN
            || self.visibility != Visibility::All
            || self.source.numbers.course.depends_on_choice
        {
            return false;
        }
        let first = Comparison::outputs(self.pair.source, &self.source, wanted);
        let is_computed = |(ty, value): &(Scalar, Value)| {
            !ty.is_pointer() && value.marks & (FROM_UNDEF | POISON | MADE_UP) == FROM_UNDEF
        };
        if !first.iter().any(is_computed) {
            return false;
        }
        let found = Comparison::outputs(self.pair.target, &self.target, found);
        let unmatched = |(own, other): (&(Scalar, Value), &(Scalar, Value))| {
            if is_computed(own) { own.1.bits ^ other.1.bits } else { 0 }
        };
        let mut left: Vec<u128> = first.iter().zip(&found).map(unmatched).collect();
        for choices in 1..=CHOICES {
            if left.iter().all(|&bits| bits == 0) {
                return false;
            }
            let Ok(Some(results)) = self.run_source(Attempt { choices, ..attempt }) else { return false };
            let outputs = Comparison::outputs(self.pair.source, &self.source, &results);
            left.iter_mut().zip(outputs.iter().zip(&found)).for_each(|(bits, both)| *bits &= unmatched(both));
        }
        left.iter().any(|&bits| bits != 0) && self.source_trace(attempt).is_some()
    }

    fn divergence(&self, input: &Input, difference: Option<Difference>, seen_by: Option<usize>) -> Divergence {
        let scrutiny = Scrutiny { pair: self.pair, source: &self.source, target: &self.target };
        let doubt = difference.map_or(Some(Doubt::Undef), |difference| scrutiny.doubt(difference, seen_by));
        let course = self.target.numbers.course;
        let class = match difference.map_or(Class::Undefined, Difference::class) {
            Class::Value if course.frozen != 0 || course.from_undef != 0 => Class::Poison,
            class => class,
        };
        Divergence { difference, class, seen_by, doubt: doubt.or_else(|| self.pair.doubt(input)) }
    }

    /// If it does, it leaves the reproducer.
    fn shows_on_cpu(&mut self, input: &Input, wanted: Option<&[Value]>, found: &Result<Vec<Value>, Halt>) -> bool {
        let (Some(wanted), None) = (wanted, input.low) else { return false };
        let (memory, mut overrun) = (&self.target.numbers.memory, None);
        let found = match found {
            Ok(found) => Some(&found[..]),
            Err(Halt::Trap(Trap::DivisionByZero)) => None,
            Err(Halt::OutOfBounds { address, bytes }) => {
                let is_just_past = |end: u64| address.wrapping_add(*bytes).wrapping_sub(end.wrapping_add(1)) < 4096;
                if !memory.object_at(*address).is_some_and(|it| is_just_past(it.in_bounds.high)) {
                    return false;
                }
                overrun = Some(memory.number_at(*address));
                None
            }
            Err(_) => return false,
        };
        let (source, target, arguments) = (&mut self.source, &mut self.target, &self.arguments);
        self.reproducer = Runs { pair: self.pair, source, target, arguments, wanted, found, overrun }.reproducer();
        self.reproducer.is_some()
    }

    /// Runs the source again. `None` if it breaks a promise of its metadata or its attributes, which makes it undefined.
    fn source_trace(&mut self, attempt: Attempt) -> Option<Vec<Step>> {
        self.source.trace = Some(Vec::new());
        let ran = self.run_source(attempt);
        let trace = self.source.trace.take().unwrap_or_default();
        self.steps += 4 * trace.len() as u64;
        let results = ran.ok()?;
        (keeps_attributes(self.pair, attempt.input, &self.source, &trace, results.as_deref())
            && self.pair.source_promises.first_broken(&self.pair.flows[0], &trace).is_none())
        .then_some(trace)
    }

    /// Whether the source returns on this input, with nothing undefined and no choice that decides.
    #[cfg(test)]
    pub fn is_source_defined(&mut self, input: &Input, limit: u64) -> bool {
        let attempt = Attempt { input, limit, bounds: Bounds::Accessed, last_event: LastEvent::None, choices: 0 };
        self.source_trace(attempt).is_some() && !self.source.numbers.course.depends_on_choice
    }

    /// Lanes that the target loads only because it safely can do not count.
    fn broken_promise(&mut self, attempt: Attempt) -> Option<Difference> {
        let (promises, flow, trace) = (&self.pair.target_promises, &self.pair.flows[1], self.target.trace.take()?);
        promises.first_broken(flow, &trace)?;
        let source_trace = self.source_trace(attempt)?;
        let trace = promises.without_added_loads(trace, &self.pair.obligation.source, &source_trace);
        promises.first_broken(flow, &trace).map(|(op, broken)| Difference::Promise { op, broken })
    }

    /// How often the source's loop has run, or in a whole function the loop that has run most.
    pub fn trips(&self) -> u64 {
        let bodies = self.pair.obligation.source.bodies.iter();
        bodies.filter_map(|&body| self.source.counts.get(body as usize)).copied().max().unwrap_or(0)
    }
}
