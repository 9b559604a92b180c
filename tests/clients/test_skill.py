"""Each client finds the skill where `skill --install` puts it."""

import uuid

from clients import EVERY_CLIENT
from world import RETHREAD, World, for_each


class Skill(World):
    @for_each([client for client in EVERY_CLIENT if client.binary])
    def test_the_model_is_told_of_it(self, client):
        self.call([RETHREAD, "skill", "--install", client.agent])
        farm, record = self.project("farm"), self.root / "record"
        command = self.command(client, farm, {}, "--record", str(record))
        self.call([*command, *client.begin.format(id=uuid.uuid4()).split(), "hello"], cwd=farm)
        # Codex sends only the path of each skill.
        sign = "rethread/SKILL.md" if client.agent == "codex" else "past chats with coding agents"
        self.assertTrue(sign in record.read_text("utf-8"))
