//! Checks passwords, away from the thread that serves clients and in bounded memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use argon2::{Algorithm, Argon2, Block, Params, PasswordHash, Version};
use ring::digest::{Context, SHA256};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tracing::error;

const CONCURRENT_HASHES_MAX: usize = 2;
const HASH_KIB_MAX: u32 = 256 * 1024;
const HASH_PASSES_MAX: u32 = 16;
/// glibc gives a freed allocation back to the system for certain only above 32 MiB. Smaller ones
/// pile up in its arenas during a burst of logins. What a hash does not touch takes no memory.
const RESERVED_BLOCKS_MIN: usize = 32 * 1024 + 1;

/// What a password is checked against. `Debug` shows none of it.
#[derive(Clone)]
pub struct Password(Stored);

#[derive(Clone)]
enum Stored {
    Hash { hash: Arc<PasswordHash>, cost: u64 },
    Clear(Fingerprint),
}

/// Has one length whatever it stands for, so that a comparison reveals none.
#[derive(Clone)]
pub(super) struct Fingerprint(ring::digest::Digest);

impl Fingerprint {
    pub fn of(texts: &[&str]) -> Self {
        let mut context = Context::new(&SHA256);
        for text in texts {
            context.update(&text.len().to_be_bytes());
            context.update(text.as_bytes());
        }
        Self(context.finish())
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().ct_eq(other.0.as_ref()).into()
    }
}

impl Password {
    pub fn clear(password: &str) -> Self {
        Self(Stored::Clear(Fingerprint::of(&[password])))
    }

    /// From a hash in the PHC string format. No error repeats it: it may be a password by mistake.
    pub fn hashed(text: &str) -> Result<Self, String> {
        let parsed = PasswordHash::new(text.trim()).ok().and_then(|hash| {
            Algorithm::try_from(hash.algorithm.as_str()).ok()?;
            hash.version.map(Version::try_from).transpose().ok()?;
            hash.salt.and(hash.hash)?;
            Some((Params::try_from(&hash).ok()?, hash))
        });
        let (params, hash) =
            parsed.ok_or("expected an argon2 hash, which begins with $argon2id$")?;
        if params.m_cost() > HASH_KIB_MAX || params.t_cost() > HASH_PASSES_MAX {
            return Err(format!(
                "a hash may ask for at most m={HASH_KIB_MAX} and t={HASH_PASSES_MAX}"
            ));
        }
        let cost = u64::from(params.m_cost()) * u64::from(params.t_cost());
        Ok(Self(Stored::Hash {
            hash: Arc::new(hash),
            cost,
        }))
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("***")
    }
}

pub(super) struct Verifier {
    passwords: BTreeMap<String, Password>,
    /// The dearest hash. A failure that needed none computes this, so its time gives no name away.
    decoy: Option<Arc<PasswordHash>>,
    turns: Arc<Semaphore>,
}

impl Verifier {
    pub fn new(passwords: BTreeMap<String, Password>) -> Self {
        let hashes = passwords.values().filter_map(|password| match &password.0 {
            Stored::Hash { hash, cost } => Some((hash, cost)),
            Stored::Clear(_) => None,
        });
        Self {
            decoy: hashes
                .max_by_key(|(_, cost)| **cost)
                .map(|(hash, _)| Arc::clone(hash)),
            passwords,
            turns: Arc::new(Semaphore::new(CONCURRENT_HASHES_MAX)),
        }
    }

    pub fn knows(&self, user: &str) -> bool {
        self.passwords.contains_key(user)
    }

    pub async fn verify(&self, user: &str, password: &str) -> bool {
        let offered = Fingerprint::of(&[password]);
        match self.passwords.get(user).map(|password| &password.0) {
            Some(Stored::Hash { hash, .. }) => self.hashes_to(password, hash).await,
            Some(Stored::Clear(wanted)) if wanted.is(&offered) => true,
            _ => {
                if let Some(decoy) = &self.decoy {
                    self.hashes_to(password, decoy).await;
                }
                false
            }
        }
    }

    async fn hashes_to(&self, password: &str, hash: &Arc<PasswordHash>) -> bool {
        let Ok(turn) = Arc::clone(&self.turns).acquire_owned().await else {
            return false;
        };
        let (password, hash) = (password.to_owned(), Arc::clone(hash));
        let hashing = tokio::task::spawn_blocking(move || {
            // The turn lasts as long as the work, even if the client has gone.
            let _turn = turn;
            compute(&password, &hash).unwrap_or_else(|cause| {
                error!("a password cannot be checked, and counts as wrong: {cause}");
                false
            })
        });
        hashing.await.unwrap_or(false)
    }
}

fn compute(password: &str, hash: &PasswordHash) -> Result<bool, Box<dyn std::error::Error>> {
    let algorithm = Algorithm::try_from(hash.algorithm.as_str())?;
    let version = hash.version.map(Version::try_from).transpose()?;
    let params = Params::try_from(hash)?;
    let (salt, wanted) = hash.salt.zip(hash.hash).ok_or("the hash is incomplete")?;
    let mut memory = Vec::new();
    memory.try_reserve_exact(params.block_count().max(RESERVED_BLOCKS_MIN))?;
    memory.resize(params.block_count(), Block::new());
    let mut found = vec![0; wanted.as_bytes().len()];
    Argon2::new(algorithm, version.unwrap_or_default(), params).hash_password_into_with_memory(
        password.as_bytes(),
        &salt,
        &mut found,
        memory.as_mut_slice(),
    )?;
    Ok(found.ct_eq(wanted.as_bytes()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of "correct horse", by the reference implementation's `argon2` command.
    const HASH: &str = "$argon2id$v=19$m=19456,t=2,p=1$c2FsdHNhbHRzYWx0$sDq4SJydHwxWnLTlXqq5ZzNDfmXrJUlaeTohxQaFrio";

    #[tokio::test]
    async fn a_password_opens_only_its_own_account() {
        let verifier = Verifier::new(BTreeMap::from([
            ("hashed".to_owned(), Password::hashed(HASH).unwrap()),
            ("clear".to_owned(), Password::clear("battery")),
        ]));
        for user in ["hashed", "clear", "unknown"] {
            assert_eq!(
                verifier.verify(user, "correct horse").await,
                user == "hashed"
            );
            assert_eq!(verifier.verify(user, "battery").await, user == "clear");
        }
    }

    #[test]
    fn a_hash_that_is_incomplete_or_too_dear_is_refused() {
        let unfinished = HASH.rsplit_once('$').unwrap().0;
        for text in [
            "hunter2",
            unfinished,
            &HASH.replace("19456", "4194304"),
            &HASH.replace("t=2", "t=99"),
            &HASH.replace("argon2id", "scrypt"),
        ] {
            assert!(Password::hashed(text).is_err(), "{text}");
        }
    }
}
