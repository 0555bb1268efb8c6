//! Lends the gateway's thread to short blocking jobs. A quick sync costs less there than waking
//! another core for it and being woken back.
//!
//! A job can hang all the same. A stand-in thread then runs the tasks until it is over.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

/// The stand-in looks this often, and takes over from a job that it sees twice.
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

type Job = Box<dyn FnOnce() + Send>;

/// Takes no job unless [`Self::block_on`] is running.
#[derive(Clone, Default)]
pub struct Errands(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    stirred: Condvar,
    relieved: Condvar,
}

#[derive(Default)]
struct State {
    is_polling: bool,
    offered: Option<Job>,
    /// Counts beginnings and ends, so it is odd during a job.
    progress: u64,
    is_stand_in_asleep: bool,
    /// Dropping it sends the stand-in back.
    recall: Option<oneshot::Sender<()>>,
    is_standing_in: bool,
    is_over: bool,
}

/// Also when the future panics, or the stand-in would be awaited for ever.
struct Dismissal<'a>(&'a Shared);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.is_over, state.is_polling, state.recall) = (true, false, None);
        self.0.stirred.notify_one();
    }
}

impl Errands {
    /// False if the job will not be run. Only the future given to [`Self::block_on`] can have one
    /// run, and only one each time that it is polled.
    pub fn offer(&self, job: impl FnOnce() + Send + 'static) -> bool {
        let mut state = self.0.state.lock();
        let is_taken = state.is_polling && state.offered.is_none();
        if is_taken {
            state.offered = Some(Box::new(job));
        }
        is_taken
    }

    /// As [`Runtime::block_on`], for a current-thread runtime. `main` waits during a job, however
    /// long that takes.
    pub fn block_on<T>(&self, runtime: &Runtime, main: impl Future<Output = T>) -> io::Result<T> {
        let (shared, mut main) = (&*self.0, pin!(main));
        std::thread::scope(|scope| {
            let _dismissal = Dismissal(shared);
            let thread = std::thread::Builder::new().name("stand-in".into());
            thread.spawn_scoped(scope, || shared.stand_in(runtime))?;
            loop {
                let (output, job) = runtime.block_on(poll_fn(|context| {
                    shared.state.lock().is_polling = true;
                    let output = main.as_mut().poll(context);
                    let mut state = shared.state.lock();
                    state.is_polling = false;
                    match (output, state.offered.take()) {
                        (Poll::Pending, None) => Poll::Pending,
                        outcome => Poll::Ready(outcome),
                    }
                }));
                job.into_iter().for_each(|job| shared.run(job));
                if let Poll::Ready(output) = output {
                    return Ok(output);
                }
            }
        })
    }
}

impl Shared {
    fn run(&self, job: Job) {
        let mut state = self.state.lock();
        state.progress += 1;
        if std::mem::take(&mut state.is_stand_in_asleep) {
            self.stirred.notify_one();
        }
        MutexGuard::unlocked(&mut state, job);
        state.progress += 1;
        state.recall = None;
        // The gateway counts on nothing else running between two awaits.
        (self.relieved).wait_while(&mut state, |state| state.is_standing_in);
    }

    fn stand_in(&self, runtime: &Runtime) {
        let mut state = self.state.lock();
        let mut seen = 0;
        while !state.is_over {
            if std::mem::replace(&mut seen, state.progress) != state.progress {
                self.stirred.wait_for(&mut state, LOOK_INTERVAL);
            } else if seen % 2 == 0 {
                state.is_stand_in_asleep = true;
                self.stirred.wait(&mut state);
            } else {
                let (recall, recalled) = oneshot::channel();
                (state.recall, state.is_standing_in) = (Some(recall), true);
                _ = MutexGuard::unlocked(&mut state, || runtime.block_on(recalled));
                state.is_standing_in = false;
                self.relieved.notify_one();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread::current;

    use super::*;

    fn runtime() -> Runtime {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().build().unwrap()
    }

    #[test]
    fn a_job_runs_on_the_callers_thread_if_the_future_itself_offers_it() {
        let errands = Errands::default();
        assert!(!errands.offer(|| ()));
        let main = async {
            let own = errands.clone();
            assert!(!tokio::spawn(async move { own.offer(|| ()) }).await.unwrap());
            let (done, thread) = oneshot::channel();
            assert!(errands.offer(|| _ = done.send(current().id())));
            assert!(!errands.offer(|| ()));
            thread.await.unwrap()
        };
        assert_eq!(errands.block_on(&runtime(), main).unwrap(), current().id());
    }

    #[test]
    fn tasks_and_their_timers_go_on_while_a_job_hangs_and_then_come_back() {
        let errands = Errands::default();
        let main = async {
            for _ in 0..3 {
                let (release, released) = mpsc::channel();
                let task = tokio::spawn(async move {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    release.send(()).unwrap();
                });
                let patience = Duration::from_secs(60);
                assert!(errands.offer(move || released.recv_timeout(patience).unwrap()));
                task.await.unwrap();
            }
            let thread = tokio::spawn(async { current().id() }).await.unwrap();
            assert_eq!(thread, current().id());
        };
        errands.block_on(&runtime(), main).unwrap();
    }
}
