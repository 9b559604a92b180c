"""Homes that sync through a real S3 server, and a real client that goes on with what arrived."""

import json
import uuid
from pathlib import Path

from clients import EVERY_CLIENT
from s3 import BUCKET, Server
from world import RETHREAD, World, for_each

PASSPHRASE = {"RETHREAD_SYNC_PASSPHRASE": "correct horse"}


def write_chats(home: Path, word: str, count: int) -> None:
    folder = home / ".kiro/sessions/cli"
    folder.mkdir(parents=True)
    for number in range(count):
        session, time = str(uuid.uuid4()), "2026-12-01T10:00:00Z"
        state = {"session_id": session, "cwd": str(home), "created_at": time, "updated_at": time}
        line = {"version": "v1", "kind": "Prompt", "data": {"content": [{"kind": "text", "data": f"{word} {number}"}]}}
        (folder / f"{session}.json").write_text(json.dumps(state))
        (folder / f"{session}.jsonl").write_text(json.dumps(line) + "\n")


class Bucket(World):
    def setUp(self):
        super().setUp()
        self.server = Server(self.root / "s3", self.env)
        self.addCleanup(self.server.close)
        self.server.start()

    def machine(self, name: str, chats: int, prefix: str) -> dict[str, str]:
        write_chats(self.root / name, name, chats)
        env = {"HOME": str(self.root / name)} | PASSPHRASE | self.server.env
        self.ask("config", "sync.url", f"s3://{BUCKET}/{prefix}", env=env)
        self.ask("config", "sync.machine", name, env=env)
        return env

    def sync(self, env: dict[str, str]) -> tuple[int, int]:
        self.server.requests.clear()
        synced = json.loads(self.call([RETHREAD, "--json", "sync"], env=env).stdout)
        return synced["sent"], synced["received"]

    def test_three_homes_lose_nothing_when_the_server_is_killed(self):
        desk, laptop, third = (self.machine(*it, "my/chats") for it in [("desk", 120), ("laptop", 5), ("third", 0)])
        self.assertEqual(self.sync(laptop), (5, 0))
        self.server.requests.clear()
        self.server.on_request = lambda: self.server.kill() if self.server.requests.count("PUT") >= 60 else None
        self.assertIn("goes on from here", self.call([RETHREAD, "sync"], env=desk, status=1).stderr)
        self.server.on_request = lambda: None
        self.server.start()
        sent, received = self.sync(desk)
        self.assertTrue(0 < sent < 90 and received == 0, (sent, received))
        self.assertEqual([self.sync(laptop), self.sync(third)], [(0, 120), (0, 125)])
        [doomed] = self.ask("search", '"desk 77"', env=third)
        self.assertEqual(doomed["machine"], "desk")
        self.call([RETHREAD, "delete", doomed["full_id"], "--permanent", "--yes"], env=third)
        self.sync(third)
        self.assertEqual(self.server.requests.count("DELETE"), 1)
        self.sync(laptop)
        self.assertEqual([len(self.ask("list", env=env)) for env in (desk, laptop, third)], [125, 124, 124])

    def test_nothing_new_takes_a_handful_of_requests(self):
        desk = self.machine("desk", 2000, "")
        self.assertEqual([self.sync(desk), self.sync(desk)], [(2000, 0), (0, 0)])
        self.assertEqual(set(self.server.requests), {"GET"})
        self.assertLessEqual(len(self.server.requests), 8)
        for wrong in [{"RETHREAD_SYNC_PASSPHRASE": "wrong"}, {"AWS_SECRET_ACCESS_KEY": "wrong"}]:
            self.call([RETHREAD, "sync"], env=desk | wrong, status=1)
        self.assertEqual(set(self.server.requests), {"GET"})


class Folder(World):
    def move_in(self, name: str) -> Path:
        self.home = self.root / name
        self.home.mkdir()
        self.env |= PASSPHRASE | {"HOME": str(self.home)}
        self.ask("config", "sync.url", (self.root / "store").as_uri())
        return self.project("farm")

    @for_each([client for client in EVERY_CLIENT if client.binary])
    def test_the_client_goes_on_with_a_chat_from_another_machine(self, client):
        session = self.say(client, self.move_in("desk"), "alpaca", "Shear it in May.")
        self.call([RETHREAD, "sync"])
        farm = self.move_in("laptop")
        self.install(client)
        self.call([RETHREAD, "sync"])
        self.assertEqual(json.loads(self.call([RETHREAD, "--json", "resume", session]).stdout)["dir"], str(farm))
        record = self.root / "record"
        command = self.command(client, farm, {}, "--record", str(record))
        self.call([*command, *client.go_on.format(id=session).split(), "bison"], cwd=farm)
        self.assertIn("Shear it in May.", record.read_text("utf-8"))
        self.call([RETHREAD, "sync"])
        desk = {"HOME": str(self.root / "desk")}
        self.call([RETHREAD, "sync"], env=desk)
        self.assertEqual([(it["turns"], it["parent"]) for it in self.ask("search", "bison", env=desk)], [(2, session)])
