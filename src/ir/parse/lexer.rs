//! Tokens of LLVM's textual IR.

use std::borrow::Cow;
use std::fmt::Write;

use crate::diagnostic::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword or a number.
    Word,
    /// A word or a string with a colon after it.
    Label,
    Local,
    Global,
    /// `!name`, `!12`, or a `!` before a brace or a string.
    Metadata,
    /// `#12` or `#dbg_value`.
    Hash,
    String,
    Symbol(u8),
    /// A string or a comment that never ends.
    Unterminated,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub span: Span,
}

const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'$' | b'.' | b'_' | b'-');
        byte += 1;
    }
    table
};

fn name_end(bytes: &[u8], from: usize) -> usize {
    from + bytes[from..].iter().position(|&byte| !NAME_BYTES[byte as usize]).unwrap_or(bytes.len() - from)
}

fn string_end(bytes: &[u8], quote: usize) -> Option<usize> {
    memchr::memchr(b'"', &bytes[quote + 1..]).map(|len| quote + len + 2)
}

/// The first token at or after `at`.
#[inline]
pub(super) fn token_at(text: &str, mut at: usize) -> Token {
    let bytes = text.as_bytes();
    let first = loop {
        match bytes.get(at) {
            Some(b' ' | b'\t' | b'\r' | b'\n') => at += 1,
            Some(b';') => at = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |len| at + len),
            Some(b'/') if bytes.get(at + 1) == Some(&b'*') => match text[at + 2..].find("*/") {
                Some(len) => at += len + 4,
                None => return Token { kind: Kind::Unterminated, span: Span::new(at, bytes.len()) },
            },
            Some(&byte) => break byte,
            None => return Token { kind: Kind::End, span: Span::new(at, at) },
        }
    };
    let labelled = |kind, end: usize| if bytes.get(end) == Some(&b':') { (Kind::Label, end + 1) } else { (kind, end) };
    let (kind, end) = match first {
        b'%' | b'@' => {
            let kind = if first == b'%' { Kind::Local } else { Kind::Global };
            match bytes.get(at + 1) {
                Some(b'"') => string_end(bytes, at + 1).map_or((Kind::Unterminated, bytes.len()), |end| (kind, end)),
                Some(&byte) if NAME_BYTES[byte as usize] => (kind, name_end(bytes, at + 1)),
                _ => (Kind::Symbol(first), at + 1),
            }
        }
        b'!' => {
            let mut end = name_end(bytes, at + 1);
            while bytes.get(end) == Some(&b'\\') {
                end = name_end(bytes, end + 1);
            }
            (Kind::Metadata, end)
        }
        b'#' => (Kind::Hash, name_end(bytes, at + 1)),
        b'"' => string_end(bytes, at).map_or((Kind::Unterminated, bytes.len()), |end| labelled(Kind::String, end)),
        _ if NAME_BYTES[first as usize] || first == b'+' => {
            let end = name_end(bytes, at + 1);
            let in_exponent = bytes.get(end) == Some(&b'+') && matches!(bytes[end - 1], b'e' | b'E' | b'p' | b'P');
            labelled(Kind::Word, if in_exponent { name_end(bytes, end + 1) } else { end })
        }
        _ => (Kind::Symbol(first), at + text[at..].chars().next().map_or(1, char::len_utf8)),
    };
    Token { kind, span: Span::new(at, end) }
}

/// The names of the globals in a constant that is kept as text.
pub(crate) fn globals_in(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let tokens = std::iter::successors(Some(token_at(text, 0)), |token| Some(token_at(text, token.span.end as usize)));
    let globals = tokens.take_while(|token| token.kind != Kind::End).filter(|token| token.kind == Kind::Global);
    globals.map(|token| name_key(&text[token.span.range()][1..]))
}

/// The end of the line at `at`, or of a later line if brackets are open there. `None` if they never close.
pub(super) fn entity_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    // Debug information is most of a file. Its lines end in a bracket and the next starts with `!`.
    let line_end = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |len| at + len);
    if matches!(bytes[at..line_end].last(), Some(b')' | b'}')) && bytes.get(line_end + 1) == Some(&b'!') {
        return Some(line_end);
    }
    let (mut depth, mut end) = (0usize, at);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\n' if depth == 0 => break,
            b';' => {
                at = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |len| at + len);
                continue;
            }
            b'"' => at = string_end(bytes, at)? - 1,
            b'(' | b'{' | b'[' => depth += 1,
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
        if !byte.is_ascii_whitespace() {
            end = at;
        }
    }
    (depth == 0).then_some(end)
}

/// The bytes of a string's inside, with `\\` and `\XX` decoded.
pub(crate) fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut at) = (Vec::with_capacity(text.len()), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let escaped = || text.get(at + 1..at + 3).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        let (decoded, len) = match byte {
            b'\\' if text.as_bytes().get(at + 1) == Some(&b'\\') => (byte, 2),
            b'\\' => escaped().map_or((byte, 1), |decoded| (decoded, 3)),
            _ => (byte, 1),
        };
        bytes.push(decoded);
        at += len;
    }
    bytes
}

/// The one spelling that LLVM prints for a name, so that `"x"` and `x` are the same name.
pub(super) fn canonical_name(name: &str) -> Cow<'_, str> {
    let Some(inside) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else { return name.into() };
    let bytes = unescape(inside);
    let plain = bytes.iter().all(|&byte| NAME_BYTES[byte as usize] && byte != b'$');
    let mut spelled = String::with_capacity(name.len());
    for &byte in &bytes {
        match byte {
            b'\\' => spelled.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => spelled.push(byte.into()),
            _ => _ = write!(spelled, "\\{byte:02X}"),
        }
    }
    if plain && !bytes.first().is_some_and(u8::is_ascii_digit) { spelled } else { format!("\"{spelled}\"") }.into()
}

/// As [`canonical_name`], for a name that may be written with or without quotes around a `$`.
pub(super) fn name_key(name: &str) -> Cow<'_, str> {
    if !name.starts_with('"') && name.as_bytes().contains(&b'$') {
        return format!("\"{name}\"").into();
    }
    canonical_name(name)
}
