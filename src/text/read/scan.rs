//! Finding values, comments and FileCheck patterns in one line of a plan.

use std::ops::Range;

/// One line of a plan, without indentation, quoting, comment or trailing blanks.
#[derive(Clone, Copy, Debug)]
pub(in crate::text) struct Line<'a> {
    pub text: &'a str,
    /// Where `text` starts in the source.
    pub offset: usize,
    /// In a lit test: whether FileCheck lets other lines stand before this one.
    pub after_gap: bool,
}

impl Line<'_> {
    pub fn span(&self, range: Range<usize>) -> crate::diagnostic::Span {
        crate::diagnostic::Span::new(self.offset + range.start, self.offset + range.end)
    }

    pub fn whole(&self) -> crate::diagnostic::Span {
        self.span(0..self.text.len())
    }
}

/// The length of the quoted string or FileCheck pattern that `bytes` starts with, or else 1.
pub(super) fn atom_len(bytes: &[u8]) -> usize {
    let until = |close: &[u8]| memchr::memmem::find(&bytes[2..], close).map_or(bytes.len(), |at| at + 4);
    match bytes {
        [b'"', rest @ ..] => memchr::memchr(b'"', rest).map_or(1, |at| at + 2),
        [b'{', b'{', ..] => until(b"}}"),
        [b'[', b'[', ..] => {
            // A capture's regex may end in a bracket of its own, as in `[[N:[0-9]]]`.
            let len = until(b"]]");
            let count = |bracket: u8| bytes[..len].iter().filter(|&&byte| byte == bracket).count();
            len + usize::from(count(b'[') > count(b']') && bytes.get(len) == Some(&b']'))
        }
        _ => 1,
    }
}

/// The first place outside strings and patterns where `stop` holds of the bytes from there on.
pub(super) fn find_outside(text: &str, mut stop: impl FnMut(&[u8]) -> bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while at < bytes.len() {
        if stop(&bytes[at..]) {
            return Some(at);
        }
        at += atom_len(&bytes[at..]);
    }
    None
}

/// `text` without a `;` comment and trailing blanks.
pub(in crate::text) fn without_comment(text: &str) -> &str {
    let comment = memchr::memchr(b';', text.as_bytes()).and_then(|_| find_outside(text, |rest| rest[0] == b';'));
    text[..comment.unwrap_or(text.len())].trim_ascii_end()
}

/// The next `ir<...>`, `vp<...>` or `<badref>` at or after `from`, with any suffix such as `.1`.
/// `Err` has the start of a value whose `>` is missing.
pub(super) fn next_value(text: &str, mut from: usize) -> Result<Option<Range<usize>>, usize> {
    let bytes = text.as_bytes();
    while let Some(open) = bytes[from..].iter().position(|&byte| byte == b'<' || byte == b'"').map(|at| from + at) {
        from = open + atom_len(&bytes[open..]);
        if bytes[open..].starts_with(b"<badref>") {
            return Ok(Some(open..open + "<badref>".len()));
        }
        let start = open.saturating_sub(2);
        let starts_word = start == 0 || !bytes[start - 1].is_ascii_alphanumeric();
        if !matches!(&bytes[start..=open], b"ir<" | b"vp<") || !starts_word {
            continue;
        }
        let (mut depth, mut end) = (1, open + 1);
        while depth > 0 {
            match bytes.get(end).ok_or(start)? {
                b'<' => depth += 1,
                b'>' => depth -= 1,
                b'"' | b'{' | b'[' => end += atom_len(&bytes[end..]) - 1,
                _ => {}
            }
            end += 1;
        }
        if bytes.get(end) == Some(&b'.') {
            let digits = bytes[end + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            end += if digits > 0 { digits + 1 } else { 0 };
        }
        return Ok(Some(start..end));
    }
    Ok(None)
}

/// The names in a `Successor(s):` list. A name may be empty, and one in quotes may hold a comma.
pub(super) fn split_names(mut list: &str) -> impl Iterator<Item = &str> {
    let mut done = false;
    std::iter::from_fn(move || {
        let comma = find_outside(list, |rest| rest[0] == b',');
        let name = list[..comma.unwrap_or(list.len())].trim_ascii();
        list = &list[comma.map_or(list.len(), |at| at + 1)..];
        (!std::mem::replace(&mut done, comma.is_none())).then_some(name)
    })
}
