//! What a unit and a loop are known by from one audit to the next, wherever the project and their lines have moved.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::dumps::text_in;
use super::log::Origin;
use super::remarks::Place;
use super::verdicts::Audited;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct UnitId {
    /// From the current folder, without links.
    pub path: String,
    /// A hash of the command, without its program and its outputs.
    pub flags: String,
}

/// Hashes of a loop's text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    /// Of its own, which it has whether or not it is vectorized.
    pub text: String,
    /// Of the user's line that it is inlined at, or of its IR where it has no text.
    pub context: String,
}

fn hash(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

/// `file` as it is reached from the current folder, if the two have more in common than the root.
pub(crate) fn in_project(file: &Path) -> PathBuf {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| without_dots(path));
    let (file, current) = (real(file), real(Path::new(".")));
    let shared = current.ancestors().enumerate().filter(|(up, folder)| *up == 0 || folder.parent().is_some());
    let relative =
        { shared }.find_map(|(up, folder)| Some(Path::new(&"../".repeat(up)).join(file.strip_prefix(folder).ok()?)));
    relative.unwrap_or(file)
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or(path.into()).components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

/// Where the project lies says nothing of what is wrong in it.
pub(crate) fn without_project_folder(text: &str) -> String {
    let current = std::env::current_dir().ok().filter(|folder| folder.parent().is_some());
    current.map_or(text.into(), |folder| text.replace(&folder.display().to_string(), "."))
}

impl UnitId {
    pub fn of(origin: &Origin) -> UnitId {
        const WITH_OUTPUT: [&str; 5] = ["-o", "-MF", "-MT", "-MQ", "-MJ"];
        let path = match origin.run_line {
            _ if origin.is_of_cargo => origin.file.clone().into(),
            Some(_) => in_project(Path::new(&origin.file)),
            None => in_project(&origin.directory.join(&origin.file)),
        };
        // Cargo names its outputs and its dependencies for their hashes, in a folder that is new each time.
        let is_stable =
            |pair: &&[String]| !origin.is_of_cargo || ["--cfg", "--crate-type", "--target"].contains(&pair[0].as_str());
        let is_flag = |pair: &&[String]| !WITH_OUTPUT.contains(&pair[0].as_str()) && pair[1] != origin.file;
        let flags: Vec<_> =
            origin.command.windows(2).filter(is_stable).filter(is_flag).map(|pair| pair[1].as_str()).collect();
        UnitId { path: path.display().to_string(), flags: hash(&without_project_folder(&flags.join("\0"))) }
    }
}

/// Gives the loops of one unit their fingerprints.
pub(super) struct Fingerprinter<'f> {
    origin: &'f Origin,
    files: BTreeMap<String, Vec<String>>,
}

impl<'f> Fingerprinter<'f> {
    pub fn new(origin: &'f Origin) -> Self {
        Fingerprinter { origin, files: BTreeMap::new() }
    }

    pub fn of(&mut self, audited: &Audited) -> Fingerprint {
        let remarks = &audited.remarks;
        let column = remarks.source.as_ref().map_or(0, |place| place.column.saturating_sub(1));
        let lines = remarks.text.join("\n");
        let own = self.as_compiled(lines.get(column..).unwrap_or(&lines));
        let call = audited.inlined_at.as_ref().and_then(|place| self.line_at(place));
        let context = match call {
            Some(line) => self.as_compiled(&line),
            None if own.is_empty() => audited.opcodes.clone(),
            None => String::new(),
        };
        Fingerprint { text: hash(&own), context: hash(&context) }
    }

    fn line_at(&mut self, place: &Place) -> Option<String> {
        let read =
            || text_in(&place.path(&self.origin.directory)).unwrap_or_default().lines().map(String::from).collect();
        self.files.entry(place.file.clone()).or_insert_with(read).get(place.line.checked_sub(1)?).cloned()
    }

    /// Without what a formatter changes, and with the command's definitions of the macros that it names.
    fn as_compiled(&self, text: &str) -> String {
        let code: Vec<_> = text.lines().map(|line| line.split("//").next().unwrap_or(line)).collect();
        let names: Vec<_> =
            code.iter().flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_')).collect();
        let definitions = self.origin.command.windows(2).filter_map(|pair| match pair[0].as_str() {
            "-D" => Some(pair[1].as_str()),
            _ => pair[1].strip_prefix("-D").filter(|it| !it.is_empty()),
        });
        let used = definitions.filter(|it| it.split(['=', '(']).next().is_some_and(|name| names.contains(&name)));
        code.iter()
            .copied()
            .chain(used)
            .flat_map(str::chars)
            .filter(|it| !it.is_whitespace() && !"{}".contains(*it))
            .collect()
    }
}
