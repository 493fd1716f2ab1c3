//! How many lanes and parts a plan is for.

use std::fmt;

/// A number of lanes: `4`, or `vscale x 4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Vf {
    /// The lanes, for a `vscale` of 1.
    pub lanes: u32,
    /// Whether they are multiplied by `vscale`.
    pub scalable: bool,
}

impl Vf {
    /// Exactly `lanes` lanes.
    pub const fn fixed(lanes: u32) -> Vf {
        Vf { lanes, scalable: false }
    }

    /// `vscale` times `lanes` lanes.
    pub const fn scalable(lanes: u32) -> Vf {
        Vf { lanes, scalable: true }
    }

    /// The lanes at the largest `vscale` that a dependence must allow for: 2,048 bits in units of 128.
    pub(crate) fn most_lanes(self) -> u64 {
        u64::from(self.lanes) * if self.scalable { 16 } else { 1 }
    }

    pub(crate) fn is_scalar(self) -> bool {
        self == Vf::fixed(1)
    }

    /// `4`, `vscale x 4` or `vscalex4`.
    pub(crate) fn read(text: &str) -> Option<Vf> {
        match text.trim().strip_prefix("vscale") {
            Some(rest) => rest.trim_start().strip_prefix('x')?.trim_start().parse().ok().map(Vf::scalable),
            None => text.trim().parse().ok().map(Vf::fixed),
        }
    }
}

impl fmt::Display for Vf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.scalable { "vscale x " } else { "" }, self.lanes)
    }
}

/// What a plan's title says.
#[derive(Clone, Debug, Default)]
pub(crate) struct Factors {
    pub vfs: Vec<Vf>,
    /// Known once the plan is unrolled.
    pub uf: Option<u32>,
    /// The title says `UF>=1`.
    pub awaits_unrolling: bool,
}

impl Factors {
    pub fn of_title(title: &str) -> Factors {
        let braced = |key: &str| title.split_once(key).and_then(|(_, rest)| rest.split_once('}')).map(|parts| parts.0);
        Factors {
            vfs: braced("VF={").into_iter().flat_map(|list| list.split(',')).filter_map(Vf::read).collect(),
            uf: braced("UF={").and_then(|uf| uf.parse().ok()),
            awaits_unrolling: title.contains("UF>=1"),
        }
    }
}

impl super::Plan {
    /// The VFs that the plan is for, as in `VF={2,4}`. A plan that is not widened yet has none.
    pub fn vfs(&self) -> &[Vf] {
        &self.factors.vfs
    }

    /// The number of lanes, if the plan is for exactly one that is not scalable: `VF={4}`.
    pub fn vf(&self) -> Option<u32> {
        match self.factors.vfs[..] {
            [Vf { lanes, scalable: false }] => Some(lanes),
            _ => None,
        }
    }

    /// The number of parts, once the plan is unrolled and its name says `UF={2}`.
    pub fn uf(&self) -> Option<u32> {
        self.factors.uf
    }

    pub(crate) fn set_widened(&mut self, vf: Vf) {
        self.name = format!("Initial VPlan for VF={{{vf}}},UF>=1");
        self.factors = Factors { vfs: vec![vf], uf: None, awaits_unrolling: true };
        self.source = None;
    }

    pub(crate) fn set_unrolled(&mut self, uf: u32) {
        self.name = self.name.replace("UF>=1", &format!("UF={{{uf}}}"));
        (self.factors.uf, self.factors.awaits_unrolling) = (Some(uf), false);
        self.source = None;
    }
}
