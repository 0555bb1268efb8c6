//! The MQRFH2 header, whose folders hold a message's properties and JMS fields.

use bytes::BytesMut;

use super::markup::{Allowance, Element};
use super::{Coding, Format, Header};
use crate::ccsid::Ccsid;
use crate::jms::PROPERTIES_MAX;
use crate::wire::{Reader, Version, Wire, layout, length_field, pad};
use crate::{DecodeError, Problem};

layout! {
    Rfh2Start("MQRFH2", b"RFH ") {
        version: Version<2> = Version(2),
        length: i32,
        next: Coding,
        flags: u32,
        folder_ccsid: Ccsid = Ccsid::UTF_8,
    }
}

const START_LENGTH: usize = 36;
/// In one header. An empty one takes only four bytes of it.
const FOLDERS_MAX: usize = 1024;

/// Folders stay text until they are asked for: most messages pass through unread, and a folder
/// that nobody reads need not be valid markup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rfh2 {
    pub folders: Vec<Folder>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder(pub String);

impl Folder {
    pub fn name(&self) -> &str {
        let text = self.0.trim_start().strip_prefix('<').unwrap_or_default();
        text.split(['>', '/', ' ']).next().unwrap_or_default()
    }

    /// Whether MQ treats its elements as message properties.
    pub fn holds_properties(&self) -> bool {
        let start_tag = self.0.split('>').next().unwrap_or_default();
        matches!(
            self.name(),
            "mcd" | "jms" | "usr" | "mqext" | "mqps" | "mq_usr"
        ) || start_tag.contains("content='properties'")
            || start_tag.contains("content=\"properties\"")
    }

    /// For all the folders of one message.
    pub fn allowance() -> Allowance {
        Allowance::new(PROPERTIES_MAX)
    }

    pub fn parse(&self) -> Result<Element, DecodeError> {
        self.parse_within(&Self::allowance())
    }

    pub fn parse_within(&self, allowance: &Allowance) -> Result<Element, DecodeError> {
        Element::parse_within("MQRFH2 folder", &self.0, allowance)
    }
}

impl From<&Element> for Folder {
    fn from(element: &Element) -> Self {
        Self(element.to_text())
    }
}

impl Rfh2 {
    pub fn parse(header: &Header) -> Result<Self, DecodeError> {
        let (rfh2, outcome) = Self::parse_sound_part(header);
        outcome.map(|()| rfh2)
    }

    /// Every folder that can be read, beside a fault if there is any.
    pub fn parse_sound_part(header: &Header) -> (Self, Result<(), DecodeError>) {
        let mut rfh2 = Self::default();
        let outcome = rfh2.read_folders(header);
        (rfh2, outcome)
    }

    fn read_folders(&mut self, header: &Header) -> Result<(), DecodeError> {
        let mut reader = Reader::new(
            "MQRFH2",
            header.in_latin_1(),
            header.coding.encoding.order(),
        );
        let start: Rfh2Start = reader.read("start")?;
        let mut outcome = Ok(());
        while let Some(length) = reader.read_if_any::<i32>("folder_length")? {
            let offset = reader.offset();
            if self.folders.len() == FOLDERS_MAX {
                let problem = Problem::Invalid(format!("there are over {FOLDERS_MAX} folders"));
                return Err(problem.at("MQRFH2", "folder", offset));
            }
            let bytes = reader.take("folder", length)?;
            match start.folder_ccsid.decode(&bytes, reader.order) {
                Ok(text) => {
                    let text = text.trim_end_matches([' ', '\0']);
                    self.folders.push(Folder(text.to_owned()));
                }
                Err(error) => {
                    let problem = Problem::Invalid(error.to_string());
                    outcome = outcome.and(Err(problem.at("MQRFH2", "folder", offset)));
                }
            }
        }
        outcome
    }

    /// Encodes it as JMS clients do, big-endian and in UTF-8. [`super::Chain::join`] fills in what
    /// follows it.
    pub fn to_header(&self) -> Header {
        let coding = Coding::utf8(Format::RFH2);
        let order = coding.encoding.order();
        let padded = |folder: &Folder| folder.0.len().next_multiple_of(4);
        let length = START_LENGTH
            + self
                .folders
                .iter()
                .map(|folder| 4 + padded(folder))
                .sum::<usize>();
        let mut out = BytesMut::with_capacity(length);
        Rfh2Start {
            length: length_field(length),
            ..Rfh2Start::default()
        }
        .write(&mut out, order);
        for folder in &self.folders {
            length_field(padded(folder)).write(&mut out, order);
            out.extend_from_slice(folder.0.as_bytes());
            pad(&mut out, 0, b' ');
        }
        Header {
            coding,
            bytes: out.freeze(),
        }
    }
}
