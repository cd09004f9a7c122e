# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
m04b920df:
  in: "sandbox/claude.py ClaudeExecutor.thread_id"
  was: "return next((event.get(\"session_id\") for event in events if event.get(\"subtype\") == \"init\"), None)"
  now: "return next((event.get(\"session_id\") for event in events if event.get(\"subtype\") != \"init\"), None)"
  harmless: Every event of a run has the same session id.
m8f0a1612:
  in: "sandbox/claude.py ClaudeExecutor.closed"
  was: "return len(ended) >= max(rounds, 1) and (ended[-1].get(\"subtype\"), ended[-1].get(\"is_error\")) == ("
  now: "return len(ended) >= max(rounds, 1) and (ended[-1].get(\"subtype\"), ended[- 0].get(\"is_error\")) == ("
  harmless: A run whose last result is an error also exits 1, so it still fails.
me4c052b7:
  in: "sandbox/claude.py ClaudeExecutor.closed"
  was: "return len(ended) >= max(rounds, 1) and (ended[-1].get(\"subtype\"), ended[-1].get(\"is_error\")) == ("
  now: "return len(ended) >= max(rounds, 0) and (ended[-1].get(\"subtype\"), ended[-1].get(\"is_error\")) == ("
  harmless: It differs only for a run that exits 0 without even its init event, which the real program does not do.
mce27ffe5:
  in: "sandbox/claude.py ClaudeExecutor.answer"
  was: "continue  # A sub-agent's."
  now: "break  # A sub-agent's."
  matters: The answer is lost once a sub-agent has spoken. The fake has no sub-agents.
m0a2552c2:
  in: "sandbox/claude.py ClaudeExecutor.usage"
  was: "cached = tokens.get(\"cache_read_input_tokens\", 0)"
  now: "cached = tokens.get(\"cache_read_input_tokens\", -1)"
  harmless: The CLI always prints this field, so the default is never used.
mcf074356:
  in: "sandbox/claude.py ClaudeExecutor.usage"
  was: "cached = tokens.get(\"cache_read_input_tokens\", 0)"
  now: "cached = tokens.get(\"cache_read_input_tokens\", 1)"
  harmless: The CLI always prints this field, so the default is never used.
m9ad1e5a7:
  in: "sandbox/claude.py ClaudeExecutor.usage"
  was: "input_tokens=tokens.get(\"input_tokens\", 0) + cached + tokens.get(\"cache_creation_input_tokens\", 0),"
  now: "input_tokens=tokens.get(\"input_tokens\", 0) + cached - tokens.get(\"cache_creation_input_tokens\", 0),"
  matters: Tokens written to the cache are subtracted. The fake never reports any.
m9f98500c:
  in: "sandbox/claude.py ClaudeExecutor.usage"
  was: "input_tokens=tokens.get(\"input_tokens\", 0) + cached + tokens.get(\"cache_creation_input_tokens\", 0),"
  now: "input_tokens=tokens.get(\"input_tokens\", 0) + cached + tokens.get(\"cache_creation_input_tokens\", -1),"
  harmless: The CLI always prints this field, so the default is never used.
maf0a4526:
  in: "sandbox/claude.py ClaudeExecutor.usage"
  was: "output_tokens=tokens.get(\"output_tokens\", 0),"
  now: "output_tokens=tokens.get(\"output_tokens\", -1),"
  harmless: The CLI always prints this field, so the default is never used.
mafbaf032:
  in: "sandbox/claude.py ClaudeExecutor.usage"
  was: "output_tokens=tokens.get(\"output_tokens\", 0),"
  now: "output_tokens=tokens.get(\"output_tokens\", 1),"
  harmless: The CLI always prints this field, so the default is never used.
m5decafcf:
  in: "sandbox/client.py"
  was: "COMMAND_SECONDS = 30"
  now: "COMMAND_SECONDS = 29"
  harmless: A limit that we chose moves a little, and no promise names it.
mf5ee8a6f:
  in: "sandbox/client.py"
  was: "COMMAND_SECONDS = 30"
  now: "COMMAND_SECONDS = 31"
  harmless: A limit that we chose moves a little, and no promise names it.
m6c1f2c17:
  in: "sandbox/client.py"
  was: "REQUEST_SECONDS = 60"
  now: "REQUEST_SECONDS = 59"
  harmless: A limit that we chose moves a little, and no promise names it.
me5df6dd8:
  in: "sandbox/client.py"
  was: "REQUEST_SECONDS = 60"
  now: "REQUEST_SECONDS = 61"
  harmless: A request may take 61 s, which is still inside the deadline.
m00fdbfb8:
  in: "sandbox/client.py SandboxClient"
  was: "has_session = False"
  now: "has_session = True"
  harmless: The first command meets a 404, after which the session is created.
m2c0f3872:
  in: "sandbox/client.py SandboxClient.in_session"
  was: "self.has_session = True"
  now: "pass"
  harmless: The session is created before each command, and creating it again changes nothing.
