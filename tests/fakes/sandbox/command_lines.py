"""Seeded command lines for the three CLIs, from each program's `--help` and the hidden options that callers use.

They run on the real programs, so only what is listed here is generated.
"""

import shlex
from random import Random

AGENTS = '{"mine": {"description": "Reviews", "prompt": "Review it."}}'
SESSION = "0f79e147-1ec6-4dfe-8fcf-68e804ef2734"
SETTINGS = [
    *("approval_policy=never", 'approval_policy="untrusted"', "approval_policy=on-failure", "foo", "=1", "foo=1"),
    *("sandbox_mode=workspace_write", 'sandbox_mode = "workspace-write"', "model=1", 'model="1"', "model="),
    *("model_reasoning_effort=high", "model_reasoning_summary=none", "model_verbosity=loud", "web_search=disabled"),
    *("features.undo=false", "features.undo=3", "hide_agent_reasoning=true", "show_raw_agent_reasoning='true'"),
    *("sandbox_workspace_write.network_access=yes", "sandbox_workspace_write.writable_roots=[]", "mcp_servers={}"),
    *("check_for_update_on_startup=false", "analytics.enabled=false", "feedback.enabled=false", "model_provider=fake"),
    *("developer_instructions=Be brief.", "service_tier=flex", "shell_environment_policy.inherit=all", "projects={}"),
    "model_providers.fake.request_max_retries=0",
]
FEATURES = [
    *("apps", "browser_use", "collab", "computer_use", "fast_mode", "goals", "hooks", "image_generation", "memories"),
    *("multi_agent", "plugins", "shell_snapshot", "shell_tool", "skill_mcp_dependency_install", "undo"),
    *("unified_exec", "view_image", "web_search_request", "nonsense"),
]


def switches(names):
    return {name: [] for name in names.split()}


