use super::*;
use crate::settings::{KiroUi, ResumeSettings};

/// What `--version` and `chat --help` print.
type Client = Option<(&'static str, &'static str)>;

const FLAGS: &str = "--resume --resume-id <ID> --resume-picker --tui --legacy-ui --agent-engine <ENGINE> --v3";
const NOT_INSTALLED: Client = None;
const CURRENT: Client = Some(("kiro-cli 3.3.0", FLAGS));
const KIRO_2_8: Client = Some(("kiro-cli 2.8.0", FLAGS));
const KIRO_2_3: Client = Some(("kiro-cli 2.3.0", "--resume-id --tui --legacy-ui --agent-engine [values: rust, kas]"));
const KIRO_1_27: Client = Some(("kiro-cli 1.27.0", "-r, --resume --resume-picker --tui --legacy-ui"));
const KIRO_1_24: Client = Some(("kiro-cli 1.24.0", "-r, --resume --resume-picker"));
const KIRO_1_20: Client = Some(("kiro-cli 1.20.0", "-r, --resume"));

const ROW: &str = "a0000001";
const PAIR: &str = "b0000001";
const FOLDER: &str = "sess_c0000001";

struct Request {
    sandbox: Sandbox,
    roots: Roots,
    settings: ResumeSettings,
    trust_tools: bool,
}

impl Request {
    fn new() -> Self {
        let sandbox = Sandbox::with("kiro");
        Self { roots: Roots::under(&sandbox.home), sandbox, settings: ResumeSettings::default(), trust_tools: false }
    }

    fn launch(&self, prefix: &str, client: Client) -> Result<Launch, LaunchError> {
        let (found, _) = scan(&self.roots, Detail::Prose);
        let Found { place, key, session } = found.values().find(|found| found.session.id.starts_with(prefix)).unwrap();
        let probe =
            &|argv: &[&str]| client.map(|(version, help)| if argv[1] == "--version" { version } else { help }.into());
        let Self { roots, settings, trust_tools, .. } = self;
        Kiro.launch(&Resume { roots, place, key, session, trust_tools: *trust_tools, settings, probe })
    }

    /// What follows `kiro-cli chat`, with `ID` for the id.
    fn flags(&self, prefix: &str, client: Client) -> String {
        let argv = self.launch(prefix, client).unwrap().argv;
        assert_eq!(argv[..2], ["kiro-cli", "chat"]);
        Vec::from_iter(argv[2..].iter().map(|word| if word.starts_with(prefix) { "ID" } else { word })).join(" ")
    }
}

#[test]
fn each_client_gets_the_flags_that_it_has() {
    let request = Request::new();
    for (prefix, client, flags) in [
        (FOLDER, NOT_INSTALLED, "--v3 --resume-id ID"),
        (FOLDER, Some(("", "error: not logged in")), "--v3 --resume-id ID"),
        (FOLDER, Some(("", "--resume-id --agent-engine <v2|v3>")), "--agent-engine v3 --resume-id ID"),
        (PAIR, CURRENT, "--agent-engine v2 --resume-id ID"),
        (PAIR, KIRO_2_3, "--resume-id ID --tui"),
        (PAIR, KIRO_1_27, "--resume-picker --tui"),
        (ROW, KIRO_2_8, "--agent-engine v2 --resume-id ID"),
        (ROW, KIRO_1_24, "--resume-picker"),
        ("a0000000", KIRO_1_20, "--resume"),
    ] {
        assert_eq!(request.flags(prefix, client), flags, "{prefix} {client:?}");
    }
}

#[test]
fn the_pickers_row_is_named() {
    let request = Request::new();
    let note = request.launch(ROW, KIRO_1_27).unwrap().note.unwrap();
    assert!(note.contains("\"Why does the albatross migration fail?\", last used 2026-02-03"), "{note}");
    assert_eq!(request.launch(ROW, CURRENT).unwrap().note, None);
}

