//! Takes out of a module's entities what would be repeated for each of its functions, and bears on no verdict of one.

use std::borrow::Cow;

use crate::ir::references::reference;

/// A constant with a longer definition is kept once for its unit.
const MOST_INLINE_BYTES: usize = 16 << 10;

/// By the start of a debug node: the fields that lead to types, and to other functions' entities.
const UNNEEDED_FIELDS: [(&str, &[&str]); 4] = [
    ("!DICompileUnit(", &["enums", "retainedTypes", "globals", "imports", "macros"]),
    ("!DISubprogram(", &["scope", "containingType", "templateParams", "declaration", "retainedNodes", "thrownTypes"]),
    ("!DISubroutineType(", &["types"]),
    ("!DILocalVariable(", &["type"]),
];

/// Places, and the names of variables, stay.
pub(super) fn without_debug_types(entity: &str) -> Cow<'_, str> {
    let Some((name, value)) = entity.split_once(" = ") else { return entity.into() };
    if name.starts_with('@') {
        // A quote in a string is printed as `\22`, so the last part is outside all strings.
        let tail = entity.rfind('"').map_or(0, |quote| quote + 1);
        let kept = entity[tail..].split(", ").filter(|part| !part.starts_with("!dbg !"));
        return format!("{}{}", &entity[..tail], Vec::from_iter(kept).join(", ")).into();
    }
    let node = value.strip_prefix("distinct ").unwrap_or(value);
    let Some((_, unneeded)) =
        UNNEEDED_FIELDS.iter().find(|(start, _)| name.starts_with('!') && node.starts_with(start))
    else {
        return entity.into();
    };
    let mut trimmed = String::new();
    for (part, number) in entity.split_inclusive('"').zip(0..) {
        let mut rest = part;
        while let Some(at) = rest.find(": !").filter(|_| number % 2 == 0) {
            let field = rest[..at].rsplit(['(', ' ']).next().unwrap_or_default();
            let (before, after) = rest.split_at(at + 2);
            let dropped = reference(after).filter(|it| unneeded.contains(&field) && it[1..].parse::<u32>().is_ok());
            trimmed.extend([before, dropped.map_or("", |_| "null")]);
            rest = &after[dropped.map_or(0, str::len)..];
        }
        trimmed += rest;
    }
    trimmed.into()
}

/// A declaration that stands for this long constant, and for no other: its section has a hash of it.
pub(super) fn table_declaration(entity: &str) -> Option<String> {
    let name = reference(entity).filter(|name| name.starts_with('@') && entity.len() > MOST_INLINE_BYTES)?;
    let (keywords, value) = entity[name.len()..].split_once(" constant ")?;
    let is_plain = keywords.bytes().all(|byte| byte.is_ascii_lowercase() || b" =_".contains(&byte));
    let mut depth = 0;
    let ends_type = |character: char| {
        depth += i32::from("[{<".contains(character)) - i32::from("]}>".contains(character));
        depth == 0 && character == ' '
    };
    let (ty, initializer) = value.split_at(value.find(ends_type)?);
    // One that refers to other entities must bring those along.
    let is_closed = initializer.starts_with(" c\"") || !initializer.contains('@');
    let (_, align) = initializer.rsplit_once(", align ")?;
    let align = align.split(',').next()?.parse::<u64>().ok()?;
    let hash = xxhash_rust::xxh3::xxh3_128(entity.as_bytes());
    (is_plain && is_closed && !ty.contains('"'))
        .then(|| format!("{name} = external constant {ty}, section \"vplanck.{hash:x}\", align {align}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_go_and_names_stay() {
        let variable = r#"!7 = !DILocalVariable(name: "a, type: !3", scope: !4, type: !35, flags: DIFlagArtificial)"#;
        assert_eq!(without_debug_types(variable), variable.replace("!35", "null"));
        let global = r#"@s = constant [9 x i8] c", !dbg !1", align 1, !dbg !12"#;
        assert_eq!(without_debug_types(global), global.replace(", !dbg !12", ""));
    }

    #[test]
    fn a_table_is_declared_by_its_content() {
        let table =
            |last: &str| format!("@t = internal constant [9001 x i32] [{}{last}], align 16", "i32 1, ".repeat(9000));
        let [one, two] = ["i32 1", "i32 2"].map(|last| table_declaration(&table(last)).unwrap());
        assert!(
            one.starts_with("@t = external constant [9001 x i32], section") && one.ends_with(", align 16"),
            "{one}"
        );
        assert_ne!(one, two);
        assert_eq!(table_declaration(&table("i32 ptrtoint (ptr @u to i32)")), None);
        assert_eq!(table_declaration(&table("i32 1").replace("constant", "global")), None);
    }
}
