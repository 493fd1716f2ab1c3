//! The globals that some code can reach, each with an object of its own.

use compact_str::CompactString;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::space::Space;
use crate::ir::{Function, Module};
use crate::semantics::{Code, Obstacle, Preset, constant_bytes};

#[derive(Clone, Debug)]
pub(crate) struct Global {
    /// `None` where the module does not say.
    pub size: Option<u64>,
    pub is_constant: bool,
    /// The power of two that it is aligned to, where the module says so.
    pub align: Option<u8>,
    /// A pointer that comes from elsewhere may point into it.
    pub is_visible: bool,
    /// Bytes before its start that count as its own. A difference that needs them is only ever a suspect.
    pub margin: u64,
    /// An initializer holds its address.
    pub is_pointed_to: bool,
    /// Its first bytes, after which it has zeros. `None` is data like any other.
    pub image: Option<Vec<u8>>,
}

impl Global {
    /// How far into its window it starts. A global is no better aligned than it says.
    pub fn misalignment(&self) -> u64 {
        self.align.filter(|&power| power < 16).map_or(0, |power| 1 << power)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Globals {
    pub space: Space,
    pub all: IndexMap<CompactString, Global, FxBuildHasher>,
    /// Variables start with their initializers, as when a program starts.
    starts_program: bool,
}

impl Globals {
    pub fn new(module: &Module, starts_program: bool) -> Self {
        Globals { space: Space::of(module), all: IndexMap::default(), starts_program }
    }

    /// For an initializer, which keeps the global in its own window.
    fn pin_address(&mut self, name: &str, offset: i64) -> u64 {
        let Some((index, _, global)) = self.all.get_full_mut(name) else { return 0 };
        global.is_pointed_to = true;
        (self.space.base(index + 1) + global.misalignment()).wrapping_add(offset as u64)
    }

    /// A pass may raise a global's alignment, and then count on it.
    pub fn align_as(&mut self, module: &Module) {
        for (name, global) in self.all.iter_mut().filter(|(_, it)| !it.is_pointed_to) {
            global.align = global.align.and_then(|own| Some(own.max(module.global(name)?.align?)));
        }
    }

    pub fn add_those_of(&mut self, code: &Code, module: &Module, function: &Function) -> Result<(), Obstacle> {
        let names = code
            .presets
            .iter()
            .filter_map(|(_, preset)| if let Preset::Global(name, _) = preset { Some(name.clone()) } else { None });
        self.add(names.collect(), module, function)
    }

    /// Adds these, and those that their initializers name.
    pub fn add(&mut self, mut names: Vec<CompactString>, module: &Module, function: &Function) -> Result<(), Obstacle> {
        let mut initialized = Vec::new();
        while let Some(name) = names.pop() {
            if self.all.contains_key(&name) {
                continue;
            }
            let declared = module.global(&name);
            if declared.is_some_and(|it| it.is_alias) {
                return Err(Obstacle::Constant(format!("@{name}")));
            }
            let size = declared.and_then(|it| module.layout.size(&it.ty)).filter(|&size| size > 0);
            let is_constant = declared.is_some_and(|it| it.is_constant);
            if let Some((global, value)) = declared
                .and_then(|it| Some((it, it.initializer.as_ref()?)))
                .filter(|(it, _)| it.constant_value().is_some() || self.starts_program)
            {
                value.for_each_global(&mut |name| names.push(name.into()));
                initialized.push((self.all.len(), value, &global.ty));
            }
            let is_visible = !is_constant && declared.is_some() && module.has_escaped(&name);
            let align = declared.and_then(|it| it.align);
            self.all.insert(
                name,
                Global { size, is_constant, align, is_visible, margin: 0, is_pointed_to: false, image: None },
            );
        }
        for (index, value, ty) in initialized {
            let mut image = Vec::new();
            constant_bytes(module, function, value, ty, &mut |scalar| {
                if scalar.offset >= 1 << 26 {
                    return;
                }
                let bits = match scalar.value {
                    Preset::Bits(bits) => bits,
                    Preset::Global(name, offset) => self.pin_address(&name, offset).into(),
                    Preset::Poison => 0,
                };
                let (start, bytes) = (scalar.offset as usize, scalar.ty.bytes());
                image.resize(image.len().max(start + bytes), 0);
                image[start..start + bytes]
                    .copy_from_slice(&self.space.in_memory_order(bits, bytes).to_le_bytes()[..bytes]);
            })?;
            self.all[index].image = Some(image);
        }
        Ok(())
    }
}
