//! `mqgate check`: validates the configuration and lists what it defines.

mod items;

use std::io::{self, Write};

use serde_json::{Value, json};

use self::items::{items, merged};
use super::show::escaped;
use super::{Outcome, load_config};
use crate::bridges::{Finding, Verdict, probe};
use crate::config::Flags;
use crate::store::postgres;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    flags: Flags,

    /// Also try the database, and each peer's login, routing and rights, without passing a message
    #[arg(long)]
    connect: bool,

    /// Print one JSON object a line, with every attribute
    #[arg(long)]
    json: bool,
}

/// One line of output, in both forms.
struct Item {
    kind: &'static str,
    summary: String,
    fields: Value,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let config = load_config(&arguments.flags)?;
    let mut items = items(&config);
    let mut failures = 0;
    if arguments.connect {
        if let Some(cluster) = &config.cluster {
            let refusal = postgres::try_out(cluster).err();
            failures += usize::from(refusal.is_some());
            let subject = format!("use {}", cluster.database);
            let verdict = refusal.map_or(Verdict::Ok, |it| Verdict::Failed(it.to_string()));
            items.push(trial("[cluster]", Finding { subject, verdict }));
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        for peer in &config.peers {
            for finding in runtime.block_on(probe(peer, &config.definitions.manager.name)) {
                failures += usize::from(matches!(finding.verdict, Verdict::Failed(_)));
                items.push(trial(peer.name(), finding));
            }
        }
    }
    match print(items, arguments.json) {
        // A reader such as `head` has seen enough; the configuration is still valid.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        result => result?,
    }
    match failures {
        0 => Ok(()),
        _ => Err(format!("{failures} of the trials on peers failed").into()),
    }
}

fn trial(peer: &str, Finding { subject, verdict }: Finding) -> Item {
    let (result, cause) = match verdict {
        Verdict::Ok => ("ok", None),
        Verdict::Failed(cause) => ("failed", Some(cause)),
        Verdict::Untested(cause) => ("untested", Some(cause)),
    };
    let why = cause.as_deref().map(escaped);
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    Item {
        kind: "trial",
        summary: format!("{result:<8} {peer}: {subject}{why}"),
        fields: json!({ "peer": peer, "subject": subject, "result": result, "cause": cause }),
    }
}

fn print(items: Vec<Item>, as_json: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for item in items {
        if as_json {
            writeln!(out, "{}", merged(json!({ "kind": item.kind }), item.fields))?;
        } else {
            writeln!(out, "{:<8} {}", item.kind, item.summary)?;
        }
    }
    if !as_json {
        writeln!(out, "The configuration is valid.")?;
    }
    Ok(())
}
