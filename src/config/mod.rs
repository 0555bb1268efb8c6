//! Turns flags, variables, the TOML file, MQSC scripts and WebLogic modules into one checked [`Config`].
//!
//! Loading only reads files: it opens no port and creates nothing. It reports all mistakes at once.

mod catalog;
mod diagnostics;
mod endpoint;
pub(crate) mod fields;
mod file;
mod flags;
mod image;
mod model;
mod mqsc;
mod presets;
mod report_paths;
mod scenario;
mod secrets;
mod source;
pub(crate) mod template;
mod topics;
mod values;
mod weblogic;

#[cfg_attr(not(fuzzing), cfg(test), cfg(in_repository))]
#[path = "../../fuzz/targets/configuration.rs"]
pub(crate) mod fuzz;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::rc::Rc;

use self::catalog::Catalog;
use self::diagnostics::Report;
pub use self::diagnostics::{Diagnostic, Mistakes};
pub(crate) use self::diagnostics::{quoted, suggestion, without_password};
pub use self::endpoint::{Endpoint, HOSTS_MAX, Host, Protocol, Secret};
pub use self::file::testing_from_json;
use self::file::{File, Settings, Surroundings};
pub use self::flags::Flags;
pub use self::model::*;
pub use self::mqsc::{live, shown};
pub use self::scenario::ScenarioFile;
pub use self::source::read_text;
use self::source::{Place, Source};
pub(crate) use self::values::{duration, listen_address, object_name};
pub use self::weblogic::{Binding, Directory};
use crate::security::Policy;

const NAME_DEFAULT: &str = "QM1";
const DATA_DIR_DEFAULT: &str = "mqgate-data";
/// Within the 30 s that Kubernetes gives a pod by default.
const STOP_TIMEOUT_DEFAULT: std::time::Duration = std::time::Duration::from_secs(20);
const MQ_PORT_DEFAULT: u16 = 1414;
const OPENWIRE_PORT_DEFAULT: u16 = 61616;
const HTTP_PORT_DEFAULT: u16 = 9157;

/// The configuration, and warnings about what in it has no effect.
pub fn load(flags: &Flags) -> Result<(Config, Vec<Diagnostic>), Mistakes> {
    if let Some(path) = &flags.scenario {
        return ScenarioFile::read(path)?.config(flags);
    }
    let mut report = Report::default();
    let config = match &flags.config {
        Some(path) => resolve_file(path, flags, &mut report),
        None => Some(resolve(None, None, Path::new(""), flags, &mut report)),
    };
    match config {
        Some(config) => Ok((config, report.finish()?)),
        None => Err(report.into_mistakes()),
    }
}

fn resolve_file(path: &Path, flags: &Flags, report: &mut Report) -> Option<Config> {
    let source = read(path, &Place::Flag("--config"), report)?;
    let directory = path.parent().unwrap_or(Path::new(""));
    resolve_source(&source, None, directory, flags, report)
}

/// Nothing if the syntax is wrong. What the parser recovers would raise misleading errors in the
/// file itself, but serves to check the files that it names.
fn resolve_source(
    source: &Rc<Source>,
    scenario: Option<&ScenarioFile>,
    directory: &Path,
    flags: &Flags,
    report: &mut Report,
) -> Option<Config> {
    let errors_before = report.error_count();
    let document = file::parse(source, report);
    let file = Some(File::new(source, &document));
    if report.error_count() == errors_before {
        return Some(resolve(file, scenario, directory, flags, report));
    }
    let mut doubtful = Report::default();
    resolve(file, scenario, directory, flags, &mut doubtful);
    report.adopt_errors_outside(source, doubtful);
    None
}

fn resolve(
    mut file: Option<File<'_>>,
    scenario: Option<&ScenarioFile>,
    directory: &Path,
    flags: &Flags,
    report: &mut Report,
) -> Config {
    let mut settings = match &mut file {
        Some(file) => file.settings(directory, scenario.is_some(), report),
        None => settings_without_file(flags),
    };
    if scenario.is_some() {
        let defaults = settings_without_file(flags);
        settings.listen_mq = settings.listen_mq.or(defaults.listen_mq);
        settings.listen_openwire = settings.listen_openwire.or(defaults.listen_openwire);
        settings.listen_http = settings.listen_http.or(defaults.listen_http);
    }
    apply_flags(&mut settings, flags, report);
    settings.is_like_image = settings.dev && !flags.ignores_image;
    if settings.is_like_image {
        image::apply(&mut settings, report);
    }

    let mut catalog = Catalog::new(settings.name.as_deref().unwrap_or(NAME_DEFAULT));
    catalog.policy.allow_anonymous = settings.allow_anonymous;
    catalog.policy.allow_foreign_partners = settings.allow_foreign_partners;
    if let Some(file) = &mut file {
        file.define_security(directory, &mut catalog, report);
    }
    presets::apply(&settings, &mut catalog, report);
    let mut modules = weblogic::Modules::default();
    for descriptor in &settings.descriptors {
        if let Some(source) = read(&descriptor.value, &descriptor.place, report) {
            modules.apply(&source, &mut catalog, report);
        }
    }
    if let Some(scenario) = scenario {
        mqsc::apply(&scenario.mqsc, &mut catalog, report);
    }
    for script in &settings.scripts {
        for path in image::scripts_at(&script.value, &script.place, report) {
            if let Some(source) = read(&path, &script.place, report) {
                mqsc::apply(&source, &mut catalog, report);
            }
        }
    }
    if let Some(file) = &mut file {
        file.define_history(&mut catalog, report);
        file.define_budgets(&mut catalog, report);
        file.define_queues(&mut catalog, report);
        file.define_topics(&mut catalog, report);
    }
    for name in &flags.queue {
        if let Some(name) = report.accept(
            &Place::Flag("--queue"),
            catalog.queue_name(name.trim(), "queue"),
        ) {
            catalog.queue(&name.value);
        }
    }
    let jndi = modules.finish(&mut catalog, report);
    let (definitions, baseline, security) = catalog.finish(report);
    let around = Surroundings {
        directory: Some(directory),
        definitions: Some(&definitions),
    };

    Config {
        testing: (file.as_mut())
            .map(|file| file.testing(settings.dev, around, report))
            .unwrap_or_default(),
        cluster: (file.as_mut())
            .and_then(|file| file.cluster(&definitions, flags, directory, report)),
        dev: settings.dev,
        stop_timeout: settings.stop_timeout.unwrap_or(STOP_TIMEOUT_DEFAULT),
        creates_queues: !settings.defined_queues_only,
        listen: listen(&settings, &security, report),
        data_dir: settings
            .data_dir
            .unwrap_or_else(|| directory.join(DATA_DIR_DEFAULT)),
        peers: file
            .map(|file| file.finish(directory, &definitions, report))
            .unwrap_or_default(),
        empty_files: std::mem::take(&mut report.empty_files),
        definitions,
        baseline,
        jndi,
        security,
    }
}

