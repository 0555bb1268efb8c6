//! A version 1 descriptor followed by an MQMDE says the same as a version 2 descriptor.

use bytes::{Buf, Bytes, BytesMut};

use super::{Chain, Coding, Descriptor, DescriptorExtension, Format, Grouping, Header};
use crate::wire::Version;

/// Moves a leading MQMDE into the descriptor of a put. It stays data if it is malformed, if it is
/// in EBCDIC or UTF-16, or if the descriptor has version 2 fields of its own.
pub fn absorb_extension(descriptor: &mut Descriptor, data: &mut Bytes) {
    let Coding { ccsid, format, .. } = descriptor.coding;
    let is_local = !ccsid.is_ebcdic() && !ccsid.is_utf16();
    if format.normalised() != Format::EXTENSION
        || !is_local
        || descriptor.grouping != Grouping::default()
    {
        return;
    }
    let (chain, _) = Chain::parse_sound_part(descriptor.coding, data.clone());
    let expected = DescriptorExtension::default();
    if let [header, others @ ..] = &chain.headers[..]
        && let Ok(extension) = header.read::<DescriptorExtension>()
        && (extension.version, extension.length) == (expected.version, expected.length)
    {
        descriptor.version = Version(2);
        descriptor.grouping = extension.grouping;
        descriptor.coding = others.first().map_or(chain.body_coding, |next| next.coding);
        data.advance(header.bytes.len());
    }
}

/// Makes the descriptor version 1. Version 2 fields that are not at their defaults move to an
/// MQMDE in front of the data.
pub fn prefix_extension(descriptor: &mut Descriptor, data: &mut Bytes) {
    descriptor.version = Version(1);
    let grouping = std::mem::take(&mut descriptor.grouping);
    if grouping != Grouping::default() {
        let extension = DescriptorExtension {
            next: descriptor.coding,
            grouping,
            ..DescriptorExtension::default()
        };
        let header = Header::of(Format::EXTENSION, &extension);
        let mut extended = BytesMut::from(header.bytes);
        extended.extend_from_slice(data);
        (descriptor.coding, *data) = (header.coding, extended.freeze());
    }
}
