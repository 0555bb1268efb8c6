//! What MQ's clients and sender channels say, by our own encoders.

use bytes::{Bytes, BytesMut};
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::*;
use mqgate_codecs::{ByteOrder, Chars, Version, Wire, length_field};

use crate::fuzz::connections::*;
use crate::fuzz::{join, messages, tagged};

const ORDER: ByteOrder = ByteOrder::Big;
const FAP_LEVEL: u8 = 12;
type Step = Vec<u8>;

fn content(conversation: u8, control: Control, flow: &Flow) -> Vec<u8> {
    let (kind, body) = flow.encode(ORDER, FAP_LEVEL);
    [&[kind.0, control.bits(), conversation], &*body].concat()
}

fn send(flow: Flow) -> Step {
    tagged(SEND, content(1, Control::WHOLE, &flow))
}

fn request(handle: i32, call: Call) -> Flow {
    let header = ApiHeader {
        handle,
        ..ApiHeader::default()
    };
    Flow::Call(Direction::Request, header, call)
}

fn call(handle: i32, call: Call) -> Step {
    send(request(handle, call))
}

fn changed<T: Default>(change: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    change(&mut value);
    value
}

fn with_tag(tag: u8, step: Step) -> Step {
    tagged(tag, &step[1..])
}

/// Even ways share the socket.
pub fn login(way: u8) -> Vec<Vec<u8>> {
    let terms = InitialData {
        fap_level: FAP_LEVEL,
        capabilities1: Capabilities1::MQI,
        capabilities2: Capabilities2::XA | Capabilities2::SPI,
        segment_length_max: 1024,
        message_length_max: 1 << 20,
        channel: Chars::new("C"),
        ccsid: CHANNEL_CCSID.0 as u16,
        manager: Name::new("QM1"),
        heartbeat_seconds: 300,
        sharing: if way.is_multiple_of(2) { 4 } else { 0 },
        ..InitialData::default()
    };
    let flows = [
        Flow::InitialData(terms),
        Flow::UserId(changed(|it: &mut UserId| it.short_user = Chars::new(USER))),
        Flow::Credentials(Credentials {
            authentication_type: 1,
            user: USER.to_owned().into(),
            password: Secret(PASSWORD.to_owned().into()),
        }),
        request(0, Call::Connect(Connect::default())),
    ];
    Vec::from_iter(flows.iter().map(|flow| content(0, Control::WHOLE, flow)))
}

fn object(name: &str, selector: &str) -> Object {
    let mut object = Object::with_selector(selector);
    object.descriptor.name = Name::new(name);
    object.descriptor.dynamic_name = Name::new("DYN");
    if name == "T" {
        object.descriptor.kind = ObjectType::TOPIC;
    }
    object
}

/// Handles are 2, 4 and so on.
fn open(name: &str, selector: &str) -> Step {
    let mut options = OpenOptions::OUTPUT;
    if !matches!(name, "T" | "R") {
        options |= OpenOptions::INPUT_SHARED | OpenOptions::BROWSE;
        options |= OpenOptions::INQUIRE | OpenOptions::SET;
    }
    let open = Open {
        object: object(name, selector),
        options,
        ..Open::default()
    };
    call(0, Call::Open(open))
}

fn message((mut descriptor, data): (Descriptor, Bytes), flags: PutFlags) -> Put {
    descriptor.version = Version(2);
    Put {
        descriptor,
        options: changed(|it: &mut PutOptions| (it.version, it.flags) = (Version(2), flags)),
        length: length_field(data.len()),
        data,
    }
}

/// It is persistent, expires and asks for reports.
fn text(flags: PutFlags) -> Put {
    let descriptor = changed(|it: &mut Descriptor| {
        (it.coding, it.persistence) = (Coding::utf8(Format::STRING), true.into());
        it.report = ReportOptions::COA | ReportOptions::COD | ReportOptions::EXPIRATION_WITH_DATA;
        (it.expiry, it.reply_queue) = (100, Name::new("D"));
    });
    message((descriptor, "some text".into()), flags)
}

fn put(handle: i32, flags: PutFlags) -> Step {
    call(handle, Call::Put(text(flags)))
}

fn get(handle: i32, flags: GetFlags) -> Step {
    let get = changed(|it: &mut Get| {
        (it.descriptor.version, it.options.version) = (Version(2), Version(3));
        (it.options.flags, it.options.wait, it.length) = (flags, 1, 4096);
    });
    call(handle, Call::Get(get))
}

