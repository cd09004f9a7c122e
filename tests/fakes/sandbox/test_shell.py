"""The fake shell against the machine's own bash, and what it refuses to guess."""

import asyncio
import json
import shlex
import shutil
import subprocess
from random import Random

import pytest

from delegate_check.fakes.sandbox.replies import Response
from delegate_check.harness.service import Request

LIKE_BASH = r"""
echo a && echo b || echo c; false && echo d || echo e; ! true; echo $?
mkdir -p a/b && cd a && test -d b && echo __PRESENT__ || echo __ABSENT__; cd missing; echo $?
T=$(printf 'a.\\n\\n'; echo .); echo "${T%.}|${T%b}|${UNSET%.}"; F=out.draft; echo ${F%.draft}
A=1 B="x  y"; echo $A $B "$B" "${A}z" "$A $B" ${C:-none} "$C"end; export D=$B; bash -c 'echo "$A|$D"'
env A=1 B='two words' sh -c 'echo $A "$B" $0 $1 $#' zero one
A=1 bash -c 'echo $A'; echo "[$A]"
echo a > f; cat 0< f; echo 0 < f; echo one > f; echo two >> f; cat f - < f | wc -l; cat f missing 2>/dev/null; echo $?
true && echo a > f; false && echo b > g; ls; cat f
echo a | cat > f && echo b | cat >> f || echo c; cat f
echo > f late words; cat f; > g; wc -c < g
cat missing > f 2>&1; test -s f; echo $?; cat missing 2>&1 > g | wc -l; cat missing &> h; wc -l < h
{ echo a; echo b >&2; } > f 2> g; (cd /; echo c; exit 3); echo $?; cat g f
echo 'it'"'"'s' a\ b "q\"q" "\$x \\ \n" $'t\tn\n' '$(no)' "é 完成 🙂" '' x
echo "$(echo a; echo b)" $(echo a; echo b) `echo c` "x $(echo "in  side") y"
x=$(exit 4); echo $?; y=$(echo z) && echo "$y"
printf '%s\n' a "b c"; printf '%s=%d%%\n' n 5; printf %s 'a\nb'; printf -- '-x\n'; echo -n end
if [ -f x ]; then echo a; elif [ "a b" = "a b" ]; then echo b; else echo c; fi; [ ! -e x ] && [[ -z $no ]] && echo d
if [ 3 -gt 20 ]; then echo a; fi; echo $?; [ -d "" ]; echo $?; [ -n "" ] || [ a != b ]; echo $?
for i in a "b c" d; do [ "$i" = d ] && break; echo "$i"; done
(sleep 0.01; touch done) & while [ ! -f done ]; do sleep 0.01; done; until true; do :; done; echo ok
(exit 7) & wait $!; echo $?
sleep 20 & kill -0 $! && kill $!; wait $!; echo $?; kill -0 $! 2>/dev/null; echo $?
timeout 0.01 sleep 20; echo $?; timeout 20 true; echo $?
set -e; false || echo a; false && echo b; if false; then :; fi; echo c; false; echo d
set -euo pipefail; (exit 2) | cat; echo no
false | true; echo $?; set -o pipefail; false | true; echo $?
printf 'a\nb\nc\n' > f; head -n 1 f; tail -n 1 f; tail -1 f; tail -c +3 f; head -c 3 f; tail -n +2 f; tail -n 0 f
echo aGVsbG8K | base64 -d | tee f | base64; cp f g; mv g h; mkdir d; mv h d; ls d; rm -rf d nothing; rm d; echo $?; ls
mkdir lock; mkdir lock; echo $?; cat <<< "a $PATH_NOT_SET b"
echo 'echo from $1' > s.sh; chmod +x s.sh; ./s.sh file; bash s.sh bash; exec echo last; echo never
exec > f; echo hidden; nohup echo kept > g 2>&1 < /dev/null & wait; exit 5
set -Eeu; (exit 3) | cat; echo "${PIPESTATUS[0]} ${PIPESTATUS[1]}"; stdbuf -oL nice -n 5 echo a; sync
dirname a/b/; dirname a; basename /a/b.txt; dirname /a
printf 'a.b\naxb\nc' > f; grep a.b f; grep -cF a.b f; grep -v '^a' f; grep -m 1 'b$' < f; grep -q z f; echo $?
d=$(mktemp -d x.XXXXXX) && test -d "$d" && echo made # a comment
"""
SEVERAL_LINES = [
    "cat <<'E'\n\n  a $x `b` \\n 'q\"\nE\necho after",
    'x=1; cat <<E\n  a $x \\$x ${x}b $(echo c) "q" \\\\\nE',
    "mkdir d && cat > d/f <<'E' && cat d/f | wc -l\na\nb\nE",
    "cat <<'E' | cat > f\npiped\nE\ncat f",
    "cat <<'E' > f 2>&1\nredirected\nE\ncat f",
    "cat <<-'E'\n\tindented\n\tE",
    'cat - <<"E"\n$x\nE',
    "cat <<'E'\nE",
    "cat <<'E'; echo same line\nEnd\n E\n<<F\nE\ncat <<F\nsecond\nF",
    "printf %s, - <<'E' > f 2>&1 &\nunread\nE\nwait; cat f; echo - 2> g",
    'x=1; echo "a\n\n  b $x\n $x" \\\n  c\\\nd',
    "echo \"$(cat <<'E'\nit's (here)\nE\n)\"",
    "echo 'unclosed",
]


