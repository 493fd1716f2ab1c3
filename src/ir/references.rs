//! The names that text refers to, for the tools that cut modules up without parsing them.

/// The name, with its sigil, that `text` starts with.
pub(crate) fn reference(text: &str) -> Option<&str> {
    let length = match text.as_bytes() {
        [b'@' | b'%' | b'$', b'"', rest @ ..] => memchr::memchr(b'"', rest)? + 2,
        [b'@' | b'%' | b'$', rest @ ..] => {
            rest.iter().take_while(|it| it.is_ascii_alphanumeric() || b"$._-".contains(it)).count()
        }
        [b'!' | b'#', rest @ ..] => rest.iter().take_while(|it| it.is_ascii_digit()).count(),
        _ => 0,
    };
    (length > 0).then(|| &text[..=length])
}

pub(crate) fn references(text: &str) -> impl Iterator<Item = &str> {
    let sigils = text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'@' | b'%' | b'$' | b'!' | b'#'));
    sigils.filter_map(|(at, _)| reference(&text[at..]))
}

pub(crate) fn global_name(entity: &str) -> Option<&str> {
    references(entity).find(|name| name.starts_with('@'))
}
