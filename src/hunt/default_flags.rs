//! Whether a finding also goes wrong in the pipeline that people run.

use super::finding::DefaultFlags;
use super::flags::{TARGET, name_of};
use super::optimizer::{Optimizer, Subject};
use super::target::triple_of;
use crate::interpret::Visibility;
use crate::reduce::{Setup, Symptom};

const COMMON_TARGETS: [&str; 5] = [
    "-mtriple=x86_64-linux-gnu",
    "-mtriple=x86_64-linux-gnu -mcpu=x86-64-v3",
    "-mtriple=aarch64-linux-gnu",
    "-mtriple=aarch64-linux-gnu -mattr=+sve2",
    "-mtriple=riscv64-linux-gnu -mattr=+v",
];

impl Optimizer {
    pub(super) fn target_flags(&self) -> Vec<String> {
        self.flags.iter().filter(|flag| TARGET.contains(&name_of(flag))).cloned().collect()
    }

    fn at_level(&self, level: &str, target: &[String]) -> Optimizer {
        Optimizer {
            subject: Subject::Pipeline,
            ..self.with_flags([&[format!("-passes=default<{level}>")], target].concat())
        }
    }

    /// Shrinking for one pass leaves constants that earlier passes would fold. So where `-O2` shows a hunt's fault on
    /// a CPU, it is shrunk for `-O2`.
    pub(super) fn default_pipeline(&self, symptom: &Symptom) -> Option<Optimizer> {
        let is_visible = matches!(symptom, Symptom::Different(Visibility::Values | Visibility::Faults));
        let is_free =
            !self.common.subjects.is_empty() && self.common.flags.iter().all(|it| TARGET.contains(&name_of(it)));
        let target = self.target_flags();
        let is_possible = is_visible && is_free && self.subject != Subject::Pipeline && !target.is_empty();
        is_possible.then(|| self.at_level("O2", &target))
    }

    /// The same compiler with no hidden flag: for its own target first, and only for that at `-O3` too.
    fn plain_pipelines(&self, ir: &str) -> Vec<Optimizer> {
        if self.is_clang() {
            let (mut flags, mut words) = (Vec::new(), self.flags.iter());
            while let Some(word) = words.next() {
                match word.as_str() {
                    "-mllvm" | "-Xclang" => _ = words.next(),
                    _ if word.starts_with("-mllvm=") || word.starts_with("-Xclang=") => {}
                    _ => flags.push(word.clone()),
                }
            }
            return vec![self.with_flags(flags)];
        }
        let own = self.target_flags();
        let mut targets = Vec::from_iter((!own.is_empty() || triple_of(ir).is_some()).then_some(own));
        if triple_of(ir).is_none() {
            targets.extend(COMMON_TARGETS.map(|flags| flags.split(' ').map(String::from).collect()));
        }
        targets.iter().map(|target| self.at_level("O2", target)).chain([self.at_level("O3", &targets[0])]).collect()
    }

    pub(super) fn default_flags(&self, ir: &str, symptom: &Symptom) -> DefaultFlags {
        if let Some(command) = &self.common.plain_command {
            return DefaultFlags::Reach(command.clone());
        }
        let symptom = if let Symptom::Invalid(_) = symptom { &Symptom::Different(Visibility::All) } else { symptom };
        let is_own = |plain: &Optimizer| self.subject == Subject::Pipeline && plain.flags == self.flags;
        match self.plain_pipelines(ir).into_iter().find(|plain| is_own(plain) || plain.shows(ir, symptom)) {
            Some(plain) => DefaultFlags::Reach(plain.command_line()),
            None => DefaultFlags::NotShown,
        }
    }
}
