//! Functions, blocks and instructions. An instruction that was read keeps its text, for printing only.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use compact_str::CompactString;
use smallvec::SmallVec;

#[cfg(feature = "equiv")]
use super::Shape;
use super::attribute::ValueRange;
use super::{Attribute, AttributeList, Attributes, Constant, Field, Flags, Opcode, Pointee, Predicate, Type};
use crate::diagnostic::{Source, Span};
use crate::digraph::Digraph;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct InstId(pub u32);

/// Also the block's node number in the function's graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BlockId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Value {
    Argument(u32),
    Inst(InstId),
    Constant(u32),
    Block(BlockId),
    /// A local name that nothing defines.
    Undefined,
}

#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub value: Value,
    /// The type written at the use. A value inside metadata has the type `metadata`, and is no real use.
    pub ty: Type,
    pub span: Span,
}

impl Operand {
    pub fn new(value: Value, ty: Type) -> Self {
        Operand { value, ty, span: Span::default() }
    }

    pub fn label(block: BlockId) -> Self {
        Operand::new(Value::Block(block), Type::Label)
    }

    pub fn block(&self) -> Option<BlockId> {
        match self.value {
            Value::Block(block) => Some(block),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The operands that follow the callee and are arguments.
    pub arguments: std::ops::Range<usize>,
    pub bundles: Vec<(CompactString, std::ops::Range<usize>)>,
    pub attributes: AttributeList,
    /// Of the arguments that have any, each with its index among the operands.
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub argument_attributes: Vec<(usize, AttributeList)>,
    /// The arguments that are metadata nodes or strings, and no operands.
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub metadata: Vec<Field>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Detail {
    #[default]
    None,
    Predicate(Predicate),
    /// What a `getelementptr` indexes, or an `alloca` holds.
    Element(Type),
    Indices(Box<[u32]>),
    Call(Box<Call>),
    /// What an atomic access or an instruction for exceptions says besides its operands, such as `add`, `acquire`,
    /// `syncscope("agent")` or `cleanup`.
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    Words(Box<[CompactString]>, Ordering),
    /// Metadata on a load makes some loaded values poison.
    MayBePoison,
}

/// Operands are in the order of the text: a callee before its arguments, a phi's value before its block.
#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub opcode: Opcode,
    pub flags: Flags,
    pub ty: Type,
    /// As it is spelled, without the `%`. Empty when there is no result.
    pub name: CompactString,
    pub operands: SmallVec<[Operand; 2]>,
    pub detail: Detail,
    pub block: BlockId,
    /// The result's name, or else the first word.
    pub at: Span,
    /// From the opcode to the metadata attachments. Empty in an instruction that a pass made.
    pub text: Span,
    pub attachments: Span,
    /// The power of two that an access is aligned to, where it says so.
    pub align: Option<u8>,
    /// An `alloca` that is `inalloca` or `swifterror`.
    pub is_special_slot: bool,
}

/// The strongest that an access has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Ordering {
    NotAtomic,
    Unordered,
    Monotonic,
    /// `acquire`, `release`, or both.
    Synchronizing,
}

impl Inst {
    #[cfg(feature = "equiv")]
    pub fn ordering(&self) -> Ordering {
        if let Detail::Words(_, ordering) = self.detail { ordering } else { Ordering::NotAtomic }
    }

