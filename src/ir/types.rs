//! LLVM's types.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatKind {
    /// `half`
    Half,
    /// `bfloat`
    BFloat,
    /// `float`
    Float,
    /// `double`
    Double,
    /// `x86_fp80`
    X86Fp80,
    /// `fp128`
    Fp128,
    /// `ppc_fp128`
    PpcFp128,
}

impl FloatKind {
    const TABLE: [(FloatKind, &str, u32); 7] = [
        (FloatKind::Half, "half", 16),
        (FloatKind::BFloat, "bfloat", 16),
        (FloatKind::Float, "float", 32),
        (FloatKind::Double, "double", 64),
        (FloatKind::X86Fp80, "x86_fp80", 80),
        (FloatKind::Fp128, "fp128", 128),
        (FloatKind::PpcFp128, "ppc_fp128", 128),
    ];

    #[cfg(feature = "equiv")]
    pub(crate) fn all() -> impl Iterator<Item = FloatKind> {
        Self::TABLE.iter().map(|row| row.0)
    }

    pub(crate) fn bits(self) -> u32 {
        Self::TABLE[self as usize].2
    }
}

/// The type of an IR value, or of one lane of a plan's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// `void`
    Void,
    /// An integer of this many bits.
    Int(u32),
    /// A floating-point number.
    Float(FloatKind),
    /// A pointer into this address space.
    Ptr(u32),
    /// `token`
    Token,
    /// `label`
    Label,
    /// `metadata`
    Metadata,
    /// A vector, array, structure, function or target type.
    Compound(Compound),
}

/// A type with parts. It can be compared and printed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compound(Arc<Shape>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Vector {
        len: u64,
        scalable: bool,
        element: Type,
    },
    Array {
        len: u64,
        element: Type,
    },
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
    /// A structure that the module names; the name is without its `%`.
    Named(CompactString),
    Function {
        result: Type,
        parameters: Vec<Type>,
        variadic: bool,
    },
    /// `target("name", ...)`; `parameters` is the text after the name.
    Target {
        name: String,
        parameters: String,
    },
    /// A keyword type with no parts, such as `x86_amx`.
    Opaque(&'static str),
}

impl From<Shape> for Type {
    fn from(shape: Shape) -> Type {
        Type::Compound(Compound(Arc::new(shape)))
    }
}

impl Type {
    pub(crate) const BOOL: Type = Type::Int(1);
    pub(crate) const I32: Type = Type::Int(32);
    pub(crate) const I64: Type = Type::Int(64);

    /// The type that one word spells, such as `i32` or `ptr`.
    pub(crate) fn from_word(word: &str) -> Option<Type> {
        const WIDEST_INTEGER: u32 = 1 << 23;
        if let Some(digits) = word.strip_prefix('i') {
            return digits.parse().ok().filter(|bits| (1..=WIDEST_INTEGER).contains(bits)).map(Type::Int);
        }
        Some(match word {
            "ptr" => Type::Ptr(0),
            "void" => Type::Void,
            "label" => Type::Label,
            "token" => Type::Token,
            "metadata" => Type::Metadata,
            "b8" => Shape::Opaque("b8").into(),
            "b16" => Shape::Opaque("b16").into(),
            "b32" => Shape::Opaque("b32").into(),
            "b64" => Shape::Opaque("b64").into(),
            "b128" => Shape::Opaque("b128").into(),
            "x86_amx" => Shape::Opaque("x86_amx").into(),
            "x86_mmx" => Shape::Opaque("x86_mmx").into(),
            _ => Type::Float(FloatKind::TABLE.iter().find(|row| row.1 == word)?.0),
        })
    }

    pub(crate) fn shape(&self) -> Option<&Shape> {
        match self {
            Type::Compound(Compound(shape)) => Some(shape),
            _ => None,
        }
    }

    /// A vector's element type, or the type itself.
    pub(crate) fn lane(&self) -> &Type {
        match self.shape() {
            Some(Shape::Vector { element, .. }) => element,
            _ => self,
        }
    }

    /// `lane`, in a vector as long as this one if this is one.
    pub(crate) fn with_lane(&self, lane: Type) -> Type {
        match self.shape() {
            Some(&Shape::Vector { len, scalable, .. }) => Shape::Vector { len, scalable, element: lane }.into(),
            _ => lane,
        }
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn vector(len: u64, scalable: bool, element: Type) -> Type {
        Shape::Vector { len, scalable, element }.into()
    }

    /// A vector's length, and whether it is scalable.
    pub(crate) fn length(&self) -> Option<(u64, bool)> {
        match self.shape() {
            Some(&Shape::Vector { len, scalable, .. }) => Some((len, scalable)),
            _ => None,
        }
    }

    /// The type as an intrinsic's name spells it, such as `nxv4f32`.
    pub(crate) fn mangled(&self) -> String {
        match (self, self.shape()) {
            (Type::Float(FloatKind::BFloat), _) => "bf16".into(),
            (Type::Float(FloatKind::PpcFp128), _) => "ppcf128".into(),
            (Type::Float(kind), _) => format!("f{}", kind.bits()),
            (Type::Ptr(space), _) => format!("p{space}"),
            (_, Some(Shape::Vector { len, scalable, element })) => {
                format!("{}v{len}{}", if *scalable { "nx" } else { "" }, element.mangled())
            }
            _ => self.to_string(),
        }
    }

    pub(crate) fn is_int(&self) -> bool {
        matches!(self, Type::Int(_))
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self, Type::Float(_))
    }

    pub(crate) fn is_ptr(&self) -> bool {
        matches!(self, Type::Ptr(_))
    }

    /// Whether a vector can have lanes of this type.
    pub(crate) fn is_scalar(&self) -> bool {
        matches!(self, Type::Int(_) | Type::Float(_) | Type::Ptr(_))
    }

    /// Whether values of this type may not pass through a phi or a select.
    pub fn is_token_like(&self) -> bool {
        match self.shape() {
            Some(Shape::Target { name, .. }) => name.starts_with("dx.") && name != "dx.Padding",
            _ => *self == Type::Token,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Void => f.write_str("void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(kind) => f.write_str(FloatKind::TABLE[*kind as usize].1),
            Type::Ptr(0) => f.write_str("ptr"),
            Type::Ptr(space) => write!(f, "ptr addrspace({space})"),
            Type::Token => f.write_str("token"),
            Type::Label => f.write_str("label"),
            Type::Metadata => f.write_str("metadata"),
            Type::Compound(compound) => compound.fmt(f),
        }
    }
}

impl fmt::Display for Compound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        match &*self.0 {
            Shape::Vector { len, scalable: true, element } => write!(f, "<vscale x {len} x {element}>"),
            Shape::Vector { len, element, .. } => write!(f, "<{len} x {element}>"),
            Shape::Array { len, element } => write!(f, "[{len} x {element}]"),
            Shape::Struct { fields, packed: true } => write!(f, "<{{ {} }}>", list(fields)),
            Shape::Struct { fields, .. } => write!(f, "{{ {} }}", list(fields)),
            Shape::Named(name) => write!(f, "%{name}"),
            Shape::Function { result, parameters, variadic } => {
                let rest = if !variadic {
                    ""
                } else if parameters.is_empty() {
                    "..."
                } else {
                    ", ..."
                };
                write!(f, "{result} ({}{rest})", list(parameters))
            }
            Shape::Target { name, parameters } => write!(f, "target(\"{name}\"{parameters})"),
            Shape::Opaque(word) => f.write_str(word),
        }
    }
}
