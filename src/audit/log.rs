//! The audit log: all that was captured, as one text. Verdicts come from it alone, so a saved log gives the same ones.
//!
//! After the first line, a line that starts with `@@ ` holds an entry in JSON. The lines of IR that follow `before`
//! or `change`, and `after`, start with `|`. Plans stand as LLVM prints them. From version 2 on, the last entry counts the lines.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::compilation::Compilation;
use super::passes::LOOP_VECTORIZE;
use super::remarks::{LoopRemarks, Place};
use crate::ReadError;
use crate::ir::references::reference;
use crate::ir::{Module, SourcePlace};
use crate::text::{Dump, Finder, content_of};

const TITLE: &str = "vplanck audit log, version ";
const VERSION: &str = "3";
/// It has only the loop vectorizer.
const SECOND_VERSION: &str = "2";
/// It has no last entry, and no unit that failed.
const FIRST_VERSION: &str = "1";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The source that was compiled.
    pub file: String,
    pub command: Vec<String>,
    pub reorders_floats: bool,
    /// Why there are no plans, if there cannot be any.
    pub no_plans: Option<String>,
    /// How the compiler ended, if it crashed.
    pub crash: Option<String>,
    /// Why the compile, or a further run of it, failed.
    #[serde(default)]
    pub failure: Option<String>,
    /// Why some or all of what this command vectorizes is not audited, though nothing has failed.
    #[serde(default)]
    pub unchecked: Option<String>,
    #[serde(default)]
    pub is_vectorizer_off: bool,
    /// The compiler's own words for its version.
    #[serde(default)]
    pub compiler: Option<String>,
    /// Where the command runs.
    #[serde(default)]
    pub directory: std::path::PathBuf,
    /// The folders of code that is not the user's.
    #[serde(default)]
    pub libraries: Vec<String>,
    /// The line of the lit test at which its RUN line starts.
    #[serde(default)]
    pub run_line: Option<usize>,
    /// It is one Rust library, apart from the crates that use it.
    #[serde(default)]
    pub is_lone_library: bool,
    /// Its file is then named from its package's folder, unless it is in the current one.
    #[serde(default)]
    pub is_of_cargo: bool,
    /// Those that were audited.
    #[serde(default = "only_loops")]
    pub passes: Vec<String>,
}

pub(crate) fn only_loops() -> Vec<String> {
    vec![LOOP_VECTORIZE.name.into()]
}

impl Origin {
    /// Why no transform is named for a wrong loop.
    pub fn why_no_blame(&self, has_plans: bool) -> &str {
        let otherwise = if has_plans { "its plans could not be run" } else { "no plan of it was printed" };
        self.no_plans.as_deref().unwrap_or(otherwise)
    }

    /// For code in a library, the innermost call outside all libraries that it was inlined through.
    pub(super) fn users_call(&self, module: &Module, place: &SourcePlace) -> Option<Place> {
        let is_library = |place: &SourcePlace| {
            let path = Path::new(&place.directory).join(&place.file);
            self.libraries.iter().any(|folder| path.starts_with(folder))
        };
        let mut call = module.callers(place).find(|call| !is_library(call)).filter(|_| is_library(place))?;
        // The file's name is relative to a folder that it shares with the compile's, which may be above that.
        if Path::new(&call.directory) != self.directory && !call.directory.is_empty() {
            call.file = Path::new(&call.directory).join(&call.file).display().to_string();
        }
        Some(call.into())
    }

