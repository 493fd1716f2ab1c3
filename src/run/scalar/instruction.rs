//! The instructions that are not phis or branches.

use smallvec::SmallVec;

use super::{Frame, Machine, parts};
use crate::ir::{Detail, Flags, Inst, InstId, Opcode, Type, intrinsic};
use crate::run::intrinsics;
use crate::run::memory::{MOST_MEMBERS, Memory};
use crate::run::operations::{Operation, offset};
use crate::run::value::{Stop, Val, unsupported};

impl Machine<'_> {
    pub fn instruction(&mut self, frame: &Frame, id: InstId) -> Result<Option<Val>, Stop> {
        let (module, inst) = (self.module, &frame.function[id]);
        if inst.opcode.is_call() {
            return self.call_from(frame, inst);
        }
        let operands = inst
            .operands
            .iter()
            .map(|operand| self.operand(frame, operand))
            .collect::<Result<SmallVec<[_; 3]>, _>>()?;
        let index = |value: &Val| if let Val::Int(index) = value { usize::try_from(*index).ok() } else { None };
        let first_type = inst.operands.first().map_or(&Type::Void, |first| &first.ty);
        let result = match (inst.opcode, &inst.detail, &operands[..]) {
            (Opcode::Load, _, [address]) => {
                let address = self.access(id, address, &inst.ty, false)?;
                self.seed(address, &inst.ty)?;
                self.memory.read(&module.layout, address, &inst.ty)?
            }
            (Opcode::Store, _, [value, address]) => {
                let address = self.access(id, address, first_type, true)?;
                return self.memory.write(&module.layout, address, first_type, value).map(|()| None);
            }
            (Opcode::Fence, ..) => return Ok(None),
            (Opcode::Alloca, Detail::Element(element), count) => {
                let count = count.first().map_or(Ok(1), |count| count.defined("an allocation's size"))?;
                let bytes = module.layout.size(element).unwrap_or(0).saturating_mul(count as u64);
                let address = self.memory.allocate(format!("%{}", inst.name), bytes, false);
                let in_loop = self.iteration > 0 || self.depth > 0;
                self.memory.allocations.last_mut().into_iter().for_each(|allocation| allocation.is_temporary = in_loop);
                Val::Int(address.into())
            }
            (Opcode::GetElementPtr, ..) => {
                let steps =
                    module.steps_of(frame.function, inst).map_or_else(|| unsupported("an unsized element"), Ok)?;
                self.by_lane(&inst.ty, &operands, |operands| Ok(offset(&steps, operands)))?
            }
            (Opcode::ExtractValue, Detail::Indices(path), [whole]) => {
                path.iter().fold(whole.clone(), |value, &index| value.part(index as usize))
            }
            (Opcode::InsertValue, Detail::Indices(path), [whole, member]) => {
                self.replaced(whole, &inst.ty, path, member)?
            }
            (Opcode::ExtractElement, _, [vector, lane]) => {
                index(lane).filter(|&lane| lane < self.count(first_type)).map_or(Val::Poison, |lane| vector.part(lane))
            }
            (Opcode::InsertElement, _, [vector, value, lane]) => {
                match index(lane).filter(|&lane| lane < self.count(first_type)) {
                    Some(lane) => self.replaced(vector, &inst.ty, &[lane as u32], value)?,
                    None => Val::Poison,
                }
            }
            (Opcode::ShuffleVector, _, [a, b, mask]) => {
                let len = self.count(first_type);
                let pick = |lane: usize| {
                    index(&mask.part(lane))
                        .map_or(Val::Poison, |from| if from < len { a.part(from) } else { b.part(from - len) })
                };
                Val::Parts((0..self.count(&inst.ty)).map(pick).collect())
            }
            (Opcode::BitCast, _, [value]) if !inst.ty.is_scalar() || !first_type.is_scalar() => {
                let mut scratch = Memory::default();
                scratch.write(&module.layout, 0, first_type, value)?;
                scratch.read(&module.layout, 0, &inst.ty)?
            }
            (opcode, ..) if opcode.is_pure() => {
                let operation = Operation {
                    opcode,
                    flags: inst.flags,
                    predicate: inst.predicate(),
                    from: first_type.lane(),
                    to: inst.ty.lane(),
                };
                self.by_lane(&inst.ty, &operands, |operands| operation.apply(operands))?
            }
            (opcode, ..) => return unsupported(format!("`{opcode}`")),
        };
        Ok(Some(result))
    }

    fn count(&self, ty: &Type) -> usize {
        self.module.layout.member_count(ty).unwrap_or(0).min(MOST_MEMBERS) as usize
    }

    fn by_lane(&self, ty: &Type, operands: &[Val], apply: impl Fn(&[Val]) -> Result<Val, Stop>) -> Result<Val, Stop> {
        if ty.lane() == ty {
            return apply(operands);
        }
        parts(
            (0..self.count(ty))
                .map(|lane| apply(&operands.iter().map(|operand| operand.part(lane)).collect::<Vec<_>>())),
        )
    }

    fn replaced(&self, whole: &Val, ty: &Type, path: &[u32], new: &Val) -> Result<Val, Stop> {
        let Some((&first, rest)) = path.split_first() else { return Ok(new.clone()) };
        let member = self.module.layout.member(ty, first as usize).unwrap_or(ty);
        parts((0..self.count(ty)).map(|at| {
            if at == first as usize { self.replaced(&whole.part(at), member, rest, new) } else { Ok(whole.part(at)) }
        }))
    }

    fn call_from(&mut self, frame: &Frame, inst: &Inst) -> Result<Option<Val>, Stop> {
        let name = match frame.function.callee(inst) {
            Some(name) if intrinsic::is_hint(name) => return Ok(None),
            Some(name) => name.to_owned(),
            None => {
                let address = self.operand(frame, &inst.operands[0])?.defined("a callee")?;
                self.function_at(address)
                    .map_or_else(|| unsupported("a call through a pointer"), |name| Ok(name.to_owned()))?
            }
        };
        let arguments =
            inst.arguments().iter().map(|argument| self.operand(frame, argument)).collect::<Result<Vec<_>, _>>()?;
        let ty = inst.arguments().first().map_or(&Type::Void, |first| first.ty.lane());
        let size = |size: &Val| size.defined("a size").map(|size| size as u64);
        let is = |base: &str| intrinsic::is(&name, base) || name == base;
        let result = match (self.module.function(&name), intrinsic::lanewise(&name), &arguments[..]) {
            (Some(function), ..) if function.parameters.len() <= arguments.len() => {
                return self.call(function, arguments);
            }
            (_, Some(base), _) => {
                self.by_lane(&inst.ty, &arguments, |arguments| intrinsics::call(base, arguments, ty, inst.flags))?
            }
            (.., [to, from, bytes, ..]) if is("memcpy") || is("memmove") || is("memset") => {
                self.fill(to, from, size(bytes)?, is("memset"))?;
                to.clone()
            }
            // A loop and its plan would get different addresses, so only whole programs may allocate.
            (.., [bytes]) if is("malloc") && self.seeding.is_none() => {
                Val::Int(self.memory.allocate(name, size(bytes)?, false).into())
            }
            (.., [_]) if is("free") => return Ok(None),
            (.., [value, _]) if is("expect") => value.clone(),
            (.., [_, _]) if name.contains(".with.overflow.") => with_overflow(&name, &arguments, ty)?,
            _ => return unsupported(format!("a call to `@{}`", crate::diagnostic::excerpt(&name))),
        };
        Ok(Some(result).filter(|_| inst.ty != Type::Void))
    }

    /// `source` is a byte to repeat, or an address to copy from.
    fn fill(&mut self, to: &Val, source: &Val, bytes: u64, repeats: bool) -> Result<(), Stop> {
        if bytes == 0 {
            return Ok(());
        }
        self.step(bytes / 16)?;
        let to = self.memory.check(to, bytes)?;
        let contents: Vec<u16> = if repeats {
            vec![(source.defined("a byte")? as u8).into(); bytes as usize]
        } else {
            let from = self.memory.check(source, bytes)?;
            (from..from + bytes)
                .map(|at| self.seed(at, &Type::Int(8)).map(|()| self.memory.byte(at)))
                .collect::<Result<_, _>>()?
        };
        contents.into_iter().zip(to..).for_each(|(byte, at)| self.memory.set_byte(at, byte));
        Ok(())
    }
}

/// `llvm.sadd.with.overflow` and its like.
fn with_overflow(name: &str, arguments: &[Val], ty: &Type) -> Result<Val, Stop> {
    let Some(opcode) = name.get(6..9).and_then(Opcode::from_word) else { return unsupported(format!("`{name}`")) };
    let apply = |flags| Operation { opcode, flags, predicate: None, from: ty, to: ty }.apply(arguments);
    let overflows = matches!(apply(if name.starts_with("llvm.s") { Flags::NSW } else { Flags::NUW })?, Val::Poison);
    Ok(Val::Parts([apply(Flags::empty())?, overflows.into()].into()))
}
