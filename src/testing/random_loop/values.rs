//! Expressions and conditions. None has undefined behaviour.

use super::{Array, Maker, Part, Ty, Val};

impl Maker {
    pub(crate) fn binary(&mut self, operation: &str, a: &Val, b: &Val) -> Val {
        self.define("v", a.ty, format!("{operation} {a}, {}", b.text))
    }

    pub(crate) fn compare(&mut self, predicate: &str, a: &Val, b: &Val) -> Val {
        let opcode = if a.ty.is_int() { "icmp" } else { "fcmp" };
        self.define("is", Ty::Int(1), format!("{opcode} {predicate} {a}, {}", b.text))
    }

    pub(crate) fn select(&mut self, condition: &Val, then: &Val, otherwise: &Val) -> Val {
        self.define("v", then.ty, format!("select {condition}, {then}, {otherwise}"))
    }

    /// All arguments have the result's type.
    pub(crate) fn intrinsic(&mut self, name: &str, flags: &str, arguments: &[&Val]) -> Val {
        self.call(name, flags, arguments[0].ty, arguments)
    }

    /// Of an intrinsic that is named for its result's type.
    pub(crate) fn call(&mut self, name: &str, flags: &str, ty: Ty, arguments: &[&Val]) -> Val {
        let name = format!("@llvm.{name}.{}", ty.mangled());
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        self.declarations.insert(format!("declare {ty} {name}({})", types.join(", ")));
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        self.define("v", ty, format!("call{flags} {ty} {name}({})", arguments.join(", ")))
    }

    pub(crate) fn extended(&mut self, cast: &str, value: &Val, to: Ty) -> Val {
        if value.ty == to { value.clone() } else { self.define("v", to, format!("{cast} {value} to {to}")) }
    }

    pub(crate) fn convert(&mut self, value: &Val, to: Ty) -> Val {
        let is_narrower = to.bits() < value.ty.bits();
        let cast = match (value.ty.is_int(), to.is_int()) {
            (true, true) if is_narrower => "trunc",
            (true, true) => self.pick(&["zext", "sext"]),
            (true, false) => self.pick(&["uitofp", "sitofp"]),
            (false, false) if is_narrower => "fptrunc",
            (false, false) => "fpext",
            // A plain conversion may be poison.
            (false, true) => {
                let is_large = self.compare("ogt", value, &Val::number(2, value.ty));
                return self.convert(&is_large, to);
            }
        };
        self.extended(cast, value, to)
    }

    /// Computed before the loop, and before its guard if that is being written.
    pub(crate) fn invariant(&mut self, ty: Ty) -> Val {
        let part = if matches!(self.part, Part::Entry) { Part::Entry } else { Part::Preheader };
        self.within(part, |maker| maker.convert(&maker.number.clone(), ty))
    }

    /// Of the element `member` among `factor` at `index`.
    pub(crate) fn address(&mut self, array: Array, index: &Val, factor: u32, member: u32) -> String {
        let (flags, Array { name, element }) = (self.pick(&["", " inbounds", " inbounds"]), array);
        let operation = match factor {
            1 => format!("getelementptr{flags} {element}, ptr {name}, {index}"),
            _ => format!("getelementptr{flags} [{factor} x {element}], ptr {name}, {index}, i64 {member}"),
        };
        self.define("at", Ty::Int(64), operation).text
    }

    /// An element at an index, or under a pointer that moves with the loop.
    pub(crate) fn some_address(&mut self, array: Array) -> String {
        if self.is_search || !self.one_in(10) {
            let index = self.index();
            return self.address(array, &index, 1, 0);
        }
        let (phi, next, step) = (self.name("%p"), self.name("%p"), self.pick(&[1, 1, 1, -1, 2]));
        let Array { name, element } = array;
        self.within(Part::Phis, |maker| maker.line(format!("{phi} = phi ptr [ {name}, %before ], [ {next}, %latch ]")));
        self.parts[Part::Body as usize]
            .insert_str(0, &format!("  {next} = getelementptr {element}, ptr {phi}, i64 {step}\n"));
        self.pick(&[&phi, &phi, &next]).clone()
    }

    pub(crate) fn load_at(&mut self, ty: Ty, address: &str) -> Val {
        self.define("x", ty, format!("load {ty}, ptr {address}, align {}", ty.bits() / 8))
    }

    pub(crate) fn load(&mut self, array: Array) -> Val {
        let address = self.some_address(array);
        self.load_at(array.element, &address)
    }

    pub(crate) fn store_at(&mut self, value: &Val, address: &str) {
        self.line(format!("store {value}, ptr {address}, align {}", value.ty.bits() / 8));
    }

    pub(crate) fn constant(&mut self, ty: Ty) -> Val {
        let number = self.pick(&[0, 1, 1, 2, 3, 5, 7, -1, -2, 100, 127, 128, 255, 256, 65535]);
        Val::number(number, ty)
    }

