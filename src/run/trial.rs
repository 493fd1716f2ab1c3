//! Two pieces of code, ready to be run side by side on one input after another.

use super::compare::{Difference, Finished, first_difference};
use super::data::Constants;
use super::globals::Globals;
use super::inputs::{Input, Role, roles};
use super::machine::{Machine, Opaque};
use super::numbers::Value;
use super::promises;
use super::scene::{Runs, Scene};
use super::stop::Halt;
use crate::code::{Action, Code, Scalar, Settings, Trap, compile, signed};
use crate::lower::{Outlined, Side, Skip};

pub(crate) struct Pair<'p> {
    pub outlined: &'p Outlined<'p>,
    pub reference: Code,
    pub subject: Code,
    pub globals: Globals,
    pub constants: Constants,
    pub roles: Vec<Role>,

    /// The bytes of the widest scalar that is loaded or stored.
    pub alignment: i64,
}

impl<'p> Pair<'p> {
    pub fn new(outlined: &'p Outlined<'p>, settings: Settings) -> Result<Self, Skip> {
        let (mut globals, mut constants) = (Globals::new(outlined.reference.module, false), Constants::default());
        let mut code_of = |side: &Side, settings| {
            let code = compile(side.module, &side.function, settings)?;
            constants.add_those_of(&code);
            globals.add_those_of(&code, side.module, &side.function).map(|()| code)
        };
        // Vector code may load what the scalar code never looks at, and no range holds for that.
        let lenient = Settings { enforces_noundef: false, ..settings };
        let both = code_of(&outlined.reference, settings)
            .and_then(|reference| Ok((reference, code_of(&outlined.subject, lenient)?)));
        let (reference, subject) = both.map_err(|obstacle| Skip::Unsupported(obstacle.to_string()))?;
        constants.load_ranges.clone_from(&reference.load_ranges);
        constants.width = width(&subject, &outlined.subject, settings.vscale);
        let accesses = reference.ops.iter().filter(|op| matches!(op.action, Action::Load | Action::Store));
        let alignment = accesses.map(|op| op.ty.bytes().next_power_of_two() as i64).max().unwrap_or(1);
        let mut roles = roles(&reference, &outlined.parameters);
        // A check may depend on what the loop itself only computes with.
        roles
            .iter_mut()
            .zip(self::roles(&subject, &outlined.parameters))
            .for_each(|(role, other)| role.steers |= other.steers);
        Ok(Pair { outlined, roles, reference, subject, globals, constants, alignment })
    }

    /// Why LLVM may have ruled the input out, if it may.
    pub fn doubt(&self, input: &Input) -> Option<Skip> {
        let decides = |role: &Role| match role.ty {
            Scalar::Int(_) => role.steers,
            Scalar::Pointer(_) => role.is_tied(&self.roles),
            Scalar::Float(_) => false,
        };
        let mut inputs = self.reference.inputs.iter().zip(&self.roles);
        let phi_decides = inputs.any(|(input, role)| self.outlined.parameters[input.parameter].is_phi && decides(role));
        if self.outlined.own_in_nest.is_some() && input.has_overlap(&self.roles) {
            Some(Skip::LaterIterations)
        } else {
            (phi_decides || self.outlined.may_lack_context).then_some(Skip::Context)
        }
    }

    /// LLVM checks for overlap once for a whole nest, with bounds that wrap if a later outer iteration is undefined.
    /// These are the arguments that make that likely, in an input whose pointers overlap.
    fn too_large_for_nest(&self, input: &Input, values: &[Value]) -> Vec<usize> {
        const SMALL: i128 = 1 << 12;
        let Some(own) = self.outlined.own_in_nest.as_ref().filter(|_| input.has_overlap(&self.roles)) else {
            return Vec::new();
        };
        let is_large = |&index: &usize| {
            let role = &self.roles[index];
            // A stride may be negative, but an outer bound that is may be unsigned.
            let least = if own[self.reference.inputs[index].parameter] { -SMALL } else { 0 };
            let Scalar::Int(bits @ 32..) = role.ty else { return false };
            role.steers && !(least..SMALL).contains(&signed(values[index].bits, bits))
        };
        (0..values.len()).filter(is_large).collect()
    }
}

/// About how many iterations one of the vector loop's does: what its counter goes up by, or the lanes of its vectors.
fn width(code: &Code, side: &Side, vscale: u32) -> u64 {
    const MOST: u64 = 2048;
    let function = &*side.function;
    let lanes = function
        .inst_ids()
        .filter_map(|id| function[id].ty.length())
        .map(|(lanes, scalable)| if scalable { lanes * u64::from(vscale) } else { lanes });
    let known: rustc_hash::FxHashMap<_, _> =
        code.presets.iter().map(|(slot, preset)| (slot.register, preset)).collect();
    let counters: rustc_hash::FxHashSet<_> = side
        .bodies
        .iter()
        .flat_map(|&body| {
            code.blocks
                .iter()
                .flat_map(|block| block.exit.edges())
                .filter(move |edge| edge.block == body.0)
                .filter_map(|edge| Some(edge.moves.first()?.to.register))
        })
        .collect();
    let steps =
        code.ops.iter().filter(|op| op.action == Action::Int(crate::code::IntOp::Add) && counters.contains(&op.a));
    let steps = steps.filter_map(|op| {
        if let crate::code::Preset::Bits(step) = known.get(&op.b)? { u64::try_from(*step).ok() } else { None }
    });
    steps.filter(|&step| step <= MOST).chain(lanes.map(|lanes| lanes.min(MOST))).max().unwrap_or(1).max(1)
}

/// Which differences count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Sight {
    All,
    /// Those that a CPU shows, with memory on both sides of each object.
    Values,
    /// Those that a CPU shows, where an object may end with its page.
    Faults,
}

