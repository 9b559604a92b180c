use std::fs;

use proptest::prelude::*;
use rethread_sandbox::{Sandbox, files_under, fixtures};
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

mod download;

/// What sentence-transformers makes of a text.
#[derive(Deserialize)]
struct Reference {
    text: String,
    tokens: Vec<u32>,
    vector: Vec<f32>,
}

fn assert_matches_reference(model: &Model, name: &str) {
    let json = fs::read(fixtures().join(format!("models/{name}.json"))).unwrap();
    for Reference { text, tokens, vector } in serde_json::from_slice::<Vec<_>>(&json).unwrap() {
        assert_eq!(model.tokenizer.tokens(&text, MOST_TOKENS), tokens, "{text}");
        let floats = model.bert.encode(&tokens, Precision::Floats).unwrap();
        let error = floats.iter().zip(&vector).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f32::max);
        assert!(floats.len() == vector.len() && error < 5e-5, "{text}: off by {error}");
        let cosine = model.embed(&text, Precision::Bytes).unwrap().cosine(&Vector::of(&vector));
        assert!((0.99..1.01).contains(&cosine), "{text}: {cosine}");
    }
}

fn open(sandbox: &Sandbox) -> Result<Model> {
    Model::open(&Source::Folder(sandbox.path("model")), &Roots::under(&sandbox.home)).map(Option::unwrap)
}

fn toy() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.toy_model("model");
    sandbox
}

fn edit(sandbox: &Sandbox, file: &str, change: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(&fs::read(sandbox.path(file)).unwrap()).unwrap();
    change(&mut json);
    sandbox.write(file, json.to_string());
}

fn published(model: &'static Published) -> Model {
    let sandbox = Sandbox::default();
    let cache = std::env::var_os("HF_HOME").expect("HF_HOME names the folder to download the models into");
    let roots = Roots::under(&sandbox.home).with_var("HF_HOME", cache);
    let hub = Hub::new(&roots);
    hub.download(model, &hub.lacking(model), |_| {}).unwrap();
    let model = Model::open(&Source::Published(model), &roots).unwrap().unwrap();
    model.require_discernment().unwrap();
    model
}

#[test]
fn the_toy_model_matches_the_reference() {
    assert_matches_reference(&open(&toy()).unwrap(), "toy");
}

#[test]
#[ignore = "downloads the model"]
fn the_real_model_for_english_matches_the_reference() {
    assert_matches_reference(&published(&ENGLISH), "english");
}

#[test]
#[ignore = "downloads the model"]
fn the_real_model_for_many_languages_matches_the_reference() {
    assert_matches_reference(&published(&MULTILINGUAL), "multilingual");
}

#[test]
fn a_model_of_another_kind_is_refused_with_the_reason() {
    let configured = |key: &'static str, value: Value| {
        let sandbox = toy();
        edit(&sandbox, "model/config.json", |config| config[key] = value);
        sandbox
    };
    let written = |file: &str, content: &str| {
        let sandbox = toy();
        sandbox.write(format!("model/{file}"), content);
        sandbox
    };
    for (sandbox, reason) in [
        (Sandbox::default(), "config.json: not there"),
        (configured("model_type", json!("mpnet")), "its model_type is \"mpnet\""),
        (configured("hidden_act", json!("relu")), "unknown variant"),
        (configured("num_attention_heads", json!(0)), "unknown variant"),
        (configured("num_hidden_layers", json!(3)), "lack encoder.layer.2"),
        (configured("hidden_size", json!(64)), "does not have the shape"),
        (written("model.safetensors", "version https://git-lfs"), "model.safetensors"),
        (written("tokenizer.json", r#"{"normalizer": null, "model": {"type": "BPE"}}"#), "`BPE`"),
        (written("1_Pooling/config.json", r#"{"pooling_mode_cls_token": true}"#), "pool by the mean"),
    ] {
        let error = open(&sandbox).err().unwrap().to_string();
        assert!(error.starts_with("cannot use the model ~/model") && error.contains(reason), "{error}");
    }
}

#[test]
fn a_model_that_finds_all_texts_alike_is_refused() {
    let sandbox = toy();
    open(&sandbox).unwrap().require_discernment().unwrap();
    let marks = json!({"[UNK]": 1, "[CLS]": 2, "[SEP]": 3});
    edit(&sandbox, "model/tokenizer.json", |tokenizer| tokenizer["model"]["vocab"] = marks);
    let error = open(&sandbox).unwrap().require_discernment().unwrap_err();
    assert!(error.to_string().contains("unrelated sentences"), "{error}");
}

#[test]
fn a_tokenizer_with_more_words_than_the_weights_is_an_error() {
    let sandbox = toy();
    edit(&sandbox, "model/tokenizer.json", |tokenizer| tokenizer["model"]["vocab"]["slow"] = json!(9999));
    assert!(matches!(open(&sandbox).unwrap().embed("slow", Precision::Floats), Err(Error::Model { .. })));
}

#[test]
fn the_compact_vocabulary_is_made_again_when_it_is_damaged() {
    let sandbox = toy();
    sandbox.folder(".cache/rethread");
    let tokens = || open(&sandbox).unwrap().tokenizer.tokens("slow login", 9);
    let (first, cache) = (tokens(), files_under(&sandbox.path(".cache")).remove(0));
    let sound = fs::read(&cache).unwrap();
    assert_eq!(tokens(), first);
    fs::write(&cache, [&sound[..40], &[0xff; 8], &sound[48..]].concat()).unwrap();
    assert_eq!((tokens(), fs::read(&cache).unwrap()), (first, sound));
}

fn unigram() -> Tokenizer {
    let sandbox = Sandbox::default();
    let pieces =
        [("<s>", 0), ("</s>", 0), ("<unk>", 0), ("▁", -2), ("▁un", -3), ("▁unl", -4), ("lock", -3), ("ock", -9)];
    let recipe = json!({"normalizer": {"type": "Precompiled"}, "model": {"type": "Unigram", "vocab": pieces}});
    Tokenizer::open(&sandbox.write("tokenizer.json", recipe.to_string()), &sandbox.path("cache")).unwrap()
}

#[test]
fn unigram_takes_the_likeliest_pieces_and_joins_unknown_characters() {
    assert_eq!(unigram().tokens("unlock\tｌｏｃｋ 🦀🦀", 128), [0, 4, 6, 3, 6, 3, 2, 1]);
}

#[test]
fn any_text_gives_a_bounded_run_of_tokens() {
    let tokenizers = [open(&toy()).unwrap().tokenizer, unigram()];
    proptest!(|(text in "(\\PC|\\pC|[#a-z ]){0,200}")| {
        for tokenizer in &tokenizers {
            prop_assert!((2..=16).contains(&tokenizer.tokens(&text, 16).len()));
        }
    });
}
