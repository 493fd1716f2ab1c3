//! Loops of any shape that a hunt knows. They are made of `random_loop`'s parts and of more, and go beyond what it
//! promises: they may be undefined on many inputs.

mod calls;
mod control;
mod function;
mod memory;
mod picks;

use self::control::Break;
use crate::testing::random_loop::{Array, Maker, Part, Ty, Val};

/// A module that defines the function `@f`.
pub(super) fn module(seed: u64) -> String {
    let mut maker = Maker::new(seed);
    maker.has_constant_count = false;
    maker.draw_index =
        |maker| if maker.is_search || !maker.one_in(6) { maker.simple_index() } else { maker.any_index() };
    let function = maker.function_around_loop();
    let function = maker.with_float_flags(&function);
    maker.module(function)
}

impl Maker {
    /// Gives the edges by which it leaves to the loop's own exit block.
    fn body(&mut self) -> Vec<Break> {
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]) {
            let flags = self.pick(&["", "", "", "", " nsw", " nuw"]);
            self.within(Part::Preheader, |maker| maker.another_counter(flags));
        }
        if self.rng.bool() {
            self.open_recurrences();
        }
        let mut breaks = Vec::new();
        for number in 0..self.pick(&[1, 1, 1, 1, 1, 1, 2, 2, 3]) {
            // Statements that store to one array mostly depend on each other in ways that a vectorizer refuses.
            if number > 0 && !self.one_in(4) {
                self.arrays[0].name = ["%d", "%e"][number - 1];
            }
            match self.rng.u8(..48) {
                _ if self.is_search => breaks.extend(self.search_statement()),
                kind @ 0..15 => self.statement(kind),
                15 => self.bounds_check(Maker::result_of),
                16 | 17 => breaks.extend(self.countable_exit()),
                _ => self.rarer_statement(),
            }
        }
        self.close_recurrences();
        breaks
    }

    fn rarer_statement(&mut self) {
        match self.rng.u8(..32) {
            0..=4 => self.picked_results(),
            5 | 6 => self.extreme_with_payloads(),
            7 | 8 => self.sum_over_arms(),
            9..=11 => self.accesses_in_arms(),
            12..=14 => self.forked_access(),
            15 | 16 => self.invariant_access(),
            17..=19 => self.dependent_accesses(),
            20 => self.histogram(),
            21 => self.pointer_from_memory(),
            22 => self.conditional_counter(),
            23 | 24 => self.stored_intrinsic(),
            25 => self.unusual_counter(),
            26 => self.copied_structure(),
            27 | 28 => self.dot_product(),
            29 => self.narrow_arithmetic(),
            _ => self.stored_call(),
        }
    }

    /// Several statements may share one, and it may be invariant.
    fn shared_condition(&mut self) -> Val {
        let earlier: Vec<_> = self.known.iter().filter(|it| it.ty == Ty::Int(1)).cloned().collect();
        let condition = match self.rng.u8(..12) {
            0..=2 if !earlier.is_empty() => return self.pick(&earlier),
            3 => {
                let number = self.invariant(Ty::Int(32));
                self.within(Part::Preheader, |maker| maker.compare("sgt", &number, &Val::number(2, number.ty)))
            }
            _ => self.condition(),
        };
        self.known.push(condition.clone());
        condition
    }

    fn any_type(&mut self) -> Ty {
        let [a, b, _] = self.arrays.map(|array| array.element);
        self.pick(&[a, b, b, Ty::Int(8), Ty::Int(16), Ty::Int(32), Ty::Int(32), Ty::Int(64), Ty::Float])
    }

    /// Stores `value`, or lets it leave the loop.
    fn observe(&mut self, value: Val) {
        if self.one_in(4) {
            self.live_outs.push(value);
        } else {
            let (value, address) = (self.convert(&value, self.arrays[0].element), self.some_address(self.arrays[0]));
            self.store_at(&value, &address);
        }
    }

    /// A counter of floats, one that passes through a narrower type, or a pointer whose last value is used.
    fn unusual_counter(&mut self) {
        let ty = self.pick(&[Ty::Float, Ty::Double, Ty::Int(32), Ty::Int(64), Ty::Pointer]);
        let phi = self.open_phi("i", ty);
        let step = self.pick(&[1, 1, 2, -1, 3]);
        let (start, next) = match ty {
            Ty::Pointer => {
                let array = self.arrays[1];
                let step = if self.one_in(4) { self.invariant(Ty::Int(64)) } else { Val::number(step, Ty::Int(64)) };
                (
                    Val::new(array.name, ty),
                    self.define("p", ty, format!("getelementptr {}, {phi}, {step}", array.element)),
                )
            }
            Ty::Int(bits) => {
                let (by, shift) = (Val::number((bits - self.pick(&[8, 16])).into(), ty), self.pick(&["ashr", "lshr"]));
                let high = self.binary("shl", &phi, &by);
                let low = self.binary(shift, &high, &by);
                self.known.push(low.clone());
                let step = if self.one_in(3) { self.invariant(ty) } else { Val::number(step, ty) };
                (self.start_value(ty), self.binary("add", &low, &step))
            }
            _ => {
                let operation = format!("{}{}", self.pick(&["fadd", "fsub"]), self.pick(&[" reassoc", " fast", ""]));
                (self.start_value(ty), self.binary(&operation, &phi, &Val::number(step, ty)))
            }
        };
        self.close_phi(&phi, &start, &next);
        let used = self.pick(&[phi, next]);
        if ty == Ty::Pointer {
            let loaded = self.load_at(self.arrays[1].element, &used.text);
            self.observe(loaded);
            self.live_outs.push(used);
        } else {
            self.known.push(used.clone());
            self.observe(used);
        }
    }

    /// It steps only on some paths, and may be the index of an access there.
    fn conditional_counter(&mut self) {
        let ty = Ty::Int(self.pick(&[8, 32, 64]));
        let (phi, start, condition) = (self.open_phi("i", ty), self.start_value(ty), self.shared_condition());
        let next = self.branch_on(&condition, &phi, |maker| {
            if maker.one_in(4) {
                let (array, index) = (maker.arrays[0], maker.convert(&phi, Ty::Int(64)));
                let (address, value) = (maker.address(array, &index, 1, 0), maker.value(array.element, 0));
                maker.store_at(&value, &address);
            }
            let (operation, step) = (maker.pick(&["add", "add nsw", "sub"]), maker.constant(ty));
            maker.binary(operation, &phi, &step)
        });
        self.close_phi(&phi, &start, &next);
        self.live_outs.push(next);
    }

    /// Arithmetic that C does in `int` on small elements, which a vectorizer may narrow again.
    fn narrow_arithmetic(&mut self) {
        let (narrow, wide) = (Ty::Int(self.pick(&[8, 8, 16])), Ty::Int(self.pick(&[32, 32, 64])));
        let first = self.value(narrow, 0);
        let mut value = self.convert(&first, wide);
        for _ in 0..self.rng.u8(1..5) {
            let other = if self.rng.bool() { self.constant(wide) } else { self.value(narrow, 0) };
            let other = self.convert(&other, wide);
            value = self.any_operation(&value, &other);
        }
        let result = self.convert(&value, narrow);
        let (array, index) = (Array { element: narrow, ..self.arrays[0] }, self.index());
        let address = self.address(array, &index, 1, 0);
        self.store_at(&result, &address);
    }

    /// Sums of extended values and their products, added or subtracted, on all paths or some.
    fn dot_product(&mut self) {
        let (narrow, ty) = self.pick(&[
            (Ty::Int(8), Ty::Int(32)),
            (Ty::Int(8), Ty::Int(32)),
            (Ty::Int(8), Ty::Int(16)),
            (Ty::Int(8), Ty::Int(64)),
            (Ty::Int(16), Ty::Int(32)),
            (Ty::Int(16), Ty::Int(64)),
            (Ty::Int(32), Ty::Int(64)),
        ]);
        let (phi, start) = (self.open_phi("sum", ty), self.start_value(ty));
        let mut sum = phi.clone();
        for _ in 0..self.pick(&[1, 1, 2, 2, 3]) {
            let take_in = |maker: &mut Maker| {
                let (term, operation) = (maker.extended_term(narrow, ty), maker.pick(&["add", "add", "sub"]));
                maker.binary(operation, &sum, &term)
            };
            sum = if self.one_in(4) {
                let condition = self.shared_condition();
                self.branch_on(&condition, &sum, take_in)
            } else {
                take_in(self)
            };
        }
        self.close_phi(&phi, &start, &sum);
        if self.one_in(8) {
            self.store_at(&sum, self.arrays[0].name);
        }
        self.live_outs.push(sum);
    }

    fn extended_term(&mut self, narrow: Ty, ty: Ty) -> Val {
        let middle = if self.one_in(3) { Ty::Int(2 * narrow.bits()) } else { ty };
        let [a, b] = [1, 2].map(|array| {
            if array == 2 && self.one_in(4) {
                return self.constant(middle);
            }
            let loaded = self.load(Array { element: narrow, ..self.arrays[array] });
            self.convert(&loaded, middle)
        });
        let term = match self.rng.u8(..8) {
            0 | 1 => a,
            2 => {
                let difference = self.binary("sub", &a, &b);
                self.call("abs", "", middle, &[&difference, &Val::new("false", Ty::Int(1))])
            }
            3 => {
                let product = self.binary("mul", &a, &b);
                self.binary("sub", &Val::number(0, middle), &product)
            }
            4 => {
                let by = self.rng.i64(1..9);
                self.binary("shl", &a, &Val::number(by, middle))
            }
            _ => self.binary("mul", &a, &b),
        };
        self.convert(&term, ty)
    }

    /// An index that is often simple, since a vectorizer refuses most stores at any other.
    fn simple_index(&mut self) -> Val {
        let wide = Ty::Int(64);
        let counter = self.counters[0].clone();
        let counter = self.convert(&counter, wide);
        match self.rng.u8(..16) {
            0 | 1 => {
                let offset = self.pick(&[1, 1, 2, 3, 4, 8]);
                self.binary("add", &counter, &Val::number(offset, wide))
            }
            2 => {
                let last = self.trips.map_or(300, |trips| trips - 1);
                self.binary("sub", &Val::number(last, wide), &counter)
            }
            3 => {
                let stride = self.pick(&[2, 2, 3, 16]);
                self.binary("mul nsw", &counter, &Val::number(stride, wide))
            }
            4 if !self.is_search => {
                let stride = self.invariant(wide);
                self.binary("mul nsw", &counter, &stride)
            }
            _ => counter,
        }
    }
}
