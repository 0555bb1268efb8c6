//! MQSC scripts.

use super::*;

#[test]
fn every_mqsc_attribute_reaches_its_definition() {
    let checked = mqsc(
        "DEF QL(Q) DESCR('d') MAXDEPTH(1) MAXMSGL(2) DEFPRTY(3) DEFPSIST(YES) MSGDLVSQ(FIFO) +
           PUT(DISABLED) GET(DISABLED) NOSHARE DEFSOPT(EXCL) BOTHRESH(4) BOQNAME(B) PROPCTL(ALL)
         DEF CHL(C) CHLTYPE(SVRCONN) DESCR(e) MAXMSGL(5) HBINT(6) SHARECNV(7) TRPTYPE(TCP)
         ALTER QMGR DESCR(f) DEADQ(' ') MAXMSGL(32768) MAXUMSGS(8) MAXHANDS(9)",
    );
    let queue = json!({
        "kind": "queue", "name": "Q", "description": "d", "max_depth": 1, "max_message_length": 2,
        "default_priority": 3, "default_persistent": true, "sequence": "fifo", "shareable": false,
        "put_enabled": false, "get_enabled": false, "default_exclusive": true,
        "backout_threshold": 4, "backout_queue": "B", "trace": false, "property_control": "all",
        "rules": checked.named("queue", "DEV.QUEUE.1")["rules"],
    });
    let channel = json!({
        "kind": "channel", "name": "C", "description": "E", "max_message_length": 5,
        "heartbeat_seconds": 6, "shared_conversations": 7,
    });
    let manager = json!({
        "kind": "manager", "name": "QM1", "description": "F", "dev": true, "max_handles": 9,
        "data_dir": "mqgate-data", "dead_letter_queue": null, "max_message_length": 32768,
        "max_uncommitted": 8, "history_age_seconds": 1_209_600, "history_size": 67_108_864,
    });
    assert_eq!(checked.named("queue", "Q"), &queue);
    assert_eq!(checked.named("channel", "C"), &channel);
    assert_eq!(checked.named("manager", "QM1"), &manager);
    assert_eq!(checked.stderr, "");
}

#[test]
fn unnamed_attributes_come_from_like_the_object_itself_or_the_template() {
    let checked = mqsc(
        "ALTER QL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(10)
         DEF QL(NEW)
         DEF QL(KEPT) MAXDEPTH(20)
         DEF QL(KEPT) DEFPRTY(1)
         ALTER QL(KEPT) DEFPRTY(2)
         DEF QL(COPY) LIKE(KEPT)
         DEF QL(RESET) MAXDEPTH(30)
         DEF QL(RESET) REPLACE
         DELETE QL(KEPT)",
    );
    for (name, depth) in [("NEW", 10), ("KEPT", 20), ("COPY", 20), ("RESET", 10)] {
        assert_eq!(checked.named("queue", name)["max_depth"], depth, "{name}");
    }
}

