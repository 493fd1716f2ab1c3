//! Writes a function of typed instructions, on scalars and on vectors alike, and draws their opcodes and flags.

use std::collections::BTreeSet;
use std::fmt;

use fastrand::Rng;

use crate::ir::references::references;
use crate::ir::{FloatKind, Type, sign_extend};

pub(super) const FLOAT: Type = Type::Float(FloatKind::Float);
pub(super) const DOUBLE: Type = Type::Float(FloatKind::Double);

#[derive(Clone)]
pub(super) struct Val {
    pub text: String,
    pub ty: Type,
}

impl Val {
    pub fn new(text: impl ToString, ty: &Type) -> Val {
        Val { text: text.to_string(), ty: ty.clone() }
    }

    /// Of a scalar type.
    pub fn number(number: i128, ty: &Type) -> Val {
        match *ty {
            Type::Int(bits) => Val::new(sign_extend(number, bits), ty),
            _ => Val::new(format!("{number}.0"), ty),
        }
    }
}

/// With its type, as an operand.
impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

pub(super) fn lane_bits(ty: &Type) -> u32 {
    match ty.lane() {
        Type::Int(bits) => *bits,
        Type::Float(kind) => kind.bits(),
        _ => 64,
    }
}

/// An opcode, or an intrinsic that gives its operands' type, with its flags.
#[derive(Clone)]
pub(super) struct Operation {
    pub name: &'static str,
    pub flags: &'static str,
}

/// Each intrinsic with the number of operands that have its type.
const INTRINSICS: &[(&str, usize)] = &[
    ("smin", 2),
    ("smax", 2),
    ("umin", 2),
    ("umax", 2),
    ("uadd.sat", 2),
    ("usub.sat", 2),
    ("sadd.sat", 2),
    ("abs", 1),
    ("ctlz", 1),
    ("cttz", 1),
    ("ctpop", 1),
    ("bitreverse", 1),
    ("fshl", 3),
    ("fshr", 3),
    ("minnum", 2),
    ("maxnum", 2),
    ("minimum", 2),
    ("maximum", 2),
    ("copysign", 2),
    ("fabs", 1),
    ("fmuladd", 3),
];

impl Operation {
    /// Whether most values would make it poison or undefined as its second operand.
    pub fn wants_constant(&self) -> bool {
        matches!(self.name, "shl" | "lshr" | "ashr" | "udiv" | "sdiv" | "urem" | "srem")
    }
}

struct Line {
    /// Empty if it has no result.
    name: String,
    text: String,
}

pub(super) struct Writer {
    pub rng: Rng,
    /// The blocks that are finished.
    text: String,
    /// Those of the present block, but for its phis.
    lines: Vec<Line>,
    pub block: String,
    names: u32,
    declarations: BTreeSet<String>,
    /// What most operations on floats get.
    float_flags: &'static str,
    /// One in this many operations has a flag that makes poison.
    flag_rarity: u32,
}

