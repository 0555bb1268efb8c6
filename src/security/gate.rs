//! Admits or refuses a client, in MQ's order: blocked addresses, one mapping rule, the password,
//! blocked users, and the right to connect.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::password::{Fingerprint, Verifier};
use super::rules::Claim;
use super::{Authentication, Check, Policy, Rules, Secured, Tls, UserSource};
use crate::broker::Refusal;
use crate::broker::rights::Authority;
use crate::current::Current;

/// In bytes. It bounds what a stranger can write to the log.
pub(super) const USER_LENGTH_MAX: usize = 1024;

/// The far end of one socket.
pub struct Remote {
    pub address: IpAddr,
    pub tls: Option<Secured>,
    /// The last login that was right. A client repeats it for each of its sessions.
    verified: Mutex<Option<Fingerprint>>,
}

impl Remote {
    pub fn new(address: IpAddr, tls: Option<Secured>) -> Arc<Self> {
        Arc::new(Self {
            address,
            tls,
            verified: Mutex::new(None),
        })
    }
}

/// Has no `Debug`, so that it cannot reach a log.
pub struct Login {
    pub user: String,
    /// An empty one counts as none.
    pub password: String,
}

pub struct Applicant {
    pub remote: Arc<Remote>,
    pub channel: String,
    /// The channel's `MCAUSER`.
    pub channel_user: Option<String>,
    /// Who the client says it runs as.
    pub asserted_user: String,
    pub login: Login,
}

/// The cause is in the log, and is not for the client.
#[derive(Debug)]
pub struct Denied;

/// Guards one listener. Clones share what a reload sets.
#[derive(Clone)]
pub struct Gate {
    listening_on: IpAddr,
    pub(super) checks: Current<Checks>,
}

impl Gate {
    pub fn new(policy: &Policy, authority: &Authority, listening_on: IpAddr) -> Self {
        Self {
            listening_on,
            checks: Current::new(Checks::new(policy, authority, listening_on)),
        }
    }

    /// Those who have been admitted stay.
    pub fn reload(&self, policy: &Policy, authority: &Authority) {
        self.checks
            .set(Checks::new(policy, authority, self.listening_on));
    }

    /// Ask for each connection, since a reload may bring a new certificate.
    pub fn tls(&self) -> Option<Tls> {
        self.checks.get().tls.clone()
    }

    /// Gives the effective user. Every refusal takes the same time, during which the caller must
    /// start no other attempt for the socket.
    pub async fn admit(
        &self,
        applicant: Applicant,
        may_connect: impl FnOnce(&str) -> Result<(), Refusal>,
    ) -> Result<String, Denied> {
        self.checks.get().admit(applicant, may_connect).await
    }

    /// Admits the sender of a message channel, which has no password to give, and so must prove
    /// itself by a certificate. Gives its user; one without has every right.
    pub fn admit_partner(
        &self,
        remote: &Remote,
        channel: &str,
        channel_user: Option<&str>,
        manager: &str,
    ) -> Result<Option<String>, String> {
        (self.checks.get()).admit_partner(remote, channel, channel_user, manager)
    }
}

/// What one configuration asks of one listener's clients.
pub(super) struct Checks {
    pub(super) verifier: Verifier,
    pub(super) authentication: Authentication,
    pub(super) rules: Rules,
    pub(super) authority: Authority,
    tls: Option<Tls>,
    /// Whatever else is set, each client needs a right password or a certificate.
    pub(super) needs_proof: bool,
    /// For HTTP: the login that was right, by user.
    pub(super) proved: Mutex<BTreeMap<String, Fingerprint>>,
}

impl Checks {
    fn new(policy: &Policy, authority: &Authority, listening_on: IpAddr) -> Self {
        Self {
            verifier: Verifier::new(policy.passwords.clone()),
            authentication: policy.authentication,
            rules: policy.rules.clone(),
            authority: authority.clone(),
            tls: policy.tls.clone(),
            proved: Mutex::default(),
            needs_proof: !policy.allow_anonymous && !listening_on.to_canonical().is_loopback(),
        }
    }

    async fn admit(
        &self,
        applicant: Applicant,
        may_connect: impl FnOnce(&str) -> Result<(), Refusal>,
    ) -> Result<String, Denied> {
        let earliest_refusal = Instant::now() + self.authentication.failure_delay;
        let verdict = self.identify(&applicant).await.and_then(|user| {
            may_connect(&user)
                .map(|()| user)
                .map_err(|refusal| refusal.to_string())
        });
        let cause = match verdict {
            Ok(user) => return Ok(user),
            Err(cause) => cause,
        };
        let user: String = self
            .client_user(&applicant)
            .chars()
            .take(USER_LENGTH_MAX)
            .collect();
        warn!(
            channel = applicant.channel,
            ?user,
            "not authorized (2035): {cause}"
        );
        sleep_until(earliest_refusal).await;
        Err(Denied)
    }

