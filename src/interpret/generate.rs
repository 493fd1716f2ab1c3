//! Draws inputs, and makes one from another.

use fastrand::Rng;

use super::data::{Aliasing, Constants, Data, Distribution, Poison, extreme};
use super::inputs::{Argument, Input};
use super::pair::Pair;
use super::roles::Role;
use super::space::Anchor;
use crate::obligation::Start;
use crate::semantics::{Scalar, signed, truncate};

pub(super) struct Generator<'a> {
    pair: &'a Pair<'a>,
    roles: &'a [Role],
    constants: &'a Constants,
    pub may_overlap: bool,
    /// Whether what steers may be extreme, and addresses low.
    pub has_extreme_counts: bool,
    /// Only such inputs are drawn as a `main` could set up.
    pub is_for_cpu: bool,
    /// Most data makes the source undefined, so what has been pinned to avoid that mostly stays.
    pub is_often_undefined: bool,
    pub rng: Rng,
}

/// An integer that steers, by its place among an input's values.
#[derive(Clone, Copy)]
struct Count {
    index: usize,
    bits: u8,
    is_iteration: bool,
}

impl Count {
    fn get(self, input: &Input) -> i128 {
        if let Some(Argument::Bits(bits)) = input.values().nth(self.index) { signed(bits, self.bits) } else { 0 }
    }

    fn set(self, input: &mut Input, number: i128) {
        if let Some(value) = input.values_mut().nth(self.index) {
            *value = Argument::Bits(truncate(number as u128, self.bits));
        }
    }
}

impl<'a> Generator<'a> {
    pub fn new(pair: &'a Pair<'a>, seed: u64) -> Self {
        Generator {
            pair,
            roles: &pair.roles,
            constants: &pair.constants,
            may_overlap: true,
            has_extreme_counts: true,
            is_for_cpu: false,
            is_often_undefined: false,
            rng: Rng::with_seed(seed),
        }
    }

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

    fn number(&mut self, Count { bits, is_iteration, .. }: Count, data: Data) -> i128 {
        let constant = self.rng.choice(&self.constants.ints).copied().unwrap_or(0);
        match self.rng.u8(..16) {
            _ if is_iteration => [0, 0, 1, 2, self.count()][self.rng.usize(..5)],
            _ if bits == 1 => self.rng.i128(0..2),
            0..=3 => self.rng.i128(0..3),
            4 | 5 => constant.wrapping_add(self.rng.i128(-1..=1)),
            6 => constant.wrapping_sub(self.count()),
            7 => -self.count(),
            8 if self.has_extreme_counts => signed(self.drawn(data, Scalar::Int(bits)), bits),
            8 => self.rng.i128(-4..8),
            _ => self.scaled_count(),
        }
    }

    fn alignment(&self) -> i64 {
        self.constants.alignment as i64
    }

    fn stride(&mut self) -> i64 {
        self.alignment() * [1, 1, 1, 1, 2, 3, 4, 6][self.rng.usize(..8)]
    }

    fn data(&mut self, distribution: Distribution) -> Data {
        let may_alias = self.may_overlap && self.pair.finds_pointers;
        let aliasing = match self.rng.u8(..8) {
            0 if may_alias => Aliasing::Equal,
            1 if may_alias => Aliasing::Overlapping,
            _ => Aliasing::Apart,
        };
        let poison = match self.rng.u8(..8) {
            _ if self.is_for_cpu => Poison::None,
            0 => Poison::Scattered,
            1 | 2 => Poison::Unread,
            _ => Poison::None,
        };
        Data { seed: self.rng.u64(..), distribution, aliasing, poison, calls_write: self.rng.u8(..3) == 0 }
    }

