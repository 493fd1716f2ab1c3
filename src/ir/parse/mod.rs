//! The reader of LLVM's textual IR. This file has the top level; an error there loses one entity, not the module.

mod attribute;
mod cursor;
mod fragment;
mod function;
mod instruction;
mod lexer;
mod metadata;
mod value;

pub(crate) use self::lexer::globals_in;
#[cfg(feature = "cli")]
pub(crate) use self::lexer::unescape;

use std::str::FromStr;

use compact_str::CompactString;

#[cfg(feature = "equiv")]
pub(crate) use self::fragment::LoneConstant;
pub(crate) use self::fragment::{LoneInst, LoneOperand};

use self::cursor::{Parsed, Parser, fail};
use self::lexer::Kind;
use super::module::{Global, Item};
use super::{Attributes, Module, Position, Type};
use crate::diagnostic::{ReadError, Source, Span};

/// Reading stops after this many errors: the text is then hardly IR.
const MOST_ERRORS: usize = 100;

/// A top-level entity that could not be read.
#[derive(Clone, Debug)]
pub(crate) struct Unreadable {
    /// The line on which the entity starts.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub line: usize,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub function: Option<String>,
    pub error: ReadError,
}

/// Bitcode's two magic numbers, as they look once their bytes have been taken for UTF-8.
fn is_bitcode(text: &str) -> bool {
    text.starts_with("BC\u{fffd}") || text.starts_with("\u{fffd}\u{fffd}\u{17}\u{b}")
}

impl Module {
    /// Whether `text` is meant as IR: it defines a function, or is bitcode.
    #[cfg(feature = "equiv")]
    pub(crate) fn is_in(text: &str) -> bool {
        let starts_line = |at: usize| {
            text[..at].trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|before| before == '\n')
        };
        is_bitcode(text)
            || memchr::memmem::find_iter(text.as_bytes(), "define")
                .any(|at| starts_line(at) && text[at + "define".len()..].starts_with([' ', '\t']))
    }

    /// Reads what it can. A function whose body is unreadable is known by name, so that calls to it raise no alarm.
    pub(crate) fn read(text: String) -> (Module, Vec<Unreadable>) {
        Module::read_from_line(text, 1)
    }

    /// As [`read`](Self::read), for text that starts at this line of its file.
    pub(crate) fn read_from_line(text: String, line: usize) -> (Module, Vec<Unreadable>) {
        let refusal = if is_bitcode(&text) {
            Some("this is LLVM bitcode; turn it into text with `llvm-dis`")
        } else {
            (text.len() > Source::MAX_BYTES).then_some("a module may be at most 1 GiB")
        };
        let source = Source::new(if refusal.is_some() { String::new() } else { text }, line);
        let refusal = refusal.map(|why| Unreadable { line: 1, function: None, error: ReadError::at_line(1, why) });
        let mut errors = Vec::from_iter(refusal);
        let mut module = Module {
            source: source.clone(),
            items: Vec::new(),
            functions: Vec::new(),
            globals: Vec::new(),
            symbols: Default::default(),
            attribute_groups: Default::default(),
            layout: Default::default(),
            metadata: Default::default(),
            escaped: Default::default(),
            has_unread_code: false,
            is_excerpt: false,
        };
        let mut parser = Parser::new(&source.text);
        while parser.token.kind != Kind::End && errors.len() < MOST_ERRORS {
            let (start, mut name) = (parser.token.span, None);
            let is_function = parser.word() == "define";
            match parser.entity(&mut module, &mut name) {
                Ok(item) => module.add(item, name),
                Err(error) => {
                    let function = name.as_ref().filter(|_| is_function).map(|name| name.trim_matches('"').to_owned());
                    errors.push(Unreadable {
                        line: source.line(start),
                        function,
                        error: source.error(error.span, error.message),
                    });
                    module.has_unread_code = true;
                    module.add(Item::Text(Span::default()), name);
                    parser.recover(start, is_function);
                }
            }
        }
        module.layout = parser.layout;
        (module, errors)
    }

    fn add(&mut self, item: Item, name: Option<CompactString>) {
        self.items.push(item);
        if let Some(name) = name {
            self.symbols.entry(name).or_insert(item);
        }
    }
}

impl FromStr for Module {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Self, ReadError> {
        let (module, errors) = Module::read(text.trim_start_matches('\u{feff}').to_owned());
        errors.into_iter().next().map_or(Ok(module), |first| Err(first.error))
    }
}