    pub(super) fn of(compilation: &Compilation) -> Origin {
        Origin {
            file: compilation.user.shown_file().or(compilation.source.clone()).unwrap_or("<stdin>".into()),
            libraries: compilation.libraries(),
            is_lone_library: compilation.is_lone_library(),
            reorders_floats: crate::text::forces_width(compilation.flags_for_llvm().iter().map(String::as_str)),
            unchecked: compilation.what_is_left_to_link().map(String::from),
            is_vectorizer_off: compilation.is_vectorizer_off(),
            compiler: Some(compilation.compiler.version.clone()),
            ..compilation.user.origin()
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Entry {
    Unit(Origin),
    /// A long constant, which the unit's functions only declare.
    Table {
        declaration: String,
        definition: String,
    },
    Loop(LoopRemarks),
    /// As this function entered the loop vectorizer.
    Before(String),
    /// As it entered another pass, which has changed it.
    Change {
        pass: String,
        function: String,
    },
    After(String),
    /// How many lines that are not blank stand between the title and this.
    End {
        lines: usize,
    },
}

/// The definitions of long constants, by the declarations that stand for them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables(pub BTreeMap<String, Table>);

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub definition: String,
    /// A module that has it. All others share that one's initializer.
    read: OnceLock<Result<Module, ReadError>>,
}

impl From<String> for Table {
    fn from(definition: String) -> Table {
        Table { definition, read: OnceLock::new() }
    }
}

impl Tables {
    fn read(&self, text: &str) -> Result<Module, ReadError> {
        let mut module: Module = text.parse()?;
        for (line, table) in text.lines().filter_map(|line| Some((line, self.0.get(line)?))) {
            let whole = table.read.get_or_init(|| text.replacen(line, &table.definition, 1).parse());
            module.define_as(&reference(line).unwrap_or("@")[1..], whole.as_ref().map_err(Clone::clone)?);
        }
        Ok(module)
    }

    pub fn put_back(&self, module: &str) -> String {
        module.lines().flat_map(|line| [self.0.get(line).map_or(line, |it| &it.definition), "\n"]).collect()
    }
}

/// A module with one definition, and the line of the log before its first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    text: String,
    tables: Arc<Tables>,
    pub line: usize,
}

impl Snapshot {
    pub fn text(&self) -> String {
        self.tables.put_back(&self.text)
    }

    /// With a valid function.
    pub(super) fn module(&self) -> Result<Module, String> {
        if self.text.is_empty() {
            return Err("the compiler did not print its IR".into());
        }
        let module = self.tables.read(&self.text).map_err(|error| format!("its IR cannot be read: {error}"))?;
        let function = module.functions().next().ok_or("its IR was not printed")?;
        match module.check(function).errors().next() {
            Some(fault) => Err(format!("its IR breaks a rule: {}", fault.message())),
            None => Ok(module),
        }
    }
}

/// A function as it entered a pass, and as it left.
#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionIr {
    pub pass: String,
    pub function: String,
    pub before: Snapshot,
    pub after: Option<Snapshot>,
}

impl FunctionIr {
    pub fn is_of_loops(&self) -> bool {
        self.pass == LOOP_VECTORIZE.name
    }
}

/// What was captured of one run of a compiler.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    pub origin: Origin,
    pub loops: Vec<LoopRemarks>,
    pub functions: Vec<FunctionIr>,
    pub dumps: Vec<Dump>,
    pub tables: Arc<Tables>,
}

/// The lines that stand before the first unit.
pub(crate) const TITLE_LINES: usize = 1;

/// The log whose units have this text.
pub(crate) fn whole(units: &str) -> String {
    let mut log = format!("{TITLE}{VERSION}\n{units}");
    Entry::End { lines: units.lines().filter(|line| !content_of(line).is_empty()).count() }.write("", &mut log);
    log
}

pub(crate) fn is_log(text: &str) -> bool {
    text.lines().take(64).any(|line| content_of(line).starts_with(TITLE))
}

impl Entry {
    /// `ir` follows it.
    pub fn write(&self, ir: &str, log: &mut String) {
        log.extend(["@@ ", &serde_json::to_string(self).unwrap_or_default(), "\n"]);
        ir.lines().for_each(|line| log.extend(["|", line, "\n"]));
    }
}

