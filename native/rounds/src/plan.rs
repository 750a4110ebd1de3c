use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::answer::Answer;
use crate::cancel::Cancel;
use crate::error::Error;
use crate::host::Host;
use crate::{bulk, encoding};

/// Holds the whole state of an algorithm between two rounds, and thus also its checkpoint.
///
/// `answer` and `advance` run on the current rayon pool. Give each `Vec` in a plan the attribute
/// `#[serde(deserialize_with = "memory::deserialize")]`, so that loading it cannot abort. For many
/// numbers, [`bulk`] does the same faster.
pub trait Plan: Serialize + DeserializeOwned + Send + Sync {
    /// Holds some partitions, and whatever speeds up the next answer for them.
    type Worker: Send;
    /// Says why a round failed.
    type Error: std::error::Error + From<Error> + Send + Sync + 'static;

    /// Tells whether no round is left.
    fn is_done(&self) -> bool;

    /// Returns this round's answer for the worker's partitions.
    ///
    /// The answer's effect on the plan depends on the plan and the rows alone, never on what the
    /// worker did before. So a round may be repeated or moved, and a worker may serve one plan
    /// after another.
    fn answer(&self, worker: &mut Self::Worker, cancel: &Cancel) -> Result<Answer, Self::Error>;

    /// Moves to the next round, given answers that cover every partition exactly once.
    ///
    /// After an error the plan is unusable; go on from a saved one.
    fn advance(&mut self, total: Answer, host: Host) -> Result<(), Self::Error>;

    /// Tells whether the parts of a plan that came over the network agree, as far as `answer` and
    /// `advance` rely on it: lengths, indices and ranges.
    fn is_consistent(&self) -> bool;

    /// Returns the plan as bytes, for [`Plan::load`] of the same build.
    fn save(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        encoding::append(self, &mut bytes)?;
        Ok(bytes)
    }

    /// Writes what [`Plan::save`] returns, without holding it all.
    fn write_to(&self, target: &mut impl Write) -> io::Result<()> {
        encoding::encode(self, |part| target.write_all(part))
    }

    /// Reads and checks what [`Plan::save`] wrote.
    fn load(bytes: &[u8]) -> Result<Self, Error> {
        Self::read_from(bytes)
    }

    /// Does what [`Plan::load`] does, and reads `source` to its end.
    fn read_from(source: impl Read) -> Result<Self, Error> {
        let mut run = [0; bulk::RUN_BYTES];
        let (plan, (mut rest, _)) = postcard::from_io::<Self, _>((source, &mut run))
            .map_err(|_| Error::Unreadable("a saved plan"))?;
        let has_ended = matches!(rest.read(&mut [0]), Ok(0));
        if has_ended && plan.is_consistent() { Ok(plan) } else { Err(Error::BadPlan) }
    }
}
