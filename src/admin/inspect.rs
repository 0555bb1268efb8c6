//! Browsing for a person: each message with its headers decoded, and the start of its body.

use axum::Json;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use mqgate_codecs::describe::{Describe, Item, Record};
use mqgate_codecs::mq::Chain;

use super::guard::Call;
use super::login::Caller;
use super::{Failure, api, messages};
use crate::broker::Delivery;
use crate::decode::describe_header;
use crate::message::{MqView, Properties, Timestamp};

const BODY_BYTES_MAX: usize = 64 * 1024;

pub(super) async fn inspect(
    caller: Caller,
    Call(call): Call<api::Browse>,
) -> Result<Json<api::InspectAnswer>, Failure> {
    let (page, cursor) = messages::page(&caller, &call).await?;
    let now = caller.admin.engine.now();
    let inspected = (page.into_iter()).map(|(one, shown)| inspected(&one, shown, &call.queue, now));
    Ok(Json(api::InspectAnswer {
        messages: inspected.collect(),
        cursor,
    }))
}

/// Whatever protocol brought the message, its headers are those that an MQ client would get.
fn inspected(
    delivery: &Delivery,
    mut message: api::Message,
    queue: &str,
    now: Timestamp,
) -> api::Inspected {
    let (descriptor, data) = delivery.message.to_mq(MqView {
        now,
        queue,
        backout_count: delivery.backout_count,
        properties: Properties::All,
    });
    let (chain, split) = Chain::parse_sound_part(descriptor.coding, data);
    let mut damage = split.err();
    let mut headers = vec![header("MQMD".to_owned(), descriptor.describe())];
    for one in &chain.headers {
        let (name, fields, read) = describe_header(one);
        headers.push(header(name, fields));
        damage = damage.or(read.err());
    }

    message.bytes = None;
    if let Some(text) = &mut message.text {
        let end = (0..=BODY_BYTES_MAX).rfind(|&end| text.is_char_boundary(end));
        text.truncate(end.unwrap_or_default());
    }
    api::Inspected {
        message,
        headers,
        damage: damage.map(|error| error.to_string()),
        length: chain.body.len(),
        ccsid: chain.body_coding.ccsid.0,
        start: BASE64_STANDARD.encode(&chain.body[..chain.body.len().min(BODY_BYTES_MAX)]),
    }
}

fn header(name: String, item: Item) -> api::Header {
    let mut fields = Vec::new();
    flatten(&mut fields, "", item, false);
    api::Header { name, fields }
}

fn flatten(out: &mut Vec<api::Field>, name: &str, item: Item, usual: bool) {
    let value = match item {
        Item::Boolean(value) => value.to_string(),
        Item::Number(number) | Item::Code(number, None) => number.to_string(),
        Item::Code(number, Some(word)) => format!("{number} {word}"),
        Item::Text(text) => text,
        Item::Flags(names) => names.join(", "),
        Item::List(items) => {
            return (items.into_iter()).for_each(|item| flatten(out, name, item, usual));
        }
        Item::Record(Record(fields)) => {
            let dot = if name.is_empty() { "" } else { "." };
            for field in fields {
                let name = format!("{name}{dot}{}", field.name);
                flatten(out, &name, field.item, usual || field.is_usual);
            }
            return;
        }
    };
    let name = name.to_owned();
    out.push(api::Field { name, value, usual });
}