    pub fn new(opcode: Opcode, ty: Type, block: BlockId) -> Self {
        Inst {
            opcode,
            flags: Flags::empty(),
            ty,
            name: CompactString::default(),
            operands: SmallVec::new(),
            detail: Detail::None,
            block,
            at: Span::default(),
            text: Span::default(),
            attachments: Span::default(),
            align: None,
            is_special_slot: false,
        }
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.detail {
            Detail::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn arguments(&self) -> &[Operand] {
        self.call().map_or(&[], |call| &self.operands[call.arguments.clone()])
    }

    /// What a call says of the operand at `index`.
    #[cfg(feature = "equiv")]
    pub fn argument_attributes(&self, index: usize) -> Option<&AttributeList> {
        let lists = &self.call()?.argument_attributes;
        lists.binary_search_by_key(&index, |(own, _)| *own).ok().map(|at| &lists[at].1)
    }

    pub fn predicate(&self) -> Option<Predicate> {
        match self.detail {
            Detail::Predicate(predicate) => Some(predicate),
            _ => None,
        }
    }

    /// A phi's values, each with the block that it comes from.
    pub fn incoming(&self) -> impl Iterator<Item = (&Operand, BlockId)> {
        self.operands.chunks_exact(2).filter_map(|pair| Some((&pair[0], pair[1].block()?)))
    }

    pub fn add_incoming(&mut self, value: Value, from: BlockId) {
        self.operands.extend([Operand::new(value, self.ty.clone()), Operand::label(from)]);
    }

    pub fn retain_incoming(&mut self, mut keep: impl FnMut(BlockId) -> bool) {
        let pairs = self.operands.chunks_exact(2).filter(|pair| pair[1].block().is_some_and(&mut keep));
        self.operands = pairs.flatten().cloned().collect();
    }

    /// The block at whose end, or in which, the operand at `index` is read.
    pub fn use_block(&self, index: usize) -> BlockId {
        let incoming = (self.opcode == Opcode::Phi).then(|| self.operands[index | 1].block());
        incoming.flatten().unwrap_or(self.block)
    }

    /// The address and the type of a load or a store.
    pub fn access(&self) -> Option<(&Operand, &Type)> {
        match self.opcode {
            Opcode::Load => Some((&self.operands[0], &self.ty)),
            Opcode::Store => Some((&self.operands[1], &self.operands[0].ty)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub name: CompactString,
    pub insts: Vec<InstId>,
    pub at: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: CompactString,
    pub ty: Type,
    pub attributes: Attributes,
    pub pointee: Pointee,
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub range: Option<ValueRange>,
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub excluded_classes: u16,
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    pub compared: Vec<Attribute>,
}

impl Parameter {
    pub fn new(name: CompactString, ty: Type, list: AttributeList) -> Self {
        let AttributeList { direct, pointee, range, excluded_classes, compared, .. } = list;
        Parameter { name, ty, attributes: direct, pointee, range, excluded_classes, compared }
    }
}

/// A function of a [`Module`](super::Module): a definition, or a declaration.
#[derive(Clone, Debug)]
pub struct Function {
    /// The text that its spans are places in.
    pub(crate) source: Arc<Source>,
    pub(crate) name: CompactString,
    pub(crate) result: Type,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) attributes: AttributeList,
    /// Its own attachments, each with its kind.
    pub(crate) metadata: Vec<(CompactString, Field)>,
    /// Its personality, prefix and prologue.
    pub(crate) header_constants: Vec<Constant>,
    /// From `define` to just before the `{`.
    pub(crate) header: Span,
    /// Arenas. What `order` and its blocks do not list has been removed.
    pub(crate) insts: Vec<Inst>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) constants: Vec<(Constant, Span)>,
    pub(crate) order: Vec<BlockId>,
    /// Second definitions of a name, each with the first.
    pub(crate) redefinitions: Vec<(Span, Span)>,
}

impl Function {
    /// The name without its `@`, and without the quotes that it may need in IR.
    pub fn name(&self) -> &str {
        self.name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(&self.name)
    }

    /// The number of instructions, without debug records.
    pub fn instruction_count(&self) -> usize {
        self.inst_ids().filter(|&id| self[id].opcode != Opcode::DebugRecord).count()
    }

    /// `roots`, and every instruction that they are computed from.
    #[cfg(feature = "equiv")]
    pub(crate) fn with_sources(&self, roots: impl IntoIterator<Item = InstId>) -> rustc_hash::FxHashSet<InstId> {
        let (mut work, mut all) = (Vec::from_iter(roots), rustc_hash::FxHashSet::default());
        while let Some(id) = work.pop() {
            if all.insert(id) {
                let operands = self[id].operands.iter();
                work.extend(
                    operands.filter_map(|it| if let Value::Inst(source) = it.value { Some(source) } else { None }),
                );
            }
        }
        all
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn has_the_type_of(&self, other: &Function) -> bool {
        self.result == other.result
            && self.parameters.iter().map(|it| &it.ty).eq(other.parameters.iter().map(|it| &it.ty))
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn depends_on_vscale(&self, layout: &super::layout::Layout) -> bool {
        let mut work: Vec<&Type> = Vec::new();
        for inst in self.inst_ids().map(|id| &self[id]) {
            if self.callee(inst).is_some_and(|name| super::intrinsic::is(name, "vscale")) {
                return true;
            }
            let element = if let Detail::Element(ty) = &inst.detail { Some(ty) } else { None };
            let types = inst.operands.iter().map(|operand| &operand.ty).chain([&inst.ty]).chain(element);
            work.extend(types.filter(|ty| ty.shape().is_some()));
        }
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(ty) = work.pop() {
            match layout.shape(ty).filter(|_| seen.insert(ty)) {
                Some(Shape::Vector { scalable: true, .. }) => return true,
                Some(Shape::Array { element, .. }) => work.push(element),
                Some(Shape::Struct { fields, .. }) => work.extend(fields),
                _ => {}
            }
        }
        false
    }

    /// The `alloca`s whose slots are there until the function returns. `llvm.stackrestore` may free others.
    #[cfg(feature = "equiv")]
    pub(crate) fn lasting_slots(&self) -> impl Iterator<Item = InstId> {
        let saves_stack =
            |id: InstId| self.callee(&self[id]).is_some_and(|name| super::intrinsic::is(name, "stacksave"));
        let first = self[self.entry()].insts.iter().copied().take_while(move |&id| !saves_stack(id));
        first.filter(|&id| self[id].opcode == Opcode::Alloca)
    }

    pub(crate) fn is_definition(&self) -> bool {
        !self.order.is_empty()
    }

    pub(crate) fn entry(&self) -> BlockId {
        self.order[0]
    }

    pub(crate) fn inst_ids(&self) -> impl Iterator<Item = InstId> {
        self.order.iter().flat_map(|&block| &self[block].insts).copied()
    }

    pub(crate) fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        self[block].insts.iter().copied().take_while(|&id| self[id].opcode == Opcode::Phi)
    }

    pub(crate) fn terminator(&self, block: BlockId) -> Option<InstId> {
        self[block].insts.last().copied().filter(|&id| self[id].opcode.is_terminator())
    }

    pub(crate) fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.terminator(block).into_iter().flat_map(|id| self[id].operands.iter().filter_map(Operand::block))
    }

    pub(crate) fn graph(&self) -> Digraph {
        Digraph::new(self.blocks.len(), |block| self.successors(BlockId(block)).map(|next| next.0))
    }

    pub(crate) fn constant(&self, value: Value) -> Option<&Constant> {
        match value {
            Value::Constant(index) => Some(&self.constants[index as usize].0),
            _ => None,
        }
    }

    pub(crate) fn inst(&self, value: Value) -> Option<&Inst> {
        match value {
            Value::Inst(id) => Some(&self[id]),
            _ => None,
        }
    }

    /// The type of an argument or an instruction.
    pub(crate) fn type_of(&self, value: Value) -> &Type {
        match value {
            Value::Argument(index) => &self.parameters[index as usize].ty,
            Value::Inst(id) => &self[id].ty,
            _ => &Type::Void,
        }
    }

    /// The name of an argument, an instruction or a block, without its `%`.
    pub(crate) fn name_of(&self, value: Value) -> &str {
        match value {
            Value::Argument(index) => &self.parameters[index as usize].name,
            Value::Inst(id) => &self[id].name,
            Value::Block(block) => &self[block].name,
            _ => "",
        }
    }

    /// Ends `block` with a branch to `target`.
    pub(crate) fn add_branch(&mut self, block: BlockId, target: BlockId) {
        let mut branch = Inst { at: self[target].at, ..Inst::new(Opcode::Br, Type::Void, block) };
        branch.operands.push(Operand::label(target));
        let branch = self.add_inst(branch);
        self[block].insts.push(branch);
    }

    pub(crate) fn same_value(&self, a: Value, b: Value) -> bool {
        a == b || self.constant(a).is_some_and(|a| Some(a) == self.constant(b))
    }

    /// The name of the function that `inst` calls directly.
    pub(crate) fn callee(&self, inst: &Inst) -> Option<&str> {
        match inst.call().and_then(|_| self.constant(inst.operands[0].value)) {
            Some(Constant::Global(name)) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn add_constant(&mut self, constant: Constant) -> Value {
        self.constants.push((constant, Span::default()));
        Value::Constant(self.constants.len() as u32 - 1)
    }

    /// Adds `inst` to the arena. The caller lists it in its block.
    pub(crate) fn add_inst(&mut self, inst: Inst) -> InstId {
        self.insts.push(inst);
        InstId(self.insts.len() as u32 - 1)
    }

    /// Appends an empty block.
    pub(crate) fn add_block(&mut self, name: CompactString, at: Span) -> BlockId {
        let block = BlockId(self.blocks.len() as u32);
        self.blocks.push(Block { name, insts: Vec::new(), at });
        self.order.push(block);
        block
    }

    /// Lists phis that are already in the arena at the start of their blocks, all at once to stay linear.
    pub(crate) fn place_phis(&mut self, mut phis: Vec<InstId>) {
        phis.sort_by_key(|&phi| self[phi].block);
        let blocks: Vec<_> = phis.iter().map(|&phi| self[phi].block).collect();
        let mut phis = phis.into_iter();
        for run in blocks.chunk_by(|a, b| a == b) {
            self[run[0]].insts.splice(0..0, phis.by_ref().take(run.len()));
        }
    }

    /// Removes the blocks for which `keep` is false, and the phi entries that come from them.
    pub(crate) fn retain_blocks(&mut self, keep: impl Fn(BlockId) -> bool) {
        let (kept, removed): (Vec<_>, Vec<_>) = self.order.iter().partition(|&&block| keep(block));
        self.order = kept;
        if !removed.is_empty() {
            removed.into_iter().for_each(|block| self[block].insts.clear());
            self.insts.iter_mut().filter(|inst| inst.opcode == Opcode::Phi).for_each(|phi| phi.retain_incoming(&keep));
        }
    }
}

macro_rules! arena {
    ($id:ty, $item:ty, $field:ident) => {
        impl Index<$id> for Function {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Function {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0 as usize]
            }
        }
    };
}

arena!(InstId, Inst, insts);
arena!(BlockId, Block, blocks);
