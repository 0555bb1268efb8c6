//! Runs a scenario's steps against a gateway of its own.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{
    self, Call, Descriptor, GetFlags, GetOptions, OpenOptions, PutFlags, PutOptions, Reason,
};
use mqgate_codecs::{Version, length_field};

use super::embedded::{self, Gateway};
use super::expect::{Captures, describe};
use super::peers::Peers;
use super::steps::{self, Role, Step, Verb};
use super::wire::{Answer, Connection, Login};
use super::words::Mistake;
use crate::config::fields::{self, Field};
use crate::config::{Config, Diagnostic, Mistakes, ScenarioFile};
use crate::message::{MESSAGE_LENGTH_MAX, Message, MqView, Properties, id_from_text, id_to_text};

/// How long a get waits for a message that is expected. It matters only when a step fails.
const WAIT: Duration = Duration::from_secs(5);
const WAIT_WITH_PEERS: Duration = Duration::from_secs(30);
/// For the gateway or a peer to answer, beyond any wait or delay that the scenario asks for.
const PATIENCE: Duration = Duration::from_secs(60);
const CHANNEL: &str = "DEV.APP.SVRCONN";
const USER: &str = "app";

/// One that has been read and checked.
pub struct Scenario {
    file: ScenarioFile,
    pub config: Config,
    pub warnings: Vec<Diagnostic>,
    steps: Vec<Step>,
}

#[derive(Debug)]
pub enum Verdict {
    Passed,
    /// A step did not go as it says. With the message that did arrive, if any.
    Failed(Diagnostic, Option<String>),
    /// The gateway or a peer could not be used, which says nothing about the scenario.
    Broken(String),
}

pub(super) enum Stop {
    Unmet(Mistake),
    Broken(String),
}

impl From<Mistake> for Stop {
    fn from(mistake: Mistake) -> Self {
        Self::Unmet(mistake)
    }
}

