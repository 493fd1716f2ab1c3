//! An input: everything that the world outside decides in one run.

use super::data::Data;
use super::space::Anchor;
use crate::semantics::{Scalar, Slot};

/// One scalar that the world gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    /// Of a pointer, this is an address in no object.
    Bits(u128),
    Pointer {
        anchor: Anchor,
        offset: i64,
    },
    Poison,
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub data: Data,
    pub arguments: Vec<Argument>,
    pub planted: Vec<Planted>,
    pub pins: Vec<Pin>,
    /// The object that lies at a low address.
    pub low: Option<Anchor>,
    /// From the event of this turn on, the first that need not return does not.
    pub last_event: Option<usize>,
    pub late_start: Option<Box<LateStart>>,
}

/// What a load of the source finds wherever it is the first to read, or what a call gives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pin {
    pub op: u32,
    /// Among a call's results.
    pub position: u32,
    pub ty: Scalar,
    pub value: Argument,
}

/// Both sides skip the iterations before this one. That takes loops whose phis are all inductions.
#[derive(Clone, Debug)]
pub(crate) struct LateStart {
    pub iteration: u64,
    pub scalar: Skipping,
    pub vector: Skipping,
}

/// How one side skips iterations.
#[derive(Clone, Debug)]
pub(crate) struct Skipping {
    pub header: u32,
    /// What is added to each phi when the loop is entered.
    pub advances: Vec<(Slot, u128)>,
    /// The run ends, with no results, when it comes to the header after this many iterations.
    pub stops_after: Option<u64>,
}

/// A value that memory holds at the start, whatever the data would have there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Planted {
    pub anchor: Anchor,
    pub offset: i64,
    pub bits: u8,
    /// `None` is poison.
    pub value: Option<u128>,
}

impl Argument {
    pub(super) fn anchor(self) -> Option<Anchor> {
        if let Argument::Pointer { anchor, .. } = self { Some(anchor) } else { None }
    }
}

impl Input {
    pub fn of(arguments: Vec<Argument>, planted: Vec<Planted>) -> Input {
        Input { data: Data::PLAIN, arguments, planted, pins: Vec::new(), low: None, last_event: None, late_start: None }
    }

    /// Takes the place of any pin on the same value.
    pub(super) fn pin(&mut self, pin: Pin) {
        match self.pins.iter_mut().find(|it| (it.op, it.position) == (pin.op, pin.position)) {
            Some(known) => *known = pin,
            None => self.pins.push(pin),
        }
    }

    /// The arguments, and then what is pinned.
    pub(super) fn values(&self) -> impl Iterator<Item = Argument> {
        self.arguments.iter().copied().chain(self.pins.iter().map(|pin| pin.value))
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Argument> {
        self.arguments.iter_mut().chain(self.pins.iter_mut().map(|pin| &mut pin.value))
    }

    pub fn shares_an_object(&self) -> bool {
        let mut anchors = rustc_hash::FxHashSet::default();
        self.data.aliasing != super::data::Aliasing::Apart
            || self.values().filter_map(Argument::anchor).any(|anchor| !anchors.insert(anchor))
    }
}
