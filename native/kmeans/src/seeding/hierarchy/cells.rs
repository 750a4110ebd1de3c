//! A pass in which each row meets only the centers of its own cell.

use firesteel_clusters::Shape;
use firesteel_nearest::{AnySearch, Point, Scratch, prepare_search};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::Answer;
use firesteel_scan::{LocalRows, Span, SpanCache, map_in_parallel};

use super::sample::Sample;
use crate::Centers;
use crate::error::Result;
use crate::pass::Pass;
use crate::shape::values_per_row;

/// Long spans have enough rows of each cell to fill the kernel.
const SPAN_VALUES: usize = 1 << 20;
const LONGEST_SPAN: usize = 1 << 15;
/// So many values of one cell's rows are copied side by side for its search.
const GATHERED_VALUES: usize = 1 << 17;

/// A row's cell, and its offset in the span.
type Member = (u32, u32);
/// The digest of the coarse centers and the sample, which together decide each cell's rows.
type Membership = (u128, Sample);

/// Remembers for a worker which sampled rows of each span lie in which cell.
#[derive(Default)]
pub(crate) struct CellMembers {
    known: Option<(Membership, SpanCache<Vec<Member>>)>,
}

/// Centers, each of which belongs to one cell. Every cell has at least one.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    /// A row is in the cell of the nearest of these.
    pub coarse: &'a Centers,
    pub centers: &'a Centers,
    pub cell_of: &'a [u32],
    pub sample: Sample,
}

/// Some rows of one cell, and their nearest centers in it.
pub(super) struct CellRows<'a> {
    /// Holds each row's index in its block.
    pub indices: &'a [usize],
    pub rows: &'a Centers,
    /// Each label is a position in `centers`.
    pub labels: &'a [u32],
    pub centers: &'a Centers,
    /// Holds the number that each of `centers` has among the centers of all cells.
    pub numbers: &'a [u32],
}

/// Returns the memory that each thread takes for a span's lists and its gathered rows.
pub(super) fn thread_bytes(shape: &Shape, rows: &LocalRows) -> u64 {
    let gathered = match shape.sparse {
        true => 4 * rows.reading_bytes() + 12 * shape.space.columns as u64,
        false => 16 * GATHERED_VALUES.max(shape.space.columns) as u64,
    };
    gathered + 64 * rows.longest_block().min(LONGEST_SPAN) as u64
}

impl CellMembers {
    /// Shows `visit` each span with every group of its rows, and what `start` made for that span.
    pub(super) fn scan<T>(
        &mut self,
        pass: Pass,
        cells: Cells,
        sums: usize,
        start: impl Fn(&Span) -> Result<T> + Sync,
        visit: impl Fn(&Span, CellRows, &T, &mut Answer) -> Result<()> + Sync,
    ) -> Result<Answer> {
        let Pass { shape, rows, cancel } = pass;
        let key = (cells.coarse.digest(cells.coarse.len()), cells.sample);
        let width = values_per_row(shape);
        let span_rows = (SPAN_VALUES / width).clamp(16, LONGEST_SPAN);
        let mut cache = match self.known.take().filter(|(known, _)| *known == key) {
            Some((_, cache)) => cache,
            None => rows.cache(span_rows, size_of::<Member>())?,
        };
        let search = |centers| prepare_search(shape.space, centers, rows.isa, cancel);
        let numbers = cells.numbers()?;
        let select = |numbers: &Vec<u32>| cells.centers.select(numbers.iter().map(|&it| it as _));
        let centers = map_in_parallel(numbers.len(), |cell| select(&numbers[cell]))?;
        let (coarse, searches) =
            (search(cells.coarse)?, map_in_parallel(centers.len(), |cell| search(&centers[cell]))?);

        let answer =
            rows.scan_cached(&mut cache, sums, cancel, |span, known, answer, scratch| {
                let members = match known {
                    Some(members) => members,
                    None => known.insert(cells.members(&coarse, span, scratch)?),
                };
                let (own, mut gathered) = (start(span)?, cells.centers.cleared());
                let groups = members.chunk_by(|a, b| a.0 == b.0);
                for group in groups.flat_map(|it| it.chunks(GATHERED_VALUES.div_ceil(width))) {
                    let (cell, first) = (group[0].0 as usize, span.range.start);
                    let indices = &memory::collect(group.iter().map(|it| first + it.1 as usize))?;
                    gathered.clear();
                    for &index in indices {
                        gathered.push_point(Point::of(&span.rows, index))?;
                    }
                    let labels = &mut memory::zeroed(group.len())?;
                    searches[cell].label_all(&gathered.rows(), 0..group.len(), labels, scratch)?;
                    let (rows, centers, numbers) = (&gathered, &centers[cell], &numbers[cell]);
                    visit(
                        span,
                        CellRows { indices, rows, labels, centers, numbers },
                        &own,
                        answer,
                    )?;
                }
                Result::<()>::Ok(())
            })?;
        self.known = Some((key, cache));
        Ok(answer)
    }
}

impl Cells<'_> {
    /// The numbers of each cell's centers.
    fn numbers(&self) -> Result<Vec<Vec<u32>>> {
        let mut numbers = memory::filled(Vec::new(), self.coarse.len())?;
        for (number, &cell) in (0..).zip(self.cell_of) {
            numbers[cell as usize].try_push(number)?;
        }
        Ok(numbers)
    }

    fn members(
        &self,
        coarse: &AnySearch,
        span: &Span,
        scratch: &mut Scratch,
    ) -> Result<Vec<Member>> {
        let mut cells = memory::zeroed(span.range.len())?;
        if self.coarse.len() > 1 {
            coarse.label_all(&span.rows, span.range.clone(), &mut cells, scratch)?;
        }
        let mut is_sampled = self.sample.takes(span);
        let mut members = memory::with_capacity(cells.len())?;
        members.extend(cells.into_iter().zip(0..).filter(|_| is_sampled()));
        members.sort_unstable();
        Ok(members)
    }
}
