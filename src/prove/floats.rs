//! Float operations as unknown functions. A fast-math flag frees only the operation of the source that carries it.
//!
//! Such an operation gives a term of its own, which stands for any result that its flags allow. The target gets that
//! term only from the same operation on the same operands, or by regrouping operations that the source lets be regrouped.

use rustc_hash::FxHashMap;

use super::atoms::Symbol;
use super::terms::{FALSE, Node, TRUE, Term, Terms};
use crate::ir::{Flags, Predicate};
use crate::semantics::{FloatOp, Format, IntOp};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Operation {
    pub op: FloatOp,
    pub format: Format,
    pub operands: [Term; 3],
}

/// With those that are integers.
fn operand_count(op: FloatOp) -> usize {
    match op {
        FloatOp::Ldexp | FloatOp::PowInt => 2,
        FloatOp::FromInt { .. } | FloatOp::ToInt { .. } => 1,
        _ => op.float_operands(),
    }
}

/// What the source has allowed, for the target to draw on.
#[derive(Default)]
pub(super) struct Freedoms {
    /// Each operation of the source, with its loose flags and its result.
    done: FxHashMap<Operation, Vec<(Flags, Term)>>,
    /// The flags under which the source lets each kind of operation be regrouped, and those by an operand of one.
    groups: FxHashMap<(FloatOp, Format), Vec<Flags>>,
    group_of_operand: FxHashMap<(FloatOp, Term), Flags>,
    /// By a group's result: the operation by which the target has first come to it.
    pub groupings: FxHashMap<Term, Operation>,
    /// A relation is being stated, which holds up to the source's freedom: a lone operand is then its own total.
    pub states_relation: bool,
    /// A total may start as `-0.0` and be seen before any operation with `nsz`, so lanes of `+0.0` do not leave it as it is.
    pub shows_sign_of_start: bool,
}

impl Terms {
    fn magnitude(&mut self, format: Format, a: Term) -> Term {
        let mask = self.constant(format.sign() - 1, format.bits());
        self.int(IntOp::And, a, mask)
    }

    fn negated(&mut self, format: Format, a: Term) -> Term {
        let sign = self.constant(format.sign(), format.bits());
        self.int(IntOp::Xor, a, sign)
    }

    pub fn is_nan(&mut self, format: Format, a: Term) -> Term {
        let (magnitude, infinity) = (self.magnitude(format, a), self.constant(format.infinity(), format.bits()));
        self.less(false, infinity, magnitude)
    }

    pub fn is_infinite(&mut self, format: Format, a: Term) -> Term {
        let (magnitude, infinity) = (self.magnitude(format, a), self.constant(format.infinity(), format.bits()));
        self.equal(infinity, magnitude)
    }

    /// A signed integer that is ordered as the float is, with both zeros at 0.
    fn rank(&mut self, format: Format, a: Term) -> Term {
        let (magnitude, zero) = (self.magnitude(format, a), self.constant(0, format.bits()));
        let (is_negative, negated) = (self.less(true, a, zero), self.int(IntOp::Sub, zero, magnitude));
        self.plain_ite(is_negative, negated, magnitude)
    }

    pub(super) fn compare_floats(&mut self, predicate: Predicate, format: Format, a: Term, b: Term) -> Term {
        let takes_nan = predicate.holds_for_nan();
        let (nans, [a, b]) = ([a, b].map(|it| self.is_nan(format, it)), [a, b].map(|it| self.rank(format, it)));
        // One that holds for a NaN is the denial of one that does not.
        let relation = match predicate.outcomes().map(|holds| holds != takes_nan) {
            [false, false, false] => FALSE,
            [true, true, true] => TRUE,
            [true, false, false] => self.compare(Predicate::Slt, a, b),
            [true, true, false] => self.compare(Predicate::Sle, a, b),
            [false, false, true] => self.compare(Predicate::Sgt, a, b),
            [false, true, true] => self.compare(Predicate::Sge, a, b),
            [false, true, false] => self.compare(Predicate::Eq, a, b),
            [true, false, true] => self.compare(Predicate::Ne, a, b),
        };
        let has_nan = self.any(nans);
        let ordered = self.unless(relation, has_nan);
        if takes_nan { self.not(ordered) } else { ordered }
    }

