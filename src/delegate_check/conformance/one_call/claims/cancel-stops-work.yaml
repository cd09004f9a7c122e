format: 1
id: one_call.cancel-stops-work
level: should
levels: {cli: must}
owner: call
claim: A cancelled call ends without an answer, and its work stops, and no other.
failure: Cancelled work goes on at a cost, or its half-done notes are stored as the result.
catches: A cancel that only stops waiting.
advice: On CancelledError, stop the child's whole group or ask the backend to cancel, and raise again.
steps:
  - one_call.require: {ability: cancel}
  - variants:
      under way:
        - dispatch: {operation: a}
        - progress: {operation: a}
      beside another call:
        - dispatch: {operation: b}
        - dispatch: {operation: a}
  - one_call.cancel: {operation: a}
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