impl Writer {
    pub fn new(seed: u64) -> Writer {
        let mut writer = Writer {
            rng: Rng::with_seed(seed),
            text: "entry:\n".into(),
            lines: Vec::new(),
            block: "entry".into(),
            names: 0,
            declarations: BTreeSet::new(),
            float_flags: "",
            flag_rarity: 1,
        };
        writer.float_flags = writer.any_float_flags();
        writer.flag_rarity = writer.pick(&[1, 2, 2, 4, 1000]);
        writer
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, many: u32) -> bool {
        self.rng.u32(..many) == 0
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn effect(&mut self, text: String) {
        self.lines.push(Line { name: String::new(), text });
    }

    pub fn define(&mut self, ty: &Type, operation: String) -> Val {
        let name = self.name("%v");
        self.lines.push(Line { text: format!("{name} = {operation}"), name: name.clone() });
        Val::new(name, ty)
    }

    /// It must come before any other instruction of its block has been written out.
    pub fn phi(&mut self, name: &Val, edges: [(&Val, &str); 2]) {
        let [first, second] = edges.map(|(value, from)| format!("[ {}, %{from} ]", value.text));
        self.text += &format!("  {} = phi {} {first}, {second}\n", name.text, name.ty);
    }

    /// Half of all blocks compute each value just before its first use, and the others keep the order of writing.
    pub fn end_block(&mut self, terminator: &str) {
        let mut waiting: Vec<_> = std::mem::take(&mut self.lines).into_iter().map(Some).collect();
        if self.rng.bool() {
            for position in 0..waiting.len() {
                if waiting[position].as_ref().is_some_and(|line| line.name.is_empty()) {
                    self.write_with_operands(&mut waiting, position);
                }
            }
        }
        for position in 0..waiting.len() {
            self.write_with_operands(&mut waiting, position);
        }
        self.text += &format!("  {terminator}\n");
    }

    fn write_with_operands(&mut self, waiting: &mut [Option<Line>], position: usize) {
        let Some(line) = waiting[position].take() else { return };
        for name in references(&line.text) {
            if let Some(operand) = waiting.iter().position(|it| it.as_ref().is_some_and(|it| it.name == name)) {
                self.write_with_operands(waiting, operand);
            }
        }
        self.text += &format!("  {}\n", line.text);
    }

    pub fn start_block(&mut self, label: String) {
        self.text += &format!("{label}:\n");
        self.block = label;
    }

    /// The function takes three arrays `%a` to `%c`, and the numbers `%n` and `%k`.
    pub fn finish(mut self, result: &Val) -> String {
        self.end_block(&format!("ret {result}"));
        let apart = self.pick(&["", " noalias", " noalias"]);
        let size = self.pick(&["", "", " align 16 dereferenceable(256)", " dereferenceable(32)"]);
        let defined = self.pick(&["", " noundef"]);
        let attributes = self.pick(&["", " nofree nosync"]);
        let arrays = ["%a", "%b", "%c"].map(|name| format!("ptr{apart}{size} {name}")).join(", ");
        let header = format!("define {} @f({arrays}, i64{defined} %n, i32{defined} %k){attributes}", result.ty);
        let function = format!("{header} {{\n{}}}\n", self.text);
        self.declarations.into_iter().fold(function, |text, line| text + &line + "\n")
    }

    pub fn scalar_type(&mut self) -> Type {
        match self.rng.u8(..24) {
            0 => Type::Int(self.pick(&[1, 1, 3, 4, 24])),
            1..=3 => FLOAT,
            4 | 5 => DOUBLE,
            _ => Type::Int(self.pick(&[8, 8, 16, 16, 32, 32, 32, 32, 64, 64])),
        }
    }

    /// Of a scalar type, and often at an end of its range.
    pub fn constant(&mut self, ty: &Type) -> Val {
        let Type::Int(bits) = *ty else {
            let choices = ["0.0", "-0.0", "1.0", "1.0", "-1.0", "2.0", "0.5", "3.0", "0x7FF0000000000000"];
            return Val::new(self.pick(&choices), ty);
        };
        let (half, power) = (1i128 << (bits - 1), 1i128 << self.rng.u32(..bits));
        let small = self.rng.i128(-3..12);
        let number =
            self.pick(&[0, 1, -1, small, small, small, 127, 128, 255, 65535, power, power - 1, half, half - 1]);
        Val::number(number, ty)
    }

    /// One with which the operation is defined.
    pub fn constant_for(&mut self, operation: &Operation, ty: &Type) -> Val {
        let bits = i128::from(lane_bits(ty));
        let number = match operation.name {
            "shl" | "lshr" | "ashr" => {
                let any = self.rng.i128(..).rem_euclid(bits);
                self.pick(&[0, 1 % bits, bits - 1, bits / 2, any, any])
            }
            _ if operation.wants_constant() => {
                self.pick(&[1, 3, 7, -3, 2 % bits + 1, 1 << (bits - 1), 1 << (bits / 2)])
            }
            _ => return self.constant(ty),
        };
        Val::number(number, ty)
    }

    fn any_float_flags(&mut self) -> &'static str {
        self.pick(&["", "", "", " fast", " fast", " nnan", " ninf", " nsz", " nnan nsz", " reassoc nsz", " contract"])
    }

