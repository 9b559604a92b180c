//! The gate between the readers and everything else. Only what it lets through is indexed or shown.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::paths::{self, Subtree};
use crate::roots::Roots;
use crate::session::{Detail, Session, Step, Transcript, TurnId};
use crate::settings::PrivacySettings;

mod known_secrets;
mod locator;
mod mask;
mod redaction;
mod secrets;

pub use known_secrets::KnownSecrets;
pub use locator::{SecretLocator, SecretLocators};
pub use mask::masked;
pub(crate) use mask::{mask_text, repeats_secret};
pub use redaction::{Redaction, Redactions};
pub(crate) use secrets::{find_secrets, is_distinctive, is_random};

/// What stands in place of a secret.
pub const MASK: &str = "[secret]";
/// The shortest id that rethread prints, and so the shortest that an exclusion can name a session by.
pub(crate) const ID_PREFIX: usize = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Secrets {
    #[default]
    Mask,
    /// The user passed `--show-secrets`.
    Show,
}

/// A session that has passed the gate. Nothing else can make one.
#[derive(Debug, Clone)]
pub struct Cleared {
    session: Session,
    turn_ids: Vec<TurnId>,
    /// How many secrets were masked.
    pub masked: usize,
    /// Some text repeats a secret that only another text identifies.
    pub(crate) has_bare_repeat: bool,
    secrets: KnownSecrets,
    /// The secrets of the session's hidden texts, each with the number of its turn.
    hidden_secrets: Vec<(Option<u32>, KnownSecrets)>,
    /// Locators for the repeats of secrets, which keep them masked if the identifying text is lost.
    locators: Vec<SecretLocator>,
}

impl Cleared {
    /// As they were before masking, so that they are the same with and without it.
    pub fn turn_ids(&self) -> &[TurnId] {
        &self.turn_ids
    }

    /// Returns the secrets that the agent's data contains, redacted turns included. It is empty under [`Secrets::Show`].
    pub(crate) fn secrets(&self) -> &KnownSecrets {
        &self.secrets
    }

    /// Returns the secrets of the hidden texts that the filter dropped, each with the number of its turn.
    pub(crate) fn hidden_secrets(&self) -> &[(Option<u32>, KnownSecrets)] {
        &self.hidden_secrets
    }

    /// Masks a text that was made from this session, such as a stored summary.
    pub fn mask_text(&self, text: &str) -> String {
        mask::mask_text(text, &self.secrets)
    }

    /// Without the tool traffic that was read only for its secrets.
    pub fn down_to(mut self, detail: Detail) -> Self {
        let Transcript { opening, turns, rewound, .. } = &mut self.session.transcript;
        let steps = opening.iter_mut().chain(turns.iter_mut().chain(rewound).flat_map(|turn| &mut turn.steps));
        for step in steps.filter(|_| detail == Detail::Prose) {
            if let Step::Tool(call) = step {
                (call.input, call.output) = Default::default();
            }
        }
        self
    }
}

impl Deref for Cleared {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

#[derive(Debug, Clone)]
pub struct Gate {
    dirs: Vec<Subtree>,
    /// Those of them whose sessions are erased too.
    condemned: Vec<Subtree>,
    ids: Vec<String>,
    pub(crate) redactions: Redactions,
    pub(crate) secret_locators: SecretLocators,
    /// Always excluded: where we, and kiro-session, have an agent summarise other chats.
    unlisted: [Subtree; 2],
}

impl Gate {
    pub fn new(settings: &PrivacySettings, roots: &Roots) -> Self {
        let subtree = |dir: &PathBuf| Subtree::new(roots.configured(dir));
        Self {
            dirs: settings.exclude_dirs.iter().chain(&settings.delete_dirs).map(subtree).collect(),
            condemned: settings.delete_dirs.iter().map(subtree).collect(),
            redactions: Redactions::default(),
            secret_locators: SecretLocators::default(),
            unlisted: [roots.unlisted_dir(), roots.home.join(".kiro/skills/session-manager")].map(Subtree::new),
            ids: settings.exclude_sessions.iter().map(|id| id.trim().to_ascii_lowercase()).collect(),
        }
    }

    /// Takes each copy's id with its original's, oldest first. Nobody asked for such a copy, so it goes along.
    pub(crate) fn exclude_copies(&mut self, copies: Vec<(String, String)>) {
        for (copy, original) in copies {
            if self.excludes_id(&original) {
                self.ids.push(copy);
            }
        }
    }