#[test]
fn every_mqsc_mistake_is_reported_at_its_line() {
    assert_diagnostics(
        mqsc,
        "DEFINE QLOCAL(A) +
           MAXDEPHT(5) +                          <- error: did you mean MAXDEPTH?
           DEFPRTY(10)                            <- error: from 0 to 9
         DEFIEN QLOCAL(B)                         <- error: did you mean DEFINE?
         DEFINE QLOCL(B)                          <- error: did you mean QLOCAL?
         DEFINE QLOCAL('a-b')                     <- error: not a valid name
         DEFINE QLOCAL(C) DESCR('open)            <- error: never closed
         DEFINE QLOCAL(D) LIKE(NOTHING)           <- error: is not defined
         DEFINE QLOCAL(E) DESCR(two words)        <- error: takes one value
         ALTER QLOCAL(MISSING)                    <- error: is not defined
         ALTER QMGR DEADQ(dev.queue.9)            <- error: did you mean DEV.QUEUE
         DEFINE CHANNEL(C)                        <- error: needs a type
         DEFINE CHL(C) CHLTYPE(SVRCON)            <- error: did you mean SVRCONN?
         DEFINE QLOCAL(F) MAXDEPTH({{ .Depth }})  <- error: a placeholder
         DEF CHL(A23456789012345678901) CHLTYPE(SVRCONN) <- error: 1 to 20",
    );
}

#[test]
fn a_misspelling_is_found_in_what_is_skipped_too() {
    assert_diagnostics(
        mqsc,
        "DEFINE LISTENER(L) +     <- warning: only [listen]
           PROT(1414)             <- error: did you mean PORT?
         DEF CHL(C) CHLTYPE(SVR) +  <- warning: not supported
           CONAME(H)              <- error: did you mean CONNAME?",
    );
}

#[test]
fn security_that_cannot_be_enforced_is_refused() {
    assert_diagnostics(
        mqsc,
        "DEF CHL(A) CHLTYPE(SVRCONN) SSLCIPH(' ') MCAUSER('') SCYEXIT(' ')
         ALTER QMGR CHLAUTH(DISABLED) CONNAUTH(' ')
         DEF CHL(A) CHLTYPE(SVRCONN) RCVEXIT(' ', 'x')  <- error: cannot enforce RCVEXIT
         DEF CHL(A) CHLTYPE(SVRCONN) MAXINST(0)         <- error: cannot enforce MAXINST
         STOP CHANNEL(A)                                <- error: cannot enforce STOP CHANNEL
         ALTER QMGR SSLCRLNL(LIST)                      <- error: cannot enforce SSLCRLNL
         DEF TOPIC(T) TOPICSTR(T) WILDCARD(BLOCK)       <- error: cannot enforce WILDCARD
         SET POLICY(Q)                                  <- error: cannot enforce SET POLICY
         DEF CHL(A) CHLTYPE(SVRCONN) SSLCIPH(TLS_RSA_WITH_AES_128_CBC_SHA256) <- error: not offered
         DEF AUTHINFO(L) AUTHTYPE(IDPWLDAP)
         ALTER QMGR CONNAUTH(L)                         <- error: only with AUTHTYPE(IDPWOS)",
    );
}

#[test]
fn a_rule_or_record_that_would_not_do_what_it_says_is_a_mistake() {
    assert_diagnostics(
        mqsc,
        "SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(CHANNEL)
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)  <- error: exists already
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('::1') ACTION(REMOVE)   <- error: no such rule
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('db1') MCAUSER(A)       <- error: host names
         SET CHLAUTH(A) TYPE(ADDRESSMAP) ADDRESS('*') CLNTUSER(B)        <- error: does not go with
         SET CHLAUTH(A) TYPE(USERMAP) MCAUSER(A)                         <- error: needs CLNTUSER
         SET CHLAUTH(A) TYPE(USERMAP) CLNTUSER(A)                        <- error: needs MCAUSER
         SET CHLAUTH(A) TYPE(SSLPEERMAP) SSLPEER('app') MCAUSER(A)       <- error: distinguished name
         SET CHLAUTH(A) TYPE(BLOCKADDR) ADDRLIST('::1')                  <- error: every channel
         SET CHLAUTH(A) TYPE(BLOCKUSER)                                  <- error: needs USERLIST
         SET AUTHREC OBJTYPE(QMGR) AUTHADD(CONNECT)                      <- error: PRINCIPAL or GROUP
         SET AUTHREC OBJTYPE(QUEUE) GROUP(G) AUTHADD(PUT)                <- error: needs PROFILE
         SET AUTHREC OBJTYPE(QUEUE) GROUP(G) PROFILE('A**')              <- error: whole qualifier
         SET AUTHREC OBJTYPE(QMGR) GROUP(G) AUTHADD(INQ, CONECT)         <- error: mean CONNECT?
         DEF CHL(A) CHLTYPE(SVRCONN) SSLCIPH(ANY)                        <- warning: no [tls]
         ALTER QMGR CONNAUTH(X)                                          <- error: is not defined",
    );
}

#[test]
fn aliases_models_and_topics_get_their_attributes() {
    let text = "DEF QA(A) TARGQ(T) TARGTYPE(TOPIC) PUT(DISABLED)
        DEF QM(M) DEFTYPE(PERMDYN) MAXDEPTH(5)
        DEF QM(N) LIKE(M) DEFPRTY(2)
        DEF TOPIC(T) TOPICSTR('a/b') PUB(DISABLED) SUB(DISABLED) DURSUB(NO) DEFPRTY(3)
        ALTER TOPIC(T) SUB(ASPARENT) DEFPSIST(YES)";
    let checked = mqsc(text);
    for (kind, name, expected) in [
        (
            "alias",
            "A",
            json!({ "target": "T", "target_is_topic": true, "put_enabled": false }),
        ),
        (
            "model",
            "N",
            json!({ "permanent": true, "max_depth": 5, "default_priority": 2 }),
        ),
        (
            "model",
            "DEV.APP.MODEL.QUEUE",
            json!({ "permanent": false }),
        ),
        (
            "topic",
            "T",
            json!({ "string": "a/b", "default_priority": 3, "default_persistent": true }),
        ),
        (
            "topic",
            "T",
            json!({ "publish_enabled": false, "subscribe_enabled": null, "durable_allowed": false }),
        ),
        ("topic", "DEV.BASE.TOPIC", json!({ "string": "dev/" })),
    ] {
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(
                checked.named(kind, name).get(field),
                Some(value),
                "{name} {field}"
            );
        }
    }
}

