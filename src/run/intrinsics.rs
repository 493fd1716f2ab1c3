//! The lane-wise intrinsics.

use super::operations::unless_excluded;
use super::value::{Stop, Val, rounded, unsupported, width};
use crate::ir::{Flags, Type, sign_extend, zero_extend};

/// `name` is without `llvm.` and type suffixes, and `ty` is the first argument's type.
pub(super) fn call(name: &str, arguments: &[Val], ty: &Type, flags: Flags) -> Result<Val, Stop> {
    let bits = width(ty)?;
    let ints: Option<Vec<_>> =
        arguments.iter().map(|it| if let Val::Int(it) = it { Some(sign_extend(*it, bits)) } else { None }).collect();
    let floats: Option<Vec<_>> =
        arguments.iter().map(|it| if let Val::Float(it) = it { Some(*it) } else { None }).collect();
    let result = match (ints, floats) {
        _ if arguments.iter().any(|argument| matches!(argument, Val::Poison)) => Some(Val::Poison),
        (Some(ints), _) => integer(name, &ints, bits),
        (_, Some(floats)) => float(name, &floats, bits).map(|result| Val::Float(rounded(result, bits))),
        _ => None,
    };
    result.map_or_else(|| unsupported(format!("`llvm.{name}`")), |result| Ok(unless_excluded(result, arguments, flags)))
}

fn integer(name: &str, arguments: &[i128], bits: u32) -> Option<Val> {
    let unsigned = |number: i128| zero_extend(number as u128, bits);
    let least = sign_extend(1 << (bits - 1), bits);
    let result = match (name, arguments) {
        ("abs", &[a, is_poison]) if a == least && is_poison != 0 => return Some(Val::Poison),
        ("ctlz" | "cttz", &[0, is_poison]) if is_poison != 0 => return Some(Val::Poison),
        ("abs", &[a, _]) => a.wrapping_abs(),
        ("smin", &[a, b]) => a.min(b),
        ("smax", &[a, b]) => a.max(b),
        ("umin", &[a, b]) => unsigned(a).min(unsigned(b)) as i128,
        ("umax", &[a, b]) => unsigned(a).max(unsigned(b)) as i128,
        ("sadd.sat", &[a, b]) => a.saturating_add(b).clamp(least, !least),
        ("ssub.sat", &[a, b]) => a.saturating_sub(b).clamp(least, !least),
        ("uadd.sat", &[a, b]) => unsigned(a).saturating_add(unsigned(b)).min(unsigned(-1)) as i128,
        ("usub.sat", &[a, b]) => unsigned(a).saturating_sub(unsigned(b)) as i128,
        ("scmp", &[a, b]) => a.cmp(&b) as i128,
        ("ucmp", &[a, b]) => unsigned(a).cmp(&unsigned(b)) as i128,
        ("ctpop", &[a]) => unsigned(a).count_ones().into(),
        ("ctlz", &[a, _]) => (unsigned(a).leading_zeros() - (128 - bits)).into(),
        ("cttz", &[a, _]) => a.trailing_zeros().min(bits).into(),
        ("bswap", &[a]) => a.swap_bytes() >> (128 - bits),
        ("bitreverse", &[a]) => a.reverse_bits() >> (128 - bits),
        ("fshl" | "fshr", &[high, low, by]) => match ((unsigned(by) % u128::from(bits)) as u32, name) {
            (0, "fshl") => high,
            (0, _) => low,
            (by, "fshl") => (high << by) | (unsigned(low) >> (bits - by)) as i128,
            (by, _) => (high << (bits - by)) | (unsigned(low) >> by) as i128,
        },
        _ => return None,
    };
    Some(Val::Int(sign_extend(result, bits)))
}

fn float(name: &str, arguments: &[f64], bits: u32) -> Option<f64> {
    Some(match (name, arguments) {
        // Either rounding is allowed. Unfused is what a target without FMA gives.
        ("fmuladd", &[a, b, c]) => rounded(a * b, bits) + c,
        ("fma", &[a, b, c]) if bits == 32 => (a as f32).mul_add(b as f32, c as f32).into(),
        ("fma", &[a, b, c]) => a.mul_add(b, c),
        ("minimum" | "maximum", &[a, b]) if a.is_nan() || b.is_nan() => f64::NAN,
        ("minimum", &[a, b]) => std::cmp::min_by(a, b, f64::total_cmp),
        ("maximum", &[a, b]) => std::cmp::max_by(a, b, f64::total_cmp),
        ("minnum" | "minimumnum", &[a, b]) => a.min(b),
        ("maxnum" | "maximumnum", &[a, b]) => a.max(b),
        ("copysign", &[a, b]) => a.copysign(b),
        ("pow", &[a, b]) => a.powf(b),
        ("atan2", &[a, b]) => a.atan2(b),
        (_, &[a]) => {
            let function: fn(f64) -> f64 = match name {
                "fabs" => f64::abs,
                "sqrt" => f64::sqrt,
                "floor" => f64::floor,
                "ceil" => f64::ceil,
                "trunc" => f64::trunc,
                "round" => f64::round,
                "rint" | "nearbyint" | "roundeven" => f64::round_ties_even,
                "sin" => f64::sin,
                "cos" => f64::cos,
                "tan" => f64::tan,
                "tanh" => f64::tanh,
                "exp" => f64::exp,
                "exp2" => f64::exp2,
                "log" => f64::ln,
                "log2" => f64::log2,
                "log10" => f64::log10,
                _ => return None,
            };
            function(a)
        }
        _ => return None,
    })
}
