//! Cuts a message into segments, and joins them again.

use bytes::BytesMut;
use mqgate_codecs::length_field;
use mqgate_codecs::mq::{Chain, Grouping, MessageFlags};

use super::{Content, Envelope, Message};

/// MQ cuts at multiples of this, so that no fixed-width character or number is split.
const CUT_MULTIPLE: usize = 16;

impl Message {
    /// Where to cut so that no segment is longer than `length_max`. Empty if the message needs no
    /// cut, or does not allow one.
    pub fn cuts(&self, length_max: usize) -> Vec<usize> {
        let allows = self
            .envelope
            .grouping
            .flags
            .contains(MessageFlags::SEGMENTATION_ALLOWED);
        let step = length_max - length_max % CUT_MULTIPLE;
        match &self.content {
            Content::Mq { coding, data } if allows && data.len() > length_max && step > 0 => {
                let headers_fit = Chain::parse(*coding, data.clone())
                    .is_ok_and(|chain| data.len() - chain.body.len() <= step);
                (step..data.len())
                    .step_by(step)
                    .filter(|_| headers_fit)
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// `cuts` are from [`Self::cuts`].
    pub fn split(self, cuts: &[usize]) -> Vec<Self> {
        let Content::Mq { coding, data } = &self.content else {
            return vec![self];
        };
        if cuts.is_empty() {
            return vec![self];
        }
        let whole = self.envelope.grouping;
        let ends_message = !whole.flags.contains(MessageFlags::SEGMENT)
            || whole.flags.contains(MessageFlags::LAST_SEGMENT);
        let body_coding =
            Chain::parse(*coding, data.clone()).map_or(*coding, |chain| chain.body_coding);
        let starts = [0].into_iter().chain(cuts.iter().copied());
        let segment = |(start, end): (usize, usize)| {
            let mut flags = whole.flags | MessageFlags::SEGMENT;
            flags.set(
                MessageFlags::LAST_SEGMENT,
                ends_message && end == data.len(),
            );
            let (offset, original_length) = (
                whole.offset.saturating_add(length_field(start)),
                length_field(end - start),
            );
            let envelope = Envelope {
                grouping: Grouping {
                    flags,
                    offset,
                    original_length,
                    ..whole
                },
                ..self.envelope.clone()
            };
            // A copy, so that the last segment on a queue does not keep all the others in memory.
            let data = BytesMut::from(&data[start..end]).freeze();
            Self {
                envelope,
                content: Content::Mq {
                    coding: if start == 0 { *coding } else { body_coding },
                    data,
                },
            }
        };
        starts
            .zip(cuts.iter().copied().chain([data.len()]))
            .map(segment)
            .collect()
    }

    /// The whole message, of which this is the first segment.
    pub fn joined_with(&self, others: impl Iterator<Item = impl AsRef<Self>>) -> Self {
        let mut whole = self.clone();
        let Content::Mq { data, .. } = &mut whole.content else {
            return whole;
        };
        let mut joined = BytesMut::from(&data[..]);
        for other in others {
            let Self { envelope, content } = other.as_ref();
            if let Content::Mq { data, .. } = content
                && !data.is_empty()
            {
                // A report has only the start of its segment, which goes where that segment began.
                joined.resize(
                    joined
                        .len()
                        .max(envelope.grouping.offset.try_into().unwrap_or(0)),
                    0,
                );
                joined.extend_from_slice(data);
            }
            whole.envelope.grouping.flags |= other.as_ref().envelope.grouping.flags;
        }
        *data = joined.freeze();
        whole.envelope.grouping.flags -= MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT;
        whole.envelope.grouping.original_length = -1;
        whole
    }
}