mef925c92:
  in: "sandbox/client.py SandboxClient.request"
  was: "async with httpx.AsyncClient(timeout=None) as http:"
  now: "async with httpx.AsyncClient() as http:"
  harmless: httpx then gives up after 5 s of silence, which is a structured failure, and every command is short.
m7f8f20e0:
  in: "sandbox/executor.py"
  was: "SUMMARY_CHARACTERS = 2000"
  now: "SUMMARY_CHARACTERS = 2001"
  harmless: A limit that we chose moves a little, and no promise names it.
m9731bf46:
  in: "sandbox/executor.py"
  was: "KILL_AFTER_SECONDS = 10"
  now: "KILL_AFTER_SECONDS = 9"
  harmless: A grace period of 9 s is as good as one of 10.
m56506958:
  in: "sandbox/executor.py"
  was: "LOST_AFTER_SECONDS = 300"
  now: "LOST_AFTER_SECONDS = 301"
  harmless: A limit that we chose moves a little, and no promise names it.
m8fff0c7a:
  in: "sandbox/executor.py"
  was: "TIMED_OUT = 124"
  now: "TIMED_OUT = 125"
  harmless: A failed turn gets the other of two error codes, and the contract promises no particular one.
m3110ef40:
  in: "sandbox/executor.py SandboxExecutor.__init__"
  was: "*,"
  now: "/,"
  harmless: Every call by keyword still works.
m0150524d:
  in: "sandbox/executor.py SandboxExecutor.__init__"
  was: "turn_seconds: int = 6 * 3600,"
  now: "turn_seconds: int = 6 * 3601,"
  harmless: A limit that we chose moves a little, and no promise names it.
m5285a31b:
  in: "sandbox/executor.py SandboxExecutor.__init__"
  was: "turn_seconds: int = 6 * 3600,"
  now: "turn_seconds: int = 7 * 3600,"
  harmless: A limit that we chose moves a little, and no promise names it.
m8391e690:
  in: "sandbox/executor.py SandboxExecutor.follow_up"
  was: "last = session.turns[-1]"
  now: "last = session.turns[- 0]"
  matters: A third turn can start while the second still runs.
m956e5912:
  in: "sandbox/executor.py SandboxExecutor.follow_up"
  was: "await self.start(session, last)"
  now: "pass"
  matters: After a follow-up failed to start, one with another text is refused for ever.
md8438ae7:
  in: "sandbox/executor.py SandboxExecutor.follow_up"
  was: "turn = Turn(digest(session.id, str(len(session.turns) + 1)), task)"
  now: "turn = Turn(digest(session.id, str(len(session.turns) + 2)), task)"
  harmless: A turn's id is a digest of another number, and still unique in its session.
mcb62b5df:
  in: "sandbox/executor.py SandboxExecutor.read_outcome"
  was: "return Outcome(\"failed\", error_code=\"coding_turn_lost\")"
  now: "pass"
  matters: A turn whose sandbox was replaced reads as running until its time limit, six hours later.
m7dab8faa:
  in: "sandbox/executor.py SandboxExecutor.read_outcome"
  was: "overdue = turn.started_at and time.time() > turn.started_at + self.turn_seconds + LOST_AFTER_SECONDS"
  now: "overdue = turn.started_at and time.time() >= turn.started_at + self.turn_seconds + LOST_AFTER_SECONDS"
  harmless: A limit that we chose moves a little, and no promise names it.
md34e4fe3:
  in: "sandbox/executor.py SandboxExecutor.read_outcome"
  was: "overdue = turn.started_at and time.time() > turn.started_at + self.turn_seconds + LOST_AFTER_SECONDS"
  now: "overdue = turn.started_at and time.time() > turn.started_at + self.turn_seconds - LOST_AFTER_SECONDS"
  harmless: A limit that we chose moves a little, and no promise names it.
m476d77f9:
  in: "sandbox/executor.py SandboxExecutor.events"
  was: "continue  # A log line, or half a line from a killed CLI. `closed` notices what is missing."
  now: "pass  # A log line, or half a line from a killed CLI. `closed` notices what is missing."
  harmless: It is the last statement of the loop.
m8cf6190e:
  in: "sandbox/executor.py SandboxExecutor.error_code"
  was: "return \"coding_turn_timed_out\" if exit_code == TIMED_OUT else \"coding_turn_failed\""
  now: "pass"
  harmless: In every recording a run that exits with an error also lacks its closing event, so it still fails.
mb69da24c:
  in: "sandbox/executor.py SandboxExecutor.error_code"
  was: "return \"coding_turn_timed_out\" if exit_code == TIMED_OUT else \"coding_turn_failed\""
  now: "return \"coding_turn_timed_out\" if exit_code != TIMED_OUT else \"coding_turn_failed\""
  harmless: A failed turn gets the other of two error codes, and the contract promises no particular one.
