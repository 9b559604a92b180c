"""Searches files for marker words, in raw bytes and in zstd frames."""

import subprocess
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from .markers import find_words

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def list_files(directory: Path) -> list[Path]:
    """Return the regular files below `directory`, which need not exist."""
    return sorted(path for path in directory.rglob("*") if path.is_file())


@lru_cache(maxsize=1024)
def decompress_words(frame: bytes) -> frozenset[str]:
    """Return the words in the zstd data at the start of `frame`, up to the first decoding error."""
    process = subprocess.run(["zstd", "-dcq"], input=frame, capture_output=True, check=False)
    return frozenset(find_words(process.stdout))


def scan_file(path: Path) -> set[str]:
    """Return the words in the name of `path`, in its bytes, and in a zstd frame at any offset."""
    content = path.read_bytes()
    words = find_words(path.name.encode()) | find_words(content)
    offset = content.find(ZSTD_MAGIC)
    while offset >= 0:
        words |= decompress_words(content[offset:])
        offset = content.find(ZSTD_MAGIC, offset + 1)
    return words


def scan_files(paths: Iterable[Path]) -> set[str]:
    """Return the words in any of `paths`."""
    return {word for path in paths for word in scan_file(path)}
