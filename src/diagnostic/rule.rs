//! The table of rules, which `vplanck explain` and `docs/reference/rules.md` are written from.

use std::fmt;

/// How much a broken rule weighs. Only an error makes a verdict `invalid`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// The plan or function is wrong.
    Error,
    /// Something deserves a look, or was not checked.
    Warning,
}

impl Severity {
    /// `error` or `warning`.
    pub fn as_str(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

/// A rule that a plan or an IR function can break. Two rules are equal when their ids are.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Rule {
    id: &'static str,
    severity: Severity,
    summary: &'static str,
    details: &'static str,
}

impl Rule {
    /// A rule of your own, for a [`Verifier`](crate::Verifier).
    pub const fn new(id: &'static str, severity: Severity, summary: &'static str) -> Rule {
        Rule { id, severity, summary, details: "" }
    }

    /// The built-in rule with this id.
    pub fn from_id(id: &str) -> Option<Rule> {
        Rule::ALL.iter().copied().find(|rule| rule.id == id)
    }

    /// The stable name, such as `use-before-def`.
    pub fn id(self) -> &'static str {
        self.id
    }

    /// The severity that a fault has unless it is allowed or denied.
    pub fn severity(self) -> Severity {
        self.severity
    }

    /// When the rule is broken, in one line.
    pub fn summary(self) -> &'static str {
        self.summary
    }

    /// The rule in full, with its exceptions.
    pub fn details(self) -> &'static str {
        self.details
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id)
    }
}

macro_rules! rules {
    ($($name:ident $id:literal $severity:ident $summary:literal $details:literal)*) => {
        impl Rule {
            $(
                #[doc = concat!("`", $id, "`: ", $summary, ".")]
                pub const $name: Rule =
                    Rule { id: $id, severity: Severity::$severity, summary: $summary, details: $details };
            )*
            /// Every built-in rule.
            pub const ALL: &'static [Rule] = &[$(Rule::$name),*];
        }
    };
}

