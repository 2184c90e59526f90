//! The cap on a guest's memory and tables.

use wasmtime::{ResourceLimiter, Result};

pub const MAX_TABLES: u32 = 4;
pub const MAX_TABLE_ELEMENTS: usize = 500_000;

pub struct Limiter {
    limit: u64,
    pub peak: u64,
    /// The guest only sees a failed allocation, so the cause is remembered here.
    pub refused: bool,
}

impl Limiter {
    pub fn new(limit: u64) -> Self {
        Self { limit, peak: 0, refused: false }
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, _current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let allowed = desired as u64 <= self.limit;
        if !allowed {
            self.refused = true;
        } else if maximum.is_none_or(|maximum| desired <= maximum) {
            self.peak = desired as u64;
        }
        Ok(allowed)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }
}
