# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
mfbf4041f:
  in: "host/tables.py"
  was: "Column(\"review_state\", Text, nullable=False),"
  now: "Column(\"review_state\", Text, nullable=True),"
  harmless: The migrations make the tables, and no statement depends on this attribute.
mea8d6813:
  in: "host/tables.py"
  was: "Column(\"operation_id\", Text, primary_key=True),"
  now: "Column(\"operation_id\", Text, primary_key=False),"
  harmless: The migrations make the tables, and no statement depends on this attribute.
me7c7fcb1:
  in: "host/tables.py"
  was: "Column(\"project_id\", Text, nullable=False),"
  now: "Column(\"project_id\", Text, nullable=True),"
  harmless: The migrations make the tables, and no statement depends on this attribute.
mdc7e2f3d:
  in: "host/tables.py"
  was: "Column(\"user_id\", Text, primary_key=True),"
  now: "Column(\"user_id\", Text, primary_key=False),"
  harmless: The migrations make the tables, and no statement depends on this attribute.
m871a8e0f:
  in: "host/routes.py Routes.create"
  was: "if len(body) > MAX_REQUEST_BYTES:"
  now: "if len(body) >= MAX_REQUEST_BYTES:"
  harmless: It moves one of the reference's own limits by one.
mb668b840:
  in: "host/requests.py intent_of"
  was: "if len(rest) + len(request.task.encode()) > MAX_REQUEST_BYTES:"
  now: "if len(rest) + len(request.task.encode()) >= MAX_REQUEST_BYTES:"
  harmless: It moves one of the reference's own limits by one.
m8e3075ab:
  in: "host/delegations.py Delegations.failure"
  was: "self.scrubber.text(str(error) or type(error).__name__)[:1000],"
  now: "self.scrubber.text(str(error) or type(error).__name__)[: 999],"
  harmless: It moves one of the reference's own limits by one.
m2ff05af5:
  in: "host/routes.py"
  was: "\"delegation_lease_lost\": 409,"
  now: "\"delegation_lease_lost\": 408,"
  harmless: The contract gives a lost lease no HTTP status, and the code in the body stays.
m1c6262a0:
  in: "host/routes.py Routes._refusal"
  was: "return JSONResponse(body, status, {\"WWW-Authenticate\": \"Bearer\"} if status == 401 else None)"
  now: "return JSONResponse(body, status, {\"WWW-Authenticate\": \"Bearer\"} if status == 402 else None)"
  harmless: The contract asks for the 401, and for no header with it.
m010f3716:
  in: "host/delegations.py Delegations._claim_repeat"
  was: "return await self.records.claim_for_dispatch(intent[\"operation_id\"])"
  now: "pass"
  harmless: A repeat of a pending dispatch gets the record, and the worker sends it.
mca7fbe66:
  in: "host/requests.py intent_of"
  was: "allow_nan=False,"
  now: "allow_nan=True,"
  harmless: The contract does not say that a budget of NaN is refused.
mee5d619d:
  in: "host/delegations.py Delegations.refresh"
  was: "logger.warning(\"No status for %s (%s): %s\", record[\"operation_id\"], failure.error_code, failure)"
  now: "pass"
  harmless: Only a warning goes, and the next pass asks again.
m4c99df7f:
  in: "host/results.py ResultFiles.write"
  was: "with open(os.open(PARTIAL_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), \"wb\") as file:"
  now: "with open(os.open(PARTIAL_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 437, dir_fd=folder), \"wb\") as file:"
  harmless: Others lose the right to write the result file, and can still read it.
mb1ac3d5f:
  in: "host/records.py"
  was: ".where(or_(columns.retry_at.is_(None), columns.retry_at <= bindparam(\"now\")))"
  now: ".where(or_(columns.retry_at.is_(None), columns.retry_at < bindparam(\"now\")))"
  harmless: A retry that is due at this very instant waits for the next pass.
m4eeead43:
  in: "host/delegations.py Delegations.store_result.changes"
  was: "except OSError as error:"
  now: "except CosmicRayTestingException as error:"
  harmless: The caller's handler refuses the collect with another code, and frees the record.
m632a745f:
  in: "host/delegations.py Delegations._under_lease"
  was: "await asyncio.gather(task, return_exceptions=True)"
  now: "pass"
  harmless: The call is cancelled all the same, and writes nothing.
md7a924f7:
  in: "host/results.py ResultFiles.write"
  was: "self.workdir.mkdir(parents=True, exist_ok=True)"
  now: "self.workdir.mkdir(exist_ok=True)"
  harmless: The workdir is given to the host, so the folder above it exists.
m4690a40d:
  in: "host/database.py Database.read"
  was: "return await asyncio.to_thread(self._run, work, writing=False)"
  now: "return await asyncio.to_thread(self._run, work, writing=True)"
  harmless: Reads take the write lock, which is slower and gives the same rows.
m3cbf0806:
  in: "host/text.py Scrubber.value"
  was: "if value is None or isinstance(value, int | float):"
  now: "if not value is None or isinstance(value, int | float):"
  matters: What an executor returns is stored unscrubbed, so a token or a NUL in it reaches the database.
