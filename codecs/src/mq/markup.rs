//! The markup of RFH2 folders and of JMS map and stream bodies.
//!
//! It looks like XML, but XML parsers refuse or alter it: prefixes are undeclared, control
//! characters appear raw, and every blank and line end in a value counts.

use std::cell::Cell;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_till1};
use nom::character::complete::{char, multispace0, multispace1};
use nom::multi::many_m_n;
use nom::sequence::{delimited, preceded, separated_pair};
use nom::{IResult, Parser};

use crate::jms::{ITEMS_MAX, Value};
use crate::{DecodeError, Problem};

const DEPTH_MAX: usize = 32;
/// Of the names of the groups around an element, which are repeated in each property's name.
const PATH_LENGTH_MAX: usize = 512;
/// A name and a type. Any further attribute counts as an element does.
const FREE_ATTRIBUTES: usize = 2;

/// The `dt` attribute of each type, beside its name in JMS. The first match is the one written.
const TYPES: [(&str, &str); 11] = [
    ("string", "string"),
    ("boolean", "boolean"),
    ("bin.hex", "bytes"),
    ("i1", "byte"),
    ("i2", "short"),
    ("i4", "int"),
    ("i8", "long"),
    ("int", "long"),
    ("r4", "float"),
    ("r8", "double"),
    ("char", "char"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Element {
    pub name: String,
    /// All but `dt` and `xsi:nil`, which are part of the value.
    pub attributes: Vec<(String, String)>,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Value(Value),
    Group(Vec<Element>),
}

/// How many more elements may be read, in one text or in several.
#[derive(Debug)]
pub struct Allowance {
    max: usize,
    used: Cell<usize>,
}

impl Allowance {
    pub(super) fn new(max: usize) -> Self {
        let used = Cell::new(0);
        Self { max, used }
    }

    fn left(&self) -> usize {
        self.max - self.used.get()
    }

    fn take<'a>(&self, count: usize, input: &'a str) -> Result<(), Fault<'a>> {
        if count > self.left() {
            return Err((input, format!("there are over {} elements", self.max)));
        }
        self.used.set(self.used.get() + count);
        Ok(())
    }
}

/// The input left at a fault, and what is wrong there.
type Fault<'a> = (&'a str, String);

impl Element {
    pub fn leaf(name: &str, value: Value) -> Self {
        Self {
            name: name.to_owned(),
            attributes: Vec::new(),
            content: Content::Value(value),
        }
    }

    pub fn group(name: &str, children: Vec<Self>) -> Self {
        Self {
            name: name.to_owned(),
            attributes: Vec::new(),
            content: Content::Group(children),
        }
    }

    pub fn children(&self) -> &[Self] {
        match &self.content {
            Content::Group(children) => children,
            Content::Value(_) => &[],
        }
    }

    pub fn value(&self) -> Option<&Value> {
        match &self.content {
            Content::Value(value) => Some(value),
            Content::Group(_) => None,
        }
    }

