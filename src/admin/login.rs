//! Who makes a request: HTTP Basic logins, checked by the gate that MQ clients pass too.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use mqgate_codecs::Chars;
use mqgate_codecs::mq::{Identity, Reason};

use super::{Admin, Failure};
use crate::broker::{Access, HandleId, ObjectKind, Refusal, Rights, Role};
use crate::engine::Client;
use crate::message::Address;
use crate::security::{Denied, Login};

/// A request that has been admitted.
#[derive(Clone)]
pub(super) struct Caller {
    pub admin: Arc<Admin>,
    pub user: String,
}

pub(super) async fn admit(
    State(admin): State<Arc<Admin>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let header = request.headers().get(AUTHORIZATION);
    let login = header
        .map(|header| basic(header).ok_or_else(|| refusal("only a Basic login is accepted")))
        .transpose()?;
    let words = match login {
        Some(_) => "the login is refused; the gateway's log says why",
        None => "a login is required",
    };
    let address = *request
        .extensions()
        .get::<IpAddr>()
        .ok_or_else(|| refusal(words))?;
    let may_connect = |user: &str| {
        admin.engine.with(|broker| match broker.role_of(user) {
            Some(_) => Ok(()),
            None => broker.authorize_user(user, ObjectKind::Manager, "", Rights::CONNECT),
        })
    };
    let admission = admin.gate.admit_request(address, login, may_connect);
    let user = admission.await.map_err(|Denied| refusal(words))?;
    request.extensions_mut().insert(Caller { admin, user });
    Ok(next.run(request).await)
}

fn refusal(words: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, Reason::NOT_AUTHORIZED, words)
}

fn basic(header: &HeaderValue) -> Option<Login> {
    let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
    let bytes = BASE64_STANDARD.decode(encoded.trim()).ok()?;
    // Older clients send Latin-1.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect());
    let (user, password) = text.split_once(':')?;
    scheme.eq_ignore_ascii_case("Basic").then(|| Login {
        user: user.to_owned(),
        password: password.to_owned(),
    })
}

impl FromRequestParts<Arc<Admin>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Admin>) -> Result<Self, Failure> {
        let caller = parts.extensions.get::<Self>().cloned();
        caller.ok_or_else(|| refusal("a login is required"))
    }
}

impl Caller {
    pub fn open(&self, queue: &str, access: Access) -> Result<(Client, HandleId), Refusal> {
        let client = self.admin.commands.client(&self.user);
        let address = Address::local(queue);
        let handle =
            client.with(|broker, session| broker.open_as_user(session, &address, access))?;
        Ok((client, handle))
    }

    /// For what reaches across all queues.
    pub fn require(&self, role: Role) -> Result<(), Refusal> {
        (self.admin.engine).with(|broker| broker.authorize_role(&self.user, role))
    }

    /// A message's reports are put with the rights of this.
    pub fn identity(&self) -> Identity {
        Identity {
            user: Chars::new(&self.user),
            ..Identity::default()
        }
    }
}
