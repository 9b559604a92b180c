"""Claude Code and Gemini CLI continue what was moved or mended, and Gemini's sweep spares it."""

import hashlib
import json
import re
import shutil
from pathlib import Path

from clients import EVERY_CLIENT, Client
from world import RETHREAD, World, for_each

CLAUDE, GEMINI = (next(client for client in EVERY_CLIENT if client.name == name) for name in ("claude", "gemini"))
LATEST = {"claude": ["--continue"], "gemini": ["--resume", "latest"]}
LONG_AGO = "2020-01-01T00:00:00.000Z"


class Logs(World):
    def change(self, *args: object) -> None:
        self.call([RETHREAD, *args, "--yes"])

    def history(self, client: Client, cwd: Path, session: str | None = None) -> str:
        """What the model is sent when this session, or else the directory's latest, is continued."""
        record = self.root / "record"
        which = ["--resume", session] if session else LATEST[client.name]
        self.call([*self.command(client, cwd, {}, "--record", str(record)), *which, "-p", "onward"], cwd=cwd)
        requests = [json.loads(line) for line in record.read_text("utf-8").splitlines()]
        return "\n".join(turn["text"] for turn in [one for one in requests if one["main"]][-1]["turns"])

    def file(self, session: str) -> Path:
        [file] = [*self.home.glob(f".claude/projects/*/{session}.jsonl"), *self.home.rglob(f"*-{session[:8]}.jsonl")]
        return file

    def expire(self, session: str) -> None:
        file = self.file(session)
        file.write_text(re.sub(r'(?<="lastUpdated":")[^"]+', LONG_AGO, file.read_text("utf-8")), "utf-8")

    @for_each([CLAUDE, GEMINI])
    def test_a_project_moves_to_a_long_foreign_path_and_back(self, client):
        shop, store = self.project("shop"), self.home / ("店 " + "long" * 55)
        session = self.say(client, shop, "alpaca", "An alpaca hums.")
        shop.rename(store)
        self.change("relink", "--old", shop, "--new", store)
        self.change("undo")
        store.rename(shop)
        self.assertIn("alpaca", self.history(client, shop, session))
        shop.rename(store)
        self.change("relink", "--old", shop, "--new", store)
        self.assertIn("alpaca", self.history(client, store))
        self.assertEqual(self.ask("doctor"), [])

    @for_each([CLAUDE, GEMINI])
    def test_a_session_joins_a_project_that_has_its_own(self, client):
        shop, blog = self.project("shop"), self.project("blog")
        own = self.say(client, blog, "bison", "A bison grunts.")
        self.say(client, shop, "alpaca", "An alpaca hums.")
        self.change("migrate", "--old", shop, "--new", blog)
        self.assertIn("alpaca", self.history(client, blog))
        self.assertIn("bison", self.history(client, blog, own))

    def test_a_gap_a_torn_line_and_a_second_copy_in_claude(self):
        shop = self.project("shop")
        session = self.say(CLAUDE, shop, "alpaca", "An alpaca hums.")
        self.say(CLAUDE, shop, "bison", "A bison grunts.", session=session)
        file = self.file(session)
        records = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
        second = next(n for n, record in enumerate(records) if record.get("message", {}).get("content") == "bison")
        records[second]["parentUuid"] = "00000000-0000-4000-8000-000000000001"
        earlier = [record | {"timestamp": LONG_AGO} for record in records[:second]]
        file.write_text("".join(json.dumps(record) + "\n" for record in earlier + records[second:]) + '{"type":"us')
        shutil.copytree(file.parent, file.parent.with_name("-elsewhere"))
        self.change("doctor", "--fix")
        self.assertIn("alpaca", self.history(CLAUDE, self.home, session))
        self.assertEqual(self.ask("doctor"), [])

    def test_gemini_sweeps_nothing_that_was_relinked(self):
        shop, store = self.project("shop"), self.project("store")
        alike = self.say(GEMINI, store, "bison", "A bison grunts.")
        old, twin = (self.say(GEMINI, shop, word, "Noted.") for word in ("alpaca", "coyote"))
        file, twin_id = self.file(twin), alike[:8] + twin[8:]
        file.write_text(file.read_text("utf-8").replace(twin, twin_id), "utf-8")
        file.rename(file.with_name(file.name.replace(twin[:8], alike[:8])))
        self.expire(old)
        self.change("relink", "--old", shop, "--new", store)
        self.assertIn("coyote", self.history(GEMINI, store))
        self.assertIn("alpaca", self.history(GEMINI, store, old))
        self.assertIn("coyote", self.history(GEMINI, store, twin_id))
        self.assertIn("bison", self.history(GEMINI, store, alike))

    def test_a_stub_a_lost_hash_a_torn_line_and_a_stale_marker_in_gemini(self):
        shop = self.project("shop")
        session = self.say(GEMINI, shop, "alpaca", "An alpaca hums.")
        file = self.file(session)
        content = file.read_text("utf-8")
        file.with_name(f"session-1-{session[:8]}.jsonl").write_text(content.splitlines(keepends=True)[0], "utf-8")
        file.write_text(content.replace("projectHash", "lost") + '{"id":"x', "utf-8")
        (self.home / ".gemini/history/shop/.project_root").write_text("/gone")
        self.change("doctor", "--fix")
        self.say(GEMINI, shop, "bison", "A bison grunts.")
        self.assertIn("alpaca", self.history(GEMINI, shop, session))
        self.assertEqual(self.ask("doctor"), [])

    def test_an_old_versions_document_is_relinked(self):
        shop, store, session = self.home / "code/shop", self.project("store"), "aaaaaaaa-2222-4333-8444-555555555555"
        digest = hashlib.sha256(bytes(shop)).hexdigest()
        message = {"id": "1", "timestamp": LONG_AGO, "type": "user", "content": "alpaca"}
        header = {"sessionId": session, "projectHash": digest, "startTime": LONG_AGO, "lastUpdated": LONG_AGO}
        file = self.home / ".gemini/tmp" / digest / "chats/session-1-aaaaaaaa.json"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(header | {"messages": [message]}, indent=2))
        self.change("relink", "--old", shop, "--new", store)
        self.say(GEMINI, store, "bison", "A bison grunts.")
        self.assertIn("alpaca", self.history(GEMINI, store, session))
        self.change("doctor", "--fix")
        self.assertIn("onward\nMock reply.", self.history(GEMINI, store, session))
