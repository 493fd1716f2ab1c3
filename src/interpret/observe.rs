//! Runs the source alone and shows what it does, so that a test can hold the prover's facts against it.

use std::cell::RefCell;

use super::data::Distribution;
use super::execute::Host;
use super::generate::Generator;
use super::machine::{Machine, Step};
use super::marks::{OPEN, POISON};
use super::memory::Placement;
use super::numbers::Value;
use super::pair::Pair;
use super::trial::Trial;

/// In steps.
const LONGEST_RUN: u64 = 100_000;

pub(crate) enum Observation<'o> {
    /// A block begins, and its phis have their values. A register is `None` if it is poison or its value is open.
    Block { block: u32, registers: &'o [Option<u128>] },
    /// The op at `op` touches a scalar of the object with this number.
    Access { op: usize, address: u64, bytes: usize, object: usize, writes: bool },
}

struct Observer<F> {
    observe: RefCell<F>,
    /// How much of the trace has been shown.
    shown: std::cell::Cell<usize>,
}

impl<F: FnMut(Observation)> Observer<F> {
    fn show_accesses(&self, machine: &Machine) {
        let trace = machine.trace.as_deref().unwrap_or_default();
        for step in &trace[self.shown.replace(trace.len())..] {
            if let &Step::Access { at, writes } = step {
                let (op, object) = (at.op as usize, machine.numbers.memory.number_at(at.address));
                self.observe.borrow_mut()(Observation::Access {
                    op,
                    address: at.address,
                    bytes: at.ty.bytes(),
                    object,
                    writes,
                });
            }
        }
    }
}

impl<F: FnMut(Observation)> Host for Observer<F> {
    fn enter(&self, machine: &mut Machine, block: u32, registers: &[Value]) {
        self.show_accesses(machine);
        let registers: Vec<_> =
            registers.iter().map(|it| (it.marks & (POISON | OPEN) == 0).then_some(it.bits)).collect();
        self.observe.borrow_mut()(Observation::Block { block, registers: &registers });
    }
}

/// Draws an input from `seed`, and tells whether the source is defined on it and returns. Only then is the run shown.
pub(crate) fn observe(pair: &Pair, seed: u64, observe: impl FnMut(Observation)) -> bool {
    let mut generator = Generator::new(pair, seed);
    let mut input = generator.fresh(Distribution::ALL[seed as usize % Distribution::ALL.len()]);
    for _ in 0..seed % 4 {
        generator.steer(&mut input);
    }
    let mut trial = Trial::new(pair, super::trial::Visibility::All);
    if !trial.is_source_defined(&input, LONGEST_RUN) {
        return false;
    }
    let observer = Observer { observe: RefCell::new(observe), shown: 0.into() };
    trial.source.trace = Some(Vec::new());
    let placement = Placement { low: input.low, fixed: None, null_is_valid: pair.source.null_is_valid };
    let is_defined = pair
        .start(&mut trial.source, &input, placement, LONGEST_RUN)
        .and_then(|arguments| trial.source.run(pair.source, &arguments, &observer))
        .is_ok();
    observer.show_accesses(&trial.source);
    is_defined
}