    /// The name that rules see. Nothing has proved it yet.
    fn client_user<'a>(&self, applicant: &'a Applicant) -> &'a str {
        if self.authentication.adopts && !applicant.login.user.is_empty() {
            &applicant.login.user
        } else {
            &applicant.asserted_user
        }
    }

    async fn identify(&self, applicant: &Applicant) -> Result<String, String> {
        let Applicant {
            remote, channel, ..
        } = applicant;
        let certificate = remote.tls.as_ref().and_then(|tls| tls.certificate.as_ref());
        let client_user = self.client_user(applicant);
        if applicant.login.user.len() > USER_LENGTH_MAX {
            return Err(format!(
                "the user's name is longer than {USER_LENGTH_MAX} bytes"
            ));
        }

        let (mapped_user, check) = self.apply_rules(remote, channel, Claim::User(client_user))?;
        let mut check = check.max(self.authentication.check);
        if self.needs_proof && certificate.is_none() {
            check = Check::Required;
        }

        let login = Some(&applicant.login)
            .filter(|login| check > Check::None && !login.password.is_empty());
        if let Some(login) = login {
            self.verify(login, remote).await?;
        }
        let adopted_user = login
            .filter(|_| self.authentication.adopts)
            .map(|login| login.user.as_str());
        let user = mapped_user
            .or(adopted_user)
            .or(applicant.channel_user.as_deref())
            .unwrap_or(client_user);
        let is_administrator = self.authority.is_administrator(user);
        match check {
            _ if login.is_some() => {}
            Check::Required => return Err("a password is required, and none was sent".to_owned()),
            Check::Administrators if is_administrator => {
                return Err(format!(
                    "administrator {user:?} needs a password, and none was sent"
                ));
            }
            _ => {}
        }

        for (profile, warns) in self.rules.blocks_of(channel, user, is_administrator) {
            block(
                channel,
                Claim::User(client_user),
                warns,
                format!("CHLAUTH('{profile}') TYPE(BLOCKUSER) blocks user {user:?}"),
            )?;
        }
        Ok(user.to_owned())
    }

    fn admit_partner(
        &self,
        remote: &Remote,
        channel: &str,
        channel_user: Option<&str>,
        manager: &str,
    ) -> Result<Option<String>, String> {
        let (mapped_user, _) = self.apply_rules(remote, channel, Claim::Manager(manager))?;
        if self.needs_proof && !remote.tls.as_ref().is_some_and(Secured::has_certificate) {
            return Err(
                "off loopback a partner needs a certificate, unless allow_anonymous is set"
                    .to_owned(),
            );
        }
        Ok(mapped_user.or(channel_user).map(str::to_owned))
    }

    /// Blocked addresses, then one mapping rule. Gives the user and the check that the rule sets.
    fn apply_rules(
        &self,
        remote: &Remote,
        channel: &str,
        claim: Claim,
    ) -> Result<(Option<&str>, Check), String> {
        self.check_address(remote.address, channel, claim)?;
        let certificate = remote.tls.as_ref().and_then(|tls| tls.certificate.as_ref());
        for rule in self
            .rules
            .mappings_for(channel, remote.address, claim, certificate)
        {
            match &rule.source {
                UserSource::NoAccess => block(
                    channel,
                    claim,
                    rule.warns,
                    format!("{rule} gives no access"),
                )?,
                UserSource::Channel => return Ok((None, rule.check)),
                UserSource::Map(user) => return Ok((Some(user), rule.check)),
            }
        }
        Ok((None, Check::None))
    }

    pub(super) fn check_address(
        &self,
        address: IpAddr,
        channel: &str,
        claim: Claim,
    ) -> Result<(), String> {
        let addresses = &self.rules.blocked_addresses;
        if !addresses
            .entries
            .iter()
            .any(|pattern| pattern.matches(address))
        {
            return Ok(());
        }
        let cause = "CHLAUTH('*') TYPE(BLOCKADDR) blocks the address".to_owned();
        block(channel, claim, addresses.warns, cause)
    }

    async fn verify(&self, login: &Login, remote: &Remote) -> Result<(), String> {
        let fingerprint = Fingerprint::of(&[&login.user, &login.password]);
        let is_repeat = remote
            .verified
            .lock()
            .as_ref()
            .is_some_and(|last| last.is(&fingerprint));
        // A new password must not break a running application, but a removed user opens no more.
        if !is_repeat || !self.verifier.knows(&login.user) {
            self.check_password(login).await?;
            *remote.verified.lock() = Some(fingerprint);
        }
        Ok(())
    }

    pub(super) async fn check_password(
        &self,
        Login { user, password }: &Login,
    ) -> Result<(), String> {
        if self.verifier.verify(user, password).await {
            Ok(())
        } else if self.verifier.knows(user) {
            Err(format!("the password of user {user:?} is wrong"))
        } else {
            Err(format!("no password is configured for user {user:?}"))
        }
    }
}

