//! What a value's name says: that it is a constant, or which IR value it is named after.

/// Worked out once, when the value is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spelling {
    /// `vp<...>`, or no name.
    Own,
    /// `<badref>`.
    Dangling,
    /// `ir<%name>`.
    Named,
    /// `ir<%7>`.
    Numbered(u32),
    /// `ir<@name>`, `ir<null>`.
    Address,
    /// `true` is -1, as all its bits are set.
    Int(Wide),
    Float {
        is_negative_zero: bool,
    },
    /// `poison`, a vector or an expression.
    OtherConstant,
}

/// An `i128` that does not raise the alignment of every value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Wide {
    high: i64,
    low: u64,
}

impl Wide {
    pub fn get(self) -> i128 {
        i128::from(self.high) << 64 | i128::from(self.low)
    }
}

impl Spelling {
    pub fn of(name: &str) -> Spelling {
        let Some(text) = ir_text(name) else {
            return if name == "<badref>" { Spelling::Dangling } else { Spelling::Own };
        };
        let int = |number: i128| Spelling::Int(Wide { high: (number >> 64) as i64, low: number as u64 });
        match text.as_bytes() {
            [b'%', b'0'..=b'9', ..] => text[1..].parse().map_or(Spelling::Named, Spelling::Numbered),
            [b'%', ..] => Spelling::Named,
            [b'@', ..] | b"null" => Spelling::Address,
            b"true" => int(-1),
            b"false" => int(0),
            [b'0'..=b'9' | b'-' | b'+', ..] | [b'f', b'0', b'x', ..] => match text.parse() {
                Ok(number) => int(number),
                Err(_) if text.bytes().skip(1).all(|byte| byte.is_ascii_digit()) => Spelling::OtherConstant,
                Err(_) => Spelling::Float {
                    is_negative_zero: text.parse::<f64>().is_ok_and(|it| it == 0.0 && it.is_sign_negative()),
                },
            },
            _ => Spelling::OtherConstant,
        }
    }

    /// Whether it is named after an argument or an instruction.
    pub fn is_local(self) -> bool {
        matches!(self, Spelling::Named | Spelling::Numbered(_))
    }

    /// Whether it is a constant whose spelling leaves its type open.
    pub fn is_literal(self) -> bool {
        matches!(self, Spelling::Int(_) | Spelling::Float { .. } | Spelling::OtherConstant)
    }
}

/// What stands between the brackets of `ir<...>`, whatever suffix follows.
pub(super) fn ir_text(name: &str) -> Option<&str> {
    name.strip_prefix("ir<")?.rsplit_once('>').map(|(text, _)| text)
}
