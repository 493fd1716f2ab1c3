//! Writes new IR: blocks of instructions, each of which remembers its recipe.

use std::collections::BTreeMap;

use compact_str::{CompactString, ToCompactString, format_compact};

use crate::ir::{Flags, Opcode, Predicate, Type};
use crate::plan::RecipeId;

/// An operand: a name or a constant.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Val {
    pub text: CompactString,
    pub ty: Type,
    /// It has a lane for each iteration. An IR vector that one iteration computes does not.
    pub is_wide: bool,
}

impl Val {
    pub fn scalar(text: impl Into<CompactString>, ty: &Type) -> Val {
        Val { text: text.into(), ty: ty.clone(), is_wide: false }
    }

    pub fn int(number: i128, ty: &Type) -> Val {
        match *ty {
            Type::Int(1) => Val::scalar((number & 1 == 1).to_compact_string(), ty),
            Type::Int(bits) => Val::scalar(crate::ir::sign_extend(number, bits).to_compact_string(), ty),
            _ => Val::scalar(format_compact!("{number}.0"), ty),
        }
    }

    pub fn truth(holds: bool) -> Val {
        Val::int(holds.into(), &Type::BOOL)
    }

    pub fn poison(ty: &Type, is_wide: bool) -> Val {
        Val { text: "poison".into(), ty: ty.clone(), is_wide }
    }

    pub fn is_constant(&self) -> bool {
        !self.text.starts_with('%')
    }

    pub fn as_int(&self) -> Option<i128> {
        self.text.parse().ok().filter(|_| self.ty.is_int())
    }

    /// The type of one iteration's value.
    pub fn lane_type(&self) -> &Type {
        if self.is_wide { self.ty.lane() } else { &self.ty }
    }
}

impl std::fmt::Display for Val {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

/// The recipe that an instruction is part of: in the main plan or its epilogue, and in a replicate region its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub is_epilogue: bool,
    pub recipe: RecipeId,
    pub lane: Option<u32>,
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub text: String,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label(pub usize);

#[derive(Clone, Copy, Debug)]
pub(super) struct PhiId(Label, usize);

#[derive(Debug, Default)]
struct Block {
    phis: Vec<Line>,
    lines: Vec<Line>,
    end: Option<Line>,
}

#[derive(Debug)]
pub(super) struct Writer {
    prefix: String,
    blocks: Vec<Block>,
    values: usize,
    /// Instructions go at the end of this block, before its terminator.
    pub current: Label,
    pub place: Option<Place>,
    /// Such as `, !dbg !12`, for what is written next.
    pub attachment: String,
    /// Each intrinsic's declaration, by its name.
    pub declarations: BTreeMap<String, String>,
}

impl Writer {
    pub const ENTRY: Label = Label(0);

    pub fn new(prefix: String) -> Writer {
        let (attachment, declarations) = Default::default();
        Writer {
            prefix,
            blocks: vec![Block::default()],
            values: 0,
            current: Writer::ENTRY,
            place: None,
            attachment,
            declarations,
        }
    }

    pub fn len(&self) -> usize {
        self.values + self.blocks.len()
    }

    pub fn new_block(&mut self) -> Label {
        self.blocks.push(Block::default());
        Label(self.blocks.len() - 1)
    }

    pub fn label(&self, label: Label) -> CompactString {
        format_compact!("%{}.b{}", self.prefix, label.0)
    }

    /// Each block's label, with its instructions.
    pub fn blocks(&self) -> impl Iterator<Item = (CompactString, Vec<Line>)> {
        self.blocks.iter().enumerate().map(|(index, block)| {
            let end = block.end.clone().unwrap_or(Line { text: "unreachable".into(), place: None });
            (self.label(Label(index)), block.phis.iter().chain(&block.lines).cloned().chain([end]).collect())
        })
    }

    fn fresh(&mut self, ty: &Type, is_wide: bool) -> Val {
        self.values += 1;
        Val { text: format_compact!("%{}.{}", self.prefix, self.values), ty: ty.clone(), is_wide }
    }

