//! Attributes. Each gets one spelling, and what is acted on goes into typed fields as well.

use compact_str::{CompactString, ToCompactString};

use super::cursor::{Parsed, Parser};
use super::lexer::Kind;
use crate::ir::{Attribute, AttributeList, Attributes, Family, Memory, ModRef, Position, Treatment};

impl Parser<'_> {
    /// Takes attributes until `stop` holds or the token cannot be one.
    pub fn attributes(&mut self, position: Position, stop: impl Fn(&Self) -> bool) -> Parsed<AttributeList> {
        let mut list = AttributeList::default();
        self.add_attributes(&mut list, position, stop).map(|()| list)
    }

    pub fn add_attributes(
        &mut self,
        list: &mut AttributeList,
        position: Position,
        stop: impl Fn(&Self) -> bool,
    ) -> Parsed<()> {
        loop {
            let name = self.slice(self.token.span);
            match self.token.kind {
                Kind::Hash => {
                    let Ok(group) = name[1..].parse() else { return Ok(()) };
                    list.groups.push(group);
                    self.advance();
                }
                Kind::String | Kind::Word if self.token.kind == Kind::String || !stop(self) => {
                    self.advance();
                    let argument = self.attribute_argument(name, list)?;
                    list.add(name, argument, position);
                }
                _ => return Ok(()),
            }
        }
    }

    fn attribute_argument(&mut self, name: &str, list: &mut AttributeList) -> Parsed<CompactString> {
        if matches!(name, "byval" | "sret" | "byref") && self.eat(b'(') {
            let ty = self.ty()?;
            return self.expect(b')').map(|()| list.pointee.ty.insert(ty).to_compact_string());
        }
        if self.at(b'(') {
            return self.bracketed_tokens();
        }
        if self.eat(b'=') || matches!(name, "align" | "cc" | "section" | "partition" | "gc" | "code_model") {
            let span = self.advance();
            return Ok(self.slice(span).into());
        }
        Ok(CompactString::default())
    }

    /// What stands between a bracket and its match, with one space between two tokens and none before a comma.
    pub fn bracketed_tokens(&mut self) -> Parsed<CompactString> {
        let whole = self.skip_brackets(|_| {})?;
        let text = self.slice(whole);
        let (mut inner, mut spelled) = (Parser::new(&text[1..text.len() - 1]), CompactString::default());
        while inner.token.kind != Kind::End {
            if !spelled.is_empty() && !inner.at(b',') {
                spelled.push(' ');
            }
            let span = inner.advance();
            spelled.push_str(inner.slice(span));
        }
        Ok(spelled)
    }
}

impl AttributeList {
    fn add(&mut self, name: &str, argument: CompactString, position: Position) {
        if name == "nocapture" {
            return self.add("captures", "none".into(), position);
        }
        let treatment = match Family::Attribute.listed(name) {
            Some(Treatment::Hint) => None,
            Some(Treatment::Modelled) => self.model(name, &argument, position).is_none().then_some(Treatment::Kept),
            // There are too many calling conventions to list.
            None if position == Position::Result && !name.starts_with('"') => Some(Treatment::Abi),
            None if name.starts_with("\"no-builtin-") => Some(Treatment::Same),
            listed => Some(listed.unwrap_or(Treatment::Kept)),
        };
        if let Some(memory) = memory(name, &argument) {
            self.memory = self.memory & memory;
            let access = self.memory.anywhere();
            self.direct.set(Attributes::NO_READS, !access.reads);
            self.direct.set(Attributes::NO_WRITES, !access.writes);
        }
        if name == "vscale_range" {
            let (least, most) = argument.split_once(", ").unwrap_or((&argument, &argument));
            self.vscale = least.parse().ok().zip(most.parse().ok());
        }
        self.direct |= flag(name, &argument);
        self.compared.extend(treatment.map(|treatment| Attribute { name: name.into(), argument, position, treatment }));
    }

    /// `None` if it has no model here.
    fn model(&mut self, name: &str, argument: &str, position: Position) -> Option<()> {
        let pointee = &mut self.pointee;
        match (name, position) {
            ("\"vector-function-abi-variant\"", Position::Whole) => {
                self.variants = Some(argument.trim_matches('"').into())
            }
            (_, Position::Whole) => return None,
            ("noundef", _) => self.direct |= Attributes::NO_UNDEF,
            ("nonnull", _) => self.direct |= Attributes::NON_NULL,
            ("align", _) => {
                pointee.align = argument.parse::<u64>().ok()?.trailing_zeros().min(32) as u8;
                self.direct |= Attributes::ALIGNED;
            }
            ("dereferenceable", _) => pointee.bytes = argument.parse().ok()?,
            ("dereferenceable_or_null", _) => pointee.bytes_unless_null = argument.parse().ok()?,
            ("range", _) => self.range = Some(Box::new(value_range(argument)?)),
            ("nofpclass", _) => self.excluded_classes |= float_classes(argument)?,
            _ => return None,
        }
        Some(())
    }
}

