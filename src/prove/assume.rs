//! Turns what a case takes for true into replacements and ranges.

use super::facts::{Change, Ground};
use super::terms::{FALSE, Linear, Node, TRUE, Term, Terms};
use crate::semantics::{IntOp, signed, truncate};

impl Terms {
    /// `None` for a term that is too wide.
    pub fn range(&self, term: Term, is_signed: bool) -> Option<(i128, i128)> {
        let bits = Some(self.bits(term)).filter(|&bits| bits <= 64)?;
        let (half, stated) = (1i128 << (bits - 1), |is_signed| self.facts.ranges.get(&(term, is_signed)).copied());
        let own = match *self.node(term) {
            Node::Resize { signed, a } if self.bits(a) < bits && (is_signed || !signed) => self.range(a, signed)?,
            _ => self.interval(term, is_signed).map(|it| (it.least, it.most))?,
        };
        let other = stated(!is_signed).filter(|range| range.0 >= 0 && range.1 < half);
        Some(
            [stated(is_signed), other].into_iter().flatten().fold(own, |all, one| (all.0.max(one.0), all.1.min(one.1))),
        )
    }

    /// That a term with only a few values left has the least of them.
    pub fn least_of_few(&mut self) -> Option<Term> {
        const FEW: i128 = 16;
        let is_open = |&(term, _): &(Term, bool)| !self.facts.replacements.contains_key(&term);
        let ranges =
            self.facts.ranges.keys().copied().filter(is_open).filter_map(|key| Some((key, self.range(key.0, key.1)?)));
        let ((term, _), (least, _)) = ranges.filter(|(_, range)| (0..FEW).contains(&(range.1 - range.0))).min()?;
        let least = self.constant(least as u128, self.bits(term));
        Some(self.equal(term, least)).filter(|&truth| self.value(truth).is_none())
    }

    /// The one way in which a fact enters a proof.
    pub fn assume(&mut self, truth: Term, ground: Ground) {
        if truth == TRUE {
            return;
        }
        tracing::trace!(?truth, ?ground, "a fact");
        if let Ground::Assumed(assumption) = ground {
            self.assumed.insert(assumption);
        }
        self.facts.assumptions.push(truth);
        self.facts.trail.push(Change::Assumption);
        self.learn(truth, true);
    }

    /// `value` is made in the place of `term` from now on. The solver is not told, so it must follow from what it is.
    pub fn assume_equal(&mut self, term: Term, value: Term, ground: Ground) {
        tracing::trace!(?term, ?value, ?ground, "a fact");
        self.facts.replace(term, value);
    }

    fn learn(&mut self, truth: Term, holds: bool) {
        match self.node(truth).clone() {
            Node::Constant(_) => return,
            _ if self.facts.replacement(truth) == if holds { TRUE } else { FALSE } => return,
            Node::Not(inner) => return self.learn(inner, !holds),
            Node::Many(IntOp::And, members) if holds => members.into_iter().for_each(|member| self.learn(member, true)),
            Node::IsZero(gap) if holds => self.solve(gap),
            Node::IsZero(gap) => self.trim(gap),
            Node::Less { signed, a, b } => {
                let (low, high, apart) = if holds { (a, b, 1) } else { (b, a, 0) };
                match (self.range(low, signed), self.range(high, signed)) {
                    (Some(below), Some(above)) if self.value(low).is_some() => {
                        self.narrow(high, signed, (above.0.max(below.0 + apart), above.1))
                    }
                    (Some(below), Some(above)) if self.value(high).is_some() => {
                        self.narrow(low, signed, (below.0, below.1.min(above.1 - apart)))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        self.facts.replace(truth, if holds { TRUE } else { FALSE });
    }

    fn narrow(&mut self, term: Term, is_signed: bool, range: (i128, i128)) {
        match *self.node(term) {
            Node::Resize { signed, a } if self.bits(a) < self.bits(term) && (is_signed || !signed) => {
                self.narrow(a, signed, range)
            }
            _ if range.0 == range.1 && !self.facts.keeps_terms => {
                let value = self.constant(range.0 as u128, self.bits(term));
                let gap = self.int(IntOp::Sub, term, value);
                self.substitute(term, value);
                self.solve(gap);
            }
            _ => {
                let before = self.facts.ranges.insert((term, is_signed), range);
                self.facts.trail.push(Change::Range((term, is_signed), before));
                let ((stem, offset), bits) = (self.split(term), self.bits(term));
                let Some(own) = self.range(stem, is_signed).filter(|_| stem != term && offset != 0) else { return };
                let before = self.facts.moved.insert(stem, (offset, term));
                self.facts.trail.push(Change::Moved(stem, before));
                let (moved, least) =
                    ((range.0 - offset, range.1 - offset), if is_signed { -(1 << (bits - 1)) } else { 0 });
                // Only if taking the offset away wraps no value of the range.
                if moved.0 >= least && moved.1 < least + (1 << bits) {
                    self.narrow(stem, is_signed, (own.0.max(moved.0), own.1.min(moved.1)));
                }
            }
        }
    }

    /// `gap` is not zero, which may take an end off a range.
    fn trim(&mut self, gap: Term) {
        let (sum, bits) = (self.linear(gap), self.bits(gap));
        let ([(term, 1)], value) = (&sum.terms[..], truncate(sum.constant.wrapping_neg(), bits)) else { return };
        for (is_signed, value) in [(true, signed(value, bits)), (false, value as i128)] {
            match self.range(*term, is_signed) {
                Some((least, most)) if value == least => self.narrow(*term, is_signed, (least + 1, most)),
                Some((least, most)) if value == most => self.narrow(*term, is_signed, (least, most - 1)),
                _ => {}
            }
        }
    }

    /// `gap` is zero, so one of its terms can be written by the others.
    fn solve(&mut self, gap: Term) {
        let (mut sum, bits) = (self.linear(gap), self.bits(gap));
        let are_variables = sum.terms.iter().all(|term| matches!(self.node(term.0), Node::Variable(_)));
        let is_unit = |term: &(Term, u128)| signed(term.1, bits).unsigned_abs() == 1;
        // The newest term is in none of the others.
        let last = sum.terms.len().saturating_sub(1);
        let Some(at) = sum.terms.iter().rposition(is_unit).filter(|&at| are_variables || at == last) else { return };
        let (term, by) = sum.terms.remove(at);
        let value = self.sum(Linear::default().plus_in(&sum, by.wrapping_neg(), bits), bits);
        self.substitute(term, value);
    }

    fn substitute(&mut self, term: Term, value: Term) {
        if term == value || self.facts.keeps_terms || self.facts.replacements.contains_key(&term) {
            return;
        }
        // Earlier replacements that are sums of this term follow it.
        let (new, bits) = (self.linear(value), self.bits(term));
        let wide: Vec<_> = self
            .facts
            .replacements
            .iter()
            .filter(|it| self.value(*it.1).is_none())
            .map(|(&old, &by)| (old, by))
            .collect();
        for (old, by) in wide {
            let mut sum = self.linear(by);
            if let Some(at) = sum.terms.iter().position(|it| it.0 == term) {
                let scale = sum.terms.remove(at).1;
                let by = self.sum(sum.plus_in(&new, scale, bits), bits);
                self.facts.replace(old, by);
            }
        }
        self.facts.replace(term, value);
        self.facts.substitutions += 1;
        self.facts.trail.push(Change::Substitution);
    }
}
