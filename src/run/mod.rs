//! Runs plans beside their scalar loops, to check meaning as well as form.
//!
//! This is testing, not proof. It tries seeded inputs with trip counts around the edges, and leaves out those on which
//! the scalar loop is undefined or that break one of the plan's [assumptions](crate::Plan::assumptions).

mod compare;
mod data;
mod inputs;
mod intrinsics;
mod memory;
mod operations;
mod plan;
mod scalar;
mod setup;
mod value;

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::inputs::{Input, Inputs};
use self::plan::Program;
use self::setup::Setup;
pub use self::value::Stop;
use self::value::Val;
use crate::build::{Binder, Binding, Loop, Options};
use crate::ir::Module;
use crate::plan::Plan;
use crate::text::{Names, Printed, Site};
use crate::transform::Pipeline;
use crate::verify::verify;

/// With fewer usable inputs than this, a loop is skipped.
const FEWEST_INPUTS: usize = 8;

type Prepared<'a> = Rc<(Setup<'a>, Inputs<'a>)>;

/// How a plan compared with its loop. `Display` words it for a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub enum Verdict {
    /// No input told them apart.
    #[non_exhaustive]
    Equivalent {
        /// How many inputs were compared.
        inputs: usize,
        /// How many more were tried and did not count.
        discarded: usize,
    },
    /// An input told them apart.
    Different(Counterexample),
    /// They could not be compared, for this reason.
    Skipped(String),
}

/// The input with the fewest iterations on which a plan and its loop differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// How often the scalar loop ran.
    pub trip_count: u64,
    /// Each input with its value, and then the first values that were read from memory.
    pub inputs: Vec<String>,
    /// The first address or live-out that differs, or the undefined behaviour.
    pub difference: String,
    /// The text of the recipe that produced it, unless the plan left it out.
    pub recipe: Option<String>,
    /// That recipe's lane.
    pub lane: Option<usize>,
}

/// Compares plans with one loop. The loop's inputs are found once for each width.
///
/// ```
/// use vplanck::build::{Options, loops};
/// use vplanck::run::{Comparer, Verdict};
///
/// let module: vplanck::ir::Module = "define i32 @sum(ptr %a, i64 %n) {
/// entry:
///   br label %loop
/// loop:
///   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
///   %s = phi i32 [ 0, %entry ], [ %t, %loop ]
///   %p = getelementptr i32, ptr %a, i64 %i
///   %x = load i32, ptr %p
///   %t = add i32 %s, %x
///   %next = add i64 %i, 1
///   %done = icmp eq i64 %next, %n
///   br i1 %done, label %exit, label %loop
/// exit:
///   ret i32 %t
/// }".parse()?;
/// let source = &loops(&module, module.function("sum").unwrap())?[0];
/// let plan = source.plan(&Options::new().uf(2).fold_tail(true))?.plan;
/// assert!(matches!(Comparer::new(source).compare(&plan), Verdict::Equivalent { .. }));
/// vplanck::assert_equivalent!(source, plan);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Comparer<'a> {
    source: &'a Loop<'a>,
    seed: u64,
    /// By width, by whether the plan was read, and by the number of its assumptions.
    known: RefCell<FxHashMap<(u64, bool, usize), Prepared<'a>>>,
}

impl<'a> Comparer<'a> {
    /// For plans of `source`.
    pub fn new(source: &'a Loop<'a>) -> Self {
        Comparer { source, seed: 0, known: RefCell::default() }
    }

    /// Draws other inputs.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Comparer { seed, known: RefCell::default(), ..self }
    }

    /// Compares a plan that was built from the loop, or read from a dump of it.
    pub fn compare(&self, plan: &Plan) -> Verdict {
        if plan.scalar_loop.is_some() {
            return self.compare_bound(plan, None);
        }
        let (binder, mut plan) = (Binder::new(self.source.module), plan.clone());
        match binder.bind(&mut plan, Some(self.source.function_name())) {
            Ok(binding) if binding.source.header_block() == self.source.header_block() => {
                self.compare_bound(&plan, Some(&binding))
            }
            Ok(_) => Verdict::Skipped("the plan is of another loop of the function".into()),
            Err(why) => Verdict::Skipped(why),
        }
    }

    pub(crate) fn compare_bound(&self, plan: &Plan, binding: Option<&Binding>) -> Verdict {
        let _span = tracing::info_span!("compare", function = self.source.function_name()).entered();
        if let Some(fault) = verify(plan).errors().next() {
            return Verdict::Skipped(format!("the plan is invalid: {}", fault.message()));
        }
        let program = match Program::new(plan, self.source, binding) {
            Ok(program) => program,
            Err(why) => return Verdict::Skipped(why.to_string()),
        };
        let width = program.width() as u64;
        let prepared = self
            .known
            .borrow_mut()
            .entry((width, binding.is_some(), plan.assumptions.len()))
            .or_insert_with(|| {
                // A dump does not record what LLVM will check at run time. Our plan for the loop stands in for that.
                let ours = binding.and_then(|_| self.source.plan(&Options::new().vf(1)).ok());
                let setup = Setup::new(self.source, binding.is_some());
                let inputs = inputs::find(
                    &setup,
                    ours.as_ref().map_or(plan, |built| &built.plan).assumptions(),
                    width,
                    self.seed,
                );
                Rc::new((setup, inputs))
            })
            .clone();
        let (setup, Inputs { usable, discarded, obstacle }) = &*prepared;
        for input in usable {
            match compare::run(&program, setup, input) {
                Ok(None) => {}
                Ok(Some(difference)) => return Verdict::Different(counterexample(plan, setup, input, difference)),
                Err(why) => return Verdict::Skipped(why.to_string()),
            }
        }
        let trips = || usable.iter().map(|input| input.expected.machine.iteration);
        let why = obstacle.as_ref().map_or_else(String::new, |obstacle| format!(": {obstacle}"));
        if usable.len() < FEWEST_INPUTS {
            Verdict::Skipped(format!("only {} usable input(s) were found{why}", usable.len()))
        } else if trips().max() < Some(width) && !setup.knobs.is_empty() {
            Verdict::Skipped(format!("no input was found on which the loop runs VF × UF = {width} times{why}"))
        } else {
            Verdict::Equivalent { inputs: usable.len(), discarded: *discarded }
        }
    }
}

