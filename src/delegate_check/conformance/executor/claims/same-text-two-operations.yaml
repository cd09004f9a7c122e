format: 1
id: executor.same-text-two-operations
level: must
owner: dispatch
claim: Two operations with the same task, or with ids that look alike, get two work items.
failure: The second operation fails for ever, or is handed the first one's result.
catches: A 409 adopted unchecked, or raised.
advice: Tell operations apart by their whole id, as it is, never by their text.
needs: [contract]
steps:
  - variants:
      plain:
        - dispatch: {operation: a, task: Run the nightly dependency audit.}
        - dispatch: {operation: b, task: Run the nightly dependency audit.}
        - expect: {work_items: 2}
      ids that differ in case:
        - dispatch: {operation: a, id: job-Kx7Q}
        - dispatch: {operation: b, id: job-kX7q}
        - expect: {work_items: 2}
      long ids that differ at the end:
        - dispatch: {operation: a, id: "run:0199c2e7-5b3d-7c8e-a6f0-1d2b3c4d5e6f:plan:weekly-review:step-1"}
        - dispatch: {operation: b, id: "run:0199c2e7-5b3d-7c8e-a6f0-1d2b3c4d5e6f:plan:weekly-review:step-2"}
        - expect: {work_items: 2}
      ids that differ in punctuation:
        - dispatch: {operation: a, id: "team:job/7"}
        - dispatch: {operation: b, id: team_job_7}
        - expect: {work_items: 2}
