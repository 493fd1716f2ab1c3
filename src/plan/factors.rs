//! How many lanes and parts a plan is for.

use crate::ir::Vf;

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
