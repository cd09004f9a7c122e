# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
m953ea2cd:
  in: "host/sync.py InboundSync.report_unknown"
  was: "problem = \"has no usable id, and is not imported\" if row.id is None else \"has no readable updated_at\""
  now: "problem = \"has no usable id, and is not imported\" if not row.id is None else \"has no readable updated_at\""
  harmless: The warning is still logged, with the other wording.
mefc12616:
  in: "host/sync.py InboundSync.run"
  was: "counts = Counter(imported=0, not_understood=0, pages=0)"
  now: "counts = Counter(not_understood=0, pages=0)"
  harmless: A Counter reads a missing count as 0, and the first page adds it.
m4f995ab4:
  in: "host/sync.py"
  was: "MAX_ID_LENGTH = 200"
  now: "MAX_ID_LENGTH = 201"
  harmless: It moves one of the reference's own limits by one.
m1f06335d:
  in: "host/sync.py InboundSync.report_unknown"
  was: "name = self.scrubber.text(repr(row.fields.get(\"identifier\") or row.id))[:100]"
  now: "name = self.scrubber.text(repr(row.fields.get(\"identifier\") or row.id))[: 101]"
  harmless: It moves one of the reference's own limits by one.
ma065acac:
  in: "host/sync.py InboundSync.walk"
  was: "counts[\"pages\"] += 1"
  now: "counts[\"pages\"] += 0"
  harmless: The count of pages is only for the caller's information.
m539c6d12:
  in: "host/sync_paging.py Position.after"
  was: "return Position(newest, before, max(0, read - 1), tuple(row.version for row in rows))"
  now: "return Position(newest, before, max(0, read - 2), tuple(row.version for row in rows))"
  harmless: Pages overlap by two rows in place of one.
m415cea50:
  in: "host/board.py MulticaBoard.close"
  was: "if self._client is not None:"
  now: "if self._client is None:"
  harmless: It concerns closing the client as the process ends.
mfdccf04b:
  in: "host/sync.py InboundSync.external_id"
  was: "return self.scrubber.text(value) if isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH else None"
  now: "return self.scrubber.text(value) if isinstance(value, str) and 0 <= len(value) <= MAX_ID_LENGTH else None"
  harmless: Multica gives no issue an empty id, and a row with one is not imported either way.
mad35d299:
  in: "host/sync_paging.py Position.after"
  was: "marks = [Cursor(row.updated_at, row.id or \"\") for row in rows if row.updated_at]"
  now: "marks = [Cursor(row.updated_at, row.id and \"\") for row in rows if row.updated_at]"
  harmless: The cursor's id is never compared, since its whole second is read again.
m07ea0414:
  in: "host/board.py MulticaBoard.__init__"
  was: "raise ValueError(\"A Multica board needs its base URL, a token and a workspace id.\")"
  now: "pass"
  harmless: With an empty setting every sync fails and says so, and the cursor stays.
m5a9cbe92:
  in: "host/board.py MulticaBoard.__init__"
  was: "if not (base_url and token and workspace_id):"
  now: "if not (base_url or token and workspace_id):"
  harmless: With an empty setting every sync fails and says so, and the cursor stays.
m64a7a8f1:
  in: "host/board.py MulticaBoard.parameters"
  was: "parameters.update(date_field=\"updated_at\", date_start=\"1970-01-01T00:00:00Z\", date_end=before.isoformat())"
  now: "pass"
  harmless: The walk goes on by overlapping offsets, which is slower and misses nothing.
m3971e661:
  in: "host/sync_store.py SyncStore.review"
  was: "if not await self.database.write(lambda connection: connection.execute(statement).rowcount):"
  now: "if  await self.database.write(lambda connection: connection.execute(statement).rowcount):"
  harmless: The review is stored. Only its reply is wrong, which is no promise of the sync.
mf9247555:
  in: "host/sync.py InboundSync.run_all"
  was: "except DelegationError as error:"
  now: "except CosmicRayTestingException as error:"
  harmless: A database error ends this pass of the worker, and the next pass syncs the remaining projects.
m96bc3ea2:
  in: "host/board.py MulticaBoard.page"
  was: "except (ValueError, LookupError, TypeError):"
  now: "except (ValueError, CosmicRayTestingException, TypeError):"
  matters: A 200 without `issues` raises an unstructured error, so the sync neither stores an error nor frees its lease.
m3db338cc:
  in: "host/sync_paging.py Row.version"
  was: "return f\"{self.id}:{self.fields.get('revision')}\""
  now: "pass"
  matters: Any two pages seem to join, so deletions while paging within one second lose other issues.
m1b9cbca7:
  in: "host/sync_store.py SyncStore.review"
  was: "raise DelegationError(f\"A review state is one of {', '.join(REVIEW_STATES)}.\", \"review_state_invalid\")"
  now: "pass"
  matters: Any text is stored as a topic's review state.
m65e0edf9:
  in: "host/sync.py InboundSync"
  was: "overlap = timedelta(seconds=30)"
  now: "overlap = timedelta(seconds= 29)"
  matters: The manual says that the reference reads 30 s behind the cursor, and a write that lands in the last of them is lost.
m9ba3e028:
  in: "host/sync_store.py SyncStore.save.work"
  was: "return self.add_topics(connection, found) if found else 0"
  now: "return self.add_topics(connection, found) if found else -1"
  matters: A sync reports a false count of imports, such as -1 when its only page has nothing to import.
mdd5a23ff:
  in: "host/sync_paging.py Position.step_back"
  was: "return replace(self, offset=0 if self.stepped_back else max(0, self.offset - limit + 1), stepped_back=True)"
  now: "return replace(self, offset=0 if self.stepped_back else max(0, self.offset - limit + 1), )"
  harmless: The walk steps back a page at a time until it joins or reaches the top of the second, and misses nothing.
m9df919e9:
  in: "host/sync.py InboundSync.run_all"
  was: "for row in await self.store.all_cursors():"
  now: "for row in []:"
  matters: The periodic worker never syncs, so new issues wait for a sync by hand.
mf4574869:
  in: "host/sync.py InboundSync.run_all"
  was: "if not is_held(row):"
  now: "if  is_held(row):"
  matters: The periodic worker tries only projects whose lease is held, so it never syncs.
m5174a04c:
  in: "host/sync.py InboundSync.run_all"
  was: "if self.configured_board is None:"
  now: "if not self.configured_board is None:"
  matters: The periodic worker never syncs on a host that has a board.
m6ad3bbee:
  in: "host/sync_paging.py Position.after"
  was: "if marks:"
  now: "if not marks:"
  matters: An empty page, as on an empty board, raises an IndexError and leaves the lease held.
mc717de6c:
  in: "host/sync_paging.py parse_time"
  was: "if not 1970 <= moment.year <= 9998:"
  now: "if not 1969 <= moment.year <= 9998:"
  harmless: Multica stamps no issue in 1969, and a cursor in that year reads the whole board.
