//! `mqgate completions`: a script that makes a shell complete commands and flags.

use clap_complete::Shell;

use super::{Outcome, command, output};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The shell that is to read the script
    shell: Shell,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command(), "mqgate", &mut script);
    output::print(&String::from_utf8(script)?)?;
    Ok(())
}
