//! A solver's model as an input for the interpreter.

use rustc_hash::FxHashMap;

use super::Unproved;
use super::booleans::MARGIN;
use super::inputs::Inputs;
use super::solver::Solver;
use super::symbols::Symbols;
use super::terms::{Node, Term};
use crate::interpret::{Anchor, Argument, Input, Pair, Planted};
use crate::semantics::signed;

/// An input for which all of `conditions` hold, as far as the interpreter's memory can be laid out so.
/// With it come the values of `also`.
pub(super) fn input_for(
    pair: &Pair,
    inputs: &Inputs,
    symbols: &Symbols,
    solver: &Solver,
    conditions: &[Term],
    also: &[Term],
) -> Result<Option<(Input, Vec<u128>)>, Unproved> {
    let terms = &symbols.terms;
    let address_of =
        |term: Term| if let Node::Load(_, address) = *terms.node(term) { Some((term, address)) } else { None };
    let loads: Vec<_> = terms.closure(conditions).into_iter().filter_map(address_of).collect();
    let variables = inputs.arguments.iter().chain(&inputs.globals).map(|it| it.0);
    let wanted: Vec<_> = variables
        .chain(also.iter().copied())
        .chain(loads.iter().flat_map(|&(load, address)| [load, address]))
        .collect();
    let Some(values) = solver.model(terms, conditions, &wanted)? else { return Ok(None) };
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
        let (anchor, offset) = near
            .map_or((Anchor::Input(index), values[&variable] as i64 & 63), |&((other, _), anchor)| {
                (anchor, places[&other].1 + gap(other, variable) as i64)
            });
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
    let input = Input::of(arguments, loads.iter().filter_map(plant).collect());
    Ok(Some((input, also.iter().map(|term| values[term]).collect())))
}
