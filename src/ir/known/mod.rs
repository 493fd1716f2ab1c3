//! What can be known of a value without running anything: its low zero bits and its bounds.
//!
//! LLVM leaves out checks and remainder loops on such grounds. A value that is made up for a phi or an argument must
//! agree with them, so this has to find what LLVM does, and must never claim what is not so.

mod bounds;

use rustc_hash::FxHashMap;

pub(crate) use self::bounds::Known;
use super::{BlockId, Constant, Function, Inst, InstId, Module, Opcode, Operand, Step, Type, Value, intrinsic};
use crate::digraph::Digraph;

/// How far operands are followed, how many are looked at for one value, and how many blocks up from an edge are.
const MOST_DEPTH: usize = 16;
const MOST_STEPS: usize = 4096;
const MOST_BLOCKS: usize = 16;

struct Analysis<'a> {
    module: &'a Module,
    function: &'a Function,
    predecessors: &'a Digraph,
    /// What is supposed of the phis that are being worked out. `None` is that the phi has had no value yet.
    supposed: FxHashMap<InstId, Option<Known>>,
    steps: usize,
}

impl Module {
    /// `predecessors` is the function's graph, reversed.
    pub(crate) fn known(&self, function: &Function, predecessors: &Digraph, value: Value) -> Known {
        let mut analysis = Analysis { module: self, function, predecessors, supposed: FxHashMap::default(), steps: 0 };
        let ty = function.type_of(value);
        analysis.of(value, ty, 0).unwrap_or(analysis.nothing(ty))
    }
}

