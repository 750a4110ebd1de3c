//! Reads rows from raw files, and cuts them into batches as the JVM would.

use std::fs::File;
use std::io::{Read, Result};
use std::path::Path;

use bytemuck::Pod;
use firesteel_blocks::{BATCH_ROWS, BATCH_VALUE_BYTES, Batch, DENSE_ROW, Values};

/// The contents of the files that hold rows.
pub struct Input {
    columns: usize,
    doubles: Vec<f64>,
    floats: Vec<f32>,
    entries: Vec<i32>,
    indices: Vec<i32>,
}

/// Reads a file of numbers. An absent file counts as empty.
pub fn read<T: Pod>(directory: &Path, name: &str) -> Result<Vec<T>> {
    let path = directory.join(name);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let mut numbers = bytemuck::zeroed_vec(path.metadata()?.len() as usize / size_of::<T>());
    File::open(path)?.read_exact(bytemuck::cast_slice_mut(&mut numbers))?;
    Ok(numbers)
}

impl Input {
    pub fn read(directory: &Path, columns: usize) -> Result<Self> {
        let (doubles, floats) = (read(directory, "values.f64")?, read(directory, "values.f32")?);
        let mut entries = read(directory, "entries.i32")?;
        if entries.is_empty() {
            entries = vec![DENSE_ROW; (doubles.len() + floats.len()) / columns];
        }
        Ok(Self { columns, doubles, floats, entries, indices: read(directory, "indices.i32")? })
    }

    pub fn batches(&self) -> Vec<Batch<'_>> {
        let capacity = BATCH_VALUE_BYTES / if self.floats.is_empty() { 8 } else { 4 };
        let width = (self.doubles.len() + self.floats.len()).div_ceil(self.entries.len());
        let mut start = 0;
        let batch = |entries| {
            let given = |&count: &i32| usize::try_from(count).unwrap_or(self.columns);
            let span = start..start + <[i32]>::iter(entries).map(given).sum::<usize>();
            start = span.end;
            let values = match self.doubles.get(span.clone()) {
                Some(doubles) => Values::F64(doubles),
                None => Values::F32(&self.floats[span.clone()]),
            };
            let indices = self.indices.get(span).unwrap_or_default();
            Batch { columns: self.columns, entries, values, indices, weights: None }
        };
        self.entries.chunks((capacity / width).clamp(1, BATCH_ROWS)).map(batch).collect()
    }
}
