# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
m2f3c6fc3:
  in: "subagents/agent.py Agent.perform"
  was: "inspect.signature(tool.function).bind(**arguments)"
  now: "pass"
  matters: A call with wrong arguments is no longer refused before approval is asked and the tool is called.
m7c7f61a1:
  in: "subagents/chat.py"
  was: "502: \"network\","
  now: "502: \"network\", 504: \"network\","
  harmless: The same key comes again later in the table, so the table is unchanged.
m95be7e30:
  in: "subagents/chat.py ChatClient._attempt"
  was: "detail = response.text.replace(self._token, \"[token]\")[:300]"
  now: "detail = response.text.replace(self._token, \"[token]\")[: 299]"
  harmless: An error quotes one character less.
m76d540bf:
  in: "subagents/chat.py ChatClient._attempt"
  was: "raise DelegationError(\"The model did not answer in time.\", \"timeout\") from None"
  now: "pass"
  matters: The client's own timeout is reported with the general code, and is not retried.
m5563f196:
  in: "subagents/agent.py Agent.run"
  was: "self.tokens += reply.tokens"
  now: "pass"
  matters: A child-agent executor reports that it used no tokens.
mf7391395:
  in: "subagents/tools.py FileTools.write_file"
  was: "target.parent.mkdir(parents=True, exist_ok=True)"
  now: "pass"
  matters: A permitted write fails if its folder is missing, and no tool makes a folder.
m67cadf6c:
  in: "subagents/chat.py"
  was: "499: \"interrupted\","
  now: "499: \"interrupted\", 503: \"network\","
  harmless: The same key comes again later in the table, so the table is unchanged.
mbcadb14b:
  in: "subagents/agent.py Agent.run"
  was: "for call, result in zip(reply.calls, results, strict=True):"
  now: "for call, result in zip(reply.calls, results, strict=False):"
  harmless: Both lists always have the same length.
m12b82e7c:
  in: "subagents/context.py Limits"
  was: "step_ceiling: int = 12"
  now: "step_ceiling: int = 11"
  harmless: Only a default. Each subject declares its own limit, and the runtime keeps to the one that it is given.
m4106902c:
  in: "subagents/chat.py ChatClient.reply"
  was: "raise"
  now: "pass"
  harmless: A refused request is sent twice more, and then gives the same failure.
ma7bc381b:
  in: "subagents/context.py Limits"
  was: "handoff_characters: int = 300"
  now: "handoff_characters: int = 299"
  harmless: Only a default. Each subject declares its own limit, and the runtime keeps to the one that it is given.
m82d1ecd1:
  in: "subagents/chat.py ChatClient._attempt"
  was: "code = CODE_OF_STATUS.get(status, \"model_unavailable\" if status >= 500 else \"model_refused\")"
  now: "code = CODE_OF_STATUS.get(status, \"model_unavailable\" if status >= 501 else \"model_refused\")"
  matters: A 500 is taken for a refusal, so it is not retried.
m1bb0dd5e:
  in: "subagents/context.py Limits"
  was: "depth: int = 1"
  now: "depth: int = 2"
  harmless: Only a default. Each subject declares its own limit, and the runtime keeps to the one that it is given.
m9b54db0e:
  in: "subagents/tools.py FileTools.write_file"
  was: "target.parent.mkdir(parents=True, exist_ok=True)"
  now: "target.parent.mkdir(exist_ok=True)"
  matters: A permitted write fails if two of its folders are missing, and no tool makes a folder.
m3e21bdb9:
  in: "subagents/context.py Limits"
  was: "step_ceiling: int = 12"
  now: "step_ceiling: int = 13"
  harmless: Only a default. Each subject declares its own limit, and the runtime keeps to the one that it is given.
m53e88495:
  in: "subagents/chat.py _parse"
  was: "choice = completion[\"choices\"][0]"
  now: "choice = completion[\"choices\"][ -1]"
  harmless: The client asks for one choice, so the last is the first.
me66610d2:
  in: "subagents/tools.py FileTools.write_file"
  was: "target.parent.mkdir(parents=True, exist_ok=True)"
  now: "target.parent.mkdir(parents=False, exist_ok=True)"
  matters: A permitted write fails if two of its folders are missing, and no tool makes a folder.
mbb9b277f:
  in: "subagents/agent.py Agent.perform"
  was: "except (ValueError, TypeError) as error:"
  now: "except (CosmicRayTestingException, TypeError) as error:"
  matters: A call whose arguments are not JSON ends the agent's run, where the model should get an error and go on.
m41810523:
  in: "subagents/context.py Limits"
  was: "summary_characters: int = 2000"
  now: "summary_characters: int = 2001"
  harmless: Only a default. Each subject declares its own limit, and the runtime keeps to the one that it is given.
m0da685d6:
  in: "subagents/policies.py ReadOnlyRuntime.clip_result"
  was: "return text if len(text) <= limit else (text[: max(0, limit - len(CLIP_MARKER))] + CLIP_MARKER)[:limit]"
  now: "return text if len(text) <= limit else (text[: max( 1, limit - len(CLIP_MARKER))] + CLIP_MARKER)[:limit]"
  harmless: It differs only for a limit no longer than the marker, and the result is still cut to that limit.
mf6acfce8:
  in: "subagents/context.py Limits"
  was: "summary_characters: int = 2000"
  now: "summary_characters: int = 1999"
  harmless: Only a default. Each subject declares its own limit, and the runtime keeps to the one that it is given.
m23b2ec4c:
  in: "subagents/chat.py"
  was: "RETRY_WAITS_SECONDS = (0.5, 2.0)"
  now: "RETRY_WAITS_SECONDS = (0.5, 3.0)"
  harmless: The second retry waits a second longer, and no promise fixes the wait.
m27f10c16:
  in: "subagents/runtime.py Runtime.keep_transcript"
  was: "self.transcripts.mkdir(parents=True, exist_ok=True)"
  now: "pass"
  matters: If the folder for transcripts does not exist yet, each child's transcript is lost and its answer becomes a failure.
