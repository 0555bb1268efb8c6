//! Passwords from files and variables. No error repeats what they hold.

use std::path::Path;

use super::source::Source;

pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let source = Source::read(path).map_err(|cause| format!("cannot read {path:?}: {cause}"))?;
    Ok(source.text.clone())
}

/// Editors end a file with a line break, which is no part of the password. Blanks are.
pub(super) fn read_password(path: &Path) -> Result<String, String> {
    let text = read_text(path)?;
    match text.trim_end_matches('\n') {
        "" => Err(format!("{path:?} is empty")),
        password if password.contains('\n') => Err(format!("{path:?} has more than one line")),
        password => Ok(password.to_owned()),
    }
}

/// As in IBM's developer image, the secret file overrides the variable. A file that cannot be read
/// is an error, since going on without it would let anyone in.
pub(super) fn image_password(file: &Path, variable: &str) -> Result<Option<String>, String> {
    match file.try_exists() {
        Ok(false) => match std::env::var(variable) {
            Ok(password) => Ok(Some(password).filter(|password| !password.is_empty())),
            Err(std::env::VarError::NotPresent) => Ok(None),
            Err(_) => Err("the value is not UTF-8".to_owned()),
        },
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
        for saved in ["pass word", "pass word\n", "\u{feff}pass word\r\n"] {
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
