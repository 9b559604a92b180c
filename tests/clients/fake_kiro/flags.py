"""kiro-cli's command line."""

from fake_kiro.basics import (
    VERSION,
    die,
)

Flags = dict[str, tuple[str | None, str | None, tuple[int, ...]]]
Options = dict[str, str]

ANY = (0,)
# flag: (short form, value name, first version known to have it)
FLAGS: Flags = {
    "--resume": ("-r", None, ANY),
    "--resume-id": (None, "SESSION_ID", (2, 2)),
    "--resume-picker": (None, None, ANY),
    "--agent": (None, "AGENT", ANY),
    "--model": (None, "MODEL", ANY),
    "--effort": (None, "EFFORT", (2, 6)),
    "--trust-all-tools": ("-a", None, ANY),
    "--trust-tools": (None, "TOOL_NAMES", ANY),
    "--no-interactive": (None, None, ANY),
    "--trust-workspace": (None, None, (2, 34)),
    "--list-sessions": ("-l", None, ANY),
    "--all-cwds": (None, None, (2, 27)),
    "--format": ("-f", "FORMAT", (1, 29)),
    "--delete-session": ("-d", "SESSION_ID", ANY),
    "--session-source": (None, "v1|v2", (1, 29)),
    "--wrap": ("-w", "WRAP", ANY),
    "--require-mcp-startup": (None, None, (1, 25)),
    "--tui": (None, None, (1, 27)),
    "--legacy-ui": (None, None, (1, 27)),
    "--verbose": ("-v", None, ANY),
    "--agent-engine": (None, "ENGINE", (2, 8)),
    "--v3": (None, None, (2, 8)),
    "--v2": (None, None, (2, 34)),
    "--help": ("-h", None, ANY),
    "--version": ("-V", None, ANY),
}
CHOICES = {
    "--format": ("plain", "json", "json-pretty"),
    "--session-source": ("v1", "v2"),
    "--wrap": ("always", "never", "auto"),
    "--agent-engine": ("v1", "v2", "v3"),
}
NOT_IMITATED = ("--sessions", "--list-models", "--output-format", "--mode", "--cloud", "--repo")
SUBCOMMANDS = ("acp", "agent", "login", "logout", "mcp", "settings", "whoami", "update")


def parse(argv: list[str]) -> tuple[Flags, Options, str | None]:
    known = {name: spec for name, spec in FLAGS.items() if spec[2] <= VERSION}
    aliases = {spec[0]: name for name, spec in known.items() if spec[0]}
    aliases["--classic"] = "--legacy-ui"
    options: Options = {}
    words: list[str] = []
    rest = list(argv)
    while rest:
        arg = rest.pop(0)
        if arg == "--":
            words += rest
            break
        if not arg.startswith("-"):
            words.append(arg)
            continue
        given, equals, value = arg.partition("=")
        name = aliases.get(given, given)
        if name in NOT_IMITATED:
            die(70, f"{name} exists in kiro-cli but this stand-in does not imitate it")
        if name not in known or (equals and not known[name][1]):
            die(2, f"unexpected argument '{arg}' found")
        if known[name][1] and not equals:
            if not rest or rest[0].startswith("-"):
                die(2, f"a value is required for '{name} <{known[name][1]}>' but none was supplied")
            value = rest.pop(0)
        if value not in CHOICES.get(name, (value,)):
            die(2, f"invalid value '{value}' for '{name}'")
        options[name] = value
    if words and words[0] in SUBCOMMANDS:
        die(70, f"`{words[0]}` exists in kiro-cli but this stand-in does not imitate it")
    if words and words[0] != "chat":
        die(2, f"unrecognized subcommand '{words[0]}'")
    if len(words) > 2:
        die(2, f"unexpected argument '{words[2]}' found")
    for group in (("--resume", "--resume-id", "--resume-picker"), ("--v2", "--v3"), ("--tui", "--legacy-ui")):
        if sum(name in options for name in group) > 1:
            die(2, "these arguments cannot be used together: " + ", ".join(group))
    for name, parent in (("--session-source", "--delete-session"), ("--all-cwds", "--list-sessions")):
        if name in options and parent not in options:
            die(2, f"{name} requires {parent}")
    return known, options, words[1] if len(words) == 2 else None
