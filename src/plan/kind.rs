//! What is known about each kind of recipe. The reader, the printer, the verifier and the passes all consult this table.

use crate::graph::PhiClass;
use crate::ir::{Class, Opcode};

/// How a recipe is carried out across the lanes: the word that starts its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// `EMIT`: on as many lanes as its users need.
    Emit,
    /// `EMIT-SCALAR`: on the first lane.
    EmitScalar,
    /// `WIDEN`, `WIDEN-CAST`, `WIDEN-PHI` and the like: on all lanes at once.
    Widen,
    /// `CLONE`: once, for all lanes.
    Clone,
    /// `REPLICATE`: on one lane after another.
    Replicate,
    /// The kind says it, as `BLEND` and `SCALAR-STEPS` do.
    Own,
}

impl Form {
    pub(crate) fn spelling(self) -> &'static str {
        match self {
            Form::Emit => "EMIT",
            Form::EmitScalar => "EMIT-SCALAR",
            Form::Widen => "WIDEN",
            Form::Clone => "CLONE",
            Form::Replicate => "REPLICATE",
            Form::Own => "",
        }
    }

    pub(crate) fn from_head(head: &str) -> Option<Form> {
        Some(match head {
            "EMIT" => Form::Emit,
            "WIDEN" | "WIDEN-CAST" | "WIDEN-GEP" | "WIDEN-SELECT" | "WIDEN-CALL" | "WIDEN-INTRINSIC" | "WIDEN-PHI" => {
                Form::Widen
            }
            "CLONE" => Form::Clone,
            "REPLICATE" => Form::Replicate,
            "EMIT-SCALAR" | "SCALAR-CAST" | "SCALAR-PHI" => Form::EmitScalar,
            "" => Form::Own,
            _ => return None,
        })
    }
}

/// What a recipe does besides giving its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Nothing: it can be moved, repeated or dropped.
    Pure,
    /// It can be dropped, but traps for some operands, so it cannot be moved to where it would run more often.
    Traps,
    /// It reads memory.
    Reads,
    /// It writes memory, or its effects are not known.
    Writes,
    /// It ends its block and picks a successor.
    Branches,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    /// The word that starts the line, before any result.
    pub head: &'static str,
    /// The words after the result, or after the head.
    pub word: &'static str,
    pub phi: Option<PhiClass>,
    pub effect: Effect,
    /// The least and the most, where [`MANY`] is no limit.
    pub operands: (u8, u8),
    pub results: (u8, u8),
}

pub(crate) const MANY: u8 = u8::MAX;

macro_rules! phi_class {
    (No) => {
        None
    };
    ($class:ident) => {
        Some(PhiClass::$class)
    };
}

macro_rules! kinds {
    ($($name:ident $head:literal $word:literal $phi:ident $effect:ident $operands:tt $results:tt)*) => {
        /// What a recipe computes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            /// An IR operation, in one of the [`Form`]s.
            Op(Opcode),
            $(#[doc = concat!("`", $head, " ", $word, "`")] $name,)*
        }

        impl Kind {
            const OWN: &[Kind] = &[$(Kind::$name),*];

            const OWN_ROWS: &[Row] = &[$(Row {
                head: $head,
                word: $word,
                phi: phi_class!($phi),
                effect: Effect::$effect,
                operands: $operands,
                results: $results,
            }),*];

            /// A match that gives numbers in order needs no jump, and the verifier asks for each recipe.
            #[inline(always)]
            pub(crate) fn row(self) -> &'static Row {
                enum Position {
                    $($name),*
                }
                &ROWS[match self {
                    Kind::Op(opcode) => opcode as usize,
                    $(Kind::$name => Opcode::ALL.len() + Position::$name as usize,)*
                }]
            }
        }
    };
}

