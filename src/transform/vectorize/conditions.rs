//! Assumptions as conditions that could be tested before the loop. `None` says that no such test is known.

use super::access::Access;
use super::affine::{Analysis, Wrap};
use super::nest::name;
use super::trip_count;
use crate::ir::{Class, Opcode, Predicate, Step, Type, intrinsic};
use crate::plan::{Assumption, Condition, Detail, Expr, Operator, Symbol, ValueId};
use crate::transform::sum::{Factor, Sum};

/// How many recipes an invariant that the loop computes may have.
const MOST_RECIPES: usize = 48;

/// Steps and counts below this size cannot make an address wrap.
const MODEST: i128 = 1 << 31;

impl Analysis<'_> {
    /// Two conditions with one wording are one assumption.
    pub fn assume(&mut self, text: String, condition: Condition) {
        let condition = match self.assumptions.get(&text) {
            Some(earlier) => both(&earlier.condition, &condition),
            None => condition,
        };
        self.assumptions.insert(text.clone(), Assumption { text, condition });
    }

    pub fn assume_no_wrap(&mut self, wrap: &Wrap) {
        if self.assumed_wraps.contains(wrap) {
            return;
        }
        let range = if wrap.signed { "signed" } else { "unsigned" };
        let text = format!("{} stays inside the {range} range of its type", name(self.plan, wrap.value));
        self.assumed_wraps.push(wrap.clone());
        self.assume(text, known(stays_inside(self, wrap)));
    }
}

pub(super) fn known(condition: Option<Expr>) -> Condition {
    condition.map_or(Condition::Unknown, |condition| Condition::Holds(condition.into()))
}

pub(super) fn both(a: &Condition, b: &Condition) -> Condition {
    match (a, b) {
        (Condition::Holds(a), Condition::Holds(b)) => known(all(vec![(**a).clone(), (**b).clone()])),
        (Condition::Unknown, _) | (_, Condition::Unknown) => Condition::Unknown,
        _ => Condition::Apart,
    }
}

/// In pairs, so that the depth stays small.
fn joined(mut parts: Vec<Expr>, join: impl Fn(Expr, Expr) -> Expr) -> Option<Expr> {
    parts.dedup();
    while parts.len() > 1 {
        let mut rest = parts.into_iter();
        let pairs = std::iter::from_fn(|| {
            let first = rest.next()?;
            Some(match rest.next() {
                Some(second) => join(first, second),
                None => first,
            })
        });
        parts = pairs.collect();
    }
    parts.pop()
}

pub(super) fn all(conditions: Vec<Expr>) -> Option<Expr> {
    joined(conditions, |a, b| a.binary(Opcode::And, b))
}

fn invariant(analysis: &Analysis, value: ValueId, budget: &mut usize) -> Option<Expr> {
    let plan = analysis.plan;
    let ty = plan[value].ty()?;
    let Some(recipe) = plan.definer(value) else {
        return Some(Expr::LiveIn(plan[value].ir_text()?.into(), Some(ty.clone())));
    };
    *budget = budget.checked_sub(1)?;
    let arguments = if let Detail::Call(call) = &recipe.detail { call.arguments } else { recipe.operands.len() };
    let operands: Vec<_> =
        recipe.operands().take(arguments).map(|it| invariant(analysis, it, budget)).collect::<Option<_>>()?;
    let operator = match (recipe.opcode()?, &recipe.detail) {
        (_, Detail::Predicate(predicate)) if recipe.is(Opcode::ICmp) => Operator::Compare(*predicate),
        (_, Detail::Call(call)) if ty.is_int() && operands.first()?.ty(&|_| None).as_ref() == Some(ty) => {
            Operator::Intrinsic(intrinsic::lanewise(&call.name)?)
        }
        (_, Detail::Steps(steps)) => {
            let mut bytes = Expr::Number(0);
            for (step, index) in steps.iter().zip(&operands[1..]) {
                bytes = bytes.binary(
                    Opcode::Add,
                    match *step {
                        Step::Field(offset) => Expr::Number(offset.into()),
                        Step::Scale(scale) => {
                            widened(index.clone(), false).binary(Opcode::Mul, Expr::Number(scale.into()))
                        }
                    },
                );
            }
            return Some(Expr::Apply(Operator::PtrAdd, vec![operands[0].clone(), bytes]));
        }
        (opcode, _) if opcode.class() == Class::Cast => Operator::Cast(opcode, ty.clone()),
        (opcode, _) if opcode.class() == Class::IntBinary || matches!(opcode, Opcode::Select | Opcode::Freeze) => {
            Operator::Op(opcode)
        }
        _ => return None,
    };
    Some(Expr::Apply(operator, operands))
}

/// An integer or a pointer as an `i64`.
fn widened(value: Expr, unsigned: bool) -> Expr {
    match value.ty(&|_| None) {
        Some(Type::Ptr(_)) => value.cast(Opcode::PtrToInt, Type::I64),
        Some(Type::Int(..64)) => value.cast(if unsigned { Opcode::ZExt } else { Opcode::SExt }, Type::I64),
        _ => value,
    }
}

