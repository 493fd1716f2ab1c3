//! Random loops, made of the parts that vectorizers get wrong. No part is a template for a known fault.
//!
//! A seed's text is promised, so no number that these files draw may change. A hunt builds on them from outside.

mod counters;
mod reductions;
mod statements;
mod values;

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;

pub(crate) use self::counters::Ending;

/// A small function `@f` around one loop, as IR that LLVM 19 and later accept. A seed always gives the same one.
///
/// It takes three arrays, a count and a number, and returns a checksum of what the loop leaves behind. It is well
/// defined wherever its arrays are long enough, and ends if its counter can reach the count. They may overlap unless they are `noalias`.
///
/// ```
/// use vplanck::build::{Options, loops};
///
/// let module: vplanck::ir::Module = vplanck::testing::random_loop(7).parse()?;
/// let source = &loops(&module, module.function("f").unwrap())?[0];
/// assert!(source.plan(&Options::new())?.report.is_valid());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn random_loop(seed: u64) -> String {
    let mut maker = Maker::new(seed);
    let function = maker.function();
    maker.module(function)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ty {
    Int(u32),
    Float,
    Double,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Pointer,
}

impl Ty {
    pub fn bits(self) -> u32 {
        match self {
            Ty::Int(bits) => bits,
            Ty::Float => 32,
            Ty::Double | Ty::Pointer => 64,
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self, Ty::Int(_))
    }

