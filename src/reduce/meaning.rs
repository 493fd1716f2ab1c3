//! Shrinks a loop, and the flags that it is vectorized with, for as long as it still goes wrong in the same way.
//!
//! A difference counts only on an input for which the scalar loop is defined, so the loop stays well defined.

use rustc_hash::FxHashSet;

use super::{Judge, reduce};
use crate::diagnostic::Report;
use crate::interpret::Visibility;
use crate::ir::{Class, InstId, Loops, Module, Opcode, Value};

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
    fn simpler(&self) -> Vec<Self>;
    /// `ir` is valid.
    fn shows(&self, ir: &str, symptom: &Symptom) -> bool;
}

/// The smallest case so far.
#[derive(Clone)]
pub(crate) struct Case<S> {
    pub ir: String,
    pub setup: S,
    pub symptom: Symptom,
}

struct Shrinker<'a, S> {
    case: &'a mut Case<S>,
    should_stop: &'a dyn Fn() -> bool,
    tried: FxHashSet<String>,
}

/// Drops what is computed outside loops and never used. A wrong value that only such code takes is no miscompile.
fn without_dead_ends(ir: &str) -> String {
    let Ok(mut module) = ir.parse::<Module>() else { return ir.into() };
    super::ir_bodies::each(&mut module, |function| {
        let cycles = Loops::new(function).cycles;
        let is_root = |&id: &InstId| {
            let inst = &function[id];
            let is_plain =
                matches!(inst.opcode.class(), Class::IntBinary | Class::FloatBinary | Class::Cast | Class::Pure)
                    || matches!(inst.opcode, Opcode::Phi | Opcode::ICmp | Opcode::FCmp | Opcode::Select);
            !is_plain || cycles.innermost(inst.block.0).is_some()
        };
        let (mut work, mut live) = (Vec::from_iter(function.inst_ids().filter(is_root)), FxHashSet::default());
        while let Some(id) = work.pop() {
            if live.insert(id) {
                let operands = function[id].operands.iter();
                work.extend(
                    operands.filter_map(|it| if let Value::Inst(source) = it.value { Some(source) } else { None }),
                );
            }
        }
        function.blocks.iter_mut().for_each(|block| block.insts.retain(|id| live.contains(id)));
    });
    module.to_string()
}

impl<S: Setup> Judge for Shrinker<'_, S> {
    fn is_interesting(&mut self, text: &str, _: &[Report]) -> Result<bool, String> {
        if (self.should_stop)() {
            return Err("stopped".into());
        }
        let text = without_dead_ends(text);
        Ok(text == self.case.ir
            || (self.tried.insert(text.clone()) && self.case.setup.shows(&text, &self.case.symptom)))
    }

    fn keep(&mut self, text: &str, _: &str) -> Result<(), String> {
        self.case.ir = without_dead_ends(text);
        Ok(())
    }
}

impl<S: Setup> Case<S> {
    /// If it is told to stop, it keeps what it has.
    pub fn shrink(&mut self, should_stop: &dyn Fn() -> bool) {
        // Poison would make a loop small by making it meaningless.
        let passes = super::pass_names().into_iter().filter(|&name| name != "operands-poison");
        let passes: Vec<_> = passes.map(String::from).collect();
        self.settle_flags(should_stop);
        while let Ok(module) = self.ir.parse::<Module>() {
            let has_ended =
                reduce(module, &passes, false, &mut Shrinker { case: self, should_stop, tried: FxHashSet::default() })
                    .is_ok();
            if !has_ended || !self.settle_flags(should_stop) {
                break;
            }
        }
    }

    /// Prefers a difference that a CPU can show, and the simplest flags. Says whether either has changed.
    fn settle_flags(&mut self, should_stop: &dyn Fn() -> bool) -> bool {
        let clearer = [Visibility::Values, Visibility::Faults].map(Symptom::Different).into_iter();
        let mut clearer = clearer.take_while(|it| matches!(self.symptom, Symptom::Different(_)) && *it != self.symptom);
        let clearer = clearer.find(|symptom| self.setup.shows(&self.ir, symptom));
        let mut changed = clearer.is_some();
        self.symptom = clearer.unwrap_or(self.symptom.clone());
        while let Some(simpler) =
            self.setup.simpler().into_iter().find(|simpler| !should_stop() && simpler.shows(&self.ir, &self.symptom))
        {
            (self.setup, changed) = (simpler, true);
        }
        changed
    }
}
