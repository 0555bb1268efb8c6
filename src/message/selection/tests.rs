use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{DeadLetterHeader, Feedback, Header, Id, MessageType};

use super::*;
use crate::message::{Body, Envelope, MqView, Properties};

fn with_folders(folders: &[&str]) -> Chain {
    let folders = folders.iter().map(|text| Folder((*text).into())).collect();
    Chain {
        headers: vec![Rfh2 { folders }.to_header()],
        body_coding: Coding::utf8(Format::STRING),
        body: Bytes::from_static(b"body"),
    }
}

fn from_chain(chain: &Chain) -> Message {
    let (coding, data) = chain.join();
    Message {
        envelope: Envelope::default(),
        content: Content::Mq { coding, data },
    }
}

#[track_caller]
fn assert_selected(message: &Message, backout_count: u32, conditions: &[&str]) {
    for condition in conditions {
        let matches = |text: &str| message.matches(&Selector::parse(text).unwrap(), backout_count);
        assert!(matches(condition), "{condition}");
        assert!(!matches(&format!("NOT ({condition})")), "NOT {condition}");
    }
}

#[test]
fn a_message_without_properties_is_selected_by_its_descriptor() {
    let mut message = from_chain(&Chain {
        headers: Vec::new(),
        ..with_folders(&[])
    });
    let envelope = &mut message.envelope;
    (envelope.message_id, envelope.correlation_id) = (Id::new(&[0xAB]), Id::new(&[0xCD]));
    (envelope.kind, envelope.feedback) = (MessageType::REPORT, Feedback::COA);
    (envelope.priority, envelope.persistent) = (7, false);
    envelope.expires_at = Some(Timestamp(9000));
    envelope.reports = ReportOptions::COD_WITH_DATA | ReportOptions::PASS_MSG_ID;
    envelope.identity.user = Chars::new("app");
    envelope.origin = Timestamp(86_401_230).origin(Default::default(), Chars::new("till"));
    envelope.grouping.group_id = Id::new(&[0xEF]);
    envelope.grouping.sequence = 3;
    envelope.grouping.flags = MessageFlags::LAST_IN_GROUP;
    let zeros = "00".repeat(23);
    assert_selected(
        &message,
        2,
        &[
            &format!("JMSMessageID = 'ID:ab{zeros}' AND JMSCorrelationID = 'ID:cd{zeros}'"),
            &format!("JMSXGroupID = 'ID:ef{zeros}' AND JMSXGroupSeq = 3"),
            &format!("Root.MQMD.CorrelId = 0x\"CD{zeros}\" AND JMS_IBM_MQMD_Priority = 7"),
            "JMSDeliveryMode = 'NON_PERSISTENT' AND JMSPriority = 7",
            "JMSTimestamp = 86401230 AND JMSExpiration = 9000",
            "JMSRedelivered AND JMSXDeliveryCount = 3",
            "JMSXUserID = 'app' AND JMSXAppID = 'till'",
            "JMS_IBM_MsgType = 4 AND JMS_IBM_Feedback = 259 AND JMS_IBM_Format = 'MQSTR'",
            "JMS_IBM_Report_COD = 0x1800 AND JMS_IBM_Report_COA = 0",
            "JMS_IBM_Report_Pass_Msg_ID = 128 AND JMS_IBM_Last_Msg_In_Group",
            "JMS_IBM_PutDate = '19700102' AND JMS_IBM_PutTime = '00000123'",
            "JMS_IBM_PutApplType = 0 AND JMSType IS NULL AND region IS NULL",
        ],
    );
}

#[test]
fn what_a_message_does_not_say_is_null_or_the_jms_default() {
    let conditions = [
        "JMSCorrelationID IS NULL AND JMSXGroupID IS NULL AND JMSXGroupSeq IS NULL",
        "JMSExpiration = 0 AND JMSDeliveryMode = 'PERSISTENT'",
        "NOT JMSRedelivered AND JMSXDeliveryCount = 1",
    ];
    assert_selected(&from_chain(&with_folders(&[])), 0, &conditions);
}

#[test]
fn a_message_is_selected_alike_before_and_after_conversion_to_mq() {
    let content = JmsContent {
        correlation_id: Some("a text that is longer than 24 bytes".into()),
        jms_type: Some("order".into()),
        timestamp: Some(Timestamp(1234)),
        properties: vec![
            ("count".into(), Value::Short(5)),
            ("x-trace".into(), "t".into()),
            ("JMS_BEA_UnitOfOrder".into(), "u".into()),
            ("nothing".into(), Value::Null),
            (GROUP_ID.into(), "g".into()),
            (GROUP_SEQUENCE.into(), Value::Int(2)),
        ],
        ..JmsContent::new(Body::Map(Vec::new()))
    };
    let jms = Message::from_jms(Envelope::default(), content);
    let (descriptor, data) = jms.to_mq(MqView {
        now: Timestamp(0),
        queue: "Q",
        backout_count: 0,
        properties: Properties::All,
    });
    let conditions = [
        "JMSCorrelationID = 'a text that is longer than 24 bytes'",
        "JMSType = 'order' AND mcd.Type = 'order' AND mcd.Msd = 'jms_map'",
        "JMSTimestamp = 1234 AND JMSXGroupID = 'g' AND JMSXGroupSeq = 2",
        "count = 5 AND usr.count = 5 AND Count IS NULL AND nothing IS NULL",
        "BEA_UnitOfOrder = 'u' AND JMS_BEA_UnitOfOrder = 'u'",
        "x_x002D_trace = 't' AND JMS_IBM_Format = 'MQSTR'",
    ];
    assert_selected(
        &Message::from_mq(&descriptor, data, Timestamp(0)),
        0,
        &conditions,
    );
    assert_selected(&jms, 0, &conditions);
}

#[test]
fn fields_of_property_folders_are_found_by_path_even_in_a_dead_letter() {
    let mut chain = with_folders(&[
        "<jms><Uci dt='bin.hex'>0A0B</Uci></jms>",
        "<mqps><Top>prices/eur</Top></mqps>",
        "<usr><a.b>1</a.b><c><d>2</d></c></usr>",
        "<shop content='properties'><till><id dt='i4'>4</id></till></shop>",
        "<private><key>k</key></private>",
    ]);
    let conditions = [
        "jms.Uci = 0x\"0a0b\" AND jms.Uci <> 0x\"0a0c\" AND mqps.Top LIKE 'prices/%'",
        "a.b = '1' AND c.d = '2' AND shop.till.id = 4",
        "private.key IS NULL AND Top IS NULL AND c IS NULL",
    ];
    assert_selected(&from_chain(&chain), 0, &conditions);
    let dead_letter = Header::of(Format::DEAD_LETTER, &DeadLetterHeader::default());
    chain.headers.insert(0, dead_letter);
    assert_selected(&from_chain(&chain), 0, &conditions);
}

#[test]
fn a_malformed_part_hides_no_other_property() {
    let mut chain = with_folders(&[
        "<usr><region>unclosed</usr>",
        "<jms><Cid>#</Cid></jms>",
        "<usr><region>north</region></usr>",
    ]);
    let not_utf8 = |byte: &u8| if *byte == b'#' { 0xFF } else { *byte };
    chain.headers[0].bytes = chain.headers[0].bytes.iter().map(not_utf8).collect();
    let conditions = ["region = 'north' AND JMSCorrelationID IS NULL"];
    chain.body_coding.ccsid = Ccsid(65_000);
    assert_selected(&from_chain(&chain), 0, &conditions);
    chain.body_coding.format = Format::CICS;
    assert_selected(&from_chain(&chain), 0, &conditions);
}
