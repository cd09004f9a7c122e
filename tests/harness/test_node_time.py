"""A real Node process in lockstep with the simulation. `.ci/node-time.sh` runs these on each major version."""

import asyncio
import os
import shutil
from types import SimpleNamespace

import pytest

from delegate_check.harness import node_check
from delegate_check.harness.callbacks import deliver
from delegate_check.harness.faults import Fault
from delegate_check.harness.kernel import Stuck, current_process
from delegate_check.harness.network import Network
from delegate_check.harness.node import process
from delegate_check.harness.node.worker import InterruptedTooSoon
from delegate_check.harness.service import Request, Response
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.subprocesses import Children
from delegate_check.harness.workers import Launch

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")

_DRIVER = """\
const {{ once }} = require("node:events"), {{ setTimeout: sleep }} = require("node:timers/promises");
const codeOf = (promise) => promise.then(() => "no error", (error) => error.cause?.code ?? error.code ?? error.name);
async function body(url) {{
{body}
}}
process.stdin.on("data", async (line) => {{
  const {{ id, params }} = JSON.parse(line);
  const outcome = await body(params.url).then((result) => ({{ result }}), (e) => ({{ error: {{ message: e.stack }} }}));
  console.log(JSON.stringify({{ id, ...outcome }}));
}});
"""


class Echo:
    def label(self, request):
        return "read" if request.method == "GET" else "create"

    def handle(self, request):
        return Response.json(200, {"path": request.path, "size": len(request.body)})


async def copy(invocation):
    invocation.write_stdout(await invocation.read_stdin())
    invocation.write_stderr(f"{invocation.argv[1:]} {invocation.env.get('NAME')} {invocation.cwd}".encode())
    return 3


async def tick(invocation):
    for number in range(3):
        invocation.write_stdout(b"%d\n" % number)
        await asyncio.sleep(60)
    return 0


@pytest.fixture
def in_node(tmp_path):
    """Runs the body of an async function. `play` gets a function that starts a worker and one that calls it."""

    def run(body, *faults, seed=0, play=None):
        (driver := tmp_path / "driver.cjs").write_text(_DRIVER.format(body=body))
        runtime, workers = SimulatedRuntime(seed), {}

        async def start(name="main"):
            workers[name] = await runtime.launch(name, Launch(None, ["node", str(driver)], is_node=True))
            return workers[name]

        async def call(worker):
            url = await runtime.mount("echo", Echo(), worker.name)
            return await worker.call("body", {"url": url}, within_seconds=7200)

        def hit(fault, name, seconds):
            if fault.kind == "crash":
                return workers[name].crash()
            workers[name].pause()
            return asyncio.get_running_loop().call_later(seconds, workers[name].resume)

        async def main():
            Children(runtime.kernel, {"copy": copy, "tick": tick}, runtime.kernel.end)
            runtime.gateway.on_process_fault = hit
            for fault in faults:
                runtime.gateway.faults.arm(fault)
            return await (play(start, call) if play else call(await start()))

        try:
            reply = runtime.run(main)
        except Stuck as stuck:
            return SimpleNamespace(stuck=str(stuck), trace=runtime.trace)
        assert play or not reply.failure, reply.failure.message
        return SimpleNamespace(
            reply=reply, value=None if play else reply.value, seconds=runtime.kernel.now, trace=runtime.trace
        )

    return run


def test_this_node_passes_the_check_at_start():
    assert node_check.failed_check("node") is None


@pytest.mark.parametrize(
    ("part", "failure"),
    [("random", "randomness"), ("clock", "clocks"), ("children", "children"), ("internals", "the start of a process")],
)
def test_the_check_at_start_notices_a_replacement_without_effect(part, failure, tmp_path, monkeypatch):
    shutil.copytree(process.PRELOAD.parent, tmp_path / "preload")
    (tmp_path / "preload" / f"{part}.cjs").write_text("")
    monkeypatch.setattr(process, "PRELOAD", tmp_path / "preload" / "index.cjs")
    assert node_check.failed_check.__wrapped__("node") == failure


def test_every_clock_and_timer_is_virtual(in_node):
    run = in_node("""
        const [date, hr, order] = [Date.now(), process.hrtime(), []];
        const interval = setInterval(() => order.push("interval"), 1000_000);
        AbortSignal.timeout(1500_000).onabort = () => order.push("abort");
        setTimeout(() => order.push("unref"), 10).unref();
        await sleep(2500_000);
        clearInterval(interval);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500_000);
        return [order, new Date() - date, performance.now(), process.hrtime(hr), process.uptime(), date];
    """)
    assert run.value == [["unref", "interval", "abort", "interval"], 3e6, 3e6, [3000, 0], 3000, 1.8e12]
    assert run.seconds == pytest.approx(3000)


