//! What crosses the boundary between a plugin and its host. Authors need none of it.

mod calls;
mod description;
mod reply;

pub use calls::*;
pub use description::*;
pub use reply::*;
