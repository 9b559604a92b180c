//! Finds the keywords at which the detectors start.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::ends_with_ignoring_case;

/// The detector that runs at a keyword.
#[derive(Clone, Copy)]
pub enum Detector {
    Name,
    TranslatedName,
    SessionCookie,
    Call,
    GoDsn,
    OracleLogin,
    Pgpass,
    Url,
    UrlSignature,
    BearerToken,
    Cookie,
    Command,
    SqlIdentifiedBy,
    PrivateKey,
}

/// The keywords of each detector, separated by commas.
///
/// The SIMD search of `aho_corasick` takes at most 64 case-sensitive patterns, and filters by their first bytes. So only
/// the tail after a `|` is searched, which starts with rarer letters. The head is then compared ignoring case.
const KEYWORDS: &[(Detector, &str)] = &[
    (Detector::Name, "key,Key,KEY,pwd,Pwd,PWD,_pw,_PW,psk,PSK,pass,Pass,PASS,s|ecret,S|ECRET,t|oken,T|OKEN"),
    (Detector::Name, "auth,Auth,AUTH,cr|edential,CR|EDENTIAL,_PAT"),
    (Detector::Name, "pw:,pw=,pw ,pw\",Pw:,Pw=,Pw ,Pw\",PW=,_SALT,_salt,m|nemonic,M|NEMONIC"),
    (Detector::SessionCookie, "sessio|nid\",JSESSIO|NID\",P|HPSESSID\""),
    (Detector::Call, "getConnection(,.l|ogin(,jwt."),
    (Detector::GoDsn, "@tcp("),
    (Detector::OracleLogin, "oracl|e:thin:,s|qlplus "),
    (Detector::Pgpass, ":5432:"),
    (Detector::Url, "://"),
    (Detector::UrlSignature, "&sig=,X-A|mz-Signature="),
    (Detector::PrivateKey, "-----|BEGIN "),
    (Detector::BearerToken, "bea|rer "),
    (Detector::Cookie, "co|okie"),
    (Detector::Command, "m|ysql,mar|iadb,redi|s-cli,m|ongo,s|qlcmd,sshpass, l|ogin ,c|url "),
    (Detector::Command, "sud|o -S ,ConvertTo|-SecureString,ldap,mos|quitto_,s|mbclient,zip "),
    (Detector::SqlIdentifiedBy, "IDENTI|FIED ,identi|fied "),
    (Detector::TranslatedName, "contras|eña,s|enha,ken|nwort,wach|twoord,ha|sło"),
    (Detector::TranslatedName, "密码,密碼,密钥,金鑰,口令,令牌,パスワード,비밀번호,Пароль,пароль"),
];

/// The filter uses this many bytes only if every pattern has them. Searching the shorter ones separately is thus three
/// times as fast as one search for all.
const FILTER_BYTES: usize = 4;

struct Keyword {
    detector: Detector,
    head: &'static str,
}

/// Searches for a subset of the keywords.
pub struct KeywordSearcher {
    tails: AhoCorasick,
    /// In the order of the patterns of `tails`.
    keywords: Vec<Keyword>,
}

impl KeywordSearcher {
    /// Returns the searchers that together find every keyword.
    pub fn get_all() -> &'static [Self] {
        static SEARCHERS: LazyLock<[KeywordSearcher; 2]> = LazyLock::new(|| {
            [
                KeywordSearcher::new(|tail| tail.len() < FILTER_BYTES),
                KeywordSearcher::new(|tail| tail.len() >= FILTER_BYTES),
            ]
        });
        &*SEARCHERS
    }

    fn new(includes_tail: fn(&str) -> bool) -> Self {
        let (mut tails, mut keywords) = (Vec::new(), Vec::new());
        for &(detector, list) in KEYWORDS {
            for keyword in list.split(',') {
                let (head, tail) = keyword.split_once('|').unwrap_or(("", keyword));
                if includes_tail(tail) {
                    tails.push(tail);
                    keywords.push(Keyword { detector, head });
                }
            }
        }
        // The default DFA takes longer to build, and the SIMD search does not use it.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostFirst);
        Self { tails: builder.build(tails).expect("the keywords are constants"), keywords }
    }

    /// Returns the detector and the range of the first keyword whose tail starts at or after `position`.
    pub fn find_keyword(&self, text: &str, position: usize) -> Option<(Detector, Range<usize>)> {
        self.tails.find_iter(Input::new(text).range(position..)).find_map(|tail| {
            let Keyword { detector, head } = self.keywords[tail.pattern()];
            let has_head = ends_with_ignoring_case(&text[..tail.start()], head);
            has_head.then(|| (detector, tail.start() - head.len()..tail.end()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keywords_fit_the_simd_search() {
        assert!(KeywordSearcher::get_all().iter().all(|searcher| searcher.keywords.len() <= 64));
    }
}
