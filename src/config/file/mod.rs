//! The TOML file. It is read in two steps, since its queues and routes build on the MQSC scripts
//! that its settings name.

mod budgets;
mod cluster;
mod distribution;
mod local_ends;
mod loops;
mod peers;
mod routes;
mod rules;
mod secrets;
mod security;
mod table;
mod testing;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use toml::de::DeTable;

use self::table::{Entry, Table};
pub(super) use self::testing::Surroundings;
pub use self::testing::testing_from_json;
use super::catalog::Catalog;
use super::diagnostics::{Report, quoted};
use super::source::{Placed, Source};
use super::{Flags, Peer, Testing, values};
use crate::broker::definitions::Definitions;
use crate::store::postgres;

/// The settings that flags can override or add to.
#[derive(Default)]
pub(super) struct Settings {
    pub name: Option<String>,
    pub data_dir: Option<PathBuf>,
    pub dev: bool,
    /// Whether the variables and files of IBM's developer image count.
    pub is_like_image: bool,
    pub omits_dev_objects: bool,
    pub strict_rights: bool,
    pub allow_anonymous: bool,
    pub defined_queues_only: bool,
    pub allow_foreign_partners: bool,
    pub stop_timeout: Option<Duration>,
    pub scripts: Vec<Placed<PathBuf>>,
    pub descriptors: Vec<Placed<PathBuf>>,
    pub listen_mq: Option<Placed<SocketAddr>>,
    pub listen_openwire: Option<Placed<SocketAddr>>,
    pub listen_http: Option<Placed<SocketAddr>>,
}

/// As much as can be made out.
pub(super) fn parse<'a>(source: &'a Rc<Source>, report: &mut Report) -> DeTable<'a> {
    let (document, errors) = DeTable::parse_recoverable(&source.text);
    let mut lines = std::collections::HashSet::new();
    for error in &errors {
        let span = error.span().unwrap_or_default();
        if lines.insert(source.line_number(span.start)) {
            report.syntax_error(source, span, error.message());
        }
    }
    document.into_inner()
}

pub(super) struct File<'a>(Table<'a>);

impl<'a> File<'a> {
    pub fn new(source: &'a Rc<Source>, document: &'a DeTable<'a>) -> Self {
        Self(Table::new(source, document, source.place(0..0)))
    }

    pub fn settings(
        &mut self,
        directory: &Path,
        implies_dev: bool,
        report: &mut Report,
    ) -> Settings {
        let root = &mut self.0;
        let path = |text: &str| values::path(directory, text);
        let mut paths = |key| -> Vec<_> {
            let files = root.entry(key).into_iter().flat_map(Entry::elements);
            files.filter_map(|file| file.read(report, path)).collect()
        };
        let mut settings = Settings {
            scripts: paths("mqsc"),
            descriptors: paths("weblogic"),
            name: root
                .read("name", report, values::object_name)
                .map(|name| name.value),
            data_dir: root.read("data_dir", report, path).map(|path| path.value),
            dev: root.switch("dev", report) || (implies_dev && !root.has("dev")),
            stop_timeout: (root.read("stop_timeout", report, values::duration)).map(|it| it.value),
            allow_anonymous: root.switch("allow_anonymous", report),
            defined_queues_only: root.switch("defined_queues_only", report),
            allow_foreign_partners: root.switch("experimental_foreign_partners", report),
            ..Settings::default()
        };
        if implies_dev && !settings.dev {
            root.refuse("dev", report, "a scenario always runs in dev mode");
        }
        if settings.dev {
            settings.strict_rights = root.switch("strict_rights", report);
        } else {
            root.refuse(
                "strict_rights",
                report,
                "strict_rights goes only with dev = true",
            );
        }
        if let Some(mut listen) = root.entry("listen").and_then(|entry| entry.table(report)) {
            settings.listen_mq = listen.read("mq", report, values::listen_address);
            settings.listen_http = listen.read("http", report, values::listen_address);
            settings.listen_openwire = listen.read("openwire", report, values::listen_address);
            listen.finish(report);
        }
        settings
    }

    pub fn define_security(
        &mut self,
        directory: &Path,
        catalog: &mut Catalog,
        report: &mut Report,
    ) {
        let users = self.0.entry("users").and_then(|entry| entry.table(report));
        for entry in users.iter().flat_map(Table::entries) {
            security::define_user(&entry, directory, catalog, report);
        }
        let tls = self.0.entry("tls").and_then(|entry| entry.table(report));
        if let Some(table) = tls {
            security::read_tls(table, directory, &mut catalog.policy, report);
        }
    }

