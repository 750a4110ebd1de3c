//! Centers as part of a saved plan.

use firesteel_blocks::MAX_COLUMNS;
use firesteel_rounds::bulk::{self, Bulk};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Centers, Compressed};

/// What [`Centers`] are saved as. Both `offsets` and `indices` are empty for dense ones.
#[derive(Deserialize)]
struct Saved {
    columns: usize,
    #[serde(with = "bulk")]
    offsets: Vec<u32>,
    #[serde(with = "bulk")]
    indices: Vec<u32>,
    #[serde(with = "bulk")]
    values: Vec<f64>,
    #[serde(with = "bulk")]
    norms: Vec<f64>,
    #[serde(with = "bulk")]
    sparse_flags: Vec<u8>,
}

impl Serialize for Centers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (offsets, indices): (&[u32], &[u32]) =
            self.sparse.as_ref().map_or((&[], &[]), |it| (&it.offsets, &it.indices));
        let (values, norms, flags) = (Bulk(self.values()), Bulk(&self.norms), &self.sparse_flags);
        (self.columns(), Bulk(offsets), Bulk(indices), values, norms, Bulk(flags))
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Centers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let centers = Saved::deserialize(deserializer)?.checked();
        centers.ok_or_else(|| serde::de::Error::custom("the centers are malformed"))
    }
}

impl Saved {
    /// Returns `None` unless the parts fit together, since the bytes may have crossed a network.
    fn checked(self) -> Option<Centers> {
        let Self { columns, offsets, indices, values, norms, sparse_flags } = self;
        if columns > MAX_COLUMNS || sparse_flags.len() > norms.len() {
            return None;
        }
        let sparse = if offsets.is_empty() && indices.is_empty() {
            (norms.len().checked_mul(columns)? == values.len()).then_some(None)?
        } else {
            let is_row = |ends: &[u32]| {
                indices.get(ends[0] as usize..ends[1] as usize).is_some_and(|row| {
                    row.is_sorted_by(|a, b| a < b)
                        && row.last().is_none_or(|&last| (last as usize) < columns)
                })
            };
            let fits = offsets.len() == norms.len() + 1
                && (offsets[0], offsets[norms.len()] as usize) == (0, values.len())
                && indices.len() == values.len()
                && offsets.windows(2).all(is_row);
            fits.then_some(Some(Compressed { offsets, indices }))?
        };
        Some(Centers { columns, values, sparse, norms, sparse_flags })
    }
}
