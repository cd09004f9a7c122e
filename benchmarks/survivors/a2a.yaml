# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
m8c5e8415:
  in: "a2a.py"
  was: "_MAX_LIST_PAGES = 50"
  now: "_MAX_LIST_PAGES = 51"
  harmless: A limit moves by one.
m3ac595cd:
  in: "a2a.py"
  was: "_SUMMARY_CHARACTERS = 200"
  now: "_SUMMARY_CHARACTERS = 201"
  harmless: A limit moves by one.
mbd0d91a1:
  in: "a2a.py A2AExecutor.result"
  was: "summary=text.strip().partition(\"\\n\")[0][:_SUMMARY_CHARACTERS],"
  now: "summary=text.strip().partition(\"\\n\")[ -1][:_SUMMARY_CHARACTERS],"
  harmless: The summary is optional, and the text stays whole.
m81ab67ab:
  in: "a2a.py A2AExecutor.find"
  was: "parameters: Json = {\"contextId\": message.get(\"contextId\", \"\"), \"pageSize\": 100}"
  now: "parameters: Json = {\"contextId\": message.get(\"contextId\", \"\"), \"pageSize\": 99}"
  harmless: A limit moves by one.
m12d32c72:
  in: "a2a.py"
  was: "_MAX_LIST_PAGES = 50"
  now: "_MAX_LIST_PAGES = 49"
  harmless: A limit moves by one.
m509c0f20:
  in: "a2a.py A2AExecutor.result"
  was: "summary=text.strip().partition(\"\\n\")[0][:_SUMMARY_CHARACTERS],"
  now: "summary=text.strip().partition(\"\\n\")[ 1][:_SUMMARY_CHARACTERS],"
  harmless: The summary is optional, and the text stays whole.
meef1422e:
  in: "a2a.py A2AExecutor.text_of"
  was: "return f\"\\n{json.dumps(part['data'], ensure_ascii=False)}\\n\" if \"data\" in part else str(part.get(\"text\", \"\"))"
  now: "return f\"\\n{json.dumps(part['data'], )}\\n\" if \"data\" in part else str(part.get(\"text\", \"\"))"
  harmless: The same JSON, with escapes.
m65b45304:
  in: "a2a.py A2AExecutor.collect"
  was: "return replace(result, remote_status=state, error_code=\"a2a_no_result\" if is_empty else None)"
  now: "return replace(result, error_code=\"a2a_no_result\" if is_empty else None)"
  harmless: A result's remote_status is optional.
m4156f51c:
  in: "a2a.py"
  was: "(-32002, \"TASK_NOT_CANCELABLE\", \"a2a_task_ended\"),"
  now: "(- 32001, \"TASK_NOT_CANCELABLE\", \"a2a_task_ended\"),"
  harmless: A cancel that comes too late gives a structured failure, which is allowed.
m4037d051:
  in: "a2a.py A2AExecutor.__init__"
  was: "def __init__(self, *, base_url: str, token: str, timeout_seconds: float = 30) -> None:"
  now: "def __init__(self, /, base_url: str, token: str, timeout_seconds: float = 30) -> None:"
  harmless: The constructor takes the same calls, and more.
m95efda46:
  in: "a2a.py A2AExecutor.__init__"
  was: "def __init__(self, *, base_url: str, token: str, timeout_seconds: float = 30) -> None:"
  now: "def __init__(self, *, base_url: str, token: str, timeout_seconds: float = 29) -> None:"
  harmless: A limit moves by one.
m89e5758e:
  in: "a2a.py"
  was: "(-32002, \"TASK_NOT_CANCELABLE\", \"a2a_task_ended\"),"
  now: "(32002, \"TASK_NOT_CANCELABLE\", \"a2a_task_ended\"),"
  harmless: A cancel that comes too late gives a structured failure, which is allowed.
me9629223:
  in: "a2a.py A2AExecutor.find"
  was: "return {\"task\": tasks[-1]} if tasks and \"contextId\" in message else None"
  now: "return {\"task\": tasks[- 0]} if tasks and \"contextId\" in message else None"
  matters: On a server without histories, a dispatch that is repeated after a follow-up adopts the follow-up's task.
m957f45cb:
  in: "a2a.py A2AExecutor.interface"
  was: "raise DelegationError(\"The agent offers no A2A 1.0 over HTTP.\", \"executor_unavailable\")"
  now: "pass"
  matters: An agent that offers no binding of ours gives a TypeError in place of a structured failure.
mfd1f5f6c:
  in: "a2a.py"
  was: "(-32602, \"INVALID_PARAMS\", \"a2a_request_invalid\"),"
  now: "(- 32601, \"INVALID_PARAMS\", \"a2a_request_invalid\"),"
  harmless: A server that refuses our contexts is declined with a structured failure, and no task is made.
mc49c7958:
  in: "a2a.py A2AExecutor.handle_for"
  was: "operation_id, self.key, task.get(\"contextId\"), external_ref=task[\"id\"], remote_status=self.state(task)"
  now: "operation_id, self.key, task.get(\"contextId\"), external_ref=task[\"id\"],"
  harmless: The remote_status is optional.
