//! Expresses integers and addresses as sums that are affine in the iteration counters.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::nest::Nest;
use crate::ir::alias::{Base, Pointer};
use crate::ir::{Flags, Opcode, Step, Type, zero_extend};
use crate::plan::{Assumption, Detail, Plan, Recipe, ValueId};
use crate::transform::sum::{Factor, Sum};

/// How many recipes deep a value is followed.
const MOST_DEPTH: usize = 40;

/// In which sense a sum equals a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum View {
    /// In the value's own bits.
    Wrapping,
    Signed,
    Unsigned,
}

/// A value that follows `sum` as long as that stays inside the signed or unsigned range of `bits` bits.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Wrap {
    pub value: ValueId,
    pub sum: Sum,
    pub bits: u32,
    pub signed: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Affine {
    pub sum: Sum,
    /// The sum holds only while these values do not wrap.
    pub unless_wrapped: Vec<Wrap>,
}

impl From<Sum> for Affine {
    fn from(sum: Sum) -> Affine {
        Affine { sum, unless_wrapped: Vec::new() }
    }
}

impl Affine {
    fn with(mut self, other: Affine, combine: impl FnOnce(&Sum, &Sum) -> Sum) -> Option<Affine> {
        self.sum = combine(&self.sum, &other.sum);
        self.unless_wrapped.extend(other.unless_wrapped);
        self.unless_wrapped.dedup();
        (self.sum.is_affine() && self.unless_wrapped.len() < 8).then_some(self)
    }
}

pub(super) struct Analysis<'p> {
    pub plan: &'p Plan,
    pub nest: &'p Nest,
    /// By their text, so that each is recorded once.
    pub assumptions: IndexMap<String, Assumption, FxBuildHasher>,
    pub assumed_wraps: Vec<Wrap>,
    known: FxHashMap<(ValueId, View), Option<Affine>>,
    /// The first live-in that was seen at a constant offset from each base, with that offset.
    anchors: FxHashMap<&'p Base, (ValueId, i64)>,
    depth: usize,
}

/// Whether an operation with these flags keeps its meaning when its operands are extended.
fn commutes(recipe: &Recipe, view: View) -> bool {
    let enough = match (view, recipe.is(Opcode::GetElementPtr)) {
        (View::Wrapping, _) => return true,
        (_, true) => Flags::INBOUNDS | Flags::NUSW,
        (View::Signed, _) => Flags::NSW | Flags::DISJOINT,
        (View::Unsigned, _) => Flags::NUW | Flags::DISJOINT,
    };
    recipe.flags.intersects(enough)
}

