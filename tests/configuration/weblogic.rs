//! WebLogic's module descriptors.

use super::*;

fn descriptor(text: impl AsRef<[u8]>) -> Checked {
    check(
        &[("a-jms.xml", text.as_ref())],
        &["--weblogic", "a-jms.xml"],
        &[],
    )
}

/// The lines keep their numbers.
fn module(body: impl AsRef<str>) -> Checked {
    descriptor(format!("<weblogic-jms>{}</weblogic-jms>", body.as_ref()))
}

fn assert_has(item: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&item[key], value, "{key} of {item}");
    }
}

#[test]
fn a_destination_has_weblogics_defaults_under_its_template_and_its_own_settings() {
    let checked = module(
        "<queue name='Plain'/>
        <queue name='Orders'><template>Careful</template><jndi-name>jms/Orders</jndi-name>
          <delivery-params-overrides>
            <redelivery-delay>-1</redelivery-delay><priority>7</priority><time-to-live/>
          </delivery-params-overrides>
          <delivery-failure-params><redelivery-limit>0</redelivery-limit></delivery-failure-params>
          <unit-of-work-handling-policy>SingleMessageDelivery</unit-of-work-handling-policy>
          <incomplete-work-expiration-time>90000</incomplete-work-expiration-time>
        </queue>
        <uniform-distributed-topic name='News'><template>Careful</template></uniform-distributed-topic>
        <queue name='Errors'><template>Careful</template></queue>
        <template name='Careful'><quota>Small</quota><destination-key>Urgent</destination-key>
          <delivery-params-overrides><redelivery-delay>2000</redelivery-delay></delivery-params-overrides>
          <delivery-failure-params><error-destination>Errors</error-destination>
            <redelivery-limit>3</redelivery-limit><expiration-policy>Redirect</expiration-policy>
          </delivery-failure-params>
        </template>
        <quota name='Small'><messages-maximum>12</messages-maximum><shared>false</shared></quota>
        <destination-key name='Urgent'><property>JMSPriority</property><sort-order>Descending</sort-order>
        </destination-key>",
    );
    assert_eq!(checked.stderr, "");
    let [plain, orders, errors] =
        ["Plain", "Orders", "Errors"].map(|name| checked.named("queue", name));
    assert_has(
        plain,
        json!({ "sequence": "fifo", "max_depth": 999_999_999 }),
    );
    assert_has(orders, json!({ "sequence": "priority", "max_depth": 12 }));
    assert_has(
        &orders["rules"],
        json!({
            "redelivery_delay": "2s", "redelivery_limit": 0, "priority": 7, "time_to_live": null,
            "error_queue": "Errors", "expiration_policy": "redirect",
            "unit_of_work": true, "incomplete_work_expiration": "1m 30s",
        }),
    );
    assert_has(
        &errors["rules"],
        json!({ "error_queue": null, "redelivery_limit": 3 }),
    );
    assert_eq!(
        checked.named("topic", "News")["rules"]["error_queue"],
        "Errors"
    );
    assert_eq!(checked.named("jndi", "jms.Orders")["queue"], "Orders");
    assert_eq!(checked.named("alias", "jms.Orders")["target"], "Orders");
}

#[test]
fn names_that_mq_cannot_hold_get_lasting_ones() {
    let long = "Q".repeat(49);
    let checked = module(format!(
        "<queue name='new-orders'><jndi-name>new-orders</jndi-name></queue>
        <queue name='{long}'/><queue name='Bücher'/>"
    ));
    assert_eq!(
        checked.named("jndi", "new-orders")["queue"],
        "new_x2Dorders"
    );
    assert!(
        checked
            .fields("queue", "name")
            .iter()
            .all(|name| name.len() <= 48)
    );
    checked.named("queue", "B_xC3_xBCcher");
    assert_eq!(checked.diagnostics("warning: ").len(), 3);
}