mba80c9fb:
  in: "a2a.py"
  was: "(-32602, \"INVALID_PARAMS\", \"a2a_request_invalid\"),"
  now: "(32602, \"INVALID_PARAMS\", \"a2a_request_invalid\"),"
  harmless: A server that refuses our contexts is declined with a structured failure, and no task is made.
m542a9a1c:
  in: "a2a.py A2AExecutor._client"
  was: "return httpx.AsyncClient(timeout=None)"
  now: "return httpx.AsyncClient()"
  harmless: A slow reply gives the same structured failure sooner.
m953bbabf:
  in: "a2a.py A2AExecutor.result"
  was: "summary=text.strip().partition(\"\\n\")[0][:_SUMMARY_CHARACTERS],"
  now: ""
  harmless: The summary is optional, and the text stays whole.
m922d4642:
  in: "a2a.py A2AExecutor.__init__"
  was: "def __init__(self, *, base_url: str, token: str, timeout_seconds: float = 30) -> None:"
  now: "def __init__(self, *, base_url: str, token: str, timeout_seconds: float = 31) -> None:"
  harmless: A limit moves by one.
md197ece9:
  in: "a2a.py A2AExecutor.collect"
  was: "return replace(result, remote_status=state, error_code=\"a2a_no_result\" if is_empty else None)"
  now: "return replace(result, remote_status=state, )"
  harmless: The protocol allows a completed task to hold nothing, so an empty success is true.
mbaae0481:
  in: "a2a.py A2AExecutor.find"
  was: "raise DelegationError(\"The agent has too many tasks to look through.\", \"a2a_request_failed\")"
  now: "pass"
  matters: Past 5,000 tasks on a server that refuses our contexts, a retry makes a duplicate.
mb9f9ddd7:
  in: "a2a.py"
  was: "_SUMMARY_CHARACTERS = 200"
  now: "_SUMMARY_CHARACTERS = 199"
  harmless: A limit moves by one.
m904a3c81:
  in: "a2a.py _checked_task"
  was: "_checked_object(task.get(\"status\") if isinstance(task.get(\"id\"), str) else None)"
  now: "pass"
  matters: A task without an id or a status gives a KeyError in place of a structured failure.
mc542acd8:
  in: "a2a.py A2AExecutor.aclose"
  was: "await self._client.aclose()"
  now: "pass"
  matters: "`aclose` closes nothing, so each executor that is discarded leaks its connections."
ma0aedbf1:
  in: "a2a.py A2AExecutor.task_id"
  was: "raise DelegationError(\"The handle names no task.\", \"delegation_handle_invalid\")"
  now: "pass"
  harmless: Only a handle that this executor did not make names no task.
m69433506:
  in: "a2a.py A2AExecutor.dispatch"
  was: "del message[\"contextId\"]"
  now: "pass"
  harmless: A server that refuses our contexts is declined with a structured failure, and no task is made.
mb5e2e7e0:
  in: "a2a.py A2AExecutor.from_environment"
  was: "return None"
  now: "pass"
  harmless: The function returns None all the same.
m3ad3bd21:
  in: "a2a.py A2AExecutor.capabilities"
  was: "return {\"multi_turn\": True, \"remote_artifacts\": True}"
  now: "return {\"multi_turn\": True, \"remote_artifacts\": False}"
  harmless: It promises less than it does.
mb7326f1f:
  in: "a2a.py"
  was: "(-32002, \"TASK_NOT_CANCELABLE\", \"a2a_task_ended\"),"
  now: "(- 32003, \"TASK_NOT_CANCELABLE\", \"a2a_task_ended\"),"
  harmless: A cancel that comes too late gives a structured failure, which is allowed.
me1b0098b:
  in: "a2a.py A2AExecutor.status"
  was: "return None"
  now: "pass"
  harmless: The function returns None all the same.
mcca63400:
  in: "a2a.py A2AExecutor.call"
  was: "body = {\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": operation, \"params\": parameters}"
  now: "body = {\"jsonrpc\": \"2.0\", \"id\": 2, \"method\": operation, \"params\": parameters}"
  harmless: Any id will do for a JSON-RPC call.
m9dfa86e5:
  in: "a2a.py A2AExecutor.call"
  was: "body = {\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": operation, \"params\": parameters}"
  now: "body = {\"jsonrpc\": \"2.0\", \"id\": 0, \"method\": operation, \"params\": parameters}"
  harmless: Any id will do for a JSON-RPC call.
m8a639e97:
  in: "a2a.py A2AExecutor.text_of"
  was: "return f\"\\n{json.dumps(part['data'], ensure_ascii=False)}\\n\" if \"data\" in part else str(part.get(\"text\", \"\"))"
  now: "return f\"\\n{json.dumps(part['data'], ensure_ascii=True)}\\n\" if \"data\" in part else str(part.get(\"text\", \"\"))"
  harmless: The same JSON, with escapes.
