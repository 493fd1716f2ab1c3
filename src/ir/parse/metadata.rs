//! Metadata is most of a file and little of it is needed, so a node is read when it is asked for.

use compact_str::CompactString;

use super::cursor::Parser;
use super::lexer::{Kind, token_at, unescape};
use crate::ir::metadata::{Field, MetadataNode};
use crate::ir::{Function, Inst, Module};

impl Module {
    pub(crate) fn metadata_node(&self, number: u32) -> Option<MetadataNode> {
        MetadataNode::read(self.source.slice(*self.metadata.get(&number)?))
    }

    /// The node of `, !kind !12`, or the one that is spelled out after `!kind`.
    pub(crate) fn attached(&self, function: &Function, inst: &Inst, kind: &str) -> Option<MetadataNode> {
        let rest = function.attachments(inst).find(|(own, _)| *own == kind)?.1;
        match function.attachment(inst, kind) {
            Some(number) => self.metadata_node(number),
            None => MetadataNode::read(rest),
        }
    }
}

impl MetadataNode {
    /// The first node in `text`.
    fn read(text: &str) -> Option<MetadataNode> {
        let mut parser = Parser::new(text);
        while !parser.eat(b'{') && !parser.eat(b'(') {
            if parser.token.kind == Kind::End {
                return None;
            }
            parser.advance();
        }
        let mut node = MetadataNode::default();
        let (mut name, mut field) = (CompactString::default(), Field::Other);
        loop {
            let text = parser.slice(parser.token.span);
            match parser.token.kind {
                Kind::Symbol(b'(' | b'{' | b'[') => {
                    parser.skip_brackets(|_| {}).ok()?;
                    continue;
                }
                Kind::Symbol(b',') => {
                    node.fields.push((std::mem::take(&mut name), std::mem::replace(&mut field, Field::Other)))
                }
                Kind::Symbol(b')' | b'}') | Kind::End | Kind::Unterminated => break,
                Kind::Label => name = text.trim_end_matches(':').into(),
                Kind::Metadata => field = text[1..].parse().map_or(Field::Other, Field::Node),
                Kind::String => {
                    field = Field::Text(String::from_utf8_lossy(&unescape(&text[1..text.len() - 1])).into())
                }
                Kind::Word if text == "true" || text == "false" => field = Field::Int((text == "true").into()),
                Kind::Word => field = text.parse().map_or(Field::Other, Field::Int),
                _ => {}
            }
            parser.advance();
        }
        if field != Field::Other {
            node.fields.push((name, field));
        }
        Some(node)
    }
}

/// The names after each `!` in `text`.
fn metadata_names(text: &str) -> impl Iterator<Item = &str> {
    let tokens = std::iter::successors(Some(token_at(text, 0)), |token| Some(token_at(text, token.span.end as usize)));
    let tokens = tokens.take_while(|token| token.kind != Kind::End);
    tokens.filter(|token| token.kind == Kind::Metadata).map(|token| &text[token.span.range()][1..])
}

impl Function {
    /// The kind of each of the instruction's attachments, with the text after it.
    pub(crate) fn attachments(&self, inst: &Inst) -> impl Iterator<Item = (&str, &str)> {
        let text = self.source.slice(inst.attachments);
        let is_kind = |name: &&str| name.starts_with(|first: char| first.is_ascii_lowercase());
        metadata_names(text).filter(is_kind).map(move |name| {
            let end = name.as_ptr() as usize - text.as_ptr() as usize + name.len();
            (name, &text[end..])
        })
    }

    /// The number of the node in `, !kind !12`.
    pub(crate) fn attachment(&self, inst: &Inst, kind: &str) -> Option<u32> {
        let rest = self.attachments(inst).find(|(own, _)| *own == kind)?.1.trim_start().strip_prefix('!')?;
        rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
    }

    /// The variable's node in a debug record.
    pub(crate) fn described_variable(&self, record: &Inst) -> Option<u32> {
        metadata_names(self.source.slice(record.text)).next()?.parse().ok()
    }
}