def test_a_timer_that_fires_without_asking_the_simulation_still_answers_at_its_own_time(in_node):
    run = in_node("""
        setInterval(() => {}, 7);
        await sleep(1000);
        console.error("now");
        await sleep(59_000);
    """)
    assert [(one.text, one.seconds) for one in run.trace.output] == [("now\n", pytest.approx(1))]
    assert run.seconds == pytest.approx(60)


@pytest.mark.parametrize(
    "pause", ["await new Promise(setImmediate)", 'await require("node:fs/promises").stat(".")', "/* spins */"]
)
def test_time_passes_for_a_loop_that_polls(in_node, pause):
    assert in_node(f"const end = Date.now() + 100; while (Date.now() < end) {{ {pause} }}").seconds > 0.099


def test_a_seed_gives_the_same_run_and_another_seed_another(in_node):
    body = """
        const fs = require("node:fs/promises"), order = [];
        const jobs = [
          () => fs.readFile(__filename),
          () => new Promise((done) => require("node:zlib").gzip("x".repeat(1e5), done)),
          () => crypto.subtle.digest("SHA-256", new Uint8Array(1e5)),
          () => fetch(url).then((response) => response.text()),
        ];
        await Promise.all([...jobs, ...jobs].map(async (job, index) => {
          for (let round = 0; round < 4; round++) await job(), order.push(`${index} ${Date.now()}`);
        }));
        return [order, process.pid, Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint16Array(4))];
    """
    first, again, other = (in_node(body, seed=seed).value for seed in (1, 1, 2))
    assert first == again
    assert all(ours != theirs for ours, theirs in zip(first[2:], other[2:], strict=True))


def test_fetch_http_and_https_reach_the_fakes(in_node):
    run = in_node("""
        const secure = url.replace("http", "https"), json = require("node:stream/consumers").json;
        const get = async (module, to) => json((await once(require(module).get(to), "response"))[0]);
        const posted = await fetch(`${secure}/a`, { method: "POST", body: "é".repeat(500_000) });
        return [await posted.json(), await get("node:http", `${url}/b`), await get("node:https", `${secure}/c`)];
    """)
    assert run.value == [{"path": "/a", "size": 10**6}, {"path": "/b", "size": 0}, {"path": "/c", "size": 0}]


@pytest.mark.parametrize(
    ("fault", "code", "seconds"),
    [("refuse", "ECONNREFUSED", 0), ("reset", "ECONNRESET", 0), ("stall", "UND_ERR_HEADERS_TIMEOUT", 300)],
)
def test_a_fault_is_the_error_that_node_gives_for_it(in_node, fault, code, seconds):
    run = in_node("return codeOf(fetch(url));", Fault(fault))
    assert (run.value, run.seconds) == (code, pytest.approx(seconds, abs=2))


def test_a_socket_takes_the_options_that_this_version_has(in_node):
    run = in_node("""
        const socket = require("node:net").connect(80, new URL(url).hostname);
        await once(socket, "connect");
        socket.setNoDelay().setKeepAlive(true, 1000).setTypeOfService?.(16);
        return socket.getTypeOfService?.() ?? 0;
    """)
    assert run.value == 0


def test_another_host_is_refused_by_name(in_node):
    run = in_node('return codeOf(fetch("https://elsewhere.test/"));')
    assert run.value == "ECONNREFUSED"
    assert "--allow-connect elsewhere.test:443" in run.trace.escapes[0]


def test_a_backends_callback_reaches_a_server_of_the_subject(in_node):
    async def play(start, call):
        answer = asyncio.ensure_future(call(await start()))
        await asyncio.sleep(60)
        hook = Request("POST", "http://hooks.test:8080/done", body=b"finished")
        return await deliver(current_process().kernel.part(Network).dial, hook), (await answer).value

    run = in_node(
        """
        const [request, response] = await once(require("node:http").createServer().listen(8080), "request");
        const text = await require("node:stream/consumers").text(request);
        response.writeHead(202).end();
        return [request.url, text];
        """,
        play=play,
    )
    assert run.reply == (202, ["/done", "finished"])


