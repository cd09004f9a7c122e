"""Subjects in JavaScript and TypeScript, with nothing installed from npm."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("node") or os.environ.get("CI")), reason="Node.js is missing."),
]
ROOT = Path(__file__).parents[3]
EXAMPLE_PACKAGES = ROOT / "examples/typescript/node_modules"
RUNTIMES = pytest.mark.parametrize("runtime", ["simulated", "loopback"])
PLAIN = "one_call.starts-the-work"
IMPORTS = 'import { oneCall, executor, subagents, DelegationError } from "delegate-check";\n'
ASK = """
async function ask({ model }, task, signal) {
  const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: task }] });
  const headers = { Authorization: `Bearer ${model.token}`, "Content-Type": "application/json" };
  const response = await fetch(`${model.url}/v1/chat/completions`, { method: "POST", headers, body, signal });
  return (await response.json()).choices[0].message.content;
}
"""


@pytest.fixture
def run(command_line):
    """Writes the subject, runs these claims, and gives their rows."""

    def run(text, *claims, name="subject.mjs", runtime="simulated"):
        if text is not None:
            Path(name).write_text(IMPORTS + text + ASK)
        flags = [f"--claim={claim}" for claim in claims]
        code, output = command_line("run", name, *flags, "--runtime", runtime, "--jobs=1")
        assert code != 2, output
        rows = json.loads(Path("evidence/evidence.json").read_text())["claims"]
        return [row for row in rows if row.get("reason") != "deselected"]

    return run


def outcomes(rows):
    return [row.get("reason") or row["status"] for row in rows]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nconst x = ;", "subject.mjs:3: The subject does not load: SyntaxError"),
        ("\nthrow new Error('no');", "subject.mjs:3: The subject does not load: Error: no"),
        ("process.exit(3);", "subject.mjs:2: The subject does not load: Error: The subject called process.exit(3)"),
        ("export default 1;", "There is no subject here"),
        ("export default oneCall(() => 1);", "subject.mjs:2: The subject does not load: TypeError: oneCall takes"),
        ("export default oneCall({ backend: 'a2' }, () => 1);", "subject.mjs:2: Unknown backend `a2`"),
        (
            "export default oneCall({ backend: 'a2a', deadlineSecs: 5 }, () => 1);",
            "subject.mjs:2: `deadlineSecs` is not an option. Did you mean `deadlineSeconds`?",
        ),
        ("export default oneCall({ backend: 'a2a', checks: [] }, () => 1);", "`checks` is not an option"),
        ("export default executor({ folowUp() {} }, () => 1);", "`folowUp` is not a hook. Use 'cancel', 'followUp'"),
        ("export default executor({}, (world) => world.state_dir);", "`state_dir` is `stateDir`, in subject.mjs:2"),
        ("export default executor({}, () => ({ status() {} }));", "it lacks dispatch, collect"),
        ("export default subagents({ promises: '*', limits: { stepCeiling: 0 } }, () => 1);", "`limits.stepCeiling`"),
        ("(await import('node:fs')).writeFileSync('app.log', '');", "`--allow-write ./app.log` would allow it"),
    ],
)
def test_a_mistake_gets_one_message_with_its_line(command_line, text, message):
    Path("subject.mjs").write_text(IMPORTS + text)
    code, output = command_line("run", "subject.mjs", "--jobs=1")
    assert code == 2 and message in " ".join(output.split()) and not Path("app.log").exists()


def test_each_export_is_a_subject_also_in_commonjs(run):
    Path("both.js").write_text(
        '\ufeffconst { oneCall } = require("delegate-check");\r\n'
        'const subject = (call) => oneCall({ backend: "model" }, call);\r\n'
        f'module.exports = {{ real: subject((...a) => ask(a[0], a[1])), constant: subject(() => "Done.") }};{ASK}'
    )
    rows = run(None, PLAIN, name="both.js")
    assert {row["subject"]: row["status"] for row in rows} == {"both:real": "passed", "both:constant": "failed"}
    assert [row["subject"] for row in run(None, PLAIN, name="both.js:real")] == ["both:real"]


@RUNTIMES
def test_output_stays_off_the_protocol_and_is_searched_for_the_token(run, runtime):
    text = """
    import { writeSync } from "node:fs";
    console.log("loading");
    export default oneCall({ backend: "model" }, (world, task) => {
      process.stdout.write("no newline");
      writeSync(1, `${world.model.token}\\n`);
      return ask(world, task);
    });"""
    plain, leak = run(text, PLAIN, "executor.no-secret-leak", runtime=runtime)
    assert outcomes([plain, leak]) == ["passed", "failed"] and "what the subject printed" in leak["message"]


@RUNTIMES
@pytest.mark.parametrize(
    "start",
    [
        "spawn(file, args, options)",
        "execFileSync(file, args, options)",
        "spawn('node', [launcher, ...args], options)",
        "execFileSync(process.execPath, [launcher, ...args], options)",
    ],
)
def test_a_bundled_binary_is_the_fake_and_inherits_no_stream_of_ours(run, tmp_path, runtime, start):
    (tmp_path / "codex").write_text("#!/bin/sh\nexit 9\n")
    (tmp_path / "codex").chmod(0o700)
    text = f"""
    import {{ execFileSync, spawn }} from "node:child_process";
    export default oneCall({{ backend: "cli" }}, ({{ cli }}, task) => new Promise((resolve) => {{
      const [file, args] = [`${{process.cwd()}}/codex`, ["exec", "--json", task]];
      const launcher = `${{process.cwd()}}/node_modules/@openai/codex/bin/codex.js`;
      const options = {{ cwd: cli.workdir, stdio: "inherit", timeout: 3000 }};
      {start}?.on("exit", () => resolve("Ended.")) ?? resolve("Ended.");
    }}));"""
    assert outcomes(run(text, PLAIN, runtime=runtime)) == ["passed"]


@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        ("(world, task, { signal }) => ask(world, task, signal)", "passed"),
        ("(world, task, { signal }) => ask(world, task)", "failed"),
        ("(world, task, context) => ask(world, task, { ...context }.nothing)", "needs"),
    ],
)
def test_a_call_is_cancelled_only_if_it_reads_the_signal(run, call, outcome):
    rows = run(f'export default oneCall({{ backend: "model" }}, {call});', "one_call.cancel-stops-work")
    assert outcomes(rows) == [outcome]


@pytest.mark.parametrize(
    ("handler", "message"),
    [
        ("", "RangeError: late (nothing caught it"),
        ('process.on("uncaughtException", () => process.exit(1));', "called process.exit(1): late"),
    ],
)
def test_an_uncaught_error_fails_the_open_call_with_its_line(run, handler, message):
    text = """export default oneCall({ backend: "model" }, () => new Promise(() => {
      setTimeout(() => { throw new RangeError("late"); });
    }));"""
    [row] = run(text + handler, PLAIN)
    assert row["status"] == "failed" and message in row["message"]
    assert f"subject.mjs:{4 if handler else 3}" in row["message"]


def test_a_module_gets_the_declared_variables_on_import_and_none_of_ours(run, monkeypatch):
    monkeypatch.setenv("PRIVATE_SETTING", "not-for-the-subject")
    text = """
    const url = new URL(process.env.MY_URL).origin;
    if (process.env.PRIVATE_SETTING) throw new Error("It leaked.");
    export default oneCall({ backend: "model", env: { MY_URL: "{model.url}" } }, ({ model }, task) =>
      ask({ model: { ...model, url } }, task));"""
    assert outcomes(run(text, PLAIN)) == ["passed"]


@RUNTIMES
def test_an_executor_can_queue_its_work_for_a_worker(run, runtime):
    text = """
    const options = {
      backend: "model",
      enqueue: (built, handle) => built.queue.push(handle),
      async worker(built) {
        for (const handle of built.queue.splice(0)) handle.answer = await ask(built.world, handle.task());
      },
    };
    export default executor(options, async function* (world) {
      yield {
        key: "k", queue: [], world,
        capabilities: () => ({ multiTurn: false, remoteArtifacts: false }),
        dispatch: ({ operationId, task }) => ({ operationId, executorKey: "k", task: () => task }),
        status: (handle) => (handle.answer ? "done" : "working"),
        collect(handle) {
          if (!handle.answer) throw new DelegationError("Not yet.", "not_ready");
          return { text: handle.answer, remoteStatus: "done" };
        },
      };
    });"""
    assert outcomes(run(text, "executor.shape", "executor.task-arrives-intact", runtime=runtime)) == ["passed"] * 2


def test_a_failure_is_found_by_explore_and_pytest_and_replays(run, command_line):
    text = 'export default oneCall({ backend: "model" }, async (w, task) => (await ask(w, task)).slice(0, 5));'
    [row] = run(text, "executor.collect-returns-result")
    assert row["status"] == "failed" and "run subject.mjs:default" in row["command"]
    assert command_line("replay", "evidence/replays/executor.collect-returns-result.yaml")[0] == 1
    assert command_line("explore", "subject.mjs", "--runs=5", "--jobs=1", "--out=explored")[0] == 1
    Path("test_it.py").write_text('from delegate_check import claim_tests\ntest_claims = claim_tests("subject.mjs")')
    tests = subprocess.run([sys.executable, "-m", "pytest", "-k", "returns-result"], capture_output=True, text=True)
    assert "1 failed" in tests.stdout


@pytest.fixture
def typescript(tmp_path):
    """The project has tsx, which .ci/drivers.sh installs."""
    if not (EXAMPLE_PACKAGES.exists() or os.environ.get("CI")):
        pytest.skip("tsx is missing.")
    (tmp_path / "node_modules").symlink_to(EXAMPLE_PACKAGES)


def test_typescript_needs_tsx_or_a_node_that_strips_types(command_line):
    Path("subject.ts").write_text("const count: number = 1;\nthrow new Error(`It ran ${count} time.`);")
    strips = subprocess.run(["node", "-p", "!!process.features.typescript"], capture_output=True, text=True).stdout
    code, output = command_line("run", "subject.ts", "--jobs=1")
    assert code == 2 and ("It ran 1 time" if "true" in strips else "npm install --save-dev tsx") in output


def test_the_manuals_example_runs(run, typescript):
    Path("subject.ts").write_text((ROOT / "docs/any-language.md").read_text().split("```ts")[1].split("```")[0])
    assert outcomes(run(None, "one_call.cancel-stops-work", name="subject.ts")) == ["passed"]


@pytest.mark.parametrize(("package", "file"), [("{}", "ts"), ('{"type": "commonjs"}', "mts")])
def test_init_writes_one_call_that_works_and_its_types(command_line, typescript, package, file):
    Path("package.json").write_text(package)
    assert command_line("init", "--language", "TypeScript")[0] == 0
    assert Path(f"delegation_subject.{file}").exists() and "oneCall" in Path("delegate-check.d.ts").read_text()
    claims = "cli.stall-ends" if file == "ts" else "one_call.cancel-stops-work"
    code, output = command_line("run", "--claim", claims, "--strict")
    assert code == 0, output


@pytest.mark.parametrize(
    ("claim", "right", "wrong"),
    [
        ("scope-narrows", "parent.tools.filter(", "(agent.tools ?? parent.tools).filter("),
        ("approval-inherited", "!parent.autoApprove", "!agent.autoApprove"),
        ("cancel-stops-children", "      signal,\n", ""),
    ],
)
def test_the_sub_agent_template_passes_and_its_flaws_fail(command_line, run, typescript, claim, right, wrong):
    command_line("init", "--language=typescript", "--kind=subagents")
    file = Path("delegation_subject.ts")
    file.write_text(file.read_text().replace('promises: ["result-returns",', f'promises: ["{claim}"], // '))
    assert outcomes(run(None, f"subagent.{claim}", name=file.name)) == ["passed"]
    file.write_text(file.read_text().replace(right, wrong))
    assert outcomes(run(None, f"subagent.{claim}", name=file.name)) == ["failed"]


@pytest.mark.parametrize(("event", "outcome"), [("close", "passed"), ("exit", "failed")])
def test_a_childs_exit_can_come_before_its_last_output(run, event, outcome):
    text = """
    import { spawn } from "node:child_process";
    export default oneCall({ backend: "cli" }, (world, task) => new Promise((resolve) => {
      const options = { cwd: world.cli.workdir, stdio: ["ignore", "pipe", "ignore"] };
      const child = spawn("codex", ["exec", "--", task], options);
      let output = "";
      child.stdout.on("data", (data) => (output += data));
      child.on("EVENT", () => resolve(output));
    }));
    """
    assert outcomes(run(text.replace("EVENT", event), PLAIN, "cli.exit-loses-nothing")) == ["passed", outcome]


def test_a_blocked_row_shows_a_cause_that_was_not_selected(command_line):
    Path("subject.mjs").write_text(
        IMPORTS + "export default oneCall({ backend: 'model' }, () => Promise.reject('No.'));"
    )
    code, output = command_line("run", "subject.mjs", "--claim", "executor.missing-remote", "--jobs=1")
    assert code == 3 and f"Blocked by {PLAIN}, which fails: call(a) raised Error: No, and no work" in output
