//! An event as one JSON object.

use mqgate_codecs::describe::{Describe, Item, Record};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::time_of;
use crate::cli::show::json_line;
use crate::decode::Event;

pub(super) fn write(out: &mut String, event: Event) -> serde_json::Result<()> {
    let mut record = Record::default();
    record.add("type", Item::Text(event.kind));
    if let Some(origin) = event.origin {
        let sender = if origin.is_from_client {
            "client"
        } else {
            "server"
        };
        record
            .add("protocol", Item::text(origin.protocol))
            .add("time", Item::Text(time_of(origin.place)))
            .add("packet", origin.place.packet.describe())
            .add("connection", origin.connection.describe())
            .add("client", Item::Text(origin.client.to_string()))
            .add("server", Item::Text(origin.server.to_string()))
            .add("from", Item::text(sender));
    }
    record.merge(Item::Record(event.fields));
    *out += &json_line(&Json(&Item::Record(record)))?;
    Ok(())
}

struct Json<'a>(&'a Item);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Item::Boolean(value) => value.serialize(out),
            Item::Number(value) | Item::Code(value, _) => value.serialize(out),
            Item::Text(value) => value.serialize(out),
            Item::Flags(names) => names.serialize(out),
            Item::List(items) => out.collect_seq(items.iter().map(Json)),
            Item::Record(Record(fields)) => {
                let mut map = out.serialize_map(None)?;
                for field in fields {
                    map.serialize_entry(field.name, &Json(&field.item))?;
                    if let Item::Code(_, name) = field.item {
                        map.serialize_entry(&format_args!("{}_name", field.name), &name)?;
                    }
                }
                map.end()
            }
        }
    }
}
