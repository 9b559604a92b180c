//! Taking what is usable from a model's answer.

use serde::de::DeserializeOwned;

use super::LlmError;
use crate::privacy::masked;
use crate::topics::shortened;

/// Models wrap their JSON in fences, chatter and drafts. The last object of the right shape is the answer.
pub fn json_in<T: DeserializeOwned>(answer: &str) -> Result<T, LlmError> {
    let object = |(at, _)| serde_json::Deserializer::from_str(&answer[at..]).into_iter().next()?.ok();
    answer.rmatch_indices('{').find_map(object).ok_or(LlmError::Unusable("it is not the JSON that was asked for"))
}

/// One line with no secret and no control character.
pub fn line(text: &str, limit: usize) -> String {
    shortened(&masked(text).replace(char::is_control, " "), limit)
}
