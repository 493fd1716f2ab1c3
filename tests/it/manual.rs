//! The manual: each command in a `console` block gives the output under it, and each link leads somewhere.

use std::path::Path;
use std::process::Command;

use regex_lite::Regex;

use crate::support::{files_in, has_faulty, read};

fn pages() -> Vec<String> {
    let all = ["docs", "docs/reference", "docs/findings"].into_iter().flat_map(files_in);
    all.filter(|file| file.ends_with(".md")).chain(["README.md".into(), "DESIGN.md".into()]).collect()
}

/// Each with its output.
fn commands(page: &str) -> Vec<(&str, &str)> {
    let blocks = page.split("```console").skip(1).map(|block| block.split("\n```").next().unwrap());
    let commands = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    commands.map(|command| command.split_once('\n').unwrap_or((command, ""))).collect()
}

/// A line of `...` stands for any lines, and seconds are not compared.
fn pattern(output: &str) -> Regex {
    let line = |line: &str| if line == "..." { "(?:.*\n)*".into() } else { regex_lite::escape(line) + "\n" };
    let text: String = output.lines().map(line).collect();
    Regex::new(&format!("^{}$", Regex::new(r"in \d+ s").unwrap().replace_all(&text, r"in \d+ s"))).unwrap()
}

#[test]
#[cfg(unix)]
fn each_command_gives_the_output_that_is_shown() {
    let own_folder = Path::new(env!("CARGO_BIN_EXE_vplanck")).parent().unwrap();
    let (path, mut run) = (format!("{}:{}", own_folder.display(), std::env::var("PATH").unwrap()), 0);
    for file in pages() {
        let (page, folder) = (read(&file), tempfile::tempdir().unwrap());
        for name in ["fixtures", "plans", "docs"] {
            std::os::unix::fs::symlink(std::path::absolute(name).unwrap(), folder.path().join(name)).unwrap();
        }
        let has_tools = |command: &str| {
            ["clang-23", "opt-23", "opt-22"].into_iter().all(|tool| !command.contains(tool) || has_faulty(tool))
        };
        // A later command may need what an earlier one has written.
        for (command, shown) in commands(&page).into_iter().take_while(|(command, _)| has_tools(command)) {
            let mut shell = Command::new("bash");
            shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(&folder).env("PATH", &path);
            let output = String::from_utf8(shell.output().unwrap().stdout).unwrap();
            let output = output.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect::<String>();
            assert!(pattern(shown.trim_end()).is_match(&output), "{file}: `{command}` now gives:\n{output}");
            run += 1;
        }
    }
    assert!(run >= 10, "only {run} commands were run");
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let anchor =
        |heading: &str| heading.to_lowercase().replace(|it: char| !it.is_alphanumeric() && !" -".contains(it), "");
    for file in pages() {
        for found in link.captures_iter(&read(&file)) {
            let target =
                if found[1].is_empty() { file.clone().into() } else { Path::new(&file).with_file_name(&found[1]) };
            assert!(target.exists(), "{file}: {}", &found[0]);
            if let Some(wanted) = found.get(2) {
                let text = read(&target);
                let mut headings =
                    text.lines().filter(|line| line.starts_with('#')).map(|it| it.trim_start_matches(['#', ' ']));
                assert!(headings.any(|it| anchor(it).replace(' ', "-") == wanted.as_str()), "{file}: {}", &found[0]);
            }
        }
    }
}

#[test]
fn help_keeps_each_exit_status_on_a_line_of_its_own() {
    let help = crate::support::vplanck(&["--help"], "").out;
    let statuses: Vec<_> = help.lines().skip_while(|line| *line != "Exit status:").skip(1).take(5).collect();
    assert_eq!(
        Vec::from_iter(statuses.iter().map(|line| line.get(..3).unwrap_or(""))),
        ["  0", "  1", "  2", "  3", ""]
    );
}
