//! Faults at their lines, and how they are shown.

use std::fmt;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::{MOST_EXPLAINED, Rule, Severity, Source, Span};

/// Longer lines are not quoted: laying them out would take time in proportion for each fault.
const LONGEST_QUOTED_LINE: usize = 10_000;

/// A fault whose places are still of the checker's own kind `P`.
#[derive(Clone, Debug)]
pub(crate) struct Finding<P> {
    pub rule: Rule,
    pub message: String,
    pub at: P,
    pub label: String,
    pub related: Option<(P, String)>,
    pub notes: Vec<String>,
}

impl<P> Finding<P> {
    pub fn new(rule: Rule, at: P, message: impl Into<String>) -> Self {
        Finding { rule, message: message.into(), at, label: String::new(), related: None, notes: Vec::new() }
    }

    pub fn label(self, label: impl Into<String>) -> Self {
        Finding { label: label.into(), ..self }
    }

    pub fn related(self, at: P, label: impl Into<String>) -> Self {
        Finding { related: Some((at, label.into())), ..self }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn locate(self, span_of: impl Fn(P) -> Span) -> Finding<Span> {
        let Finding { rule, message, at, label, related, notes } = self;
        let related = related.map(|(at, label)| (span_of(at), label));
        Finding { rule, message, at: span_of(at), label, related, notes }
    }
}

/// One broken rule, at one place.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    finding: Finding<Span>,
    severity: Severity,
    line: usize,
    column: usize,
}

impl Diagnostic {
    /// The rule that is broken.
    pub fn rule(&self) -> Rule {
        self.finding.rule
    }

    /// Whether this is an error or a warning.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.finding.message
    }

    /// The line of the use, from 1. For a plan that was built or edited, it is a line of the printed plan.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column of the use in characters, from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// The rest of the explanation: the incoming block, the definition, a path that avoids it.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        let Finding { label, related, notes, .. } = &self.finding;
        let labels = std::iter::once(label).chain(related.iter().map(|(_, label)| label));
        labels.chain(notes).map(String::as_str).filter(|note| !note.is_empty())
    }
}

/// Every fault of one plan or function, in the order of their lines. `Display` shows them with the source.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    source: Option<Arc<Source>>,
}

impl Report {
    pub(crate) fn new(source: &Arc<Source>, mut findings: Vec<Finding<Span>>) -> Self {
        findings.sort_by_key(|finding| finding.at.start);
        // Counting on from the fault before keeps many faults on one long line linear.
        let (mut last_line, mut last_offset, mut column) = (0, 0, 1);
        let diagnostics = findings.into_iter().map(|finding| {
            let (line, bytes) = source.line_at(finding.at.start);
            if line != last_line {
                (last_line, last_offset, column) = (line, bytes.start, 1);
            }
            column += source.text[last_offset..finding.at.start as usize].chars().count();
            last_offset = finding.at.start as usize;
            Diagnostic { severity: finding.rule.severity(), finding, line, column }
        });
        Report { diagnostics: diagnostics.collect(), source: Some(source.clone()) }
    }

    /// True when there is no error. There may be warnings.
    pub fn is_valid(&self) -> bool {
        self.errors().next().is_none()
    }

    /// Errors and warnings.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The errors alone.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Whether any diagnostic is of `rule`.
    pub fn breaks(&self, rule: Rule) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.rule() == rule)
    }

    /// Keeps the diagnostics for which `keep` is true.
    pub fn retain(&mut self, keep: impl FnMut(&Diagnostic) -> bool) {
        self.diagnostics.retain(keep);
    }

    /// Makes each diagnostic of `rule` an error.
    pub fn deny(&mut self, rule: Rule) {
        for diagnostic in self.diagnostics.iter_mut().filter(|diagnostic| diagnostic.rule() == rule) {
            diagnostic.severity = Severity::Error;
        }
    }

    /// The text of the line that `diagnostic` is at.
    pub fn source_line(&self, diagnostic: &Diagnostic) -> &str {
        let source = self.source.as_ref().filter(|source| diagnostic.finding.at.start as usize <= source.text.len());
        source.map_or("", |source| &source.text[source.line_at(diagnostic.finding.at.start).1])
    }

    /// The faults with their source lines, under the name `file`, with terminal colours or without.
    pub fn render(&self, file: &str, colour: bool) -> String {
        let Some(source) = &self.source else { return String::new() };
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        // Errors must not be crowded out by warnings.
        let warnings = self.diagnostics.iter().filter(|diagnostic| diagnostic.severity != Severity::Error);
        let mut text = String::new();
        for diagnostic in self.errors().chain(warnings).take(MOST_EXPLAINED) {
            text += &render_one(diagnostic, source, file, &renderer);
            text += "\n\n";
        }
        if self.diagnostics.len() > MOST_EXPLAINED {
            let all = self.diagnostics.len();
            text += &format!("... and {} more, of {all} faults in all\n\n", all - MOST_EXPLAINED);
        }
        text
    }
}

fn render_one(diagnostic: &Diagnostic, source: &Source, file: &str, renderer: &Renderer) -> String {
    let Finding { rule, message, at, label, related, notes } = &diagnostic.finding;
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let mut group = annotate_snippets::Group::with_title(level.primary_title(message).id(rule.id()));
    let places = std::iter::once((AnnotationKind::Primary, *at, label))
        .chain(related.iter().map(|(at, label)| (AnnotationKind::Context, *at, label)));
    let places: Vec<_> = places.map(|(kind, at, label)| (kind, at, label, source.line_at(at.start))).collect();
    if places.iter().any(|(.., (_, bytes))| bytes.len() > LONGEST_QUOTED_LINE) {
        let origin = annotate_snippets::Origin::path(file).line(diagnostic.line).char_column(diagnostic.column);
        group = group.element(origin);
    } else {
        // Near places share a snippet. Far ones get one each, so that the text between them is never scanned.
        let near = |a: &(_, _, _, (usize, _)), b: &(_, _, _, (usize, _))| a.3.0.abs_diff(b.3.0) < 200;
        for together in places.chunk_by(near) {
            let lines = together.iter().map(|(.., line)| line);
            let (first_line, start) = lines.clone().map(|(line, bytes)| (*line, bytes.start)).min().unwrap_or_default();
            let end = lines.map(|(_, bytes)| bytes.end).max().unwrap_or_default();
            let annotations = together.iter().map(|(kind, at, label, (_, bytes))| {
                let within = |offset: u32| (offset as usize).min(bytes.end) - start;
                kind.span(within(at.start)..within(at.end)).label((!label.is_empty()).then_some(*label))
            });
            let snippet = Snippet::source(&source.text[start..end]).line_start(first_line).path(file);
            group = group.element(snippet.annotations(annotations));
        }
    }
    renderer.render(&[group.elements(notes.iter().map(|note| Level::NOTE.message(note)))])
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.render("<text>", false).trim_end())
    }
}

impl std::error::Error for Report {}
