//! The definitions while they are being built, with the templates that new objects copy.

use std::collections::BTreeMap;

use super::diagnostics::{Report, quoted, suggestion};
use super::live::Baseline;
use super::source::{Place, Placed};
use super::values;
use crate::broker::definitions::{
    ChannelDefinition, ChannelEnd, Definitions, MessageChannel, QueueDefinition, Remote,
};
use crate::broker::generic_names::matches_generic;
use crate::security::{Authentication, Check, Policy, Rules, UserSource};

/// A template only: nothing can be put to it.
pub(super) const QUEUE_TEMPLATE: &str = "SYSTEM.DEFAULT.LOCAL.QUEUE";
pub(super) const ALIAS_TEMPLATE: &str = "SYSTEM.DEFAULT.ALIAS.QUEUE";
pub(super) const REMOTE_TEMPLATE: &str = "SYSTEM.DEFAULT.REMOTE.QUEUE";
pub(super) const SENDER_TEMPLATE: &str = "SYSTEM.DEF.SENDER";
pub(super) const RECEIVER_TEMPLATE: &str = "SYSTEM.DEF.RECEIVER";
pub(super) const TOPIC_TEMPLATE: &str = "SYSTEM.DEFAULT.TOPIC";

/// What `CONNAUTH` names at first, and the template of its kind.
pub(super) const AUTHENTICATION_DEFAULT: &str = "SYSTEM.DEFAULT.AUTHINFO.IDPWOS";
/// The one that applies in IBM's developer image.
const AUTHENTICATION_OF_IMAGE: &str = "DEV.AUTHINFO";

#[derive(Clone)]
pub(super) struct AuthenticationInfo {
    /// Whether it checks passwords against the gateway's own users.
    pub is_local: bool,
    pub settings: Authentication,
}

pub(super) struct Catalog {
    pub definitions: Definitions,
    pub baseline: Baseline,
    /// Where `DEADQ` was last set. A script may name the queue before it defines it.
    pub dead_letter_place: Option<Place>,
    pub policy: Policy,
    pub authentications: BTreeMap<String, AuthenticationInfo>,
    /// `CONNAUTH`, if a script has set it.
    pub authentication_name: Option<Placed<Option<String>>>,
    pub has_dev_objects: bool,
    pub rules_enabled: bool,
    /// Where each channel was last defined or altered.
    pub channel_places: BTreeMap<String, Place>,
    /// Likewise for each local queue, alias and remote queue that a script defines.
    pub queue_places: BTreeMap<String, Place>,
}

impl Catalog {
    pub fn new(name: &str) -> Self {
        let mut definitions = Definitions::new(name);
        definitions
            .queues
            .entry(QUEUE_TEMPLATE.to_owned())
            .or_default();
        definitions
            .aliases
            .entry(ALIAS_TEMPLATE.to_owned())
            .or_default();
        definitions
            .aliases
            .entry(REMOTE_TEMPLATE.to_owned())
            .or_default()
            .remote = Some(Remote::default());
        definitions
            .topics
            .entry(TOPIC_TEMPLATE.to_owned())
            .or_default();
        for (name, end) in [
            (SENDER_TEMPLATE, ChannelEnd::Sender),
            (RECEIVER_TEMPLATE, ChannelEnd::Receiver),
        ] {
            definitions
                .message_channels
                .insert(name.to_owned(), MessageChannel::new(end));
        }
        Self {
            definitions,
            baseline: Baseline::default(),
            dead_letter_place: None,
            policy: Policy::default(),
            authentications: BTreeMap::from([(
                AUTHENTICATION_DEFAULT.to_owned(),
                AuthenticationInfo {
                    is_local: true,
                    settings: Authentication::default(),
                },
            )]),
            authentication_name: None,
            has_dev_objects: false,
            rules_enabled: true,
            channel_places: BTreeMap::new(),
            queue_places: BTreeMap::new(),
        }
    }

    /// Local queues, aliases and models share one name space.
    pub fn queue_name(&self, text: &str, noun: &str) -> Result<String, String> {
        let name = values::object_name(text)?;
        let Definitions {
            queues,
            aliases,
            models,
            ..
        } = &self.definitions;
        let is_remote = aliases.get(&name).map(|alias| alias.remote.is_some());
        let holders = [
            ("queue", queues.contains_key(&name)),
            ("alias", is_remote == Some(false)),
            ("remote queue", is_remote == Some(true)),
            ("model", models.contains_key(&name)),
        ];
        match holders.iter().find(|(kind, holds)| *holds && *kind != noun) {
            Some((kind, _)) => Err(format!(
                "the {kind} {} has this name already",
                quoted(&name)
            )),
            None => Ok(name),
        }
    }

    /// The named queue, copied from the template if it is new.
    pub fn queue(&mut self, name: &str) -> &mut QueueDefinition {
        let queues = &mut self.definitions.queues;
        let template = queues.get(QUEUE_TEMPLATE).cloned().unwrap_or_default();
        queues.entry(name.to_owned()).or_insert(template)
    }

