//! Accesses that a vectorizer must analyze: forked, invariant, dependent, and through pointers from memory.

use crate::testing::random_loop::{Array, Maker, Part, Ty, Val};

impl Maker {
    /// Loads, stores, or changes what is at `address`. Gives the value that was there or is there now.
    fn access(&mut self, ty: Ty, address: &str) -> Val {
        let value = match self.rng.u8(..3) {
            0 => return self.load_at(ty, address),
            1 => self.value(ty, 1),
            _ => {
                let (old, other) = (self.load_at(ty, address), self.value(ty, 0));
                self.any_operation(&old, &other)
            }
        };
        self.store_at(&value, address);
        value
    }

    /// The arms touch the same few places, in any order, so that a vectorizer may merge their accesses.
    pub(super) fn accesses_in_arms(&mut self) {
        let (ty, index) = (self.arrays[0].element, self.index());
        let places = [0, self.pick(&[0, 1, 2])].map(|array| Array { element: ty, ..self.arrays[array] });
        let other = if self.rng.bool() { self.index() } else { index.clone() };
        let shared = [self.address(places[0], &index, 1, 0), self.address(places[1], &other, 1, 0)];
        let joined = self.arms(|maker, _| {
            let mut value = maker.constant(ty);
            for _ in 0..maker.pick(&[1, 1, 2, 2, 3]) {
                let address =
                    if maker.one_in(4) { maker.address(places[0], &index, 1, 0) } else { maker.pick(&shared) };
                value = maker.access(ty, &address);
                maker.known.push(value.clone());
            }
            vec![value]
        });
        self.live_outs.extend(joined.clone());
        if self.rng.bool() {
            let address = self.pick(&shared);
            self.store_at(&joined[0], &address);
        }
    }

    /// Through a phi or a select of addresses, of arrays, or of indexes.
    pub(super) fn forked_access(&mut self) {
        let (ty, index, level) = (self.arrays[0].element, self.index(), self.rng.u8(..3));
        let choice = |maker: &mut Maker| {
            let array = Array { element: ty, ..maker.pick(&maker.arrays.clone()) };
            match level {
                0 => Val::new(array.name, Ty::Pointer),
                1 => maker.index(),
                _ if maker.one_in(6) => Val::new(array.name, Ty::Pointer),
                _ => Val::new(maker.some_address(array), Ty::Pointer),
            }
        };
        let chosen = if self.rng.bool() {
            self.arms(|maker, _| vec![choice(maker)]).remove(0)
        } else {
            let (condition, a, b) = (self.shared_condition(), choice(self), choice(self));
            self.select(&condition, &a, &b)
        };
        let address = match level {
            0 => self.define("at", Ty::Pointer, format!("getelementptr inbounds {ty}, {chosen}, {index}")).text,
            1 => self.address(self.arrays[0], &chosen, 1, 0),
            _ => chosen.text,
        };
        let value = if self.rng.bool() { self.load_at(ty, &address) } else { self.access(ty, &address) };
        self.observe(value);
    }

    /// At an address that does not change, or only every few iterations.
    pub(super) fn invariant_access(&mut self) {
        let (array, wide) = (self.pick(&[0, 2, 2]), Ty::Int(64));
        let array = self.arrays[array];
        for _ in 0..self.pick(&[1, 1, 2]) {
            let index = if self.one_in(4) {
                let (counter, by) = (self.convert(&self.counters[0].clone(), wide), self.pick(&[2, 4, 8, 3]));
                self.binary("udiv", &counter, &Val::number(by, wide))
            } else {
                Val::number(self.pick(&[0, 0, 1, 7]), wide)
            };
            let address = self.address(array, &index, 1, 0);
            let touch = |maker: &mut Maker| {
                if maker.one_in(3) {
                    return maker.load_at(array.element, &address);
                }
                let value = maker.value(array.element, 1);
                maker.store_at(&value, &address);
                value
            };
            let value = if self.rng.bool() {
                let (condition, otherwise) = (self.shared_condition(), self.constant(array.element));
                self.branch_on(&condition, &otherwise, touch)
            } else {
                touch(self)
            };
            self.known.push(value.clone());
            if self.one_in(3) {
                self.observe(value);
            }
        }
    }