    /// The result of the operation without any flag.
    fn exactly(&mut self, Operation { op, format, operands }: Operation) -> Term {
        use FloatOp::*;
        let count = operand_count(op);
        let bits = match op {
            Ldexp | PowInt | FromInt { .. } => format.bits(),
            Compare(_) | Class(_) | OutOfRange { .. } => 1,
            ToInt { bits, .. } => bits,
            _ => op.result(format).unwrap_or(format).bits(),
        };
        match op {
            Same => return operands[0],
            Abs => return self.magnitude(format, operands[0]),
            Neg => return self.negated(format, operands[0]),
            _ if self.flushes_subnormals => {
                return self.make(Node::Apply(Symbol::Float { op, format }, operands[..count].to_vec()), bits);
            }
            Compare(predicate) => return self.compare_floats(predicate, format, operands[0], operands[1]),
            _ => {}
        }
        // The sign and the payload of a NaN are open, as are the results of the library's functions.
        let values = operands.map(|operand| self.value(operand));
        let is_exact = matches!(op, Add | Mul | Div | FromInt { .. } | ToInt { .. } | OutOfRange { .. } | Class(_));
        if is_exact && values[..count].iter().all(Option::is_some) {
            let result = op.apply(format, values.map(|value| value.unwrap_or(0)));
            if op.result(format).is_none_or(|format| !format.decode(result).is_nan()) {
                return self.constant(result, bits);
            }
        }
        self.make(Node::Apply(Symbol::Float { op, format }, operands[..count].to_vec()), bits)
    }

    /// A disjunction without these of its members.
    pub fn without(&mut self, any: Term, spared: &[Term]) -> Term {
        if spared.is_empty() {
            return any;
        }
        let none = self.not(any);
        let members: Vec<_> = self.conjuncts(none).into_iter().map(|it| self.not(it)).collect();
        self.any(members.into_iter().filter(|it| !spared.contains(it)))
    }
}

impl Operation {
    fn is_extreme(self) -> bool {
        use FloatOp::{MaxNum, Maximum, MaximumNum, MinNum, Minimum, MinimumNum};
        matches!(self.op, MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum)
    }

    /// With a subtraction as an addition, and operands that commute in one order.
    fn canonical(mut self, terms: &mut Terms) -> Operation {
        if self.op == FloatOp::Sub {
            (self.op, self.operands[1]) = (FloatOp::Add, terms.negated(self.format, self.operands[1]));
        }
        if self.is_extreme() || matches!(self.op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma) {
            self.operands[..2].sort_unstable();
        }
        self
    }

    /// Those of `flags` that can change its result.
    fn freedom(self, flags: Flags) -> Flags {
        match self.op {
            _ if self.op.result(self.format).is_none() => Flags::empty(),
            FloatOp::Same | FloatOp::Neg | FloatOp::Abs | FloatOp::CopySign => flags & Flags::NSZ,
            _ if self.is_extreme() => flags & Flags::NSZ,
            _ => flags & crate::semantics::LOOSE_FLAGS,
        }
    }

    fn may_be_regrouped(self, flags: Flags) -> bool {
        match self.op {
            FloatOp::Add | FloatOp::Mul => flags.contains(Flags::REASSOC),
            // A signalling NaN makes the order count.
            FloatOp::MinNum | FloatOp::MaxNum => flags.contains(Flags::NNAN),
            _ => self.is_extreme(),
        }
    }

    fn identity(self) -> Option<u128> {
        match self.op {
            FloatOp::Add => Some(self.format.encode(-0.0)),
            FloatOp::Mul => Some(self.format.encode(1.0)),
            _ => None,
        }
    }
}

impl Freedoms {
    pub fn in_source(&mut self, terms: &mut Terms, operation: Operation, flags: Flags) -> Term {
        let operation = operation.canonical(terms);
        if let Some(masked) = self.under_mask(terms, operation, flags, Self::in_source) {
            return masked;
        }
        let freedom = operation.freedom(flags);
        let result = if operation.may_be_regrouped(flags) {
            let group = freedom | (flags & (Flags::NNAN | Flags::NINF));
            let groups = self.groups.entry((operation.op, operation.format)).or_default();
            if !groups.contains(&group) {
                groups.push(group);
            }
            self.group_of_operand.extend(operation.operands[..2].iter().map(|&it| ((operation.op, it), group)));
            self.in_any_order(terms, operation, group)
        } else {
            let exact = terms.exactly(operation);
            if freedom.is_empty() {
                exact
            } else {
                // Two operations with one exact result may differ in what a flag lets them give.
                let Operation { op, format, operands } = operation;
                let (bits, own) = (terms.bits(exact), Symbol::Float { op, format });
                let unfolded = terms.make(Node::Apply(own, operands[..operand_count(op)].to_vec()), bits);
                terms.make(Node::Apply(Symbol::Loose(freedom), vec![unfolded]), bits)
            }
        };
        let done = self.done.entry(operation).or_default();
        if !done.contains(&(freedom, result)) {
            done.push((freedom, result));
        }
        result
    }

