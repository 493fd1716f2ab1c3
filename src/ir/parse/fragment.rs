//! Reading less than a module: one type, one constant, one instruction, or one more function of a module.

use compact_str::CompactString;

use super::cursor::Parser;
use super::lexer::Kind;
use crate::diagnostic::Span;
use crate::ir::print::built_operation;
use crate::ir::{BlockId, Constant, Function, Inst, Type, Value};
#[cfg(feature = "equiv")]
use crate::ir::{FloatKind, Opcode};

#[derive(Clone, Debug)]
pub(crate) enum LoneOperand {
    /// With its `%`.
    Local(CompactString),
    Constant(Constant),
}

impl LoneOperand {
    pub fn local(&self) -> Option<&str> {
        match self {
            LoneOperand::Local(name) => Some(name),
            LoneOperand::Constant(_) => None,
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            LoneOperand::Local(_) => None,
            LoneOperand::Constant(constant) => constant.as_int(),
        }
    }
}

/// An instruction without its function.
#[derive(Clone, Debug)]
pub(crate) struct LoneInst {
    /// With its `%`. Empty when there is no result.
    pub name: CompactString,
    /// It has no text, and of its operands only the types mean anything.
    pub inst: Inst,
    pub operands: Vec<LoneOperand>,
    /// It is a call with attributes or bundles, which would be lost if it were printed.
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub has_annotations: bool,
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
        let mut inst = parser.instruction(BlockId(0), &mut constants).ok()?;
        let has_annotations = inst.call().is_some() && !is_plain_call(&inst, text);
        let mut operands = Vec::new();
        for operand in &mut inst.operands {
            operands.push(match operand.value {
                Value::Constant(index) => LoneOperand::Constant(constants[index as usize].0.clone()),
                _ => LoneOperand::Local(text[operand.span.range()].into()),
            });
            (operand.value, operand.span) = (Value::Undefined, Span::default());
        }
        (inst.at, inst.text, inst.attachments) = Default::default();
        Some(LoneInst { name, inst, operands, has_annotations })
    }

    /// The name of the function that it calls directly.
    #[cfg(feature = "equiv")]
    pub fn callee(&self) -> Option<&str> {
        match (self.inst.call(), self.operands.first()) {
            (Some(_), Some(LoneOperand::Constant(Constant::Global(name)))) => Some(name),
            _ => None,
        }
    }
}

/// Whether the call, which was read from `text`, says no more than its callee, its flags and its arguments.
fn is_plain_call(call: &Inst, text: &str) -> bool {
    let mut plain = String::new();
    _ = built_operation(call, &mut plain, |index| text[call.operands[index].span.range()].into());
    text[call.text.range()].trim_start_matches("tail ").split_whitespace().eq(plain.split_whitespace())
}

/// A constant as a plan shows it: without its type.
#[derive(Clone, Debug)]
#[cfg(feature = "equiv")]
pub(crate) enum LoneConstant {
    Truth(bool),
    Int(i128),
    /// Its value in each format, since the same digits stand for other bits in each.
    Float(Vec<(FloatKind, Constant)>),
    /// `null`, a global, or an address that is computed from one.
    Address(Constant),
    Other(Constant),
}

#[cfg(feature = "equiv")]
impl LoneConstant {
    pub fn read(text: &str) -> Option<LoneConstant> {
        let in_type = |ty: Type| {
            let mut parser = Parser::new(text);
            parser.constant(&ty).ok().filter(|_| parser.token.kind == Kind::End)
        };
        match text {
            "true" | "false" => return Some(LoneConstant::Truth(text == "true")),
            "null" => return Some(LoneConstant::Address(Constant::Zero)),
            "none" => return Some(LoneConstant::Other(Constant::Zero)),
            _ => {}
        }
        // What can be read with no type is no number.
        if let Some(constant) = in_type(Type::Void) {
            return Some(match &constant {
                Constant::Global(_) => LoneConstant::Address(constant),
                Constant::Expression(it) if it.opcode == Opcode::GetElementPtr => LoneConstant::Address(constant),
                _ => LoneConstant::Other(constant),
            });
        }
        match in_type(Type::Int(u128::BITS + 1)) {
            Some(Constant::Int(number)) => Some(LoneConstant::Int(number)),
            Some(too_wide) => Some(LoneConstant::Other(too_wide)),
            None => {
                let values: Vec<_> =
                    FloatKind::all().filter_map(|kind| Some((kind, in_type(Type::Float(kind))?))).collect();
                (!values.is_empty()).then_some(LoneConstant::Float(values))
            }
        }
    }

    /// `None` if it cannot have that type.
    #[cfg(feature = "equiv")]
    pub fn in_type(&self, ty: &Type) -> Option<Constant> {
        let constant = match self {
            LoneConstant::Truth(holds) if *ty == Type::BOOL => Constant::number((*holds).into(), ty),
            LoneConstant::Truth(_) => return None,
            LoneConstant::Int(number) => Constant::number(*number, ty),
            LoneConstant::Float(values) => values.iter().find(|(kind, _)| *ty == Type::Float(*kind))?.1.clone(),
            LoneConstant::Other(Constant::Zero) if ty.is_int() || ty.is_float() => Constant::number(0, ty),
            LoneConstant::Address(constant) | LoneConstant::Other(constant) => constant.clone(),
        };
        constant.fits(ty).then_some(constant)
    }
}

impl Function {
    /// The part of the instruction's attachments that is `, !dbg !12`. It is empty if there is none.
    #[cfg(feature = "equiv")]
    pub(crate) fn location_attachment(&self, inst: &Inst) -> Span {
        let mut parser = Parser::new(self.source.slice(inst.attachments));
        while parser.at(b',') {
            let (comma, kind) = (parser.advance(), parser.advance());
            if parser.metadata(|_| {}).is_err() {
                break;
            }
            if parser.slice(kind) == "!dbg" {
                let start = inst.attachments.start;
                return Span { start: start + comma.start, end: start + parser.taken };
            }
        }
        Span::default()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_call_knows_whether_it_has_annotations() {
        let has_annotations = |text| LoneInst::read(text).unwrap().has_annotations;
        assert!(!has_annotations("%a = tail call nnan float @llvm.fabs.f32(float %x), !dbg !3"));
        assert!(has_annotations("%a = call range(i32 0, 8) i32 @llvm.ctpop.i32(i32 %x)"));
        assert!(has_annotations("%a = call i32 @llvm.ctpop.i32(i32 noundef %x)"));
    }

    #[test]
    fn a_lone_constant_takes_only_the_types_that_fit_it() {
        let in_type = |text, ty| LoneConstant::read(text).unwrap().in_type(&ty);
        let float = Type::Float(FloatKind::Float);
        assert_eq!(in_type("255", Type::Int(8)), Some(Constant::Int(-1)));
        assert_eq!(in_type("f0x3F800000", float.clone()), Some(Constant::Float(1f64.to_bits())));
        assert_eq!(in_type("zeroinitializer", float), Some(Constant::Float(0)));
        assert_eq!(in_type("1.5", Type::I32), None);
        assert_eq!(in_type("true", Type::I32), None);
        assert_eq!(in_type("@g", Type::I64), None);
    }
}