    fn argument(&mut self, index: usize, data: Data) -> Argument {
        let role = &self.roles[index];
        match role.ty {
            Scalar::Pointer(_) => {
                let offset = if role.is_tied(self.roles) && self.rng.bool() {
                    self.count() as i64 * self.stride()
                } else if self.rng.u8(..3) == 0 {
                    self.alignment()
                } else {
                    0
                };
                Argument::Pointer { anchor: Anchor::Input(role.leader), offset }
            }
            Scalar::Int(bits) if role.steers => {
                let number = self.number(Count { index, bits, is_iteration: role.is_iteration }, data);
                Argument::Bits(truncate(number as u128, bits))
            }
            ty => Argument::Bits(self.drawn(data, ty)),
        }
    }

    fn can_be_low(&self, anchor: Anchor) -> bool {
        !matches!(anchor, Anchor::Global(index) if self.pair.globals.all[index].is_pointed_to)
    }

    /// Now and then one of the things that make most runs undefined, or that few bugs need.
    fn add_rarities(&mut self, input: &mut Input) {
        (input.low, input.last_event) = (None, None);
        if self.is_for_cpu {
            return;
        }
        if let Some(index) = self.rng.choice(0..self.roles.len()) {
            let role = &self.roles[index];
            if role.may_be_poison && self.rng.u8(..8) == 0 {
                input.arguments[index] = Argument::Poison;
            } else if role.ty.is_pointer() && role.size.is_none() && self.rng.u8(..12) == 0 {
                input.arguments[index] = Argument::Bits(0);
            }
        }
        if self.has_extreme_counts && self.rng.u8(..8) == 0 {
            let globals = (0..self.pair.globals.all.len()).map(Anchor::Global).filter(|&it| self.can_be_low(it));
            let anchors = input.values().filter_map(Argument::anchor).filter(|it| !matches!(it, Anchor::Global(_)));
            input.low = self.rng.choice(anchors.chain(globals).collect::<Vec<_>>());
        }
        if self.rng.u8(..12) == 0 {
            input.last_event = Some(self.rng.u8(..).leading_zeros() as usize);
        }
    }

    /// With small positive numbers, and nothing rare.
    pub fn tame(&mut self) -> Input {
        Input::of((0..self.roles.len()).map(|index| self.argument(index, Data::PLAIN)).collect(), Vec::new())
    }

    pub fn fresh(&mut self, distribution: Distribution) -> Input {
        let data = self.data(distribution);
        let arguments = (0..self.roles.len()).map(|index| self.argument(index, data)).collect();
        let mut input = Input { data, ..Input::of(arguments, Vec::new()) };
        self.add_rarities(&mut input);
        input
    }

