"""What only Kiro has: homes to move between, and journals that it refuses."""

import shutil
from pathlib import Path

from clients import EVERY_CLIENT
from world import RETHREAD, World, for_each

WITH_FILES = [client for client in EVERY_CLIENT if client.name in ("kiro_v2", "kiro_v3")]


class Kiro(World):
    def journal(self, session: str) -> Path:
        return next(path for path in (self.home / ".kiro/sessions").rglob("*.jsonl") if session in str(path))

    @for_each(WITH_FILES)
    def test_both_versions_of_a_moved_session_go_on(self, client):
        shop, old = self.project("shop"), self.home / "kiro-old"
        session = self.say(client, shop, "alpaca", "Hums.")
        shutil.copytree(self.home / ".kiro", old)
        self.say(client, shop, "bison", "Grunts.", session=session, env={"KIRO_HOME": str(old)})
        self.say(client, shop, "camel", "Groans.", session=session)
        self.call([RETHREAD, "move-home", "--from", old, "--yes"], status=3)
        self.call([RETHREAD, "move-home", "--from", old, "--yes", "--keep-both", "--remove-source"])
        self.assertFalse(old.exists())
        for word in ("bison", "camel"):
            [version] = self.found(word)
            self.say(client, shop, "onward", "Done.", session=version)
            self.assertEqual(self.ask("show", version)["turns"], 3)

    @for_each(WITH_FILES)
    def test_a_session_that_was_cut_off_in_a_tool_call_goes_on_once_mended(self, client):
        shop = self.project("shop")
        session = self.say(client, shop, "alpaca", "Hums.", tools=[client.shell])
        journal = self.journal(session)
        content = journal.read_text()
        journal.write_text(content[: content.index("ToolResults" if "ToolResults" in content else "tool_result")])
        self.call([RETHREAD, "doctor"], status=3)
        self.call([RETHREAD, "doctor", "--fix", "--yes"])
        self.say(client, shop, "onward", "Done.", session=session)
        self.assertEqual(self.ask("show", session)["turns"], 2)