kinds! {
    // kind               head                     word                              phi class  effect   operands  results
    CanonicalIv           "EMIT"                   "CANONICAL-INDUCTION"             Header     Pure     (2, 2)    (1, 1)
    Induction             ""                       "WIDEN-INDUCTION"                 Induction  Pure     (2, 5)    (1, 1)
    Llvm19Induction       "WIDEN-INDUCTION"        "phi"                             Induction  Pure     (1, 1)    (1, 1)
    PointerInduction      "EMIT"                   "WIDEN-POINTER-INDUCTION"         Induction  Pure     (1, 5)    (1, 1)
    ReductionPhi          "WIDEN-REDUCTION-PHI"    "phi"                             Header     Pure     (2, 3)    (1, 1)
    RecurrencePhi         "FIRST-ORDER-RECURRENCE-PHI" "phi"                         Header     Pure     (2, 2)    (1, 1)
    LaneMaskPhi           "ACTIVE-LANE-MASK-PHI"   "phi"                             Header     Pure     (2, 3)    (1, 1)
    VectorLengthPhi       "EXPLICIT-VECTOR-LENGTH-BASED-IV-PHI" "phi"                Header     Pure     (2, 2)    (1, 1)
    CurrentIterationPhi   "CURRENT-ITERATION-PHI"  "phi"                             Header     Pure     (2, 2)    (1, 1)
    PredicatedPhi         "PHI-PREDICATED-INSTRUCTION" ""                            Predicated Pure     (1, 1)    (1, 1)
    ResumePhi             "EMIT"                   "resume-phi"                      Resume     Pure     (2, 2)    (1, 1)
    IrPhi                 "IR"                     "phi"                             Wrapped    Writes   (0, MANY) (0, 0)
    Ir                    "IR"                     ""                                No         Writes   (0, 0)    (0, 0)
    LiveOut               "Live-out"               ""                                No         Writes   (1, 1)    (0, 0)
    BranchOnMask          "BRANCH-ON-MASK"         ""                                No         Branches (0, 1)    (0, 0)
    BranchOnCond          "EMIT"                   "branch-on-cond"                  No         Branches (1, 1)    (0, 0)
    BranchOnCount         "EMIT"                   "branch-on-count"                 No         Branches (2, 2)    (0, 0)
    BranchOnTwoConds      "EMIT"                   "branch-on-two-conds"             No         Branches (2, 2)    (0, 0)
    Blend                 "BLEND"                  ""                                No         Pure     (1, MANY) (1, 1)
    ScalarSteps           ""                       "SCALAR-STEPS"                    No         Pure     (2, 4)    (1, 1)
    DerivedIv             ""                       "DERIVED-IV"                      No         Pure     (3, 3)    (1, 1)
    VectorPointer         ""                       "vector-pointer"                  No         Pure     (1, 3)    (1, 1)
    VectorEndPointer      ""                       "vector-end-pointer"              No         Pure     (2, 3)    (1, 1)
    ReverseVectorPointer  ""                       "reverse-vector-pointer"          No         Pure     (2, 3)    (1, 1)
    ExpandScev            "EMIT"                   "EXPAND SCEV"                     No         Traps    (0, 0)    (1, 1)
    WideCanonicalIv       "EMIT"                   "WIDEN-CANONICAL-INDUCTION"       No         Pure     (1, 2)    (1, 1)
    Interleave            "INTERLEAVE-GROUP"       ""                                No         Writes   (1, MANY) (0, MANY)
    Reduce                "REDUCE"                 ""                                No         Pure     (2, 4)    (1, 1)
    PartialReduce         "PARTIAL-REDUCE"         ""                                No         Pure     (2, 4)    (1, 1)
    Expression            "EXPRESSION"             ""                                No         Pure     (2, MANY) (1, 1)
    Histogram             "WIDEN-HISTOGRAM"        ""                                No         Writes   (2, 3)    (0, 0)
    FirstFaultingLoad     "WIDEN-FF"               "load"                            No         Reads    (1, 3)    (1, 2)
    VpLoad                "WIDEN"                  "vp.load"                         No         Reads    (2, 3)    (1, 1)
    VpStore               "WIDEN"                  "vp.store"                        No         Writes   (3, 4)    (0, 0)
    VpOperation           "WIDEN"                  "vp."                             No         Traps    (2, 3)    (1, 1)
    Not                   "EMIT"                   "not"                             No         Pure     (1, 1)    (1, 1)
    LogicalAnd            "EMIT"                   "logical-and"                     No         Pure     (2, 2)    (1, 1)
    LogicalOr             "EMIT"                   "logical-or"                      No         Pure     (2, 2)    (1, 1)
    PtrAdd                "EMIT"                   "ptradd"                          No         Pure     (2, 2)    (1, 1)
    WidePtrAdd            "EMIT"                   "wide-ptradd"                     No         Pure     (2, 2)    (1, 1)
    Splice                "EMIT"                   "first-order splice"              No         Pure     (2, 2)    (1, 1)
    Reverse               "EMIT"                   "reverse"                         No         Pure     (1, 1)    (1, 1)
    Broadcast             "EMIT"                   "broadcast"                       No         Pure     (1, 1)    (1, 1)
    BuildVector           "EMIT"                   "buildvector"                     No         Pure     (1, MANY) (1, 1)
    BuildStructVector     "EMIT"                   "buildstructvector"               No         Pure     (1, MANY) (1, 1)
    Unpack                "EMIT"                   "unpack"                          No         Pure     (1, 1)    (1, 1)
    StepVector            "EMIT"                   "step-vector"                     No         Pure     (0, 0)    (1, 1)
    VScale                "EMIT"                   "vscale"                          No         Pure     (0, 0)    (1, 1)
    WideIvStep            "EMIT"                   "wide-iv-step"                    No         Pure     (2, 2)    (1, 1)
    ActiveLaneMask        "EMIT"                   "active lane mask"                No         Pure     (2, 3)    (1, 1)
    VectorLength          "EMIT"                   "EXPLICIT-VECTOR-LENGTH"          No         Pure     (1, 2)    (1, 1)
    TripCountMinusVf      "EMIT"                   "TC > VF ? TC - VF : 0"           No         Pure     (1, 2)    (1, 1)
    PartIncrement         "EMIT"                   "VF * Part +"                     No         Pure     (1, 3)    (1, 1)
    AnyOf                 "EMIT"                   "any-of"                          No         Pure     (1, MANY) (1, 1)
    FirstActiveLane       "EMIT"                   "first-active-lane"               No         Pure     (1, MANY) (1, 1)
    LastActiveLane        "EMIT"                   "last-active-lane"                No         Pure     (1, MANY) (1, 1)
    ReductionStart        "EMIT"                   "reduction-start-vector"          No         Pure     (3, 3)    (1, 1)
    ReductionResult       "EMIT"                   "compute-reduction-result"        No         Pure     (1, MANY) (1, 1)
    AnyOfResult           "EMIT"                   "compute-anyof-result"            No         Pure     (3, MANY) (1, 1)
    FindIvResult          "EMIT"                   "compute-find-iv-result"          No         Pure     (3, MANY) (1, 1)
    ExtractFromEnd        "EMIT"                   "extract-from-end"                No         Pure     (2, 2)    (1, 1)
    ExtractLastElement    "EMIT"                   "extract-last-element"            No         Pure     (1, 1)    (1, 1)
    ExtractLastLane       "EMIT"                   "extract-last-lane"               No         Pure     (1, 1)    (1, 1)
    ExtractLastPart       "EMIT"                   "extract-last-part"               No         Pure     (1, 1)    (1, 1)
    ExtractLastActive     "EMIT"                   "extract-last-active"             No         Pure     (3, MANY) (1, 1)
    ExtractPenultimate    "EMIT"                   "extract-penultimate-element"     No         Pure     (1, 1)    (1, 1)
    ExtractLane           "EMIT"                   "extract-lane"                    No         Pure     (2, MANY) (1, 1)
    ExitingIvValue        "EMIT"                   "exiting-iv-value"                No         Pure     (1, 2)    (1, 1)
    MaskedCond            "EMIT"                   "masked-cond"                     No         Pure     (1, 2)    (1, 1)
    ResumeForEpilogue     "EMIT"                   "resume-for-epilogue"             No         Writes   (1, 2)    (1, 1)
    AliasMask             "EMIT"                   "incoming-alias-mask"             No         Pure     (0, 0)    (1, 1)
    ActiveLaneCount       "EMIT"                   "num-active-lanes"                No         Pure     (1, MANY) (1, 1)
    WideLaneMask          "EMIT"                   "wide active lane mask"           No         Pure     (3, 3)    (1, 1)
    MaskPart              "EMIT"                   "extract-vector-for-part"         No         Pure     (2, 2)    (1, 1)
    InsertLane            "EMIT"                   "insertelement"                   No         Pure     (3, 3)    (1, 1)
    UnknownPhi            "any other phi"          "with labels"                     General    Writes   (0, MANY) (0, MANY)
    Unknown               "any other head"         "or word"                         No         Writes   (0, MANY) (0, MANY)
    Opaque                "OPAQUE"                 ""                                No         Writes   (0, MANY) (0, MANY)
    OpaquePhi             "OPAQUE-PHI"             ""                                General    Writes   (0, MANY) (0, MANY)
    OpaqueHeaderPhi       "OPAQUE-HEADER-PHI"      ""                                Header     Writes   (0, MANY) (0, MANY)
    OpaqueInduction       "OPAQUE-INDUCTION-PHI"   ""                                Induction  Writes   (0, MANY) (0, MANY)
    OpaquePredicatedPhi   "OPAQUE-PREDICATED-PHI"  ""                                Predicated Writes   (0, MANY) (0, MANY)
    OpaqueResumePhi       "OPAQUE-RESUME-PHI"      ""                                Resume     Writes   (0, MANY) (0, MANY)
    OpaqueWrappedPhi      "OPAQUE-WRAPPED-PHI"     ""                                Wrapped    Writes   (0, MANY) (0, MANY)
}

