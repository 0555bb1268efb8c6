//! Distinguished names in certificates, and patterns for them.
//!
//! Names are compared attribute by attribute and never as text, so a value that holds `,O=Bank`
//! cannot pass for two.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use x509_parser::x509::X509Name;

/// Keywords and object identifiers, from the attribute that says most about a holder.
const ATTRIBUTES: &[(&[&str], &str)] = &[
    (&["E", "MAIL"], "1.2.840.113549.1.9.1"),
    (&["UID", "USERID"], "0.9.2342.19200300.100.1.1"),
    (&["CN"], "2.5.4.3"),
    (&["T"], "2.5.4.12"),
    (&["OU"], "2.5.4.11"),
    (&["DC"], "0.9.2342.19200300.100.1.25"),
    (&["O"], "2.5.4.10"),
    (&["STREET"], "2.5.4.9"),
    (&["L"], "2.5.4.7"),
    (&["ST", "SP", "S"], "2.5.4.8"),
    (&["PC", "POSTALCODE"], "2.5.4.17"),
    (&["C"], "2.5.4.6"),
    (&["DNQ"], "2.5.4.46"),
];

/// The values of each of [`ATTRIBUTES`], in order.
type Values = [Vec<String>; ATTRIBUTES.len()];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Name(Values);

impl From<&X509Name<'_>> for Name {
    fn from(name: &X509Name<'_>) -> Self {
        let mut values = Values::default();
        for (values, (_, identifier)) in values.iter_mut().zip(ATTRIBUTES) {
            let found = name
                .iter_attributes()
                .filter(|found| found.attr_type().to_id_string() == *identifier);
            // A value that is not text keeps its place, and matches only `*`.
            values.extend(found.map(|found| found.as_str().unwrap_or_default().to_owned()));
        }
        Self(values)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self
            .0
            .iter()
            .zip(ATTRIBUTES)
            .flat_map(|(values, (keywords, _))| {
                let keyword = keywords.first().unwrap_or(&"");
                values
                    .iter()
                    .map(move |value| format!("{keyword}={value:?}"))
            });
        out.write_str(&pairs.collect::<Vec<_>>().join(","))
    }
}

/// Such as `CN=app*,O="Bank, Inc"`. Attributes that it leaves out may have any value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamePattern(Values);

impl NamePattern {
    pub(super) fn matches(&self, name: &Name) -> bool {
        self.0.iter().zip(&name.0).all(|(wanted, found)| {
            wanted.len() <= found.len()
                && wanted
                    .iter()
                    .zip(found)
                    .all(|(wanted, found)| fits(wanted, found))
        })
    }

    /// Less for the pattern that says more about the first attribute in which they differ.
    pub(super) fn generality(&self) -> impl Ord + use<> {
        let precision = |value: &String| (!value.contains('*'), value.replace('*', "").len());
        self.0
            .each_ref()
            .map(|values| Reverse(values.iter().map(precision).collect::<Vec<_>>()))
    }
}

fn fits(wanted: &str, found: &str) -> bool {
    let core = wanted.trim_matches('*');
    match (wanted.starts_with('*'), wanted.ends_with('*')) {
        (true, true) => found.contains(core),
        (true, false) => found.ends_with(core),
        (false, true) => found.starts_with(core),
        (false, false) => found == core,
    }
}

impl FromStr for NamePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut values = Values::default();
        for pair in split(text)? {
            let pair = pair
                .split_once('=')
                .map(|(keyword, value)| (keyword.trim().to_uppercase(), value.trim()));
            let Some((keyword, value)) = pair.filter(|(_, value)| !value.is_empty()) else {
                return Err("expected a distinguished name such as CN=app,O=Bank".to_owned());
            };
            let mut attributes = values.iter_mut().zip(ATTRIBUTES);
            let (values, _) = attributes
                .find(|(_, (keywords, _))| keywords.contains(&keyword.as_str()))
                .ok_or_else(|| format!("the attribute {keyword:?} cannot be matched"))?;
            if value.trim_matches('*').contains('*') {
                return Err("a * can only begin or end a value".to_owned());
            }
            values.push(value.to_owned());
        }
        Ok(Self(values))
    }
}

/// Cuts at each comma or semicolon that is neither in double quotes nor after a backslash.
fn split(text: &str) -> Result<Vec<String>, String> {
    let (mut pairs, mut pair, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            ',' | ';' if !is_quoted => pairs.push(std::mem::take(&mut pair)),
            '\\' => pair.push(
                characters
                    .next()
                    .filter(|next| *next != '*' && next.is_ascii_punctuation())
                    .ok_or("a backslash can only precede punctuation other than *")?,
            ),
            _ => pair.push(character),
        }
    }
    if is_quoted {
        return Err("a double quote is never closed".to_owned());
    }
    pairs.push(pair);
    Ok(pairs)
}

#[cfg(test)]
impl Name {
    pub fn of(text: &str) -> Self {
        Self(text.parse::<NamePattern>().unwrap().0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        pattern
            .parse::<NamePattern>()
            .unwrap()
            .matches(&Name::of(name))
    }

    #[test]
    fn a_pattern_matches_attribute_by_attribute() {
        let name = r"CN=till-7,OU=Retail,OU=North,O=Bank\, Inc";
        for pattern in [
            "cn=till-7",
            "CN=till*; OU=Retail",
            "OU=*,OU=*ort*",
            r#"O="Bank, Inc", CN=*7"#,
        ] {
            assert!(matches(pattern, name), "{pattern}");
        }
        for pattern in [
            "CN=till",
            "CN=TILL-7",
            "OU=North",
            "O=Bank",
            "CN=till-7,C=*",
        ] {
            assert!(!matches(pattern, name), "{pattern}");
        }
        assert!(!matches("CN=a*,O=Bank", r#"CN="a,O=Bank""#));
    }

    #[test]
    fn a_malformed_pattern_is_refused() {
        for text in [
            "", "app", "CN=", "CN=a,", "X=1", "CN=a*b", "CN=\"a", "CN=a\\",
        ] {
            assert!(text.parse::<NamePattern>().is_err(), "{text}");
        }
    }
}