fn ask(handle: i32, options: GetFlags, flags: RequestFlags) -> Step {
    send(Flow::RequestMessages(RequestMessages {
        handle,
        bytes_wanted: 1,
        message_length_max: 4096,
        options,
        wait: 1,
        flags: flags | RequestFlags::NEW_SELECTION,
        selection: changed(|it: &mut Selection| it.descriptor_version = 2),
        ..RequestMessages::default()
    }))
}

fn notify(handle: i32, code: NotificationCode) -> Step {
    let notification = changed(|it: &mut Notification| {
        (it.handle, it.code, it.value) = (handle, code, 1);
    });
    send(Flow::Notification(notification))
}

fn xa(kind: SegmentType, flags: XaFlags) -> Step {
    let body = match kind {
        SegmentType::XA_OPEN => XaBody::Other("QM1".into()),
        SegmentType::XA_RECOVER => XaBody::Count(5),
        _ => XaBody::Branch(Xid {
            format: 1,
            global: vec![1],
            branch: vec![2],
        }),
    };
    let header = changed(|it: &mut XaHeader| it.flags = flags);
    send(Flow::Xa(Direction::Request, XaCall { kind, header, body }))
}

fn spi(handle: i32, verb: Verb, input: &impl SpiContent) -> Step {
    let mut spi = Spi {
        start: changed(|it: &mut SpiStart| (it.verb, it.version) = (verb, 1)),
        letter: b'Q',
        in_out: changed(|it: &mut Block| it.version = 1),
        one_way: changed(|it: &mut Block| it.version = 1),
    };
    spi.set_content(input, ORDER);
    if verb == Verb::PUT {
        spi.set_put(&text(PutFlags::empty()), ORDER);
    }
    call(handle, Call::Spi(spi))
}

fn subscription(options: SubscribeOptions) -> Subscription {
    changed(|it: &mut Subscription| {
        it.descriptor.options = options | SubscribeOptions::CREATE | SubscribeOptions::MANAGED;
        it.set_strings(["t/#", "name", "", "JMSPriority < 9", ""]);
    })
}

fn attributes(selectors: &[i32], integers: &[i32]) -> Attributes {
    Attributes {
        selectors: selectors.to_vec(),
        integer_count: 2,
        character_count: if integers.is_empty() { 48 } else { 0 },
        integers: integers.to_vec(),
        characters: Bytes::new(),
    }
}

fn command(code: pcf::Command, parameters: Vec<(i32, pcf::Value)>) -> Step {
    let parameters = parameters.into_iter().map(|(id, value)| pcf::Parameter {
        id: pcf::ParameterId(id),
        value,
    });
    let request = pcf::Pcf {
        header: changed(|it: &mut pcf::Header| it.command = code),
        parameters: parameters.collect(),
    };
    let descriptor = changed(|it: &mut Descriptor| {
        (it.coding, it.message_type) = (Coding::utf8(Format::ADMIN), MessageType::REQUEST);
        it.reply_queue = Name::new("Q");
    });
    let data = request.to_bytes(Ccsid::UTF_8, ORDER);
    let put = message((descriptor, data), PutFlags::empty());
    call(0, Call::Put1(object("SYSTEM.ADMIN.COMMAND.QUEUE", ""), put))
}

fn commands() -> Vec<Vec<Step>> {
    use pcf::{Command, Value};
    let text = |text: &'static str| {
        let (ccsid, bytes) = (Ccsid::UTF_8, text.into());
        Value::Text(pcf::Text { ccsid, bytes })
    };
    let (name, local) = (|it| (2016, text(it)), || (20, Value::Integer(1)));
    let escape = |it| {
        command(
            Command::ESCAPE,
            vec![(1017, Value::Integer(1)), (3014, text(it))],
        )
    };
    let requests = [
        command(
            Command::INQUIRE_Q,
            vec![name("S*"), (1002, Value::Integers(vec![3]))],
        ),
        command(
            Command::CREATE_Q,
            vec![name("N"), local(), (15, Value::Integer(1))],
        ),
        command(Command::INQUIRE_CHANNEL_STATUS, vec![(3501, text("*"))]),
        command(Command::CLEAR_Q, vec![name("S")]),
        escape("ALTER QLOCAL(Q) MSGDLVSQ(FIFO) MAXDEPTH(3)"),
        escape("DISPLAY QUEUE(*) WHERE(CURDEPTH GT 0) ALL"),
        escape("DEFINE QALIAS(B) TARGET(T) TARGTYPE(TOPIC) REPLACE"),
        escape("DELETE QLOCAL(S) PURGE"),
    ];
    Vec::from_iter(requests.map(|request| vec![open("Q", ""), request, get(2, GetFlags::CONVERT)]))
}

