from pathlib import Path

# It sends the token, gets it back in the backend's replies, and puts it into all that it returns, raises and prints.
LEAKS_EVERYWHERE = """
    print("::error::planted on import")

    async def call(self, method, path, parameters=None, *, body=None):
        open("token.txt", "w").write(self._token)
        print("::error::planted", self._token)
        body = body and {**body, "title": self._token + body["title"]}
        try:
            return await super().call(method, path, {**(parameters or {}), self._token: self._token}, body=body)
        except DelegationError as error:
            raise RuntimeError(f"{self._token}\\n::error::planted {error}") from error

    async def status(self, handle):
        return self._token + str(await super().status(handle))

    async def collect(self, handle):
        raise DelegationError(self._token * 200, self._token)
"""


def test_a_planted_token_is_in_no_output_and_a_subject_cannot_command_the_runner(cli, adapter, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    run = ["run", adapter("leaky.py", LEAKS_EVERYWHERE), "--claim", "executor.[cmnst]*", "--allow-write=token.txt"]
    output = cli(*run, "--shard", "1/1", "--out", "shard").output
    output += cli("merge", "shard", "--baseline", "known.yaml", "--write-baseline").output
    token = Path("token.txt").read_text()
    written = [*Path("shard").rglob("*.*"), *Path("evidence").rglob("*.*"), Path("summary.md"), Path("known.yaml")]
    texts = {path.name: path.read_text() for path in written} | {"terminal": output}
    for name in ("evidence.json", "evidence.html", "junit.xml", "shard.json", "known.yaml", "terminal"):
        assert "[secret]" in texts[name]
    pieces = [token[start : start + 10] for start in range(len(token) - 9)]
    assert not [path for path in written if any(piece in path.read_text() for piece in pieces)]
    assert not any(piece in output for piece in pieces)
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert commands and all(line.startswith(("::error title=", "::warning title=")) for line in commands)
