//! Terms of one bit: connectives and comparisons, and a quick way to refute one.

use rustc_hash::FxHashMap;

use super::intervals::Interval;
use super::terms::{FALSE, Linear, Node, TRUE, Term, Terms};
use crate::ir::Predicate;
use crate::semantics::{self, IntOp, signed, truncate};

/// A longer conjunction is not taken apart when it joins another, or a chain of them would take quadratic time.
const MOST_FLATTENED: usize = 48;

fn truth(holds: bool) -> Term {
    if holds { TRUE } else { FALSE }
}

impl Terms {
    pub fn not(&mut self, a: Term) -> Term {
        match *self.node(a) {
            Node::Constant(value) => truth(value == 0),
            Node::Not(inner) => inner,
            _ => self.intern(Node::Not(a), 1),
        }
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Term>) -> Term {
        let mut members = Vec::new();
        for truth in conditions {
            match self.node(truth) {
                Node::Constant(0) => return FALSE,
                Node::Constant(_) => {}
                Node::Many(IntOp::And, more) if more.len() <= MOST_FLATTENED => members.extend(more),
                _ => members.push(truth),
            }
        }
        members.sort_unstable();
        members.dedup();
        let is_denied =
            |member: &Term| matches!(self.node(*member), Node::Not(inner) if members.binary_search(inner).is_ok());
        match members[..] {
            [] => TRUE,
            [only] => only,
            _ if members.iter().any(is_denied) => FALSE,
            _ => self.make(Node::Many(IntOp::And, members), 1),
        }
    }

    pub fn any(&mut self, conditions: impl IntoIterator<Item = Term>) -> Term {
        let denials: Vec<_> = conditions.into_iter().filter(|&it| it != FALSE).collect();
        let denials: Vec<_> = denials.into_iter().map(|it| self.not(it)).collect();
        let none = self.all(denials);
        self.not(none)
    }

    pub fn conjuncts(&self, truth: Term) -> Vec<Term> {
        if let Node::Many(IntOp::And, members) = self.node(truth) { members.clone() } else { vec![truth] }
    }

    /// That one of two paths is taken. Where they have parted at one branch and differ in nothing else, it drops out.
    pub fn either_way(&mut self, a: Term, b: Term) -> Term {
        let (first, second) = (self.conjuncts(a), self.conjuncts(b));
        let (common, own): (Vec<_>, Vec<_>) = first.iter().partition(|it| second.binary_search(it).is_ok());
        let others: Vec<_> = second.into_iter().filter(|it| common.binary_search(it).is_err()).collect();
        let ways = [self.all(own), self.all(others)];
        let either = if self.not(ways[0]) == ways[1] { TRUE } else { self.any(ways) };
        self.all(common.into_iter().chain([either]))
    }

    /// `a` and not `b`.
    pub fn unless(&mut self, a: Term, b: Term) -> Term {
        if a == b {
            return FALSE;
        }
        let not_b = self.not(b);
        self.all([a, not_b])
    }

    pub(super) fn choose_truth(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        let not_condition = self.not(condition);
        match (then, otherwise) {
            (TRUE, _) => self.any([condition, otherwise]),
            (_, TRUE) => self.any([not_condition, then]),
            _ => {
                let ways = [self.all([condition, then]), self.all([not_condition, otherwise])];
                self.any(ways)
            }
        }
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        let bits = self.bits(a);
        if a == b {
            return TRUE;
        }
        if bits == 1 {
            let not_b = self.not(b);
            return self.ite(a, b, not_b);
        }
        let mut gap = self.linear(a).plus_in(&self.linear(b), u128::MAX, bits);
        if let Some(exact) = self.exact_sum(&gap, bits).filter(|_| !(self.is_count(a) && self.is_count(b))) {
            // No other multiple of the narrower width's modulus is so near.
            let width = super::intervals::length(exact.least.unsigned_abs().max(exact.most.unsigned_abs())).max(2);
            if width < bits {
                let [a, b] = [a, b].map(|it| self.resize(it, width, false));
                return self.equal(a, b);
            }
        }
        if gap.terms.last().is_some_and(|last| signed(last.1, bits) < 0) {
            gap = Linear::default().plus_in(&gap, u128::MAX, bits);
        }
        let wanted = truncate(gap.constant.wrapping_neg(), bits);
        match gap.terms[..] {
            [] => return truth(wanted == 0),
            [(only, by)] => match *self.node(only) {
                Node::Ite(condition, then, otherwise) if self.value(then).and(self.value(otherwise)).is_some() => {
                    let is_wanted =
                        |arm| truth(self.value(arm).is_some_and(|it| truncate(it.wrapping_mul(by), bits) == wanted));
                    return self.plain_ite(condition, is_wanted(then), is_wanted(otherwise));
                }
                Node::Resize { signed, a: narrow } if by == 1 && self.bits(narrow) < bits => {
                    let low = self.constant(wanted, self.bits(narrow));
                    let again = self.resize(low, bits, signed);
                    return if self.value(again) == Some(wanted) { self.equal(narrow, low) } else { FALSE };
                }
                _ if by == 1 && self.facts.excludes(only, wanted, bits) => return FALSE,
                _ => {}
            },
            _ => {}
        }
        let gap = self.sum(gap, bits);
        match self.value(gap) {
            Some(value) => truth(value == 0),
            None => self.make(Node::IsZero(gap), 1),
        }
    }

