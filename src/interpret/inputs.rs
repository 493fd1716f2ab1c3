//! Inputs, and how one is made from another.

use fastrand::Rng;

use super::data::{Aliasing, Constants, Data, Distribution, extreme};
use super::globals::Globals;
use super::memory::{Birth, Memory};
use super::numbers::{Value, plain};
use super::stop::Halt;
use crate::ir::{Attributes, Known};
use crate::obligation::{LiveIn, Obligation, Start};
use crate::semantics::{Action, Code, IntOp, Scalar, Slot, Trap, signed, truncate};

/// As a power of two. Every object starts at such a multiple.
const MOST_ALIGNMENT: u32 = 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    /// The object of the pointer input with this number.
    Input(usize),
    Global(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    Bits(u128),
    Pointer { anchor: Anchor, offset: i64 },
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub data: Data,
    pub arguments: Vec<Argument>,
    pub planted: Vec<Planted>,
    pub late_start: Option<Box<LateStart>>,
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
    pub value: u128,
}

/// What is known of one scalar of a parameter.
#[derive(Clone, Debug)]
pub(crate) struct Role {
    pub ty: Scalar,
    /// A branch or an address depends on it, so it is steered and not drawn afresh.
    pub steers: bool,
    /// The first pointer that it is compared with, or itself. Such pointers lie in one object.
    pub leader: usize,
    pub may_overlap: bool,
    pub dereferenceable: u64,
    pub known: Known,
    pub is_iteration: bool,
}

impl Role {
    /// Whether another pointer of `all` lies in its object.
    pub(super) fn is_tied(&self, all: &[Role]) -> bool {
        all.iter().filter(|other| other.leader == self.leader).count() > 1
    }
}

pub(super) struct Generator<'a> {
    pub roles: &'a [Role],
    pub constants: &'a Constants,
    pub globals: &'a Globals,
    pub may_overlap: bool,
    /// Whether what steers may be extreme.
    pub has_extreme_counts: bool,
    /// Whether the code takes pointers from memory or from calls, and those may overlap.
    pub may_alias: bool,
    pub rng: Rng,
}

pub(super) fn roles(code: &Code, obligation: &Obligation) -> Vec<Role> {
    let steers = code.sources_of(code.steering());
    let role = |(index, input): (usize, &crate::semantics::Input)| {
        let LiveIn { places, size, known, is_iteration, .. } = obligation.live_ins[index];
        let (may_overlap, dereferenceable) = match obligation.start {
            Start::CutPoint => (places & obligation.unknown_places != 0, size.unwrap_or(0)),
            Start::Entry => {
                let declared = &obligation.source.function.parameters[input.parameter];
                let bytes = obligation.source.module.dereferenceable_unless_null(&declared.pointee);
                (!declared.attributes.contains(Attributes::NO_ALIAS), bytes)
            }
        };
        Role {
            ty: input.slot.ty,
            steers: steers[input.slot.register as usize],
            leader: index,
            may_overlap,
            dereferenceable,
            known,
            is_iteration,
        }
    };
    let mut roles: Vec<_> = code.inputs.iter().enumerate().map(role).collect();
    tie_pointers(code, &mut roles);
    roles
}

/// Pointers that are compared or subtracted get one leader.
fn tie_pointers(code: &Code, roles: &mut [Role]) {
    let mut roots: Vec<Option<usize>> = vec![None; code.registers];
    for (index, input) in code.inputs.iter().enumerate().filter(|(_, input)| input.slot.ty.is_pointer()) {
        roots[input.slot.register as usize] = Some(index);
    }
    // A block's phis may get their roots from a later block.
    for _ in 0..4 {
        for moved in code.blocks.iter().flat_map(|block| block.exit.edges()).flat_map(|edge| &edge.moves) {
            roots[moved.to.register as usize] = roots[moved.to.register as usize].or(roots[moved.from as usize]);
        }
        for op in &code.ops {
            let (a, b) = (roots[op.a as usize], roots[op.b as usize]);
            match (op.action, a, b) {
                (Action::Compare(_) | Action::Int(IntOp::Sub), Some(a), Some(b)) => {
                    let (kept, gone) = (roles[a].leader.min(roles[b].leader), roles[a].leader.max(roles[b].leader));
                    roles.iter_mut().filter(|role| role.leader == gone).for_each(|role| role.leader = kept);
                }
                (Action::Offset { .. } | Action::Freeze | Action::Int(IntOp::Add | IntOp::Sub), ..) => {
                    roots[op.to as usize] = a
                }
                (Action::Select, ..) => roots[op.to as usize] = b.or(roots[op.c as usize]),
                _ => {}
            }
        }
    }
}

