//! KiroCrew puts its own instructions and context in front of what a person wrote.

const MARKERS: [&str; 2] = ["[CURRENT USER REQUEST — respond to this]", "[CURRENT USER REQUEST -- respond to this]"];
const OPENINGS: [&str; 3] = ["[AGENT SYSTEM PROMPT]", "[SESSION CONTEXT", "[CURRENT USER REQUEST"];
const SYSTEM_PROMPT_END: &str = "[END AGENT SYSTEM PROMPT]";

/// The person's words, if the prompt has a preamble. One that only quotes a marker has none.
pub fn request(prompt: &str) -> Option<&str> {
    let prompt = prompt.trim_start();
    if !prompt.starts_with('[') {
        return None;
    }
    let marked = MARKERS.iter().filter_map(|marker| prompt.split_once(marker));
    let first = marked.min_by_key(|(preamble, _)| preamble.len());
    let (_, request) = first.or_else(|| prompt.split_once(SYSTEM_PROMPT_END).filter(|_| opens_preamble(prompt)))?;
    Some(request.trim_start())
}

pub fn opens_preamble(text: &str) -> bool {
    OPENINGS.iter().any(|opening| text.starts_with(opening))
}
