//! Search by meaning, with the toy model unless a test says otherwise.

use serde_json::json;

use crate::user::User;

pub const LOGIN: &str = "aaaaaaaa-0000-4000-8000-000000000001";
pub const SPEED: &str = "bbbbbbbb-0000-4000-8000-000000000002";
pub const DOCKER: &str = "cccccccc-0000-4000-8000-000000000003";
pub const NEW: &str = "dddddddd-0000-4000-8000-000000000004";
pub const TOY: &str = "[semantic]\nmodel = '~/model'\n";
pub const NOTHING: [&str; 0] = [];

/// Three sessions of four turns in all, not embedded yet.
pub fn user() -> User {
    let user = User::default();
    user.toy_model("model");
    user.configure(TOY);
    user.kiro(LOGIN, "/shop", &[("header logo", "stylesheet"), ("logged login", "token")]);
    user.kiro(SPEED, "/shop", &[("slow", "seconds")]);
    user.kiro(DOCKER, "/infra", &[("docker image", "entrypoint")]);
    user
}

pub fn enriched() -> User {
    let user = user();
    user.exits(0, &["enrich", "--local"]);
    user
}

#[test]
fn a_query_with_no_word_in_common_finds_the_turn_unless_only_keywords_are_wanted() {
    let user = enriched();
    let hits = user.json(&["search", "authentication"]);
    assert_eq!(hits.as_array().unwrap().len(), 1);
    assert_eq!(
        ["full_id", "turn", "snippet"].map(|key| &hits[0][key]),
        [&json!(LOGIN), &json!(2), &json!("logged login token")]
    );
    assert!(user.exits(0, &["search", "authentication"]).stdout.contains("turn 2, by meaning: logged login"));
    assert_eq!(user.ids(&["search", "authentication", "--keyword"]), NOTHING);
}

#[test]
fn nonsense_and_distant_subjects_find_nothing() {
    let user = user();
    // To a model, any two runs of these letters are alike.
    user.chat(NEW, "qqxxjjzz");
    user.exits(0, &["enrich", "--local"]);
    for query in ["zzqqxxjj", "umbrella", "=>"] {
        assert_eq!(user.found(query), NOTHING, "{query}");
    }
}

#[test]
fn filters_and_phrases_bind_matches_by_meaning() {
    let user = enriched();
    assert_eq!(user.found("container dir:infra"), [DOCKER]);
    assert_eq!(user.found("container dir:shop"), NOTHING);
    assert_eq!(user.found("\"container\""), NOTHING);
    assert_eq!(user.found("container \"slow\""), [SPEED]);
}

#[test]
fn a_turn_with_the_word_comes_before_closer_ones_without_it() {
    let user = user();
    user.chat(NEW, &format!("{} latency", "invoice payment ".repeat(80)));
    user.exits(0, &["enrich", "--local"]);
    assert_eq!(user.found("latency"), [NEW, SPEED]);
    assert!(user.json(&["search", "latency"])[0]["snippet"].as_str().unwrap().contains(">>>latency<<<"));
}

#[test]
fn the_querys_meaning_outweighs_one_stray_word_of_it() {
    let user = user();
    user.chat(NEW, &format!("{} password", "invoice payment ".repeat(10)));
    user.exits(0, &["enrich", "--local"]);
    assert_eq!(user.found("authentication password jwt")[..2], [LOGIN, NEW]);
}

#[test]
fn turns_without_a_vector_keep_their_place_among_those_with_one() {
    let user = enriched();
    user.chat(NEW, "slow latency");
    assert_eq!(user.found("slow latency"), [NEW, SPEED]);
    assert_eq!(user.found("performance"), [SPEED]);
}

#[test]
fn search_goes_by_words_when_the_model_is_off_or_broken() {
    let user = enriched();
    user.configure("[semantic]\nmodel = 'none'");
    assert_eq!(user.found("container"), NOTHING);
    user.configure(TOY);
    user.write("model/config.json", "{");
    let ran = user.exits(0, &["search", "docker"]);
    assert!(ran.stdout.contains(">>>docker<<<") && ran.stderr.contains("cannot use the model ~/model"), "{ran:?}");
}

fn with_real_models() -> User {
    let mut user = User::default();
    assert!(std::env::var_os("HF_HOME").is_some(), "HF_HOME names the folder to download the models into");
    for name in ["HF_HOME", "HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR"] {
        user.env.extend(std::env::var_os(name).map(|value| (name, value.into())));
    }
    user.kiro(
        LOGIN,
        "/app",
        &[("Everyone is thrown out after a few minutes and must sign in again", "The cookie expires early.")],
    );
    user.kiro(SPEED, "/app", &[("Loading the list of orders takes nine seconds", "The SQL query needs an index.")]);
    user.kiro(DOCKER, "/app", &[("The docker image does not start on the server", "Its entrypoint is missing.")]);
    user
}

#[test]
#[ignore = "downloads the model"]
fn the_real_model_for_english_finds_paraphrases_and_no_nonsense() {
    let user = with_real_models();
    assert_eq!(user.json(&["enrich", "--local"])["model"], "english");
    assert_eq!(user.found("login session timeout"), [LOGIN]);
    assert_eq!(user.found("slow database performance"), [SPEED]);
    for query in ["zzqqxxjj", "asdfghjkl qwpzm", "banana pancake recipe", "容器镜像部署失败"] {
        assert_eq!(user.found(query), NOTHING, "{query}");
    }
}

#[test]
#[ignore = "downloads the models"]
fn the_real_model_for_many_languages_is_picked_when_the_prompts_change_and_then_stays() {
    let user = with_real_models();
    let model = || user.json(&["enrich", "--local"])["model"].clone();
    let foreign =
        |number: usize| user.chat(&format!("{number}{}", &NEW[1..]), &format!("请把第{number}页的标题改成蓝色"));
    let mut journals = vec![];
    assert_eq!(model(), "english");
    journals.push(foreign(1));
    assert_eq!(model(), "english");
    journals.extend([2, 3].map(foreign));
    assert_eq!(model(), "multilingual");
    journals.iter().for_each(|journal| std::fs::write(journal, "").unwrap());
    assert_eq!(model(), "multilingual");
    assert_eq!(user.found("容器镜像部署失败")[0], DOCKER);
    assert_eq!(user.found("Die Datenbankabfrage ist langsam")[0], SPEED);
    assert_eq!(user.found("zzqqxxjj"), NOTHING);
}
