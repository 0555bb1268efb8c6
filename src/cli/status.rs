//! `mqgate status`: what a running gateway holds.

use std::time::Duration;

use super::remote::{Common, Remote};
use super::show::{escaped, json_line};
use super::{Outcome, output};
use crate::admin::api;

pub(super) fn run(common: &Common) -> Outcome {
    let status: api::Status = Remote::new(common).read(api::STATUS)?;
    output::print(&if common.json {
        json_line(&status)?
    } else {
        describe(&status)
    })?;
    Ok(())
}

fn describe(status: &api::Status) -> String {
    let state = if status.ready {
        "ready"
    } else {
        "not ready: it is stopping, or can store no more"
    };
    let (name, version) = (escaped(&status.name), escaped(&status.version));
    let queues = status.queues.iter().map(|queue| {
        [
            queue.name.clone(),
            queue.depth.to_string(),
            queue.max_depth.to_string(),
            queue.input_handles.to_string(),
            queue.output_handles.to_string(),
            (queue.oldest_age_seconds.map(Duration::from_secs)).map_or_else(String::new, |age| {
                humantime::format_duration(age).to_string()
            }),
        ]
    });
    let routes = status.routes.iter().map(|route| {
        [
            route.peer.clone(),
            route.direction.clone(),
            route.queue.clone().unwrap_or_default(),
            route.state.clone(),
            route.forwarded.to_string(),
            route.last_error.clone().unwrap_or_default(),
        ]
    });
    let mut sections = vec![
        format!("{name} (mqgate {version}) is {state}\n"),
        table(
            [
                "QUEUE",
                "DEPTH",
                "MAX DEPTH",
                "GETTERS",
                "PUTTERS",
                "OLDEST",
            ],
            queues,
        ),
    ];
    sections.extend(members(&status.members));
    if !status.routes.is_empty() {
        sections.push(table(
            ["PEER", "ROUTE", "QUEUE", "STATE", "FORWARDED", "LAST ERROR"],
            routes,
        ));
    }
    if !status.channels.is_empty() {
        let channels = status.channels.iter().map(|channel| {
            [
                channel.name.clone(),
                channel.kind.clone(),
                channel.partner.clone().unwrap_or_default(),
                channel.state.clone(),
                channel.messages.to_string(),
                channel.in_doubt.to_string(),
                channel.last_error.clone().unwrap_or_default(),
            ]
        });
        sections.push(table(
            [
                "CHANNEL",
                "TYPE",
                "PARTNER",
                "STATE",
                "MESSAGES",
                "IN DOUBT",
                "LAST ERROR",
            ],
            channels,
        ));
    }
    if !status.units.is_empty() {
        let units = status.units.iter().map(|unit| {
            [
                unit.name.clone(),
                unit.kind.clone(),
                unit.queue.clone(),
                unit.messages.to_string(),
                unit.text.clone(),
            ]
        });
        let heads = ["UNIT", "OF", "QUEUE", "MESSAGES", "WAITS BECAUSE"];
        let total = format!("Units blocked or incomplete: {}\n", status.stalled_units);
        sections.push(table(heads, units) + &total);
    }
    sections.push(format!("Receipts awaited: {}\n", status.awaited_receipts));
    sections.join("\n")
}

fn members(members: &[api::Member]) -> Vec<String> {
    let yes_if = |is_so: bool| if is_so { "yes" } else { "" }.to_owned();
    let states = members.iter().map(|member| {
        let state = if member.late { "late" } else { "alive" };
        let messages: u64 = member.depths.values().copied().map(u64::from).sum();
        [
            member.name.clone(),
            state.to_owned(),
            messages.to_string(),
            yes_if(member.bridges),
            yes_if(member.this_one),
        ]
    });
    let mut shares = Vec::from_iter(members.iter().flat_map(|member| {
        member.depths.iter().map(|(queue, depth)| {
            let is_consumed = yes_if(member.consumed.contains(queue));
            [
                queue.clone(),
                member.name.clone(),
                depth.to_string(),
                is_consumed,
            ]
        })
    }));
    shares.sort();
    let tables = [
        table(
            ["MEMBER", "STATE", "MESSAGES", "BRIDGES", "THIS ONE"],
            states,
        ),
        table(
            ["QUEUE", "LIES ON", "DEPTH", "CONSUMERS"],
            shares.into_iter(),
        ),
    ];
    let has_rows = |table: &String| table.lines().count() > 1;
    tables.into_iter().filter(has_rows).collect()
}

pub(super) fn table<const N: usize>(
    heads: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut lines = vec![heads.map(str::to_owned)];
    lines.extend(rows.map(|row| row.map(|cell| escaped(&cell))));
    let widths: [usize; N] = std::array::from_fn(|column| {
        let lengths = lines.iter().map(|line| line[column].chars().count());
        lengths.max().unwrap_or_default()
    });
    let line = |cells: &[String; N]| {
        let padded = cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:<width$}  "));
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}
