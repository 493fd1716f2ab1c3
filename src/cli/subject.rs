//! A loop or a changed function of an audit, as far as reports treat the two alike.

use std::fmt::Write;

use crate::audit::identity::Fingerprint;
use crate::audit::passes::LOOP_VECTORIZE;
use crate::audit::{Change, Loop, Outcome, Place};
use crate::diagnostic::excerpt;

pub(super) struct Subject<'s> {
    pub pass: &'s str,
    pub symbol: Option<&'s str>,
    pub fingerprint: Option<&'s Fingerprint>,
    pub vf: Option<&'s str>,
    /// `loop in 'f', VF 4, UF 2`, or `slp-vectorizer on 'f'`.
    pub heading: String,
    pub place: Option<&'s Place>,
    /// Where it is written, if that is in a library.
    pub inlined_from: Option<&'s Place>,
    pub outcome: &'s Outcome,
    pub explanation: &'s str,
}

impl Subject<'_> {
    pub fn is_loop(&self) -> bool {
        self.pass == LOOP_VECTORIZE.name
    }
}

impl<'s> From<&'s Loop> for Subject<'s> {
    fn from(own: &'s Loop) -> Self {
        let mut heading = "loop".to_owned();
        if let Some(header) = own.header.as_ref().filter(|_| own.source.is_none()) {
            _ = write!(heading, " `%{}`", excerpt(header));
        }
        if let Some(name) = &own.name {
            _ = write!(heading, " in '{}'", excerpt(name));
        }
        if let (Some(vf), Some(uf)) = (&own.vf, own.uf) {
            _ = write!(heading, ", VF {vf}, UF {uf}");
        }
        Subject {
            pass: LOOP_VECTORIZE.name,
            symbol: own.function.as_deref(),
            fingerprint: Some(&own.fingerprint),
            vf: own.vf.as_deref(),
            heading,
            place: own.place(),
            inlined_from: own.source.as_ref().filter(|_| own.inlined_at.is_some()),
            outcome: &own.outcome,
            explanation: &own.explanation,
        }
    }
}

impl<'s> From<&'s Change> for Subject<'s> {
    fn from(own: &'s Change) -> Self {
        Subject {
            pass: &own.pass,
            symbol: Some(&own.function),
            fingerprint: None,
            vf: None,
            heading: format!("{} on '{}'", own.pass, excerpt(&own.name)),
            place: own.place(),
            inlined_from: own.source.as_ref().filter(|_| own.inlined_at.is_some()),
            outcome: &own.outcome,
            explanation: &own.explanation,
        }
    }
}
