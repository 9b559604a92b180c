"""The invariants: no loss, no leak, and no change to agent data that the user did not request."""

import json
from collections.abc import Iterable

from .context import Context
from .markers import TRANSCRIPT_KINDS, Kind
from .model import Erasure
from .sandbox import Violation
from .scanner import list_files, scan_file, scan_files

MAX_REPORTED_WORDS = 6
WORDS_PER_QUERY = 25


def raise_for_words(context: Context, category: str, words: Iterable[str]) -> None:
    """Raise a `Violation` of `category` unless `words` is empty."""
    descriptions = [context.model.describe_word(word) for word in sorted(words)]
    if descriptions:
        raise Violation(category, "; ".join(descriptions[:MAX_REPORTED_WORDS]))


def scan_agent_data(context: Context) -> set[str]:
    """Return the words in all files of the agents, including the prompt histories."""
    return scan_files(path for agent in context.agents for path in list_files(agent.directory))


def scan_agent_sessions(context: Context) -> set[str]:
    """Return the words in the agents' logs and side files."""
    return scan_files(path for agent in context.agents for path in agent.list_session_files())


def check_agent_data(context: Context, previous_words: set[str]) -> None:
    """Check that the agents still have `previous_words`, except those of the sessions that the step removes."""
    removable_words = {word for session in context.removable_sessions for word in session.expectations}
    raise_for_words(context, "removed from the agent", previous_words - removable_words - scan_agent_data(context))


def check_erased_files(context: Context) -> None:
    """Check that no file below HOME or TMPDIR contains a word that was erased from it."""
    erased_words = context.model.get_erased_words()
    leaks = []
    for path in list_files(context.sandbox.root):
        is_agent_file = any(path.is_relative_to(agent.directory) for agent in context.agents)
        for word in sorted(scan_file(path) & erased_words.keys()):
            if erased_words[word] is Erasure.ALL_DATA or not is_agent_file:
                leaks.append(f"{path.relative_to(context.sandbox.root)} contains {context.model.describe_word(word)}")
    if leaks:
        raise Violation("leak in a file", "\n  ".join(leaks[:MAX_REPORTED_WORDS]))


def check_erased_search(context: Context, words: Iterable[str]) -> None:
    """Check that `search` finds none of the erased `words`. A query matches if any of its words does."""
    ordered = sorted(words)
    for start in range(0, len(ordered), WORDS_PER_QUERY):
        batch = ordered[start : start + WORDS_PER_QUERY]
        if context.query("search", " ".join(batch)):
            found_words = [word for word in batch if context.query("search", word)]
            raise_for_words(context, "leak in search", found_words or batch)


def restore_until_present(context: Context, words: set[str]) -> set[str]:
    """Restore backups and rows of the trash until the agents' session files contain `words`.

    Return the original ids of the sessions that were restored under a new id.
    """
    renamed_ids: set[str] = set()
    for options in ((), ("--trash",), ("--trash", "--subagents"), ("--subagents",)):
        if words <= scan_agent_sessions(context):
            break
        for full_id, row in context.list_rows(*options).items():
            is_restorable = row["kept"] or "--trash" in options
            if is_restorable and row["subagent"] == ("--subagents" in options):
                result = context.run("restore", full_id, "--yes", "--json", may_fail=True)
                session_id = full_id.split("@")[0]
                if result.is_success and json.loads(result.stdout)["full_id"] != session_id:
                    renamed_ids.add(session_id)
    return renamed_ids


def scan_unrestorable_details(context: Context, renamed_ids: set[str]) -> set[str]:
    """Return the stored words of `renamed_ids` that, as documented, a restoration under a new id omits."""
    stored_words = scan_files(list_files(context.sandbox.home / ".local/share/rethread/bundles"))
    return {
        word
        for session in context.model.sessions
        if any(map(session.has_copy, renamed_ids))
        for word, expectation in session.expectations.items()
        if word in stored_words and expectation.marker.kind not in TRANSCRIPT_KINDS
    }


def check_recoverable(context: Context, search_count: int, is_interrupted: bool = False) -> None:
    """Check on a copy of the home that every word which must be recoverable can be restored to its agent.

    `search` must then find `search_count` randomly chosen prompts. If `is_interrupted`, `doctor --fix` runs first.
    """
    words = context.model.get_recoverable_words(context.sandbox.get_time())
    if not words:
        return
    markers = {expectation.marker for expectation in context.model.list_expectations()}
    prompts = sorted(marker.word for marker in markers if marker.word in words and marker.kind is Kind.PROMPT)
    log_length = len(context.sandbox.log)
    with context.sandbox.use_copy():
        if is_interrupted:
            context.run("doctor", "--fix", "--yes")
        renamed_ids = restore_until_present(context, words)
        recovered_words = scan_agent_sessions(context) | scan_unrestorable_details(context, renamed_ids)
        raise_for_words(context, "not recoverable", words - recovered_words)
        sample = prompts[context.step % max(len(prompts), 1) :] + prompts
        missing_words = [word for word in set(sample[:search_count]) if not context.query("search", f'"{word}"')]
        raise_for_words(context, "not found by search", missing_words)
    # The commands of a check that passed do not help to reproduce a later failure.
    del context.sandbox.log[log_length:]