/// One unit's text. A fault in one of its plans has its line in that plan, since the user has no log to look at.
pub(super) fn read_unit(text: &str) -> Result<Unit, ReadError> {
    let mut unit = read(text)?.pop().unwrap_or_default();
    unit.dumps.iter_mut().for_each(Dump::count_lines_from_its_start);
    Ok(unit)
}

pub(crate) fn read(text: &str) -> Result<Vec<Unit>, ReadError> {
    let (mut units, mut finder) = (Vec::<Unit>::new(), Finder::default());
    // The lines since a title whose last entry has not come yet.
    let mut counted = None;
    let cut_short = |line| ReadError::at_line(line, "this audit log is cut short: its last entry is missing");
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let content = content_of(line);
        let is_own = content.starts_with("@@ ") || content.starts_with('|');
        let ended = finder.push(if is_own { "\n" } else { line }).or_else(|| is_own.then(|| finder.finish()).flatten());
        if let Some(unit) = units.last_mut() {
            unit.dumps.extend(ended);
        }
        if let Some(version) = content.strip_prefix(TITLE) {
            if counted.is_some() {
                return Err(cut_short(number));
            }
            check_version(version).map_err(|why| ReadError::at_line(number, why))?;
            counted = (version != FIRST_VERSION).then_some(0);
            continue;
        }
        if let Some(json) = content.strip_prefix("@@ ") {
            let entry = serde_json::from_str(json)
                .map_err(|error| ReadError::at_line(number, format!("a damaged entry: {error}")))?;
            if let Entry::End { lines } = entry
                && counted.take() != Some(lines)
            {
                return Err(ReadError::at_line(number, "this audit log is not whole: lines were taken out or put in"));
            }
            add(&mut units, entry, number).ok_or_else(|| ReadError::at_line(number, "this entry is out of place"))?;
        } else if let Some(ir) = content.strip_prefix('|') {
            let function = units.last_mut().and_then(|unit| unit.functions.last_mut());
            let function = function.ok_or_else(|| ReadError::at_line(number, "this IR belongs to no function"))?;
            function.after.as_mut().unwrap_or(&mut function.before).text.extend([ir, "\n"]);
        }
        counted = counted.map(|lines| lines + usize::from(!content.is_empty()));
    }
    if counted.is_some() {
        return Err(cut_short(text.lines().count()));
    }
    if let Some(unit) = units.last_mut() {
        unit.dumps.extend(finder.finish());
    }
    Ok(units)
}

fn check_version(version: &str) -> Result<(), String> {
    if version.contains('\r') {
        Err("lines must end in LF or CRLF, not in CR alone".into())
    } else if ![VERSION, SECOND_VERSION, FIRST_VERSION].contains(&version) {
        Err(format!("this audit log has version {version}, and the last that is known is {VERSION}; upgrade vplanck"))
    } else {
        Ok(())
    }
}

fn add(units: &mut Vec<Unit>, entry: Entry, line: usize) -> Option<()> {
    let snapshot =
        Snapshot { text: String::new(), tables: units.last().map(|it| it.tables.clone()).unwrap_or_default(), line };
    match entry {
        Entry::Unit(origin) => units.push(Unit { origin, ..Unit::default() }),
        Entry::Table { declaration, definition } => {
            drop(snapshot);
            Arc::get_mut(&mut units.last_mut()?.tables)?.0.insert(declaration, definition.into());
        }
        Entry::Loop(remarks) => units.last_mut()?.loops.push(remarks),
        Entry::Before(function) => {
            return add(units, Entry::Change { pass: LOOP_VECTORIZE.name.into(), function }, line);
        }
        Entry::Change { pass, function } => {
            units.last_mut()?.functions.push(FunctionIr { pass, function, before: snapshot, after: None })
        }
        Entry::After(function) => {
            units.last_mut()?.functions.last_mut().filter(|it| it.function == function)?.after = Some(snapshot);
        }
        Entry::End { .. } => {}
    }
    Some(())
}
