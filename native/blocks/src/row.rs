use crate::dictionary::{Dictionary, decode};

/// No row may have more columns than this.
pub const MAX_COLUMNS: usize = 1 << 26;

/// Borrows a row. Its form says how it is stored, and nothing about its values.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    /// The row has every column as a double.
    F64(&'a [f64]),
    /// The row has every column as a float, which holds it exactly.
    F32(&'a [f32]),
    /// The row has every column as the code of its value.
    Coded(&'a [u8], &'a Dictionary),
    /// The row has increasing columns and their values. All other columns are zero.
    Sparse(&'a [u32], &'a [f64]),
}

impl<'a> Row<'a> {
    /// Visits the stored entries in column order.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::F64(values) => values.iter().enumerate().for_each(|(at, &x)| visit(at, x)),
            Self::F32(values) => values.iter().enumerate().for_each(|(at, &x)| visit(at, x.into())),
            Self::Coded(codes, dictionary) => {
                codes
                    .iter()
                    .enumerate()
                    .for_each(|(at, &code)| visit(at, dictionary[usize::from(code)]));
            }
            Self::Sparse(columns, values) => {
                columns.iter().zip(values).for_each(|(&at, &x)| visit(at as usize, x));
            }
        }
    }

    /// Returns the column and value of the stored entry at `position`.
    #[inline(always)]
    pub fn entry(self, position: usize) -> Option<(usize, f64)> {
        match self {
            Self::F64(values) => Some((position, *values.get(position)?)),
            Self::F32(values) => Some((position, (*values.get(position)?).into())),
            Self::Coded(codes, dictionary) => {
                Some((position, dictionary[usize::from(*codes.get(position)?)]))
            }
            Self::Sparse(columns, values) => {
                Some((*columns.get(position)? as usize, values[position]))
            }
        }
    }

    /// Returns every column as f64, using `scratch` unless the row is stored that way. Reserve room
    /// for `columns` values in it first, because growing it here would abort if memory ran out.
    #[inline(always)]
    pub fn to_dense<'b>(self, columns: usize, scratch: &'b mut Vec<f64>) -> &'b [f64]
    where
        'a: 'b,
    {
        if let Self::F64(values) = self {
            return values;
        }
        scratch.clear();
        self.append_to(columns, scratch);
        scratch
    }

    /// Appends every column to `cells`, in which the caller reserves the room.
    #[inline(always)]
    pub fn append_to(self, columns: usize, cells: &mut Vec<f64>) {
        match self {
            Self::F64(values) => cells.extend_from_slice(values),
            Self::F32(values) => cells.extend(values.iter().map(|&x| f64::from(x))),
            Self::Coded(codes, dictionary) => decode(codes, dictionary, cells),
            Self::Sparse(..) => {
                let start = cells.len();
                cells.resize(start + columns, 0.0);
                self.for_each(|at, x| cells[start + at] = x);
            }
        }
    }

    /// Returns the Euclidean length, summed in column order as MLlib sums it.
    pub fn norm(self) -> f64 {
        let mut squares = 0.0;
        self.for_each(|_, x| squares += x * x);
        squares.sqrt()
    }
}
