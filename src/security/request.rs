//! Admits an HTTP request. It has no channel, so of the rules only `BLOCKADDR` refuses it; but it
//! needs a password wherever the settings or any rule would ask a client for one.

use std::net::IpAddr;

use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::gate::{Checks, USER_LENGTH_MAX};
use super::password::Fingerprint;
use super::rules::Claim;
use super::{Check, Denied, Gate, Login};
use crate::broker::Refusal;
use crate::broker::rights::ADMINISTRATORS;

/// What the log calls the channel.
const HTTP: &str = "HTTP";
/// Who names no user, where a client could not simply claim to be an administrator.
const ANONYMOUS: &str = "anonymous";

impl Gate {
    /// Gives the user. A request without a login is refused at once, since clients try that first.
    pub async fn admit_request(
        &self,
        address: IpAddr,
        login: Option<Login>,
        may_connect: impl FnOnce(&str) -> Result<(), Refusal>,
    ) -> Result<String, Denied> {
        let checks = self.checks.get();
        let earliest_refusal = Instant::now() + checks.authentication.failure_delay;
        let verdict = checks.identify_request(address, login.as_ref()).await;
        let verdict = verdict.and_then(|user| {
            may_connect(&user).map_err(|refusal| refusal.to_string())?;
            Ok(user)
        });
        if let (Err(cause), Some(login)) = (&verdict, &login) {
            let user: String = login.user.chars().take(USER_LENGTH_MAX).collect();
            warn!(channel = HTTP, client = %address, ?user, "not authorized (2035): {cause}");
            sleep_until(earliest_refusal).await;
        }
        verdict.map_err(|_| Denied)
    }

    pub fn asks_every_request_for_a_password(&self) -> bool {
        self.checks.get().strictest_check() == Check::Required
    }
}

impl Checks {
    async fn identify_request(
        &self,
        address: IpAddr,
        login: Option<&Login>,
    ) -> Result<String, String> {
        let named = login
            .map(|login| login.user.as_str())
            .filter(|user| !user.is_empty());
        if named.is_some_and(|user| user.len() > USER_LENGTH_MAX) {
            return Err(format!(
                "the user's name is longer than {USER_LENGTH_MAX} bytes"
            ));
        }
        self.check_address(address, HTTP, Claim::User(named.unwrap_or_default()))?;
        let check = self.strictest_check();
        if let Some(login) = login.filter(|login| check > Check::None && !login.password.is_empty())
        {
            self.verify_request(login).await?;
            return Ok(login.user.clone());
        }
        let is_open = check < Check::Administrators;
        let user = named.unwrap_or(if is_open { ADMINISTRATORS } else { ANONYMOUS });
        if check == Check::Required || (!is_open && self.authority.is_administrator(user)) {
            return Err("a password is required, and none was sent".to_owned());
        }
        Ok(user.to_owned())
    }

    fn strictest_check(&self) -> Check {
        let blocks = self.rules.blocks_of(HTTP, ADMINISTRATORS, true);
        let others = [
            self.needs_proof.then_some(Check::Required),
            blocks
                .iter()
                .any(|(_, warns)| !warns)
                .then_some(Check::Administrators),
        ];
        (self.rules.mappings.iter().map(|rule| rule.check))
            .chain(others.into_iter().flatten())
            .fold(self.authentication.check, Check::max)
    }

    /// Each request repeats its login, so one that was right is not hashed again.
    async fn verify_request(&self, login: &Login) -> Result<(), String> {
        let fingerprint = Fingerprint::of(&[&login.user, &login.password]);
        let proved = self.proved.lock().get(&login.user).cloned();
        if !proved.is_some_and(|proved| proved.is(&fingerprint)) {
            self.check_password(login).await?;
            self.proved.lock().insert(login.user.clone(), fingerprint);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::broker::rights::Authority;
    use crate::security::{Password, Policy};

    const LOOPBACK: [u8; 4] = [127, 0, 0, 1];

    fn gate(check: Check, address: [u8; 4]) -> Gate {
        let mut policy = Policy::default();
        policy
            .passwords
            .insert("app".into(), Password::clear("right"));
        (
            policy.authentication.check,
            policy.authentication.failure_delay,
        ) = (check, Duration::ZERO);
        Gate::new(&policy, &Authority::default(), address.into())
    }

    async fn admit(gate: &Gate, login: &str) -> String {
        let login = login.split_once(':').map(|(user, password)| Login {
            user: user.into(),
            password: password.into(),
        });
        gate.admit_request(LOOPBACK.into(), login, |_| Ok(()))
            .await
            .unwrap_or("-".into())
    }

    #[tokio::test]
    async fn a_request_needs_a_password_where_a_client_would() {
        for (check, address, expected) in [
            (Check::None, LOOPBACK, "mqm app mqm app app"),
            (Check::Optional, LOOPBACK, "mqm app mqm - app"),
            (Check::Administrators, LOOPBACK, "anonymous app - - app"),
            (Check::Required, LOOPBACK, "- - - - app"),
            (Check::None, [0; 4], "- - - - app"),
        ] {
            let (gate, mut users) = (gate(check, address), Vec::new());
            for login in ["", "app:", "mqm:", "app:wrong", "app:right"] {
                users.push(admit(&gate, login).await);
            }
            assert_eq!(users.join(" "), expected, "{check:?}");
        }
    }

    #[tokio::test]
    async fn a_right_password_is_remembered_until_a_reload_and_opens_nothing_else() {
        let gate = gate(Check::Required, LOOPBACK);
        assert_eq!(admit(&gate, "app:right").await, "app");
        assert!(gate.checks.get().proved.lock().contains_key("app"));
        assert_eq!(admit(&gate, "app:wrong").await, "-");
        assert_eq!(admit(&gate, "other:right").await, "-");
        assert_eq!(admit(&gate, "app:right").await, "app");
        let mut policy = Policy::default();
        (
            policy.authentication.check,
            policy.authentication.failure_delay,
        ) = (Check::Required, Duration::ZERO);
        gate.reload(&policy, &Authority::default());
        assert_eq!(admit(&gate, "app:right").await, "-");
    }
}
