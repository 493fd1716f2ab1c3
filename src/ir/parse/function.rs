//! Function headers and bodies, and the names in them.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use rustc_hash::FxHashMap;

use super::cursor::{Parsed, Parser, fail};
use super::lexer::{Kind, name_key};
use crate::diagnostic::{Source, Span};
use crate::ir::function::Parameter;
use crate::ir::{Attribute, AttributeList, Attributes, BlockId, Field, Function, Position, Type, Value};

/// The local names of the function that is being read.
#[derive(Default)]
struct Scope<'a> {
    named: FxHashMap<Cow<'a, str>, (Value, Span)>,
    /// In rising order, as LLVM requires.
    numbered: Vec<(u32, Value)>,
    redefinitions: Vec<(Span, Span)>,
}

fn as_number(name: &str) -> Option<u32> {
    name.starts_with(|c: char| c.is_ascii_digit()).then(|| name.parse().ok()).flatten()
}

impl<'a> Scope<'a> {
    /// Gives `value` its name, or the next number if the name is empty.
    fn define(&mut self, name: Cow<'a, str>, value: Value, at: Span) -> Parsed<CompactString> {
        let next = self.numbered.last().map_or(0, |&(last, _)| last.saturating_add(1));
        if let Some(number) = as_number(&name).or(name.is_empty().then_some(next)) {
            if number < next {
                return fail(at, format!("numbered values must rise: expected `%{next}` or higher, found `%{number}`"));
            }
            self.numbered.push((number, value));
            return Ok(number.to_compact_string());
        }
        let spelled = name.as_ref().into();
        let (first, first_at) = self.named.entry(name).or_insert((value, at));
        if *first != value {
            self.redefinitions.push((at, *first_at));
        }
        Ok(spelled)
    }

    fn find(&self, name: &str) -> Option<Value> {
        let Some(number) = as_number(name) else { return self.named.get(&*name_key(name)).map(|entry| entry.0) };
        // Numbers are dense unless someone edited the file.
        let dense = self.numbered.get(number as usize).filter(|entry| entry.0 == number);
        let search = || self.numbered.binary_search_by_key(&number, |entry| entry.0).ok().map(|at| &self.numbered[at]);
        dense.or_else(search).map(|entry| entry.1)
    }
}

impl<'a> Parser<'a> {
    /// A `define` or a `declare`. The name goes to `name` as soon as it is known, for the sake of errors.
    pub fn function(&mut self, source: &Arc<Source>, name: &mut Option<CompactString>) -> Parsed<Function> {
        let has_body = self.word() == "define";
        let start = self.advance();
        let metadata = self.attachments()?;
        let mut attributes = AttributeList::default();
        attributes.add_result(self.attributes(Position::Result, Self::at_type)?);
        let result = self.ty()?;
        if self.token.kind != Kind::Global {
            return self.expected("the function's name");
        }
        let name_span = self.advance();
        let name = name.insert(self.name(name_span).into()).clone();
        let mut scope = Scope::default();
        let parameters = self.parameters(&mut scope, &mut attributes)?;
        let mut function = Function {
            source: source.clone(),
            name,
            result,
            parameters,
            attributes,
            metadata,
            header_constants: Vec::new(),
            header: start,
            insts: Vec::new(),
            blocks: Vec::new(),
            constants: Vec::new(),
            order: Vec::new(),
            redefinitions: Vec::new(),
        };
        loop {
            let takes_constant = |parser: &Self| matches!(parser.word(), "prefix" | "prologue" | "personality");
            let stop = |parser: &Self| takes_constant(parser) || parser.at_entity();
            self.add_attributes(&mut function.attributes, Position::Whole, stop)?;
            if !takes_constant(self) {
                break;
            }
            let (word, _, start) = (self.word(), self.advance(), self.token.span);
            let ty = self.ty()?;
            function.header_constants.push(self.constant(&ty)?);
            function.attributes.compared.push(Attribute::of_whole(word, self.slice(self.since(start))));
        }
        if has_body {
            function.metadata.extend(self.attachments()?);
        }
        function.header = self.since(start);
        if has_body {
            self.body(&mut function, scope)?;
        }
        Ok(function)
    }

    fn attachments(&mut self) -> Parsed<Vec<(CompactString, Field)>> {
        let mut all = Vec::new();
        while self.token.kind == Kind::Metadata {
            all.push(self.attachment()?);
        }
        Ok(all)
    }

    fn parameters(&mut self, scope: &mut Scope<'a>, of_function: &mut AttributeList) -> Parsed<Vec<Parameter>> {
        let mut parameters = Vec::new();
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if parser.eat_word("...") {
                of_function.direct |= Attributes::VARIADIC;
                of_function.compared.push(Attribute::of_whole("...", ""));
                return Ok(());
            }
            let ty = parser.ty()?;
            let attributes = parser.attributes(Position::Parameter, |_| false)?;
            let at = parser.token.span;
            let name = (parser.token.kind == Kind::Local).then(|| parser.advance()).map(|span| parser.name(span));
            let name = scope.define(name.unwrap_or_default(), Value::Argument(parameters.len() as u32), at)?;
            parameters.push(Parameter::new(name, ty, attributes));
            Ok(())
        })?;
        Ok(parameters)
    }

    fn body(&mut self, function: &mut Function, mut scope: Scope<'a>) -> Parsed<()> {
        self.expect(b'{')?;
        // The block that still lacks its terminator.
        let mut open: Option<BlockId> = None;
        while !self.at(b'}') || function.order.is_empty() {
            if self.word().starts_with("uselistorder") {
                self.skip_entity()?;
                continue;
            }
            let at = self.token.span;
            let labelled = self.token.kind == Kind::Label;
            let block = match open {
                Some(block) if !labelled => block,
                _ => {
                    let name = if labelled { name_key(self.slice(at).trim_end_matches(':')) } else { "".into() };
                    let name = scope.define(name, Value::Block(BlockId(function.blocks.len() as u32)), at)?;
                    function.add_block(name, at)
                }
            };
            open = Some(block);
            if labelled {
                self.advance();
                continue;
            }
            let named = self.token.kind == Kind::Local;
            if named {
                self.advance();
                self.expect(b'=')?;
            }
            let inst = self.instruction(block, &mut function.constants)?;
            open = open.filter(|_| !inst.opcode.is_terminator());
            let id = function.add_inst(inst);
            function[block].insts.push(id);
            function[id].at = at;
            if function[id].ty != Type::Void {
                function[id].name = scope.define(if named { self.name(at) } else { "".into() }, Value::Inst(id), at)?;
            } else if named {
                return fail(at, "this instruction has no result to name");
            }
        }
        self.advance();
        for inst in &mut function.insts {
            for operand in inst.operands.iter_mut().filter(|operand| operand.value == Value::Undefined) {
                operand.value = scope.find(&self.slice(operand.span)[1..]).unwrap_or(Value::Undefined);
            }
        }
        function.insts.shrink_to_fit();
        function.redefinitions = scope.redefinitions;
        Ok(())
    }
}
