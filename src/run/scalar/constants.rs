//! Constants and globals.

use super::{Machine, parts};
use crate::ir::{Class, Constant, Opcode, Type};
use crate::run::memory::members;
use crate::run::operations::{Operation, offset};
use crate::run::value::{Stop, Val, from_bits, unsupported, width};

impl Machine<'_> {
    /// `undef` is taken as zero, which is one of the values that it may be.
    pub fn constant(&mut self, constant: &Constant, ty: &Type) -> Result<Val, Stop> {
        let layout = &self.module.layout;
        match constant {
            Constant::Poison => Ok(Val::Poison),
            Constant::Int(number) => width(ty).map(|_| Val::Int(*number)),
            Constant::Float(bits) => width(ty).map(|_| Val::Float(f64::from_bits(*bits))),
            Constant::Zero | Constant::Undef if ty.is_scalar() => Ok(from_bits(0, ty, width(ty)?)),
            Constant::Zero | Constant::Undef if ty.lane() != ty => self.constant(constant, ty.lane()),
            Constant::Zero | Constant::Undef => {
                parts(members(layout, ty)?.into_iter().map(|(_, member)| self.constant(constant, member)))
            }
            Constant::Global(name) => self.global(name).map(|address| Val::Int(address.into())),
            Constant::Bytes(bytes) => parts(bytes.iter().map(|&byte| Ok(Val::Int((byte as i8).into())))),
            Constant::Aggregate(members) => parts(members.iter().map(|(ty, member)| self.constant(member, ty))),
            // A value that has no parts is the same in each.
            Constant::Splat(lane) => self.constant(&lane.1, &lane.0),
            Constant::Expression(it) => {
                let operands = it
                    .operands
                    .iter()
                    .map(|(ty, operand)| self.constant(operand, ty))
                    .collect::<Result<Vec<_>, _>>()?;
                let from = it.operands.first().map_or(ty, |first| &first.0);
                let steps = || layout.steps(&it.element, it.operands.iter().skip(1).map(|index| index.1.as_int()));
                match (it.opcode.class(), it.opcode) {
                    (_, Opcode::GetElementPtr) => {
                        steps().map_or_else(|| unsupported("an unsized element"), |steps| Ok(offset(&steps, &operands)))
                    }
                    (Class::Cast | Class::IntBinary, opcode) => {
                        Operation { opcode, flags: it.flags, predicate: None, from, to: ty }.apply(&operands)
                    }
                    (_, opcode) => unsupported(format!("a constant `{opcode}`")),
                }
            }
            Constant::Other(text) => unsupported(format!("the constant `{}`", crate::diagnostic::excerpt(text))),
        }
    }

    /// A global is allocated when it is first named. While seeding, only constants keep their initializers.
    fn global(&mut self, name: &str) -> Result<u64, Stop> {
        if let Some(&address) = self.globals.get(name) {
            return Ok(address);
        }
        let (module, global) = (self.module, self.module.global(name));
        if global.is_some_and(|global| global.is_alias) || self.depth >= super::MOST_CALLS {
            return unsupported(format!("the global `@{name}`"));
        }
        let bytes = global.map_or(Some(0), |global| {
            module.layout.size(&global.ty).filter(|&bytes| bytes > 0 || global.initializer.is_some())
        });
        let address = self.memory.allocate(format!("@{name}"), bytes.unwrap_or(0), bytes.is_none());
        self.globals.insert(name.into(), address);
        if let Some((global, initializer)) = global.and_then(|global| Some((global, global.initializer.as_ref()?)))
            && (global.is_constant || self.seeding.is_none())
        {
            // Initializers may name further globals, to any depth.
            self.depth += 1;
            self.step(bytes.unwrap_or(0) / 16)?;
            self.initialize(address, &global.ty, initializer)?;
            self.depth -= 1;
            if let Some((_, initial)) = &mut self.seeding {
                (address..address + bytes.unwrap_or(0)).for_each(|at| initial.set_byte(at, self.memory.byte(at)));
            }
        }
        Ok(address)
    }

    /// The function whose address this is.
    pub fn function_at(&self, address: i128) -> Option<&str> {
        self.globals.iter().find(|global| i128::from(*global.1) == address).map(|global| global.0.as_str())
    }

    /// Member by member, since a global may be larger than any value.
    fn initialize(&mut self, address: u64, ty: &Type, constant: &Constant) -> Result<(), Stop> {
        let layout = &self.module.layout;
        match constant {
            Constant::Zero | Constant::Undef => {
                (0..layout.size(ty).unwrap_or(0)).for_each(|at| self.memory.set_byte(address + at, 0))
            }
            Constant::Bytes(bytes) => {
                bytes.iter().zip(address..).for_each(|(&byte, at)| self.memory.set_byte(at, byte.into()))
            }
            Constant::Aggregate(members) => {
                for (index, (member_type, member)) in members.iter().enumerate() {
                    self.initialize(
                        address.wrapping_add(layout.member_offset(ty, index).unwrap_or(0)),
                        member_type,
                        member,
                    )?;
                }
            }
            _ => {
                let value = self.constant(constant, ty)?;
                self.memory.write(layout, address, ty, &value)?;
            }
        }
        Ok(())
    }
}