OPTIONS = {
    "codex": {
        **switches(
            "--strict-config --approve-for-me --not-so-yolo --dangerously-bypass-approvals-and-sandbox --yolo --search"
            " --dangerously-bypass-hook-trust --no-alt-screen --no-daemon --skip-git-repo-check --ephemeral --json"
            " --experimental-json --ignore-rules --last --all --help --version --full-auto --approval-mode --quiet -q"
            " --output-format --no-such-option"
        ),
        "-c": SETTINGS,
        "--config": SETTINGS[:2],
        "--enable": ["undo", "nonsense"],
        "--disable": FEATURES,
        **{name: ["fake-model"] for name in ("--model", "-m")},
        **{name: ["read-only", "workspace-write", "write"] for name in ("--sandbox", "-s")},
        **{name: ["never", "on-request", "untrusted", "on-failure"] for name in ("--ask-for-approval", "-a")},
        **{name: ["sub", "missing", ""] for name in ("--cd", "-C", "--add-dir")},
        **{name: ["answer.txt", ""] for name in ("--output-last-message", "-o")},
        "--profile": ["work", "a/b"],
        "--color": ["never", "no"],
        "--thread-source": ["tool"],
    },
    "claude": {
        **switches(
            "--allow-account-switch --await-initialize --bare --continue -c --debug-to-stderr --disable-slash-commands"
            " --enable-auto-mode --exclude-dynamic-system-prompt-sections --fork-session --forward-subagent-text --help"
            " --include-hook-events --include-partial-messages --init --no-chrome --no-session-persistence --print -pc"
            " --replay-user-messages --safe-mode --strict-mcp-config --verbose --version --cwd --json --yes -m"
            " --no-such-option"
        ),
        "--add-dir": ["sub", "missing"],
        "--agent": ["Plan", "mine", ""],
        "--agents": [AGENTS, '{"mine": {}}', "{", "[]", "missing", "role.txt"],
        **{name: ["Bash", "Read,Edit", ""] for name in ("--allowedTools", "--disallowedTools", "--tools")},
        **{name: ["Be brief.", "- one"] for name in ("--system-prompt", "--append-system-prompt")},
        **{name: ["role.txt", "missing", "sub"] for name in ("--system-prompt-file", "--append-system-prompt-file")},
        **{name: ["x"] for name in ("--append-subagent-system-prompt", "--betas", "--name", "-n", "--workload")},
        **{
            name: ["3", "0", "-1", "1.5", "many"]
            for name in ("--max-turns", "--max-budget-usd", "--max-thinking-tokens", "--task-budget")
        },
        "--autocompact": ["auto", "200k", "1M", "5"],
        "--effort": ["high", "huge"],
        "--input-format": ["text", "xml"],
        "--output-format": ["text", "json", "stream-json", "xml"],
        "--managed-settings": ["{}"],
        "--model": ["sonnet", "other"],
        "--permission-mode": ["acceptEdits", "default", "manual", "plan", "yolo"],
        "--permission-prompts": ["none", "all"],
        "--permission-prompt-tool": ["stdio"],
        "--project-config-root": ["/", "/no-such-folder", "sub"],
        "--resume": [SESSION, "unknown"],
        "--session-id": [SESSION, "1", ""],
        "--setting-sources": ["user, project", "", "global"],
        "--system-prompt-snapshot": ["off", "no"],
        "--thinking": ["adaptive", "on"],
        "--thinking-display": ["omitted", "full"],
    },
    "opencode": {
        **switches(
            "--auto --no-auto --yolo --dangerously-skip-permissions --continue --print-logs --printLogs --pure --help"
            " --version --json --output-format --cwd --no-such-option"
        ),
        "--log-level": ["DEBUG", "debug"],
        "--session": ["ses_unknown"],
        "--model": ["fake/fake-model"],
        "--agent": ["plan"],
        "--title": ["A title"],
        "--dir": ["sub", "missing"],
        "--variant": ["high"],
    },
}
NEVER_GENERATED = {
    "codex": "--remote --remote-auth-token-env --cloud --env --oss --local-provider --ignore-user-config"
    " --cyber-access-program --image --output-schema --trust --worktree",
    "claude": "--allow-dangerously-skip-permissions --dangerously-skip-permissions --ax-screen-reader --bg --brief"
    " --chrome --cloud --debug --debug-file --desktop --environment --fallback-model --file --from-pr --ide"
    " --json-schema --mcp-config --plugin-dir --plugin-url --prompt-suggestions --remote-control --restricted"
    " --remote-control-session-name-prefix --settings --teleport --tmux --worktree",
    "opencode": "--attach --password --username --port --interactive --command --file --fork --thinking",
}
"""These could reach another server, serve or open something, or depend on the user, or the fakes do not model them."""
COMMANDS = {
    "codex": [["codex"], ["codex", "exec"], ["codex", "exec", "resume"]],
    "claude": [["claude"]],
    "opencode": [["opencode", "run"]],
}
FRAMES = {
    "codex": ["codex exec --json --skip-git-repo-check", "codex exec --json --skip-git-repo-check resume --last"],
    "claude": ["claude -p", "claude -p --output-format=stream-json --verbose"],
    "opencode": ["opencode run --format=json"],
}
PROMPTS = [["the task"]] * 12 + [["--", "- the task"], ["- the task"], ["--force is ignored"], [], ["two", "words"]]
MIXED_LINES = {"codex": 80, "claude": 80, "opencode": 4}
"""opencode takes seconds to start."""


def generate(program, seed=0):
    """Each option with each of its values alone, then mixtures in other places and spellings."""
    choices, options = Random(seed), OPTIONS[program]
    uses = [[name, *value] for name, values in options.items() for value in [[one] for one in values] or [[]]]
    lines = [[*FRAMES[program][0].split(), "the task", *use] for use in uses]
    for _ in range(MIXED_LINES[program]):
        groups = [[word] for word in choices.choice(FRAMES[program]).split()]
        for name in choices.choices(list(options), k=choices.randint(1, 2)):
            # A valueless option can swallow `run`, and opencode would then open its interactive screen.
            groups.insert(
                choices.randint(1 + (program == "opencode"), len(groups)), spell(choices, name, options[name])
            )
        lines.append([word for group in (*groups, choices.choice(PROMPTS)) for word in group])
    return list(dict.fromkeys(map(shlex.join, lines)))


def spell(choices, name, values):
    if not values:
        return [f"{name}=true"] if name.startswith("--") and choices.random() < 0.1 else [name]
    value = choices.choice(values)
    if choices.random() < 0.6 or not value:
        return [name, value]
    return [f"{name}={value}" if name.startswith("--") else name + value]