fn read(path: &Path, named_at: &Place, report: &mut Report) -> Option<Rc<Source>> {
    let source = Source::read(path).map_err(|cause| format!("cannot read {path:?}: {cause}"));
    let source = report.accept(named_at, source)?.value;
    if source.text.trim().is_empty() {
        report.warn(named_at, format!("{path:?} is empty"));
        report.empty_files.push(path.to_owned());
    }
    Some(source)
}

fn settings_without_file(flags: &Flags) -> Settings {
    let loopback = |flag, port| {
        let port = if flags.prefers_free_ports { 0 } else { port };
        Some(Place::Flag(flag).holding((Ipv4Addr::LOCALHOST, port).into()))
    };
    Settings {
        dev: true,
        listen_mq: loopback("--listen-mq", MQ_PORT_DEFAULT),
        listen_openwire: loopback("--listen-openwire", OPENWIRE_PORT_DEFAULT),
        listen_http: loopback("--listen-http", HTTP_PORT_DEFAULT),
        ..Settings::default()
    }
}

fn apply_flags(settings: &mut Settings, flags: &Flags, report: &mut Report) {
    if let Some(name) = &flags.name {
        let name = report.accept(&Place::Flag("--name"), values::object_name(name));
        settings.name = name.map(|name| name.value);
    }
    if flags.data_dir.is_some() {
        settings.data_dir.clone_from(&flags.data_dir);
    }
    for (flag, text, setting) in [
        ("--listen-mq", &flags.listen_mq, &mut settings.listen_mq),
        (
            "--listen-openwire",
            &flags.listen_openwire,
            &mut settings.listen_openwire,
        ),
        (
            "--listen-http",
            &flags.listen_http,
            &mut settings.listen_http,
        ),
    ] {
        if let Some(text) = text {
            *setting = report.accept(&Place::Flag(flag), values::listen_address(text));
        }
    }
    let scripts = flags
        .mqsc
        .iter()
        .map(|path| Place::Flag("--mqsc").holding(path.clone()));
    settings.scripts.extend(scripts);
    let descriptors = flags
        .weblogic
        .iter()
        .map(|path| Place::Flag("--weblogic").holding(path.clone()));
    settings.descriptors.extend(descriptors);
}

fn listen(settings: &Settings, security: &Policy, report: &mut Report) -> Listen {
    let (mq, http) = (settings.listen_mq.as_ref(), settings.listen_http.as_ref());
    let openwire = settings.listen_openwire.as_ref();
    let no_proofs = "no user has a password and [tls] has no client_ca";
    let unguarded = [
        (mq.filter(|_| !security.has_proofs()), no_proofs),
        (openwire.filter(|_| !security.has_proofs()), no_proofs),
        (
            http.filter(|_| security.passwords.is_empty()),
            "no user has a password",
        ),
    ];
    for (address, lack) in unguarded {
        if let Some(address) = address
            && !address.value.ip().to_canonical().is_loopback()
            && !security.allow_anonymous
        {
            let message = format!(
                "{} is not on loopback, and {lack}; to let in anyone who can reach it, put \
                 allow_anonymous = true at the top of the configuration file",
                address.value
            );
            report.error(&address.place, message);
        }
    }
    for (names, first, second) in [
        ("MQ and HTTP", mq, http),
        ("MQ and OpenWire", mq, openwire),
        ("OpenWire and HTTP", openwire, http),
    ] {
        if let (Some(first), Some(second)) = (first, second)
            && collide(first.value, second.value)
        {
            let message = format!(
                "the {names} listeners cannot share port {}",
                first.value.port()
            );
            report.error(&second.place, message);
        }
    }
    Listen {
        mq: mq.map(|address| address.value),
        openwire: openwire.map(|address| address.value),
        http: http.map(|address| address.value),
    }
}

fn collide(left: SocketAddr, right: SocketAddr) -> bool {
    let either_is_any = left.ip().is_unspecified() || right.ip().is_unspecified();
    let same_host = left.ip() == right.ip() || (either_is_any && left.is_ipv4() == right.is_ipv4());
    same_host && left.port() == right.port() && left.port() != 0
}
