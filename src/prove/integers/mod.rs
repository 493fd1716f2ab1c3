//! Decides conditions on counts and addresses in linear integer arithmetic, far sooner than a solver can be asked.
//!
//! The search moves one `point`. A condition that is false there is explained by linear constraints, of which one must
//! fail, and each in turn is guessed to. `eliminate` finds the next point, or the guesses that conflict. So a condition
//! costs nothing until it matters. What is not linear is a function of which nothing else is known: "impossible" always carries over to the
//! bits, and a model does if all is linear.

mod eliminate;
mod point;
mod sums;

use self::eliminate::{Bound, Guesses, Row, System, Unsolved, extreme};
use self::point::Point;
pub(super) use self::point::Start;
use self::sums::{MOST_BITS, run_of_ones};
use self::sums::{Sum, TooHard};
use super::terms::{Node, Term, Terms};
use crate::semantics::IntOp;

impl Terms {
    /// Whether `condition` speaks of an overflow anywhere.
    pub fn is_about_overflow(&self, condition: Term) -> bool {
        self.closure(&[condition]).into_iter().any(|it| matches!(self.node(it), Node::Overflows { .. }))
    }

    /// Whether a model of `roots` as integers is one of their bits.
    pub fn are_linear(&self, roots: &[Term]) -> bool {
        self.closure(roots).into_iter().all(|term| self.is_linear(term))
    }

    /// Whether the integers say all of how `term` follows from its operands.
    pub fn is_linear(&self, term: Term) -> bool {
        let is_constant = |term: Term| self.value(term).is_some_and(|it| it != 0);
        let node = self.node(term);
        let widest = match *node {
            Node::IsZero(a) | Node::Less { a, .. } | Node::Overflows { a, .. } | Node::Resize { a, .. } => self.bits(a),
            _ => 0,
        };
        widest.max(self.bits(term)) <= MOST_BITS
            && match *node {
                Node::Many(IntOp::And, _) if self.bits(term) == 1 => true,
                Node::Many(IntOp::And | IntOp::Or, ref members) => {
                    matches!(members[..], [_, mask] if self.value(mask).and_then(run_of_ones).is_some())
                }
                Node::Many(IntOp::Xor, ref members) => {
                    matches!(members[..], [_, mask] if self.value(mask) == Some((1 << self.bits(term)) - 1))
                }
                Node::Many(op, _) => matches!(op, IntOp::SMin | IntOp::SMax | IntOp::UMin | IntOp::UMax),
                Node::Int(IntOp::UDiv | IntOp::URem, _, by) => is_constant(by),
                Node::Int(IntOp::LShr | IntOp::AShr, _, by) => {
                    self.value(by).is_some_and(|it| it < self.bits(term).into())
                }
                Node::Overflows { op, b, .. } => op != IntOp::Mul || is_constant(b),
                Node::Int(..) | Node::Apply(..) => false,
                _ => true,
            }
    }
}

pub(super) enum Decision {
    Impossible,
    /// The values of the terms that were wanted.
    Model(Vec<u128>),
    TooHard,
}

/// Why a search has ended without a conflict.
enum Stop {
    Model,
    TooHard,
}

impl From<TooHard> for Stop {
    fn from(_: TooHard) -> Stop {
        Stop::TooHard
    }
}

#[derive(Clone, Copy)]
struct Condition {
    term: Term,
    holds: bool,
    guesses: Guesses,
}

impl Condition {
    /// Conditions that all hold just if this one does.
    fn parts(self, terms: &Terms) -> Vec<Condition> {
        match *terms.node(self.term) {
            Node::Not(term) => Condition { term, holds: !self.holds, ..self }.parts(terms),
            _ if self.holds => terms.conjuncts(self.term).into_iter().map(|term| Condition { term, ..self }).collect(),
            _ => vec![self],
        }
    }
}

struct Search<'s> {
    point: Point<'s>,
    conditions: Vec<Condition>,
    /// The guesses, and what follows from them and the conditions.
    rows: Vec<Row>,
    most_work: u64,
}

/// Whether all of `conditions` can hold, and how much work that took.
///
/// It starts at the `last` point, since the questions of one proof have most conditions in common.
pub(super) fn decide(
    terms: &Terms,
    conditions: &[Term],
    wanted: &[Term],
    last: &mut Start,
    most_work: u64,
) -> (Decision, u64) {
    let mut search = Search { point: Point::new(terms, last), conditions: Vec::new(), rows: Vec::new(), most_work };
    let decision = match search.refute_each_way(terms, conditions) {
        Ok(()) => Decision::Impossible,
        Err(Stop::Model) => {
            let values: Result<_, _> = wanted.iter().map(|&term| search.point.evaluate(term)).collect();
            values.map_or(Decision::TooHard, Decision::Model)
        }
        Err(Stop::TooHard) => Decision::TooHard,
    };
    let (work, reached) = (search.point.work, search.point.opaque_values());
    last.extend(reached);
    (decision, work)
}

