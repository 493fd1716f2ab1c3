//! Results that are picked under conditions, and reductions that run through branches.

use crate::testing::random_loop::{Maker, Ty, Val};

impl Maker {
    /// What a result becomes where it is picked.
    fn payload(&mut self, ty: Ty) -> Val {
        if ty == Ty::Pointer {
            return Val::new(self.some_address(self.arrays[1]), ty);
        }
        match self.rng.u8(..10) {
            0 => self.constant(ty),
            1 => self.invariant(ty),
            2 | 3 => self.value(ty, 1),
            4..=6 => {
                let counter = self.pick(&self.counters.clone());
                self.convert(&counter, ty)
            }
            _ => {
                let counter = self.of_counter();
                self.convert(&counter, ty)
            }
        }
    }

    /// Phis of any types, often those of the counters.
    fn open_results(&mut self) -> Vec<Val> {
        let open = |_| {
            let (counter, any) = (self.pick(&self.counters.clone()).ty, self.any_type());
            let ty = self.pick(&[counter, counter, counter, counter, any, any, any, Ty::Int(1), Ty::Pointer]);
            self.open_phi("pick", ty)
        };
        let mut all: Vec<_> = (0..3).map(open).collect();
        all.truncate(self.pick(&[1, 1, 1, 2, 2, 3]));
        all
    }

    fn close_results(&mut self, phis: &[Val], nexts: Vec<Val>) {
        for (phi, next) in phis.iter().zip(nexts) {
            let start =
                if phi.ty == Ty::Pointer { Val::new(self.arrays[1].name, phi.ty) } else { self.start_value(phi.ty) };
            self.close_phi(phi, &start, &next);
            self.live_outs.push(next);
        }
    }

    fn picked_if(&mut self, condition: &Val, old: &[Val]) -> Vec<Val> {
        let is_inverted = self.one_in(3);
        let pick = |old: &Val| {
            let new = self.payload(old.ty);
            if is_inverted != self.one_in(6) {
                self.select(condition, old, &new)
            } else {
                self.select(condition, &new, old)
            }
        };
        old.iter().map(pick).collect()
    }

    /// Several results under one condition, by selects, by the arms of a branch, or by both.
    pub(super) fn picked_results(&mut self) {
        let phis = self.open_results();
        let mut values = phis.clone();
        for _ in 0..self.pick(&[1, 1, 1, 1, 1, 1, 1, 2]) {
            if self.rng.bool() {
                let condition = self.shared_condition();
                values = self.picked_if(&condition, &values);
                continue;
            }
            let taken = self.rng.usize(..2);
            values = self.arms(|maker, arm| {
                if maker.one_in(6) {
                    maker.store();
                }
                if arm != taken && !maker.one_in(8) {
                    values.clone()
                } else if maker.one_in(4) {
                    let condition = maker.shared_condition();
                    maker.picked_if(&condition, &values)
                } else {
                    values.iter().map(|old| maker.payload(old.ty)).collect()
                }
            });
        }
        self.close_results(&phis, values);
    }

    /// The least or greatest element, with what else belongs to its iteration.
    pub(super) fn extreme_with_payloads(&mut self) {
        let ty = self.arrays[1].element;
        let (best, start, new) = (self.open_phi("best", ty), self.start_value(ty), self.value(ty, 0));
        let (name, predicates) = if ty.is_int() {
            self.pick(&[
                ("smin", ["slt", "sle", "sgt", "sge"]),
                ("smax", ["sgt", "sge", "slt", "sle"]),
                ("umin", ["ult", "ule", "ugt", "uge"]),
                ("umax", ["ugt", "uge", "ult", "ule"]),
            ])
        } else {
            self.pick(&[("minnum", ["olt", "ole", "ogt", "uge"]), ("maxnum", ["ogt", "oge", "olt", "ule"])])
        };
        // The last two have their operands the other way round. Now and then they do not, and the two disagree.
        let number = self.rng.usize(..4);
        let (left, right) = if (number < 2) != self.one_in(8) { (&new, &best) } else { (&best, &new) };
        let wins = self.compare(predicates[number], left, right);
        let phis = self.open_results();
        let nexts = self.picked_if(&wins, &phis);
        self.close_results(&phis, nexts);
        let next =
            if self.one_in(4) { self.select(&wins, &new, &best) } else { self.intrinsic(name, "", &[&best, &new]) };
        self.close_phi(&best, &start, &next);
        if !self.one_in(4) {
            self.live_outs.push(next);
        }
    }

    /// One reduction, to which each arm adds in its own way or not at all.
    pub(super) fn sum_over_arms(&mut self) {
        let ty = self.any_type();
        let (phi, start, flags) = (self.open_phi("sum", ty), self.start_value(ty), self.float_flags());
        let family: &[&str] = if ty.is_int() {
            self.pick(&[
                &["add", "sub"][..],
                &["add", "add nsw"],
                &["sub"],
                &["mul"],
                &["or"],
                &["and"],
                &["xor"],
                &["smax"],
                &["umin"],
            ])
        } else {
            self.pick(&[
                &["fadd"][..],
                &["fadd", "fsub"],
                &["fsub"],
                &["fmul"],
                &["maxnum"],
                &["minnum"],
                &["maximum"],
                &["minimumnum"],
            ])
        };
        let take_in = |maker: &mut Maker, sum: &Val| {
            let (operation, term) = (maker.pick(family), maker.value(ty, 1));
            let flags = if ty.is_int() { "" } else { &flags };
            if operation.contains("min") || operation.contains("max") {
                maker.intrinsic(operation, flags, &[sum, &term])
            } else {
                maker.binary(&format!("{operation}{flags}"), sum, &term)
            }
        };
        let mut sum = if self.one_in(3) { take_in(self, &phi) } else { phi.clone() };
        if !self.one_in(4) {
            sum =
                self.arms(|maker, _| vec![if maker.one_in(3) { sum.clone() } else { take_in(maker, &sum) }]).remove(0);
        }
        if sum.text == phi.text || self.one_in(3) {
            sum = take_in(self, &sum);
        }
        self.close_phi(&phi, &start, &sum);
        if self.one_in(6) {
            self.store_at(&sum, self.arrays[0].name);
        }
        self.live_outs.push(sum);
    }
}
