//! Several brokers on a database in memory.

mod actors;
mod branches;
mod checker;
mod database;
mod histories;
mod queues;
mod rig;
mod sharing;
