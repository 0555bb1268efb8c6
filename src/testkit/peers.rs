//! Steps that go through a peer, as an application on RabbitMQ or MQTT would.

use std::collections::BTreeMap;
use std::time::Duration;

use mqgate_codecs::length_field;
use tokio::time::{Instant, sleep};

use super::embedded::Gateway;
use super::runner::Stop;
use super::steps::{Operand, Step, Verb};
use crate::bridges::{Parcel, State, Visitor, header};
use crate::config::Peer;
use crate::config::fields::Field;

const ROUTES_PATIENCE: Duration = Duration::from_secs(30);
const ROUTES_CHECK: Duration = Duration::from_millis(5);

/// Those that steps name.
pub(super) struct Peers(BTreeMap<String, Visitor>);

fn broken(peer: &str) -> impl Fn(String) -> Stop {
    move |cause| Stop::Broken(format!("peer {peer}: {cause}"))
}

impl Peers {
    pub async fn visit(peers: &[Peer], steps: &[Step]) -> Result<Self, Stop> {
        let mut visitors = BTreeMap::new();
        for peer in peers
            .iter()
            .filter(|peer| steps.iter().any(|step| step.who == peer.name()))
        {
            let mut visitor = Visitor::connect(peer).await.map_err(broken(peer.name()))?;
            for step in steps
                .iter()
                .filter(|step| step.who == peer.name() && step.verb == Verb::Get)
            {
                if let Operand::Text(address) = &step.target {
                    visitor.listen(address).await.map_err(broken(peer.name()))?;
                }
            }
            visitors.insert(peer.name().to_owned(), visitor);
        }
        Ok(Self(visitors))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// What a step publishes before the gateway has subscribed would be lost.
    pub async fn await_routes(&self, gateway: &Gateway) -> Result<(), Stop> {
        let limit = Instant::now() + ROUTES_PATIENCE;
        loop {
            let mut routes = gateway.run.running.routes.routes().into_iter();
            match routes.find(|route| self.has(&route.peer) && route.state == State::Connecting) {
                None => return Ok(()),
                Some(route) if Instant::now() > limit => {
                    let cause = route.last_error.unwrap_or_default();
                    return Err(broken(&route.peer)(format!(
                        "a route does not start: {cause}"
                    )));
                }
                Some(_) => sleep(ROUTES_CHECK).await,
            }
        }
    }

    fn visitor(&mut self, peer: &str) -> Result<&mut Visitor, Stop> {
        self.0
            .get_mut(peer)
            .ok_or_else(|| broken(peer)("it is not defined".to_owned()))
    }

    pub async fn put(&mut self, step: &Step, address: &str, fields: &[Field]) -> Result<(), Stop> {
        let mut parcel = Parcel::default();
        for field in fields.iter().cloned() {
            match field {
                Field::Text(text) => {
                    parcel.content_type = Some("text/plain; charset=utf-8".to_owned());
                    (parcel.is_text, parcel.body) = (true, text.into());
                }
                Field::Bytes(bytes) => parcel.body = bytes,
                Field::MessageId(id) => parcel.add_text(header::MESSAGE_ID, Some(&id)),
                Field::CorrelationId(id) => parcel.correlation_id = Some(id),
                Field::ReplyTo(address) => parcel.reply_to = Some(address),
                Field::Expiry(lifetime) => parcel.lifetime = lifetime,
                Field::Property(name, value) => parcel.add(&name, Some(value)),
                _ => {}
            }
        }
        let refusal = self
            .visitor(&step.who)?
            .send(address, parcel)
            .await
            .map_err(broken(&step.who))?;
        refusal.map_or(Ok(()), |cause| Err((step.span.clone(), cause).into()))
    }

    pub async fn get(
        &mut self,
        peer: &str,
        address: &str,
        wait: Duration,
    ) -> Result<Option<Vec<Field>>, Stop> {
        let parcel = self
            .visitor(peer)?
            .receive(address, wait)
            .await
            .map_err(broken(peer))?;
        Ok(parcel.map(fields_of))
    }
}

fn fields_of(parcel: Parcel) -> Vec<Field> {
    let text = str::from_utf8(&parcel.body)
        .ok()
        .map(|text| Field::Text(text.to_owned()));
    let known = [
        Field::Bytes(parcel.body.clone()),
        Field::Length(length_field(parcel.body.len())),
        Field::MessageId(
            parcel
                .text(header::MESSAGE_ID)
                .unwrap_or_default()
                .to_owned(),
        ),
        Field::CorrelationId(parcel.correlation_id.unwrap_or_default()),
        Field::ReplyTo(parcel.reply_to.unwrap_or_default()),
        Field::Expiry(parcel.lifetime),
    ];
    let headers = parcel
        .headers
        .into_iter()
        .map(|(name, value)| Field::Property(name, value));
    text.into_iter().chain(known).chain(headers).collect()
}
