//! The value of `#[garraia::init]`.

use std::any::Any;
use std::cell::OnceCell;

thread_local! {
    // In WASM this is plain memory, which a snapshot saves; and the value need not be `Sync`.
    static VALUE: OnceCell<&'static dyn Any> = const { OnceCell::new() };
}

/// Runs `init`, unless a snapshot already holds its result.
pub fn init_value<T: 'static>(init: impl FnOnce() -> T) -> &'static T {
    let value = VALUE.with(|cell| *cell.get_or_init(|| Box::leak(Box::new(init()))));
    value.downcast_ref().expect("a plugin has one init function")
}

/// What `cargo garraia build` runs before it saves the memory.
#[cfg(target_family = "wasm")]
pub fn prepare_snapshot<T: 'static>(init: impl FnOnce() -> T) {
    unsafe extern "C" {
        fn __wasm_call_ctors();
        fn __wasilibc_reset_preopens();
        fn __wasilibc_deinitialize_environ();
    }
    // SAFETY: nothing has run in this instance yet.
    unsafe { __wasm_call_ctors() };
    crate::log::install();
    init_value(init);
    // Half a line left in std's buffer would be printed by every call.
    let _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: both only drop libc's caches, which it fills again from the host of each call.
    unsafe {
        __wasilibc_reset_preopens();
        __wasilibc_deinitialize_environ();
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __init {
    ($init:path) => {
        #[cfg(target_family = "wasm")]
        #[unsafe(no_mangle)]
        extern "C" fn __garraia_init() {
            $crate::__private::prepare_snapshot($init);
        }
    };
}
