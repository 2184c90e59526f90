//! Notices when the plugins on offer change, so that a client can be told to list them again.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::offers::{has_subagents, usable};
use crate::plugin::catalog::{Catalog, Entry};

const POLL: Duration = Duration::from_secs(1);

pub struct Changes {
    catalog: Arc<Catalog>,
    known: Vec<Arc<Entry>>,
}

#[derive(PartialEq, Eq)]
pub enum Changed {
    Tools,
    ToolsAndPrompts,
}

impl Changes {
    pub fn from_now(catalog: Arc<Catalog>) -> Self {
        Self { known: usable(&catalog), catalog }
    }

    pub async fn next(&mut self) -> Changed {
        loop {
            tokio::time::sleep(POLL).await;
            let before = std::mem::replace(&mut self.known, usable(&self.catalog));
            let changed: Vec<_> = only_in(&before, &self.known).chain(only_in(&self.known, &before)).collect();
            if !changed.is_empty() {
                return if changed.into_iter().any(has_subagents) { Changed::ToolsAndPrompts } else { Changed::Tools };
            }
        }
    }
}

/// The catalog keeps an entry for as long as its files stay the same.
fn only_in<'a>(these: &'a [Arc<Entry>], others: &[Arc<Entry>]) -> impl Iterator<Item = &'a Entry> {
    let others: HashSet<_> = others.iter().map(Arc::as_ptr).collect();
    these.iter().filter(move |entry| !others.contains(&Arc::as_ptr(entry))).map(|entry| &**entry)
}
