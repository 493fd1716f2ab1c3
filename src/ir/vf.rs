//! A number of lanes.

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

#[cfg(feature = "cli")]
impl serde::Serialize for Vf {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "cli")]
impl<'de> serde::Deserialize<'de> for Vf {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vf, D::Error> {
        Vf::read(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("this is no VF"))
    }
}
