//! The intrinsics that work across lanes, and those that take a mask or a vector length.

use rustc_hash::{FxHashMap, FxHashSet};

use super::instructions::int_op;
use super::promises::restricts;
use super::{Compiled, Compiler, Lanes, NotModelled, alignment_at, column};
use crate::ir::{Attributes, Flags, Inst, Opcode, Predicate, Value, intrinsic};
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
        let (types, first_op) = (self.scalars(&inst.ty)?, self.code.ops.len());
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
        // Arithmetic has had its flags, but a lane that was only moved has not.
        let mut ops = self.code.ops[first_op..].iter();
        let has_arithmetic = ops.any(|op| matches!(op.action, Action::Float { .. }) && op.flags.contains(flags));
        if has_arithmetic { Ok(Some(lanes)) } else { self.with_float_flags(lanes, &inst.ty, flags).map(Some) }
    }

    fn counting(&mut self, name: &str, arguments: &[Lanes], count: usize, to: Scalar) -> Compiled<Option<Lanes>> {
        Ok(Some(match (name, arguments) {
            ("vscale", []) if to.bits() >= 8 => vec![self.number(self.settings.vscale.into(), to)],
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
                // It is poison if the two are less than a vector apart, and one of the vectors wraps.
                let lanes = self.number(count as i128, ty);
                let span = self.int(IntOp::Mul, size, lanes);
                let (lower, upper) = (self.int(IntOp::UMin, first, second), self.int(IntOp::UMax, first, second));
                let distance = self.int(IntOp::Sub, upper, lower);
                let (is_near, wraps) =
                    (self.compare(Predicate::Ult, distance, span), self.overflows(IntOp::Add, false, upper, span));
                let is_poison = self.int(IntOp::And, is_near, wraps);
                let is_independent = self.poison_if(is_independent, is_poison);
                let below = self.lanes_below(elements, count);
                below.into_iter().map(|lane| self.int(IntOp::Or, is_independent, lane)).collect()
            }
            ("cttz.elts", [mask, zero_is_poison]) if to.bits() >= 16 || mask.len() >> to.bits() == 0 => {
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
        self.masked_below(mask, length)
    }

    fn masked_below(&mut self, mask: &[Slot], length: Slot) -> Lanes {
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
            Addresses::Each(pointers) => return pointers.get(lane).copied().ok_or(NotModelled),
        })
    }

    /// Which operand of a masked or a predicated access has its addresses.
    pub(super) fn masked_address(&self, call: &Inst) -> Option<usize> {
        let name = intrinsic::base_name(self.function.callee(call)?)?;
        let is_masked = name.starts_with("masked.") || name.starts_with("vp.");
        let position = (0..2).find(|&position| is_masked && intrinsic::only_accesses(name, position))?;
        Some(position + 1)
    }

    /// What the call says of its pointers: in an attribute, or before LLVM 22 in the argument after them.
    fn stated_alignment(&self) -> u8 {
        let call = &self.function[self.origin.inst];
        let Some(index) = self.masked_address(call) else { return 0 };
        let name = self.function.callee(call).and_then(intrinsic::base_name).unwrap_or_default();
        let next = call.operands.get(index + 1).filter(|it| name.starts_with("masked.") && it.ty.is_int());
        let as_argument = next.and_then(|it| self.function.constant(it.value)?.as_int());
        let as_attribute = call.argument_attributes(index).filter(|it| it.direct.contains(Attributes::ALIGNED));
        let data = if index == 1 { &call.ty } else { &call.operands[1].ty };
        match (as_argument, as_attribute, name) {
            (Some(0), ..) => self.alignment(data.lane()),
            (Some(bytes), ..) => bytes.max(1).trailing_zeros().min(32) as u8,
            (_, Some(list), _) => list.pointee.align,
            (_, _, "vp.load" | "vp.store") => self.alignment(data),
            _ if name.starts_with("vp.") => self.alignment(data.lane()),
            _ => 0,
        }
    }

    /// A start that is not aligned as the call says is poison, though a lane's own address may not show that.
    fn checked<'s>(&mut self, addresses: Addresses<'s>, ty: Scalar) -> Compiled<Addresses<'s>> {
        let align = self.stated_alignment();
        match addresses {
            _ if !ty.bits().is_multiple_of(8) => Err(NotModelled),
            Addresses::Consecutive(start) if alignment_at(align, ty.bytes() as u64) < align => {
                let is_aligned = self.is_aligned(start, align);
                Ok(Addresses::Consecutive(self.poison_unless(start, is_aligned)))
            }
            _ => Ok(addresses),
        }
    }

    fn lane_alignment(&self, addresses: Addresses, lane: usize, ty: Scalar) -> u8 {
        match addresses {
            Addresses::Consecutive(_) => alignment_at(self.stated_alignment(), (lane * ty.bytes()) as u64),
            Addresses::Strided { .. } | Addresses::Each(_) => self.stated_alignment(),
        }
    }

    fn load_lanes(&mut self, addresses: Addresses, mask: &[Slot], ty: Scalar) -> Compiled<Lanes> {
        let addresses = self.checked(addresses, ty)?;
        self.each_lane(mask.len(), |compiler, lane| {
            let (address, align) =
                (compiler.lane_address(addresses, lane, ty)?, compiler.lane_alignment(addresses, lane, ty));
            Ok(compiler.access(Action::Load, ty, align, &[address, mask[lane]]))
        })
    }

    fn store_lanes(&mut self, addresses: Addresses, mask: &[Slot], values: &[Slot]) -> Compiled<Lanes> {
        let addresses = self.checked(addresses, values[0].ty)?;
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
            ("sdiv" | "udiv" | "srem" | "urem", [left, right, mask]) => {
                self.in_active_lanes(name, Flags::empty(), &[left.clone(), right.clone()], mask, to)
            }
            _ => Err(NotModelled),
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
            // A pivot, unlike a vector length, may lie past the last lane.
            ("merge", [mask, then, otherwise, pivot]) => {
                let active = self.masked_below(mask, pivot[0]);
                Ok(self.blend(&active, then, otherwise))
            }
            ("select", [mask, then, otherwise, length]) => {
                let active = self.active(mask, length[0]);
                let (merged, below) = (self.blend(&active, then, otherwise), self.lanes_below(length[0], count));
                Ok(self.blend(&below, &merged, &poison))
            }
            ("splice", [first, second, offset, mask, first_length, length]) => {
                let Some(offset) = self.bits_of(offset[0]).map(|bits| signed(bits, offset[0].ty.bits())) else {
                    return Err(NotModelled);
                };
                let (least, most) = (if offset < 0 { -offset } else { offset + 1 }, first.len() as i128);
                for (predicate, bound) in [(Predicate::Uge, least), (Predicate::Ule, most)] {
                    let bound = self.number(bound, first_length[0].ty);
                    let fits = self.compare(predicate, first_length[0], bound);
                    self.emit(Action::Require(Trap::VectorLength), Scalar::BOOL, Flags::empty(), &[fits]);
                }
                let spliced = self.spliced(first, second, offset, first_length[0])?;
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
                        self.reduction_of_active(&name["reduce.".len()..], flags, start[0], values, &active)
                    }
                    _ => self.in_active_lanes(name, flags, operands, &active, to),
                }
            }
            _ => Err(NotModelled),
        }
    }

    /// The first `first_length` lanes of `first` and then `second`, from `offset` on, or from that far before `second`.
    fn spliced(&mut self, first: &[Slot], second: &[Slot], offset: i128, first_length: Slot) -> Compiled<Lanes> {
        let in_lane = |lane: usize| {
            self.spend(0)?;
            let mut index = self.number(lane as i128 + offset, first_length.ty);
            if offset < 0 {
                if let Some(&from_second) = usize::try_from(lane as i128 + offset).ok().and_then(|at| second.get(at)) {
                    return Ok(from_second);
                }
                index = self.int(IntOp::Add, first_length, index);
            }
            let (is_first, rest) =
                (self.compare(Predicate::Ult, index, first_length), self.int(IntOp::Sub, index, first_length));
            let (from_first, from_second) = (self.extract(first, index), self.extract(second, rest));
            Ok(self.select(is_first, from_first, from_second))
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
                    if let (true, [dividend, divisor]) = (opcode.is_division(), &mut operands[..]) {
                        let one = compiler.number(1, to);
                        *divisor = compiler.select(active[lane], *divisor, one);
                        // In one bit that is -1, by which the least number overflows.
                        if to.bits() == 1 {
                            let zero = compiler.number(0, to);
                            *dividend = compiler.select(active[lane], *dividend, zero);
                        }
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

    fn reduction_of_active(
        &mut self,
        op: &str,
        flags: Flags,
        start: Slot,
        values: &[Slot],
        active: &[Slot],
    ) -> Compiled<Lanes> {
        let (mut total, mut is_any_active) = (start, self.truth(false));
        for (&set, &value) in active.iter().zip(values) {
            let next = self.combine(op, flags, total, value)?;
            total = self.select(set, next, total);
            is_any_active = self.int(IntOp::Or, is_any_active, set);
        }
        if matches!(op, "fmin" | "fmax") && !flags.contains(Flags::NNAN) {
            let mut operands = self.blend(active, values, &vec![start; values.len()]);
            operands.push(start);
            let in_any_order = self.in_any_order(op, total, &operands)?;
            total = self.select(is_any_active, in_any_order, total);
        }
        // With no lane on, the flags still speak of the start.
        let alone = self.flagged_float(start, flags & (Flags::NNAN | Flags::NINF | Flags::NSZ))?;
        Ok(vec![if alone == start { total } else { self.select(is_any_active, total, alone) }])
    }

    /// A signalling NaN among the `values` of a minimum or a maximum may come last, and may then win over their `total`.
    fn in_any_order(&mut self, op: &str, mut total: Slot, values: &[Slot]) -> Compiled<Slot> {
        const SIGNALLING: u16 = 1;
        for &value in values {
            let signals = self.float(FloatOp::Class(SIGNALLING), Flags::empty(), &[value], Scalar::BOOL)?;
            let again = self.combine(op, Flags::empty(), total, value)?;
            total = self.select(signals, again, total);
        }
        Ok(total)
    }

    fn rearranged(&mut self, name: &str, flags: Flags, arguments: &[Lanes], count: usize) -> Compiled<Lanes> {
        if let Some(op) = name.strip_prefix("reduce.") {
            let mut values = arguments.concat().into_iter();
            let Some(first) = values.next() else { return Err(NotModelled) };
            let total = values.try_fold(first, |total, value| self.combine(op, flags, total, value))?;
            let has_order = matches!(op, "fmin" | "fmax") && !flags.contains(Flags::NNAN);
            return Ok(vec![if has_order { self.in_any_order(op, total, &arguments.concat())? } else { total }]);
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
                // Only the plain form takes its offset as signed.
                let fits = |it: &i128| it.unsigned_abs() <= count as u128 && (*it >= 0 || name == "splice");
                let start = number(self, offset).filter(fits).map(|offset| match name {
                    "splice.right" => count as i128 - offset,
                    _ if offset < 0 => count as i128 + offset,
                    _ => offset,
                });
                window(&[&first[..], &second[..]].concat(), start)
            }
            ("extract", [values, start]) => {
                window(values, number(self, start).and_then(|start| start.checked_mul(self.index_scale(count))))
            }
            ("insert", [values, part, start]) => number(self, start).and_then(|start| {
                let start = usize::try_from(start.checked_mul(self.index_scale(part.len()))?).ok()?;
                let mut values = values.clone();
                values.get_mut(start..start.checked_add(part.len())?)?.copy_from_slice(part);
                Some(values)
            }),
            ("interleave", [first, ..]) => Some((0..first.len()).flat_map(|lane| column(arguments, lane)).collect()),
            ("deinterleave", [values]) => {
                name["deinterleave".len()..].parse().ok().filter(|&factor| (1..=values.len()).contains(&factor)).map(
                    |factor: usize| {
                        (0..factor).flat_map(|member| values.iter().skip(member).step_by(factor)).copied().collect()
                    },
                )
            }
            // Which lanes go into which is left open, so that only their total may be used.
            ("partial.reduce.add" | "partial.reduce.fadd", [totals, values])
                if *self.partial_sums_are_only_added.get_or_init(|| self.only_adds_partial_sums()) =>
            {
                let (mut totals, op) = (totals.clone(), &name["partial.reduce.".len()..]);
                let flags = if matches!(totals[0].ty, Scalar::Float(_)) {
                    flags | Flags::REASSOC | Flags::CONTRACT
                } else {
                    flags
                };
                for (lane, &value) in values.iter().enumerate() {
                    let at = lane % totals.len();
                    totals[at] = self.combine(op, flags, totals[at], value)?;
                }
                Some(totals)
            }
            ("extract.last.active", [values, mask, otherwise]) => {
                let last = mask.iter().zip(values).fold(otherwise[0], |last, (&set, &it)| self.select(set, it, last));
                Some(vec![mask.iter().fold(last, |last, &set| self.with_poison_of(last, set))])
            }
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
        lanes.ok_or(NotModelled)
    }

    /// Whether nothing tells the lanes of a partial reduction apart.
    fn only_adds_partial_sums(&self) -> bool {
        let function = self.function;
        let name = |inst: &Inst| function.callee(inst).and_then(intrinsic::base_name).unwrap_or_default();
        let mut users = FxHashMap::<Value, Vec<_>>::default();
        for id in function.inst_ids() {
            let used = function[id].operands.iter().filter(|it| it.ty.length().is_some());
            used.for_each(|operand| users.entry(operand.value).or_default().push(id));
        }
        let is_partial = |inst: &Inst| name(inst).starts_with("vector.partial.reduce.");
        let mut work: Vec<_> = function.inst_ids().filter(|&id| is_partial(&function[id])).collect();
        let mut seen = FxHashSet::from_iter(work.iter().copied());
        while let Some(sum) = work.pop() {
            if function[sum].call().is_some_and(|it| restricts(&it.attributes))
                || function.attached(&function[sum], "range").is_some()
            {
                return false;
            }
            for &id in users.get(&Value::Inst(sum)).into_iter().flatten() {
                let user = &function[id];
                let adds_floats =
                    matches!(user.opcode, Opcode::FAdd | Opcode::FSub) || name(user) == "vector.reduce.fadd";
                match user.opcode {
                    _ if user.call().is_some_and(|it| it.argument_attributes.iter().any(|it| restricts(&it.1))) => {
                        return false;
                    }
                    _ if adds_floats && !user.flags.contains(Flags::REASSOC) => return false,
                    Opcode::Call
                        if is_partial(user) || matches!(name(user), "vector.reduce.add" | "vector.reduce.fadd") => {}
                    Opcode::Add | Opcode::Sub if !user.flags.is_empty() => return false,
                    Opcode::Select if user.operands[0].ty.length().is_some() => return false,
                    Opcode::Phi | Opcode::Select | Opcode::Add | Opcode::Sub | Opcode::FAdd | Opcode::FSub => {
                        work.extend(seen.insert(id).then_some(id));
                    }
                    _ => return false,
                }
            }
        }
        true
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