    pub fn child_value(&self, name: &str) -> Option<&Value> {
        self.children()
            .iter()
            .find(|child| child.name == name)?
            .value()
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    /// Parses one element. Blanks may surround it, and a NUL after it ends the text.
    pub fn parse(structure: &'static str, text: &str) -> Result<Self, DecodeError> {
        Self::parse_within(structure, text, &Allowance::new(ITEMS_MAX))
    }

    pub(super) fn parse_within(
        structure: &'static str,
        text: &str,
        allowance: &Allowance,
    ) -> Result<Self, DecodeError> {
        let fault = |(rest, what): Fault| {
            Problem::Invalid(what).at(structure, "markup", text.len() - rest.len())
        };
        let (rest, element) = element(text.trim_start(), 0, 0, allowance).map_err(fault)?;
        let rest = rest.trim_start();
        if rest.is_empty() || rest.starts_with('\0') {
            Ok(element)
        } else {
            Err(fault((
                rest,
                format!("text follows the end of {:?}", element.name),
            )))
        }
    }

    /// Names are written as they are, so they must be free of markup.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }

    /// As a group's text, without all of its children in memory at once.
    pub fn text_of_group(name: &str, children: impl Iterator<Item = Self>) -> String {
        let mut text = format!("<{name}>");
        children.for_each(|child| child.write(&mut text));
        text.extend(["</", name, ">"]);
        text
    }

    fn write(&self, out: &mut String) {
        out.extend(["<", &self.name]);
        for (name, value) in &self.attributes {
            out.extend([" ", name, "=\""]);
            escape(value, out);
            out.push('"');
        }
        match &self.content {
            Content::Group(children) => {
                out.push('>');
                children.iter().for_each(|child| child.write(out));
            }
            Content::Value(Value::Null) => out.push_str(" xsi:nil='true'>"),
            Content::Value(value) => {
                if let Some((dt, _)) = TYPES
                    .iter()
                    .skip(1)
                    .find(|(_, name)| *name == value.type_name())
                {
                    out.extend([" dt='", dt, "'"]);
                }
                out.push('>');
                match value {
                    Value::Boolean(value) => out.push(if *value { '1' } else { '0' }),
                    _ => escape(&value.to_text(), out),
                }
            }
        }
        out.extend(["</", &self.name, ">"]);
    }
}

fn name(input: &str) -> IResult<&str, &str> {
    take_till1(|c: char| c.is_ascii_whitespace() || "<>/='\"\0".contains(c)).parse(input)
}

fn attribute(input: &str) -> IResult<&str, (&str, &str)> {
    let quoted = |quote| delimited(char(quote), take_till(move |c| c == quote), char(quote));
    let equals = (multispace0, char('='), multispace0);
    preceded(
        multispace1,
        separated_pair(name, equals, alt((quoted('\''), quoted('"')))),
    )
    .parse(input)
}

fn element<'a>(
    input: &'a str,
    depth: usize,
    path_length: usize,
    allowance: &Allowance,
) -> Result<(&'a str, Element), Fault<'a>> {
    if depth == DEPTH_MAX {
        return Err((input, format!("elements nest more than {DEPTH_MAX} deep")));
    }
    if path_length > PATH_LENGTH_MAX {
        let what = format!("the names of the groups around it have over {PATH_LENGTH_MAX} bytes");
        return Err((input, what));
    }
    let no_tag = |_: nom::Err<nom::error::Error<&str>>| (input, "expected a start tag".to_owned());
    let attributes = many_m_n(0, FREE_ATTRIBUTES + allowance.left() + 1, attribute);
    let (rest, (_, tag_name, attributes)) =
        (char('<'), name, attributes).parse(input).map_err(no_tag)?;
    allowance.take(attributes.len().saturating_sub(FREE_ATTRIBUTES), input)?;
    let (mut rest, ending) = preceded(multispace0, alt((tag("/>"), tag(">"))))
        .parse(rest)
        .map_err(no_tag)?;

    let mut text = "";
    let mut children = Vec::new();
    let mut is_end = ending == "/>";
    while !is_end {
        let (before, next_tag) = rest.split_at(rest.find('<').unwrap_or(rest.len()));
        is_end = next_tag.is_empty() || next_tag.starts_with("</");
        if is_end && children.is_empty() {
            text = before;
        } else if !before.trim().is_empty() {
            return Err((rest, format!("{tag_name:?} has both a value and children")));
        }
        if is_end {
            let end: IResult<_, _> =
                (tag("</"), tag(tag_name), multispace0, char('>')).parse(next_tag);
            rest = end
                .map_err(|_| (next_tag, format!("expected the end of {tag_name:?}")))?
                .0;
        } else {
            allowance.take(1, next_tag)?;
            let path_length = path_length + tag_name.len();
            let (after, child) = element(next_tag, depth + 1, path_length, allowance)?;
            children.push(child);
            rest = after;
        }
    }

    let (typing, others): (Vec<_>, Vec<_>) = attributes
        .into_iter()
        .partition(|(name, _)| matches!(*name, "dt" | "xsi:nil"));
    let content = if children.is_empty() {
        let value = typed_value(&typing, &unescape(text));
        Content::Value(value.ok_or_else(|| {
            (
                input,
                format!("the value of {tag_name:?} does not fit its type"),
            )
        })?)
    } else {
        Content::Group(children)
    };
    let attributes = others
        .into_iter()
        .map(|(name, value)| (name.to_owned(), unescape(value)))
        .collect();
    Ok((
        rest,
        Element {
            name: tag_name.to_owned(),
            attributes,
            content,
        },
    ))
}

fn typed_value(typing: &[(&str, &str)], text: &str) -> Option<Value> {
    if typing.contains(&("xsi:nil", "true")) {
        return Some(Value::Null);
    }
    let dt = typing
        .iter()
        .find(|(name, _)| *name == "dt")
        .map_or("string", |(_, dt)| dt);
    let (_, type_name) = TYPES
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(dt))?;
    Value::from_text(type_name, text)
}

fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        match character {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            '"' => out.push_str("&quot;"),
            // A raw NUL would end the folder.
            '\0' => out.push_str("&#x0;"),
            // IBM's JMS client takes a message for poison if a property holds one as it is.
            '\u{10000}'.. => out.push_str(&format!("&#x{:x};", u32::from(character))),
            _ => out.push(character),
        }
    }
}

/// An `&` that starts no known reference stands for itself.
fn unescape(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut out = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .split_once(';')
            .and_then(|(name, rest)| Some((referent(name)?, rest)))
        {
            Some((character, rest)) => {
                out.push(character);
                out.push_str(rest);
            }
            None => out.extend(["&", piece]),
        }
    }
    out
}

fn referent(name: &str) -> Option<char> {
    match name {
        "lt" => Some('<'),
        "gt" => Some('>'),
        "amp" => Some('&'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        }),
    }
}