#[test]
fn scripts_and_the_file_add_to_a_module_and_lead_its_imports_to_a_gateway() {
    let xml = "<weblogic-jms><queue name='Local'><default-unit-of-order>true</default-unit-of-order></queue>
        <saf-imported-destinations name='Imports'>
          <saf-queue name='Sales'><remote-jndi-name>jms/Sales</remote-jndi-name></saf-queue>
          <jndi-prefix>far/</jndi-prefix><saf-remote-context>HeadOffice</saf-remote-context>
        </saf-imported-destinations></weblogic-jms>";
    let files: [(&str, &[u8]); 3] = [
        (
            "etc/a.toml",
            b"weblogic = ['a.xml']\nmqsc = ['a.mqsc']\n[queues.Local]\nredelivery_limit = 2",
        ),
        ("etc/a.xml", xml.as_bytes()),
        (
            "etc/a.mqsc",
            b"ALTER QLOCAL('Local') MAXDEPTH(9)\nDEFINE QLOCAL(CENTRAL) USAGE(XMITQ)\n\
              DEFINE QREMOTE('HeadOffice') RQMNAME(CENTRAL)",
        ),
    ];
    let checked = check(&files, &["--config", "etc/a.toml"], &[]);
    assert_eq!(checked.stderr, "");
    let local = checked.named("queue", "Local");
    assert_eq!(local["max_depth"], 9);
    assert_has(
        &local["rules"],
        json!({ "default_unit_of_order": true, "redelivery_limit": 2 }),
    );
    assert_has(
        checked.named("remote", "Sales"),
        json!({ "target": "jms.Sales", "manager": "CENTRAL" }),
    );
    assert_eq!(checked.named("jndi", "far.jms.Sales")["queue"], "Sales");
}

#[test]
fn every_mistake_is_shown_at_its_line() {
    assert_diagnostics(
        module,
        "<queue/>  <- error: needs a name attribute
        <queue name='A'><jndi-name>jms/A</jndi-name>
          <template>Nope</template>  <- error: template \"Nope\" is not defined
          <quota>Nope</quota>  <- error: quota \"Nope\" is not defined
          <delivery-params-overrides>
            <time-to-deliver>* 0,30 * * * * *</time-to-deliver>  <- error: schedules are not supported
            <priority>10</priority>  <- error: from -1 to 9
          </delivery-params-overrides>
          <delivery-failure-params>
            <error-destination>Eror</error-destination>  <- error: did you mean Error?
            <redelivery-limit>1</redelivery-limit>
            <redelivery-limit>2</redelivery-limit>  <- error: is given twice
          </delivery-failure-params>
        </queue>
        <topic name='A'/>  <- error: another destination is named \"A\"
        <queue name='Error'>
          <jndi-name>jms.A</jndi-name>  <- error: has the JNDI name \"jms.A\" already
          <unit-of-work-handling-policy>SingleMessageDelivery</unit-of-work-handling-policy>
        </queue>
        <queue name='B'><delivery-failure-params>
          <error-destination>Error</error-destination>  <- error: would hide the parts
        </delivery-failure-params></queue>
        <connection-factory name='F'><client-params>
          <reconnect-policy>often</reconnect-policy>  <- error: is not one of none, producer, all
        </client-params></connection-factory>
        <saf-imported-destinations name='S'/>  <- error: needs a <saf-remote-context>
        ",
    );
}

#[test]
fn what_has_no_effect_is_listed() {
    assert_diagnostics(
        module,
        "<queue name='A'><quota>Q</quota>
          <sub-deployment-name>x</sub-deployment-name>  <- warning: has no effect, here and in 1 more
          <destination-key>K</destination-key>  <- warning: this key has no effect
        </queue>
        <queue name='B'><sub-deployment-name>x</sub-deployment-name>
          <quota>Q</quota>  <- warning: a quota is not shared
        </queue>
        <quota name='Q'><messages-maximum>5</messages-maximum>
          <bytes-maximum>9</bytes-maximum>  <- warning: <bytes-maximum> has no effect
        </quota>
        <destination-key name='K'><property>region</property></destination-key>
        <connection-factory name='F'><client-params><client-id-policy>Restricted</client-id-policy>
          <acknowledge-policy>Previous</acknowledge-policy>  <- warning: <acknowledge-policy> has no effect
        </client-params></connection-factory>
        <distributed-queue name='D'><distributed-queue-member name='A'/>
          <distributed-queue-member name='B'/>  <- warning: only the first member
        </distributed-queue>
        <saf-imported-destinations name='S'><saf-remote-context>Far</saf-remote-context>
          <saf-queue name='R'><remote-jndi-name>r</remote-jndi-name></saf-queue>  <- warning: leads nowhere
        </saf-imported-destinations>
        <foreign-server name='X'>  <- warning: <foreign-server> has no effect
          <connection-url>x</connection-url></foreign-server>",
    );
}

