//! The commands of a `compile_commands.json`.

use std::path::{Path, PathBuf};

use super::arguments::words_of;
use super::command::UserCommand;

#[derive(serde::Deserialize)]
struct Entry {
    directory: PathBuf,
    file: String,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The database that `path` is, or holds.
pub(super) fn file(path: &Path) -> Result<PathBuf, String> {
    let file = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
    std::path::absolute(file).map_err(|error| error.to_string())
}

pub(super) fn commands(database: &Path) -> Result<Vec<UserCommand>, String> {
    let name = database.display();
    let text = std::fs::read_to_string(database).map_err(|error| format!("cannot read {name}: {error}"))?;
    let entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{name} is no compilation database: {error}"))?;
    let command = |entry: Entry| UserCommand {
        words: entry.arguments.or_else(|| words_of(&entry.command?)).unwrap_or_default(),
        directory: database.parent().unwrap_or(Path::new("")).join(entry.directory),
        file: Some(entry.file),
        ..UserCommand::default()
    };
    Ok(entries.into_iter().map(command).collect())
}
