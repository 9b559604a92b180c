"""Each planter hides a word in a turn and returns the queries that should find it."""

from collections.abc import Callable
from dataclasses import dataclass

from corpus.sessions import (
    Session,
    Step,
    ToolCall,
    Turn,
)

Planter = Callable[[Turn, str, Session], dict[str, str]]


def amid(text: str, word: str) -> str:
    """Put the word between two others, near the middle of the text."""
    cut = text.find(" ", len(text) // 2)
    return f"{text} {word} too" if cut < 0 else f"{text[:cut]} {word}{text[cut:]}"


def add_call(turn: Turn, call: ToolCall) -> None:
    turn.steps.append(Step(turn.ended - 1_000, "", call))


def plant_prompt(turn: Turn, word: str, _: Session) -> dict[str, str]:
    turn.prompt = f"Why does the {word} check fail? {turn.prompt}"
    return {"prompt": word}


def plant_reply(turn: Turn, word: str, _: Session) -> dict[str, str]:
    turn.reply = amid(turn.reply, word)
    return {"reply": word}


def plant_last_turn(turn: Turn, word: str, _: Session) -> dict[str, str]:
    turn.reply = amid(turn.reply, word)
    return {"long_session_end": word}


def plant_tool_result(turn: Turn, word: str, _: Session) -> dict[str, str]:
    passing = "".join(f"test case_{number} ... ok\n" for number in range(40))
    add_call(turn, ToolCall("shell", "make check", f"{passing}panic: {word} is gone\n{passing}"))
    return {"tool_result": word}


def plant_command(turn: Turn, word: str, _: Session) -> dict[str, str]:
    add_call(turn, ToolCall("shell", f"kubectl rollout restart deployment {word}", "restarted"))
    return {"command": word}


def plant_file_path(turn: Turn, word: str, session: Session) -> dict[str, str]:
    name = f"{word}.{session.project.language}"
    add_call(turn, ToolCall("write", str(session.project.path / "src" / name), "\n"))
    return {"file_path": f"src/{name}"}


def plant_snake_case(turn: Turn, word: str, _: Session) -> dict[str, str]:
    turn.reply = amid(turn.reply, f"`load_{word}_config`")
    return {"snake_case": f"load_{word}_config", "snake_case_part": word}


def plant_camel_case(turn: Turn, word: str, _: Session) -> dict[str, str]:
    turn.reply = amid(turn.reply, f"`parse{word.title()}Header`")
    return {"camel_case": f"parse{word.title()}Header", "camel_case_part": word}


def plant_chinese(turn: Turn, phrase: str, _: Session) -> dict[str, str]:
    turn.prompt = f"请帮我检查一下为什么{phrase}模块每次部署之后总是连接超时。"
    return {"chinese": phrase, "chinese_two_chars": phrase[:2]}


# The first goes into the very long session.
PLANTERS: tuple[Planter, ...] = (
    plant_last_turn,
    plant_prompt,
    plant_reply,
    plant_tool_result,
    plant_command,
    plant_file_path,
    plant_snake_case,
    plant_camel_case,
    plant_chinese,
)


@dataclass
class Needle:
    agent: str
    kind: str
    query: str
    session_id: str