/// A sum without counters, as an `i64`.
fn value_of(analysis: &Analysis, sum: &Sum) -> Option<Expr> {
    let mut total = Expr::Number(0);
    for (factors, coefficient) in &sum.terms {
        let mut product = Expr::Number(1);
        for factor in factors {
            let &Factor::Value { value, unsigned } = factor else { return None };
            product =
                product.binary(Opcode::Mul, widened(invariant(analysis, value, &mut { MOST_RECIPES })?, unsigned));
        }
        total = match coefficient {
            -1 => total.binary(Opcode::Sub, product),
            _ => total.binary(Opcode::Add, product.binary(Opcode::Mul, Expr::Number((*coefficient).into()))),
        };
    }
    Some(total.binary(Opcode::Add, Expr::Number(sum.constant.into())))
}

fn last_iteration() -> Expr {
    Expr::Symbol(Symbol::TripCount).binary(Opcode::Sub, Expr::Number(1))
}

fn typed(number: i128, ty: Type) -> Expr {
    Expr::LiveIn(number.to_string().into(), Some(ty))
}

fn is_between(value: Expr, least: i128, greatest: i128, ty: &Type) -> Expr {
    let (least, span) = (typed(least, ty.clone()), typed(greatest - least, ty.clone()));
    Expr::Apply(Operator::Op(Opcode::Sub), vec![value, least]).compare(Predicate::Ule, span)
}

pub(super) fn stays_inside(analysis: &Analysis, wrap: &Wrap) -> Option<Expr> {
    stays_within(analysis, wrap, 0)
}

/// Neither the least nor the greatest number is reached, so either can mean "none".
pub(super) fn stays_off_the_ends(analysis: &Analysis, wrap: &Wrap) -> Option<Expr> {
    stays_within(analysis, wrap, 1)
}

fn stays_within(analysis: &Analysis, wrap: &Wrap, margin: i128) -> Option<Expr> {
    // Twice as wide as any counter, so that the test itself cannot wrap.
    let exact = Type::Int(128);
    let (start, step) = wrap.sum.split(analysis.nest.region);
    let extended = |sum: &Sum, bits: u32, signed: bool| {
        let value = match value_of(analysis, sum)? {
            Expr::Number(number) => typed(number, Type::I64),
            value => value,
        };
        let narrow = if bits < 64 { value.cast(Opcode::Trunc, Type::Int(bits)) } else { value };
        Some(narrow.cast(if signed { Opcode::SExt } else { Opcode::ZExt }, exact.clone()))
    };
    // Where the value is extended, addresses are computed from the sum itself, so that must lie in the range.
    let is_extended = analysis.bits(wrap.value)? > wrap.bits;
    let first = if is_extended { extended(&start, 64, true)? } else { extended(&start, wrap.bits, wrap.signed)? };
    let distance =
        extended(&step, wrap.bits, true)?.binary(Opcode::Mul, last_iteration().cast(Opcode::ZExt, exact.clone()));
    let least = if wrap.signed { -(1i128 << (wrap.bits - 1)) } else { 0 };
    let ends = [first.clone(), first.binary(Opcode::Add, distance)];
    all(ends.map(|end| is_between(end, least + margin, least + (1 << wrap.bits) - 1 - margin, &exact)).into())
}

/// The bytes from `low` up to `high`, if `provided` all hold.
struct Span {
    low: Expr,
    high: Expr,
    provided: Vec<Expr>,
}

impl Span {
    /// Also what is touched up to `count` steps further on.
    fn swept(mut self, analysis: &Analysis, step: &Sum, count: Expr) -> Option<Span> {
        let distance = value_of(analysis, step)?.binary(Opcode::Mul, count.clone());
        let (down, up) = match step.as_constant() {
            Some(..0) => (distance, Expr::Number(0)),
            Some(_) => (Expr::Number(0), distance),
            None => {
                self.provided.push(is_between(value_of(analysis, step)?, -MODEST, MODEST, &Type::I64));
                (distance.clone().intrinsic("smin", Expr::Number(0)), distance.intrinsic("smax", Expr::Number(0)))
            }
        };
        Some(Span {
            low: self.low.binary(Opcode::Add, down),
            high: self.high.binary(Opcode::Add, up),
            provided: self.provided,
        })
    }

    fn apart_from(self, other: Span) -> Option<Expr> {
        // By their difference, which is exact where the two are computed from one pointer.
        let precedes = |a: &Span, b: &Span| {
            Expr::Apply(Operator::Op(Opcode::Sub), vec![b.low.clone(), a.high.clone()])
                .compare(Predicate::Sge, typed(0, Type::I64))
        };
        let apart = precedes(&self, &other).binary(Opcode::Or, precedes(&other, &self));
        all(self.provided.into_iter().chain(other.provided).chain([apart]).collect())
    }
}

