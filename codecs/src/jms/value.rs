//! A typed property, map entry or stream item, and its text form.

use serde::{Deserialize, Serialize};

/// Stored by position: add variants only at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Char(char),
    String(String),
    Bytes(Vec<u8>),
}

impl Value {
    /// The type's name in Java.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean(_) => "boolean",
            Self::Byte(_) => "byte",
            Self::Short(_) => "short",
            Self::Int(_) => "int",
            Self::Long(_) => "long",
            Self::Float(_) => "float",
            Self::Double(_) => "double",
            Self::Char(_) => "char",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
        }
    }

    /// Text that Java's own parsers read back as the same value. Bytes are in hex.
    pub fn to_text(&self) -> String {
        let java_float = |text: String| text.replace("inf", "Infinity");
        match self {
            Self::Null => String::new(),
            Self::Boolean(value) => value.to_string(),
            Self::Byte(value) => value.to_string(),
            Self::Short(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::Long(value) => value.to_string(),
            Self::Float(value) => java_float(format!("{value:?}")),
            Self::Double(value) => java_float(format!("{value:?}")),
            Self::Char(value) => value.to_string(),
            Self::String(value) => value.clone(),
            Self::Bytes(value) => hex::encode_upper(value),
        }
    }

    /// The reverse of [`Self::type_name`] and [`Self::to_text`].
    pub fn from_text(type_name: &str, text: &str) -> Option<Self> {
        let trimmed = text.trim();
        Some(match type_name {
            "null" => Self::Null,
            "boolean" => Self::Boolean(match trimmed {
                "1" => true,
                "0" => false,
                word => word.to_ascii_lowercase().parse().ok()?,
            }),
            "byte" => Self::Byte(trimmed.parse().ok()?),
            "short" => Self::Short(trimmed.parse().ok()?),
            "int" => Self::Int(trimmed.parse().ok()?),
            "long" => Self::Long(trimmed.parse().ok()?),
            "float" => Self::Float(trimmed.parse().ok()?),
            "double" => Self::Double(trimmed.parse().ok()?),
            "char" => Self::Char(text.parse().ok()?),
            "string" => Self::String(text.to_owned()),
            "bytes" => Self::Bytes(hex::decode(trimmed).ok()?),
            _ => return None,
        })
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// A whole number of any width, or a string that holds one.
    pub fn to_i64(&self) -> Option<i64> {
        match self {
            Self::Byte(value) => Some((*value).into()),
            Self::Short(value) => Some((*value).into()),
            Self::Int(value) => Some((*value).into()),
            Self::Long(value) => Some(*value),
            Self::String(text) => text.trim().parse().ok(),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}
