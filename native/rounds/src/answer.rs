//! Merges answers, and encodes them for their way to the driver.

use std::io::{self, Read, Write};

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_numerics::memory::{self, TryGrow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoding;
use crate::error::Error;

/// The driver reads this many sums at a time, so that it never holds a whole second answer.
const BATCH: usize = 512;

/// Holds one worker's part of a round. The order in which parts are merged never matters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// All parts of a round have equally many sums, which are merged by wrapping addition
    /// (all-reduce).
    pub sums: Vec<i64>,
    /// Each record shows where it ends, so parts are merged by concatenation (all-gather).
    pub records: Vec<u8>,
}

impl Answer {
    /// Makes an answer with `sums` sums that are zero, and no records.
    pub fn zeroed(sums: usize) -> Result<Self, Error> {
        Ok(Self { sums: memory::zeroed(sums)?, records: Vec::new() })
    }

    /// Merges another part of the same round into this one.
    pub fn merge(&mut self, part: &Self) -> Result<(), Error> {
        if part.sums.len() != self.sums.len() {
            return Err(Error::BadAnswer);
        }
        self.records.try_room(part.records.len())?;
        self.records.extend_from_slice(&part.records);
        add_into(&mut self.sums, &part.sums);
        Ok(())
    }

    /// Appends a record.
    pub fn push_record(&mut self, record: &impl Serialize) -> Result<(), Error> {
        Ok(encoding::append(record, &mut self.records)?)
    }

    /// Reads what [`Answer::push_record`] wrote. The order of the records means nothing.
    pub fn read_records<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        let (mut records, mut bytes) = (Vec::new(), &self.records[..]);
        while !bytes.is_empty() {
            let (record, rest) =
                postcard::take_from_bytes(bytes).map_err(|_| Error::Unreadable("a record"))?;
            records.try_push(record)?;
            bytes = rest;
        }
        Ok(records)
    }

    /// Returns the bytes for [`Total::add`]: the count of sums, the length of the records, the sums
    /// and the records. Each number takes 8 bytes, in the machine's order.
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = memory::with_capacity(16 + size_of_val(&*self.sums) + self.records.len())?;
        self.encode_to(&mut bytes).expect("the vector has room");
        Ok(bytes)
    }

    /// Writes what [`Answer::encode`] returns, without holding it all.
    pub fn encode_to(&self, target: &mut impl Write) -> io::Result<()> {
        target.write_all(cast_slice(&[self.sums.len() as u64, self.records.len() as u64]))?;
        target.write_all(cast_slice(&self.sums))?;
        target.write_all(&self.records)
    }
}

/// Adds `part` to the first sums of `total`, as merging does.
#[inline(always)]
pub fn add_into(total: &mut [i64], part: &[i64]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total = total.wrapping_add(*part));
}

/// Merges encoded answers as they reach the driver.
#[derive(Default)]
pub struct Total(Option<Answer>);

impl Total {
    /// Merges what [`Answer::encode`] wrote. Changes nothing if it fails.
    pub fn add(&mut self, encoded: &[u8]) -> Result<(), Error> {
        self.add_from(encoded, encoded.len())
    }

    /// Does what [`Total::add`] does, for the `len` bytes of `source`. If reading them fails, the
    /// total is spoilt.
    pub fn add_from(&mut self, mut source: impl Read, len: usize) -> Result<(), Error> {
        let (sums, records) = lengths(&mut source, len).ok_or(Error::BadAnswer)?;
        let total = match &mut self.0 {
            Some(total) if total.sums.len() == sums => total,
            Some(_) => return Err(Error::BadAnswer),
            None => self.0.insert(Answer::zeroed(sums)?),
        };
        let known = total.records.len();
        total.records.try_resize(known + records, 0)?;
        let mut read =
            |bytes: &mut [u8]| source.read_exact(bytes).map_err(|_| Error::Unreadable("an answer"));
        let mut words = [0; BATCH];
        for sums in total.sums.chunks_mut(BATCH) {
            read(cast_slice_mut(&mut words[..sums.len()]))?;
            add_into(sums, &words);
        }
        read(&mut total.records[known..])
    }

    /// Takes the merged answer out, and leaves the total empty. It fails if nothing was added.
    pub fn take(&mut self) -> Result<Answer, Error> {
        self.0.take().ok_or(Error::BadAnswer)
    }
}

/// Returns the count of sums and the length of the records, if they agree with the answer's `len`.
fn lengths(source: &mut impl Read, len: usize) -> Option<(usize, usize)> {
    let mut words = [0_u64; 2];
    source.read_exact(cast_slice_mut(&mut words)).ok()?;
    let [sums, records] = words;
    let expected = sums.checked_mul(8)?.checked_add(records)?.checked_add(16)?;
    (expected == len as u64).then_some((sums as usize, records as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(sums: &[i64], records: &[u8]) -> Vec<u8> {
        Answer { sums: sums.to_vec(), records: records.to_vec() }.encode().unwrap()
    }

    #[test]
    fn sums_wrap_and_records_follow_each_other() {
        let mut total = Total::default();
        total.add(&encoded(&[i64::MAX, -3], b"ab")).unwrap();
        total.add(&encoded(&[1, 5], b"c")).unwrap();
        assert_eq!(total.take(), Ok(Answer { sums: vec![i64::MIN, 2], records: b"abc".to_vec() }));
    }

    #[test]
    fn a_short_answer_or_a_wrong_length_is_refused_and_changes_nothing() {
        let good = encoded(&[1, 2, 3], b"records");
        let cut = (0..good.len()).map(|length| good[..length].to_vec());
        let flipped = (0..128).map(|bit| {
            let mut wrong = good.clone();
            wrong[bit / 8] ^= 1 << (bit % 8);
            wrong
        });
        let (mut empty, mut started) = (Total::default(), Total::default());
        started.add(&good).unwrap();
        for wrong in cut.chain(flipped) {
            assert_eq!(empty.add(&wrong), Err(Error::BadAnswer));
            assert_eq!(started.add(&wrong), Err(Error::BadAnswer));
        }
        assert_eq!(started.add(&encoded(&[1, 2], b"more")), Err(Error::BadAnswer));
        assert_eq!(started.take().unwrap().encode().unwrap(), good);
        assert_eq!(empty.take(), Err(Error::BadAnswer));
    }
}
