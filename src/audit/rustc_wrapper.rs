//! A program of its own, which cargo runs in place of `rustc`. It notes the command, and runs it.
//!
//! A note has the folder, the number of words, the words and the variables, each ended by a NUL.

use std::env;
use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let mut note = format!("{}\0{}\0", env::current_dir()?.display(), words.len());
    words.iter().for_each(|word| note += &format!("{}\0", word.to_string_lossy()));
    env::vars_os().for_each(|(name, value)| note += &format!("{}={}\0", name.to_string_lossy(), value.to_string_lossy()));
    let name = format!("{:?}-{}.note", std::time::UNIX_EPOCH.elapsed().unwrap_or_default(), std::process::id());
    std::fs::write(env::current_exe()?.with_file_name(name), note)?;
    let status = Command::new(&words[0]).args(&words[1..]).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