    pub(crate) fn exclusions(&self) -> impl std::hash::Hash {
        (&self.dirs, &self.condemned, &self.ids, &self.unlisted)
    }

    pub fn excludes_anything(&self) -> bool {
        !(self.dirs.is_empty() && self.ids.is_empty())
    }

    pub fn excludes_dir(&self, dir: &Path) -> bool {
        self.is_unlisted(dir) || covers(&self.dirs, dir)
    }

    fn is_unlisted(&self, dir: &Path) -> bool {
        self.unlisted.iter().any(|folder| folder.contains(dir))
    }

    pub fn condemns_dir(&self, dir: &Path) -> bool {
        covers(&self.condemned, dir)
    }

    /// Whether `delete_dirs` orders it erased.
    pub fn condemns(&self, session: &Session) -> bool {
        covers_session(&self.condemned, session)
    }

    pub fn excludes_id(&self, id: &str) -> bool {
        let names = |excluded: &String| {
            let start = if excluded.len() >= ID_PREFIX { id.get(..excluded.len()) } else { Some(id) };
            start.is_some_and(|start| start.eq_ignore_ascii_case(excluded))
        };
        self.ids.iter().any(names)
    }

    /// Applies the redactions and, if requested, masks the secrets. Returns `None` if the user excluded the session.
    ///
    /// Tool output identifies secrets too, so a session to be masked must have been read with [`Detail::Full`].
    pub fn admit(&self, session: Session, secrets: Secrets) -> Option<Cleared> {
        self.admit_with(session, secrets, Detail::Full, &KnownSecrets::default())
    }

    /// Like [`Self::admit`], but also masks the repeats of `inherited`, and keeps only the texts that `detail` includes.
    pub(crate) fn admit_with(
        &self,
        mut session: Session,
        secrets: Secrets,
        detail: Detail,
        inherited: &KnownSecrets,
    ) -> Option<Cleared> {
        let is_unlisted = session.dir.as_deref().is_some_and(|dir| self.is_unlisted(dir));
        if is_unlisted || self.excludes_id(&session.id) || covers_session(&self.dirs, &session) {
            return None;
        }
        let hidden_texts = std::mem::take(&mut session.transcript.hidden_texts);
        let turn_ids = session.turn_ids();
        let needs_original = secrets == Secrets::Mask && self.redactions.may_apply_to(&session);
        let original = needs_original.then(|| session.clone());
        let is_redacted = self.redactions.apply(&mut session, &turn_ids).is_some();
        let mut cleared = Cleared {
            session,
            turn_ids,
            masked: 0,
            has_bare_repeat: false,
            secrets: KnownSecrets::default(),
            hidden_secrets: Vec::new(),
            locators: Vec::new(),
        };
        if secrets == Secrets::Mask {
            cleared.hidden_secrets = mask::detect_hidden_secrets(hidden_texts);
            self.mask_secrets(&mut cleared, original.filter(|_| is_redacted), detail, inherited);
        }
        Some(cleared.down_to(detail))
    }

    /// Masks `cleared`. If turns were redacted from it, `original` is the session with those turns.
    fn mask_secrets(&self, cleared: &mut Cleared, original: Option<Session>, detail: Detail, inherited: &KnownSecrets) {
        let detection = mask::detect_secrets(&mut cleared.session, &self.secret_locators);
        let mut identified = detection.identified.clone();
        cleared.hidden_secrets.iter().for_each(|(_, secrets)| identified.merge(secrets));
        let mut secrets = identified.clone();
        secrets.merge(&detection.located);
        if let Some(mut original) = original {
            let detection = mask::detect_secrets(&mut original, &self.secret_locators);
            secrets.merge(&detection.identified);
            secrets.merge(&detection.located);
            secrets.merge(&mask::mask_session(&mut original, Detail::Full, &detection, inherited).repeated);
            // A copy that is rewritten without the turns also loses rewound turns and files of long tool output.
            identified = KnownSecrets::default();
        }
        let mut known = secrets.clone();
        known.merge(inherited);
        // Tool input and output get locators only if the session's own text may not identify some secret.
        let masked_detail = if known.subtract(&identified).is_empty() { detail } else { Detail::Full };
        let masking = mask::mask_session(&mut cleared.session, masked_detail, &detection, &known);
        secrets.merge(&masking.repeated);
        cleared.masked = masking.mask_count;
        cleared.has_bare_repeat = masking.has_bare_repeat;
        cleared.secrets = secrets;
        cleared.locators = masking.locators;
    }

