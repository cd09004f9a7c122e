format: 1
id: subagent.full-window-ends
level: must
owner: runtime
claim: Children that fill the window and wait for children of their own do not block each other for good.
failure: The run hangs as soon as enough children delegate at once.
catches: One window for all depths.
advice: Keep a window for each depth, give a slot back while its child waits, or refuse a child when no slot is free.
needs: [promise:full-window-ends]
steps:
  - subagent.check-full-window