const ROW_COUNT: usize = Opcode::ALL.len() + Kind::OWN.len();

/// The operations' rows, and then the others.
static ROWS: [Row; ROW_COUNT] = {
    let (mut rows, mut index) = ([operation_row(Opcode::Add); ROW_COUNT], 0);
    while index < ROW_COUNT {
        rows[index] = match index.checked_sub(Opcode::ALL.len()) {
            None => operation_row(Opcode::ALL[index]),
            Some(own) => Kind::OWN_ROWS[own],
        };
        index += 1;
    }
    rows
};

/// Operand counts leave out the mask, which some forms add.
const fn operation_row(opcode: Opcode) -> Row {
    use Opcode::*;
    let (effect, operands, results) = match (opcode.class(), opcode) {
        (_, UDiv | SDiv | URem | SRem) => (Effect::Traps, (2, 2), (1, 1)),
        (Class::IntBinary | Class::FloatBinary, _) | (_, ICmp | FCmp | ExtractElement) => {
            (Effect::Pure, (2, 2), (1, 1))
        }
        (Class::Cast, _) | (_, FNeg | Freeze) => (Effect::Pure, (1, 1), (1, 1)),
        (_, Select | InsertElement) => (Effect::Pure, (3, 3), (1, 1)),
        (Class::Pure, _) => (Effect::Pure, (1, MANY), (1, 1)),
        // A block that has lost all its edges keeps its phis, with no operands.
        (_, Phi) => (Effect::Pure, (0, MANY), (1, 1)),
        (_, Load) => (Effect::Reads, (1, 1), (1, 1)),
        (_, Store) => (Effect::Writes, (2, 2), (0, 0)),
        (_, Switch) => (Effect::Branches, (1, MANY), (0, 0)),
        _ => (Effect::Writes, (0, MANY), (0, 1)),
    };
    let phi = if matches!(opcode, Phi) { Some(PhiClass::General) } else { None };
    Row { head: "", word: opcode.spelling(), phi, effect, operands, results }
}