impl Input {
    pub fn of(arguments: Vec<Argument>, planted: Vec<Planted>) -> Input {
        Input { data: Data::PLAIN, arguments, planted, late_start: None }
    }

    /// Whether it could be an input of code with these roles.
    pub fn fits(&self, roles: &[Role]) -> bool {
        let fits = |(argument, role): (&Argument, &Role)| match *argument {
            Argument::Bits(bits) => !role.ty.is_pointer() && bits == truncate(bits, role.ty.bits()),
            Argument::Pointer { anchor: Anchor::Input(index), .. } => {
                role.ty.is_pointer() && (role.may_overlap || index == role.leader)
            }
            Argument::Pointer { anchor: Anchor::Global(_), .. } => false,
        };
        self.planted.iter().all(|it| matches!(it.anchor, Anchor::Input(_)))
            && self.late_start.is_none()
            && self.arguments.len() == roles.len()
            && self.arguments.iter().zip(roles).all(fits)
    }

    /// Whether a pointer lies in a global, or in the object of a pointer that it is not compared with.
    pub(super) fn has_overlap(&self, roles: &[Role]) -> bool {
        self.data.aliasing != Aliasing::Apart || self.arguments.iter().zip(roles).any(|(argument, role)| {
            matches!(*argument, Argument::Pointer { anchor, .. } if anchor != Anchor::Input(role.leader))
        })
    }

    pub fn shares_an_object(&self) -> bool {
        let anchors: Vec<_> = self
            .arguments
            .iter()
            .filter_map(|it| if let Argument::Pointer { anchor, .. } = it { Some(anchor) } else { None })
            .collect();
        self.data.aliasing != Aliasing::Apart
            || anchors.iter().enumerate().any(|(index, anchor)| anchors[..index].contains(anchor))
    }

    /// An outer loop's iteration is never negative, and without checks a counter must stay far from wrapping.
    pub(super) fn is_allowed(&self, roles: &[Role], has_extreme_counts: bool) -> bool {
        self.arguments.iter().zip(roles).all(|(argument, role)| match *argument {
            Argument::Bits(bits) if role.is_iteration => bits < 1 << 20,
            Argument::Bits(bits) if role.steers && !has_extreme_counts => {
                signed(bits, role.ty.bits()).unsigned_abs() < 1 << (role.ty.bits() / 2).max(1)
            }
            _ => true,
        })
    }

    pub(super) fn address(anchor: Anchor, offset: i64, memory: &mut Memory) -> Result<u64, Halt> {
        let base = match anchor {
            Anchor::Input(index) => memory.object(Birth::Input(index), None)?,
            Anchor::Global(index) => memory.objects[index + 1].start,
        };
        Ok(base.wrapping_add(offset as u64))
    }

    /// The inputs' values, moved to agree with what is known of them, and with their objects made in `memory`.
    pub(super) fn values(&self, roles: &[Role], memory: &mut Memory) -> Result<Vec<Value>, Halt> {
        let value = |(argument, role): (&Argument, &Role)| match *argument {
            Argument::Bits(bits) => role.known.fit(bits).map(plain).ok_or(Halt::Trap(Trap::OutOfRange)),
            Argument::Pointer { anchor, offset } => {
                let address = Self::address(anchor, offset, memory)? & u64::MAX << role.known.zeros.min(MOST_ALIGNMENT);
                memory.check(address, role.dereferenceable, false).map(|()| plain(address.into()))
            }
        };
        self.arguments.iter().zip(roles).map(value).collect()
    }
}

