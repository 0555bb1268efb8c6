//! Reads a TOML table key by key, keeping each value's place and reporting the keys left over.

use std::rc::Rc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::diagnostics::{Report, quoted, suggestion};
use crate::config::source::{Place, Placed, Source};

/// TOML puts a key into the table whose header is above it, which catches people out.
const TOP_LEVEL_KEYS: [&str; 9] = [
    "stop_timeout",
    "history_age",
    "history_size",
    "name",
    "data_dir",
    "dev",
    "strict_rights",
    "mqsc",
    "allow_anonymous",
];

pub(in crate::config) struct Table<'a> {
    source: &'a Rc<Source>,
    entries: &'a DeTable<'a>,
    pub place: Place,
    known: Vec<&'static str>,
}

pub(in crate::config) struct Entry<'a> {
    source: &'a Rc<Source>,
    pub key: &'a str,
    pub key_place: Place,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Table<'a> {
    pub fn new(source: &'a Rc<Source>, entries: &'a DeTable<'a>, place: Place) -> Self {
        Self {
            source,
            entries,
            place,
            known: Vec::new(),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let source = self.source;
        self.entries.iter().map(move |(key, value)| Entry {
            source,
            key: key.get_ref(),
            key_place: source.place(key.span()),
            value,
        })
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn entry(&mut self, key: &'static str) -> Option<Entry<'a>> {
        self.known.push(key);
        self.entries().find(|entry| entry.key == key)
    }

    /// Nothing if the key is absent, or wrong and reported.
    pub fn read<T>(
        &mut self,
        key: &'static str,
        report: &mut Report,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<Placed<T>> {
        self.entry(key)?.read(report, parse)
    }

    pub fn require<T>(
        &mut self,
        key: &'static str,
        report: &mut Report,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<Placed<T>> {
        self.require_entry(key, report)?.read(report, parse)
    }

    pub fn require_entry(&mut self, key: &'static str, report: &mut Report) -> Option<Entry<'a>> {
        if !self.has(key) {
            report.error(&self.place, format!("the key {key} is missing"));
        }
        self.entry(key)
    }

    /// False unless the file says otherwise.
    pub fn switch(&mut self, key: &'static str, report: &mut Report) -> bool {
        self.entry(key).is_some_and(|entry| {
            let value = entry.value.get_ref().as_bool();
            let value = value.ok_or_else(|| entry.expected("true or false, without quotes"));
            report
                .accept(&entry.place(), value)
                .is_some_and(|switch| switch.value)
        })
    }

    /// Leaves `switch` as it is if the key is absent.
    pub fn update_switch(&mut self, key: &'static str, switch: &mut bool, report: &mut Report) {
        *switch = self.switch(key, report) || (*switch && !self.has(key));
    }

    pub fn refuse(&mut self, key: &'static str, report: &mut Report, message: impl Into<String>) {
        if let Some(entry) = self.entry(key) {
            report.error(&entry.key_place, message);
        }
    }

    pub fn finish(self, report: &mut Report) {
        for entry in self.entries() {
            self.check_known(&entry, report);
        }
    }

    pub fn knows(&self, key: &str) -> bool {
        self.known.contains(&key)
    }

    pub fn check_known(&self, entry: &Entry<'_>, report: &mut Report) {
        if self.knows(entry.key) {
            return;
        }
        let advice = if TOP_LEVEL_KEYS.contains(&entry.key) {
            "; it belongs at the top of the file, above the first [table]".to_owned()
        } else {
            suggestion(entry.key, self.known.iter().copied())
        };
        report.error_at_key(
            &entry.key_place,
            format!("unknown key {}{advice}", quoted(entry.key)),
        );
    }
}

impl<'a> Entry<'a> {
    pub fn place(&self) -> Place {
        self.source.place(self.value.span())
    }

    fn expected(&self, what: &str) -> String {
        let found = self.value.get_ref().type_str();
        format!("{} must be {what}, not this {found}", quoted(self.key))
    }

    /// Parses a string or an integer, so that `5000` and `"5000"` are the same.
    pub fn read<T>(
        &self,
        report: &mut Report,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<Placed<T>> {
        let value = match self.value.get_ref() {
            DeValue::String(text) => parse(text),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_err(|_| "the number is too large".to_owned())
                .and_then(|number| parse(&number.to_string())),
            _ => Err(self.expected("a string or a whole number")),
        };
        report.accept(&self.place(), value)
    }

    /// Parses any single value. `parse` also gets the JMS type that its form implies.
    pub fn read_scalar<T>(
        &self,
        report: &mut Report,
        parse: impl FnOnce(&str, &str) -> Result<T, String>,
    ) -> Option<Placed<T>> {
        let value = match self.value.get_ref() {
            DeValue::Boolean(switch) => parse(&switch.to_string(), "boolean"),
            DeValue::Float(number) => parse(number.as_str(), "double"),
            DeValue::Integer(_) => {
                let kind = |text: &str| text.parse::<i32>().map_or("long", |_| "int");
                return self.read(report, |text| parse(text, kind(text)));
            }
            _ => return self.read(report, |text| parse(text, "string")),
        };
        report.accept(&self.place(), value)
    }

    pub fn as_table(&self) -> Option<Table<'a>> {
        let entries = self.value.get_ref().as_table()?;
        Some(Table::new(self.source, entries, self.place()))
    }

    pub fn table(&self, report: &mut Report) -> Option<Table<'a>> {
        let table = self.as_table();
        if table.is_none() {
            report.error_at_key(&self.key_place, self.expected("a table"));
        }
        table
    }

    /// The elements of an array. Any other value counts as a list of one.
    pub fn elements(self) -> Vec<Self> {
        let Some(array) = self.value.get_ref().as_array() else {
            return vec![self];
        };
        let element = |value| Self {
            value,
            key_place: self.key_place.clone(),
            ..self
        };
        array.iter().map(element).collect()
    }
}
