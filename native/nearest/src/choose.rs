//! Which pruning strategy suits a fit, and why. No other file knows them all.
//!
//! The first that suits the shape and fits the memory is taken: Tiles, Elkan, Yinyang, Hamerly. All
//! give the same labels, so the choice rests on speed alone. `benchmarks/ablation.md` has the
//! gains.

use std::sync::{Arc, Mutex};

use firesteel_blocks::{Budget, Rows};
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::simd::Isa;

use crate::arena::Arena;
use crate::centers::Centers;
use crate::dense::balls::suits_balls;
use crate::dense::frame::Frame;
use crate::dense::quantize::{WIDEST_QUANTIZED, keeps_apart, saves_time};
use crate::domain::Domain;
use crate::error::Result;
use crate::point::Point;
use crate::pruning::center_order::{inverse, nearby_order};
use crate::pruning::elkan::Elkan;
use crate::pruning::hamerly::Hamerly;
use crate::pruning::step::Pruning;
use crate::pruning::strategy::Strategy;
use crate::pruning::tiles::Tiles;
use crate::pruning::unpruned::Unpruned;
use crate::pruning::yinyang::Yinyang;
use crate::pruning::yinyang::groups::Groups;

use crate::space::{Space, suits_the_screen};
use crate::sparse::table::Table;

/// Bounds may take one part in this many of the budget.
const BUDGET_SHARE: u64 = 4;
/// Up to this many columns, rows are kept in tiles even if they cannot be quantized.
const NARROW: usize = 48;
/// Up to this many columns, quantized rows are worth keeping in tiles. The strategies with bounds
/// per row would pack them anew in every iteration.
const WIDEST_IN_TILES: usize = 255;
/// On a CPU with fast integers, tiles win for such rows as long as k × columns is at most this.
const HEAVIEST_IN_TILES: usize = 1 << 17;
/// A bound per center repays its upkeep once a row takes about this many multiply-adds, or as long
/// to read.
const HEAVY_ROW: usize = 1 << 14;
/// In more columns, the centers of weakly clustered rows settle too close together for 16 bits
/// without the relative bounds that [`Elkan`] has.
const WIDEST_QUANTIZED_ANEW: usize = 512;

/// A sample of the rows takes at most 4 MiB.
const SAMPLE_VALUES: usize = 1 << 19;
/// The table of a sparse search is filled in every round, so it may take only this much per row.
const TABLE_BYTES_PER_ROW: u64 = 512;

/// Takes a count and a visitor, and shows the visitor up to that many rows. Each comes as its
/// block's rows and its index among them.
type Sampler<'a> = dyn Fn(usize, &mut dyn FnMut(&Rows, usize)) + 'a;

/// The rows that a [`Pruning`] is chosen for.
pub struct Workload<'a> {
    /// The instruction set of the kernels.
    pub isa: Isa,
    /// How many rows there are.
    pub rows: u64,
    /// The memory of the bounds counts against this budget.
    pub budget: &'a Arc<Budget>,
    /// Whether the centers will move, without which keeping bounds does not pay.
    pub more_to_come: bool,
    /// Gives a sample of the rows.
    pub sample: &'a Sampler<'a>,
}

/// All that the choice depends on.
struct Choice<'a> {
    domain: &'a Domain,
    centers: &'a Centers,
    workload: &'a Workload<'a>,
    /// The bytes that all bounds together may take.
    room: u64,
}

impl Pruning {
    /// Picks the strategy that suits the shape of the data and the memory at hand.
    pub fn choose(space: Space, centers: &Centers, workload: &Workload) -> Result<Self> {
        if !workload.more_to_come || !suits_the_screen(centers) {
            // A search sets its own outliers aside.
            let domain = Domain::with_inliers(space, None);
            return Ok(Self { domain, strategy: Box::new(unpruned(centers, workload)) });
        }
        let (domain, budget) = (Domain::new(space, centers)?, workload.budget);
        let room = budget.room_for_caches().min(budget.limit() / BUDGET_SHARE);
        let strategy = Choice { domain: &domain, centers, workload, room }.strategy()?;
        Ok(Self { domain, strategy })
    }
}

fn unpruned(centers: &Centers, workload: &Workload) -> Unpruned {
    let bytes = Table::bytes(centers);
    let repays = Table::suits(centers)
        && bytes <= workload.rows * TABLE_BYTES_PER_ROW
        && is_enabled("table");
    let table_room = repays.then(|| workload.budget.try_cache(bytes)).flatten();
    Unpruned { table_room, spare: Mutex::default() }
}

