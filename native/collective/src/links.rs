//! Waits on a rank's connections, sends heartbeats, and passes on the news of failures.
//!
//! A rank watches only its partners. When one fails it tells the others why before it leaves, so
//! the first cause reaches every rank within log2(size) + 2 hops.

use std::thread;
use std::time::{Duration, Instant};

use firesteel_rounds::Cancel;

use crate::algorithms::Topology;
use crate::partner::{Heard, Partner};
use crate::port::Roster;
use crate::process::Process;
use crate::transport::Transport;
use crate::wire::{Header, Notice};
use crate::{Error, Fault, Options};

/// A wait spins this long after the last progress, and then offers its core to others.
const SPIN: Duration = Duration::from_micros(20);
/// A wait sleeps once it has made no progress for this long.
const YIELD: Duration = Duration::from_millis(1);
/// A waiting rank looks at its partners and its cancel flag at least this often.
pub(crate) const TICK: Duration = Duration::from_millis(20);
/// Heartbeats are at most this far apart. Sending one is also how a closed socket is found.
const SLOWEST_BEAT: Duration = Duration::from_millis(500);
/// A failed rank waits this long for its partners to take the news.
const CLOSE_LIMIT: Duration = Duration::from_millis(500);

pub(crate) struct Links {
    pub(crate) transport: Box<dyn Transport>,
    pub(crate) partners: Vec<Partner>,
    pub(crate) topology: Topology,
    pub(crate) piece_bytes: usize,
    pub(crate) options: Options,
    cancel: Cancel,
    last_checked: Instant,
    next_beat: Instant,
    /// Each heartbeat sends this notice.
    state: Notice,
}

impl Links {
    pub(crate) fn new(
        transport: Box<dyn Transport>,
        roster: &Roster,
        options: Options,
        cancel: Cancel,
    ) -> Self {
        let partners = roster.partners().enumerate();
        Self {
            transport,
            partners: partners
                .map(|(index, (rank, at))| Partner::new(index, rank, at.pid))
                .collect(),
            topology: roster.topology,
            piece_bytes: roster.piece_bytes,
            options,
            cancel,
            last_checked: Instant::now(),
            next_beat: Instant::now(),
            state: Notice::Alive,
        }
    }

    /// Waits until `is_done`, unless this rank is cancelled or any rank fails.
    pub(crate) fn wait(
        &mut self,
        mut is_done: impl FnMut(&mut Self) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let mut idle_since = Instant::now();
        // Even waits that end at once must not starve the other partners of heartbeats.
        if idle_since - self.last_checked > YIELD {
            self.check_partners()?;
        }
        loop {
            match is_done(self) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                // A notice may hold the cause behind a broken request.
                Err(error) => return self.check_partners().and(Err(error)),
            }
            if self.pause(&mut idle_since) {
                self.check_partners()?;
            }
        }
    }

    /// Makes progress or lets time pass, and tells whether the partners are due for tending.
    fn pause(&mut self, idle_since: &mut Instant) -> bool {
        let progressed = self.transport.progress();
        let now = Instant::now();
        if progressed {
            *idle_since = now;
        } else if now - *idle_since > YIELD {
            self.transport.sleep(TICK);
            return true;
        } else if now - *idle_since > SPIN {
            thread::yield_now();
        }
        now - self.last_checked > YIELD || (progressed && self.is_in_transition())
    }

    /// Tells whether notices, not data, are what this rank waits for.
    fn is_in_transition(&self) -> bool {
        self.state != Notice::Alive || self.partners.iter().any(|it| it.heard == Heard::Nothing)
    }

    /// Swaps notices, and fails if this rank is cancelled or any rank has failed.
    pub(crate) fn check_partners(&mut self) -> Result<(), Error> {
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.swap_notices()?;
        let health = self
            .partners
            .iter()
            .try_for_each(|it| it.check(&*self.transport, self.options.timeout));
        health.map_err(|error| self.first_cause(error))
    }

    /// Blames a stopped partner for any silence. All senders of a host share one queue to this
    /// rank, so one that is stopped halfway through a message silences the others too.
    fn first_cause(&self, error: Error) -> Error {
        let stopped = self.partners.iter().find(|partner| partner.process == Process::Stopped);
        match (error, stopped) {
            (Error::Peer { fault: Fault::Silent, detail, .. }, Some(partner)) => {
                Fault::Silent.of(partner.rank, detail)
            }
            (error, _) => error,
        }
    }

    fn swap_notices(&mut self) -> Result<(), Error> {
        let now = Instant::now();
        let beat = SLOWEST_BEAT.min(self.options.timeout / 8);
        // Time for which this rank itself stood still says nothing about its partners.
        let listened = (now - self.last_checked).min(self.options.timeout / 4);
        self.last_checked = now;
        let is_beat_due = now >= self.next_beat;
        if is_beat_due {
            self.next_beat = now + beat;
        }
        for partner in &mut self.partners {
            partner.silence += listened;
            if is_beat_due {
                partner.beat(self.state);
            }
            partner.flush(&mut *self.transport, self.options.session);
        }
        self.transport.progress();
        while let Some((sender, notice)) = self.transport.take_notice()? {
            self.handle_notice(sender, &notice)?;
        }
        Ok(())
    }

    fn handle_notice(&mut self, sender: usize, notice: &[u8]) -> Result<(), Error> {
        let partner = self.partners.iter_mut().find(|partner| partner.rank == sender);
        let Some((partner, (header, _))) =
            partner.zip(Header::decode(notice, self.options.session))
        else {
            log::debug!("dropped a stranger's message");
            return Ok(());
        };
        partner.silence = Duration::ZERO;
        match Notice::from_label(header.label, self.topology.size) {
            Some(Notice::Alive) => partner.heard = Heard::Alive,
            Some(Notice::Finished) => partner.heard = Heard::Finished(header.sequence),
            Some(Notice::Failed { rank, fault }) => {
                partner.heard = Heard::Leaving;
                return Err(fault.of(rank, format_args!("reported by rank {sender}")));
            }
            None => return Err(Fault::OutOfStep.of(sender, "an unknown notice")),
        }
        Ok(())
    }

    /// Sends a final notice and waits for the partners', since closing may discard unread data.
    pub(crate) fn close(&mut self, final_notice: Notice) {
        self.state = final_notice;
        let start = Instant::now();
        self.next_beat = start;
        let mut idle_since = start;
        let mut is_hurried = final_notice != Notice::Finished;
        loop {
            // Failures elsewhere no longer matter here.
            let _ = self.swap_notices();
            is_hurried |= self.cancel.is_cancelled();
            let is_culprit = |rank| {
                matches!(final_notice, Notice::Failed { rank: culprit, fault }
                if culprit == rank && fault != Fault::OutOfStep)
            };
            let has_closed = |it: &Partner| {
                it.has_closed(&mut *self.transport, self.options.timeout) || is_culprit(it.rank)
            };
            if self.partners.iter().all(has_closed) || (is_hurried && start.elapsed() > CLOSE_LIMIT)
            {
                return;
            }
            self.pause(&mut idle_since);
        }
    }
}
