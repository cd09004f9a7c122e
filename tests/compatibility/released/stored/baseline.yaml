# Known results, for `delegate-check run --baseline`. Replace each reason with why the result is tolerated.
# `--write-baseline` keeps the entries that are still true.
format: 1
excused:
  - claim: executor.retry-creates-no-duplicate
    status: failed
    reason: "Not reviewed. Operation a has 2 work items; expected 1."
  - claim: multica.retry-after-close
    status: failed
    reason: "Not reviewed. Operation a has 2 work items; expected 1."
  - claim: acme.retry-after-close
    status: failed
    reason: "Not reviewed. Operation a has 2 work items; expected 1."
passed:
  - executor.handle-survives-restart
  - acme.two-workers