@pytest.mark.skipif(not (shutil.which("bash") and shutil.which("timeout")), reason="needs bash and GNU coreutils")
@pytest.mark.parametrize("line", [*LIKE_BASH.strip().split("\n"), *SEVERAL_LINES])
def test_a_line_gives_the_output_and_exit_code_of_bash(line, tmp_path, sandbox, in_virtual_time):
    real = subprocess.run(["bash", "-c", line], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, timeout=20)
    fake = in_virtual_time(sandbox.run(f"bash -c {shlex.quote(line)} < /dev/null"))
    assert (fake.response.unsupported, fake.stdout or "", fake.exit_code) == (
        None,
        real.stdout.decode(),
        real.returncode,
    )


def test_any_quoted_text_is_one_argument(sandbox, in_virtual_time):
    choices = Random(1)
    pieces = [*"'\"`$\\ \n\t\r#!*(){}<>|&;~=-é\u2028", "$(x)", "EOF", "a"]
    for _ in range(300):
        text = "".join(choices.choices(pieces, k=choices.randrange(1, 12)))
        line = f"printf %s {shlex.quote(text)}"
        for command in (line, f"bash -c {shlex.quote(line)}"):
            result = in_virtual_time(sandbox.run(command))
            assert (result.response.unsupported, result.stdout) == (None, text), command


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("python3 -c 1", "`python3`"),
        ("ls -l", "`l` of ls"),
        ("cat *.txt", "`*.txt`"),
        ("echo {a,b}", "`{a,b}`"),
        ("echo $((1 + 2))", "$((1 + 2))"),
        ("f() { :; }", "f()"),
        ("echo a 3> f", "3>f"),
        ("cat <(echo a)", "<(echo a)"),
        ("bash -c 'cat <<E\nno end'", "delimiter"),
        ("trap 'echo' TERM", "trap"),
        ("cat /proc/1/status", "/proc/1/status"),
        ("sh -c 'true &> f'", "&> f"),
        ("echo 'a\t\tb'", "typing"),
        ("echo a!!", "history"),
        ("printf '\\033[2J'", "terminal"),
        ("bash -c 'x=1 2> /dev/null\necho next'", "cannot read"),
        ("echo a \\  b", "cannot read"),
        ("while true; do :; done", "rounds"),
        ("echo 'bash s' > s; bash s", "deep"),
        ("( " * 100 + "true" + " )" * 100, "nested"),
        ("echo " + "a" * 2**20, "bytes"),
        ("codex exec --json --from-a-later-release hello", "--from-a-later-release"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_modelled_is_named_and_never_guessed(line, named, sandbox, in_virtual_time):
    assert named in in_virtual_time(sandbox.exec(line)).response.unsupported


def test_a_line_does_the_same_when_it_comes_again(sandbox, in_virtual_time):
    assert [in_virtual_time(sandbox.exec("cat missing 2> /dev/null")).output for _ in range(2)] == ["", ""]


def test_nothing_touches_the_host(tmp_path, sandbox, in_virtual_time):
    (tmp_path / "real").write_text("kept")
    result = in_virtual_time(sandbox.exec(f"cat {tmp_path}/real; mkdir -p {tmp_path}; echo x > {tmp_path}/new"))
    assert "kept" not in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["real"]


CODEX = "codex exec --json --skip-git-repo-check"


@pytest.mark.parametrize("task", ["run $(whoami) now", "it's `uname` (really)", "one\nmake it; two"])
@pytest.mark.parametrize("quote", [str, shlex.quote])
def test_task_text_that_became_syntax_is_noticed_and_is_no_gap(task, quote, sandbox, in_virtual_time):
    sandbox.machine.tasks.append(task)
    sandbox.threads.autopilot = lambda turn: [Response(("ok",))]
    response = in_virtual_time(sandbox.exec(f"{CODEX} -- {quote(task)}", hard_timeout=9)).response
    intact = [turn.prompt for turn in sandbox.threads.turns] == [task]
    assert response.unsupported is None
    assert intact == (quote is shlex.quote) == (not any("task's text" in note for note in response.notes))


@pytest.mark.parametrize(
    ("marker", "task", "leaks"),
    [("'EOF'", "run $(ls)\nEOFs", False), ("EOF", "run $(echo a)", True), ("'EOF'", "a\nEOF\nmake b", True)],
)
def test_a_task_can_leak_from_a_here_document(marker, task, leaks, sandbox, in_virtual_time):
    sandbox.machine.tasks.append(task)
    result = in_virtual_time(sandbox.run(f"cat <<{marker}\n{task}\nEOF"))
    assert (result.response.unsupported, bool(result.response.notes), task not in result.stdout) == (None, leaks, leaks)


@pytest.mark.parametrize(
    ("start", "stop", "state"),
    [
        ("{} &", "kill $!", "killed"),
        ("{} &", "kill -9 $!", "running"),
        ("{} &", "kill -9 -- -$!", "killed"),
        ("{} &", "pkill -9 -f 'codex exec.*hello'", "killed"),
        ("({}; echo $? > exit) &", "kill $!", "running"),
        ("({}; echo $? > exit) &", "kill -- -$!", "killed"),
        ("({}; echo $? > exit) &", "pkill -P $!", "killed"),
        ("({}; echo $? > exit) &", "pkill -g $!", "killed"),
        ("({}; echo $? > exit) &", "pkill -P 99999", "running"),
        ("(cd /tmp && {}) > out &", "kill $!", "killed"),
        ("cd /tmp && {} &", "kill $!", "running"),
        ("timeout 100 {} &", "kill $!", "killed"),
        ("timeout 5 {} &", "sleep 10", "killed"),
        ("setsid {} &", "kill $!", "running"),
    ],
)
def test_a_signal_reaches_only_the_processes_that_it_names(start, stop, state, sandbox, in_virtual_time):
    async def scenario():
        await sandbox.exec(f"{start.format(f'{CODEX} hello')} sleep 1; {stop}")
        await asyncio.sleep(1)
        return [turn.state for turn in sandbox.threads.turns]

    assert in_virtual_time(scenario()) == [state]


@pytest.mark.parametrize(
    ("line", "label"),
    [
        (f"cd /tmp && env A=1 {CODEX} hi", "create"),
        ("nohup bash -c 'opencode run --format json < p' &", "create"),
        ("bash /tmp/run.sh", "create"),
        ("pkill -f 'codex exec'", "write"),
        ("echo a > f", "write"),
        ("test -d codex-home && cat f 2>/dev/null; kill -0 12 2>&1", "read"),
    ],
)
def test_a_command_is_labelled_by_what_it_would_do(line, label, sandbox):
    sandbox.machine.files.write("/tmp/run.sh", f"cd /tmp\n{CODEX} hi".encode())
    assert sandbox.label(Request("POST", "/v1/shell/exec", {}, json.dumps({"command": line}).encode())) == label
