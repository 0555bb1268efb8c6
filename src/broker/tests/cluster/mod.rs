//! Several brokers on a database in memory.

mod database;
mod histories;
mod queues;
mod rig;
mod sharing;
