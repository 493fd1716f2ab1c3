//! Commands as `lit` and a shell read them.

use std::path::Path;

pub(super) fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = |word: &str| match word.chars().all(|it| it.is_ascii_alphanumeric() || "-_=+,./:".contains(it)) {
        true => word.to_owned(),
        false => shlex::try_quote(word).map_or_else(|_| "''".into(), |word| word.replace('%', "%%")),
    };
    words.into_iter().map(|word| quoted(&word.as_ref().replace(char::is_control, " "))).collect::<Vec<_>>().join(" ")
}

/// A program as a command should name it: without its folder, if `PATH` leads there.
pub(super) fn shown(program: &Path) -> String {
    let is_on_path = |name: &&std::ffi::OsStr| which::which(name).is_ok_and(|found| found == program);
    let name = program.file_name().filter(is_on_path).unwrap_or(program.as_os_str());
    command_line([name.to_string_lossy()])
}