    /// A few accesses of one array, some bytes apart, perhaps with different strides and sizes.
    pub(super) fn dependent_accesses(&mut self) {
        let (array, wide, counter) = (self.arrays[0], Ty::Int(64), self.counters[0].clone());
        let (counter, size) = (self.convert(&counter, wide), i64::from(array.element.bits() / 8));
        let usual_stride = size * self.pick(&[1, 1, 1, -1, -1, 2, 2, 3, 4, -2]);
        let count = self.pick(&[2, 2, 3, 3, 4]);
        let stored = self.rng.u8(..count);
        let mut value = self.value(array.element, 0);
        for number in 0..count {
            let ty = if self.one_in(5) { Ty::Int(self.pick(&[8, 16, 32, 64, 24, 1])) } else { array.element };
            let stride = if self.one_in(8) { size * self.pick(&[0, 1, -1, 2]) } else { usual_stride };
            let offset = match self.rng.u8(..10) {
                0 => self.invariant(wide),
                1 => Val::number(self.rng.i64(0..40), wide),
                2 => Val::number(size * (self.trips.unwrap_or(64) + self.rng.i64(-2..2)), wide),
                _ => Val::number(size * self.pick(&[0, 0, 0, 1, 1, 2, 3, 4, 5, 8, 16, 32]), wide),
            };
            let scaled = self.binary("mul nsw", &counter, &Val::number(stride, wide));
            let bytes = self.binary("add nsw", &scaled, &offset);
            let address = self.address(Array { element: Ty::Int(8), ..array }, &bytes, 1, 0);
            if number == stored || self.one_in(4) {
                let value = self.convert(&value, ty);
                self.line(format!("store {value}, ptr {address}, align 1"));
            } else {
                let loaded = self.define("x", ty, format!("load {ty}, ptr {address}, align 1"));
                let loaded = self.convert(&loaded, array.element);
                value = self.any_operation(&value, &loaded);
            }
        }
        self.live_outs.push(value);
    }

    pub(super) fn histogram(&mut self) {
        let (wide, ty) = (Ty::Int(64), Ty::Int(self.pick(&[8, 32, 32, 64])));
        let count = |maker: &mut Maker| {
            let bucket = maker.load(Array { element: Ty::Int(8), ..maker.arrays[1] });
            let bucket = maker.extended("zext", &bucket, wide);
            let address = maker.address(Array { element: ty, ..maker.arrays[0] }, &bucket, 1, 0);
            let (old, operation) = (maker.load_at(ty, &address), maker.pick(&["add", "add", "sub"]));
            let step = if maker.rng.bool() { maker.constant(ty) } else { maker.value(ty, 0) };
            let new = if maker.one_in(4) {
                maker.binary(operation, &step, &old)
            } else {
                maker.binary(operation, &old, &step)
            };
            maker.store_at(&new, &address);
            new
        };
        let new = if self.one_in(3) {
            let condition = self.shared_condition();
            self.branch_on(&condition, &Val::number(0, ty), count)
        } else {
            count(self)
        };
        if self.one_in(6) {
            self.live_outs.push(new);
        }
    }

    /// The pointer is loaded before the loop, or from a table in each iteration.
    pub(super) fn pointer_from_memory(&mut self) {
        let (table, ty) = (Array { element: Ty::Pointer, ..self.arrays[2] }, self.arrays[0].element);
        let value = if self.rng.bool() {
            let entry = self.some_address(table);
            let pointer = self.load_at(Ty::Pointer, &entry);
            self.load_at(ty, &pointer.text)
        } else {
            let (pointer, index) =
                (self.within(Part::Preheader, |maker| maker.load_at(Ty::Pointer, table.name)), self.index());
            let address = self.define("at", Ty::Pointer, format!("getelementptr inbounds {ty}, {pointer}, {index}"));
            self.access(ty, &address.text)
        };
        self.observe(value);
    }

    /// The same work on every member of a structure, which may fill a vector.
    pub(super) fn copied_structure(&mut self) {
        let (target, factor) = (self.arrays[0], self.pick(&[2, 2, 4, 4, 8]));
        let (ty, index) = (target.element, self.simple_index());
        let source = Array { element: ty, ..self.pick(&self.arrays.clone()) };
        let operation = if ty.is_int() { self.pick(&["add", "sub", "and"]) } else { self.pick(&["fadd", "fmul"]) };
        let common = match self.rng.u8(..3) {
            0 => self.invariant(ty),
            1 => self.constant(ty),
            _ => self.load(Array { element: ty, ..self.arrays[2] }),
        };
        for member in 0..factor {
            let from = self.address(source, &index, factor, member);
            let loaded = self.load_at(ty, &from);
            let operand = if self.one_in(12) { self.constant(ty) } else { common.clone() };
            let (value, to) = (self.binary(operation, &loaded, &operand), self.address(target, &index, factor, member));
            self.store_at(&value, &to);
        }
    }
}
