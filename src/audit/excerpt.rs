//! Cuts a module, as LLVM prints it, down to one function and what that refers to.
//!
//! LLVM prints the whole module for each function, so this works on lines, and parses nothing that it drops.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

const LINKAGES: [&str; 7] =
    ["private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr"];

/// The `@name` or `!7` that `text` starts with.
fn reference(text: &str) -> Option<&str> {
    let length = match text.as_bytes() {
        [b'@', b'"', rest @ ..] => memchr::memchr(b'"', rest)? + 2,
        [b'@', rest @ ..] => rest.iter().take_while(|it| it.is_ascii_alphanumeric() || b"$._-".contains(it)).count(),
        [b'!', rest @ ..] => rest.iter().take_while(|it| it.is_ascii_digit()).count(),
        _ => 0,
    };
    (length > 0).then(|| &text[..=length])
}

fn references(text: &str) -> impl Iterator<Item = &str> {
    memchr::memchr2_iter(b'@', b'!', text.as_bytes()).filter_map(|at| reference(&text[at..]))
}

/// A definition's first line as a declaration, with its attributes.
fn declaration(definition: &str) -> String {
    let header = definition.lines().next().unwrap_or_default();
    let (before, rest) = header.split_at(header.find('@').unwrap_or(0));
    let words: Vec<_> = before.split(' ').skip(1).filter(|word| !LINKAGES.contains(word)).collect();
    let (name, mut depth) = (reference(rest).unwrap_or_default(), 0);
    let closes = |character: char| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    };
    let end = rest[name.len()..].find(closes).map_or(rest.len(), |at| name.len() + at + 1);
    let attributes = rest[end..].split(' ').find(|word| word.starts_with('#')).unwrap_or_default();
    format!("declare {}{} {attributes}", words.join(" "), &rest[..end])
}

/// `function` is the name as LLVM's banner has it, without quotes.
pub(super) fn excerpt(module: &str, function: &str) -> String {
    // Both hold each entity with its place in the text.
    let (mut named, mut kept) = (FxHashMap::default(), BTreeMap::new());
    let (mut work, mut start) = (Vec::new(), 0);
    while start < module.len() {
        let rest = &module[start..];
        let is_definition = rest.starts_with("define ");
        let end = match is_definition {
            true => memchr::memmem::find(rest.as_bytes(), b"\n}").map(|at| at + 2),
            false => memchr::memchr(b'\n', rest.as_bytes()),
        };
        let entity = &rest[..end.unwrap_or(rest.len())];
        let is_function = is_definition || entity.starts_with("declare ");
        let name = if is_function { references(entity).find(|name| name.starts_with('@')) } else { reference(entity) };
        let is_setting = ["target ", "source_filename", "%", "$", "attributes ", "!llvm.module.flags", "!llvm.dbg.cu"];
        match name {
            Some(name) if is_definition && name[1..].trim_matches('"') == function => {
                work.push((start, entity.to_owned()))
            }
            Some(name) => _ = named.insert(name, (start, entity)),
            None if is_setting.iter().any(|it| entity.starts_with(it)) => work.push((start, entity.to_owned())),
            None => {}
        }
        start += entity.len() + 1;
    }
    while let Some((place, entity)) = work.pop() {
        for (place, found) in references(&entity).filter_map(|name| named.remove(name)) {
            work.push((place, if found.starts_with("define ") { declaration(found) } else { found.to_owned() }));
        }
        kept.insert(place, entity);
    }
    let own = kept.values().find(|it| it.starts_with("define ")).cloned().unwrap_or_default();
    let is_used =
        |entity: &&String| !entity.starts_with('$') || own.contains(&entity.split(' ').next().unwrap_or_default()[1..]);
    kept.values().filter(is_used).flat_map(|entity| [entity, "\n"]).collect()
}
