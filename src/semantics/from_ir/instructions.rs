//! Instructions other than calls and terminators.

use super::kept::annotation;
use super::{Compiled, Compiler, Lanes, NotModelled, column};
use crate::ir::{
    Attributes, Class, Constant, Detail, Flags, Inst, InstId, Opcode, Operand, Predicate, Shape, Type, intrinsic,
};
use crate::semantics::{Action, FloatOp, IntOp, Scalar, Slot};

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

impl Compiler<'_> {
    /// Its own flags, and those that its function or its loop gives it.
    pub(super) fn flags_of(&self, id: InstId, inst: &Inst) -> Flags {
        let mut flags = inst.flags;
        // Picking a value is exact in any order. No later pass can use a freedom that vector code does not state.
        if self.reorderable.contains(&id) && inst.opcode != Opcode::Select && !self.puts_freedom_to_use() {
            flags |= Flags::REASSOC;
        }
        // LLVM takes these two attributes for flags where it looks for a minimum or a maximum.
        if self.picks_float(inst) {
            let attributes = self.module.attributes(&self.function.attributes);
            flags.set(Flags::NNAN, flags.contains(Flags::NNAN) || attributes.contains(Attributes::NO_NANS));
            flags.set(Flags::NSZ, flags.contains(Flags::NSZ) || attributes.contains(Attributes::NO_SIGNED_ZEROS));
        }
        flags
    }

    /// Whether it compares two floats, or gives the lesser or the greater of them.
    fn picks_float(&self, inst: &Inst) -> bool {
        match (inst.opcode, &inst.operands[..]) {
            (Opcode::FCmp, _) => true,
            (Opcode::Select, [condition, then, otherwise]) => {
                let compared = self.function.inst(condition.value).filter(|it| it.opcode == Opcode::FCmp);
                let is_arm =
                    |it: &Operand| [then, otherwise].iter().any(|arm| self.function.same_value(arm.value, it.value));
                compared.is_some_and(|it| it.operands.iter().all(is_arm))
            }
            _ => matches!(
                self.function.callee(inst).and_then(intrinsic::base_name),
                Some("minnum" | "maxnum" | "vector.reduce.fmin" | "vector.reduce.fmax")
            ),
        }
    }

    /// Whether it has a model for the types that it is used with. Any type can be moved about.
    fn has_model(&self, inst: &Inst) -> bool {
        let mut types = inst.operands.iter().map(|operand| &operand.ty).chain([&inst.ty]);
        match inst.opcode {
            _ if inst.flags.intersects(Flags::VOLATILE | Flags::ATOMIC) => false,
            Opcode::Freeze | Opcode::ExtractValue | Opcode::InsertValue => true,
            Opcode::Select if inst.operands[0].ty == Type::BOOL => true,
            Opcode::Select
            | Opcode::ExtractElement
            | Opcode::InsertElement
            | Opcode::ShuffleVector
            | Opcode::BitCast => types.all(|ty| self.has_plain_lanes(ty)),
            Opcode::Load | Opcode::Store => inst.access().is_some_and(|(address, _)| self.is_modelled(&address.ty)),
            Opcode::AddrSpaceCast => false,
            opcode => (opcode.is_pure() || opcode == Opcode::Alloca) && types.all(|ty| self.is_modelled(ty)),
        }
    }

    pub(super) fn instruction(&mut self, inst: &Inst, flags: Flags) -> Compiled<Lanes> {
        if !self.has_model(inst) {
            return Err(NotModelled);
        }
        if let (Opcode::ShuffleVector, [first, second, picks]) = (inst.opcode, &inst.operands[..]) {
            let picks = self.picks(self.function.constant(picks.value).ok_or(NotModelled)?, &picks.ty)?;
            let (first, second) = (self.operand(first)?, self.operand(second)?);
            return self.shuffle(&first, &second, &picks);
        }
        let operands: Vec<Lanes> =
            inst.operands.iter().map(|operand| self.operand(operand)).collect::<Compiled<_>>()?;
        if operands.iter().zip(&inst.operands).any(|(lanes, it)| lanes.is_empty() && it.ty.lane().is_scalar()) {
            return Err(NotModelled);
        }
        let align = |compiler: &Self, ty| inst.align.unwrap_or_else(|| compiler.alignment(ty));
        match (inst.opcode, &operands[..], &inst.detail) {
            (Opcode::Load, [address], _) => self.load(address[0], &inst.ty, align(self, &inst.ty)),
            (Opcode::Store, [value, address], _) => {
                let ty = &inst.operands[0].ty;
                self.store(address[0], value, ty, align(self, ty))
            }
            (Opcode::Alloca, ..) => self.allocate(inst, operands.first().map(|count| count[0])),
            (Opcode::GetElementPtr, _, Detail::Element(element)) => {
                self.element_pointer(element, flags, &operands, self.length(&inst.ty))
            }
            (Opcode::BitCast, [value], _) => self.reinterpret(value, &inst.ty),
            (Opcode::ExtractElement, [vector, index], _) => Ok(vec![self.extract(vector, index[0])]),
            (Opcode::InsertElement, [vector, value, index], _) => Ok(self.insert(vector, value[0], index[0])),
            (Opcode::ExtractValue, [whole], _) => Ok(whole.get(self.member_range(inst)?).ok_or(NotModelled)?.to_vec()),
            (Opcode::InsertValue, [whole, member], _) => {
                let mut whole = whole.clone();
                let place = whole.get_mut(self.member_range(inst)?).filter(|place| place.len() == member.len());
                place.ok_or(NotModelled)?.copy_from_slice(member);
                Ok(whole)
            }
            (opcode, ..) => {
                let types = self.scalars(&inst.ty)?;
                let lanes = self.each_lane(types.len(), |compiler, lane| {
                    compiler.operation(opcode, flags, inst.predicate(), &column(&operands, lane), types[lane].0)
                })?;
                if opcode == Opcode::Select { self.with_float_flags(lanes, &inst.ty, flags) } else { Ok(lanes) }
            }
        }
    }

    /// What fast-math flags do to a value that is only passed on, as by a `phi` or a `select`.
    pub(super) fn with_float_flags(&mut self, lanes: Lanes, ty: &Type, flags: Flags) -> Compiled<Lanes> {
        let flags = flags & (Flags::NNAN | Flags::NINF | Flags::NSZ);
        if flags.is_empty() || self.is_modelled(ty) {
            return lanes.into_iter().map(|lane| self.flagged_float(lane, flags)).collect();
        }
        let promise = format!("the flags{flags} on a {}", ty.lane());
        let (callee, always) = (annotation(promise.clone()), self.truth(true));
        lanes.iter().for_each(|&lane| self.keep(&callee, vec![lane], always));
        Ok(lanes.into_iter().map(|lane| self.poison_if_broken(&promise, lane)).collect())
    }

    pub(super) fn flagged_float(&mut self, lane: Slot, flags: Flags) -> Compiled<Slot> {
        match lane.ty {
            Scalar::Float(_) if !flags.is_empty() => self.float(FloatOp::Same, flags, &[lane], lane.ty),
            _ => Ok(lane),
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
            (Opcode::Select, &[condition, then, otherwise], _) => self.select(condition, then, otherwise),
            (Opcode::Freeze, &[a], _) => self.emit(Action::Freeze, to, flags, &[a]),
            (_, &[a], _) if opcode.class() == Class::Cast => self.cast(opcode, flags, a, to)?,
            _ => return Err(NotModelled),
        })
    }

    pub(super) fn float(&mut self, op: FloatOp, flags: Flags, operands: &[Slot], to: Scalar) -> Compiled<Slot> {
        let floats = if op.float_operands() == 0 { Some(to) } else { operands.first().map(|first| first.ty) };
        match floats {
            Some(Scalar::Float(format)) if operands.len() >= op.float_operands() => {
                Ok(self.emit_float(op, format, flags, operands, to))
            }
            _ => Err(NotModelled),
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
                self.float(FloatOp::FromInt { bits: from, signed }, flags & Flags::FAST, &[checked], to)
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
            (Opcode::AddrSpaceCast | Opcode::BitCast, _) => Err(NotModelled),
            _ if flags.is_empty() => Ok(self.resize(a, to, signed)),
            _ => Ok(self.emit(Action::Resize { from, signed }, to, flags, &[a])),
        }
    }

    pub(super) fn reinterpret(&mut self, value: &[Slot], ty: &Type) -> Compiled<Lanes> {
        let types = self.scalars(ty)?;
        let (Some(from), Some(&(to, _))) = (value.first(), types.first()) else { return Err(NotModelled) };
        let (from_bits, to_bits) = (usize::from(from.ty.bits()), usize::from(to.bits()));
        if value.len() * from_bits != types.len() * to_bits || from.ty.is_pointer() != to.is_pointer() {
            return Err(NotModelled);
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
        let index = self.resize(index, Scalar::Int(index.ty.bits().max(64)), false);
        for (&lane, number) in vector.iter().zip(0..) {
            let number = self.number(number, index.ty);
            let is_it = self.compare(Predicate::Eq, index, number);
            chosen = self.select(is_it, lane, chosen);
        }
        chosen
    }

    /// The lanes that a shuffle's mask names. Both `undef` and `poison` name none.
    pub(super) fn picks(&self, mask: &Constant, ty: &Type) -> Compiled<Vec<Option<usize>>> {
        let pick = |constant: &Constant| match constant {
            Constant::Zero => Ok(Some(0)),
            Constant::Int(lane) => Ok(usize::try_from(*lane).ok()),
            Constant::Undef | Constant::Poison => Ok(None),
            _ => Err(NotModelled),
        };
        match mask {
            Constant::Aggregate(parts) => parts.iter().map(|(_, part)| pick(part)).collect(),
            Constant::Splat(lane) => Ok(vec![pick(&lane.1)?; self.scalars(ty)?.len()]),
            _ => Ok(vec![pick(mask)?; self.scalars(ty)?.len()]),
        }
    }

    pub(super) fn shuffle(&mut self, first: &[Slot], second: &[Slot], picks: &[Option<usize>]) -> Compiled<Lanes> {
        let (both, none) = ([first, second].concat(), self.poison(first.first().ok_or(NotModelled)?.ty));
        Ok(picks.iter().map(|pick| pick.and_then(|lane| both.get(lane).copied()).unwrap_or(none)).collect())
    }

    pub(super) fn insert(&mut self, vector: &[Slot], value: Slot, index: Slot) -> Lanes {
        if let Some(known) = self.bits_of(index).filter(|&known| known < vector.len() as u128) {
            let mut lanes = vector.to_vec();
            lanes[known as usize] = value;
            return lanes;
        }
        let index = self.resize(index, Scalar::Int(index.ty.bits().max(64)), false);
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
            return Err(NotModelled);
        };
        let (mut ty, mut start) = (&inst.operands[0].ty, 0);
        for &index in indices {
            let is_inside = layout.member_count(ty).is_some_and(|count| u64::from(index) < count);
            let Some(member) = layout.member(ty, index as usize).filter(|_| is_inside) else {
                return Err(NotModelled);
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
}