/// What the first iteration touches, in all the iterations of its inner loops.
fn first_span(analysis: &mut Analysis, access: &Access) -> Option<Span> {
    let mut provided = Vec::new();
    for wrap in &access.affine.as_ref()?.unless_wrapped {
        provided.push(stays_inside(analysis, wrap)?);
    }
    let (mut start, mut sweeps) = (access.start.clone(), Vec::new());
    let innermost = |sum: &Sum| sum.counters().next();
    while let Some(inner) = innermost(&start) {
        let (fixed, step) = start.split(inner);
        let test = trip_count::latch_test(analysis.plan, inner)?;
        let count = trip_count::split(analysis, inner, test).0.first()?.most_back_edges()?;
        let count = value_of(analysis, &count)?;
        provided.push(is_between(count.clone(), 0, MODEST, &Type::I64));
        sweeps.push((step, count));
        start = fixed;
    }
    let low = value_of(analysis, &start)?;
    let span = Span { high: low.clone().binary(Opcode::Add, Expr::Number(access.bytes)), low, provided };
    sweeps.into_iter().try_fold(span, |span, (step, count)| span.swept(analysis, &step, count))
}

fn whole_span(analysis: &mut Analysis, accesses: &[&Access]) -> Option<Span> {
    let (mut lows, mut highs, mut provided) = (Vec::new(), Vec::new(), Vec::new());
    for access in accesses {
        let span = first_span(analysis, access)?.swept(analysis, &access.step, last_iteration())?;
        lows.push(span.low);
        highs.push(span.high);
        provided.extend(span.provided);
    }
    let (low, high) = (joined(lows, |a, b| a.intrinsic("umin", b))?, joined(highs, |a, b| a.intrinsic("umax", b))?);
    // An access that never runs may lie below address 0. The span would then go the long way round.
    let stay_near = |pair: &[&Access]| {
        pair[0].step == pair[1].step && pair[0].start.plus(&pair[1].start, -1).as_constant().is_some()
    };
    if !accesses.windows(2).all(stay_near) {
        let length = Expr::Apply(Operator::Op(Opcode::Sub), vec![high.clone(), low.clone()]);
        provided.push(length.compare(Predicate::Sge, typed(0, Type::I64)));
    }
    Some(Span { low, high, provided })
}

/// In every iteration that the trip count allows, the access lies in the `bytes` bytes from `start` on.
pub(super) fn lies_within(analysis: &mut Analysis, access: &Access, start: &Sum, bytes: i128) -> Option<Expr> {
    let (span, start) = (whole_span(analysis, &[access])?, value_of(analysis, start)?);
    let ends =
        [span.low, span.high].map(|end| is_between(end.binary(Opcode::Sub, start.clone()), 0, bytes, &Type::I64));
    all(span.provided.into_iter().chain(ends).chain([is_between(last_iteration(), 0, MODEST, &Type::I64)]).collect())
}

pub(super) fn ranges_apart(analysis: &mut Analysis, some: &[&Access], others: &[&Access]) -> Option<Expr> {
    whole_span(analysis, some)?.apart_from(whole_span(analysis, others)?)
}

/// `first` of a later iteration meets `second` of none of the VF × UF - 1 before it, nor without `in_order` the reverse.
pub(super) fn far_apart(analysis: &mut Analysis, first: &Access, second: &Access, in_order: bool) -> Option<Expr> {
    if first.step != second.step {
        return ranges_apart(analysis, &[first], &[second]);
    }
    let mut conditions = Vec::new();
    for (later, earlier) in [(first, second), (second, first)].into_iter().take(if in_order { 1 } else { 2 }) {
        let (step, next) = (value_of(analysis, &later.step)?, first_span(analysis, later)?);
        let next =
            Span { low: next.low.binary(Opcode::Add, step.clone()), high: next.high.binary(Opcode::Add, step), ..next };
        let further =
            Expr::Symbol(Symbol::VfTimesUf).intrinsic("umax", Expr::Number(2)).binary(Opcode::Sub, Expr::Number(2));
        conditions.push(next.swept(analysis, &later.step, further)?.apart_from(first_span(analysis, earlier)?)?);
    }
    let by_rows = all(conditions);
    match (by_rows, by_columns(analysis, first, second)) {
        (Some(rows), Some(columns)) => Some(rows.binary(Opcode::Or, columns)),
        (rows, columns) => rows.or(columns),
    }
}

/// Lanes go along a row, and the one inner loop steps down a column by more than all lanes cover.
fn by_columns(analysis: &Analysis, first: &Access, second: &Access) -> Option<Expr> {
    let [inner] = first.start.counters().collect::<Vec<_>>()[..] else { return None };
    let (along, bytes) = (i128::from(first.step.as_constant()?).abs(), first.bytes.max(second.bytes));
    let down =
        value_of(analysis, &first.start.split(inner).1).filter(|_| first.start == second.start && along >= bytes)?;
    let covered = Expr::Symbol(Symbol::VfTimesUf).binary(Opcode::Mul, Expr::Number(along));
    let size = down.clone().intrinsic("smax", Expr::Number(0).binary(Opcode::Sub, down.clone()));
    all(vec![is_between(down, -MODEST, MODEST, &Type::I64), size.compare(Predicate::Sge, covered)])
}