    pub fn less(&mut self, signed: bool, a: Term, b: Term) -> Term {
        let (bits, predicate) = (self.bits(a), if signed { Predicate::Slt } else { Predicate::Ult });
        if let (Some(a), Some(b)) = (self.value(a), self.value(b)) {
            return truth(semantics::compare(predicate, a, b, bits));
        }
        let (left, right) = (self.range(a, signed), self.range(b, signed));
        match left.zip(right) {
            _ if a == b => FALSE,
            Some((left, right)) if left.1 < right.0 => TRUE,
            Some((left, right)) if left.0 >= right.1 => FALSE,
            _ => self.less_in_fewest_bits(signed, a, b),
        }
    }

    fn less_in_fewest_bits(&mut self, signed: bool, a: Term, b: Term) -> Term {
        let both = self.interval(a, signed).zip(self.interval(b, signed)).map(|(a, b)| a.hull(b));
        match both.filter(|it| it.width() < self.bits(a) && !(self.is_count(a) && self.is_count(b))) {
            Some(both) => {
                let [a, b] = [a, b].map(|it| self.resize(it, both.width(), false));
                self.less(both.least < 0, a, b)
            }
            None => self.make(Node::Less { signed, a, b }, 1),
        }
    }

    pub fn compare(&mut self, predicate: Predicate, a: Term, b: Term) -> Term {
        let signed = predicate.is_signed();
        let (truth, is_denied) = match predicate.outcomes() {
            [true, false, false] => (self.less(signed, a, b), false),
            [false, false, true] => (self.less(signed, b, a), false),
            [true, true, false] => (self.less(signed, b, a), true),
            [false, true, true] => (self.less(signed, a, b), true),
            [_, is_equal, _] => (self.equal(a, b), !is_equal),
        };
        if is_denied { self.not(truth) } else { truth }
    }

    pub fn overflows(&mut self, op: IntOp, is_signed: bool, a: Term, b: Term) -> Term {
        let bits = self.bits(a);
        let is_swapped = op != IntOp::Sub && (self.value(a).is_some(), a) > (self.value(b).is_some(), b);
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        match (self.value(a), self.value(b), op) {
            (Some(a), Some(b), _) => truth(semantics::overflows(op, is_signed, a, b, bits)),
            (_, Some(0), _) => FALSE,
            _ if self.always_fits(op, is_signed, a, b) => FALSE,
            (_, Some(1), IntOp::Mul) if bits > 1 => FALSE,
            _ => self.make(Node::Overflows { op, signed: is_signed, a, b }, 1),
        }
    }

    fn always_fits(&self, op: IntOp, is_signed: bool, a: Term, b: Term) -> bool {
        let exact = self.interval(a, is_signed).zip(self.interval(b, is_signed)).and_then(|(a, b)| a.combined(op, b));
        exact.is_some_and(|exact| exact.is_inside(Interval::of_type(self.bits(a), is_signed)))
    }

    /// Whether `truth` is false by its connectives alone, with a few case splits.
    pub fn is_refuted(&self, truth: Term) -> bool {
        self.contradicts(vec![(truth, true)], FxHashMap::default(), Vec::new(), &mut 64)
    }

    /// `open` are conjunctions that are false, of which it is not yet known why.
    fn contradicts<'t>(
        &'t self,
        mut work: Vec<(Term, bool)>,
        mut known: FxHashMap<Term, bool>,
        mut open: Vec<&'t [Term]>,
        splits: &mut usize,
    ) -> bool {
        while let Some((term, holds)) = work.pop() {
            let given = self.value(self.facts.replacement(term)).map(|value| value != 0);
            match (known.insert(term, holds), self.node(term)) {
                _ if given == Some(!holds) => return true,
                (Some(before), _) if before != holds => return true,
                (Some(_), _) => {}
                (_, Node::Not(inner)) => work.push((*inner, !holds)),
                (_, Node::Many(IntOp::And, members)) if holds => work.extend(members.iter().map(|&it| (it, true))),
                (_, Node::Many(IntOp::And, members)) => open.push(members),
                _ => {}
            }
        }
        let state = |member: Term| match self.node(member) {
            Node::Not(inner) => known.get(inner).map(|holds| !holds),
            _ => known.get(&member).copied(),
        };
        open.retain(|members| members.iter().all(|&member| state(member) != Some(false)));
        let undecided =
            |members: &[Term]| members.iter().copied().filter(|&it| state(it).is_none()).collect::<Vec<_>>();
        let Some(choices) = open.iter().map(|members| undecided(members)).min_by_key(Vec::len) else { return false };
        choices.into_iter().all(|member| {
            *splits = splits.saturating_sub(1);
            *splits > 0 && self.contradicts(vec![(member, false)], known.clone(), open.clone(), splits)
        })
    }
}
