//! Instructions other than calls and terminators.

use super::{Compiled, Compiler, Lanes, alignment_at, column};
use crate::ir::{Class, Detail, Flags, Inst, InstId, Opcode, Predicate, Shape, Step, Type};
use crate::semantics::{Action, FloatOp, IntOp, Obstacle, Scalar, Slot};

pub(super) fn int_op(opcode: Opcode) -> Option<IntOp> {
    Some(match opcode {
        Opcode::Add => IntOp::Add,
        Opcode::Sub => IntOp::Sub,
        Opcode::Mul => IntOp::Mul,
        Opcode::UDiv => IntOp::UDiv,
        Opcode::SDiv => IntOp::SDiv,
        Opcode::URem => IntOp::URem,
        Opcode::SRem => IntOp::SRem,
        Opcode::Shl => IntOp::Shl,
        Opcode::LShr => IntOp::LShr,
        Opcode::AShr => IntOp::AShr,
        Opcode::And => IntOp::And,
        Opcode::Or => IntOp::Or,
        Opcode::Xor => IntOp::Xor,
        _ => return None,
    })
}

fn float_op(opcode: Opcode) -> Option<FloatOp> {
    Some(match opcode {
        Opcode::FAdd => FloatOp::Add,
        Opcode::FSub => FloatOp::Sub,
        Opcode::FMul => FloatOp::Mul,
        Opcode::FDiv => FloatOp::Div,
        Opcode::FRem => FloatOp::Rem,
        Opcode::FNeg => FloatOp::Neg,
        _ => return None,
    })
}

pub(super) fn misfit<T>(what: impl ToString) -> Compiled<T> {
    Err(Obstacle::Operation(crate::diagnostic::excerpt(&what.to_string()).into()))
}

