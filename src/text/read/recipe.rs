//! One recipe's line: its results, kind, operands and labels, and the text between them.

use std::borrow::Cow;
use std::ops::Range;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::details;
use super::scan::{Line, find_outside, next_value};
use crate::diagnostic::Span;
use crate::ir::Type;
use crate::plan::{Kind, LABEL_MARK, NewRecipe, OPERAND_MARK, RESULT_MARK, Wrapped, is_ir_phi};

/// A value's name as the text has it.
pub(super) type Mention<'a> = (Cow<'a, str>, Span);

/// A recipe whose names are not resolved yet.
pub(super) struct Draft<'a> {
    pub recipe: NewRecipe,
    pub results: SmallVec<[Mention<'a>; 1]>,
    pub operands: SmallVec<[Mention<'a>; 4]>,
    pub labels: Vec<&'a str>,
    /// The types that the text states for its results.
    pub types: Vec<Option<Type>>,
    /// A reduction's phi says which kind it is, as from LLVM 23 on.
    pub names_its_reduction: bool,
    pub span: Span,
}

pub(super) type Problem = (Span, &'static str);

const UNCLOSED: &str = "this value's `<` is never closed";

/// Where `, !dbg FILE:LINE` starts, or else the end.
pub(crate) fn location_start(text: &str) -> usize {
    let start = memchr::memchr(b'!', text.as_bytes()).and_then(|_| find_outside(text, |it| it.starts_with(b", !dbg ")));
    start.unwrap_or(text.len())
}

impl<'a> Draft<'a> {
    fn empty(kind: Kind, line: Line) -> Self {
        let mut recipe = NewRecipe::new(kind, []);
        recipe.results.clear();
        Draft {
            recipe,
            results: SmallVec::new(),
            operands: SmallVec::new(),
            labels: Vec::new(),
            types: Vec::new(),
            names_its_reduction: false,
            span: line.whole(),
        }
    }

    pub fn read(line: Line<'a>) -> Result<Self, Problem> {
        let text = line.text;
        if text.bytes().any(|byte| byte < b'\t') {
            return Err((line.whole(), "this line holds a control character"));
        }
        let head_len =
            text.bytes().position(|byte| matches!(byte, b' ' | b'\t' | b'<' | b'\\' | b'{')).unwrap_or(text.len());
        let head = if text[head_len..].starts_with('<') { "" } else { &text[..head_len] };
        match head {
            "IR" => return Self::wrapped(line),
            "WIDEN-INDUCTION" => return Self::llvm19_induction(line),
            _ => {}
        }
        let mut draft = Draft::empty(Kind::Unknown, line);
        let rest_start = draft.read_results(line, head.len())?;
        let rest = text[rest_start..].trim_ascii_start();
        // A call without a result says so where the result would stand.
        let rest = rest.strip_prefix("void ").unwrap_or(rest);
        let looks_like_recipe =
            !draft.results.is_empty() || (head.len() > 1 && !head.contains(char::is_lowercase)) || head == "Live-out";
        if !looks_like_recipe || head.starts_with(|c: char| !c.is_ascii_uppercase()) {
            return Err((line.whole(), "expected a recipe, `Successor(s):` or `No successors`"));
        }
        (draft.recipe.form, draft.recipe.kind) = Kind::recognize(head, rest);
        // What follows an interleave group's `at` is an IR instruction, not an operand.
        let first_operand = match draft.recipe.kind {
            Kind::Interleave => find_outside(text, |rest| rest[0] == b',').unwrap_or(text.len()),
            Kind::ExpandScev => text.len(),
            _ => rest_start,
        };
        draft.recipe.text.push_str(&text[rest_start..first_operand]);
        // A file's name may look like anything.
        let (text, location) = text.split_at(location_start(text).max(first_operand));
        let words_end = draft.read_operands(Line { text, ..line }, first_operand)?;
        details::read(&mut draft, head, &text[rest_start..words_end.max(rest_start)], text);
        draft.recipe.text.push_str(location);
        Ok(draft)
    }

    /// Takes the values before an `=`, if there is one, and gives where the text after it starts.
    fn read_results(&mut self, line: Line<'a>, head_end: usize) -> Result<usize, Problem> {
        let (text, mut at) = (line.text, 0);
        while let Some(value) = next_value(text, at).map_err(|start| (line.span(start..start + 3), UNCLOSED))? {
            let between = &text[at.max(head_end).min(value.start)..value.start];
            if !matches!(between.trim_ascii(), "" | ",")
                && !between.trim_ascii_end().ends_with(']')
                && !between.contains("Inv")
                && !between.contains("Var")
            {
                break;
            }
            self.recipe.text.push_str(&text[at..value.start]);
            self.recipe.text.push(RESULT_MARK);
            self.results.push((text[value.clone()].into(), line.span(value.clone())));
            at = value.end;
            if let Some(after) = text[at..].trim_ascii_start().strip_prefix('=') {
                let end = text.len() - after.len();
                self.recipe.text.push_str(&text[at..end]);
                return Ok(end);
            }
        }
        self.results.clear();
        self.recipe.text = text[..head_end].into();
        Ok(head_end)
    }

    /// Takes the values from `at` on, with their labels. Gives where the first one starts.
    fn read_operands(&mut self, line: Line<'a>, mut at: usize) -> Result<usize, Problem> {
        let (text, mut search) = (line.text, at);
        let mut first = text.len();
        while let Some(value) = next_value(text, search).map_err(|start| (line.span(start..start + 3), UNCLOSED))? {
            search = value.end;
            // LLVM 22 prints a harmless `<badref>` for a part that an expression hides.
            if self.recipe.kind == Kind::Expression && text[value.clone()].starts_with('<') {
                continue;
            }
            first = first.min(value.start);
            self.recipe.text.push_str(&text[at..value.start]);
            self.recipe.text.push(OPERAND_MARK);
            self.operands.push((text[value.clone()].into(), line.span(value.clone())));
            at = value.end;
            if let Some(label) = self.label(text, &value) {
                self.recipe.text.push_str(&text[at..label.start]);
                self.recipe.text.push(LABEL_MARK);
                self.labels.push(&text[label.clone()]);
                (at, search) = (label.end, label.end);
            }
        }
        self.recipe.text.push_str(&text[at..]);
        if !self.labels.is_empty() && self.labels.len() != self.operands.len() {
            return Err((line.whole(), "either every operand of a phi has a label, or none has"));
        }
        Ok(first)
    }

    /// The label in `[ value, label ]` or `value from label`.
    fn label(&self, text: &str, value: &Range<usize>) -> Option<Range<usize>> {
        if !self.recipe.kind.is_phi() && self.recipe.kind != Kind::Unknown {
            return None;
        }
        let after = text[value.end..].trim_ascii_start();
        let (rest, len) = if self.recipe.kind == Kind::IrPhi {
            let rest = after.strip_prefix("from")?;
            (rest, find_outside(rest, |rest| rest[0] == b',').or_else(|| rest.rfind(')'))?)
        } else {
            let rest = after.strip_prefix(',').filter(|_| text[..value.start].trim_ascii_end().ends_with('['))?;
            (rest, find_outside(rest, |rest| rest[0] == b']')?)
        };
        // An empty name stands between two blanks.
        let (name, start) = (&rest[..len], text.len() - rest.len());
        let blanks = if name.trim_ascii().is_empty() { len.min(1) } else { len - name.trim_ascii_start().len() };
        Some(start + blanks..start + blanks + name.trim_ascii().len())
    }

    /// Only the `(extra operand: ...)` of wrapped IR holds plan values.
    fn wrapped(line: Line<'a>) -> Result<Self, Problem> {
        let text = line.text;
        let is_phi = is_ir_phi(text["IR".len()..].trim_ascii_start());
        let extra = if is_phi || text.ends_with(')') { text.rfind("(extra operand") } else { None };
        let mut draft = Draft::empty(if is_phi || extra.is_some() { Kind::IrPhi } else { Kind::Ir }, line);
        if let Some(extra) = extra {
            draft.read_operands(line, extra)?;
        }
        draft.recipe.text = text[..extra.unwrap_or(text.len())].trim_ascii_end().into();
        draft.recipe.detail = Wrapped::detail(&draft.recipe.text["IR".len()..]);
        Ok(draft)
    }

    /// `WIDEN-INDUCTION %i = phi 0, %inc, ir<1>` defines `ir<%i>`, and only its step is a plan value.
    fn llvm19_induction(line: Line<'a>) -> Result<Self, Problem> {
        let mut draft = Draft::empty(Kind::Llvm19Induction, line);
        let Some((name, _)) = line.text["WIDEN-INDUCTION".len()..].split_once(" = ") else {
            draft.recipe.text = "WIDEN-INDUCTION".into();
            return Ok(draft);
        };
        let (name, end) = (name.trim_ascii(), "WIDEN-INDUCTION".len() + name.len());
        let whole_name = if name.starts_with("ir<") { name.into() } else { format!("ir<{name}>").into() };
        draft.results.push((whole_name, line.span(end - name.len()..end)));
        draft.recipe.text = CompactString::from("WIDEN-INDUCTION ") + RESULT_MARK.encode_utf8(&mut [0; 4]);
        draft.read_operands(line, end)?;
        Ok(draft)
    }

    /// Takes `line` as a further line of this recipe, if it is one.
    pub fn continue_with(&mut self, line: Line<'a>) -> Result<bool, Problem> {
        let text = line.text;
        match self.recipe.kind {
            Kind::Interleave if text.contains(" to index ") || text.contains(" from index ") => {
                let (mut member, start) = (Draft::empty(Kind::Unknown, line), 0);
                let rest = member.read_results(line, start)?;
                member.read_operands(line, rest)?;
                self.recipe.text.push('\n');
                self.recipe.text.push_str(&member.recipe.text);
                details::read_member(self, &member.recipe.text);
                self.results.extend(member.results);
                self.operands.extend(member.operands);
            }
            // LLVM 19 leaks its DOT syntax for a truncated induction. The last line has the result and the step.
            Kind::Llvm19Induction if self.results.is_empty() && text.starts_with('"') => {
                if !text.ends_with('+') {
                    self.recipe.text = "WIDEN-INDUCTION \u{1} = phi \u{2}".into();
                    let inside = Line { text: &text[1..], offset: line.offset + 1, ..line };
                    let mut values = Draft::empty(Kind::Unknown, line);
                    values.read_operands(inside, 0)?;
                    self.results.extend(values.operands.drain(..values.operands.len().min(1)));
                    self.operands = values.operands;
                }
            }
            Kind::Ir if text == "cleanup" || text.starts_with("catch ") || text.starts_with("filter ") => {
                self.recipe.text.push_str("\n      ");
                self.recipe.text.push_str(text);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
