//! Every kind of reduction.

use super::{Maker, Ty, Val};

impl Maker {
    pub(crate) fn reduction(&mut self) {
        let ty = if self.rng.bool() { self.arrays[1].element } else { Ty::Int(self.pick(&[8, 16, 32, 32, 64])) };
        let (phi, start) = (self.open_phi("sum", ty), self.start_value(ty));
        let next = match self.rng.u8(..12) {
            0 | 1 => self.extreme(&phi),
            2 => self.extreme_with_index(&phi),
            3..=5 => self.choice(&phi),
            6 | 7 => {
                let condition = self.condition();
                if self.rng.bool() {
                    self.branch_on(&condition, &phi, |maker| maker.arithmetic(&phi))
                } else {
                    let taken_in = self.arithmetic(&phi);
                    self.select(&condition, &taken_in, &phi)
                }
            }
            _ => self.arithmetic(&phi),
        };
        self.close_phi(&phi, &start, &next);
        if ty == self.arrays[0].element && self.one_in(5) {
            self.store_at(&next, self.arrays[0].name);
        }
        self.live_outs.push(next);
    }

    /// Often a product of extended values, as in a dot product.
    fn term(&mut self, ty: Ty) -> Val {
        if !ty.is_int() || !self.one_in(3) {
            return self.value(ty, 1);
        }
        let narrow = Ty::Int(self.pick(&[8, 8, 16]).min(ty.bits()));
        let [a, b] = [(); 2].map(|()| {
            let factor = if self.one_in(4) { self.constant(ty) } else { self.value(narrow, 0) };
            self.convert(&factor, ty)
        });
        if self.one_in(3) { a } else { self.binary("mul", &a, &b) }
    }

    fn arithmetic(&mut self, phi: &Val) -> Val {
        let ty = phi.ty;
        let flags = self.pick(&["", " reassoc", " reassoc nsz"]);
        let family: &[&str] = match ty.is_int() {
            true => {
                self.pick(&[&["add"][..], &["add"], &["add", "sub"], &["sub"], &["mul"], &["and"], &["or"], &["xor"]])
            }
            false => self.pick(&[&["fadd"][..], &["fadd", "fsub"], &["fmul"], &["fmuladd"]]),
        };
        let mut value = phi.clone();
        // What `instcombine` leaves of a sum in a narrower variable.
        if ty.is_int() && ty.bits() > 8 && self.one_in(8) {
            value = self.binary("and", &value, &Val::number(255, ty));
        }
        for _ in 0..self.pick(&[1, 1, 2]) {
            let (operation, term) = (self.pick(family), self.term(ty));
            value = match operation {
                "fmuladd" => {
                    let factor = self.value(ty, 0);
                    self.intrinsic(operation, flags, &[&term, &factor, &value])
                }
                _ if ty.is_int() => self.binary(operation, &value, &term),
                _ => self.binary(&format!("{operation}{flags}"), &value, &term),
            };
        }
        value
    }

    fn beats(&mut self, new: &Val, best: &Val) -> Val {
        let predicate = match new.ty.is_int() {
            true => self.pick(&["slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge"]),
            false => self.pick(&["olt", "ogt", "ole", "oge"]),
        };
        self.compare(predicate, new, best)
    }

    fn extreme(&mut self, phi: &Val) -> Val {
        let new = self.value(phi.ty, 1);
        if self.one_in(3) {
            let wins = self.beats(&new, phi);
            return self.select(&wins, &new, phi);
        }
        let name = match phi.ty.is_int() {
            true => self.pick(&["smin", "smax", "umin", "umax"]),
            false => self.pick(&["minnum", "maxnum", "minimum", "maximum"]),
        };
        self.intrinsic(name, "", &[phi, &new])
    }

    fn extreme_with_index(&mut self, best: &Val) -> Val {
        let (new, counter) = (self.value(best.ty, 0), self.of_counter());
        let (index, start) = (self.open_phi("where", counter.ty), self.start_value(counter.ty));
        let (name, predicates) = self.pick(&[
            ("smin", ["slt", "sle"]),
            ("smax", ["sgt", "sge"]),
            ("umin", ["ult", "ule"]),
            ("umax", ["ugt", "uge"]),
        ]);
        let predicate = self.pick(&predicates);
        let wins = if best.ty.is_int() { self.compare(predicate, &new, best) } else { self.beats(&new, best) };
        let next = self.select(&wins, &counter, &index);
        self.close_phi(&index, &start, &next);
        self.live_outs.push(next);
        if best.ty.is_int() && !self.one_in(4) {
            self.intrinsic(name, "", &[best, &new])
        } else {
            self.select(&wins, &new, best)
        }
    }

    /// Whether any iteration met a condition, or the last counter or value that did.
    fn choice(&mut self, phi: &Val) -> Val {
        let mut value = phi.clone();
        let chosen = match self.rng.u8(..6) {
            0 => self.constant(phi.ty),
            1 => self.invariant(phi.ty),
            2 => self.value(phi.ty, 0),
            _ => {
                let counter = self.of_counter();
                self.convert(&counter, phi.ty)
            }
        };
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let condition = self.condition();
            value = if self.rng.bool() {
                self.select(&condition, &chosen, &value)
            } else {
                self.select(&condition, &value, &chosen)
            };
        }
        value
    }
}
