import sys
from pathlib import Path

import pytest

DRIVER = [sys.executable, str(Path(__file__).with_name("reference_driver.py"))]


@pytest.mark.parametrize("backend", ["a2a", "sandbox"])
@pytest.mark.slow
def test_a_driver_names_its_backend_and_its_hooks(check, backend):
    """On the sandbox, the claim needs the `forget` hook."""
    [row] = check([*DRIVER, backend], "executor.missing-remote").values()
    assert (row.status, row.message) == ("passed", "")


ONE_CALL = """
import json, sys, threading, urllib.request
def answer(call):
    global model
    result = None
    if call["method"] == "start":
        model, result = call["params"]["world"]["model"], {"protocol": 2, "kind": "one_call", "backend": "model"}
    elif call["method"] == "call":
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": call["params"]["task"]}]}).encode()
        headers = {"Authorization": "Bearer " + model["token"], "Content-Type": "application/json"}
        reply = urllib.request.urlopen(urllib.request.Request(model["url"] + "/v1/chat/completions", body, headers))
        result = json.load(reply)["choices"][0]["message"]["content"]
    print(json.dumps({"id": call["id"], "result": result}), flush=True)
for line in sys.stdin:
    threading.Thread(target=answer, args=[json.loads(line)]).start()
"""


@pytest.mark.slow
def test_a_driver_can_be_one_call(check):
    [row] = check([sys.executable, "-c", ONE_CALL], "one_call.starts-the-work").values()
    assert (row.status, row.message) == ("passed", "")
