//! Instructions. Local operands are left undefined here, and resolved once the whole body is known.

use compact_str::CompactString;

use super::cursor::{Parsed, Parser, fail};
use super::lexer::Kind;
use crate::diagnostic::Span;
use crate::ir::function::Call;
use crate::ir::{
    Attribute, AttributeList, Attributes, BlockId, Class, Constant, Detail, Field, Inst, Opcode, Operand, Ordering,
    Position, Predicate, Shape, Type, Value,
};

const CALL_PREFIXES: [&str; 3] = ["tail", "musttail", "notail"];

/// Reads one instruction into `inst`.
struct Reader<'p, 'a> {
    parser: &'p mut Parser<'a>,
    constants: &'p mut Vec<(Constant, Span)>,
    inst: Inst,
    words: Vec<CompactString>,
    metadata: Vec<Field>,
}

impl Parser<'_> {
    /// An instruction from its opcode on, or a debug record.
    pub fn instruction(&mut self, block: BlockId, constants: &mut Vec<(Constant, Span)>) -> Parsed<Inst> {
        let start = self.token.span;
        let marker = CALL_PREFIXES.into_iter().find(|&marker| self.eat_word(marker));
        let is_record = self.token.kind == Kind::Hash && self.slice(start).starts_with("#dbg_");
        let Some(opcode) = Opcode::from_word(self.word()).or(is_record.then_some(Opcode::DebugRecord)) else {
            return self.expected("an instruction");
        };
        self.advance();
        let mut reader = Reader {
            inst: Inst::new(opcode, Type::Void, block),
            parser: self,
            constants,
            words: Vec::new(),
            metadata: Vec::new(),
        };
        reader.inst.flags = reader.parser.flags();
        reader.inst.ty = reader.operands()?;
        reader.options(start)?;
        if let Detail::Call(call) = &mut reader.inst.detail {
            call.attributes.compared.extend(marker.map(|marker| Attribute::of_whole(marker, "")));
            call.attributes.direct.set(Attributes::TAIL, matches!(marker, Some("tail" | "musttail")));
        } else if !reader.words.is_empty() {
            let orderings = reader.words.iter().map(|word| match word.as_str() {
                "unordered" => Ordering::Unordered,
                "monotonic" => Ordering::Monotonic,
                "acquire" | "release" | "acq_rel" | "seq_cst" => Ordering::Synchronizing,
                _ => Ordering::NotAtomic,
            });
            let ordering = orderings.max().unwrap_or(Ordering::NotAtomic);
            reader.inst.detail = Detail::Words(reader.words.into(), ordering);
        }
        Ok(reader.inst)
    }

    fn at_instruction(&self) -> bool {
        let word = self.word();
        Opcode::from_word(word).is_some() || CALL_PREFIXES.contains(&word) || word.starts_with("uselistorder")
    }

    /// A metadata value, such as `!12`, `!{...}`, `!"text"` or `!DIArgList(...)`. `local` sees each local in it.
    pub fn metadata(&mut self, mut local: impl FnMut(Span)) -> Parsed<()> {
        self.eat_word("distinct");
        if self.token.kind != Kind::Metadata {
            return self.expected("metadata");
        }
        self.advance();
        let adjacent = self.token.span.start == self.taken;
        if adjacent && (self.at(b'(') || self.at(b'{')) {
            self.skip_brackets(|token| {
                if token.kind == Kind::Local {
                    local(token.span);
                }
            })?;
        } else if adjacent && self.token.kind == Kind::String {
            self.advance();
        }
        Ok(())
    }
}

impl Reader<'_, '_> {
    fn value(&mut self, ty: Type) -> Parsed<()> {
        let start = self.parser.token.span;
        let value = if self.parser.token.kind == Kind::Local {
            self.parser.advance();
            Value::Undefined
        } else {
            let constant = self.parser.constant(&ty)?;
            self.constants.push((constant, self.parser.since(start)));
            Value::Constant(self.constants.len() as u32 - 1)
        };
        self.inst.operands.push(Operand { value, ty, span: self.parser.since(start) });
        Ok(())
    }

    /// Takes the word, if it is there, as one that says what the instruction does.
    fn eat_noting(&mut self, word: &str) -> bool {
        let found = self.parser.eat_word(word);
        if found {
            self.words.push(word.into());
        }
        found
    }

