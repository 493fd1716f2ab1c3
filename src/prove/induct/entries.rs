//! Which vector bodies can be entered at all, as far as normalization can tell. No solver is asked.

use super::walk::{Path, Target};
use super::{Cut, Induction};
use crate::ir::BlockId;
use crate::prove::execute::End;
use crate::prove::memory::Touch;
use crate::prove::terms::TRUE;

impl Induction<'_> {
    /// The vector bodies that may be the first loop to run, on an input for which the scalar code is defined.
    pub(super) fn first_bodies(&mut self) -> Result<Vec<BlockId>, End> {
        let pair = self.executor.pair;
        let mut scalar = self.executor.start(pair.source);
        let entry = self.scalar_from(pair.source.entry, &mut scalar)?.stays.ok_or(End::Done)?;
        self.executor.symbols.terms.assume(entry.guard);
        self.executor.take_side(false);
        let (vector, mut entered) = (self.executor.start(pair.target), Vec::new());
        for path in self.vector_paths(pair.target.entry, vector)? {
            self.enter(&path);
            let Path { target: Target::Header(header), state: vector, values: vector_phis, .. } = path else {
                continue;
            };
            let cut = Cut {
                header,
                scalar: scalar.clone(),
                scalar_phis: entry.values.clone(),
                vector,
                vector_phis,
                is_first: true,
            };
            if self.is_vector_loop(header) && !self.is_misaligned_at_once(&cut)? {
                entered.push(BlockId(header));
            }
        }
        Ok(pair.obligation.target.bodies.iter().map(|&it| BlockId(it)).filter(|body| entered.contains(body)).collect())
    }

    /// LLVM may bet on a stride of one byte for wider elements, as in Fortran's arrays. Then the scalar loop's first
    /// two iterations cannot both be aligned.
    fn is_misaligned_at_once(&mut self, cut: &Cut) -> Result<bool, End> {
        let Cut { mut scalar, scalar_phis, .. } = self.with_unit_strides(cut);
        scalar.set(&scalar_phis);
        let first = self.scalar_from(self.header, &mut scalar)?;
        let Some(stays) = first.stays.filter(|_| first.returns.is_none()) else { return Ok(false) };
        scalar.set(&stays.values);
        self.scalar_from(self.header, &mut scalar)?;
        let certain: Vec<_> = scalar.touches.iter().filter(|touch| touch.guard == TRUE).collect();
        let alignment = |touch: &Touch| 1i128 << self.executor.pair.source.ops[touch.index].align;
        let clash = |a: &Touch, b: &Touch| {
            a.place.stem == b.place.stem && (a.place.offset - b.place.offset) % alignment(a).min(alignment(b)) != 0
        };
        Ok(certain.iter().any(|a| certain.iter().any(|b| clash(a, b))))
    }
}
