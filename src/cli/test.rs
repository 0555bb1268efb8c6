//! `mqgate test`: runs scenarios.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::junit::{self, Case, Kind};
use super::show::escaped;
use super::{Exit, Outcome, log, output, print_diagnostic};
use crate::config::Mistakes;
use crate::testkit::{Scenario, Verdict};

const EXTENSION: &str = "scenario";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A scenario, or a directory of files named *.scenario
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The URL of a peer, in place of the one that the scenarios give; may be repeated
    #[arg(long, value_name = "NAME=URL")]
    peer: Vec<String>,

    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

type Loaded = (PathBuf, Result<Scenario, Mistakes>);

pub(super) fn run(arguments: &Arguments) -> Outcome {
    if std::env::var_os(log::LEVEL_VARIABLE).is_some() {
        log::start(None)?;
    }
    let scenarios = load(arguments).map_err(|cause| unusable(Kind::Invalid, &cause))?;
    let mut cases = Vec::new();
    for (path, scenario) in scenarios {
        let case = run_one(&path, scenario);
        if arguments.json {
            output::print(&(serde_json::to_string(&case)? + "\n"))?;
        } else {
            let word = if case.outcome == Kind::Passed {
                "ok".to_owned()
            } else {
                case.outcome.word().to_uppercase()
            };
            let details = case
                .details
                .as_ref()
                .map(|details| format!("{details}\n\n"));
            output::print(&format!(
                "{word:<8}{}\n{}",
                escaped(&case.file),
                details.unwrap_or_default()
            ))?;
        }
        cases.push(case);
    }
    if !arguments.json {
        let passed = cases
            .iter()
            .filter(|case| case.outcome == Kind::Passed)
            .count();
        output::print(&format!("Passed: {passed} of {}.\n", cases.len()))?;
    }
    if let Some(path) = &arguments.junit {
        let written = std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
            .and_then(|()| std::fs::write(path, junit::document(&cases)));
        written
            .map_err(|cause| unusable(Kind::Broken, &format!("cannot write {path:?}: {cause}")))?;
    }
    match cases.iter().map(|case| case.outcome as u8).max() {
        None | Some(0) => Ok(()),
        Some(status) => Err(Exit(status).into()),
    }
}

fn unusable(kind: Kind, cause: &str) -> Exit {
    print_diagnostic(format_args!("error: {cause}"));
    Exit(kind as u8)
}

fn load(arguments: &Arguments) -> Result<Vec<Loaded>, String> {
    let mut scenarios = Vec::new();
    for named in &arguments.files {
        for path in files_at(named)? {
            let scenario = Scenario::read(&path);
            scenarios.push((path, scenario));
        }
    }
    for option in &arguments.peer {
        let (name, url) = option
            .split_once('=')
            .filter(|(name, _)| !name.contains(':'))
            .ok_or("--peer takes NAME=URL")?;
        let mut is_known = scenarios.iter().any(|(_, scenario)| scenario.is_err());
        let all = scenarios
            .iter_mut()
            .filter_map(|(_, scenario)| scenario.as_mut().ok());
        for peer in all
            .flat_map(|one| &mut one.config.peers)
            .filter(|peer| peer.name() == name)
        {
            peer.move_to(url)
                .map_err(|cause| format!("--peer {name}: {cause}"))?;
            is_known = true;
        }
        if !is_known {
            return Err(format!("--peer: no scenario has a peer {name:?}"));
        }
    }
    Ok(scenarios)
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listed = std::fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        listed.map_err(|cause| format!("cannot read {path:?}: {cause}"))?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(EXTENSION))
    });
    files.sort();
    if files.is_empty() {
        return Err(format!("{path:?} has no file named *.{EXTENSION}"));
    }
    Ok(files)
}

fn run_one(path: &Path, scenario: Result<Scenario, Mistakes>) -> Case {
    let start = Instant::now();
    for warning in scenario.iter().flat_map(|scenario| &scenario.warnings) {
        print_diagnostic(format_args!("{warning}\n"));
    }
    let (outcome, first, details) = match scenario.map(|scenario| scenario.run()) {
        Ok(Verdict::Passed) => (Kind::Passed, None, None),
        Ok(Verdict::Failed(unmet, arrived)) => {
            let arrived = arrived.map(|message| format!("\narrived: {message}"));
            let details = format!("{unmet}{}", arrived.unwrap_or_default());
            (Kind::Failed, Some(unmet), Some(details))
        }
        Ok(Verdict::Broken(cause)) => (
            Kind::Broken,
            None,
            Some(format!("error: {}", escaped(&cause))),
        ),
        Err(Mistakes(all)) => {
            let details: Vec<_> = all.iter().map(ToString::to_string).collect();
            (
                Kind::Invalid,
                all.into_iter().find(|one| one.is_error()),
                Some(details.join("\n\n")),
            )
        }
    };
    Case {
        file: path.display().to_string(),
        outcome,
        seconds: start.elapsed().as_millis() as f64 / 1000.0,
        line: first
            .as_ref()
            .and_then(|first| Some(first.excerpt.as_ref()?.line)),
        message: first.map(|first| first.message).or(details.clone()),
        details,
    }
}
