//! Keeps each unit's records, with what they depend on. An entry is one file, which is replaced whole.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::compilation::{Compilation, SYSTEM_INCLUDES};
use super::compiler::Family;
use super::record::Unit;
use super::unit::Options;

/// What a front end takes from its environment and not from its arguments.
const VARIABLES: [&str; 4] = ["SOURCE_DATE_EPOCH", "RUSTC_BOOTSTRAP", "RUSTUP_TOOLCHAIN", "LD_LIBRARY_PATH"];

pub(super) struct Entry<'c> {
    path: PathBuf,
    compilation: &'c Compilation,
    /// The audit's own folder, whose name differs from run to run.
    scratch: String,
    /// A file that is written after this may not be what the compiler read.
    started: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct Content {
    files: Vec<String>,
    variables: Vec<String>,
    fingerprint: String,
    unit: Unit,
}

/// A program's size and time, and those of the LLVM libraries beside it.
fn identity(program: &Path) -> Option<String> {
    let program = which::which(program).ok()?.canonicalize().ok()?;
    let libraries = std::fs::read_dir(program.parent()?.join("../lib")).into_iter().flatten().flatten();
    let is_llvms = |name: &str| {
        ["libLLVM", "libclang-cpp", "librustc_driver"].iter().any(|it| name.starts_with(it)) && !name.ends_with(".a")
    };
    let mut files: Vec<_> = libraries
        .filter(|it| is_llvms(&it.file_name().to_string_lossy()))
        .map(|it| it.path())
        .chain([program])
        .collect();
    files.sort();
    Some(
        files
            .iter()
            .filter_map(|file| file.metadata().ok())
            .map(|it| format!("{} {:?}", it.len(), it.modified().ok()))
            .collect(),
    )
}

/// The files of a Makefile rule, and the variables that `rustc` lists with it.
fn read_rule(rule: &str) -> (Vec<String>, Vec<String>) {
    let variables =
        rule.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next()).map(String::from).collect();
    let joined = rule.replace("\\\n", " ").replace("\\ ", "\0");
    let files = joined.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, files)| files);
    (
        files.split_whitespace().map(|file| file.replace('\0', " ").replace("\\#", "#").replace("$$", "$")).collect(),
        variables,
    )
}

impl<'c> Entry<'c> {
    /// `None` for a compile of which it cannot be known what it reads.
    pub fn of(folder: &Path, compilation: &'c Compilation, options: &Options, scratch: &Path) -> Option<Self> {
        let Compilation { compiler, user, arguments, llvm_flags, makers, source, has_its_link } = compilation;
        let has_modules = arguments.iter().any(|it| it.starts_with("-fmodule") || it.starts_with("-fprebuilt-module"));
        if matches!(compiler.family, Family::Flang | Family::Lld)
            || !makers.is_empty()
            || source.is_none()
            || has_modules
        {
            return None;
        }
        // The same program must not seem new on a machine that has just installed it.
        static OWN: std::sync::OnceLock<Option<u128>> = std::sync::OnceLock::new();
        let own = (*OWN.get_or_init(|| Some(xxh3_128(&std::fs::read(std::env::current_exe().ok()?).ok()?))))?;
        let tools = (own, &compiler.version, identity(&compiler.program)?, VARIABLES.map(std::env::var_os));
        let command =
            (&user.directory, &user.file, &user.environment, user.run_line, arguments, llvm_flags, has_its_link);
        let scratch = scratch.display().to_string();
        let key = format!("{tools:?} {command:?} {options:?}").replace(&scratch, "");
        Some(Entry {
            path: folder.join(format!("{:032x}.json", xxh3_128(key.as_bytes()))),
            compilation,
            scratch,
            started: SystemTime::now(),
        })
    }

    /// `None` if it is missing, damaged or out of date.
    pub fn load(&self) -> Option<Unit> {
        let text = std::fs::read_to_string(&self.path).ok()?;
        let (_, json) =
            text.split_once('\n').filter(|(sum, json)| *sum == format!("{:032x}", xxh3_128(json.as_bytes())))?;
        let content: Content = serde_json::from_str(json).ok()?;
        (self.fingerprint(&content.files, &content.variables)? == content.fingerprint).then_some(content.unit)
    }

    /// A cache that cannot be written only costs time.
    pub fn store(&self, unit: &Unit, rule: Option<&str>) -> Option<()> {
        let (files, variables) = match self.compilation.compiler.family {
            Family::Opt => Default::default(),
            _ => read_rule(rule?),
        };
        let files: Vec<_> = files.iter().map(|file| file.replace(&self.scratch, "\0")).collect();
        let content =
            Content { fingerprint: self.fingerprint(&files, &variables)?, files, variables, unit: unit.clone() };
        let json = serde_json::to_string(&content).ok()?;
        crate::testing::write_whole(&self.path, format!("{:032x}\n{json}", xxh3_128(json.as_bytes())).as_bytes()).ok()
    }

    /// Of the files that were read, those that an argument names, and those that would now be found in their place.
    fn fingerprint(&self, files: &[String], variables: &[String]) -> Option<String> {
        let (compilation, mut hasher) = (self.compilation, Xxh3::new());
        let directory = &compilation.user.directory;
        let read: Vec<_> = files.iter().map(|file| directory.join(file.replace('\0', &self.scratch))).collect();
        let named =
            compilation.arguments.iter().chain(&compilation.llvm_flags).filter_map(|word| word.rsplit('=').next());
        let named: Vec<_> = named.map(|word| directory.join(word)).filter(|file| file.is_file()).collect();
        // An `.rlib` or an `.rmeta` has a hash of all that it depends on.
        for file in read.iter().chain(&named) {
            file.metadata().and_then(|it| it.modified()).ok().filter(|&written| written < self.started)?;
            hasher.update(&xxh3_128(&std::fs::read(file).ok()?).to_le_bytes());
        }
        let options = [&["-I", "-iquote"][..], &SYSTEM_INCLUDES].concat();
        let mut folders: Vec<_> = compilation.values_of(&options).map(|it| directory.join(it)).collect();
        let included: Vec<_> =
            read.iter().flat_map(|file| folders.iter().filter_map(|folder| file.strip_prefix(folder).ok())).collect();
        folders.extend(read.first().and_then(|source| source.parent()).map(Path::to_owned));
        for name in included {
            hasher.update(&folders.iter().map(|folder| u8::from(folder.join(name).exists())).collect::<Vec<_>>());
        }
        hasher.update(format!("{:?}", variables.iter().map(std::env::var_os).collect::<Vec<_>>()).as_bytes());
        Some(format!("{:032x}", hasher.digest128()))
    }
}
