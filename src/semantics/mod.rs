//! What IR means, as LLVM's language reference says. Testing and proving are two domains of it.
//!
//! `from_ir` splits each vector and aggregate into scalar registers. Shuffles, broadcasts and constant extracts only
//! rename registers, a mask becomes a guard on each lane's access, and a promise becomes a check. What is left is the
//! handful of [`Action`]s. `step` gives the meaning of each once, with `operations` for those that only compute.

mod call;
mod float;
mod form;
mod from_ir;
mod int;
mod operations;
mod step;
#[cfg(test)]
mod tests;
mod unexamined;

use std::ops::Range;

use compact_str::CompactString;

pub(crate) use self::call::{Annotation, Call, Callee, Effects, ModRef, Operation};
pub(crate) use self::float::{FloatOp, Format};
pub(crate) use self::form::Form;
pub(crate) use self::from_ir::{Carrying, Settings, Variants, carrying_selects, compile, constant_bytes};
pub(crate) use self::int::{IntOp, compare, overflows, signed, truncate};
pub(crate) use self::operations::{Domain, Lane, Trap};
pub(crate) use self::step::{Access, Machine, step};
pub(crate) use self::unexamined::{unexamined, unexamined_in_steps};
use crate::ir::{Flags, InstId, Predicate, Value};

pub(crate) type Register = u32;

/// Registers that every piece of code has, with these constants in them.
pub(crate) const FALSE: Register = 0;
pub(crate) const TRUE: Register = 1;

/// The flags that let an operation give more than one result.
pub(crate) const LOOSE_FLAGS: Flags =
    Flags::REASSOC.union(Flags::CONTRACT).union(Flags::ARCP).union(Flags::AFN).union(Flags::NSZ);

/// The type of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Int(u8),
    Float(Format),
    Pointer(u8),
}

impl Scalar {
    pub const BOOL: Scalar = Scalar::Int(1);

    #[inline]
    pub fn bits(self) -> u8 {
        match self {
            Scalar::Int(bits) | Scalar::Pointer(bits) => bits,
            Scalar::Float(format) => format.bits(),
        }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        usize::from(self.bits()).div_ceil(8)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Scalar::Pointer(_))
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Float(format) => f.write_str(format.name()),
            Scalar::Pointer(_) => f.write_str("ptr"),
        }
    }
}

/// A register with its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub register: Register,
    pub ty: Scalar,
}

/// What an [`Op`] does with its operands `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    Int(IntOp),
    Compare(Predicate),
    /// Whether the operation on `a` and `b` leaves the signed or the unsigned range.
    Overflows {
        op: IntOp,
        signed: bool,
    },
    /// `a ? b : c`.
    Select,
    Resize {
        from: u8,
        signed: bool,
    },
    Float {
        op: FloatOp,
        format: Format,
    },
    /// The pointer `a`, moved by `b` times `scale` bytes.
    Offset {
        scale: i64,
    },
    Freeze,
    /// The literal `undef`, at one of its uses.
    Undef,
    /// The pointer with the address `a`, of no known provenance.
    FromAddress,
    /// The address of the pointer `a`.
    ToAddress {
        exposes: bool,
    },
    /// `a`, or poison if `b` holds.
    PoisonIf,
    /// Undefined behaviour unless `a` holds.
    Require(Trap),
    /// The value at `a` if `b` holds, and else poison.
    Load,
    /// Writes `c` at `a` if `b` holds.
    Store,
    /// How many of `a` elements to take next, where `b` fit a vector.
    VectorLength,
    /// The call of this number, if `b` holds.
    Call(u32),
    /// `a` new bytes on the stack, aligned as the op says.
    Allocate,
    /// Undefined behaviour unless `b` bytes are there at `a`, if `c` holds.
    Dereferenceable {
        /// Those of a parameter are there throughout. Any others may be freed.
        lasts: bool,
    },
    /// The stack object at `a` comes to life with undefined contents, or dies.
    Lifetime {
        starts: bool,
    },
    /// The alias scope with this metadata number starts afresh.
    DeclareScope(u32),
    /// Copies `c` bytes from `b` to `a`. Unless they may overlap, the two ranges are equal or apart.
    CopyBytes {
        may_overlap: bool,
    },
    /// Sets `c` bytes at `a` to `b`.
    FillBytes,
    /// The obstacle of this number. Code that never comes here still runs.
    Unsupported(u32),
}

