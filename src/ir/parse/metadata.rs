//! Metadata is most of a file and little of it is needed, so a node is read when it is asked for.

use compact_str::CompactString;

use super::cursor::{Parsed, Parser};
#[cfg(feature = "equiv")]
use super::lexer::token_at;
use super::lexer::{Kind, unescape};
use crate::ir::metadata::{Field, MetadataNode};
use crate::ir::{Function, Inst, Module, Type};

impl Module {
    pub(crate) fn metadata_node(&self, number: u32) -> Option<MetadataNode> {
        let mut parser = Parser::new(self.source.slice(*self.metadata.get(&number)?));
        parser.advance();
        parser.expect(b'=').ok()?;
        match parser.field().ok()? {
            Field::Inline(node) => Some(*node),
            _ => None,
        }
    }
}

impl Field {
    pub(super) fn read(text: &str) -> Field {
        Parser::new(text).field().unwrap_or_else(|_| Field::Other(text.into()))
    }
}

impl Parser<'_> {
    /// `!kind` and its node.
    pub fn attachment(&mut self) -> Parsed<(CompactString, Field)> {
        let (kind, start) = (self.advance(), self.token.span);
        self.metadata(|_| {})?;
        Ok((self.slice(kind)[1..].into(), Field::read(self.slice(self.since(start)))))
    }

    fn field(&mut self) -> Parsed<Field> {
        let is_distinct = self.eat_word("distinct");
        if self.token.kind == Kind::String {
            return Ok(Field::Text(String::from_utf8_lossy(&unescape(self.string()?)).into()));
        }
        if self.token.kind != Kind::Metadata {
            return self.plain_field();
        }
        let span = self.advance();
        let name = &self.slice(span)[1..];
        if let Ok(number) = name.parse() {
            return Ok(Field::Node(number));
        }
        if self.token.kind == Kind::String {
            return self.field();
        }
        let close = if self.eat(b'(') { b')' } else { self.expect(b'{').map(|()| b'}')? };
        let mut node = MetadataNode { fields: Vec::new(), is_distinct, is_debug: !name.is_empty() };
        self.list(close, |parser| {
            let label = (parser.token.kind == Kind::Label).then(|| parser.advance());
            let name = label.map_or("", |label| parser.slice(label).trim_end_matches(':'));
            parser.nested(Self::field).map(|field| node.fields.push((name.into(), field)))
        })?;
        Ok(Field::Inline(Box::new(node)))
    }

    /// A number or a constant, up to the next comma.
    fn plain_field(&mut self) -> Parsed<Field> {
        if matches!(Type::from_word(self.word()), Some(Type::Int(_))) {
            self.advance();
        }
        let start = self.token.span;
        let mut text = CompactString::default();
        while !matches!(self.token.kind, Kind::Symbol(b',' | b')' | b'}') | Kind::End | Kind::Unterminated) {
            let is_bracket = matches!(self.token.kind, Kind::Symbol(b'(' | b'{' | b'['));
            let span = if is_bracket { self.skip_brackets(|_| {})? } else { self.advance() };
            text.push_str(if span.start == start.start { "" } else { " " });
            text.push_str(self.slice(span));
        }
        Ok(match text.as_str() {
            "true" | "false" => Field::Int((text == "true").into()),
            _ => text.parse().map_or(Field::Other(text), Field::Int),
        })
    }
}

/// The names after each `!` in `text`.
#[cfg(feature = "equiv")]
fn metadata_names(text: &str) -> impl Iterator<Item = &str> {
    let tokens = std::iter::successors(Some(token_at(text, 0)), |token| Some(token_at(text, token.span.end as usize)));
    let tokens = tokens.take_while(|token| token.kind != Kind::End);
    tokens.filter(|token| token.kind == Kind::Metadata).map(|token| &text[token.span.range()][1..])
}

impl Function {
    /// The kind of each of the instruction's attachments, with its text.
    fn attachment_texts(&self, inst: &Inst) -> impl Iterator<Item = (&str, &str)> {
        let mut parser = Parser::new(self.source.slice(inst.attachments));
        std::iter::from_fn(move || {
            parser.expect(b',').ok()?;
            let (kind, start) = (parser.advance(), parser.token.span);
            parser.metadata(|_| {}).ok()?;
            Some((&parser.slice(kind)[1..], parser.slice(parser.since(start))))
        })
    }

    /// Each of the instruction's attachments, with its kind.
    #[cfg(feature = "equiv")]
    pub(crate) fn attachments(&self, inst: &Inst) -> impl Iterator<Item = (&str, Field)> {
        self.attachment_texts(inst).map(|(kind, text)| (kind, Field::read(text)))
    }

    /// The last of that kind, which is the one that LLVM keeps.
    pub(crate) fn attached(&self, inst: &Inst, kind: &str) -> Option<Field> {
        self.attachment_texts(inst).filter(|(own, _)| *own == kind).last().map(|(_, text)| Field::read(text))
    }

    /// The number of the node in `, !kind !12`.
    pub(crate) fn attachment(&self, inst: &Inst, kind: &str) -> Option<u32> {
        self.attached(inst, kind)?.node()
    }

    /// The variable's node in a debug record.
    #[cfg(feature = "equiv")]
    pub(crate) fn described_variable(&self, record: &Inst) -> Option<u32> {
        metadata_names(self.source.slice(record.text)).next()?.parse().ok()
    }
}
