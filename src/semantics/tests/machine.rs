//! The least machine that runs code: numbers, poison, and one object.

use crate::ir::{Flags, Predicate};
use crate::semantics::{
    self, Access, Call, Code, Domain, Exit, FloatOp, Format, IntOp, Lane, Preset, Register, Scalar, Trap, signed,
    truncate,
};

/// Every pointer parameter and every global is the start of this object. Each of its bytes starts as its offset.
const OBJECT: std::ops::Range<u128> = 4096..4160;

const POISON: u8 = 1;
const UNDEF: u8 = 2;
/// Any one value would do.
const ANY: u8 = 4;
/// A flag lets it be another value.
const FREE: u8 = 8;

#[derive(Default)]
struct Numbers {
    trap: Option<Trap>,
}

type Value = Lane<Numbers>;

impl Domain for Numbers {
    type Bits = u128;
    type Marks = u8;
    const DEFINED: u8 = 0;
    const POISON: u8 = POISON;

    fn constant(&mut self, value: u128, _: u8) -> u128 {
        value
    }

    fn int(&mut self, op: IntOp, a: u128, b: u128, bits: u8) -> u128 {
        op.apply(a, b, bits)
    }

    fn compare(&mut self, predicate: Predicate, a: u128, b: u128, bits: u8) -> u128 {
        semantics::compare(predicate, a, b, bits).into()
    }

    fn overflows(&mut self, op: IntOp, signed: bool, a: u128, b: u128, bits: u8) -> u128 {
        semantics::overflows(op, signed, a, b, bits).into()
    }

    fn resize(&mut self, a: u128, from: u8, to: u8, is_signed: bool) -> u128 {
        truncate(if is_signed { signed(a, from) as u128 } else { a }, to)
    }

    fn leaves_object(&mut self, base: u128, moved: u128) -> u128 {
        (base != moved && [base, moved].iter().any(|it| !(OBJECT.start..=OBJECT.end).contains(it))).into()
    }

    fn is_misaligned(&mut self, address: u128, low: u8) -> u128 {
        (!address.is_multiple_of(1 << low)).into()
    }

    fn is_excluded(&mut self, format: Format, a: u128, flags: Flags) -> u128 {
        let number = format.decode(a);
        ((flags.contains(Flags::NNAN) && number.is_nan()) || (flags.contains(Flags::NINF) && number.is_infinite()))
            .into()
    }

    fn join(&mut self, a: u8, b: u8) -> u8 {
        a | b
    }

    fn poison_if(&mut self, marks: u8, condition: u128) -> u8 {
        marks | condition as u8
    }

    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let chosen = if condition.bits != 0 { then } else { otherwise };
        Lane { bits: chosen.bits, marks: chosen.marks | condition.marks }
    }

    fn float(&mut self, op: FloatOp, format: Format, flags: Flags, [a, b, c]: [Value; 3]) -> Value {
        let is_free = op.result(format).is_some() && flags.intersects(Flags::FAST - Flags::NNAN - Flags::NINF);
        let marks = a.marks | b.marks | c.marks | if is_free { FREE } else { 0 };
        Lane { bits: op.apply(format, [a.bits, b.bits, c.bits]), marks }
    }

    fn freeze(&mut self, a: Value, _: u8) -> Value {
        if a.marks & (POISON | UNDEF) == 0 { a } else { Lane { bits: 0, marks: ANY } }
    }

    fn undef(&mut self, _: u8) -> Value {
        Lane { bits: 0, marks: UNDEF }
    }

    fn trap_if(&mut self, condition: u128, trap: Trap) {
        if condition != 0 {
            self.trap.get_or_insert(trap);
        }
    }

    fn trap_if_poison(&mut self, marks: u8, trap: Trap) {
        self.trap_if((marks & (POISON | UNDEF)).into(), trap);
    }
}

#[derive(Default)]
struct Machine {
    numbers: Numbers,
    registers: Vec<Value>,
    bytes: Vec<Value>,
}

impl Machine {
    fn place(&self, address: u128, bytes: u128) -> Result<std::ops::Range<usize>, String> {
        if address < OBJECT.start || address + bytes > OBJECT.end {
            return Err("Outside".into());
        }
        Ok((address - OBJECT.start) as usize..(address + bytes - OBJECT.start) as usize)
    }
}

impl semantics::Machine for Machine {
    type Domain = Numbers;
    type Stop = String;

    fn domain(&mut self) -> &mut Numbers {
        &mut self.numbers
    }

    fn get(&self, register: Register) -> Value {
        self.registers[register as usize]
    }

    fn set(&mut self, register: Register, value: Value) {
        self.registers[register as usize] = value;
    }

    fn number(&self, bits: u128) -> Option<u128> {
        Some(bits)
    }

