//! Small random edits to any function: to its loops, if it has some. They need not keep its meaning, only its validity.

use fastrand::Rng;
use rustc_hash::FxHashSet;

use crate::diagnostic::Span;
use crate::ir::{
    BlockId, Builder, Class, Constant, Detail, Flags, Function, InstId, Loops, Module, Opcode, Operand, Predicate,
    Type, Value, intrinsic,
};

const INT_ARITHMETIC: &[Opcode] = {
    use Opcode::*;
    &[Add, Sub, Add, Sub, Mul, And, Or, Xor]
};
const FLOAT_ARITHMETIC: &[Opcode] = &[Opcode::FAdd, Opcode::FSub, Opcode::FMul, Opcode::FDiv];
const EXTENSIONS: &[Opcode] = &[Opcode::ZExt, Opcode::SExt];
/// Opcodes that may stand for each other.
const ALIKE: &[&[Opcode]] = {
    use Opcode::*;
    &[INT_ARITHMETIC, &[Shl, LShr, AShr, UDiv, SDiv, URem, SRem], FLOAT_ARITHMETIC, EXTENSIONS, &[UiToFp, SiToFp]]
};
const INT_PREDICATES: &[Predicate] = {
    use Predicate::*;
    &[Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge]
};
const FLOAT_PREDICATES: &[Predicate] = {
    use Predicate::*;
    &[Oeq, Une, Olt, Ole, Ogt, Oge, Ult, Ule, Ugt, Uge, Uno]
};
const ALIKE_INTRINSICS: &[&[&str]] = &[
    &["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat"],
    &["minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"],
];

/// Makes one edit. A method that gives `None` has found nothing to do, and may leave `edited` half changed.
struct Editor<'a> {
    module: &'a mut Module,
    /// As it was before the edit. Choices are made from it.
    function: &'a Function,
    edited: Function,
    loops: Loops,
    rng: &'a mut Rng,
}

/// `ir` after one to three edits. It defines one valid function.
pub(super) fn varied(ir: &str, rng: &mut Rng) -> String {
    const MOST_ATTEMPTS: usize = 12;
    let Ok(mut module) = ir.parse::<Module>() else { return ir.into() };
    let mut wanted = rng.u8(1..=3);
    for _ in 0..MOST_ATTEMPTS {
        if let Some(edited) = edited(&module, rng) {
            (module, wanted) = (edited, wanted - 1);
        }
        if wanted == 0 {
            break;
        }
    }
    module.to_string()
}

/// `None` if the edit that was chosen cannot be made, or leaves the function invalid.
fn edited(original: &Module, rng: &mut Rng) -> Option<Module> {
    let (function, mut module) = (original.functions().next()?, original.clone());
    let loops = Loops::new(function);
    let mut editor = Editor { module: &mut module, function, edited: function.clone(), loops, rng };
    editor.any()?;
    let mut edited = editor.edited;
    edited.make_names_unique(function.insts.len(), function.blocks.len());
    if !module.check(&edited).is_valid() {
        return None;
    }
    module.replace_function(edited);
    Some(module)
}

fn is_number(ty: &Type) -> bool {
    matches!(ty.lane(), Type::Int(..=64) | Type::Float(_))
}

