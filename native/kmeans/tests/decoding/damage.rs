//! Damages the messages of real fits, and uses what is left. The fuzz target shares this file.

use std::sync::{Arc, LazyLock};

use firesteel_blocks::{Budget, Partition, PartitionStats};
use firesteel_kmeans::{Distance, Error, Init, Isa, Params, Training};
use firesteel_rounds::{Cancel, Host, Plan, Total};

use crate::support::*;

/// Bytes that cross the network, and what their receiver has.
pub struct Message {
    pub bytes: Vec<u8>,
    pub kind: Kind,
    partitions: Vec<Arc<Partition>>,
}

pub enum Kind {
    /// The message holds the statistics of the first partition.
    Stats(Params),
    Plan,
    /// The message is the only answer to this plan's round.
    Answer(Box<Training>),
}

/// Every message of some small fits: dense, with sparse centers, and with sparse sums too.
pub static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| {
    let parallel = || Init::Parallel { steps: 2 };
    let (mut messages, budget, cancel) = (Vec::new(), Budget::new(1 << 30), Cancel::default());
    for (columns, density, distance, init) in [
        (3, 1.0, Distance::Euclidean, parallel()),
        (70, 1.0, Distance::Cosine, Init::Random),
        (20, 0.01, Distance::Cosine, parallel()),
        (300, 0.01, Distance::Euclidean, parallel()),
        (5, 1.0, Distance::Cosine, Init::Hierarchical),
    ] {
        let partitions = Data::blobs(1, 60, columns, density, columns < 50).load(&budget, distance);
        let params = Params { max_iterations: 2, ..params(4, distance, init) };
        let mut add = |bytes, kind| {
            messages.push(Message { bytes, kind, partitions: partitions.clone() });
        };
        add(partitions[0].stats().to_bytes(), Kind::Stats(params.clone()));
        let mut training = plan(&params, &partitions).unwrap();
        let mut worker = new_worker(&budget, &partitions, Isa::best());
        add(training.save().unwrap(), Kind::Plan);
        while !training.is_done() {
            let answer = training.answer(&mut worker, &cancel).unwrap();
            add(answer.encode().unwrap(), Kind::Answer(Box::new(training.clone())));
            training.advance(answer, Host::alone(Isa::best(), &cancel)).unwrap();
            add(training.save().unwrap(), Kind::Plan);
        }
    }
    messages
});

impl Message {
    /// Its bytes after `edits`, each of which is an operation, two bytes of position, and a value.
    pub fn damaged(&self, edits: &[u8]) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &[operation, low, high, value] in edits.as_chunks().0 {
            let position = usize::from(u16::from_le_bytes([low, high]));
            let Some(at) = position.checked_rem(bytes.len()) else { break };
            match operation % 8 {
                0 => drop(bytes.remove(at)),
                1 => bytes.insert(at, value),
                // In place of a length, this announces up to 2^63 elements.
                2 => drop(bytes.splice(at..at, vec![0xFF; usize::from(value % 9)])),
                3 | 4 => bytes[at] ^= 1 << (value % 8),
                _ => bytes[at] = value,
            }
        }
        bytes
    }

    /// The plan that its receiver has after reading `bytes` in its place.
    pub fn receive(&self, bytes: &[u8]) -> Result<Training, Error> {
        match &self.kind {
            Kind::Stats(params) => {
                let mut stats = vec![PartitionStats::from_bytes(bytes)?];
                stats.extend(self.partitions[1..].iter().map(|other| other.stats().clone()));
                Training::new(params.clone(), &stats)
            }
            Kind::Plan => Ok(Training::load(bytes)?),
            Kind::Answer(training) => {
                let (mut training, mut total) = (Training::clone(training), Total::default());
                total.add(bytes)?;
                training.advance(total.take()?, Host::alone(Isa::best(), &Cancel::default()))?;
                Ok(training)
            }
        }
    }

    /// Runs the next rounds of a plan that [`Message::receive`] gave.
    pub fn go_on(&self, mut training: Training) -> Result<(), Error> {
        let mut worker = new_worker(&Budget::new(1 << 27), &self.partitions, Isa::best());
        let cancel = Cancel::default();
        for _ in 0..3 {
            training.advance(
                training.answer(&mut worker, &cancel)?,
                Host::alone(Isa::best(), &cancel),
            )?;
        }
        Ok(())
    }
}