impl Analysis<'_> {
    fn nothing(&self, ty: &Type) -> Known {
        Known::nothing(self.module.layout.bits(ty).unwrap_or(64))
    }

    /// `None` if it is computed from a phi that has had no value yet.
    fn of(&mut self, value: Value, ty: &Type, depth: usize) -> Option<Known> {
        let (function, nothing) = (self.function, self.nothing(ty));
        self.steps += 1;
        if !(ty.is_int() || ty.is_ptr()) || !nothing.is_tracked() || depth > MOST_DEPTH || self.steps > MOST_STEPS {
            return Some(nothing);
        }
        match value {
            Value::Argument(index) => {
                let parameter = &function.parameters[index as usize];
                Some(nothing.with_zeros(parameter.pointee.align.into()).within(parameter.range.as_deref().copied()))
            }
            Value::Inst(id) if function[id].opcode == Opcode::Phi => self.phi(id, depth),
            Value::Inst(id) => self.computed(&function[id], nothing, depth),
            _ => Some(match function.constant(value) {
                Some(Constant::Global(name)) => nothing.with_zeros(self.module.global_alignment(name).into()),
                constant => constant.and_then(Constant::as_int).map_or(nothing, |number| nothing.exactly(number)),
            }),
        }
    }

    fn operand(&mut self, operand: &Operand, depth: usize) -> Option<Known> {
        self.of(operand.value, &operand.ty, depth + 1)
    }

    /// Starts from the values that come from outside its cycle, and gives up each fact that a trip round it breaks.
    fn phi(&mut self, id: InstId, depth: usize) -> Option<Known> {
        if let Some(&supposed) = self.supposed.get(&id) {
            return supposed;
        }
        let (phi, mut supposed) = (&self.function[id], None::<Known>);
        loop {
            self.supposed.insert(id, supposed);
            let each = phi.incoming().filter_map(|(operand, from)| {
                let known = self.operand(operand, depth)?;
                Some(self.on_edge(known, operand.value, from, phi.block))
            });
            let found = each.reduce(Known::either);
            let next = match (supposed, found) {
                (Some(before), Some(found)) => Some(before.widened(found)),
                (before, found) => before.or(found),
            };
            if next == supposed {
                self.supposed.remove(&id);
                return found;
            }
            supposed = next;
        }
    }

    /// Adds what the branches on the only way to `to` through `from` say of `value`.
    fn on_edge(&self, mut known: Known, value: Value, mut from: BlockId, mut to: BlockId) -> Known {
        let function = self.function;
        for _ in 0..MOST_BLOCKS {
            let end = function.terminator(from).map(|id| &function[id]).filter(|end| end.opcode == Opcode::Br);
            if let Some([condition, then, otherwise]) = end.map(|end| &end.operands[..])
                && then.block() != otherwise.block()
            {
                known = self.given(known, value, condition.value, then.block() == Some(to), 0);
            }
            let &[only] = self.predecessors.successors(from.0) else { break };
            // Further up, the value is that of an earlier trip.
            if function.inst(value).is_some_and(|inst| inst.block == from) {
                break;
            }
            (from, to) = (BlockId(only), from);
        }
        known
    }

    fn given(&self, known: Known, value: Value, condition: Value, holds: bool, depth: usize) -> Known {
        let Some(test) = self.function.inst(condition).filter(|_| depth < 4) else { return known };
        let number = |operand: &Operand| self.function.constant(operand.value).and_then(Constant::as_int);
        let both = |a: &Operand, b: &Operand| {
            self.given(self.given(known, value, a.value, holds, depth + 1), value, b.value, holds, depth + 1)
        };
        match (test.opcode, &test.operands[..], holds) {
            (Opcode::ICmp, [left, right], _) if left.value == value => match (test.predicate(), number(right)) {
                (Some(predicate), Some(bound)) => {
                    known.where_holds(if holds { predicate } else { predicate.negated() }, bound)
                }
                _ => known,
            },
            (Opcode::And, [a, b], true) | (Opcode::Or, [a, b], false) => both(a, b),
            (Opcode::Select, [a, b, otherwise], true) if number(otherwise) == Some(0) => both(a, b),
            (Opcode::Select, [a, then, b], false) if number(then).is_some_and(|it| it != 0) => both(a, b),
            _ => known,
        }
    }

    fn computed(&mut self, inst: &Inst, nothing: Known, depth: usize) -> Option<Known> {
        let (module, function) = (self.module, self.function);
        Some(match (inst.opcode, &inst.operands[..]) {
            (Opcode::ZExt | Opcode::SExt | Opcode::Trunc | Opcode::PtrToInt, [from]) => {
                nothing.resized(self.operand(from, depth)?, inst.opcode == Opcode::SExt)
            }
            (Opcode::Select, [_, a, b]) => match (self.operand(a, depth), self.operand(b, depth)) {
                (Some(a), Some(b)) => a.either(b),
                (a, b) => a.or(b)?,
            },
            (Opcode::GetElementPtr, [base, indices @ ..]) => {
                let Some(steps) = module.steps_of(function, inst) else { return Some(nothing) };
                let mut zeros = self.operand(base, depth)?.zeros;
                for (step, index) in steps.into_iter().zip(indices) {
                    zeros = zeros.min(match step {
                        Step::Field(offset) => offset.trailing_zeros(),
                        Step::Scale(scale) => scale.trailing_zeros() + self.operand(index, depth)?.zeros,
                    });
                }
                nothing.with_zeros(zeros)
            }
            (opcode, [a, b]) if opcode.class() == super::Class::IntBinary => {
                Known::binary(opcode, inst.flags, self.operand(a, depth)?, self.operand(b, depth)?)
            }
            _ => match (function.callee(inst).and_then(intrinsic::base_name), inst.arguments()) {
                (Some(name @ ("umin" | "umax" | "smin" | "smax")), [a, b]) => {
                    let (a, b) = (self.operand(a, depth)?, self.operand(b, depth)?);
                    a.extreme(b, name.starts_with('s'), name.ends_with("max"))
                }
                _ => {
                    let span = module.value_span(function, inst);
                    nothing.with_zeros(module.pointee(function, inst).align.into()).within(span)
                }
            },
        })
    }
}
