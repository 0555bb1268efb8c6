//! What is made of a conversation. IBM's client is recorded and replayed in `tests/clients`.

use mqgate_codecs::mq::{
    Call, Chain, Coding, Control, Credentials, Direction, Feedback, Flow, Format, Get, Header,
    HeaderStart, Id, InitialData, MessageType, Name, Put, PutFlags, Secret,
};

use super::notes::Notes;
use super::{CLIENT, SERVER, Watch, scenario};
use crate::config::fields::{self, Field};
use crate::config::{Flags, ScenarioFile};
use crate::decode::tests::rig::{call, open, put, segments_at};
use crate::message::{MqView, Properties, Timestamp};

const REQUESTS: i32 = 2;
const REPLIES: i32 = 4;

#[derive(Default)]
struct Rig {
    watch: Watch,
    notes: Notes,
}

impl Rig {
    fn new() -> Self {
        let mut rig = Self::default();
        let terms = InitialData {
            fap_level: 12,
            manager: Name::new("QM9"),
            ..InitialData::default()
        };
        rig.flow(SERVER, &Flow::InitialData(terms));
        rig.call(REQUESTS, open("REQUESTS"), open("REQUESTS"));
        rig.call(REPLIES, open("MODEL"), open("AMQ.1234"));
        rig
    }

    fn flow(&mut self, side: usize, flow: &Flow) {
        let bytes = segments_at(12, flow, Control::WHOLE);
        self.watch.see(side, &bytes, &mut self.notes).unwrap();
    }

    fn call(&mut self, handle: i32, request: Call, reply: Call) {
        let request = call(Direction::Request, handle, request);
        self.watch.see(CLIENT, &request, &mut self.notes).unwrap();
        let reply = call(Direction::Reply, handle, reply);
        self.watch.see(SERVER, &reply, &mut self.notes).unwrap();
    }

    fn ask(&mut self, id: &str, mut request: Put) {
        request.descriptor.reply_queue = Name::new("AMQ.1234");
        let mut reply = Put::default();
        reply.descriptor.message_id = Id::new(id.as_bytes());
        self.call(REQUESTS, Call::Put(request), Call::Put(reply));
    }

    fn get(
        &mut self,
        id: &str,
        Put {
            mut descriptor,
            length,
            data,
            ..
        }: Put,
    ) {
        descriptor.correlation_id = Id::new(id.as_bytes());
        let reply = Get {
            descriptor,
            length,
            data,
            ..Get::default()
        };
        self.call(REPLIES, Call::Get(Get::default()), Call::Get(reply));
    }

    /// The text, which must load.
    fn finish(self) -> String {
        let text = scenario(self.notes).unwrap().text;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        let loaded = ScenarioFile::read(file.path()).and_then(|it| it.config(&Flags::default()));
        loaded.unwrap_or_else(|mistakes| panic!("{mistakes}"));
        text
    }
}

fn stub_lines(text: &str) -> Vec<&str> {
    let is_telling = |line: &&str| line.starts_with("text = ") || line.starts_with("times");
    text.lines().filter(is_telling).collect()
}

#[test]
fn replies_are_paired_by_id_once_and_equal_requests_keep_their_order() {
    let mut rig = Rig::new();
    for (id, text) in [
        ("first-id", "next"),
        ("second-id", "next"),
        ("third-id", "other"),
    ] {
        rig.ask(id, put(text));
    }
    for (id, text) in [
        ("third-id", "3"),
        ("second-id", "2"),
        ("second-id", "2"),
        ("first-id", "1"),
    ] {
        rig.get(id, put(text));
    }
    let text = rig.finish();
    assert_eq!(
        stub_lines(&text)
            .join(", ")
            .replace("text = ", "")
            .replace('"', ""),
        "next, times = 1, 1, next, 2, other, 3"
    );
    assert!(text.contains("DEFINE QMODEL('MODEL')") && text.contains("name = \"QM9\""));
    assert!(
        !text.contains("AMQ.") && !text.contains("first-id"),
        "{text}"
    );
}

#[test]
fn what_was_rolled_back_is_left_out_and_a_cod_makes_a_silent_stub() {
    let mut rig = Rig::new();
    for (text, end) in [("undone", Call::Backout), ("kept", Call::Commit)] {
        let mut request = put(text);
        request.options.flags = PutFlags::SYNCPOINT;
        rig.ask(text, request);
        rig.call(0, end.clone(), end);
    }
    let mut report = put("");
    (report.descriptor.message_type, report.descriptor.feedback) =
        (MessageType::REPORT, Feedback::COD);
    rig.get("kept", report);
    let text = rig.finish();
    assert_eq!(stub_lines(&text), ["text = \"kept\""]);
    assert!(!text.contains("undone"), "{text}");
}

#[test]
fn a_password_is_written_from_no_login_body_header_or_command() {
    let mut rig = Rig::new();
    let login = Credentials {
        authentication_type: 1,
        user: "app".into(),
        password: Secret("swordfish".into()),
    };
    rig.flow(CLIENT, &Flow::Credentials(login));
    rig.ask("1", put("I am app, and swordfish is my word"));
    let mut command = put("PCFWORD");
    command.descriptor.coding.format = Format::ADMIN;
    rig.ask("2", command);
    let start = HeaderStart {
        length: 84,
        ..HeaderStart::default()
    };
    let mut header = Header::of(Format::IMS, &start);
    header.bytes = [&header.bytes[..], &[b' '; 24], b"IMSWORD ", &[0; 20]]
        .concat()
        .into();
    let mut ims = put("");
    let chain = Chain {
        headers: vec![header],
        body_coding: Coding::default(),
        body: "x".into(),
    };
    (ims.descriptor.coding, ims.data) = chain.join();
    ims.length = 85;
    rig.ask("3", ims);
    let text = rig.finish();
    assert!(
        text.contains("and ********* is") && text.contains(&hex::encode("********")),
        "{text}"
    );
    for secret in ["swordfish", "PCFWORD", "IMSWORD"] {
        assert!(
            !text.contains(secret) && !text.to_lowercase().contains(&hex::encode(secret)),
            "{text}"
        );
    }
}

#[test]
fn a_password_is_masked_in_any_character_set_and_in_a_property() {
    let (mut rig, password) = (Rig::new(), "sword&fish");
    let login = Credentials {
        authentication_type: 1,
        user: "app".into(),
        password: Secret(password.into()),
    };
    rig.flow(CLIENT, &Flow::Credentials(login));
    for ccsid in ["500", "1200"] {
        let given = [
            ("text", password),
            ("ccsid", ccsid),
            ("property.word", password),
        ];
        let given = given.map(|(key, text)| Field::parse(key, text, None).unwrap());
        let (descriptor, data) = fields::build(&given, Timestamp(0)).unwrap().to_mq(MqView {
            now: Timestamp(0),
            queue: "",
            backout_count: 0,
            properties: Properties::All,
        });
        let request = Put {
            descriptor,
            length: data.len() as i32,
            data,
            ..Put::default()
        };
        rig.ask(ccsid, request);
    }
    let text = rig.finish();
    assert_eq!(text.matches("text=\"**********\"").count(), 2, "{text}");
    assert!(!text.contains("sword&") && !text.contains("fish"), "{text}");
}

#[test]
fn tls_is_not_mistaken_for_mq() {
    let seen = Watch::default().see(CLIENT, b"\x16\x03\x01", &mut Notes::default());
    assert_eq!(seen, Err("it uses TLS".to_owned()));
}
