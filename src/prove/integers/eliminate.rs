//! Solves constraints by Fourier and Motzkin's elimination, with each derived constraint tightened to the integers.

use super::sums::{Sum, TooHard, Unknown, multiply_add};

const MOST_ROWS: usize = 400;

/// How many values are tried for one unknown, and for all, where an elimination has left gaps between the integers.
const TRIES_PER_UNKNOWN: usize = 17;
const MOST_TRIES: usize = 300;

/// The guesses that something follows from, each as the bit of its depth.
pub(super) type Guesses = u128;

/// A constraint.
#[derive(Clone)]
pub(super) struct Row {
    pub sum: Sum,
    pub guesses: Guesses,
}

#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub value: i128,
    pub guesses: Guesses,
}

/// An unknown's least value, and its greatest.
pub(super) type Range = [Bound; 2];

/// Why constraints have no solution that is known.
pub(super) enum Unsolved {
    Conflict(Guesses),
    /// There may be none in the integers. It would help to know whether this constraint holds.
    Gap(Box<Sum>),
    TooHard,
}

impl From<TooHard> for Unsolved {
    fn from(_: TooHard) -> Unsolved {
        Unsolved::TooHard
    }
}

/// The least value of a sum in the ranges, or its greatest. `None` if that is too large a number.
pub(super) fn extreme(sum: &Sum, ranges: &[Range], is_greatest: bool) -> Option<Bound> {
    sum.terms.iter().try_fold(Bound { value: sum.constant, guesses: 0 }, |all, &(unknown, by)| {
        let end = ranges[unknown][usize::from((by > 0) == is_greatest)];
        Some(Bound { value: multiply_add(end.value, by, all.value).ok()?, guesses: all.guesses | end.guesses })
    })
}

/// An unknown with the constraints that it had as it was eliminated.
struct Eliminated {
    unknown: Unknown,
    rows: Vec<Row>,
}

pub(super) struct System {
    ranges: Vec<Range>,
    /// Each has several unknowns.
    rows: Vec<Row>,
    pub work: u64,
}

impl System {
    pub fn new(ranges: Vec<Range>) -> System {
        System { ranges, rows: Vec::new(), work: 0 }
    }

    pub fn add(&mut self, Row { sum, guesses }: Row) -> Result<(), Unsolved> {
        self.work += 2 + self.rows.len() as u64 / 8;
        let sum = sum.tightened();
        if let Some(greatest) = extreme(&sum, &self.ranges, true).filter(|it| it.value < 0) {
            return Err(Unsolved::Conflict(guesses | greatest.guesses));
        }
        if extreme(&sum, &self.ranges, false).is_some_and(|least| least.value >= 0) {
            return Ok(());
        }
        if let [(unknown, sign)] = sum.terms[..] {
            self.ranges[unknown][usize::from(sign < 0)] = Bound { value: -sign * sum.constant, guesses };
            return Ok(());
        }
        if let Some(other) = self.rows.iter().find(|it| it.sum.opposes(&sum) && it.sum.constant < -sum.constant) {
            return Err(Unsolved::Conflict(guesses | other.guesses));
        }
        match self.rows.iter().position(|it| it.sum.terms == sum.terms) {
            Some(alike) if self.rows[alike].sum.constant <= sum.constant => {}
            Some(alike) => self.rows[alike] = Row { sum, guesses },
            None if self.rows.len() < MOST_ROWS => self.rows.push(Row { sum, guesses }),
            None => return Err(Unsolved::TooHard),
        }
        Ok(())
    }

    /// Moves the `values` of `unknowns`, which must be all that the constraints have, as little as a solution needs.
    pub fn solve(&mut self, mut unknowns: Vec<Unknown>, values: &mut [i128]) -> Result<(), Unsolved> {
        let mut order = Vec::new();
        while let Some(position) = self.cheapest(&unknowns) {
            order.push(self.eliminate(unknowns.swap_remove(position))?);
        }
        let mut tries = MOST_TRIES;
        let is_solved = assign(&order, values, &mut tries)?;
        self.work += (MOST_TRIES - tries) as u64;
        if is_solved {
            return Ok(());
        }
        let open =
            order.iter().map(|it| (it.unknown, self.ranges[it.unknown])).filter(|(_, it)| it[0].value < it[1].value);
        let (unknown, [least, most]) = open.min_by_key(|(_, it)| it[1].value.abs_diff(it[0].value)).ok_or(TooHard)?;
        let middle = least.value + (least.value.abs_diff(most.value) / 2) as i128;
        Err(Unsolved::Gap(Box::new(Sum::of(unknown).offset(-middle - 1)?)))
    }

