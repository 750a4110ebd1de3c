//! One bound per tile of 48 rows and center, for narrow rows, where a bound per row would cost as
//! much as the distances that it saves.
//!
//! The rows are sorted so that neighbors want the same centers, and kept as panels. A tile's bound
//! for a center is its *slack*: no row of the tile is nearer to that center than to its nearest
//! plus the slack. A tile is compared only with the centers whose slack is used up.

mod layout;
mod pass;
mod ties;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_blocks::{Rows, Values};
use firesteel_numerics::simd::with_simd;

use self::layout::{TiledRows, VOTE, per_center};
use self::pass::TileScreen;
use super::strategy::{Assigner, Movement, SpanBounds, Strategy};
use crate::arena::Arena;
use crate::centers::Centers;
use crate::dense::frame::Frame;
use crate::dense::packed::Encoding;
use crate::dense::roundoff::ROUND_DOWN;
use crate::dense::row_order::{along_curve, by_cluster};
use crate::dense::rows_in_lanes::{PANELS, TILE_ROWS};
use crate::dense::screen::Screen;
use crate::error::Result;
use crate::labels::{Move, apply_labels};
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;

/// This strategy packs the rows only once, so it keeps one frame for the whole fit.
pub(crate) struct Tiles {
    pub frame: Frame,
    pub arena: Arena,
    /// Each center's place in an order of nearby ones.
    pub ranks: Vec<u32>,
    pub is_quantized: bool,
}

struct Prepared<'a> {
    tiles: &'a Tiles,
    centers: TileScreen<'a>,
}

impl Tiles {
    pub(crate) fn row_bytes(centers: &Centers, is_quantized: bool) -> usize {
        TiledRows::bytes_per_row(
            Encoding { columns: centers.columns(), is_quantized },
            centers.len(),
        )
    }
}

impl Strategy for Tiles {
    fn bytes_per_row(&self, centers: &Centers) -> usize {
        Self::row_bytes(centers, self.is_quantized)
    }

    fn prepare<'a>(&'a self, movement: Movement<'a>) -> Result<Box<dyn Assigner + 'a>> {
        let (frame, drift) = (self.frame.try_clone()?, movement.drift()?.of_center);
        let centers = TileScreen {
            screen: Screen::new(frame, self.is_quantized, movement.domain, movement.refiner, None)?,
            drift: per_center(drift.len(), 0.0, |at| drift[at])?,
        };
        Ok(Box::new(Prepared { tiles: self, centers }))
    }
}

impl Assigner for Prepared<'_> {
    fn start(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<SpanBounds> {
        match self.centers.screen.values_for_balls(chosen.rows, chosen.offsets.len()) {
            Some(values) => self.sort_along_curve(chosen, values, labels, scratch),
            None => self.sort_by_cluster(chosen, labels, scratch),
        }
        .map(SpanBounds::new)
    }

    fn update(
        &self,
        rows: &Rows,
        first: usize,
        labels: &mut [u32],
        bounds: &mut SpanBounds,
        scratch: &mut Scratch,
    ) -> Result<(Vec<Move>, usize)> {
        let (new_labels, distances) =
            self.centers.track(rows, first, bounds.get(), scratch.get())?;
        Ok((apply_labels(new_labels, labels), distances as usize))
    }
}

impl Prepared<'_> {
    /// Labels the rows, and then sorts them by label and distance.
    fn sort_by_cluster(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<TiledRows> {
        let TileScreen { screen, drift } = &self.centers;
        let upper = screen.label(chosen, labels, scratch.get())?.upper;
        let order = by_cluster(chosen.offsets, labels, &self.tiles.ranks, &upper)?;
        let mut tiles =
            TiledRows::new(screen, &self.tiles.arena, chosen.rows, chosen.first, &order)?;
        let states = tiles.states.chunks_mut(PANELS + drift.len());
        for (state, offsets) in states.zip(cast_slice::<_, u32>(&tiles.order).chunks(TILE_ROWS)) {
            for (vote, &offset) in cast_slice_mut(state).iter_mut().zip(offsets) {
                *vote = VOTE + labels[offset as usize] as i32 as f32;
            }
        }
        Ok(tiles)
    }

    /// Sorts the rows by position, so that a ball around each tile gives its first slack.
    fn sort_along_curve(
        &self,
        chosen: Selection,
        values: Values,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<TiledRows> {
        let (TileScreen { screen, drift }, Selection { rows, first, offsets, .. }) =
            (&self.centers, chosen);
        let (columns, errors) = (screen.centers.columns(), screen.scanned.errors);
        let order = along_curve(values, columns, first, offsets)?;
        let mut tiles = TiledRows::new(screen, &self.tiles.arena, rows, first, &order)?;
        let states = tiles.states.chunks_mut(PANELS + drift.len());
        let each_tile = states.zip(tiles.panels.chunks(PANELS * (columns + 1)));
        with_simd!(screen.isa, |simd| for (state, panels) in each_tile {
            let slack = &mut state[PANELS..];
            let ball = screen.ball_around(simd, panels, slack);
            for slack in &mut cast_slice_mut::<_, f32>(slack)[..screen.centers.len()] {
                *slack = (errors.lower(*slack, ball.error) - ball.reach) * ROUND_DOWN;
            }
        });
        apply_labels(self.centers.track(rows, first, &mut tiles, scratch.get())?.0, labels);
        Ok(tiles)
    }
}
