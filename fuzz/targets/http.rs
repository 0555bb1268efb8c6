//! The HTTP API and IBM's REST API. A piece is a request whose head has plain line feeds and no length.

use std::sync::Arc;

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;

use super::{Admin, Holds, api, router};
use crate::engine::Engine;
use crate::fuzz::connections::{self, ADDRESS, CONFIG, Client, Listener, SECOND, SEND};
use crate::fuzz::{Target, find, join, reach, tagged};
use crate::security::Gate;

const LANDMARKS: [&str; 10] = [
    api::PUT,
    api::GET,
    api::BROWSE,
    api::INSPECT,
    api::TRACE,
    api::MQSC,
    api::REPLAY,
    "/metrics",
    "/ibmmq/rest/v3/messaging",
    "/ibmmq/rest/v2/admin",
];

pub const TARGET: Target = Target {
    name: "http",
    seeds,
    body: |input| connections::play::<HttpClient>(input, listen),
    landmarks: &LANDMARKS,
};

fn listen(engine: &Engine, gate: Gate) -> Listener {
    let admin = Arc::new(Admin {
        engine: engine.clone(),
        commands: Arc::new(connections::commands(engine)),
        gate,
        testkit: None,
        holds: Holds::default(),
        is_on_loopback: true,
    });
    let service = TowerToHyperService::new(router(&admin).layer(axum::Extension(ADDRESS)));
    let accept = move |pipe| {
        let serving = http1::Builder::new().serve_connection(TokioIo::new(pipe), service.clone());
        serving.map(drop).boxed_local()
    };
    Listener {
        accept: Box::new(accept),
        background: None,
    }
}

#[derive(Default)]
struct HttpClient {
    /// The landmark of the latest request.
    asked: Option<&'static str>,
}

impl Client for HttpClient {
    fn login(_: u8) -> Vec<Vec<u8>> {
        Vec::new()
    }

    fn frame(&mut self, content: &[u8]) -> Vec<u8> {
        let (head, body) = content.split_at(find(content, b"\n\n").unwrap_or(content.len()));
        let body = body.get(2..).unwrap_or_default();
        self.asked = (LANDMARKS.into_iter()).find(|path| find(head, path.as_bytes()).is_some());
        let length = format!("content-length: {}\r\n\r\n", body.len());
        let lines = head.split(|byte| *byte == b'\n').chain([length.as_bytes()]);
        [&Vec::from_iter(lines).join(&b"\r\n"[..]), body].concat()
    }

    /// hyper writes the answers, so only their status is of interest.
    fn hear(&mut self, output: &mut BytesMut) {
        if let Some(landmark) = self.asked.filter(|_| output.starts_with(b"HTTP/1.1 2")) {
            reach(landmark);
        }
        output.advance(output.len());
    }
}

fn request(method: &str, path: &str, headers: &str, body: &str) -> Vec<u8> {
    let usual = "host: localhost\ncontent-type: application/json; charset=utf-8";
    let text = format!("{method} {path} HTTP/1.1\n{usual}{headers}\n\n{body}");
    tagged(SEND, text)
}

fn seeds() -> Vec<Vec<u8>> {
    const TOKEN: &str = "\nibm-mq-rest-csrf-token: x";
    const ID: &str = "ID:414d5120514d31202020202020202020068ab389e72c0001";
    let call = |path: &str, body: &str| request("POST", path, "", body);
    let put = request(
        "POST",
        api::PUT,
        "\nauthorization: Basic YXBwOnNlY3JldA==\norigin: http://localhost\ntracestate: a=b\
            \ntraceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        r#"{"queue":"Q","text":"é","properties":[{"name":"a","type":"int","value":"1"}],"priority":4,
            "correlation_id":"c","reply_to":"D","reports":["coa","cod"],"expiry_ms":5000}"#,
    );
    let manager = &CONFIG.definitions.manager.name;
    let message = |method: &str, version: &str, query: &str, headers: &str| {
        let path = format!("/ibmmq/rest/{version}/messaging/qmgr/{manager}/queue/Q/message{query}");
        request(method, &path, &format!("{TOKEN}{headers}"), "text")
    };
    let command = |body: &str| {
        let path = format!("/ibmmq/rest/v2/admin/action/qmgr/{manager}/mqsc");
        request("POST", &path, TOKEN, body)
    };
    let waiting = call(api::GET, r#"{"queue":"Q","wait_ms":100,"hold":true}"#);
    #[rustfmt::skip]
    let scripts = [
        vec![put.clone(), call(api::BROWSE, r#"{"queue":"Q","count":1}"#), call(api::INSPECT, r#"{"queue":"Q"}"#),
            call(api::BROWSE, r#"{"queue":"Q","cursor":"AAAAAAAAAAAAAAAA"}"#),
            call(api::GET, r#"{"queue":"Q","correlation_id":"c"}"#), call(api::TRACE, r#"{"id":"c"}"#)],
        vec![tagged(SECOND, &waiting[1..]), call(api::PUT, r#"{"queue":"A","bytes":"AAE=","persistent":false}"#),
            call(api::SETTLE, r#"{"hold_id":"0","outcome":"consumed"}"#), request("GET", api::STATUS, "", ""),
            request("GET", "/metrics", "", ""), request("GET", api::UNCONFIRMED, "", "")],
        vec![call(api::MQSC, r#"{"script":"DEFINE QLOCAL(N) MAXDEPTH(1)\nDISPLAY Q(*) WHERE(CURDEPTH GT 0)"}"#),
            put, call(api::MQSC, r#"{"script":"CLEAR QLOCAL(Q)\nDELETE QLOCAL(N)"}"#),
            call(api::DEAD_LETTERS, "{}"), call(api::REPLAY, r#"{"all":true}"#)],
        vec![message("POST", "v3", "", "\nibm-mq-usr:a;1;integer,b;\"x,y\";string\nibm-mq-md-replyto:D@QM\
                \nibm-mq-md-expiry:5000\nibm-mq-md-correlationid:c"),
            message("POST", "v1", "", "\nibm-mq-md-priority:4\nibm-mq-md-persistence:persistent"),
            message("GET", "v1", "", ""), message("DELETE", "v3", "?correlationId=c&wait=1", ""),
            message("DELETE", "v3", &format!("?messageId={ID}"), "")],
        vec![command(r#"{"type":"runCommand","parameters":{"command":"DISPLAY QMGR"}}"#),
            command(r#"{"type":"runCommandJSON","command":"define","qualifier":"qlocal","name":"N",
                "parameters":{"replace":"yes","maxdepth":5,"descr":"a'b"},"responseParameters":["all"]}"#)],
    ];
    scripts.map(join).into()
}
