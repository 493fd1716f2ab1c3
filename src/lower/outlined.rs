//! Two outlined functions, before they are compiled.
#![allow(dead_code)]

use std::borrow::Cow;

use crate::ir::{BlockId, Function, Known, Module, Type};
use crate::obligation::{self, Assumptions, LiveIn, Skip, Start};
use crate::semantics::{Settings, Variants, compile};

pub(crate) struct Side<'m> {
    pub module: &'m Module,
    pub function: Cow<'m, Function>,
    /// Of the scalar side, its loops' headers. Of the other, the first block of each vector body, main loops first.
    pub bodies: Vec<BlockId>,
}

/// What the two sides are of their function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// One run of a loop, beside the code in its place.
    Loop,
    /// One run of a loop, beside its plan's code.
    Plan,
    Function,
}

/// Two functions of one type. The subject is to refine the reference.
pub(crate) struct Obligation<'m> {
    pub extent: Extent,
    pub parameters: Vec<Parameter>,
    /// The exits' names, if the first result is an exit's number, and the names of the further results.
    pub exits: Vec<String>,
    pub results: Vec<(String, Type)>,
    pub reference: Side<'m>,
    pub subject: Side<'m>,
    /// Only if an outer loop may go on: for each parameter, whether the loop itself is computed from it.
    pub own_in_nest: Option<Vec<bool>>,
    pub assumptions: Assumptions,
}

/// What is known of a parameter.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    /// For a person: the source's name where the IR has it.
    pub name: String,
    /// A pointer may lie in the memory of another such, or of a global that other modules see.
    pub may_overlap: bool,
    pub dereferenceable: u64,
    pub known: Known,
    /// The IR says that it is not poison.
    pub is_defined: bool,
    /// LLVM may know more of a phi than `known` says, such as how it is tied to another.
    pub is_phi: bool,
    /// It counts an outer loop's iterations, so it is never negative.
    pub is_iteration: bool,
}

impl Obligation<'_> {
    pub fn compiled(&self, settings: Settings) -> Result<obligation::Obligation<'_>, Skip> {
        fn side<'s>(side: &'s Side, code: crate::semantics::Code) -> obligation::Side<'s> {
            let bodies = side.bodies.iter().map(|it| it.0).collect();
            obligation::Side { module: side.module, function: &side.function, code, bodies }
        }
        let (scalar, vector) = (&self.reference, &self.subject);
        let variants = Variants::of(scalar.module, vector.module);
        let settings = Settings { variants: Some(&variants), ..settings };
        let source = compile(scalar.module, &scalar.function, settings)?;
        let target = compile(vector.module, &vector.function, Settings { is_target: true, ..settings })?;
        let whole = obligation::Obligation::of_functions(side(scalar, source), side(vector, target), settings.vscale);
        if self.extent == Extent::Function {
            return Ok(whole);
        }
        let live_in = |input: &crate::semantics::Input| {
            let it = &self.parameters[input.parameter];
            LiveIn {
                name: it.name.clone(),
                places: if it.may_overlap { 1 } else { 2 << (input.parameter % 127) },
                size: None,
                known: it.known,
                is_iteration: it.is_iteration,
                is_own: self.own_in_nest.as_ref().is_none_or(|own| own[input.parameter]),
                origin: None,
                register: input.slot.register,
            }
        };
        let lanes = |(name, ty): &(String, Type)| vec![name.clone(); ty.length().map_or(1, |it| it.0 as usize)];
        Ok(obligation::Obligation {
            start: Start::CutPoint,
            is_plan: self.extent == Extent::Plan,
            live_ins: whole.source.code.inputs.iter().map(live_in).collect(),
            exits: self.exits.clone(),
            results: self.results.iter().flat_map(lanes).collect(),
            is_in_nest: self.own_in_nest.is_some(),
            unknown_places: 1,
            ..whole
        })
    }
}
