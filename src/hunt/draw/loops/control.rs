//! Branches and switches with work in every arm, and more ways out of the loop.

use crate::testing::random_loop::{Maker, Part, Ty, Val};

/// An edge from the middle of the body to the loop's own exit block.
pub(super) struct Break {
    from: String,
    /// The values that dominate it.
    known: Vec<Val>,
}

impl Maker {
    /// Runs one of two to four arms, and joins their values. `arm` is given its number.
    pub(super) fn arms(&mut self, mut arm: impl FnMut(&mut Maker, usize) -> Vec<Val>) -> Vec<Val> {
        let count = self.pick(&[2, 2, 2, 3, 3, 4]);
        let (labels, join): (Vec<_>, _) = ((0..count).map(|_| self.name("arm")).collect(), self.name("join"));
        let known = if self.one_in(4) { self.switch_to(&labels) } else { self.test_for(&labels) };
        let mut ends = Vec::new();
        for (number, label) in labels.into_iter().enumerate() {
            self.start_block(label);
            let values = arm(self, number);
            self.line(format!("br label %{join}"));
            ends.push((self.block.clone(), values));
            self.known.truncate(known);
        }
        self.start_block(join);
        let joined = |(index, first): (usize, &Val)| {
            let edges: Vec<_> =
                ends.iter().map(|(from, values)| format!("[ {}, %{from} ]", values[index].text)).collect();
            self.define("v", first.ty, format!("phi {} {}", first.ty, edges.join(", ")))
        };
        ends[0].1.iter().enumerate().map(joined).collect()
    }

    /// Gives how many known values dominate all of `labels`, as `test_for` does.
    fn switch_to(&mut self, labels: &[String]) -> usize {
        let ty = Ty::Int(self.pick(&[8, 32]));
        let (value, mut numbers) = (self.value(ty, 1), [0, 1, 2, 3, 5, -1]);
        self.rng.shuffle(&mut numbers);
        let mut targets = labels[1..].to_vec();
        for _ in 0..self.rng.u8(..3) {
            targets.push(self.pick(labels));
        }
        let cases = targets.iter().zip(numbers).map(|(label, number)| format!("{ty} {number}, label %{label}"));
        self.line(format!("switch {value}, label %{} [ {} ]", labels[0], cases.collect::<Vec<_>>().join(" ")));
        self.known.len()
    }

    /// A chain of `else if`. An arm may be reached from two tests, as `||` does it.
    fn test_for(&mut self, labels: &[String]) -> usize {
        let mut targets = labels.to_vec();
        if self.one_in(5) {
            targets.insert(0, self.pick(labels));
        }
        let (mut condition, known) = (self.shared_condition(), self.known.len());
        for target in &targets[..targets.len() - 2] {
            let next = self.name("else");
            self.line(format!("br {condition}, label %{target}, label %{next}"));
            self.start_block(next);
            condition = self.shared_condition();
        }
        self.line(format!(
            "br {condition}, label %{}, label %{}",
            targets[targets.len() - 2],
            targets[targets.len() - 1]
        ));
        self.known.truncate(known);
        known
    }

    /// Leaves to a block of its own, or to the one that the latch leaves to.
    fn leave_if(&mut self, condition: &Val) -> Option<Break> {
        if self.rng.bool() {
            self.side_exit(condition, Maker::result_of);
            return None;
        }
        let on = self.name("on");
        if self.rng.bool() {
            self.line(format!("br {condition}, label %exit, label %{on}"));
        } else {
            let stays = self.binary("xor", condition, &Val::new("true", Ty::Int(1)));
            self.line(format!("br {stays}, label %{on}, label %exit"));
        }
        let edge = Break { from: self.block.clone(), known: [&self.known[..], &self.counters].concat() };
        self.start_block(on);
        if self.live_outs.is_empty() {
            let counter = self.pick(&self.counters.clone());
            self.live_outs.push(counter);
        }
        Some(edge)
    }

    /// The live-outs as the exit block has them.
    pub(super) fn joined_live_outs(&mut self, breaks: &[Break]) -> Vec<Val> {
        let live_outs = self.live_outs.clone();
        if breaks.is_empty() {
            return live_outs;
        }
        let joined = |value: Val| {
            let mut phi = format!("phi {} [ {}, %latch ]", value.ty, value.text);
            for Break { from, known } in breaks {
                let mut fitting: Vec<_> = known.iter().filter(|it| it.ty == value.ty).cloned().collect();
                fitting.push(if value.ty == Ty::Pointer {
                    Val::new(self.arrays[1].name, value.ty)
                } else {
                    self.constant(value.ty)
                });
                phi += &format!(", [ {}, %{from} ]", self.pick(&fitting).text);
            }
            self.define("v", value.ty, phi)
        };
        live_outs.into_iter().map(joined).collect()
    }

    /// An exit whose iteration is known before the loop starts.
    pub(super) fn countable_exit(&mut self) -> Option<Break> {
        let counter = self.pick(&self.counters.clone());
        let bound =
            if self.one_in(3) { Val::number(self.rng.i64(2..70), counter.ty) } else { self.invariant(counter.ty) };
        let predicate = self.pick(&["eq", "eq", "uge", "sgt"]);
        let is_there = self.compare(predicate, &counter, &bound);
        let edge = self.leave_if(&is_there);
        let value = self.value(self.arrays[0].element, 1);
        self.observe(value);
        edge
    }

    /// A part of a loop that leaves on what it has read.
    pub(super) fn search_statement(&mut self) -> Option<Break> {
        let ty = self.arrays[1].element;
        match self.rng.u8(..8) {
            0 => {
                let joined = self.arms(|maker, _| vec![maker.value(ty, 1)]);
                self.known.extend(joined);
            }
            1 => {
                let (condition, otherwise) = (self.shared_condition(), self.constant(ty));
                let joined = self.branch_on(&condition, &otherwise, |maker| {
                    let found = maker.shared_condition();
                    maker.side_exit(&found, Maker::result_of);
                    maker.value(ty, 0)
                });
                self.live_outs.push(joined);
                return None;
            }
            2 => {
                let value = self.value(ty, 1);
                self.observe(value);
            }
            3 => self.unusual_counter(),
            _ => {}
        }
        let found = self.shared_condition();
        let edge = self.leave_if(&found);
        if self.one_in(3) {
            let value = self.value(ty, 1);
            self.live_outs.push(value);
        }
        edge
    }

    /// A checksum of the integers and pointers. As an integer, a float that may be rounded could be anything.
    pub(super) fn result_of(&mut self, values: &[Val]) -> Val {
        let mut numbers = Vec::new();
        for value in values {
            match value.ty {
                Ty::Int(_) => numbers.push(value.clone()),
                Ty::Pointer => numbers.push(self.offset_of(value)),
                Ty::Float | Ty::Double => self.keep_in_global(value),
            }
        }
        self.checksum(&numbers)
    }

    fn keep_in_global(&mut self, value: &Val) {
        let global = self.name("@result");
        self.declarations.insert(format!("{global} = global {} 0.0, align 8", value.ty));
        self.store_at(value, &global);
    }

    /// A pointer as its distance from the array that it moves over.
    fn offset_of(&mut self, pointer: &Val) -> Val {
        let (wide, start) = (Ty::Int(64), Val::new(self.arrays[1].name, Ty::Pointer));
        let start = self.within(Part::Preheader, |maker| maker.extended("ptrtoint", &start, wide));
        let address = self.extended("ptrtoint", pointer, wide);
        self.binary("sub", &address, &start)
    }
}
