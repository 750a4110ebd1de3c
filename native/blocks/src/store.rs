//! The spill files of one data set.

use std::fs::File;
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use aes::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use firesteel_numerics::memory::{self, Pages};
use rustix::fs::{Advice, fadvise, statvfs};

use crate::{Budget, Error};

type Cipher = ctr::Ctr64BE<aes::Aes256>;

/// How much is encrypted at a time, so that spilling needs no second copy of a block.
const CIPHER_CHUNK: usize = 64 << 10;
/// One hint makes Linux read no more than the disk's read-ahead, which is seldom below this.
const HINT_BYTES: usize = 128 << 10;

/// Where the blocks of one data set live: in memory under the budget, else in spill files.
///
/// The files have no name, so they vanish with the store or with the process, however it ends.
pub struct Store {
    budget: Arc<Budget>,
    disks: Vec<Disk>,
    encrypt: bool,
    /// Copies leave this share of each disk free.
    spare_share: f64,
    spilled_blocks: AtomicUsize,
}

struct Disk {
    directory: PathBuf,
    file: OnceLock<SpillFile>,
    length: AtomicU64,
}

struct SpillFile {
    file: File,
    /// The key is random, and is never stored anywhere else.
    key: Option<[u8; 32]>,
}

/// Where one block is on disk.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    disk: usize,
    offset: u64,
    pub len: usize,
}

impl Store {
    /// A store that spills to `directories` in turn, with AES-256 in counter mode if `encrypt`.
    pub fn new(budget: Arc<Budget>, directories: Vec<PathBuf>, encrypt: bool) -> Arc<Self> {
        let disks = directories.into_iter().map(Disk::new).collect();
        Arc::new(Self {
            budget,
            disks,
            encrypt,
            spare_share: 0.0,
            spilled_blocks: AtomicUsize::new(0),
        })
    }

    /// Makes an empty store for copies, with the same budget, directories and encryption. Its files
    /// go with it. No copy is made on disk unless this `spare_share` of each is free.
    pub fn sibling(&self, spare_share: f64) -> Arc<Self> {
        let disks = self.disks.iter().map(|disk| Disk::new(disk.directory.clone())).collect();
        let (budget, spilled_blocks) = (Arc::clone(&self.budget), AtomicUsize::new(0));
        Arc::new(Self { budget, disks, encrypt: self.encrypt, spare_share, spilled_blocks })
    }

    pub(crate) fn require_spare_space(&self) -> Result<(), Error> {
        self.disks.iter().try_for_each(|disk| {
            let space = statvfs(&disk.directory).map_err(|error| disk.error(error.into()))?;
            let is_spare = space.f_bavail as f64 > self.spare_share * space.f_blocks as f64;
            is_spare.then_some(()).ok_or_else(|| disk.error(io::ErrorKind::StorageFull.into()))
        })
    }

    /// Bytes written to disk so far.
    pub fn spilled_bytes(&self) -> u64 {
        self.disks.iter().map(|disk| disk.length.load(Ordering::Relaxed)).sum()
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<Extent, Error> {
        let turn = self.spilled_blocks.fetch_add(1, Ordering::Relaxed);
        let index = turn.checked_rem(self.disks.len()).ok_or(Error::NowhereToSpill)?;
        let disk = &self.disks[index];
        let offset = disk.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        let written = disk.open(self.encrypt).and_then(|file| file.write(offset, bytes));
        written.map_err(|source| disk.error(source))?;
        Ok(Extent { disk: index, offset, len: bytes.len() })
    }

    /// Has the kernel start to read a `part` of `extent` into its cache, which a container can
    /// reclaim.
    pub(crate) fn read_ahead(&self, extent: Extent, part: Range<usize>) {
        let file = &self.disks[extent.disk].file.get().expect("an extent's file is open").file;
        for start in part.clone().step_by(HINT_BYTES) {
            let len = NonZero::new(HINT_BYTES.min(part.end - start) as u64);
            // If the disk has a fault, the read itself will report it.
            let _ = fadvise(file, extent.offset + start as u64, len, Advice::WillNeed);
        }
    }

    pub(crate) fn read(&self, extent: Extent, spare: Option<Pages>) -> Result<Pages, Error> {
        let mut pages = Pages::reusing(spare, extent.len)?;
        self.read_into(extent, 0, pages.bytes_mut()).map(|()| pages)
    }

    /// Fills `bytes` from `extent`, beginning with its byte `start`.
    pub(crate) fn read_into(
        &self,
        extent: Extent,
        start: usize,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        let disk = &self.disks[extent.disk];
        let file = disk.file.get().expect("an extent's file is open");
        file.read(extent.offset, start as u64, bytes).map_err(|source| disk.error(source))
    }
}

impl Disk {
    fn new(directory: PathBuf) -> Self {
        Self { directory, file: OnceLock::new(), length: AtomicU64::new(0) }
    }

