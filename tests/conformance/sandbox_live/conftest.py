import json
import subprocess
import sys
from contextlib import closing

import httpx
import pytest


class Served:
    """`serve sandbox` as the real one. Somebody else has a session there, under the id that the references use."""

    def __init__(self, settings):
        self.url, self.token, self.workdir = settings["url"], settings["token"], settings["workdir"]
        self.client = httpx.Client(base_url=self.url, headers={"X-AIO-API-Key": self.token}, trust_env=False)
        self.open("delegations")

    def open(self, name):
        self.client.post("/v1/shell/sessions/create", json={"id": name}).raise_for_status()

    def run(self, command):
        return self.client.post("/v1/shell/exec", json={"id": "delegations", "command": command}).json()["data"][
            "output"
        ]

    def sessions(self):
        bash = self.client.get("/v1/bash/sessions").json()["data"]
        return [*self.client.get("/v1/shell/sessions").json()["data"]["sessions"], *(one["session_id"] for one in bash)]


@pytest.fixture
def served(tmp_path, monkeypatch):
    with subprocess.Popen(
        [sys.executable, "-m", "delegate_check", "serve", "sandbox"], stdout=subprocess.PIPE
    ) as server:
        try:
            served = Served(json.loads(server.stdout.readline()))
            monkeypatch.chdir(tmp_path)
            monkeypatch.setenv("DELEGATE_CHECK_SANDBOX_URL", served.url)
            monkeypatch.setenv("DELEGATE_CHECK_SANDBOX_TOKEN", served.token)
            with closing(served.client):
                yield served
        finally:
            server.terminate()
