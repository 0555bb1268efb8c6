//! The one live instance of a channel: what it is doing, and the means to end it.

use futures_util::future::{AbortHandle, Abortable};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Inactive,
    Binding,
    Running,
    Retrying,
    Stopped,
}

impl Phase {
    /// As MQSC shows it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Inactive => "INACTIVE",
            Self::Binding => "BINDING",
            Self::Running => "RUNNING",
            Self::Retrying => "RETRYING",
            Self::Stopped => "STOPPED",
        }
    }
}

/// Since the gateway started.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub phase: Phase,
    pub partner: String,
    pub address: String,
    pub messages: u64,
    pub batches: u64,
    /// Cleared when the channel works again.
    pub last_error: Option<String>,
}

#[derive(Default)]
pub(super) struct Monitor {
    pub activity: Mutex<Activity>,
    /// Held for the length of a batch, so that an operator can act between two.
    pub batch: tokio::sync::Mutex<()>,
    instance: Mutex<Option<AbortHandle>>,
}

impl Monitor {
    /// Runs an instance in place of the last one. Gives nothing if it is ended in its turn.
    pub async fn run<T>(&self, instance: impl Future<Output = T>) -> Option<T> {
        self.interrupt();
        let (handle, registration) = AbortHandle::new_pair();
        *self.instance.lock() = Some(handle);
        Abortable::new(instance, registration).await.ok()
    }

    /// This is the fence. All tasks share one thread, so the instance is not in the middle of a
    /// step, and it never takes another: it cannot commit a batch that it has already read.
    pub fn interrupt(&self) {
        if let Some(instance) = self.instance.lock().take() {
            instance.abort();
        }
        self.enter(Phase::Inactive);
    }

    pub fn enter(&self, phase: Phase) {
        self.activity.lock().phase = phase;
    }

    pub fn start_running(&self, partner: &str, address: String) {
        let activity = &mut *self.activity.lock();
        (activity.phase, activity.partner, activity.address) =
            (Phase::Running, partner.to_owned(), address);
    }

    pub fn count_batch(&self, messages: usize) {
        let activity = &mut *self.activity.lock();
        activity.messages += messages as u64;
        activity.batches += 1;
        activity.last_error = None;
    }

    /// Whether it differs from the last, and so is worth a line in the log.
    pub fn note_error(&self, error: String) -> bool {
        let last = &mut self.activity.lock().last_error;
        last.replace(error) != *last
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn a_replaced_instance_takes_no_further_step_even_if_its_input_is_ready() {
        let monitor = Monitor::default();
        let (input, received) = oneshot::channel();
        let mut old = Box::pin(monitor.run(received));
        assert!(old.as_mut().now_or_never().is_none());
        input.send("commit").unwrap();
        assert_eq!(
            monitor.run(async { "new" }).now_or_never(),
            Some(Some("new"))
        );
        assert_eq!(old.now_or_never(), Some(None));
    }
}
