//! What one side has done in a step: its accesses and its events, in order.
//!
//! Memory is a set of *cells*, each a scalar at one address. A side is run as if its cells were all apart and no event
//! touched them. `order` then requires what makes that true enough.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::atoms::Term;
use super::symbols::Held;
use crate::ir::InstId;
use crate::obligation::Places;
use crate::semantics::{Callee, Scalar};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub address: Term,
    /// The address is these two added.
    pub stem: Term,
    pub offset: i128,
    pub bits: u8,
    pub provenance: Term,
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    pub guard: Term,
    pub value: Held,
}

/// The first and the last time at which something happens.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub first: usize,
    pub last: usize,
}

#[derive(Clone)]
pub(super) struct Cell {
    pub location: Location,
    /// A location starts a new cell where something that may overlap it has come between its accesses.
    pub version: u32,
    pub ty: Scalar,
    pub places: Places,
    pub stores: Vec<Store>,
    pub accesses: Vec<Touch>,
    pub time: Interval,
}

/// A load or a store.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub guard: Term,
    pub writes: bool,
    pub op: usize,
    pub inst: InstId,
    pub phase: u32,
    /// How many alias scopes have been declared before it.
    pub declared: usize,
}

#[derive(Clone, PartialEq)]
pub(super) enum EventKind {
    Call(Callee),
    Allocate { align: u8 },
    Lifetime { starts: bool },
    Copy,
    Fill,
}

/// The objects that an event may read and write.
#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    pub reads: Places,
    pub writes: Places,
}

#[derive(Clone)]
pub(super) struct Event {
    pub kind: EventKind,
    pub guard: Term,
    pub arguments: Vec<Held>,
    pub footprint: Footprint,
    pub returns: bool,
    pub time: usize,
    pub inst: InstId,
}

#[derive(Clone)]
pub(super) struct PureCall {
    pub guard: Term,
    pub arguments: Vec<Held>,
    pub results: Vec<Held>,
    pub phase: u32,
    pub position: Position,
}

/// Tells an annotation on one call or access from the same on another that has the same operands.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Position {
    pub events: usize,
    /// Those to the address that is the first operand.
    pub stores: u32,
}

/// What has happened at one time.
#[derive(Clone, Copy)]
pub(super) enum Happening {
    Access { cell: usize, writes: bool },
    Event(usize),
    DeclareScope,
}

#[derive(Clone, Default)]
pub(super) struct Trace {
    pub history: Vec<Happening>,
    pub cells: Vec<Cell>,
    /// Each location's cells, by version.
    pub by_location: FxHashMap<Location, Vec<usize>>,
    /// The cells by their provenance, stem and offset.
    pub by_start: BTreeMap<(Term, Term, i128), Vec<usize>>,
    pub events: Vec<Event>,
    /// By the callee's number, and then by the bits of the arguments.
    pub pure_calls: FxHashMap<u32, IndexMap<Vec<Term>, Vec<PureCall>, FxBuildHasher>>,
    pub stores_by_address: FxHashMap<Term, u32>,
    /// By each provenance whose address is taken: whether that lets an integer be turned back into it.
    pub is_exposed: FxHashMap<Term, bool>,
    /// The alias scopes that are declared, in order, each with when it is.
    pub declared: Vec<(u32, Term)>,
    /// Each alias scope's declarations, by their times.
    pub declarations: FxHashMap<u32, Vec<usize>>,
}

impl Location {
    pub fn bytes(self) -> i128 {
        self.bits.div_ceil(8).into()
    }
}

impl Interval {
    pub fn precedes(self, other: Interval) -> bool {
        self.last < other.first
    }
}

impl Footprint {
    /// Whether its order with an access to `places` can matter.
    pub fn conflicts(self, places: Places, writes: bool) -> bool {
        places & self.writes != 0 || (writes && places & self.reads != 0)
    }
}

impl Trace {
    pub fn cell(&self, location: Location, version: u32) -> Option<&Cell> {
        Some(&self.cells[*self.by_location.get(&location)?.get(version as usize)?])
    }

    /// The cell that stands for `cell`, which is of the other side.
    pub fn twin(&self, cell: &Cell) -> Option<&Cell> {
        self.cell(cell.location, cell.version)
    }

    pub fn position(&self, operands: &[Term]) -> Position {
        let stores = operands.first().and_then(|address| self.stores_by_address.get(address));
        Position { events: self.events.len(), stores: stores.copied().unwrap_or(0) }
    }

    /// Each load and store, with its location.
    pub fn touches(&self) -> impl Iterator<Item = (Location, &Touch)> {
        self.cells.iter().flat_map(|cell| cell.accesses.iter().map(|touch| (cell.location, touch)))
    }
}