impl Action {
    /// Whether its result depends on its operands alone, and it does nothing else.
    pub fn only_computes(self) -> bool {
        use Action::{Compare, Float, FromAddress, Int, Offset, Overflows, PoisonIf, Resize, Select, ToAddress, Undef};
        matches!(
            self,
            Int(_)
                | Compare(_)
                | Overflows { .. }
                | Select
                | Resize { .. }
                | Offset { .. }
                | PoisonIf
                | FromAddress
                | ToAddress { .. }
                | Float { .. }
                | Undef
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub action: Action,
    /// The result's type; for a comparison or a store, that of the operands.
    pub ty: Scalar,
    pub form: Form,
    pub flags: Flags,
    /// The power of two that an access is aligned to.
    pub align: u8,
    pub to: Register,
    pub a: Register,
    pub b: Register,
    pub c: Register,
}

/// The instruction that an [`Op`] is part of, and the lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub inst: InstId,
    pub lane: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Edge {
    pub block: u32,
    /// The target's phis, which take their values all at once.
    pub moves: Vec<Move>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub to: Slot,
    pub from: Register,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Exit {
    Jump(Edge),
    Branch {
        condition: Register,
        then: Edge,
        otherwise: Edge,
    },
    Switch {
        value: Slot,
        cases: Vec<(u128, Edge)>,
        otherwise: Edge,
    },
    Return(Vec<Slot>),
    #[default]
    Unreachable,
}

impl Exit {
    pub fn edges(&self) -> Vec<&Edge> {
        match self {
            Exit::Jump(edge) => vec![edge],
            Exit::Branch { then, otherwise, .. } => vec![then, otherwise],
            Exit::Switch { cases, otherwise, .. } => cases.iter().map(|(_, edge)| edge).chain([otherwise]).collect(),
            Exit::Return(_) | Exit::Unreachable => Vec::new(),
        }
    }

    pub fn condition(&self) -> Option<Register> {
        match self {
            Exit::Branch { condition, .. } => Some(*condition),
            Exit::Switch { value, .. } => Some(value.register),
            Exit::Jump(_) | Exit::Return(_) | Exit::Unreachable => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub ops: Range<usize>,
    pub exit: Exit,
    pub terminator: Option<InstId>,
}

/// What a register holds before the code runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Bits(u128),
    Poison,
    /// The address of a global, and bytes to add.
    Global(CompactString, i64),
}

/// One scalar of a parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub slot: Slot,
    pub parameter: usize,
}

/// A function as code. Its blocks have the numbers of the function's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Code {
    pub registers: usize,
    pub inputs: Vec<Input>,
    pub presets: Vec<(Slot, Preset)>,
    pub entry: u32,
    pub blocks: Vec<Block>,
    pub ops: Vec<Op>,
    /// One for each op.
    pub origins: Vec<Origin>,
    /// The half-open, wrapping intervals of the loads that have a `!range`, by their ops.
    pub load_ranges: rustc_hash::FxHashMap<u32, Vec<(i128, i128)>>,
    pub calls: Vec<Call>,
    /// The scalar functions that it calls by their vector variants.
    pub variants_of: Vec<CompactString>,
    /// Those that it calls as if they had no effects, only because they have such variants.
    pub taken_as_pure: Vec<CompactString>,
    /// Its function has a mode of its own for subnormal floats.
    pub may_flush_subnormals: bool,
    /// It loads or stores lanes that share bytes. One that is poison then spoils the others, which in LLVM it need not.
    pub packs_lanes: bool,
    /// Some of its floats may be reordered though their own flags do not say so.
    pub reorders_floats: bool,
    /// `contract` lets its floats differ by rounding.
    pub contracts: bool,
    /// An object may lie at address zero.
    pub null_is_valid: bool,
    /// The scalars of each argument and instruction.
    pub slots: rustc_hash::FxHashMap<Value, Vec<Slot>>,
    pub obstacles: Vec<Obstacle>,
}

impl Code {
    pub fn slots_of(&self, value: Value) -> Option<&[Slot]> {
        self.slots.get(&value).map(Vec::as_slice)
    }

    /// What holds for all of the code, for a slice of it to start from.
    pub fn without_blocks(&self) -> Code {
        let Code { reorders_floats, contracts, null_is_valid, may_flush_subnormals, packs_lanes, .. } = *self;
        let (variants_of, obstacles) = (self.variants_of.clone(), self.obstacles.clone());
        let taken_as_pure = self.taken_as_pure.clone();
        Code {
            reorders_floats,
            contracts,
            null_is_valid,
            may_flush_subnormals,
            packs_lanes,
            variants_of,
            taken_as_pure,
            obstacles,
            ..Code::default()
        }
    }

    /// Whether the op at `index` may end the life of some memory.
    pub fn may_free(&self, index: usize) -> bool {
        matches!(self.ops[index].action, Action::Lifetime { .. })
            || self.call_at(index).is_some_and(|call| call.effects.may_write())
    }

    pub fn has_loose_flags(&self) -> bool {
        self.ops.iter().any(|op| matches!(op.action, Action::Float { .. }) && op.flags.intersects(LOOSE_FLAGS))
    }

    /// The call that the op at `index` makes, if it makes one.
    pub fn call_at(&self, index: usize) -> Option<&Call> {
        if let Action::Call(number) = self.ops[index].action { self.calls.get(number as usize) } else { None }
    }

    /// For each register, whether one of `roots` is computed from it. Nothing is followed through memory.
    pub fn sources_of(&self, roots: impl IntoIterator<Item = Register>) -> Vec<bool> {
        let mut sources = vec![Vec::new(); self.registers];
        for op in self.ops.iter().filter(|op| !matches!(op.action, Action::Load | Action::Call(_) | Action::Store)) {
            sources[op.to as usize].extend([op.a, op.b, op.c]);
        }
        for call in self.calls.iter().filter(|call| call.effects.is_pure()) {
            for result in &call.results {
                sources[result.register as usize].extend(call.arguments.iter().map(|it| it.register));
            }
        }
        for moved in self.blocks.iter().flat_map(|block| block.exit.edges()).flat_map(|edge| &edge.moves) {
            sources[moved.to.register as usize].push(moved.from);
        }
        let (mut is_source, mut work) = (vec![false; self.registers], Vec::from_iter(roots));
        while let Some(register) = work.pop() {
            if !std::mem::replace(&mut is_source[register as usize], true) {
                work.extend(&sources[register as usize]);
            }
        }
        is_source
    }

    /// By register: whether its value may show, or decide whether the code is defined.
    pub fn used_registers(&self) -> Vec<bool> {
        let returned =
            self.blocks.iter().flat_map(|block| if let Exit::Return(slots) = &block.exit { &slots[..] } else { &[] });
        let passed = self.calls.iter().flat_map(|call| &call.arguments).chain(returned).map(|slot| slot.register);
        let operands = self.ops.iter().flat_map(|op| match op.action {
            Action::Load | Action::Store | Action::FillBytes | Action::CopyBytes { .. } => vec![op.b, op.c],
            Action::Int(IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem) => vec![op.a, op.b],
            _ => Vec::new(),
        });
        self.sources_of(self.steering().chain(passed).chain(operands))
    }

    /// The registers that decide a branch, an address or a size.
    pub fn steering(&self) -> impl Iterator<Item = Register> {
        let of_ops = self.ops.iter().flat_map(|op| match op.action {
            Action::Load | Action::Store | Action::Require(_) | Action::Allocate => vec![op.a],
            Action::Dereferenceable { .. } => vec![op.a, op.b],
            Action::CopyBytes { .. } | Action::FillBytes => vec![op.a, op.c],
            _ => Vec::new(),
        });
        self.blocks.iter().filter_map(|block| block.exit.condition()).chain(of_ops)
    }
}

/// Why some IR has no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("a value of type `{0}` is too large to be run")]
    Type(String),
    #[error("an instruction whose operands do not fit it cannot be run")]
    IllTyped,
    #[error("the constant `{0}` cannot be run")]
    Constant(String),
    #[error("code of more than {0} scalar operations is not run")]
    TooLarge(usize),
}
