//! Settings, MQSC scripts and steps, as the parts of a scenario; WebLogic's descriptors; single values.

use super::*;
use crate::fuzz::{Target, reach, tagged};

pub const TARGET: Target = Target {
    name: "configuration",
    seeds,
    body,
    landmarks: &["scenario", "descriptor", "stub"],
};

const SCENARIO: u8 = 0;
const DESCRIPTOR: u8 = 1;
const STUB: u8 = 2;

fn body(input: &[u8]) {
    let Some((tag, Ok(text))) = input.split_first().map(|(tag, it)| (*tag, read_text(it))) else {
        return;
    };
    let outcome = match tag {
        SCENARIO => ScenarioFile::from_text("fuzz", &text)
            .and_then(crate::testkit::Scenario::check)
            .map(|_| reach("scenario")),
        DESCRIPTOR => descriptor(text),
        STUB => {
            if serde_json::from_str(&text).is_ok_and(|it| testing_from_json("stubs", it).is_ok()) {
                reach("stub");
            }
            Ok(())
        }
        _ => Ok(()),
    };
    if let Err(mistakes) = outcome {
        assert!(mistakes.0.iter().any(Diagnostic::is_error));
        for mistake in mistakes.0.iter().take(4) {
            assert!(!mistake.to_string().is_empty() && !mistake.one_line().is_empty());
        }
    }
}

fn descriptor(text: String) -> Result<(), Mistakes> {
    let (mut catalog, mut report) = (Catalog::new("QM1"), Report::default());
    let mut modules = weblogic::Modules::default();
    modules.apply(
        &Source::new("a-jms.xml".into(), text),
        &mut catalog,
        &mut report,
    );
    modules.finish(&mut catalog, &mut report);
    catalog.finish(&mut report);
    report.finish().map(|_| reach("descriptor"))
}

pub fn values(first: &str, second: &str) {
    _ = (values::duration(second), values::size(second, 0..=u32::MAX));
    _ = (values::listen_address(first), values::profile(first));
    _ = (first.parse::<endpoint::Url>(), without_password(first));
    _ = template::fill(first, |_| Some(second.to_owned()));
    if topics::filter(first).is_ok() && topics::filter(second).is_ok() {
        assert_eq!(
            topics::overlap(first, second),
            topics::overlap(second, first)
        );
    }
}

const MODULE: &str = "<weblogic-jms>
<queue name='Orders'><template>Careful</template><jndi-name>jms/Orders</jndi-name>
<unit-of-work-handling-policy>SingleMessageDelivery</unit-of-work-handling-policy>
<incomplete-work-expiration-time>90000</incomplete-work-expiration-time></queue>
<uniform-distributed-topic name='News'/><queue name='Errors'/>
<template name='Careful'><quota>Small</quota><destination-key>Urgent</destination-key>
<delivery-params-overrides><redelivery-delay>2000</redelivery-delay><priority>7</priority>
<time-to-deliver>5</time-to-deliver><time-to-live>9</time-to-live></delivery-params-overrides>
<delivery-failure-params><error-destination>Errors</error-destination><redelivery-limit>3</redelivery-limit>
<expiration-policy>Redirect</expiration-policy></delivery-failure-params></template>
<quota name='Small'><messages-maximum>12</messages-maximum></quota>
<destination-key name='Urgent'><property>JMSPriority</property><sort-order>Descending</sort-order></destination-key>
<connection-factory name='F'><jndi-name>jms/F</jndi-name><client-params><client-id>c</client-id></client-params>
<default-delivery-params><default-priority>4</default-priority></default-delivery-params></connection-factory>
</weblogic-jms>";

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = vec![
        tagged(DESCRIPTOR, MODULE),
        tagged(STUB, r#"{"queue": "Q", "reply": {"text": "pong"}}"#),
    ];
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap();
    for folder in ["fixtures/scenarios", "fixtures/peer-scenarios"] {
        let files = root.join(folder).read_dir().unwrap();
        seeds.extend(files.map(|file| tagged(SCENARIO, read(&file.unwrap().path()))));
    }
    for script in [
        "tests/configuration/dump.mqsc",
        "src/config/presets/rules.mqsc",
    ] {
        seeds.push(tagged(SCENARIO, read(Path::new(script))));
    }
    // The manual has an example of nearly every setting.
    for page in root.join("docs").read_dir().unwrap() {
        let page = std::fs::read_to_string(page.unwrap().path()).unwrap_or_default();
        for block in page.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap_or_default() {
                ("toml", text) => seeds.push(tagged(SCENARIO, format!("--- config\n{text}"))),
                (_, text) if text.contains("DEFINE ") || text.contains("SET ") => {
                    seeds.push(tagged(SCENARIO, text));
                }
                _ => {}
            }
        }
    }
    seeds
}
