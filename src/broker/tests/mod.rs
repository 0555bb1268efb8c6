//! The broker on a journal in memory and a clock moved by hand.

mod channels;
mod delays;
mod dynamic;
mod expiry;
mod history;
mod journal;
mod memory;
mod model;
mod queues;
mod receipts;
mod remote;
mod reports;
mod rig;
mod routes;
mod searches;
mod stored;
mod topics;
mod transactions;
mod xa;
