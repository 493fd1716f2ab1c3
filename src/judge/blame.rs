//! The pass to blame for a wrong plan, and the plans that show it.

use crate::text::{Dump, blame};

#[derive(Clone, Debug)]
pub(crate) struct Blame {
    /// Only if the plans leave no doubt.
    pub pass: Option<String>,
    pub words: Option<String>,
    pub first_wrong: Option<Dump>,
    pub last_right: Option<Dump>,
    /// The text of the recipe of the first wrong plan that made the difference.
    pub recipe: Option<String>,
}

impl Blame {
    /// LLVM adds them outside its passes.
    pub const CHECKS: &str = "run-time checks";
    /// Nor is the choice of a recipe for each instruction a pass.
    pub const BUILDING: &str = "building the plan";

    pub fn new(wrong: &Dump, before: Option<&Dump>, was_right: bool) -> Blame {
        let (pass, words) = blame(wrong.banner(), before.map(Dump::banner), was_right);
        Blame {
            pass,
            words: wrong.banner().pass.is_some().then_some(words),
            first_wrong: Some(wrong.clone()),
            last_right: before.filter(|_| was_right).cloned(),
            recipe: None,
        }
    }

    /// The last plan is right, and the IR that was made of it is not.
    pub fn of_execution() -> Blame {
        let words = "`VPlan::execute`, or the code around it: the last plan is right".into();
        Blame {
            pass: Some("VPlan::execute".into()),
            words: Some(words),
            first_wrong: None,
            last_right: None,
            recipe: None,
        }
    }

    pub fn of_checks(self) -> Blame {
        let words = "the run-time checks: the plan is right until it gets them".into();
        Blame { pass: Some(Blame::CHECKS.into()), words: Some(words), ..self }
    }

    /// No plan before the first wrong one can be run, since its pass gives some recipe its form.
    pub fn of_completion(self) -> Blame {
        let banner = self.first_wrong.as_ref().map(Dump::banner).filter(|banner| !banner.before);
        let Some(pass) = banner.and_then(|banner| banner.real_pass()).map(String::from) else {
            return self.of_building();
        };
        let words = format!("`{pass}`, whose plan is wrong; no earlier one can be run");
        Blame { pass: Some(pass), words: Some(words), ..self }
    }

    pub fn of_building(self) -> Blame {
        let when = self.first_wrong.as_ref().map(|dump| dump.banner().when()).unwrap_or_default();
        let words = format!(
            "the building of the plan, or the legality check: the first plan that runs iterations together, {when}, is already wrong"
        );
        Blame { pass: Some(Blame::BUILDING.into()), words: Some(words), ..self }
    }

    /// Each line comes after a line break. With `file`, the plans' places in it are given too.
    pub fn lines(&self, file: Option<&str>) -> String {
        let mut text = self.words.as_ref().map_or_else(String::new, |words| format!("\n  pass to blame: {words}"));
        for (label, dump) in [("first wrong", &self.first_wrong), ("last right", &self.last_right)] {
            if let (Some(dump), Some(file)) = (dump, file) {
                text += format!("\n  {label} plan: {file}:{} {}", dump.line(), dump.banner().when()).trim_end();
            }
        }
        text
    }
}
