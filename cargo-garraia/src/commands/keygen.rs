use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::exit::Exit;
use crate::home::Home;
use crate::package::signature::{self, PASSWORD_VARIABLE};
use crate::ui;

/// Make a minisign key pair for signing packages
#[derive(clap::Args)]
#[command(after_help = super::examples(&["keygen", "keygen ci.key --no-password"]))]
pub struct Keygen {
    /// The secret key; the public one goes beside it as .pub [default: publisher.key in the home]
    path: Option<PathBuf>,
    /// Store the secret key unencrypted; otherwise the password is asked for, or read from $GARRAIA_KEY_PASSWORD
    #[arg(long)]
    no_password: bool,
}

impl Keygen {
    pub fn run(self) -> Result<Exit> {
        let secret = self.path.map_or_else(|| Home::find().map(|home| home.path().join("publisher.key")), Ok)?;
        let public = secret.with_extension("pub");
        ensure!(secret != public, Exit::Usage.because("the path is the secret key's, so it cannot end in .pub"));
        for path in [&secret, &public] {
            ensure!(!path.exists(), "{} exists, and a key is never overwritten: name another file", path.display());
        }
        let password = (!self.no_password).then(choose_password).transpose()?.filter(|password| !password.is_empty());
        let key = signature::generate(&secret, &public, password)
            .with_context(|| format!("cannot write {}", secret.display()))?;
        ui::status("Created", format_args!("{} and {}", secret.display(), public.display()));
        ui::note(format_args!(
            "sign with `cargo garraia publish --key {}`, and keep a copy: hosts pin the key",
            secret.display()
        ));
        ui::line(key)?;
        Ok(Exit::Success)
    }
}

fn choose_password() -> Result<String> {
    let password = signature::password("Password for the new key: ")?.with_context(|| {
        format!("there is no terminal to ask for a password on: set {PASSWORD_VARIABLE}, or pass --no-password")
    })?;
    ensure!(
        signature::password("The same again: ")?.as_ref() == Some(&password),
        "the passwords differ, so no key was made"
    );
    Ok(password)
}
