//! An access of the target that has another width than the source's, as accesses to the source's cells.
//!
//! A load may take a whole cell for a part of it: the target then needs more bytes to be there, and is more poisonous.

use super::machine::Frame;
use super::symbols::{Held, Role, Value};
use super::terms::Term;
use super::trace::{Location, Store};
use super::unproved::End;
use crate::semantics::{Access, Lane, Scalar};

/// Some bits of an access, which lie in one cell of the source.
pub(super) struct Piece {
    cell: Location,
    ty: Scalar,
    /// The first of them in the cell, and their count.
    from: u8,
    width: u8,
}

impl Frame<'_, '_> {
    /// The pieces from the lowest address up. `None` if the source has the access's own cell, or no cells that make it up.
    pub(super) fn as_source_cuts(&mut self, access: Access<Term>, writes: bool) -> Option<Vec<Piece>> {
        let is_plain = |ty: Scalar| !ty.is_pointer() && ty.bits().is_multiple_of(8);
        let executor = &self.executor;
        if executor.symbols.role == Role::Source
            || !executor.follows_aliasing
            || executor.side().module.layout.big_endian
            || !is_plain(access.ty)
        {
            return None;
        }
        let (provenance, bits) = (self.provenance_of(access.pointer), access.ty.bits());
        let (source, (stem, offset)) = (&self.state.source, self.executor.symbols.terms.split(access.address));
        if source.by_location.contains_key(&Location { address: access.address, stem, offset, bits, provenance }) {
            return None;
        }
        let (mut pieces, mut at, end) = (Vec::new(), offset, offset + i128::from(bits / 8));
        while at < end {
            let near = source.by_start.range((provenance, stem, at - 15)..=(provenance, stem, at));
            let cell = near.flat_map(|(_, cells)| cells).map(|&cell| &source.cells[cell]).find(|cell| {
                let (start, stop) = (cell.location.offset, cell.location.offset + cell.location.bytes());
                let is_whole = start == at && stop <= end && !cell.stores.is_empty();
                is_plain(cell.ty) && stop > at && (is_whole || !writes)
            })?;
            let stop = end.min(cell.location.offset + cell.location.bytes());
            let (from, width) = (8 * (at - cell.location.offset) as u8, 8 * (stop - at) as u8);
            pieces.push(Piece { cell: cell.location, ty: cell.ty, from, width });
            at = stop;
        }
        Some(pieces)
    }

    pub(super) fn load_pieces(&mut self, access: Access<Term>, pieces: &[Piece]) -> Result<Value, End> {
        let (mut fields, mut marks) = (Vec::new(), Vec::new());
        for piece in pieces {
            let (cell, _) = self.touch(Access { address: piece.cell.address, ty: piece.ty, ..access }, false)?;
            let cell = &self.state.trace.cells[cell];
            let whole = self.executor.content(cell, &cell.stores, piece.ty).value;
            fields.push(self.executor.symbols.terms.field(whole.bits, piece.from, piece.width));
            marks.push(whole.marks);
        }
        let symbols = &mut self.executor.symbols;
        symbols.selects_bits = true;
        Ok(Lane { bits: symbols.terms.packed(fields), marks: symbols.terms.any(marks) })
    }

    pub(super) fn store_pieces(&mut self, access: Access<Term>, pieces: &[Piece], value: Value) -> Result<(), End> {
        let mut from = 0;
        for piece in pieces {
            let (cell, guard) = self.touch(Access { address: piece.cell.address, ty: piece.ty, ..access }, true)?;
            let bits = self.executor.symbols.terms.field(value.bits, from, piece.width);
            self.state.trace.cells[cell].stores.push(Store { guard, value: Held::new(Lane { bits, ..value }, None) });
            from += piece.width;
        }
        Ok(())
    }
}
