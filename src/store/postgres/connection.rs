//! One session with the server that accepts writes, and the pipelining of statements on it.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, NoTls, Row, Statement};

use super::Database;
use super::error::{Error, Kind};
use crate::config::Host;
use crate::security::{CipherSpec, Stream};
use crate::store::cluster::Life;

/// Its length, and the code 1234 5679.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// Only [`BEGIN`] allows writes, so if it fails, the statements behind it in the pipeline do not
/// commit one by one. Plans use indexes whatever the statistics say.
const SESSION: &str = "
    set search_path = mqgate;
    set default_transaction_read_only = on;
    set default_transaction_isolation = 'read committed';
    set enable_seqscan = off;
    set enable_bitmapscan = off;
    set plan_cache_mode = force_generic_plan;
    set max_parallel_workers_per_gather = 0;
    set jit = off;
    set statement_timeout = 0;
    set lock_timeout = 0;
    select set_config('synchronous_commit', 'on', false)
    where current_setting('synchronous_commit') = 'off'";

pub const BEGIN: &str = "begin read write";
pub const COMMIT: &str = "commit";
/// Never part of a transaction: it would hold a lock of the whole server while that is synced.
pub const NUDGE: &str = "select pg_notify('mqgate', $1::bigint::text)";

/// A statement and its parameters.
pub struct Step<'a> {
    pub sql: &'static str,
    pub parameters: Vec<Box<dyn ToSql + Sync + 'a>>,
}

macro_rules! step {
    ($sql:expr $(, $parameter:expr)* $(,)?) => {
        $crate::store::postgres::connection::Step {
            sql: $sql,
            parameters: vec![$(Box::new($parameter)),*],
        }
    };
}
pub(super) use step;

/// Gets the payload of each notification.
type Listener = Box<dyn Fn(&str)>;

pub struct Connection {
    client: Client,
    prepared: HashMap<&'static str, Statement>,
    /// For each answer. After it, the connection counts as lost.
    patience: Duration,
    listener: Rc<OnceCell<Listener>>,
    driver: JoinHandle<()>,
}

impl Connection {
    /// Tries all hosts at once, so that a dead one does not delay a failover.
    pub async fn open(database: &Database, patience: Duration) -> Result<Self, Error> {
        let attempt = async |host| {
            let opened = within(patience, Self::open_at(database, host, patience)).await;
            (host, opened)
        };
        let mut attempts = FuturesUnordered::from_iter(database.hosts.iter().map(attempt));
        let (mut kind, mut causes) = (Kind::Lasting, Vec::new());
        while let Some((host, opened)) = attempts.next().await {
            match opened {
                Ok(connection) => return Ok(connection),
                Err(error) => {
                    if error.is_temporary() {
                        kind = Kind::Lost;
                    }
                    causes.push(format!("{host}: {error}"));
                }
            }
        }
        let causes = causes.join("; ");
        let cause = format!("cannot connect to the database at {causes}");
        Err(Error::new(kind, cause))
    }

