"""The version that is imitated, and strict reading and writing of files."""

import json
import os
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from harness import Json

# [prompt, answer] pairs.
Turns = list[list[str]]

ENV = os.environ
VERSION_TEXT = ENV.get("FAKE_KIRO_VERSION", "3.3.0")
VERSION = tuple(int(n) for n in VERSION_TEXT.split("."))


class Invalid(Exception):
    pass


def die(code: int, message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(code)


def need(ok: object, why: str) -> None:
    if not ok:
        raise Invalid(why)


def field(obj: Any, name: str, kind: type | tuple[type, ...], where: str) -> Any:
    need(isinstance(obj, dict) and isinstance(obj.get(name), kind), f"{where}: missing or mistyped `{name}`")
    return obj[name]


def new_id() -> str:
    return str(uuid.uuid4())


def rfc3339(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now() -> str:
    return rfc3339(time.time())


def compact(obj: object) -> str:
    return json.dumps(obj, ensure_ascii=False, separators=(",", ":"))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise Invalid(f"{path.name}: {error}") from None


def write_json(path: Path, obj: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(obj, ensure_ascii=False, indent=2), encoding="utf-8")


def read_lines(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        lines = path.read_bytes().split(b"\n")
    except OSError as error:
        raise Invalid(f"{path.name}: {error}") from None
    need(lines.pop() == b"", f"{path.name}: the last line has no newline")
    for number, line in enumerate(lines, 1):
        where = f"{path.name} line {number}"
        try:
            yield where, json.loads(line.decode("utf-8"))
        except ValueError as error:
            raise Invalid(f"{where}: {error}") from None


def append_lines(path: Path, records: Sequence[Json]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a", encoding="utf-8", newline="") as out:
        out.writelines(compact(record) + "\n" for record in records)


def kiro_home() -> Path:
    return Path(ENV.get("KIRO_HOME") or Path.home() / ".kiro")
