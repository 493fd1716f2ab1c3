//! Shrinks a function, and the flags that it is vectorized with, for as long as it still goes wrong in the same way.
//!
//! A difference counts only on an input for which the source is defined, so the function stays well defined.
//! Starting a compiler costs more than vectorizing a small loop, so candidates go to it in groups, smallest first.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Chooser, FIRST_CHUNKS, Subject};
use crate::interpret::Visibility;
use crate::ir::references::global_name;
use crate::ir::{Flags, Function, InstId, Loops, Module, Opcode, Value, intrinsic};

const GROUP_SIZE: usize = 48;
/// A longer module first loses large parts.
const SHORT_BYTES: usize = 8000;

/// How vectorizing a loop goes wrong.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Symptom {
    Different(Visibility),
    /// A plan breaks the rule of this id.
    Invalid(&'static str),
    Crash,
}

/// A vectorizer with its flags.
pub(crate) trait Setup: Clone {
    /// Each with one flag less, or one smaller.
    fn simpler(&self, symptom: &Symptom) -> Vec<Self>;

    /// Whether it changes only loops, so that a function without one need not be tried.
    fn needs_loop(&self) -> bool {
        true
    }

    /// The position of the first of these valid modules that goes wrong in this way.
    fn first_showing(&self, modules: &[String], symptom: &Symptom) -> Option<usize>;

    fn shows(&self, ir: &str, symptom: &Symptom) -> bool {
        self.first_showing(&[ir.to_owned()], symptom).is_some()
    }
}

/// The smallest case so far.
#[derive(Clone)]
pub(crate) struct Case<S> {
    pub ir: String,
    pub setup: S,
    pub symptom: Symptom,
}

/// Every step of shrinking makes this less, so shrinking ends.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    instructions: usize,
    items: usize,
    uses_of_instructions: usize,
    uses_of_arguments: usize,
    attachments: usize,
    dead_ends: usize,
}

impl Size {
    fn of(module: &Module) -> Size {
        let mut size = Size { items: module.items.len(), ..Size::default() };
        size.attachments = bodies(module).filter(|it| it.source.slice(it.header).contains(" !")).count();
        for inst in bodies(module).flat_map(|function| function.inst_ids().map(move |id| &function[id])) {
            size.instructions += 1;
            size.dead_ends += usize::from(inst.opcode == Opcode::Unreachable);
            size.attachments += usize::from(!inst.attachments.is_empty());
            for operand in &inst.operands {
                size.uses_of_instructions += usize::from(matches!(operand.value, Value::Inst(_)));
                size.uses_of_arguments += usize::from(matches!(operand.value, Value::Argument(_)));
            }
        }
        size
    }
}

/// The functions that no reduction has taken out.
fn bodies(module: &Module) -> impl Iterator<Item = &Function> {
    module.items.iter().filter_map(|item| match *item {
        crate::ir::Item::Function(index) => Some(&module.functions[index]),
        _ => None,
    })
}

/// Drops what is computed and never used. Outside loops it always goes: a wrong value that only such code takes is no
/// miscompile. Inside, it may be what sways the cost model.
fn remove_dead_code(function: &mut Function, in_loops: bool) {
    let cycles = (!in_loops).then(|| Loops::new(function).cycles);
    let is_root = |&id: &InstId| {
        let inst = &function[id];
        let is_plain = inst.opcode.is_pure()
            || inst.opcode == Opcode::Phi
            || (inst.opcode == Opcode::Load && !inst.flags.intersects(Flags::ATOMIC | Flags::VOLATILE))
            || function.callee(inst).is_some_and(|callee| intrinsic::lanewise(callee).is_some());
        !is_plain || cycles.as_ref().is_some_and(|cycles| cycles.innermost(inst.block.0).is_some())
    };
    let live = function.with_sources(function.inst_ids().filter(is_root));
    function.blocks.iter_mut().for_each(|block| block.insts.retain(|id| live.contains(id)));
}

/// One reduction, on some of the things that it could remove.
struct Step {
    reduce: fn(&mut Module, &mut Chooser),
    chosen: Range<usize>,
    removes_dead_code_in_loops: bool,
}

impl Step {
    fn apply(&self, module: &Module) -> Module {
        let mut smaller = module.clone();
        (self.reduce)(&mut smaller, &mut Chooser { chosen: self.chosen.clone(), offered: 0 });
        super::ir_bodies::each(&mut smaller, |function| remove_dead_code(function, self.removes_dead_code_in_loops));
        smaller
    }
}

/// How hard the next step is looked for.
#[derive(Clone, Copy)]
struct Effort {
    most_chunks: usize,
    removes_dead_code_in_loops: bool,
}

/// The steps that make `module` smaller, best first, and whether any takes several things at once.
fn steps(module: &Module, Effort { most_chunks, removes_dead_code_in_loops }: Effort) -> (Vec<Step>, bool) {
    let (mut all, mut is_coarse) = (Vec::new(), false);
    // Poison would make a loop small by making it meaningless.
    for &(_, reduce) in Module::REDUCTIONS.iter().filter(|(name, _)| *name != "operands-poison") {
        let mut counter = Chooser { chosen: 0..0, offered: 0 };
        reduce(&mut module.clone(), &mut counter);
        let chunk = counter.offered.div_ceil(most_chunks).max(1);
        is_coarse |= chunk > 1;
        let starts = (0..counter.offered).step_by(chunk);
        let ranges = starts.map(|start| start..start + chunk).chain(std::iter::once(0..counter.offered));
        all.extend(ranges.map(|chosen| Step { reduce, chosen, removes_dead_code_in_loops }));
    }
    let size = Size::of(module);
    let mut sized: Vec<_> = all.into_iter().map(|step| (Size::of(&step.apply(module)), step)).collect();
    // A function that ends in `unreachable` is undefined, whatever its loop does.
    sized.retain(|(smaller, _)| *smaller < size && smaller.dead_ends <= size.dead_ends);
    sized.sort_by_key(|(smaller, _)| *smaller);
    (sized.into_iter().map(|(_, step)| step).collect(), is_coarse)
}

