use std::collections::BTreeMap;

use anyhow::{Result, bail};
use clap::error::ErrorKind;
use rethread_core::{Error, ListOptions, Rethread, tag_key};

use crate::output::table::Table;
use crate::output::{Console, safe};

/// In a batch, anything shorter is a tag, even if an id starts with it.
const SHORTEST_ID: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The session's id, or its start. Without one, every tag is listed
    pub id: Option<String>,
    /// Tags to add. Without any, the session's tags are listed
    #[arg(value_name = "TAG")]
    pub tags: Vec<String>,
    /// Take this tag away
    #[arg(long, value_name = "TAG", requires = "id")]
    pub remove: Vec<String>,
    /// Several sessions: the ids are the leading arguments, of 8 or more characters, that name one
    #[arg(long, requires = "id")]
    pub batch: bool,
}

pub fn run(args: Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let Some(id) = args.id else { return list_all(app, console) };
    let words = [vec![id], args.tags].concat();
    let (ids, add) = words.split_at(if args.batch { leading_ids(&words, app)? } else { 1 });
    let is_change = !(add.is_empty() && args.remove.is_empty());
    if args.batch && (ids.is_empty() || !is_change) {
        let usage = "--batch takes ids of 8 or more characters, and then tags or --remove TAG\n";
        return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, usage).into());
    }
    if !args.batch
        && let Some(word) = add.iter().find(|word| super::is_listed_id(word, app))
    {
        bail!("TAG {word:?} is a session id; use `tag --batch ID... TAG` for several sessions, or '#{word}' as a tag");
    }
    let before = app.tag_all(ids, &[], &[])?;
    let sessions = app.tag_all(ids, add, &args.remove)?;
    for tag in &args.remove {
        if !before.iter().flat_map(|session| &session.tags).any(|had| tag_key(had) == tag_key(tag)) {
            console.warning(&format!("there was no tag {tag:?} to remove"));
        }
    }
    match &sessions[..] {
        [session] if console.json && !args.batch => console.print_json(session)?,
        _ if console.json => console.print_json(&sessions)?,
        [session] if !is_change && session.tags.is_empty() => console.note("It has no tags."),
        [session] if !is_change => console.print_lines(session.tags.iter().map(|tag| safe::line(tag).into_owned()))?,
        _ => console.print_lines(Table::new(&sessions, None).lines())?,
    }
    Ok(())
}

/// An ambiguous id is an error, and so is an unknown first one: neither was meant as a tag.
fn leading_ids(words: &[String], app: &Rethread) -> Result<usize, Error> {
    let mut count = 0;
    for word in words.iter().take_while(|word| word.chars().count() >= SHORTEST_ID) {
        match app.find(word) {
            Ok(_) => count += 1,
            Err(Error::UnknownId(_)) if count > 0 => break,
            Err(error) => return Err(error),
        }
    }
    Ok(count)
}

#[derive(serde::Serialize)]
struct Use {
    tag: String,
    sessions: usize,
}

fn list_all(app: &mut Rethread, console: &Console) -> Result<()> {
    let sessions = app.list(&ListOptions { subagents: true, ..ListOptions::default() })?;
    let mut uses = BTreeMap::new();
    for tag in sessions.into_iter().flat_map(|session| session.tags) {
        uses.entry(tag_key(&tag)).or_insert(Use { tag, sessions: 0 }).sessions += 1;
    }
    let mut uses: Vec<_> = uses.into_values().collect();
    uses.sort_by_key(|used| std::cmp::Reverse(used.sessions));
    if console.json {
        console.print_json(&uses)?;
    } else if uses.is_empty() {
        console.note(&format!("No tags yet. Add one with `{} tag ID TAG`.", console.program()));
    } else {
        console.print_lines(uses.iter().map(|used| format!("{:>5}  {}", used.sessions, safe::line(&used.tag))))?;
    }
    Ok(())
}
