//! Vector code for `vector-combine`: lanes that are moved, extracted, inserted and reduced around plain operations.

use super::writer::{DOUBLE, FLOAT, Operation, Val, Writer, lane_bits};
use crate::ir::Type;

struct Maker {
    out: Writer,
    /// Scalars and vectors that dominate what is written next.
    known: Vec<Val>,
}

fn length(ty: &Type) -> usize {
    ty.length().map_or(1, |(length, _)| length as usize)
}

fn vector_of(lanes: usize, lane: &Type) -> Type {
    Type::vector(lanes as u64, false, lane.clone())
}

/// A module that defines the function `@f`.
pub(super) fn module(seed: u64) -> String {
    let mut maker = Maker { out: Writer::new(seed), known: Vec::new() };
    let mut result = Val::number(0, &Type::Int(32));
    let (lane, depth) = (maker.out.scalar_type(), maker.out.pick(&[1, 2, 2, 3, 3]));
    let ty = maker.any_vector_of(&lane);
    match maker.out.rng.u8(..10) {
        0..=3 => result = maker.scalar(&lane, depth),
        4 => maker.update(&ty),
        _ => {
            let vector = maker.vector(&ty, depth);
            maker.out.store(&vector, "%a");
        }
    }
    if maker.out.one_in(3) && !maker.known.is_empty() {
        let value = maker.out.pick(&maker.known);
        maker.out.keep(&value);
    }
    maker.out.finish(&result)
}

impl Maker {
    fn any_vector_of(&mut self, lane: &Type) -> Type {
        vector_of(self.out.pick(&[2, 2, 2, 4, 4, 4, 4, 4, 8, 8, 8, 16, 1, 3, 5, 6]), lane)
    }

    fn value(&mut self, ty: &Type, depth: u32) -> Val {
        if ty.length().is_some() { self.vector(ty, depth) } else { self.scalar(ty, depth) }
    }

    /// For the second operand of `operation`, if there is one.
    fn constant(&mut self, ty: &Type, operation: Option<&Operation>) -> Val {
        let lane = |out: &mut Writer| match operation {
            Some(operation) => out.constant_for(operation, ty.lane()),
            None if ty.length().is_some() && out.one_in(12) => Val::new("poison", ty.lane()),
            None => out.constant(ty.lane()),
        };
        let (first, is_splat) = (lane(&mut self.out), self.out.rng.bool());
        if ty.length().is_none() {
            return first;
        }
        let lanes = (0..length(ty)).map(|_| if is_splat { first.clone() } else { lane(&mut self.out) }.to_string());
        Val::new(format!("<{}>", lanes.collect::<Vec<_>>().join(", ")), ty)
    }

    fn leaf(&mut self, ty: &Type) -> Val {
        let alike: Vec<_> = self.known.iter().filter(|it| it.ty == *ty).cloned().collect();
        match self.out.rng.u8(..16) {
            0..=5 if !alike.is_empty() => return self.out.pick(&alike),
            6 | 7 => return self.constant(ty, None),
            8..=11 if ty.is_scalar() => return self.out.argument(ty),
            _ => {}
        }
        let (array, offset) = (self.out.pick(&["%b", "%b", "%c", "%c", "%a"]), self.out.pick(&[0, 0, 0, 1, 2, 3, 8]));
        let address = self.out.address(array, offset * i128::from(lane_bits(ty).div_ceil(8)));
        let bits = lane_bits(ty) as usize * length(ty);
        let loaded = if matches!(bits, 32 | 64) && lane_bits(ty) >= 8 && self.out.one_in(20) {
            self.out.define(ty, format!("load atomic {ty}, ptr {address} unordered, align 8"))
        } else {
            self.out.load(ty, &address)
        };
        if self.out.one_in(12) {
            self.out.obstacle();
        }
        loaded
    }

    fn note(&mut self, value: Val) -> Val {
        self.known.push(value.clone());
        value
    }

    /// So many values by one operation, as the folds that merge them want it. Their flags and operands may differ.
    fn alike(&mut self, ty: &Type, depth: u32, count: usize) -> Vec<Val> {
        let kind = self.out.rng.u8(..10);
        let mut other = ty.with_lane(self.out.scalar_type());
        if ty.is_scalar() {
            other = other.lane().clone();
        }
        let (usual, cast, comparison) =
            (self.out.operation(ty), self.out.cast(&other, ty), self.out.comparison(&other));
        let one = |_| {
            let departs = self.out.one_in(5);
            let value = match kind {
                0 | 1 => {
                    let cast = if departs { self.out.cast(&other, ty) } else { cast.clone() };
                    let source = self.value(&other, depth);
                    self.out.apply_cast(&cast, &source, ty)
                }
                _ if kind <= 3 || (*ty.lane() == Type::BOOL && kind <= 7) => {
                    let comparison = if departs { self.out.comparison(&other) } else { comparison.clone() };
                    let (a, b) = (self.value(&other, depth), self.leaf(&other));
                    let condition = self.out.compare(&comparison, &a, &b);
                    if condition.ty == *ty {
                        return self.note(condition);
                    }
                    let (then, otherwise) = (self.value(ty, depth), self.leaf(ty));
                    self.out.select(&condition, &then, &otherwise)
                }
                _ => {
                    let operation = match self.out.rng.u8(..8) {
                        0 => self.out.operation(ty),
                        1 | 2 => Operation { flags: self.out.flags(usual.name, ty), ..usual },
                        _ => usual.clone(),
                    };
                    let a = self.value(ty, depth);
                    let is_constant = self.out.one_in(3) != operation.wants_constant();
                    let b = if is_constant { self.constant(ty, Some(&operation)) } else { self.value(ty, depth) };
                    if departs { self.out.apply(&operation, &b, &a) } else { self.out.apply(&operation, &a, &b) }
                }
            };
            self.note(value)
        };
        (0..count).map(one).collect()
    }

