//! The settings of IBM's developer image, which dev mode honours so that a set-up written for the
//! image needs no change.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::diagnostics::Report;
use super::file::Settings;
use super::source::Place;
use super::values;

const NAME: &str = "MQ_QMGR_NAME";
const DEV: &str = "MQ_DEV";
const SCRIPTS: &str = "/etc/mqm";

pub(super) fn apply(settings: &mut Settings, report: &mut Report) {
    let variable = |name| std::env::var_os(name);
    apply_from(Path::new(SCRIPTS), variable, settings, report);
}

fn apply_from(
    scripts: &Path,
    variable: impl Fn(&'static str) -> Option<OsString>,
    settings: &mut Settings,
    report: &mut Report,
) {
    let text = |name| {
        let value = variable(name).filter(|value| !value.is_empty())?;
        Some(value.to_string_lossy().into_owned())
    };
    if let Some(name) = text(NAME).filter(|_| settings.name.is_none()) {
        let name = report.accept(&Place::Flag(NAME), values::object_name(&name));
        settings.name = name.map(|name| name.value);
    }
    match text(DEV).map(|value| value.to_lowercase()).as_deref() {
        None | Some("true" | "1") => {}
        Some("false" | "0") => settings.omits_dev_objects = true,
        Some(other) => report.error(&Place::Flag(DEV), format!("{other:?} is not true or false")),
    }
    if scripts.is_dir() {
        let scripts = Place::Flag(SCRIPTS).holding(scripts.to_owned());
        settings.scripts.insert(0, scripts);
    }
}

/// The script at `path`, or a directory's scripts in the order of their names.
pub(super) fn scripts_at(path: &Path, place: &Place, report: &mut Report) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let listed: Result<Vec<_>, _> = std::fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|cause| format!("cannot read {path:?}: {cause}"));
    let Some(mut files) = report.accept(place, listed).map(|listed| listed.value) else {
        return Vec::new();
    };
    files.sort();
    let ends_with = |file: &Path, extension| {
        let found = file.extension().unwrap_or_default();
        found.eq_ignore_ascii_case(extension)
    };
    // Editors and archivers leave hidden files beside the real ones.
    files.retain(|file| {
        !(file.file_name().unwrap_or_default().as_encoded_bytes()).starts_with(b".")
    });
    for file in files.iter().filter(|file| ends_with(file, "ini")) {
        report.warn(
            place,
            format!("{file:?} is skipped: ini files have no effect"),
        );
    }
    files.retain(|file| ends_with(file, "mqsc"));
    if files.is_empty() {
        report.warn(place, format!("{path:?} holds no .mqsc file"));
        report.empty_files.push(path.to_owned());
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_images_directory_comes_before_other_scripts_if_it_exists() {
        let folder = tempfile::tempdir().unwrap();
        let (own, absent) = (PathBuf::from("own.mqsc"), folder.path().join("absent"));
        for (directory, expected) in [
            (folder.path(), vec![folder.path(), &own]),
            (&absent, vec![&own]),
        ] {
            let mut settings = Settings::default();
            settings.scripts.push(Place::Flag("").holding(own.clone()));
            apply_from(directory, |_| None, &mut settings, &mut Report::default());
            let scripts = settings.scripts.iter().map(|script| &script.value);
            assert_eq!(Vec::from_iter(scripts), expected);
        }
    }
}
