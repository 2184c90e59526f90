//! WASI preview 1.
//!
//! `wasmtime-wasi` does the file system, but setting it up costs more than a small call does. So the
//! calls that every program makes are answered here, and it starts only when a guest needs it.

mod clock;
mod files;
mod process;
mod quota;
mod stdio;

use wasmtime::{Linker, Result};
use wasmtime_wasi::p1::types::Errno;

pub use clock::Clock;
pub use files::Files;
pub use quota::DiskUsage;
pub use stdio::Stdio;

use crate::sandbox::Guest;

pub const MODULE: &str = "wasi_snapshot_preview1";

const SUCCESS: i32 = Errno::Success as i32;
/// As POSIX's `IOV_MAX`: it bounds the time that one call spends in the host.
const MAX_BUFFERS: u32 = 1024;

const FUNCTIONS: &str = "args_get args_sizes_get clock_res_get clock_time_get environ_get environ_sizes_get \
    fd_advise fd_allocate fd_close fd_datasync fd_fdstat_get fd_fdstat_set_flags fd_fdstat_set_rights \
    fd_filestat_get fd_filestat_set_size fd_filestat_set_times fd_pread fd_prestat_dir_name fd_prestat_get \
    fd_pwrite fd_read fd_readdir fd_renumber fd_seek fd_sync fd_tell fd_write path_create_directory \
    path_filestat_get path_filestat_set_times path_link path_open path_readlink path_remove_directory \
    path_rename path_symlink path_unlink_file poll_oneoff proc_exit proc_raise random_get sched_yield \
    sock_accept sock_recv sock_send sock_shutdown";

pub fn is_function(name: &str) -> bool {
    FUNCTIONS.split(' ').any(|function| function == name)
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wasmtime_wasi::p1::add_to_linker_async(linker, |guest| &mut guest.files().wasi)?;
    linker.allow_shadowing(true);
    process::link(linker)?;
    clock::link(linker)?;
    stdio::link(linker)?;
    files::link(linker)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_functions_is_the_linkers() {
        let engine = wasmtime::Engine::default();
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p1::add_to_linker_async(&mut linker, |wasi| wasi).unwrap();
        let mut store = wasmtime::Store::new(&engine, wasmtime_wasi::WasiCtx::builder().build_p1());
        let mut linked: Vec<_> = linker.iter(&mut store).map(|(_, name, _)| name).collect();
        linked.sort_unstable();
        assert_eq!(linked, FUNCTIONS.split(' ').collect::<Vec<_>>());
    }
}
