//! The standard streams, served from memory. Any other descriptor goes on to the file system.

use bytes::{Buf, Bytes};
use garraia::wire::{LOG_PREFIX, UTF8_STDIN_DEVICE};
use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::p1::wasi_snapshot_preview1 as wasi;

use super::quota::Growth;
use super::{MAX_BUFFERS, MODULE, SUCCESS};
use crate::capability::log;
use crate::sandbox::memory;
use crate::sandbox::{Guest, Stop};

pub struct Stdio {
    stdin: Bytes,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    limit: usize,
    /// The numbers of stdin, stdout and stderr, which a guest may close or move.
    descriptors: [Option<i32>; 3],
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    In,
    Out,
    Err,
}

impl Stdio {
    pub fn new(stdin: Bytes, limit: usize) -> Self {
        Self { stdin, stdout: Vec::new(), stderr: Vec::new(), limit, descriptors: [Some(0), Some(1), Some(2)] }
    }

    /// Follows a descriptor that was closed (`None`) or given another number.
    pub fn moved(&mut self, from: i32, to: Option<i32>) {
        self.descriptors.iter_mut().filter(|fd| **fd == Some(from)).for_each(|fd| *fd = to);
    }

    fn stream(&self, fd: i32) -> Option<Stream> {
        Some([Stream::In, Stream::Out, Stream::Err][self.descriptors.iter().position(|own| *own == Some(fd))?])
    }

    fn append(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), Stop> {
        let (buffer, name) =
            if stream == Stream::Out { (&mut self.stdout, "stdout") } else { (&mut self.stderr, "stderr") };
        let room = self.limit - buffer.len();
        buffer.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room { Err(Stop::OutputLimit(name)) } else { Ok(()) }
    }
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    linker.func_wrap_async(MODULE, "fd_read", |caller, arguments| Box::new(read(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "fd_write", |caller, arguments| Box::new(write(caller, arguments)))?;
    linker.func_wrap_async(MODULE, "fd_filestat_get", |caller, arguments| Box::new(stat(caller, arguments)))?;
    Ok(())
}

async fn read(mut caller: Caller<'_, Guest>, (fd, buffers, count, result): (i32, u32, u32, u32)) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    if guest.stdio.stream(fd) != Some(Stream::In) {
        return Box::pin(wasi::fd_read(
            guest.wasi()?,
            &mut memory.for_wasi(),
            fd,
            buffers as i32,
            count as i32,
            result as i32,
        ))
        .await;
    }
    let (stdin, mut total) = (&mut guest.stdio.stdin, 0u32);
    for index in 0..count.min(MAX_BUFFERS) {
        let (pointer, capacity) = memory.buffer(buffers, index)?;
        let length = stdin.len().min(capacity.min(u32::MAX - total) as usize);
        memory.write(pointer, &stdin[..length])?;
        stdin.advance(length);
        total += length as u32;
    }
    memory.write_u32(result, total)?;
    Ok(SUCCESS)
}

async fn write(mut caller: Caller<'_, Guest>, (fd, buffers, count, result): (i32, u32, u32, u32)) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    let count = count.min(MAX_BUFFERS);
    let Some(stream @ (Stream::Out | Stream::Err)) = guest.stdio.stream(fd) else {
        return Box::pin(async {
            let growth =
                Growth::Write { fd, offset: None, length: super::files::write_length(&memory, buffers, count)? };
            if !guest.reserve(growth).await? {
                return Ok(Errno::Dquot as i32);
            }
            wasi::fd_write(guest.wasi()?, &mut memory.for_wasi(), fd, buffers as i32, count as i32, result as i32).await
        })
        .await;
    };
    let mut total = 0u32;
    for index in 0..count {
        let (pointer, length) = memory.buffer(buffers, index)?;
        let bytes = memory.bytes(pointer, length)?;
        match bytes.strip_prefix(LOG_PREFIX.as_bytes()) {
            Some(entry) if stream == Stream::Err && log::from_stderr(guest, entry) => {}
            _ => guest.stdio.append(stream, bytes)?,
        }
        total = total.saturating_add(length);
    }
    memory.write_u32(result, total)?;
    Ok(SUCCESS)
}

/// Stdin has a size, so that a guest can read it in one go; and an SDK plugin is spared checking it.
async fn stat(mut caller: Caller<'_, Guest>, (fd, result): (i32, u32)) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    if guest.stdio.stream(fd) != Some(Stream::In) {
        return Box::pin(wasi::fd_filestat_get(guest.wasi()?, &mut memory.for_wasi(), fd, result as i32)).await;
    }
    let mut stat = [0; 64];
    if guest.grants.plugin.description.is_some() && simdutf8::basic::from_utf8(&guest.stdio.stdin).is_ok() {
        stat[..8].copy_from_slice(&UTF8_STDIN_DEVICE.to_le_bytes());
    }
    stat[32..40].copy_from_slice(&(guest.stdio.stdin.len() as u64).to_le_bytes());
    memory.write(result, &stat)?;
    Ok(SUCCESS)
}
