//! Decides which round comes next, and has the matrix after the last.

use firesteel_numerics::memory;
use firesteel_rounds::{Answer, Cancel, Host, Plan};
use firesteel_scan::{InputStats, LocalRows, Need};
use serde::{Deserialize, Serialize};

use crate::column_sums::ColumnSums;
use crate::error::{Error, Result};
use crate::products::{self, Products};
use crate::shifts::Shifts;
use crate::triangle::{self, SymmetricMatrix, cell_count};

/// Squares of such values can be summed exactly, over any number of rows.
const LARGEST_VALUE: f64 = 1e130;

/// Selects the matrix to compute. Weights are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Statistic {
    /// The Gramian is the sum of each row's outer product with itself.
    Gramian,
    /// The sample covariance has a divisor of one less than the number of rows.
    Covariance,
}

/// Describes one computation of a [`Statistic`], between two rounds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Moments {
    statistic: Statistic,
    input: InputStats,
    #[serde(deserialize_with = "memory::deserialize")]
    shifts: Vec<f64>,
    stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    /// The round sums each column and its squares.
    Measuring,
    /// The round sums them again after subtracting the means, where a covariance needs that.
    Centering,
    /// The round sums the products of all pairs of columns.
    Multiplying {
        /// Holds the sum of each column's deviations.
        #[serde(deserialize_with = "memory::deserialize")]
        sums: Vec<f64>,
        #[serde(deserialize_with = "memory::deserialize")]
        units: Vec<f64>,
    },
    Done(#[serde(deserialize_with = "memory::deserialize")] Vec<f64>),
}

impl Moments {
    /// The matrix of wider rows fits no Java array.
    pub const MAX_COLUMNS: usize = 46_340;

    /// Plans the computation for rows with these statistics.
    pub fn new(statistic: Statistic, input: InputStats) -> Result<Self> {
        check(statistic, &input)?;
        Ok(Self {
            statistic,
            input,
            shifts: memory::zeroed(input.columns)?,
            stage: Stage::Measuring,
        })
    }

    /// Names the coming round, for the reports of the plan's progress.
    pub fn phase(&self) -> &'static str {
        match self.stage {
            Stage::Measuring => "measuring",
            Stage::Centering => "centring",
            Stage::Multiplying { .. } | Stage::Done(_) => "multiplying",
        }
    }

    /// Returns the result, once the plan is done.
    pub fn matrix(&self) -> Option<SymmetricMatrix<'_>> {
        let Stage::Done(cells) = &self.stage else { return None };
        Some(SymmetricMatrix { size: self.input.columns, cells })
    }

    /// Returns the most memory that any round takes, for a worker with these `rows`.
    pub fn need(&self, rows: &LocalRows) -> Need {
        let sums = Need { shared: 0, per_thread: ColumnSums::working_bytes(&self.input) };
        products::need(rows, self.input.columns) + sums
    }

    /// Shifts each column whose mean exceeds its standard deviation; correcting any other for its
    /// mean afterwards loses one bit at most. A shifted column has entries in over half of the
    /// rows, so sparse rows stay sparse.
    fn choose_shifts(&mut self, measured: &ColumnSums) {
        let columns = measured.sums.iter().zip(&measured.squares);
        for (shift, (sum, &squares)) in self.shifts.iter_mut().zip(columns) {
            let mean = sum / self.input.rows as f64;
            if 2.0 * mean * sum > squares {
                *shift = mean;
            }
        }
    }

    /// Removes the rounding of the first sums from the shifts. The shift of a constant column
    /// becomes exactly its value, so all its covariances are exactly zero.
    fn refine_shifts(&mut self, sums: &mut [f64]) {
        let rows = self.input.rows as f64;
        for (shift, sum) in self.shifts.iter_mut().zip(sums).filter(|(shift, _)| **shift != 0.0) {
            let refined = *shift + *sum / rows;
            *sum -= rows * (refined - *shift);
            *shift = refined;
        }
    }

    fn finish(&self, sums: &[f64], units: &[f64], products: &[i64]) -> Result<Vec<f64>> {
        let (rows, columns) = (self.input.rows as f64, self.input.columns);
        if products.len() != cell_count(columns) {
            return Err(firesteel_rounds::Error::BadAnswer.into());
        }
        let mut cells = memory::with_capacity(products.len())?;
        for row in 0..columns {
            let (mean, products) = (sums[row] / rows, &products[cells.len()..]);
            cells.extend((row..columns).zip(products).map(|(column, &product)| {
                let product = product as f64 * units[row] * units[column];
                match self.statistic {
                    Statistic::Gramian => product,
                    Statistic::Covariance => (product - mean * sums[column]) / (rows - 1.0),
                }
            }));
        }
        Ok(cells)
    }
}