/// `i32 0, 10`.
fn value_range(argument: &str) -> Option<(i128, i128)> {
    let (low, high) = argument.split_once(' ')?.1.split_once(", ")?;
    Some((low.parse().ok()?, high.parse().ok()?))
}

/// `nan pinf`, or a mask.
fn float_classes(argument: &str) -> Option<u16> {
    const SINGLE: [&str; 10] = ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
    let mask = |word: &str| match word {
        "all" => Some(0x3ff),
        "nan" => Some(0x003),
        "inf" => Some(0x204),
        "norm" => Some(0x108),
        "sub" => Some(0x090),
        "zero" => Some(0x060),
        _ => SINGLE.iter().position(|&it| it == word).map(|bit| 1 << bit).or(word.parse().ok()),
    };
    argument.split(' ').try_fold(0, |all, word| Some(all | mask(word)?))
}

/// `memory(...)`, and the older words for it.
fn memory(name: &str, argument: &str) -> Option<Memory> {
    Some(match name {
        "readnone" => Memory::NONE,
        "readonly" => Memory::everywhere(ModRef::READS),
        "writeonly" => Memory::everywhere(ModRef::WRITES),
        "argmemonly" => Memory::of_arguments(ModRef::ALL),
        "inaccessiblememonly" => Memory { hidden: ModRef::ALL, ..Memory::NONE },
        "inaccessiblemem_or_argmemonly" => Memory { other: ModRef::NONE, ..Memory::ALL },
        "memory" => {
            let mut memory = Memory::NONE;
            for part in argument.split(", ") {
                let (location, access) = part.split_once(": ").unwrap_or(("", part));
                let access = match access {
                    "none" => ModRef::NONE,
                    "read" => ModRef::READS,
                    "write" => ModRef::WRITES,
                    _ => ModRef::ALL,
                };
                match location {
                    "" => memory = Memory::everywhere(access),
                    "argmem" => memory.arguments = access,
                    // Several locations are hidden, so that none takes anything away.
                    "inaccessiblemem" | "errnomem" => memory.hidden = memory.hidden | access,
                    _ if location.starts_with("target_mem") => memory.hidden = memory.hidden | access,
                    _ => return None,
                }
            }
            memory
        }
        _ => return None,
    })
}

fn flag(name: &str, argument: &str) -> Attributes {
    match name {
        "nounwind" => Attributes::NO_UNWIND,
        "willreturn" => Attributes::WILL_RETURN,
        "convergent" => Attributes::CONVERGENT,
        "noalias" => Attributes::NO_ALIAS,
        // A copy is an object of its own.
        "byval" => Attributes::NO_ALIAS | Attributes::BY_VALUE,
        "speculatable" => Attributes::SPECULATABLE,
        "optnone" => Attributes::OPT_NONE,
        "nosync" => Attributes::NO_SYNC,
        "nofree" => Attributes::NO_FREE,
        "nocallback" => Attributes::NO_CALLBACK,
        "noreturn" => Attributes::NO_RETURN,
        "returns_twice" => Attributes::RETURNS_TWICE,
        "mustprogress" => Attributes::MUST_PROGRESS,
        "builtin" => Attributes::BUILTIN,
        "nobuiltin" => Attributes::NO_BUILTIN,
        "strictfp" => Attributes::STRICT_FP,
        "null_pointer_is_valid" => Attributes::NULL_IS_VALID,
        "\"no-nans-fp-math\"" if argument == "\"true\"" => Attributes::NO_NANS,
        "\"no-signed-zeros-fp-math\"" if argument == "\"true\"" => Attributes::NO_SIGNED_ZEROS,
        "captures" if !argument.contains("provenance") => Attributes::NO_CAPTURE,
        "captures" if argument.contains("read_provenance") || argument.contains("ret") => Attributes::CAPTURES_IN_PART,
        "initializes" => Attributes::INITIALIZES,
        "internal" | "private" => Attributes::INTERNAL,
        "weak" | "linkonce" | "common" | "appending" | "externally_initialized" => Attributes::INTERPOSABLE,
        "extern_weak" => Attributes::INTERPOSABLE | Attributes::MAY_BE_NULL,
        _ => Attributes::empty(),
    }
}
