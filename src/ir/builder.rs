//! Appends typed instructions to a function. Each method works out its result's type as the reader does.
//!
//! Nothing is checked here: [`Module::check`](super::Module::check) tells whether the operands fit.

use compact_str::{CompactString, format_compact};

use super::function::{Call, Parameter};
#[cfg(feature = "cli")]
use super::module::Global;
use super::{
    BlockId, Constant, Detail, Flags, Function, Inst, InstId, Item, Module, Opcode, Operand, Predicate, Type, Value,
};
use crate::diagnostic::Span;

pub(crate) struct Builder<'f> {
    function: &'f mut Function,
    /// New names start with it. [`Function::make_names_unique`] settles any clash.
    stem: CompactString,
    first_inst: usize,
    first_block: BlockId,
    block: BlockId,
    /// Instructions go before this one, or else at the end of `block`, before its terminator if it has one.
    next: Option<InstId>,
    /// The `!dbg` attachment that new instructions get.
    location: Span,
}

impl<'f> Builder<'f> {
    /// Starts at the end of `block`.
    pub fn new(function: &'f mut Function, stem: CompactString, block: BlockId) -> Self {
        let (first_inst, first_block) = (function.insts.len(), BlockId(function.blocks.len() as u32));
        Builder { function, stem, first_inst, first_block, block, next: None, location: Span::default() }
    }

    /// Starts in a new block, which nothing leads to yet.
    pub fn in_new_block(function: &'f mut Function, stem: CompactString) -> Self {
        let entry = function.entry();
        let mut builder = Builder::new(function, stem, entry);
        builder.block = builder.new_block();
        builder
    }

    pub fn function(&self) -> &Function {
        self.function
    }

    /// The first block that it has made.
    pub fn first_block(&self) -> BlockId {
        self.first_block
    }

    /// The id that the next instruction will have.
    pub fn next_inst(&self) -> InstId {
        InstId(self.function.insts.len() as u32)
    }

    /// How many instructions it has made.
    pub fn inst_count(&self) -> usize {
        self.function.insts.len() - self.first_inst
    }

    pub fn new_block(&mut self) -> BlockId {
        let number = self.function.blocks.len() - self.first_block.0 as usize;
        self.function.add_block(format_compact!("{}.b{number}", self.stem), Span::default())
    }

    pub fn current_block(&self) -> BlockId {
        self.block
    }

    pub fn switch_to(&mut self, block: BlockId) {
        (self.block, self.next) = (block, None);
    }

    /// Each instruction that is then made takes time for the length of the block.
    #[cfg(feature = "cli")]
    pub fn move_before(&mut self, inst: InstId) {
        (self.block, self.next) = (self.function[inst].block, Some(inst));
    }

    /// What is made from now on has the debug location of this instruction, or none.
    pub fn locate_at(&mut self, inst: Option<InstId>) {
        self.location = inst.map_or_else(Span::default, |id| self.function.location_attachment(&self.function[id]));
    }

    /// Ends each block that has no terminator with `unreachable`, and gives all the new blocks.
    pub fn finish(mut self) -> Vec<BlockId> {
        let blocks: Vec<_> = (self.first_block.0..self.function.blocks.len() as u32).map(BlockId).collect();
        self.locate_at(None);
        for &block in &blocks {
            if self.function.terminator(block).is_none() {
                self.switch_to(block);
                self.append(self.inst(Opcode::Unreachable, Type::Void, []));
            }
        }
        blocks
    }

    /// Takes back every block and instruction that it has made.
    pub fn abandon(self) {
        let new_blocks = self.function.blocks.len() - self.first_block.0 as usize;
        self.function.order.truncate(self.function.order.len() - new_blocks);
        self.function.blocks.truncate(self.first_block.0 as usize);
        self.function.insts.truncate(self.first_inst);
    }

    pub fn constant(&mut self, constant: Constant, ty: Type) -> Operand {
        Operand::new(self.function.add_constant(constant), ty)
    }

    fn inst(&self, opcode: Opcode, ty: Type, operands: impl IntoIterator<Item = Operand>) -> Inst {
        Inst { operands: operands.into_iter().collect(), ..Inst::new(opcode, ty, self.block) }
    }

