import shlex

import pytest

from delegate_check.harness.launchers import PROGRAM_OF_PACKAGE, find_agent

AGENTS = set(PROGRAM_OF_PACKAGE.values())


@pytest.mark.parametrize(
    ("line", "started"),
    [
        ("/site-packages/claude_agent_sdk/_bundled/claude -p", "claude -p"),
        ("/vendor/codex-x86_64-unknown-linux-musl exec", "codex exec"),
        ("npx -y @anthropic-ai/claude-code@2.1.119 -p x", "claude -p x"),
        ("npx --yes --package @openai/codex@latest codex exec", "codex exec"),
        ("/usr/bin/npx --registry=http://localhost -- opencode-ai acp", "opencode acp"),
        ("bunx @zed-industries/codex-acp", "codex-acp"),
        ("pnpm dlx @agentclientprotocol/claude-agent-acp@^1", "claude-agent-acp"),
        ("npm exec -y -- @openai/codex exec --json", "codex exec --json"),
        ("npm exec @openai/codex -- exec --json", "codex exec --json"),
        ("node --no-warnings /a/node_modules/@anthropic-ai/claude-code/cli.js -p", "claude -p"),
        ("node node_modules/@openai/codex/bin/codex.js exec", "codex exec"),
        ("env A=1 npx codex exec", "codex exec"),
        *((line, None) for line in ("npx tsx driver.ts", "npx @other/codex", "pnpm install codex", "npx", "env A=1")),
        *((line, None) for line in ("node src/codex.js", "npm exec @openai/codex --json", "env -S codex")),
    ],
)
def test_the_agent_behind_a_command_line_is_found(line, started):
    found = find_agent(shlex.split(line), {}, AGENTS)

    assert (found and shlex.join(found[0])) == started


@pytest.mark.parametrize(
    ("options", "variables"), [("", {"A": "1", "B": "x=y"}), ("-i", {"B": "x=y"}), ("-u A --", {"B": "x=y"})]
)
def test_env_changes_the_variables(options, variables):
    assert find_agent(shlex.split(f"/usr/bin/env {options} B=x=y codex"), {"A": "1"}, AGENTS) == (["codex"], variables)
