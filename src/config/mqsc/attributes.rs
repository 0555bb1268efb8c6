//! Sets an object's attributes from a command, by a table for its type.

use std::ops::RangeInclusive;

use mqgate_codecs::mqsc::{Command, Parameter};

use super::{Script, idle, lists, unenforceable};
use crate::config::values;

const DESCRIPTION_LENGTH_MAX: usize = 64;

pub(super) const YES_NO: &[(&str, bool)] = &[("YES", true), ("NO", false)];

/// A row that stores what a reader makes of the parameter.
macro_rules! field {
    ($keywords:literal, $($field:ident).+, $read:expr $(, $argument:expr)?) => {
        ($keywords, |object, parameter| {
            object.$($field).+ = $read(parameter $(, $argument)?)?;
            Ok(())
        })
    };
}
pub(super) use field;

type Setter<T> = fn(&mut T, &Parameter) -> Result<(), String>;
type IsHarmless = fn(&str) -> bool;

pub(super) struct Attributes<T: 'static> {
    pub settable: &'static [(&'static str, Setter<T>)],
    /// Security settings that cannot be enforced, and the values with which they ask for nothing.
    pub guarded: &'static [(&'static str, IsHarmless)],
    /// Values that state what the gateway does anyway, and so deserve no warning.
    pub implied: &'static [(&'static str, &'static str)],
    /// Keywords that IBM MQ knows and that have no effect here.
    pub ignored: &'static str,
}

impl<T> Attributes<T> {
    fn keywords(&self) -> impl Iterator<Item = &'static str> {
        let settable = self.settable.iter().map(|(keywords, _)| *keywords);
        let guarded = self.guarded.iter().map(|(keywords, _)| *keywords);
        settable
            .chain(guarded)
            .chain([self.ignored])
            .flat_map(str::split_whitespace)
    }
}

fn find<'a, V>(rows: &'a [(&str, V)], keyword: &str) -> Option<&'a V> {
    let row = rows.iter().find(|(keywords, _)| lists(keywords, keyword));
    row.map(|(_, value)| value)
}

impl Script<'_> {
    /// Whether all were accepted.
    pub(super) fn set_attributes<T>(
        &mut self,
        attributes: &Attributes<T>,
        object: &mut T,
        command: &Command,
    ) -> bool {
        let errors_before = self.report.error_count();
        let mut ignored = Vec::new();
        for parameter in &command.parameters {
            let keyword = parameter.keyword.text.as_str();
            let is_implied =
                |implied: &&str| single(parameter).is_ok_and(|value| value == *implied);
            if find(attributes.implied, keyword).is_some_and(is_implied) {
                continue;
            }
            if let Some(set) = find(attributes.settable, keyword) {
                self.report
                    .accept(&self.place(parameter), set(object, parameter));
            } else if let Some(is_harmless) = find(attributes.guarded, keyword) {
                match single(parameter) {
                    Ok("") if is_harmless("") => {}
                    Ok(value) if is_harmless(value) => ignored.push(parameter),
                    _ => self
                        .report
                        .error(&self.place(parameter), unenforceable(keyword)),
                }
            } else if lists(attributes.ignored, keyword) {
                ignored.push(parameter);
            } else {
                let what = format!("an attribute of {}", command.object.keyword.text);
                self.unknown(&parameter.keyword, &what, attributes.keywords());
            }
        }
        ignored.retain(|parameter| !idle::is_default(parameter));
        if let Some(first) = ignored.first() {
            let keywords: Vec<_> = ignored.iter().map(|found| &*found.keyword.text).collect();
            let message = format!("no effect here: {}", keywords.join(", "));
            self.list_idle(command, &self.place(first), message);
        }
        self.report.error_count() == errors_before
    }
}

/// A parameter's one value. IBM MQ pads strings with blanks, so trailing ones mean nothing.
pub(super) fn single(parameter: &Parameter) -> Result<&str, String> {
    let keyword = &parameter.keyword.text;
    match parameter.values.as_slice() {
        [value] => Ok(value.trim_end_matches(' ')),
        [first, ..] if first.starts_with("{{") => Err(format!(
            "{keyword} holds a placeholder that has not been filled in"
        )),
        [] => Err(format!("{keyword} needs a value in parentheses")),
        _ => Err(format!(
            "{keyword} takes one value; put text with blanks or commas in 'single quotes'"
        )),
    }
}

/// True for `SHARE`, false for `NOSHARE`.
pub(super) fn flag(parameter: &Parameter) -> Result<bool, String> {
    let keyword = &parameter.keyword.text;
    if parameter.values.is_empty() {
        Ok(!keyword.starts_with("NO"))
    } else {
        Err(format!("{keyword} takes no value"))
    }
}

pub(super) fn number(parameter: &Parameter, range: RangeInclusive<u32>) -> Result<u32, String> {
    values::number(single(parameter)?, range)
}

pub(super) fn choice<T: Copy>(parameter: &Parameter, choices: &[(&str, T)]) -> Result<T, String> {
    values::choice(single(parameter)?, choices)
}

pub(super) fn description(parameter: &Parameter) -> Result<String, String> {
    let text = single(parameter)?;
    if text.chars().count() > DESCRIPTION_LENGTH_MAX {
        return Err(format!(
            "a description has at most {DESCRIPTION_LENGTH_MAX} characters"
        ));
    }
    Ok(text.to_owned())
}

pub(super) fn optional_name(parameter: &Parameter) -> Result<Option<String>, String> {
    unless_blank(parameter, values::object_name)
}

pub(super) fn unless_blank<T>(
    parameter: &Parameter,
    read: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    match single(parameter)? {
        "" => Ok(None),
        text => read(text).map(Some),
    }
}

/// The values of a list.
pub(super) fn each<T>(
    parameter: &Parameter,
    read: fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    if parameter.values.is_empty() {
        single(parameter)?;
    }
    parameter
        .values
        .iter()
        .map(|value| read(value.trim_end_matches(' ')))
        .collect()
}
