//! Prints IR. An instruction that was read is its own text, with its operands' present names put in; one that was
//! built is printed from its data.

use std::fmt::{self, Write};

use compact_str::{CompactString, ToCompactString, format_compact};
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::Item;
use super::{Class, Constant, Detail, FloatKind, Function, Inst, Module, Opcode, Operand, Shape, Type, Value};
use crate::diagnostic::Span;

pub(crate) fn is_numbered(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit())
}

/// `name` with `suffix` at its end, inside the quotes if it has any. A number becomes a word first.
pub(crate) fn suffixed(name: &str, suffix: &str) -> CompactString {
    match name.strip_suffix('"') {
        Some(open) => format_compact!("{open}{suffix}\""),
        None if is_numbered(name) => format_compact!("_{name}{suffix}"),
        None => format_compact!("{name}{suffix}"),
    }
}

impl Function {
    /// Its text, with its values under the names that they have.
    #[cfg(feature = "equiv")]
    pub(crate) fn printed(&self) -> String {
        let mut text = String::new();
        _ = Printer::new(self).function(&mut text);
        text
    }

    /// Makes the names of the instructions and blocks from the given arena indices on differ from all others.
    pub(crate) fn make_names_unique(&mut self, first_new_inst: usize, first_new_block: usize) {
        let (old_insts, new_insts) = self.insts.split_at_mut(first_new_inst);
        let (old_blocks, new_blocks) = self.blocks.split_at_mut(first_new_block);
        if new_insts.is_empty() && new_blocks.is_empty() {
            return;
        }
        let old = old_insts.iter().map(|inst| &inst.name).chain(old_blocks.iter().map(|block| &block.name));
        let old = old.chain(self.parameters.iter().map(|parameter| &parameter.name));
        let old: FxHashSet<&str> = old.map(CompactString::as_str).filter(|name| !is_numbered(name)).collect();
        let mut taken = FxHashMap::<CompactString, usize>::default();
        let new =
            new_insts.iter_mut().map(|inst| &mut inst.name).chain(new_blocks.iter_mut().map(|block| &mut block.name));
        for name in new.filter(|name| !is_numbered(name)) {
            let wanted = name.clone();
            while old.contains(name.as_str()) || taken.contains_key(name) {
                let copies = taken.entry(wanted.clone()).or_default();
                *copies += 1;
                *name = suffixed(&wanted, &copies.to_string());
            }
            taken.insert(name.clone(), 0);
        }
    }
}

/// A constant as it is spelled after its type.
pub(crate) struct Spelled<'a> {
    pub constant: &'a Constant,
    pub ty: &'a Type,
}

/// `i32 1, i32 2`.
fn write_parts(parts: &[(Type, Constant)], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    for (index, (ty, constant)) in parts.iter().enumerate() {
        write!(f, "{}{ty} {}", separator(index), Spelled { constant, ty })?;
    }
    Ok(())
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}

