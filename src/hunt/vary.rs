//! Small random edits to the loops of any function. They need not keep its meaning, only its validity.
//!
//! An instruction keeps its text, so an edit replaces spans of that text, and the module is then read and checked again.

use fastrand::Rng;
use rustc_hash::FxHashSet;

use crate::diagnostic::Span;
use crate::ir::{
    BlockId, Class, Constant, Function, Inst, InstId, Loops, Module, Opcode, Printer, Type, Value, intrinsic,
};

/// Words that may stand for each other.
const ALIKE: &[&[&str]] = &[
    &["add", "sub", "add", "sub", "mul", "and", "or", "xor"],
    &["shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem"],
    &["fadd", "fsub", "fmul", "fdiv"],
    &["zext", "sext"],
    &["uitofp", "sitofp"],
];
const INT_PREDICATES: &[&str] = &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
const FLOAT_PREDICATES: &[&str] = &["oeq", "une", "olt", "ole", "ogt", "oge", "ult", "ule", "ugt", "uge", "uno"];
const ALIKE_INTRINSICS: &[&[&str]] = &[
    &["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat"],
    &["minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"],
];

/// Each span with its new text. An empty span inserts.
type Edit = Vec<(Span, String)>;

struct Editor<'a> {
    module: &'a Module,
    function: &'a Function,
    loops: Loops,
    rng: &'a mut Rng,
    /// For what the edit defines. No name in the function starts with it.
    name: String,
}

/// `ir` after one to three edits. It defines one valid function.
pub(super) fn varied(ir: &str, rng: &mut Rng) -> String {
    const MOST_ATTEMPTS: usize = 12;
    let Ok(mut module) = ir.parse::<Module>() else { return ir.into() };
    let mut wanted = rng.u8(1..=3);
    for _ in 0..MOST_ATTEMPTS {
        let edited = edited(&module, rng).and_then(|text| text.parse::<Module>().ok());
        if let Some(edited) = edited.filter(|it| it.functions().all(|function| it.check(function).is_valid())) {
            (module, wanted) = (edited, wanted - 1);
        }
        if wanted == 0 {
            break;
        }
    }
    module.to_string()
}

fn edited(module: &Module, rng: &mut Rng) -> Option<String> {
    let (function, text) = (module.functions().next()?, &module.source.text);
    let name = (0..).map(|number| format!("new{number}.")).find(|name| !text.contains(name))?;
    let mut editor = Editor { module, function, loops: Loops::new(function), rng, name };
    let mut edit = editor.any()?;
    edit.sort_by_key(|(span, _)| (span.start, span.end));
    let (mut result, mut done) = (String::new(), 0);
    for (span, new) in edit {
        result.extend([text.get(done..span.start as usize)?, &new]);
        done = span.end as usize;
    }
    Some(result + &text[done..])
}

fn before(inst: &Inst) -> Span {
    Span { start: inst.at.start, end: inst.at.start }
}

fn whole(inst: &Inst) -> Span {
    Span { start: inst.at.start, end: inst.text.end.max(inst.attachments.end) }
}

fn is_number(ty: &Type) -> bool {
    matches!(ty, Type::Int(..=64) | Type::Float(_))
}

