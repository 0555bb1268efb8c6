//! The command line. Data goes to standard output; errors and warnings go to standard error.

mod check;
mod child;
mod completions;
mod decode;
mod dlq;
mod drain;
mod examples;
mod get;
mod init;
mod junit;
mod log;
mod map;
mod mqsc;
mod output;
mod put;
mod record;
mod remote;
mod reset;
mod serve;
mod show;
mod status;
mod store;
mod test;
mod trace;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
pub(crate) use self::decode::fuzz;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::Level;

use crate::config::{self, Config, Flags, Mistakes};

/// How a command ends. An error is printed, and makes the exit status 1.
type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Ends a command that has said all there is to say, with a status other than 0.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
struct Exit(u8);

/// A JMS/MQ compatibility gateway
#[derive(Parser)]
#[command(name = "mqgate", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve(serve::Arguments),
    /// Write a commented configuration file to start from
    Init(init::Arguments),
    /// Validate the configuration and show what it defines
    Check(check::Arguments),
    /// Show a running gateway's queues, routes and channels
    Status(remote::Common),
    /// Wait until the routes and sender channels have passed on their messages
    Drain(drain::Arguments),
    /// Put a message on a queue
    Put(put::Arguments),
    /// Take a message from a queue and print it
    Get(get::Arguments),
    /// Print a queue's messages and leave them there
    Browse(get::Selection),
    /// Show a message's history, or the messages whose COA or COD has not come
    Trace(trace::Arguments),
    /// Explain and replay dead letters
    #[command(subcommand)]
    Dlq(dlq::Command),
    /// Show what a route makes of each field of a message
    Map(map::Arguments),
    /// Run MQSC commands on a running gateway
    Mqsc(mqsc::Arguments),
    /// Show the MQ and OpenWire calls in a capture, or the headers of a message
    Decode(decode::Arguments),
    /// Relay MQ clients to a queue manager, and write their exchanges as a scenario
    Record(record::Arguments),
    /// Empty every queue of a gateway in dev mode, and set its stubs and faults afresh
    Reset(remote::Common),
    /// Run scenarios, each on a throw-away gateway
    Test(test::Arguments),
    /// Verify, back up or salvage a data directory, or move it into a cluster
    #[command(subcommand)]
    Store(store::Command),
    /// Print a script that makes a shell complete mqgate's commands and flags
    Completions(completions::Arguments),
}

fn command() -> clap::Command {
    examples::with_examples(Arguments::command())
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let matches = command().try_get_matches();
    let arguments = matches.and_then(|matches| Arguments::from_arg_matches(&matches));
    let arguments = arguments.unwrap_or_else(|error| masked(error).exit());
    let outcome = match arguments.command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Init(arguments) => init::run(arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Status(common) => status::run(&common),
        Command::Drain(arguments) => drain::run(&arguments),
        Command::Mqsc(arguments) => mqsc::run(&arguments),
        Command::Map(arguments) => map::run(&arguments),
        Command::Put(arguments) => put::run(arguments),
        Command::Get(arguments) => get::get(&arguments),
        Command::Browse(selection) => get::browse(&selection),
        Command::Trace(arguments) => trace::run(arguments),
        Command::Dlq(command) => dlq::run(command),
        Command::Decode(arguments) => decode::run(&arguments),
        Command::Record(arguments) => record::run(&arguments),
        Command::Reset(common) => reset::run(&common),
        Command::Test(arguments) => test::run(&arguments),
        Command::Store(command) => store::run(command),
        Command::Completions(arguments) => completions::run(&arguments),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    if let Some(Exit(status)) = error.downcast_ref() {
        return ExitCode::from(*status);
    }
    let label = if error.is::<Mistakes>() {
        ""
    } else {
        "error: "
    };
    log::diagnose(Level::ERROR, &format!("{label}{error}"));
    ExitCode::FAILURE
}

/// A usage error repeats the argument, which may be a URL with a password.
fn masked(mut error: clap::Error) -> clap::Error {
    for kind in [
        ContextKind::InvalidValue,
        ContextKind::InvalidArg,
        ContextKind::InvalidSubcommand,
    ] {
        if let Some(ContextValue::String(text)) = error
            .get(kind)
            .filter(|text| text.to_string().contains('@'))
        {
            error.insert(kind, ContextValue::String(config::without_password(text)));
        }
    }
    error
}

/// Loads the configuration and prints its warnings.
fn load_config(flags: &Flags) -> Result<Config, Mistakes> {
    let (config, warnings) = config::load(flags)?;
    for warning in warnings {
        log::diagnose(Level::WARN, &format!("{warning}\n"));
    }
    Ok(config)
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
fn print_diagnostic(text: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{text}");
}
