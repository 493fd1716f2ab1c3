//! A command as a user or a build system gave it.

use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct UserCommand {
    pub words: Vec<String>,
    pub directory: PathBuf,
    /// The source, where a database or a build names it.
    pub file: Option<String>,
    /// Variables that its build sets for it.
    pub environment: Vec<(String, String)>,
    /// The line of `file` that it stands at, if it is of a lit test.
    pub run_line: Option<usize>,
    pub is_of_cargo: bool,
}
