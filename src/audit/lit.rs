//! The RUN lines of lit tests that run a pass which is audited. Only their `opt` is run, and never a shell.

use std::path::{Path, PathBuf};

use super::arguments;
use super::command::UserCommand;
use super::dumps::text_in;
use super::jobs::Job;
use super::passes::{self, Pass};

/// Each `opt` of a RUN line, or why that line cannot be run. `scratch` takes what a pass may write.
pub(super) fn commands(
    paths: &[PathBuf],
    passes: &[Pass],
    scratch: &Path,
) -> Result<Vec<Result<UserCommand, Job>>, String> {
    let mut all = Vec::new();
    for entry in paths.iter().flat_map(|path| walkdir::WalkDir::new(path).sort_by_file_name()) {
        let entry = entry.map_err(|error| error.to_string())?;
        let file = entry.path();
        if !file.is_file() || (entry.depth() > 0 && file.extension().is_none_or(|it| it != "ll")) {
            continue;
        }
        let text = text_in(file).ok_or_else(|| format!("cannot read {}", file.display()))?;
        let test = std::path::absolute(file).map_err(|error| error.to_string())?;
        let blank_at = |number| UserCommand {
            directory: scratch.into(),
            file: Some(file.display().to_string()),
            run_line: Some(number),
            ..UserCommand::default()
        };
        if text.contains('\0') {
            all.push(Err(blank_at(1).unchecked("it is not UTF-8 text, so its RUN lines cannot be read".into())));
            continue;
        }
        for (number, line) in run_lines(&text) {
            let blank = blank_at(number);
            let command = |words: Result<Vec<String>, String>| match words {
                Ok(words) => Ok(UserCommand { words, ..blank.clone() }),
                Err(why) => Err(blank.unchecked(format!("its RUN line cannot be run: {why}"))),
            };
            all.extend(runs_of(passes, &line, &test).into_iter().map(command));
        }
    }
    Ok(all)
}

/// The words after `opt` in the first RUN line that runs a vector pass.
pub(crate) fn first_flags(text: &str) -> Vec<String> {
    let mut runs = run_lines(text).into_iter().flat_map(|(_, line)| runs_of(&passes::DEFAULT, &line, Path::new("")));
    runs.find_map(Result::ok).unwrap_or_default().into_iter().skip(1).collect()
}

/// Each with the number of the line that it starts on, and with the test's own substitutions made.
fn run_lines(text: &str) -> Vec<(usize, String)> {
    const MOST_BYTES: usize = 1 << 20;
    let (mut directives, mut is_open) = (Vec::<(usize, bool, String)>::new(), false);
    for (line, number) in text.lines().zip(1..) {
        let found = ["RUN:", "DEFINE:"].into_iter().filter_map(|keyword| Some((line.find(keyword)?, keyword))).min();
        let Some((at, keyword)) = found else { continue };
        let rest = line[at + keyword.len()..].trim();
        let (start, is_run, earlier) =
            directives.pop_if(|_| is_open).unwrap_or((number, keyword == "RUN:", String::new()));
        is_open = rest.ends_with('\\');
        directives.push((start, is_run, earlier + " " + rest.trim_end_matches('\\')));
    }
    // As in lit, the latest is made first, so that it may use earlier ones, and `REDEFINE:` keeps a name's turn.
    let (mut definitions, mut all) = (indexmap::IndexMap::<String, String>::new(), Vec::new());
    for (number, is_run, line) in directives {
        match line.split_once('=') {
            _ if is_run => {
                let substitute = |line: String, (name, value): (&String, &String)| {
                    let is_short = line.matches(name).count() * value.len() + line.len() < MOST_BYTES;
                    if is_short { line.replace(name, value) } else { line }
                };
                all.push((number, definitions.iter().rev().fold(line, substitute)));
            }
            Some((name, value)) if name.trim().starts_with("%{") => {
                _ = definitions.insert(name.trim().into(), value.trim().into())
            }
            _ => {}
        }
    }
    all
}

