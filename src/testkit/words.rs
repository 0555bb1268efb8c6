//! The words of a step.

use crate::config::fields::Field;

/// In quotes if it would not be read back as one word. TOML reads the same escapes.
pub(super) fn spell(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.,:/%+-".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        quote(text)
    }
}

pub(super) fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}') => {
                out.push_str(&format!("\\u{:04x}", u32::from(letter)));
            }
            _ => out.push(letter),
        }
    }
    out + "\""
}

pub(super) fn spell_field(field: &Field) -> String {
    let (key, text) = field.spelling();
    format!("{}={}", spell(&key), spell(&text))
}
