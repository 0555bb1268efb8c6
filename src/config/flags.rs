//! The flags that `serve` and `check` share, and the variables that stand for them.

use std::path::PathBuf;

/// Values are checked by [`load`](super::load), which reports them with all other mistakes.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Flags {
    /// The ports that nothing names are free ones, not the usual ones.
    #[arg(skip)]
    pub prefers_free_ports: bool,

    /// The variables and files of IBM's developer image count for nothing.
    #[arg(skip)]
    pub ignores_image: bool,

    /// The TOML file. Without one: QM1 in dev mode, on loopback
    #[arg(long, env = "MQGATE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// A scenario, in place of the TOML file: its definitions, stubs and faults are served
    #[arg(long, value_name = "FILE", conflicts_with = "config")]
    pub scenario: Option<PathBuf>,

    /// An MQSC script, or a directory of them, to apply after those that the file names; may be repeated
    #[arg(long, env = "MQGATE_MQSC", value_name = "FILE")]
    pub mqsc: Vec<PathBuf>,

    /// A WebLogic JMS module descriptor to apply before any script; may be repeated
    #[arg(long, env = "MQGATE_WEBLOGIC", value_name = "FILE")]
    pub weblogic: Vec<PathBuf>,

    /// A local queue to define; may be repeated, or be a list with commas
    #[arg(long, env = "MQGATE_QUEUE", value_name = "NAME", value_delimiter = ',')]
    pub queue: Vec<String>,

    /// The queue manager's name [default: QM1]
    #[arg(long, env = "MQGATE_NAME")]
    pub name: Option<String>,

    /// This member's name, where the file has a [cluster]
    #[arg(long, env = "MQGATE_MEMBER", value_name = "NAME")]
    pub member: Option<String>,

    /// Where messages are kept [default: mqgate-data]
    #[arg(long, env = "MQGATE_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,

    /// The address for MQ clients [default without a file: 127.0.0.1:1414]
    #[arg(long, env = "MQGATE_LISTEN_MQ", value_name = "ADDR")]
    pub listen_mq: Option<String>,

    /// The address for ActiveMQ clients [default without a file: 127.0.0.1:61616]
    #[arg(long, env = "MQGATE_LISTEN_OPENWIRE", value_name = "ADDR")]
    pub listen_openwire: Option<String>,
    /// The address for HTTP [default without a file: 127.0.0.1:9157]
    #[arg(long, env = "MQGATE_LISTEN_HTTP", value_name = "ADDR")]
    pub listen_http: Option<String>,
}