    /// Takes `lanes` from two vectors of `from` lanes each. `None` is poison.
    fn mask(&mut self, lanes: usize, from: usize) -> Vec<Option<usize>> {
        let (kind, start) = (self.out.rng.u8(..12), self.out.rng.usize(..from));
        let has_poison = self.out.one_in(4);
        let source = |lane: usize| {
            let source = match kind {
                0..=2 => lane,
                3 => from - 1 - lane % from,
                4 => start,
                5 => lane + start,
                6 => lane + from * self.out.rng.usize(..2),
                7 => lane / 2 + from * (lane % 2),
                8 => 2 * lane + start % 2,
                9 => self.out.rng.usize(..from),
                _ => self.out.rng.usize(..2 * from),
            };
            (!has_poison || !self.out.one_in(3)).then_some(source % (2 * from))
        };
        (0..lanes).map(source).collect()
    }

    fn shuffle(&mut self, a: &Val, b: &Val, mask: &[Option<usize>]) -> Val {
        let lanes = mask.iter().map(|lane| lane.map_or("i32 poison".into(), |lane| format!("i32 {lane}")));
        let text = format!("<{} x i32> <{}>", mask.len(), lanes.collect::<Vec<_>>().join(", "));
        self.out.define(&vector_of(mask.len(), a.ty.lane()), format!("shufflevector {a}, {b}, {text}"))
    }

    fn shuffled(&mut self, ty: &Type, depth: u32) -> Val {
        let lanes = length(ty);
        let from = self.out.pick(&[lanes, lanes, lanes, lanes.div_ceil(2), lanes.div_ceil(2), (2 * lanes).min(16)]);
        let source = vector_of(from, ty.lane());
        let mut mask = self.mask(lanes, from);
        let operands = match self.out.rng.u8(..5) {
            0 | 1 => self.alike(&source, depth - 1, 2),
            2 => vec![self.vector(&source, depth - 1), self.vector(&source, depth - 1)],
            _ => {
                mask.iter_mut().flatten().for_each(|lane| *lane %= from);
                vec![self.vector(&source, depth - 1), Val::new("poison", &source)]
            }
        };
        self.shuffle(&operands[0], &operands[1], &mask)
    }

    /// A vector or a scalar with as many bits.
    fn reinterpreted(&mut self, ty: &Type, depth: u32) -> Val {
        let bits = lane_bits(ty) as usize * length(ty);
        let mut lanes = vec![Type::BOOL, Type::Int(8), Type::Int(16), Type::Int(32), Type::Int(64), FLOAT, DOUBLE];
        lanes.retain(|lane| bits.is_multiple_of(lane_bits(lane) as usize) && bits / lane_bits(lane) as usize <= 32);
        if lanes.is_empty() {
            return self.leaf(ty);
        }
        let lane = self.out.pick(&lanes);
        let count = bits / lane_bits(&lane) as usize;
        let source = self.value(&if count == 1 { lane } else { vector_of(count, &lane) }, depth - 1);
        self.out.apply_cast(&Operation { name: "bitcast", flags: "" }, &source, ty)
    }

    fn insert(&mut self, vector: &Val, value: &Val) -> Val {
        let number = self.out.lane_number(length(&vector.ty));
        self.out.define(&vector.ty, format!("insertelement {vector}, {value}, {number}"))
    }

    fn extract(&mut self, vector: &Val) -> Val {
        let number = self.out.lane_number(length(&vector.ty));
        self.out.define(vector.ty.lane(), format!("extractelement {vector}, {number}"))
    }

    fn vector(&mut self, ty: &Type, depth: u32) -> Val {
        let value = match self.out.rng.u8(..20) {
            _ if depth == 0 => self.leaf(ty),
            0..=6 => self.shuffled(ty, depth),
            7..=10 => {
                let into = match self.out.rng.u8(..4) {
                    0 => Val::new("poison", ty),
                    1 => self.constant(ty, None),
                    _ => self.vector(ty, depth - 1),
                };
                let value = self.scalar(ty.lane(), depth - 1);
                self.insert(&into, &value)
            }
            11 | 12 => self.reinterpreted(ty, depth),
            13 => {
                let known = self.known.len();
                let arm = |maker: &mut Maker| {
                    let value = maker.shuffled(ty, depth);
                    maker.known.truncate(known);
                    vec![value]
                };
                Writer::join(self, |maker| &mut maker.out, arm).remove(0)
            }
            _ => self.alike(ty, depth - 1, 1).remove(0),
        };
        self.note(value)
    }