impl fmt::Display for Spelled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.constant, self.ty) {
            (Constant::Int(value), Type::Int(1)) => write!(f, "{}", *value != 0),
            (Constant::Int(value), _) => write!(f, "{value}"),
            (Constant::Zero | Constant::Float(0), Type::Float(kind)) => f.write_str(match kind {
                FloatKind::Float | FloatKind::Double => "0.000000e+00",
                FloatKind::Half => "0xH0000",
                FloatKind::BFloat => "0xR0000",
                _ => "zeroinitializer",
            }),
            (Constant::Float(bits), _) => write!(f, "0x{bits:016X}"),
            (Constant::Zero, Type::Ptr(_)) => f.write_str("null"),
            (Constant::Zero, Type::Token) => f.write_str("none"),
            (Constant::Zero, _) => f.write_str("zeroinitializer"),
            (Constant::Undef, _) => f.write_str("undef"),
            (Constant::Poison, _) => f.write_str("poison"),
            (Constant::Global(name), _) => write!(f, "@{name}"),
            (Constant::Other(text), _) => f.write_str(text),
            (Constant::Bytes(bytes), _) => {
                f.write_str("c\"")?;
                bytes.iter().try_for_each(|byte| write!(f, "\\{byte:02X}"))?;
                f.write_str("\"")
            }
            (Constant::Splat(lane), _) => {
                write!(f, "splat ({} {})", lane.0, Spelled { constant: &lane.1, ty: &lane.0 })
            }
            (Constant::Aggregate(parts), ty) => {
                let (open, close) = match ty.shape() {
                    Some(Shape::Vector { .. }) => ("<", ">"),
                    Some(Shape::Array { .. }) => ("[", "]"),
                    Some(Shape::Struct { packed: true, .. }) => ("<{ ", " }>"),
                    _ => ("{ ", " }"),
                };
                f.write_str(open)?;
                write_parts(parts, f)?;
                f.write_str(close)
            }
            (Constant::Expression(expression), ty) => {
                write!(f, "{}{} (", expression.opcode, expression.flags)?;
                if expression.opcode == Opcode::GetElementPtr {
                    write!(f, "{}, ", expression.element)?;
                }
                write_parts(&expression.operands, f)?;
                if expression.opcode.class() == Class::Cast {
                    write!(f, " to {ty}")?;
                }
                f.write_str(")")
            }
        }
    }
}

/// An instruction that has no text, from its opcode on.
pub(super) fn built_operation(
    inst: &Inst,
    out: &mut impl Write,
    mut spell: impl FnMut(usize) -> CompactString,
) -> fmt::Result {
    write!(out, "{}{}", inst.opcode, inst.flags)?;
    match (&inst.detail, inst.opcode) {
        (Detail::Call(call), _) => {
            write!(out, " {} {}(", inst.ty, spell(0))?;
            for (position, index) in call.arguments.clone().enumerate() {
                write!(out, "{}{} {}", separator(position), inst.operands[index].ty, spell(index))?;
            }
            return out.write_str(")");
        }
        (Detail::Predicate(predicate), _) => write!(out, " {predicate}")?,
        (Detail::Element(element), _) => write!(out, " {element},")?,
        (_, Opcode::Load) => write!(out, " {},", inst.ty)?,
        (_, Opcode::Ret) if inst.operands.is_empty() => out.write_str(" void")?,
        _ => {}
    }
    let shares_type =
        matches!(inst.opcode.class(), Class::IntBinary | Class::FloatBinary) || inst.predicate().is_some();
    for (index, operand) in inst.operands.iter().enumerate() {
        match index {
            0 => write!(out, " {} {}", operand.ty, spell(index))?,
            _ if shares_type => write!(out, ", {}", spell(index))?,
            _ => write!(out, ", {} {}", operand.ty, spell(index))?,
        }
    }
    if inst.opcode.class() == Class::Cast {
        write!(out, " to {}", inst.ty)?;
    }
    if let Detail::Indices(indices) = &inst.detail {
        indices.iter().try_for_each(|index| write!(out, ", {index}"))?;
    }
    inst.align.map_or(Ok(()), |power| write!(out, ", align {}", 1u64 << power))
}

/// Writes one function's values and instructions.
pub(crate) struct Printer<'a> {
    function: &'a Function,
    /// New numbers for numbered values. Values that it lacks keep their names.
    numbers: FxHashMap<Value, u32>,
}

impl<'a> Printer<'a> {
    /// Prints values under the names that they have.
    pub fn new(function: &'a Function) -> Self {
        Printer { function, numbers: FxHashMap::default() }
    }

