//! Text that was read, and places in it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Span { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Whole lines of a file, from `first_line` on.
#[derive(Debug)]
pub(crate) struct Source {
    pub text: String,
    pub first_line: usize,
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// The most text that a [`Span`] is trusted to index.
    pub const MAX_BYTES: usize = 1 << 30;

    pub fn new(text: String, first_line: usize) -> Arc<Self> {
        Arc::new(Source { text, first_line, line_starts: OnceLock::new() })
    }

    pub fn slice(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    /// The number of the line that holds `offset`, and the line's bytes without its ending.
    pub fn line_at(&self, offset: u32) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr_iter(b'\n', self.text.as_bytes());
            std::iter::once(0).chain(breaks.map(|at| at as u32 + 1)).collect()
        });
        let index = starts.partition_point(|&start| start <= offset) - 1;
        let start = starts[index] as usize;
        let end = starts.get(index + 1).map_or(self.text.len(), |&next| next as usize - 1);
        (self.first_line + index, start..start + self.text[start..end].trim_end_matches('\r').len())
    }

    pub fn line(&self, span: Span) -> usize {
        self.line_at(span.start).0
    }

    /// Line and column, both from 1. Columns count characters.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let (line, bytes) = self.line_at(span.start);
        (line, self.text[bytes.start..span.start as usize].chars().count() + 1)
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> ReadError {
        let (line, column) = self.position(span);
        ReadError { line, column, message: message.into() }
    }
}

/// Why text could not be read as IR or as a plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}:{column}: {message}")]
#[non_exhaustive]
pub struct ReadError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// What is wrong there.
    pub message: String,
}

impl ReadError {
    pub(crate) fn at_line(line: usize, message: impl Into<String>) -> Self {
        ReadError { line, column: 1, message: message.into() }
    }
}
