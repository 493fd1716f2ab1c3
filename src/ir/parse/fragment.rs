//! Reading less than a module: one type, one instruction, or one more function of a module.

use compact_str::CompactString;

use super::cursor::Parser;
use super::lexer::Kind;
use crate::diagnostic::{ReadError, Source};
use crate::ir::{BlockId, Constant, Function, Inst, Module, Type, Value};

/// An instruction without its function. Its operands are known by their spelling.
#[derive(Clone, Debug)]
pub(crate) struct LoneInst {
    /// With its `%`. Empty when there is no result.
    pub name: CompactString,
    pub inst: Inst,
    pub callee: Option<CompactString>,
    /// Each operand's spelling, and the text before it from the opcode on.
    pub operands: Vec<(CompactString, CompactString)>,
    /// What follows the last operand, without attachments.
    pub ending: CompactString,
}

impl LoneInst {
    pub fn read(text: &str) -> Option<LoneInst> {
        let mut parser = Parser::new(text);
        let mut name = CompactString::default();
        if parser.token.kind == Kind::Local {
            name = text[parser.advance().range()].into();
            parser.expect(b'=').ok()?;
        }
        let mut constants = Vec::new();
        let inst = parser.instruction(BlockId(0), &mut constants).ok()?;
        let callee = match (inst.call().map(|_| inst.operands[0].value), constants.first()) {
            (Some(Value::Constant(_)), Some((Constant::Global(callee), _))) => Some(callee.clone()),
            _ => None,
        };
        let mut operands = Vec::new();
        let mut end = inst.text.start as usize;
        for operand in &inst.operands {
            operands.push((text[operand.span.range()].into(), text[end..operand.span.start as usize].into()));
            end = operand.span.end as usize;
        }
        let ending = text[end..inst.text.end as usize].into();
        Some(LoneInst { name, inst, callee, operands, ending })
    }
}

impl Type {
    /// The type that `text` starts with, and the text after it.
    pub(crate) fn read_start(text: &str) -> Option<(Type, &str)> {
        let mut parser = Parser::new(text);
        let ty = parser.simple_type().ok()?;
        Some((ty, &text[parser.taken as usize..]))
    }
}

impl Module {
    /// Reads a definition that uses this module's types, globals and metadata. The module does not change.
    pub(crate) fn read_function(&self, text: String) -> Result<Function, ReadError> {
        let source = Source::new(text, 1);
        let mut parser = Parser::new(&source.text);
        parser.layout = self.layout.clone();
        parser.function(&source, &mut None).map_err(|error| source.error(error.span, error.message))
    }
}
