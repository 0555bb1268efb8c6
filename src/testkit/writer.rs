//! Writes a scenario. Ids, times, users and reply addresses are left out of the messages that it is
//! given, so that what it writes holds for any later run.

use mqgate_codecs::mq::Format;

use super::words::{quote, spell, spell_field};
use crate::config::Correlate;
use crate::config::fields::{self, Field, PROPERTY_PREFIX};
use crate::message::{Content, Envelope, Message, Timestamp};

#[derive(Default)]
pub struct ScenarioWriter {
    comments: String,
    mqsc: String,
    /// TOML wants these before any table.
    settings: String,
    stubs: String,
    steps: String,
}

/// A message that answered a request.
pub struct Answer<'a> {
    pub message: &'a Message,
    /// `None` for the request's reply queue.
    pub to: Option<&'a str>,
}

impl ScenarioWriter {
    pub fn comment(&mut self, text: &str) {
        for line in text.split(['\n', '\r']) {
            self.comments += &format!("# {}\n", line.replace(char::is_control, " "));
        }
    }

    pub fn manager(&mut self, name: &str) {
        self.settings = format!("name = {}\n", quote(name));
    }

    /// One MQSC command, whose names the caller has checked.
    pub fn define(&mut self, command: &str) {
        self.mqsc += &format!("{command}\n");
    }

    /// A stub for requests with this one's body. `times` lets a later stub answer the same request.
    pub fn stub(
        &mut self,
        queue: &str,
        request: &Message,
        answers: &[Answer<'_>],
        times: Option<u32>,
    ) {
        let mut lines = vec![format!("\n[[stubs]]\nqueue = {}", quote(queue))];
        lines.extend(lasting_fields(request).first().map(setting));
        lines.extend(times.map(|times| format!("times = {times}")));
        for Answer { message, to } in answers {
            lines.push("[[stubs.reply]]".to_owned());
            lines.extend(to.map(|to| format!("to = {}", quote(to))));
            let word = match correlation(&request.envelope, &message.envelope) {
                Correlate::ReportOptions => "report-options",
                Correlate::MessageId => "message-id",
                Correlate::CorrelationId => "correlation-id",
                Correlate::None => "none",
            };
            lines.push(format!("correlate = {}", quote(word)));
            lines.extend(lasting_fields(message).iter().map(setting));
        }
        self.stubs += &(lines.join("\n") + "\n");
    }

    pub fn put(&mut self, queue: &str, message: &Message, reply_to: Option<&str>) {
        let mut fields = lasting_fields(message);
        fields.extend(reply_to.map(|name| Field::ReplyTo(name.to_owned())));
        fields.extend(reply_to.map(|_| Field::Report(message.envelope.reports)));
        self.step("put", queue, &fields);
    }

    /// A step that expects this message.
    pub fn get(&mut self, queue: &str, message: &Message) {
        self.step("get", queue, &lasting_fields(message));
    }

    fn step(&mut self, verb: &str, queue: &str, fields: &[Field]) {
        let fields: Vec<_> = fields.iter().map(spell_field).collect();
        self.steps += &format!("{verb} {} {}\n", spell(queue), fields.join(" "));
    }

    pub fn finish(self) -> String {
        let Self {
            comments,
            mqsc,
            settings,
            stubs,
            steps,
        } = self;
        format!("{comments}{mqsc}\n--- config\n{settings}{stubs}\n--- steps\n{steps}")
    }
}

fn correlation(request: &Envelope, reply: &Envelope) -> Correlate {
    match reply.correlation_id.some() {
        None => Correlate::None,
        Some(id) if id == request.message_id => Correlate::MessageId,
        Some(id) if id == request.correlation_id => Correlate::CorrelationId,
        Some(_) => Correlate::ReportOptions,
    }
}

/// The body first, as text if that gives the same bytes again.
fn lasting_fields(message: &Message) -> Vec<Field> {
    let mut all = fields::observe(message, 0, Timestamp(0));
    all.retain(|field| match field {
        Field::Feedback(feedback) => feedback.0 != 0,
        Field::Ccsid(ccsid) => ccsid.0 > 0,
        Field::Priority(priority) => *priority >= 0,
        _ => matches!(
            field,
            Field::Text(_)
                | Field::Bytes(_)
                | Field::Format(_)
                | Field::Encoding(_)
                | Field::BodyType(_)
                | Field::JmsType(_)
                | Field::Type(_)
                | Field::Persistent(_)
                | Field::Property(..)
        ),
    });
    let coded = all
        .iter()
        .filter(|field| matches!(field, Field::Text(_) | Field::Ccsid(_) | Field::Encoding(_)));
    let is_text = all.contains(&Field::Format(Format::STRING))
        && matches!(all.first(), Some(Field::Text(_)))
        && fields::build(&coded.cloned().collect::<Vec<_>>(), Timestamp(0)).is_ok_and(|rebuilt| {
            matches!(rebuilt.content, Content::Mq { data, .. } if all.contains(&Field::Bytes(data.clone())))
        });
    all.retain(|field| match field {
        Field::Text(_) => is_text,
        Field::Bytes(_) => !is_text,
        _ => true,
    });
    all
}

fn setting(field: &Field) -> String {
    let (key, text) = field.spelling();
    match key.strip_prefix(PROPERTY_PREFIX) {
        Some(name) => format!("{PROPERTY_PREFIX}{} = {}", quote(name), quote(&text)),
        None => format!("{key} = {}", quote(&text)),
    }
}
