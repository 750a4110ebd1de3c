//! How the rows of a span lie in tiles, and what is kept for each tile.

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_blocks::Rows;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{LANES, Lanes, with_simd};

use crate::arena::{Arena, Slab};
use crate::dense::kernel::PADDING;
use crate::dense::packed::{Encoding, PackingBuffers};
use crate::dense::rows_in_lanes::{PANELS, TILE_ROWS};
use crate::dense::screen::Screen;
use crate::error::Result;
use crate::prefetch::prefetch_row;

/// Each center that may be a row's nearest adds its number plus this to the row's *votes*. So votes
/// below twice this come from a single center, and name the row's label.
pub(crate) const VOTE: f32 = 65536.0;

/// The rows of a span, in tiles.
pub(crate) struct TiledRows {
    /// Holds for each tile the votes of its rows, and then its slack for each center.
    pub states: Slab,
    pub panels: Slab,
    /// The offset of the row at each position. The last tile is filled up with its last row.
    pub order: Slab,
}

impl TiledRows {
    pub(crate) fn bytes_per_row(encoding: Encoding, k: usize) -> usize {
        4 * (encoding.panel_len() + 2) + (4 * k.next_multiple_of(LANES)).div_ceil(TILE_ROWS)
    }

    /// Packs the rows from `first` on into tiles, in the order of `offsets`. They have no labels
    /// yet, and no slack.
    pub(crate) fn new(
        screen: &Screen,
        arena: &Arena,
        rows: &Rows,
        first: usize,
        offsets: &[u32],
    ) -> Result<Self> {
        let encoding = screen.scanned.encoding;
        let (tiles, len) = (offsets.len().div_ceil(TILE_ROWS), encoding.panel_len());
        let slack = per_center(screen.centers.len(), PADDING, |_| 0.0)?;
        let mut states = arena.slab(tiles * (PANELS + slack.len()))?;
        let (mut panels, mut order) =
            (arena.slab(tiles * PANELS * len)?, arena.slab(tiles * PANELS)?);

        let (filled, rest) = cast_slice_mut(&mut order).split_at_mut(offsets.len());
        filled.copy_from_slice(offsets);
        rest.fill(offsets[offsets.len() - 1]);

        let (offsets, packing) = (cast_slice::<_, u32>(&order), &mut PackingBuffers::default());
        packing.prepare(encoding, rows, true)?;
        let each_tile =
            states.chunks_mut(PANELS + slack.len()).zip(panels.chunks_mut(PANELS * len));
        with_simd!(screen.isa, |simd| for (tile, (state, panels)) in each_tile.enumerate() {
            state[PANELS..].copy_from_slice(&slack);
            for (panel, lanes) in panels.chunks_mut(len).enumerate() {
                let offsets = &offsets[(tile * PANELS + panel) * LANES..];
                for &later in offsets.iter().skip(LANES).take(LANES) {
                    prefetch_row(rows, first + later as usize);
                }
                let mut indices = [0; LANES];
                for lane in 0..LANES {
                    indices[lane] = first + offsets[lane] as usize;
                }
                encoding.pack_panel(simd, &screen.frame, rows, &indices, lanes, packing);
            }
        });
        Ok(Self { states, panels, order })
    }
}

/// Makes vectors with the `value` of each of `count` centers, and `padding` in the lanes that are
/// left.
pub(crate) fn per_center(
    count: usize,
    padding: f32,
    value: impl Fn(usize) -> f32,
) -> Result<Vec<Lanes>> {
    let mut vectors = memory::filled(Lanes([padding; LANES]), count.div_ceil(LANES))?;
    let lanes: &mut [f32] = cast_slice_mut(&mut vectors);
    lanes[..count].iter_mut().enumerate().for_each(|(center, lane)| *lane = value(center));
    Ok(vectors)
}
