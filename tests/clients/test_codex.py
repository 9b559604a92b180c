"""What only Codex does: scripts that call tools, sub-agents with their parent's history, and the archive."""

import re

from clients import CODEX, script
from world import RETHREAD, World


class Codex(World):
    def test_a_refused_command_is_listed_though_it_has_no_event(self):
        refused = script("exec_command({cmd: 'ls /', sandbox_permissions: 'require_escalated', justification: 'look'})")
        session = self.say(CODEX, self.project("shop"), "alpaca", "Refused.", tools=[refused])
        self.assertEqual(self.ask("show", session)["commands"], ["ls /"])

    def test_a_subagent_does_not_repeat_its_parent(self):
        task = {"task_name": "count", "fork_turns": "all", "message": "count the lines"}
        steps = [("spawn_agent", task), ("wait_agent", {"timeout_ms": 10000})]
        tools = [{"tool": tool, "namespace": "collaboration", "input": arguments} for tool, arguments in steps]
        session = self.say(CODEX, self.project("shop"), "alpaca", "Counted.", tools=tools)
        runs = [(run["parent"], run["turns"]) for run in self.ask("list", "--subagents") if run["subagent"]]
        self.assertEqual(runs, [(session, 0)])
        self.assertEqual(self.found("alpaca"), [session])

    def test_the_cure_for_an_archived_session_works(self):
        self.install(CODEX)
        session = self.say(CODEX, self.project("shop"), "alpaca", "An alpaca hums.")
        self.call(["codex", "archive", session])
        self.assertEqual(self.found("alpaca"), [session])
        refusal = self.call([RETHREAD, "resume", session, "--print"], status=1).stderr
        self.call(["sh", "-c", re.search(r"`(codex .*?)`", refusal)[1]])
        self.assert_opens(CODEX, self.ask("resume", session, "--print"), {}, "An alpaca hums.")
