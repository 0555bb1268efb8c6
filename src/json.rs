//! Bounds JSON before it is parsed, since two bytes of it can become hundreds in memory.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("there are over {0} values")]
pub struct TooManyValues(usize);

/// Counts the members of objects and arrays, at any depth. What is not JSON is left to the parser,
/// which also bounds the depth.
pub fn check_values(json: &[u8], max: usize) -> Result<(), TooManyValues> {
    if json.len() <= max {
        return Ok(());
    }
    let (mut bytes, mut count) = (json.iter(), 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' | b'{' | b',' if count == max => return Err(TooManyValues(max)),
            b'[' | b'{' | b',' => count += 1,
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_at_any_depth_and_not_inside_strings() {
        for (json, count) in [
            ("[1,2,3]", 3),
            (r#"{"a":[1,{"b":2}]}"#, 4),
            (r#"["[,{\",\\",",,"]"#, 2),
        ] {
            assert_eq!(check_values(json.as_bytes(), count), Ok(()), "{json}");
            assert!(check_values(json.as_bytes(), count - 1).is_err(), "{json}");
        }
    }
}
