//! The intrinsics that work across lanes, and those that take a mask or a vector length.

use super::instructions::{int_op, misfit};
use super::{Compiled, Compiler, Lanes, alignment_at, column};
use crate::ir::{Flags, Inst, Opcode, Predicate};
use crate::semantics::{Action, FloatOp, IntOp, Scalar, Slot, Trap, signed};

/// Where the lanes of an access lie.
#[derive(Clone, Copy)]
enum Addresses<'a> {
    Consecutive(Slot),
    Strided { start: Slot, stride: Slot },
    Each(&'a [Slot]),
}

impl<'a> Addresses<'a> {
    fn of(name: &str, pointers: &'a [Slot]) -> Self {
        if name.ends_with("gather") || name.ends_with("scatter") {
            Addresses::Each(pointers)
        } else {
            Addresses::Consecutive(pointers[0])
        }
    }
}

impl Compiler<'_> {
    /// `None` if the intrinsic is not one of these.
    pub(super) fn across_lanes(
        &mut self,
        name: &str,
        inst: &Inst,
        flags: Flags,
        arguments: &[Lanes],
    ) -> Compiled<Option<Lanes>> {
        let types = self.scalars(&inst.ty)?;
        let (count, to) = (types.len(), types.first().map_or(Scalar::BOOL, |first| first.0));
        let lanes = if let Some(name) = name.strip_prefix("vp.") {
            self.predicated(name, flags, arguments, count, to)?
        } else if let Some(name) = name.strip_prefix("masked.") {
            self.masked(name, arguments, to)?
        } else if let Some(name) = name.strip_prefix("vector.") {
            self.rearranged(name, flags, arguments, count)?
        } else {
            return self.counting(name, arguments, count, to);
        };
        if lanes.len() == count { Ok(Some(lanes)) } else { misfit(format!("llvm.{name}")) }
    }

    fn counting(&mut self, name: &str, arguments: &[Lanes], count: usize, to: Scalar) -> Compiled<Option<Lanes>> {
        Ok(Some(match (name, arguments) {
            ("vscale", []) => vec![self.number(self.settings.vscale.into(), to)],
            ("stepvector", []) => (0..count).map(|lane| self.number(lane as i128, to)).collect(),
            ("get.active.lane.mask", [first, end]) => {
                // `first + lane < end` without wrapping.
                let lesser = self.int(IntOp::UMin, first[0], end[0]);
                let left = self.int(IntOp::Sub, end[0], lesser);
                self.lanes_below(left, count)
            }
            ("get.vector.length", [left, lanes, scalable]) => {
                let scale = if self.bits_of(scalable[0]) == Some(0) { 1 } else { self.settings.vscale };
                let left = self.resize(left[0], Scalar::Int(left[0].ty.bits().max(32)), false);
                let most = self.number(self.bits_of(lanes[0]).unwrap_or(0) as i128 * i128::from(scale), left.ty);
                let length = self.emit(Action::VectorLength, left.ty, Flags::empty(), &[left, most]);
                vec![self.resize(length, to, false)]
            }
            ("loop.dependence.war.mask" | "loop.dependence.raw.mask", [first, second, size]) => {
                let ty = Scalar::Int(first[0].ty.bits());
                let (first, second) = (self.address_of(first[0], false), self.address_of(second[0], false));
                let mut bytes = self.int(IntOp::Sub, second, first);
                let (size, zero, one) = (self.resize(size[0], ty, true), self.number(0, ty), self.number(1, ty));
                if name.contains("raw") {
                    let negated = self.int(IntOp::Sub, zero, bytes);
                    bytes = self.int(IntOp::SMax, bytes, negated);
                }
                // A lane is on if its first byte lies within the distance, so this rounds up.
                let last_byte = self.int(IntOp::Sub, bytes, one);
                let last_element = self.int(IntOp::SDiv, last_byte, size);
                let elements = self.int(IntOp::Add, last_element, one);
                let is_independent = self.compare(Predicate::Sle, bytes, zero);
                let below = self.lanes_below(elements, count);
                below.into_iter().map(|lane| self.int(IntOp::Or, is_independent, lane)).collect()
            }
            ("cttz.elts", [mask, zero_is_poison]) => {
                let all = self.number(mask.len() as i128, to);
                let none = self.poison(to);
                let mut first = self.select(zero_is_poison[0], none, all);
                for (lane, &value) in mask.iter().enumerate().rev() {
                    let (zero, lane) = (self.number(0, value.ty), self.number(lane as i128, to));
                    let is_set = self.compare(Predicate::Ne, value, zero);
                    first = self.select(is_set, lane, first);
                }
                vec![first]
            }
            _ => return Ok(None),
        }))
    }

    fn lanes_below(&mut self, length: Slot, count: usize) -> Lanes {
        let length = self.resize(length, Scalar::Int(length.ty.bits().max(32)), false);
        let is_below = |lane| {
            let lane = self.number(lane as i128, length.ty);
            self.compare(Predicate::Ult, lane, length)
        };
        (0..count).map(is_below).collect()
    }

    /// The lanes that are below the vector length and in the mask.
    fn active(&mut self, mask: &[Slot], length: Slot) -> Lanes {
        let count = self.number(mask.len() as i128, length.ty);
        let fits = self.compare(Predicate::Ule, length, count);
        self.emit(Action::Require(Trap::VectorLength), Scalar::BOOL, Flags::empty(), &[fits]);
        let (below, off) = (self.lanes_below(length, mask.len()), self.truth(false));
        let both = |(below, &set): (Slot, &Slot)| {
            if self.bits_of(set) == Some(1) { below } else { self.select(below, set, off) }
        };
        below.into_iter().zip(mask).map(both).collect()
    }

    fn lane_address(&mut self, addresses: Addresses, lane: usize, ty: Scalar) -> Compiled<Slot> {
        Ok(match addresses {
            Addresses::Consecutive(start) => self.moved(start, (lane * ty.bytes()) as i64, Flags::empty()),
            Addresses::Strided { start, stride } => self.offset(start, stride, lane as i64, Flags::empty()),
            Addresses::Each(pointers) => return pointers.get(lane).copied().map_or_else(|| misfit("a gather"), Ok),
        })
    }

    /// What the call says of its pointers: in an attribute, or before LLVM 22 in the argument after them.
    fn stated_alignment(&self) -> u8 {
        let call = &self.function[self.origin.inst];
        let is_masked = self.function.callee(call).is_some_and(|name| name.starts_with("llvm.masked."));
        let is_pointer = |index: &usize| call.operands[*index].ty.lane().is_ptr();
        let pointers = (1..call.operands.len()).filter(is_pointer);
        let as_argument = |index: usize| {
            let next = call.operands.get(index + 1).filter(|it| is_masked && it.ty.is_int())?;
            Some(self.function.constant(next.value)?.as_int()?.max(1).trailing_zeros().min(32) as u8)
        };
        let of = |index: usize| as_argument(index).or(call.argument_attributes(index).map(|it| it.pointee.align));
        pointers.filter_map(of).max().unwrap_or(0)
    }

    fn lane_alignment(&self, addresses: Addresses, lane: usize, ty: Scalar) -> u8 {
        match addresses {
            Addresses::Consecutive(_) => alignment_at(self.stated_alignment(), (lane * ty.bytes()) as u64),
            Addresses::Strided { .. } | Addresses::Each(_) => self.stated_alignment(),
        }
    }

    fn load_lanes(&mut self, addresses: Addresses, mask: &[Slot], ty: Scalar) -> Compiled<Lanes> {
        self.each_lane(mask.len(), |compiler, lane| {
            let (address, align) =
                (compiler.lane_address(addresses, lane, ty)?, compiler.lane_alignment(addresses, lane, ty));
            Ok(compiler.access(Action::Load, ty, align, &[address, mask[lane]]))
        })
    }

    fn store_lanes(&mut self, addresses: Addresses, mask: &[Slot], values: &[Slot]) -> Compiled<Lanes> {
        self.each_lane(mask.len().min(values.len()), |compiler, lane| {
            let ty = values[lane].ty;
            let (address, align) =
                (compiler.lane_address(addresses, lane, ty)?, compiler.lane_alignment(addresses, lane, ty));
            Ok(compiler.access(Action::Store, ty, align, &[address, mask[lane], values[lane]]))
        })?;
        Ok(Vec::new())
    }

    fn blend(&mut self, mask: &[Slot], then: &[Slot], otherwise: &[Slot]) -> Lanes {
        mask.iter()
            .zip(then)
            .zip(otherwise)
            .map(|((&set, &then), &otherwise)| self.select(set, then, otherwise))
            .collect()
    }

    /// Before LLVM 22 an alignment stands among the operands.
    fn masked(&mut self, name: &str, arguments: &[Lanes], to: Scalar) -> Compiled<Lanes> {
        match (name, arguments) {
            ("load" | "gather", [pointers, .., mask, otherwise]) => {
                let loaded = self.load_lanes(Addresses::of(name, pointers), mask, to)?;
                Ok(self.blend(mask, &loaded, otherwise))
            }
            ("store" | "scatter", [values, pointers, .., mask]) => {
                self.store_lanes(Addresses::of(name, pointers), mask, values)
            }
            (_, [left, right, mask]) => {
                self.in_active_lanes(name, Flags::empty(), &[left.clone(), right.clone()], mask, to)
            }
            _ => misfit(format!("llvm.masked.{name}")),
        }
    }

    fn predicated(
        &mut self,
        name: &str,
        flags: Flags,
        arguments: &[Lanes],
        count: usize,
        to: Scalar,
    ) -> Compiled<Lanes> {
        let poison = vec![self.poison(to); count];
        match (name, arguments) {
            ("merge" | "select", [mask, then, otherwise, length]) => {
                let active = self.active(mask, length[0]);
                let merged = self.blend(&active, then, otherwise);
                let below = self.lanes_below(length[0], count);
                Ok(if name == "merge" { merged } else { self.blend(&below, &merged, &poison) })
            }
            ("splice", [first, second, offset, mask, first_length, length]) => {
                let Some(offset) = self.bits_of(offset[0]).map(|bits| signed(bits, offset[0].ty.bits())) else {
                    return misfit(name);
                };
                let spliced = self.spliced(first, second, offset, first_length[0]);
                let active = self.active(mask, length[0]);
                Ok(self.blend(&active, &spliced, &poison))
            }
            (_, [operands @ .., mask, length]) => {
                let active = self.active(mask, length[0]);
                match (name, operands) {
                    ("load" | "gather", [pointers]) => self.load_lanes(Addresses::of(name, pointers), &active, to),
                    ("store" | "scatter", [values, pointers]) => {
                        self.store_lanes(Addresses::of(name, pointers), &active, values)
                    }
                    ("strided.load", [start, stride]) => {
                        self.load_lanes(Addresses::Strided { start: start[0], stride: stride[0] }, &active, to)
                    }
                    ("strided.store", [values, start, stride]) => {
                        self.store_lanes(Addresses::Strided { start: start[0], stride: stride[0] }, &active, values)
                    }
                    ("reverse", [values]) => {
                        let reversed = self.each_lane(count, |compiler, lane| {
                            let from_end = compiler.number(lane as i128 + 1, length[0].ty);
                            let index = compiler.int(IntOp::Sub, length[0], from_end);
                            Ok(compiler.extract(values, index))
                        })?;
                        Ok(self.blend(&active, &reversed, &poison))
                    }
                    (_, [start, values]) if name.starts_with("reduce.") => {
                        let mut total = start[0];
                        for (&set, &value) in active.iter().zip(values) {
                            let next = self.combine(&name["reduce.".len()..], flags, total, value)?;
                            total = self.select(set, next, total);
                        }
                        Ok(vec![total])
                    }
                    _ => self.in_active_lanes(name, flags, operands, &active, to),
                }
            }
            _ => misfit(format!("llvm.vp.{name}")),
        }
    }

    /// The first `first_length` lanes of `first` and then `second`, from `offset` on, or from that far before `second`.
    fn spliced(&mut self, first: &[Slot], second: &[Slot], offset: i128, first_length: Slot) -> Lanes {
        let in_lane = |lane: usize| {
            let mut index = self.number(lane as i128 + offset, first_length.ty);
            if offset < 0 {
                if let Some(&from_second) = usize::try_from(lane as i128 + offset).ok().and_then(|at| second.get(at)) {
                    return from_second;
                }
                index = self.int(IntOp::Add, first_length, index);
            }
            let (is_first, rest) =
                (self.compare(Predicate::Ult, index, first_length), self.int(IntOp::Sub, index, first_length));
            let (from_first, from_second) = (self.extract(first, index), self.extract(second, rest));
            self.select(is_first, from_first, from_second)
        };
        (0..first.len()).map(in_lane).collect()
    }

    /// An instruction or a lane-wise intrinsic that gives poison, and does not trap, in the other lanes.
    fn in_active_lanes(
        &mut self,
        name: &str,
        flags: Flags,
        operands: &[Lanes],
        active: &[Slot],
        to: Scalar,
    ) -> Compiled<Lanes> {
        self.each_lane(active.len(), |compiler, lane| {
            let mut operands = column(operands, lane);
            let result = match Opcode::from_word(name) {
                Some(opcode) => {
                    if let (true, [_, divisor]) = (opcode.is_division(), &mut operands[..]) {
                        let one = compiler.number(1, to);
                        *divisor = compiler.select(active[lane], *divisor, one);
                    }
                    compiler.operation(opcode, flags, None, &operands, to)?
                }
                None => compiler.in_one_lane(name, flags, &operands, to)?,
            };
            let off = compiler.poison(to);
            Ok(compiler.select(active[lane], result, off))
        })
    }

    fn combine(&mut self, name: &str, flags: Flags, total: Slot, value: Slot) -> Compiled<Slot> {
        let lanewise = match name {
            "fadd" => return self.float(FloatOp::Add, flags, &[total, value], total.ty),
            "fmul" => return self.float(FloatOp::Mul, flags, &[total, value], total.ty),
            "fmin" => "minnum",
            "fmax" => "maxnum",
            "fminimum" => "minimum",
            "fmaximum" => "maximum",
            _ => name,
        };
        match Opcode::from_word(name).and_then(int_op) {
            Some(op) => Ok(self.int(op, total, value)),
            None => self.in_one_lane(lanewise, flags, &[total, value], total.ty),
        }
    }

    fn rearranged(&mut self, name: &str, flags: Flags, arguments: &[Lanes], count: usize) -> Compiled<Lanes> {
        if let Some(op) = name.strip_prefix("reduce.") {
            let mut values = arguments.concat().into_iter();
            let Some(first) = values.next() else { return misfit(name) };
            return Ok(vec![values.try_fold(first, |total, value| self.combine(op, flags, total, value))?]);
        }
        let number =
            |compiler: &Self, lanes: &[Slot]| compiler.bits_of(lanes[0]).map(|bits| signed(bits, lanes[0].ty.bits()));
        let window = |lanes: &[Slot], start: Option<i128>| {
            let start = usize::try_from(start?).ok()?;
            lanes.get(start..start.checked_add(count)?).map(<[Slot]>::to_vec)
        };
        let lanes = match (name.trim_end_matches(|c: char| c.is_ascii_digit()), arguments) {
            ("reverse", [values]) => Some(values.iter().rev().copied().collect()),
            ("splice" | "splice.left" | "splice.right", [first, second, offset]) => {
                let start = number(self, offset).map(|offset| match name {
                    "splice.right" => count as i128 - offset,
                    _ if offset < 0 => count as i128 + offset,
                    _ => offset,
                });
                window(&[&first[..], &second[..]].concat(), start)
            }
            ("extract", [values, start]) => {
                window(values, number(self, start).map(|start| start * self.index_scale(count)))
            }
            ("insert", [values, part, start]) => number(self, start).and_then(|start| {
                let start = usize::try_from(start * self.index_scale(part.len())).ok()?;
                let mut values = values.clone();
                values.get_mut(start..start.checked_add(part.len())?)?.copy_from_slice(part);
                Some(values)
            }),
            ("interleave", [first, ..]) => Some((0..first.len()).flat_map(|lane| column(arguments, lane)).collect()),
            ("deinterleave", [values]) => {
                name["deinterleave".len()..].parse().ok().filter(|&factor| factor > 0).map(|factor: usize| {
                    (0..factor).flat_map(|member| values.iter().skip(member).step_by(factor)).copied().collect()
                })
            }
            // Which lanes go into which is left open, and only their total is used.
            ("partial.reduce.add" | "partial.reduce.fadd", [totals, values]) => {
                let (mut totals, op) = (totals.clone(), &name["partial.reduce.".len()..]);
                for (lane, &value) in values.iter().enumerate() {
                    let at = lane % totals.len();
                    totals[at] = self.combine(op, flags, totals[at], value)?;
                }
                Some(totals)
            }
            ("extract.last.active", [values, mask, otherwise]) => Some(vec![
                mask.iter().zip(values).fold(otherwise[0], |last, (&set, &value)| self.select(set, value, last)),
            ]),
            ("histogram.add", [pointers, amount, mask]) => {
                for (&pointer, &set) in pointers.iter().zip(mask) {
                    let bucket = self.emit(Action::Load, amount[0].ty, Flags::empty(), &[pointer, set]);
                    let bucket = self.int(IntOp::Add, bucket, amount[0]);
                    self.emit(Action::Store, bucket.ty, Flags::empty(), &[pointer, set, bucket]);
                }
                Some(Vec::new())
            }
            _ => None,
        };
        lanes.map_or_else(|| misfit(format!("llvm.vector.{name}")), Ok)
    }

    /// The index of a scalable subvector counts in units of `vscale`.
    fn index_scale(&self, subvector_lanes: usize) -> i128 {
        let inst = &self.function[self.origin.inst];
        let types = inst.arguments().iter().map(|argument| &argument.ty).chain([&inst.ty]);
        let is_scalable =
            types.filter(|ty| self.length(ty) == subvector_lanes).all(|ty| ty.length().is_none_or(|length| length.1));
        if is_scalable { self.settings.vscale.into() } else { 1 }
    }
}