#[test]
fn no_entity_is_resolved_and_no_file_is_too_much() {
    let entity = "<?xml version='1.0'?>\n<!DOCTYPE weblogic-jms [<!ENTITY e SYSTEM 'secret.txt'>]>\n\
        <weblogic-jms><queue name='A'><jndi-name>&e;</jndi-name></queue></weblogic-jms>";
    let files: [(&str, &[u8]); 2] = [("a.xml", entity.as_bytes()), ("secret.txt", b"hunter2")];
    let deep = "<a>".repeat(100_000) + &"</a>".repeat(100_000);
    for (checked, line, message) in [
        (
            check(&files, &["--weblogic", "a.xml"], &[]),
            2,
            "a DOCTYPE is never read",
        ),
        (module(deep), 1, "nested over 32 deep"),
        (module("\n<queue name='&e;'/>"), 2, "unknown entity"),
        (
            module("\n\n<password>hunter2</pasword>"),
            3,
            "expected 'password' tag",
        ),
        (
            descriptor("<weblogic-jms>\n<queue name='A'/>\n"),
            2,
            "never closed",
        ),
        (
            descriptor("\n<domain/>"),
            2,
            "the root of a JMS module is weblogic-jms",
        ),
    ] {
        let errors = checked.diagnostics("error: ");
        assert!(
            matches!(errors[..], [(at, text)] if at == line && text.contains(message)),
            "{errors:?}"
        );
        assert!(!checked.is_valid && !checked.stderr.contains("hunter2"));
    }
}

#[test]
fn a_descriptor_may_be_saved_in_any_usual_way() {
    let text = "<?xml version='1.0' encoding='UTF-16'?>\r\n<j:weblogic-jms xmlns:j='urn:any'>\r\n\
        <j:queue name='A'><j:jndi-name>\r\n jms/<!-- was: B --><![CDATA[é]]>\r\n</j:jndi-name></j:queue></j:weblogic-jms>";
    let wide = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    for checked in [descriptor(wide), descriptor(text)] {
        assert_eq!(checked.named("jndi", "jms.é")["queue"], "A");
    }
}

#[test]
fn published_descriptors_load() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples/weblogic");
    if !folder.is_dir() {
        return writeln!(io::stderr(), "left out: {} is absent", folder.display()).unwrap();
    }
    let load = |name| descriptor(fs::read(folder.join(name)).unwrap());

    let chips = load("chips-module-jms.xml");
    assert_eq!(chips.all("jndi").len(), 33);
    let queues = chips.all("queue");
    assert_eq!(
        queues
            .iter()
            .filter(|queue| queue["rules"]["error_queue"].is_string())
            .count(),
        16
    );
    assert_eq!(
        chips.named("jndi", "uk.gov.ch.chips.jms.EfilingImageQueue")["queue"],
        "EfilingImageQueue"
    );
    assert_has(
        &chips.named("queue", "EfilingImageQueue")["rules"],
        json!({
            "time_to_deliver": "1m", "redelivery_delay": "5m", "redelivery_limit": 1,
            "error_queue": "EfilingImageErrorQueue",
        }),
    );
    load("konveyor-weblogic-jms.xml").named("queue", "AppscopeQueue");
    let fragment = load("operator-override-jms.xml");
    assert_eq!(
        fragment.named("topic", "UniformReplicatedTestTopic")["rules"]["redelivery_limit"],
        20
    );
}

#[test]
fn a_script_that_replaces_a_destination_keeps_its_rules() {
    let rule = "<default-unit-of-order>true</default-unit-of-order>";
    let xml = format!(
        "<weblogic-jms><queue name='Q'>{rule}</queue><topic name='T'>{rule}</topic></weblogic-jms>"
    );
    let files: [(&str, &[u8]); 3] = [
        ("a.toml", b"weblogic = ['a.xml']\nmqsc = ['a.mqsc']"),
        ("a.xml", xml.as_bytes()),
        (
            "a.mqsc",
            b"DEFINE QLOCAL(Q) REPLACE\nDEFINE TOPIC(T) TOPICSTR(T) REPLACE",
        ),
    ];
    let checked = check(&files, &["--config", "a.toml"], &[]);
    for (kind, name) in [("queue", "Q"), ("topic", "T")] {
        let rules = &checked.named(kind, name)["rules"];
        assert_eq!(rules["default_unit_of_order"], true, "{kind}");
    }
}
