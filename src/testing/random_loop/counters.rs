//! Counters of every width, which go up, down, by steps and past their range; and indexes that are made of them.

use super::{Maker, Part, Ty, Val};

pub(crate) struct Ending {
    /// The loop is entered only if this holds.
    pub guard: Option<Val>,
    pub branch: String,
}

impl Maker {
    pub(crate) fn width(&mut self) -> Ty {
        Ty::Int(self.pick(&[8, 16, 32, 32, 32, 64, 64, 64]))
    }

    /// Its next value is computed at the top of the body, so that anything may use it.
    fn counter(&mut self, start: &Val, step: &Val, flags: &str) -> (Val, Val) {
        let phi = self.open_phi("i", start.ty);
        let next = self.within(Part::Body, |maker| maker.binary(&format!("add{flags}"), &phi, step));
        self.close_phi(&phi, start, &next);
        self.counters.push(phi.clone());
        (phi, next)
    }

    /// A number of iterations from 1 on. With `has_room`, a few steps past it are still far from the end of `ty`.
    fn count(&mut self, ty: Ty, has_room: bool) -> (Val, Option<Val>) {
        let most = if ty.bits() == 8 && has_room { 63 } else { 255 };
        if let Some(trips) = self.trips {
            return (Val::number(trips.min(most), ty), None);
        }
        if self.has_constant_count || self.one_in(4) {
            let small = self.rng.i64(1..40);
            return (
                Val::number(self.pick(&[small, small, small, 8, 16, 17, 32, 33, 63, 64, 128, 255]).min(most), ty),
                None,
            );
        }
        let mut count = self.convert(&self.count.clone(), ty);
        if has_room || self.is_search || self.one_in(4) {
            let mask = if ty.bits() == 8 || self.is_search { most } else { self.pick(&[63, 511, 4095]) };
            count = self.binary("and", &count, &Val::number(mask, ty));
        }
        let predicate = if ty.bits() < 32 && !has_room { "ne" } else { "sgt" };
        let guard = self.compare(predicate, &count, &Val::number(0, ty));
        (count, Some(guard))
    }

    pub(crate) fn any_main_counter(&mut self) -> Ending {
        let ty = self.width();
        let kind = if self.is_search { self.pick(&[0, 0, 7]) } else { self.rng.u8(..13) };
        self.main_counter(ty, kind)
    }

    /// Of the thirteen kinds, 0 counts up from 0 and 7 down to it.
    pub(crate) fn main_counter(&mut self, ty: Ty, kind: u8) -> Ending {
        let number = |number: i64| Val::number(number, ty);
        if kind > 10 && matches!(ty, Ty::Int(16 | 32)) {
            return self.narrow_counter(ty);
        }
        let (count, guard) = self.count(ty, matches!(kind, 4..=6 | 8));
        let (predicate, tested, bound) = match kind {
            0..=2 => {
                let flags =
                    if ty.bits() < 32 { self.pick(&["", " nuw"]) } else { self.pick(&["", " nuw", " nuw nsw"]) };
                (self.pick(&["ne", "ult"]), self.counter(&number(0), &number(1), flags).1, count)
            }
            3 | 10 => {
                let (start, step) = (self.start_value(ty), self.pick(&[1, 1, -1]));
                let end = self.binary(if step > 0 { "add" } else { "sub" }, &start, &count);
                ("ne", self.counter(&start, &number(step), "").1, end)
            }
            4..=6 => {
                let (start, flags) = (self.pick(&[0, 0, 1, 5]), self.pick(&["", " nsw", " nuw nsw"]));
                let step = match self.one_in(5) {
                    true => {
                        let low = self.invariant(ty);
                        let low = self.binary("and", &low, &number(3));
                        self.binary("add", &low, &number(1))
                    }
                    false => number(self.pick(&[1, 2, 2, 3, 4, 7])),
                };
                let (phi, next) = self.counter(&number(start), &step, flags);
                (self.pick(&["ult", "slt", "ule", "sle"]), if self.one_in(4) { phi } else { next }, count)
            }
            8 => {
                let (step, flags, bound) = (self.pick(&[-1, -2, -3]), self.pick(&["", " nsw"]), self.pick(&[0, -1, 2]));
                ("sgt", self.counter(&count, &number(step), flags).1, number(bound))
            }
            _ => ("ne", self.counter(&count, &number(-1), "").1, number(0)),
        };
        let is_inverted = predicate == "ne" && self.rng.bool();
        let test =
            self.within(Part::Body, |it| it.compare(if is_inverted { "eq" } else { predicate }, &tested, &bound));
        let targets = if is_inverted { "label %exit, label %loop" } else { "label %loop, label %exit" };
        if self.one_in(8) {
            self.live_outs.push(tested);
        }
        Ending { guard, branch: format!("br {test}, {targets}") }
    }