impl<'a> Editor<'a> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        self.rng.choice(choices).cloned()
    }

    fn before(&mut self, id: InstId) -> Builder<'_> {
        let block = self.edited[id].block;
        let mut builder = Builder::new(&mut self.edited, "new".into(), block);
        builder.move_before(id);
        builder
    }

    fn operand_of(&mut self, constant: Constant, ty: &Type) -> Operand {
        Operand::new(self.edited.add_constant(constant), ty.clone())
    }

    fn is_in_loop(&self, block: BlockId) -> bool {
        self.loops.cycles.innermost(block.0).is_some()
    }

    /// What decides when a loop goes round again. Most edits there make a loop that is not vectorized, or never ends.
    fn loop_control(&self) -> FxHashSet<InstId> {
        let latches = self.loops.cycles.ids().flat_map(|cycle| self.loops.entries_and_latches(cycle).1);
        self.function.with_sources(latches.filter_map(|latch| self.function.terminator(BlockId(latch))))
    }

    fn any(&mut self) -> Option<()> {
        let function = self.function;
        let spared = if self.rng.u8(..8) == 0 { FxHashSet::default() } else { self.loop_control() };
        // What stands around a loop is only for other passes than the loop vectorizer.
        let is_all_open = self.loops.cycles.ids().is_empty() || self.rng.u8(..6) == 0;
        let is_open = |&id: &InstId| {
            (is_all_open || self.is_in_loop(function[id].block))
                && !spared.contains(&id)
                && function[id].opcode != Opcode::DebugRecord
        };
        let open: Vec<_> = function.inst_ids().filter(is_open).collect();
        let accesses: Vec<_> = open.iter().copied().filter(|&id| function[id].access().is_some()).collect();
        let (id, access) = (self.pick(&open)?, self.pick(&accesses));
        match self.rng.u8(..16) {
            0..=2 => self.other_operand(id),
            3..=5 => self.other_operation(id),
            6 => self.swapped_operands(id),
            7..=9 => self.operation_between(id),
            10 => self.other_flags(id),
            11 => self.used_outside(id),
            12 | 13 => self.neighbour(access?),
            14 => self.guarded(access?),
            _ => self.moved(access?),
        }
    }

    /// The values that can be used just before `id`.
    fn available(&self, id: InstId) -> Vec<Value> {
        let (function, block) = (self.function, self.function[id].block);
        let above = function.order.iter().filter(|&&it| it != block && self.loops.dominators.dominates(it.0, block.0));
        let insts =
            above.flat_map(|&it| &function[it].insts).chain(function[block].insts.iter().take_while(|&&it| it != id));
        (0..function.parameters.len() as u32).map(Value::Argument).chain(insts.map(|&it| Value::Inst(it))).collect()
    }

    /// Later values are preferred: in a long function, most are far from the loop.
    fn value_before(&mut self, id: InstId, ty: &Type) -> Option<Operand> {
        let mut fitting = self.available(id);
        fitting.retain(|&value| self.function.type_of(value) == ty);
        let value = self.pick(&fitting[fitting.len().saturating_sub(12)..])?;
        Some(Operand::new(value, ty.clone()))
    }

    fn constant(&mut self, ty: &Type, near: i128) -> Option<Operand> {
        let constant = match *ty {
            Type::Int(1) => Constant::number(self.rng.bool().into(), ty),
            Type::Int(bits @ ..=64) => {
                let half = 1i128 << (bits - 1);
                let choices = [0, 1, 2, 3, 4, 8, -1, 127, 255, half, half - 1, near + 1, near - 1, 2 * near, -near];
                Constant::number(self.pick(&choices)?, ty)
            }
            Type::Float(kind) if kind.bits() <= 64 => {
                Constant::Float(self.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, f64::INFINITY])?.to_bits())
            }
            _ => return None,
        };
        Some(self.operand_of(constant, ty))
    }

    fn value_or_constant(&mut self, id: InstId, ty: &Type) -> Option<Operand> {
        if self.rng.u8(..3) == 0 { self.constant(ty, 16) } else { self.value_before(id, ty) }
    }

    /// The index of an operand that is a value, and the instruction before which it is read.
    fn some_use(&mut self, id: InstId) -> Option<(usize, InstId)> {
        let inst = &self.function[id];
        let first = usize::from(inst.opcode.is_call());
        let is_value = |&index: &usize| is_number(&inst.operands[index].ty) || inst.operands[index].ty.is_ptr();
        // The other constants of these must be what they are: cases, masks, field numbers, and an intrinsic's switches.
        let is_fixed = |index: usize| {
            let operand = &inst.operands[index];
            matches!(operand.value, Value::Constant(_))
                && (matches!(inst.opcode, Opcode::Switch | Opcode::ShuffleVector)
                    || (inst.opcode == Opcode::GetElementPtr && index > 1)
                    || inst.opcode.is_call())
        };
        let index =
            self.pick(&(first..inst.operands.len()).filter(is_value).filter(|&it| !is_fixed(it)).collect::<Vec<_>>())?;
        let reader = if inst.opcode == Opcode::Phi { self.function.terminator(inst.use_block(index))? } else { id };
        Some((index, reader))
    }

    fn other_operand(&mut self, id: InstId) -> Option<()> {
        let (index, reader) = self.some_use(id)?;
        let operand = &self.function[id].operands[index];
        let new = match self.function.constant(operand.value) {
            Some(&Constant::Int(old)) if self.rng.u8(..4) > 0 => self.constant(&operand.ty, old),
            _ => self.value_or_constant(reader, &operand.ty),
        };
        self.edited[id].operands[index].value = new?.value;
        Some(())
    }

    /// The instruction loses its text, which has its old operation.
    fn set_operation(&mut self, id: InstId, opcode: Opcode, flags: Flags) {
        let inst = &mut self.edited[id];
        (inst.opcode, inst.flags, inst.text) = (opcode, flags, Span::default());
    }

    fn other_operation(&mut self, id: InstId) -> Option<()> {
        let inst = &self.function[id];
        if let Some(callee) = self.function.callee(inst) {
            let old = intrinsic::lanewise(callee)?;
            let new = callee.replacen(old, self.pick(ALIKE_INTRINSICS.iter().find(|row| row.contains(&old))?)?, 1);
            // LLVM declares an intrinsic where it is first called.
            self.edited[id].operands[0].value = self.edited.add_constant(Constant::Global(new.into()));
            return Some(());
        }
        let mut opcode = inst.opcode;
        match opcode {
            Opcode::ICmp => self.edited[id].detail = Detail::Predicate(self.pick(INT_PREDICATES)?),
            Opcode::FCmp => self.edited[id].detail = Detail::Predicate(self.pick(FLOAT_PREDICATES)?),
            _ => opcode = self.pick(ALIKE.iter().find(|row| row.contains(&opcode))?)?,
        }
        let keeps_flags = opcode == Opcode::FCmp || opcode.class() == Class::FloatBinary;
        self.set_operation(id, opcode, if keeps_flags { inst.flags } else { Flags::empty() });
        Some(())
    }

    fn other_flags(&mut self, id: InstId) -> Option<()> {
        let (opcode, none) = (self.function[id].opcode, Flags::empty());
        let choices: &[Flags] = match opcode {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl | Opcode::Trunc => {
                &[none, Flags::NSW, Flags::NUW, Flags::NUW | Flags::NSW]
            }
            Opcode::LShr | Opcode::AShr | Opcode::UDiv | Opcode::SDiv => &[none, Flags::EXACT],
            Opcode::Or => &[none, Flags::DISJOINT],
            Opcode::ZExt => &[none, Flags::NNEG],
            Opcode::FAdd | Opcode::FSub | Opcode::FMul => {
                &[none, Flags::FAST, Flags::REASSOC, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::REASSOC | Flags::NSZ]
            }
            _ => return None,
        };
        let flags = self.pick(choices)?;
        self.set_operation(id, opcode, flags);
        Some(())
    }

    fn swapped_operands(&mut self, id: InstId) -> Option<()> {
        let inst = &mut self.edited[id];
        let [.., a, b] = &mut inst.operands[usize::from(inst.opcode.is_call())..] else { return None };
        // What stands in metadata is no use of a value.
        if a.ty != b.ty
            || a.ty == Type::Metadata
            || matches!(inst.opcode, Opcode::GetElementPtr | Opcode::ShuffleVector)
        {
            return None;
        }
        std::mem::swap(&mut a.value, &mut b.value);
        Some(())
    }

    /// A new truth value, computed before `id`.
    fn condition(&mut self, id: InstId) -> Option<Operand> {
        if let Some(known) = self.value_before(id, &Type::BOOL).filter(|_| self.rng.bool()) {
            let negates = self.constant(&Type::BOOL, 0)?;
            return Some(self.before(id).binary(Opcode::Xor, Flags::empty(), known, negates));
        }
        let mut numbers = self.available(id);
        numbers.retain(|&value| matches!(self.function.type_of(value), Type::Int(2..=64)));
        let value = self.pick(&numbers[numbers.len().saturating_sub(8)..])?;
        let (ty, predicate) = (self.function.type_of(value), self.pick(INT_PREDICATES)?);
        let other = self.value_or_constant(id, ty)?;
        Some(self.before(id).compare(predicate, Flags::empty(), Operand::new(value, ty.clone()), other))
    }

    /// Passes an operand through a select, a narrower type, or an operation.
    fn operation_between(&mut self, id: InstId) -> Option<()> {
        let (index, reader) = self.some_use(id)?;
        let (operand, none) = (&self.function[id].operands[index], Flags::empty());
        let (old, ty) = (Operand::new(operand.value, operand.ty.clone()), &operand.ty);
        let other = self.value_or_constant(reader, ty)?;
        let (a, b) = if self.rng.u8(..3) == 0 { (other, old.clone()) } else { (old.clone(), other) };
        let new = match (self.rng.u8(..6), ty) {
            (0, &Type::Int(bits @ 16..)) => {
                let (narrow, extension) = (self.pick(&[8, bits / 2])?, self.pick(EXTENSIONS)?);
                let mut builder = self.before(reader);
                let low = builder.cast(Opcode::Trunc, none, old, Type::Int(narrow));
                builder.cast(extension, none, low, ty.clone())
            }
            (2.., Type::Int(_)) => {
                let opcode = self.pick(INT_ARITHMETIC)?;
                self.before(reader).binary(opcode, none, a, b)
            }
            (2.., Type::Float(_)) => {
                let opcode = self.pick(FLOAT_ARITHMETIC)?;
                self.before(reader).binary(opcode, Flags::REASSOC, a, b)
            }
            _ => {
                let condition = self.condition(reader)?;
                self.before(reader).select(none, condition, a, b)
            }
        };
        self.edited[id].operands[index].value = new.value;
        Some(())
    }

    /// Stores the value to a global of its own, after its loop if it is in one.
    fn used_outside(&mut self, id: InstId) -> Option<()> {
        let inst = &self.function[id];
        let mut exits = self.loops.cycles.innermost(inst.block.0).map_or(vec![inst.block], |it| self.loops.exits(it));
        exits.retain(|exit| is_number(&inst.ty) && self.loops.dominators.dominates(inst.block.0, exit.0));
        let end = self.function.terminator(self.pick(&exits)?)?;
        let (global, align) =
            (self.module.add_variable("last", inst.ty.clone()), self.module.layout.alignment(&inst.ty));
        let address = self.operand_of(global, &Type::Ptr(0));
        self.before(end).store(Operand::new(Value::Inst(id), inst.ty.clone()), address, align.unwrap_or(1));
        Some(())
    }

    /// Another access at or near the same address: a store, or a load that is added to what is stored.
    fn neighbour(&mut self, id: InstId) -> Option<()> {
        let (inst, none) = (&self.function[id], Flags::empty());
        let (address, ty) = inst.access().filter(|(_, ty)| is_number(ty))?;
        let (offset, later) = (self.pick(&[0, 0, 1, 1, -1, 2, -2, 3, 4, 8])?, self.later_than(id)?);
        let (base, offset) = (address.clone(), self.operand_of(Constant::Int(offset), &Type::I64));
        if inst.opcode == Opcode::Store && self.rng.bool() {
            let (add, mut builder) = (if ty.lane().is_int() { Opcode::Add } else { Opcode::FAdd }, self.before(id));
            let near = builder.element_pointer(none, ty.clone(), base, offset);
            let loaded = builder.load(ty.clone(), near, 1);
            let sum = builder.binary(add, none, loaded, inst.operands[0].clone());
            self.edited[id].operands[0].value = sum.value;
            return Some(());
        }
        let place = self.pick(&[id, later])?;
        let (value, mut builder) = (self.value_or_constant(place, ty)?, self.before(place));
        let near = builder.element_pointer(none, ty.clone(), base, offset);
        builder.store(value, near, 1);
        Some(())
    }

    /// An instruction further on in the block of `id`.
    fn later_than(&mut self, id: InstId) -> Option<InstId> {
        let insts = &self.function[self.function[id].block].insts;
        let later: Vec<_> = insts.iter().copied().skip_while(|&it| it != id).skip(1).collect();
        self.pick(&later)
    }

    /// Puts an access further down its block, or takes a store out.
    fn moved(&mut self, id: InstId) -> Option<()> {
        let inst = &self.function[id];
        let stays = inst.opcode == Opcode::Load || self.rng.u8(..4) > 0;
        let next = if stays { Some(self.later_than(id)?) } else { None };
        let insts = &mut self.edited[inst.block].insts;
        insts.retain(|&other| other != id);
        if let Some(position) = insts.iter().position(|&other| Some(other) == next) {
            insts.insert(position, id);
        }
        Some(())
    }

    /// Moves `first`, and what follows it in its block, to the end of `to`.
    fn move_rest(&mut self, first: InstId, to: BlockId) -> Option<()> {
        let from = self.edited[first].block;
        let position = self.edited[from].insts.iter().position(|&id| id == first)?;
        for id in self.edited[from].insts.split_off(position) {
            self.edited[id].block = to;
            self.edited[to].insts.push(id);
        }
        Some(())
    }

    /// Makes an access conditional. A load gives another value where it is skipped.
    fn guarded(&mut self, id: InstId) -> Option<()> {
        let (inst, condition) = (&self.function[id], self.condition(id)?);
        let (block, next) = (inst.block, *self.function[inst.block].insts.iter().skip_while(|&&it| it != id).nth(1)?);
        let otherwise = if inst.opcode == Opcode::Load { Some(self.value_or_constant(id, &inst.ty)?) } else { None };
        let mut builder = self.before(id);
        let (then, join) = (builder.new_block(), builder.new_block());
        let position = self.edited.order.iter().position(|&it| it == block)?;
        self.edited.order[position + 1..].rotate_right(2);
        self.move_rest(next, join)?;
        self.move_rest(id, then)?;

        let mut builder = Builder::new(&mut self.edited, "new".into(), block);
        builder.branch(condition, then, join);
        builder.switch_to(then);
        builder.jump(join);
        builder.switch_to(join);
        let mut joined = Value::Inst(id);
        if let Some(otherwise) = otherwise {
            let phi = builder.phi(inst.ty.clone());
            builder.add_incoming(phi, Value::Inst(id), then);
            builder.add_incoming(phi, otherwise.value, block);
            joined = Value::Inst(phi);
        }
        for user in &mut self.edited.insts[..self.function.insts.len()] {
            for operand in &mut user.operands {
                if operand.value == Value::Inst(id) {
                    operand.value = joined;
                } else if user.opcode == Opcode::Phi && operand.value == Value::Block(block) {
                    operand.value = Value::Block(join);
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hunt::draw::Feed;

    #[test]
    fn varied_functions_read_back_as_valid() {
        let mut changed = 0;
        for seed in 0..300 {
            let feed = [Feed::Loops, Feed::Lanes, Feed::Vectors][seed as usize % 3];
            let original = feed.draw(&mut Rng::with_seed(seed)).0.parse::<Module>().unwrap().to_string();
            let text = varied(&original, &mut Rng::with_seed(seed));
            let module: Module = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
            assert!(module.functions().all(|function| module.check(function).is_valid()), "{text}");
            changed += usize::from(text != original);
        }
        assert!(changed > 250, "only {changed} functions were changed");
    }
}
