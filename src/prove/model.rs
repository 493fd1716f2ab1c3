//! A solver's model as an input for the interpreter.

use rustc_hash::FxHashMap;

use super::solver::{Solver, closure};
use super::symbols::Symbols;
use super::terms::{Node, Term};
use super::truths::MARGIN;
use super::{Inputs, Unproved};
use crate::code::signed;
use crate::run::{Anchor, Argument, Input, Pair, Planted};

/// An input for which all of `truths` hold, as far as the interpreter's memory can be laid out so.
pub(super) fn input_for(
    pair: &Pair,
    inputs: &Inputs,
    symbols: &Symbols,
    solver: &Solver,
    truths: &[Term],
) -> Result<Option<Input>, Unproved> {
    let terms = &symbols.terms;
    let address_of =
        |term: Term| if let Node::Load(address) = *terms.node(term) { Some((term, address)) } else { None };
    let loads: Vec<_> = closure(terms, truths).into_iter().filter_map(address_of).collect();
    let variables = inputs.arguments.iter().chain(&inputs.globals).map(|it| it.0);
    let wanted: Vec<_> = variables.chain(loads.iter().flat_map(|&(load, address)| [load, address])).collect();
    let Some(values) = solver.model(terms, truths, &wanted)? else { return Ok(None) };
    let gap = |from: Term, to: Term| signed(values[&to].wrapping_sub(values[&from]), terms.bits(to));

    let globals = inputs.globals.iter().enumerate().map(|(index, &global)| (global, Anchor::Global(index)));
    let mut anchors: Vec<_> = globals.collect();
    let mut places: FxHashMap<_, _> = anchors.iter().map(|&((variable, _), anchor)| (variable, (anchor, 0))).collect();
    let mut arguments = Vec::new();
    for (index, (&(variable, origins), role)) in inputs.arguments.iter().zip(&pair.roles).enumerate() {
        if !role.ty.is_pointer() {
            arguments.push(Argument::Bits(values[&variable]));
            continue;
        }
        let near =
            anchors.iter().find(|((other, theirs), _)| origins & theirs != 0 && gap(*other, variable).abs() < MARGIN);
        let (anchor, offset) =
            near.map_or((Anchor::Input(index), 0), |&((other, _), anchor)| (anchor, gap(other, variable) as i64));
        if near.is_none() {
            anchors.push(((variable, origins), anchor));
        }
        places.insert(variable, (anchor, offset));
        arguments.push(Argument::Pointer { anchor, offset });
    }
    let plant = |&(load, address): &(Term, Term)| {
        let root = symbols.root(address)?;
        let (anchor, offset) = places[&root];
        Some(Planted {
            anchor,
            offset: offset.wrapping_add(gap(root, address) as i64),
            bits: terms.bits(load),
            value: values[&load],
        })
    };
    Ok(Some(Input::of(arguments, loads.iter().filter_map(plant).collect())))
}