fn names_one_of(passes: &[Pass], text: &str) -> bool {
    passes::named_in(text).iter().any(|pass| passes.contains(pass))
}

fn runs_one_of(passes: &[Pass], word: &str) -> bool {
    let is_pipeline = |level: &&str| word == format!("-{level}") || word.contains(&format!("<{level}>"));
    let names_passes =
        !word.starts_with('-') || ["-passes", "--passes", "-p=", "--p="].iter().any(|it| word.starts_with(it));
    (names_passes && names_one_of(passes, word) && !word.contains('/'))
        || ["O1", "O2", "O3", "Os", "Oz"].iter().any(is_pipeline)
}

/// The commands of a line, each with whether a pipe leads into it.
fn split_commands(line: &str) -> Vec<(bool, String)> {
    let (mut commands, mut quote, mut characters) = (vec![(false, String::new())], None, line.chars().peekable());
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('|', None) => commands.push((characters.next_if_eq(&'|').is_none(), String::new())),
            ('&', None) if characters.next_if_eq(&'&').is_some() => commands.push((false, String::new())),
            (';', None) => commands.push((false, String::new())),
            _ => {
                if matches!(character, '\'' | '"') && quote.is_none_or(|open| open == character) {
                    quote = quote.xor(Some(character));
                }
                commands.last_mut().into_iter().for_each(|(_, text)| text.push(character));
            }
        }
    }
    commands
}

fn runs_of(passes: &[Pass], line: &str, test: &Path) -> Vec<Result<Vec<String>, String>> {
    let run = |(is_piped, text): (bool, String)| {
        let Some(words) = arguments::words_of(&text) else {
            return names_one_of(passes, &text).then(|| Err("a quote is not closed".into()));
        };
        let is_numbered = |word: &str| word.strip_prefix("opt-").is_some_and(|release| release.parse::<u32>().is_ok());
        // What lit's configuration substitutes may be `opt`, and may name the passes.
        let is_opt = |word: &String| word == "opt" || is_numbered(word) || word.starts_with("%opt");
        let start = words.iter().position(is_opt).or(words.first().filter(|word| word.starts_with('%')).map(|_| 0))?;
        let may_run_one = |word: &String| runs_one_of(passes, word) || word.contains("%{");
        words[start..].iter().any(may_run_one).then(|| match start {
            _ if is_piped => Err("`opt` reads what another command writes".into()),
            0 => opt_command(&words, test),
            _ => Err(format!("`opt` is run by `{}`", words[0])),
        })
    };
    split_commands(line).into_iter().filter_map(run).collect()
}

/// Without redirections, and with the file that it reads as an argument.
fn opt_command(words: &[String], test: &Path) -> Result<Vec<String>, String> {
    let (mut kept, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let redirection = word.trim_start_matches(['1', '2', '&']);
        match (word.strip_prefix('<'), redirection.starts_with('>')) {
            (Some(""), _) => kept.extend(words.next().cloned()),
            (Some(file), _) => kept.push(file.to_owned()),
            (None, true) if redirection.trim_start_matches('>').is_empty() => _ = words.next(),
            (None, true) => {}
            (None, false) => kept.push(word.clone()),
        }
    }
    let folder = test.parent().unwrap_or(test);
    let substituted = |word: &String| {
        let is_known = |rest: &str| rest.starts_with(['s', 'S', 'p']) && !rest[1..].starts_with(char::is_alphanumeric);
        let mut parts = word.split('%');
        let start = parts.next().unwrap_or_default().to_owned();
        parts.try_fold(start, |text, rest| match is_known(rest) {
            true => Ok(format!("{text}{}{}", if rest.starts_with('s') { test } else { folder }.display(), &rest[1..])),
            false => Err(format!("`{word}` is made by the test, or by lit's configuration")),
        })
    };
    let mut command: Vec<_> = arguments::of_opt(&kept, folder)
        .iter()
        .filter(|word| *word != "-")
        .map(substituted)
        .collect::<Result<_, _>>()?;
    command.dedup();
    Ok(command)
}
