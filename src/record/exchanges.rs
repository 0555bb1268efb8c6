//! Finds which message answered which, and writes that as a scenario.

use std::collections::{BTreeSet, HashMap, HashSet};

use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{Chain, Coding, Feedback, MessageType, ReportOptions};

use super::notes::{Notes, Object, Transfer};
use crate::config::fields::{self, Field};
use crate::message::{Message, Timestamp};
use crate::testkit::writer::{Answer, ScenarioWriter};

/// In the steps it stands for any temporary queue, whose name is new in each run.
const REPLIES: &str = "RECORDED.REPLIES";

const EBCDIC_BLANK: u8 = 0x40;

pub struct Scenario {
    pub text: String,
    pub puts: usize,
    pub replies: usize,
}

struct Located {
    queue: String,
    message: Message,
}

struct Exchange {
    request: Located,
    answers: Vec<Located>,
    /// A COD has shown that something took the request.
    is_consumed: bool,
    /// A recorded client took the request, and will again.
    is_own: bool,
}

/// Nothing if no client has reached the queue manager.
pub fn scenario(mut notes: Notes) -> Option<Scenario> {
    let manager = notes.manager.clone()?;
    let (exchanges, unasked) = pair(&mut notes);
    let mut writer = ScenarioWriter::default();
    writer.comment("Recorded by mqgate. `mqgate serve --scenario FILE` replays it to a client.");
    if !unasked.is_empty() {
        notes.leave_out("as stubs, messages that answered no request; they are steps".to_owned());
    }
    for what in &notes.left_out {
        writer.comment(&format!("Not recorded: {what}."));
    }
    writer.manager(&manager);
    define(&mut writer, &notes, &manager);
    if !notes.dynamic_queues.is_empty() {
        writer.define(&format!("DEFINE QLOCAL({REPLIES})"));
    }
    let lasting = |queue: &str| match notes.dynamic_queues.contains(queue) {
        true => REPLIES.to_owned(),
        false => queue.to_owned(),
    };
    for Located { queue, message } in &unasked {
        writer.put(&lasting(queue), message, None);
        writer.get(&lasting(queue), message);
    }
    let exchanges = Vec::from_iter(exchanges.into_iter().filter(|exchange| {
        !exchange.is_own && !notes.dynamic_queues.contains(&exchange.request.queue)
    }));
    write_stubs(&mut writer, &exchanges, &lasting);
    for Exchange {
        request, answers, ..
    } in &exchanges
    {
        let mut message = request.message.clone();
        // Reports would come between the replies that the steps expect.
        message.envelope.reports &= ReportOptions::PASS_CORREL_ID | ReportOptions::PASS_MSG_ID;
        let reply_to = &message.envelope.reply_to.queue;
        let reply_to = (!reply_to.is_empty()).then(|| lasting(reply_to));
        writer.put(&request.queue, &message, reply_to.as_deref());
        for answer in answers {
            writer.get(&lasting(&answer.queue), &answer.message);
        }
    }
    Some(Scenario {
        text: writer.finish(),
        puts: exchanges.len(),
        replies: exchanges
            .iter()
            .map(|exchange| exchange.answers.len())
            .sum(),
    })
}

fn define(writer: &mut ScenarioWriter, notes: &Notes, manager: &str) {
    for object in &notes.objects {
        writer.define(&match object {
            Object::Channel(name) => format!("DEFINE CHANNEL('{name}') CHLTYPE(SVRCONN)"),
            Object::Model(name) => format!("DEFINE QMODEL('{name}')"),
            Object::Queue(name) if notes.dynamic_queues.contains(name) => continue,
            Object::Queue(name) => format!("DEFINE QLOCAL('{name}')"),
            // Its queues are then looked up here.
            Object::Manager(name) => format!("DEFINE QREMOTE('{name}') RQMNAME('{manager}')"),
        });
    }
}

/// Equal requests get their answers in the recorded order, and the last one's from then on.
fn write_stubs(
    writer: &mut ScenarioWriter,
    exchanges: &[Exchange],
    lasting: &dyn Fn(&str) -> String,
) {
    let key = |request: &Located| {
        let mut observed = fields::observe(&request.message, 0, Timestamp(0)).into_iter();
        let body = observed.find(|field| matches!(field, Field::Text(_) | Field::Bytes(_)));
        (request.queue.clone(), body.map(|body| body.spelling()))
    };
    let keys = Vec::from_iter(exchanges.iter().map(|exchange| key(&exchange.request)));
    let served = (0..).zip(keys.iter().zip(exchanges));
    let last: HashMap<_, usize> = (served.clone())
        .filter(|(_, (_, exchange))| exchange.is_consumed || !exchange.answers.is_empty())
        .map(|(index, (key, _))| (key, index))
        .collect();
    for (
        index,
        (
            key,
            Exchange {
                request, answers, ..
            },
        ),
    ) in served
    {
        let Some(last) = last.get(key).filter(|last| index <= **last) else {
            continue;
        };
        let is_elsewhere = |queue: &str| queue != request.message.envelope.reply_to.queue;
        let queues = Vec::from_iter(answers.iter().map(|answer| lasting(&answer.queue)));
        let answers = answers.iter().zip(&queues).map(|(answer, queue)| Answer {
            message: &answer.message,
            to: is_elsewhere(&answer.queue).then_some(queue.as_str()),
        });
        let times = (index < *last).then_some(1);
        writer.stub(
            &request.queue,
            &request.message,
            &Vec::from_iter(answers),
            times,
        );
    }
}

