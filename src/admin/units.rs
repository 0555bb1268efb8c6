//! Why a unit is blocked or incomplete, in words.

use super::api;
use crate::broker::{Broker, Obstacle, UnitStatus};

const SHOWN_MAX: usize = 100;

/// The first of them, and the number of all.
pub(super) fn stalled(broker: &Broker) -> (Vec<api::Unit>, usize) {
    let mut all = broker.stalled_units();
    let shown = Vec::from_iter(all.by_ref().take(SHOWN_MAX).map(describe));
    let count = shown.len() + all.count();
    (shown, count)
}

fn describe(unit: UnitStatus) -> api::Unit {
    let state = unit.obstacle.name();
    let text = match unit.obstacle {
        Obstacle::Unsettled(count) => {
            format!("a consumer has {count} of its messages, and has not settled them")
        }
        Obstacle::Uncommitted => "a sender has not committed one of its messages".to_owned(),
        Obstacle::Delayed(time) => format!("one of its messages is delayed until {time}"),
        Obstacle::Unselected => "no waiting consumer selects its next message".to_owned(),
        Obstacle::Incomplete { missing, end } => {
            let mut lacks = Vec::from_iter(missing.iter().map(|part| format!("part {part}")));
            let total = end.map_or(String::new(), |end| {
                format!("it has {} of {end} parts, and ", unit.messages)
            });
            lacks.extend(end.is_none().then(|| "its end".to_owned()));
            let subject = if end.is_some() { "" } else { "it " };
            format!("{total}{subject}lacks {}", lacks.join(", "))
        }
    };
    api::Unit {
        queue: unit.queue,
        name: unit.name,
        kind: if unit.is_work { "work" } else { "order" }.to_owned(),
        messages: unit.messages,
        state: state.to_owned(),
        text,
    }
}
