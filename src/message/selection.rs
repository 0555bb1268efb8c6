//! What the names in a selector stand for, in a message from any protocol.
//!
//! The body is never read. Headers are split, and a folder is parsed, only when a name needs it,
//! and a malformed part hides nothing but itself.

use std::cell::OnceCell;

use bytes::Bytes;
use mqgate_codecs::jms::{GROUP_ID, GROUP_SEQUENCE, Selector, Value};
use mqgate_codecs::mq::markup::{Allowance, Element};
use mqgate_codecs::mq::{Chain, Coding, Folder, Format, MessageFlags, ReportOptions, Rfh2};
use mqgate_codecs::{Chars, length_field};

use super::{
    Content, JmsContent, Message, Timestamp, id_to_text, long_id, mq_jms, parse_id, property_name,
};

impl Message {
    pub fn matches(&self, selector: &Selector, backout_count: u32) -> bool {
        let subject = Subject::of(self, backout_count);
        selector.matches(|name| {
            let value = subject.value(name)?;
            let is_id = matches!(name, "JMSMessageID" | "JMSCorrelationID");
            let wanted = is_id.then(|| selector.required_id(name)).flatten();
            let is_alias = |wanted: &&str| {
                value
                    .as_str()
                    .is_some_and(|own| is_same_long_id(own, wanted))
            };
            Some(wanted.filter(is_alias).map(Value::from).unwrap_or(value))
        })
    }
}

/// ActiveMQ's clients know a long id as it is, and MQ's as it is folded.
fn is_same_long_id(left: &str, right: &str) -> bool {
    let folded = long_id::fold(left).or_else(|| long_id::fold(right));
    folded.is_some() && parse_id(left) == parse_id(right)
}

pub(super) struct Subject<'a> {
    message: &'a Message,
    backout_count: i32,
    headers: OnceCell<Headers>,
}

impl<'a> Subject<'a> {
    pub fn of(message: &'a Message, backout_count: u32) -> Self {
        Self {
            message,
            backout_count: length_field(backout_count as usize),
            headers: OnceCell::new(),
        }
    }

    pub fn value(&self, name: &str) -> Option<Value> {
        let envelope = &self.message.envelope;
        let grouping = &envelope.grouping;
        let is_in_group = grouping
            .flags
            .intersects(MessageFlags::IN_GROUP | MessageFlags::LAST_IN_GROUP);
        let id = |id| Value::String(id_to_text(&id));
        let time = |path, otherwise: Option<Timestamp>| {
            let written = self.property(path).and_then(|time| time.to_i64());
            let otherwise = || otherwise.and_then(|time| time.0.try_into().ok());
            Value::Long(written.or_else(otherwise).unwrap_or(0))
        };
        Some(match name {
            "JMSDeliveryMode" if envelope.persistent => "PERSISTENT".into(),
            "JMSDeliveryMode" => "NON_PERSISTENT".into(),
            "JMSPriority" => Value::Int(envelope.priority),
            "JMSMessageID" => match &self.message.content {
                Content::OpenWire(content) => content.message_id.as_str().into(),
                _ => id(envelope.message_id),
            },
            "JMSCorrelationID" => self
                .property("jms.Cid")
                .or_else(|| envelope.correlation_id.some().map(id))?,
            "JMSTimestamp" => time("jms.Tms", Timestamp::of_origin(&envelope.origin)),
            "JMSExpiration" => time("jms.Exp", envelope.expires_at),
            "JMSType" => self.property("mcd.Type")?,
            "JMSRedelivered" => Value::Boolean(self.backout_count > 0),
            "JMSXDeliveryCount" => Value::Int(self.backout_count.saturating_add(1)),
            "JMSXUserID" => self.descriptor_field("UserIdentifier")?,
            "JMSXAppID" => self.descriptor_field("PutApplName")?,
            GROUP_ID => self
                .property("jms.Gid")
                .or_else(|| is_in_group.then(|| id(grouping.group_id)))?,
            GROUP_SEQUENCE if matches!(self.message.content, Content::OpenWire(_)) => {
                self.property(name)?
            }
            GROUP_SEQUENCE if is_in_group => Value::Int(grouping.sequence),
            GROUP_SEQUENCE => Value::Int(self.property("jms.Seq")?.to_i64()?.try_into().ok()?),
            "JMS_IBM_Last_Msg_In_Group" => {
                Value::Boolean(grouping.flags.contains(MessageFlags::LAST_IN_GROUP))
            }
            "JMS_IBM_MsgType"
            | "JMS_IBM_Feedback"
            | "JMS_IBM_Format"
            | "JMS_IBM_Encoding"
            | "JMS_IBM_PutApplType"
            | "JMS_IBM_PutDate"
            | "JMS_IBM_PutTime" => self.descriptor_field(name.strip_prefix("JMS_IBM_")?)?,
            _ => {
                let field = name.strip_prefix("Root.MQMD.");
                if let Some(field) = field.or_else(|| name.strip_prefix("JMS_IBM_MQMD_")) {
                    self.descriptor_field(field)?
                } else if let Some(kind) = name.strip_prefix("JMS_IBM_Report_") {
                    bits((envelope.reports & report_mask(kind)?).bits())
                } else {
                    self.property(name)?
                }
            }
        })
    }

