use std::cell::Cell;
use std::path::PathBuf;

use rethread_sandbox::server::{Reply, Server};
use rethread_sandbox::{Sandbox, files_under};

use crate::embed::{Hub, Published};
use crate::error::{Error, Result};
use crate::roots::Roots;

const CONTENT: &str = "abc";
static MODEL: Published = Published {
    name: "small",
    repository: "maker/small",
    commit: "c0ffee",
    files: [(3, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"); 3],
};
const SNAPSHOT: &str = ".cache/huggingface/hub/models--maker--small/snapshots/c0ffee";

fn roots(sandbox: &Sandbox, server: &Server) -> Roots {
    Roots::under(&sandbox.home).with_var("HF_ENDPOINT", format!("{}/", server.url))
}

fn download(roots: &Roots) -> Result<u64> {
    let (hub, done) = (Hub::new(roots), Cell::new(0));
    hub.download(&MODEL, &hub.lacking(&MODEL), |bytes| done.set(bytes)).map(|()| done.get())
}

fn snapshot_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    ["config.json", "model.safetensors", "tokenizer.json"].map(|name| sandbox.path(SNAPSHOT).join(name)).into()
}

#[test]
fn a_model_is_fetched_once_into_the_standard_layout() {
    let (sandbox, server) = (Sandbox::default(), Server::start(|_| Reply::ok(CONTENT)));
    assert_eq!([(); 2].map(|()| download(&roots(&sandbox, &server)).unwrap()), [9, 0]);
    assert_eq!(files_under(&sandbox.home), snapshot_files(&sandbox));
    let wanted = crate::embed::FILES.map(|name| format!("/maker/small/resolve/c0ffee/{name}"));
    assert_eq!(server.paths(), wanted);
}

#[test]
fn redirects_and_a_mirror_with_only_the_main_branch_are_followed() {
    let server = Server::start(|path| match path {
        "/blob" => Reply::ok(CONTENT),
        _ if path.contains("/main/") => Reply::raw("302 Found\r\nLocation: /blob\r\nContent-Length: 0", ""),
        _ => Reply::not_found(),
    });
    assert_eq!(download(&roots(&Sandbox::default(), &server)).unwrap(), 9);
}

#[test]
fn a_wrong_short_or_refused_file_leaves_nothing_and_is_fetched_next_time() {
    let faults: [fn() -> Reply; 4] = [
        || Reply::ok("abd"),
        || Reply::ok("abcd"),
        || Reply::raw("200 OK\r\nContent-Length: 3", "a"),
        Reply::not_found,
    ];
    for fault in faults {
        let sandbox = Sandbox::default();
        let faulty = Server::start(move |path| if path.ends_with(".json") { Reply::ok(CONTENT) } else { fault() });
        let error = download(&roots(&sandbox, &faulty)).unwrap_err();
        assert!(error.to_string().starts_with("cannot download the small model: model.safetensors"), "{error}");
        assert_eq!(files_under(&sandbox.home).len(), 2);
        assert_eq!(Hub::new(&roots(&sandbox, &faulty)).files(&MODEL), None);
        assert_eq!(download(&roots(&sandbox, &Server::start(|_| Reply::ok(CONTENT)))).unwrap(), 3);
    }
}

#[test]
fn files_from_another_commit_are_used_and_a_damaged_one_is_replaced() {
    let (sandbox, server) = (Sandbox::default(), Server::start(|_| Reply::ok(CONTENT)));
    let other = SNAPSHOT.replace("c0ffee", "abba");
    for (name, content) in [("config.json", CONTENT), ("tokenizer.json", CONTENT), ("model.safetensors", "xyz")] {
        sandbox.write(format!("{other}/{name}"), content);
    }
    assert_eq!(download(&roots(&sandbox, &server)).unwrap(), 3);
    let files = Hub::new(&roots(&sandbox, &server)).files(&MODEL).unwrap();
    assert_eq!(files.map(|file| std::fs::read_to_string(file).unwrap()), [CONTENT; 3]);
}

#[test]
fn the_hubs_variables_choose_the_folder_and_forbid_the_network() {
    let (sandbox, server) = (Sandbox::default(), Server::start(|_| Reply::ok(CONTENT)));
    let mut roots = roots(&sandbox, &server);
    for (name, cache) in [("XDG_CACHE_HOME", "x/huggingface/hub"), ("HF_HOME", "x/hub"), ("HF_HUB_CACHE", "x")] {
        roots = roots.with_var(name, sandbox.path("x"));
        assert_eq!(Hub::new(&roots).cache, sandbox.path(cache));
    }
    for value in ["1", "TRUE"] {
        assert!(matches!(download(&roots.clone().with_var("HF_HUB_OFFLINE", value)), Err(Error::Offline { .. })));
    }
    assert_eq!(server.paths(), [""; 0]);
    assert_eq!(download(&roots.with_var("HF_HUB_OFFLINE", "0")).unwrap(), 9);
}
