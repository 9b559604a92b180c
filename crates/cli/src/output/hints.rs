//! What to do about each error.

use rethread_core::Error;
use rethread_core::change::ChangeError;
use rethread_core::llm::LlmError;
use rethread_core::settings::Key;

pub fn hint(error: &Error, program: &str) -> Option<String> {
    Some(match error {
        Error::Settings { detail, .. } if Key::all().any(|key| detail.contains(&format!(": {}: ", key.name))) => {
            format!("correct that file, or mend the value with `{program} config KEY VALUE` or `--remove VALUE`")
        }
        Error::Settings { .. } => "correct that file in an editor".to_owned(),
        Error::UnknownKey { .. } => {
            format!("the settings are {}", Key::all().map(|key| key.name.as_str()).collect::<Vec<_>>().join(", "))
        }
        Error::KiroSessionSettings(_) => "correct that file, or move it away to go on without them".to_owned(),
        Error::Data { .. } => {
            "it was left as it is; if it is damaged, put back a backup, or move it away to go on without it".to_owned()
        }
        Error::NewerData(_) => "update rethread; the file was left as it is".to_owned(),
        Error::Cache(_) => {
            "free some space there, or point XDG_CACHE_HOME at a folder that you can write to".to_owned()
        }
        Error::UnknownId(_) => {
            format!("`{program} list` and `{program} search WORDS` show the ids; an excluded session has none")
        }
        Error::AmbiguousId { .. } => "give more of the id".to_owned(),
        Error::NoSessionHere(_) => {
            format!("`{program} list` shows the sessions of every project, and `{program} relink` follows a moved one")
        }
        Error::Vanished { .. } => "it was moved or deleted, or its drive is not mounted".to_owned(),
        Error::DirectoryGone { id, .. } => {
            format!("`{program} relink` looks for where it went, and `{program} show {id}` shows the chat")
        }
        Error::NoFolderForCopy { id, .. } => {
            format!("clone its project and try again, or name a folder with `{program} restore {id} --dir DIR`")
        }
        Error::Model { .. } => format!(
            "semantic.model takes auto, english, multilingual, none, or the folder of a sentence-transformers BERT \
             model with config.json, tokenizer.json and model.safetensors; see `{program} config`"
        ),
        Error::Download { .. } | Error::Offline { .. } => format!(
            "search goes by words until `{program} enrich --local` can get it; HF_ENDPOINT names a mirror, and \
             semantic.model takes a model's folder"
        ),
        Error::UnknownTopic { id, .. } => format!("`{program} show {id}` lists its topics"),
        Error::UnknownTurn { id, .. } => format!("`{program} show {id}` numbers its turns"),
        Error::NoLlm(_) => {
            format!("install its agent or Ollama, or name one with `{program} config llm.provider NAME`")
        }
        Error::Llm { cause: LlmError::TimedOut(_), .. } => {
            format!("`{program} config llm.timeout SECONDS` waits longer")
        }
        Error::Llm { cause: LlmError::ProviderUnavailable(_), .. } => {
            format!("`{program} config llm.provider NAME` names an LLM that may be sent any session")
        }
        Error::Llm { cause: LlmError::Unusable(_), .. } => "try again, or with a stronger model".to_owned(),
        Error::Llm { .. } => {
            format!("check that it runs and that you are logged in, or change `llm.provider` with `{program} config`")
        }
        Error::NoTurns(_) | Error::Unwritable { .. } => return None,
        Error::Sync(_) => format!("nothing is lost; `{program} sync` goes on from here once the store can be reached"),
        Error::QueryTooLong { .. } => "search for its most telling line".to_owned(),
        Error::SessionsOpen(_) => "close it and run this again; nothing was changed".to_owned(),
        Error::UnknownOperation(_) => format!("`{program} history` lists them"),
        Error::Change(ChangeError::Conflict { .. }) => {
            "nothing was changed, because that would have lost the newer content".to_owned()
        }
        Error::Change(ChangeError::Failed { .. } | ChangeError::Store(_)) => {
            "nothing was changed; clear the cause and run this again".to_owned()
        }
        Error::Change(ChangeError::Unfinished { .. } | ChangeError::Stopped { .. }) => {
            format!("`{program} doctor --fix` finishes it, and `{program} undo` takes it back")
        }
        Error::Change(ChangeError::Refused(_) | ChangeError::NoStore { .. })
        | Error::Store(_)
        | Error::EmptyTag(_)
        | Error::WrongValue { .. }
        | Error::Launch(_)
        | Error::BundleMoved(_)
        | Error::Bundle { .. } => {
            return None;
        }
    })
}
