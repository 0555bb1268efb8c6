//! Any one definition, for code that treats all types alike.

use serde::{Deserialize, Serialize};

use super::definitions::{
    AliasDefinition, ChannelDefinition, Definitions, ManagerDefinition, ModelDefinition,
    QueueDefinition, Remote, TopicDefinition,
};

/// The objects that share a name space. It is stored by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Family {
    Manager,
    Queue,
    Topic,
    Channel,
}

impl Family {
    /// From an object type of MQSC.
    pub fn of_kind(kind: &str) -> Option<Self> {
        match kind {
            "QMGR" => Some(Self::Manager),
            "QLOCAL" | "QALIAS" | "QREMOTE" | "QMODEL" => Some(Self::Queue),
            "TOPIC" => Some(Self::Topic),
            "CHANNEL" => Some(Self::Channel),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Manager(ManagerDefinition),
    Queue(QueueDefinition),
    Alias(AliasDefinition),
    Model(ModelDefinition),
    Topic(TopicDefinition),
    /// A server-connection channel.
    Channel(ChannelDefinition),
}

impl Object {
    pub fn family(&self) -> Family {
        match self {
            Self::Manager(_) => Family::Manager,
            Self::Queue(_) | Self::Alias(_) | Self::Model(_) => Family::Queue,
            Self::Topic(_) => Family::Topic,
            Self::Channel(_) => Family::Channel,
        }
    }

    /// Its object type in MQSC.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Manager(_) => "QMGR",
            Self::Queue(_) => "QLOCAL",
            Self::Alias(alias) if alias.remote.is_some() => "QREMOTE",
            Self::Alias(_) => "QALIAS",
            Self::Model(_) => "QMODEL",
            Self::Topic(_) => "TOPIC",
            Self::Channel(_) => "CHANNEL",
        }
    }

    /// One of the same type, with default attributes.
    pub fn blank(&self) -> Self {
        match self {
            Self::Manager(manager) => Self::Manager(Definitions::new(&manager.name).manager),
            Self::Queue(_) => Self::Queue(Default::default()),
            Self::Alias(alias) => Self::Alias(AliasDefinition {
                remote: alias.remote.as_ref().map(|_| Remote::default()),
                ..Default::default()
            }),
            Self::Model(_) => Self::Model(Default::default()),
            Self::Topic(_) => Self::Topic(Default::default()),
            Self::Channel(_) => Self::Channel(Default::default()),
        }
    }
}

impl Definitions {
    pub fn object(&self, family: Family, name: &str) -> Option<Object> {
        match family {
            Family::Manager => Some(Object::Manager(self.manager.clone())),
            Family::Topic => self.topics.get(name).cloned().map(Object::Topic),
            Family::Channel => self.channels.get(name).cloned().map(Object::Channel),
            Family::Queue => (self.queues.get(name).cloned().map(Object::Queue))
                .or_else(|| self.aliases.get(name).cloned().map(Object::Alias))
                .or_else(|| self.models.get(name).cloned().map(Object::Model)),
        }
    }

    pub fn insert(&mut self, name: &str, object: Object) {
        let name = name.to_owned();
        match object {
            Object::Manager(manager) => self.manager = manager,
            Object::Queue(queue) => _ = self.queues.insert(name, queue),
            Object::Alias(alias) => _ = self.aliases.insert(name, alias),
            Object::Model(model) => _ = self.models.insert(name, model),
            Object::Topic(topic) => _ = self.topics.insert(name, topic),
            Object::Channel(channel) => _ = self.channels.insert(name, channel),
        }
    }
}