    /// The format, encoding and CCSID are those of the data behind the properties.
    fn descriptor_field(&self, field: &str) -> Option<Value> {
        let envelope = &self.message.envelope;
        let (identity, origin) = (&envelope.identity, &envelope.origin);
        let grouping = &envelope.grouping;
        let coding = || match &self.message.content {
            Content::Mq { coding, data } => self.headers(*coding, data).data_coding,
            Content::Jms(content) => content.coding,
            Content::OpenWire(content) => content.headers().coding,
        };
        Some(match field {
            "Report" => bits(envelope.reports.bits()),
            "MsgType" => Value::Int(envelope.kind.0),
            "Feedback" => Value::Int(envelope.feedback.0),
            "Encoding" => Value::Int(coding().encoding.0),
            "CodedCharSetId" => Value::Int(coding().ccsid.0),
            "Format" => text(&coding().format),
            "Priority" => Value::Int(envelope.priority),
            "Persistence" => Value::Int(envelope.persistent.into()),
            "MsgId" => Value::Bytes(envelope.message_id.0.into()),
            "CorrelId" => Value::Bytes(envelope.correlation_id.0.into()),
            "BackoutCount" => Value::Int(self.backout_count),
            "ReplyToQ" => envelope.reply_to.queue.as_str().into(),
            "ReplyToQMgr" => envelope.reply_to.manager.as_str().into(),
            "UserIdentifier" => text(&identity.user),
            "AccountingToken" => Value::Bytes(identity.accounting_token.0.into()),
            "ApplIdentityData" => text(&identity.data),
            "PutApplType" => Value::Int(origin.application_type.0),
            "PutApplName" => text(&origin.application_name),
            "PutDate" => text(&origin.date),
            "PutTime" => text(&origin.time),
            "ApplOriginData" => text(&envelope.origin_data),
            "GroupId" => Value::Bytes(grouping.group_id.0.into()),
            "MsgSeqNumber" => Value::Int(grouping.sequence),
            "Offset" => Value::Int(grouping.offset),
            "MsgFlags" => bits(grouping.flags.bits()),
            "OriginalLength" => Value::Int(grouping.original_length),
            _ => return None,
        })
    }

    /// An application's property by its name, or a field of a folder by its path.
    fn property(&self, name: &str) -> Option<Value> {
        let name = name.strip_prefix("usr.").unwrap_or(name);
        match &self.message.content {
            Content::Mq { coding, data } => self.headers(*coding, data).property(name).cloned(),
            Content::Jms(content) => jms_property(content, name),
            Content::OpenWire(content) => match name {
                "jms.Gid" => content.property(GROUP_ID),
                _ if name.starts_with("jms.") || name.starts_with("mcd.") => {
                    jms_property(&content.headers(), name)
                }
                _ => content.property(name).or_else(|| {
                    let other = property_name::from_mq(name);
                    (other != name).then(|| content.property(&other))?
                }),
            },
        }
    }

    fn headers(&self, coding: Coding, data: &Bytes) -> &Headers {
        self.headers.get_or_init(|| Headers::read(coding, data))
    }
}

fn text<const N: usize>(field: &Chars<N>) -> Value {
    Value::String(field.name())
}

fn bits(bits: u32) -> Value {
    Value::Int(bits.cast_signed())
}