    /// Takes such words, each with what it has in brackets, until `stop` holds.
    fn note_words(&mut self, stop: impl Fn(&Parser) -> bool) -> Parsed<()> {
        while self.parser.token.kind == Kind::Word && !stop(self.parser) {
            let mut word = CompactString::from(self.parser.word());
            self.parser.advance();
            if self.parser.at(b'(') {
                word.extend(["(", &self.parser.bracketed_tokens()?, ")"]);
            }
            self.words.push(word);
        }
        Ok(())
    }

    fn typed(&mut self) -> Parsed<Type> {
        let ty = self.parser.ty()?;
        self.value(ty.clone()).map(|()| ty)
    }

    fn then_typed(&mut self) -> Parsed<Type> {
        self.parser.expect(b',')?;
        self.typed()
    }

    fn label(&mut self) -> Parsed<()> {
        self.parser.expect_word("label")?;
        self.value(Type::Label)
    }

    fn list(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.parser.expect(open)?;
        let mut more = !self.parser.at(close);
        while more {
            item(self)?;
            more = self.parser.eat(b',');
        }
        self.parser.expect(close)
    }

    /// Takes a comma that another operand follows, rather than an option or an attachment.
    fn eat_operand_comma(&mut self) -> bool {
        self.parser.at(b',')
            && {
                let next = self.parser.peek();
                next.kind != Kind::Metadata && !matches!(self.parser.slice(next.span), "align" | "addrspace")
            }
            && self.parser.eat(b',')
    }

    /// Reads the operands, and gives the result's type.
    fn operands(&mut self) -> Parsed<Type> {
        use Opcode::*;
        let opcode = self.inst.opcode;
        match (opcode.class(), opcode) {
            (Class::IntBinary | Class::FloatBinary, _) => self.pair(),
            (Class::Cast, _) => {
                self.typed()?;
                self.parser.expect_word("to")?;
                self.parser.ty()
            }
            (_, Call | Invoke | CallBr) => self.call(),
            (Class::Terminator, _) => self.terminator(),
            (_, FNeg | Freeze) => self.typed(),
            (_, ICmp | FCmp) => {
                let Some(predicate) = Predicate::from_word(self.parser.word()) else {
                    return self.parser.expected("a predicate, such as `eq` or `olt`");
                };
                self.parser.advance();
                self.inst.detail = Detail::Predicate(predicate);
                Ok(self.pair()?.with_lane(Type::BOOL))
            }
            (_, Phi) => self.phi(),
            (_, Select | InsertElement | ShuffleVector) => {
                let (first, second, third) = (self.typed()?, self.then_typed()?, self.then_typed()?);
                Ok(match opcode {
                    Select => second,
                    InsertElement => first,
                    _ => third.with_lane(first.lane().clone()),
                })
            }
            (_, ExtractElement) => {
                let vector = self.typed()?;
                self.then_typed().map(|_| vector.lane().clone())
            }
            (_, ExtractValue | InsertValue) => self.member_access(),
            (_, LandingPad | CatchPad | CleanupPad) => self.pad(),
            (_, DebugRecord) => self.list(b'(', b')', Self::metadata_operand).map(|()| Type::Void),
            _ => self.memory(),
        }
    }

    fn pair(&mut self) -> Parsed<Type> {
        let ty = self.typed()?;
        self.parser.expect(b',')?;
        self.value(ty.clone()).map(|()| ty)
    }

    fn phi(&mut self) -> Parsed<Type> {
        let ty = self.parser.ty()?;
        let mut more = self.parser.at(b'[');
        while more {
            self.parser.expect(b'[')?;
            self.value(ty.clone())?;
            self.parser.expect(b',')?;
            self.value(Type::Label)?;
            self.parser.expect(b']')?;
            more = self.eat_operand_comma();
        }
        Ok(ty)
    }

    fn member_access(&mut self) -> Parsed<Type> {
        let whole = self.typed()?;
        if self.inst.opcode == Opcode::InsertValue {
            self.then_typed()?;
        }
        let (mut member, mut indices) = (whole.clone(), Vec::new());
        while self.eat_operand_comma() {
            let (span, index) = (self.parser.token.span, self.parser.number::<u32>()?);
            let Some(inner) = self.parser.layout.member(&member, index as usize) else {
                return fail(span, format!("`{member}` has no member {index}"));
            };
            member = inner.clone();
            indices.push(index);
        }
        self.inst.detail = Detail::Indices(indices.into());
        Ok(if self.inst.opcode == Opcode::InsertValue { whole } else { member })
    }

