//! Hashing for values that outlive the cache.
//!
//! `std::hash::Hash` may change between Rust versions, and a derived implementation changes with the type's fields.
//! The encodings here are fixed. They equal what release 1 hashed on a 64-bit little-endian machine.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3Default;

use crate::session::{Step, ToolCall};

/// Returns a hash of `value` that is the same in every release, and so may be stored.
pub fn compute_stable_hash(value: impl StableHash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.encode(&mut hasher);
    hasher.digest()
}

/// A type with a fixed byte encoding for [`compute_stable_hash`].
pub trait StableHash {
    /// Writes the encoding of `self` to `hasher`.
    fn encode(&self, hasher: &mut Xxh3Default);
}

impl StableHash for u64 {
    fn encode(&self, hasher: &mut Xxh3Default) {
        hasher.update(&self.to_le_bytes());
    }
}

impl StableHash for str {
    fn encode(&self, hasher: &mut Xxh3Default) {
        hasher.update(self.as_bytes());
        hasher.update(&[0xff]);
    }
}

impl StableHash for String {
    fn encode(&self, hasher: &mut Xxh3Default) {
        self.as_str().encode(hasher);
    }
}

impl StableHash for OsStr {
    fn encode(&self, hasher: &mut Xxh3Default) {
        (self.len() as u64).encode(hasher);
        hasher.update(self.as_encoded_bytes());
    }
}

impl StableHash for Path {
    /// Writes the components without separators, followed by a checksum of their lengths.
    fn encode(&self, hasher: &mut Xxh3Default) {
        let mut length_checksum = 0_u64;
        for component in self.components().filter(|component| *component != Component::RootDir) {
            let bytes = component.as_os_str().as_encoded_bytes();
            hasher.update(bytes);
            length_checksum = length_checksum.wrapping_add(bytes.len() as u64).rotate_right(2);
        }
        length_checksum.encode(hasher);
    }
}

impl StableHash for PathBuf {
    fn encode(&self, hasher: &mut Xxh3Default) {
        self.as_path().encode(hasher);
    }
}

impl StableHash for SystemTime {
    /// A time before 1970 is encoded as the epoch.
    fn encode(&self, hasher: &mut Xxh3Default) {
        let since_epoch = self.duration_since(Self::UNIX_EPOCH).unwrap_or_default();
        since_epoch.as_secs().encode(hasher);
        hasher.update(&since_epoch.subsec_nanos().to_le_bytes());
    }
}

impl<T: StableHash + ?Sized> StableHash for &T {
    fn encode(&self, hasher: &mut Xxh3Default) {
        (**self).encode(hasher);
    }
}

impl<T: StableHash> StableHash for Option<T> {
    fn encode(&self, hasher: &mut Xxh3Default) {
        u64::from(self.is_some()).encode(hasher);
        if let Some(value) = self {
            value.encode(hasher);
        }
    }
}

impl<T: StableHash> StableHash for Vec<T> {
    fn encode(&self, hasher: &mut Xxh3Default) {
        (self.len() as u64).encode(hasher);
        for item in self {
            item.encode(hasher);
        }
    }
}

impl<A: StableHash, B: StableHash> StableHash for (A, B) {
    fn encode(&self, hasher: &mut Xxh3Default) {
        self.0.encode(hasher);
        self.1.encode(hasher);
    }
}

impl StableHash for Step {
    fn encode(&self, hasher: &mut Xxh3Default) {
        match self {
            Self::Text(text) => (0_u64, text).encode(hasher),
            Self::Tool(call) => (1_u64, call).encode(hasher),
        }
    }
}

impl StableHash for ToolCall {
    fn encode(&self, hasher: &mut Xxh3Default) {
        self.name.encode(hasher);
        self.command.encode(hasher);
        self.files.encode(hasher);
        self.input.encode(hasher);
        self.output.encode(hasher);
        hasher.update(&[u8::from(self.failed)]);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn hashes_equal_those_of_release_1() {
        let call = ToolCall {
            name: "shell".into(),
            command: Some("ls".into()),
            files: ["/srv/./shop//a.rs", "./b/", "../c"].map(PathBuf::from).into(),
            input: "input".into(),
            output: "output".into(),
            failed: true,
        };
        let steps = vec![Step::Text("reply".into()), Step::Tool(call), Step::Tool(ToolCall::default())];
        let modified = SystemTime::UNIX_EPOCH + Duration::new(1_800_000_000, 123);
        let hashes = [
            compute_stable_hash(("claude", "session-id")),
            compute_stable_hash(Path::new("/srv/session.jsonl").file_name()),
            compute_stable_hash((Some(modified), 4096_u64)),
            compute_stable_hash(("prompt", &steps)),
        ];
        assert_eq!(hashes, [17092371544347629909, 10829493263336634782, 9073579560138321363, 2700733418881091452]);
    }
}
