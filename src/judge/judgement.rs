//! What is known of each part of a function.

use super::evidence::Evidence;
#[cfg(feature = "cli")]
use crate::ir::BlockId;

pub(crate) struct Judgement {
    /// Each step that has a loop, with the source's blocks in it.
    pub(super) loops: Vec<(Vec<u32>, Evidence)>,
    /// All other steps.
    pub(super) rest: Evidence,
    /// No run from the entry has come to its end, so only the loops were run.
    pub is_by_loops: bool,
}

impl Judgement {
    pub(super) fn of_whole(evidence: Evidence) -> Judgement {
        Judgement { loops: Vec::new(), rest: evidence, is_by_loops: false }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Evidence> {
        self.loops.iter().map(|(_, evidence)| evidence).chain([&self.rest])
    }

    pub fn of_function(&self) -> Evidence {
        Evidence::weakest(self.parts().cloned())
    }

    /// A loop is only right if the code around it is, since that hands it its values.
    #[cfg(feature = "cli")]
    pub fn of_loop(&self, header: BlockId) -> Evidence {
        let own = self.loops.iter().filter(|(blocks, _)| blocks.contains(&header.0));
        Evidence::weakest(own.map(|(_, evidence)| evidence).chain([&self.rest]).cloned())
    }

    /// Of one function, if both must hold.
    pub(super) fn and(mut self, other: Judgement) -> Judgement {
        for (blocks, evidence) in other.loops {
            match self.loops.iter_mut().find(|(own, _)| *own == blocks) {
                Some((_, own)) => *own = Evidence::weakest([own.clone(), evidence]),
                None => self.loops.push((blocks, evidence)),
            }
        }
        let (rest, is_by_loops) = (Evidence::weakest([self.rest, other.rest]), self.is_by_loops || other.is_by_loops);
        Judgement { loops: self.loops, rest, is_by_loops }
    }

    /// Of one function at each `vscale`.
    pub(super) fn at_each(all: Vec<(u32, Judgement)>) -> Judgement {
        let join = |part: &dyn Fn(&Judgement) -> Option<Evidence>| {
            let parts = all.iter().filter_map(|(vscale, it)| Some((*vscale, part(it)?)));
            Evidence::at_each_width(parts.map(|(vscale, it)| (format!("`vscale` {vscale}"), it.at_vscale(vscale))))
        };
        let steps = all.iter().map(|(_, it)| &it.loops).max_by_key(|loops| loops.len()).into_iter().flatten();
        let of_step = |(position, (blocks, _)): (usize, &(Vec<u32>, Evidence))| {
            (blocks.clone(), join(&|it| Some(it.loops.get(position)?.1.clone())))
        };
        Judgement {
            loops: steps.enumerate().map(of_step).collect(),
            rest: join(&|it| Some(it.rest.clone())),
            is_by_loops: all.iter().any(|(_, it)| it.is_by_loops),
        }
    }
}
