//! A function's symbol, and the name that its source has for it.

use cpp_demangle::{DemangleOptions, Symbol};

/// The symbol that IR spells `spelling`, perhaps in quotes and with escapes. LLVM's remarks name it so.
pub(crate) fn symbol(spelling: &str) -> String {
    let bytes = crate::ir::unescape(spelling.trim_matches('"'));
    // This mark only tells the back end to add no prefix.
    String::from_utf8_lossy(bytes.strip_prefix(b"\x01").unwrap_or(&bytes)).into_owned()
}

/// `img::gain`, without parameters or a hash. A symbol that is not mangled is its own name.
pub(crate) fn readable(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let cpp = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    cpp.and_then(|cpp| cpp.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.to_owned())
}

/// The symbol without the hashes that Rust and a thin link put into it, which change with the folder and the compiler.
pub(crate) fn lasting(symbol: &str) -> String {
    let symbol = symbol.split(".llvm.").next().unwrap_or(symbol);
    rustc_demangle::try_demangle(symbol).map_or(symbol.into(), |rust| format!("{rust:#}"))
}

fn without_template_arguments(name: &str) -> String {
    let mut depth = 0usize;
    let is_outside = |character: &char| {
        depth += usize::from(*character == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(*character == '>'));
        is_outside
    };
    name.chars().filter(is_outside).collect()
}

/// Whether the user means this function by `wanted`: its symbol, its name, or the end of its name after a `::`.
pub(crate) fn is_named(symbol: &str, wanted: &str) -> bool {
    let wanted = wanted.trim_start_matches('@');
    let ends_in_wanted = |name: &str| name.strip_suffix(wanted).is_some_and(|it| it.is_empty() || it.ends_with("::"));
    let name = readable(symbol);
    symbol == wanted || ends_in_wanted(&name) || ends_in_wanted(&without_template_arguments(&name))
}

/// Whether it is one of `wanted`. With none, every function is.
pub(crate) fn is_selected(symbol: &str, wanted: &[String]) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| is_named(symbol, wanted))
}
