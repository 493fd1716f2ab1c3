//! Splits types into scalars. One that is not modelled becomes integers, which are only moved about.

use super::{Compiled, Compiler, MOST_SCALARS, Refusal};
use crate::ir::{Shape, Type};
use crate::semantics::{Format, Obstacle, Scalar};

fn too_large(ty: &Type) -> Refusal {
    Obstacle::Type(crate::diagnostic::excerpt(&ty.to_string()).into()).into()
}

impl<'a> Compiler<'a> {
    pub(super) fn scalar_type(&self, ty: &Type) -> Compiled<Scalar> {
        let layout = &self.module.layout;
        let scalar = match *ty {
            Type::Int(bits @ ..=128) => Some(Scalar::Int(bits as u8)),
            Type::Float(kind) => Format::of(kind).map(Scalar::Float),
            Type::Ptr(space) if layout.is_flat(space) => layout.bits(ty).map(|bits| Scalar::Pointer(bits as u8)),
            _ => None,
        };
        scalar.ok_or(Refusal::NotModelled)
    }

    /// How many lanes a vector type has. Any other has one.
    pub(super) fn length(&self, ty: &Type) -> usize {
        match ty.length() {
            Some((len, true)) => (len as usize).saturating_mul(self.settings.vscale as usize),
            Some((len, false)) => len as usize,
            None => 1,
        }
    }

    /// The members of a type that are no aggregates, at any depth, each with its offset in memory.
    pub(super) fn leaves<'t>(&self, whole: &'t Type) -> Compiled<Vec<(&'t Type, u64)>>
    where
        'a: 't,
    {
        let layout = &self.module.layout;
        let (mut leaves, mut work, mut visits) = (Vec::new(), vec![(whole, 0u64)], 0);
        while let Some((ty, offset)) = work.pop() {
            if !matches!(layout.shape(ty), Some(Shape::Array { .. } | Shape::Struct { .. })) {
                leaves.extend((*ty != Type::Void).then_some((ty, offset)));
                continue;
            }
            let count = layout.member_count(ty).unwrap_or(0);
            visits = count.saturating_add(visits);
            if visits > MOST_SCALARS as u64 {
                return Err(too_large(whole));
            }
            for index in (0..count as usize).rev() {
                let start = offset.wrapping_add(layout.member_offset(ty, index).unwrap_or(0));
                work.extend(layout.member(ty, index).map(|member| (member, start)));
            }
        }
        Ok(leaves)
    }

    /// Each scalar of a type. Its offset means something only if the type [`has_whole_bytes`](Self::has_whole_bytes).
    pub(super) fn scalars(&self, ty: &Type) -> Compiled<Vec<(Scalar, u64)>> {
        let mut scalars = Vec::new();
        for (leaf, mut offset) in self.leaves(ty)? {
            let (native, bits) =
                (self.scalar_type(leaf.lane()).ok(), self.module.layout.bits(leaf.lane()).unwrap_or(64));
            let pieces = bits.div_ceil(128);
            if self.length(leaf).saturating_mul(pieces as usize) > MOST_SCALARS - scalars.len() {
                return Err(too_large(ty));
            }
            for piece in (0..self.length(leaf)).flat_map(|_| 0..pieces) {
                let scalar = native.unwrap_or(Scalar::Int((bits - 128 * piece).min(128) as u8));
                scalars.push((scalar, offset));
                offset = offset.wrapping_add(scalar.bytes() as u64);
            }
        }
        Ok(scalars)
    }

    pub(super) fn all_leaves(&self, ty: &Type, holds: impl Fn(&Type) -> bool) -> bool {
        match ty.shape() {
            None | Some(Shape::Vector { .. }) => *ty == Type::Void || holds(ty),
            _ => self.leaves(ty).is_ok_and(|leaves| leaves.into_iter().all(|(leaf, _)| holds(leaf))),
        }
    }

    /// Whether there is arithmetic for all that it is made of.
    pub(super) fn is_modelled(&self, ty: &Type) -> bool {
        self.all_leaves(ty, |leaf| self.scalar_type(leaf.lane()).is_ok())
    }

    /// Whether each lane is one scalar, which has just that lane's bits.
    pub(super) fn has_plain_lanes(&self, ty: &Type) -> bool {
        self.all_leaves(ty, |leaf| self.module.layout.bits(leaf.lane()).is_some_and(|bits| bits <= 128))
    }

    /// Whether each lane, besides, has bytes of its own in memory.
    pub(super) fn has_whole_bytes(&self, ty: &Type) -> bool {
        let is_packed =
            |leaf: &Type| matches!(*leaf.lane(), Type::Int(bits) if bits % 8 != 0) && leaf.length().is_some();
        let has_offsets = ty.length().is_some() || self.module.layout.size(ty).is_some();
        has_offsets && self.has_plain_lanes(ty) && self.all_leaves(ty, |leaf| !is_packed(leaf))
    }

    /// The distance between two array elements of this type.
    pub(super) fn size(&self, ty: &Type) -> Compiled<u64> {
        let size = match ty.length() {
            Some((len, true)) => {
                let least = self.module.layout.size(&Type::vector(len, false, ty.lane().clone()));
                least.and_then(|least| least.checked_mul(self.settings.vscale.into()))
            }
            _ => self.module.layout.size(ty),
        };
        size.ok_or(Refusal::NotModelled)
    }

    /// The power of two that the ABI aligns the type to.
    pub(super) fn alignment(&self, ty: &Type) -> u8 {
        let fixed = ty.length().map(|(len, _)| Type::vector(len, false, ty.lane().clone()));
        self.module
            .layout
            .alignment(fixed.as_ref().unwrap_or(ty))
            .map_or(0, |bytes| bytes.trailing_zeros().min(32) as u8)
    }
}