impl From<embedded::Error> for Stop {
    fn from(error: embedded::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl Scenario {
    pub fn read(path: &Path) -> Result<Self, Mistakes> {
        Self::check(ScenarioFile::read(path)?)
    }

    pub(crate) fn check(file: ScenarioFile) -> Result<Self, Mistakes> {
        let (config, warnings) = file.config(&embedded::flags())?;
        let steps =
            steps::parse(file.steps(), &file.directory, &config.peers).map_err(|mistakes| {
                Mistakes(
                    mistakes
                        .into_iter()
                        .map(|(span, text)| file.about_steps(span, text))
                        .collect(),
                )
            })?;
        Ok(Self {
            file,
            config,
            warnings,
            steps,
        })
    }

    pub fn run(&self) -> Verdict {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let mut arrived = None;
        let outcome = runtime.map(|runtime| runtime.block_on(self.run_steps(&mut arrived)));
        match outcome.unwrap_or_else(|cause| Err(Stop::Broken(cause.to_string()))) {
            Ok(()) => Verdict::Passed,
            Err(Stop::Unmet((span, text))) => {
                Verdict::Failed(self.file.about_steps(span, text), arrived)
            }
            Err(Stop::Broken(cause)) => Verdict::Broken(cause),
        }
    }

    async fn run_steps(&self, arrived: &mut Option<String>) -> Result<(), Stop> {
        // They listen before the gateway can send.
        let peers = Peers::visit(&self.config.peers, &self.steps).await?;
        let mut runner = Runner {
            connections: BTreeMap::new(),
            logins: BTreeMap::new(),
            gateway: Gateway::with_config(self.config.clone())?,
            captures: Captures::default(),
            wait: if self.config.peers.is_empty() {
                WAIT
            } else {
                WAIT_WITH_PEERS
            },
            peers,
        };
        runner.peers.await_routes(&runner.gateway).await?;
        let delay = self
            .config
            .testing
            .faults
            .iter()
            .map(|fault| fault.effect.delay())
            .max();
        for step in &self.steps {
            let wait = step
                .time
                .filter(|_| step.verb != Verb::Advance)
                .unwrap_or(runner.wait);
            let limit = PATIENCE + wait + delay.unwrap_or_default();
            let late = |_| {
                (
                    step.span.clone(),
                    format!("there was no answer within {limit:?}"),
                )
            };
            tokio::time::timeout(limit, runner.perform(step, arrived))
                .await
                .map_err(late)??;
            *arrived = None;
        }
        Ok(())
    }
}

struct Runner {
    connections: BTreeMap<String, Connection>,
    /// Those that `connect` steps have given, for connecting again.
    logins: BTreeMap<String, Login>,
    gateway: Gateway,
    peers: Peers,
    captures: Captures,
    wait: Duration,
}

/// What a call ended with: a reason code, and the fields of what it gave.
type Outcome = (Reason, Option<Vec<Field>>);

impl Runner {
    async fn perform(&mut self, step: &Step, arrived: &mut Option<String>) -> Result<(), Stop> {
        if step.has("none") || step.has("crash") || step.verb == Verb::Depth {
            self.gateway.advance_clock(Duration::ZERO)?;
        }
        if step.has("crash") {
            self.gateway.run.fuse.arm();
        }
        let target = self.captures.text(&step.target);
        let (reason, found) = match step.verb {
            Verb::Put if self.peers.has(&step.who) => {
                return self
                    .peers
                    .put(step, &target, &self.captures.fields(step)?)
                    .await;
            }
            Verb::Get if self.peers.has(&step.who) => {
                let found = self
                    .peers
                    .get(&step.who, &target, self.wait_of(step))
                    .await?;
                (
                    found
                        .as_ref()
                        .map_or(Reason::NO_MSG_AVAILABLE, |_| Reason::NONE),
                    found,
                )
            }
            Verb::Advance => {
                return Ok(self.gateway.advance_clock(step.time.unwrap_or_default())?);
            }
            Verb::Restart => return self.restart(step).await,
            Verb::Depth => return Ok(self.check_depth(step, &target)?),
            Verb::Cut => {
                self.close(&step.who).await;
                return Ok(());
            }
            _ => self.call(step, &target).await?,
        };
        if step.verb != Verb::Put {
            *arrived = found.as_deref().map(describe);
        }
        if reason != step.reason {
            let text = match (step.has("crash"), step.verb) {
                (true, _) => format!(
                    "the call was answered with {}, without waiting for a sync",
                    in_words(reason, step.verb)
                ),
                (false, verb) => format!(
                    "expected {}, and got {}",
                    in_words(step.reason, verb),
                    in_words(reason, verb)
                ),
            };
            return Err((step.span.clone(), text).into());
        }
        match (step.verb, found) {
            (Verb::Put, Some(found)) => self.captures.capture(step, &found)?,
            (Verb::Get | Verb::Browse, found) => {
                self.captures.check(step, &found.unwrap_or_default())?
            }
            _ => {}
        }
        if step.has("crash") {
            self.restart(step).await
        } else {
            Ok(())
        }
    }

    fn wait_of(&self, step: &Step) -> Duration {
        let expects_none = step.reason == Reason::NO_MSG_AVAILABLE;
        step.time.unwrap_or(if expects_none {
            Duration::ZERO
        } else {
            self.wait
        })
    }

    async fn close(&mut self, who: &str) {
        if let Some(connection) = self.connections.remove(who) {
            connection.close().await;
        }
    }

    async fn restart(&mut self, step: &Step) -> Result<(), Stop> {
        // In a crash the gateway dies first, and so never learns that its clients have gone.
        let connections = std::mem::take(&mut self.connections);
        if step.has("crash") {
            self.gateway.restart()?;
        } else {
            for connection in connections.into_values() {
                connection.close().await;
            }
            self.gateway.restart()?;
        }
        self.peers.await_routes(&self.gateway).await
    }

    fn check_depth(&self, step: &Step, queue: &str) -> Result<(), Mistake> {
        let statuses = self
            .gateway
            .run
            .running
            .engine
            .with(|broker| broker.queue_statuses());
        let text = match statuses.iter().find(|status| status.name == queue) {
            Some(status) if status.depth == step.depth => return Ok(()),
            Some(status) => format!(
                "expected a depth of {}, and found {}",
                step.depth, status.depth
            ),
            None => "there is no such local queue".to_owned(),
        };
        Err((step.span.clone(), text))
    }

    /// A step that goes through the MQ wire. It connects first if need be.
    async fn call(&mut self, step: &Step, queue: &str) -> Result<Outcome, Stop> {
        let option = |key| step.option(key).map(|value| self.captures.text(value));
        let login = Login {
            channel: option("channel").unwrap_or(CHANNEL.to_owned()),
            user: option("as").unwrap_or(USER.to_owned()),
            password: option("password"),
        };
        if step.verb == Verb::Connect {
            self.close(&step.who).await;
            self.logins.remove(&step.who);
        }
        let login = self.logins.entry(step.who.clone()).or_insert(login);
        let mut connection = match self.connections.remove(&step.who) {
            Some(connection) => connection,
            None => match Connection::open(self.gateway.mq_address(), login).await {
                Ok(connection) => connection,
                Err(reason) => return Ok((reason, None)),
            },
        };
        let plain = |answer: Answer| (answer.reason, None);
        let outcome = match step.verb {
            Verb::Put => {
                let put = self.put_of(step, queue)?;
                put_on(&mut connection, queue, put).await
            }
            Verb::Get | Verb::Browse => self.get(&mut connection, step, queue).await,
            Verb::Open => self.open(&mut connection, step, queue).await,
            Verb::Commit => connection.call(0, Call::Commit).await.map(plain),
            Verb::Rollback => connection.call(0, Call::Backout).await.map(plain),
            Verb::Disconnect => connection.call(0, Call::Disconnect).await.map(plain),
            _ => Ok((Reason::NONE, None)),
        };
        let outcome = outcome.unwrap_or_else(|reason| (reason, None));
        if step.verb == Verb::Disconnect || outcome.0 == Reason::CONNECTION_BROKEN {
            connection.close().await;
        } else {
            self.connections.insert(step.who.clone(), connection);
        }
        Ok(outcome)
    }

    async fn open(
        &mut self,
        connection: &mut Connection,
        step: &Step,
        queue: &str,
    ) -> Result<Outcome, Reason> {
        let (_, name) = connection
            .handle(queue, OpenOptions::INPUT_AS_Q_DEF, "")
            .await?;
        for term in &step.terms {
            if let Role::Capture(capture) = &term.role {
                self.captures.insert(capture, name.clone());
            }
        }
        Ok((Reason::NONE, None))
    }

    fn put_of(&self, step: &Step, queue: &str) -> Result<mq::Put, Mistake> {
        let now = self.gateway.clock.now();
        let message = fields::build(&self.captures.fields(step)?, now)
            .map_err(|cause| (step.span.clone(), cause))?;
        let (descriptor, data) = message.to_mq(MqView {
            now,
            queue,
            backout_count: 0,
            properties: Properties::All,
        });
        let flags = if step.has("syncpoint") {
            PutFlags::SYNCPOINT
        } else {
            PutFlags::NO_SYNCPOINT
        };
        let options = PutOptions {
            flags,
            ..PutOptions::default()
        };
        Ok(mq::Put {
            descriptor,
            options,
            length: length_field(data.len()),
            data,
        })
    }

    async fn get(
        &self,
        connection: &mut Connection,
        step: &Step,
        queue: &str,
    ) -> Result<Outcome, Reason> {
        let option = |key| step.option(key).map(|value| self.captures.text(value));
        let mut descriptor = Descriptor {
            version: Version(2),
            message_id: id_from_text(&option("by_message_id").unwrap_or_default()),
            correlation_id: id_from_text(&option("by_correlation_id").unwrap_or_default()),
            ..Descriptor::default()
        };
        let mut flags = GetFlags::WAIT | GetFlags::PROPERTIES_FORCE_MQRFH2;
        flags.set(GetFlags::BROWSE_NEXT, step.verb == Verb::Browse);
        flags.set(GetFlags::SYNCPOINT, step.has("syncpoint"));
        flags.set(GetFlags::COMPLETE_MSG, step.has("complete"));
        if let Some(ccsid) = option("convert").and_then(|text| text.trim().parse().ok()) {
            flags |= GetFlags::CONVERT;
            descriptor.coding.ccsid = Ccsid(ccsid);
        }
        let wait = self
            .wait_of(step)
            .as_millis()
            .try_into()
            .unwrap_or(i32::MAX);
        let options = GetOptions {
            version: Version(3),
            flags,
            wait,
            ..GetOptions::default()
        };
        let get = mq::Get {
            descriptor,
            options,
            length: MESSAGE_LENGTH_MAX.cast_signed(),
            ..mq::Get::default()
        };
        let purpose = if step.verb == Verb::Browse {
            OpenOptions::BROWSE
        } else {
            OpenOptions::INPUT_AS_Q_DEF
        };
        let (handle, _) = connection
            .handle(queue, purpose, &option("selector").unwrap_or_default())
            .await?;
        let Answer {
            reason,
            call: Call::Get(got),
            ..
        } = connection.call(handle, Call::Get(get)).await?
        else {
            return Err(Reason::UNEXPECTED_ERROR);
        };
        let now = self.gateway.clock.now();
        let message = Message::from_mq(&got.descriptor, got.data, now);
        Ok((
            reason,
            Some(fields::observe(
                &message,
                got.descriptor.backout_count.cast_unsigned(),
                now,
            )),
        ))
    }
}

async fn put_on(connection: &mut Connection, queue: &str, put: mq::Put) -> Result<Outcome, Reason> {
    let (handle, _) = connection.handle(queue, OpenOptions::OUTPUT, "").await?;
    let Answer {
        reason,
        call: Call::Put(put),
        ..
    } = connection.call(handle, Call::Put(put)).await?
    else {
        return Err(Reason::UNEXPECTED_ERROR);
    };
    let ids = vec![
        Field::MessageId(id_to_text(&put.descriptor.message_id)),
        Field::GroupId(id_to_text(&put.descriptor.grouping.group_id)),
    ];
    Ok((reason, Some(ids)))
}

fn in_words(reason: Reason, verb: Verb) -> String {
    match (reason, verb) {
        (Reason::NONE, Verb::Get | Verb::Browse) => "a message".to_owned(),
        (Reason::NONE, _) => "success".to_owned(),
        (Reason::NO_MSG_AVAILABLE, _) => "no message (2033)".to_owned(),
        _ => format!("reason {} {}", reason.0, reason.name().unwrap_or_default()),
    }
}
