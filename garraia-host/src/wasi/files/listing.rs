//! `fd_readdir`. A guest lists a folder a few names at a time, and `wasmtime-wasi` reads all of it for each
//! such call. So it is asked once, and the rest is served from its answer.

use std::collections::BTreeMap;

use wasmtime::{Caller, Result};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::{GuestMemory, GuestPtr};

use crate::sandbox::{Guest, memory};
use crate::wasi::SUCCESS;

/// Room for half a million names, and the most that a call keeps. Pages that are not written cost nothing.
const ROOM: u32 = 32 << 20;
/// WASI's `dirent`, which its name follows.
const HEADER_BYTES: usize = 24;
const NAME_LENGTH: std::ops::Range<usize> = 16..20;

/// The folders that a call is listing, by descriptor.
#[derive(Default)]
pub struct Listings(BTreeMap<i32, Listing>);

struct Listing {
    entries: Vec<u8>,
    /// Where each entry starts. A cookie is an index here.
    starts: Vec<usize>,
}

impl Listings {
    pub fn forget(&mut self, fd: i32) {
        self.0.remove(&fd);
    }

    fn keep(&mut self, fd: i32, listing: Listing) {
        // One that is dropped here is read again when the guest goes on with it.
        if self.0.values().chain([&listing]).map(|kept| kept.entries.len()).sum::<usize>() > ROOM as usize {
            self.0.clear();
        }
        self.0.insert(fd, listing);
    }
}

impl Listing {
    async fn read(wasi: &mut WasiP1Ctx, fd: i32) -> Result<Self, wasmtime_wasi::p1::types::Error> {
        let mut room = ROOM;
        let entries = loop {
            let mut buffer = vec![0; room as usize];
            let memory = &mut GuestMemory::Unshared(&mut buffer);
            let used = wasi.fd_readdir(memory, fd.into(), GuestPtr::new(0), room, 0).await?;
            if used < room {
                break buffer[..used as usize].to_vec();
            }
            room = room.checked_mul(4).ok_or(Errno::Overflow)?;
        };
        let next = |start: &usize| {
            let length = entries[*start..].get(NAME_LENGTH)?.try_into().ok()?;
            Some(start + HEADER_BYTES + u32::from_le_bytes(length) as usize)
        };
        Ok(Self { starts: std::iter::successors(Some(0), next).collect(), entries })
    }

    fn after(&self, cookie: u64) -> &[u8] {
        let start = usize::try_from(cookie).ok().and_then(|index| self.starts.get(index));
        start.map_or(&[], |start| &self.entries[*start..])
    }
}

pub async fn read(
    mut caller: Caller<'_, Guest>,
    (fd, buffer, capacity, cookie, result): (i32, u32, u32, u64, u32),
) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    // Cookie 0 is a rewind, which must show the folder as it is now.
    if cookie == 0 || !guest.files().listings.0.contains_key(&fd) {
        match Listing::read(guest.wasi()?, fd).await {
            Ok(listing) => guest.files().listings.keep(fd, listing),
            Err(error) => return Ok(error.downcast()? as i32),
        }
    }
    let Some(listing) = guest.files().listings.0.get(&fd) else { return Ok(Errno::Badf as i32) };
    let rest = listing.after(cookie);
    let part = &rest[..rest.len().min(capacity as usize)];
    memory.write(buffer, part)?;
    memory.write_u32(result, part.len() as u32)?;
    Ok(SUCCESS)
}
