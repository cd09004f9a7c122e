format: 1
id: sync.error-is-stored
level: should
owner: cursor
claim: A sync that fails stores its error and frees its lease. One that goes well clears the error.
failure: A sync that runs in the background fails for days, and its cursor looks healthy.
catches: The error is only returned.
advice: Write the error, or its absence, in the transaction that releases the lease.
steps:
  - sync.import-history
  - sync.file
  - sync.expect-error-stored
