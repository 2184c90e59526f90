//! The standard streams and the arguments, in as few host calls as WASI allows.

#[cfg(target_family = "wasm")]
pub use wasi::*;

#[cfg(not(target_family = "wasm"))]
pub use native::*;

#[cfg(target_family = "wasm")]
mod wasi {
    const STDIN: u32 = 0;
    const STDOUT: u32 = 1;
    const STDERR: u32 = 2;

    #[repr(C)]
    struct Buffer(*const u8, usize);

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        fn args_sizes_get(count: *mut usize, bytes: *mut usize) -> u32;
        fn args_get(pointers: *mut *mut u8, bytes: *mut u8) -> u32;
        fn fd_filestat_get(fd: u32, stat: *mut [u64; 8]) -> u32;
        fn fd_read(fd: u32, buffers: *const Buffer, count: usize, read: *mut usize) -> u32;
        fn fd_write(fd: u32, buffers: *const Buffer, count: usize, written: *mut usize) -> u32;
    }

    // Preview 1 has no `dup`, so `cargo garraia build` keeps `print!` out of the result by
    // pointing every call of `fd_write` at `__garraia_write_stray`, except the two below.

    #[unsafe(no_mangle)]
    unsafe extern "C" fn __garraia_write_stray(
        fd: u32,
        buffers: *const Buffer,
        count: usize,
        written: *mut usize,
    ) -> u32 {
        // SAFETY: the caller's arguments are those of `fd_write`.
        unsafe { __garraia_write(if fd == STDOUT { STDERR } else { fd }, buffers, count, written) }
    }

    #[unsafe(no_mangle)]
    #[inline(never)]
    unsafe extern "C" fn __garraia_write(fd: u32, buffers: *const Buffer, count: usize, written: *mut usize) -> u32 {
        // SAFETY: the caller's arguments are those of `fd_write`.
        unsafe { fd_write(fd, buffers, count, written) }
    }

    pub fn tool_name() -> Option<String> {
        let (mut count, mut size) = (0, 0);
        // SAFETY: both pointers are to live integers.
        if unsafe { args_sizes_get(&mut count, &mut size) } != 0 || count < 2 {
            return None;
        }
        let (mut pointers, mut bytes) = (vec![std::ptr::null_mut(); count], vec![0; size]);
        // SAFETY: the buffers have the sizes that the host asked for, and it ends each argument with a zero.
        let name = unsafe {
            (args_get(pointers.as_mut_ptr(), bytes.as_mut_ptr()) == 0)
                .then(|| std::ffi::CStr::from_ptr(pointers[1].cast()))
        };
        Some(name?.to_str().ok()?.to_owned())
    }

    /// Whether stdin has the device number that only our host gives it; and its size, or zero if the host knows none.
    fn stat_stdin() -> (bool, usize) {
        let mut stat = [0; 8];
        // SAFETY: a `filestat` is 64 bytes.
        unsafe { fd_filestat_get(STDIN, &mut stat) };
        (stat[0] == crate::wire::UTF8_STDIN_DEVICE, stat[4] as usize)
    }

    pub fn is_our_host() -> bool {
        stat_stdin().0
    }

    /// `None` if it is not UTF-8.
    pub fn read_stdin() -> Option<String> {
        let (is_checked, size) = stat_stdin();
        let mut input = Vec::<u8>::with_capacity(size);
        while size == 0 || input.len() < size {
            if input.len() == input.capacity() {
                input.reserve(4096);
            }
            let spare = input.spare_capacity_mut();
            let (buffer, mut read) = (Buffer(spare.as_mut_ptr().cast(), spare.len()), 0);
            // SAFETY: the host fills the first `read` bytes of the spare capacity.
            unsafe {
                if fd_read(STDIN, &buffer, 1, &mut read) != 0 || read == 0 {
                    break;
                }
                input.set_len(input.len() + read);
            }
        }
        if is_checked && input.len() == size {
            // SAFETY: the host, which a guest cannot but trust, has checked these very bytes.
            return Some(unsafe { String::from_utf8_unchecked(input) });
        }
        String::from_utf8(input).ok()
    }

    pub fn write_stdout(bytes: &[u8]) {
        write_all(STDOUT, bytes);
    }

    pub fn write_stderr(bytes: &[u8]) {
        write_all(STDERR, bytes);
    }

    fn write_all(fd: u32, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let mut written = 0;
            // SAFETY: the buffer describes a live slice.
            if unsafe { __garraia_write(fd, &Buffer(bytes.as_ptr(), bytes.len()), 1, &mut written) } != 0
                || written == 0
            {
                // Half a result must not pass for a whole one.
                std::process::exit(1);
            }
            bytes = &bytes[written..];
        }
    }
}

/// Lets a plain `cargo run` work, for a debugger's sake.
#[cfg(not(target_family = "wasm"))]
mod native {
    use std::io::Write;

    pub fn tool_name() -> Option<String> {
        std::env::args().nth(1)
    }

    pub fn is_our_host() -> bool {
        false
    }

    pub fn read_stdin() -> Option<String> {
        std::io::read_to_string(std::io::stdin()).ok()
    }

    pub fn write_stdout(bytes: &[u8]) {
        std::io::stdout().write_all(bytes).expect("stdout cannot be written");
    }

    pub fn write_stderr(bytes: &[u8]) {
        eprint!("{}", String::from_utf8_lossy(bytes));
    }
}
