//! Random functions, of the kinds that each vector pass feeds on. No part is a template for a known fault.

mod lanes;
mod loops;
mod vectors;
mod writer;

use fastrand::Rng;

use super::sources::Provenance;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Feed {
    Loops,
    /// Scalar code, in lanes that are nearly alike.
    Lanes,
    /// Code that has vectors already.
    Vectors,
}

impl Feed {
    /// A module that defines the function `@f`.
    pub fn draw(self, rng: &mut Rng) -> (String, Provenance) {
        let seed = rng.u32(..).into();
        match self {
            Feed::Loops if rng.u8(..8) == 0 => (crate::testing::random_loop(seed), Provenance::Seed(seed)),
            Feed::Loops => (loops::module(seed), Provenance::Generated),
            Feed::Lanes => (lanes::module(seed), Provenance::Generated),
            Feed::Vectors => (vectors::module(seed), Provenance::Generated),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Module;

    #[track_caller]
    fn assert_valid_with(draw: fn(u64) -> String, shapes: &[&str]) {
        let all: Vec<_> = (0..3000).map(draw).collect();
        for ir in &all {
            let module: Module = ir.parse().unwrap_or_else(|error| panic!("{error}\n{ir}"));
            let report = module.check(module.function("f").unwrap());
            assert!(report.is_valid(), "{report}\n{ir}");
        }
        for shape in shapes {
            assert!(all.iter().filter(|ir| ir.contains(shape)).count() >= 10, "{shape}");
        }
    }

    #[test]
    fn loops_are_valid_and_have_each_shape() {
        let control = ["%row = phi", "switch i32", "label %exit, label %on", "!llvm.loop"];
        assert_valid_with(loops::module, &[&control[..], &["phi ptr", "load ptr", "abi-variant", " arcp"]].concat());
    }

    #[test]
    fn lanes_are_valid_and_have_each_shape() {
        let shapes =
            ["= phi ", "shl nsw", "i32 -2147483648", "extractelement", "call void @", "select i1", "fadd fast"];
        assert_valid_with(lanes::module, &shapes);
    }

    #[test]
    fn vectors_are_valid_and_have_each_shape() {
        let shapes = ["<3 x ", "<6 x ", ", i3 %", "vector.reduce", "i32 poison", "= phi <", "= bitcast <", "atomic"];
        assert_valid_with(vectors::module, &shapes);
    }
}
