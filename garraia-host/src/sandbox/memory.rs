//! A guest's memory, where every pointer is checked.

use wasmtime::{Caller, Result, format_err};

use super::Guest;

pub struct GuestMemory<'a>(pub &'a mut [u8]);

#[derive(Debug, thiserror::Error)]
#[error("it gave the host a pointer or a length that is outside its memory")]
pub struct OutOfBounds;

/// The memory and the host's side of the instance, borrowed together.
pub fn split<'a>(caller: &'a mut Caller<'_, Guest>) -> Result<(GuestMemory<'a>, &'a mut Guest)> {
    let memory = match caller.data().memory {
        Some(memory) => memory,
        None => {
            let export = caller.data().grants.plugin.memory;
            let memory = export.and_then(|export| caller.get_module_export(&export)?.into_memory());
            *caller.data_mut().memory.insert(memory.ok_or_else(|| format_err!("it exports no memory"))?)
        }
    };
    let (bytes, guest) = memory.data_and_store_mut(caller);
    Ok((GuestMemory(bytes), guest))
}

impl GuestMemory<'_> {
    pub fn bytes(&self, pointer: u32, length: u32) -> Result<&[u8], OutOfBounds> {
        self.0.get(pointer as usize..).and_then(|rest| rest.get(..length as usize)).ok_or(OutOfBounds)
    }

    pub fn bytes_mut(&mut self, pointer: u32, length: u32) -> Result<&mut [u8], OutOfBounds> {
        self.0.get_mut(pointer as usize..).and_then(|rest| rest.get_mut(..length as usize)).ok_or(OutOfBounds)
    }

    pub fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<(), OutOfBounds> {
        self.bytes_mut(pointer, bytes.len().try_into().map_err(|_| OutOfBounds)?)?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn write_u32(&mut self, pointer: u32, value: u32) -> Result<(), OutOfBounds> {
        self.write(pointer, &value.to_le_bytes())
    }

    /// Entry `index` of an array of records of `N` bytes.
    pub fn record<const N: usize>(&self, array: u32, index: u32) -> Result<[u8; N], OutOfBounds> {
        let pointer = index.checked_mul(N as u32).and_then(|offset| array.checked_add(offset)).ok_or(OutOfBounds)?;
        self.bytes(pointer, N as u32)?.try_into().map_err(|_| OutOfBounds)
    }

    /// Entry `index` of an array of WASI's `iovec`: a pointer and a length.
    pub fn buffer(&self, array: u32, index: u32) -> Result<(u32, u32), OutOfBounds> {
        let both = u64::from_le_bytes(self.record(array, index)?);
        Ok((both as u32, (both >> 32) as u32))
    }

    pub fn for_wasi(&mut self) -> wiggle::GuestMemory<'_> {
        wiggle::GuestMemory::Unshared(self.0)
    }
}