impl<'p> Analysis<'p> {
    pub fn new(plan: &'p Plan, nest: &'p Nest) -> Self {
        Analysis {
            plan,
            nest,
            assumptions: IndexMap::default(),
            assumed_wraps: Vec::new(),
            known: FxHashMap::default(),
            anchors: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn bits(&self, value: ValueId) -> Option<u32> {
        match self.plan[value].ty()? {
            Type::Int(bits @ ..=64) => Some(*bits),
            Type::Ptr(_) => Some(64),
            _ => None,
        }
    }

    pub fn pointer(&self, live_in: ValueId) -> Option<&'p Pointer> {
        self.plan.scalar_loop.as_ref()?.pointers.get(&live_in)
    }

    pub fn affine(&mut self, value: ValueId, view: View) -> Option<Affine> {
        let bits = self.bits(value)?;
        if let Some(number) = self.plan[value].as_int() {
            return Some(
                Sum::from(if view == View::Unsigned {
                    zero_extend(number as u128, bits) as i64
                } else {
                    number as i64
                })
                .into(),
            );
        }
        if let Some(known) = self.known.get(&(value, view)) {
            return known.clone();
        }
        self.depth += 1;
        let computed = self
            .plan
            .definer(value)
            .filter(|_| self.depth < MOST_DEPTH)
            .and_then(|recipe| self.compute(recipe, value, view));
        self.depth -= 1;
        let affine = computed.or_else(|| {
            self.nest
                .is_invariant(self.plan, value)
                .then(|| self.atom(value, view == View::Unsigned && bits < 64).into())
        });
        self.known.insert((value, view), affine.clone());
        affine
    }

    /// Live-in pointers at constant offsets from one base are written in terms of one of them.
    fn atom(&mut self, value: ValueId, unsigned: bool) -> Sum {
        let Some(Pointer { base, offset: Some(offset), .. }) = self.pointer(value) else {
            return Factor::Value { value, unsigned }.into();
        };
        let (anchor, anchor_offset) = *self.anchors.entry(base).or_insert((value, *offset));
        Sum { constant: offset.wrapping_sub(anchor_offset), ..Factor::Value { value: anchor, unsigned }.into() }
    }

    fn compute(&mut self, recipe: &'p Recipe, value: ValueId, view: View) -> Option<Affine> {
        use Opcode::*;
        let (plan, first) = (self.plan, recipe.operand(0)?);
        let constant = recipe.operand(1).and_then(|second| plan[second].as_int());
        let scaled = |this: &mut Self, by: i64, plus: i64| {
            this.affine(first, view)?.with(Affine::default(), |sum, _| Sum::from(plus).plus(sum, by))
        };
        match recipe.opcode()? {
            Phi => {
                let (region, step) = self.induction(value, view)?;
                self.affine(first, view)?
                    .with(step.into(), |start, step| start.plus(&step.times(&Factor::Counter(region).into()), 1))
            }
            SExt if view != View::Unsigned => self.extend(first, value, View::Signed),
            ZExt if recipe.flags.contains(Flags::NNEG) => {
                self.affine(first, View::Signed).or_else(|| self.extend(first, value, View::Unsigned))
            }
            ZExt => self.extend(first, value, View::Unsigned),
            // What `instcombine` makes of a truncation and an extension.
            And if constant.is_some_and(|mask| mask >= u32::MAX.into() && (mask + 1).count_ones() == 1) => {
                self.unless_wrapped(first, value, View::Unsigned, constant?.count_ones())
            }
            AShr if constant == Some(32) => {
                let shifted = self.affine(first, View::Wrapping)?;
                let whole = |number: i64| (number as u32 == 0).then_some(number >> 32);
                let terms = shifted
                    .sum
                    .terms
                    .iter()
                    .map(|term| Some((term.0.clone(), whole(term.1)?)))
                    .collect::<Option<_>>()?;
                self.assuming_no_wrap(
                    Affine { sum: Sum { constant: whole(shifted.sum.constant)?, terms }, ..shifted },
                    value,
                    View::Signed,
                    32,
                )
            }
            Xor if constant == Some(-1) && view != View::Unsigned => scaled(self, -1, -1),
            PtrToInt if self.bits(value) == Some(64) => self.affine(first, view),
            _ if !commutes(recipe, view) => None,
            Trunc => self.affine(first, view),
            Shl => scaled(self, 1i64.checked_shl(u32::try_from(constant?).ok()?)?, 0),
            Mul => self.affine(first, view)?.with(self.affine(recipe.operand(1)?, view)?, Sum::times),
            _ => self.affine(first, view)?.with(self.addend(recipe, 0, view)?, |a, b| a.plus(b, 1)),
        }
    }

    /// What `recipe` adds to its operand at `index`.
    fn addend(&mut self, recipe: &Recipe, index: usize, view: View) -> Option<Affine> {
        match (recipe.opcode()?, &recipe.detail) {
            (Opcode::Add, _) => self.affine(recipe.operand(1 - index)?, view),
            (Opcode::Or, _) if recipe.flags.contains(Flags::DISJOINT) => self.affine(recipe.operand(1 - index)?, view),
            (Opcode::Sub, _) if index == 0 => {
                Affine::default().with(self.affine(recipe.operand(1)?, view)?, |zero, it| zero.plus(it, -1))
            }
            (Opcode::GetElementPtr, Detail::Steps(steps)) if index == 0 => steps
                .iter()
                .zip(recipe.operands().skip(1))
                .try_fold(Affine::default(), |total, (step, index)| match *step {
                    Step::Field(offset) => total.with(Sum::from(offset).into(), |a, b| a.plus(b, 1)),
                    Step::Scale(scale) => {
                        let index = if self.bits(index)? < 64 {
                            self.extend(index, index, View::Signed)
                        } else {
                            self.affine(index, View::Wrapping)
                        };
                        total.with(index?, |a, b| a.plus(b, scale))
                    }
                }),
            _ => None,
        }
    }

    fn extend(&mut self, narrow: ValueId, wide: ValueId, view: View) -> Option<Affine> {
        self.affine(narrow, view).or_else(|| self.unless_wrapped(narrow, wide, view, self.bits(narrow)?))
    }

    fn unless_wrapped(&mut self, narrow: ValueId, wide: ValueId, view: View, bits: u32) -> Option<Affine> {
        let affine = self.affine(narrow, View::Wrapping)?;
        self.assuming_no_wrap(affine, wide, view, bits)
    }

    fn assuming_no_wrap(&self, mut affine: Affine, wide: ValueId, view: View, bits: u32) -> Option<Affine> {
        affine.sum.split(self.nest.region).1.as_constant().filter(|&step| step != 0 && step.unsigned_abs() < 128)?;
        affine.unless_wrapped.push(Wrap { value: wide, sum: affine.sum.clone(), bits, signed: view == View::Signed });
        (!self.nest.has_inner_loops).then_some(affine)
    }

    /// If `phi` is a header phi that each iteration adds an invariant to: its loop, and that step.
    pub fn induction(&mut self, phi: ValueId, view: View) -> Option<(crate::plan::NodeId, Sum)> {
        let plan = self.plan;
        let recipe = plan.definer(phi).filter(|recipe| plan.is_entry(recipe.block))?;
        let (region, [start, mut value]) = (plan[recipe.block].parent?, recipe.exactly()?);
        // A count up from a non-negative start that has no signed wrap has no unsigned wrap either.
        if view == View::Unsigned
            && plan[start].as_int().is_some_and(|start| start >= 0)
            && let Some(signed) =
                self.induction(phi, View::Signed).filter(|it| it.1.as_constant().is_some_and(|step| step > 0))
        {
            return Some(signed);
        }
        let mut step = Sum::default();
        for _ in 0..MOST_DEPTH {
            if value == phi {
                return self.bits(phi).map(|_| (region, step));
            }
            let link = plan.definer(value).filter(|link| commutes(link, view))?;
            let mut moving = link.operands().enumerate().filter(|it| !self.nest.is_invariant(plan, it.1));
            let (index, before) = moving.next().filter(|_| moving.next().is_none())?;
            step = step.plus(&self.addend(link, index, view)?.sum, 1);
            value = before;
        }
        None
    }
}
