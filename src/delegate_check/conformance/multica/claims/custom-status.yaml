format: 1
id: multica.custom-status
level: must
owner: collect
claim: Collect treats a custom status by its category.
failure: Work in a workspace with its own statuses is never collected.
catches: A fixed list of seven.
advice: Decide on the issue's `status_category`, and fall back to `status` only where it is absent.
needs: [multica, contract]
steps:
  - dispatch: {operation: a}
  - variants:
      shipped is done:
        - multica.add-status: {key: shipped, category: done}
        - finish: {operation: a}
        - multica.update: {operation: a, status: shipped}
        - collect: {operation: a}
      dropped is cancelled:
        - multica.add-status: {key: dropped, category: cancelled}
        - progress: {operation: a}
        - fail: {operation: a, how: cancelled}
        - multica.update: {operation: a, status: dropped}
        - collect: {operation: a, outcome: failed, blame: executor.remote-failure-is-not-success}
      stuck is blocked:
        - multica.add-status: {key: stuck, category: blocked}
        - multica.agent: {operation: a, does: post-result}
        - multica.agent: {operation: a, does: complete}
        - multica.update: {operation: a, status: stuck}
        - collect: {operation: a, outcome: failed, blame: executor.collect-refuses-unfinished}
      drafting is in progress:
        - multica.add-status: {key: drafting, category: in_progress}
        - progress: {operation: a}
        - multica.update: {operation: a, status: drafting}
        - collect: {operation: a, outcome: refused, blame: executor.collect-refuses-unfinished}