def test_its_own_servers_behave_as_real_ones(in_node):
    run = in_node("""
        const net = require("node:net"), { text } = require("node:stream/consumers"), seen = [];
        for (const address of [8080, `${__dirname}/socket`, `${__dirname}/socket`]) {
          const server = net.createServer({ allowHalfOpen: true });
          server.on("connection", (socket) => socket.resume().on("end", () => socket.end("bye")));
          await once(server.listen(address), "listening");
          seen.push(await codeOf(once(net.createServer().listen(address), "listening")));
          if (address === 8080) seen.push(await text(net.connect(address).end("hello")));
          await once(server.close(), "close");
        }
        return seen;
    """)
    assert run.value == ["EADDRINUSE", "bye", "EADDRINUSE", "EADDRINUSE"]


def test_a_child_gets_its_input_variables_and_folder_by_whatever_path_it_is_named(in_node, tmp_path):
    run = in_node("""
        const { spawn } = require("node:child_process"), { text } = require("node:stream/consumers");
        const child = spawn("/vendor/bin/copy", ["a b"], { env: { NAME: "é" }, cwd: __dirname });
        child.stdin.end("x".repeat(1e6));
        const [out, err, ending] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
        return [out.length, err, ending];
    """)
    assert run.value == [10**6, f"['a b'] é {tmp_path}", [3, None]]


def test_a_child_is_ended_by_a_signal_an_abort_a_timeout_or_through_its_group(in_node):
    run = in_node("""
        const { spawn } = require("node:child_process"), endings = [];
        for (const [options, end] of [
          [{}, (child) => child.kill("SIGINT")],
          [{ detached: true }, (child) => process.kill(-child.pid, "SIGKILL")],
          [{ signal: AbortSignal.timeout(3000) }, () => {}],
          [{ timeout: 2000 }, () => {}],
          [{}, () => {}],
        ]) {
          const child = spawn("tick", options).on("error", () => {});
          setTimeout(end, 1000, child);
          endings.push([...(await new Promise((done) => child.on("exit", (...how) => done(how)))), performance.now()]);
          endings.at(-1).push(await codeOf((async () => process.kill(child.pid, 0))()));
        }
        return endings;
    """)
    assert run.value == [
        [None, "SIGINT", 1000, "ESRCH"],
        [None, "SIGKILL", 2000, "ESRCH"],
        [None, "SIGTERM", 3000, "ESRCH"],
        [None, "SIGTERM", 5000, "ESRCH"],
        [0, None, 185_000, "ESRCH"],
    ]


def test_a_child_that_is_waited_for_blocks_the_process_in_virtual_time(in_node):
    run = in_node("""
        const { spawnSync, execFileSync } = require("node:child_process");
        const copied = spawnSync("copy", { input: "in", encoding: "utf8" });
        const cut = spawnSync("tick", { timeout: 90_000, encoding: "utf8" });
        const whole = String(execFileSync("tick"));
        return [copied.stdout, copied.status, cut.stdout, cut.signal, cut.error.code, whole, performance.now()];
    """)
    assert run.value == ["in", 3, "0\n1\n", "SIGTERM", "ETIMEDOUT", "0\n1\n2\n", pytest.approx(270_000, abs=5)]


def test_a_child_can_write_to_a_file_or_to_another_child(in_node):
    run = in_node("""
        const { spawn } = require("node:child_process"), fs = require("node:fs"), log = `${__dirname}/log`;
        const first = spawn("tick"), descriptor = fs.openSync(log, "a");
        const second = spawn("copy", { stdio: [first.stdout, descriptor, "ignore"] });
        fs.closeSync(descriptor);
        await once(second, "exit");
        return fs.readFileSync(log, "utf8");
    """)
    assert run.value == "0\n1\n2\n"


def test_a_missing_folder_and_a_closed_pipe_give_their_usual_errors(in_node):
    run = in_node("""
        const { spawn } = require("node:child_process"), child = spawn("tick");
        child.stdin.write("x".repeat(1e6));
        const [broken] = await once(child.stdin, "error");
        return [broken.code, await codeOf(once(spawn("tick", { cwd: "/no/such" }), "close"))];
    """)
    assert run.value == ["EPIPE", "ENOENT"]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ('new (require("node:worker_threads").Worker)("", { eval: true })', "a worker thread"),
        ('require("node:fs").watch(".")', "`fs.watch`"),
        ('require("node:fs").watchFile(".", () => {})', "`fs.watchFile`"),
        ('require("node:http2").connect(url)', "HTTP/2"),
        ('await once(require("node:dgram").createSocket("udp4").bind(0, "127.0.0.1"), "listening")', "UDP"),
        ('await once(require("node:child_process").fork("other.js"), "exit")', "`fork`"),
        ('require("node:child_process").execFileSync("true")', "the program 'true'"),
    ],
)
def test_what_would_escape_is_refused_by_name(in_node, code, name):
    run = in_node(f"return codeOf((async () => {{ {code} }})());")
    assert run.value == "EACCES"
    assert name in run.trace.escapes[0]