    fn memory(&mut self) -> Parsed<Type> {
        let ty = match self.inst.opcode {
            Opcode::Load => {
                let ty = self.parser.ty()?;
                self.then_typed().map(|_| ty)?
            }
            Opcode::Store => self.typed().and_then(|_| self.then_typed()).map(|_| Type::Void)?,
            Opcode::GetElementPtr => {
                self.inst.detail = Detail::Element(self.parser.ty()?);
                let mut ty = self.then_typed()?;
                while self.eat_operand_comma() {
                    let index = self.typed()?;
                    if ty.is_ptr() {
                        ty = index.with_lane(ty);
                    }
                }
                ty
            }
            Opcode::Alloca => {
                while self.parser.eat_word("inalloca") || self.parser.eat_word("swifterror") {
                    self.inst.is_special_slot = true;
                }
                self.inst.detail = Detail::Element(self.parser.ty()?);
                if self.eat_operand_comma() {
                    self.typed()?;
                }
                Type::Ptr(0)
            }
            Opcode::CmpXchg => {
                self.eat_noting("weak");
                self.inst.flags |= self.parser.flags();
                let (_, compared, _) = (self.typed()?, self.then_typed()?, self.then_typed()?);
                Shape::Struct { fields: vec![compared, Type::BOOL], packed: false }.into()
            }
            Opcode::AtomicRmw => {
                self.note_words(|parser| parser.at_type())?;
                self.typed().and_then(|_| self.then_typed())?
            }
            Opcode::VaArg => {
                self.typed()?;
                self.parser.expect(b',')?;
                self.parser.ty()?
            }
            _ => Type::Void,
        };
        self.note_words(|parser| {
            let ordering = ["syncscope", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
            !ordering.contains(&parser.word())
        })?;
        Ok(ty)
    }

    fn pad(&mut self) -> Parsed<Type> {
        if self.inst.opcode == Opcode::LandingPad {
            let ty = self.parser.ty()?;
            self.eat_noting("cleanup");
            while self.eat_noting("catch") || self.eat_noting("filter") {
                self.typed()?;
            }
            return Ok(ty);
        }
        self.parser.expect_word("within")?;
        self.value(Type::Token)?;
        self.list(b'[', b']', |reader| reader.argument().map(drop)).map(|()| Type::Token)
    }

    fn terminator(&mut self) -> Parsed<Type> {
        match self.inst.opcode {
            Opcode::Ret => match self.parser.ty()? {
                Type::Void => {}
                ty => self.value(ty)?,
            },
            Opcode::Br if self.parser.word() == "label" => self.label()?,
            Opcode::Br => {
                self.typed()?;
                for _ in 0..2 {
                    self.parser.expect(b',')?;
                    self.label()?;
                }
            }
            Opcode::Switch => {
                self.typed()?;
                self.parser.expect(b',')?;
                self.label()?;
                self.parser.expect(b'[')?;
                while !self.parser.eat(b']') {
                    self.typed()?;
                    self.parser.expect(b',')?;
                    self.label()?;
                }
            }
            Opcode::IndirectBr => {
                self.typed()?;
                self.parser.expect(b',')?;
                self.list(b'[', b']', Self::label)?;
            }
            Opcode::Resume => _ = self.typed()?,
            Opcode::CatchSwitch => {
                self.parser.expect_word("within")?;
                self.value(Type::Token)?;
                self.list(b'[', b']', Self::label)?;
                return self.destination("unwind").map(|()| Type::Token);
            }
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.parser.expect_word("from")?;
                self.value(Type::Token)?;
                self.destination(if self.inst.opcode == Opcode::CatchRet { "to" } else { "unwind" })?;
            }
            _ => {}
        }
        Ok(Type::Void)
    }

    /// `word label %block`, or `word to caller`.
    fn destination(&mut self, word: &str) -> Parsed<()> {
        self.parser.expect_word(word)?;
        if !self.parser.eat_word("to") {
            return self.label();
        }
        self.words.push("to caller".into());
        self.parser.expect_word("caller")
    }

