use std::time::Duration;

use fastrand::Rng;
use mqgate_codecs::mq::ReportOptions as Ask;

use super::conversion::random_message;
use super::*;

const REPORTER: Reporter = Reporter {
    manager: "QM1",
    now: Timestamp(NOON.0 + 1234),
};

fn report(mut original: Message, options: Ask, report: Report) -> Option<Message> {
    original.envelope.reports = options;
    original.report(report, REPORTER)
}

fn on_both_protocols(content: JmsContent) -> [Message; 2] {
    let envelope = Envelope {
        message_id: Id::new(b"original"),
        ..Envelope::default()
    };
    let jms = Message::from_jms(envelope, content);
    [through_mq(&jms, Properties::All), jms]
}

#[test]
fn each_report_has_none_a_hundred_bytes_or_all_of_the_data() {
    let kinds = [
        (
            Report::Arrival,
            259,
            [Ask::COA, Ask::COA_WITH_DATA, Ask::COA_WITH_FULL_DATA],
        ),
        (
            Report::Delivery,
            260,
            [Ask::COD, Ask::COD_WITH_DATA, Ask::COD_WITH_FULL_DATA],
        ),
        (
            Report::Expiration,
            258,
            [
                Ask::EXPIRATION,
                Ask::EXPIRATION_WITH_DATA,
                Ask::EXPIRATION_WITH_FULL_DATA,
            ],
        ),
        (
            Report::Exception(Reason::Q_FULL),
            2053,
            [
                Ask::EXCEPTION,
                Ask::EXCEPTION_WITH_DATA,
                Ask::EXCEPTION_WITH_FULL_DATA,
            ],
        ),
    ];
    let content = JmsContent {
        properties: vec![("a".into(), "b".into())],
        ..JmsContent::new(text_body(&"x".repeat(300)))
    };
    for original in on_both_protocols(content) {
        for (kind, feedback, levels) in kinds {
            for (options, length) in levels.into_iter().zip([0, 100, 300]) {
                let made = report(original.clone(), options, kind).unwrap();
                assert_eq!(made.envelope.feedback, Feedback(feedback));
                assert_eq!(made.to_mq(view(Properties::None)).1.len(), length);
                assert_eq!(made.to_jms().unwrap().property("a").is_some(), length > 0);
            }
            assert_eq!(report(original.clone(), Ask::all() - levels[2], kind), None);
        }
    }
}

#[test]
fn an_excerpt_does_not_split_a_character() {
    for original in on_both_protocols(JmsContent::new(text_body(&"€".repeat(50)))) {
        let coa = report(original, Ask::COA_WITH_DATA, Report::Arrival).unwrap();
        assert_eq!(coa.to_jms().unwrap().body, text_body(&"€".repeat(33)));
    }
}

#[test]
fn a_report_is_correlated_by_the_originals_message_id_unless_ids_are_passed() {
    let correlation = "longer than the twenty-four bytes of an id";
    let content = JmsContent {
        correlation_id: Some(correlation.into()),
        ..JmsContent::new(text_body("x"))
    };
    for original in on_both_protocols(content) {
        let id = original.envelope.message_id;
        let plain = report(original.clone(), Ask::COD_WITH_DATA, Report::Delivery).unwrap();
        assert_eq!(
            (plain.envelope.message_id, plain.envelope.correlation_id),
            (Id::NONE, id)
        );
        assert_eq!(
            plain.to_jms().unwrap().correlation_id,
            Some(id_to_text(&id))
        );

        let options = Ask::COD_WITH_DATA | Ask::PASS_MSG_ID | Ask::PASS_CORREL_ID;
        let passed = report(original, options, Report::Delivery).unwrap();
        assert_eq!(passed.envelope.message_id, id);
        assert_eq!(
            passed.to_jms().unwrap().correlation_id.as_deref(),
            Some(correlation)
        );
    }
}

#[test]
fn a_report_does_not_show_its_originals_foreign_id_as_its_own() {
    let content = JmsContent {
        message_id: Some("foreign".into()),
        ..JmsContent::new(text_body("x"))
    };
    for original in on_both_protocols(content) {
        let mut coa = report(original, Ask::COA_WITH_DATA, Report::Arrival).unwrap();
        coa.envelope.message_id = Id::new(b"own");
        assert_eq!(
            coa.to_jms().unwrap().message_id,
            Some(id_to_text(&Id::new(b"own")))
        );
    }
}

#[test]
fn a_report_is_never_dated_before_its_original() {
    let content = JmsContent {
        timestamp: Some(REPORTER.now),
        ..JmsContent::new(Body::Empty)
    };
    let coa = report(
        Message::from_jms(Envelope::default(), content),
        Ask::COA,
        Report::Arrival,
    );
    assert_eq!(coa.unwrap().to_jms().unwrap().timestamp, Some(REPORTER.now));
}

#[test]
fn a_report_keeps_priority_and_persistence_and_inherits_expiry_only_if_asked() {
    let mut original = mq_text(&[], "x");
    let deadline = NOON + Duration::from_secs(5);
    (original.envelope.priority, original.envelope.expires_at) = (7, Some(deadline));
    let asked = Ask::COA | Ask::EXPIRATION | Ask::DISCARD_MSG;
    let passing = asked | Ask::PASS_DISCARD_AND_EXPIRY;
    for (options, kind, expires_at, reports) in [
        (asked, Report::Arrival, None, Ask::empty()),
        (passing, Report::Arrival, Some(deadline), Ask::DISCARD_MSG),
        (
            passing,
            Report::Expiration,
            Some(REPORTER.now + Duration::from_secs(60)),
            Ask::DISCARD_MSG,
        ),
    ] {
        let made = report(original.clone(), options, kind).unwrap().envelope;
        assert_eq!((made.expires_at, made.reports), (expires_at, reports));
        assert_eq!(
            (
                made.priority,
                made.persistent,
                made.reply_to.manager.as_str()
            ),
            (7, true, "QM1")
        );
    }
}

#[test]
fn any_report_can_be_read_and_is_the_same_when_made_from_the_reduced_message() {
    let mut random = Rng::with_seed(3);
    for _ in 0..1000 {
        let mut jms = random_message(&mut random);
        jms.envelope.reports = random
            .choice([Ask::COD, Ask::COD_WITH_DATA, Ask::COD_WITH_FULL_DATA])
            .unwrap();
        jms.envelope.reports.set(Ask::PASS_CORREL_ID, random.bool());
        for original in [through_mq(&jms, Properties::All), jms] {
            let cod = original.report(Report::Delivery, REPORTER).unwrap();
            let reduced = original.reduced_for(Report::Delivery).unwrap();
            assert_eq!(reduced.report(Report::Delivery, REPORTER).unwrap(), cod);
            let content = through_mq(&cod, Properties::All).to_jms().unwrap();
            if let Body::Text(bytes) = &content.body {
                content.text(bytes).unwrap();
            }
        }
    }
}
