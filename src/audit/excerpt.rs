//! Cuts a module, as LLVM prints it, down to some functions and what they refer to.
//!
//! This works on lines, and parses only the functions that name an internal variable which it keeps.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::log::Tables;
use super::trim::{table_declaration, without_debug_types};
use crate::ir::references::{global_name, reference, references};
use crate::ir::{Module, split_variant};

const LINKAGES: [&str; 7] =
    ["private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr"];

/// What every excerpt has.
const SETTINGS: [&str; 4] = ["target ", "source_filename", "!llvm.module.flags", "!llvm.dbg.cu"];

/// A module's top-level entities.
pub(crate) struct Entities<'m> {
    /// In the module's order.
    texts: Vec<&'m str>,
    /// By a name such as `@f`, `!7`, `#2`, `%struct.s` or `$f`.
    named: FxHashMap<&'m str, usize>,
    /// By the function's name, without quotes and escapes.
    definitions: FxHashMap<String, usize>,
    settings: Vec<usize>,
    /// The internal variables that have escaped, once that has been asked.
    escaped: OnceCell<FxHashSet<&'m str>>,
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
    let is_kept = |word: &&str| word.starts_with('#') || word.ends_with("unnamed_addr");
    let attributes: Vec<_> = rest[end..].split(' ').filter(is_kept).collect();
    format!("declare {}{} {}", words.join(" "), &rest[..end], attributes.join(" "))
}

/// The name, with its `@`, of a variable that only its module can name.
fn internal_variable(entity: &str) -> Option<&str> {
    let name = reference(entity).filter(|name| name.starts_with('@'))?;
    let mut words = entity[name.len()..].split(' ').skip(2);
    let is_internal = matches!(words.next(), Some("internal" | "private"));
    (is_internal && words.find(|word| matches!(*word, "global" | "constant")) == Some("global")).then_some(name)
}

/// The vector functions that a `vector-function-abi-variant` attribute names, each in brackets.
fn variants(entity: &str) -> impl Iterator<Item = &str> {
    let lists = entity.split("\"vector-function-abi-variant\"=\"").skip(1).filter_map(|rest| rest.split('"').next());
    lists.flat_map(|list| list.split(',')).filter_map(split_variant).map(|(_, function)| function)
}

impl<'m> Entities<'m> {
    pub fn new(module: &'m str) -> Self {
        let mut entities = Entities {
            texts: Vec::new(),
            named: FxHashMap::default(),
            definitions: FxHashMap::default(),
            settings: Vec::new(),
            escaped: OnceCell::new(),
        };
        let mut start = 0;
        while start < module.len() {
            let rest = &module[start..];
            let end = if rest.starts_with("define ") {
                memchr::memmem::find(rest.as_bytes(), b"\n}").map(|at| at + 2)
            } else {
                memchr::memchr(b'\n', rest.as_bytes())
            };
            let entity = &rest[..end.unwrap_or(rest.len())];
            entities.add(entity);
            start += entity.len() + 1;
        }
        entities
    }

    fn add(&mut self, entity: &'m str) {
        let index = self.texts.len();
        self.texts.push(entity);
        let name = if entity.starts_with("define ") || entity.starts_with("declare ") {
            global_name(entity)
        } else {
            reference(entity.strip_prefix("attributes ").unwrap_or(entity))
        };
        match name {
            Some(name) => {
                self.named.insert(name, index);
                if entity.starts_with("define ") {
                    self.definitions.insert(super::names::symbol(&name[1..]), index);
                }
            }
            None if SETTINGS.iter().any(|setting| entity.starts_with(setting)) => self.settings.push(index),
            None => {}
        }
    }

    pub fn definition(&self, function: &str) -> Option<&'m str> {
        self.definitions.get(function).map(|&index| self.texts[index])
    }

    /// The function's name as the IR spells it, with its `@`.
    pub fn spelling(&self, function: &str) -> Option<&'m str> {
        global_name(self.definition(function)?)
    }

    fn escaped_variables(&self) -> FxHashSet<&'m str> {
        let variables: FxHashSet<&str> = self.texts.iter().filter_map(|text| internal_variable(text)).collect();
        let names_one = |text: &str| {
            memchr::memchr_iter(b'@', text.as_bytes())
                .filter_map(|at| reference(&text[at..]))
                .any(|it| variables.contains(it))
        };
        // A call of a function that is left out lets its arguments escape, as one of any definition does.
        let matters = |text: &&&str| !text.starts_with('!') && (!text.starts_with("define ") || names_one(text));
        let (module, _) = Module::read(self.texts.iter().filter(matters).flat_map(|text| [*text, "\n"]).collect());
        variables.into_iter().filter(|name| module.has_escaped(&name[1..])).collect()
    }

    /// Other functions are left as declarations.
    pub fn excerpt(&self, functions: &[&str]) -> String {
        let mut tables = Tables::default();
        let excerpt = self.excerpt_without_tables(functions, &mut tables);
        tables.put_back(&excerpt)
    }

    /// Long constants are left as declarations too, and are added to `tables`.
    pub fn excerpt_without_tables(&self, functions: &[&str], tables: &mut Tables) -> String {
        let own: FxHashSet<usize> = functions.iter().filter_map(|&name| self.definitions.get(name).copied()).collect();
        let mut work: Vec<usize> = own.iter().chain(&self.settings).copied().collect();
        let mut seen: FxHashSet<usize> = work.iter().copied().collect();
        let mut kept = BTreeMap::new();
        while let Some(index) = work.pop() {
            let text = self.texts[index];
            let text = match text.starts_with("define ") {
                true if own.contains(&index) => text.into(),
                true => declaration(text),
                false => without_debug_types(text).into_owned(),
            };
            let text = match table_declaration(&text) {
                Some(declaration) => {
                    tables.0.entry(declaration.clone()).or_insert(text.into());
                    declaration
                }
                None => text,
            };
            // A bare `comdat` is the one with the entity's own name.
            let has_comdat = text.lines().next().is_some_and(|first| first.contains(" comdat"));
            let comdat = global_name(&text).filter(|_| has_comdat).map(|name| format!("${}", &name[1..]));
            let found = references(&text).chain(comdat.as_deref()).filter_map(|name| self.named.get(name).copied());
            let variants = variants(&text).filter_map(|name| self.named.get(format!("@{name}").as_str()).copied());
            work.extend(found.chain(variants).filter(|&found| seen.insert(found)));
            kept.insert(index, text);
        }
        let mut excerpt: String = kept.values().flat_map(|entity| [entity, "\n"]).collect();
        // The code that gives such an address away may have been dropped.
        let variables = kept.keys().filter_map(|&index| internal_variable(self.texts[index]));
        let escaped = variables.filter(|name| self.escaped.get_or_init(|| self.escaped_variables()).contains(name));
        for (name, number) in escaped.zip(0..) {
            excerpt += &format!("@vplanck.escaped.{number} = global ptr {name}\n");
        }
        excerpt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_says_what_escapes_in_the_functions_that_it_drops() {
        let module = "@kept = internal global i64 0\n@given = internal global i64 0\n\
            define void @f() {\n  store i8 0, ptr @kept\n  store i8 0, ptr @given\n  ret void\n}\n\
            define ptr @g(i64 %i) {\n  store i8 1, ptr @kept\n  %p = getelementptr i8, ptr @given, i64 %i\n  ret ptr %p\n}\n";
        let excerpt: Module = Entities::new(module).excerpt(&["f"]).parse().unwrap();
        assert!(excerpt.function("g").is_none());
        assert_eq!(["kept", "given"].map(|name| excerpt.has_escaped(name)), [false, true]);
    }
}