    fn line(&self, text: String) -> Line {
        Line { text: text + &self.attachment, place: self.place }
    }

    pub fn statement(&mut self, text: String) {
        let line = self.line(text);
        self.blocks[self.current.0].lines.push(line);
    }

    /// `operation` is the instruction from its opcode on.
    pub fn define(&mut self, operation: &str, ty: &Type, is_wide: bool) -> Val {
        if *ty == Type::Void {
            self.statement(operation.to_owned());
            return Val::poison(ty, false);
        }
        let result = self.fresh(ty, is_wide);
        self.statement(format!("{} = {operation}", result.text));
        result
    }

    pub fn end(&mut self, text: String) {
        self.blocks[self.current.0].end = Some(self.line(text));
    }

    pub fn jump(&mut self, target: Label) {
        self.end(format!("br label {}", self.label(target)));
    }

    pub fn branch(&mut self, condition: &Val, then: Label, otherwise: Label) {
        self.end(format!("br {condition}, label {}, label {}", self.label(then), self.label(otherwise)));
    }

    pub fn phi(&mut self, ty: &Type, is_wide: bool) -> (Val, PhiId) {
        let result = self.fresh(ty, is_wide);
        let phis = &mut self.blocks[self.current.0].phis;
        phis.push(Line { text: format!("{} = phi {ty}", result.text), place: self.place });
        (result, PhiId(self.current, phis.len() - 1))
    }

    pub fn add_incoming(&mut self, PhiId(block, index): PhiId, value: &Val, from: Label) {
        let entry = format!(" [ {}, {} ]", value.text, self.label(from));
        let text = &mut self.blocks[block.0].phis[index].text;
        text.extend([if text.ends_with(']') { "," } else { "" }, &entry]);
    }

    pub fn binary(&mut self, opcode: Opcode, flags: Flags, a: &Val, b: &Val) -> Val {
        match (opcode, a.as_int(), b.as_int()) {
            (Opcode::Add, Some(a_number), Some(b_number)) if flags.is_empty() => {
                Val::int(a_number.wrapping_add(b_number), &a.ty)
            }
            (Opcode::Sub, Some(a_number), Some(b_number)) if flags.is_empty() => {
                Val::int(a_number.wrapping_sub(b_number), &a.ty)
            }
            (Opcode::Mul, Some(a_number), Some(b_number)) if flags.is_empty() => {
                Val::int(a_number.wrapping_mul(b_number), &a.ty)
            }
            (Opcode::Add | Opcode::Sub, _, Some(0)) | (Opcode::Mul, _, Some(1)) => a.clone(),
            _ => self.define(&format!("{opcode}{} {a}, {}", flags & opcode.allowed_flags(), b.text), &a.ty, a.is_wide),
        }
    }

    pub fn plain(&mut self, opcode: Opcode, a: &Val, b: &Val) -> Val {
        self.binary(opcode, Flags::empty(), a, b)
    }

    pub fn compare(&mut self, predicate: Predicate, flags: Flags, a: &Val, b: &Val) -> Val {
        let opcode = if a.ty.lane().is_float() { Opcode::FCmp } else { Opcode::ICmp };
        self.define(
            &format!("{opcode}{} {predicate} {a}, {}", flags & opcode.allowed_flags(), b.text),
            &a.ty.with_lane(Type::BOOL),
            a.is_wide,
        )
    }

    pub fn select(&mut self, condition: &Val, then: &Val, otherwise: &Val) -> Val {
        self.define(&format!("select {condition}, {then}, {otherwise}"), &then.ty, then.is_wide)
    }

    pub fn freeze(&mut self, value: &Val) -> Val {
        self.define(&format!("freeze {value}"), &value.ty, value.is_wide)
    }