    fn leaf(&mut self, ty: Ty) -> Val {
        let value = match self.rng.u8(..14) {
            0 => return self.constant(ty),
            1 => return self.invariant(ty),
            2..=4 => self.of_counter(),
            5..=7 if !self.known.is_empty() => self.pick(&self.known.clone()),
            _ => {
                let array = self.pick(&[1, 1, 1, 1, 1, 2, 2, 2, 0]);
                let loaded = self.load(self.arrays[array]);
                self.known.push(loaded.clone());
                loaded
            }
        };
        self.convert(&value, ty)
    }

    /// At most `depth` operations deep.
    pub(crate) fn value(&mut self, ty: Ty, depth: u32) -> Val {
        if depth == 0 || ty.bits() < 8 || self.one_in(3) {
            return self.leaf(ty);
        }
        // Arithmetic in another width invites the vectorizer to narrow it.
        if ty.is_int() && self.one_in(4) {
            let other = Ty::Int(self.pick(&[8, 16, 32, 32, 64]));
            let value = self.operation(other, depth);
            return self.convert(&value, ty);
        }
        self.operation(ty, depth)
    }

    fn operation(&mut self, ty: Ty, depth: u32) -> Val {
        let a = self.value(ty, depth - 1);
        let b = if self.one_in(3) { self.constant(ty) } else { self.value(ty, depth - 1) };
        self.combined(&a, &b)
    }

    /// Any operation on `a` and `b`, or on `a` alone.
    pub(crate) fn combined(&mut self, a: &Val, b: &Val) -> Val {
        let ty = a.ty;
        match (self.rng.u8(..12), ty.is_int()) {
            (0 | 1, _) => {
                let condition = self.condition();
                self.select(&condition, a, b)
            }
            (2, false) => {
                let name = self.pick(&["fabs", "floor", "trunc"]);
                self.intrinsic(name, "", &[a])
            }
            (_, false) => {
                let operation = self.pick(&["fadd", "fsub", "fmul"]);
                self.binary(operation, a, b)
            }
            (2, _) => {
                let name = self.pick(&["smin", "smax", "umin", "umax", "uadd.sat", "ssub.sat", "usub.sat"]);
                self.intrinsic(name, "", &[a, b])
            }
            (3, _) => {
                let (operation, by) = (self.pick(&["shl", "lshr", "ashr"]), self.rng.i64(1..ty.bits().min(18).into()));
                self.binary(operation, a, &Val::number(by, ty))
            }
            (4, _) => {
                let (operation, by) = (self.pick(&["udiv", "sdiv", "urem", "srem"]), self.pick(&[2, 3, 4, 7, 100]));
                self.binary(operation, a, &Val::number(by, ty))
            }
            (5, _) => self.guarded_by_range(a, b),
            _ => {
                let operation = self.pick(&["add", "add", "sub", "mul", "and", "or", "xor"]);
                self.binary(operation, a, b)
            }
        }
    }

    /// An operation that is poison for some operands, and a `select` that does not take it then.
    fn guarded_by_range(&mut self, a: &Val, otherwise: &Val) -> Val {
        let number = |number: i64| Val::number(number, a.ty);
        let (predicate, bound, operation, operand) = self.pick(&[
            ("ugt", 4, "sub nuw", 5),
            ("ult", 20, "mul nuw nsw", 6),
            ("ult", 16, "shl nuw", 3),
            ("slt", 100, "add nsw", 27),
            ("ult", 8, "or disjoint", 8),
        ]);
        let (is_safe, result) =
            (self.compare(predicate, a, &number(bound)), self.binary(operation, a, &number(operand)));
        self.select(&is_safe, &result, otherwise)
    }

    pub(crate) fn predicate(&mut self, ty: Ty) -> &'static str {
        match ty.is_int() {
            true => self.pick(&["eq", "ne", "slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge"]),
            false => self.pick(&["olt", "ogt", "ole", "oge", "ult", "uge", "oeq", "une"]),
        }
    }

    pub(crate) fn condition(&mut self) -> Val {
        let a = if self.one_in(4) { self.of_counter() } else { self.leaf(self.arrays[1].element) };
        let b = match self.rng.u8(..4) {
            0 if a.ty.bits() >= 8 => self.leaf(a.ty),
            _ => Val::number(self.rng.i64(-1..9), a.ty),
        };
        let predicate = self.predicate(a.ty);
        let first = self.compare(predicate, &a, &b);
        if !self.one_in(8) {
            return first;
        }
        let (second, [no, yes]) = (self.condition(), ["false", "true"].map(|text| Val::new(text, Ty::Int(1))));
        if self.rng.bool() { self.select(&first, &second, &no) } else { self.select(&first, &yes, &second) }
    }
}