    /// An elimination leaves no gaps if all coefficients of one sign are units. Then the fewest new rows are best.
    fn cheapest(&mut self, unknowns: &[Unknown]) -> Option<usize> {
        self.work += self.rows.len() as u64 / 2;
        // By unknown and sign: how many rows have it, and its greatest coefficient.
        let mut uses = vec![[(1usize, 1i128); 2]; self.ranges.len()];
        for &(unknown, by) in self.rows.iter().flat_map(|row| &row.sum.terms) {
            let (count, greatest) = &mut uses[unknown][usize::from(by < 0)];
            (*count, *greatest) = (*count + 1, by.abs().max(*greatest));
        }
        (0..unknowns.len()).min_by_key(|&position| {
            let ([least, most], [below, above]) = (self.ranges[unknowns[position]], uses[unknowns[position]]);
            (least.value != most.value, below.1.min(above.1), below.0 * above.0)
        })
    }

    fn eliminate(&mut self, unknown: Unknown) -> Result<Eliminated, Unsolved> {
        let [least, most] = self.ranges[unknown];
        let mut rows = vec![
            Row { sum: Sum::of(unknown).offset(-least.value)?, guesses: least.guesses },
            Row { sum: Sum::constant(most.value).plus(&Sum::of(unknown), -1)?, guesses: most.guesses },
        ];
        rows.extend(self.rows.extract_if(.., |row| row.sum.coefficient(unknown) != 0));
        let (lower, upper): (Vec<_>, Vec<_>) = (0..rows.len()).partition(|&at| rows[at].sum.coefficient(unknown) > 0);
        let pairs = || lower.iter().flat_map(|&low| upper.iter().map(move |&high| (low, high)));
        // An equation stands for the unknown in each other row, which leaves nothing to learn from two of those.
        let equation = pairs().find(|&(low, high)| {
            let (low, high) = (&rows[low].sum, &rows[high].sum);
            low.constant == -high.constant && low.opposes(high)
        });
        for (low, high) in pairs().filter(|pair| equation.is_none_or(|it| it.0 == pair.0 || it.1 == pair.1)) {
            let (low, high) = (&rows[low], &rows[high]);
            let sum = low.sum.combined(-high.sum.coefficient(unknown), &high.sum, low.sum.coefficient(unknown));
            // To drop a row loses no solution. A false one is seen when the values are assigned.
            if let Ok(sum) = sum {
                self.add(Row { sum, guesses: low.guesses | high.guesses })?;
            }
        }
        Ok(Eliminated { unknown, rows })
    }
}

/// Gives each unknown a value, the last to be eliminated first.
fn assign(order: &[Eliminated], values: &mut [i128], tries: &mut usize) -> Result<bool, TooHard> {
    let Some((Eliminated { unknown, rows }, earlier)) = order.split_last() else { return Ok(true) };
    let before = std::mem::take(&mut values[*unknown]);
    let (mut least, mut most) = (i128::MIN, i128::MAX);
    for Row { sum, .. } in rows {
        match (sum.coefficient(*unknown), sum.at(values)?) {
            (by, rest) if by > 0 => least = least.max(-rest.div_euclid(by)),
            (by, rest) => most = most.min(rest.div_euclid(-by)),
        }
    }
    let nearest = before.min(most).max(least);
    let around = (0..TRIES_PER_UNKNOWN as i128).flat_map(|distance| [distance, -distance - 1]);
    let candidates = around.filter_map(|distance| nearest.checked_add(distance));
    for value in candidates.filter(|value| (least..=most).contains(value)).take(TRIES_PER_UNKNOWN) {
        let Some(left) = tries.checked_sub(1) else { break };
        *tries = left;
        values[*unknown] = value;
        if assign(earlier, values, tries)? {
            return Ok(true);
        }
    }
    values[*unknown] = before;
    Ok(false)
}
