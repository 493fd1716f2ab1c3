//! The passes over IR.

use super::{Module, load_pre, sort_blocks};
use crate::diagnostic::Report;

/// A transform of IR. None ever makes a phi of a token-like type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// `load-pre`: removes a load whose value is known in its block, on every edge into it, or on all edges but one,
    /// which then gets the load. Volatile and atomic loads stay.
    LoadPre,
    /// `sort-blocks`: puts each block before all that it dominates, with each loop's blocks together.
    SortBlocks,
}

impl Pass {
    /// The pass called `load-pre` or `sort-blocks`.
    pub fn by_name(name: &str) -> Option<Pass> {
        [Pass::LoadPre, Pass::SortBlocks].into_iter().find(|pass| pass.name() == name)
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Pass::LoadPre => "load-pre",
            Pass::SortBlocks => "sort-blocks",
        }
    }
}

impl Module {
    /// Runs `pass` on each function, and gives the number of loads that it removed or of blocks that it moved.
    ///
    /// Functions are checked before and after. The first that is invalid ends the run, with its report.
    pub fn run(&mut self, pass: Pass) -> Result<usize, Report> {
        let _span = tracing::info_span!("pass", name = pass.name()).entered();
        let checked = |module: &Module, index: usize| {
            Some(module.check(&module.functions[index])).filter(|it| !it.is_valid()).map_or(Ok(()), Err)
        };
        let mut changes = 0;
        for index in 0..self.functions.len() {
            if self.functions[index].is_definition() {
                checked(self, index)?;
                let mut function = self.functions[index].clone();
                changes += match pass {
                    Pass::LoadPre => load_pre::run(self, &mut function),
                    Pass::SortBlocks => sort_blocks::run(&mut function),
                };
                self.functions[index] = function;
                checked(self, index)?;
            }
        }
        Ok(changes)
    }
}