impl Generator<'_> {
    /// A number of iterations near an edge of the vector code.
    fn count(&mut self) -> i128 {
        let width = i128::from(self.constants.width);
        match self.rng.u8(..8) {
            0 => self.rng.i128(0..4),
            1 => self.rng.i128(0..=width),
            2..=4 => width * self.rng.i128(1..4) + self.rng.i128(-1..=1),
            _ => self.rng.i128(0..4 * width + 8),
        }
    }

    fn scaled_count(&mut self) -> i128 {
        self.count() * [1, 1, 1, 1, 1, 2, 3, 4, 8][self.rng.usize(..9)]
    }

    fn drawn(&mut self, data: Data, ty: Scalar) -> u128 {
        data.value(self.constants, self.rng.u64(..), self.rng.u64(..), ty)
    }

    fn number(&mut self, role: &Role, data: Data) -> i128 {
        let constant = self.rng.choice(&self.constants.ints).copied().unwrap_or(0);
        match self.rng.u8(..16) {
            _ if role.is_iteration => [0, 0, 1, 2, self.count()][self.rng.usize(..5)],
            _ if role.ty == Scalar::BOOL => self.rng.i128(0..2),
            0..=3 => self.rng.i128(0..3),
            4 | 5 => constant.wrapping_add(self.rng.i128(-1..=1)),
            6 => constant.wrapping_sub(self.count()),
            7 => -self.count(),
            8 if self.has_extreme_counts => signed(self.drawn(data, role.ty), role.ty.bits()),
            8 => self.rng.i128(-4..8),
            _ => self.scaled_count(),
        }
    }

    fn alignment(&self) -> i64 {
        self.constants.alignment as i64
    }

    fn data(&mut self, distribution: Distribution) -> Data {
        let aliasing = match self.rng.u8(..8) {
            0 if self.may_alias => Aliasing::Equal,
            1 if self.may_alias => Aliasing::Overlapping,
            _ => Aliasing::Apart,
        };
        Data { seed: self.rng.u64(..), distribution, aliasing, has_poison: self.rng.u8(..8) == 0 }
    }

    /// Moves a pointer so that its access at `moved` comes a few elements from the one at `target`, whatever their strides.
    /// Each is an anchor with an offset.
    pub fn colliding(&mut self, parent: &Input, moved: (Anchor, i64), target: (Anchor, i64)) -> Option<Input> {
        let is_free = |anchor: Anchor| match anchor {
            Anchor::Input(leader) => self.roles.iter().filter(|it| it.leader == leader).all(|it| it.may_overlap),
            Anchor::Global(index) => self.globals.all[index].is_visible,
        };
        if !self.may_overlap || moved.0 == target.0 || !is_free(moved.0) || !is_free(target.0) {
            return None;
        }
        let (moved, target) = if matches!(moved.0, Anchor::Global(_)) { (target, moved) } else { (moved, target) };
        let width = self.constants.width as i64;
        let elements = if self.rng.bool() { self.rng.i64(-2..=2) } else { self.rng.i64(-width..=width) };
        let shift = ((target.1 - moved.1) / self.alignment() + elements) * self.alignment();
        let mut input = parent.clone();
        for argument in &mut input.arguments {
            if let Argument::Pointer { anchor: anchor @ Anchor::Input(_), offset } = *argument
                && anchor == moved.0
            {
                *argument = Argument::Pointer { anchor: target.0, offset: offset.wrapping_add(shift) };
            }
        }
        Some(input)
    }

    fn stride(&mut self) -> i64 {
        self.alignment() * [1, 1, 1, 1, 2, 3, 4, 6][self.rng.usize(..8)]
    }

    pub fn fresh(&mut self, distribution: Distribution) -> Input {
        let data = self.data(distribution);
        let roles = self.roles;
        let argument = |role: &Role| match role.ty {
            Scalar::Pointer(_) => {
                let offset = if role.is_tied(roles) && self.rng.bool() {
                    self.count() as i64 * self.stride()
                } else if self.rng.u8(..3) == 0 {
                    self.alignment()
                } else {
                    0
                };
                Argument::Pointer { anchor: Anchor::Input(role.leader), offset }
            }
            Scalar::Int(bits) if role.steers => Argument::Bits(truncate(self.number(role, data) as u128, bits)),
            ty => Argument::Bits(self.drawn(data, ty)),
        };
        Input { data, arguments: roles.iter().map(argument).collect(), planted: Vec::new(), late_start: None }
    }

    /// The same shape, with other data.
    pub fn redrawn(&mut self, parent: &Input, distribution: Distribution) -> Input {
        let mut input = Input { data: self.data(distribution), ..parent.clone() };
        for (index, role) in self.roles.iter().enumerate().filter(|(_, role)| !role.ty.is_pointer()) {
            if !role.steers || (matches!(role.ty, Scalar::Float(_)) && self.rng.bool()) {
                input.arguments[index] = Argument::Bits(self.drawn(input.data, role.ty));
            }
        }
        input
    }

    /// With small counts for these arguments. It sometimes gives up, since what is known of one may keep it large.
    pub fn with_counts(&mut self, parent: &Input, arguments: &[usize]) -> Option<Input> {
        let mut input = parent.clone();
        for &index in arguments {
            input.arguments[index] = Argument::Bits(self.count().unsigned_abs());
        }
        (self.rng.u8(..8) > 0).then_some(input)
    }

    /// Changes what steers, once or a few times.
    pub fn steer(&mut self, input: &mut Input) {
        let numbers: Vec<_> = (0..self.roles.len())
            .filter(|&it| self.roles[it].steers && matches!(self.roles[it].ty, Scalar::Int(_)))
            .collect();
        let pointers: Vec<_> = (0..self.roles.len()).filter(|&it| self.roles[it].ty.is_pointer()).collect();
        loop {
            match (self.rng.choice(&numbers), self.rng.choice(&pointers)) {
                (_, Some(&pointer)) if numbers.is_empty() || self.rng.u8(..3) == 0 => {
                    self.move_pointer(input, pointer, &pointers)
                }
                (Some(&number), _) => self.change_number(input, number, &numbers),
                _ => {}
            }
            if self.rng.u8(..3) > 0 {
                return;
            }
        }
    }

    fn change_number(&mut self, input: &mut Input, index: usize, all: &[usize]) {
        let (roles, role) = (self.roles, &self.roles[index]);
        let get = |input: &Input, index: usize| {
            if let Argument::Bits(bits) = input.arguments[index] { signed(bits, roles[index].ty.bits()) } else { 0 }
        };
        let set = |input: &mut Input, index: usize, value: i128| {
            input.arguments[index] = Argument::Bits(truncate(value as u128, roles[index].ty.bits()))
        };
        let (old, sign, other) =
            (get(input, index), if self.rng.u8(..3) == 0 { -1 } else { 1 }, all[self.rng.usize(..all.len())]);
        let new = match self.rng.u8(..12) {
            _ if role.is_iteration => self.number(role, input.data),
            0 | 1 => old.wrapping_add(sign * self.rng.i128(1..3)),
            2 | 3 => old.wrapping_add(sign * self.scaled_count()),
            4 => get(input, other).wrapping_add(sign * self.scaled_count()),
            5 => get(input, other),
            // Past the range of a narrow counter, or near the end of its own.
            6 if self.has_extreme_counts => extreme(self.rng.u64(..), role.ty.bits()).wrapping_sub(sign * self.count()),
            7 if self.has_extreme_counts => {
                let shift = extreme(self.rng.u64(..), role.ty.bits()).wrapping_sub(self.count()).wrapping_sub(old);
                if other != index && !roles[other].is_iteration {
                    set(input, other, get(input, other).wrapping_add(shift));
                }
                old.wrapping_add(shift)
            }
            8 if self.has_extreme_counts => 256 + self.count(),
            _ => self.number(role, input.data),
        };
        set(input, index, new);
    }

    fn move_pointer(&mut self, input: &mut Input, index: usize, all: &[usize]) {
        let (role, other) = (&self.roles[index], all[self.rng.usize(..all.len())]);
        let (Argument::Pointer { anchor, offset }, Argument::Pointer { anchor: mut target, offset: mut near }) =
            (input.arguments[index], input.arguments[other])
        else {
            return;
        };
        let elements = if self.rng.bool() { self.rng.i128(0..=self.constants.width.into()) } else { self.count() };
        let distance = elements as i64 * if self.rng.bool() { 1 } else { -1 };
        if role.leader == self.roles[other].leader && (index != other || self.rng.bool()) {
            input.arguments[index] = Argument::Pointer { anchor, offset: near + distance * self.stride() };
            return;
        }
        // No pointer is better aligned than the scalar code says.
        if self.rng.u8(..6) == 0 && !role.is_tied(self.roles) {
            input.arguments[index] = Argument::Pointer { anchor, offset: offset + self.alignment() };
            return;
        }
        let is_free = |leader: usize| self.roles.iter().filter(|it| it.leader == leader).all(|it| it.may_overlap);
        let visible = self.globals.all.values().enumerate().filter(|(_, it)| it.is_visible).map(|(global, _)| global);
        match self.rng.choice(visible.collect::<Vec<_>>()).filter(|_| index == other) {
            _ if !self.may_overlap || !is_free(role.leader) || !is_free(self.roles[other].leader) => return,
            Some(global) => {
                (target, near) = (Anchor::Global(global), distance.abs() * self.alignment() * self.rng.i64(1..3))
            }
            None if index == other => target = Anchor::Input(role.leader),
            None => {}
        }
        let shift = near + distance * self.alignment() - offset;
        for (argument, _) in input.arguments.iter_mut().zip(self.roles).filter(|(_, it)| it.leader == role.leader) {
            if let Argument::Pointer { offset, .. } = *argument {
                *argument = Argument::Pointer { anchor: target, offset: offset + shift };
            }
        }
    }
}