impl From<Opcode> for Kind {
    fn from(opcode: Opcode) -> Kind {
        Kind::Op(opcode)
    }
}

impl Kind {
    /// LLVM's own kinds, of any release.
    #[cfg(feature = "cli")]
    pub(crate) fn known() -> impl Iterator<Item = Kind> {
        Kind::OWN.iter().copied().filter(|kind| !kind.is_unknown())
    }

    /// Whether it is a phi for dominance. A blend is not.
    pub fn is_phi(self) -> bool {
        self.row().phi.is_some()
    }

    /// Whether it ends a block and picks a successor.
    pub fn is_branch(self) -> bool {
        self.row().effect == Effect::Branches
    }

    /// The words that name the kind in a dump, such as `add` or `WIDEN-REDUCTION-PHI`.
    pub fn name(self) -> &'static str {
        let Row { head, word, .. } = self.row();
        if matches!(self, Kind::Unknown | Kind::UnknownPhi) {
            "unknown"
        } else if Form::from_head(head).is_some() {
            word
        } else {
            head
        }
    }

    /// Whether only the recipe's text, results and operands are known: the table lacks the kind, or it is opaque.
    pub fn is_unknown(self) -> bool {
        matches!(self, Kind::Unknown | Kind::UnknownPhi) || self.is_opaque()
    }

    pub(crate) fn is_opaque(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Opaque
                | OpaquePhi
                | OpaqueHeaderPhi
                | OpaqueInduction
                | OpaquePredicatedPhi
                | OpaqueResumePhi
                | OpaqueWrappedPhi
        )
    }

    /// The opaque kind for a phi of this class, or for any other operation.
    pub(crate) fn opaque(class: Option<PhiClass>) -> Kind {
        Kind::OWN.iter().copied().find(|kind| kind.is_opaque() && kind.row().phi == class).unwrap_or(Kind::Opaque)
    }

    pub(crate) fn is_header_phi(self) -> bool {
        matches!(self.row().phi, Some(PhiClass::Header | PhiClass::Induction))
    }

    /// The form of a recipe of this kind for which none is chosen.
    pub(crate) fn usual_form(self) -> Form {
        match self {
            Kind::Op(Opcode::Phi) => Form::EmitScalar,
            Kind::Op(_) => Form::Emit,
            _ => Form::from_head(self.row().head).unwrap_or(Form::Own),
        }
    }

    /// The form and kind of a line with this head, whose text goes on with `rest` after any results.
    pub(crate) fn recognize(head: &str, rest: &str) -> (Form, Kind) {
        let own = || Kind::OWN.iter().copied();
        let Some(form) = Form::from_head(head) else {
            return (Form::Own, own().find(|kind| kind.row().head == head).unwrap_or(Kind::Unknown));
        };
        let first = &rest[..rest.bytes().position(|byte| byte == b' ').unwrap_or(rest.len())];
        if let Some(opcode) = Opcode::from_word(first).filter(|_| form != Form::Own) {
            return (form, Kind::Op(opcode));
        }
        let spells = |kind: &Kind| {
            let Row { head, word, .. } = kind.row();
            let ends_word = |after: &str| after.is_empty() || after.starts_with([' ', ',']) || word.ends_with('.');
            word.as_bytes().first() == rest.as_bytes().first()
                && rest.strip_prefix(word).is_some_and(ends_word)
                && Form::from_head(head).is_some()
        };
        (form, own().find(spells).unwrap_or(Kind::Unknown))
    }
}