impl Compiler<'_> {
    pub(super) fn instruction(&mut self, id: InstId, inst: &Inst) -> Compiled<Lanes> {
        let mut flags = inst.flags;
        // Picking a value is exact in any order.
        if self.reorderable.contains(&id) && inst.opcode != Opcode::Select && !self.puts_freedom_to_use() {
            flags |= Flags::REASSOC | Flags::NSZ;
        }
        if inst.opcode.is_call() {
            return self.call(inst, flags);
        }
        if flags.intersects(Flags::VOLATILE | Flags::ATOMIC)
            || matches!(inst.opcode, Opcode::AtomicRmw | Opcode::CmpXchg | Opcode::Fence)
        {
            // Its operation, ordering and scope are part of what happens.
            let is_word = |word: &&str| word.starts_with(|first: char| first.is_ascii_lowercase());
            let words = self.function.source.slice(inst.text).split([' ', ',']).filter(is_word);
            return self.event(&words.collect::<Vec<_>>().join(" "), &inst.operands, &inst.ty, false);
        }
        let operands: Vec<Lanes> =
            inst.operands.iter().map(|operand| self.operand(operand)).collect::<Compiled<_>>()?;
        match (inst.opcode, &operands[..]) {
            (Opcode::Load, [address]) => self.load(address[0], &inst.ty, self.alignment_of(inst)),
            (Opcode::Store, [value, address]) => {
                self.store(address[0], value, &inst.operands[0].ty, self.alignment_of(inst))
            }
            (Opcode::Alloca, _) => self.allocate(inst, operands.first().map(|count| count[0])),
            (Opcode::GetElementPtr, _) => self.element_pointer(inst, &operands),
            (Opcode::BitCast, [value]) => self.reinterpret(value, &inst.ty),
            (Opcode::ExtractElement, [vector, index]) => Ok(vec![self.extract(vector, index[0])]),
            (Opcode::InsertElement, [vector, value, index]) => Ok(self.insert(vector, value[0], index[0])),
            (Opcode::ShuffleVector, [first, second, picks]) => Ok(self.shuffle(first, second, picks)),
            (Opcode::ExtractValue, [whole]) => Ok(whole[self.member_range(inst)?].to_vec()),
            (Opcode::InsertValue, [whole, member]) => {
                let (mut whole, range) = (whole.clone(), self.member_range(inst)?);
                if range.len() != member.len() {
                    return misfit(inst.opcode);
                }
                whole.splice(range, member.iter().copied());
                Ok(whole)
            }
            (opcode, _) => {
                // The comparison's flags speak for a minimum or a maximum that is spelled as a select.
                let condition = inst.operands.first().and_then(|first| self.function.inst(first.value));
                if let Some(compared) = condition.filter(|it| opcode == Opcode::Select && it.opcode == Opcode::FCmp) {
                    flags |= compared.flags & Flags::NSZ;
                }
                let types = self.scalars(&inst.ty)?;
                self.each_lane(types.len(), |compiler, lane| {
                    compiler.operation(opcode, flags, inst.predicate(), &column(&operands, lane), types[lane].0)
                })
            }
        }
    }

    /// An operation in one lane.
    pub(super) fn operation(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        predicate: Option<Predicate>,
        operands: &[Slot],
        to: Scalar,
    ) -> Compiled<Slot> {
        if let (Some(op), &[a, b]) = (int_op(opcode), operands) {
            return Ok(self.flagged_int(op, flags, a, b));
        }
        if let Some(op) = float_op(opcode) {
            return self.float(op, flags, operands, to);
        }
        Ok(match (opcode, operands, predicate) {
            (Opcode::ICmp, &[a, b], Some(predicate)) if flags.is_empty() => self.compare(predicate, a, b),
            (Opcode::ICmp, &[a, b], Some(predicate)) => {
                Slot { ty: to, ..self.emit(Action::Compare(predicate), a.ty, flags, &[a, b]) }
            }
            (Opcode::FCmp, _, Some(predicate)) => self.float(FloatOp::Compare(predicate), flags, operands, to)?,
            (Opcode::Select, &[condition, then, otherwise], _) => {
                let chosen = self.select(condition, then, otherwise);
                let flags = flags & (Flags::NNAN | Flags::NINF | Flags::NSZ);
                if flags.is_empty() || !matches!(to, Scalar::Float(_)) {
                    chosen
                } else {
                    self.float(FloatOp::Same, flags, &[chosen], to)?
                }
            }
            (Opcode::Freeze, &[a], _) => self.emit(Action::Freeze, to, flags, &[a]),
            (_, &[a], _) if opcode.class() == Class::Cast => self.cast(opcode, flags, a, to)?,
            _ => return misfit(opcode),
        })
    }

    pub(super) fn float(&mut self, op: FloatOp, flags: Flags, operands: &[Slot], to: Scalar) -> Compiled<Slot> {
        let floats = if op.float_operands() == 0 { Some(to) } else { operands.first().map(|first| first.ty) };
        match floats {
            Some(Scalar::Float(format)) if operands.len() >= op.float_operands() => {
                Ok(self.emit_float(op, format, flags, operands, to))
            }
            _ => misfit("a float operation on other values"),
        }
    }

    pub(super) fn cast(&mut self, opcode: Opcode, flags: Flags, a: Slot, to: Scalar) -> Compiled<Slot> {
        let (from, signed) = (a.ty.bits(), matches!(opcode, Opcode::SExt | Opcode::SiToFp | Opcode::FpToSi));
        match (opcode, to) {
            (Opcode::FpTrunc | Opcode::FpExt, Scalar::Float(format)) => {
                self.float(FloatOp::Convert { to: format }, flags, &[a], to)
            }
            (Opcode::SiToFp | Opcode::UiToFp, _) => {
                let checked = self.emit(Action::Resize { from, signed }, a.ty, flags & Flags::NNEG, &[a]);
                self.float(FloatOp::FromInt { bits: from, signed }, Flags::empty(), &[checked], to)
            }
            (Opcode::FpToSi | Opcode::FpToUi, _) => {
                let (bits, none) = (to.bits(), Flags::empty());
                let whole = self.float(FloatOp::ToInt { bits, signed }, none, &[a], to)?;
                let is_outside = self.float(FloatOp::OutOfRange { bits, signed }, none, &[a], Scalar::BOOL)?;
                Ok(self.poison_if(whole, is_outside))
            }
            (Opcode::PtrToInt | Opcode::PtrToAddr, _) => {
                let address = self.address_of(a, opcode == Opcode::PtrToInt);
                Ok(self.resize(address, to, false))
            }
            (Opcode::IntToPtr, _) => {
                let address = self.resize(a, Scalar::Int(to.bits()), false);
                Ok(self.emit(Action::FromAddress, to, Flags::empty(), &[address]))
            }
            _ if flags.is_empty() => Ok(self.resize(a, to, signed)),
            _ => Ok(self.emit(Action::Resize { from, signed }, to, flags, &[a])),
        }
    }

    fn reinterpret(&mut self, value: &[Slot], ty: &Type) -> Compiled<Lanes> {
        let types = self.scalars(ty)?;
        let (Some(from), Some(&(to, _))) = (value.first(), types.first()) else { return misfit("bitcast") };
        let (from_bits, to_bits) = (usize::from(from.ty.bits()), usize::from(to.bits()));
        if value.len() * from_bits != types.len() * to_bits {
            return misfit("bitcast");
        }
        if from_bits == to_bits {
            return Ok(value.iter().map(|&lane| Slot { ty: to, ..lane }).collect());
        }
        // From the least significant end, where a big-endian target has its last lane.
        let in_order = |mut lanes: Lanes| {
            if self.module.layout.big_endian {
                lanes.reverse();
            }
            lanes
        };
        let (sources, int) = (in_order(value.to_vec()), Scalar::Int(to.bits()));
        let mut lanes = Vec::new();
        for start in (0..types.len()).map(|lane| lane * to_bits) {
            let mut whole = self.number(0, int);
            let (first, end) = (start / from_bits, (start + to_bits).div_ceil(from_bits));
            for (index, &source) in (first..).zip(&sources[first..end]) {
                let source = Slot { ty: Scalar::Int(from.ty.bits()), ..source };
                let dropped = self.number(start.saturating_sub(index * from_bits) as i128, source.ty);
                let piece = self.int(IntOp::LShr, source, dropped);
                let piece = self.resize(piece, int, false);
                let place = self.number((index * from_bits).saturating_sub(start) as i128, int);
                let piece = self.int(IntOp::Shl, piece, place);
                whole = self.int(IntOp::Or, whole, piece);
            }
            lanes.push(Slot { ty: to, ..whole });
        }
        if self.module.layout.big_endian {
            lanes.reverse();
        }
        Ok(lanes)
    }

    pub(super) fn extract(&mut self, vector: &[Slot], index: Slot) -> Slot {
        let mut chosen = self.poison(vector[0].ty);
        if let Some(known) = self.bits_of(index) {
            return usize::try_from(known).ok().and_then(|known| vector.get(known)).copied().unwrap_or(chosen);
        }
        let index = self.resize(index, Scalar::Int(64), false);
        for (&lane, number) in vector.iter().zip(0..) {
            let number = self.number(number, index.ty);
            let is_it = self.compare(Predicate::Eq, index, number);
            chosen = self.select(is_it, lane, chosen);
        }
        chosen
    }

    pub(super) fn shuffle(&mut self, first: &[Slot], second: &[Slot], picks: &[Slot]) -> Lanes {
        let both = [first, second].concat();
        let pick = |index: &Slot| self.bits_of(*index).and_then(|index| both.get(index as usize).copied());
        let picked: Vec<_> = picks.iter().map(pick).collect();
        picked.into_iter().map(|lane| lane.unwrap_or_else(|| self.poison(both[0].ty))).collect()
    }

    pub(super) fn insert(&mut self, vector: &[Slot], value: Slot, index: Slot) -> Lanes {
        if let Some(known) = self.bits_of(index).filter(|&known| known < vector.len() as u128) {
            let mut lanes = vector.to_vec();
            lanes[known as usize] = value;
            return lanes;
        }
        let index = self.resize(index, Scalar::Int(64), false);
        let length = self.number(vector.len() as i128, index.ty);
        let is_outside = self.compare(Predicate::Uge, index, length);
        let replace = |(&lane, number)| {
            let number = self.number(number, index.ty);
            let is_it = self.compare(Predicate::Eq, index, number);
            let chosen = self.select(is_it, value, lane);
            self.poison_if(chosen, is_outside)
        };
        vector.iter().zip(0..).map(replace).collect()
    }

    /// Where the member that `inst` names lies among its aggregate's scalars.
    fn member_range(&self, inst: &Inst) -> Compiled<std::ops::Range<usize>> {
        let (Detail::Indices(indices), layout) = (&inst.detail, &self.module.layout) else {
            return misfit(inst.opcode);
        };
        let (mut ty, mut start) = (&inst.operands[0].ty, 0);
        for &index in indices {
            let is_inside = layout.member_count(ty).is_some_and(|count| u64::from(index) < count);
            let Some(member) = layout.member(ty, index as usize).filter(|_| is_inside) else {
                return misfit(inst.opcode);
            };
            match layout.shape(ty) {
                Some(Shape::Struct { fields, .. }) => {
                    for field in &fields[..index as usize] {
                        start += self.scalars(field)?.len();
                    }
                }
                _ => start += self.scalars(member)?.len() * index as usize,
            }
            ty = member;
        }
        Ok(start..start + self.scalars(ty)?.len())
    }

    fn size(&self, ty: &Type) -> Compiled<u64> {
        let size = match ty.length() {
            Some((_, true)) => self.module.layout.size(&Type::vector(self.length(ty) as u64, false, ty.lane().clone())),
            _ => self.module.layout.size(ty),
        };
        size.ok_or_else(|| Obstacle::Type(ty.to_string()))
    }

    fn allocate(&mut self, inst: &Inst, count: Option<Slot>) -> Compiled<Lanes> {
        let Detail::Element(element) = &inst.detail else { return misfit(inst.opcode) };
        let mut bytes = self.number(self.size(element)?.into(), Scalar::Int(64));
        if let Some(count) = count {
            let count = self.resize(count, bytes.ty, false);
            bytes = self.int(IntOp::Mul, bytes, count);
        }
        Ok(vec![self.access(Action::Allocate, self.scalar_type(&inst.ty)?, inst.align.unwrap_or(0), &[bytes])])
    }

    fn element_pointer(&mut self, inst: &Inst, operands: &[Lanes]) -> Compiled<Lanes> {
        let steps = match (&inst.detail, operands) {
            (Detail::Element(element), [_, _]) => vec![Step::Scale(self.size(element)? as i64)],
            (Detail::Element(element), _) => {
                let indices = operands[1..].iter().map(|index| self.bits_of(index[0]).map(|bits| bits as i128));
                self.module.layout.steps(element, indices).ok_or_else(|| Obstacle::Type(element.to_string()))?
            }
            _ => return misfit(inst.opcode),
        };
        self.each_lane(self.length(&inst.ty), |compiler, lane| {
            let operands = column(operands, lane);
            let mut pointer = operands[0];
            for (&step, &index) in steps.iter().zip(&operands[1..]) {
                pointer = match step {
                    Step::Field(bytes) => compiler.moved(pointer, bytes, inst.flags),
                    Step::Scale(scale) => compiler.offset(pointer, index, scale, inst.flags),
                };
            }
            Ok(pointer)
        })
    }

    pub(super) fn offset(&mut self, pointer: Slot, index: Slot, scale: i64, flags: Flags) -> Slot {
        let index = self.resize(index, Scalar::Int(pointer.ty.bits()), true);
        if self.bits_of(index) == Some(0) {
            return pointer;
        }
        self.emit(Action::Offset { scale }, pointer.ty, flags, &[pointer, index])
    }

    pub(super) fn moved(&mut self, pointer: Slot, bytes: i64, flags: Flags) -> Slot {
        let bytes = self.number(bytes.into(), Scalar::Int(pointer.ty.bits()));
        self.offset(pointer, bytes, 1, flags)
    }

    /// The integer that a vector of odd lanes is packed into in memory.
    fn packed(&self, ty: &Type) -> Option<Type> {
        let Type::Int(bits) = *ty.lane() else { return None };
        (ty.length().is_some() && bits % 8 != 0).then(|| Type::Int(bits.saturating_mul(self.length(ty) as u32)))
    }

    /// What a load or a store says, or else the alignment of its type.
    fn alignment_of(&self, inst: &Inst) -> u8 {
        let of_type = || Some(self.module.layout.alignment(inst.access()?.1)?.trailing_zeros() as u8);
        inst.align.or_else(of_type).unwrap_or(0)
    }

    fn load(&mut self, address: Slot, ty: &Type, align: u8) -> Compiled<Lanes> {
        if let Some(packed) = self.packed(ty) {
            let whole = self.load(address, &packed, align)?;
            return self.reinterpret(&whole, ty);
        }
        let (scalars, always) = (self.scalars(ty)?, self.truth(true));
        self.each_lane(scalars.len(), |compiler, lane| {
            let (ty, offset) = scalars[lane];
            let address = compiler.moved(address, offset as i64, Flags::empty());
            Ok(compiler.access(Action::Load, ty, alignment_at(align, offset), &[address, always]))
        })
    }

    fn store(&mut self, address: Slot, value: &[Slot], ty: &Type, align: u8) -> Compiled<Lanes> {
        if let Some(packed) = self.packed(ty) {
            let whole = self.reinterpret(value, &packed)?;
            return self.store(address, &whole, &packed, align);
        }
        let (scalars, always) = (self.scalars(ty)?, self.truth(true));
        self.each_lane(scalars.len().min(value.len()), |compiler, lane| {
            let (ty, offset) = scalars[lane];
            let address = compiler.moved(address, offset as i64, Flags::empty());
            Ok(compiler.access(Action::Store, ty, alignment_at(align, offset), &[address, always, value[lane]]))
        })?;
        Ok(Vec::new())
    }
}
