//! Answers the rounds, and keeps from one to the next whatever the budget has room for.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use firesteel_clusters::{Shape, Sums};
use firesteel_numerics::memory;
use firesteel_numerics::simd::with_simd;
use firesteel_rounds::{Answer, Cancel, add_into};
use firesteel_scan::{LocalRows, SpanCache, map_in_parallel};

use crate::assignment::{Assignment, Divider, NONE, RowCache, Scratch};
use crate::descent::Descent;
use crate::error::Result;
use crate::level::Split;
use crate::tallies::Tallies;
use crate::tree::{Node, extends};

/// Holds some partitions, and what earlier rounds have found out about their rows.
pub struct Worker {
    pub(crate) rows: LocalRows,
    /// A round takes this out, and puts it back only if it succeeds.
    kept: Option<Kept>,
    effort: (u64, u64),
}

struct Kept {
    shape: Shape,
    nodes: Vec<Node>,
    cache: SpanCache<RowCache>,
    level: Option<KeptLevel>,
}

/// Holds what lets the next iteration of a level visit only the rows near a plane.
struct KeptLevel {
    parents: Vec<Option<u32>>,
    dividers: Vec<Divider>,
    header: Vec<i64>,
    sums: Sums,
}

impl From<LocalRows> for Worker {
    fn from(rows: LocalRows) -> Self {
        Self { rows, kept: None, effort: (0, 0) }
    }
}

impl Worker {
    /// Returns how many rows the iterations have measured, and how many they would have without
    /// bounds.
    pub fn effort(&self) -> (u64, u64) {
        self.effort
    }

    /// Answers with the tallies and the sums of the children of `splits`.
    pub(crate) fn iterate(
        &mut self,
        shape: &Shape,
        nodes: &[Node],
        splits: &[Split],
        cancel: &Cancel,
    ) -> Result<Answer> {
        let mut kept = self.take_kept(shape, nodes)?;
        let parents = memory::collect(splits.iter().map(|split| split.parent))?;
        let before = kept.level.take().filter(|level| level.parents == parents);
        let is_revision = before.is_some();
        let dividers = map_in_parallel(splits.len(), |at| {
            let pivot = splits[at].parent.map(|parent| &nodes[parent as usize].center);
            let earlier = before.as_ref().map(|level| &level.dividers[at]);
            Divider::new(&shape.space, &splits[at], pivot, earlier)
        })?;
        let assignment = assignment(shape, nodes, &parents, &dividers)?;
        let (rows, len) = (&self.rows, assignment.tallies.len(2 * splits.len()));
        let (mut header, mut sums) = match before {
            Some(level) => (level.header, level.sums),
            None => (memory::zeroed(len)?, Sums::new(shape, 2 * splits.len(), len, &rows.budget)?),
        };
        let (adder, measured) = (sums.adder()?, AtomicU64::new(0));
        let mut answer =
            rows.scan_cached(&mut kept.cache, len, cancel, |span, entry, answer, scratch| {
                let count = with_simd!(rows.isa, |simd| match entry {
                    Some(entry) if is_revision => assignment.revise(simd, span, entry, scratch),
                    _ => assignment.start(simd, span, entry, scratch),
                })?;
                measured.fetch_add(count as u64, Relaxed);
                let entry = entry.as_ref().expect("`start` has filled it");
                assignment.apply(rows.isa, span, entry, scratch, &mut answer.sums, &adder)
            })?;
        drop(adder);
        add_into(&mut header, &answer.sums);
        answer.sums.copy_from_slice(&header);
        let passed = (0..2 * splits.len()).map(|child| assignment.tallies.read(&header, child).0);
        self.effort = (self.effort.0 + measured.into_inner(), self.effort.1 + passed.sum::<u64>());
        sums.withhold_lists(|child| splits[child / 2].is_settled);
        if kept.cache.is_filled() {
            let sums = sums.copy_into(&mut answer, &rows.budget)?;
            kept.level = sums.map(|sums| KeptLevel { parents, dividers, header, sums });
        } else {
            sums.move_into(&mut answer)?;
        }
        self.kept = Some(kept);
        Ok(answer)
    }

    /// Returns how many rows end at each node.
    pub(crate) fn count(
        &mut self,
        shape: &Shape,
        nodes: &[Node],
        cancel: &Cancel,
    ) -> Result<Answer> {
        let (mut cache, rows) = (self.take_kept(shape, nodes)?.cache, &self.rows);
        let assignment = assignment(shape, nodes, &[], &[])?;
        rows.scan_cached(
            &mut cache,
            nodes.len(),
            cancel,
            |span, entry, answer, scratch: &mut Scratch| {
                with_simd!(rows.isa, |simd| assignment.start(simd, span, entry, scratch))?;
                entry
                    .iter()
                    .flat_map(|it| &it.nodes)
                    .for_each(|&node| answer.sums[node as usize] += 1);
                Ok(())
            },
        )
    }

    fn take_kept(&mut self, shape: &Shape, nodes: &[Node]) -> Result<Kept> {
        let own = memory::collect(nodes.iter().cloned())?;
        let is_of_rows =
            |kept: &Kept| (kept.shape.space, kept.shape.input) == (shape.space, shape.input);
        match self.kept.take().filter(|kept| is_of_rows(kept) && extends(nodes, &kept.nodes)) {
            Some(kept) => {
                let level =
                    kept.level.filter(|_| kept.shape == *shape && kept.nodes.len() == nodes.len());
                Ok(Kept { shape: *shape, nodes: own, level, ..kept })
            }
            None => {
                let cache = self.rows.cache(span_rows(shape), RowCache::BYTES_PER_ROW)?;
                Ok(Kept { shape: *shape, nodes: own, cache, level: None })
            }
        }
    }
}

/// Returns the rows of a span, which are few enough to be still in the cache when they are summed.
pub(crate) fn span_rows(shape: &Shape) -> usize {
    let width = (shape.input.entries / shape.input.rows).max(1) as usize;
    ((1 << 15) / width).clamp(64, 4096)
}

fn assignment<'a>(
    shape: &Shape,
    nodes: &'a [Node],
    parents: &[Option<u32>],
    dividers: &'a [Divider],
) -> Result<Assignment<'a>> {
    // Until there is a root, all rows are at its position.
    let mut split_of = memory::filled(NONE, nodes.len().max(1))?;
    parents.iter().zip(0..).for_each(|(parent, at)| split_of[parent.unwrap_or(0) as usize] = at);
    let (distance, tallies) = (shape.space.distance, Tallies::new(&shape.input));
    Ok(Assignment {
        distance,
        descent: Descent::new(shape.space, nodes)?,
        split_of,
        dividers,
        tallies,
    })
}