    async fn open_at(database: &Database, host: &Host, patience: Duration) -> Result<Self, Error> {
        let mut config = tokio_postgres::Config::new();
        (config.user(&database.user).dbname(&database.name))
            .application_name("mqgate")
            .ssl_mode(SslMode::Disable);
        if let Some(password) = &database.password {
            config.password(password.expose());
        }
        let (client, mut socket) = (config.connect_raw(dial(database, host).await?, NoTls)).await?;
        let listener = Rc::new(OnceCell::<Listener>::new());
        let heard = Rc::clone(&listener);
        let driver = tokio::task::spawn_local(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notification(notification) = message
                    && let Some(listener) = heard.get()
                {
                    listener(notification.payload());
                }
            }
        });
        let mut connection = Self {
            client,
            prepared: HashMap::default(),
            patience,
            listener,
            driver,
        };
        let mode = connection.row(step!("show transaction_read_only")).await?;
        if mode.try_get::<_, &str>(0)? != "off" {
            return Err(Error::new(Kind::Lost, "the server is read-only"));
        }
        connection.script(SESSION).await?;
        Ok(connection)
    }

    pub async fn listen(&mut self, listener: impl Fn(&str) + 'static) -> Result<(), Error> {
        _ = self.listener.set(Box::new(listener));
        self.script("listen mqgate").await
    }

    /// Has the server end a transaction, and free its locks, well within a lease if it stalls.
    pub async fn limit_to(&mut self, lease: Duration) -> Result<(), Error> {
        let (half, quarter) = (lease.as_millis() / 2, lease.as_millis() / 4);
        self.patience = patience_for(lease);
        self.script(&format!(
            "set idle_in_transaction_session_timeout = {half};
            set statement_timeout = {half};
            set lock_timeout = {quarter}"
        ))
        .await
    }

    pub fn wait_up_to(&mut self, patience: Duration) {
        self.patience = patience;
    }

    /// Lets others find the sessions of a life that has ended.
    pub async fn belong_to(&mut self, life: Life) -> Result<(), Error> {
        let sql = format!("set application_name = 'mqgate life {}'", life.0);
        self.script(&sql).await
    }

    /// Statements without parameters or results.
    pub async fn script(&mut self, sql: &str) -> Result<(), Error> {
        within(self.patience, self.client.batch_execute(sql)).await
    }

    /// Sends all steps in one round trip, and gives the rows of each. After an error the server
    /// still runs the rest, and a [`COMMIT`] among them rolls back.
    pub async fn run(&mut self, steps: &[Step<'_>]) -> Result<Vec<Vec<Row>>, Error> {
        let mut statements = Vec::with_capacity(steps.len());
        for step in steps {
            statements.push(self.prepare(step.sql).await?);
        }
        let mut sent = Vec::with_capacity(steps.len());
        for (step, statement) in steps.iter().zip(&statements) {
            let client = &self.client;
            let mut query =
                Box::pin(async move { client.query(statement, &step.borrowed()).await });
            // The first poll queues it. It can end there only by failing, and then no commit follows.
            if let Some(outcome) = (&mut query).now_or_never() {
                outcome?;
                return Err(Error::new(Kind::Lost, "an answer came before its request"));
            }
            sent.push(query);
        }
        let mut answers = Vec::with_capacity(sent.len());
        for query in sent {
            answers.push(within(self.patience, query).await?);
        }
        Ok(answers)
    }

    pub async fn rows(&mut self, step: Step<'_>) -> Result<Vec<Row>, Error> {
        Ok(self.run(&[step]).await?.pop().unwrap_or_default())
    }

    pub async fn row(&mut self, step: Step<'_>) -> Result<Row, Error> {
        only(self.rows(step).await?)
    }

    /// Runs one step as a transaction that writes.
    pub async fn write(&mut self, step: Step<'_>) -> Result<Vec<Row>, Error> {
        let answers = self.run(&[step!(BEGIN), step, step!(COMMIT)]).await?;
        Ok(answers.into_iter().nth(1).unwrap_or_default())
    }

    /// For a result of any length: the patience is for each row.
    pub async fn stream(
        &mut self,
        step: Step<'_>,
        mut each: impl FnMut(Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let statement = self.prepare(step.sql).await?;
        let rows = self.client.query_raw(&statement, step.borrowed());
        let mut rows = std::pin::pin!(within(self.patience, rows).await?);
        while let Some(row) = within(self.patience, rows.next().map(Option::transpose)).await? {
            each(row)?;
        }
        Ok(())
    }

    async fn prepare(&mut self, sql: &'static str) -> Result<Statement, Error> {
        if let Some(statement) = self.prepared.get(sql) {
            return Ok(statement.clone());
        }
        let statement = within(self.patience, self.client.prepare(sql)).await?;
        self.prepared.insert(sql, statement.clone());
        Ok(statement)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Step<'_> {
    fn borrowed(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.parameters.iter().map(|boxed| &**boxed as _).collect()
    }
}

/// Longer than a statement may take, and short enough to connect again within the lease.
pub fn patience_for(lease: Duration) -> Duration {
    lease * 3 / 5
}

pub fn only(mut rows: Vec<Row>) -> Result<Row, Error> {
    let missing = || Error::new(Kind::Lasting, "a row is missing from the schema mqgate");
    rows.pop().ok_or_else(missing)
}

/// PostgreSQL has no unsigned numbers, and all that are stored as such are below 2^63.
pub fn number(row: &Row, column: usize) -> Result<u64, Error> {
    Ok(row.try_get::<_, i64>(column)?.cast_unsigned())
}

pub fn bytes(row: &Row, column: usize) -> Result<Bytes, Error> {
    Ok(Bytes::copy_from_slice(row.try_get(column)?))
}

pub fn signed(numbers: impl IntoIterator<Item = u64>) -> Vec<i64> {
    numbers.into_iter().map(u64::cast_signed).collect()
}

async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, impl Into<Error>>>,
) -> Result<T, Error> {
    match tokio::time::timeout(patience, work).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(Error::new(
            Kind::Lost,
            format!("no answer in {patience:.1?}"),
        )),
    }
}

async fn dial(database: &Database, host: &Host) -> Result<Box<dyn Stream>, Error> {
    let mut plain = TcpStream::connect((&*host.name, host.port)).await?;
    plain.set_nodelay(true)?;
    let Some(connector) = &database.tls else {
        return Ok(Box::new(plain));
    };
    plain.write_all(&SSL_REQUEST).await?;
    match plain.read_u8().await? {
        b'S' => {}
        // An error, such as for a lack of processes. Its text could be anyone's.
        b'E' => return Err(Error::new(Kind::Lost, "the server takes no connection")),
        _ => return Err(Error::new(Kind::Lasting, "the server does not offer TLS")),
    }
    match connector.connect(plain, &host.name, CipherSpec::Any).await {
        Ok((stream, _)) => Ok(Box::new(stream)),
        Err(cause) => {
            let kind = match cause.kind() {
                std::io::ErrorKind::InvalidData => Kind::Lasting,
                _ => Kind::Lost,
            };
            Err(Error::new(
                kind,
                format!("the TLS handshake failed: {cause}"),
            ))
        }
    }
}
