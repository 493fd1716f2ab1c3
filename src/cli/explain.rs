//! `vplanck explain`, and `docs/reference/rules.md`. The examples are file tests, so they cannot go stale.

use std::fmt::Write;

use crate::diagnostic::Rule;

macro_rules! examples {
    ($($id:literal $extension:literal,)*) => {
        /// Each rule's id, with a wrong example and its right twin.
        const EXAMPLES: &[(&str, [&str; 2])] = &[$(($id, [
            include_str!(concat!("../../plans/rules/", $id, ".wrong.", $extension)),
            include_str!(concat!("../../plans/rules/", $id, ".right.", $extension)),
        ])),*];
    };
}

examples! {
    "use-before-def" "vplan",
    "phi-dominance" "vplan",
    "phi-incoming" "vplan",
    "undefined-value" "vplan",
    "duplicate-definition" "vplan",
    "phi-position" "vplan",
    "header-phi" "vplan",
    "terminator" "vplan",
    "sibling-edge" "vplan",
    "region-boundary" "vplan",
    "unreachable-block" "vplan",
    "ir-recipe" "vplan",
    "wrapped-twice" "vplan",
    "operand-count" "vplan",
    "lane-mask-phi" "vplan",
    "vector-length" "vplan",
    "prefix-mask" "vplan",
    "type-mismatch" "vplan",
    "varying-branch" "vplan",
"loop-form" "vplan",
"guessed-reading" "vplan",
"lost-recipe" "vplan",
    "unbound-plan" "vplan",
    "unknown-recipe" "vplan",
    "token-phi" "ll",
    "token-select" "ll",
    "convergence-placement" "ll",
    "convergence-token" "ll",
    "convergence-nesting" "ll",
    "convergence-heart" "ll",
    "convergence-mix" "ll",
    "block-order" "ll",
}

/// The examples that say `; ir: loop.ll` are bound to this.
const SOURCE: &str = include_str!("../../plans/rules/loop.ll");

fn examples(rule: Rule) -> impl Iterator<Item = (&'static str, &'static str)> {
    let pair = EXAMPLES.iter().filter(move |row| row.0 == rule.id()).flat_map(|row| row.1);
    ["Wrong", "Right"].into_iter().zip(pair)
}

/// Breaks `text` into lines that fit a terminal.
fn wrapped(text: &str) -> String {
    const COLUMNS: usize = 100;
    let mut lines = vec![String::new()];
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.len() + word.len() < COLUMNS) {
            Some(line) => line.extend([if line.is_empty() { "" } else { " " }, word]),
            None => lines.push(word.into()),
        }
    }
    lines.join("\n")
}

pub(super) fn text(rule: Option<Rule>, markdown: bool) -> String {
    let mut text = String::new();
    if let Some(rule) = rule {
        _ = writeln!(text, "{rule} ({}): {}\n\n{}", rule.severity().as_str(), rule.summary(), wrapped(rule.details()));
        let source = examples(rule).any(|(_, example)| example.contains("; ir:")).then_some(("loop.ll", SOURCE));
        for (title, example) in examples(rule).chain(source) {
            _ = write!(text, "\n{title}:\n\n");
            example.lines().for_each(|line| _ = writeln!(text, "{}", format!("    {line}").trim_end()));
        }
    } else if markdown {
        text += "# Rules\n\n`vplanck explain --markdown` writes this page. The examples are the file tests in `plans/rules/`.\n\n";
        text += "| rule | severity | broken when |\n|---|---|---|\n";
        Rule::ALL.iter().for_each(|rule| {
            _ = writeln!(text, "| [`{rule}`](#{rule}) | {} | {} |", rule.severity().as_str(), rule.summary())
        });
        for &rule in Rule::ALL {
            _ = writeln!(text, "\n## {rule}\n\n{}", wrapped(rule.details()));
            examples(rule).for_each(|(title, example)| _ = writeln!(text, "\n{title}:\n\n```text\n{example}```"));
        }
    } else {
        Rule::ALL
            .iter()
            .for_each(|rule| _ = writeln!(text, "{rule:<22} {:<8} {}", rule.severity().as_str(), rule.summary()));
        text += "\n`vplanck explain RULE` gives a rule in full, with a wrong and a right example.\n";
    }
    text
}
