"""`scripted_driver.py FOLDER METHOD CODE`: runs CODE in place of METHOD, and notes its processes in FOLDER."""

import json
import os
import signal  # noqa: F401
import sys
import time  # noqa: F401

folder, method, code = sys.argv[1:]


def note(pid):
    with open(os.path.join(folder, "pids"), "a") as pids:
        pids.write(f"{pid}\n")


def leave_children():
    """One stays in its group, and one starts a session of its own. Both hold its pipes."""
    for setsid in (False, True):
        note(os.posix_spawnp("sleep", ["sleep", "300"], os.environ, setsid=setsid))


def answer(**fields):
    print(json.dumps({"id": call["id"], **fields}), flush=True)


note(os.getpid())
for line in sys.stdin:
    call = json.loads(line)
    if call["method"] == "start":
        url, token = map(call["params"]["world"]["multica"].get, ("url", "token"))
    if call["method"] == method:
        exec(code)
    else:
        answer(result={"protocol": 1} if call["method"] == "start" else None)
