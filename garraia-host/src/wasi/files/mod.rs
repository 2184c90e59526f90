//! The file system: `wasmtime-wasi` over the declared folders, with the limits that it lacks.

mod listing;

use std::collections::BTreeSet;
use std::time::Instant;

use wasmtime::{Caller, Linker, Result, format_err};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::{Errno, Filetype, Lookupflags, Oflags};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as wasi, WasiSnapshotPreview1};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};
use wiggle::GuestPtr;

use super::quota::{Growth, Meter};
use super::{MAX_BUFFERS, MODULE, SUCCESS};
use crate::manifest::Access;
use crate::sandbox::memory::{self, GuestMemory, OutOfBounds};
use crate::sandbox::{self, Grants, Guest, mounts};
use listing::Listings;

const MAX_OPEN_FILES: usize = 128;
/// The most that `wasmtime-wasi` copies out of the guest in one call; Wasmtime's own default.
const COPY_BUDGET: usize = 128 << 20;
const FIRST_MOUNT: i32 = 3;
/// `mnt0`, `data` and `/data`.
const NAMES_OF_A_FOLDER: usize = 3;

pub struct Files {
    pub wasi: WasiP1Ctx,
    pub open: BTreeSet<i32>,
    pub meter: Option<Meter>,
    listings: Listings,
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
        let fault = if expired { None } else { mount(&mut builder, grants).err().map(|error| format!("{error:#}")) };
        let (open, listings) = Default::default();
        Box::new(Self { wasi: builder.build_p1(), open, meter: None, listings, expired, fault, _in_use })
    }
}

/// Every folder as `mntN` first, so that each has the descriptor that a stock host gives it.
fn mount(builder: &mut WasiCtxBuilder, grants: &Grants) -> Result<()> {
    let mut named = Vec::new();
    for (index, (folder, access)) in grants.manifest().permissions.folders().into_iter().enumerate() {
        let path = mounts::open(grants, folder, access)?;
        let permissions = if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        builder.preopened_dir(&path, format!("mnt{index}"), permissions)?;
        named.push((path, folder, permissions));
    }
    // Go's runtime finds a folder only under an absolute name.
    for start in ["", "/"] {
        for (path, folder, permissions) in &named {
            builder.preopened_dir(path, format!("{start}{folder}"), *permissions)?;
        }
    }
    Ok(())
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
        let files = self.files();
        if let Some(fault) = &files.fault {
            return Err(format_err!("{fault}"));
        }
        files.wasi.set_hostcall_fuel(COPY_BUDGET);
        Ok(&mut files.wasi)
    }

    fn moved(&mut self, from: i32, to: Option<i32>) {
        self.stdio.moved(from, to);
        self.files().listings.forget(from);
        if self.files().open.remove(&from) {
            self.files().open.extend(to);
        }
    }

    /// WASI refused a change. If that was in a read folder, tell the user which line would allow it.
    fn note_refusal(&mut self, errno: i32, directory: i32) {
        if errno != Errno::Perm as i32 {
            return;
        }
        let grants = self.grants.clone();
        let permissions = &grants.manifest().permissions;
        let folders = permissions.folders();
        let mount = usize::try_from(directory.saturating_sub(FIRST_MOUNT))
            .ok()
            .and_then(|index| folders.iter().cycle().take(NAMES_OF_A_FOLDER * folders.len()).nth(index));
        if let Some((&folder, Access::Read)) = mount {
            let attempt = format!(
                "writing in \"{folder}\" was denied: it is a read folder, and a write folder's files are never packaged"
            );
            self.deny(mounts::denial(permissions, attempt, Some(folder.clone()), Access::Write));
        }
    }
}

/// `wasmtime-wasi` writes the first buffer that is not empty, and no more.
pub fn write_length(memory: &GuestMemory, buffers: u32, count: u32) -> Result<u64, OutOfBounds> {
    let mut lengths = (0..count.min(MAX_BUFFERS)).map(|index| Ok(u64::from(memory.buffer(buffers, index)?.1)));
    lengths.find(|length| !matches!(length, Ok(0))).unwrap_or(Ok(0))
}

/// Passes a function on to `wasmtime-wasi` if the disk quota has room for what it adds.
macro_rules! within_quota {
    ($linker:ident, $memory:ident, $name:ident($($argument:ident: $type:ty),*), $growth:expr) => {
        $linker.func_wrap_async(MODULE, stringify!($name), |mut caller, ($($argument,)*): ($($type,)*)| {
            Box::new(async move {
                let (mut $memory, guest) = memory::split(&mut caller)?;
                let growth = $growth;
                if !guest.reserve(growth).await? {
                    return Ok(Errno::Dquot as i32);
                }
                wasi::$name(guest.wasi()?, &mut $memory.for_wasi(), $($argument),*).await
            })
        })?;
    };
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    within_quota!(linker, memory, path_create_directory(fd: i32, path: i32, length: i32), Growth::Entry);
    within_quota!(linker, memory, path_symlink(target: i32, target_length: i32, fd: i32, path: i32, length: i32), Growth::Entry);
    within_quota!(linker, memory, path_link(from_fd: i32, flags: i32, from: i32, from_length: i32, fd: i32, path: i32, length: i32), Growth::Entry);
    within_quota!(linker, memory, fd_filestat_set_size(fd: i32, size: i64), Growth::Write { fd, offset: Some(size as u64), length: 0 });
    linker.func_wrap_async(MODULE, "fd_pwrite", |caller, arguments| Box::new(write_at(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "path_open", |caller, arguments| Box::new(open(caller, arguments)))?;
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

type OpenArguments = (i32, i32, i32, i32, i32, i64, i64, i32, i32);

async fn open(
    mut caller: Caller<'_, Guest>,
    (fd, lookup, path, length, how, rights, inherited, flags, result): OpenArguments,
) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    if guest.files().open.len() >= MAX_OPEN_FILES {
        return Ok(Errno::Mfile as i32);
    }
    let name = GuestPtr::new((path as u32, length as u32));
    let existing =
        guest.wasi()?.path_filestat_get(&mut memory.for_wasi(), fd.into(), Lookupflags::SYMLINK_FOLLOW, name).await;
    match existing.map(|file| file.filetype) {
        Ok(Filetype::RegularFile | Filetype::Directory) => {}
        // Opening a pipe or a device could block past any deadline.
        Ok(_) => return Ok(Errno::Notsup as i32),
        Err(_) if how & i32::from(Oflags::CREAT.bits()) != 0 && !guest.reserve(Growth::Entry).await? => {
            return Ok(Errno::Dquot as i32);
        }
        Err(_) => {}
    }
    let errno = wasi::path_open(
        guest.wasi()?,
        &mut memory.for_wasi(),
        fd,
        lookup,
        path,
        length,
        how,
        rights,
        inherited,
        flags,
        result,
    )
    .await?;
    if errno == SUCCESS {
        guest.files().open.insert(i32::from_le_bytes(memory.record(result as u32, 0)?));
    } else if rights & wasmtime_wasi::p1::types::Rights::FD_WRITE.bits() as i64 != 0 {
        guest.note_refusal(errno, fd);
    }
    Ok(errno)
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