    fn call(&mut self) -> Parsed<Type> {
        let result_attributes = self.parser.attributes(Position::Result, Parser::at_type)?;
        let ty = self.parser.ty()?;
        self.value(Type::Ptr(0))?;
        let mut argument_attributes = Vec::new();
        self.list(b'(', b')', |reader| {
            let index = reader.inst.operands.len();
            argument_attributes.extend(reader.argument()?.map(|attributes| (index, attributes)));
            Ok(())
        })?;
        let arguments = 1..self.inst.operands.len();
        if let Some(Shape::Function { parameters, .. }) = ty.shape() {
            let given = self.inst.operands[1..].iter().map(|it| &it.ty).take(parameters.len());
            if !parameters.contains(&Type::Metadata) && !given.eq(parameters.iter()) {
                return fail(self.inst.operands[0].span, format!("the arguments do not fit `{ty}`"));
            }
        }
        let mut attributes =
            self.parser.attributes(Position::Whole, |parser| parser.at_instruction() || parser.word() == "to")?;
        attributes.add_result(result_attributes);
        if let Some(Shape::Function { variadic: true, .. }) = ty.shape() {
            attributes.direct |= Attributes::VARIADIC;
            attributes.compared.push(Attribute::of_whole("...", ""));
        }
        let mut bundles = Vec::new();
        if self.parser.at(b'[') {
            self.list(b'[', b']', |reader| {
                let (tag, first) = (reader.parser.string()?, reader.inst.operands.len());
                reader.list(b'(', b')', |reader| reader.argument().map(drop))?;
                bundles.push((tag.into(), first..reader.inst.operands.len()));
                Ok(())
            })?;
        }
        let metadata = std::mem::take(&mut self.metadata);
        self.inst.detail =
            Detail::Call(Box::new(Call { arguments, bundles, attributes, argument_attributes, metadata }));
        if self.inst.opcode != Opcode::Call {
            self.destination("to")?;
        }
        match self.inst.opcode {
            Opcode::Invoke => self.destination("unwind")?,
            Opcode::CallBr => self.list(b'[', b']', Self::label)?,
            _ => {}
        }
        Ok(match ty.shape() {
            Some(Shape::Function { result, .. }) => result.clone(),
            _ => ty,
        })
    }

    /// Gives its attributes, if it has any.
    fn argument(&mut self) -> Parsed<Option<AttributeList>> {
        if self.parser.eat_word("...") {
            return Ok(None);
        }
        if self.parser.eat_word("metadata") {
            return self.metadata_operand().map(|()| None);
        }
        let ty = self.parser.ty()?;
        let start = self.parser.token.span;
        let attributes = self.parser.attributes(Position::Parameter, Parser::at_constant)?;
        let has_attributes = self.parser.token.span != start;
        self.value(ty)?;
        Ok(has_attributes.then_some(attributes))
    }

    /// Only the locals in metadata become operands, so that they can be renumbered.
    fn metadata_operand(&mut self) -> Parsed<()> {
        let mut local = |span| self.inst.operands.push(Operand { value: Value::Undefined, ty: Type::Metadata, span });
        if !self.parser.at_type() {
            let start = self.parser.token.span;
            self.parser.metadata(local)?;
            if self.inst.opcode != Opcode::DebugRecord {
                self.metadata.push(Field::read(self.parser.slice(self.parser.since(start))));
            }
            return Ok(());
        }
        let ty = self.parser.ty()?;
        if self.parser.token.kind == Kind::Local {
            local(self.parser.advance());
            return Ok(());
        }
        self.parser.constant(&ty).map(drop)
    }

    /// What follows the operands: `, align 4`, `, addrspace(5)` and metadata attachments.
    fn options(&mut self, start: Span) -> Parsed<()> {
        let mut text = self.parser.since(start);
        let (mut restricted, mut never_poison) = (false, false);
        while self.parser.eat(b',') {
            match self.parser.word() {
                "align" => {
                    self.parser.advance();
                    self.inst.align = Some(self.parser.number::<u64>()?.trailing_zeros().min(32) as u8);
                }
                "addrspace" => self.inst.ty = Type::Ptr(self.parser.address_space()?),
                _ if self.parser.token.kind == Kind::Metadata => {
                    let name = self.parser.advance();
                    restricted |= matches!(self.parser.slice(name), "!range" | "!nonnull" | "!align" | "!nofpclass");
                    never_poison |= self.parser.slice(name) == "!noundef";
                    self.parser.metadata(|_| {})?;
                    continue;
                }
                _ => return self.parser.expected("`align` or a metadata attachment"),
            }
            text = self.parser.since(start);
        }
        if self.inst.opcode == Opcode::Load && restricted && !never_poison {
            self.inst.detail = Detail::MayBePoison;
        }
        (self.inst.at, self.inst.text) = (start, text);
        self.inst.attachments = Span { start: text.end, end: self.parser.taken };
        Ok(())
    }
}