/// Gives each put with its answers, and the messages that answer none.
fn pair(notes: &mut Notes) -> (Vec<Exchange>, Vec<Located>) {
    let (mut exchanges, mut unasked) = (Vec::<Exchange>::new(), Vec::new());
    let mut got = HashSet::new();
    for transfer in std::mem::take(&mut notes.transfers) {
        let Transfer { descriptor, .. } = &transfer;
        let identity = (
            descriptor.message_id,
            descriptor.correlation_id,
            descriptor.origin.time,
        );
        // A message comes again after a browse or a rollback.
        let is_repeat = !transfer.is_put
            && !got.insert((transfer.queue.clone(), identity, transfer.data.clone()));
        if is_repeat || transfer.is_undone {
            continue;
        }
        let data = without_passwords(notes, descriptor.coding, transfer.data);
        let located = Located {
            queue: transfer.queue,
            message: Message::from_mq(&transfer.descriptor, data, Timestamp(0)),
        };
        if transfer.is_put {
            exchanges.push(Exchange {
                request: located,
                answers: Vec::new(),
                is_consumed: false,
                is_own: false,
            });
        } else {
            unasked.extend(file(&mut exchanges, located));
        }
    }
    (exchanges, unasked)
}

/// Files a message under the put that caused it, or gives it back.
fn file(exchanges: &mut [Exchange], got: Located) -> Option<Located> {
    let envelope = &got.message.envelope;
    let own = exchanges.iter_mut().find(
        |Exchange {
             request, is_own, ..
         }| {
            !is_own
                && request.queue == got.queue
                && request.message.envelope.message_id == envelope.message_id
        },
    );
    if let Some(own) = own {
        own.is_own = true;
        return None;
    }
    let correlation = envelope.correlation_id.some();
    let signs: [&dyn Fn(&Message) -> bool; 3] = [
        &|request| Some(request.envelope.message_id) == correlation,
        &|request| Some(request.envelope.correlation_id) == correlation,
        &|request| request.envelope.reply_to.queue == got.queue,
    ];
    let cause = signs.iter().find_map(|is_sign| {
        let fits = |exchange: &Exchange| is_sign(&exchange.request.message);
        let waiting = exchanges
            .iter()
            .position(|it| fits(it) && it.answers.is_empty());
        waiting.or_else(|| exchanges.iter().rposition(fits))
    });
    // The gateway makes these itself.
    let is_report = envelope.kind == MessageType::REPORT
        && matches!(
            envelope.feedback,
            Feedback::COA | Feedback::COD | Feedback::EXPIRATION
        );
    match cause.map(|index| &mut exchanges[index]) {
        Some(exchange) if is_report => exchange.is_consumed |= envelope.feedback == Feedback::COD,
        Some(exchange) => exchange.answers.push(got),
        None => return Some(got).filter(|_| !is_report),
    }
    None
}

/// The length stays, so that the message's headers remain sound.
fn without_passwords(notes: &mut Notes, coding: Coding, data: Bytes) -> Bytes {
    let mut masked = data.to_vec();
    let mut start = 0;
    let chain = Chain::parse_sound_part(coding, data.clone()).0;
    for header in &chain.headers {
        let is_blank = |bytes: &[u8]| {
            bytes
                .iter()
                .all(|byte| matches!(*byte, 0 | b' ' | EBCDIC_BLANK))
        };
        let place = header
            .password_place()
            .map(|place| &mut masked[start..][place]);
        if let Some(password) = place.filter(|password| !is_blank(password)) {
            password.fill(b'*');
        }
        start += header.bytes.len();
    }
    let all = notes.passwords.iter();
    for (password, mask) in all.flat_map(|password| spellings(password, chain.body_coding)) {
        let windows = data.windows(password.len()).enumerate();
        for (start, _) in windows.filter(|(_, window)| *window == password) {
            let place = masked[start..start + password.len()].iter_mut();
            place
                .zip(mask.iter().cycle())
                .for_each(|(byte, new)| *byte = *new);
        }
    }
    if masked != data {
        notes.leave_out("a password inside a message; it is masked".to_owned());
    }
    masked.into()
}

/// As it was sent, and as a body or a property would hold it; each with a `*` of its character set.
fn spellings(password: &[u8], body: Coding) -> BTreeSet<(Vec<u8>, Vec<u8>)> {
    let text = str::from_utf8(password).map_or_else(
        |_| password.iter().copied().map(char::from).collect(),
        str::to_owned,
    );
    let mut texts = vec![text];
    // Clients differ in how many of these they escape.
    for (letter, name) in [
        ('&', "amp"),
        ('<', "lt"),
        ('>', "gt"),
        ('"', "quot"),
        ('\'', "apos"),
    ] {
        texts.extend(
            texts
                .last()
                .map(|last| last.replace(letter, &format!("&{name};"))),
        );
    }
    let mut all = BTreeSet::from([(password.to_vec(), vec![b'*'])]);
    for ccsid in [Ccsid::UTF_8, body.ccsid] {
        let encode =
            |text: &str| Some(ccsid.encode(text, body.encoding.order()).ok()?.into_owned());
        all.extend(
            texts
                .iter()
                .filter_map(|text| encode(text).zip(encode("*"))),
        );
    }
    all
}
