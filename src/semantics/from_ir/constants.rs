//! Constants, as registers and as the bytes of a global.

use super::unmodelled::operation;
use super::{Compiled, Compiler, Lanes, NotModelled, Settings};
use crate::ir::{
    Attributes, Class, Constant, Expression, Flags, Function, MAX_NESTING, Module, Opcode, Spelled, Step, Type,
};
use crate::semantics::{Action, Effects, Obstacle, Preset, Scalar, truncate};

/// A scalar of a global's initializer.
pub(crate) struct Initial {
    pub offset: u64,
    pub ty: Scalar,
    pub value: Preset,
}

impl Compiler<'_> {
    pub(super) fn constant(&mut self, constant: &Constant, ty: &Type) -> Compiled<Lanes> {
        if let Some(lanes) = self.attempt_value(ty, |compiler| compiler.modelled_constant(constant, ty))? {
            return Ok(lanes);
        }
        // It is some value, and the same wherever it stands.
        let (callee, successor) = (operation(format!("{ty} {}", Spelled { constant, ty })), self.successor.take());
        let lanes = self.call_with(callee, Effects::pure(&[], true), Vec::new(), ty);
        self.successor = successor;
        lanes
    }

    fn modelled_constant(&mut self, constant: &Constant, ty: &Type) -> Compiled<Lanes> {
        let types: Vec<Scalar> = self.scalars(ty)?.into_iter().map(|(scalar, _)| scalar).collect();
        let all = |compiler: &mut Self, preset: Preset| {
            Ok(types.iter().map(|&ty| compiler.preset(ty, preset.clone())).collect())
        };
        match (constant, &types[..]) {
            // The pieces above the first hold its sign.
            (Constant::Int(number), _) => {
                let pieces = std::iter::once(*number).chain(std::iter::repeat(number >> 127));
                Ok(types.iter().zip(pieces).map(|(&ty, piece)| self.number(piece, ty)).collect())
            }
            (Constant::Float(bits), &[Scalar::Float(format)]) => all(self, Preset::Bits(format.narrow(*bits))),
            (Constant::Zero | Constant::Float(0), _) => all(self, Preset::Bits(0)),
            (Constant::Undef, _) => {
                Ok(types.iter().map(|&ty| self.emit(Action::Undef, ty, Flags::empty(), &[])).collect())
            }
            (Constant::Poison, _) => all(self, Preset::Poison),
            (Constant::Bytes(bytes), _) => {
                Ok(bytes.iter().map(|&byte| self.number(byte.into(), Scalar::Int(8))).collect())
            }
            (Constant::Aggregate(parts), _) => {
                let mut lanes = Vec::new();
                for (ty, part) in parts.iter() {
                    lanes.extend(self.constant(part, ty)?);
                    if lanes.len() > types.len() {
                        return Err(NotModelled);
                    }
                }
                Ok(lanes)
            }
            (Constant::Splat(lane), _) if lane.0 == *ty.lane() => {
                let lanes = (0..self.length(ty)).map(|_| self.constant(&lane.1, &lane.0));
                Ok(lanes.collect::<Compiled<Vec<_>>>()?.concat())
            }
            _ => match (self.address(constant, MAX_NESTING), &types[..], constant) {
                (Some(address), [Scalar::Pointer(_)], _) => all(self, address),
                (_, _, Constant::Expression(expression)) => self.expression(expression, ty),
                _ => Err(NotModelled),
            },
        }
    }

    /// A global's address with constant offsets, if that is neither null nor poison. Aliases are followed `depth` deep.
    fn address(&self, constant: &Constant, depth: usize) -> Option<Preset> {
        let (module, depth) = (self.module, depth.checked_sub(1)?);
        match constant {
            Constant::Global(name) => match (module.global(name), module.declared(name)) {
                (Some(alias), _) if alias.is_alias => {
                    self.address(alias.initializer.as_ref().filter(|_| alias.is_definitive())?, depth)
                }
                (global, function) => {
                    let attributes = global.map(|it| &it.attributes).or(function.map(|it| &it.attributes));
                    let may_be_null = attributes.is_some_and(|it| it.direct.contains(Attributes::MAY_BE_NULL));
                    (!may_be_null).then(|| Preset::Global(name.clone(), 0))
                }
            },
            Constant::Expression(expression) => {
                let ((_, base), indices) = expression.operands.split_first()?;
                let Preset::Global(name, offset) = self.address(base, depth)? else { return None };
                match expression.opcode {
                    Opcode::BitCast => Some(Preset::Global(name, offset)),
                    Opcode::GetElementPtr => {
                        let size = module.global(&name).and_then(|it| module.layout.size(&it.ty)).unwrap_or(0);
                        // An array that is declared with no elements has some in another module.
                        let is_unbounded = size == 0 && module.global(&name).is_some_and(|it| it.initializer.is_none());
                        let size = if is_unbounded { u64::MAX } else { size };
                        let offset = self.constant_offset(expression, indices, offset, size)?;
                        Some(Preset::Global(name, offset))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Where the indices lead from `offset`, if the flags are sure to hold in an object of `size` bytes.
    fn constant_offset(
        &self,
        gep: &Expression,
        indices: &[(Type, Constant)],
        mut offset: i64,
        size: u64,
    ) -> Option<i64> {
        let indices = indices.iter().map(|(_, index)| index.as_int());
        for (step, index) in self.module.layout.steps(&gep.element, indices.clone())?.into_iter().zip(indices) {
            let bytes = match step {
                Step::Field(bytes) => bytes,
                Step::Scale(scale) => scale.checked_mul(i64::try_from(index?).ok()?)?,
            };
            let moved = offset.checked_add(bytes)?;
            if !(gep.flags.is_empty() || (offset >= 0 && bytes >= 0 && moved as u64 <= size)) {
                return None;
            }
            offset = moved;
        }
        Some(offset)
    }

    fn expression(&mut self, expression: &Expression, ty: &Type) -> Compiled<Lanes> {
        let Expression { opcode, flags, element, operands: parts } = expression;
        if !parts
            .iter()
            .map(|(ty, _)| ty)
            .chain([ty])
            .all(|ty| ty.lane().is_scalar() && self.is_modelled(ty) && self.length(ty) > 0)
        {
            return Err(NotModelled);
        }
        let operands = parts.iter().map(|(ty, operand)| self.constant(operand, ty)).collect::<Compiled<Vec<_>>>()?;
        match (*opcode, &operands[..]) {
            (Opcode::InsertElement, [vector, value, index]) => Ok(self.insert(vector, value[0], index[0])),
            (Opcode::ShuffleVector, [first, second, _]) => {
                let picks = self.picks(&parts[2].1, &parts[2].0)?;
                self.shuffle(first, second, &picks)
            }
            (Opcode::GetElementPtr, _) => self.element_pointer(element, *flags, &operands, self.length(ty)),
            (Opcode::BitCast, [value]) => self.reinterpret(value, ty),
            _ if matches!(opcode.class(), Class::Cast | Class::IntBinary) => {
                let to = self.scalar_type(ty.lane())?;
                let in_lane = |lane| self.operation(*opcode, *flags, None, &super::column(&operands, lane), to);
                (0..operands.first().map_or(0, Vec::len)).map(in_lane).collect()
            }
            _ => Err(NotModelled),
        }
    }

    fn initial(&mut self, constant: &Constant, ty: &Type, offset: u64, out: &mut dyn FnMut(Initial)) -> Compiled<()> {
        match constant {
            // Memory starts as zeros, which is also what a compiler makes of the other two.
            Constant::Zero | Constant::Undef | Constant::Poison => {}
            Constant::Bytes(bytes) => bytes.iter().zip(offset..).for_each(|(&byte, offset)| {
                out(Initial { offset, ty: Scalar::Int(8), value: Preset::Bits(byte.into()) })
            }),
            // A table may have millions, which need no registers.
            &Constant::Int(value) if matches!(ty, Type::Int(8 | 16 | 32 | 64)) => {
                let bits = if let Type::Int(bits) = *ty { bits as u8 } else { 0 };
                out(Initial { offset, ty: Scalar::Int(bits), value: Preset::Bits(truncate(value as u128, bits)) })
            }
            Constant::Aggregate(parts) if ty.length().is_none() => {
                for (index, (part_type, part)) in parts.iter().enumerate() {
                    let inner = self.module.layout.member_offset(ty, index).ok_or(NotModelled)?;
                    self.initial(part, part_type, offset.wrapping_add(inner), out)?;
                }
            }
            _ if !self.has_whole_bytes(ty) => return Err(NotModelled),
            _ => {
                for (lane, (_, inner)) in self.constant(constant, ty)?.into_iter().zip(self.scalars(ty)?) {
                    // With no instruction compiled, each register is a preset.
                    let preset = self.code.presets.get(lane.register as usize).filter(|_| self.code.ops.is_empty());
                    let (_, value) = preset.ok_or(NotModelled)?;
                    out(Initial { offset: offset.wrapping_add(inner), ty: lane.ty, value: value.clone() });
                }
            }
        }
        Ok(())
    }
}

/// Shows `out` the scalars of an initializer that are not zero for certain. `function` is any of the module's.
pub(crate) fn constant_bytes(
    module: &Module,
    function: &Function,
    constant: &Constant,
    ty: &Type,
    out: &mut dyn FnMut(Initial),
) -> Result<(), Obstacle> {
    match Compiler::new(module, function, Settings::default()).initial(constant, ty, 0, out) {
        Ok(()) => Ok(()),
        Err(_) => Err(Obstacle::Constant(crate::diagnostic::excerpt(&Spelled { constant, ty }.to_string()).into())),
    }
}
