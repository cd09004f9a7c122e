from delegate_check.engine.gate.evidence import (
    BackendUsed,
    Evidence,
    Exploration,
    FileCoverage,
    Gap,
    Gate,
    Objection,
    Provenance,
    Row,
)
from delegate_check.scenarios.story import Moment

HOSTILE = (
    "\"'></script></style></title></pre><script>window.hit=1</script><img src=x onerror=window.hit=1>"
    "`<b id=hit>` ]]> {{7*7}} [a](javascript:x) | %0A,\x00\x1b[31m\u202e\ufffe\r\n::error::hit " + "W" * 300
)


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


def _filled(model, **given):
    """Found from the model, so that a new field is hostile too."""
    by_type = {str: HOSTILE, str | None: HOSTILE, list[str]: [HOSTILE], dict[str, int]: {HOSTILE: 1}}
    fields = model.model_fields.items()
    return model(**{name: by_type[one.annotation] for name, one in fields if one.annotation in by_type} | given)


def hostile():
    kinds = ("call", "reply", "request", "remote", "process", "note")
    timeline = [_filled(Moment, seconds=0, kind=kind, status=200, answered=True) for kind in kinds]
    rows = [
        _filled(Row, level="must", status="failed", timeline=timeline, excused="", blocked_by=[]),
        _filled(Row, level="must", status="failed", against="live", timeline=timeline),
        _filled(Row, level="should", status="not_run", reason="needs", against="loopback", blocked_by=[]),
    ]
    objections = [_filled(Objection, kind=kind, line=1) for kind in ("stale", "unknown")]
    gate = _filled(Gate, exit_code=1, objections=objections)
    subject = _filled(Provenance, libraries={HOSTILE: HOSTILE}, backends=[_filled(BackendUsed, origin="vendor")])
    more = {"subjects": [subject], "coverage": [_filled(FileCoverage, gaps=[_filled(Gap, line=1)])]}
    exploration = _filled(Exploration, seed=0, runs=1, inconclusive_runs=1)
    return _filled(Evidence, claims=rows, gate=gate, explorations=[exploration], **more)
