//! The store's key: an age identity, kept in the store under the passphrase.

use std::io::Read;

use age::secrecy::{ExposeSecret, SecretString};
use age::{DecryptError, EncryptError, pq, scrypt};
use anyhow::{Context, Result, bail};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Storage;

/// Two machines that start a store at once each add one, so none has a fixed name.
const KEYS: &str = "keys";
const HEADER: &str = "# rethread sync key, format 1\n";
/// age's usual cost. It is fixed so that a slow machine can open what a fast one made.
const WORK_FACTOR: u8 = 18;
const NAME_BYTES: usize = 16;

pub struct Key {
    /// The first is written with, and all are read with.
    identities: Vec<pq::Identity>,
    recipient: pq::Recipient,
    names: Hmac<Sha256>,
}

impl Key {
    pub fn of(storage: &Storage, passphrase: impl FnOnce(bool) -> Result<String>) -> Result<Self> {
        let names = numbered(storage, KEYS)?;
        if names.is_empty() && !numbered(storage, "machines")?.is_empty() {
            bail!("the store has sessions but no key; if its folder is still being copied here, try again later");
        }
        let passphrase = SecretString::from(passphrase(names.is_empty())?);
        if passphrase.expose_secret().is_empty() {
            bail!("the passphrase is empty");
        }
        let identities =
            if names.is_empty() { vec![create(storage, passphrase)?] } else { open(storage, &names, passphrase)? };
        let names = Hmac::new_from_slice(identities[0].to_string().expose_secret().as_bytes())?;
        Ok(Self { recipient: identities[0].to_public(), identities, names })
    }

    pub fn encrypt(&self, content: &[u8]) -> Result<Vec<u8>, EncryptError> {
        age::encrypt(&self.recipient, content)
    }

    pub fn decrypt(&self, sealed: &[u8]) -> Result<Vec<u8>, DecryptError> {
        let (identities, mut content) = (self.identities.iter().map(|identity| identity as _), Vec::new());
        age::Decryptor::new_buffered(sealed)?.decrypt(identities)?.read_to_end(&mut content)?;
        Ok(content)
    }

    pub fn disguise(&self, text: &str) -> String {
        let hash = self.names.clone().chain_update(text).finalize().into_bytes();
        rethread_core::text::hex(&hash[..NAME_BYTES])
    }
}

/// Without the markers of folders that some services list, and what other programs leave.
fn numbered(storage: &Storage, folder: &str) -> Result<Vec<String>> {
    let is_number = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut names = storage.list(folder)?;
    names.retain(|name| name.split_once('/').is_some_and(|(_, name)| is_number(name)));
    names.sort();
    Ok(names)
}

fn create(storage: &Storage, passphrase: SecretString) -> Result<pq::Identity> {
    let (identity, mut lock) = (pq::Identity::generate(), scrypt::Recipient::new(passphrase));
    lock.set_work_factor(WORK_FACTOR);
    let file = format!("{HEADER}{}\n", identity.to_string().expose_secret());
    storage.put(&format!("{KEYS}/{}", uuid::Uuid::new_v4().simple()), age::encrypt(&lock, file.as_bytes())?)?;
    Ok(identity)
}

/// At least one.
fn open(storage: &Storage, names: &[String], passphrase: SecretString) -> Result<Vec<pq::Identity>> {
    let (mut unlock, mut identities, mut damage) = (scrypt::Identity::new(passphrase), Vec::new(), None);
    unlock.set_max_work_factor(WORK_FACTOR);
    for name in names {
        match age::decrypt(&unlock, &storage.get(name)?.unwrap_or_default()) {
            Ok(file) => {
                let identity = str::from_utf8(&file)?.strip_prefix(HEADER).and_then(|rest| rest.trim().parse().ok());
                identities.push(identity.context("the store was made by a newer rethread; update this one")?);
            }
            Err(DecryptError::DecryptionFailed) => {}
            Err(cause) => damage = Some(format!("the store's key {name} is damaged ({cause})")),
        }
    }
    if identities.is_empty() {
        bail!("{}; nothing was changed", damage.as_deref().unwrap_or("that is not this store's passphrase"));
    }
    Ok(identities)
}