    pub fn define_history(&mut self, catalog: &mut Catalog, report: &mut Report) {
        let limits = &mut catalog.definitions.manager.history;
        if let Some(age) = self.0.read("history_age", report, values::duration) {
            limits.age = age.value;
        }
        let size = |text: &str| values::size(text, 0..=u32::MAX);
        if let Some(size) = self.0.read("history_size", report, size) {
            limits.bytes = size.value as usize;
        }
    }

    /// After the history, which the disk budget must have room for.
    pub fn define_budgets(&mut self, catalog: &mut Catalog, report: &mut Report) {
        let is_member = self.0.has("cluster");
        if let Some(table) = self.0.entry("budgets").and_then(|it| it.table(report)) {
            budgets::read(table, is_member, &mut catalog.definitions.manager, report);
        }
    }

    pub fn define_queues(&mut self, catalog: &mut Catalog, report: &mut Report) {
        let queues = self.0.entry("queues").and_then(|entry| entry.table(report));
        let mut error_queues = Vec::new();
        for entry in queues.iter().flat_map(Table::entries) {
            let error_queue = define_queue(entry.key, &entry, catalog, report);
            error_queues.extend(error_queue.map(|name| (entry.key, name)));
        }
        for (queue, name) in error_queues {
            rules::check_error_queue(queue, &name, &catalog.definitions, report);
        }
    }

    pub fn define_topics(&mut self, catalog: &mut Catalog, report: &mut Report) {
        let topics = self.0.entry("topics").and_then(|entry| entry.table(report));
        for entry in topics.iter().flat_map(Table::entries) {
            distribution::define_topic(&entry, catalog, report);
        }
    }

    pub fn testing(&mut self, dev: bool, around: Surroundings<'_>, report: &mut Report) -> Testing {
        if dev {
            return testing::read(&mut self.0, around, report);
        }
        for key in ["faults", "stubs"] {
            self.0
                .refuse(key, report, format!("{key} go only with dev = true"));
        }
        Testing::default()
    }

    pub fn cluster(
        &mut self,
        definitions: &Definitions,
        flags: &Flags,
        directory: &Path,
        report: &mut Report,
    ) -> Option<postgres::Settings> {
        let names = (&*definitions.manager.name, flags.member.as_deref());
        let table = self.0.entry("cluster")?.table(report)?;
        cluster::read(table, names, directory, report)
    }

    /// Reads the peers and routes, and reports every key that no step has used.
    pub fn finish(
        mut self,
        directory: &Path,
        definitions: &Definitions,
        report: &mut Report,
    ) -> Vec<Peer> {
        let peers = peers::read(&mut self.0, directory, report);
        let peers = routes::read(&mut self.0, peers, definitions, report);
        self.0.finish(report);
        peers
    }
}

/// Gives the error queue that it names.
fn define_queue(
    name: &str,
    entry: &Entry<'_>,
    catalog: &mut Catalog,
    report: &mut Report,
) -> Option<Placed<String>> {
    let checked = report.accept(&entry.key_place, catalog.queue_name(name, "queue"));
    let (Some(_), Some(mut table)) = (checked, entry.table(report)) else {
        return None;
    };
    let queue = catalog.queue(name);
    if let Some(depth) = table.read("max_depth", report, |text| {
        values::number(text, values::COUNT)
    }) {
        queue.depth_max = depth.value;
    }
    let size = |text: &str| values::size(text, values::MESSAGE_LENGTH);
    if let Some(length) = table.read("max_message_length", report, size) {
        queue.message_length_max = length.value;
    }
    queue.trace = table.switch("trace", report);
    let error_queue = rules::read(&mut table, &mut queue.rules, report);
    distribution::read_for_queue(&mut table, &mut queue.rules.distribution, report);

    // To TOML, `[queues.A.B]` is a table inside queue A, and leaves it unclear whether A is meant
    // to be a queue too. The queue is still defined, so that its routes raise no further errors.
    for inner in table.entries().filter(|inner| !table.knows(inner.key)) {
        let Some(nested) = inner.as_table() else {
            table.check_known(&inner, report);
            continue;
        };
        let name = format!("{name}.{}", inner.key);
        let mut deeper = nested.entries().map(|deeper| deeper.as_table().is_some());
        if deeper.next() != Some(true) || deeper.any(|is_table| !is_table) {
            let message = format!(
                "a name with dots needs quotes: write [queues.{}]",
                quoted(&name)
            );
            report.error(&inner.key_place, message);
        }
        define_queue(&name, &inner, catalog, report);
    }
    error_queue
}
