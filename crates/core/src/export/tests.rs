use proptest::prelude::*;
use pulldown_cmark::{Event, LinkType, Tag};

use super::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "<script>", "</script>", "<div>", "<img src=x>", "<!--", "<pre>", "<javascript:a>", "[a](javascript:a)",
    "[a](JAVAscript&#58;a)", "![a](https://a.example/a)", "[b]: https://a.example/a", "[c]: javascript:a", "![b]", "[c]",
    "\n", "\n", "\n\n", "\r", "```", "~~~~", "`", "\t", "    ", " ", "> ", "- ", "# ", "\\", "!", "[", "]", "|a|\n|-|\n",
    "&#x202e;", "\u{202e}", "\x1b[2J", "数", "a",
];

fn hostile() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..10).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn a_viewer_finds_only_text_in_markdown(asked in hostile(), first in hostile(), second in hostile()) {
        let blocks = [markdown::prompt(&asked), markdown::reply(&first), markdown::reply(&second), "## Next".into()];
        let page = blocks.join("\n\n");
        let events: Vec<_> = parser(&page).collect();
        for event in &events {
            let is_tame = match event {
                Event::Html(html) => html.trim() == "<!-- -->",
                Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => false,
                Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                    *link_type == LinkType::Email || is_harmless_link(dest_url)
                }
                Event::Text(text) => safe::text(text) == **text,
                _ => true,
            };
            prop_assert!(is_tame, "{event:?} in {page:?}");
        }
        prop_assert_eq!(&events[events.len() - 2], &Event::Text("Next".into()), "{:?}", page);
    }

    #[test]
    fn a_reply_adds_nothing_active_to_a_page(text in hostile()) {
        let page = html::reply(&text);
        for markup in ["<script", "<div", "<img", "<!--", "\u{202e}", "\x1b"] {
            prop_assert!(!page.contains(markup), "{page}");
        }
        prop_assert_eq!(page.matches("href=\"").count(), page.matches("href=\"https://").count(), "{}", page);
    }
}

#[test]
fn ordinary_markdown_is_kept_and_its_headings_go_below_the_turns() {
    let text = "See [docs](https://a.example) and `Vec<u8>`:\n\n```html\n<b>[a](b)</b>\n```";
    assert_eq!(markdown::reply(text), text);
    assert_eq!(
        markdown::reply("# Plan\n\nVec<u8> [a.rs](a.rs)\n~~~\ncut"),
        "### Plan\n\nVec&lt;u8> \\[a.rs](a.rs)\n~~~\ncut\n~~~"
    );
    assert_eq!(
        html::reply("# Plan\n[a.rs](src/a.rs) ![chart](https://a.example/c.png) <b>"),
        "<h3>Plan</h3>\n<p>a.rs <small>(src/a.rs)</small> <a href=\"https://a.example/c.png\">chart</a> &lt;b&gt;</p>\n"
    );
}