    pub fn in_target(&mut self, terms: &mut Terms, operation: Operation, flags: Flags) -> Term {
        let operation = operation.canonical(terms);
        if let Some(masked) = self.under_mask(terms, operation, flags, Self::in_target) {
            return masked;
        }
        let result = self.granted(terms, operation, flags);
        let is_group = matches!(terms.node(result), Node::Apply(Symbol::AnyOrder { .. }, _));
        if !is_group || operation.is_extreme() || self.states_relation || operation.operands[..2].contains(&result) {
            return result;
        }
        // Each order gives one of the source's results, but two orders need not give the same one.
        let first = *self.groupings.entry(result).or_insert(operation);
        if first == operation {
            return result;
        }
        let exact = terms.exactly(operation);
        terms.make(Node::Apply(Symbol::Loose(Flags::REASSOC), vec![exact]), terms.bits(exact))
    }

    fn granted(&mut self, terms: &mut Terms, operation: Operation, flags: Flags) -> Term {
        let freedom = operation.freedom(flags);
        let granting = self.done.get(&operation).into_iter().flatten().filter(|(granted, _)| granted.contains(freedom));
        if let Some(&(_, result)) = granting.min_by_key(|(granted, _)| granted.bits().count_ones()) {
            return result;
        }
        if let Some(group) = self.group_for(terms, operation, freedom) {
            return self.in_any_order(terms, operation, group);
        }
        let exact = terms.exactly(operation);
        if freedom.is_empty() {
            exact
        } else {
            terms.make(Node::Apply(Symbol::Ungranted(freedom), vec![exact]), terms.bits(exact))
        }
    }

    /// A lane of an ordered reduction that is off takes the identity in, and leaves the total as it is.
    fn under_mask(
        &mut self,
        terms: &mut Terms,
        operation: Operation,
        flags: Flags,
        apply: fn(&mut Self, &mut Terms, Operation, Flags) -> Term,
    ) -> Option<Term> {
        let (identity, [a, b, unused]) =
            (operation.identity().filter(|_| !terms.flushes_subnormals)?, operation.operands);
        for (total, other) in [(a, b), (b, a)] {
            let Node::Ite(condition, then, otherwise) = *terms.node(other) else { continue };
            if [then, otherwise].iter().any(|&arm| terms.value(arm) == Some(identity)) {
                let [then, otherwise] = [then, otherwise].map(|arm| {
                    if terms.value(arm) == Some(identity) && !flags.contains(Flags::NSZ) {
                        return total;
                    }
                    apply(self, terms, Operation { operands: [total, arm, unused], ..operation }, flags)
                });
                return Some(terms.plain_ite(condition, then, otherwise));
            }
        }
        None
    }

    /// A guess at the source's group that an operation of the target belongs to. Only that group's results can equal it.
    fn group_for(&self, terms: &Terms, operation: Operation, freedom: Flags) -> Option<Flags> {
        let groups = self.groups.get(&(operation.op, operation.format))?;
        let of_operand = |&operand: &Term| match terms.node(operand) {
            Node::Apply(Symbol::AnyOrder { op, flags, .. }, _) if *op == operation.op => Some(*flags),
            _ => self.group_of_operand.get(&(operation.op, operand)).copied(),
        };
        let likely = operation.operands[..2].iter().filter_map(of_operand);
        likely.chain(groups.iter().copied()).find(|group| group.contains(freedom))
    }

    fn in_any_order(&self, terms: &mut Terms, operation: Operation, flags: Flags) -> Term {
        const MOST_MEMBERS: usize = 1024;
        let Operation { op, format, operands } = operation;
        let (symbol, mut members) = (Symbol::AnyOrder { op, format, flags }, Vec::new());
        // A relation must be one function of the state, but its group is guessed anew from each state's operands.
        let likely = self.groups.get(&(op, format)).into_iter().flatten().filter(|_| self.states_relation);
        let ignores_zero_sign = likely.chain([&flags]).all(|group| group.contains(Flags::NSZ))
            && !(self.states_relation && self.shows_sign_of_start);
        for &operand in &operands[..2] {
            match terms.node(operand) {
                Node::Constant(value) if Some(*value) == operation.identity() => {}
                Node::Constant(0) if op == FloatOp::Add && ignores_zero_sign => {}
                Node::Apply(inner, more) if *inner == symbol && more.len() < MOST_MEMBERS => members.extend(more),
                _ => members.push(operand),
            }
        }
        members.sort_unstable();
        if operation.is_extreme() {
            members.dedup();
        }
        match members[..] {
            [] if self.states_relation => operands[0],
            [only] if self.states_relation => only,
            _ => terms.make(Node::Apply(symbol, members), format.bits()),
        }
    }
}