fn sender_channel() -> Vec<Step> {
    let terms = InitialData {
        fap_level: FAP_LEVEL,
        capabilities1: Capabilities1::SEQUENCE_NUMBERS | Capabilities1::SPLIT_MESSAGES,
        batch_size: 50,
        segment_length_max: 1024,
        message_length_max: 1 << 20,
        sequence_wrap: 999_999_999,
        channel: Chars::new("R"),
        ccsid: CHANNEL_CCSID.0 as u16,
        manager: Name::new("FAR"),
        heartbeat_seconds: 300,
        product: Chars::new("MQGT01000000"),
        ..InitialData::default()
    };
    let mut data = BytesMut::new();
    let header = changed(|it: &mut TransmissionHeader| {
        (it.queue, it.manager) = (Name::new("Q"), Name::new("QM1"));
        (it.descriptor.persistence, it.descriptor.priority) = (true.into(), 0);
    });
    header.write(&mut data, ORDER);
    let data = data.freeze();
    let reset = changed(|it: &mut Sequence| it.number = 1);
    let mut flows = vec![
        (Control::empty(), Flow::InitialData(terms)),
        (Control::empty(), Flow::Reset(reset)),
    ];
    flows.extend(Piece::cut(1, &data, 400).map(|(control, it)| (control, Flow::Message(it))));
    flows.push((Control::CONFIRM, Flow::Status(None)));
    flows.push((Control::CONFIRM, Flow::Resync(reset)));
    let step = |(control, flow): &(Control, Flow)| tagged(SEND, content(0, *control, flow));
    flows.iter().map(step).collect()
}

/// What follows a login.
pub fn scripts() -> Vec<Vec<Step>> {
    let (alone, in_unit) = (PutFlags::empty(), PutFlags::SYNCPOINT);
    let (take, take_in_unit) = (GetFlags::empty(), GetFlags::SYNCPOINT);
    let (q, no_flags) = (|| open("Q", ""), XaFlags::empty());
    let (commit, backout) = (|| call(0, Call::Commit), || call(0, Call::Backout));
    let close = |handle, options| call(handle, Call::Close(Some(options)));
    let part = |flags| {
        let mut put = text(PutFlags::LOGICAL_ORDER);
        put.descriptor.grouping.flags = flags;
        call(2, Call::Put(put))
    };
    let subscribe = |options| {
        let subscribe = changed(|it: &mut Subscribe| it.subscription = subscription(options));
        call(0, Call::Subscribe(subscribe))
    };
    let action = |kind| {
        let action = changed(|it: &mut SocketAction| (it.conversation, it.kind) = (2, kind));
        tagged(
            SEND,
            content(0x7F, Control::WHOLE, &Flow::SocketAction(action)),
        )
    };
    let on_second = |flow| tagged(SEND, content(2, Control::WHOLE, &flow));
    let spi_open = changed(|it: &mut SpiOpen| {
        (it.object, it.options.options) = (object("A", ""), OpenOptions::OUTPUT);
    });
    let delayed = changed(|it: &mut SpiPutInput| it.start.delay = 2000);
    let spi_subscribe = changed(|it: &mut SpiSubscribe| {
        it.subscription = subscription(SubscribeOptions::empty());
    });
    #[rustfmt::skip]
    let mut scripts = vec![
        vec![q(), put(2, in_unit), commit(), get(2, take_in_unit), backout(), get(2, take),
            close(2, CloseOptions::empty()), call(0, Call::Disconnect)],
        vec![q(), put(2, alone), get(2, GetFlags::BROWSE_FIRST | GetFlags::LOCK),
            get(2, GetFlags::MSG_UNDER_CURSOR | GetFlags::CONVERT), get(2, GetFlags::WAIT), vec![PAUSE]],
        vec![q(), part(MessageFlags::SEGMENT | MessageFlags::IN_GROUP),
            part(MessageFlags::LAST_SEGMENT | MessageFlags::LAST_IN_GROUP),
            get(2, GetFlags::COMPLETE_MSG | GetFlags::LOGICAL_ORDER | GetFlags::ALL_MSGS_AVAILABLE)],
        vec![q(), put(2, alone), put(2, alone), ask(2, take_in_unit, RequestFlags::SYNCHRONOUS), backout(),
            notify(-1, NotificationCode::CONNECTION_STATE), ask(2, GetFlags::WAIT, RequestFlags::LISTENER),
            notify(2, NotificationCode::QUEUE_STATE), close(2, CloseOptions::QUIESCE)],
        vec![q(), xa(SegmentType::XA_OPEN, no_flags), put(2, alone), xa(SegmentType::XA_START, no_flags),
            put(2, in_unit), get(2, take_in_unit), xa(SegmentType::XA_END, XaFlags::SUCCESS),
            xa(SegmentType::XA_PREPARE, no_flags), xa(SegmentType::XA_RECOVER, XaFlags::START_SCAN),
            xa(SegmentType::XA_COMMIT, no_flags), xa(SegmentType::XA_ROLLBACK, no_flags)],
        vec![open("T", ""), subscribe(SubscribeOptions::DURABLE), put(2, PutFlags::RETAIN), get(4, take_in_unit),
            call(6, Call::RequestRetained(RetainedRequest::default())), close(6, CloseOptions::REMOVE_SUB)],
        vec![spi(0, Verb::QUERY, &0), spi(0, Verb::OPEN, &spi_open), spi(2, Verb::PUT, &delayed),
            spi(0, Verb::RESERVE, &0), spi(0, Verb::NOTIFY, &SpiNotify::default()),
            spi(0, Verb::SUBSCRIBE, &spi_subscribe), vec![ADVANCE_CLOCK, 4]],
        vec![open("M", ""), call(2, Call::Inquire(attributes(&[3, 15, 2016], &[]))),
            call(2, Call::Set(Some(attributes(&[9, 10], &[1, 0])))), put(2, PutFlags::ASYNC_RESPONSE),
            call(0, Call::Status(StatusCall::default()))],
        vec![open("P", ""), put(2, in_unit), open("R", ""), put(4, alone), close(2, CloseOptions::DELETE_PURGE)],
        vec![q(), vec![LOG_IN | SECOND, 1], with_tag(SECOND, q()), with_tag(SECOND, get(2, GetFlags::WAIT)),
            with_tag(SEND_AHEAD_OF_DISK, put(2, alone)), vec![HANG_UP], vec![ADVANCE_CLOCK, 4]],
        vec![action(SocketActionKind::START), on_second(request(0, Call::Connect(Connect::default()))),
            on_second(request(0, Call::Put1(object("S", ""), text(in_unit)))), action(SocketActionKind::END),
            send(Flow::Heartbeat)],
    ];
    for (sample, queue) in messages::mq_samples()
        .into_iter()
        .zip(["Q", "W"].iter().cycle())
    {
        let put = call(2, Call::Put(message(sample, alone)));
        scripts.push(vec![
            open(queue, "a IS NULL OR a > 0"),
            put,
            get(2, GetFlags::CONVERT),
        ]);
    }
    scripts.extend(commands());
    scripts
}

