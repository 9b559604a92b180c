use std::io::{self, IsTerminal};

use anyhow::Result;
use rethread_core::privacy;
use rethread_core::settings::Key;
use rethread_core::{Clock, Config, Roots};

use super::changing::{self, Consent};
use super::purge;
use crate::output::style::{BOLD, DIM, ID};
use crate::output::{Console, progress, safe};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A setting, such as llm.provider. Without one, all are shown with their meaning
    pub key: Option<String>,
    /// The new value, which on a list is added; "" brings back the default
    #[arg(allow_hyphen_values = true)]
    pub value: Option<String>,
    /// Take this value out
    #[arg(long, value_name = "VALUE", requires = "key", conflicts_with = "value", allow_hyphen_values = true)]
    pub remove: Option<String>,
    /// With privacy.purge: also the kept copies, the trash and the undo data
    #[arg(long, requires = "key", conflicts_with_all = ["value", "remove"])]
    pub all: bool,
    #[command(flatten)]
    pub consent: Consent,
    /// Do not mask keys, tokens and passwords
    #[arg(long)]
    pub show_secrets: bool,
}

impl Args {
    fn shown_items(&self, config: &Config, key: &Key) -> Vec<String> {
        let items = config.file.items(key);
        if self.show_secrets { items } else { items.iter().map(|item| privacy::masked(item)).collect() }
    }
}

pub fn run(args: &Args, roots: Roots, console: &Console) -> Result<()> {
    match args.key.as_deref().is_some_and(|key| key.eq_ignore_ascii_case(purge::KEY)) {
        true if args.value.is_some() || args.remove.is_some() => {
            return Err(misuse(format!("{} is an action, and takes no value", purge::KEY)));
        }
        true => return purge::run(args.all, args.consent, roots, console),
        false if args.all => return Err(misuse(format!("--all goes only with {}", purge::KEY))),
        false => {}
    }
    let key = args.key.as_deref().map(Config::key).transpose()?;
    if let Some(option) =
        args.value.as_ref().filter(|value| value.starts_with("--") && key.is_some_and(Key::is_privacy))
    {
        return Err(misuse(format!("there is no option {option}; a folder of that name is written ./{option}")));
    }
    let place = roots.abbreviated(&roots.config_file());
    let mut config = Config::open(roots, Clock::System)?;
    if io::stderr().is_terminal() {
        config.observer = progress::observer();
    }
    let outcome = match key {
        Some(key) => one(key, args, &mut config, console),
        None => Ok(all(args, &config, &place.to_string_lossy(), console)?),
    };
    console.notify(&config.into_notices());
    outcome
}

fn misuse(message: String) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message + "\n").into()
}

fn one(key: &Key, args: &Args, config: &mut Config, console: &Console) -> Result<()> {
    if let Some(doomed) = args.value.as_ref().map(|value| config.would_erase(key, value)).transpose()?.flatten() {
        purge::name_losses("This erases, for good,", &doomed, console);
        if !args.consent.dry_run {
            args.consent.require("Erase every session that is held there or below, now and in future?")?;
        }
    }
    match (&args.value, &args.remove) {
        (value, _) if args.consent.dry_run => {
            value.iter().try_for_each(|value| config.checked(key, value).map(drop))?;
            console.note("This was a dry run: nothing was changed.");
        }
        (Some(value), _) => config.set(key, value)?,
        (_, Some(value)) => config.remove(key, value)?,
        (None, None) => {}
    }
    if let Some(value) = args.value.as_ref().filter(|_| key.is_privacy()) {
        match if args.consent.dry_run { Ok(()) } else { config.enforce(key, value) } {
            Ok(()) => offer_to_forget(config.only_copies_under(key, value)?, args.consent, config, console)?,
            Err(error) => {
                console.warning(&format!("it is set, but what it covers is not erased yet: {error}"));
                console.leave_to_user();
            }
        }
    }
    let items = args.shown_items(config, key);
    match console.json {
        true => console.print_json(&key.json(&items))?,
        false => console.print_lines(key.lines(&items).iter().map(|line| safe::line(line).into_owned()))?,
    }
    Ok(())
}

fn offer_to_forget(ids: Vec<String>, consent: Consent, config: &mut Config, console: &Console) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    console.note(&format!("This excludes sessions of which rethread holds the only copy: {}", ids.join(", ")));
    if consent.dry_run {
        console.note("With --yes, they would be erased.");
    } else if consent.yes || (changing::can_ask() && changing::ask("Erase them for good?")?) {
        config.erase_only_copies(&ids)?;
        console.note("They are erased.");
    } else {
        console.note("They are hidden, and stay on disk. Run this again with --yes to erase them.");
        console.leave_to_user();
    }
    Ok(())
}

fn all(args: &Args, config: &Config, place: &str, console: &Console) -> io::Result<()> {
    if console.json {
        let values = Key::all().map(|key| (key.name.clone(), key.json(&args.shown_items(config, key))));
        return console.print_json(&values.collect::<serde_json::Map<_, _>>());
    }
    let mut lines = vec![format!("{DIM}Settings in {}{DIM:#}", safe::line(place)), String::new()];
    for key in Key::all() {
        let shown = |items: &[String]| match safe::line(&key.lines(items).join(", ")).into_owned() {
            text if key.is_list => format!("[{text}]"),
            text if text.is_empty() => "not set".to_owned(),
            text => text,
        };
        let (value, default) = (shown(&args.shown_items(config, key)), shown(&key.default));
        let value =
            if value == default { value } else { format!("{BOLD}{value}{BOLD:#} {DIM}(default: {default}){DIM:#}") };
        let choices = key.choices().map(|choices| format!(": {choices}")).unwrap_or_default();
        lines.push(format!("{ID}{}{ID:#} = {value}\n    {DIM}{}{choices}{DIM:#}", key.name, key.meaning));
    }
    lines.push(format!("{ID}{}{ID:#}\n    {DIM}{}{DIM:#}", purge::KEY, purge::MEANING));
    console.print_lines(lines)
}