pub(super) fn report_mask(kind: &str) -> Option<ReportOptions> {
    Some(match kind {
        "COA" => ReportOptions::COA_WITH_FULL_DATA,
        "COD" => ReportOptions::COD_WITH_FULL_DATA,
        "Exception" => ReportOptions::EXCEPTION_WITH_FULL_DATA,
        "Expiration" => ReportOptions::EXPIRATION_WITH_FULL_DATA,
        "PAN" => ReportOptions::PAN,
        "NAN" => ReportOptions::NAN,
        "Pass_Msg_ID" => ReportOptions::PASS_MSG_ID,
        "Pass_Correl_ID" => ReportOptions::PASS_CORREL_ID,
        "Discard_Msg" => ReportOptions::DISCARD_MSG,
        _ => return None,
    })
}

fn jms_property(content: &JmsContent, name: &str) -> Option<Value> {
    let property = |name: &str| content.property(name).cloned();
    match name {
        "mcd.Msd" => Some(mq_jms::domain(&content.body).into()),
        "mcd.Type" => content.jms_type.clone().map(Value::String),
        "jms.Cid" => content.correlation_id.clone().map(Value::String),
        "jms.Tms" => Some(Value::String(content.timestamp?.0.to_string())),
        "jms.Gid" => Some(Value::String(property(GROUP_ID)?.to_text())),
        "jms.Seq" => Some(Value::String(property(GROUP_SEQUENCE)?.to_text())),
        _ => property(&property_name::from_mq(name)),
    }
}

const OWN_FOLDERS: [&str; 2] = ["usr", "mq_usr"];

struct Headers {
    /// Each with its markup, once that has been parsed.
    folders: Vec<(Folder, OnceCell<Option<Element>>)>,
    /// Whether a folder is for the application's properties. Each put looks for some, mostly in vain.
    has_own: bool,
    allowance: Allowance,
    data_coding: Coding,
}

impl Headers {
    /// Properties come first in the data, or behind the headers that a queue manager adds.
    fn read(coding: Coding, data: &Bytes) -> Self {
        let (chain, _) = Chain::parse_sound_part(coding, data.clone());
        let wrappers = [Format::DEAD_LETTER, Format::TRANSMISSION, Format::EXTENSION];
        let folders = chain
            .headers
            .iter()
            .skip_while(|header| wrappers.iter().any(|format| header.is(*format)))
            .take_while(|header| header.is(Format::RFH2))
            .flat_map(|header| Rfh2::parse_sound_part(header).0.folders)
            .filter(Folder::holds_properties);
        let folders = Vec::from_iter(folders.map(|folder| (folder, OnceCell::new())));
        let other = chain.headers.iter().find(|header| !header.is(Format::RFH2));
        Self {
            has_own: (folders.iter()).any(|(folder, _)| OWN_FOLDERS.contains(&folder.name())),
            folders,
            allowance: Folder::allowance(),
            data_coding: other.map_or(chain.body_coding, |header| header.coding),
        }
    }

    fn property(&self, name: &str) -> Option<&Value> {
        let in_folder = (name.split_once('.')).and_then(|(folder, path)| self.find(folder, path));
        if in_folder.is_some() || !self.has_own {
            return in_folder;
        }
        let own = |path: &str| {
            OWN_FOLDERS
                .iter()
                .find_map(|folder| self.find(folder, path))
        };
        own(name).or_else(|| {
            let tag = property_name::to_mq(&property_name::from_mq(name));
            (tag != name).then(|| own(&tag))?
        })
    }

    fn find(&self, folder_name: &str, path: &str) -> Option<&Value> {
        let last_tag = || path.rsplit_once('.').map_or(path, |(_, tag)| tag);
        let parse = |folder: &Folder| folder.parse_within(&self.allowance).ok();
        self.folders
            .iter()
            .filter(|(folder, _)| folder.name() == folder_name && folder.0.contains(last_tag()))
            .filter_map(|(folder, parsed)| parsed.get_or_init(|| parse(folder)).as_ref())
            .find_map(|folder| descend(folder, path))
    }
}

/// A dot in a path may end the name of a group, or be part of a tag.
fn descend<'a>(group: &'a Element, path: &str) -> Option<&'a Value> {
    group
        .children()
        .iter()
        .find_map(|child| match path.strip_prefix(&child.name)? {
            "" => child.value(),
            rest => descend(child, rest.strip_prefix('.')?),
        })
}

#[cfg(test)]
mod tests;