impl<'a> Pipeline<'a> {
    /// Also fails a pass after which the plan differs from `source`, or can no longer be compared with it.
    pub fn equivalent_to(self, source: &'a Loop<'a>) -> Self {
        let comparer = Comparer::new(source);
        self.observe(move |_, plan| match comparer.compare(plan) {
            Verdict::Equivalent { .. } => Ok(()),
            verdict => Err(verdict.to_string()),
        })
    }
}

fn counterexample(plan: &Plan, setup: &Setup, input: &Input, difference: compare::Difference) -> Counterexample {
    const MOST_LOADS: usize = 24;
    let expected = &input.expected.machine;
    let leaves = setup.leaves().filter_map(|(leaf, ty)| match (&input.frame.values[&leaf], setup.name(leaf)) {
        (Val::Int(address), name) if ty.is_ptr() => {
            Some(expected.memory.describe(*address as u64)).filter(|it| *it != name).map(|it| format!("{name} = {it}"))
        }
        (value, name) => Some(format!("{name} = {value}")),
    });
    let mut seeded: Vec<_> = expected.seeded.iter().take(MOST_LOADS).collect();
    seeded.sort_by_key(|(address, _)| *address);
    let arrays = seeded.chunk_by(|a, b| a.0 >> 32 == b.0 >> 32).map(|array| {
        let values: Vec<_> = array.iter().map(|(_, value)| value.to_string()).collect();
        let more = if expected.seeded.len() > MOST_LOADS { ", ..." } else { "" };
        format!("read from {} on: {}{more}", expected.memory.describe(array[0].0), values.join(", "))
    });
    let recipe = difference.place.and_then(|(recipe, _)| {
        let printed = Printed::new(plan, &Names::new(plan));
        let (_, span) = printed.sites.iter().find(|(site, _)| *site == Site::Recipe(recipe))?;
        printed.text[span.range()].lines().next().map(str::to_owned)
    });
    let lane = difference.place.and_then(|place| place.1);
    Counterexample {
        trip_count: expected.iteration,
        inputs: leaves.chain(arrays).collect(),
        difference: difference.what,
        recipe,
        lane,
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Equivalent { inputs, .. } => write!(f, "equivalent on {inputs} inputs"),
            Verdict::Skipped(reason) => write!(f, "skipped: {reason}"),
            Verdict::Different(example) => {
                write!(f, "different: {}\n  trip count: {}", example.difference, example.trip_count)?;
                example.inputs.iter().try_for_each(|input| write!(f, "\n  input: {input}"))?;
                let lane = example.lane.map_or_else(String::new, |lane| format!("lane {lane} of "));
                example.recipe.iter().try_for_each(|recipe| write!(f, "\n  produced by {lane}`{recipe}`"))
            }
        }
    }
}

/// Interprets `function`, which takes and gives integers, for at most `steps` instructions.
///
/// The result is `None` if it is poison or there is none. Calls may go to the module's functions, the lane-wise and
/// memory intrinsics, `malloc` and `free`.
pub fn interpret(module: &Module, function: &str, arguments: &[i128], steps: u64) -> Result<Option<i128>, Stop> {
    let function = module.function(function).filter(|function| function.parameters.len() == arguments.len());
    let Some(function) = function.filter(|_| module.functions().all(|function| module.check(function).is_valid()))
    else {
        return value::unsupported("a missing function, a wrong number of arguments or an invalid module");
    };
    let result =
        scalar::Machine::new(module, steps).call(function, arguments.iter().copied().map(Val::Int).collect())?;
    Ok(if let Some(Val::Int(number)) = result { Some(number) } else { None })
}
