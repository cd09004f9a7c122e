"""`python -m benchmarks [GROUP ...]` prints the tables of docs/benchmarks.md. Without a group it runs them all."""

import sys

from . import clients, commands, fake_multica, node, release, scaling, sync
from .timing import HOST, REFERENCE


def row(what, ratio):
    print(f"| {what} | {'not installed' if ratio is None else f'{ratio:,.2f}x'} |", flush=True)


def of_requests():
    for what, ratio in clients.measure():
        row(f"Ten requests with {what}: times as fast", ratio)


def of_commands():
    unit, usual, large = commands.importing_httpx_and_pydantic(), *map(scaling.costs, (scaling.USUAL, scaling.LARGE))
    for name in usual:
        print(f"| {name} | {usual[name] / unit:.1f} | {large[name] / usual[name]:.1f}x |", flush=True)


def of_growth():
    small, large = map(fake_multica.measure, fake_multica.SIZES)
    for name in small:
        row(f"A {name} at 100,000 issues, against 10,000: times as long", large[name] / small[name])
    row("Syncing 50,000 issues, against 5,000: times as long", sync.measure())


def of_jobs():
    row("`explore --jobs 2`, against `--jobs 1`: times as fast", commands.two_jobs_against_one())


def of_memory():
    row("Peak memory after 2,000 explored runs, against 200", commands.memory_after_ten_times_the_runs())


def of_exploring():
    for backend in ("multica", "a2a"):
        ratio = commands.exploring_against_its_subject(f"delegate_check.conformance.{backend}.subjects")
        row(f"An explored run on {backend}, against the CPU of the subject and its client", ratio)


def of_release():
    against = f"against {release.RELEASE}: times as fast"
    row(f"`run` on Multica, {against}", release.times_as_fast("run", REFERENCE))
    row(f"`explore --runs 200` on Multica, {against}", release.times_as_fast("explore", REFERENCE, "--runs", "200"))
    row(f"`explore --runs 100` on the host, {against}", release.times_as_fast("explore", HOST, "--runs", "100"))


def of_finding():
    row(f"Finding the median flaw, against {release.RELEASE}: times as fast", release.finding_the_median_flaw())


def of_node():
    for example in ("typescript/subject.ts", "node/a2a.mjs", "node/codex.mjs"):
        row(f"`run` on {example}, against loopback: times as fast", node.times_as_fast(example))


GROUPS = {name.removeprefix("of_"): job for name, job in dict(globals()).items() if name.startswith("of_")}

if unknown := set(sys.argv[1:]) - GROUPS.keys():
    sys.exit(f"Unknown group {', '.join(unknown)}. There are: {', '.join(GROUPS)}.")
for group in sys.argv[1:] or GROUPS:
    GROUPS[group]()