    fn scalar(&mut self, ty: &Type, depth: u32) -> Val {
        let vector_type = self.any_vector_of(ty);
        let value = match self.out.rng.u8(..20) {
            0..=2 => {
                let vector = self.vector(&vector_type, depth.saturating_sub(1));
                self.extract(&vector)
            }
            _ if depth == 0 => self.leaf(ty),
            3..=7 => self.of_two(&vector_type, depth, Maker::extract),
            8..=10 => {
                let (vector, name) = (self.vector(&vector_type, depth - 1), self.reduction_name(ty));
                self.reduce(name, &vector)
            }
            11 => {
                let name = self.reduction_name(ty);
                self.of_two(&vector_type, depth, |maker, vector| maker.reduce(name, vector))
            }
            12 => self.halved(&vector_type, depth),
            13 => self.reinterpreted(ty, depth),
            14..=16 => self.tested(ty, depth),
            _ => self.alike(ty, depth - 1, 1).remove(0),
        };
        self.note(value)
    }

    /// An operation on two scalars, which `take` makes of one vector or of two.
    fn of_two(&mut self, ty: &Type, depth: u32, take: impl Fn(&mut Maker, &Val) -> Val) -> Val {
        let first = self.vector(ty, depth - 1);
        let second = if self.out.rng.bool() { first.clone() } else { self.vector(ty, depth - 1) };
        let (a, b, operation) = (take(self, &first), take(self, &second), self.out.operation(ty));
        self.out.apply(&operation, &a, &b)
    }

    /// Comparisons of lanes, or of a reduction, with constants.
    fn tested(&mut self, ty: &Type, depth: u32) -> Val {
        let lane = self.out.scalar_type();
        let vector_type = self.any_vector_of(&lane);
        let (vector, comparison) = (self.vector(&vector_type, depth - 1), self.out.comparison(&lane));
        let test = |maker: &mut Maker, value: Val| {
            let near = maker.out.pick(&[0, 0, 0, 1, -1, length(&vector_type) as i128]);
            let bound = if maker.out.one_in(4) { maker.out.constant(&lane) } else { Val::number(near, &lane) };
            maker.out.compare(&comparison, &value, &bound)
        };
        let truth = if self.out.one_in(3) {
            let [a, b] = [(); 2].map(|()| {
                let value = self.extract(&vector);
                test(self, value)
            });
            let operation = self.out.operation(&Type::BOOL);
            self.out.apply(&operation, &a, &b)
        } else {
            let name = self.reduction_name(&lane);
            let reduced = self.reduce(name, &vector);
            test(self, reduced)
        };
        self.out.convert(&truth, ty)
    }

    fn reduction_name(&mut self, lane: &Type) -> &'static str {
        if lane.is_float() {
            self.out.pick(&["fadd", "fmul", "fmax", "fminimum"])
        } else {
            self.out.pick(&["add", "add", "add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"])
        }
    }

    fn reduce(&mut self, name: &str, vector: &Val) -> Val {
        let lane = vector.ty.lane();
        let flags = if lane.is_float() { self.out.flags(name, lane) } else { "" };
        let start = if matches!(name, "fadd" | "fmul") { format!("{}, ", self.leaf(lane)) } else { String::new() };
        let callee = format!("@llvm.vector.reduce.{name}.{}", vector.ty.mangled());
        self.out.define(lane, format!("call{flags} {lane} {callee}({start}{vector})"))
    }

    /// A reduction that is spelled out in shuffles, and now and then only looks like one.
    fn halved(&mut self, ty: &Type, depth: u32) -> Val {
        let (mut vector, mut operation) = (self.vector(ty, depth - 1), self.out.operation(ty));
        let mut left = length(ty);
        while left > 1 {
            let kept = left.div_ceil(2);
            let mut mask: Vec<_> = (0..length(ty)).map(|lane| (lane < kept).then_some(lane + left / 2)).collect();
            match self.out.rng.u8(..12) {
                0 => mask[self.out.rng.usize(..kept)] = Some(self.out.rng.usize(..left)),
                1 => operation = self.out.operation(ty),
                _ => {}
            }
            let upper = self.shuffle(&vector, &Val::new("poison", ty), &mask);
            vector = self.out.apply(&operation, &vector, &upper);
            left = kept;
        }
        self.out.define(ty.lane(), format!("extractelement {vector}, i64 0"))
    }

    /// Loads a vector, changes a lane or two, and stores it back.
    fn update(&mut self, ty: &Type) {
        let mut vector = self.out.load(ty, "%a");
        self.note(vector.clone());
        for _ in 0..self.out.pick(&[1, 1, 1, 2]) {
            let value = self.scalar(ty.lane(), 0);
            vector = self.insert(&vector, &value);
        }
        if self.out.one_in(3) {
            self.out.obstacle();
        }
        self.out.store(&vector, "%a");
    }
}
