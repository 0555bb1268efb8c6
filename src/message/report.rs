//! Builds the reports that a message asks for. When they are due is the broker's business.

use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::markup::{self, Element};
use mqgate_codecs::mq::{
    ApplicationType, Chain, Coding, Feedback, Folder, Format, Grouping, Id, MessageFlags,
    MessageType, Origin, Reason, ReportOptions, Rfh2,
};
use mqgate_codecs::{ByteOrder, Chars, length_field};

use super::mq_jms::OWN_FOLDER;
use super::{Address, Body, Content, Envelope, JmsContent, Message, Timestamp};

/// Of the application's data, a report "with data" has this many bytes.
const EXCERPT_LENGTH: usize = 100;
const CHARACTER_LENGTH_MAX: usize = 4;
/// An expired message has no time left to pass on to its report.
const EXPIRATION_REPORT_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Arrival,
    Delivery,
    Expiration,
    Exception(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Data {
    None,
    Excerpt,
    Full,
}

/// The queue manager that makes a report, and when.
#[derive(Clone, Copy, Debug)]
pub struct Reporter<'a> {
    pub manager: &'a str,
    pub now: Timestamp,
}

impl Reporter<'_> {
    pub fn origin(self) -> Origin {
        self.now
            .origin(ApplicationType::QUEUE_MANAGER, Chars::new(self.manager))
    }
}

impl Report {
    fn data(self, asked: ReportOptions) -> Option<Data> {
        use ReportOptions as Ask;
        let levels = match self {
            Self::Arrival => [Ask::COA_WITH_FULL_DATA, Ask::COA_WITH_DATA, Ask::COA],
            Self::Delivery => [Ask::COD_WITH_FULL_DATA, Ask::COD_WITH_DATA, Ask::COD],
            Self::Expiration => [
                Ask::EXPIRATION_WITH_FULL_DATA,
                Ask::EXPIRATION_WITH_DATA,
                Ask::EXPIRATION,
            ],
            Self::Exception(_) => [
                Ask::EXCEPTION_WITH_FULL_DATA,
                Ask::EXCEPTION_WITH_DATA,
                Ask::EXCEPTION,
            ],
        };
        let mut levels = levels
            .into_iter()
            .zip([Data::Full, Data::Excerpt, Data::None]);
        levels.find_map(|(bits, data)| asked.contains(bits).then_some(data))
    }

    fn feedback(self) -> Feedback {
        match self {
            Self::Arrival => Feedback::COA,
            Self::Delivery => Feedback::COD,
            Self::Expiration => Feedback::EXPIRATION,
            Self::Exception(reason) => Feedback(reason.0),
        }
    }
}

impl Envelope {
    /// The message id, unless it is to be a new one, and the correlation id of a report or reply.
    /// They are chosen from this message's own two, in whichever form the caller has them.
    pub fn answer_ids<T: Clone>(&self, message_id: T, correlation_id: T) -> (Option<T>, T) {
        let asks = |option| self.reports.contains(option);
        let passed = asks(ReportOptions::PASS_MSG_ID).then(|| message_id.clone());
        if asks(ReportOptions::PASS_CORREL_ID) {
            (passed, correlation_id)
        } else {
            (passed, message_id)
        }
    }
}

impl Message {
    #[inline]
    pub fn asks_for(&self, report: Report) -> bool {
        !self.envelope.reports.is_empty() && self.report_data(report).is_some()
    }

    fn report_data(&self, report: Report) -> Option<Data> {
        let data = report.data(self.envelope.reports)?;
        let is_premature =
            matches!(report, Report::Arrival | Report::Delivery) && self.is_in_transit();
        (!is_premature).then_some(data)
    }

