//! What ActiveMQ's clients say. The codec only reads these commands, so they are written here.

use std::time::Duration;

use bytes::BytesMut;
use mqgate_codecs::jms::{self, Value};
use mqgate_codecs::openwire::{Body, BodyKind, primitive, reply};

use super::ID_START;
use crate::fuzz::connections::*;
use crate::fuzz::{find, join, tagged};

type Field = Vec<u8>;

const QUEUE: u8 = 100;
const TOPIC: u8 = 101;
const TEMPORARY_QUEUE: u8 = 102;
const TEMPORARY_TOPIC: u8 = 103;

macro_rules! fields {
    ($($field:expr),* $(,)?) => { [$(&$field[..]),*].concat::<u8>() };
}

fn int(value: i32) -> [u8; 4] {
    value.to_be_bytes()
}

fn long(value: i64) -> [u8; 8] {
    value.to_be_bytes()
}

/// An empty one is null.
fn text(text: &str) -> Field {
    match text.len() as u8 {
        0 => vec![0],
        length => fields![[1, 0, length], text.as_bytes()],
    }
}

fn data(bytes: &[u8]) -> Field {
    fields![[1], int(bytes.len() as i32), bytes]
}

fn connection() -> Field {
    fields![[1, 120], text("ID:c")]
}

fn consumer() -> Field {
    fields![[1, 122], text("ID:c"), long(1), long(1)]
}

fn producer() -> Field {
    fields![[1, 123], text("ID:c"), long(1), long(1)]
}

fn place(kind: u8, name: &str) -> Field {
    fields![[1, kind], text(name)]
}

/// It asks for a response.
fn step(code: u8, fields: Field) -> Field {
    fields![[SEND, code], int(0), [1], fields]
}

/// The bits of `way` choose WebLogic's adapter, failover with Nagle's algorithm, and another client.
pub fn login(way: u8) -> Vec<Field> {
    const NO_DELAY: &[u8] = b"TcpNoDelayEnabled\x01";
    let mut greeting = BytesMut::new();
    reply::wire_format(&mut greeting, Duration::from_secs(30), false);
    let no_delay = find(&greeting, NO_DELAY).expect("the option") + NO_DELAY.len();
    greeting[no_delay] = u8::from(way & 2 == 0);
    let id = ["ID:c", "ID:wl~c"][usize::from(way & 1)];
    let (id, client) = (format!("{id}{}", way >> 2), format!("client{}", way >> 2));
    let names = fields![text(&id), text(&client), text(PASSWORD), text(USER)];
    let info = step(3, fields![[1, 120], names, [0; 4], [way & 2; 2], [0]]);
    vec![greeting[4..].to_vec(), info[1..].to_vec()]
}

fn consume(from: &Field, prefetch: i32, selector: &str, name: &str, browses: bool) -> Field {
    let start = fields![
        consumer(),
        [u8::from(browses)],
        from,
        int(prefetch),
        int(0),
        [1]
    ];
    step(5, fields![start, text(selector), [0], text(name), [0; 12]])
}

fn send(to: &Field, unit: &Field, number: i64, body: &Body, properties: &[(&str, Value)]) -> Field {
    let code = match body.kind {
        BodyKind::Bytes => 24,
        BodyKind::Map => 25,
        BodyKind::Stream => 27,
        _ => 28,
    };
    let properties = Vec::from_iter(
        properties
            .iter()
            .cloned()
            .map(|(name, it)| (name.into(), it)),
    );
    let id = fields![[1, 110, 0], producer(), long(number), long(0)];
    let start = fields![
        producer(),
        to,
        unit,
        [0],
        id,
        [0],
        text("g"),
        int(0),
        text("c")
    ];
    let headers = fields![[1], long(0), [4], place(QUEUE, "D"), long(1), text("type")];
    let content = data(body.content.as_deref().unwrap_or_default());
    let end = [0, 0, u8::from(body.is_compressed)];
    let properties = data(&primitive::write_map(&properties));
    step(
        code,
        fields![start, headers, content, properties, end, [0; 34]],
    )
}

fn ack(kind: u8, unit: &Field, dispatch: i64, cause: &str) -> Field {
    let id = fields![
        [1, 110, 0, 1, 123, 1, 0, 9],
        ID_START,
        [0; 24],
        long(dispatch)
    ];
    let cause = fields![[1], text("Exception"), text(cause)];
    step(
        22,
        fields![[0], unit, consumer(), [kind], id, id, int(1), cause],
    )
}

/// Commands that fill slots of the cache, and name them.
pub fn cached() -> [Field; 4] {
    let new = |slot: u8, name: Field| fields![[1, 0, slot], name];
    let [id, unit, sender, queue, null] = [0, 1, 2, 3, 4].map(|slot| [0, 0, slot]);
    let begun = new(1, fields![[1, 111], long(1), id]);
    let start = fields![sender, queue, unit, new(4, vec![0]), [1, 110, 0], sender];
    [
        step(7, fields![new(0, connection()), begun, [0]]),
        step(
            6,
            fields![new(2, producer()), new(3, place(QUEUE, "Q")), [0; 6]],
        ),
        step(28, fields![start, [0; 16], null, [0; 29], null, [0]]),
        step(12, fields![sender, long(-1)]),
    ]
    .map(|step| step[1..].to_vec())
}

