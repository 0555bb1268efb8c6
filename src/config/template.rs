//! A routing key or topic in which `{name}` stands for a message's property.

use std::fmt::Write;

/// Puts each property's value in its place. `{{` and `}}` stand for the braces themselves.
///
/// All but letters, digits, `-` and `_` is percent-encoded in a value, so that it can add neither a
/// level nor a wildcard.
pub fn fill(
    template: &str,
    mut property: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, from_brace)) = rest.find(['{', '}']).map(|at| rest.split_at(at)) {
        filled.push_str(before);
        if let Some(after) = from_brace
            .strip_prefix("{{")
            .or_else(|| from_brace.strip_prefix("}}"))
        {
            filled.extend(from_brace.chars().next());
            rest = after;
            continue;
        }
        let placeholder = from_brace
            .strip_prefix('{')
            .and_then(|inside| inside.split_once('}'));
        let (name, after) = placeholder
            .filter(|(name, _)| !name.is_empty() && !name.contains('{'))
            .ok_or("a property is written as {name}, and a brace as {{ or }}")?;
        let value = property(name).filter(|value| !value.is_empty());
        push_encoded(
            &value.ok_or_else(|| {
                format!("its address needs the property {name:?}, which it lacks")
            })?,
            &mut filled,
        );
        rest = after;
    }
    Ok(filled + rest)
}

/// Whether the template names any property.
pub(super) fn varies(template: &str) -> Result<bool, String> {
    let mut varies = false;
    fill(template, |name| {
        varies = true;
        Some(name.to_owned())
    })?;
    Ok(varies)
}

fn push_encoded(value: &str, out: &mut String) {
    for character in value.chars() {
        if character.is_alphanumeric() || matches!(character, '-' | '_') {
            out.push(character);
        } else {
            character
                .encode_utf8(&mut [0; 4])
                .bytes()
                .for_each(|byte| _ = write!(out, "%{byte:02X}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_adds_neither_a_level_nor_a_wildcard() {
        let with = |template, value: &str| {
            fill(template, |name| {
                (name == "region").then(|| value.to_owned())
            })
        };
        assert_eq!(
            with("orders.{region}.new", "EU").as_deref(),
            Ok("orders.EU.new")
        );
        assert_eq!(
            with("{{a}}/{region}", "é/#+.*$%\n").as_deref(),
            Ok("{a}/é%2F%23%2B%2E%2A%24%25%0A")
        );
        assert!(with("{region}", "").is_err() && with("{other}", "EU").is_err());
        for broken in ["{", "}", "{}", "a{b{c}", "{region"] {
            assert!(varies(broken).is_err(), "{broken}");
        }
        assert_eq!((varies("a{{b}}"), varies("{b}")), (Ok(false), Ok(true)));
    }
}
