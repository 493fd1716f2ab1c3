//! Notices a known recipe in a form that no known LLVM prints. Giving it its old meaning could be a false verdict.

use crate::ir::{Flags, Opcode, Predicate, Type};
use crate::plan::{Kind, ReductionOp};

/// The words that a kind's text may have besides its name, flags, types and numbers.
fn further_words(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Op(Opcode::GetElementPtr) => &["Inv", "Var"],
        Kind::Op(Opcode::Select) => &["condition", "is", "loop", "invariant", "single-scalar"],
        Kind::Op(Opcode::Load | Opcode::Store) | Kind::VpLoad | Kind::VpStore | Kind::FirstFaultingLoad => &["align"],
        Kind::Op(_) => &["to"],
        Kind::Induction | Kind::DerivedIv => &["truncated", "to"],
        Kind::VectorPointer => &["reverse"],
        Kind::ReductionPhi => &["VF", "scaled", "by", "any-of", "find-iv", "find-last", "in-loop", "ordered"],
        Kind::ReductionResult => &["any-of", "find-iv", "find-last", "in-loop", "ordered"],
        Kind::Reduce => &[
            "with",
            "final",
            "reduction",
            "value",
            "stored",
            "in",
            "invariant",
            "address",
            "sank",
            "outside",
            "of",
            "loop",
        ],
        Kind::Expression => &["to"],
        Kind::BranchOnMask => &["All-One"],
        Kind::Histogram => &["buckets:", "inc:", "dec:", "mask:"],
        _ => &[],
    }
}

/// `text` is the recipe's text after its head, with marks for its values and without its place in the source.
pub(super) fn is_unseen(kind: Kind, text: &str) -> bool {
    // These hold free text, which their own readers refuse if they do not understand it.
    let has_free_text = kind.is_unknown()
        || matches!(kind, Kind::Op(Opcode::Call) | Kind::ExpandScev | Kind::Interleave | Kind::LiveOut);
    if has_free_text {
        return false;
    }
    // Braces hold a lit test's pattern. Metadata comes last.
    let text = text.split(['!', '{']).next().unwrap_or(text);
    let is_separator =
        |it: char| it.is_ascii_control() || matches!(it, ' ' | ',' | '(' | ')' | '[' | ']' | '<' | '>' | '/');
    let mut words = text.split(is_separator).filter(|word| word.starts_with(|first: char| first.is_ascii_alphabetic()));
    words.any(|word| !is_known(kind, word))
}

fn is_known(kind: Kind, word: &str) -> bool {
    let names_operation = || {
        let operation = word.trim_start_matches("vp.").trim_start_matches("partial.").trim_start_matches("reduce.");
        Opcode::from_word(operation).is_some() || ReductionOp::from_name(operation).is_some()
    };
    let has_operation = matches!(
        kind,
        Kind::Reduce
            | Kind::PartialReduce
            | Kind::Expression
            | Kind::ReductionPhi
            | Kind::ReductionResult
            | Kind::VpOperation
    );
    kind.row().word.split(' ').any(|own| own == word)
        || Flags::from_word(word).is_some()
        || further_words(kind).contains(&word)
        || (has_operation && names_operation())
        || (matches!(kind, Kind::Op(Opcode::ICmp | Opcode::FCmp)) && Predicate::from_word(word).is_some())
        || matches!(word, "x" | "vscale" | "addrspace" | "badref" | "S-" | "V")
        || Type::read_start(word).is_some()
}
