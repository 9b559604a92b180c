//! Detects tokens by the prefix that their provider gives them.

use std::ops::Range;

use super::words::is_random;

/// Every token starts with a run of at least this many bytes of [`Alphabet::Dotted`].
const MIN_RUN_BYTES: usize = 15;
const BLOCK_BYTES: usize = 64;
/// Blocks overlap, so that each holds the minimum length of the runs that start in it.
const BLOCK_STRIDE: usize = BLOCK_BYTES - MIN_RUN_BYTES + 1;

/// The characters that may follow a prefix.
#[derive(Clone, Copy)]
enum Alphabet {
    Hexadecimal,
    UppercaseAlphanumeric,
    Alphanumeric,
    Base64,
    Base64Url,
    /// Base64url segments that are joined by dots.
    Dotted,
}

impl Alphabet {
    fn contains(self, byte: u8) -> bool {
        match self {
            Self::Hexadecimal => byte.is_ascii_hexdigit(),
            Self::UppercaseAlphanumeric => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::Base64 => byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=' | b'_' | b'-'),
            Self::Base64Url => byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'),
            Self::Dotted => byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'),
        }
    }
}

struct TokenFormat {
    prefixes: &'static [&'static str],
    alphabet: Alphabet,
    /// Below the real length, so that a truncated token is detected too.
    min_body_bytes: usize,
    /// Ordinary identifiers have the prefix too, so the body must be random.
    is_ambiguous: bool,
}

const fn unique(prefixes: &'static [&'static str], alphabet: Alphabet, min_body_bytes: usize) -> TokenFormat {
    TokenFormat { prefixes, alphabet, min_body_bytes, is_ambiguous: false }
}

const fn ambiguous(prefixes: &'static [&'static str], alphabet: Alphabet, min_body_bytes: usize) -> TokenFormat {
    TokenFormat { prefixes, alphabet, min_body_bytes, is_ambiguous: true }
}

const FORMATS: &[TokenFormat] = {
    use Alphabet::{Alphanumeric, Base64, Base64Url, Dotted, Hexadecimal, UppercaseAlphanumeric};
    &[
        // Model providers: OpenAI, Anthropic and compatible ones; Hugging Face, Groq, Replicate, Kiro, xAI, Perplexity.
        unique(&["sk-"], Base64Url, 20),
        unique(&["hf_", "gsk_", "r8_", "ksk_", "xai-", "pplx-"], Alphanumeric, 28),
        // NVIDIA, Cerebras, Tavily, Pinecone, LangSmith, ElevenLabs, Fireworks.
        ambiguous(&["nvapi-", "csk-", "tvly-", "pcsk_", "lsv2_"], Base64Url, 28),
        ambiguous(&["sk_", "fw_"], Alphanumeric, 24),
        // AWS access keys and Bedrock keys; Alibaba Cloud; Tencent Cloud.
        unique(&["AKIA", "ASIA"], UppercaseAlphanumeric, 12),
        ambiguous(&["ABSK", "bedrock-api-key-"], Base64, 60),
        ambiguous(&["LTAI", "AKID"], Alphanumeric, 16),
        // Google API keys, OAuth client secrets and access tokens.
        unique(&["AIza", "GOCSPX-"], Base64Url, 16),
        unique(&["ya29."], Dotted, 20),
        // GitHub and GitLab.
        unique(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Alphanumeric, 16),
        unique(&["github_pat_"], Base64Url, 20),
        unique(&["glpat-", "gldt-", "glrt-", "glptt-", "gloas-", "glcbt-", "glft-", "glagent-"], Dotted, 16),
        // Registries: npm, PyPI, Docker, RubyGems, Clojars, Artifactory.
        unique(&["npm_"], Alphanumeric, 28),
        unique(&["pypi-Ag", "dckr_pat_", "dckr_oat_"], Base64Url, 16),
        ambiguous(&["rubygems_", "CLOJARS_", "AKCp"], Alphanumeric, 40),
        // Payments and shops: Stripe, Square, Shopify.
        unique(&["sk_live_", "sk_test_", "rk_live_", "rk_test_"], Base64Url, 10),
        unique(&["whsec_"], Base64, 16),
        unique(&["sq0atp-", "sq0csp-"], Base64Url, 20),
        unique(&["shpat_", "shpss_", "shpca_", "shppa_"], Hexadecimal, 24),
        // Messaging: Slack, SendGrid, Brevo, Twilio, Mailgun, Resend.
        unique(&["xoxa-", "xoxb-", "xoxc-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"], Base64Url, 10),
        ambiguous(&["SG."], Dotted, 33),
        unique(&["xkeysib-"], Base64Url, 32),
        ambiguous(&["SK", "key-"], Hexadecimal, 32),
        ambiguous(&["re_"], Base64Url, 30),
        // Hosting: DigitalOcean, Supabase, Databricks, Netlify, Heroku, PlanetScale, Tailscale, Neon, Fly.io, Pulumi.
        unique(&["dop_v1_", "doo_v1_", "dor_v1_", "sbp_", "dapi", "pul-"], Hexadecimal, 32),
        ambiguous(&["sb_secret_", "nfp_", "HRKU-", "pscale_tkn_", "pscale_pw_", "tskey-"], Base64Url, 20),
        ambiguous(&["napi_"], Alphanumeric, 48),
        ambiguous(&["fm2_", "fo1_"], Base64, 40),
        // Secret stores: Vault, Doppler, 1Password, age.
        ambiguous(&["hvs.", "hvb.", "dp.pt.", "dp.st.", "dp.sa."], Dotted, 24),
        unique(&["ops_eyJ"], Base64, 40),
        unique(&["AGE-SECRET-KEY-1", "AGE-SECRET-KEY-PQ-1"], UppercaseAlphanumeric, 20),
        // Developer services: Atlassian, Grafana, Sentry, Linear, Notion, Figma, Postman, New Relic, SonarQube, PostHog.
        ambiguous(&["ATATT3", "glc_", "glsa_", "sntrys_", "sntryu_"], Base64, 32),
        ambiguous(&["lin_api_", "ntn_", "figd_", "PMAK-", "NRAK-", "squ_", "sqp_", "phx_"], Base64Url, 26),
    ]
};