    /// A counter that is compared in a wider type, so that only a check at run time can tell that it does not wrap.
    fn narrow_counter(&mut self, ty: Ty) -> Ending {
        let (wide, start) = (Ty::Int(64), self.pick(&[0, 0, 1]));
        let bound = self.count.clone();
        let guard = self.compare("sgt", &bound, &Val::number(0, wide));
        let next = self.counter(&Val::number(start, ty), &Val::number(1, ty), "").1;
        let (cast, predicate) = self.pick(&[("zext", "ult"), ("sext", "slt"), ("zext", "ule")]);
        let goes_on = self.within(Part::Body, |maker| {
            let extended = maker.extended(cast, &next, wide);
            maker.compare(predicate, &extended, &bound)
        });
        Ending { guard: Some(guard), branch: format!("br {goes_on}, label %loop, label %exit") }
    }

    /// Often near an end of the signed or the unsigned range.
    pub(crate) fn start_value(&mut self, ty: Ty) -> Val {
        let (near, half) = (self.rng.i64(-12..12), 1i64 << (ty.bits() - 1));
        match self.rng.u8(..6) {
            0 | 1 => self.invariant(ty),
            2 => Val::number(near, ty),
            3 if ty.is_int() => Val::number(half.wrapping_add(near), ty),
            _ => Val::number(self.pick(&[0, 0, 1]), ty),
        }
    }

    pub(crate) fn another_counter(&mut self, flags: &str) {
        let ty = if self.one_in(6) { Ty::Int(self.pick(&[2, 4, 7, 33])) } else { self.width() };
        let start = self.start_value(ty);
        let step = if self.one_in(5) {
            self.invariant(ty)
        } else {
            Val::number(self.pick(&[1, 1, 1, -1, -1, 2, 3, -3, 64]), ty)
        };
        let (phi, next) = self.counter(&start, &step, flags);
        if self.one_in(3) {
            let last = self.pick(&[phi, next]);
            self.live_outs.push(last);
        }
    }

    /// An expression of a counter, in the counter's own width or a narrower one.
    pub(crate) fn of_counter(&mut self) -> Val {
        let counters = self.counters.clone();
        let mut value = if self.rng.bool() { counters[0].clone() } else { self.pick(&counters) };
        for _ in 0..self.pick(&[0, 0, 0, 0, 1, 1, 1, 2]) {
            let ty = value.ty;
            let number = |maker: &mut Maker, choices: &[i64]| Val::number(maker.pick(choices), ty);
            let (operation, operand) = match self.rng.u8(..12) {
                _ if ty.bits() < 8 => break,
                0..=2 => ("add", number(self, &[1, 1, 2, 3, 4, 8, -1, -2])),
                3 => ("add", self.invariant(ty)),
                4 => ("mul", number(self, &[2, 3, 4, -1])),
                5 => ("mul", self.invariant(ty)),
                6 => (self.pick(&["urem", "srem"]), number(self, &[2, 3, 4, 8, 16, 64])),
                7 => (self.pick(&["udiv", "sdiv", "lshr", "ashr", "shl"]), number(self, &[1, 2, 3, 4])),
                8 => (self.pick(&["and", "and", "or", "xor"]), number(self, &[1, 3, 7, 15, 127, -1, -2])),
                9 => {
                    let from = self.start_value(ty);
                    value = self.binary("sub", &from, &value);
                    continue;
                }
                _ => {
                    let other = Ty::Int(self.pick(&[8, 8, 16, 32, 64]));
                    value = self.convert(&value, other);
                    continue;
                }
            };
            value = self.binary(operation, &value, &operand);
        }
        value
    }

    pub(crate) fn index(&mut self) -> Val {
        (self.draw_index)(self)
    }

    pub(crate) fn any_index(&mut self) -> Val {
        let wide = Ty::Int(64);
        let index = match self.rng.u8(..20) {
            // A search may read only what is known to be there.
            _ if self.is_search => return self.extended("zext", &self.counters[0].clone(), wide),
            0 => Val::number(self.rng.i64(0..4), wide),
            1 if self.arrays[2].element.is_int() => {
                let loaded = self.load(self.arrays[2]);
                self.binary("and", &loaded, &Val::number(15, loaded.ty))
            }
            _ => self.of_counter(),
        };
        self.convert(&index, wide)
    }
}
