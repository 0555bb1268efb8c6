//! One rule for every secret: `KEY_file` names a file that holds it, and `KEY_env` a variable.

use std::path::Path;

use super::table::{Entry, Table};
use crate::config::diagnostics::Report;
use crate::config::endpoint::Secret;
use crate::config::source::Placed;
use crate::config::{secrets, values};

/// A secret's key, and those for its file and its variable.
pub(super) type SecretKeys = [&'static str; 3];

pub(super) const PASSWORD: SecretKeys = ["password", "password_file", "password_env"];
pub(super) const URL: SecretKeys = ["url", "url_file", "url_env"];

impl Table<'_> {
    pub(super) fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    /// Nothing if it is absent, or wrong and reported.
    pub(super) fn password(
        &mut self,
        directory: &Path,
        report: &mut Report,
    ) -> Option<Placed<Secret>> {
        let [inline, ..] = PASSWORD;
        if self.has(inline) {
            let advice = "a password does not go in this file: use password_file or password_env";
            self.refuse(inline, report, advice);
            PASSWORD.into_iter().for_each(|key| _ = self.entry(key));
            return None;
        }
        let entry = self.one_of(PASSWORD, report)?;
        read_secret(&entry, directory, report)
    }

    /// The entry for `url`, `url_file` or `url_env`, for [`read_secret`].
    pub(super) fn require_url(&mut self, report: &mut Report) -> Option<Entry<'_>> {
        if !self.has_any(&URL) {
            report.error(
                &self.place,
                "the key url is missing; url_file or url_env can take its place",
            );
        }
        self.one_of(URL, report)
    }

    fn one_of(&mut self, keys: SecretKeys, report: &mut Report) -> Option<Entry<'_>> {
        let mut given = keys.map(|key| self.entry(key)).into_iter().flatten();
        let first = given.next()?;
        for other in given {
            let message = format!("give {} or {}, and not both", first.key, other.key);
            report.error(&other.key_place, message);
        }
        Some(first)
    }
}

/// From where the entry's key says: a file, a variable, or the entry itself.
pub(super) fn read_secret(
    entry: &Entry<'_>,
    directory: &Path,
    report: &mut Report,
) -> Option<Placed<Secret>> {
    entry.read(report, |text| {
        let secret = match entry.key.rsplit_once('_') {
            Some((key, _)) if text.contains("://") => {
                return Err(format!(
                    "{} names where the {key} is, and is no URL",
                    entry.key
                ));
            }
            Some((_, "file")) => secrets::read_password(&values::path(directory, text)?)?,
            Some((_, "env")) => secrets::read_variable(text)?,
            _ if text.contains("${") => {
                return Err("variables are not expanded here: use password_env or url_env".into());
            }
            _ => text.to_owned(),
        };
        Ok(Secret(secret))
    })
}