    /// The report, if this message asks for it. It is bound for the message's reply address.
    pub fn report(&self, report: Report, reporter: Reporter) -> Option<Self> {
        let mut message = self.reduced_for(report)?;
        let original = &self.envelope;
        let asks = |option| original.reports.contains(option);
        let inherits = asks(ReportOptions::PASS_DISCARD_AND_EXPIRY);
        let (message_id, correlation_id) =
            original.answer_ids(original.message_id, original.correlation_id);
        message.envelope = Envelope {
            message_id: message_id.unwrap_or(Id::NONE),
            correlation_id,
            kind: MessageType::REPORT,
            feedback: report.feedback(),
            expires_at: match report {
                Report::Expiration => Some(reporter.now + EXPIRATION_REPORT_LIFE),
                _ => original.expires_at,
            }
            .filter(|_| inherits),
            reply_to: Address {
                queue: String::new(),
                manager: reporter.manager.to_owned(),
            },
            reports: if inherits {
                original.reports & ReportOptions::DISCARD_MSG
            } else {
                ReportOptions::empty()
            },
            origin: reporter.origin(),
            origin_data: Chars::BLANK,
            dead_letter: None,
            deliver_at: None,
            destination: None,
            publication: None,
            hops: 0,
            ..message.envelope
        };
        if let Content::Jms(content) = &mut message.content {
            content.timestamp = Some(reporter.now);
            let (passed, correlation_id) =
                original.answer_ids(content.message_id.take(), content.correlation_id.take());
            (content.message_id, content.correlation_id) = (passed.flatten(), correlation_id);
        }
        Some(message)
    }

    /// The envelope, and as much of the content as its COD needs.
    pub fn reduced_for_delivery(&self) -> Self {
        self.reduced_for(Report::Delivery).unwrap_or_else(|| {
            let mut envelope = self.envelope.clone();
            if self.is_in_transit() {
                // Its content may be all that says so.
                envelope.reports -= ReportOptions::COD_WITH_FULL_DATA;
            }
            Self {
                envelope,
                content: Content::Jms(JmsContent::new(Body::Empty)),
            }
        })
    }

    /// The least of this message from which [`Self::report`] still makes the same report.
    pub fn reduced_for(&self, report: Report) -> Option<Self> {
        let data = self.report_data(report)?;
        let keeps_correlation = self
            .envelope
            .reports
            .contains(ReportOptions::PASS_CORREL_ID);
        let content = match &self.content {
            Content::Mq {
                coding,
                data: bytes,
            } => reduce_mq(*coding, bytes, data, keeps_correlation),
            Content::Jms(content) => Content::Jms(reduce_jms(content, data)),
            Content::OpenWire(content) if data == Data::None => {
                Content::Jms(reduce_jms(&content.headers(), data))
            }
            Content::OpenWire(content) => {
                Content::Jms(reduce_jms(&content.to_jms_or_bytes(), data))
            }
        };
        let grouping = self.envelope.grouping;
        let is_unmeasured_segment =
            grouping.flags.contains(MessageFlags::SEGMENT) && grouping.original_length == -1;
        let original_length = if is_unmeasured_segment {
            length_field(self.length())
        } else {
            grouping.original_length
        };
        let envelope = Envelope {
            grouping: Grouping {
                original_length,
                ..grouping
            },
            ..self.envelope.clone()
        };
        Some(Self { envelope, content })
    }
}

fn reduce_mq(coding: Coding, bytes: &Bytes, data: Data, keeps_correlation: bool) -> Content {
    let unsplit = |_| Chain {
        headers: Vec::new(),
        body_coding: coding,
        body: bytes.clone(),
    };
    let mut chain = Chain::parse(coding, bytes.clone()).unwrap_or_else(unsplit);
    if data == Data::None {
        // IBM's JMS client cannot read a message that names an RFH2 and has none.
        return Content::Mq {
            coding: chain.body_coding,
            data: Bytes::new(),
        };
    }
    let is_cut = data == Data::Excerpt && chain.body.len() > EXCERPT_LENGTH;
    if is_cut {
        chain.body = excerpt(&chain.body, chain.body_coding);
    }
    for header in chain
        .headers
        .iter_mut()
        .filter(|header| header.is(Format::RFH2))
    {
        if let Ok(original) = Rfh2::parse(header) {
            let folders = original
                .folders
                .iter()
                .map(|folder| folder_for_report(folder, keeps_correlation, is_cut));
            let rewritten = Rfh2 {
                folders: folders.collect(),
            };
            if rewritten != original {
                *header = rewritten.to_header();
            }
        }
    }
    let (coding, data) = chain.join();
    Content::Mq { coding, data }
}

