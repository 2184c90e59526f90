//! `max_disk_mb`, which WASI has no notion of.
//!
//! The folders are measured when a call first writes, and growth is counted from there. Deletions
//! are not counted: they are found by measuring again when the count reaches the limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use garraia::wire::PARTIAL_PREFIX;
use parking_lot::Mutex;
use wasmtime::Result;
use wasmtime_wasi::p1::types::{Fdflags, Filestat};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::GuestMemory;

use crate::Denial;
use crate::sandbox::{Guest, Stop};

/// What a name costs, so that empty files cannot be made without end.
const ENTRY_BYTES: u64 = 4096;

/// How long a measurement serves later calls, which then need not walk the folders.
const FRESH: Duration = Duration::from_secs(1);

/// The bytes in use, shared by the calls that write at about the same time.
pub type Meter = Arc<AtomicU64>;

#[derive(Default)]
pub struct DiskUsage(Mutex<Option<(Instant, Meter)>>);

pub enum Growth {
    Entry,
    /// At the descriptor's own position if there is no offset.
    Write {
        fd: i32,
        offset: Option<u64>,
        length: u64,
    },
}

impl Guest {
    /// Counts the growth if it fits. If not, the user is told which limit was met.
    pub async fn reserve(&mut self, growth: Growth) -> Result<bool> {
        let bytes = match growth {
            Growth::Entry => ENTRY_BYTES,
            Growth::Write { fd, offset, length } => self.growth_of(fd, offset, length).await?,
        };
        if bytes == 0 {
            return Ok(true);
        }
        let (meter, limit) = (self.meter()?, self.grants.manifest().limits.max_disk_mb);
        let fits = |used: u64| used.checked_add(bytes).filter(|total| *total <= limit.mebibytes());
        let take = || meter.fetch_update(Ordering::SeqCst, Ordering::SeqCst, fits).is_ok();
        if take() {
            return Ok(true);
        }
        let counted = meter.load(Ordering::SeqCst);
        let actual = self.measure()? + self.deleted_but_open().await?;
        // Only what was freed is taken off, since other calls may have added to the count meanwhile.
        let _ =
            meter.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |now| Some(actual + now.saturating_sub(counted)));
        if take() {
            return Ok(true);
        }
        self.deny(Denial {
            attempt: format!("a write was denied: the write folders are at their limit, `max_disk_mb = {limit}`"),
            fix: Some("delete files, or raise it under [limits] in plugin.toml".into()),
        });
        Ok(false)
    }

    /// Zero for a bad descriptor, whose write fails by itself.
    async fn growth_of(&mut self, fd: i32, offset: Option<u64>, length: u64) -> Result<u64> {
        let Some(Filestat { size, .. }) = self.stat(fd).await? else { return Ok(0) };
        let (wasi, memory) = (self.wasi()?, &mut GuestMemory::Unshared(&mut []));
        let appends =
            wasi.fd_fdstat_get(memory, fd.into()).await.is_ok_and(|file| file.fs_flags.contains(Fdflags::APPEND));
        let position = offset.or_else(|| wasi.fd_tell(memory, fd.into()).ok()).unwrap_or(size);
        let start = if appends { position.max(size) } else { position };
        Ok(start.saturating_add(length).saturating_sub(size))
    }

    async fn stat(&mut self, fd: i32) -> Result<Option<Filestat>> {
        Ok(self.wasi()?.fd_filestat_get(&mut GuestMemory::Unshared(&mut []), fd.into()).await.ok())
    }

    fn meter(&mut self) -> Result<Meter, Stop> {
        if let Some(meter) = &self.files().meter {
            return Ok(meter.clone());
        }
        let mut shared = self.grants.disk.0.lock();
        let meter = match &*shared {
            Some((measured, meter)) if measured.elapsed() < FRESH || Arc::strong_count(meter) > 1 => meter.clone(),
            _ => shared.insert((Instant::now(), Arc::new(self.measure()?.into()))).1.clone(),
        };
        drop(shared);
        Ok(self.files().meter.insert(meter).clone())
    }

    fn measure(&self) -> Result<u64, Stop> {
        let folders = self.grants.manifest().permissions.filesystem_write_paths.iter();
        let entries =
            folders.flat_map(|folder| walkdir::WalkDir::new(folder.under(self.grants.write_root())).min_depth(1));
        entries.flatten().filter(|entry| !self.clear_if_abandoned(entry)).try_fold(0, |total, entry| {
            self.check_deadline()?;
            Ok(total + ENTRY_BYTES + entry.metadata().ok().filter(|file| file.is_file()).map_or(0, |file| file.len()))
        })
    }

    /// Deletes what a call left when it was stopped in the middle of the SDK's `fs::write`.
    fn clear_if_abandoned(&self, entry: &walkdir::DirEntry) -> bool {
        let (root, timeout) = (self.grants.write_root(), self.grants.manifest().limits.timeout());
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        // Through cap-std, since a guest could put a link in a folder's place meanwhile.
        let delete = || {
            let folder = cap_std::fs::Dir::open_ambient_dir(root, cap_std::ambient_authority()).ok()?;
            folder.remove_file(entry.path().strip_prefix(root).ok()?).ok()
        };
        entry.file_name().as_encoded_bytes().starts_with(PARTIAL_PREFIX.as_bytes())
            && age().is_some_and(|age| age > timeout)
            && delete().is_some()
    }

    /// Such a file is in no folder, yet still takes space.
    async fn deleted_but_open(&mut self) -> Result<u64> {
        let mut total = 0;
        for fd in self.files().open.clone() {
            total += self.stat(fd).await?.filter(|file| file.nlink == 0).map_or(0, |file| file.size);
        }
        Ok(total)
    }
}