    pub fn finish(mut self, report: &mut Report) -> (Definitions, Baseline, Policy) {
        self.baseline.keep(&self.definitions);
        self.definitions.queues.remove(QUEUE_TEMPLATE);
        self.definitions.aliases.remove(ALIAS_TEMPLATE);
        self.definitions.aliases.remove(REMOTE_TEMPLATE);
        self.definitions.topics.remove(TOPIC_TEMPLATE);
        self.definitions.message_channels.remove(SENDER_TEMPLATE);
        self.definitions.message_channels.remove(RECEIVER_TEMPLATE);
        let dead_letter_queue = &self.definitions.manager.dead_letter_queue;
        if let (Some(queue), Some(place)) = (dead_letter_queue, &self.dead_letter_place) {
            report.accept(place, defined("queue", queue, &self.definitions.queues));
        }
        super::report_paths::check(
            &self.definitions,
            &self.queue_places,
            &self.channel_places,
            report,
        );
        self.choose_authentication(report);
        self.warn_of_closed_channels(report);
        if !self.rules_enabled {
            self.policy.rules = Rules::default();
        }
        self.warn_of_unlimited_receivers(report);
        (self.definitions, self.baseline, self.policy)
    }

    /// The image's is another name for the default, so that a script may alter either.
    pub fn authentication_key<'a>(&self, name: &'a str) -> &'a str {
        if self.has_dev_objects && name == AUTHENTICATION_OF_IMAGE {
            AUTHENTICATION_DEFAULT
        } else {
            name
        }
    }

    fn choose_authentication(&mut self, report: &mut Report) {
        let chosen = match &self.authentication_name {
            None => self.authentications.get(AUTHENTICATION_DEFAULT),
            Some(Placed { value: None, .. }) => None,
            Some(Placed {
                value: Some(name),
                place,
            }) => {
                let found = defined(
                    "AUTHINFO",
                    self.authentication_key(name),
                    &self.authentications,
                );
                let found = report.accept(place, found).map(|found| found.value);
                if found.is_some_and(|found| !found.is_local) {
                    report.error(
                        place,
                        "this version checks passwords only with AUTHTYPE(IDPWOS)",
                    );
                } else if found.is_some_and(|found| found.settings.check == Check::Required)
                    && self.policy.passwords.is_empty()
                {
                    report.warn(
                        place,
                        "nobody can connect: a password is required, and no user has one",
                    );
                }
                found
            }
        };
        self.policy.authentication = chosen.map(|chosen| chosen.settings).unwrap_or_default();
    }

    fn warn_of_closed_channels(&self, report: &mut Report) {
        let for_clients = self
            .definitions
            .channels
            .iter()
            .map(|(name, channel)| (name, self.lack_of_inbound(channel)));
        let for_partners = self
            .definitions
            .message_channels
            .iter()
            .map(|(name, channel)| match channel.end {
                ChannelEnd::Sender => (name, self.lack_of_sender(channel)),
                ChannelEnd::Receiver => (name, self.lack_of_inbound(&channel.common)),
            });
        for (name, lack) in for_clients.chain(for_partners) {
            if let (Some(lack), Some(place)) = (lack, self.channel_places.get(name)) {
                report.warn(place, format!("nobody can use this channel: {lack}"));
            }
        }
    }

    fn lack_of_inbound(&self, channel: &ChannelDefinition) -> Option<&'static str> {
        let needs_certificate = channel.needs_certificate || channel.peer_name.is_some();
        Some(match (&channel.cipher_spec, &self.policy.tls) {
            (None, _) if channel.peer_name.is_some() => PEER_WITHOUT_CIPHER,
            (Some(_), None) => {
                "it has SSLCIPH, and the configuration has no [tls] with a certificate"
            }
            (Some(_), Some(tls)) if needs_certificate && !tls.verifies_clients() => {
                "SSLCAUTH(REQUIRED), the default, and SSLPEER need client_ca in [tls]"
            }
            _ => return None,
        })
    }

    fn lack_of_sender(&self, channel: &MessageChannel) -> Option<&'static str> {
        let queue = channel
            .queue
            .as_ref()
            .and_then(|name| self.definitions.queues.get(name));
        Some(match &channel.common.cipher_spec {
            _ if channel.addresses.is_empty() => "it has no usable CONNAME",
            _ if !queue.is_some_and(|queue| queue.is_transmission) => {
                "its XMITQ must name a local queue with USAGE(XMITQ)"
            }
            None if channel.common.peer_name.is_some() => PEER_WITHOUT_CIPHER,
            Some(_) if self.policy.connector.is_none() => {
                "a sender with SSLCIPH needs partner_ca in [tls]"
            }
            _ => return None,
        })
    }

    fn warn_of_unlimited_receivers(&self, report: &mut Report) {
        for (name, channel) in &self.definitions.message_channels {
            let is_mapped = self.policy.rules.mappings.iter().any(|rule| {
                rule.source != UserSource::Channel && matches_generic(&rule.profile, name)
            });
            if self.definitions.authority.is_enforced()
                && channel.end == ChannelEnd::Receiver
                && channel.common.user.is_none()
                && !is_mapped
                && let Some(place) = self.channel_places.get(name)
            {
                report.warn(
                    place,
                    "this receiver has no MCAUSER, so its partners have every right",
                );
            }
        }
    }
}

const PEER_WITHOUT_CIPHER: &str = "it has SSLPEER and no SSLCIPH";

/// Looks up an object that a setting refers to.
pub(super) fn defined<'a, T>(
    kind: &str,
    name: &str,
    objects: &'a BTreeMap<String, T>,
) -> Result<&'a T, String> {
    objects.get(name).ok_or_else(|| {
        let nearest = suggestion(name, objects.keys().map(String::as_str));
        format!("{kind} {} is not defined{nearest}", quoted(name))
    })
}
