//! Constants, as registers and as the bytes of a global.

use super::{Compiled, Compiler, Lanes, Settings};
use crate::ir::{Constant, Expression, Flags, Function, Module, Opcode, Step, Type};
use crate::semantics::{Action, IntOp, Obstacle, Preset, Scalar, Slot};

/// A scalar of a global's initializer.
pub(crate) struct Initial {
    pub offset: u64,
    pub ty: Scalar,
    pub value: Preset,
}

impl Compiler<'_> {
    pub(super) fn constant(&mut self, constant: &Constant, ty: &Type) -> Compiled<Lanes> {
        let all = |compiler: &mut Self, preset: Preset| {
            let scalars = compiler.scalars(ty)?;
            Ok(scalars.into_iter().map(|(scalar, _)| compiler.preset(scalar, preset.clone())).collect())
        };
        match constant {
            Constant::Int(number) => Ok(vec![self.number(*number, self.scalar_type(ty)?)]),
            Constant::Float(bits) => match self.scalar_type(ty)? {
                Scalar::Float(format) => all(self, Preset::Bits(format.encode(f64::from_bits(*bits)))),
                _ => Err(Obstacle::Type(ty.to_string())),
            },
            Constant::Zero => all(self, Preset::Bits(0)),
            // Each use may see another value.
            Constant::Undef => {
                let lanes: Lanes = all(self, Preset::Poison)?;
                Ok(lanes.into_iter().map(|lane| self.emit(Action::Undef, lane.ty, Flags::empty(), &[])).collect())
            }
            Constant::Poison => all(self, Preset::Poison),
            Constant::Global(name) => all(self, Preset::Global(name.clone(), 0)),
            Constant::Bytes(bytes) => Ok(bytes.iter().map(|&byte| self.number(byte.into(), Scalar::Int(8))).collect()),
            Constant::Aggregate(parts) => {
                let mut lanes = Vec::new();
                for (ty, part) in parts {
                    lanes.extend(self.constant(part, ty)?);
                }
                let fits = self.scalars(ty)?.iter().map(|scalar| scalar.0).eq(lanes.iter().map(|lane| lane.ty));
                if fits { Ok(lanes) } else { Err(Obstacle::Type(ty.to_string())) }
            }
            Constant::Splat(lane) => Ok(self.constant(&lane.1, &lane.0)?.repeat(self.scalars(ty)?.len())),
            Constant::Expression(expression) => match self.address(constant) {
                Some(address) => all(self, address),
                None => self.expression(expression, ty),
            },
            Constant::Other(text) => Err(Obstacle::Constant(crate::diagnostic::excerpt(text).into())),
        }
    }

    /// A global's address with constant offsets, or the same as an integer.
    fn address(&self, constant: &Constant) -> Option<Preset> {
        let expression = match constant {
            Constant::Global(name) => return Some(Preset::Global(name.clone(), 0)),
            Constant::Expression(expression) => expression,
            _ => return None,
        };
        let ((_, base), indices) = expression.operands.split_first()?;
        let Preset::Global(name, mut offset) = self.address(base)? else { return None };
        match expression.opcode {
            Opcode::BitCast | Opcode::AddrSpaceCast => {}
            Opcode::GetElementPtr => {
                let indices = indices.iter().map(|(_, index)| index.as_int());
                for (step, index) in
                    self.module.layout.steps(&expression.element, indices.clone())?.into_iter().zip(indices)
                {
                    offset = offset.wrapping_add(match step {
                        Step::Field(bytes) => bytes,
                        Step::Scale(scale) => scale.wrapping_mul(index? as i64),
                    });
                }
            }
            _ => return None,
        }
        Some(Preset::Global(name, offset))
    }

    fn expression(&mut self, expression: &Expression, ty: &Type) -> Compiled<Lanes> {
        if matches!(expression.opcode, Opcode::InsertElement | Opcode::ShuffleVector) {
            let operands = expression.operands.iter().map(|(ty, operand)| self.constant(operand, ty));
            return match &operands.collect::<Compiled<Vec<Lanes>>>()?[..] {
                [vector, value, index] if expression.opcode == Opcode::InsertElement => {
                    Ok(self.insert(vector, value[0], index[0]))
                }
                [first, second, picks] => Ok(self.shuffle(first, second, picks)),
                _ => Err(Obstacle::Constant(expression.opcode.to_string())),
            };
        }
        let mut operands: Vec<Slot> = Vec::new();
        for (ty, operand) in &expression.operands {
            operands.extend(self.constant(operand, ty)?);
        }
        let to = self.scalar_type(ty).map_err(|_| Obstacle::Constant(expression.opcode.to_string()))?;
        Ok(vec![match (expression.opcode, &operands[..]) {
            (Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr | Opcode::Trunc, &[a]) => {
                self.cast(expression.opcode, Flags::empty(), a, to)?
            }
            (Opcode::Add, &[a, b]) => self.int(IntOp::Add, a, b),
            (Opcode::Sub, &[a, b]) => self.int(IntOp::Sub, a, b),
            (Opcode::Xor, &[a, b]) => self.int(IntOp::Xor, a, b),
            (opcode, _) => return Err(Obstacle::Constant(opcode.to_string())),
        }])
    }

    fn initial(&mut self, constant: &Constant, ty: &Type, offset: u64, out: &mut Vec<Initial>) -> Compiled<()> {
        match constant {
            // Memory starts as zeros.
            Constant::Zero | Constant::Undef | Constant::Poison => {}
            Constant::Bytes(bytes) => out.extend(bytes.iter().zip(offset..).map(|(&byte, offset)| Initial {
                offset,
                ty: Scalar::Int(8),
                value: Preset::Bits(byte.into()),
            })),
            Constant::Aggregate(parts) if ty.length().is_none() => {
                for (index, (part_type, part)) in parts.iter().enumerate() {
                    let inner =
                        self.module.layout.member_offset(ty, index).ok_or_else(|| Obstacle::Type(ty.to_string()))?;
                    self.initial(part, part_type, offset.wrapping_add(inner), out)?;
                }
            }
            _ => {
                for (lane, (_, inner)) in self.constant(constant, ty)?.into_iter().zip(self.scalars(ty)?) {
                    // With no instruction compiled, each register is a preset.
                    let preset = self.code.presets.get(lane.register as usize).filter(|_| self.code.ops.is_empty());
                    let (_, value) = preset.ok_or_else(|| Obstacle::Constant("an expression".into()))?;
                    out.push(Initial { offset: offset.wrapping_add(inner), ty: lane.ty, value: value.clone() });
                }
            }
        }
        Ok(())
    }
}

/// The scalars of an initializer that are not zero for certain. `function` is any of the module's.
pub(crate) fn constant_bytes(
    module: &Module,
    function: &Function,
    constant: &Constant,
    ty: &Type,
) -> Compiled<Vec<Initial>> {
    let mut scalars = Vec::new();
    Compiler::new(module, function, Settings::default()).initial(constant, ty, 0, &mut scalars)?;
    Ok(scalars)
}