pub(super) enum Outcome {
    /// The scalar code has stopped, so the input says nothing.
    Discarded(Halt),
    /// They differ where the scalar code's behaviour is open or undefined after all.
    Inconclusive,
    /// They differ, which says nothing until these arguments are made small.
    TooLarge(Vec<usize>),
    /// The vector code has come to something that is not run.
    Unsupported(u32),
    Same,
    Different(Difference),
}

pub(super) struct Trial<'t> {
    pub pair: &'t Pair<'t>,
    pub reference: Machine<'t>,
    pub subject: Machine<'t>,
    /// Of all runs so far.
    pub steps: u64,
    /// Of the last run of the scalar code.
    pub last_steps: u64,
    pub sight: Sight,
    /// The last difference's input, where a CPU can show it.
    pub scene: Option<Scene>,
}

impl<'t> Trial<'t> {
    pub fn new(pair: &'t Pair<'t>) -> Self {
        let [reference, subject] = [(); 2].map(|()| Machine::new(&pair.globals, &pair.constants));
        Trial { pair, reference, subject, steps: 0, last_steps: 0, sight: Sight::All, scene: None }
    }

    fn run_reference(&mut self, input: &Input, limit: u64) -> Result<[Vec<Value>; 2], Halt> {
        self.reference.start(input.data, limit);
        let values = input.values(&self.pair.roles, &mut self.reference.numbers.memory)?;
        self.reference.planted.clear();
        for planted in &input.planted {
            let start = Input::address(planted.anchor, planted.offset, &mut self.reference.numbers.memory)?;
            let bytes = planted.value.to_le_bytes().into_iter().take(usize::from(planted.bits / 8));
            self.reference.planted.extend(bytes.zip(0..).map(|(byte, at)| (start.wrapping_add(at), byte)));
        }
        let results = self.reference.run(&self.pair.reference, &values, &Opaque);
        self.last_steps = limit - self.reference.steps_left;
        self.steps += self.last_steps;
        Ok([values, results?])
    }

    pub fn run(&mut self, input: &Input, limit: u64) -> Outcome {
        // Setting up counts as work too.
        self.steps += (self.pair.reference.registers + self.pair.subject.registers) as u64 / 8 + 100;
        let [values, wanted] = match self.run_reference(input, limit) {
            Ok(both) => both,
            Err(halt) => return Outcome::Discarded(halt),
        };
        // Vector code also works on lanes that are off, and on masks, but not without bound.
        let allowance =
            64 * self.last_steps + 8 * (self.pair.subject.ops.len() as u64 + 1000) * self.pair.constants.width.min(64);
        self.subject.start_as(&self.reference, allowance);
        if self.sight == Sight::Values {
            self.subject.numbers.memory.let_all_grow();
        }
        let found = self.subject.run(&self.pair.subject, &values, &Opaque);
        self.steps += allowance - self.subject.steps_left
            + 2 * (self.reference.seeded.len() + self.reference.stores.len()) as u64;
        let difference = match &found {
            Err(Halt::Unsupported(obstacle)) => return Outcome::Unsupported(*obstacle),
            Err(Halt::Limit) if self.subject.steps_left > self.pair.subject.ops.len() as u64 => {
                return Outcome::Inconclusive;
            }
            Err(halt) => Some(Difference::Halt(*halt)),
            Ok(found) => first_difference(
                Finished { code: &self.pair.reference, machine: &mut self.reference, results: &wanted },
                Finished { code: &self.pair.subject, machine: &mut self.subject, results: found },
            ),
        };
        let too_large = if difference.is_some() { self.pair.too_large_for_nest(input, &values) } else { Vec::new() };
        match difference {
            None => Outcome::Same,
            Some(_) if !too_large.is_empty() => Outcome::TooLarge(too_large),
            Some(_) if self.reference.is_shaky || !self.keeps_promises(input, limit) => Outcome::Inconclusive,
            Some(difference) if self.sight != Sight::All => {
                let (memory, mut overrun) = (&self.subject.numbers.memory, None);
                let found = match &found {
                    Ok(found) => Some(&found[..]),
                    Err(Halt::Trap(Trap::DivisionByZero)) => None,
                    Err(Halt::OutOfBounds { address, bytes }) => {
                        let object = memory.space.object(*address);
                        let past_end = |it: &super::memory::Object| (address + bytes).wrapping_sub(it.high + 1) < 4096;
                        if !memory.objects.get(object).is_some_and(past_end) {
                            return Outcome::Same;
                        }
                        overrun = Some(object);
                        None
                    }
                    Err(_) => return Outcome::Same,
                };
                let (reference, subject) = (&mut self.reference, &mut self.subject);
                self.scene =
                    Runs { pair: self.pair, reference, subject, arguments: &values, wanted: &wanted, found, overrun }
                        .scene();
                if self.scene.is_some() { Outcome::Different(difference) } else { Outcome::Same }
            }
            Some(difference) => Outcome::Different(difference),
        }
    }

    fn keeps_promises(&mut self, input: &Input, limit: u64) -> bool {
        self.reference.trace = Some(Vec::new());
        let ran = self.run_reference(input, limit);
        let trace = self.reference.trace.take().unwrap_or_default();
        self.steps += 8 * trace.len() as u64;
        ran.is_ok() && promises::are_kept(&self.pair.outlined.reference, &self.pair.reference, &trace)
    }

    /// How often the scalar loop has run, or in a whole function the loop that has run most.
    pub fn trips(&self) -> u64 {
        self.pair
            .outlined
            .reference
            .bodies
            .iter()
            .filter_map(|body| self.reference.counts.get(body.0 as usize))
            .copied()
            .max()
            .unwrap_or(0)
    }
}
