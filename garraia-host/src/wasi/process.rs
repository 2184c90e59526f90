//! Arguments, variables and exit.

use wasmtime::{Caller, Error, Linker, Result, Store, WasmBacktrace};

use super::{MODULE, SUCCESS};
use crate::sandbox::memory::{self, OutOfBounds};
use crate::sandbox::{Guest, Stop};

#[derive(Clone, Copy)]
enum List {
    Arguments,
    Variables,
}

impl List {
    fn of(self, guest: &Guest) -> impl Iterator<Item = &str> {
        let (first, rest) = match self {
            Self::Arguments => (Some(&*guest.grants.manifest().plugin.name), &guest.arguments),
            Self::Variables => (None, &guest.grants.variables),
        };
        first.into_iter().chain(rest.iter().map(String::as_str))
    }
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    for (list, get_sizes, get) in
        [(List::Arguments, "args_sizes_get", "args_get"), (List::Variables, "environ_sizes_get", "environ_get")]
    {
        linker.func_wrap(
            MODULE,
            get_sizes,
            move |mut caller: Caller<Guest>, count: u32, size: u32| -> Result<i32> {
                let (mut memory, guest) = memory::split(&mut caller)?;
                memory.write_u32(count, list.of(guest).count() as u32)?;
                memory.write_u32(size, list.of(guest).map(|text| text.len() as u32 + 1).sum())?;
                Ok(SUCCESS)
            },
        )?;
        linker.func_wrap(
            MODULE,
            get,
            move |mut caller: Caller<Guest>, mut pointers: u32, mut texts: u32| -> Result<i32> {
                let (mut memory, guest) = memory::split(&mut caller)?;
                for text in list.of(guest) {
                    memory.write_u32(pointers, texts)?;
                    memory.write(texts, text.as_bytes())?;
                    let end = texts.checked_add(text.len() as u32).ok_or(OutOfBounds)?;
                    memory.write(end, &[0])?;
                    (pointers, texts) = (pointers.saturating_add(4), end.saturating_add(1));
                }
                Ok(SUCCESS)
            },
        )?;
    }
    linker.func_wrap(MODULE, "proc_exit", exit)?;
    linker.func_wrap(MODULE, "sched_yield", || SUCCESS)?;
    Ok(())
}

/// Wasmtime looks up source lines for an error that has no backtrace, which is slow and is never shown for an exit.
/// So it gets an empty one, from a store in which nothing runs.
fn exit(caller: Caller<Guest>, code: i32) -> Result<()> {
    Err(Error::from(Stop::Exit(code)).context(WasmBacktrace::capture(Store::new(caller.engine(), ()))))
}
