//! The calls that take a path: each is led to its declared folder, and counted against the limits.

use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::p1::types::{Errno, Filetype, Lookupflags, Oflags, Rights};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as wasi, WasiSnapshotPreview1};
use wiggle::GuestPtr;

use super::preopens::Preopen;
use crate::manifest::Access;
use crate::sandbox::memory::{self, GuestMemory};
use crate::sandbox::{Guest, mounts};
use crate::wasi::quota::Growth;
use crate::wasi::{MODULE, SUCCESS};

const MAX_OPEN_FILES: usize = 128;
/// As Linux's `PATH_MAX`.
const MAX_PATH_BYTES: u32 = 4096;

/// A folder's descriptor, and the pointer and length of a path in it.
type Place = (i32, i32, i32);

impl Guest {
    /// `None` for a path in no declared folder. If the guest wanted access to it, the user is told.
    fn place(
        &mut self,
        memory: &GuestMemory,
        given @ (fd, pointer, length): Place,
        wanted: Option<Access>,
    ) -> Option<Place> {
        if self.files().preopens.get(fd) != Some(Preopen::Root) {
            return Some(given);
        }
        let bytes = memory.bytes(pointer as u32, length as u32).ok().filter(|_| length as u32 <= MAX_PATH_BYTES)?;
        let (path, grants) = (std::str::from_utf8(bytes).ok()?, self.grants.clone());
        let permissions = &grants.manifest().permissions;
        let Some(found) = mounts::locate(permissions, path) else {
            self.deny(mounts::outside(permissions, path, wanted?));
            return None;
        };
        // The path must stay in the guest's memory, so a folder itself is named by the dot of `./data`.
        let (start, length) = match found.rest.len() {
            0 => (path.find('.')?, 1),
            rest => (path.len() - rest, rest),
        };
        Some((self.files().preopens.descriptor_of(found.index)?, pointer.wrapping_add(start as i32), length as i32))
    }

    /// If WASI refused a change in a read folder, tells the user which line would allow it.
    fn note_refusal(&mut self, errno: i32, directory: i32, wanted: Option<Access>) {
        if errno != Errno::Perm as i32 || wanted != Some(Access::Write) {
            return;
        }
        let Some(Preopen::Folder(index)) = self.files().preopens.get(directory) else { return };
        let grants = self.grants.clone();
        let permissions = &grants.manifest().permissions;
        if let Some((folder, Access::Read)) = permissions.folders().into_iter().nth(index) {
            let attempt = format!(
                "writing in \"{folder}\" was denied: it is a read folder, and a write folder's files are never packaged"
            );
            self.deny(mounts::denial(permissions, attempt, Some(folder.clone()), Access::Write));
        }
    }
}

/// Passes a function on to `wasmtime-wasi` once its paths are placed, if the disk quota has room for what it adds.
///
/// An undeclared path reads as missing, as on a stock host, so a library that looks for an optional file goes on.
macro_rules! forward {
    ($linker:ident, $wanted:expr, $name:ident($($argument:ident),*), $(($fd:ident, $path:ident, $length:ident))+ $(, $growth:expr)?) => {
        $linker.func_wrap_async(MODULE, stringify!($name), |mut caller, ($($argument,)*)| {
            Box::new(async move {
                let (mut memory, guest) = memory::split(&mut caller)?;
                $(let Some(($fd, $path, $length)) = guest.place(&memory, ($fd, $path, $length), $wanted) else {
                    return Ok(Errno::Noent as i32);
                };)+
                $(if !guest.reserve($growth).await? {
                    return Ok(Errno::Dquot as i32);
                })?
                let errno = wasi::$name(guest.wasi()?, &mut memory.for_wasi(), $($argument),*).await?;
                $(guest.note_refusal(errno, $fd, $wanted);)+
                Ok(errno)
            })
        })?;
    };
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    // Asking whether a file is there is no attempt to use it.
    const ASKS: Option<Access> = None;
    const WRITES: Option<Access> = Some(Access::Write);
    forward!(linker, ASKS, path_filestat_get(fd, flags, path, length, result), (fd, path, length));
    forward!(linker, ASKS, path_readlink(fd, path, length, buffer, capacity, result), (fd, path, length));
    forward!(
        linker,
        WRITES,
        path_filestat_set_times(fd, flags, path, length, read, changed, which),
        (fd, path, length)
    );
    forward!(linker, WRITES, path_remove_directory(fd, path, length), (fd, path, length));
    forward!(linker, WRITES, path_unlink_file(fd, path, length), (fd, path, length));
    forward!(
        linker,
        WRITES,
        path_rename(old_fd, old, old_length, fd, path, length),
        (old_fd, old, old_length)(fd, path, length)
    );
    forward!(
        linker,
        WRITES,
        path_link(old_fd, flags, old, old_length, fd, path, length),
        (old_fd, old, old_length)(fd, path, length),
        Growth::Entry
    );
    forward!(linker, WRITES, path_symlink(target, target_length, fd, path, length), (fd, path, length), Growth::Entry);
    forward!(linker, WRITES, path_create_directory(fd, path, length), (fd, path, length), Growth::Entry);
    linker.func_wrap_async(MODULE, "path_open", |caller, arguments| Box::new(open(caller, arguments)))?;
    Ok(())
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
    let wanted = if rights & Rights::FD_WRITE.bits() as i64 == 0 { Access::Read } else { Access::Write };
    let Some((fd, path, length)) = guest.place(&memory, (fd, path, length), Some(wanted)) else {
        return Ok(Errno::Noent as i32);
    };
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
    let (files, view) = (guest.wasi()?, &mut memory.for_wasi());
    let errno = wasi::path_open(files, view, fd, lookup, path, length, how, rights, inherited, flags, result).await?;
    if errno == SUCCESS {
        guest.files().open.insert(i32::from_le_bytes(memory.record(result as u32, 0)?));
    }
    guest.note_refusal(errno, fd, Some(wanted));
    Ok(errno)
}
