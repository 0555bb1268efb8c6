//! The broker on a journal in memory and a clock moved by hand.

mod affinity;
mod channels;
mod conversations;
mod delays;
mod dynamic;
mod expiry;
mod history;
mod journal;
mod memory;
mod model;
mod queues;
mod receipts;
mod redelivery;
mod remote;
mod repeats;
mod reports;
mod rig;
mod routes;
mod searches;
mod stored;
mod topics;
mod transactions;
mod unit_model;
mod units_of_order;
mod units_of_work;
mod xa;