/// Refuses, unless the rule only warns.
fn block(channel: &str, claim: Claim, warns: bool, cause: String) -> Result<(), String> {
    match claim {
        _ if !warns => return Err(cause),
        Claim::User(user) => warn!(channel, ?user, "but for WARN(YES), {cause}"),
        Claim::Manager(partner) => warn!(channel, ?partner, "but for WARN(YES), {cause}"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::security::Password;

    const LOOPBACK: [u8; 4] = [127, 0, 0, 1];
    const EVERYWHERE: [u8; 4] = [0; 4];

    fn policy(check: Check) -> Policy {
        Policy {
            passwords: [("app".to_owned(), Password::clear("right"))].into(),
            authentication: Authentication {
                check,
                adopts: true,
                failure_delay: Duration::ZERO,
            },
            ..Policy::default()
        }
    }

    async fn admit(
        gate: &Gate,
        remote: &Arc<Remote>,
        user: &str,
        password: &str,
    ) -> Option<String> {
        let applicant = Applicant {
            remote: Arc::clone(remote),
            channel: "C".into(),
            channel_user: None,
            asserted_user: "os".into(),
            login: Login {
                user: user.into(),
                password: password.into(),
            },
        };
        gate.admit(applicant, |_| Ok(())).await.ok()
    }

    #[tokio::test]
    async fn off_loopback_clients_and_partners_must_prove_themselves_even_if_checks_are_off() {
        let remote = Remote::new(LOOPBACK.into(), None);
        for (address, allow_anonymous, is_open) in [
            (LOOPBACK, false, true),
            (EVERYWHERE, true, true),
            (EVERYWHERE, false, false),
        ] {
            let policy = Policy {
                allow_anonymous,
                ..policy(Check::None)
            };
            let gate = Gate::new(&policy, &Authority::default(), address.into());
            assert_eq!(admit(&gate, &remote, "app", "").await.is_some(), is_open);
            assert_eq!(
                gate.admit_partner(&remote, "C", None, "QM2").is_ok(),
                is_open
            );
            assert_eq!(
                admit(&gate, &remote, "app", "wrong").await.is_some(),
                is_open
            );
            assert_eq!(
                admit(&gate, &remote, "app", "right").await.as_deref(),
                Some("app")
            );
        }
    }

    #[tokio::test]
    async fn only_refusals_wait_for_the_delay() {
        let mut policy = policy(Check::Required);
        policy.authentication.failure_delay = Duration::from_secs(3600);
        let gate = Gate::new(&policy, &Authority::default(), LOOPBACK.into());
        let remote = Remote::new(LOOPBACK.into(), None);
        assert!(admit(&gate, &remote, "app", "right").await.is_some());
        for (user, password) in [("app", "wrong"), ("nobody", "right"), ("app", "")] {
            let refusal = admit(&gate, &remote, user, password);
            assert!(
                tokio::time::timeout(Duration::from_millis(10), refusal)
                    .await
                    .is_err()
            );
        }
    }

    #[tokio::test]
    async fn a_socket_is_not_checked_again_for_the_login_that_it_has_proved() {
        let gate = Gate::new(
            &policy(Check::Required),
            &Authority::default(),
            LOOPBACK.into(),
        );
        let [proved, other] = [(); 2].map(|()| Remote::new(LOOPBACK.into(), None));
        assert!(admit(&gate, &proved, "app", "right").await.is_some());
        let mut renewed = policy(Check::Required);
        renewed.passwords = [("app".to_owned(), Password::clear("new"))].into();
        gate.reload(&renewed, &Authority::default());
        assert!(admit(&gate, &proved, "app", "right").await.is_some());
        assert!(admit(&gate, &proved, "appr", "ight").await.is_none());
        assert!(admit(&gate, &other, "app", "right").await.is_none());
        assert!(admit(&gate, &other, "app", "new").await.is_some());
        renewed.passwords.clear();
        gate.reload(&renewed, &Authority::default());
        assert!(admit(&gate, &proved, "app", "right").await.is_none());
    }
}
