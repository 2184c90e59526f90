//! Signatures and keys in minisign's format.
//!
//! The trusted comment names the public key, so that a first install has one to pin.

use std::fmt;
use std::io::{Cursor, IsTerminal};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use minisign::{KeyAlgorithm, KeyPair, SecretKey, SecretKeyBox, SignatureBox};
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::store::Kind;

pub const PASSWORD_VARIABLE: &str = "GARRAIA_KEY_PASSWORD";
const KEY_FIELD: &str = "key:";
const MAX_KEY_BYTES: u64 = 64 << 10;

/// In base64, as `minisign -P` takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(String);

impl FromStr for PublicKey {
    type Err = anyhow::Error;

    /// The key itself, or the path of a `.pub` file.
    fn from_str(text: &str) -> Result<Self> {
        let file = Path::new(text).is_file().then(|| Source::read(Path::new(text), MAX_KEY_BYTES)).transpose()?;
        Self::decode(file.as_ref().and_then(|file| file.text.trim().lines().next_back()).unwrap_or(text))
    }
}

impl PublicKey {
    fn decode(base64: &str) -> Result<Self> {
        let key = minisign::PublicKey::from_base64(base64.trim())
            .map_err(|_| anyhow!("it is neither a minisign public key nor a file that holds one"))?;
        Ok(Self(key.to_base64()))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Gives the key that signed the archive, if one did. With `required`, it must be that one.
pub fn verify(archive: &[u8], signature: Option<&str>, required: Option<&PublicKey>) -> Result<Option<PublicKey>> {
    let Some(signature) = signature else {
        return required.map_or(Ok(None), |key| bail!("the package is unsigned, but must be signed by {key}"));
    };
    let named = named_key(signature);
    let signature = SignatureBox::from_string(signature)
        .map_err(|error| anyhow!("the package's signature cannot be read: {error}"))?;
    if let Some((required, named)) = required.zip(named.as_ref()).filter(|(required, named)| required != named) {
        bail!("the package must be signed by {required}, but is signed by another key, {named}");
    }
    let key = required.cloned().or(named).or_else(|| pinned_key(signature.keynum())).context(
        "the package's signature does not name its key: install it with `--key` and the publisher's public key",
    )?;
    // As `minisign -V` does, this takes the form that minisign wrote before it hashed first.
    minisign::verify(&minisign::PublicKey::from_base64(&key.0)?, &signature, Cursor::new(archive), true, false, true)
        .map_err(|_| anyhow!("the package's signature does not hold for the key {key}: it was changed after signing, or signed by another key"))?;
    Ok(Some(key))
}

/// A plain `minisign -S` gives only the key's id, which is enough once an install has pinned the key.
fn pinned_key(id: &[u8]) -> Option<PublicKey> {
    let store = Home::find().ok()?.store(Kind::Garraia).ok()?;
    store.pinned_keys().find(|key| minisign::PublicKey::from_base64(&key.0).is_ok_and(|key| key.keynum() == id))
}

/// The key that a signature says it is from. Nothing is verified.
pub fn named_key(signature: &str) -> Option<PublicKey> {
    let comment = SignatureBox::from_string(signature).ok()?.trusted_comment().ok()?;
    PublicKey::decode(comment.split('\t').find_map(|field| field.strip_prefix(KEY_FIELD))?).ok()
}

pub struct SigningKey(SecretKey);

impl SigningKey {
    pub fn read(path: &Path) -> Result<Self> {
        let text = Source::read(path, MAX_KEY_BYTES)?.text;
        let sealed = || SecretKeyBox::from_string(&text);
        if let Ok(key) = sealed().and_then(SecretKeyBox::into_unencrypted_secret_key) {
            return Ok(Self(key));
        }
        let shown = path.display();
        ensure!(
            text.lines().nth(1).is_some_and(|key| key.len() > 200),
            "{shown} is not a minisign secret key: make one with `cargo garraia keygen`"
        );
        let password = password(&format!("Password of {shown}: "))?
            .with_context(|| format!("{shown} has a password: set {PASSWORD_VARIABLE}"))?;
        Ok(Self(sealed()?.into_secret_key(Some(password)).map_err(|error| anyhow!("cannot unlock {shown}: {error}"))?))
    }

    pub fn sign(&self, archive: &[u8], file_name: &str) -> Result<String> {
        let public = minisign::PublicKey::from_secret_key(&self.0)?;
        let comment = format!("file:{file_name}\t{KEY_FIELD}{}", public.to_base64());
        Ok(minisign::sign(Some(&public), &self.0, archive, Some(&comment), Some("signature of a GarraIA plugin"))?
            .into_string())
    }
}

pub fn generate(secret_path: &Path, public_path: &Path, password: Option<String>) -> Result<PublicKey> {
    let pair = match password {
        Some(password) => KeyPair::generate_encrypted_keypair(KeyAlgorithm::Ed25519, Some(password)),
        None => KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519),
    }?;
    files::create_private_dir(files::parent(secret_path))?;
    files::write_atomic(public_path, pair.pk.to_box()?.into_string().as_bytes(), Readers::Anyone)?;
    files::write_atomic(
        secret_path,
        pair.sk.to_box(Some("minisign secret key"))?.into_string().as_bytes(),
        Readers::Owner,
    )?;
    Ok(PublicKey(pair.pk.to_base64()))
}

/// From the variable, else the terminal. `None` if there is neither.
pub fn password(prompt: &str) -> Result<Option<String>> {
    match std::env::var(PASSWORD_VARIABLE) {
        Ok(password) => Ok(Some(password)),
        Err(_) if std::io::stdin().is_terminal() => Ok(Some(rpassword::prompt_password(prompt)?)),
        Err(_) => Ok(None),
    }
}