/// Appends the ranges of the provider tokens and JSON Web Tokens in `text` to `secrets`.
pub fn find_tokens(text: &str, secrets: &mut Vec<Range<usize>>) {
    let bytes = text.as_bytes();
    let mut covered_end = 0;
    for block_start in (0..bytes.len().saturating_sub(MIN_RUN_BYTES - 1)).step_by(BLOCK_STRIDE) {
        let mut run_starts = find_run_starts(&bytes[block_start..]);
        if block_start > 0 && bytes[block_start - 1].is_ascii_alphanumeric() {
            run_starts &= !1;
        }
        while run_starts != 0 {
            let run_start = block_start + run_starts.trailing_zeros() as usize;
            run_starts &= run_starts - 1;
            // A token may follow an escape sequence such as `\n` or `%3D`.
            let escape_bytes = match bytes[..=run_start] {
                [.., b'\\', b'n' | b'r' | b't'] => 1,
                [.., b'%', b'0'..=b'9'] => 2,
                _ => 0,
            };
            let start = run_start + escape_bytes;
            if bytes[run_start] == b'0' {
                secrets.extend(find_google_refresh_token(text, run_start));
            }
            if start >= covered_end
                && let Some(length) = match_token(text, start)
            {
                covered_end = start + length;
                secrets.push(start..covered_end);
            }
        }
    }
}

