//! What git knows about a folder. Only the repository's own files are read, and no program is run.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::paths;

/// How far back a quick look at the history goes.
const EARLY_COMMITS: usize = 64;

/// A clone, a linked worktree or a submodule.
pub struct Checkout {
    root: PathBuf,
    repository: gix::Repository,
    root_commits: OnceCell<Vec<String>>,
}

/// The nearest folder at or above this one that has a `.git`.
pub fn checkout_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// The same, but a home that is a repository is no project.
pub fn project_root<'a>(folder: &'a Path, home: &Path) -> Option<&'a Path> {
    checkout_root(folder).filter(|root| !paths::resolved(home).starts_with(paths::resolved(root)))
}

/// `host/path`, which is the same for every way of writing a remote's address. A local remote has none.
pub fn normalised_origin(url: &str) -> Option<String> {
    let url = gix::Url::try_from(url.trim()).ok().filter(|url| url.scheme != gix::url::Scheme::File)?;
    let path = url.path.to_string();
    let path = path.trim_matches('/');
    Some(format!("{}/{}", url.host()?.to_lowercase(), path.strip_suffix(".git").unwrap_or(path)))
}

impl Checkout {
    /// The checkout that a folder is in, with links resolved.
    pub fn containing(folder: &Path) -> Option<Self> {
        Self::at(checkout_root(&dunce::canonicalize(folder).ok()?)?)
    }

    /// The checkout whose top this folder is.
    pub fn at(root: &Path) -> Option<Self> {
        let repository = gix::open_opts(root.join(".git"), gix::open::Options::isolated()).ok()?;
        Some(Self { root: root.to_owned(), repository, root_commits: OnceCell::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The `.git` folder that all worktrees of a clone share.
    pub fn common_dir(&self) -> PathBuf {
        paths::resolved(self.repository.common_dir())
    }

    /// As it is written, so perhaps with a password. Keep and show only the [`Self::origin`].
    pub fn origin_url(&self) -> Option<String> {
        self.repository.config_snapshot().string("remote.origin.url").map(|url| url.to_string())
    }

    pub fn origin(&self) -> Option<String> {
        normalised_origin(&self.origin_url()?)
    }

    /// The commits of `HEAD` that have no parent, sorted. The first call walks the whole history.
    pub fn root_commits(&self) -> &[String] {
        self.root_commits.get_or_init(|| self.walk_to_roots().unwrap_or_default())
    }

    fn walk_to_roots(&self) -> Option<Vec<String>> {
        // As to git, the commits at which a shallow clone was cut off are its roots.
        let cut_off = self.repository.shallow_commits().ok()?;
        let mut roots = Vec::new();
        for commit in self.repository.rev_walk([self.repository.head_id().ok()?]).all().ok()? {
            let commit = commit.ok()?;
            if commit.parent_ids.is_empty() || cut_off.as_ref().is_some_and(|ids| ids.contains(&commit.id)) {
                roots.push(commit.id.to_string());
            }
        }
        roots.sort();
        Some(roots)
    }

    /// The root commit of a short history. Of a long one, a commit that is too old to be amended or left unpushed.
    pub fn early_commit(&self) -> Option<String> {
        let history = self.repository.rev_walk([self.repository.head_id().ok()?]).first_parent_only().all().ok()?;
        history.take(EARLY_COMMITS).map_while(Result::ok).last().map(|commit| commit.id.to_string())
    }

    pub fn has_commit(&self, id: &str) -> bool {
        gix::ObjectId::from_hex(id.as_bytes()).is_ok_and(|id| self.repository.find_commit(id).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use rethread_sandbox::Sandbox;

    use super::*;

    #[test]
    fn every_spelling_of_a_remote_gives_one_origin() {
        let spellings = [
            "git@Git.Example.com:Acme/shop.git",
            "https://me:secret@git.example.com:8443/Acme/shop/",
            "ssh://git@git.example.com/Acme/shop.git/",
        ];
        for url in spellings {
            assert_eq!(normalised_origin(url).as_deref(), Some("git.example.com/Acme/shop"), "{url}");
        }
        for local in ["/srv/shop.git", "../shop", "file:///srv/shop.git", ""] {
            assert_eq!(normalised_origin(local), None, "{local}");
        }
    }

    #[test]
    fn a_worktree_shares_all_but_its_root_and_a_submodule_nothing() {
        let home = Sandbox::default();
        let shop = home.repository("shop", Some("git@example.com:acme/shop.git"));
        let library = home.repository("library", None);
        let first = home.git("shop", "rev-parse HEAD");
        home.git("shop", "commit --allow-empty -m second");
        home.git("shop", "worktree add ../fix");
        home.git("shop", &format!("-c protocol.file.allow=always submodule add {} vendor", library.display()));

        let worktree = Checkout::containing(&home.folder("fix/src")).unwrap();
        assert_eq!((worktree.root(), worktree.common_dir()), (&*home.path("fix"), shop.join(".git")));
        assert_eq!(worktree.origin().as_deref(), Some("example.com/acme/shop"));
        assert_eq!(worktree.root_commits(), [first.as_str()]);
        assert!(worktree.has_commit(&first) && !worktree.has_commit("not a commit"));

        let submodule = Checkout::containing(&shop.join("vendor")).unwrap();
        assert_eq!(submodule.common_dir(), shop.join(".git/modules/vendor"));
        assert!(!submodule.has_commit(&first));
    }

    #[test]
    fn a_repository_without_commits_has_no_root_and_a_shallow_one_its_oldest() {
        let home = Sandbox::default();
        home.git("empty", "init");
        assert!(Checkout::at(&home.path("empty")).unwrap().root_commits().is_empty());

        let shop = home.repository("shop", None);
        home.git("shop", "commit --allow-empty -m second");
        home.git("", &format!("clone --depth 1 file://{} shallow", shop.display()));
        assert_eq!(Checkout::at(&home.path("shallow")).unwrap().root_commits(), [home.git("shop", "rev-parse HEAD")]);
    }
}
