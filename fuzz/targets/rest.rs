//! The headers of IBM's REST API.

use axum::http::{HeaderMap, HeaderName, HeaderValue};

use super::{Version, headers};
use crate::fuzz::{NOW, reach};
use crate::message::{Body, Envelope, JmsContent};

/// One on each line.
pub fn headers(lines: &[u8]) {
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        (HeaderName::from_bytes(name).ok()).zip(HeaderValue::from_bytes(&value[1..]).ok())
    };
    let given = HeaderMap::from_iter(lines.split(|byte| *byte == b'\n').filter_map(header));
    for version in [Version::V1, Version::V3] {
        let (mut envelope, mut content) = (Envelope::default(), JmsContent::new(Body::Empty));
        if headers::read(&given, version, NOW, (&mut envelope, &mut content)).is_ok() {
            reach("REST");
            headers::write(&envelope, &content, version, NOW);
        }
    }
}
