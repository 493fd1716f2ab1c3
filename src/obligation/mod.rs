//! What is to be shown: that one piece of code, the target, refines another, the source.
//!
//! What the source's IR states is part of its code, as guards and checks. What we take for granted besides is an
//! [`Assumption`]. This module knows IR, and nothing of plans.

mod assumption;
mod doubt;
mod skip;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

pub(crate) use self::assumption::{Assumption, Assumptions};
pub(crate) use self::doubt::Doubt;
pub(crate) use self::skip::Lowering;
pub use self::skip::Skip;
use crate::ir::{Function, Known, Module, Value};
use crate::semantics::{Action, Code, Exit, Register};

/// A function, or a slice of one, as code.
pub(crate) struct Side<'m> {
    pub module: &'m Module,
    pub function: &'m Function,
    pub code: Code,
    /// Blocks of `code`. Of the source, its loops' headers; of the target, each vector body's first, main loops first.
    pub bodies: Vec<u32>,
}

/// Where both sides start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// Any state can happen, so a difference is a counterexample.
    Entry,
    /// The function may never come to the state that is drawn, so a difference is only a suspect.
    CutPoint,
}

/// A bit for each group of objects. Two pointers may overlap only if they share one.
pub(crate) type Places = u128;

/// Two pieces of code with the same inputs, in one order.
pub(crate) struct Obligation<'m> {
    pub source: Side<'m>,
    pub target: Side<'m>,
    pub start: Start,
    /// The target is a plan's code. This only words the difference.
    pub is_plan: bool,
    /// One for each of the codes' inputs.
    pub live_ins: Vec<LiveIn>,
    /// If there are any, the first scalar that is returned is the number of one.
    pub exits: Vec<String>,
    /// A name for each further scalar that is returned.
    pub results: Vec<String>,
    /// It starts at a cut point inside an outer loop.
    pub is_in_nest: bool,
    pub vscale: u32,
    /// From a cut point: where each global lies, and where a pointer from a load or a call may point.
    pub global_places: FxHashMap<CompactString, Places>,
    pub unknown_places: Places,
}

/// One scalar that the code starts with. From the entry, the tester reads only its name.
#[derive(Clone, Debug)]
pub(crate) struct LiveIn {
    /// For a person: the program's own name where the IR has it.
    pub name: String,
    pub places: Places,
    /// Of an `alloca`: the pointer is the start of just so many bytes.
    pub size: Option<u64>,
    pub known: Known,
    /// It counts an outer loop's iterations, so it is never negative.
    pub is_iteration: bool,
    /// From a cut point: it may be computed from a literal `undef`.
    pub may_be_undef: bool,
    /// The loop itself is computed from it.
    pub is_own: bool,
    /// From a cut point: the load or the call that gives it, among the ops of the whole source.
    pub origin: Option<usize>,
    /// In the code of the whole source.
    pub register: Register,
}

impl<'m> Obligation<'m> {
    /// Whether a parameter without `noundef`, a load or a call may give the source a value that differs at each use.
    pub fn may_start_with_undef(&self) -> bool {
        let code = &self.source.code;
        let is_required =
            |register| code.ops.iter().any(|op| matches!(op.action, Action::Require(_)) && op.a == register);
        code.ops.iter().any(|op| matches!(op.action, Action::Load | Action::Call(_)))
            || !code.inputs.iter().all(|input| is_required(input.slot.register))
    }

    /// Two whole functions of one type.
    pub fn of_functions(source: Side<'m>, target: Side<'m>, vscale: u32) -> Self {
        let (function, variables) = (source.function, source.module.variable_names(source.function));
        let mut live_ins = Vec::new();
        for scalars in source.code.inputs.chunk_by(|a, b| a.parameter == b.parameter) {
            let value = Value::Argument(scalars[0].parameter as u32);
            let name = variables.get(&value).cloned().unwrap_or_else(|| format!("%{}", function.name_of(value)));
            live_ins.extend(scalars.iter().enumerate().map(|(index, input)| LiveIn {
                name: if scalars.len() > 1 { format!("{name}[{index}]") } else { name.clone() },
                places: Places::MAX,
                size: None,
                known: Known::nothing(input.slot.ty.bits().into()),
                is_iteration: false,
                may_be_undef: false,
                is_own: true,
                origin: None,
                register: input.slot.register,
            }));
        }
        let returned = |exit: &Exit| if let Exit::Return(slots) = exit { slots.len() } else { 0 };
        let results = match source.code.blocks.iter().map(|block| returned(&block.exit)).max().unwrap_or(0) {
            1 => vec!["the result".into()],
            count => (0..count).map(|index| format!("element {index} of the result")).collect(),
        };
        Obligation {
            source,
            target,
            start: Start::Entry,
            is_plan: false,
            live_ins,
            exits: Vec::new(),
            results,
            is_in_nest: false,
            vscale,
            global_places: FxHashMap::default(),
            unknown_places: Places::MAX,
        }
    }
}