#[test]
fn what_would_not_open_is_refused_with_a_reason() {
    let request = Request::new();
    request.sandbox.write(".kiro/sessions/cli/retired.jsonl", "");
    request.sandbox.kiro("-a", "/p", &[]);
    request.sandbox.kiro("renamed", "/p", &[]);
    request.sandbox.write(".kiro/sessions/cli/renamed.json", r#"{"session_id": "other"}"#);
    for (prefix, client, reason) in [
        ("retired", CURRENT, "retired.json is missing"),
        ("b0000008", CURRENT, ".jsonl is missing"),
        ("renamed", CURRENT, "not the file's name"),
        ("-a", CURRENT, "for an option"),
        ("98d2e4fc", CURRENT, FOLDER),
        (PAIR, KIRO_1_24, "too old to open V2"),
        (ROW, KIRO_1_20, "too old"),
    ] {
        let error = request.launch(prefix, client).unwrap_err();
        assert!(matches!(&error, LaunchError::NotResumable(why) if why.contains(reason)), "{prefix}: {error}");
    }
}

#[test]
fn what_would_open_as_a_v2_copy_is_unseen() {
    let request = Request::new();
    request.sandbox.write(".kiro/sessions/cli/a0000002-0000-4000-8000-a00000020000.json", "{}");
    for (prefix, client, reason) in [
        ("a0000000", CURRENT, "early Kiro versions"),
        ("a0000002", CURRENT, "has lost the conversation"),
        ("sess_c0000003", CURRENT, "no folder open"),
        ("sess_c0000002", KIRO_2_8, "several folders"),
        (FOLDER, KIRO_2_3, "too old to open V3"),
    ] {
        let error = request.launch(prefix, client).unwrap_err();
        assert!(matches!(&error, LaunchError::Unseen(why) if why.contains(reason)), "{prefix}: {error}");
    }
}

#[test]
fn kiro_is_pointed_at_the_sessions_home_and_database() {
    let mut request = Request::new();
    let old = request.sandbox.path("kiro-old");
    let variables = |launch: Result<Launch, _>| launch.map(|launch| (launch.env, launch.unset)).unwrap();
    assert_eq!(variables(request.launch(PAIR, CURRENT)), (vec![], vec![]));
    request.roots = request.roots.with_var("KIRO_HOME", &old).with_var("XDG_DATA_HOME", &old);
    assert_eq!(variables(request.launch("d0000003", CURRENT)), (vec![("KIRO_HOME", old.clone())], vec![]));
    assert_eq!(variables(request.launch(FOLDER, CURRENT)), (vec![], vec!["KIRO_HOME"]));
    assert_eq!(variables(request.launch(ROW, CURRENT)), (vec![("KIRO_HOME", old)], vec!["XDG_DATA_HOME"]));
}

#[test]
fn trust_and_settings_add_each_flag_once() {
    let mut request = Request { trust_tools: true, ..Request::new() };
    request.settings = ResumeSettings { ui: Some(KiroUi::Tui), extra_args: vec!["--model".into(), "auto".into()] };
    assert_eq!(request.flags(FOLDER, CURRENT), "--v3 --resume-id ID --tui --trust-all-tools --model auto");
    request.settings.extra_args = vec!["-a".into(), "--tui".into()];
    assert_eq!(request.flags(FOLDER, CURRENT), "--v3 --resume-id ID -a --tui");
}

#[test]
fn the_legacy_interface_is_used_only_where_it_works() {
    let mut request = Request::new();
    request.settings.ui = Some(KiroUi::Legacy);
    assert_eq!(request.flags(ROW, KIRO_2_8), "--legacy-ui --resume-id ID");
    for (prefix, client) in [(ROW, CURRENT), (PAIR, KIRO_2_8)] {
        assert_eq!(request.flags(prefix, client), "--agent-engine v2 --resume-id ID");
        assert!(request.launch(prefix, client).unwrap().note.unwrap().contains("resume.ui"));
    }
}
