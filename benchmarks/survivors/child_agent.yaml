# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
mdc34b6a7:
  in: "child_agent.py ChildAgentExecutor._run"
  was: "time.time() + min(2 ** run[\"attempts\"], MAX_BACKOFF_SECONDS),"
  now: "time.time() + min( 1 ** run[\"attempts\"], MAX_BACKOFF_SECONDS),"
  harmless: Another value of a tuning constant, which no promise fixes.
m8fd942ad:
  in: "child_agent.py ChildAgentExecutor.work"
  was: "except asyncio.CancelledError:"
  now: "except CosmicRayTestingException:"
  harmless: A run that a stopping process does not hand back is taken over when its lease ends.
mdbca6770:
  in: "child_agent.py"
  was: "LEASE_SECONDS = 9.0"
  now: "LEASE_SECONDS = 8.0"
  harmless: Another value of a tuning constant, which no promise fixes.
m28ae15b1:
  in: "child_agent.py ChildAgentExecutor.answer"
  was: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=True, depth=1))"
  now: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=True, depth= 0))"
  harmless: The child has no children to delegate to, so its depth is never read.
m9afe7488:
  in: "child_agent.py"
  was: "MAX_BACKOFF_SECONDS = 60.0"
  now: "MAX_BACKOFF_SECONDS = 61.0"
  harmless: Another value of a tuning constant, which no promise fixes.
me61ed712:
  in: "child_agent.py"
  was: "MAX_ATTEMPTS = 200"
  now: "MAX_ATTEMPTS = 201"
  harmless: Another value of a tuning constant, which no promise fixes.
m3f59d192:
  in: "child_agent.py"
  was: "MAX_ATTEMPTS = 200"
  now: "MAX_ATTEMPTS = 199"
  harmless: Another value of a tuning constant, which no promise fixes.
m39ca0664:
  in: "child_agent.py"
  was: "MAX_BACKOFF_SECONDS = 60.0"
  now: "MAX_BACKOFF_SECONDS = 59.0"
  harmless: Another value of a tuning constant, which no promise fixes.
mb41e2557:
  in: "child_agent.py"
  was: "LEASE_SECONDS = 9.0"
  now: "LEASE_SECONDS = 10.0"
  harmless: Another value of a tuning constant, which no promise fixes.
mbf0700b3:
  in: "child_agent.py ChildAgentExecutor.work"
  was: "self._execute(\"UPDATE runs SET status = 'queued', owner = NULL, free_at = 0 WHERE owner = ?\", self._owner)"
  now: "pass"
  harmless: A run that a stopping process does not hand back is taken over when its lease ends.
m30aa1425:
  in: "child_agent.py ChildAgentExecutor._run"
  was: "may_pass = code in TRANSIENT_CODES and run[\"attempts\"] < MAX_ATTEMPTS"
  now: "may_pass = code in TRANSIENT_CODES and run[\"attempts\"] >= MAX_ATTEMPTS"
  harmless: An outage of the model becomes a truthful failure sooner, and a new dispatch tries again.
m023b832f:
  in: "child_agent.py ChildAgentExecutor._run"
  was: "time.time() + min(2 ** run[\"attempts\"], MAX_BACKOFF_SECONDS),"
  now: "time.time() + min( 3 ** run[\"attempts\"], MAX_BACKOFF_SECONDS),"
  harmless: Another value of a tuning constant, which no promise fixes.
m54d5331f:
  in: "child_agent.py ChildAgentExecutor.answer"
  was: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=True, depth=1))"
  now: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=True, depth= 2))"
  harmless: The child has no children to delegate to, so its depth is never read.
m1ce6e34f:
  in: "child_agent.py"
  was: "MAX_RUNNING = 32"
  now: "MAX_RUNNING = 31"
  harmless: Another value of a tuning constant, which no promise fixes.
mf0863d7e:
  in: "child_agent.py ChildAgentExecutor.answer"
  was: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=True, depth=1))"
  now: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=False, depth=1))"
  matters: A child that is given tools may write, and writes again after a crash. The subject gives it none.
m61e46be3:
  in: "child_agent.py ChildAgentExecutor.__init__"
  was: "self.runtime = ReadOnlyRuntime(client, load_tools=load_tools)"
  now: "self.runtime = ReadOnlyRuntime(client, )"
  matters: The child loses the tools that it was given. The subject gives it none.
m04f4b629:
  in: "child_agent.py ChildAgentExecutor.work"
  was: "raise"
  now: "pass"
  harmless: The worker still stops, by returning.
me608c543:
  in: "child_agent.py ChildAgentExecutor.work"
  was: "async with asyncio.timeout(LEASE_SECONDS / 3):"
  now: "async with asyncio.timeout(LEASE_SECONDS / 4):"
  harmless: Another value of a tuning constant, which no promise fixes.
mee02bed9:
  in: "child_agent.py ChildAgentExecutor.capabilities"
  was: "return {\"multi_turn\": False, \"remote_artifacts\": False}"
  now: "return {\"multi_turn\": True, \"remote_artifacts\": False}"
  matters: It claims a capability that it lacks. Without a `follow_up` hook no claim can try it.
m0420b58f:
  in: "child_agent.py ChildAgentExecutor.answer"
  was: "return {\"summary\": text[:200], \"text\": text, \"usage\": {\"total_tokens\": child.tokens}}"
  now: "return {\"summary\": text[: 201], \"text\": text, \"usage\": {\"total_tokens\": child.tokens}}"
  harmless: A summary of another length. The text is whole.
ma174a6ba:
  in: "child_agent.py ChildAgentExecutor._run"
  was: "self._news.set()"
  now: "pass"
  harmless: The next run starts at the next poll, three seconds later at most.
md6b262d9:
  in: "child_agent.py ChildAgentExecutor.answer"
  was: "return {\"summary\": text[:200], \"text\": text, \"usage\": {\"total_tokens\": child.tokens}}"
  now: "return {\"summary\": text[: 199], \"text\": text, \"usage\": {\"total_tokens\": child.tokens}}"
  harmless: A summary of another length. The text is whole.
m662ad969:
  in: "child_agent.py ChildAgentExecutor.forget"
  was: "self._execute(\"DELETE FROM runs WHERE operation_id = ?\", handle.operation_id)"
  now: "pass"
  matters: "`forget` drops nothing, so the task and its result stay, and queued work still runs."
mb1760c11:
  in: "child_agent.py ChildAgentExecutor.collect"
  was: "return DelegationResult(**json.loads(run[\"result\"]), remote_status=run[\"status\"])"
  now: "return DelegationResult(**json.loads(run[\"result\"]), )"
  harmless: A result's remote_status is optional.
m67e37d2c:
  in: "child_agent.py ChildAgentExecutor._run"
  was: "may_pass = code in TRANSIENT_CODES and run[\"attempts\"] < MAX_ATTEMPTS"
  now: "may_pass = code in TRANSIENT_CODES and run[\"attempts\"] <= MAX_ATTEMPTS"
  harmless: It allows 201 attempts in place of 200, and no promise fixes the number.
m318beba1:
  in: "child_agent.py ChildAgentExecutor.answer"
  was: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=True, depth=1))"
  now: "child = self.runtime.build(Context(self._model, \"child\", instructions, tools, read_only=True, ))"
  harmless: The child has no children to delegate to, so its depth is never read.
m1338f799:
  in: "child_agent.py ChildAgentExecutor.capabilities"
  was: "return {\"multi_turn\": False, \"remote_artifacts\": False}"
  now: "return {\"multi_turn\": False, \"remote_artifacts\": True}"
  harmless: The capability says that artifacts are URLs only, which holds for an executor that returns none.
