# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
m8c5e8415:
  in: "a2a.py"
  was: "_MAX_LIST_PAGES = 50"
  now: "_MAX_LIST_PAGES = 51"
  harmless: A limit moves by one.
m6e570b14:
  in: "a2a.py A2AExecutor.call"
  was: "url = url.rstrip(\"/\") + path.format(id=quote(parameters.get(\"id\", \"\"), safe=\"\"))"
  now: "url = url.rstrip(\"/\") + path.format(id=quote(parameters.get(\"id\", \"\"), ))"
  harmless: Only a task id with a slash is written otherwise, and the route could not take one.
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
