//! Passwords from files and variables. No error repeats what they hold.

use std::path::Path;

use super::source::Source;

pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let source = Source::read(path).map_err(|cause| format!("cannot read {path:?}: {cause}"))?;
    Ok(source.text.clone())
}

pub(super) fn read_password(path: &Path) -> Result<String, String> {
    one_line(&read_text(path)?).map_err(|flaw| format!("{path:?} {flaw}"))
}

pub(super) fn read_variable(name: &str) -> Result<String, String> {
    let is_usual =
        |letter: char| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_';
    // Anything else may be the secret itself, written here by mistake.
    let shown = if name.chars().all(is_usual) {
        name
    } else {
        "of this name"
    };
    let secret = match std::env::var(name) {
        _ if name.starts_with('$') => return Err("name the variable without $".to_owned()),
        Ok(text) => one_line(&text),
        Err(std::env::VarError::NotPresent) => Err("is not set"),
        Err(std::env::VarError::NotUnicode(_)) => Err("is not UTF-8"),
    };
    secret.map_err(|flaw| format!("the variable {shown} {flaw}"))
}

/// Line breaks and final blanks are an editor's, and no part of the secret.
fn one_line(text: &str) -> Result<String, &'static str> {
    match text.trim_start_matches(['\r', '\n']).trim_end() {
        "" => Err("is empty"),
        secret if secret.contains('\n') => Err("has more than one line"),
        secret => Ok(secret.to_owned()),
    }
}

/// As in IBM's developer image, the secret file overrides the variable. A file that cannot be read
/// is an error, since going on without it would let anyone in.
pub(super) fn image_password(file: &Path, variable: &str) -> Result<Option<String>, String> {
    match file.try_exists() {
        Ok(false) if std::env::var_os(variable).is_none_or(|value| value.is_empty()) => Ok(None),
        Ok(false) => read_variable(variable).map(Some),
        _ => read_password(file).map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_file_overrides_the_variable_however_it_was_saved() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("mqAppPassword");
        assert_eq!(image_password(&file, "NO_SUCH_VARIABLE"), Ok(None));
        assert_eq!(
            image_password(&file, "PATH"),
            Ok(std::env::var("PATH").ok())
        );
        for saved in ["pass word", "pass word \t\n \n", "\u{feff}pass word\r\n"] {
            std::fs::write(&file, saved).unwrap();
            assert_eq!(
                image_password(&file, "PATH"),
                Ok(Some("pass word".to_owned()))
            );
        }
        for saved in ["\n", "user\npassword\n"] {
            std::fs::write(&file, saved).unwrap();
            assert!(image_password(&file, "PATH").is_err());
        }
    }
}