/// Returns a bit for each of the first [`BLOCK_STRIDE`] of `bytes` that starts both a word and a long enough run.
///
/// It has no branch that depends on the text, and the compiler vectorizes its first loop.
fn find_run_starts(bytes: &[u8]) -> u64 {
    let block = bytes.first_chunk::<BLOCK_BYTES>().copied().unwrap_or_else(|| {
        let mut padded = [0; BLOCK_BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    let (mut is_alphanumeric, mut is_in_run) = ([0; BLOCK_BYTES], [0; BLOCK_BYTES]);
    for index in 0..BLOCK_BYTES {
        let byte = block[index];
        let alphanumeric = ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10);
        is_alphanumeric[index] = u8::from(alphanumeric);
        is_in_run[index] = u8::from(alphanumeric | (byte.wrapping_sub(b'-') < 2) | (byte == b'_'));
    }
    let mut long_runs = pack_bits(&is_in_run);
    for shift in [1, 2, 4, MIN_RUN_BYTES - 8] {
        long_runs &= long_runs >> shift;
    }
    let alphanumerics = pack_bits(&is_alphanumeric);
    long_runs & alphanumerics & !(alphanumerics << 1) & ((1 << BLOCK_STRIDE) - 1)
}

/// Packs bytes that are 0 or 1 into one bit each, the first in the lowest.
fn pack_bits(flags: &[u8; BLOCK_BYTES]) -> u64 {
    // The multiplication moves the lowest bit of each of eight bytes into the highest byte.
    let pack_word = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, word| bits << 8 | pack_word(word))
}

/// Returns the length of the token at `start` of `text`.
fn match_token(text: &str, start: usize) -> Option<usize> {
    /// For each ASCII byte, the set of the bytes that follow it at the start of a token.
    const SECOND_BYTES: [u128; 128] = {
        let mut table = [0; 128];
        table[b'e' as usize] = 1 << b'y';
        let mut format_index = 0;
        while format_index < FORMATS.len() {
            let mut prefixes = FORMATS[format_index].prefixes;
            while let [prefix, rest @ ..] = prefixes {
                table[prefix.as_bytes()[0] as usize] |= 1 << prefix.as_bytes()[1];
                prefixes = rest;
            }
            format_index += 1;
        }
        table
    };
    let bytes = &text.as_bytes()[start..];
    if SECOND_BYTES[usize::from(bytes[0])] >> bytes[1] & 1 == 0 {
        return None;
    }
    let text = &text[start..];
    if text.starts_with("eyJ") {
        return match_json_web_token(text);
    }
    let prefixes = FORMATS.iter().flat_map(|format| format.prefixes.iter().map(move |prefix| (prefix, format)));
    let candidates = prefixes.filter(|(prefix, _)| prefix.as_bytes()[..2] == bytes[..2]);
    for (prefix, format) in candidates {
        let Some(rest) = text.strip_prefix(prefix) else { continue };
        let body = take_body(rest, format.alphabet);
        if body.len() >= format.min_body_bytes && is_token_body(body, format) {
            return Some(prefix.len() + body.len());
        }
    }
    None
}

fn take_body(text: &str, alphabet: Alphabet) -> &str {
    let length =
        text.bytes().take(super::literals::MAX_VALUE_BYTES).take_while(|&byte| alphabet.contains(byte)).count();
    text[..length].trim_end_matches('.')
}

/// Rejects slugs such as `sk-learn-is-a-library`, and placeholders such as `ghp_xxxxxxxxxxxxxxxx`.
fn is_token_body(body: &str, format: &TokenFormat) -> bool {
    if format.is_ambiguous {
        return is_random(body);
    }
    let is_opaque = |segment: &str| {
        let is_filler = segment.bytes().all(|byte| matches!(byte, b'x' | b'X'));
        let has_digit = segment.bytes().any(|byte| byte.is_ascii_digit());
        !is_filler && segment.len() >= if has_digit { 10 } else { 16 }
    };
    body.split(['-', '_', '.']).any(is_opaque) || is_random(body)
}

/// Returns the range of the token whose body is at `start`. The slashes of its prefix, `1//`, are in no run.
fn find_google_refresh_token(text: &str, start: usize) -> Option<Range<usize>> {
    let before = text[..start].strip_suffix("1//")?;
    let is_in_base64 = before.ends_with(|last: char| last.is_ascii_alphanumeric() || matches!(last, '+' | '/'));
    let body = take_body(&text[start..], Alphabet::Base64Url);
    (!is_in_base64 && body.len() >= 30 && is_random(body)).then_some(before.len()..start + body.len())
}

fn match_json_web_token(text: &str) -> Option<usize> {
    let token = take_body(text, Alphabet::Dotted);
    let (header, rest) = token.split_once('.')?;
    (header.len() >= 11 && rest.starts_with("eyJ") && rest.len() >= 11).then_some(token.len())
}