    /// Numbers values afresh, in the order of the blocks. The header is kept as text, so parameters keep theirs.
    fn renumbering(function: &'a Function) -> Self {
        let last_parameter = function.parameters.iter().rev().find_map(|parameter| parameter.name.parse::<u32>().ok());
        let values = function.order.iter().flat_map(|&block| {
            let results = function[block].insts.iter().filter(|&&id| function[id].ty != Type::Void);
            let results = results.map(|&id| (Value::Inst(id), &function[id].name));
            std::iter::once((Value::Block(block), &function[block].name)).chain(results)
        });
        let numbered = values.filter(|(_, name)| is_numbered(name)).map(|(value, _)| value);
        let first = last_parameter.map_or(0, |last| last.saturating_add(1));
        Printer { function, numbers: numbered.zip(first..=u32::MAX).collect() }
    }

    fn text(&self, span: Span) -> &'a str {
        self.function.source.slice(span)
    }

    /// A value as an operand spells it: `%x`, `@g`, `42`.
    pub fn value(&self, value: Value, ty: &Type) -> CompactString {
        if let Some(number) = self.numbers.get(&value) {
            return format_compact!("%{number}");
        }
        let local = |name: &str| {
            let mut text = CompactString::const_new("%");
            text.push_str(name);
            text
        };
        match value {
            Value::Argument(index) => local(&self.function.parameters[index as usize].name),
            Value::Inst(id) => local(&self.function[id].name),
            Value::Block(block) => local(&self.function[block].name),
            Value::Constant(index) => match &self.function.constants[index as usize] {
                (constant, span) if span.is_empty() || constant.as_int().is_some() => {
                    Spelled { constant, ty }.to_compact_string()
                }
                (_, span) => self.text(*span).into(),
            },
            Value::Undefined => "%undefined".into(),
        }
    }

    pub fn operand(&self, operand: &Operand) -> CompactString {
        match operand.value {
            Value::Undefined => self.text(operand.span).into(),
            value => self.value(value, &operand.ty),
        }
    }

    /// The instruction from its opcode on, without attachments.
    pub fn operation(&self, inst: &Inst, out: &mut impl Write) -> fmt::Result {
        let spell = |index: usize| self.operand(&inst.operands[index]);
        match inst.opcode {
            Opcode::Phi => {
                write!(out, "phi{} {}", inst.flags, inst.ty)?;
                for pair in 0..inst.operands.len() / 2 {
                    let comma = if pair == 0 { "" } else { "," };
                    write!(out, "{comma} [ {}, {} ]", spell(2 * pair), spell(2 * pair + 1))?;
                }
                Ok(())
            }
            _ if inst.text.is_empty() => built_operation(inst, out, spell),
            _ => {
                let mut start = inst.text.start;
                for (index, operand) in inst.operands.iter().enumerate() {
                    out.write_str(self.text(Span { start, end: operand.span.start }))?;
                    out.write_str(&spell(index))?;
                    start = operand.span.end;
                }
                out.write_str(self.text(Span { start, end: inst.text.end }))
            }
        }
    }

    fn function(&self, out: &mut String) -> fmt::Result {
        let function = self.function;
        let header = self.text(function.header);
        if !function.is_definition() && !header.starts_with("declare") {
            // It was built, or its body was removed: a declaration may not have a definition's linkage or attributes.
            let parameters: Vec<_> = function.parameters.iter().map(|parameter| parameter.ty.to_string()).collect();
            return writeln!(out, "declare {} @{}({})", function.result, function.name, parameters.join(", "));
        }
        if !function.is_definition() {
            return writeln!(out, "{header}");
        }
        writeln!(out, "\n{header} {{")?;
        for &block in &function.order {
            let gap = if block == function.entry() { "" } else { "\n" };
            writeln!(out, "{gap}{}:", &self.value(Value::Block(block), &Type::Label)[1..])?;
            for &id in &function[block].insts {
                let inst = &function[id];
                out.push_str(if inst.opcode == Opcode::DebugRecord { "    " } else { "  " });
                if inst.ty != Type::Void {
                    write!(out, "{} = ", self.value(Value::Inst(id), &inst.ty))?;
                }
                self.operation(inst, out)?;
                writeln!(out, "{}", self.text(inst.attachments))?;
            }
        }
        out.write_str("}\n\n")
    }
}

