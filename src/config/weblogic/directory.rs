//! The names that applications on the WebLogic adapter look up.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binding {
    Queue(String),
    /// With the topic's string.
    Topic(String),
    /// A remote queue that applications take for a topic.
    ImportedTopic(String),
    /// With its checked settings, by the names of their elements. Only the adapter acts on them.
    Factory(Vec<(&'static str, String)>),
}

#[derive(Clone, Debug, Default)]
pub struct Directory {
    /// With dots for slashes, since WebLogic takes either.
    pub(super) jndi: BTreeMap<String, Binding>,
    /// By the names in the descriptors, and by `jms-create-destination-identifier`.
    pub(super) resources: BTreeMap<String, Binding>,
}

pub(super) const XA_ENABLED: &str = "xa-connection-factory-enabled";

pub(super) fn dotted(name: &str) -> String {
    name.replace('/', ".").trim_matches('.').to_owned()
}

/// `Server@name` is one member of a distributed destination, and here stands for the whole.
fn whole<'a>(names: &'a BTreeMap<String, Binding>, name: &str) -> Option<&'a Binding> {
    names
        .get(name)
        .or_else(|| names.get(name.rsplit_once('@')?.1))
}

impl Directory {
    /// The JNDI names that descriptors define.
    pub fn names(&self) -> impl Iterator<Item = (&String, &Binding)> {
        self.jndi.iter()
    }

    pub fn look_up(&self, name: &str) -> Option<Binding> {
        let name = dotted(name);
        whole(&self.jndi, &name)
            .cloned()
            .or_else(|| match name.as_str() {
                "weblogic.jms.ConnectionFactory" => Some(Binding::Factory(Vec::new())),
                "weblogic.jms.XAConnectionFactory" => {
                    Some(Binding::Factory(vec![(XA_ENABLED, true.to_string())]))
                }
                _ => None,
            })
    }

    /// Whether other names begin with this one.
    pub fn is_context(&self, name: &str) -> bool {
        let start = dotted(name) + ".";
        let next = self.jndi.range(start.clone()..).next();
        start == "." || next.is_some_and(|(name, _)| name.starts_with(&start))
    }

    /// For `createQueue("Server/Module!Name")`. No two modules share a name, so that alone decides.
    pub fn resource(&self, name: &str) -> Option<Binding> {
        let in_module = || whole(&self.resources, name.split_once('!')?.1);
        self.resources.get(name).or_else(in_module).cloned()
    }
}