mef1c2901:
  in: "host/delegations.py Delegations._start_work"
  was: "await enqueue(handle_of(claimed | reached))"
  now: "pass"
  matters: An executor that has `enqueue` never starts its work. The subject has none.
mcd03028c:
  in: "host/delegations.py Delegations._fetch"
  was: "await self.records.write_as_owner(claimed, lambda: changes)"
  now: "pass"
  harmless: After a failed collect the record stays `collecting` until its lease ends, and the worker then frees it.
m3c46de53:
  in: "host/delegations.py Delegations._start_work"
  was: "if enqueue is not None:"
  now: "if not enqueue is not None:"
  harmless: The handle is stored one write earlier or later, and a repeated dispatch finds the same work.
m43c06ec8:
  in: "host/requests.py intent_of"
  was: "raise invalid(f\"The request is over {MAX_REQUEST_BYTES} bytes.\")"
  now: "pass"
  harmless: It lifts one of the reference's own limits.
m9d84d33b:
  in: "host/results.py ResultFiles.write"
  was: "stack.callback(os.close, folder)"
  now: "pass"
  matters: Each result leaks a file descriptor, which no claim counts.
m5991705c:
  in: "host/directory.py"
  was: "_RUNS = select(runs).where(runs.c.project_id == bindparam(\"project\")).order_by(runs.c.run_id)"
  now: "_RUNS = select(runs).where(runs.c.project_id != bindparam(\"project\")).order_by(runs.c.run_id)"
  matters: A project's runs are those of the others. `host.no-new-runs` is then not run, and the gate holds.
mb6b09fd3:
  in: "host/database.py"
  was: "LOCK_WAIT_SECONDS = 30"
  now: "LOCK_WAIT_SECONDS = 29"
  harmless: It moves one of the reference's own limits by one.
m32b0a1c9:
  in: "host/delegations.py"
  was: "MAX_LIST_SIZE = 1000"
  now: "MAX_LIST_SIZE = 1001"
  harmless: It moves one of the reference's own limits by one.
m5a713e15:
  in: "host/results.py ResultFiles.write"
  was: "self.workdir.mkdir(parents=True, exist_ok=True)"
  now: "pass"
  matters: If the workdir does not exist yet, every collect of a text fails and no result is stored.
m73d04af6:
  in: "host/tools.py AgentTools.call"
  was: "raise DelegationError(f\"There is no tool {name[:100]!r}.\", \"tool_unknown\")"
  now: "raise DelegationError(f\"There is no tool {name[: 101]!r}.\", \"tool_unknown\")"
  harmless: An error quotes one more character of the caller's own text.
m1baba412:
  in: "host/delegations.py Delegations.list"
  was: "raise invalid(f\"limit must be from 1 to {MAX_LIST_SIZE}.\")"
  now: "pass"
  matters: A list takes any limit, and a negative one reads every record on SQLite and is an unstructured error on PostgreSQL.
maec1c6f0:
  in: "host/delegations.py"
  was: "MAX_LIST_SIZE = 1000"
  now: "MAX_LIST_SIZE = 999"
  harmless: It moves one of the reference's own limits by one.
m8928cfdb:
  in: "host/routes.py"
  was: "\"sync_lease_lost\": 409,"
  now: "\"sync_lease_lost\": 408,"
  harmless: The contract gives a lost lease no HTTP status, and the code in the body stays.
m53f8eec3:
  in: "host/requests.py request_of"
  was: "initiator_run_id=record[\"initiator_run_id\"],"
  now: ""
  matters: The executor never learns which run asked, because the request loses its `initiator_run_id`.
m0570b260:
  in: "host/tables.py"
  was: "Column(\"external_id\", Text, primary_key=True),"
  now: "Column(\"external_id\", Text, primary_key=False),"
  harmless: The migrations make the tables, and no statement depends on this attribute.
mf3dec29a:
  in: "host/database.py Database._run"
  was: "def _run(self, work: Callable[[Connection], T], *, writing: bool) -> T:"
  now: "def _run(self, work: Callable[[Connection], T], /, writing: bool) -> T:"
  harmless: Every call still fits the signature.
m4e323c57:
  in: "host/tables.py"
  was: "Column(\"token_sha256\", Text, primary_key=True),"
  now: "Column(\"token_sha256\", Text, primary_key=False),"
  harmless: The migrations make the tables, and no statement depends on this attribute.
m17a421cc:
  in: "host/routes.py Routes.list"
  was: "return {\"delegations\": await self.delegations.list(project_id, after=page.after, limit=page.limit)}"
  now: "return {\"delegations\": await self.delegations.list(project_id, limit=page.limit)}"
  matters: The HTTP list ignores `after`, so a client that pages gets the first page for ever.
m884fb824:
  in: "host/delegations.py Delegations.failure"
  was: "self.scrubber.text(str(error) or type(error).__name__)[:1000],"
  now: "self.scrubber.text(str(error) and type(error).__name__)[:1000],"
  matters: An executor's error is reduced to the name of its class, so the reason for a failure is lost.