impl Choice<'_> {
    fn strategy(&self) -> Result<Box<dyn Strategy>> {
        let frame = Frame::new(self.domain, self.centers)?;
        if let Some(is_quantized) = self.tiles_encoding(&frame)? {
            if let Some(arena) = self.arena(Tiles::row_bytes(self.centers, is_quantized)) {
                let ranks = inverse(&nearby_order(self.centers, 1)?)?;
                return Ok(Box::new(Tiles { frame, arena, ranks, is_quantized }));
            }
        } else if let Some(elkan) = self.elkan()? {
            return Ok(Box::new(elkan));
        }
        Ok(match self.yinyang(&frame)? {
            Some(yinyang) => Box::new(yinyang),
            None => Box::new(Hamerly { is_quantized: self.quantizes(&frame, self.centers.len())? }),
        })
    }

    /// Returns `None` if tiles do not suit the shape, and otherwise whether to quantize their rows.
    fn tiles_encoding(&self, frame: &Frame) -> Result<Option<bool>> {
        let (k, columns) = (self.centers.len(), self.centers.columns());
        let heaviest = if self.workload.isa.favors_pairs() { HEAVIEST_IN_TILES } else { HEAVY_ROW };
        let is_light = columns <= NARROW || (columns <= WIDEST_IN_TILES && k * columns <= heaviest);
        // The more columns, the less the rows of neighboring clusters have in common.
        if !is_light || k > (20 * columns).max(8192 / columns) {
            return Ok(None);
        }
        // Tiles wait for memory, so quantizing pays on any CPU.
        let is_quantized =
            keeps_apart(self.workload.isa, frame, self.domain.space.distance, self.centers)?;
        Ok(((is_quantized || columns <= NARROW) && is_enabled("tiles")).then_some(is_quantized))
    }

    fn elkan(&self) -> Result<Option<Elkan>> {
        let (k, columns) = (self.centers.len(), self.centers.columns());
        // With many more centers than columns, their bounds cost more than the distances left.
        let suits =
            columns <= WIDEST_QUANTIZED && k <= 2 * columns && k.max(64) * columns >= HEAVY_ROW;
        let arena = self.arena(Elkan::row_bytes(self.centers));
        let Some(arena) = arena.filter(|_| suits && is_enabled("elkan")) else { return Ok(None) };
        // Centers settle around the rows' middle, and near the origin they lose least to 16 bits.
        let (mut sample, mut pushed) = (Centers::empty(columns, false), Ok(()));
        (self.workload.sample)((SAMPLE_VALUES / columns).min(256), &mut |rows, index| {
            if pushed.is_ok() {
                pushed = sample.push_point(Point::of(rows, index));
            }
        });
        let points = pushed.map(|()| if sample.len() > 0 { &sample } else { self.centers })?;
        Ok(Some(Elkan { frame: Frame::amid(self.domain, points, points.len())?, arena }))
    }

    fn yinyang(&self, frame: &Frame) -> Result<Option<Yinyang>> {
        // In very few columns, the balls of a plain scan rule out more than groups do.
        if suits_balls(self.domain.space.distance, self.centers) {
            return Ok(None);
        }
        let (k, rows) = (self.centers.len(), self.workload.rows);
        // Each row needs four bytes for each group, after those for its label and its upper bound.
        let most = (self.room / 4 / rows.max(1)).saturating_sub(2);
        let groups = Groups::choose(self.centers, most as usize)?;
        let Some(groups) = groups.filter(|_| is_enabled("yinyang")) else { return Ok(None) };

        // An active row is compared with few of the groups.
        Ok(Some(Yinyang { groups, is_quantized: self.quantizes(frame, k / 8)? }))
    }

    /// Whether to quantize a row anew each time that it is compared with `compared` centers.
    fn quantizes(&self, frame: &Frame, compared: usize) -> Result<bool> {
        let (isa, distance) = (self.workload.isa, self.domain.space.distance);
        Ok(self.centers.columns() <= WIDEST_QUANTIZED_ANEW
            && saves_time(isa, frame, distance, self.centers, compared)?)
    }

    /// Makes an arena with `bytes_per_row` for each row, if there is room for that and the labels.
    fn arena(&self, bytes_per_row: usize) -> Option<Arena> {
        let bytes = self.workload.rows * (bytes_per_row as u64 + 4);
        (bytes < self.room).then(|| Arena::new(bytes))
    }
}
