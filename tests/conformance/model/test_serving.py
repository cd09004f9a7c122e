import json
import re
import subprocess
import sys
from pathlib import Path

import httpx

SERVE = [sys.executable, "-m", "delegate_check", "serve", "model", "--script"]
DOCUMENTED_GRAPH = re.search(
    r"```yaml\n(.*?)```", (Path(__file__).parents[3] / "docs/reference/fake-model.md").read_text(), re.S
)[1]


def test_the_documented_graph_is_served_as_a_windows_editor_saves_it(tmp_path):
    script = tmp_path / "graph.yaml"
    script.write_text(DOCUMENTED_GRAPH.replace("calls:", "Calls:"), encoding="utf-8-sig", newline="\r\n")
    with subprocess.Popen([*SERVE, script], stdout=subprocess.PIPE) as server:
        try:
            ready = json.loads(server.stdout.readline())
            reply = httpx.post(
                ready["url"] + "/v1/chat/completions",
                headers={"Authorization": f"Bearer {ready['token']}"},
                json={"model": "m", "messages": [{"role": "user", "content": "Hello."}]},
                trust_env=False,
            )
        finally:
            server.terminate()
    assert "Read the notes." in reply.json()["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]


def test_a_dangling_node_is_refused_with_its_line(tmp_path):
    script = tmp_path / "graph.yaml"
    script.write_text(DOCUMENTED_GRAPH.replace("goto: sorry", "goto: sory"))
    ended = subprocess.run([*SERVE, script], capture_output=True, text=True, timeout=30)
    assert ended.returncode == 2
    assert f"{script}:9:" in ended.stderr
    assert "must name a node of the graph, but it is 'sory'" in ended.stderr