impl Module {
    /// One that [`add_variable`](Self::add_variable) has made.
    fn built_variable(&self, index: usize, out: &mut String) -> fmt::Result {
        let mut names = self.symbols.iter().filter(|(_, item)| **item == Item::Global(index));
        names.try_for_each(|(name, _)| writeln!(out, "@{name} = global {} zeroinitializer", self.globals[index].ty))
    }

    /// Rewrites each `blockaddress(@f, %N)` for the new number of its block. Such constants stand anywhere, as text.
    fn renumber_block_addresses(&self, text: &str, out: &mut impl Write) -> fmt::Result {
        const OPEN: &str = "blockaddress(@";
        let mut renamed = FxHashMap::<&str, FxHashMap<&str, CompactString>>::default();
        let mut parts = text.split(OPEN);
        out.write_str(parts.next().unwrap_or_default())?;
        for part in parts {
            let new = part.split_once(')').and_then(|(inside, rest)| {
                let (name, block) = inside.rsplit_once(',')?;
                let function = self.declared(name)?;
                let blocks = renamed.entry(name).or_insert_with(|| {
                    let printer = Printer::renumbering(function);
                    let new_name = |block| printer.value(Value::Block(block), &Type::Label);
                    function.order.iter().map(|&block| (function[block].name.as_str(), new_name(block))).collect()
                });
                Some(format!("{name}, {}){rest}", blocks.get(block.trim().strip_prefix('%')?)?))
            });
            write!(out, "{OPEN}{}", new.as_deref().unwrap_or(part))?;
        }
        Ok(())
    }
}

/// Comments and `uselistorder` directives are dropped; everything else means what it did.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(self.source.text.len());
        for item in &self.items {
            match *item {
                Item::Function(index) => Printer::renumbering(&self.functions[index]).function(&mut text)?,
                Item::Global(index) if self.globals[index].text.is_empty() => self.built_variable(index, &mut text)?,
                Item::Global(index) => writeln!(text, "{}", self.source.slice(self.globals[index].text))?,
                Item::Text(span) if self.source.slice(span).starts_with("uselistorder") => {}
                Item::Text(span) => writeln!(text, "{}", self.source.slice(span))?,
            }
        }
        self.renumber_block_addresses(&text, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_prints_as_llvm_spells_it() {
        let text = r#"
define <2 x float> @f(ptr %p, <2 x i32> %v, float %x) {
entry:
  %a = add nuw nsw <2 x i32> %v, <i32 -1, i32 poison>
  %b = icmp samesign ult <2 x i32> %a, splat (i32 7)
  %c = uitofp nneg <2 x i32> %a to <2 x float>
  %d = select nnan <2 x i1> %b, <2 x float> %c, <2 x float> zeroinitializer
  %e = fneg fast float %x
  %f = insertelement <2 x float> %d, float 0x8000000000000000, i32 1
  %g = shufflevector <2 x float> %f, <2 x float> undef, <2 x i32> zeroinitializer
  %h = getelementptr inbounds [4 x i8], ptr %p, i64 ptrtoint (ptr @f to i64)
  %i = load i32, ptr getelementptr inbounds (i8, ptr @f, i64 4), align 2
  store <{ i1, [1 x i8] }> <{ i1 true, [1 x i8] c"\0A" }>, ptr null, align 16
  %j = call { i32, i1 } @llvm.umul.with.overflow.i32(i32 %i, i32 3)
  %k = extractvalue { i32, i1 } %j, 1
  %l = call nsz float @llvm.fabs.f32(float %e)
  br i1 %k, label %exit, label %dead

dead:
  unreachable

exit:
  ret <2 x float> %g
}

"#;
        let mut function = text.parse::<Module>().unwrap().functions.remove(0);
        function.insts.iter_mut().for_each(|inst| inst.text = Span::default());
        function.constants.iter_mut().for_each(|(_, span)| *span = Span::default());
        assert_eq!(function.printed(), text);
    }
}
