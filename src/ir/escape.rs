//! Names in the lines of a module, and which internal globals have their addresses given away.
//!
//! It works on text, so that an audit need not parse the functions that it drops. It finds only what is certain: LLVM
//! may take any other internal global to be apart from every pointer.

use rustc_hash::FxHashSet;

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

/// The names, each with its `@`, of the internal variables that are stored, returned, or passed on to be kept.
pub(crate) fn escaped_globals(module: &str) -> Vec<String> {
    let is_internal = |line: &&str| {
        line.starts_with('@')
            && (line.contains(" = internal ") || line.contains(" = private "))
            && line.contains(" global ")
    };
    let mut internal: FxHashSet<&str> = module.lines().filter(is_internal).filter_map(reference).collect();
    if internal.is_empty() {
        return Vec::new();
    }
    let keeps_nothing = |line: &&str| {
        line.starts_with("declare ")
            && (line.contains("captures(none)") || line.contains("nocapture") || line.contains("@llvm."))
    };
    let harmless: FxHashSet<&str> = module.lines().filter(keeps_nothing).filter_map(global_name).collect();
    let mut escaped = Vec::new();
    for line in module.lines().map(str::trim_start).filter(|line| line.contains('@')) {
        let given_away = references(part_that_gives_away(line, &harmless));
        escaped.extend(given_away.filter(|name| internal.remove(name)).map(String::from));
    }
    escaped
}

fn part_that_gives_away<'l>(line: &'l str, harmless: &FxHashSet<&str>) -> &'l str {
    if let Some(stored) = line.strip_prefix("store ptr ") {
        let is_expression = stored.starts_with("getelementptr");
        stored.split(if is_expression { ')' } else { ',' }).next().unwrap_or_default()
    } else if line.starts_with("ret ptr ") {
        line
    } else if line.starts_with('@') && !line.starts_with("@llvm.") {
        line.split_once(" = ").map_or("", |(_, initializer)| initializer)
    } else if line.contains("call ")
        && global_name(line).is_some_and(|it| !harmless.contains(it) && !it.starts_with("@llvm."))
    {
        line
    } else {
        ""
    }
}
