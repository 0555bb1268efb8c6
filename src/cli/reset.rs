//! `mqgate reset`: empties a gateway in dev mode between tests.

use super::remote::{Common, Remote};
use super::{Outcome, output};
use crate::admin::api;

pub(super) fn run(common: &Common) -> Outcome {
    let answer: api::ResetAnswer = Remote::new(common).call(api::RESET, &api::Reset {})?;
    let text = if common.json {
        serde_json::to_string(&answer)?
    } else {
        format!("Removed: {}.", answer.removed)
    };
    output::print(&(text + "\n"))?;
    match answer.remaining {
        0 => Ok(()),
        count => Err(format!(
            "messages that remain, since a transaction or a consumer holds them: {count}"
        )
        .into()),
    }
}