    /// For an opcode or an intrinsic on `ty`, with a blank before them.
    pub fn flags(&mut self, name: &str, ty: &Type) -> &'static str {
        if ty.lane().is_float() {
            return if self.one_in(8) { self.any_float_flags() } else { self.float_flags };
        }
        let choices: &[&str] = match name {
            "add" | "sub" | "mul" | "shl" | "trunc" => &[" nsw", " nsw", " nuw", " nuw nsw"],
            "lshr" | "ashr" | "udiv" | "sdiv" => &["", " exact"],
            "or" => &["", " disjoint"],
            "zext" | "uitofp" => &["", " nneg"],
            "icmp" => &["", "", " samesign"],
            _ => &[""],
        };
        if self.one_in(self.flag_rarity) { self.pick(choices) } else { "" }
    }

    pub fn operation(&mut self, ty: &Type) -> Operation {
        let name = match (ty.lane().is_float(), self.rng.u8(..12)) {
            (true, 0 | 1) => self.pick(&["minnum", "maxnum", "minimum", "maximum", "copysign", "fabs", "fmuladd"]),
            (true, 2) => self.pick(&["fneg", "fneg", "fdiv"]),
            (true, _) => self.pick(&["fadd", "fadd", "fsub", "fmul"]),
            (false, 0) => self.pick(&["smin", "smax", "umin", "umax", "abs"]),
            (false, 1) => self.pick(&INTRINSICS[..14]).0,
            (false, 2) => self.pick(&["udiv", "sdiv", "urem", "srem", "freeze"]),
            (false, 3 | 4) => self.pick(&["shl", "shl", "lshr", "ashr"]),
            (false, _) => self.pick(&["add", "add", "add", "sub", "sub", "mul", "mul", "and", "or", "xor"]),
        };
        Operation { name, flags: self.flags(name, ty) }
    }

    /// An operation of one operand ignores `b`.
    pub fn apply(&mut self, Operation { name, flags }: &Operation, a: &Val, b: &Val) -> Val {
        let ty = &a.ty;
        let text = match INTRINSICS.iter().find(|(own, _)| own == name) {
            Some(&(_, count)) => {
                let mut arguments: Vec<_> = [a, b, a][..count].iter().map(ToString::to_string).collect();
                if matches!(*name, "abs" | "ctlz" | "cttz") {
                    arguments.push(format!("i1 {}", self.one_in(self.flag_rarity + 1)));
                }
                format!("call{flags} {ty} @llvm.{name}.{}({})", ty.mangled(), arguments.join(", "))
            }
            None if matches!(*name, "fneg" | "freeze") => format!("{name}{flags} {a}"),
            None => format!("{name}{flags} {a}, {}", b.text),
        };
        self.define(ty, text)
    }

    pub fn binary(&mut self, name: &'static str, a: &Val, b: &Val) -> Val {
        self.apply(&Operation { name, flags: "" }, a, b)
    }

    /// The opcode, with its flags, that turns one type of lane into the other.
    pub fn cast(&mut self, from: &Type, to: &Type) -> Operation {
        let is_narrower = lane_bits(to) < lane_bits(from);
        let name = match (from.lane().is_float(), to.lane().is_float()) {
            (false, false) if is_narrower => "trunc",
            (false, false) => self.pick(&["zext", "sext"]),
            (false, true) => self.pick(&["uitofp", "sitofp"]),
            (true, false) => self.pick(&["fptoui", "fptosi"]),
            (true, true) if is_narrower => "fptrunc",
            (true, true) => "fpext",
        };
        // Most values would make poison of a cast with a flag.
        let has_flags = !from.lane().is_float() && self.one_in(3);
        Operation { name, flags: if has_flags { self.flags(name, from) } else { "" } }
    }

    pub fn apply_cast(&mut self, Operation { name, flags }: &Operation, value: &Val, to: &Type) -> Val {
        if value.ty == *to { value.clone() } else { self.define(to, format!("{name}{flags} {value} to {to}")) }
    }

    pub fn convert(&mut self, value: &Val, to: &Type) -> Val {
        let cast = self.cast(&value.ty, to);
        self.apply_cast(&Operation { flags: "", ..cast }, value, to)
    }

    /// An opcode with its flags and predicate.
    pub fn comparison(&mut self, ty: &Type) -> String {
        let (opcode, predicates): (_, &[&str]) = if ty.lane().is_float() {
            ("fcmp", &["olt", "ogt", "ole", "oge", "ult", "uge", "oeq", "une"])
        } else {
            ("icmp", &["eq", "ne", "slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge"])
        };
        format!("{opcode}{} {}", self.flags(opcode, ty), self.pick(predicates))
    }

    pub fn compare(&mut self, comparison: &str, a: &Val, b: &Val) -> Val {
        self.define(&a.ty.with_lane(Type::BOOL), format!("{comparison} {a}, {}", b.text))
    }

    pub fn select(&mut self, condition: &Val, then: &Val, otherwise: &Val) -> Val {
        self.define(&then.ty, format!("select {condition}, {then}, {otherwise}"))
    }

    pub fn argument(&mut self, ty: &Type) -> Val {
        let argument = self.pick(&[Val::new("%n", &Type::I64), Val::new("%k", &Type::Int(32))]);
        self.convert(&argument, ty)
    }

    /// The number of one of so many lanes: a constant, or a value of any width that is mostly in range.
    pub fn lane_number(&mut self, lanes: usize) -> Val {
        let ty = Type::Int(self.pick(&[32, 64]));
        if !self.one_in(3) {
            return Val::number(self.rng.usize(..lanes) as i128, &ty);
        }
        let needed = lanes.next_power_of_two().ilog2().max(1);
        let ty = self.pick(&[ty.clone(), ty, Type::Int(needed), Type::Int(needed + 1), Type::Int(8)]);
        let mut value = self.argument(&ty);
        if self.one_in(4) {
            value = self.binary("freeze", &value, &value);
        }
        let last = self.rng.usize(lanes / 2..lanes) as i128;
        match self.rng.u8(..5) {
            0 => value,
            1 if lane_bits(&ty) > needed => self.binary("urem", &value, &Val::number(last + 1, &ty)),
            _ => self.binary("and", &value, &Val::number(last, &ty)),
        }
    }

    /// So many bytes into an array.
    pub fn address(&mut self, array: &str, bytes: i128) -> String {
        if bytes == 0 {
            return array.into();
        }
        let flags = self.pick(&["", " inbounds", " inbounds"]);
        self.define(&Type::Ptr(0), format!("getelementptr{flags} i8, ptr {array}, i64 {bytes}")).text
    }

    fn alignment(ty: &Type) -> u32 {
        if lane_bits(ty).is_multiple_of(24) { 1 } else { lane_bits(ty).div_ceil(8).next_power_of_two() }
    }

    pub fn load(&mut self, ty: &Type, address: &str) -> Val {
        let volatile = if self.one_in(150) { " volatile" } else { "" };
        self.define(ty, format!("load{volatile} {ty}, ptr {address}, align {}", Writer::alignment(ty)))
    }

    pub fn store(&mut self, value: &Val, address: &str) {
        self.effect(format!("store {value}, ptr {address}, align {}", Writer::alignment(&value.ty)));
    }

    /// Stores it where nothing else is.
    pub fn keep(&mut self, value: &Val) {
        let global = self.name("@kept");
        self.declarations.insert(format!("{global} = global {} zeroinitializer, align 16", value.ty));
        self.store(value, &global);
    }

    /// What no access may be moved across without thought.
    pub fn obstacle(&mut self) {
        let (array, ty) = (self.pick(&["%a", "%b", "%c"]), Type::Int(self.pick(&[8, 16, 32, 64])));
        let offset = self.rng.i128(0..6) * i128::from(lane_bits(&ty) / 8);
        let address = self.address(array, offset);
        match self.rng.u8(..8) {
            0 | 1 => {
                let (name, attributes) = self.pick(&[
                    ("any", ""),
                    ("writes", " nounwind willreturn memory(argmem: write)"),
                    ("reads", " nounwind willreturn memory(read)"),
                    ("may_not_return", " memory(inaccessiblemem: readwrite)"),
                ]);
                self.declarations.insert(format!("declare void @{name}(ptr){attributes}"));
                self.effect(format!("call void @{name}(ptr {address})"));
            }
            2 | 3 => {
                let loaded = self.load(&ty, &address);
                self.keep(&loaded);
            }
            _ => {
                let value = self.argument(&ty);
                self.store(&value, &address);
            }
        }
    }

    /// Runs one of two arms, and joins their values. `arm` writes one, with the writer that `writer` gives.
    pub fn join<M>(
        maker: &mut M,
        writer: fn(&mut M) -> &mut Writer,
        mut arm: impl FnMut(&mut M) -> Vec<Val>,
    ) -> Vec<Val> {
        let out = writer(maker);
        let (number, comparison) = (out.argument(&Type::Int(32)), out.comparison(&Type::Int(32)));
        let condition = out.compare(&comparison.replace(" samesign", ""), &number, &Val::number(2, &number.ty));
        let [then, otherwise, join] = ["then", "else", "join"].map(|stem| out.name(stem));
        out.end_block(&format!("br {condition}, label %{then}, label %{otherwise}"));
        let [first, second] = [then, otherwise].map(|label| {
            writer(maker).start_block(label);
            let values = arm(maker);
            writer(maker).end_block(&format!("br label %{join}"));
            (values, writer(maker).block.clone())
        });
        let out = writer(maker);
        out.start_block(join);
        let joined = |(a, b): (&Val, &Val)| {
            let phi = Val::new(out.name("%v"), &a.ty);
            out.phi(&phi, [(a, &first.1), (b, &second.1)]);
            phi
        };
        first.0.iter().zip(&second.0).map(joined).collect()
    }
}
