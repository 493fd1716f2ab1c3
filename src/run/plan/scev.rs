//! Evaluates the expression of an `EXPAND SCEV` recipe.

use crate::ir::{MAX_NESTING, Type, sign_extend, zero_extend};
use crate::run::value::{Stop, Val, undefined, unsupported, width};

/// A number, and its width where a name or a cast gives one.
type Term = (i128, Option<u32>);

struct Reader<'t, 'n> {
    words: std::iter::Peekable<std::str::SplitWhitespace<'t>>,
    named: &'n mut dyn FnMut(&str) -> Result<Term, Stop>,
}

pub(super) fn evaluate(text: &str, named: &mut dyn FnMut(&str) -> Result<Term, Stop>) -> Result<Val, Stop> {
    let spaced = ["<nuw>", "<nsw>", "<nw>"]
        .iter()
        .fold(text.replace('(', " ( ").replace(')', " ) "), |text, flag| text.replace(flag, ""));
    Reader { words: spaced.split_whitespace().peekable(), named }.term(0).map(|term| Val::Int(term.0))
}

impl Reader<'_, '_> {
    fn term(&mut self, depth: usize) -> Result<Term, Stop> {
        match self.words.next().unwrap_or_default() {
            "(" if depth < MAX_NESTING => self.bracketed(depth + 1),
            "vscale" => Ok((1, None)),
            name if name.starts_with(['%', '@']) => (self.named)(name),
            word => {
                word.parse().map_or_else(|_| unsupported("a SCEV expression of this form"), |number| Ok((number, None)))
            }
        }
    }

    fn width(&mut self) -> Result<u32, Stop> {
        width(&self.words.next().and_then(Type::from_word).unwrap_or(Type::Void))
    }

    fn bracketed(&mut self, depth: usize) -> Result<Term, Stop> {
        if let Some(cast) =
            self.words.next_if(|word| matches!(*word, "zext" | "sext" | "trunc" | "ptrtoint" | "ptrtoaddr"))
        {
            let (from, (number, _), _, to, _) =
                (self.width()?, self.term(depth)?, self.words.next(), self.width()?, self.words.next());
            let extended =
                if cast == "zext" { zero_extend(number as u128, from) as i128 } else { sign_extend(number, from) };
            return Ok((sign_extend(extended, to), Some(to)));
        }
        let mut total = self.term(depth)?;
        while let Some(operator) = self.words.next().filter(|word| *word != ")") {
            let next = self.term(depth)?;
            let (known, a, b) = (total.1.or(next.1), total.0, next.0);
            let bits = known.unwrap_or(64);
            let (ua, ub) = (zero_extend(a as u128, bits), zero_extend(b as u128, bits));
            let result = match operator {
                "+" => a.wrapping_add(b),
                "*" => a.wrapping_mul(b),
                "/u" => ua.checked_div(ub).map_or_else(|| undefined("a division by zero"), Ok)? as i128,
                "smin" => a.min(b),
                "smax" => a.max(b),
                "umin" | "umin_seq" => ua.min(ub) as i128,
                "umax" => ua.max(ub) as i128,
                _ => return unsupported("a SCEV expression of this form"),
            };
            total = (sign_extend(result, bits), known);
        }
        Ok(total)
    }
}