    /// `to` is the type of a lane.
    pub fn cast(&mut self, opcode: Opcode, flags: Flags, value: &Val, to: &Type) -> Val {
        let to = if value.is_wide { value.ty.with_lane(to.clone()) } else { to.clone() };
        if opcode == Opcode::ZExt && value.ty == to {
            return value.clone();
        }
        self.define(&format!("{opcode}{} {value} to {to}", flags & opcode.allowed_flags()), &to, value.is_wide)
    }

    /// An integer as an integer of another width, or as a float.
    pub fn convert(&mut self, value: &Val, to: &Type, is_signed: bool) -> Val {
        let opcode = match (value.ty.lane(), to, value.as_int()) {
            (from, _, _) if from == to => return value.clone(),
            (_, Type::Int(_), Some(number)) if number >= 0 || is_signed => return Val::int(number, to),
            (Type::Int(from), Type::Int(to), _) if from > to => Opcode::Trunc,
            (_, Type::Float(_), _) if is_signed => Opcode::SiToFp,
            (_, Type::Float(_), _) => Opcode::UiToFp,
            _ if is_signed => Opcode::SExt,
            _ => Opcode::ZExt,
        };
        self.cast(opcode, Flags::empty(), value, to)
    }

    /// `base` moved by `index` times `scale` bytes.
    pub fn offset(&mut self, flags: Flags, base: &Val, index: &Val, scale: i64) -> Val {
        if index.as_int() == Some(0) {
            return base.clone();
        }
        let element = if scale == 1 { "i8".into() } else { format!("[{scale} x i8]") };
        let ty = if index.is_wide && !base.is_wide { index.ty.with_lane(base.ty.clone()) } else { base.ty.clone() };
        let flags = flags & Opcode::GetElementPtr.allowed_flags();
        self.define(&format!("getelementptr{flags} {element}, {base}, {index}"), &ty, base.is_wide || index.is_wide)
    }

    /// `name` is without `llvm.`, and `overloads` are the types that its full name ends in.
    pub fn intrinsic(
        &mut self,
        name: &str,
        overloads: &[&Type],
        flags: Flags,
        arguments: &[&Val],
        result: &Type,
    ) -> Val {
        let name = overloads.iter().fold(format!("llvm.{name}"), |name, ty| name + "." + &ty.mangled());
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        let declaration = format!("declare {result} @{name}({})", types.join(", "));
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let flags = if result.lane().is_float() { flags & Flags::FAST } else { Flags::empty() };
        let call = format!("call{flags} {result} @{name}({})", arguments.join(", "));
        self.declarations.insert(name, declaration);
        self.define(&call, result, result.length().is_some())
    }

    /// A vector of type `ty` with `value` in each lane.
    pub fn splat(&mut self, value: &Val, ty: &Type) -> Val {
        if value.is_constant() {
            return Val { text: format_compact!("splat ({value})"), ty: ty.clone(), is_wide: true };
        }
        let first = self.insert(&Val::poison(ty, true), value, &Val::int(0, &Type::I32));
        self.define(
            &format!("shufflevector {first}, {ty} poison, {} zeroinitializer", ty.with_lane(Type::I32)),
            ty,
            true,
        )
    }

    pub fn insert(&mut self, vector: &Val, value: &Val, lane: &Val) -> Val {
        self.define(&format!("insertelement {vector}, {value}, {lane}"), &vector.ty, true)
    }

    pub fn extract(&mut self, value: &Val, lane: &Val) -> Val {
        if value.is_wide {
            self.define(&format!("extractelement {value}, {lane}"), value.ty.lane(), false)
        } else {
            value.clone()
        }
    }

    pub fn shuffle(&mut self, first: &Val, second: &Val, picks: impl Iterator<Item = u64>) -> Val {
        let picks: Vec<_> = picks.map(|pick| format!("i32 {pick}")).collect();
        let ty = Type::vector(picks.len() as u64, false, first.ty.lane().clone());
        self.define(
            &format!("shufflevector {first}, {second}, {} <{}>", ty.with_lane(Type::I32), picks.join(", ")),
            &ty,
            true,
        )
    }
}