pub fn conversations() -> Vec<Vec<u8>> {
    let spelt_out = login(0).into_iter().map(|flow| tagged(SEND, flow));
    let mut seeds = vec![
        join(spelt_out.chain([open("Q", "")])),
        join(sender_channel()),
    ];
    for (script, memory) in scripts().into_iter().zip([0, 0x80].iter().cycle()) {
        seeds.push(join([vec![LOG_IN | memory, 0]].into_iter().chain(script)));
    }
    seeds
}

#[test]
fn a_refused_get_does_not_give_its_buffers_length_as_the_messages() {
    let refused = call(2, Call::Get(changed(|it: &mut Get| it.length = -1)));
    // The target checks that every reply can be parsed.
    let reached = super::TARGET.run(&join([vec![LOG_IN, 0], open("Q", ""), refused]));
    assert!(reached.contains("MQOPEN") && !reached.contains("MQGET"));
}

#[test]
fn every_call_before_the_login_gets_a_refusal_that_can_be_parsed() {
    for step in scripts().into_iter().flatten() {
        let greeting = tagged(SEND, login(1).swap_remove(0));
        let reached = super::TARGET.run(&join([greeting, step]));
        assert!(!reached.contains("MQINQ") && !reached.contains("MQOPEN"));
    }
}

#[test]
fn a_refused_recover_lists_no_branch() {
    let recover = XaCall {
        kind: SegmentType::XA_RECOVER,
        header: Default::default(),
        body: XaBody::Count(1),
    };
    let steps = [
        login(1).swap_remove(0),
        content(0, Control::WHOLE, &Flow::Xa(Direction::Request, recover)),
    ];
    let reached = super::TARGET.run(&join(steps.map(|step| tagged(SEND, step))));
    assert!(!reached.contains("XA_RECOVER"));
}