rules! {
    USE_BEFORE_DEF "use-before-def" Error
    "an ordinary operand's definition does not come strictly before it"
    "Plans and IR. Every path from the entry to a use must pass the definition first, so a recipe cannot use \
     itself, and a value leaves a replicate region only through a predicated phi. Uses in unreachable blocks are \
        not faults. As in LLVM main, neither are uses of a `masked-cond`, nor those on the way to an exit of the \
        values in its block: that block is yet to be linearized."

    PHI_DOMINANCE "phi-dominance" Error
    "a phi operand's definition does not dominate the end of its incoming block"
    "Plans and IR. A phi reads each operand at the end of the block that it comes in from. The operand's label or \
     position picks that block, never its value: one value may fill two positions and be right in only one."

    PHI_INCOMING "phi-incoming" Error
    "a phi's operands do not match its block's incoming edges"
    "Plans and IR. Each label names a predecessor, and each predecessor has an operand. Operands for the same \
     predecessor agree. A predicated phi stands at the join of a replicate region. A wrapped IR phi with no plan \
     operands at all is not connected yet, and passes."

    UNDEFINED_VALUE "undefined-value" Error
    "an operand is defined nowhere and cannot be a live-in"
    "Plans and IR. A `vp<...>` needs a recipe, a region or a `Live-in` line, and `<badref>` is a dangling value. \
     An `ir<...>` that no recipe defines is a live-in; `lost-recipe` checks those."

    DUPLICATE_DEFINITION "duplicate-definition" Error
    "one name has two definitions"
    "Plans and IR. Uses of such a name are not checked, because the text does not say which definition they mean. \
     `ir<%x>` and `ir<%x>.1` are different names."

    PHI_POSITION "phi-position" Error
    "a phi stands after something that is not a phi"
    "Plans and IR. Phis come first in their block, and `CURRENT-ITERATION-PHI` first of all. A blend is not a phi."

    HEADER_PHI "header-phi" Error
    "a header phi stands outside a loop header, or another kind of phi stands in one"
    "Plans. A header is the entry of a loop region, at any depth, or the target of a back edge. Inductions, \
     reductions, recurrences and lane-mask phis stand only there, and predicated and resume phis never do."

    TERMINATOR "terminator" Error
    "a block's branch is missing, misplaced, or does not fit its successors"
    "Plans and IR. A plan block ends in a branch when it has several successors or is a loop region's exiting \
     block, and has a branch nowhere else. The plan's entry and other wrapped IR blocks may have several successors \
     and no branch, because the IR holds it. An IR block ends in exactly one terminator."

    SIBLING_EDGE "sibling-edge" Error
    "an edge joins nodes of different regions"
    "Plans. Control enters and leaves a region through the region's own edges."

    REGION_BOUNDARY "region-boundary" Error
    "a region lacks one entry or one exiting node, or an edge enters an entry or leaves an exiting node"
    "Plans and IR. A loop region's back edge is implied, never written. Nothing branches to the entry of a plan \
     or of a function either."

    UNREACHABLE_BLOCK "unreachable-block" Warning
    "no path from the entry reaches a block, so dominance is not checked in it"
    "Plans. The warning is given once for each unreachable part of the graph."

    IR_RECIPE "ir-recipe" Error
    "a wrapped IR instruction stands in a block that wraps no IR block"
    "Plans. `IR` lines belong in `ir-bb<...>` blocks."

    WRAPPED_TWICE "wrapped-twice" Error
    "two blocks wrap the same IR block"
    "Plans. Wrapped blocks without a name cannot be told apart, and pass."

    OPERAND_COUNT "operand-count" Error
    "a recipe has too few or too many operands or results for its kind"
    "Plans. The bounds allow a mask, a part and the other operands that LLVM 19 to main add to a kind."

    LANE_MASK_PHI "lane-mask-phi" Error
    "a header has several active-lane-mask phis before unrolling"
    "Plans. Unrolling makes one for each part. The plan's name says whether that has happened: `UF={2}`."

    VECTOR_LENGTH "vector-length" Error
    "an explicit vector length is used where none belongs"
    "Plans. The result of `EXPLICIT-VECTOR-LENGTH` feeds the length operand of vector-predicated loads, stores, \
     reductions and intrinsics, the VF operand of inductions and pointers, and scalar bookkeeping. It is never a \
     widened recipe's data, address or mask."

    PREFIX_MASK "prefix-mask" Error
    "`last-active-lane` is taken of a mask that may have gaps"
    "Plans. The operand must be true up to some lane and false after it: a header mask, an active lane mask, or a \
     comparison of a rising counter with a bound that is the same in all lanes, or the `and` of such masks."

    TYPE_MISMATCH "type-mismatch" Error
    "an operand's type does not fit its use"
    "Plans and IR. Built plans are typed. A dump has the types that it states, those that follow from them, and \
        with `--ir` those of its loop. Operands whose types stay unknown pass."
    VARYING_BRANCH "varying-branch" Error
        "a loop's latch branches on a value that varies by lane"
        "Plans. All lanes leave a loop together. A branch on an active lane mask means its first lane, and passes."
    LOOP_FORM "loop-form" Warning
        "a plain cycle is not in the form that LLVM main asks for"
        "Plans. A header has two predecessors, and a latch has its exit first and its header last. Earlier LLVMs \
        do not keep to that, and a branch that was built from IR keeps the IR's order."
    GUESSED_READING "guessed-reading" Warning
        "the text leaves something open, and the verdict rests on the reader's choice"
        "Plans. LLVM 19 and 20 print a join's phi without labels and never print the order of predecessors, so its \
        operands are paired with the blocks that they dominate. A plan in a later spelling is read by position."

    LOST_RECIPE "lost-recipe" Error
    "a value of the loop has lost its recipe, and only looks like a live-in"
    "Plans, with `--ir`. An `ir<%x>` that no recipe defines must be defined outside the loop. Values that the \
     vectorizer added to the IR are not in the source, and pass."

    UNBOUND_PLAN "unbound-plan" Warning
    "a dump, or its numbered values, cannot be matched with the IR"
    "Plans, with `--ir`. LLVM renumbers values such as `%7` as it inserts instructions, so their types and origins \
     may go unchecked. Run `opt -passes=instnamer` on the IR before you vectorize it."

    UNKNOWN_RECIPE "unknown-recipe" Warning
    "the kind is not known, so only its def-use was checked"
    "Plans. The warning is given once for each kind in a plan. Passes treat such a recipe as having effects."

    TOKEN_PHI "token-phi" Error
    "a token-like value passes through a phi, a select or a blend"
    "Plans and IR. `token` and target types such as `target(\"dx.RawBuffer\", half, 1, 0)` must stay traceable to \
     one definition. Other target types, such as `spirv.Image`, may pass. For a target type in an IR \
     `select`, see `token-select`."

    TOKEN_SELECT "token-select" Warning
    "a value of a token-like target type passes through an IR `select`"
    "IR. The language forbids it, but LLVM 22's verifier lets it through, so it is an error only with \
     `--deny token-select`."

    CONVERGENCE_PLACEMENT "convergence-placement" Error
    "a convergence intrinsic stands where it may not"
    "IR. `entry` stands in the entry block of a convergent function. Neither `entry` nor `loop` follows a \
     convergent operation in its own block."

    CONVERGENCE_TOKEN "convergence-token" Error
    "a `convergencectrl` bundle is missing, misplaced or malformed"
    "IR. `loop` takes a token, and `entry` and `anchor` take none. A call has at most one such bundle, with one \
     token, which one of the three intrinsics made. As in LLVM 22, the call need not be convergent."

    CONVERGENCE_NESTING "convergence-nesting" Error
    "the regions of two convergence tokens overlap without nesting"
    "IR. Using a token ends the life of every token that was made after it."

    CONVERGENCE_HEART "convergence-heart" Error
    "a token from outside a cycle is used in it, other than by the cycle's one heart"
    "IR. The heart is a `loop` intrinsic in the header of a reducible cycle, and a cycle has at most one."

    CONVERGENCE_MIX "convergence-mix" Error
    "a function has both controlled and uncontrolled convergent calls"
    "IR. Once a function uses convergence tokens, each of its convergent calls needs one."

    BLOCK_ORDER "block-order" Error
    "an IR block stands before its dominator"
    "IR, and off unless `--deny block-order`. SPIR-V requires this order; `vplanck opt --passes sort-blocks` makes it."
}
