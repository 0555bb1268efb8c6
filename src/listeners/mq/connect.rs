//! MQCONN: who the client is, and whether it may connect.

use mqgate_codecs::Chars;
use mqgate_codecs::mq::{Connect, Reason};
use tracing::debug;

use super::conversation::{Answer, Application, Conversation};
use super::failure::Failure;
use crate::broker::Broker;

impl Conversation {
    pub fn connect(
        &mut self,
        broker: &mut Broker,
        asserted_user: &str,
        connect: &mut Connect,
    ) -> Result<Answer, Failure> {
        let login = self.login.take();
        let asked = connect.start.manager.name();
        // A name that begins with `*` selects a group in the client's own tables, and so any manager.
        if !asked.is_empty() && !asked.starts_with('*') && asked != broker.manager().name {
            let cause = format!(
                "the client asks for queue manager {asked:?}, and this is {:?}",
                broker.manager().name
            );
            return Err(Failure::new(Reason::Q_MGR_NAME_ERROR, cause));
        }
        let user = login
            .as_deref()
            .filter(|user| !user.is_empty())
            .unwrap_or(asserted_user);
        let mut connection_id = broker.new_id();
        connection_id.0[3] = b'C';
        if let Some(options) = &mut connect.options {
            options.flags |= 1;
            options.connection_id = connection_id;
        }
        debug!(channel = self.terms.channel, ?user, application = ?connect.start.application_name, "connected");
        self.application = Some(Application {
            user: Chars::new(user),
            start: connect.start,
            connection_id,
        });
        Ok(Answer::Done)
    }
}
