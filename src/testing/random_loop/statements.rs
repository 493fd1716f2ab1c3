//! What the body does: stores, guards, groups, recurrences and side exits.

use super::{Maker, Part, Ty, Val};

/// Makes the function's result of the values that leave the loop.
type ResultOf = fn(&mut Maker, &[Val]) -> Val;

impl Maker {
    pub(crate) fn statements(&mut self) {
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]) {
            self.within(Part::Preheader, |maker| maker.another_counter(""));
        }
        self.open_recurrences();
        for _ in 0..self.pick(&[1, 1, 1, 2, 2, 3]) {
            match self.rng.u8(..16) {
                _ if self.is_search => {
                    let found = self.condition();
                    self.side_exit(&found, Maker::checksum);
                }
                15 => self.bounds_check(Maker::checksum),
                kind => self.statement(kind),
            }
        }
        if self.is_search && self.rng.bool() {
            let value = self.value(self.arrays[1].element, 1);
            self.live_outs.push(value);
        }
        self.close_recurrences();
    }

    /// One of fifteen that stay in the loop.
    pub(crate) fn statement(&mut self, kind: u8) {
        match kind {
            0..=3 => self.store(),
            4 | 5 => self.guarded(2),
            6..=8 => self.group(),
            9..=13 => self.reduction(),
            _ => {
                let value = self.value(self.arrays[1].element, 2);
                self.live_outs.push(value);
            }
        }
    }

    pub(crate) fn open_recurrences(&mut self) {
        for _ in 0..self.pick(&[0, 0, 0, 0, 0, 1, 1, 2]) {
            let ty = self.arrays[1].element;
            let (phi, start) = (self.open_phi("last", ty), self.start_value(ty));
            self.known.extend([phi.clone(), phi.clone()]);
            self.recurrences.push((phi, start));
        }
    }

    pub(crate) fn close_recurrences(&mut self) {
        let recurrences = std::mem::take(&mut self.recurrences);
        self.known.retain(|known| recurrences.iter().all(|(phi, _)| phi.text != known.text));
        for (phi, start) in recurrences {
            let next = self.value(phi.ty, 1);
            self.close_phi(&phi, &start, &next);
            // The next one may be of the second order.
            self.known.extend([phi.clone(), phi.clone()]);
            if self.rng.bool() {
                self.live_outs.push(phi);
            }
        }
    }

    pub(crate) fn store(&mut self) {
        let array = self.pick(&[0, 0, 0, 0, 0, 2]);
        let array = self.arrays[array];
        let (address, mut value) = (self.some_address(array), self.value(array.element, 2));
        if self.one_in(4) {
            let old = self.load_at(array.element, &address);
            value = self.binary(if old.ty.is_int() { "add" } else { "fadd" }, &old, &value);
        }
        self.store_at(&value, &address);
    }

    /// Runs `then` under `condition`, and gives its value or else `otherwise`.
    pub(crate) fn branch_on(&mut self, condition: &Val, otherwise: &Val, then: impl FnOnce(&mut Maker) -> Val) -> Val {
        let (inside, after) = (self.name("then"), self.name("join"));
        self.line(format!("br {condition}, label %{inside}, label %{after}"));
        self.conditionally(inside, after, &[otherwise], then)
    }

    /// The present block has just branched to `inside`, and on one edge for each of `others` to `after`.
    fn conditionally(
        &mut self,
        inside: String,
        after: String,
        others: &[&Val],
        then: impl FnOnce(&mut Maker) -> Val,
    ) -> Val {
        let (before, known) = (self.block.clone(), self.known.len());
        self.start_block(inside);
        let value = then(self);
        let mut phi = format!("phi {} [ {}, %{} ]", value.ty, value.text, self.block);
        others.iter().for_each(|other| phi += &format!(", [ {}, %{before} ]", other.text));
        self.line(format!("br label %{after}"));
        self.start_block(after);
        self.known.truncate(known);
        self.define("v", value.ty, phi)
    }

    /// `depth` guards may stand inside each other.
    fn guarded(&mut self, depth: u32) {
        let ty = self.arrays[0].element;
        let otherwise = self.value(ty, 0);
        let work = |maker: &mut Maker| {
            match maker.rng.u8(..6) {
                0 if depth > 1 => maker.guarded(depth - 1),
                1 => maker.group(),
                2 | 3 => maker.store(),
                _ => {}
            }
            maker.value(ty, 1)
        };
        let joined = match self.rng.u8(..6) {
            0 | 1 if ty.is_int() => {
                let (divisor, dividend) = (self.value(ty, 0), self.value(ty, 0));
                let is_safe = self.compare("sgt", &divisor, &Val::number(0, ty));
                let operation = self.pick(&["udiv", "sdiv", "urem", "srem"]);
                self.branch_on(&is_safe, &otherwise, |maker| maker.binary(operation, &dividend, &divisor))
            }
            2 => {
                let (value, inside, after) = (self.value(Ty::Int(8), 0), self.name("case"), self.name("join"));
                let cases = format!("i8 0, label %{after} i8 {}, label %{after}", self.rng.u8(1..6));
                self.line(format!("switch {value}, label %{inside} [ {cases} ]"));
                self.conditionally(inside, after, &[&otherwise, &otherwise], work)
            }
            _ => {
                let condition = self.condition();
                self.branch_on(&condition, &otherwise, work)
            }
        };
        if depth == 2 && self.one_in(4) {
            self.live_outs.push(joined.clone());
        } else if !self.one_in(3) {
            let address = self.some_address(self.arrays[0]);
            self.store_at(&joined, &address);
        }
        self.known.push(joined);
    }

    /// Members of a structure or of several: loaded, worked on and stored, in any order and with gaps.
    fn group(&mut self) {
        let (factor, index) = (self.pick(&[2, 2, 2, 3, 4, 4]), self.index());
        let (target, source) = (self.arrays[0], self.pick(&[0, 1, 1]));
        let mut members: Vec<u32> = (0..factor).collect();
        if self.one_in(3) {
            self.rng.shuffle(&mut members);
        }
        if self.one_in(4) {
            members.pop();
        }
        let operation = if target.element.is_int() { self.pick(&["add", "sub", "xor"]) } else { "fmul" };
        let (mut operand, is_alike, stores_at_once) = (self.value(target.element, 0), self.rng.bool(), self.rng.bool());
        let (mut waiting, copies) = (Vec::new(), self.pick(&[1, 1, 1, 2]));
        for member in members {
            let read = if is_alike { member } else { self.rng.u32(..factor) };
            let address = self.address(self.arrays[source], &index, factor, read);
            let loaded = self.load_at(self.arrays[source].element, &address);
            let loaded = self.convert(&loaded, target.element);
            let value = self.binary(operation, &loaded, &operand);
            if !is_alike && self.rng.bool() {
                operand = self.value(target.element, 0);
            }
            waiting.push((member, value));
            if stores_at_once {
                self.store_members(&index, factor, copies, std::mem::take(&mut waiting));
            }
        }
        self.store_members(&index, factor, copies, waiting);
    }

    fn store_members(&mut self, index: &Val, factor: u32, copies: usize, values: Vec<(u32, Val)>) {
        for array in [self.arrays[0], self.arrays[2]].into_iter().take(copies) {
            for (member, value) in &values {
                let (value, address) =
                    (self.convert(value, array.element), self.address(array, index, factor, *member));
                self.store_at(&value, &address);
            }
        }
    }

    pub(crate) fn bounds_check(&mut self, result_of: ResultOf) {
        let counter = self.of_counter();
        let (bound, predicate) = (self.invariant(counter.ty), self.pick(&["eq", "eq", "uge", "sgt", "ugt"]));
        let fails = self.compare(predicate, &counter, &bound);
        self.side_exit(&fails, result_of);
        self.store();
    }

    pub(crate) fn side_exit(&mut self, condition: &Val, result_of: ResultOf) {
        let (out, on) = (self.name("out"), self.name("on"));
        let values = [&self.known[..], &self.counters].concat();
        let value = self.pick(&values);
        self.line(format!("br {condition}, label %{out}, label %{on}"));
        self.within(Part::SideExits, |maker| {
            maker.start_block(out);
            let result = result_of(maker, &[value]);
            maker.line(format!("ret {result}"));
        });
        self.start_block(on);
    }
}
