//! Kiro as an LLM. It always saves the chat, and it cannot be made to hide its tools, only to trust none.

use super::launch::PROGRAM;
use crate::agents::{Call, Headless};
use crate::llm::LlmError;

pub const HEADLESS: Headless = Headless { program: PROGRAM, ask, select_route: None };

fn ask(call: &Call<'_>) -> Result<String, LlmError> {
    call.send(&["chat", "--no-interactive", "--trust-tools=", "--wrap", "never"], &[])?.answer()
}
