//! The subscription descriptor, MQSD, and the calls that take it.

use bytes::{Bytes, BytesMut};

use super::{Id, Name, SpiContent, Strings, VariableString};
use crate::DecodeError;
use crate::wire::{ByteOrder, Chars, Octets, Reader, Version, Wire, flags, layout};

flags! {
    SubscribeOptions(u32) {
        ALTER = 0x1,
        CREATE = 0x2,
        RESUME = 0x4,
        DURABLE = 0x8,
        GROUP_SUB = 0x10,
        MANAGED = 0x20,
        SET_IDENTITY_CONTEXT = 0x40,
        NO_MULTICAST = 0x80,
        FIXED_USERID = 0x100,
        ANY_USERID = 0x200,
        PUBLICATIONS_ON_REQUEST = 0x800,
        NEW_PUBLICATIONS_ONLY = 0x1000,
        FAIL_IF_QUIESCING = 0x2000,
        ALTERNATE_USER_AUTHORITY = 0x4_0000,
        WILDCARD_CHAR = 0x10_0000,
        WILDCARD_TOPIC = 0x20_0000,
        SET_CORREL_ID = 0x40_0000,
        SCOPE_QMGR = 0x400_0000,
        NO_READ_AHEAD = 0x800_0000,
        READ_AHEAD = 0x1000_0000,
    }
}

layout! {
    SubscriptionDescriptor("MQSD", b"SD  ") {
        version: Version<1>,
        options: SubscribeOptions,
        object_name: Name,
        alternate_user: Chars<12>,
        alternate_security_id: Octets<40>,
        expiry: i32 = -1,
        object_string: VariableString,
        name: VariableString,
        user_data: VariableString,
        correlation_id: Id,
        priority: i32 = -3,
        accounting_token: Octets<32>,
        identity_data: Chars<32>,
        selection_string: VariableString,
        level: i32 = 1,
        resolved_string: VariableString,
    }
}

const DESCRIPTOR_LENGTH: usize = 312;

/// An MQSD with its strings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscription {
    pub descriptor: SubscriptionDescriptor,
    pub strings: Strings,
}

impl Subscription {
    /// Replaces the object string, name, user data, selection string and resolved string.
    pub fn set_strings(&mut self, texts: [&str; 5]) {
        let SubscriptionDescriptor {
            object_string,
            name,
            user_data,
            selection_string,
            resolved_string,
            ..
        } = &mut self.descriptor;
        let pointers = [
            object_string,
            name,
            user_data,
            selection_string,
            resolved_string,
        ];
        self.strings = Strings::pack(DESCRIPTOR_LENGTH, pointers.into_iter().zip(texts));
    }

    fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        let descriptor: SubscriptionDescriptor = reader.read("descriptor")?;
        Ok(Self {
            descriptor,
            strings: Strings::new(DESCRIPTOR_LENGTH, reader.take_rest()),
        })
    }

    fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.descriptor.write(out, order);
        self.strings.write(out);
    }
}

/// MQSUB. The API header has the handle of the queue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscribe {
    /// Of the subscription, in a reply.
    pub handle: i32,
    pub reserved: i32,
    pub subscription: Subscription,
}

impl Subscribe {
    pub(super) fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        Ok(Self {
            handle: reader.read("handle")?,
            reserved: reader.read("reserved")?,
            subscription: Subscription::read(reader)?,
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        [self.handle, self.reserved]
            .iter()
            .for_each(|word| word.write(out, order));
        self.subscription.write(out, order);
    }
}

flags! {
    /// Named by when JMS clients set them.
    SpiSubscribeFlags(u32) { SHARED = 0x50, NAMED = 0x4000_0000 }
}

layout! {
    SpiSubscribeOptions("LSD", b"LSD ") {
        version: Version<1>,
        flags: SpiSubscribeFlags,
        identity: VariableString,
        unknown1: Octets<24>,
        unknown2: i32,
        open_options: u32,
        unknown3: Chars<96>,
        unknown4: Octets<24>,
        unknown5: Octets<12>,
    }
}

/// The SPI's form of MQSUB.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpiSubscribe {
    pub handle: i32,
    pub options: SpiSubscribeOptions,
    pub subscription: Subscription,
}

impl SpiContent for SpiSubscribe {
    fn decode(content: Bytes, order: ByteOrder) -> Result<Self, DecodeError> {
        let reader = &mut Reader::new("SPI SUBSCRIBE", content, order);
        Ok(Self {
            handle: reader.read("handle")?,
            options: reader.read("options")?,
            subscription: Subscription::read(reader)?,
        })
    }

    fn encode(&self, out: &mut BytesMut, order: ByteOrder) {
        self.handle.write(out, order);
        self.options.write(out, order);
        self.subscription.write(out, order);
    }
}

layout! {
    RetainedOptions("MQSRO", b"SRO ") { version: Version<1>, options: u32, count: i32 }
}

layout! {
    /// MQSUBRQ, which asks for the retained publications.
    RetainedRequest("MQSUBRQ") { action: i32 = 1, options: RetainedOptions }
}
