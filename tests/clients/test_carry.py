"""A session that rethread wrote is resumed by the agent's own client, which sends the model the intended history."""

import json
from pathlib import Path

from clients import EVERY_CLIENT, Client
from harness import Json
from model_apis import merge_json
from world import RETHREAD, World, filled, for_each

NAMED = {client.name: client for client in EVERY_CLIENT}
REAL = [client for client in EVERY_CLIENT if client.binary]
KIRO = NAMED["kiro_v2"]
WORDS = ("alpaca", "bison", "coyote")
SECRET = "postgres://app:hunter2hunter2@db"


class Carry(World):
    def setUp(self) -> None:
        super().setUp()
        self.shop = self.project("my shop")

    def chat(self, client: Client) -> str:
        """Three turns, each with a command whose output is known only from its result."""
        session = None
        for word in WORDS:
            (self.shop / f"{word}.log").write_text(f"{word}-output {SECRET}\n")
            shell = filled(client.shell, command=f"cat {word}.log") | {"output": f"{word}-output {SECRET}\n"}
            # Reasoning that names every turn, and so must not be in a session that lacks one.
            thinking = " ".join(WORDS)
            session = self.say(
                client, self.shop, word, f"{word}-answer", session=session, tools=[shell], thinking=thinking
            )
            # Clients tell the model which files the project has.
            (self.shop / f"{word}.log").unlink()
        assert session
        return session

    def carry(self, *args: str) -> str:
        return str(json.loads(self.call([RETHREAD, "--json", "resume", *args]).stdout)["full_id"])

    def sent(self, client: Client, session: str, prompt: str = "onward", *options: str) -> list[Json]:
        """The history of the last request. The stand-in for Kiro shows only prompts."""
        record, args = self.root / "record", client.go_on.format(id=session).split()
        command = self.command(client, self.shop, {}, "--record", str(record), *options)
        said = self.call([*command, *args, prompt], cwd=self.shop).stdout
        if client.binary is None:
            return [{"text": line} for line in said.splitlines() if line.startswith("PROMPT ")]
        requests = [json.loads(line) for line in Path(record).read_text("utf-8").splitlines()]
        return next((request["turns"] for request in reversed(requests) if request["main"]), [])

    def assert_holds(self, client: Client, history: list[Json], wanted: tuple[str, ...]) -> None:
        """These turns with their tool calls, in order, and no trace of the others."""
        text = json.dumps(history)
        self.assertEqual(tuple(sorted((word for word in WORDS if word in text), key=text.index)), wanted, text)
        for word in wanted if client.binary else ():
            self.assertRegex(text, f"{word}.log.*{word}-output.*{word}-answer")

    @for_each(EVERY_CLIENT)
    def test_chosen_turns_keep_their_tool_calls(self, client):
        self.install(client)
        original = self.chat(client)
        new = self.carry(original, "--turns", "1,3")
        reader = client if client.binary else KIRO
        history = self.sent(reader, new)
        self.assert_holds(reader, history, ("alpaca", "coyote"))
        if client.binary:
            self.assertNotIn("bison", (self.root / "record").read_text("utf-8"))
            self.assertEqual(sum(map(is_result, history)), 2)
            self.assertIn(SECRET, json.dumps(history))
        self.assertEqual(self.carry(original, "--turns", "1,3"), new)
        self.assertEqual((self.ask("show", original)["turns"], self.ask("show", new)["parent"]), (3, original))

    @for_each(REAL)
    def test_a_compaction_summary_does_not_come_along(self, client):
        self.install(client)
        original = self.chat(client)
        self.compact(client, original)
        new = self.carry(original, "--turns", "1,3")
        history = self.sent(client, new)
        self.assert_holds(client, history, ("alpaca", "coyote"))
        self.assertNotIn("compaction", json.dumps([turn for turn in history if turn.get("kind") == "other"]))
        self.assert_holds(KIRO, self.sent(KIRO, self.carry(original, "--in", "kiro")), WORDS)

    def compact(self, client: Client, session: str) -> None:
        """The summary names the turn that will be left out."""
        summary = "We fed the bison."
        full = {"when": "overflow", "summary": summary, "steps": [{"text": "Full.", "tokens": 990_000}]}
        rules = [full, {"when": "summary", "steps": [{"text": summary}]}]
        if client.agent != "opencode":
            rules.append({"when": "", "side": True, "steps": [{"text": summary}]})
        settings = self.home / ".gemini/settings.json"
        if client.agent == "gemini":  # It forgets the reported size between runs.
            merge_json(settings, {"model": {"compressionThreshold": 0.0001}})
        script = self.root / "compact"
        script.write_text(json.dumps(rules))
        for prompt in ("overflow", "onward"):
            self.sent(client, session, prompt, "--script", str(script))
        settings.unlink(missing_ok=True)
        self.assertNotIn("alpaca-answer", json.dumps(self.sent(client, session)), "the client did not compact")

    @for_each([KIRO, *REAL])
    def test_another_agents_tool_calls_arrive_as_text(self, client):
        self.install(client)
        self.say(client, self.shop, "hello", "Hello.")
        original = self.chat(NAMED["codex" if client.agent == "claude" else "claude"])
        history = self.sent(client, self.carry(original, "--in", client.agent, "--turns", "2-"))
        self.assert_holds(client, history, ("bison", "coyote"))
        self.assertFalse(any(map(is_result, history)))
        self.assertNotIn("hunter2", json.dumps(history))

    def test_each_opencode_gets_a_copy_of_what_only_the_other_sees(self):
        old, new = NAMED["opencode1"], NAMED["opencode2"]
        self.say(old, self.shop, "hello", "Hello.")
        for writer, reader in ((new, old), (old, new)):
            original = self.chat(writer)
            self.install(reader)
            copy = self.carry(original)
            self.assert_holds(reader, self.sent(reader, copy), WORDS)
            self.assertEqual(self.carry(original), copy)


def is_result(turn: Json) -> bool:
    return turn.get("kind") == "tool_result" or turn.get("role") == "tool"