    /// A phi goes after the block's other phis, and a terminator takes the place of the one that is there.
    fn append(&mut self, mut inst: Inst) -> Operand {
        let (opcode, ty) = (inst.opcode, inst.ty.clone());
        inst.block = self.block;
        inst.attachments = if opcode == Opcode::Phi { Span::default() } else { self.location };
        inst.name = match ty {
            Type::Void => CompactString::default(),
            _ => format_compact!("{}.{}", self.stem, self.inst_count()),
        };
        let function = &mut *self.function;
        let listed = &function[self.block].insts;
        let body_end = listed.len() - usize::from(function.terminator(self.block).is_some());
        let position = match (opcode, self.next) {
            (Opcode::Phi, _) => listed.partition_point(|&id| function[id].opcode == Opcode::Phi),
            (_, Some(next)) if !opcode.is_terminator() => listed.iter().position(|&id| id == next).unwrap_or(body_end),
            _ => body_end,
        };
        let id = function.add_inst(inst);
        if opcode.is_terminator() {
            function[self.block].insts.truncate(body_end);
        }
        function[self.block].insts.insert(position, id);
        Operand::new(Value::Inst(id), ty)
    }

    /// Flags that the opcode does not take are left out, here and in the other methods.
    pub fn binary(&mut self, opcode: Opcode, flags: Flags, a: Operand, b: Operand) -> Operand {
        let (ty, flags) = (a.ty.clone(), flags & opcode.allowed_flags());
        let b = Operand::new(b.value, ty.clone());
        self.append(Inst { flags, ..self.inst(opcode, ty, [a, b]) })
    }

    /// `fneg` or `freeze`.
    pub fn unary(&mut self, opcode: Opcode, flags: Flags, value: Operand) -> Operand {
        self.append(Inst { flags: flags & opcode.allowed_flags(), ..self.inst(opcode, value.ty.clone(), [value]) })
    }

    pub fn compare(&mut self, predicate: Predicate, flags: Flags, a: Operand, b: Operand) -> Operand {
        let opcode = if a.ty.lane().is_float() { Opcode::FCmp } else { Opcode::ICmp };
        let (ty, flags) = (a.ty.with_lane(Type::BOOL), flags & opcode.allowed_flags());
        let b = Operand::new(b.value, a.ty.clone());
        self.append(Inst { flags, detail: Detail::Predicate(predicate), ..self.inst(opcode, ty, [a, b]) })
    }

    pub fn select(&mut self, flags: Flags, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        let (ty, flags) = (then.ty.clone(), fast_math(flags, &then.ty));
        self.append(Inst { flags, ..self.inst(Opcode::Select, ty, [condition, then, otherwise]) })
    }

    pub fn cast(&mut self, opcode: Opcode, flags: Flags, value: Operand, to: Type) -> Operand {
        self.append(Inst { flags: flags & opcode.allowed_flags(), ..self.inst(opcode, to, [value]) })
    }

    /// `base` moved by `index` elements.
    pub fn element_pointer(&mut self, flags: Flags, element: Type, base: Operand, index: Operand) -> Operand {
        let opcode = Opcode::GetElementPtr;
        let ty = if base.ty.is_ptr() { index.ty.with_lane(base.ty.clone()) } else { base.ty.clone() };
        let (flags, detail) = (flags & opcode.allowed_flags(), Detail::Element(element));
        self.append(Inst { flags, detail, ..self.inst(opcode, ty, [base, index]) })
    }

    pub fn extract_element(&mut self, vector: Operand, lane: Operand) -> Operand {
        self.append(self.inst(Opcode::ExtractElement, vector.ty.lane().clone(), [vector, lane]))
    }

    pub fn insert_element(&mut self, vector: Operand, value: Operand, lane: Operand) -> Operand {
        self.append(self.inst(Opcode::InsertElement, vector.ty.clone(), [vector, value, lane]))
    }

    pub fn shuffle(&mut self, first: Operand, second: Operand, picks: Operand) -> Operand {
        let ty = picks.ty.with_lane(first.ty.lane().clone());
        self.append(self.inst(Opcode::ShuffleVector, ty, [first, second, picks]))
    }

    /// `align` is in bytes.
    pub fn load(&mut self, ty: Type, address: Operand, align: u64) -> Operand {
        self.append(Inst { align: Some(align.trailing_zeros() as u8), ..self.inst(Opcode::Load, ty, [address]) })
    }

    pub fn store(&mut self, value: Operand, address: Operand, align: u64) -> Operand {
        let align = Some(align.trailing_zeros() as u8);
        self.append(Inst { align, ..self.inst(Opcode::Store, Type::Void, [value, address]) })
    }

