//! Names for a function's values that stay right wherever its instructions are printed.

use compact_str::{CompactString, format_compact};

use crate::ir::{BlockId, Function, Inst, Opcode, Operand, Printer, Type, Value, is_numbered};

/// Numbered values get names, since numbers must rise and code is put between them.
pub(super) struct Speller<'a> {
    pub function: &'a Function,
    printer: Printer<'a>,
    /// No name of the function starts with it.
    pub prefix: String,
    /// The function's header is printed as it is.
    keeps_arguments: bool,
}

impl<'a> Speller<'a> {
    pub fn new(function: &'a Function, keeps_arguments: bool) -> Self {
        let names = || {
            let values = function.insts.iter().map(|it| &it.name).chain(function.parameters.iter().map(|it| &it.name));
            values.chain(function.blocks.iter().map(|it| &it.name))
        };
        let underscores = names()
            .filter_map(|name| name.strip_prefix("vp"))
            .map(|rest| rest.len() - rest.trim_start_matches('_').len() + 1);
        let prefix = format!("vp{}", "_".repeat(underscores.max().unwrap_or(0)));
        Speller { function, printer: Printer::new(function), prefix, keeps_arguments }
    }

    pub fn value(&self, value: Value, ty: &Type) -> CompactString {
        match value {
            Value::Constant(_) | Value::Undefined => self.printer.value(value, ty),
            Value::Argument(_) if self.keeps_arguments => self.printer.value(value, ty),
            _ if is_numbered(self.function.name_of(value)) => {
                format_compact!("%{}.n{}", self.prefix, self.function.name_of(value))
            }
            _ => self.printer.value(value, ty),
        }
    }

    pub fn operand(&self, operand: &Operand) -> CompactString {
        self.value(operand.value, &operand.ty)
    }

    pub fn block(&self, block: BlockId) -> CompactString {
        self.value(Value::Block(block), &Type::Label)
    }

    /// From the opcode on, with the operand at each index spelled by `spell`.
    pub fn operation(&self, inst: &Inst, spell: impl FnMut(usize) -> CompactString) -> String {
        let mut text = String::new();
        _ = self.printer.operation_with(inst, &mut text, spell);
        text
    }

    /// The whole instruction, with its attachments. `operation` is its text from the opcode on.
    pub fn line(&self, value: Value, inst: &Inst, operation: &str) -> String {
        let attachments = self.function.source.slice(inst.attachments);
        if inst.ty == Type::Void {
            format!("{operation}{attachments}")
        } else {
            format!("{} = {operation}{attachments}", self.value(value, &inst.ty))
        }
    }

    pub fn unchanged(&self, value: Value, inst: &Inst) -> String {
        self.line(value, inst, &self.operation(inst, |index| self.operand(&inst.operands[index])))
    }

    /// A phi with the entries that `keep` lets stay, and `more`, each a value and a label.
    pub fn phi(
        &self,
        value: Value,
        phi: &Inst,
        keep: impl Fn(BlockId) -> bool,
        more: impl Iterator<Item = (CompactString, CompactString)>,
    ) -> String {
        let kept = phi
            .incoming()
            .filter(|&(_, from)| keep(from))
            .map(|(operand, from)| (self.operand(operand), self.block(from)));
        let entries: Vec<_> = kept.chain(more).map(|(value, from)| format!("[ {value}, {from} ]")).collect();
        self.line(value, phi, &format!("{}{} {} {}", Opcode::Phi, phi.flags, phi.ty, entries.join(", ")))
    }
}
