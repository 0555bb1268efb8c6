//! `mqgate init`: writes a commented file to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use super::{Outcome, output};

const STARTING_FILE: &str = include_str!("init.toml");

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The file to write; one that exists is never overwritten
    #[arg(default_value = "mqgate.toml")]
    file: PathBuf,
}

pub(super) fn run(Arguments { file }: Arguments) -> Outcome {
    let file = if file.is_dir() {
        file.join("mqgate.toml")
    } else {
        file
    };
    let written =
        File::create_new(&file).and_then(|mut new| new.write_all(STARTING_FILE.as_bytes()));
    written.map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => format!("{file:?} exists already, and is left as it is"),
        _ => format!("cannot write {file:?}: {cause}"),
    })?;
    let advice = format!(
        "Wrote {file:?}. Edit it, then run:\n  mqgate check --config {file:?}\n  mqgate serve --config {file:?}\n"
    );
    output::print(&advice)?;
    Ok(())
}