mbba89255:
  in: "sandbox/executor.py SandboxExecutor.error_code"
  was: "return \"coding_turn_timed_out\" if exit_code == TIMED_OUT else \"coding_turn_failed\""
  now: "return \"coding_turn_timed_out\" if not exit_code == TIMED_OUT else \"coding_turn_failed\""
  harmless: A failed turn gets the other of two error codes, and the contract promises no particular one.
md0d10f2b:
  in: "sandbox/executor.py SandboxExecutor.error_code"
  was: "return \"coding_thread_lost\""
  now: "pass"
  matters: A follow-up that silently lands in a new thread is a success. Only the reference's own test sees it.
ma87f30be:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "cache, reasoning = tokens.get(\"cache\", {}), tokens.get(\"reasoning\", 0)"
  now: "cache, reasoning = tokens.get(\"cache\", {}), tokens.get(\"reasoning\", 1)"
  harmless: The CLI always prints this field, so the default is never used.
me89181ea:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "cache, reasoning = tokens.get(\"cache\", {}), tokens.get(\"reasoning\", 0)"
  now: "cache, reasoning = tokens.get(\"cache\", {}), tokens.get(\"reasoning\", -1)"
  harmless: The CLI always prints this field, so the default is never used.
m3e87be3e:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "input_tokens=tokens.get(\"input\", 0) + cache.get(\"read\", 0) + cache.get(\"write\", 0),"
  now: "input_tokens=tokens.get(\"input\", 0) + cache.get(\"read\", 1) + cache.get(\"write\", 0),"
  harmless: The CLI always prints this field, so the default is never used.
mf6313c0b:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "input_tokens=tokens.get(\"input\", 0) + cache.get(\"read\", 0) + cache.get(\"write\", 0),"
  now: "input_tokens=tokens.get(\"input\", 0) + cache.get(\"read\", 0) + cache.get(\"write\", -1),"
  harmless: The CLI always prints this field, so the default is never used.
mffaab287:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "input_tokens=tokens.get(\"input\", 0) + cache.get(\"read\", 0) + cache.get(\"write\", 0),"
  now: "input_tokens=tokens.get(\"input\", 0) + cache.get(\"read\", -1) + cache.get(\"write\", 0),"
  harmless: The CLI always prints this field, so the default is never used.
m2fc70c7b:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "cached_input_tokens=cache.get(\"read\", 0),"
  now: "cached_input_tokens=cache.get(\"read\", -1),"
  harmless: The CLI always prints this field, so the default is never used.
meaefaa67:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "cached_input_tokens=cache.get(\"read\", 0),"
  now: "cached_input_tokens=cache.get(\"read\", 1),"
  harmless: The CLI always prints this field, so the default is never used.
m7f904884:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "output_tokens=tokens.get(\"output\", 0) + reasoning,"
  now: "output_tokens=tokens.get(\"output\", -1) + reasoning,"
  harmless: The CLI always prints this field, so the default is never used.
me1595621:
  in: "sandbox/opencode.py OpencodeExecutor.usage"
  was: "reasoning_output_tokens=reasoning,"
  now: ""
  harmless: Only a breakdown is lost. The reasoning tokens are still in the output tokens.
m69c58cec:
  in: "sandbox/turns.py SessionStore.save"
  was: "self.directory.mkdir(parents=True, exist_ok=True)"
  now: "self.directory.mkdir(parents=False, exist_ok=True)"
  matters: Dispatch fails if state_dir does not exist yet.
m3a82cb39:
  in: "sandbox/turns.py SessionStore.forget"
  was: "self._path(session_id).unlink(missing_ok=True)"
  now: "self._path(session_id).unlink()"
  matters: Forgetting a session twice raises.
m0b696618:
  in: "sandbox/turns.py digest"
  was: "return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:24]"
  now: "return hashlib.sha256(json.dumps(names).encode()).hexdigest()[: 25]"
  harmless: An id of 25 hex digits serves as well.
m37e12cce:
  in: "sandbox/turns.py digest"
  was: "return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:24]"
  now: "return hashlib.sha256(json.dumps(names).encode()).hexdigest()[: 23]"
  harmless: An id of 23 hex digits is as unique in practice.
m8e0fc1ac:
  in: "sandbox/executor.py SandboxExecutor.__init__"
  was: "turn_seconds: int = 6 * 3600,"
  now: "turn_seconds: int = 6 * 3599,"
  harmless: A limit that we chose moves a little, and no promise names it.
mf9d81e51:
  in: "sandbox/turns.py SessionStore.save"
  was: "self.directory.mkdir(parents=True, exist_ok=True)"
  now: "self.directory.mkdir(exist_ok=True)"
  matters: Dispatch fails if state_dir does not exist yet.
m31699285:
  in: "sandbox/turns.py SessionStore.forget"
  was: "self._path(session_id).unlink(missing_ok=True)"
  now: "pass"
  matters: "`forget` drops nothing, so a session's prompts and answers stay on disk and can still be collected."
m69a39a82:
  in: "sandbox/executor.py"
  was: "TIMED_OUT = 124"
  now: "TIMED_OUT = 123"
  harmless: A failed turn gets the other of two error codes, and the contract promises no particular one.
