//! `mqgate drain`: waits until the routes and sender channels have passed on all that they hold.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::remote::{Common, Remote};
use super::show::{escaped, json_line};
use super::status::table;
use super::{Exit, Outcome, output};
use crate::admin::api;
use crate::config;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Members tell their depths four times a second, and a message between two is in neither's.
const CLUSTER_CALM: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Give up after this long, such as 30s, and name what is left [default: wait for ever]
    #[arg(long, value_name = "DURATION", value_parser = config::duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
struct Backlog {
    drained: bool,
    left: Vec<Left>,
    /// What they hold is not known.
    late_members: Vec<String>,
}

#[derive(Serialize)]
struct Left {
    queue: String,
    messages: u64,
    /// A peer or a channel.
    to: String,
    state: String,
    last_error: Option<String>,
}

pub(super) fn run(Arguments { timeout, common }: &Arguments) -> Outcome {
    let (remote, start) = (Remote::new(common), Instant::now());
    // It draws only where standard error is a terminal.
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} messages, {elapsed}")?;
    let bar = ProgressBar::new(0).with_style(style);
    let mut empty_since = None;
    let backlog = loop {
        let status: api::Status = remote.read(api::STATUS)?;
        let backlog = Backlog::of(&status)?;
        let total = bar.position() + backlog.messages();
        bar.set_length(total.max(bar.length().unwrap_or(0)));
        bar.set_position(bar.length().unwrap_or(0) - backlog.messages());
        if backlog.drained {
            let since = empty_since.get_or_insert_with(Instant::now);
            if status.members.is_empty() || since.elapsed() >= CLUSTER_CALM {
                break backlog;
            }
        } else if timeout.is_some_and(|timeout| start.elapsed() >= timeout) {
            break backlog;
        } else {
            empty_since = None;
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    bar.finish_and_clear();
    match (common.json, backlog.drained) {
        (true, _) => _ = output::print(&json_line(&backlog)?)?,
        (false, true) => _ = output::print("Drained: no route or channel holds a message\n")?,
        (false, false) => return Err(backlog.describe().into()),
    }
    (backlog.drained.then_some(())).ok_or_else(|| Exit(1).into())
}

impl Backlog {
    fn of(status: &api::Status) -> Result<Self, String> {
        if status.role.is_none() {
            return Err("the user needs a role to see the routes and channels".to_owned());
        }
        let routes = (status.routes.iter())
            .filter(|route| route.direction == "outbound")
            .map(|it| (&it.queue, ("peer", &it.peer, &it.state, &it.last_error)));
        let channels = (status.channels.iter())
            .map(|it| (&it.queue, ("channel", &it.name, &it.state, &it.last_error)));
        let sources = routes
            .chain(channels)
            .filter_map(|(queue, link)| Some((queue.as_ref()?, link)));
        let mut left = Vec::new();
        for (queue, (kind, name, state, last_error)) in BTreeMap::from_iter(sources) {
            left.push(Left {
                queue: queue.clone(),
                messages: depth(status, queue)?,
                to: format!("{kind} {name}"),
                state: state.clone(),
                last_error: last_error.clone(),
            });
        }
        left.retain(|left| left.messages > 0);
        let late = status.members.iter().filter(|member| member.late);
        let late_members = Vec::from_iter(late.map(|member| member.name.clone()));
        Ok(Self {
            drained: left.is_empty() && late_members.is_empty(),
            left,
            late_members,
        })
    }

    fn messages(&self) -> u64 {
        self.left.iter().map(|left| left.messages).sum()
    }

    fn describe(&self) -> String {
        let rows = self.left.iter().map(|left| {
            [
                left.queue.clone(),
                left.messages.to_string(),
                left.to.clone(),
                left.state.clone(),
                left.last_error.clone().unwrap_or_default(),
            ]
        });
        let mut text = "not drained in time\n".to_owned();
        if !self.left.is_empty() {
            text += &table(["QUEUE", "LEFT", "TO", "STATE", "LAST ERROR"], rows);
        }
        for name in self.late_members.iter().map(|name| escaped(name)) {
            text += &format!("Member {name} is late, so what it holds is not known\n");
        }
        text.trim_end().to_owned()
    }
}

/// On all members.
fn depth(status: &api::Status, queue: &str) -> Result<u64, String> {
    let own = (status.queues.iter().find(|it| it.name == queue))
        .ok_or_else(|| format!("queue {queue:?} is not defined, or the user may not see it"))?;
    let others = status.members.iter().filter(|member| !member.this_one);
    let depths = others.filter_map(|member| member.depths.get(queue));
    Ok(depths.chain([&own.depth]).copied().map(u64::from).sum())
}