    fn stop_if_trapped(&self) -> Result<(), String> {
        self.numbers.trap.map_or(Ok(()), |trap| Err(format!("{trap:?}")))
    }

    fn cannot_run(&self, _: Option<u32>) -> String {
        "Obstacle".into()
    }

    fn load(&mut self, access: Access<u128>) -> Result<Value, String> {
        let bytes = self.bytes[self.place(access.address, access.ty.bytes() as u128)?].iter().rev();
        let (bits, marks) = bytes.fold((0, 0), |(bits, marks), byte| (bits << 8 | byte.bits, marks | byte.marks));
        Ok(Lane { bits: truncate(bits, access.ty.bits()), marks })
    }

    fn store(&mut self, access: Access<u128>, value: Value) -> Result<(), String> {
        for (at, shift) in self.place(access.address, access.ty.bytes() as u128)?.zip((0..).step_by(8)) {
            self.bytes[at] = Lane { bits: value.bits >> shift & 0xff, marks: value.marks };
        }
        Ok(())
    }

    fn allocate(&mut self, _: usize, _: u128, _: u8) -> Result<u128, String> {
        Ok(OBJECT.start)
    }

    fn dereferenceable(&mut self, _: Register, address: u128, bytes: u128, _: u128) -> Result<(), String> {
        self.place(address, bytes).map(drop)
    }

    fn lifetime(&mut self, _: usize, _: Register, _: u128, _: bool) -> Result<(), String> {
        self.bytes.fill(self.numbers.undef(8));
        Ok(())
    }

    fn declare_scope(&mut self, _: u32) {}

    /// Each result is 1.
    fn call(&mut self, _: usize, call: &Call, _: Vec<Value>, _: u128) -> Result<Vec<Value>, String> {
        Ok(vec![Lane { bits: 1, marks: 0 }; call.results.len()])
    }

    fn choose_length(&mut self, _: u128, least: u128, _: u128, _: u8) -> u128 {
        least
    }
}

fn shown(value: Value, ty: Scalar) -> String {
    let number = match ty {
        _ if value.marks & POISON != 0 => return "poison".into(),
        _ if value.marks & UNDEF != 0 => return "undef".into(),
        _ if value.marks & ANY != 0 => return "any".into(),
        Scalar::Float(format) if format.is_signalling(value.bits) => "sNaN".into(),
        Scalar::Float(format) => format!("{:?}", format.decode(value.bits)),
        Scalar::Int(1) => (value.bits != 0).to_string(),
        Scalar::Int(bits) => signed(value.bits, bits).to_string(),
        Scalar::Pointer(_) if value.bits == 0 => "null".into(),
        Scalar::Pointer(_) => format!("p{:+}", value.bits as i128 - OBJECT.start as i128),
    };
    if value.marks & FREE != 0 { format!("~{number}") } else { number }
}

/// The scalars that the code returns, with spaces between them, or the name of its undefined behaviour.
pub(super) fn run(code: &Code) -> String {
    let plain = |bits| Lane { bits, marks: 0 };
    let (registers, bytes) = (vec![plain(0); code.registers], (0..OBJECT.end - OBJECT.start).map(plain).collect());
    let mut machine = Machine { registers, bytes, ..Machine::default() };
    for (slot, preset) in &code.presets {
        machine.registers[slot.register as usize] = match preset {
            Preset::Bits(bits) => plain(*bits),
            Preset::Poison => Lane { bits: 0, marks: POISON },
            Preset::Global(_, offset) => plain(OBJECT.start.wrapping_add_signed((*offset).into())),
        };
    }
    for input in code.inputs.iter().filter(|input| input.slot.ty.is_pointer()) {
        machine.registers[input.slot.register as usize] = plain(OBJECT.start);
    }
    let mut block = &code.blocks[code.entry as usize];
    loop {
        if let Err(stop) = block.ops.clone().try_for_each(|at| semantics::step(&mut machine, code, &code.ops[at], at)) {
            return stop;
        }
        let registers = machine.registers.clone();
        let bits = |register: Register| registers[register as usize].bits;
        let edge = match &block.exit {
            Exit::Jump(edge) => edge,
            Exit::Branch { condition, then, .. } if bits(*condition) != 0 => then,
            Exit::Branch { otherwise, .. } => otherwise,
            Exit::Switch { value, cases, otherwise } => {
                cases.iter().find(|case| case.0 == bits(value.register)).map_or(otherwise, |case| &case.1)
            }
            Exit::Return(slots) => {
                return slots
                    .iter()
                    .map(|it| shown(registers[it.register as usize], it.ty))
                    .collect::<Vec<_>>()
                    .join(" ");
            }
            Exit::Unreachable => return "Unreachable".into(),
        };
        edge.moves.iter().for_each(|it| machine.registers[it.to.register as usize] = registers[it.from as usize]);
        block = &code.blocks[edge.block as usize];
    }
}
