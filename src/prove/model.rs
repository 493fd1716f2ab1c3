//! A solver's model as an input for the interpreter.

use compact_str::CompactString;

use super::atoms::{CellName, Part, Variable};
use super::execute::Executor;
use super::session::Session;
use super::solver::Logic;
use super::terms::{Node, Term};
use super::unproved::Unproved;
use crate::interpret::{Anchor, Argument, Input, Pair, Planted};
use crate::obligation::Places;
use crate::semantics::signed;

/// Pointers that lie closer than this are put into one object.
const NEAR: i128 = 1 << 20;

/// A solver picks small addresses unless it is asked for those above this.
const LOW: u128 = 1 << 30;

/// A pointer that the code starts with.
#[derive(Clone, PartialEq)]
enum Root {
    Input(usize),
    Global(CompactString),
}

/// What memory holds at first, so many bytes from a pointer.
struct Content {
    root: Root,
    offset: i64,
    bits: u8,
    /// `None` is poison.
    value: Option<u128>,
}

/// A state in which some conditions hold.
pub(crate) struct Witness {
    /// `None` is poison.
    inputs: Vec<Option<u128>>,
    globals: Vec<(CompactString, u128)>,
    contents: Vec<Content>,
    needs_low_address: bool,
    /// The values of the terms that were asked for besides.
    pub(super) others: Vec<u128>,
}

impl Executor<'_> {
    fn root(&self, provenance: Term) -> Option<Root> {
        match *self.symbols.terms.node(provenance) {
            Node::Variable(Variable::Input { index, .. }) => Some(Root::Input(index as usize)),
            Node::Variable(Variable::Global { index, .. }) => Some(Root::Global(self.globals[index as usize].clone())),
            _ => None,
        }
    }

    /// In the `logic` of integers it is found sooner, but may be no witness where something is not linear.
    pub fn witness(
        &mut self,
        solver: &Session,
        logic: Logic,
        conditions: &[Term],
        also: &[Term],
    ) -> Result<Option<Witness>, Unproved> {
        let terms = &self.symbols.terms;
        let (mut cells, mut globals, mentioned) = (Vec::new(), Vec::new(), terms.closure(conditions));
        for &term in &mentioned {
            match *terms.node(term) {
                Node::Variable(Variable::Cell { name, part: Part::Bits | Part::IsPoison }) => cells.push((term, name)),
                Node::Variable(Variable::Global { index, part: Part::Bits }) => globals.push((term, index as usize)),
                _ => {}
            }
        }
        let start_of = |executor: &mut Self, root: &Root, name: CellName| match root {
            Root::Input(index) => executor.inputs[*index].value.bits,
            Root::Global(global) => executor.global(global, executor.symbols.terms.bits(name.address)).0,
        };
        let mut placed = Vec::new();
        for (value, name) in cells {
            let Some(root) = self.root(name.provenance) else { continue };
            let start = start_of(self, &root, name);
            let terms = &mut self.symbols.terms;
            if terms.bits(start) == terms.bits(name.address) {
                placed.push((root, terms.int(crate::semantics::IntOp::Sub, name.address, start), value, name.bits));
            }
        }
        let inputs = self.inputs.iter().flat_map(|input| [input.value.bits, input.value.marks]);
        let of_memory =
            placed.iter().flat_map(|&(_, offset, value, _)| [offset, value]).chain(globals.iter().map(|it| it.0));
        let wanted: Vec<_> = inputs.chain(of_memory).chain(also.iter().copied()).collect();
        let pointers = self.inputs.iter().filter(|it| it.provenance.is_some()).map(|it| it.value.bits);
        let terms = &mut self.symbols.terms;
        let is_high = |pointer: Term| {
            let low = terms.constant(LOW, terms.bits(pointer));
            terms.less(false, low, pointer)
        };
        let high: Vec<_> = pointers.chain(globals.iter().map(|it| it.0)).map(is_high).collect();
        let usual = solver.model(logic, terms, &[conditions, &high].concat(), &wanted)?;
        let needs_low_address = usual.is_none() && !high.is_empty();
        let values = if needs_low_address { solver.model(logic, terms, conditions, &wanted)? } else { usual };
        let (Some(values), terms) = (values, &self.symbols.terms) else { return Ok(None) };
        // The solver gives any value to what the conditions do not speak of.
        let is_poison = |marks: Term| values[&marks] != 0 && mentioned.binary_search(&marks).is_ok();
        let content = |(root, offset, value, bits): (Root, Term, Term, u8)| {
            let value = match terms.node(value) {
                Node::Variable(Variable::Cell { part: Part::Bits, .. }) => Some(values[&value]),
                _ if is_poison(value) => None,
                _ => return None,
            };
            Some(Content { root, offset: signed(values[&offset], terms.bits(offset)) as i64, bits, value })
        };
        Ok(Some(Witness {
            inputs: self.inputs.iter().map(|it| (!is_poison(it.value.marks)).then(|| values[&it.value.bits])).collect(),
            globals: globals.into_iter().map(|(term, index)| (self.globals[index].clone(), values[&term])).collect(),
            contents: placed.into_iter().filter_map(content).collect(),
            needs_low_address,
            others: also.iter().map(|term| values[term]).collect(),
        }))
    }
}

/// A pointer of the model, as the interpreter places it.
struct Placed {
    root: Root,
    address: u128,
    places: Places,
    anchor: Anchor,
    offset: i64,
}

impl Witness {
    /// As far as the interpreter's memory can be laid out so.
    pub fn input(&self, pair: &Pair) -> Input {
        let (obligation, mut placed) = (pair.obligation, Vec::new());
        for (name, index) in pair.globals.all.keys().zip(0..) {
            let address = self.globals.iter().find(|it| it.0 == name).map(|it| it.1);
            let places = obligation.global_places.get(name).copied().filter(|_| address.is_some()).unwrap_or(0);
            let root = Root::Global(name.clone());
            placed.push(Placed {
                root,
                address: address.unwrap_or(0),
                places,
                anchor: Anchor::Global(index),
                offset: 0,
            });
        }
        let mut arguments = Vec::new();
        for (index, (input, value)) in obligation.source.code.inputs.iter().zip(&self.inputs).enumerate() {
            let (address, places) = (value.unwrap_or(0), obligation.live_ins[index].places);
            if value.is_none() || !input.slot.ty.is_pointer() {
                arguments.push(value.map_or(Argument::Poison, Argument::Bits));
                continue;
            }
            let gap = |other: &Placed| signed(address.wrapping_sub(other.address), input.slot.ty.bits());
            let (anchor, offset) =
                match placed.iter().find(|other| other.places & places != 0 && gap(other).abs() < NEAR) {
                    Some(other) => (other.anchor, other.offset + gap(other) as i64),
                    None => (Anchor::Input(index), address as i64 & 63),
                };
            placed.push(Placed { root: Root::Input(index), address, places, anchor, offset });
            arguments.push(Argument::Pointer { anchor, offset });
        }
        let plant = |content: &Content| {
            let Placed { anchor, offset, .. } = *placed.iter().find(|it| it.root == content.root)?;
            Some(Planted {
                anchor,
                offset: offset.wrapping_add(content.offset),
                bits: content.bits,
                value: content.value,
            })
        };
        let lowest = placed.iter().filter(|it| it.places != 0 && it.address < LOW).min_by_key(|it| it.address);
        let low = lowest.filter(|_| self.needs_low_address).map(|it| it.anchor);
        Input { low, ..Input::of(arguments, self.contents.iter().filter_map(plant).collect()) }
    }
}
