"""What a real client wrote of a private or an erased chat is gone from every byte of the home."""

import json
import os
import shutil
import uuid
from dataclasses import replace
from pathlib import Path

from clients import EVERY_CLIENT
from world import RETHREAD, World, for_each

REAL = [client for client in EVERY_CLIENT if client.binary]
WORD = "xylophonewombat"


class Forget(World):
    def holders(self, word: str) -> list[Path]:
        return [path for path in self.home.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]

    @for_each(REAL)
    def test_a_private_chat_leaves_nothing_and_spares_the_others(self, client):
        """rethread is what the driver starts, so that the client inherits from it the way to the scripted model."""
        other = self.say(client, self.project("farm"), "alpaca", "Shear it in May.")
        (self.root / "real").mkdir()
        (self.root / "real" / client.program).symlink_to(client.binary)
        path = [self.root / "real", Path(shutil.which("node") or "").resolve().parent, self.env["PATH"]]
        env = {"PATH": os.pathsep.join(map(str, path)), "RETHREAD_BACKGROUND": "0"}
        (self.root / "rules").write_text(json.dumps([{"when": WORD, "steps": [{"text": f"A {WORD} answer."}]}]))
        driver = self.command(replace(client, binary=RETHREAD), self.home, env, "--script", self.root / "rules")
        words = [*client.begin.format(id=uuid.uuid4()).split(), WORD]
        words += ["--skip-git-repo-check"] * (client.agent == "codex") + ["--skip-trust"] * (client.agent == "gemini")
        done = self.call([*driver, "private", "--agent", client.agent, "--", *words])
        self.assertIn(f"A {WORD} answer.", done.stdout)
        self.assertEqual(self.holders(WORD), [])
        self.assertEqual([session["full_id"] for session in self.ask("list", "--subagents")], [other])

    @for_each(EVERY_CLIENT)
    def test_an_erased_chat_leaves_nothing_and_the_others_go_on(self, client):
        farm = self.project("farm")
        other, doomed = (self.say(client, farm, word, f"A {word} answer.") for word in ("alpaca", WORD))
        self.assertEqual(self.found(WORD), [doomed])
        self.call([RETHREAD, "delete", doomed, "--permanent", "--yes"])
        self.assertEqual(self.holders(WORD), [])
        self.say(client, farm, "bison", "Done.", session=other)
        self.assertEqual([(it["full_id"], it["turns"]) for it in self.ask("list")], [(other, 2)])
