//! Opcodes, predicates and flags, with their spellings.

use std::fmt;

/// What an opcode does, as far as checks and passes care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    IntBinary,
    FloatBinary,
    Cast,
    Terminator,
    /// Computes a value from its operands and nothing else.
    Pure,
    /// May touch memory, or has a meaning of its own.
    Other,
}

macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] $variant),*
        }

        impl $name {
            /// Every one of them, in order.
            #[allow(dead_code, reason = "only the opcodes are tabulated")]
            pub(crate) const ALL: &[$name] = &[$($name::$variant),*];

            /// The word that LLVM prints.
            pub const fn spelling(self) -> &'static str {
                match self { $($name::$variant => $word),* }
            }

            pub(crate) fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some($name::$variant),)* _ => None }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.spelling())
            }
        }
    };
}

spelled! {
    /// An IR instruction's operation.
    Opcode {
        Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem", Shl "shl", LShr "lshr",
        AShr "ashr", And "and", Or "or", Xor "xor", FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem",
        Trunc "trunc", ZExt "zext", SExt "sext", FpTrunc "fptrunc", FpExt "fpext", FpToUi "fptoui", FpToSi "fptosi",
        UiToFp "uitofp", SiToFp "sitofp", PtrToInt "ptrtoint", PtrToAddr "ptrtoaddr", IntToPtr "inttoptr",
        BitCast "bitcast", AddrSpaceCast "addrspacecast",
        FNeg "fneg", Freeze "freeze", ICmp "icmp", FCmp "fcmp", Select "select", GetElementPtr "getelementptr",
        ExtractElement "extractelement", InsertElement "insertelement", ShuffleVector "shufflevector",
        ExtractValue "extractvalue", InsertValue "insertvalue",
        Phi "phi", Load "load", Store "store", Call "call", Alloca "alloca", Fence "fence", CmpXchg "cmpxchg",
        AtomicRmw "atomicrmw", VaArg "va_arg", LandingPad "landingpad", CatchPad "catchpad", CleanupPad "cleanuppad",
        DebugRecord "#dbg",
        Ret "ret", Br "br", Switch "switch", IndirectBr "indirectbr", Invoke "invoke", CallBr "callbr",
        Resume "resume", CatchSwitch "catchswitch", CatchRet "catchret", CleanupRet "cleanupret",
        Unreachable "unreachable",
    }
}

impl Opcode {
    pub(crate) const fn class(self) -> Class {
        use Opcode::*;
        match self {
            Add | Sub | Mul | UDiv | SDiv | URem | SRem | Shl | LShr | AShr | And | Or | Xor => Class::IntBinary,
            FAdd | FSub | FMul | FDiv | FRem => Class::FloatBinary,
            Trunc | ZExt | SExt | FpTrunc | FpExt | FpToUi | FpToSi | UiToFp | SiToFp | PtrToInt | PtrToAddr
            | IntToPtr | BitCast | AddrSpaceCast => Class::Cast,
            FNeg | Freeze | ICmp | FCmp | Select | GetElementPtr | ExtractElement | InsertElement | ShuffleVector
            | ExtractValue | InsertValue => Class::Pure,
            Phi | Load | Store | Call | Alloca | Fence | CmpXchg | AtomicRmw | VaArg | LandingPad | CatchPad
            | CleanupPad | DebugRecord => Class::Other,
            Ret | Br | Switch | IndirectBr | Invoke | CallBr | Resume | CatchSwitch | CatchRet | CleanupRet
            | Unreachable => Class::Terminator,
        }
    }

    pub(crate) fn is_terminator(self) -> bool {
        self.class() == Class::Terminator
    }

    /// Whether the result depends on the operands alone. A division still may trap.
    pub(crate) fn is_pure(self) -> bool {
        !matches!(self.class(), Class::Other | Class::Terminator)
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn is_division(self) -> bool {
        matches!(self, Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem)
    }

    pub(crate) fn is_call(self) -> bool {
        matches!(self, Opcode::Call | Opcode::Invoke | Opcode::CallBr)
    }
}

spelled! {
    /// The condition of an `icmp` or an `fcmp`. In an `fcmp`, `u` means "or unordered".
    Predicate {
        Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle",
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord", Ueq "ueq",
        Une "une", Uno "uno", True "true",
    }
}

impl Predicate {
    /// Whether it holds when the left side is less than, equal to, and greater than the right.
    pub(crate) fn outcomes(self) -> [bool; 3] {
        use Predicate::*;
        match self {
            Eq | Oeq | Ueq => [false, true, false],
            Ne | One | Une => [true, false, true],
            Ugt | Sgt | Ogt => [false, false, true],
            Uge | Sge | Oge => [false, true, true],
            Ult | Slt | Olt => [true, false, false],
            Ule | Sle | Ole => [true, true, false],
            False | Uno => [false; 3],
            True | Ord => [true; 3],
        }
    }

