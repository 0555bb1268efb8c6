//! Moves a stopped gateway's data directory into a new cluster.
//!
//! The database is reserved, the directory is marked, and one transaction loads everything. So
//! wherever it stops, at most one of the two can be served, and a repeat goes on from there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::reload::definitions_of_files;
use crate::bridges;
use crate::broker::StoreFailure;
use crate::broker::cluster::{Inventory, Placer};
use crate::config::Config;
use crate::salvage::Plan;
use crate::store::file::OpenError;
use crate::store::file::tools::{Departure, Fate, Moved, Reading, Survey};
use crate::store::postgres::load::{Reservation, load, reserve};
use crate::store::postgres::{JoinError, Settings};
use crate::store::{Entry, SALVAGE_ADVICE};

#[derive(Debug, thiserror::Error)]
pub enum MoveError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Database(#[from] JoinError),
    #[error(transparent)]
    Entry(#[from] StoreFailure),
    #[error("the store in {0:?} is damaged; {SALVAGE_ADVICE}")]
    Damaged(PathBuf),
    #[error(
        "these queues hold messages and are not defined: {0:?}; give the members' definitions, \
         and add to them any queue that is missing"
    )]
    Undefined(Vec<String>),
    #[error(
        "{dir:?} was handed to the cluster in {database:?}, and this database knows nothing of \
         that move: a store moves only once"
    )]
    Elsewhere { dir: PathBuf, database: String },
    #[error("{0}; the move may be unfinished, so run the same command again")]
    Interrupted(Box<Self>),
}

pub struct Relocated {
    /// An earlier run had done it all.
    pub is_repeat: bool,
    /// How many messages the directory has on each queue.
    pub depths: BTreeMap<String, u64>,
}

/// `config` is the members'. Blocks meanwhile.
pub fn relocate(dir: &Path, config: &Config, cluster: &Settings) -> Result<Relocated, MoveError> {
    let departure = Departure::open(dir)?;
    let (survey, earlier) = (&departure.survey, departure.earlier.as_ref());
    // Whatever is wrong with the store shows before anything is changed.
    let depths = verified_depths(survey)?.ok_or_else(|| MoveError::Damaged(dir.into()))?;
    let placer = placer(survey, config)?;
    if !placer.undefined.is_empty() {
        return Err(MoveError::Undefined(placer.undefined));
    }

    let ticket = match reserve(cluster, survey.store_id(), earlier.map(|it| it.ticket))? {
        Reservation::Open(ticket) => Some(ticket),
        Reservation::Loaded => None,
        Reservation::Elsewhere => {
            let database = earlier.map(|it| it.database.clone()).unwrap_or_default();
            let dir = dir.into();
            return Err(MoveError::Elsewhere { dir, database });
        }
    };
    let carry_out = |ticket| {
        let database = cluster.database.to_string();
        departure.mark(&Moved { ticket, database })?;
        let place = |entry: Result<_, MoveError>| Ok(placer.place(entry?)?);
        let placed = live_entries(survey).filter_map(|entry| place(entry).transpose());
        let all = placed.chain(placer.additions.iter().cloned().map(Ok));
        load(cluster, ticket, placer.id_limit, all)
    };
    (ticket.map_or(Ok(()), carry_out)).map_err(|cause| MoveError::Interrupted(Box::new(cause)))?;
    let is_repeat = ticket.is_none();
    Ok(Relocated { is_repeat, depths })
}

/// `None` if the store is damaged.
fn verified_depths(survey: &Survey) -> Result<Option<BTreeMap<String, u64>>, OpenError> {
    let plan = Plan::make(survey)?;
    let depths = plan.depths().into_iter();
    let depths = depths.map(|(queue, depth)| (queue.to_owned(), depth));
    Ok(plan.is_sound().then(|| depths.collect()))
}

fn placer(survey: &Survey, config: &Config) -> Result<Placer, MoveError> {
    let mut inventory = Inventory::default();
    for entry in live_entries(survey) {
        let Entry { id, head, .. } = entry?;
        inventory.note(id, &head)?;
    }
    let mut definitions = definitions_of_files(config);
    (config.baseline).restore(&mut definitions, &inventory.objects);
    Ok(inventory.finish(&definitions, &bridges::routes(&config.peers))?)
}

fn live_entries(survey: &Survey) -> impl Iterator<Item = Result<Entry, MoveError>> {
    let mut read = survey.reader();
    let live = survey.remnants().filter(|it| it.fate == Fate::Live);
    live.map(|it| it.id).map(move |id| match read(id)? {
        Reading::Whole { head, body } => Ok(Entry { id, head, body }),
        _ => Err(StoreFailure::Missing(id.0).into()),
    })
}