/// A JMS client believes an RFH2 over the descriptor, so the original's values must not show.
fn folder_for_report(folder: &Folder, keeps_correlation: bool, is_cut: bool) -> Folder {
    let is_stale = |field: &Element| match (folder.name(), field.name.as_str()) {
        ("jms" | OWN_FOLDER, "Cid") => !keeps_correlation,
        ("jms", "Dst" | "Rto" | "Tms" | "Exp") | (OWN_FOLDER, "Mid" | "For") => true,
        // Part of a map, stream or object cannot be read as one.
        ("mcd", "Msd") => {
            is_cut
                && !matches!(
                    field.value().and_then(|value| value.as_str()),
                    Some("jms_text" | "jms_bytes")
                )
        }
        _ => false,
    };
    match folder.parse() {
        Ok(Element {
            name,
            attributes,
            content: markup::Content::Group(mut fields),
        }) if fields.iter().any(is_stale) => {
            fields.retain(|field| !is_stale(field));
            Folder::from(&Element {
                name,
                attributes,
                content: markup::Content::Group(fields),
            })
        }
        _ => folder.clone(),
    }
}

fn reduce_jms(content: &JmsContent, data: Data) -> JmsContent {
    let body = match (&content.body, data) {
        (body, Data::Full) => body.clone(),
        (Body::Text(text), Data::Excerpt) => Body::Text(excerpt(text, content.coding)),
        (Body::Bytes(bytes) | Body::Object(bytes), Data::Excerpt) => {
            Body::Bytes(excerpt(bytes, content.coding))
        }
        _ => Body::Empty,
    };
    let (message_id, correlation_id) = (content.message_id.clone(), content.correlation_id.clone());
    let bare = JmsContent {
        message_id,
        correlation_id,
        ..JmsContent::new(body)
    };
    if data == Data::None {
        return bare;
    }
    JmsContent {
        jms_type: content.jms_type.clone(),
        properties: content.properties.clone(),
        coding: content.coding,
        ..bare
    }
}

/// Text is cut between characters, since IBM's JMS client refuses half of one.
fn excerpt(body: &Bytes, coding: Coding) -> Bytes {
    let start = body.get(..EXCERPT_LENGTH).unwrap_or(body);
    let is_text = coding.format.normalised() == Format::STRING;
    let whole = multibyte_encoding(coding, body)
        .filter(|_| is_text)
        .and_then(|encoding| {
            let mut cuts = (0..CHARACTER_LENGTH_MAX)
                .filter_map(|less| start.get(..start.len().checked_sub(less)?));
            cuts.find(|cut| {
                encoding
                    .decode_without_bom_handling_and_without_replacement(cut)
                    .is_some()
            })
        });
    // A copy, so that a waiting report does not keep a large body in memory.
    Bytes::copy_from_slice(whole.unwrap_or(start))
}

/// Near enough to the CCSID to tell where its characters end.
fn multibyte_encoding(coding: Coding, body: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    use encoding_rs::*;
    Some(match coding.ccsid {
        Ccsid::UTF_8 => UTF_8,
        ccsid if ccsid.is_utf16() => match (Encoding::for_bom(body), coding.encoding.order()) {
            (Some((marked, _)), _) => marked,
            (None, ByteOrder::Big) => UTF_16BE,
            (None, ByteOrder::Little) => UTF_16LE,
        },
        Ccsid(932 | 942 | 943) => SHIFT_JIS,
        Ccsid(954 | 33722) => EUC_JP,
        Ccsid(949 | 970 | 1363) => EUC_KR,
        Ccsid(950) => BIG5,
        Ccsid(1381 | 1383 | 1386 | 5488) => GB18030,
        _ => return None,
    })
}