/// What follows a login.
pub fn scripts() -> Vec<Vec<Field>> {
    let (q, w, d) = (&place(QUEUE, "Q"), &place(QUEUE, "W"), &place(QUEUE, "D"));
    let (topic, temporary) = (&place(TOPIC, "t.a"), &place(TEMPORARY_QUEUE, "ID:c0:1"));
    let (none, local) = (&vec![0], &fields![[1, 111], long(1), connection()]);
    let branch = &fields![[1, 112], int(1), data(&[1]), data(&[2])];
    let body = &Body::of_text("some text");
    let put = |to, unit, number| send(to, unit, number, body, &[("a", Value::Int(1))]);
    let listen = |from: &Field| consume(from, 10, "", "", false);
    let unit = |id: &Field, kind: u8| step(7, fields![connection(), id, [kind]]);
    let create =
        |it: &Field, removes: u8| step(8, fields![connection(), it, [removes], long(0), [0]]);
    let remove = |id: Field| step(12, fields![id, long(-1)]);
    let pull = |timeout| step(20, fields![consumer(), q, long(timeout), [0, 0]]);
    let second = |step: Field| tagged(SECOND, &step[1..]);
    let part = |number: i32| {
        let properties = [
            (jms::UNIT_OF_WORK, "w".into()),
            (jms::UNIT_OF_WORK_SEQUENCE, Value::Int(number)),
            (jms::IS_UNIT_OF_WORK_END, Value::Boolean(number == 2)),
        ];
        send(w, none, number.into(), body, &properties)
    };
    let values = crate::fuzz::messages::values();
    let items = Vec::from_iter(values.iter().map(|(_, value)| value.clone()));
    let delayed = [
        ("AMQ_SCHEDULED_DELAY", Value::Long(2000)),
        (jms::UNIT_OF_ORDER, "o".into()),
    ];
    #[rustfmt::skip]
    let scripts = vec![
        vec![step(6, fields![producer(), q, [0, 0], int(1000)]), put(q, none, 1), listen(q), ack(2, none, 0, ""),
            remove(consumer()), remove(producer()), remove(connection()), step(11, vec![])],
        vec![listen(w), part(2), part(1), ack(0, none, 0, ""), ack(1, none, 0, "mqgate-return 5"),
            step(14, text("lookup Q"))],
        vec![listen(q), unit(local, 0), put(q, local, 1), unit(local, 2), unit(local, 0), ack(2, local, 0, ""),
            unit(local, 4), ack(3, none, 0, ""), ack(1, none, 0, "poison")],
        vec![put(d, none, 1), listen(d), unit(branch, 0), put(q, branch, 2), ack(4, branch, 0, ""), unit(branch, 7),
            unit(branch, 1), unit(none, 5), unit(branch, 3), unit(branch, 6)],
        vec![consume(&place(TOPIC, "t.>"), 1, "a = 1", "name", false), put(topic, none, 1), ack(6, none, 0, ""),
            remove(consumer()), step(9, fields![connection(), text("name"), text("client0")])],
        vec![consume(q, 0, "", "", false), pull(1), vec![PAUSE], pull(0), put(q, none, 1),
            step(17, fields![q, [0], consumer(), int(5), [0; 3]]), step(10, vec![]),
            remove(fields![[1, 121], text("ID:c"), long(1)])],
        vec![vec![LOG_IN | SECOND, 4], second(listen(&place(TOPIC, "ActiveMQ.Advisory.TempQueue"))),
            create(temporary, 0), create(&place(TEMPORARY_TOPIC, "ID:c0:2"), 0), second(put(temporary, none, 1)),
            listen(temporary), create(temporary, 1), vec![HANG_UP]],
        vec![send(q, none, 1, &Body::of_map(&values), &[]), send(q, none, 2, &Body::of_stream(&items), &delayed),
            consume(q, 5, "", "", true), vec![ADVANCE_CLOCK, 2]],
        vec![listen(q), tagged(SEND_AHEAD_OF_DISK, &put(q, none, 1)[1..]), vec![HANG_UP], vec![LOG_IN, 2],
            put(q, none, 1), listen(&place(QUEUE, "Q,S")), put(&place(QUEUE, "new"), none, 2)],
    ];
    scripts
}

pub fn conversations() -> Vec<Vec<u8>> {
    let mut seeds = vec![join(login(0).into_iter().map(|frame| tagged(SEND, frame)))];
    for script in scripts() {
        for start in [vec![LOG_IN, 0], vec![LOG_IN | 0x80, 3]] {
            seeds.push(join([start].iter().chain(&script)));
        }
    }
    seeds
}
