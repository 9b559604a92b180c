"""What a client has just written is listed, found, shown and reopened."""

from clients import EVERY_CLIENT, KIRO_CLASSIC
from world import World, filled, for_each

# Kiro keeps its Classic database in one place, whatever KIRO_HOME says.
MOVABLE = [client for client in EVERY_CLIENT if client is not KIRO_CLASSIC]


class Find(World):
    @for_each(EVERY_CLIENT)
    def test_a_session_with_tool_calls(self, client):
        shop = self.project("my shop")
        (shop / "error.log").write_text("the dugong overflowed\n")
        shell = filled(client.shell, command="cat error.log") | {"output": "the dugong overflowed\n"}
        write = filled(client.write, file=shop / "notes.md", text="remember")
        session = self.say(client, shop, "alpaca", "First answer.", tools=[shell, write])
        self.assertEqual(self.found("alpaca"), [session])
        self.say(client, shop, "bison", "Second answer.", session=session)

        listed = [(s["full_id"], s["agent"], s["dir"], s["turns"]) for s in self.ask("list", "--subagents")]
        self.assertEqual(listed, [(session, client.agent, str(shop), 2)])
        self.assertEqual([self.found(word) for word in ("bison", "dugong")], [[session]] * 2)
        shown = self.ask("show", session)
        dialogue = [(turn["prompt"], turn["reply"]) for turn in shown["transcript"]]
        self.assertEqual(dialogue, [("alpaca", "First answer."), ("bison", "Second answer.")])
        self.assertEqual(shown["commands"], ["cat error.log"])
        # Codex also notes the files that a command reads.
        self.assertEqual(set(shown["files"]) - {str(shop / "error.log")}, {str(shop / "notes.md")})


class Resume(World):
    def elsewhere(self, client):
        other = self.home / "other home"
        other.mkdir()
        return {client.home_variable: str(other / "other.db" if client.agent == "opencode" else other)}

    def reopen(self, client, written_with, asked_with, started_with):
        self.install(client)
        shop = self.project("my shop's")
        session = self.say(client, shop, "alpaca", "An alpaca hums.", env=written_with)
        self.say(client, shop, "decoy", "A newer session.", env=written_with)
        launch = self.ask("resume", session, "--print", env=asked_with)
        self.assertEqual((launch["full_id"], launch["agent"], launch["dir"]), (session, client.agent, str(shop)))
        # The stand-in shows only prompts.
        self.assert_opens(client, launch, started_with, "An alpaca hums." if client.binary else 'PROMPT "alpaca"')

    @for_each(EVERY_CLIENT)
    def test_in_the_default_home(self, client):
        self.reopen(client, written_with={}, asked_with={}, started_with={})

    @for_each(MOVABLE)
    def test_in_another_home_from_any_shell(self, client):
        other = self.elsewhere(client)
        self.reopen(client, written_with=other, asked_with=other, started_with={})

    @for_each(MOVABLE)
    def test_in_the_default_home_while_the_variable_names_another(self, client):
        other = self.elsewhere(client)
        self.reopen(client, written_with={}, asked_with=other, started_with=other)
