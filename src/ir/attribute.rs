//! Attributes: typed fields for what is acted on, and a list of those that the two sides are compared by.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{Treatment, Type};

bitflags::bitflags! {
    /// The attributes without an argument that this crate acts on.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Attributes: u32 {
        const NO_WRITES = 1;
        const NO_READS = 1 << 1;
        const NO_MEMORY = 0b11;
        const NO_UNWIND = 1 << 2;
        const WILL_RETURN = 1 << 3;
        const CONVERGENT = 1 << 4;
        const SPECULATABLE = 1 << 6;
        const OPT_NONE = 1 << 7;
        /// Of a function or a call, these three are about its result.
        const NO_ALIAS = 1 << 5;
        const NO_UNDEF = 1 << 8;
        const NON_NULL = 1 << 9;
        const NO_SYNC = 1 << 10;
        const NO_CALLBACK = 1 << 11;
        const NO_RETURN = 1 << 12;
        const RETURNS_TWICE = 1 << 13;
        const MUST_PROGRESS = 1 << 14;
        const BUILTIN = 1 << 15;
        const NO_BUILTIN = 1 << 16;
        const STRICT_FP = 1 << 17;
        const NULL_IS_VALID = 1 << 18;
        const NO_NANS = 1 << 19;
        const NO_SIGNED_ZEROS = 1 << 20;
        /// Nothing can be accessed through what is kept of the pointer.
        const NO_CAPTURE = 1 << 21;
        const BY_VALUE = 1 << 22;
        /// Only this module can name it.
        const INTERNAL = 1 << 23;
        /// What the program starts with may not be what this module defines.
        const INTERPOSABLE = 1 << 24;
        const MAY_BE_NULL = 1 << 25;
        const VARIADIC = 1 << 26;
        /// It has an `align`, which may be 1.
        const ALIGNED = 1 << 27;
        const NO_FREE = 1 << 28;
        /// `tail` or `musttail`: the callee leaves the caller's stack alone.
        const TAIL = 1 << 29;
        const INITIALIZES = 1 << 30;
        /// The provenance is kept only for reading, or only in the result.
        const CAPTURES_IN_PART = 1 << 31;

        /// The call has no effect but its result.
        const PURE = Self::NO_MEMORY.bits() | Self::NO_UNWIND.bits() | Self::WILL_RETURN.bits();
    }
}

/// What may be done to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ModRef {
    pub reads: bool,
    pub writes: bool,
}

impl ModRef {
    pub const NONE: ModRef = ModRef { reads: false, writes: false };
    pub const READS: ModRef = ModRef { reads: true, writes: false };
    pub const WRITES: ModRef = ModRef { reads: false, writes: true };
    pub const ALL: ModRef = ModRef { reads: true, writes: true };

    /// What `readonly`, `writeonly` and `readnone` leave.
    #[cfg(feature = "equiv")]
    pub fn allowed_by(attributes: Attributes) -> ModRef {
        ModRef {
            reads: !attributes.contains(Attributes::NO_READS),
            writes: !attributes.contains(Attributes::NO_WRITES),
        }
    }
}

impl BitAnd for ModRef {
    type Output = ModRef;
    fn bitand(self, other: ModRef) -> ModRef {
        ModRef { reads: self.reads && other.reads, writes: self.writes && other.writes }
    }
}

impl BitOr for ModRef {
    type Output = ModRef;
    fn bitor(self, other: ModRef) -> ModRef {
        ModRef { reads: self.reads || other.reads, writes: self.writes || other.writes }
    }
}

/// What a function may do to each kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Memory {
    pub arguments: ModRef,
    /// Inaccessible memory, `errno`, and a target's own state.
    pub hidden: ModRef,
    pub other: ModRef,
}

impl Memory {
    pub const NONE: Memory = Memory::everywhere(ModRef::NONE);
    pub const ALL: Memory = Memory::everywhere(ModRef::ALL);

    pub const fn everywhere(access: ModRef) -> Memory {
        Memory { arguments: access, hidden: access, other: access }
    }

    pub const fn of_arguments(access: ModRef) -> Memory {
        Memory { arguments: access, ..Memory::NONE }
    }

    pub fn anywhere(self) -> ModRef {
        self.arguments | self.hidden | self.other
    }
}

impl Default for Memory {
    fn default() -> Self {
        Memory::ALL
    }
}

impl BitAnd for Memory {
    type Output = Memory;
    fn bitand(self, with: Memory) -> Memory {
        Memory {
            arguments: self.arguments & with.arguments,
            hidden: self.hidden & with.hidden,
            other: self.other & with.other,
        }
    }
}

/// What an attribute stands on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Position {
    /// A function, a call or a global as a whole.
    Whole,
    /// Before the result's type, where a linkage and a calling convention stand too.
    Result,
    Parameter,
}

/// An attribute that is neither modelled nor a hint, in one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Attribute {
    pub name: CompactString,
    pub argument: CompactString,
    pub position: Position,
    pub treatment: Treatment,
}

impl Attribute {
    /// What the ABI or the linker must know of a function, and IR spells otherwise than its attributes.
    pub fn of_whole(name: &str, argument: &str) -> Attribute {
        let treatment = super::Family::Attribute.treatment(name);
        Attribute { name: name.into(), argument: argument.into(), position: Position::Whole, treatment }
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.argument.as_str() {
            "" => f.write_str(&self.name),
            argument if self.name.starts_with('"') => write!(f, "{}={argument}", self.name),
            argument => write!(f, "{}({argument})", self.name),
        }
    }
}

/// The half-open, wrapping interval of a `range` attribute.
pub(crate) type ValueRange = Box<(i128, i128)>;

/// Attributes written in place, and the numbers of the groups that hold the rest.
///
/// In that of a function or a call, `range`, `pointee` and `excluded_classes` are about the result.
#[derive(Clone, Debug, Default)]
pub(crate) struct AttributeList {
    pub direct: Attributes,
    pub groups: SmallVec<[u32; 2]>,
    pub range: Option<ValueRange>,
    /// Of `nofpclass`, as `llvm.is.fpclass` numbers them.
    pub excluded_classes: u16,
    /// The least and the greatest `vscale`, where 0 is no bound.
    pub vscale: Option<(u16, u16)>,
    pub pointee: Pointee,
    pub memory: Memory,
    /// The mangled names of a function's vector variants, with commas between them.
    pub variants: Option<Box<str>>,
    pub compared: Vec<Attribute>,
}

impl AttributeList {
    /// Takes in what stands before the type of a function's or a call's result.
    pub fn add_result(&mut self, result: AttributeList) {
        self.direct |= result.direct;
        (self.range, self.pointee, self.excluded_classes) = (result.range, result.pointee, result.excluded_classes);
        self.compared.extend(result.compared);
    }
}

/// What attributes say of the memory behind a pointer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pointee {
    /// As a power of two.
    pub align: u8,
    pub bytes: u64,
    pub bytes_unless_null: u64,
    /// Of `byval`, `sret` or `byref`.
    pub ty: Option<Type>,
}