    /// Returns the locators of `session` that are not stored yet, each with the session's id.
    pub(crate) fn list_new_locators(&self, session: &Cleared) -> Vec<(String, SecretLocator)> {
        let new_locators = session.locators.iter().filter(|it| !self.secret_locators.contains(&session.id, it));
        new_locators.map(|locator| (session.id.clone(), locator.clone())).collect()
    }
}

fn covers(folders: &[Subtree], dir: &Path) -> bool {
    let within = |dir: &Path| folders.iter().any(|folder| folder.contains(dir));
    !folders.is_empty() && (within(dir) || within(&paths::resolved(dir)))
}

fn covers_session(folders: &[Subtree], session: &Session) -> bool {
    let has_hash = |hash: &str| folders.iter().flat_map(Subtree::spellings).any(|dir| paths::sha256(dir) == hash);
    session.dir.as_deref().is_some_and(|dir| covers(folders, dir))
        || session.dir_sha256.as_deref().is_some_and(has_hash)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Recorder;
    use crate::session::ToolCall;

    fn gate(settings: PrivacySettings) -> Gate {
        Gate::new(&settings, &Roots::under("/home/nobody"))
    }

    #[test]
    fn every_kind_of_text_is_masked() {
        let secret = || "https://me:hunter2@host".to_owned();
        let mut recorder = Recorder::default();
        recorder.say(secret());
        recorder.summary(secret());
        for _ in 0..2 {
            recorder.prompt(None, None, secret());
            let (command, files) = (Some(secret()), vec![secret().into()]);
            recorder.call(None, ToolCall { command, files, input: secret(), output: secret(), ..ToolCall::default() });
        }
        recorder.rewind(1);
        let session =
            Session { title: Some(format!("See {}", secret())), transcript: recorder.finish(), ..Session::default() };
        let gate = gate(PrivacySettings::default());
        let cleared = gate.admit(session.clone(), Secrets::Mask).unwrap();
        assert!(!format!("{cleared:?}").contains("hunter2"));
        assert_eq!(cleared.masked, 13);
        assert_eq!(*gate.admit(session.clone(), Secrets::Show).unwrap(), session);
    }

    #[test]
    fn a_title_that_cuts_a_secret_short_is_masked() {
        let mut recorder = Recorder::default();
        recorder.prompt(None, None, "open\npostgres://app:hunter2hunter2@db");
        let title = Some("open postgres://app:hunter2hu...".into());
        let session = Session { title, transcript: recorder.finish(), ..Session::default() };
        let cleared = gate(PrivacySettings::default()).admit(session, Secrets::Mask).unwrap();
        assert_eq!(cleared.title.as_deref(), Some("open postgres://app:[secret]"));
    }

    #[test]
    fn a_password_stays_masked_where_it_is_repeated_alone() {
        let mut recorder = Recorder::default();
        recorder.prompt(None, None, "try mysql://root:tr0ub4dor3@db and postgres://postgres:postgres@db");
        recorder.say("tr0ub4dor3 works, and postgres is up");
        let session = Session { transcript: recorder.finish(), ..Session::default() };
        let cleared = gate(PrivacySettings::default()).admit(session, Secrets::Mask).unwrap();
        assert_eq!(cleared.transcript.turns[0].reply(), "[secret] works, and postgres is up");
    }

    #[test]
    fn exclusions_take_whole_components_and_printed_ids() {
        let (exclude_dirs, exclude_sessions) = (vec!["~/proj/".into()], vec!["612381AC".into(), "ses".into()]);
        let gate = gate(PrivacySettings { exclude_dirs, exclude_sessions, ..PrivacySettings::default() });
        let admits = |id: &str, dir: &str| {
            gate.admit(Session { id: id.into(), dir: Some(dir.into()), ..Session::default() }, Secrets::Show).is_some()
        };
        assert!(!admits("a", "/home/nobody/proj/src"));
        assert!(admits("a", "/home/nobody/proj2"));
        assert!(!admits("612381ac-0000", "/"));
        assert!(admits("ses_0000", "/"));
        let hashed = Session { dir_sha256: Some(paths::sha256(Path::new("/home/nobody/proj"))), ..Session::default() };
        assert!(gate.admit(hashed, Secrets::Mask).is_none());
    }
}