impl Search<'_> {
    /// The last condition is mostly that one of many faults happens. Each is a guess of its own, or the search would go
    /// through all ways in which the others do not.
    fn refute_each_way(&mut self, terms: &Terms, conditions: &[Term]) -> Result<(), Stop> {
        let parts = |&term: &Term| Condition { term, holds: true, guesses: 0 }.parts(terms);
        self.conditions = conditions.iter().flat_map(parts).collect();
        let Some(Condition { term: no_fault, .. }) = self.conditions.pop_if(|last| !last.holds) else {
            return self.refute(0).map(|_| ());
        };
        let count = self.conditions.len();
        for term in terms.conjuncts(no_fault) {
            self.conditions.extend(Condition { term, holds: false, guesses: 1 }.parts(terms));
            if self.refute(1)? == 0 {
                break;
            }
            self.conditions.truncate(count);
            self.rows.retain(|row| row.guesses == 0);
        }
        Ok(())
    }

    /// Constraints that hold at the point, and cannot all hold under these guesses.
    fn objection(&mut self) -> Result<(Vec<Sum>, Guesses), Stop> {
        self.point.work += self.conditions.len() as u64 / 4;
        for &Condition { term, holds, guesses } in &self.conditions {
            if (self.point.evaluate(term)? == 1) != holds {
                return Ok((self.point.explain(term, !holds)?, guesses));
            }
        }
        Ok((self.point.explain_clash()?.ok_or(Stop::Model)?, 0))
    }

    /// Gives those of the `depth` guesses so far under which the conditions cannot hold.
    fn refute(&mut self, depth: u32) -> Result<Guesses, Stop> {
        let guess = Guesses::checked_shl(1, depth).ok_or(TooHard)?;
        while self.point.work < self.most_work {
            let (not_all, mut guesses) = match self.move_point() {
                Ok(()) => self.objection()?,
                Err(Unsolved::Gap(constraint)) => (vec![constraint.denied()?, *constraint], 0),
                Err(Unsolved::Conflict(guesses)) => return Ok(guesses),
                Err(Unsolved::TooHard) => break,
            };
            let mut open = Vec::new();
            for constraint in not_all {
                match self.implying(&constraint) {
                    Some(row) => guesses |= row.guesses,
                    None => open.push(constraint),
                }
            }
            let Some(last) = open.pop() else { return Ok(guesses) };
            for constraint in open {
                self.learn(constraint.denied()?, guess);
                let conflict = self.refute(depth + 1)?;
                self.rows.retain(|row| row.guesses < guess);
                if conflict & guess == 0 {
                    return Ok(conflict);
                }
                guesses |= conflict & !guess;
                self.learn(constraint, conflict & !guess);
            }
            self.learn(last.denied()?, guesses);
        }
        Err(Stop::TooHard)
    }

    fn implying(&self, constraint: &Sum) -> Option<&Row> {
        let rows = self.rows.iter().filter(|row| row.sum.terms == constraint.terms);
        rows.filter(|row| row.sum.constant <= constraint.constant).min_by_key(|row| row.guesses)
    }

    /// A bound that rests on no guess shows of later sums that they do not wrap.
    fn learn(&mut self, sum: Sum, guesses: Guesses) {
        let is_weaker =
            |row: &Row| row.sum.terms == sum.terms && row.sum.constant >= sum.constant && guesses & !row.guesses == 0;
        self.rows.retain(|row| !is_weaker(row));
        if guesses == 0 {
            self.narrow_ranges(&sum);
        }
        self.rows.push(Row { sum, guesses });
    }

    fn narrow_ranges(&mut self, sum: &Sum) {
        let ranges = &mut self.point.ranges;
        let Some(Bound { value: slack @ 0.., .. }) = extreme(sum, ranges, true) else { return };
        for &(unknown, by) in &sum.terms {
            let ([least, most], room) = (&mut ranges[unknown], slack / by.abs());
            if by > 0 {
                least.value = least.value.max(most.value.saturating_sub(room));
            } else {
                most.value = most.value.min(least.value.saturating_add(room));
            }
        }
    }

    /// Makes all rows hold. Elimination is quick only on few, so it gets a row once that has been seen to fail.
    fn move_point(&mut self) -> Result<(), Unsolved> {
        let point = &mut self.point;
        let (mut unknowns, mut active, mut is_active) = (Vec::new(), Vec::<Row>::new(), vec![false; self.rows.len()]);
        loop {
            point.work += self.rows.len() as u64 / 2;
            let mut wanted = Vec::new();
            for (row, is_active) in self.rows.iter().zip(&mut is_active).filter(|(_, is_active)| !**is_active) {
                *is_active = row.sum.at(&point.values)? < 0;
                if *is_active {
                    wanted.extend(row.sum.terms.iter().map(|term| term.0));
                    active.push(row.clone());
                }
            }
            // A quotient may have left its range by following what it divides.
            let is_outside = |unknown: &usize| point.is_outside_its_range(*unknown);
            wanted.extend((0..point.values.len()).filter(is_outside));
            if wanted.is_empty() {
                return Ok(());
            } else if point.work > self.most_work {
                return Err(Unsolved::TooHard);
            }
            while let Some(unknown) = wanted.pop() {
                if !unknowns.contains(&unknown) {
                    unknowns.push(unknown);
                    let definition = point.definition(unknown)?;
                    wanted.extend(definition.iter().flat_map(|row| &row.sum.terms).map(|term| term.0));
                    active.extend(definition);
                }
            }
            // Bounds come first, since they make other rows needless, and of equal rows the one with the earliest guesses.
            active.sort_by_key(|row| (row.sum.terms.len() > 1, row.guesses));
            let (mut system, before) = (System::new(point.ranges.clone()), point.values.clone());
            let added = active.iter().try_for_each(|row| system.add(row.clone()));
            let solved = added.and_then(|()| system.solve(unknowns.clone(), &mut point.values));
            point.work += system.work;
            point.moved_from(&before)?;
            solved?;
        }
    }
}
