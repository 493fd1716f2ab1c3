//! Types and constants.

use super::cursor::{Parsed, Parser, fail};
use super::lexer::{Kind, unescape};
use crate::diagnostic::excerpt;
use crate::ir::constant::Expression;
use crate::ir::{Constant, Flags, Opcode, Shape, Type};

const CONSTANT_WORDS: &[&str] = &[
    "true",
    "false",
    "null",
    "none",
    "undef",
    "poison",
    "zeroinitializer",
    "splat",
    "c",
    "blockaddress",
    "dso_local_equivalent",
    "no_cfi",
    "ptrauth",
    "asm",
];

impl Parser<'_> {
    pub fn ty(&mut self) -> Parsed<Type> {
        let mut ty = self.simple_type()?;
        loop {
            // `i32*` is the old spelling of `ptr`, which LLVM still reads.
            if self.eat(b'*') {
                ty = Type::Ptr(0);
            } else if self.word() == "addrspace" {
                ty = Type::Ptr(self.address_space()?);
                self.expect(b'*')?;
            } else if self.at(b'(') && !matches!(ty.shape(), Some(Shape::Function { .. })) {
                ty = self.nested(|parser| parser.function_type(ty))?;
            } else {
                return Ok(ty);
            }
        }
    }

    pub fn at_type(&self) -> bool {
        match self.token.kind {
            Kind::Word => Type::from_word(self.word()).is_some() || self.word() == "target",
            kind => matches!(kind, Kind::Local | Kind::Symbol(b'[' | b'<' | b'{')),
        }
    }

    pub fn simple_type(&mut self) -> Parsed<Type> {
        match self.token.kind {
            Kind::Local => {
                let span = self.advance();
                let name = self.name(span);
                let alias =
                    || self.layout.definition(&name).filter(|ty| !matches!(ty.shape(), Some(Shape::Struct { .. })));
                let make = || alias().cloned().unwrap_or_else(|| Shape::Named(name.as_ref().into()).into());
                Ok(self.named_types.entry(&self.text[span.range()]).or_insert_with(make).clone())
            }
            Kind::Symbol(open @ (b'[' | b'<' | b'{')) => self.nested(|parser| parser.bracketed_type(open)),
            _ => match Type::from_word(self.word()) {
                Some(ty) => {
                    self.advance();
                    Ok(if ty.is_ptr() && self.word() == "addrspace" { Type::Ptr(self.address_space()?) } else { ty })
                }
                None if self.eat_word("target") => self.nested(Self::target_type),
                None => self.expected("a type"),
            },
        }
    }

    fn bracketed_type(&mut self, open: u8) -> Parsed<Type> {
        self.advance();
        let packed = open == b'<' && self.eat(b'{');
        let shape = if open == b'{' || packed {
            let mut fields = Vec::new();
            self.list(b'}', |parser| parser.ty().map(|field| fields.push(field)))?;
            Shape::Struct { fields, packed }
        } else {
            let scalable = open == b'<' && self.eat_word("vscale") && self.eat_word("x");
            let len = self.number()?;
            self.expect_word("x")?;
            let element = self.ty()?;
            if open == b'<' { Shape::Vector { len, scalable, element } } else { Shape::Array { len, element } }
        };
        if open != b'{' {
            self.expect(if open == b'<' { b'>' } else { b']' })?;
        }
        Ok(shape.into())
    }

    fn function_type(&mut self, result: Type) -> Parsed<Type> {
        self.advance();
        let (mut parameters, mut variadic) = (Vec::new(), false);
        self.list(b')', |parser| {
            variadic = parser.eat_word("...");
            if variadic { Ok(()) } else { parser.ty().map(|ty| parameters.push(ty)) }
        })?;
        Ok(Shape::Function { result, parameters, variadic }.into())
    }

    fn target_type(&mut self) -> Parsed<Type> {
        self.expect(b'(')?;
        let (name, mut parameters) = (self.string()?.to_owned(), String::new());
        while self.eat(b',') {
            parameters += ", ";
            parameters += &if self.at_type() { self.ty()?.to_string() } else { self.number::<u64>()?.to_string() };
        }
        self.expect(b')')?;
        Ok(Shape::Target { name, parameters }.into())
    }

    /// `addrspace(N)`, or one of the layout's `"A"`, `"G"` and `"P"`.
    pub fn address_space(&mut self) -> Parsed<u32> {
        self.advance();
        self.expect(b'(')?;
        let space = if self.token.kind == Kind::String {
            self.string().map(|name| self.layout.named_space(name))?
        } else {
            self.number()?
        };
        self.expect(b')')?;
        Ok(space)
    }

    pub fn at_constant(&self) -> bool {
        let word = self.word();
        match self.token.kind {
            Kind::Word if !word.as_bytes()[0].is_ascii_alphabetic() => true,
            Kind::Word => {
                CONSTANT_WORDS.contains(&word) || word[1..].starts_with("0x") || Opcode::from_word(word).is_some()
            }
            kind => matches!(kind, Kind::Global | Kind::Symbol(b'[' | b'<' | b'{')),
        }
    }

    pub fn constant(&mut self, ty: &Type) -> Parsed<Constant> {
        match self.token.kind {
            Kind::Global => {
                let span = self.advance();
                Ok(Constant::Global(self.name(span).into()))
            }
            Kind::Symbol(open @ (b'[' | b'<' | b'{')) => {
                let start = self.token.span;
                match self.nested(|parser| parser.aggregate(open))? {
                    Constant::Aggregate(parts) if !self.fills(&parts, ty) => {
                        fail(start, format!("this constant's parts do not make a `{ty}`"))
                    }
                    whole => Ok(whole),
                }
            }
            Kind::Word => match Constant::literal(self.word(), ty) {
                Some(literal) => {
                    let has_payload = self.word().ends_with("nan");
                    let start = self.advance();
                    if has_payload && self.at(b'(') {
                        let payload = self.bracketed_tokens()?;
                        let other = || Constant::Other(self.slice(self.since(start)).into());
                        return Ok(Constant::nan(self.slice(start), &payload, ty).unwrap_or_else(other));
                    }
                    Ok(literal)
                }
                None => self.nested(|parser| parser.keyword_constant(ty)),
            },
            _ => self.expected("a value"),
        }
    }

    /// Of a named type that is not defined yet, nothing can be said.
    fn fills(&self, parts: &[(Type, Constant)], ty: &Type) -> bool {
        let Some(count) = self.layout.member_count(ty) else { return !ty.is_scalar() };
        let fits = |(index, (own, _)): (usize, &(Type, Constant))| {
            self.layout.member(ty, index).is_some_and(|wanted| wanted == own || !wanted.is_scalar())
        };
        count == parts.len() as u64 && parts.iter().enumerate().all(fits)
    }

    fn typed_constant(&mut self) -> Parsed<(Type, Constant)> {
        let ty = self.ty()?;
        self.constant(&ty).map(|constant| (ty, constant))
    }

    fn aggregate(&mut self, open: u8) -> Parsed<Constant> {
        self.advance();
        // `<{` opens a packed structure: a vector's elements are never structures.
        let packed = open == b'<' && self.eat(b'{');
        let close = if open == b'[' {
            b']'
        } else if open == b'{' || packed {
            b'}'
        } else {
            b'>'
        };
        let mut parts = Vec::new();
        self.list(close, |parser| parser.typed_constant().map(|part| parts.push(part)))?;
        if packed {
            self.expect(b'>')?;
        }
        Ok(Constant::Aggregate(parts.into()))
    }

    fn keyword_constant(&mut self, ty: &Type) -> Parsed<Constant> {
        let word = self.word();
        let start = self.advance();
        match word {
            "c" => return Ok(Constant::Bytes(unescape(self.string()?).into())),
            "splat" => {
                self.expect(b'(')?;
                let lane = self.typed_constant()?;
                return self.expect(b')').map(|()| Constant::Splat(Box::new(lane)));
            }
            "dso_local_equivalent" | "no_cfi" => _ = self.constant(ty)?,
            "blockaddress" | "ptrauth" if self.at(b'(') => _ = self.skip_brackets(|_| {})?,
            "asm" => {
                while self.token.kind == Kind::Word {
                    self.advance();
                }
                self.string()?;
                self.expect(b',')?;
                self.string()?;
            }
            _ => match Opcode::from_word(word).filter(|opcode| opcode.is_pure()) {
                Some(opcode) => {
                    if let Some(expression) = self.expression(opcode)? {
                        return Ok(expression);
                    }
                }
                None => return fail(start, format!("expected a value of type `{ty}`, found `{}`", excerpt(word))),
            },
        }
        Ok(Constant::Other(self.slice(self.since(start)).into()))
    }

    /// `None` for one with `inrange`, which is not modelled.
    fn expression(&mut self, opcode: Opcode) -> Parsed<Option<Constant>> {
        let mut expression = Expression { opcode, flags: self.flags(), element: Type::Void, operands: Vec::new() };
        let has_range = self.eat_word("inrange");
        if has_range {
            self.skip_brackets(|_| {})?;
        }
        self.expect(b'(')?;
        if opcode == Opcode::GetElementPtr {
            expression.element = self.ty()?;
            self.expect(b',')?;
        }
        self.list(b')', |parser| {
            expression.operands.push(parser.typed_constant()?);
            if parser.eat_word("to") { parser.ty().map(drop) } else { Ok(()) }
        })?;
        Ok((!has_range).then(|| Constant::Expression(Box::new(expression))))
    }

    pub fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while let Some(flag) = Flags::from_word(self.word()) {
            flags |= flag;
            self.advance();
        }
        flags
    }
}