impl<'a> Editor<'a> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        self.rng.choice(choices).cloned()
    }

    fn spelled(&self, value: Value, ty: &Type) -> String {
        Printer::new(self.function).value(value, ty).into()
    }

    fn is_in_loop(&self, block: BlockId) -> bool {
        self.loops.cycles.innermost(block.0).is_some()
    }

    /// What decides when a loop goes round again. Most edits there make a loop that is not vectorized, or never ends.
    fn loop_control(&self) -> FxHashSet<InstId> {
        let latches = self.loops.cycles.ids().flat_map(|cycle| self.loops.entries_and_latches(cycle).1);
        self.function.with_sources(latches.filter_map(|latch| self.function.terminator(BlockId(latch))))
    }

    fn any(&mut self) -> Option<Edit> {
        let function = self.function;
        let spared = if self.rng.u8(..8) == 0 { FxHashSet::default() } else { self.loop_control() };
        let is_open = |&id: &InstId| {
            self.is_in_loop(function[id].block) && !spared.contains(&id) && function[id].opcode != Opcode::DebugRecord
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
            11 => self.used_after_loop(id),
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
    fn value_before(&mut self, id: InstId, ty: &Type) -> Option<String> {
        let mut fitting = self.available(id);
        fitting.retain(|&value| self.function.type_of(value) == ty);
        let value = self.pick(&fitting[fitting.len().saturating_sub(12)..])?;
        Some(self.spelled(value, ty))
    }

    fn constant(&mut self, ty: &Type, near: i128) -> Option<String> {
        match *ty {
            Type::Int(1) => Some(self.rng.bool().to_string()),
            Type::Int(bits @ ..=64) => {
                let half = 1i128 << (bits - 1);
                let choices = [0, 1, 2, 3, 4, 8, -1, 127, 255, half, half - 1, near + 1, near - 1, 2 * near, -near];
                Some(crate::ir::sign_extend(self.pick(&choices)?, bits).to_string())
            }
            Type::Float(_) => self.pick(&["0.0", "-0.0", "1.0", "-1.0", "2.0", "0x7FF0000000000000"]).map(String::from),
            _ => None,
        }
    }

    fn value_or_constant(&mut self, id: InstId, ty: &Type) -> Option<String> {
        if self.rng.u8(..3) == 0 { self.constant(ty, 16) } else { self.value_before(id, ty) }
    }

    /// An operand that is a value, and the instruction before which it is read.
    fn some_use(&mut self, id: InstId) -> Option<(&'a crate::ir::Operand, InstId)> {
        let inst = &self.function[id];
        let first = usize::from(inst.opcode.is_call());
        let is_value = |&index: &usize| is_number(&inst.operands[index].ty) || inst.operands[index].ty.is_ptr();
        // The other constants of these must be what they are: cases, field numbers, and an intrinsic's switches.
        let is_fixed = |index: usize| {
            let operand = &inst.operands[index];
            matches!(operand.value, Value::Constant(_))
                && (inst.opcode == Opcode::Switch
                    || (inst.opcode == Opcode::GetElementPtr && index > 1)
                    || inst.opcode.is_call())
        };
        let index =
            self.pick(&(first..inst.operands.len()).filter(is_value).filter(|&it| !is_fixed(it)).collect::<Vec<_>>())?;
        let reader = if inst.opcode == Opcode::Phi { self.function.terminator(inst.use_block(index))? } else { id };
        Some((&inst.operands[index], reader))
    }

    fn other_operand(&mut self, id: InstId) -> Option<Edit> {
        let (operand, reader) = self.some_use(id)?;
        let new = match self.function.constant(operand.value) {
            Some(&Constant::Int(old)) if self.rng.u8(..4) > 0 => self.constant(&operand.ty, old),
            _ => self.value_or_constant(reader, &operand.ty),
        };
        Some(vec![(operand.span, new?)])
    }

    /// The opcode, its flags and a predicate: all that stands before the first type.
    fn head(&self, inst: &Inst) -> Option<Span> {
        let text = self.module.source.slice(inst.text);
        let length = text.find(&format!(" {}", inst.operands.first()?.ty))?;
        Some(Span { start: inst.text.start, end: inst.text.start + length as u32 })
    }

    fn other_operation(&mut self, id: InstId) -> Option<Edit> {
        let inst = &self.function[id];
        if let Some(callee) = self.function.callee(inst) {
            let old = intrinsic::lanewise(callee)?;
            let new = callee.replacen(old, self.pick(ALIKE_INTRINSICS.iter().find(|row| row.contains(&old))?)?, 1);
            // LLVM declares an intrinsic where it is first called.
            return Some(vec![(inst.operands[0].span, format!("@{new}"))]);
        }
        let new = match inst.opcode {
            Opcode::ICmp => format!("icmp {}", self.pick(INT_PREDICATES)?),
            Opcode::FCmp => format!("fcmp{} {}", inst.flags, self.pick(FLOAT_PREDICATES)?),
            opcode => {
                let new = self.pick(ALIKE.iter().find(|row| row.contains(&opcode.spelling()))?)?;
                if opcode.class() == Class::FloatBinary { format!("{new}{}", inst.flags) } else { new.into() }
            }
        };
        Some(vec![(self.head(inst)?, new)])
    }

    fn other_flags(&mut self, id: InstId) -> Option<Edit> {
        let inst = &self.function[id];
        let choices: &[&str] = match inst.opcode {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl | Opcode::Trunc => &["", " nsw", " nuw", " nuw nsw"],
            Opcode::LShr | Opcode::AShr | Opcode::UDiv | Opcode::SDiv => &["", " exact"],
            Opcode::Or => &["", " disjoint"],
            Opcode::ZExt => &["", " nneg"],
            Opcode::FAdd | Opcode::FSub | Opcode::FMul => {
                &["", " fast", " reassoc", " nnan", " ninf", " nsz", " reassoc nsz"]
            }
            _ => return None,
        };
        Some(vec![(self.head(inst)?, format!("{}{}", inst.opcode, self.pick(choices)?))])
    }

    fn swapped_operands(&mut self, id: InstId) -> Option<Edit> {
        let inst = &self.function[id];
        let [.., a, b] = &inst.operands[usize::from(inst.opcode.is_call())..] else { return None };
        let text = |span| self.module.source.slice(span).to_owned();
        (a.ty == b.ty && inst.opcode != Opcode::GetElementPtr)
            .then(|| vec![(a.span, text(b.span)), (b.span, text(a.span))])
    }

    /// Lines that define `%{name}is` before `id`.
    fn condition(&mut self, id: InstId) -> Option<String> {
        let name = self.name.clone();
        if let Some(known) = self.value_before(id, &Type::Int(1)).filter(|_| self.rng.bool()) {
            return Some(format!("%{name}is = xor i1 {known}, {}\n  ", self.rng.bool()));
        }
        let mut numbers = self.available(id);
        numbers.retain(|&value| matches!(self.function.type_of(value), Type::Int(2..=64)));
        let value = self.pick(&numbers[numbers.len().saturating_sub(8)..])?;
        let (ty, predicate) = (self.function.type_of(value), self.pick(INT_PREDICATES)?);
        let other = self.value_or_constant(id, ty)?;
        Some(format!("%{name}is = icmp {predicate} {ty} {}, {other}\n  ", self.spelled(value, ty)))
    }

    /// Passes an operand through a select, a narrower type, or an operation.
    fn operation_between(&mut self, id: InstId) -> Option<Edit> {
        let (operand, reader) = self.some_use(id)?;
        let (name, ty, old) = (self.name.clone(), &operand.ty, self.spelled(operand.value, &operand.ty));
        let other = self.value_or_constant(reader, ty)?;
        let (a, b) = if self.rng.u8(..3) == 0 { (&other, &old) } else { (&old, &other) };
        let lines = match (self.rng.u8(..6), ty) {
            (0, &Type::Int(bits @ 16..)) => {
                let (narrow, cast) = (self.pick(&[8, bits / 2])?, self.pick(&["zext", "sext"])?);
                format!("%{name}low = trunc {ty} {old} to i{narrow}\n  %{name}v = {cast} i{narrow} %{name}low to {ty}")
            }
            (2.., Type::Int(_)) => format!("%{name}v = {} {ty} {a}, {b}", self.pick(ALIKE[0])?),
            (2.., Type::Float(_)) => format!("%{name}v = {} reassoc {ty} {a}, {b}", self.pick(ALIKE[2])?),
            _ => format!("{}%{name}v = select i1 %{name}is, {ty} {a}, {ty} {b}", self.condition(reader)?),
        };
        Some(vec![(before(&self.function[reader]), lines + "\n  "), (operand.span, format!("%{name}v"))])
    }

    /// Stores the value, after its loop, to a global of its own.
    fn used_after_loop(&mut self, id: InstId) -> Option<Edit> {
        let (inst, name) = (&self.function[id], self.name.clone());
        let mut exits = self.loops.exits(self.loops.cycles.innermost(inst.block.0)?);
        exits.retain(|exit| is_number(&inst.ty) && self.loops.dominators.dominates(inst.block.0, exit.0));
        let end = self.function.terminator(self.pick(&exits)?)?;
        let last = self.module.source.text.len();
        Some(vec![
            (
                before(&self.function[end]),
                format!("store {} {}, ptr @{name}last\n  ", inst.ty, self.spelled(Value::Inst(id), &inst.ty)),
            ),
            (Span::new(last, last), format!("\n@{name}last = global {} zeroinitializer\n", inst.ty)),
        ])
    }

    /// Another access at or near the same address: a store, or a load that is added to what is stored.
    fn neighbour(&mut self, id: InstId) -> Option<Edit> {
        let (inst, name) = (&self.function[id], self.name.clone());
        let (address, ty) = inst.access().filter(|(_, ty)| is_number(ty))?;
        let (offset, base) = (self.pick(&[0, 0, 1, 1, -1, 2, -2, 3, 4, 8])?, self.spelled(address.value, &address.ty));
        let (pointer, later) = (format!("{} %{name}at, align 1\n  ", address.ty), self.later_than(id)?);
        let mut lines = format!("%{name}at = getelementptr {ty}, {} {base}, i64 {offset}\n  ", address.ty);
        if inst.opcode == Opcode::Store && self.rng.bool() {
            let (stored, add) = (&inst.operands[0], if ty.is_int() { "add" } else { "fadd" });
            lines += &format!(
                "%{name}x = load {ty}, {pointer}%{name}v = {add} {ty} %{name}x, {}\n  ",
                self.spelled(stored.value, ty)
            );
            return Some(vec![(before(inst), lines), (stored.span, format!("%{name}v"))]);
        }
        let place = self.pick(&[id, later])?;
        lines += &format!("store {ty} {}, {pointer}", self.value_or_constant(place, ty)?);
        Some(vec![(before(&self.function[place]), lines)])
    }

    /// An instruction further on in the block of `id`.
    fn later_than(&mut self, id: InstId) -> Option<InstId> {
        let insts = &self.function[self.function[id].block].insts;
        let later: Vec<_> = insts.iter().copied().skip_while(|&it| it != id).skip(1).collect();
        self.pick(&later)
    }

    /// Puts an access further down its block, or takes a store out.
    fn moved(&mut self, id: InstId) -> Option<Edit> {
        let inst = &self.function[id];
        let mut edit = vec![(whole(inst), String::new())];
        if inst.opcode == Opcode::Load || self.rng.u8(..4) > 0 {
            let line = format!("{}\n  ", self.module.source.slice(whole(inst)));
            edit.push((before(&self.function[self.later_than(id)?]), line));
        }
        Some(edit)
    }

    /// Makes an access conditional. A load gives another value where it is skipped.
    fn guarded(&mut self, id: InstId) -> Option<Edit> {
        let (function, name) = (self.function, self.name.clone());
        let (inst, condition) = (&function[id], self.condition(id)?);
        let (access, here) =
            (self.module.source.slice(inst.text), self.spelled(Value::Block(inst.block), &Type::Label));
        let (mut result, mut phi) = (String::new(), String::new());
        if inst.opcode == Opcode::Load {
            let (own, other) = (self.spelled(Value::Inst(id), &inst.ty), self.value_or_constant(id, &inst.ty)?);
            result = format!("%{name}x = ");
            phi = format!("  {own} = phi {} [ %{name}x, %{name}then ], [ {other}, {here} ]", inst.ty);
        }
        let lines = format!(
            "{condition}br i1 %{name}is, label %{name}then, label %{name}join\n\
             {name}then:\n  {result}{access}\n  br label %{name}join\n{name}join:\n{phi}"
        );
        let phis = function.inst_ids().map(|it| &function[it]).filter(|it| it.opcode == Opcode::Phi);
        let labels = phis.flat_map(|phi| &phi.operands).filter(|operand| operand.block() == Some(inst.block));
        Some(labels.map(|label| (label.span, format!("%{name}join"))).chain([(whole(inst), lines)]).collect())
    }
}