    fn open(&self, encrypt: bool) -> io::Result<&SpillFile> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let mut key = encrypt.then_some([0; 32]);
        if let Some(key) = &mut key {
            getrandom::fill(key).map_err(|error| io::Error::other(error.to_string()))?;
        }
        let file = tempfile::tempfile_in(&self.directory)?;
        Ok(self.file.get_or_init(|| SpillFile { file, key }))
    }

    fn error(&self, source: io::Error) -> Error {
        Error::Spill { directory: self.directory.clone(), source }
    }
}

impl SpillFile {
    /// An offset is written once, so it serves as the nonce.
    fn cipher(&self, offset: u64) -> Option<Cipher> {
        let nonce = (u128::from(offset) << 64).to_be_bytes();
        self.key.map(|key| Cipher::new(&key.into(), &nonce.into()))
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let Some(mut cipher) = self.cipher(offset) else {
            return self.file.write_all_at(bytes, offset);
        };
        for (plain, at) in bytes.chunks(CIPHER_CHUNK).zip((offset..).step_by(CIPHER_CHUNK)) {
            let mut chunk = memory::copied(plain).map_err(io::Error::other)?;
            cipher.apply_keystream(&mut chunk);
            self.file.write_all_at(&chunk, at)?;
        }
        Ok(())
    }

    /// Reads what was written at `offset`, from its byte `start` on.
    fn read(&self, offset: u64, start: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(bytes, offset + start)?;
        if let Some(mut cipher) = self.cipher(offset) {
            cipher.seek(start);
            cipher.apply_keystream(bytes);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_disk(store: &Store, extent: Extent) -> Vec<u8> {
        let mut raw = vec![0; extent.len];
        store.disks[0].file.get().unwrap().file.read_exact_at(&mut raw, extent.offset).unwrap();
        raw
    }

    #[test]
    fn encrypted_blocks_read_back_but_differ_on_disk() {
        let plain = vec![7; 3 * CIPHER_CHUNK + 5];
        for encrypt in [false, true] {
            let store = Store::new(Budget::new(0), vec![std::env::temp_dir()], encrypt);
            let [first, second] = [(); 2].map(|()| store.write(&plain).unwrap());
            assert_eq!(store.read(second, None).unwrap().bytes(), plain);
            let mut part = [0; 100];
            store.read_into(second, CIPHER_CHUNK + 3, &mut part).unwrap();
            assert_eq!(part, [7; 100]);
            assert_eq!(on_disk(&store, first) != plain, encrypt);
            assert_eq!(on_disk(&store, first) != on_disk(&store, second), encrypt);
        }
    }

    #[test]
    fn a_file_that_was_cut_short_is_named_by_its_directory() {
        let store = Store::new(Budget::new(0), vec![std::env::temp_dir()], false);
        let extent = store.write(&[7; 100]).unwrap();
        store.disks[0].file.get().unwrap().file.set_len(50).unwrap();
        for error in
            [store.read(extent, None).err(), store.read_into(extent, 45, &mut [0; 9]).err()]
        {
            assert!(error.unwrap().to_string().contains(std::env::temp_dir().to_str().unwrap()));
        }
    }
}
