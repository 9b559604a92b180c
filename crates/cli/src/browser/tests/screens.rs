use insta::assert_snapshot;
use ratatui::style::Color;
use rethread_core::listing::Enrichment;

use super::*;
use crate::browser::keys::{BINDINGS, Place};

#[test]
fn the_preview_is_below_the_list_or_beside_it() {
    let mut trial = Trial::on_samples();
    assert_snapshot!("list_80x24", trial.screen());
    assert_snapshot!("list_40x10", trial.resize(40, 10).screen());
    assert_snapshot!("list_140x30", trial.resize(140, 30).screen());
}

#[test]
fn a_search_shows_snippets_and_the_match() {
    let mut trial = Trial::on_samples();
    assert_snapshot!("search_80x24", trial.press("sdocker imag").screen());
    assert_snapshot!("search_40x10", trial.resize(40, 10).screen());
}

#[test]
fn each_page_and_prompt() {
    let mut trial = Trial::on_samples();
    assert_snapshot!("detail", trial.press("<Enter>").screen());
    assert_snapshot!("transcript", trial.press("<Enter>o").screen());
    assert_snapshot!("rename_40x10", trial.resize(40, 10).press("qn").screen());
    assert_snapshot!("confirm_40x10", trial.press("<Esc>R").screen());
    assert_snapshot!("help", trial.resize(100, 59).press("nq?").screen());
}

#[test]
fn markdown_is_set_legibly() {
    let reply = "# Plan\n\nSee [the guide](https://example.org) and `main.py`.\n\n1. First\n   - inner item that is long \
                 enough to be wrapped onto another row\n2. Second\n\n> quoted\n\n```go\nfunc main() {\n\treturn\n}\n```\n\n\
                 |Name|Size|\n|-|-|\n|数据库|1|\n|a|22|\n\n<T> &#27;[2J stays text";
    let mut trial = Trial::on(farm(&[('1', "keep *my* stars", reply)]));
    assert_snapshot!(trial.resize(50, 28).press("<Enter><Enter>").screen());
}

#[test]
fn marks_are_explained_for_the_selected_session() {
    let mut trial = Trial::on(farm(&[('1', "请检查 🎉 wool", "")]));
    std::fs::remove_dir(trial.sandbox.path("farm")).unwrap();
    trial.press("<C-l>").state.open_now.insert(id('1'));
    assert_snapshot!("open_and_missing", trial.resize(100, 10).screen());
    trial.state.open_now.clear();
    let session = &mut trial.state.list.rows.hits[0].session;
    (session.kept, session.dir_exists, session.enrichment) = (true, true, Enrichment::Stale);
    assert_snapshot!("kept_and_stale", trial.screen());
}

#[test]
fn a_warning_stays_in_the_status_line() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    trial.sandbox.write(".local/share/opencode/opencode.db", "this is no database, whatever its name says");
    trial.press("<C-l>j").shows("warning: ~/.local/share/opencode/opencode.db").shows("alpaca");
}

#[test]
fn without_colour_the_selection_and_the_match_still_stand_out() {
    let mut trial = Trial::on_samples();
    trial.state.setup.has_colour = false;
    let buffer = trial.press("sjitter").buffer();
    assert!(buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    assert!(buffer[trial.state.panes().rows.as_position()].modifier.contains(Modifier::REVERSED));
    assert!(trial.current_match().contains("⟦jitter⟧"));
}

#[test]
fn any_page_survives_any_size_and_comes_back_the_same() {
    let mut trial = Trial::on_samples();
    for keys in ["s数据库", "<Enter>", "n", "<Esc>R", "n<Enter>", "?", "qqq<C-y>"] {
        let before = trial.press(keys).screen();
        for (width, height) in
            [0, 1, 2, 5, 13, 39, 116].into_iter().flat_map(|width| (0..8).map(move |height| (width, height)))
        {
            trial.resize(width, height).buffer();
        }
        assert_eq!(trial.resize(80, 24).screen(), before);
    }
}

#[test]
fn no_key_is_bound_twice() {
    for place in [Place::List, Place::Typing, Place::Detail, Place::Transcript, Place::Help] {
        let sets = BINDINGS.iter().flat_map(|binding| binding.keys_at(place).chain(binding.keys_at(Place::Anywhere)));
        let mut seen = std::collections::HashSet::new();
        assert_eq!(sets.flat_map(|set| set.split(' ')).find(|key| !seen.insert(*key)), None, "in {place:?}");
    }
}
