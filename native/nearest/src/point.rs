//! A row or a center, as distances need it.

use firesteel_blocks::{Row, Rows};
use firesteel_numerics::memory::TryGrow;

use crate::error::Result;

/// A row or a center, with what the expressions need besides its values.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    /// The values may be stored in any form.
    pub row: Row<'a>,
    /// The norm is NaN for dense Euclidean rows, which seldom need it.
    pub norm: f64,
    /// Whether MLlib would hold it as a sparse vector, and so measure it by norms.
    pub arrived_sparse: bool,
}

impl<'a> Point<'a> {
    /// Borrows the row of `rows` at `index`.
    #[inline(always)]
    pub fn of(rows: &Rows<'a>, index: usize) -> Self {
        Self {
            row: rows.row(index),
            norm: rows.norm(index).unwrap_or(f64::NAN),
            arrived_sparse: rows.arrived_sparse(index),
        }
    }

    /// Returns the same point with plain values. If its row is coded, they are written to
    /// `decoded`.
    #[inline(always)]
    pub(crate) fn decoded(self, decoded: &'a mut Vec<f64>) -> Result<Self> {
        let Row::Coded(codes, _) = self.row else { return Ok(self) };
        decoded.clear();
        decoded.try_room(codes.len())?;
        Ok(Self { row: Row::F64(self.row.to_dense(codes.len(), decoded)), ..self })
    }

    /// Its norm, which is computed now if it was not kept.
    #[inline(always)]
    pub fn measured_norm(self) -> f64 {
        if self.norm.is_nan() { self.row.norm() } else { self.norm }
    }
}
