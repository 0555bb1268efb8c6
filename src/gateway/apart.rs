//! Runs slow work on a thread of its own, so that it holds up no client, probe or stop.

use std::io;

use tokio::sync::oneshot;

pub(super) async fn apart<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (done, outcome) = oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || done.send(work()).is_ok());
    thread.map_err(|cause| io::Error::other(format!("it gets no thread: {cause}")))?;
    (outcome.await).map_err(|_| io::Error::other("its thread has ended"))
}
