//! Intrinsics, fast-math flags, and functions that have vector variants.

use crate::testing::random_loop::{Maker, Ty, Val};

impl Maker {
    /// Each flag alone, some together, all or none. It has a blank before it.
    pub(super) fn float_flags(&mut self) -> String {
        const FLAGS: [&str; 7] = [" nnan", " ninf", " nsz", " arcp", " contract", " afn", " reassoc"];
        match self.rng.u8(..8) {
            0..=2 => String::new(),
            3 => " fast".into(),
            4 => " nnan nsz".into(),
            5 => self.pick(&FLAGS).into(),
            _ => FLAGS.into_iter().filter(|_| self.rng.bool()).collect(),
        }
    }

    /// Most operations on floats get the same flags, as from a compiler's options, and some get their own.
    pub(super) fn with_float_flags(&mut self, function: &str) -> String {
        let usual = self.float_flags();
        let mut text = String::new();
        for line in function.lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            let is_float = |position: usize| matches!(words.get(position), Some(&("float" | "double")));
            let takes_flags = match words.get(2) {
                Some(&("fadd" | "fsub" | "fmul" | "fcmp")) => true,
                Some(&"select") => is_float(5),
                Some(&"call") => is_float(3) && line.contains("@llvm."),
                _ => false,
            };
            if takes_flags {
                let flags = if self.one_in(4) { self.float_flags() } else { usual.clone() };
                text += &format!("  {}{flags} {}\n", words[..3].join(" "), words[3..].join(" "));
            } else {
                text.extend([line, "\n"]);
            }
        }
        text
    }

    pub(super) fn any_operation(&mut self, a: &Val, b: &Val) -> Val {
        if self.one_in(4) { self.any_intrinsic(a, b) } else { self.combined(a, b) }
    }

    pub(super) fn stored_intrinsic(&mut self) {
        let ty = self.arrays[1].element;
        let (a, b) = (self.value(ty, 1), self.value(ty, 0));
        let result = self.any_intrinsic(&a, &b);
        self.known.push(result.clone());
        self.observe(result);
    }

    /// Any intrinsic that takes `a`, and perhaps `b`, and gives their type.
    fn any_intrinsic(&mut self, a: &Val, b: &Val) -> Val {
        let (ty, no) = (a.ty, Val::new("false", Ty::Int(1)));
        if !ty.is_int() {
            let (name, count) = self.pick(&[
                ("fabs", 1),
                ("sqrt", 1),
                ("copysign", 2),
                ("minnum", 2),
                ("maxnum", 2),
                ("minimum", 2),
                ("maximum", 2),
                ("fmuladd", 3),
            ]);
            return self.intrinsic(name, "", &[a, b, a][..count]);
        }
        match self.rng.u8(..7) {
            0 | 1 => {
                let name = self.pick(&["abs", "abs", "ctlz", "cttz"]);
                self.call(name, "", ty, &[a, &no])
            }
            2 => {
                let name = self.pick(&["ctpop", "bitreverse", if ty.bits() % 16 == 0 { "bswap" } else { "ctpop" }]);
                self.intrinsic(name, "", &[a])
            }
            3 => {
                let (name, constant) = (self.pick(&["fshl", "fshr"]), self.constant(ty));
                let by = self.pick(&[b, &constant]);
                self.intrinsic(name, "", &[a, b, by])
            }
            4 => self.define("v", ty, format!("freeze {a}")),
            5 => self.unless_it_overflows(a, b),
            _ => {
                let name = self.pick(&["sadd.sat", "smin", "smax", "umin", "umax"]);
                self.intrinsic(name, "", &[a, b])
            }
        }
    }

    /// A call that returns a structure.
    fn unless_it_overflows(&mut self, a: &Val, b: &Val) -> Val {
        let (ty, operation) = (a.ty, self.pick(&["uadd", "sadd", "usub", "umul", "smul"]));
        let (callee, pair) = (format!("@llvm.{operation}.with.overflow.{ty}"), format!("{{ {ty}, i1 }}"));
        self.declarations.insert(format!("declare {pair} {callee}({ty}, {ty})"));
        let both = self.define("v", ty, format!("call {pair} {callee}({a}, {b})")).text;
        let result = self.define("v", ty, format!("extractvalue {pair} {both}, 0"));
        let overflows = self.define("is", Ty::Int(1), format!("extractvalue {pair} {both}, 1"));
        self.select(&overflows, b, &result)
    }

    /// A call of a function with variants, masked or not, whose second parameter is a vector, uniform or linear.
    pub(super) fn stored_call(&mut self) {
        let (ty, wide) = (self.arrays[0].element, Ty::Int(64));
        let (letter, step) = self.pick(&[("v", ""), ("u", ""), ("l", ""), ("l", "2")]);
        let mask = self.pick(&["M", "N"]);
        let scalar = format!("g_{}_{letter}{step}{mask}", ty.mangled());
        self.declarations.insert(format!("declare {ty} @{scalar}({ty}, i64) nounwind willreturn memory(none)"));
        let variants = [2, 4, 8].map(|lanes| {
            let second = if letter == "v" { format!("<{lanes} x i64>") } else { "i64".into() };
            let last = if mask == "M" { format!(", <{lanes} x i1>") } else { String::new() };
            self.declarations
                .insert(format!("declare <{lanes} x {ty}> @{scalar}_{lanes}(<{lanes} x {ty}>, {second}{last})"));
            format!("_ZGV_LLVM_{mask}{lanes}v{letter}{step}_{scalar}({scalar}_{lanes})")
        });
        let call = |maker: &mut Maker| {
            let first = maker.value(ty, 1);
            let second = if letter == "u" && !maker.one_in(4) { maker.invariant(wide) } else { maker.index() };
            let attribute = format!("\"vector-function-abi-variant\"=\"{}\"", variants.join(","));
            maker.define("v", ty, format!("call {ty} @{scalar}({first}, {second}) {attribute}"))
        };
        let result = if self.one_in(3) {
            let (condition, otherwise) = (self.shared_condition(), self.constant(ty));
            self.branch_on(&condition, &otherwise, call)
        } else {
            call(self)
        };
        self.observe(result);
    }
}
