from delegate_check.engine.gate.evidence import (
    BackendUsed,
    ConfinementUsed,
    Evidence,
    Exploration,
    FileCoverage,
    Gap,
    Gate,
    Objection,
    Provenance,
    Row,
)
from delegate_check.engine.verdicts.rows import FaultHit, LiveRun, VariantResult
from delegate_check.scenarios.timeline import Moment

HOSTILE = (
    "\"'></script></style></title></pre><script>window.hit=1</script><img src=x onerror=window.hit=1>"
    "`<b id=hit>` ]]> {{7*7}} [a](javascript:x) | %0A,\x00\x1b[31m\u202e\ufffe\r\n::error::hit " + "W" * 300
)

REFUSAL = "adapter.py:7 was kept from writing /srv/cache. Allow it with --allow-write."
SUBSTITUTION = "Our Multica executor stood in for yours."
FAULTS = ("the reply is lost", "the connection is refused", "the process crashes")


def row(claim, status, **more):
    return Row(**{"id": claim, "subject": "acme:adapter", "level": "must", "status": status, **more})


def request(text="POST /api/issues", worker="main", **more):
    return Moment(seconds=1, kind="request", text=text, worker=worker, backend="multica", **more)


def ordinary():
    timeline = [
        Moment(seconds=0, kind="call", text="dispatch(a)", worker="main"),
        request(fault="connection refused"),
        request(status=502, fault="a proxy's error page (502)"),
        request(status=201, answered=True, reply_lost=True, fault="reply lost", request_body="the needle"),
        Moment(seconds=2, kind="process", text="process crashed", worker="main"),
        Moment(seconds=3, kind="remote", text="ACME-1 set to done"),
        request(worker="second", status=201, answered=True, summary="ACME-2", mark="the duplicate"),
    ]
    rows = [
        row("a.passes", "passed", command="delegate-check run --claim a.passes"),
        row("a.fails", "failed", message="Two work items.", timeline=timeline, replay="replays/a.fails.yaml"),
        row("a.blocked", "not_run", reason="blocked", blocked_by=["a.fails"], message="Blocked by a.fails."),
        row("a.minor", "failed", level="should", message="Minor."),
        row("a.known", "failed", message="Known.", excused="Next quarter."),
        row("a.known", "not_run", reason="needs", against="live", message="It needs --allow-writes."),
        row("a.bug", "error", message="Ours."),
    ]
    objections = [
        Objection(kind="stale", claim="a.passes", subject="acme:adapter", message="Passes.", file="b.yaml", line=3),
        Objection(kind="unknown", claim="a.gone", message="No such claim.", file="b.yaml", line=7),
    ]
    return Evidence(claims=rows, gate=Gate(exit_code=4, explanation="It is a bug.", objections=objections))


def variant(name, status="passed", **more):
    return VariantResult(name=name, status=status, **more)


def detailed():
    """Has what older evidence lacks, and thirty rows that one refusal stopped."""
    sweep = [FaultHit(fault=fault, at=f"GET /api/issues/{number}") for number in range(100) for fault in FAULTS]
    sweep.append(FaultHit(fault="the write fails", at="commit 2"))
    broken = [variant(name, "failed", message="Two work items.") for name in ("closed", "renamed", "moved")]
    broken += [variant("deleted", "failed", message="It hangs."), variant("open")]
    broken.append(variant("busy", "not_run", reason="blocked", message="Blocked by b.other."))
    stopped = {"reason": "unsupported", "message": f"{REFUSAL} Then dispatch raised.", "refusals": [REFUSAL]}
    rows = [
        row("a.sweep", "passed", variants=[variant("plain"), variant("every fault", runs=301, faults=sweep)]),
        row("a.lenient", "passed", unjudged={"a step changed the work": 3}, refusals=[REFUSAL]),
        row("a.fails", "failed", message="Two work items.", variant="closed", variants=broken, timeline=[request()]),
        row("a.hook", "not_run", reason="needs", message="It needs the `cancel` hook."),
        *(row(f"b.stopped-{number}", "not_run", timeline=[request()], **stopped) for number in range(30)),
        *(row(f"c.skipped-{number}", "not_run", reason="deselected") for number in range(20)),
    ]
    rows[0].command = "delegate-check run src/acme.py:adapter --claim a.sweep --repeat"
    subject = Provenance(
        subject="acme:adapter",
        package="acme-agents",
        version="1.4",
        commit="0123456789abcdef",
        dirty=True,
        backends=[BackendUsed(name="multica", origin="delegate-check")],
        substitutions=[SUBSTITUTION],
        confinement=ConfinementUsed(missing_layers=["This kernel has no Landlock."], pass_env=["ACME_MODE"]),
    )
    return Evidence(claims=rows, subjects=[subject], gate=Gate(exit_code=1, explanation="The gate fails: a.fails."))


def _filled(model, **given):
    """Found from the model, so that a new field is hostile too."""
    by_type = {str: HOSTILE, str | None: HOSTILE, list[str]: [HOSTILE], dict[str, int]: {HOSTILE: 1}}
    fields = model.model_fields.items()
    return model(**{name: by_type[one.annotation] for name, one in fields if one.annotation in by_type} | given)


def hostile():
    kinds = ("call", "reply", "request", "remote", "process", "note")
    timeline = [_filled(Moment, seconds=0, kind=kind, status=200, answered=True) for kind in kinds]
    variants = [_filled(VariantResult, status="failed", faults=[_filled(FaultHit)])] * 2
    plain = {"excused": "", "blocked_by": [], "refusals": []}
    rows = [
        _filled(Row, level="must", status="failed", timeline=timeline, variants=variants, **plain),
        _filled(Row, level="must", status="failed", against="live", timeline=timeline),
        _filled(Row, level="should", status="not_run", reason="needs", against="loopback", blocked_by=[]),
        _filled(Row, level="should", status="not_run", reason="deselected", id=f"{HOSTILE}2"),
    ]
    rows[1].live = _filled(LiveRun, date="2026-03-01")
    for one in rows[1:]:
        one.refusals = [f"Refused: {HOSTILE}"]
    objections = [_filled(Objection, kind=kind, line=1) for kind in ("stale", "unknown")]
    gate = _filled(Gate, exit_code=1, objections=objections)
    subject = _filled(Provenance, libraries={HOSTILE: HOSTILE}, backends=[_filled(BackendUsed, origin="vendor")])
    subject.confinement = _filled(ConfinementUsed)
    more = {"subjects": [subject], "coverage": [_filled(FileCoverage, gaps=[_filled(Gap, line=1)])]}
    exploration = _filled(Exploration, seed=0, runs=1, inconclusive_runs=1)
    return _filled(Evidence, claims=rows, gate=gate, explorations=[exploration], **more)
