//! The parser's state, and the steps that every production takes.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::lexer::{self, Kind, Token};
use crate::diagnostic::{Span, excerpt};
use crate::ir::layout::Layout;
use crate::ir::{MAX_NESTING, Type};

pub(super) struct SyntaxError {
    pub span: Span,
    pub message: String,
}

pub(super) type Parsed<T> = Result<T, Box<SyntaxError>>;

pub(super) fn fail<T>(span: Span, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(SyntaxError { span, message: message.into() }))
}

pub(super) struct Parser<'a> {
    pub text: &'a str,
    pub token: Token,
    /// Where the last token that was taken ends.
    pub taken: u32,
    pub layout: Layout,
    /// The type that each `%name` stands for, so that its uses share one.
    pub named_types: FxHashMap<&'a str, Type>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        let token = lexer::token_at(text, 0);
        Parser { text, token, taken: 0, layout: Layout::default(), named_types: FxHashMap::default(), depth: 0 }
    }

    pub fn advance(&mut self) -> Span {
        let span = self.token.span;
        self.jump(span.end as usize);
        span
    }

    pub fn jump(&mut self, to: usize) {
        self.taken = to as u32;
        self.token = lexer::token_at(self.text, to);
    }

    pub fn peek(&self) -> Token {
        lexer::token_at(self.text, self.token.span.end as usize)
    }

    pub fn since(&self, start: Span) -> Span {
        Span { start: start.start, end: self.taken }
    }

    pub fn slice(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    /// The current token if it is a word, or else the empty string.
    pub fn word(&self) -> &'a str {
        if self.token.kind == Kind::Word { self.slice(self.token.span) } else { "" }
    }

    /// The name in a `%name` or `@name` token.
    pub fn name(&self, span: Span) -> Cow<'a, str> {
        lexer::name_key(&self.slice(span)[1..])
    }

    pub fn at(&self, symbol: u8) -> bool {
        self.token.kind == Kind::Symbol(symbol)
    }

    pub fn eat(&mut self, symbol: u8) -> bool {
        let found = self.at(symbol);
        if found {
            self.advance();
        }
        found
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word() == word;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, symbol: u8) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { self.expected(&format!("`{}`", symbol as char)) }
    }

    pub fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let (span, found) = match self.token.kind {
            Kind::End => (Span { start: self.taken, end: self.taken }, "the end of the file".into()),
            Kind::Unterminated => (self.token.span, "a string or comment that never ends".into()),
            _ => (self.token.span, format!("`{}`", excerpt(self.slice(self.token.span)))),
        };
        fail(span, format!("expected {what}, found {found}"))
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let Ok(number) = self.word().parse() else { return self.expected("a number") };
        self.advance();
        Ok(number)
    }

    /// The inside of a string, with its escapes as written.
    pub fn string(&mut self) -> Parsed<&'a str> {
        if self.token.kind != Kind::String {
            return self.expected("a string");
        }
        let span = self.advance();
        Ok(&self.text[span.start as usize + 1..span.end as usize - 1])
    }

    /// Items between commas, and then `close`.
    pub fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        if !self.at(close) {
            item(self)?;
            while self.eat(b',') {
                item(self)?;
            }
        }
        self.expect(close)
    }

    /// Skips from an opening bracket past its match, showing `visit` each token between.
    pub fn skip_brackets(&mut self, mut visit: impl FnMut(Token)) -> Parsed<Span> {
        let open = self.advance();
        let mut depth = 1usize;
        while depth > 0 {
            match self.token.kind {
                Kind::Symbol(b'(' | b'[' | b'{') => depth += 1,
                Kind::Symbol(b')' | b']' | b'}') => depth -= 1,
                Kind::End | Kind::Unterminated => return fail(open, "this bracket is never closed"),
                _ => visit(self.token),
            }
            self.advance();
        }
        Ok(self.since(open))
    }

    /// Runs a production that may contain itself, within the limit that keeps the stack safe.
    pub fn nested<T>(&mut self, production: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return fail(self.token.span, format!("types and constants may nest at most {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = production(self);
        self.depth -= 1;
        result
    }
}