#[test]
fn aliases_models_and_topics_are_checked() {
    assert_diagnostics(
        mqsc,
        "DEF QA(A) TARGET(LATER) TARGTYPE(TOPIC)
         DEF QM(M) DEFTYPE(PERMDYN) MAXDEPTH(5)
         DEF TOPIC(T) TOPICSTR('a/b') PUB(ASPARENT) DURSUB(NO)
         DEF QL(A)                        <- error: the alias \"A\" has this name
         DEF QA(M)                        <- error: the model \"M\" has this name
         DEF QM(DEV.QUEUE.1)              <- error: has this name
         DEF QM(N) DEFTYPE(SHAREDYN)      <- error: TEMPDYN, PERMDYN
         DEF TOPIC(U) TOPICSTR('a/b')     <- error: has this TOPICSTR
         DEF TOPIC(V)                     <- error: needs a TOPICSTR
         ALTER TOPIC(T) SUB(NO)           <- error: or ASPARENT",
    );
}

#[test]
fn a_report_with_no_way_home_is_a_warning() {
    assert_diagnostics(
        mqsc,
        "DEF QL(LINK) USAGE(XMITQ)
         DEF QL(QM3) USAGE(XMITQ)
         DEF QR(A) RNAME(A) RQMNAME(QM2) XMITQ(LINK)  <- warning: for \"QM2\" have no way home
         DEF QR(B) RNAME(B) RQMNAME(QM3)
         DEF QR(C) RNAME(C) RQMNAME(QM4) XMITQ(LINK)
         DEF QR(QM4) RQMNAME(QM4) XMITQ(LINK)
         DEF QR(D) RNAME(D) RQMNAME(QM5)              <- warning: leads nowhere
         DEF QR(ANSWERS) RNAME(REPLIES) RQMNAME(QM1)
         DEF CHL(IN) CHLTYPE(RCVR) MCAUSER('bob')     <- warning: \"bob\" lacks the right put, passid
         DEF QL(REPLIES)                              <- warning: \"ann\" lacks the right passid
         SET AUTHREC PROFILE(REPLIES) OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(PUT, GET)
         SET AUTHREC PROFILE(REPLIES) OBJTYPE(QUEUE) PRINCIPAL('bob') AUTHADD(PUT, GET, PASSID)",
    );
}

#[test]
fn what_has_no_effect_is_a_warning() {
    assert_diagnostics(
        mqsc,
        "DEF QL(A) USAGE(NORMAL) TRIGGER MONQ(HIGH)  <- warning: no effect here: TRIGGER, MONQ
         CLEAR QLOCAL(A)                             <- warning: would destroy
         DEF SUB(B) TOPICSTR(A)                      <- warning: not supported
         DEF CHL(C) CHLTYPE(RQSTR)                   <- warning: not supported
         DEF LISTENER(L) TRPTYPE(TCP) PORT(1414)   <- warning: only [listen]
         START LISTENER(L)
         DEF QL(D) NOTRIGGER MONQ(QMGR) INITQ(' ')
         REFRESH SECURITY(*) TYPE(CONNAUTH)",
    );
}

#[test]
fn a_message_channel_that_cannot_work_as_written_is_pointed_out() {
    assert_diagnostics(
        mqsc,
        "DEF QL(X) USAGE(XMITQ)
         DEF QL(NORMAL)
         DEF CHL(A) CHLTYPE(SDR) XMITQ(X) CONNAME('a.example(1415), ::1') BATCHSZ(9) SHORTTMR(0)
         START CHANNEL(A)
         START CHANNEL(Z)                                        <- warning: no sender or receiver
         DEF CHL(A) CHLTYPE(RCVR)                                <- error: another type
         DEF CHL(A) CHLTYPE(SVRCONN)                             <- error: another type
         DEF CHL(B) CHLTYPE(SDR) XMITQ(X)                        <- warning: no usable CONNAME
         DEF CHL(C) CHLTYPE(SDR) XMITQ(NORMAL) CONNAME(H)        <- warning: USAGE(XMITQ)
         DEF CHL(D) CHLTYPE(SDR) LIKE(A) SSLCIPH(ANY)            <- warning: partner_ca
         DEF CHL(E) CHLTYPE(SDR) LIKE(A) CONNAME('h:1414')       <- error: host(port)
         DEF CHL(F) CHLTYPE(SDR) LIKE(A) MRRTY(1)                <- error: not an attribute
         DEF CHL(G) CHLTYPE(RCVR) MCAUSER(U) PUTAUT(CTX)         <- error: cannot enforce
         DEF CHL(H) CHLTYPE(RCVR) MCAUSER(U) MSGEXIT(X)          <- error: cannot enforce
         SET CHLAUTH(H) TYPE(QMGRMAP) USERSRC(NOACCESS)          <- error: needs QMNAME",
    );
    assert_diagnostics(
        mqsc,
        "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL(U) AUTHADD(CONNECT)
         DEF CHL(A) CHLTYPE(RCVR)  <- warning: its partners have every right",
    );
}
