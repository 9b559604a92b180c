//! A bucket or a folder, with calls that block.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, ObjectStoreExt, PutPayload, RetryConfig};
use rethread_core::{Error, Roots, paths, platform};

const FOLDERS: [&str; 3] = ["keys", "machines", "sessions"];
const RETRIES: usize = 6;
const RETRY_TIME: Duration = Duration::from_secs(60);
/// It also bounds the upload of one session.
const SILENCE: Duration = Duration::from_secs(300);
/// No upload takes this long, so an older draft was left by a run that was killed.
const DRAFT_AGE: Duration = Duration::from_secs(60 * 60);

pub struct Storage {
    objects: Box<dyn ObjectStore>,
    folder: Option<PathBuf>,
    runtime: tokio::runtime::Runtime,
}

impl Storage {
    /// After the first sync, a folder that is missing is more likely on a drive that is not mounted.
    pub fn open(url: &str, roots: &Roots, may_create: bool) -> Result<Self> {
        let folder = paths::from_file_url(url).map(|folder| roots.configured(&folder));
        let objects = match &folder {
            Some(folder) => in_folder(folder, may_create)?,
            None => in_bucket(url, roots)?,
        };
        Ok(Self { objects, folder, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()? })
    }

    pub fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        if let Some(folder) = &self.folder {
            return files_in(folder, prefix).map_err(|cause| Error::Sync(cause.to_string()));
        }
        let prefix = prefix.into();
        let names = async { self.objects.list(Some(&prefix)).map_ok(|it| it.location.to_string()).try_collect().await };
        self.runtime.block_on(names).map_err(failed)
    }

    /// `None` if it is not there.
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        match self.runtime.block_on(async { self.objects.get(&name.into()).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            content => Ok(Some(content.map_err(failed)?.into())),
        }
    }

    pub fn put(&self, name: &str, content: Vec<u8>) -> Result<(), Error> {
        let payload = PutPayload::from(content);
        let upload = || self.runtime.block_on(self.objects.put(&name.into(), payload.clone()));
        let result = match upload() {
            // Another machine has deleted the partial upload.
            Err(error) if is_file_missing(&error) => upload(),
            result => result,
        };
        result.map(drop).map_err(failed)
    }

    pub fn delete(&self, name: &str) -> Result<(), Error> {
        match self.runtime.block_on(self.objects.delete(&name.into())) {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            done => done.map_err(failed),
        }
    }

    /// Deletes each partial upload that is older than [`DRAFT_AGE`], or whose object name `is_obsolete` accepts.
    ///
    /// In a directory, an object is written to `NAME#NUMBER` and then renamed. A bucket has no partial uploads,
    /// because each object is sent in a single request.
    pub fn delete_partial_uploads(&self, is_obsolete: &dyn Fn(&str) -> bool) -> Result<(), Error> {
        let Some(directory) = &self.folder else { return Ok(()) };
        for name in self.list("")? {
            let Some((object_name, suffix)) = name.rsplit_once('#') else { continue };
            if suffix.parse::<u64>().is_err() {
                continue;
            }
            let path = directory.join(&name);
            let age = path.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
            if (is_obsolete(object_name) || age > Some(DRAFT_AGE))
                && let Err(error) = fs::remove_file(&path)
                && error.kind() != NotFound
            {
                return Err(Error::Sync(format!("cannot delete the partial upload {}: {error}", path.display())));
            }
        }
        Ok(())
    }
}

/// Returns whether `error` was caused by a missing file.
fn is_file_missing(error: &object_store::Error) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    causes.any(|cause| cause.downcast_ref::<std::io::Error>().is_some_and(|cause| cause.kind() == NotFound))
}

/// The library's own listing stops at a name that it dislikes, such as `Icon\r`, and at a drive's `lost+found`.
fn files_in(folder: &Path, prefix: &str) -> Result<Vec<String>, walkdir::Error> {
    let is_ours = |entry: &walkdir::DirEntry| {
        entry.depth() != 1 || FOLDERS.iter().any(|ours| entry.file_name() == *ours && ours.starts_with(prefix))
    };
    let mut names = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_ours) {
        // Another machine may be replacing its objects.
        let entry = match entry {
            Err(cause) if cause.depth() > 0 && cause.io_error().is_some_and(|it| it.kind() == NotFound) => continue,
            entry => entry?,
        };
        let parts = entry.path().iter().skip(folder.iter().count()).map(|part| part.to_string_lossy());
        names.extend(entry.file_type().is_file().then(|| parts.collect::<Vec<_>>().join("/")));
    }
    Ok(names)
}

fn failed(cause: object_store::Error) -> Error {
    let root = std::iter::successors(Some(&cause as &dyn std::error::Error), |it| it.source()).last();
    let (all, root) = (cause.to_string(), root.map(ToString::to_string).unwrap_or_default());
    Error::Sync(if all.contains(&root) { all } else { format!("{all}: {root}") })
}

fn in_folder(folder: &Path, may_create: bool) -> Result<Box<dyn ObjectStore>> {
    if may_create && folder.parent().is_some_and(Path::is_dir) {
        platform::create_private_dir(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    } else if !folder.is_dir() {
        bail!("there is no folder {}; mount its drive, or make it to start a new store", folder.display());
    }
    Ok(Box::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)))
}

fn in_bucket(url: &str, roots: &Roots) -> Result<Box<dyn ObjectStore>> {
    let place = url.split_once("://").map_or(url, |(_, place)| place);
    let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
    // Without them the library would ask the cloud's metadata service, which nobody ordered.
    if roots.var("AWS_ACCESS_KEY_ID").is_none() || roots.var("AWS_SECRET_ACCESS_KEY").is_none() {
        bail!(
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL for a service other than Amazon's; \
             `aws configure export-credentials --format env` prints those of a profile"
        );
    }
    let options = ClientOptions::new().with_timeout_disabled().with_read_timeout(SILENCE);
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_disable_bulk_delete(true);
    for (name, value) in roots.vars.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?.trim()))) {
        if let Ok(key) = name.to_ascii_lowercase().parse()
            && name.starts_with("AWS_")
            && !value.is_empty()
        {
            builder = builder.with_config(key, value);
        }
    }
    let endpoints = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
    let endpoint = endpoints.iter().find_map(|key| builder.get_config_value(key));
    if let Some(wrong) = endpoint.as_ref().filter(|it| !url::Url::parse(it).is_ok_and(|url| url.has_host())) {
        bail!("AWS_ENDPOINT_URL must start with https:// or http://, and is {wrong:?}");
    }
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but its successor takes minutes to compile")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let backoff = BackoffConfig { init_backoff: Duration::from_millis(250), ..BackoffConfig::default() };
    let builder = builder
        .with_bucket_name(bucket)
        .with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")))
        .with_retry(RetryConfig { backoff, max_retries: RETRIES, retry_timeout: RETRY_TIME });
    Ok(Box::new(PrefixStore::new(builder.build()?, prefix)))
}