    /// The same shape, with other data.
    pub fn redrawn(&mut self, parent: &Input, distribution: Distribution) -> Input {
        let mut input = Input { data: self.data(distribution), ..parent.clone() };
        for (index, role) in self.roles.iter().enumerate() {
            let is_data = match role.ty {
                _ if input.arguments[index] == Argument::Poison => true,
                Scalar::Pointer(_) => input.arguments[index].anchor().is_none() && self.rng.bool(),
                Scalar::Float(_) => !role.steers || self.rng.bool(),
                Scalar::Int(_) => !role.steers,
            };
            if is_data {
                input.arguments[index] = self.argument(index, input.data);
            }
        }
        // A pin in an innermost loop hides the data there, and one on a pointer hides how it may overlap.
        let (is_innermost, frees_pointers) = (&self.pair.flows[0].is_innermost, input.data.aliasing != Aliasing::Apart);
        let frees_loops = self.rng.u8(..4) > if self.is_often_undefined { 2 } else { 0 };
        let dropped = self.rng.usize(..4 * input.pins.len() + 1);
        if dropped < input.pins.len() {
            input.pins.remove(dropped);
        }
        input.pins.retain(|pin| match is_innermost.get(pin.op as usize) {
            Some(true) => !frees_loops,
            _ => !frees_pointers || pin.value.anchor().is_none() || self.rng.bool(),
        });
        if self.rng.u8(..4) == 0 {
            input.planted.clear();
        }
        self.add_rarities(&mut input);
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

    fn counts(&self, input: &Input) -> Vec<Count> {
        let of_roles = self.roles.iter().map(|role| (role.ty, role.steers, role.is_iteration));
        let all = of_roles.chain(input.pins.iter().map(|pin| (pin.ty, true, false))).enumerate();
        let count = |(index, (ty, steers, is_iteration))| match ty {
            Scalar::Int(bits) if steers => Some(Count { index, bits, is_iteration }),
            _ => None,
        };
        all.filter_map(count).collect()
    }

    /// With one of its large counts made small, and now and then with all of them but one.
    pub fn with_a_small_count(&mut self, parent: &Input) -> Option<Input> {
        let (mut input, mut large) = (parent.clone(), self.counts(parent));
        large.retain(|count| count.get(parent).unsigned_abs() > 4);
        self.rng.shuffle(&mut large);
        let changed = if self.rng.bool() { 1 } else { large.len().saturating_sub(1).max(1) };
        for count in large.get(..changed)? {
            count.set(&mut input, self.rng.i128(1..4));
        }
        Some(input)
    }

    /// With a count just past `wrapping`, where a narrow counter or product wraps. `parent` has made so many `trips`.
    pub fn past_wrapping(&mut self, parent: &Input, trips: u64, wrapping: i128, is_sparse: bool) -> Option<Input> {
        let mut counts = self.counts(parent);
        counts.retain(|count| count.bits > 8 && !count.is_iteration);
        self.rng.shuffle(&mut counts);
        // The one that is nearest to the trip count most likely decides it.
        let count = *counts.iter().min_by_key(|it| it.get(parent).abs_diff(trips.into()).min(4))?;
        // Where most iterations pick a value, the last few hide what the early ones have picked.
        let distribution =
            if is_sparse { Distribution::Zeros } else { Distribution::ALL[self.rng.usize(..Distribution::ALL.len())] };
        let mut input = Input { data: Data { poison: Poison::None, ..self.data(distribution) }, ..parent.clone() };
        if !self.is_often_undefined {
            input.pins.retain(|pin| self.pair.flows[0].is_innermost.get(pin.op as usize) != Some(&true));
        }
        count.set(&mut input, wrapping + i128::from(self.constants.width) + self.count());
        Some(input)
    }

    /// Changes what steers, once or a few times.
    pub fn steer(&mut self, input: &mut Input) {
        let counts = self.counts(input);
        let pointers: Vec<_> =
            input.values().enumerate().filter(|(_, it)| it.anchor().is_some()).map(|it| it.0).collect();
        loop {
            match (self.rng.choice(&counts), self.rng.choice(&pointers)) {
                (_, Some(&pointer)) if counts.is_empty() || self.rng.u8(..3) == 0 => {
                    self.move_pointer(input, pointer, &pointers)
                }
                (Some(&count), _) => self.change_count(input, count, &counts),
                _ => {}
            }
            if self.rng.u8(..3) > 0 {
                return;
            }
        }
    }

    fn change_count(&mut self, input: &mut Input, count: Count, all: &[Count]) {
        let (old, sign, other) =
            (count.get(input), if self.rng.u8(..3) == 0 { -1 } else { 1 }, all[self.rng.usize(..all.len())]);
        let new = match self.rng.u8(..12) {
            _ if count.is_iteration => self.number(count, input.data),
            0 | 1 => old.wrapping_add(sign * self.rng.i128(1..3)),
            2 | 3 => old.wrapping_add(sign * self.scaled_count()),
            4 => other.get(input).wrapping_add(sign * self.scaled_count()),
            5 => other.get(input),
            // Past the range of a narrow counter, or near the end of its own.
            6 if self.has_extreme_counts => extreme(self.rng.u64(..), count.bits).wrapping_sub(sign * self.count()),
            7 if self.has_extreme_counts => {
                let shift = extreme(self.rng.u64(..), count.bits).wrapping_sub(self.count()).wrapping_sub(old);
                if other.index != count.index && !other.is_iteration {
                    other.set(input, other.get(input).wrapping_add(shift));
                }
                old.wrapping_add(shift)
            }
            8 if self.has_extreme_counts => 256 + self.count(),
            _ => self.number(count, input.data),
        };
        count.set(input, new);
    }

    /// Moves every pointer of one object into another, if the input can then still be.
    fn merged(&self, parent: &Input, from: Anchor, to: Anchor, shift: i64) -> Option<Input> {
        let mut input = parent.clone();
        for value in input.values_mut() {
            if let Argument::Pointer { anchor, offset } = *value
                && anchor == from
            {
                *value = Argument::Pointer { anchor: to, offset: offset.wrapping_add(shift) };
            }
        }
        let has_moved = parent.values().any(|it| it.anchor() == Some(from));
        (self.may_overlap && has_moved && from != to && self.pair.allows_overlaps(&input)).then_some(input)
    }

    /// Moves a pointer so that its access at `moved` comes a few elements from the one at `target`, whatever their strides.
    /// Each is an anchor with an offset.
    pub fn colliding(&mut self, parent: &Input, moved: (Anchor, i64), target: (Anchor, i64)) -> Option<Input> {
        let width = self.constants.width as i64;
        let elements = if self.rng.bool() { self.rng.i64(-2..=2) } else { self.rng.i64(-width..=width) };
        let shift = (target.1.wrapping_sub(moved.1) / self.alignment() + elements).wrapping_mul(self.alignment());
        let (moved, target, shift) = match moved.0 {
            Anchor::Global(_) => (target.0, moved.0, shift.wrapping_neg()),
            _ => (moved.0, target.0, shift),
        };
        let mut input = self
            .merged(parent, moved, target, shift)
            .or_else(|| self.merged(parent, target, moved, shift.wrapping_neg()))?;
        // The bounds of a check for overlap may wrap around zero.
        if self.has_extreme_counts && !self.is_for_cpu && self.can_be_low(target) && self.rng.u8(..3) == 0 {
            input.low = Some(target);
        }
        Some(input)
    }

    fn move_pointer(&mut self, input: &mut Input, index: usize, all: &[usize]) {
        let other = all[self.rng.usize(..all.len())];
        let (
            Some(Argument::Pointer { anchor, offset }),
            Some(Argument::Pointer { anchor: mut target, offset: mut near }),
        ) = (input.values().nth(index), input.values().nth(other))
        else {
            return;
        };
        let elements = match self.rng.u8(..8) {
            0 => 0,
            1..4 => self.rng.i128(0..=self.constants.width.into()),
            _ => self.count(),
        };
        let distance = elements as i64 * if self.rng.bool() { 1 } else { -1 };
        let alone = match self.rng.u8(..12) {
            // No pointer is better aligned than the source says.
            0 => Some((anchor, offset.wrapping_add(self.alignment()))),
            1 if self.pair.obligation.start == Start::Entry => Some((anchor, offset.wrapping_add(self.rng.i64(1..4)))),
            2 if index < self.roles.len() => Some((Anchor::Input(index), 0)),
            _ if anchor == target && (index != other || self.rng.bool()) => {
                Some((anchor, near.wrapping_add(distance * self.stride())))
            }
            _ => None,
        };
        if let Some((anchor, offset)) = alone {
            if let Some(value) = input.values_mut().nth(index) {
                *value = Argument::Pointer { anchor, offset };
            }
            return;
        }
        let visible =
            self.pair.globals.all.values().enumerate().filter(|(_, it)| it.is_visible).map(|(global, _)| global);
        if let Some(global) = self.rng.choice(visible.collect::<Vec<_>>()).filter(|_| index == other) {
            let least = i64::from(self.pair.globals.all[global].margin == 0);
            (target, near) = (Anchor::Global(global), distance.abs() * self.alignment() * self.rng.i64(least..3));
        }
        let shift = near.wrapping_add(distance * self.alignment()).wrapping_sub(offset);
        if let Some(merged) = self.merged(input, anchor, target, shift) {
            *input = merged;
        }
    }
}