/// The difference of two such sums names the lines that a step takes out and puts in, whatever stands around them.
fn sum_of_lines(text: &str) -> u64 {
    text.lines().fold(0, |sum, line| sum.wrapping_add(FxBuildHasher.hash_one(line)))
}

/// A vector variant is named without its `@`.
fn without_unused_declarations(text: &str) -> String {
    let is_unused = |line: &str| {
        let name = global_name(line).filter(|_| line.starts_with("declare "));
        name.is_some_and(|name| text.matches(&name[1..]).nth(1).is_none())
    };
    text.split_inclusive('\n').filter(|line| !is_unused(line)).collect()
}

impl<S: Setup> Case<S> {
    fn is_worth_trying(&self, text: &str) -> bool {
        let has_loop = |function: &Function| !Loops::new(function).cycles.ids().is_empty();
        text.parse::<Module>().is_ok_and(|module| {
            module.functions().all(|function| module.check(function).is_valid())
                && module.functions().any(|function| !self.setup.needs_loop() || has_loop(function))
        })
    }

    /// If it is told to stop, it keeps what it has.
    pub fn shrink(&mut self, should_stop: &dyn Fn() -> bool) {
        self.settle_flags(should_stop);
        let whole = self.clone();
        self.shrink_ir(should_stop);
        self.shorten_signature();
        self.settle_flags(should_stop);
        // A step that has failed may work once others have been taken.
        while self.shrink_ir(should_stop) && self.settle_flags(should_stop) {}
        // In a group, a candidate may have leant on what another declares.
        if !should_stop() && !self.setup.shows(&self.ir, &self.symptom) {
            *self = whole;
        }
    }

    fn shorten_signature(&mut self) {
        let mut shorter = super::signature::shorter(&self.ir);
        shorter.retain(|text| self.is_worth_trying(text));
        if let Some(position) =
            (!shorter.is_empty()).then(|| self.setup.first_showing(&shorter, &self.symptom)).flatten()
        {
            self.ir = shorter.swap_remove(position);
        }
    }

    /// Tries each step once. Says whether any was taken.
    fn shrink_ir(&mut self, should_stop: &dyn Fn() -> bool) -> bool {
        let most_chunks = if self.ir.len() > SHORT_BYTES { FIRST_CHUNKS } else { FIRST_CHUNKS * FIRST_CHUNKS };
        let mut effort = Effort { most_chunks, removes_dead_code_in_loops: true };
        let (mut tried, mut has_shrunk) = (FxHashSet::default(), false);
        while let (Ok(module), false) = (self.ir.parse::<Module>(), should_stop()) {
            let (steps, is_coarse) = steps(&module, effort);
            match self.first_that_shows(&module, &steps, &mut tried, should_stop) {
                Some(smaller) => (self.ir, has_shrunk) = (smaller, true),
                None if is_coarse => effort.most_chunks *= 4,
                None if effort.removes_dead_code_in_loops && !has_shrunk => effort.removes_dead_code_in_loops = false,
                None => break,
            }
        }
        has_shrunk
    }

    fn first_that_shows(
        &self,
        module: &Module,
        steps: &[Step],
        tried: &mut FxHashSet<u64>,
        should_stop: &dyn Fn() -> bool,
    ) -> Option<String> {
        let (sum, mut steps) = (sum_of_lines(&module.to_string()), steps.iter());
        while !should_stop() {
            let (mut group, mut edits) = (Vec::new(), Vec::new());
            while group.len() < GROUP_SIZE
                && let Some(step) = steps.next()
            {
                let text = without_unused_declarations(&step.apply(module).to_string());
                let edit = sum.wrapping_sub(sum_of_lines(&text));
                if tried.insert(edit) && self.is_worth_trying(&text) {
                    group.push(text);
                    edits.push(edit);
                }
            }
            if group.is_empty() {
                break;
            }
            if let Some(position) = self.setup.first_showing(&group, &self.symptom) {
                edits[position + 1..].iter().for_each(|untried| _ = tried.remove(untried));
                return Some(group.swap_remove(position));
            }
        }
        None
    }

    /// Prefers a difference that a CPU can show, and the simplest flags. Says whether either has changed.
    fn settle_flags(&mut self, should_stop: &dyn Fn() -> bool) -> bool {
        let clearer = [Visibility::Values, Visibility::Faults].map(Symptom::Different).into_iter();
        let mut clearer = clearer.take_while(|it| matches!(self.symptom, Symptom::Different(_)) && *it != self.symptom);
        let clearer = clearer.find(|symptom| self.setup.shows(&self.ir, symptom));
        let mut changed = clearer.is_some();
        self.symptom = clearer.unwrap_or(self.symptom.clone());
        // Each try starts the compiler, so one that has failed is not repeated.
        let mut failed = 0;
        while let Some(simpler) = self.setup.simpler(&self.symptom).into_iter().nth(failed).filter(|_| !should_stop()) {
            if simpler.shows(&self.ir, &self.symptom) {
                (self.setup, changed) = (simpler, true);
            } else {
                failed += 1;
            }
        }
        changed
    }
}
