//! Runs the threads that compute for one task or rank, and has the flag that stops them.

use std::sync::mpsc;

use firesteel_collective::Group;
use firesteel_rounds::{Alone, Cancel, Error, Peers};
use jni::Env;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::CLASS;
use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle};

pub struct ComputePool {
    pool: ThreadPool,
    cancel: Cancel,
}

impl ComputePool {
    /// Runs `work` on the pool. Meanwhile the caller sleeps, or else keeps its `group` alive and
    /// does the all-gathers that the work asks of its [`Peers`].
    pub fn run<T: Send>(
        &self,
        group: Option<&mut Group>,
        work: impl FnOnce(&dyn Peers, &Cancel) -> Result<T> + Send,
    ) -> Result<T> {
        let work = |peers: &dyn Peers| {
            let outcome = work(peers, &self.cancel);
            if self.cancel.is_cancelled() { Err(Failure::Cancelled) } else { outcome }
        };
        let Some(group) = group else { return self.pool.install(|| work(&Alone)) };
        let (sender, receiver) = mpsc::channel();
        let caller = Caller { place: [group.rank(), group.size()], sender };
        self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(caller.sender.send(Request::Return(work(&caller)))));
            // The scope waits for the work, which is useless once the group has failed.
            serve(group, receiver).inspect_err(|_| self.cancel.cancel())?
        })
    }
}

/// The work sends these to the thread that has the group.
enum Request<T> {
    AllGather(Vec<u8>, mpsc::Sender<Vec<u8>>),
    Return(Result<T>),
}

/// Serves the work's requests until it returns. On an error `requests` is dropped, which wakes work
/// that waits for a reply.
fn serve<T>(group: &mut Group, requests: mpsc::Receiver<Request<T>>) -> Result<Result<T>> {
    loop {
        match group.wait_for(&requests)? {
            Some(Request::AllGather(own, reply)) => drop(reply.send(group.all_gather(&own)?)),
            Some(Request::Return(outcome)) => return Ok(outcome),
            // Only a panic sends nothing, and the scope is about to raise that again.
            None => return Err(Failure::Cancelled),
        }
    }
}

/// Lets the work reach its peers through the thread that has the group.
struct Caller<T> {
    place: [usize; 2],
    sender: mpsc::Sender<Request<T>>,
}

impl<T: Send> Peers for Caller<T> {
    fn place(&self) -> [usize; 2] {
        self.place
    }

    fn all_gather(&self, own: Vec<u8>) -> std::result::Result<Vec<u8>, Error> {
        let (reply, all) = mpsc::channel();
        drop(self.sender.send(Request::AllGather(own, reply)));
        all.recv().map_err(|_| Error::Cancelled)
    }
}

entry_points!(
    fn newCancel(_: &mut Env) -> Result<Handle> {
        Ok(handles::insert(Cancel::default()))
    }

    fn cancel(_: &mut Env, cancel: Handle) -> Result<()> {
        handles::get::<Cancel>(cancel)?.cancel();
        Ok(())
    }

    fn newComputePool(_: &mut Env, threads: i32, cancel: Handle) -> Result<Handle> {
        // To rayon, zero would mean every core of the host.
        assert!(threads > 0, "a pool needs a thread");
        let cancel = Cancel::clone(&*handles::get(cancel)?);
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads as usize)
            .thread_name(|index| format!("firesteel-{index}"))
            .build()
            .map_err(|error| Failure::new(format!("cannot start {threads} threads: {error}")))?;
        Ok(handles::insert(ComputePool { pool, cancel }))
    }
);
