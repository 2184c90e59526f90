use anyhow::Result;

use super::test::{Expectations, Options};
use crate::cases::Network;
use crate::exit::{self, Exit};
use crate::plugin::Located;
use crate::project::watcher::Watcher;
use crate::ui;

/// Build and test again at each save
#[derive(clap::Args)]
#[command(after_help = super::examples(&["watch", "watch --filter unicode"]))]
pub struct Watch {
    #[command(flatten)]
    options: Options,
}

impl Watch {
    pub fn run(self) -> Result<Exit> {
        let (Located::Crate(root) | Located::Folder(root)) = self.options.plugin.locate()? else {
            return Err(Exit::Usage.because("only a crate or a plugin's folder can be watched"));
        };
        let mut watcher = Watcher::start(&root, self.options.outputs())?;
        self.options.cases.iter().try_for_each(|folder| watcher.also_watch(folder))?;
        loop {
            exit::report(self.options.run(Expectations::Compare, Network::Replay));
            ui::status("Watching", "for the next save; Ctrl-C stops");
            watcher.wait()?;
        }
    }
}