    /// As an intrinsic's suffix.
    pub fn mangled(self) -> String {
        format!("{}{}", if self.is_int() { 'i' } else { 'f' }, self.bits())
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Ty::Int(bits) => write!(f, "i{bits}"),
            Ty::Float => f.write_str("float"),
            Ty::Double => f.write_str("double"),
            Ty::Pointer => f.write_str("ptr"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Val {
    pub text: String,
    pub ty: Ty,
}

impl Val {
    pub fn new(text: impl ToString, ty: Ty) -> Val {
        Val { text: text.to_string(), ty }
    }

    pub fn number(number: i64, ty: Ty) -> Val {
        match ty {
            Ty::Int(bits) => Val::new(crate::ir::sign_extend(number.into(), bits), ty),
            _ => Val::new(format!("{number}.0"), ty),
        }
    }
}

/// With its type, as an operand.
impl std::fmt::Display for Val {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Array {
    pub name: &'static str,
    pub element: Ty,
}

/// Where the next instruction goes.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Entry,
    Preheader,
    Phis,
    Body,
    /// The blocks that side exits lead to.
    SideExits,
    Exit,
}

/// The bytes that a search may read of each array.
const SEARCHED_BYTES: u32 = 4096;

pub(crate) struct Maker {
    pub rng: Rng,
    /// Draws the index of an access.
    pub draw_index: fn(&mut Maker) -> Val,
    pub parts: [String; 6],
    pub part: Part,
    pub block: String,
    names: u32,
    pub declarations: BTreeSet<String>,
    /// The first is the one that is stored to.
    pub arrays: [Array; 3],
    /// What the trip count and the invariants are made of.
    pub count: Val,
    pub number: Val,
    /// The trip count, where it is settled before the loop is written.
    pub trips: Option<i64>,
    pub has_constant_count: bool,
    /// The loop only reads, and may leave on what it finds.
    pub is_search: bool,
    /// The first one ends the loop.
    pub counters: Vec<Val>,
    /// Values that dominate what is written next.
    pub known: Vec<Val>,
    pub live_outs: Vec<Val>,
    /// Each recurrence's phi and start. They get their next values last, from anything in the loop.
    recurrences: Vec<(Val, Val)>,
}

impl Maker {
    pub fn new(seed: u64) -> Maker {
        let mut rng = Rng::with_seed(seed);
        let types =
            [Ty::Int(8), Ty::Int(16), Ty::Int(32), Ty::Int(32), Ty::Int(64), Ty::Int(64), Ty::Float, Ty::Double];
        let usual = types[rng.usize(..types.len())];
        let arrays = ["%a", "%b", "%c"]
            .map(|name| Array { name, element: if rng.bool() { usual } else { types[rng.usize(..types.len())] } });
        let is_search = rng.u8(..10) == 0;
        Maker {
            is_search,
            rng,
            draw_index: Maker::any_index,
            count: Val::new("%n", Ty::Int(64)),
            number: Val::new("%k", Ty::Int(32)),
            trips: None,
            has_constant_count: is_search,
            parts: Default::default(),
            part: Part::Entry,
            block: "loop".into(),
            names: 0,
            declarations: BTreeSet::new(),
            arrays,
            counters: Vec::new(),
            known: Vec::new(),
            live_outs: Vec::new(),
            recurrences: Vec::new(),
        }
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

    pub fn line(&mut self, text: impl std::fmt::Display) {
        _ = writeln!(self.parts[self.part as usize], "  {text}");
    }

    pub fn start_block(&mut self, label: String) {
        _ = writeln!(self.parts[self.part as usize], "{label}:");
        self.block = label;
    }

    pub fn define(&mut self, stem: &str, ty: Ty, operation: String) -> Val {
        let name = format!("%{}", self.name(stem));
        self.line(format!("{name} = {operation}"));
        Val::new(name, ty)
    }

    pub fn within<T>(&mut self, part: Part, write: impl FnOnce(&mut Maker) -> T) -> T {
        let (outer, block) = (std::mem::replace(&mut self.part, part), self.block.clone());
        let result = write(self);
        (self.part, self.block) = (outer, block);
        result
    }

    /// A header phi, which `close_phi` writes once its next value is known.
    pub fn open_phi(&mut self, stem: &str, ty: Ty) -> Val {
        Val::new(format!("%{}", self.name(stem)), ty)
    }

    pub fn close_phi(&mut self, phi: &Val, start: &Val, next: &Val) {
        let line = format!("{} = phi {} [ {}, %before ], [ {}, %latch ]", phi.text, phi.ty, start.text, next.text);
        self.within(Part::Phis, |maker| maker.line(line));
    }

    pub fn checksum(&mut self, values: &[Val]) -> Val {
        let mut total = None;
        for value in values {
            let bits = match value.ty {
                Ty::Int(_) => value.clone(),
                ty => self.define("bits", Ty::Int(ty.bits()), format!("bitcast {value} to i{}", ty.bits())),
            };
            let wide = self.convert(&bits, Ty::Int(64));
            total = Some(match total {
                Some(total) => {
                    let scaled = self.binary("mul", &total, &Val::number(31, Ty::Int(64)));
                    self.binary("add", &scaled, &wide)
                }
                None => wide,
            });
        }
        total.unwrap_or(Val::number(0, Ty::Int(64)))
    }

    pub fn module(self, function: String) -> String {
        self.declarations.into_iter().fold(function, |text, line| text + &line + "\n")
    }

    pub fn close_body(&mut self, branch: &str) {
        self.line("br label %latch");
        self.start_block("latch".into());
        self.line(branch);
    }

    /// From the preheader to the exit block, which has no terminator yet.
    pub fn blocks(&self) -> String {
        let [_, preheader, phis, body, side_exits, exit] = &self.parts;
        format!("before:\n{preheader}  br label %loop\nloop:\n{phis}{body}{side_exits}exit:\n{exit}")
    }

    fn function(&mut self) -> String {
        let Ending { guard, branch } = self.any_main_counter();
        self.part = Part::Body;
        self.statements();
        self.close_body(&branch);
        let result = self.within(Part::Exit, |maker| maker.checksum(&maker.live_outs.clone()));
        let blocks = self.blocks();
        let is_restricted = !self.one_in(4);
        let parameter = |array: Array| match (self.is_search, is_restricted) {
            (true, _) => format!("ptr align 8 dereferenceable({SEARCHED_BYTES}) {}", array.name),
            (_, true) => format!("ptr noalias {}", array.name),
            _ => format!("ptr {}", array.name),
        };
        let (arrays, entry) = (self.arrays.map(parameter).join(", "), &self.parts[Part::Entry as usize]);
        let enter = match guard {
            Some(guard) => format!("br {guard}, label %before, label %none\nnone:\n  ret i64 0"),
            None => "br label %before".into(),
        };
        format!("define i64 @f({arrays}, i64 %n, i32 %k) {{\nentry:\n{entry}  {enter}\n{blocks}  ret {result}\n}}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_keeps_the_loop_that_it_was_released_with() {
        let bytes = (0..2000).flat_map(|seed| random_loop(seed).into_bytes());
        assert_eq!(
            bytes.fold(0u64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())),
            14747601794252507362
        );
    }
}