    /// `name` is without `llvm.`, and `overloads` are the types that its full name ends in.
    pub fn intrinsic(
        &mut self,
        name: &str,
        overloads: &[&Type],
        flags: Flags,
        arguments: Vec<Operand>,
        result: Type,
    ) -> Operand {
        let mut callee = format_compact!("llvm.{name}");
        for ty in overloads {
            callee.push('.');
            callee.push_str(&ty.mangled());
        }
        let callee = self.constant(Constant::Global(callee), Type::Ptr(0));
        let (flags, detail) = (fast_math(flags, &result), Detail::Call(Box::new(Call::plain(arguments.len()))));
        self.append(Inst { flags, detail, ..self.inst(Opcode::Call, result, std::iter::once(callee).chain(arguments)) })
    }

    /// Another instruction like `model`, on these values. Its metadata is not copied: what that promises may not hold
    /// in the new place. `model` is of this function, or has no text.
    pub fn copy(&mut self, model: &Inst, values: impl IntoIterator<Item = Value>) -> Operand {
        let mut inst = model.clone();
        if matches!(inst.detail, Detail::MayBePoison) {
            inst.detail = Detail::None;
        }
        for (operand, value) in inst.operands.iter_mut().zip(values) {
            operand.value = value;
        }
        self.append(inst)
    }

    /// It has no entries yet.
    pub fn phi(&mut self, ty: Type) -> InstId {
        let id = self.next_inst();
        self.append(self.inst(Opcode::Phi, ty, []));
        id
    }

    pub fn add_incoming(&mut self, phi: InstId, value: Value, from: BlockId) {
        self.function[phi].add_incoming(value, from);
    }

    pub fn jump(&mut self, target: BlockId) {
        self.append(self.inst(Opcode::Br, Type::Void, [Operand::label(target)]));
    }

    pub fn branch(&mut self, condition: Operand, then: BlockId, otherwise: BlockId) {
        self.append(self.inst(Opcode::Br, Type::Void, [condition, Operand::label(then), Operand::label(otherwise)]));
    }
}

/// The flags that a `select` or a call may have, if it gives a `result`.
fn fast_math(flags: Flags, result: &Type) -> Flags {
    if result.lane().is_float() { flags & Flags::FAST } else { Flags::empty() }
}

impl Call {
    /// With this many arguments, and no attributes or bundles.
    pub fn plain(arguments: usize) -> Call {
        Call {
            arguments: 1..1 + arguments,
            bundles: Vec::new(),
            attributes: Default::default(),
            argument_attributes: Vec::new(),
            metadata: Vec::new(),
        }
    }
}

impl Module {
    /// Adds a variable that starts as zero, under a name that starts with `stem`. Gives its address.
    #[cfg(feature = "cli")]
    pub(crate) fn add_variable(&mut self, stem: &str, ty: Type) -> Constant {
        let mut name = CompactString::from(stem);
        while self.symbols.contains_key(&name) {
            name.push('_');
        }
        let item = Item::Global(self.globals.len());
        self.globals.push(Global {
            ty,
            space: 0,
            initializer: Some(Constant::Zero),
            is_constant: false,
            is_alias: false,
            is_internal: false,
            align: None,
            attributes: Default::default(),
            metadata: Vec::new(),
            text: Span::default(),
        });
        self.items.push(item);
        self.symbols.insert(name.clone(), item);
        Constant::Global(name)
    }

    /// Puts `function` in the place of its namesake, and declares the intrinsics that only its built calls name.
    pub(crate) fn replace_function(&mut self, function: Function) {
        let Some(&Item::Function(index)) = self.symbols.get(&function.name) else { return };
        for call in function.inst_ids().map(|id| &function[id]).filter(|inst| inst.text.is_empty()) {
            if let Some(callee) = function.callee(call).filter(|&callee| !self.symbols.contains_key(callee)) {
                let item = Item::Function(self.functions.len());
                self.functions.push(declaration(&function, callee, call));
                self.items.push(item);
                self.symbols.insert(callee.into(), item);
            }
        }
        self.functions[index] = function;
    }
}

/// What `call`, an instruction of `caller`, takes its callee to be.
fn declaration(caller: &Function, callee: &str, call: &Inst) -> Function {
    let parameter =
        |argument: &Operand| Parameter::new(CompactString::default(), argument.ty.clone(), Default::default());
    Function {
        source: caller.source.clone(),
        name: callee.into(),
        result: call.ty.clone(),
        parameters: call.arguments().iter().map(parameter).collect(),
        attributes: Default::default(),
        metadata: Vec::new(),
        header_constants: Vec::new(),
        header: Span::default(),
        insts: Vec::new(),
        blocks: Vec::new(),
        constants: Vec::new(),
        order: Vec::new(),
        redefinitions: Vec::new(),
    }
}
