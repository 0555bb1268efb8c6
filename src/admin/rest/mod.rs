//! The calls of IBM's REST API that run an MQSC command, and that put and get a message.

mod commands;
mod headers;
mod messages;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router, middleware};
use mqgate_codecs::mq::{CompletionCode, Reason};
use serde::Deserialize;
use serde_json::json;

use super::{Admin, Failure, api, protect};

const MQSC: &str = "/ibmmq/rest/{version}/admin/action/qmgr/{manager}/mqsc";
const MESSAGE: &str = "/ibmmq/rest/{version}/messaging/qmgr/{manager}/queue/{queue}/message";
/// A page on another site cannot send a header of its own choice, so any value will do.
const CSRF_TOKEN: &str = "ibm-mq-rest-csrf-token";

pub(super) fn router(admin: &Arc<Admin>) -> Router<Arc<Admin>> {
    let routes = Router::new().route(MQSC, post(commands::run)).route(
        MESSAGE,
        post(messages::put)
            .delete(messages::take)
            .get(messages::browse),
    );
    protect(routes, admin).route_layer(middleware::map_response(in_ibms_form))
}

async fn in_ibms_form(mut response: Response) -> Response {
    let Some(api::Error { error, reason, .. }) = response.extensions_mut().remove() else {
        return response;
    };
    let error = json!({
        "type": "rest",
        "message": error,
        "completionCode": CompletionCode::FAILED.0,
        "reasonCode": reason,
    });
    let body = Json(json!({ "error": [error] }))
        .into_response()
        .into_body();
    Response::from_parts(response.into_parts().0, body)
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Version {
    V1,
    V2,
    V3,
}

/// What the path of a request names, once its queue manager and its token are checked.
#[derive(Deserialize)]
struct Resource {
    version: Version,
    manager: String,
    #[serde(default)]
    queue: String,
}

impl FromRequestParts<Arc<Admin>> for Resource {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, admin: &Arc<Admin>) -> Result<Self, Failure> {
        if parts.method != Method::GET && !parts.headers.contains_key(CSRF_TOKEN) {
            let words = format!("the request needs the header {CSRF_TOKEN}, with any value");
            return Err(Failure::new(
                StatusCode::FORBIDDEN,
                Reason::NOT_AUTHORIZED,
                words,
            ));
        }
        let Path::<Self>(resource) =
            Path::from_request_parts(parts, admin)
                .await
                .map_err(|cause| {
                    Failure::new(
                        StatusCode::NOT_FOUND,
                        Reason::FUNCTION_NOT_SUPPORTED,
                        cause.body_text(),
                    )
                })?;
        let own = admin.engine.with(|broker| broker.manager().name.clone());
        if resource.manager != own {
            let words = format!(
                "this is queue manager {own:?}, and not {:?}",
                resource.manager
            );
            return Err(Failure::new(
                StatusCode::NOT_FOUND,
                Reason::Q_MGR_NAME_ERROR,
                words,
            ));
        }
        Ok(resource)
    }
}
