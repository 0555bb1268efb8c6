//! A scenario file's three parts: MQSC, settings and steps. Each is read as a file of its own in
//! which the other lines are blank, so that a mistake is shown at its real line.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::diagnostics::{Report, quoted};
use super::source::{Place, Source};
use super::{Config, Diagnostic, Flags, Mistakes, values};

const PARTS: &[(&str, usize)] = &[("mqsc", MQSC), ("config", 1), ("steps", 2)];
const MQSC: usize = 0;

pub struct ScenarioFile {
    pub(super) mqsc: Rc<Source>,
    settings: Rc<Source>,
    steps: Rc<Source>,
    /// What its paths are relative to.
    pub directory: PathBuf,
}

impl ScenarioFile {
    pub fn read(path: &Path) -> Result<Self, Mistakes> {
        let mut report = Report::default();
        match super::read(path, &Place::Flag("scenario"), &mut report) {
            Some(source) => Self::split(&source, path.parent().unwrap_or(Path::new(""))),
            None => Err(report.into_mistakes()),
        }
    }

    /// Its paths are relative to the working directory.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Mistakes> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Self::split(&Source::new(name.to_owned(), text), Path::new(""))
    }

    pub fn steps(&self) -> &str {
        &self.steps.text
    }

    /// An error at these bytes of [`Self::steps`].
    pub fn about_steps(&self, span: Range<usize>, message: String) -> Diagnostic {
        Report::single(&self.steps.place(span), message)
    }

    fn split(source: &Rc<Source>, directory: &Path) -> Result<Self, Mistakes> {
        let mut report = Report::default();
        let (mut parts, mut current) = (<[String; 3]>::default(), Some(MQSC));
        let (mut offset, mut is_in_long_string) = (0, false);
        for line in source.text.split_inclusive('\n') {
            let (place, words) = (source.place(offset..offset + line.len()), line.trim());
            offset += line.len();
            if words.starts_with("---") && !is_in_long_string {
                let part = values::choice(words.trim_matches('-'), PARTS).map_err(|_| {
                    format!("{} is not --- mqsc, --- config or --- steps", quoted(words))
                });
                current = report.accept(&place, part).map(|part| part.value);
            } else if let Some(part) =
                current.filter(|part| *part != MQSC || !words.starts_with('#'))
            {
                let quotes = line.matches("\"\"\"").count() + line.matches("'''").count();
                is_in_long_string ^= part == 1 && quotes % 2 == 1;
                // A comment of MQSC's must be in column 1, which an indented file would undo.
                let is_comment = part == MQSC && words.starts_with('*');
                parts[part].push_str(if is_comment {
                    words
                } else {
                    line.trim_end_matches('\n')
                });
            }
            parts.iter_mut().for_each(|part| part.push('\n'));
        }
        report.finish()?;
        let [mqsc, settings, steps] = parts.map(|text| Source::new(source.name.clone(), text));
        Ok(Self {
            mqsc,
            settings,
            steps,
            directory: directory.to_owned(),
        })
    }

    /// The gateway that it defines, and warnings.
    pub fn config(&self, flags: &Flags) -> Result<(Config, Vec<Diagnostic>), Mistakes> {
        let mut report = Report::default();
        match super::resolve_source(
            &self.settings,
            Some(self),
            &self.directory,
            flags,
            &mut report,
        ) {
            Some(config) => Ok((config, report.finish()?)),
            None => Err(report.into_mistakes()),
        }
    }
}