impl Stage {
    fn multiplying(ColumnSums { sums, squares }: ColumnSums) -> Result<Self> {
        Ok(Self::Multiplying {
            sums,
            units: memory::collect(squares.into_iter().map(triangle::unit))?,
        })
    }
}

fn check(statistic: Statistic, input: &InputStats) -> Result<()> {
    let needed = if statistic == Statistic::Covariance { 2 } else { 1 };
    if input.rows < needed {
        Err(Error::TooFewRows { found: input.rows, needed })
    } else if !(1..=Moments::MAX_COLUMNS).contains(&input.columns) {
        Err(Error::ColumnsOutOfRange { found: input.columns, most: Moments::MAX_COLUMNS })
    } else if input.values.largest > LARGEST_VALUE {
        Err(Error::Overflow(input.values.largest))
    } else {
        Ok(())
    }
}

impl Plan for Moments {
    type Worker = LocalRows;
    type Error = Error;

    fn is_done(&self) -> bool {
        self.matrix().is_some()
    }

    fn answer(&self, rows: &mut LocalRows, cancel: &Cancel) -> Result<Answer> {
        let input = &self.input;
        rows.require_part_of(input)?;
        // Every round reserves what the last one needs, so that a small budget is refused at once.
        rows.workspace.reserve(self.need(rows), "the products of all pairs of columns")?;
        let shifts = Shifts::new(&self.shifts)?;
        rows.workspace.run(|| match &self.stage {
            Stage::Measuring | Stage::Centering => ColumnSums::answer(input, rows, &shifts, cancel),
            Stage::Multiplying { units, .. } => Products::new(&shifts, units)?.answer(rows, cancel),
            Stage::Done(_) => Ok(Answer::default()),
        })
    }

    fn advance(&mut self, total: Answer, _: Host) -> Result<()> {
        self.stage = match &self.stage {
            Stage::Measuring => {
                let measured = ColumnSums::read(&self.input, &total)?;
                if self.statistic == Statistic::Covariance {
                    self.choose_shifts(&measured);
                }
                let is_shifted = self.shifts.iter().any(|&shift| shift != 0.0);
                if is_shifted { Stage::Centering } else { Stage::multiplying(measured)? }
            }
            Stage::Centering => {
                let mut measured = ColumnSums::read(&self.input, &total)?;
                self.refine_shifts(&mut measured.sums);
                Stage::multiplying(measured)?
            }
            Stage::Multiplying { sums, units } => {
                Stage::Done(self.finish(sums, units, &total.sums)?)
            }
            Stage::Done(_) => return Ok(()),
        };
        Ok(())
    }

    fn is_consistent(&self) -> bool {
        let columns = self.input.columns;
        self.input.is_consistent()
            && check(self.statistic, &self.input).is_ok()
            && self.shifts.len() == columns
            && match &self.stage {
                Stage::Measuring | Stage::Centering => true,
                Stage::Multiplying { sums, units } => {
                    sums.len() == columns && units.len() == columns
                }
                Stage::Done(cells) => cells.len() == cell_count(columns),
            }
    }
}
