//! Addresses, loads, stores and the stack.

use super::kept::annotation;
use super::{Compiled, Compiler, Lanes, NotModelled, alignment_at, column};
use crate::ir::{Detail, Flags, Inst, Step, Type};
use crate::semantics::{Action, IntOp, Scalar, Slot};

impl Compiler<'_> {
    pub(super) fn allocate(&mut self, inst: &Inst, count: Option<Slot>) -> Compiled<Lanes> {
        let (Detail::Element(element), false) = (&inst.detail, inst.is_special_slot) else { return Err(NotModelled) };
        let mut bytes = self.number(self.size(element)?.into(), Scalar::Int(64));
        if let Some(count) = count {
            let count = self.resize(count, bytes.ty, false);
            bytes = self.int(IntOp::Mul, bytes, count);
        }
        let align = inst.align.unwrap_or_else(|| self.alignment(element));
        Ok(vec![self.access(Action::Allocate, self.scalar_type(&inst.ty)?, align, &[bytes])])
    }

    /// A `getelementptr` of `element`, whose result has `lanes` lanes.
    pub(super) fn element_pointer(
        &mut self,
        element: &Type,
        flags: Flags,
        operands: &[Lanes],
        lanes: usize,
    ) -> Compiled<Lanes> {
        let steps = match operands {
            [_, _] => vec![Step::Scale(self.size(element)? as i64)],
            [_, indices @ ..] => {
                let indices = indices.iter().map(|index| self.bits_of(*index.first()?).map(|bits| bits as i128));
                self.module.layout.steps(element, indices).ok_or(NotModelled)?
            }
            [] => return Err(NotModelled),
        };
        self.each_lane(lanes, |compiler, lane| {
            let operands = column(operands, lane);
            let (&base, indices) = operands.split_first().ok_or(NotModelled)?;
            let scaled = |(&step, &index): (&Step, &Slot)| match step {
                Step::Field(bytes) => (compiler.number(bytes.into(), Scalar::Int(base.ty.bits())), 1),
                Step::Scale(scale) => (compiler.as_index(index, base, flags), scale),
            };
            let terms: Vec<_> = steps.iter().zip(indices).map(scaled).collect();
            let mut pointer =
                terms.iter().fold(base, |pointer, &(index, scale)| compiler.offset(pointer, index, scale, flags));
            // An index other than 0 asks for a base in bounds, even if it moves nothing.
            let moves_nothing = |(step, &index): (&Step, &Slot)| {
                matches!(step, Step::Field(0) | Step::Scale(0)) && compiler.bits_of(index) != Some(0)
            };
            if flags.contains(Flags::INBOUNDS) && steps.iter().zip(indices).any(moves_nothing) {
                pointer = compiler.poison_if_broken("inbounds past a type of no size", pointer);
            }
            // Staying inside an object implies this.
            if terms.len() > 1 && flags.contains(Flags::NUSW) && !flags.contains(Flags::INBOUNDS) {
                return Ok(compiler.poison_if_sum_wraps(pointer, &terms));
            }
            Ok(pointer)
        })
    }

    /// A wider index must keep its value, as the flags read it.
    fn as_index(&mut self, index: Slot, pointer: Slot, flags: Flags) -> Slot {
        let mut kept = flags & Flags::NUW;
        kept.set(Flags::NSW, flags.intersects(Flags::INBOUNDS | Flags::NUSW));
        let (from, to) = (index.ty.bits(), Scalar::Int(pointer.ty.bits()));
        let is_small = self.bits_of(index).is_some_and(|bits| bits >> (to.bits() - 1) == 0);
        if from <= to.bits() || kept.is_empty() || is_small {
            return self.resize(index, to, true);
        }
        self.emit(Action::Resize { from, signed: true }, to, kept, &[index])
    }

    fn poison_if_sum_wraps(&mut self, pointer: Slot, terms: &[(Slot, i64)]) -> Slot {
        let mut sum = self.number(0, Scalar::Int(pointer.ty.bits()));
        for &(index, scale) in terms {
            let scale = self.number(scale.into(), index.ty);
            let bytes = self.int(IntOp::Mul, index, scale);
            sum = self.flagged_int(IntOp::Add, Flags::NSW, sum, bytes);
        }
        self.with_poison_of(pointer, sum)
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
        let whole = u32::try_from(self.length(ty)).ok()?.checked_mul(bits)?;
        (ty.length().is_some() && bits % 8 != 0 && whole <= 128).then_some(Type::Int(whole))
    }

    /// A pointer that is not flat would lose its provenance.
    fn fits_memory(&self, ty: &Type) -> bool {
        self.has_whole_bytes(ty) && self.all_leaves(ty, |leaf| !leaf.lane().is_ptr() || self.is_modelled(leaf))
    }

    /// A load, or a store of `value`, at `offset` from an address with `align`.
    fn access_scalar(&mut self, start: Slot, (ty, offset): (Scalar, u64), align: u8, value: Option<Slot>) -> Slot {
        let (address, always) = (self.moved(start, offset as i64, Flags::empty()), self.truth(true));
        let align = alignment_at(align, offset);
        // The other bits of its last byte are unspecified, and only a store of its type may be loaded as one.
        if !ty.bits().is_multiple_of(8) {
            let kind = if value.is_some() { "store" } else { "load" };
            self.keep(&annotation(format!("a {kind} of {ty}")), vec![address], always);
        }
        match value {
            Some(value) => self.access(Action::Store, ty, align, &[address, always, value]),
            None => self.access(Action::Load, ty, align, &[address, always]),
        }
    }

    pub(super) fn load(&mut self, address: Slot, ty: &Type, align: u8) -> Compiled<Lanes> {
        if let Some(packed) = self.packed(ty) {
            self.code.packs_lanes = true;
            let whole = self.load(address, &packed, align)?;
            return self.reinterpret(&whole, ty);
        }
        let scalars = self.scalars(ty)?;
        if !self.fits_memory(ty) {
            return Err(NotModelled);
        }
        self.each_lane(scalars.len(), |compiler, lane| Ok(compiler.access_scalar(address, scalars[lane], align, None)))
    }

    pub(super) fn store(&mut self, address: Slot, value: &[Slot], ty: &Type, align: u8) -> Compiled<Lanes> {
        const MOST_PADDING: u64 = 1 << 12;
        if let Some(packed) = self.packed(ty) {
            self.code.packs_lanes = true;
            let whole = self.reinterpret(value, &packed)?;
            return self.store(address, &whole, &packed, align);
        }
        let scalars = self.scalars(ty)?;
        let filled: u64 = scalars.iter().map(|(scalar, _)| scalar.bytes() as u64).sum();
        let size = self.module.layout.stored_size(ty).unwrap_or(filled);
        if !self.fits_memory(ty) || scalars.len() != value.len() || size.saturating_sub(filled) > MOST_PADDING {
            return Err(NotModelled);
        }
        self.each_lane(scalars.len(), |compiler, lane| {
            Ok(compiler.access_scalar(address, scalars[lane], align, Some(value[lane])))
        })?;
        // An aggregate's padding becomes `undef`.
        let ends = scalars.iter().map(|(scalar, offset)| offset + scalar.bytes() as u64);
        let starts = scalars.iter().map(|&(_, offset)| offset).chain([size]);
        for offset in std::iter::once(0).chain(ends).zip(starts).flat_map(|(end, next)| end..next) {
            let undef = self.emit(Action::Undef, Scalar::Int(8), Flags::empty(), &[]);
            self.access_scalar(address, (undef.ty, offset), 0, Some(undef));
        }
        Ok(Vec::new())
    }
}