    /// The opposite of an `icmp`'s predicate.
    #[cfg(feature = "equiv")]
    pub(crate) fn negated(self) -> Predicate {
        use Predicate::*;
        let pairs = [(Eq, Ne), (Ugt, Ule), (Uge, Ult), (Sgt, Sle), (Sge, Slt)];
        pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == self).map_or(self, |pair| pair.1)
    }

    /// The predicate of the same `icmp` with its operands exchanged.
    #[cfg(feature = "equiv")]
    pub(crate) fn swapped(self) -> Predicate {
        use Predicate::*;
        let pairs = [(Ugt, Ult), (Uge, Ule), (Sgt, Slt), (Sge, Sle)];
        pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == self).map_or(self, |pair| pair.1)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Predicate::Sgt | Predicate::Sge | Predicate::Slt | Predicate::Sle)
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn holds_for_nan(self) -> bool {
        use Predicate::*;
        matches!(self, Ueq | Une | Ugt | Uge | Ult | Ule | Uno | True)
    }
}

bitflags::bitflags! {
    /// Poison-generating, fast-math and memory-access flags.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// `inbounds`
        const INBOUNDS = 1;
        /// `nusw`
        const NUSW = 1 << 1;
        /// `nuw`
        const NUW = 1 << 2;
        /// `nsw`
        const NSW = 1 << 3;
        /// `exact`
        const EXACT = 1 << 4;
        /// `disjoint`
        const DISJOINT = 1 << 5;
        /// `nneg`
        const NNEG = 1 << 6;
        /// `samesign`
        const SAMESIGN = 1 << 7;
        /// `reassoc`
        const REASSOC = 1 << 8;
        /// `nnan`
        const NNAN = 1 << 9;
        /// `ninf`
        const NINF = 1 << 10;
        /// `nsz`
        const NSZ = 1 << 11;
        /// `arcp`
        const ARCP = 1 << 12;
        /// `contract`
        const CONTRACT = 1 << 13;
        /// `afn`
        const AFN = 1 << 14;
        /// `fast`: all seven fast-math flags.
        const FAST = 0x7f << 8;
        /// `atomic`
        const ATOMIC = 1 << 15;
        /// `volatile`
        const VOLATILE = 1 << 16;
    }
}

macro_rules! flag_words {
    ($($word:literal $flag:ident),*) => {
        impl Flags {
            const WORDS: &[(&str, Flags)] = &[$(($word, Flags::$flag)),*];

            pub(crate) fn from_word(word: &str) -> Option<Flags> {
                match word { $($word => Some(Flags::$flag),)* _ => None }
            }
        }
    };
}

flag_words!("inbounds" INBOUNDS, "nusw" NUSW, "nuw" NUW, "nsw" NSW, "exact" EXACT, "disjoint" DISJOINT, "nneg" NNEG,
    "samesign" SAMESIGN, "fast" FAST, "reassoc" REASSOC, "nnan" NNAN, "ninf" NINF, "nsz" NSZ, "arcp" ARCP,
    "contract" CONTRACT, "afn" AFN, "atomic" ATOMIC, "volatile" VOLATILE);

/// Each flag with a space before it, in LLVM's order.
impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = *self;
        for &(word, flag) in Flags::WORDS {
            if left.contains(flag) {
                left -= flag;
                write!(f, " {word}")?;
            }
        }
        Ok(())
    }
}

impl Opcode {
    /// The flags that IR allows on arithmetic, comparisons and addresses. A dump may print others.
    pub(crate) fn allowed_flags(self) -> Flags {
        use Opcode::*;
        match self {
            Add | Sub | Mul | Shl | Trunc => Flags::NUW | Flags::NSW,
            UDiv | SDiv | LShr | AShr => Flags::EXACT,
            Or => Flags::DISJOINT,
            ZExt | UiToFp => Flags::NNEG,
            ICmp => Flags::SAMESIGN,
            GetElementPtr => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp => Flags::FAST,
            _ => Flags::empty(),
        }
    }
}
