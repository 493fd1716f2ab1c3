//! The expression after `EXPAND SCEV`.

use crate::ir::{MAX_NESTING, Opcode, Type};
use crate::plan::{Expr, Operator};

/// `None` for what has no value before the loop, such as an outer loop's `{0,+,1}`.
pub(super) fn read(text: &str) -> Option<Expr> {
    let mut reader = Reader { rest: text, operations: 0 };
    reader.expression().filter(|_| reader.rest.trim().is_empty())
}

struct Reader<'t> {
    rest: &'t str,
    /// It bounds the depth of the result too.
    operations: usize,
}

impl<'t> Reader<'t> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'t str {
        let text = self.rest.trim_start();
        let quoted = text.get(1..).and_then(|name| name.strip_prefix('"')).and_then(|name| name.find('"'));
        let (word, rest) = text.split_at(quoted.map(|end| end + 3).or(text.find([' ', ')'])).unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    fn ty(&mut self) -> Option<Type> {
        Type::read_start(self.rest).map(|(ty, rest)| {
            self.rest = rest;
            ty
        })
    }

    fn expression(&mut self) -> Option<Expr> {
        self.operations += 1;
        if self.operations > MAX_NESTING {
            return None;
        }
        if !self.eat("(") {
            return match self.word() {
                "vscale" => Some(Expr::VScale),
                name if name.starts_with(['%', '@']) => Some(Expr::LiveIn(name.into(), None)),
                "true" => Some(Expr::Number(-1)),
                "false" => Some(Expr::Number(0)),
                digits => digits.parse().ok().map(Expr::Number),
            };
        }
        let casts = [Opcode::ZExt, Opcode::SExt, Opcode::Trunc, Opcode::PtrToInt, Opcode::PtrToAddr];
        let inner = match casts.into_iter().find(|cast| self.eat(cast.spelling())) {
            Some(cast) => self.cast(cast)?,
            None => self.chain()?,
        };
        while self.eat("<nuw>") || self.eat("<nsw>") || self.eat("<nw>") {}
        Some(inner)
    }

    fn cast(&mut self, cast: Opcode) -> Option<Expr> {
        self.ty()?;
        let operand = self.expression()?;
        let to = self.eat("to").then(|| self.ty()).flatten()?;
        self.eat(")").then(|| operand.cast(cast, to))
    }

    fn chain(&mut self) -> Option<Expr> {
        let mut total = self.expression()?;
        while !self.eat(")") {
            let (word, mut next) = (self.word(), self.expression()?);
            let operator = match word {
                "+" => Operator::Op(Opcode::Add),
                "*" => Operator::Op(Opcode::Mul),
                "/u" => Operator::Op(Opcode::UDiv),
                // It keeps poison in a later operand from mattering once an earlier one is zero.
                "umin_seq" => {
                    next = Expr::Apply(Operator::Op(Opcode::Freeze), vec![next]);
                    Operator::Intrinsic("umin")
                }
                _ => Operator::Intrinsic(["smin", "smax", "umin", "umax"].into_iter().find(|&name| name == word)?),
            };
            total = Expr::Apply(operator, vec![total, next]);
        }
        Some(total)
    }
}
