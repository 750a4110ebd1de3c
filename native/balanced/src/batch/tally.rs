//! A worker's side of a round: it labels rows, and adds them up by cluster.

use std::sync::Mutex;

use firesteel_blocks::Rows;
use firesteel_clusters::{Adder, Sums};
use firesteel_nearest::{AnySearch, Centers, Scratch, prepare_search};
use firesteel_numerics::memory;
use firesteel_rounds::{Answer, Cancel, Error, add_into};
use firesteel_scan::LocalRows;

use super::tables::Tables;
use crate::sample::mix;

/// Takes the rows of one round, from any number of threads.
pub struct Tally<'a> {
    round: Round<'a>,
    adder: Adder<'a>,
    header: Mutex<&'a mut [i64]>,
}

/// What a tally needs of its batch and of its worker.
#[derive(Clone, Copy)]
pub(super) struct Round<'a> {
    pub centers: &'a Centers,
    pub tables: &'a Tables,
    /// Makes the halves differ from round to round.
    pub salt: u64,
    pub rows: &'a LocalRows,
    pub cancel: &'a Cancel,
}

impl Round<'_> {
    /// Answers with all that `feed` adds to its tally.
    pub fn answer<E: From<Error>>(
        self,
        feed: impl FnOnce(&Tally) -> Result<(), E>,
    ) -> Result<Answer, E> {
        let Self { tables, rows, .. } = self;
        let mut answer = Answer::zeroed(tables.count * tables.header_len())?;
        let sums = Sums::new(&tables.shape, tables.count, answer.sums.len(), &rows.budget);
        let mut sums = sums.map_err(Error::from)?;
        let (adder, header) =
            (sums.adder().map_err(Error::from)?, Mutex::new(&mut answer.sums[..]));
        feed(&Tally { round: self, adder, header })?;
        self.cancel.check()?;
        sums.move_into(&mut answer).map_err(Error::from)?;
        Ok(answer)
    }
}

impl Tally<'_> {
    /// Prepares a search of the centers with these `numbers`, and lends it to `feed`. They may
    /// belong to several fits.
    pub fn fit(
        &self,
        numbers: impl IntoIterator<Item = usize>,
        feed: impl FnOnce(&mut Fit) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Round { centers: all, tables, rows, cancel, .. } = self.round;
        let (numbers, len) = (memory::collect(numbers)?, tables.header_len());
        let mut centers = all.cleared();
        centers.reserve(if all.is_sparse() { 0 } else { numbers.len() * all.columns() })?;
        numbers.iter().try_for_each(|&number| centers.push_point(all.point(number)))?;
        let search = (numbers.len() > 1)
            .then(|| prepare_search(tables.shape.space, &centers, rows.isa, cancel));
        let mut fit = Fit {
            round: self.round,
            adder: &self.adder,
            numbers: &numbers,
            centers: &centers,
            search: search.transpose()?,
            header: memory::zeroed(2 * len * numbers.len())?,
            scratch: Scratch::default(),
        };
        feed(&mut fit)?;
        let header = &mut self.header.lock().expect("adding integers does not panic");
        let own_tables = numbers.iter().flat_map(|&number| tables.of_halves[number]);
        for (table, part) in own_tables.zip(fit.header.chunks(len)) {
            add_into(&mut header[table as usize * len..], part);
        }
        Ok(())
    }
}

/// Some centers, ready for rows.
pub struct Fit<'a, 'sums> {
    round: Round<'a>,
    adder: &'a Adder<'sums>,
    numbers: &'a [usize],
    centers: &'a Centers,
    /// A single center needs no search.
    search: Option<AnySearch<'a>>,
    /// Holds the count and the cost of each half of each of these centers.
    header: Vec<i64>,
    scratch: Scratch,
}

impl Fit<'_, '_> {
    /// Adds each of `rows` to the cluster of its nearest center. `describe` gives the weight of a
    /// row, which has none of its own, and a key that no other row has.
    pub fn add(
        &mut self,
        rows: &Rows,
        describe: impl Fn(usize) -> (f64, u64),
    ) -> Result<(), Error> {
        let Round { tables, salt, rows: &LocalRows { isa, .. }, cancel, .. } = self.round;
        let mut labels = memory::zeroed(rows.count())?;
        if let Some(search) = &self.search {
            search.label_all(rows, 0..rows.count(), &mut labels, &mut self.scratch)?;
        }
        cancel.check()?;
        let costs = tables.shape.space.distance.costs(isa, rows, 0, &labels, self.centers)?;
        let mut changes = memory::with_capacity(labels.len())?;
        for (index, (label, cost)) in labels.into_iter().zip(costs).enumerate() {
            let (weight, key) = describe(index);
            let (label, random) = (label as usize, mix(key ^ salt) & 1 == 1);
            let half =
                usize::from(tables.far_costs[self.numbers[label]].map_or(random, |far| cost > far));
            let header = &mut self.header[(2 * label + half) * tables.header_len()..];
            header[0] += 1;
            tables.cost_format.add(weight * cost.max(0.0), &mut header[1..]);
            changes.push((index, tables.of_halves[self.numbers[label]][half], weight));
        }
        self.adder.group(&mut changes);
        Ok(self.adder.add(isa, rows, &changes)?)
    }
}
