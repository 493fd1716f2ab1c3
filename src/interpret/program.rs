//! Runs a whole program: calls go to the module's functions.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::data::{Constants, Data, Distribution};
use super::execute::Host;
use super::globals::Globals;
use super::machine::Machine;
use super::marks::POISON;
use super::memory::{Contents, Placement};
use super::numbers::{Value, plain};
use super::sites::{Sites, StackSlot};
use super::stop::{Halt, Stop};
use crate::ir::{Item, Module};
use crate::semantics::{Call, Callee, Code, Settings, compile, signed, truncate};

/// Calls are made by recursion.
const MOST_DEPTH: usize = 128;

struct Program<'m> {
    module: &'m Module,
    compiled: RefCell<FxHashMap<String, Rc<Code>>>,
    depth: Cell<usize>,
    /// Why the innermost call stopped.
    stop: RefCell<Option<Stop>>,
}

impl Program<'_> {
    fn code(&self, name: &str) -> Result<Rc<Code>, Stop> {
        if let Some(known) = self.compiled.borrow().get(name) {
            return Ok(known.clone());
        }
        let function = self
            .module
            .function(name)
            .ok_or_else(|| Stop::Unsupported(format!("a call to `@{name}` cannot be run")))?;
        let code = Rc::new(
            compile(self.module, function, Settings::default()).map_err(|it| Stop::Unsupported(it.to_string()))?,
        );
        self.compiled.borrow_mut().insert(name.into(), code.clone());
        Ok(code)
    }

    fn run(&self, machine: &mut Machine, name: &str, arguments: &[Value]) -> Result<Vec<Value>, Stop> {
        let code = self.code(name)?;
        if self.depth.replace(self.depth.get() + 1) == MOST_DEPTH {
            return Err(Stop::Limit);
        }
        let results = machine.run(&code, arguments, self);
        self.depth.set(self.depth.get() - 1);
        machine.stores.clear();
        machine.private_pointers.clear();
        results
            .map_err(|halt| self.stop.take().unwrap_or_else(|| halt.worded(&code, |address| format!("{address:#x}"))))
    }
}

impl Host for Program<'_> {
    fn call(&self, machine: &mut Machine, call: &Call, arguments: &[Value]) -> Option<Result<Vec<Value>, Halt>> {
        let name = match &call.callee {
            Callee::Function(name) => name,
            Callee::Kept(_) => return Some(Ok(Vec::new())),
            other => {
                self.stop.replace(Some(Stop::Unsupported(format!("`{other}` cannot be run"))));
                return Some(Err(Halt::Limit));
            }
        };
        Some(match (name.as_str(), arguments) {
            ("malloc", [bytes]) => {
                let slot = StackSlot { number: u32::MAX, align: 4, starts_dead: false };
                machine.allocate(slot, bytes.bits as u64, Contents::Zeros).map(|pointer| vec![pointer])
            }
            ("free", _) => Ok(Vec::new()),
            (name, _) => self.run(machine, name, arguments).map_err(|stop| {
                self.stop.replace(Some(stop));
                Halt::Limit
            }),
        })
    }
}

/// Interprets `function`, which takes and gives integers, for at most `steps` instructions.
///
/// The result is `None` if it is poison or there is none. Calls may go to the module's functions, the lane-wise,
/// vector and memory intrinsics, `malloc` and `free`.
pub fn interpret(module: &Module, function: &str, arguments: &[i128], steps: u64) -> Result<Option<i128>, Stop> {
    let found = module.function(function).filter(|function| function.parameters.len() == arguments.len());
    let Some(entry) = found.filter(|_| module.functions().all(|function| module.check(function).is_valid())) else {
        return Err(Stop::Unsupported(
            "a missing function, a wrong number of arguments or an invalid module cannot be run".into(),
        ));
    };
    let (mut globals, constants) = (Globals::new(module, true), Constants::default());
    for (name, _) in module.symbols.iter().filter(|(_, item)| !matches!(item, Item::Text(_))) {
        // One that cannot be set up is an obstacle only where it is used.
        _ = globals.add(vec![name.clone()], module, entry);
    }
    let program = Program { module, compiled: RefCell::default(), depth: Cell::new(0), stop: RefCell::default() };
    let code = program.code(function)?;
    let arguments: Vec<_> = arguments
        .iter()
        .zip(&code.inputs)
        .map(|(&it, input)| plain(truncate(it as u128, input.slot.ty.bits())))
        .collect();
    let sites = Sites::default();
    let mut machine = Machine::new(&globals, &constants, &sites);
    machine.start(Data { distribution: Distribution::Zeros, ..Data::PLAIN }, Placement::default(), steps);
    let results = program.run(&mut machine, function, &arguments)?;
    let bits = module.layout.bits(&entry.result).filter(|&bits| bits <= 128 && !entry.result.is_float());
    Ok(results
        .first()
        .filter(|it| it.marks & POISON == 0)
        .zip(bits)
        .map(|(result, bits)| signed(result.bits, bits as u8)))
}