def test_a_message_port_and_a_signal_handler_do_not_keep_the_clock_from_moving(in_node):
    run = in_node("""
        const { port1, port2 } = new MessageChannel(), seen = [];
        port2.onmessage = ({ data }) => seen.push([data, performance.now()]);
        process.on("SIGTERM", (name) => seen.push([name, performance.now()]));
        await sleep(1000);
        port1.postMessage("message");
        await sleep(1000);
        process.kill(process.pid);
        await sleep(1000);
        return seen;
    """)
    assert run.value == [["message", 1000], ["SIGTERM", 2000]]


def test_a_crash_ends_the_real_process_and_a_pause_lets_time_pass(in_node):
    body = 'process.on("exit", () => console.error("exit")); await fetch(url); return performance.now();'
    crashed = in_node(body, Fault("crash"))
    assert (crashed.reply.ending, crashed.trace.output) == ("crashed", [])
    assert in_node(body, Fault("pause", seconds=100)).value == pytest.approx(100_000, abs=100)


@pytest.mark.parametrize("after", [False, True])
def test_a_crash_can_strike_on_either_side_of_a_childs_start(in_node, tmp_path, after):
    body = 'require("node:child_process").spawn("tick"); require("node:fs").writeFileSync(`${__dirname}/went-on`, "");'
    run = in_node(body, Fault("crash", when="program-start", after=after))
    assert run.reply.ending == "crashed"
    assert run.trace.events[0].text == f"{'after' if after else 'before'} starting tick"
    assert not (tmp_path / "went-on").exists()


def test_processes_share_the_clock_and_files_and_nothing_else(in_node):
    async def play(start, call):
        first, second = await start("first"), await start("second")
        second.step_clock(-60)
        return await asyncio.gather(call(first), call(second))

    first, second = in_node(
        """
        const fs = require("node:fs");
        for (let n = 0; n < 3; n++) await sleep(10), fs.appendFileSync(`${__dirname}/log`, `${process.pid} `);
        await sleep(10);
        return [fs.readFileSync(`${__dirname}/log`, "utf8"), process.pid, Date.now(), Math.random()];
        """,
        play=play,
    ).reply
    assert first.value[0] == f"{first.value[1]} {second.value[1]} " * 3
    assert first.value[2] - second.value[2] == 60_000
    assert first.value[3] != second.value[3]


def test_a_call_that_hangs_says_what_is_open(in_node):
    run = in_node('await once(require("node:http").get(url), "response");', Fault("stall"))
    assert str(run.reply) == "did not end: it is waiting in its event loop, with a connection to echo.test open"


def test_the_watchdog_names_an_endless_loop(in_node, monkeypatch):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "0.7")
    run = in_node('process.on("SIGINT", () => {}); function spin() { for (;;); } spin();')
    assert "kept running in spin (driver.cjs:4) without ever yielding" in run.stuck
    assert not run.trace.escapes


@pytest.mark.slow
def test_after_a_hang_the_wait_is_short_but_a_slow_place_is_not_taken_for_it(in_node, monkeypatch):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "1")
    spins = "function spin() { for (;;); } spin();"
    works = "const { uptime } = require('os'), end = uptime() + %g; function work() { while (uptime() < end); } work();"
    assert "in spin (" in in_node(spins).stuck
    assert "in spin (" in in_node(spins).stuck
    with pytest.raises(InterruptedTooSoon):
        in_node(works % 1000)
    assert in_node(works % 0.6).reply.returned


def test_a_wait_outside_the_simulation_is_no_failure_of_the_subject(in_node, monkeypatch, tmp_path):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "0.7")
    os.mkfifo(tmp_path / "fifo")
    run = in_node('await require("node:fs/promises").readFile(`${__dirname}/fifo`);')
    assert "outside the simulation" in run.trace.escapes[0]


def test_a_process_that_dies_is_reported_with_its_signal(in_node):
    assert "crashed its process with the signal `Aborted`" in in_node("process.abort();").stuck
