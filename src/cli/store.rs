//! `mqgate store`: works on a data directory itself, and not through a gateway.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::show::{escaped, json_line};
use super::{Exit, Outcome, load_config, output};
use crate::config::Flags;
use crate::engine::Clock;
use crate::gateway::relocation::{Relocated, relocate};
use crate::salvage::{Finding, Plan, Verdict};
use crate::store::file::OpenError;
use crate::store::file::tools::{Damage, NewStore, Survey, back_up};

/// The command has done its work, and found damage.
const DAMAGED: Exit = Exit(3);

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Check every record of a stopped gateway's store, and change nothing
    Verify(Source),
    /// Copy a store, even while its gateway runs, and verify the copy
    Backup(Transfer),
    /// Make a new store from what is left of a damaged one, and say what was lost
    Salvage(Transfer),
    /// Move a stopped gateway's store into the new database of a cluster
    Move(Box<Move>),
}

#[derive(clap::Args)]
pub(super) struct Source {
    /// The data directory
    dir: PathBuf,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct Transfer {
    #[command(flatten)]
    source: Source,

    /// A new or empty directory
    target: PathBuf,
}

/// The flags are those that give the members their definitions.
#[derive(clap::Args)]
#[command(mut_args = hidden_unless_defining)]
pub(super) struct Move {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    flags: Flags,
}

fn hidden_unless_defining(flag: clap::Arg) -> clap::Arg {
    let shown = ["dir", "json", "config", "mqsc", "weblogic", "queue", "name"];
    let is_shown = shown.contains(&flag.get_id().as_str());
    flag.hide(!is_shown)
}

pub(super) fn run(command: Command) -> Outcome {
    match command {
        Command::Verify(source) => verify(&source.dir, source.json),
        Command::Backup(Transfer { source, target }) => {
            back_up(&source.dir, &target)?;
            verify(&target, source.json)
        }
        Command::Salvage(Transfer { source, target }) => {
            let survey = open(&source.dir)?;
            let new_store = NewStore::create(&target)?;
            let plan = Plan::make(&survey)?;
            plan.carry_out(new_store, Clock::default().now())?;
            let advice = format!("The new store is {target:?}, and the old one is unchanged.");
            report(&source.dir, (&survey, &plan), source.json, Some(advice))
        }
        Command::Move(arguments) => move_into_cluster(*arguments),
    }
}

fn move_into_cluster(Move { source, mut flags }: Move) -> Outcome {
    // It joins as nobody, so a file that leaves the name to each member will do.
    flags.member.get_or_insert_with(|| "none".to_owned());
    let config = load_config(&flags)?;
    let advice = "the configuration has no [cluster]: name the members' file with --config";
    let cluster = config.cluster.as_ref().ok_or(advice)?;
    let Relocated { is_repeat, depths } = relocate(&source.dir, &config, cluster)?;
    let (dir, database) = (source.dir.to_string_lossy(), cluster.database.to_string());
    let messages: u64 = depths.values().sum();
    let text = if source.json {
        json_line(&serde_json::json!({
            "dir": dir, "database": database, "already_moved": is_repeat,
            "messages": messages, "queues": depths,
        }))?
    } else {
        let (verb, queues) = (if is_repeat { "was already" } else { "is" }, depths.len());
        let line = format!(
            "{dir} {verb} moved into {database}. Messages: {messages}. Queues that hold them: {queues}."
        );
        escaped(&line) + "\n"
    };
    output::print(&text)?;
    Ok(())
}

fn verify(dir: &Path, as_json: bool) -> Outcome {
    let survey = open(dir)?;
    let plan = Plan::make(&survey)?;
    let advice = "Nothing was changed. `mqgate store salvage` makes a new store as described.";
    let advice = (!plan.is_sound()).then(|| advice.to_owned());
    report(dir, (&survey, &plan), as_json, advice)
}

fn open(dir: &Path) -> Result<Survey, String> {
    Survey::open(dir).map_err(|error| match error {
        OpenError::Locked { .. } => format!(
            "{error}: stop the gateway, or run `mqgate store backup`, which verifies its copy"
        ),
        _ => error.to_string(),
    })
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Line<'a> {
    Damage(&'a Damage),
    TornWrite {
        file: &'a str,
        offset: u32,
    },
    Entry(&'a Finding),
    Summary {
        dir: &'a str,
        sound: bool,
        messages: u64,
        queues: BTreeMap<&'a str, u64>,
    },
}

fn report(
    dir: &Path,
    (survey, plan): (&Survey, &Plan),
    as_json: bool,
    advice: Option<String>,
) -> Outcome {
    let (dir, queues) = (dir.to_string_lossy(), plan.depths());
    let (sound, messages) = (plan.is_sound(), queues.values().sum());
    let summary = Line::Summary {
        dir: &dir,
        sound,
        messages,
        queues,
    };
    let torn = survey.torn.iter();
    let lines = (survey.damage.iter().map(Line::Damage))
        .chain(torn.map(|(file, offset)| Line::TornWrite {
            file,
            offset: *offset,
        }))
        .chain(plan.findings.iter().map(Line::Entry));
    if as_json {
        for line in lines.chain([summary]) {
            output::print(&json_line(&line)?)?;
        }
    } else {
        let listed = lines.filter_map(|line| describe(&line));
        let ending = describe(&summary).into_iter().chain(advice);
        for line in listed.chain(count_returning(&plan.findings)).chain(ending) {
            output::print(&(escaped(&line) + "\n"))?;
        }
    }
    if sound { Ok(()) } else { Err(DAMAGED.into()) }
}

fn describe(line: &Line) -> Option<String> {
    Some(match line {
        Line::Damage(damage) => {
            let Damage {
                file,
                offset,
                end,
                problem,
                ..
            } = damage;
            let place = match &damage.last_file {
                Some(last) => format!("{file} to {last}"),
                None => format!("{file}, bytes {offset} to {end}"),
            };
            let more = match damage.hides_records {
                true => "; what was put or consumed there is unknown",
                false => "",
            };
            format!("damaged       {place}: {problem}{more}")
        }
        Line::TornWrite { file, offset } => {
            format!(
                "cut off       {file}, from byte {offset}: a last write that is incomplete, as after a crash"
            )
        }
        Line::Entry(finding) => {
            let verdict = match finding.verdict {
                Verdict::Lost => "lost",
                Verdict::PerhapsLost => "perhaps lost",
                Verdict::SetAside => "dead letter",
                Verdict::Returns => "returns",
                Verdict::Changed => "changed",
                Verdict::MayReturn => return None,
            };
            let id = finding.message_id.as_ref().unwrap_or(&finding.delivery_id);
            format!("{verdict:<13} {} {id}: {}", subject(finding), finding.cause)
        }
        Line::Summary {
            dir,
            sound,
            messages,
            queues,
        } => {
            let state = if *sound { "sound" } else { "damaged" };
            let queues = queues.len();
            format!(
                "{dir} is {state}. Intact messages: {messages}. Queues that hold them: {queues}."
            )
        }
    })
}

/// A whole backlog can be in doubt, so the text only counts.
fn count_returning(findings: &[Finding]) -> impl Iterator<Item = String> {
    let mut counts = BTreeMap::<String, u64>::new();
    for finding in findings.iter().filter(|f| f.verdict == Verdict::MayReturn) {
        *counts.entry(subject(finding)).or_default() += 1;
    }
    counts.into_iter().map(|(subject, count)| {
        format!("may return    {subject}: {count} whose removal may be among the lost bytes; --json lists them")
    })
}

fn subject(Finding { kind, name, .. }: &Finding) -> String {
    match name {
        Some(queue) if *kind == "message" => format!("message on {queue}"),
        Some(name) => format!("{kind} {name}"),
        None => (*kind).to_owned(),
    }
}
