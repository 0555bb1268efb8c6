//! `[[faults]]` and `[[stubs]]`.

use std::path::Path;

use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::Reason;

use super::table::{Entry, Table};
use crate::broker::definitions::Definitions;
use crate::broker::{Fault, FaultCall, FaultEffect};
use crate::config::diagnostics::{Report, quoted};
use crate::config::fields::{self, Field, PROPERTY_PREFIX};
use crate::config::source::Source;
use crate::config::{Correlate, Reply, Stub, Testing, values};
use crate::message::Timestamp;

const CALLS: &[(&str, FaultCall)] = &[
    ("connect", FaultCall::Connect),
    ("open", FaultCall::Open),
    ("put", FaultCall::Put),
    ("get", FaultCall::Get),
    ("prepare", FaultCall::Prepare),
    ("commit", FaultCall::Commit),
];
const CUTS: &[(&str, FaultEffect)] = &[
    ("before", FaultEffect::CutBefore),
    ("after", FaultEffect::CutAfter),
];
const CORRELATIONS: &[(&str, Correlate)] = &[
    ("report-options", Correlate::ReportOptions),
    ("message-id", Correlate::MessageId),
    ("correlation-id", Correlate::CorrelationId),
    ("none", Correlate::None),
];

/// What the settings may refer to. A request to the HTTP API has neither.
#[derive(Clone, Copy, Default)]
pub(in crate::config) struct Surroundings<'a> {
    pub directory: Option<&'a Path>,
    pub definitions: Option<&'a Definitions>,
}

pub(super) fn read(root: &mut Table<'_>, around: Surroundings<'_>, report: &mut Report) -> Testing {
    Testing {
        faults: each(root.entry("faults"), report, |table, report| {
            fault(table, around, report)
        }),
        stubs: each(root.entry("stubs"), report, |table, report| {
            stub(table, around, report)
        }),
    }
}

/// One item of `faults` or `stubs` from the HTTP API, which has the keys of the file.
pub fn testing_from_json(
    list: &str,
    item: serde_json::Map<String, serde_json::Value>,
) -> Result<Testing, String> {
    let text = toml::to_string(&serde_json::json!({ list: [item] }))
        .map_err(|_| "a value is null or out of range")?;
    let (source, mut report) = (Source::new("request".to_owned(), text), Report::default());
    let document = super::parse(&source, &mut report);
    let testing = (report.error_count() == 0).then(|| {
        let mut root = Table::new(&source, &document, source.place(0..0));
        read(&mut root, Surroundings::default(), &mut report)
    });
    report
        .finish()
        .map(|_| testing.unwrap_or_default())
        .map_err(|mistakes| {
            let messages: Vec<_> = mistakes
                .0
                .into_iter()
                .map(|mistake| mistake.message)
                .collect();
            messages.join("; ")
        })
}

fn each<T>(
    list: Option<Entry<'_>>,
    report: &mut Report,
    read: impl Fn(&mut Table<'_>, &mut Report) -> Option<T>,
) -> Vec<T> {
    let one = |entry: Entry<'_>| {
        let mut table = entry.table(report)?;
        let item = read(&mut table, report);
        table.finish(report);
        item
    };
    list.into_iter()
        .flat_map(Entry::elements)
        .filter_map(one)
        .collect()
}

fn queue(text: &str, around: Surroundings<'_>) -> Result<String, String> {
    let name = values::object_name(text)?;
    let is_defined =
        |all: &Definitions| all.queues.contains_key(&name) || all.aliases.contains_key(&name);
    if around.definitions.is_none_or(is_defined) {
        Ok(name)
    } else {
        Err(format!("queue {} is not defined", quoted(text)))
    }
}

fn count(table: &mut Table<'_>, key: &'static str, report: &mut Report) -> Option<u32> {
    let count = table.read(key, report, |text| {
        values::number(text, 1..=*values::COUNT.end())
    });
    Some(count?.value)
}

fn fault(table: &mut Table<'_>, around: Surroundings<'_>, report: &mut Report) -> Option<Fault> {
    let call = table.require("call", report, |text| values::choice(text, CALLS));
    let call = call.map(|call| call.value);
    if call == Some(FaultCall::Connect) {
        table.refuse("queue", report, "a connect has no queue");
    }
    let queue = table.read("queue", report, |text| queue(text, around));
    let (on_call, times) = (
        count(table, "on_call", report),
        count(table, "times", report),
    );
    if ["reason", "delay", "cut"]
        .into_iter()
        .filter(|key| table.has(key))
        .count()
        != 1
    {
        report.error(&table.place, "a fault has one of reason, delay and cut");
    }
    let effects = [
        table.read("reason", report, |text| match fields::reason(text)? {
            Reason::NONE => Err("reason 0 is no fault".to_owned()),
            reason => Ok(FaultEffect::Reason(reason)),
        }),
        table.read("delay", report, |text| {
            values::duration(text).map(FaultEffect::Delay)
        }),
        table.read("cut", report, |text| values::choice(text, CUTS)),
    ];
    Some(Fault {
        call: call?,
        queue: queue.map(|name| name.value),
        on_call: on_call.unwrap_or(1),
        times: times.unwrap_or(1),
        effect: effects.into_iter().flatten().next()?.value,
    })
}

fn stub(table: &mut Table<'_>, around: Surroundings<'_>, report: &mut Report) -> Option<Stub> {
    let queue = table.require("queue", report, |text| queue(text, around));
    let selector = table.read("selector", report, |text| {
        Selector::parse(text).map_err(|cause| cause.to_string())
    });
    let body =
        ["text", "hex"].map(|key| table.read(key, report, |text| Field::parse(key, text, None)));
    let contains = table.read("contains", report, |text| Ok(text.to_owned()));
    let delay = table.read("delay", report, values::duration);
    let times = count(table, "times", report);
    let replies = each(table.entry("reply"), report, |table, report| {
        reply(table, around, report)
    });
    Some(Stub {
        queue: queue?.value,
        selector: selector.map(|selector| selector.value),
        body: body
            .into_iter()
            .flatten()
            .map(|field| field.value)
            .collect(),
        contains: contains.map(|text| text.value),
        delay: delay.map(|delay| delay.value),
        times,
        replies,
    })
}

fn reply(table: &mut Table<'_>, around: Surroundings<'_>, report: &mut Report) -> Option<Reply> {
    let mut fields = Vec::new();
    for key in fields::SETTABLE {
        let parse = |text: &str| Field::parse(key, text, around.directory);
        fields.extend(
            table
                .entry(key)
                .and_then(|entry| entry.read_scalar(report, |text, _| parse(text))),
        );
    }
    let properties = table
        .entry("property")
        .and_then(|entry| entry.table(report));
    for entry in properties.iter().flat_map(Table::entries) {
        fields.extend(entry.read_scalar(report, |text, kind| {
            let implied = if entry.key.contains(':') {
                String::new()
            } else {
                format!(":{kind}")
            };
            Field::parse(
                &format!("{PROPERTY_PREFIX}{}{implied}", entry.key),
                text,
                None,
            )
        }));
    }
    let to = table.read("to", report, |text| queue(text, around));
    let correlate = table.read("correlate", report, |text| {
        values::choice(text, CORRELATIONS)
    });
    let fields: Vec<_> = fields.into_iter().map(|field| field.value).collect();
    report.accept(&table.place, fields::build(&fields, Timestamp(0)))?;
    Some(Reply {
        to: to.map(|name| name.value),
        correlate: correlate.map_or(Correlate::ReportOptions, |choice| choice.value),
        fields,
    })
}