impl Parser<'_> {
    /// Whether the token is a word that starts a top-level entity.
    fn at_entity(&self) -> bool {
        let word = self.word();
        matches!(word, "define" | "declare" | "attributes" | "target" | "source_filename" | "module")
            || word.starts_with('$')
            || word.starts_with("uselistorder")
    }

    fn skip_entity(&mut self) -> Parsed<()> {
        let start = self.token.span;
        let Some(end) = lexer::entity_end(self.text.as_bytes(), start.start as usize) else {
            return fail(start, "a bracket or a string on this line is never closed");
        };
        self.jump(end.max(start.end as usize));
        Ok(())
    }

    /// A line break may stand anywhere before a node's opening bracket.
    fn skip_metadata(&mut self) -> Parsed<()> {
        let start = self.token.span;
        self.skip_entity()?;
        while !self.slice(self.since(start)).ends_with([')', '}'])
            && self.token.kind != Kind::End
            && self.peek().kind != Kind::Symbol(b'=')
            && !self.at_entity()
        {
            self.skip_entity()?;
        }
        Ok(())
    }

    /// Moves to the next line that can start an entity, counting from the line on which the bad one starts.
    fn recover(&mut self, bad: Span, in_function: bool) {
        let mut at = bad.start as usize;
        loop {
            at = self.text[at..].find('\n').map_or(self.text.len(), |len| at + len + 1);
            let line = self.text[at..].trim_start_matches([' ', '\t']);
            let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
            let is_entity =
                starts(&["define ", "declare ", "attributes ", "target ", "source_filename", "@", "!", "$"]);
            let is_type = || line.starts_with('%') && line.lines().next().is_some_and(|line| line.contains("= type "));
            if line.is_empty() || is_entity || (!in_function && is_type()) {
                return self.jump(at);
            }
        }
    }

    fn entity(&mut self, module: &mut Module, name: &mut Option<CompactString>) -> Parsed<Item> {
        let start = self.token.span;
        let item = match (self.token.kind, self.word()) {
            (_, "define" | "declare") => {
                module.functions.push(self.function(&module.source, name)?);
                Item::Function(module.functions.len() - 1)
            }
            (Kind::Global, _) => {
                *name = Some(self.name(start).into());
                module.globals.push(self.global()?);
                Item::Global(module.globals.len() - 1)
            }
            _ => {
                self.other_entity(module)?;
                Item::Text(self.since(start))
            }
        };
        Ok(item)
    }

    fn other_entity(&mut self, module: &mut Module) -> Parsed<()> {
        let start = self.token.span;
        match (self.token.kind, self.word()) {
            (Kind::Local, _) => {
                self.advance();
                self.expect(b'=')?;
                if !self.eat_word("type") {
                    return fail(start, "an instruction must stand in a function: put it inside a `define`");
                }
                if !self.eat_word("opaque") {
                    let ty = self.ty()?;
                    self.layout.define(self.name(start).into(), ty);
                }
            }
            (_, "attributes") => {
                self.advance();
                let group = self.slice(self.token.span).strip_prefix('#').and_then(|number| number.parse().ok());
                let Some(group) = group else { return self.expected("the group's number, such as `#0`") };
                self.advance();
                self.expect(b'=')?;
                self.expect(b'{')?;
                module.attribute_groups.insert(group, self.attributes(Position::Whole, |_| false)?);
                self.expect(b'}')?;
            }
            (_, "target") if self.slice(self.peek().span) == "datalayout" => {
                self.jump(self.peek().span.end as usize);
                self.expect(b'=')?;
                let specification = self.string()?;
                self.layout.read_specification(specification);
            }
            (_, "target") if self.slice(self.peek().span) == "triple" => {
                self.jump(self.peek().span.end as usize);
                self.expect(b'=')?;
                let triple = self.string()?;
                self.layout.read_triple(triple);
            }
            (Kind::Metadata, _) if self.peek().kind == Kind::Symbol(b'=') => {
                self.skip_metadata()?;
                if let Ok(number) = self.slice(start)[1..].parse() {
                    module.metadata.insert(number, self.since(start));
                }
            }
            (Kind::Symbol(b'^'), _) => self.skip_entity()?,
            (_, word) if self.at_entity() => {
                module.has_unread_code |= word == "module";
                self.skip_entity()?;
            }
            _ => return self.expected("IR, such as `define` (put `;` before text that is not IR)"),
        }
        Ok(())
    }

    fn global(&mut self) -> Parsed<Global> {
        let start = self.advance();
        self.expect(b'=')?;
        let is_external = matches!(self.word(), "external" | "extern_weak");
        let is_kind = |parser: &Parser| matches!(parser.word(), "global" | "constant" | "alias" | "ifunc");
        let mut attributes =
            self.attributes(Position::Whole, |parser| is_kind(parser) || parser.word() == "addrspace")?;
        let space = if self.word() == "addrspace" { self.address_space()? } else { 0 };
        self.add_attributes(&mut attributes, Position::Whole, |parser| is_kind(parser))?;
        let kind = self.word();
        if kind.is_empty() {
            return self.expected("`global` or `constant`");
        }
        self.advance();
        let ty = self.ty()?;
        let is_alias = matches!(kind, "alias" | "ifunc");
        // Its address is what its resolver gives.
        attributes
            .direct
            .set(Attributes::INTERPOSABLE, kind == "ifunc" || attributes.direct.contains(Attributes::INTERPOSABLE));
        let initializer = if is_alias {
            self.expect(b',')?;
            let ty = if self.at_type() { self.ty()? } else { Type::Ptr(0) };
            Some(self.constant(&ty)?)
        } else {
            (!is_external).then(|| self.constant(&ty)).transpose()?
        };
        let mut metadata = Vec::new();
        while self.eat(b',') {
            self.add_attributes(&mut attributes, Position::Whole, Parser::at_entity)?;
            if self.token.kind == Kind::Metadata && self.peek().kind != Kind::Symbol(b'=') {
                metadata.push(self.attachment()?);
            }
        }
        self.add_attributes(&mut attributes, Position::Whole, |_| true)?;
        let align =
            attributes.compared.iter().find(|it| it.name == "align").and_then(|it| it.argument.parse::<u64>().ok());
        Ok(Global {
            align: align.map(|bytes| bytes.trailing_zeros().min(32) as u8),
            ty,
            space,
            initializer,
            is_constant: kind == "constant",
            is_alias,
            is_internal: attributes.direct.contains(Attributes::INTERNAL),
            attributes,
            metadata,
            text: self.since(start),
        })
    }
}
