//! Many modules as one, so that one run of a compiler serves them all.
//!
//! It works on lines, as LLVM and we print them. What a module defines gets a suffix, and its attribute groups and
//! metadata get new numbers. Of declarations and settings with one name, the first holds.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use crate::ir::references::{global_name, reference};
use crate::ir::suffixed;

/// What the names of the module at this position end in.
pub(super) fn suffix(position: usize) -> String {
    format!(".of{position}")
}

/// The name that a line defines, with its sigil.
fn defined(line: &str) -> Option<&str> {
    match line.as_bytes().first()? {
        b'@' | b'%' | b'$' if !line.starts_with("@llvm.") => reference(line),
        _ if line.starts_with("define ") => global_name(line),
        _ => None,
    }
}

/// What a line says of the whole module, or declares.
fn shared(line: &str) -> Option<&str> {
    let is_setting = ["target ", "source_filename", "@llvm."].iter().any(|start| line.starts_with(start));
    let is_named_metadata = line.starts_with('!') && reference(line).is_none() && !line.starts_with("!llvm.dbg.cu");
    if line.starts_with("declare ") {
        global_name(line)
    } else if is_setting || is_named_metadata {
        line.split(" =").next()
    } else {
        None
    }
}

struct Renaming<'m> {
    own: FxHashSet<&'m str>,
    suffix: String,
    first_number: u64,
    next_number: u64,
}

impl Renaming<'_> {
    fn write(&mut self, mut line: &str, out: &mut String) {
        while let Some(at) = line.find(['@', '%', '$', '!', '#', '"']) {
            let (before, rest) = line.split_at(at);
            let string = rest.strip_prefix('"').and_then(|inside| inside.find('"')).map(|length| &rest[..length + 2]);
            let token = string.or_else(|| reference(rest)).unwrap_or(&rest[..1]);
            let (sigil, name) = token.split_at(1);
            out.push_str(before);
            if let ("!" | "#", Ok(number)) = (sigil, name.parse::<u32>()) {
                let number = self.first_number + u64::from(number);
                self.next_number = self.next_number.max(number + 1);
                _ = write!(out, "{sigil}{number}");
            } else if self.own.contains(token) {
                _ = write!(out, "{sigil}{}", suffixed(name, &self.suffix));
            } else {
                out.push_str(token);
            }
            line = &rest[token.len()..];
        }
        out.extend([line, "\n"]);
    }
}

/// The functions keep their order. A module that is alone stays as it is.
pub(super) fn link(modules: &[String]) -> String {
    if let [only] = modules {
        return only.clone();
    }
    let (mut text, mut seen, mut first_number) = (String::new(), FxHashSet::default(), 0);
    for (position, module) in modules.iter().enumerate() {
        let own = module.lines().filter_map(defined).collect();
        let mut renaming = Renaming { own, suffix: suffix(position), first_number, next_number: first_number };
        for line in module.lines().filter(|line| shared(line).is_none_or(|name| seen.insert(name))) {
            renaming.write(line, &mut text);
        }
        first_number = renaming.next_number;
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn modules_keep_their_own_globals_attributes_and_metadata() {
        let module = |value: u8| {
            format!(
                "@g = global [3 x i8] c\"@g{value}\"\ndeclare void @h()\ndefine ptr @f() #0 {{\n  ret ptr @g, !x !0\n}}\n\
                 attributes #0 = {{ \"a\"=\"#{value}\" }}\n!0 = !{{i8 {value}}}\n"
            )
        };
        let second = "@g.of1 = global [3 x i8] c\"@g2\"\ndefine ptr @f.of1() #1 {\n  ret ptr @g.of1, !x !1\n}\n\
                      attributes #1 = { \"a\"=\"#2\" }\n!1 = !{i8 2}\n";
        let linked = super::link(&[module(1), module(2)]);
        assert!(linked.ends_with(second), "{linked}");
        assert_eq!(linked.parse::<crate::ir::Module>().unwrap().functions().count(), 2);
    }
}
