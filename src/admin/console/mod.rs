//! Serves the web console and the API's description. They hold no data, so they need no login.

use std::collections::BTreeMap;

use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use mqgate_codecs::ByteOrder;
use mqgate_codecs::ccsid::Ccsid;

use super::{api, no_such_route};

pub(super) const OPENAPI: &str = concat!(
    include_str!("../openapi/paths.yaml"),
    include_str!("../openapi/components.yaml")
);

macro_rules! files {
    ($($media_type:literal: $($name:literal)+;)+) => {
        &[$($(($name, $media_type, include_str!($name))),+),+]
    };
}

/// Name, media type and content.
const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css" "pages.css";
    "text/javascript; charset=utf-8":
        "api.js" "chart.js" "connections.js" "dead-letters.js" "diagram.js" "dom.js" "flow.js"
        "format.js" "links.js" "login.js" "main.js" "message.js" "overview.js" "queue.js"
        "members.js" "queues.js" "readings.js" "trace.js" "units.js" "widgets.js";
};

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(|| async { file("index.html") }))
        .route(
            "/console/{file}",
            get(|Path(name): Path<String>| async move { file(&name) }),
        )
        .route(
            api::OPENAPI,
            get(([(CONTENT_TYPE, "application/yaml")], OPENAPI)),
        )
}

fn file(wanted: &str) -> Response {
    match FILES.iter().find(|(name, ..)| *name == wanted) {
        Some(&(_, media_type, content)) => ([(CONTENT_TYPE, media_type)], content).into_response(),
        None if wanted == "ebcdic.json" => Json(ebcdic_pages()).into_response(),
        None => no_such_route().into_response(),
    }
}

/// The character of each byte, since browsers know no EBCDIC.
fn ebcdic_pages() -> BTreeMap<i32, String> {
    let bytes = Vec::from_iter(0..=u8::MAX);
    let page = |ccsid: Ccsid| Some((ccsid.0, ccsid.decode(&bytes, ByteOrder::Big).ok()?.into()));
    Ccsid::ebcdic().filter_map(page).collect()
}
