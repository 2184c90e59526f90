//! The file system: `wasmtime-wasi` over the declared folders, with the limits that it lacks.

mod listing;
mod paths;
mod preopens;

use std::collections::BTreeSet;
use std::time::Instant;

use wasmtime::{Caller, Linker, Result, format_err};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as wasi, WasiSnapshotPreview1};

use super::quota::{Growth, Meter};
use super::{MAX_BUFFERS, MODULE, SUCCESS};
use crate::sandbox::memory::{self, GuestMemory, OutOfBounds};
use crate::sandbox::{self, Grants, Guest, mounts};
use listing::Listings;
use preopens::Preopens;

/// The most that `wasmtime-wasi` copies in one call, unless the guest's memory is larger; Wasmtime's own default.
const COPY_BUDGET: u64 = 128 << 20;

pub struct Files {
    pub wasi: WasiP1Ctx,
    pub open: BTreeSet<i32>,
    pub meter: Option<Meter>,
    listings: Listings,
    preopens: Preopens,
    /// Set when a file call came after the deadline.
    pub expired: bool,
    /// Why the folders could not be mounted. The guest is stopped when it looks for them.
    fault: Option<String>,
    /// Keeps an upgrade from deleting the read folders that this call has mounted.
    _in_use: Option<std::fs::File>,
}

impl Files {
    async fn new(grants: &Grants, deadline: Instant) -> Box<Self> {
        let mut builder = WasiCtxBuilder::new();
        // A file call is quicker than the trip to another thread. Sleeps never come this way.
        builder.allow_blocking_current_thread(true);
        let still = mounts::hold_still(grants, deadline).await;
        let _in_use = mounts::mark_in_use(grants);
        let expired = still.is_err();
        let mounted = if expired { Ok(Preopens::default()) } else { Preopens::open(&mut builder, grants) };
        let fault = mounted.as_ref().err().map(|error| format!("{error:#}"));
        let preopens = mounted.unwrap_or_default();
        let (open, listings) = Default::default();
        Box::new(Self { wasi: builder.build_p1(), open, meter: None, listings, preopens, expired, fault, _in_use })
    }
}

impl Guest {
    pub fn files(&mut self) -> &mut Files {
        let is_late = self.check_deadline().is_err();
        let files = self.files.get_or_insert_with(|| sandbox::block_on(Files::new(&self.grants, self.deadline)));
        // Code without a loop meets no tick, and the calls that `wasmtime-wasi` links cannot be made to trap
        // from here. So the files are taken away, and whatever it still asks for fails at once.
        if is_late && !files.expired {
            (files.wasi, files.listings, files.expired) = (WasiCtxBuilder::new().build_p1(), Listings::default(), true);
        }
        files
    }

    pub fn wasi(&mut self) -> Result<&mut WasiP1Ctx> {
        let budget = self.grants.manifest().limits.max_memory_mb.mebibytes().max(COPY_BUDGET);
        let files = self.files();
        if let Some(fault) = &files.fault {
            return Err(format_err!("{fault}"));
        }
        files.wasi.set_hostcall_fuel(budget.try_into().unwrap_or(usize::MAX));
        Ok(&mut files.wasi)
    }

    fn moved(&mut self, from: i32, to: Option<i32>) {
        self.stdio.moved(from, to);
        self.files().listings.forget(from);
        self.files().preopens.moved(from, to);
        if self.files().open.remove(&from) {
            self.files().open.extend(to);
        }
    }
}

/// `wasmtime-wasi` writes the first buffer that is not empty, and no more.
pub fn write_length(memory: &GuestMemory, buffers: u32, count: u32) -> Result<u64, OutOfBounds> {
    let mut lengths = (0..count.min(MAX_BUFFERS)).map(|index| Ok(u64::from(memory.buffer(buffers, index)?.1)));
    lengths.find(|length| !matches!(length, Ok(0))).unwrap_or(Ok(0))
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    paths::link(linker)?;
    linker.func_wrap_async(MODULE, "fd_filestat_set_size", |caller, arguments| Box::new(resize(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "fd_pwrite", |caller, arguments| Box::new(write_at(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "fd_close", |caller, arguments| Box::new(close(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "fd_renumber", |caller, arguments| Box::new(renumber(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "fd_readdir", |caller, arguments| Box::new(listing::read(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "fd_prestat_get", |caller, arguments| Box::new(find_mount(caller, arguments)))?;
    Ok(())
}

async fn find_mount(mut caller: Caller<'_, Guest>, (fd, result): (i32, i32)) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    // Many runtimes ask at start-up, whether or not they use files.
    if !guest.grants.manifest().permissions.filesystem {
        // Rust's asks only when it has a path to open.
        if guest.grants.plugin.description.is_some() {
            guest.deny(mounts::no_folders());
        }
        return Ok(Errno::Badf as i32);
    }
    // A program's first file call is this one, so a wait for an upgrade holds no thread.
    if guest.files.is_none() {
        guest.files = Some(Box::pin(Files::new(&guest.grants, guest.deadline)).await);
    }
    wasi::fd_prestat_get(guest.wasi()?, &mut memory.for_wasi(), fd, result)
}

async fn write_at(
    mut caller: Caller<'_, Guest>,
    (fd, buffers, count, offset, result): (i32, u32, u32, i64, i32),
) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    let growth = Growth::Write { fd, offset: Some(offset as u64), length: write_length(&memory, buffers, count)? };
    if !guest.reserve(growth).await? {
        return Ok(Errno::Dquot as i32);
    }
    wasi::fd_pwrite(
        guest.wasi()?,
        &mut memory.for_wasi(),
        fd,
        buffers as i32,
        count.min(MAX_BUFFERS) as i32,
        offset,
        result,
    )
    .await
}

async fn resize(mut caller: Caller<'_, Guest>, (fd, size): (i32, i64)) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    if !guest.reserve(Growth::Write { fd, offset: Some(size as u64), length: 0 }).await? {
        return Ok(Errno::Dquot as i32);
    }
    wasi::fd_filestat_set_size(guest.wasi()?, &mut memory.for_wasi(), fd, size).await
}

async fn close(mut caller: Caller<'_, Guest>, (fd,): (i32,)) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    let errno = wasi::fd_close(guest.wasi()?, &mut memory.for_wasi(), fd).await?;
    guest.moved(fd, None);
    Ok(errno)
}

async fn renumber(mut caller: Caller<'_, Guest>, (from, to): (i32, i32)) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    let errno = wasi::fd_renumber(guest.wasi()?, &mut memory.for_wasi(), from, to).await?;
    if errno == SUCCESS && from != to {
        guest.moved(to, None);
        guest.moved(from, Some(to));
    }
    Ok(errno)
}
