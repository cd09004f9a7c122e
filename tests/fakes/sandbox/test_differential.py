"""Seeded random scripts give the same output, exit code and files in the fake shell as in the real bash and dash.

SHELL_SCRIPTS sets how many are tried in each shell.
"""

import os
import shlex
import shutil
import subprocess
from random import Random

import pytest

from delegate_check.fakes.sandbox.server import WORKDIR

SCRIPTS = int(os.environ.get("SHELL_SCRIPTS", "100"))
GRAMMAR = {
    "script": ["<list>; <list>; <list>", "<list>\n<list>\necho $? $A", "set -e; <list>; <list>; echo end"],
    "list": ["<piped>", "<piped>", "<piped> && <piped>", "<piped> || <piped>", "<piped> && <piped> || <piped>"],
    # The left side of a pipe runs beside the right, so it touches no file and cannot be cut short.
    "piped": [*["<command>"] * 6, "! <simple>", "<source> | <filter>", "<source> | <filter> <redirect>"],
    "source": ["echo <word> <word>", "printf '%s\\n' <word> <word>", "false", "(exit 3)"],
    "filter": ["cat", "wc -l", "wc -c", "tail -n 1", "grep -c a", "base64", "tee <file>"],
    "command": [
        *["<simple>", "<simple>", "<simple>", "<simple> <redirect>", "<simple> <redirect> <redirect>"],
        *["( <list> )", "( <list>; exit <code> ) <redirect>", "{ <list>; <simple>; } <redirect>"],
        *["if <list>; then <simple>; else <simple>; fi", "for I in <word> <word>; do echo $I; <simple>; done"],
        *["A=<word>", "B=$( <source> )", "{ (exit <code>) & wait $!; }", "( trap 'echo left $?' EXIT; <list> )"],
    ],
    "simple": [
        *["echo <word> <word>", "echo -n <word>", "printf '[%s]' <word> <word>", "true", "false", "echo $?"],
        *["echo <word> > <file>", "echo <word> >> <file>"],
        *["cat <file>", "cat < <file>", "head -n 1 <file>", "touch <file>", "rm <file>", "rm -f <file>"],
        *["cp <file> h", "mv h <file>", "mkdir d", "mkdir -p d/e", "ls", "test -f <file>", "[ -s <file> ]"],
        *["[ <quoted> = <quoted> ]", "[ -z <quoted> ]", "export A=<quoted>", "unset A", "chmod +x <file>"],
        *["[ -x <file> ]", "[[ -d d ]]", "dash -c 'echo \"$A\" $1' - <word>", "env B=<quoted> bash -c 'echo $B'"],
        *["timeout 9 cat <file>", "nohup echo <word>", "cd nowhere", "set -u", "set -o pipefail"],
    ],
    "redirect": ["> out", ">> out", "> d/out", "2> /dev/null", "> /dev/null 2>&1", ">&2", "> nowhere/f"],
    "word": ["a", "b.c", "$A", "${B:-none}", "${A%y}", "x$A'y'", "a\\ b", "$(echo p  q)", "<quoted>", "<quoted>"],
    "quoted": ['"$A"', '"$B b"', "'a  b'", "''", "'$A'", '"q\\"q"', "'a\\nb'", "'é'", '"$(echo a; echo b)"'],
    "file": ["f", "g", "d/f"],
    "code": ["0", "1", "7"],
}


def expand(symbol, choices, depth=0):
    rules = GRAMMAR[symbol]
    text = choices.choice(rules if depth < 5 or symbol != "command" else rules[:4])
    while found := next((name for name in GRAMMAR if f"<{name}>" in text), None):
        text = text.replace(f"<{found}>", expand(found, choices, depth + 1), 1)
    return text


def tree(folder):
    return {path.name: tree(path) if path.is_dir() else path.read_bytes() for path in folder.iterdir()}


@pytest.mark.skipif(not all(map(shutil.which, ("bash", "dash", "timeout"))), reason="needs dash and GNU coreutils")
@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_random_scripts_do_the_same_as_in_the_real_shell(shell, tmp_path, new_sandbox, in_virtual_time):
    compared, differences = 0, []
    for seed in range(SCRIPTS):
        script = expand("script", Random(seed))
        sandbox, folder = new_sandbox(), tmp_path / str(seed)
        fake = in_virtual_time(sandbox.run(f"{shell} -c {shlex.quote(script)} < /dev/null"))
        if fake.response.unsupported:
            continue
        folder.mkdir()
        environment = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
        real = subprocess.run(
            [shell, "-c", script],
            cwd=folder,
            env=environment,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=60,
        )
        compared += 1
        got = (fake.stdout or "", fake.exit_code, sandbox.machine.files.find(WORKDIR))
        if got != (wanted := (real.stdout.decode(), real.returncode, tree(folder))):
            differences.append((len(script), script, got, wanted))
    assert not differences, "\n".join(map(str, sorted(differences)[:8])) + f"\n{len(differences)} of {compared}"
    assert compared > 0.95 * SCRIPTS
