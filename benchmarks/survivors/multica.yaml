# Slips that pass every claim. Model-labelled: `harmless` says why it breaks no promise, `matters` what it breaks.
m7ab07bce:
  in: "multica.py MulticaExecutor.marker"
  was: "return f\"delegation-{hashlib.sha256(operation_id.encode(errors='replace')).hexdigest()[:32]}\""
  now: "return f\"delegation-{hashlib.sha256(operation_id.encode(errors='replace')).hexdigest()[: 31]}\""
  harmless: "A digest of that length is as unique."
meabe139d:
  in: "multica.py MulticaExecutor.__init__"
  was: "if not (base_url and token and workspace_id and agent_id):"
  now: "if not (base_url and token or workspace_id and agent_id):"
  matters: "The constructor takes empty settings from a caller who does not come through `from_environment`."
md07515cd:
  in: "multica.py MulticaExecutor.capabilities"
  was: "return {\"multi_turn\": False, \"remote_artifacts\": True}"
  now: "return {\"multi_turn\": True, \"remote_artifacts\": True}"
  matters: "It claims sessions that cannot be continued, and nothing asks a handle to show one."
mb81ef91b:
  in: "multica.py MulticaExecutor.marker"
  was: "return f\"delegation-{hashlib.sha256(operation_id.encode(errors='replace')).hexdigest()[:32]}\""
  now: "return f\"delegation-{hashlib.sha256(operation_id.encode(errors='replace')).hexdigest()[: 33]}\""
  harmless: "A digest of that length is as unique."
ma3c01afc:
  in: "multica.py MulticaExecutor.find"
  was: "if len(issues) < _SEARCH_PAGE_SIZE:"
  now: "if len(issues) <= _SEARCH_PAGE_SIZE:"
  matters: "Once 50 issues quote a marker, a retry stops at the first page and duplicates."
maaf89fad:
  in: "multica.py MulticaExecutor.from_environment"
  was: "if not (url and token and workspace_id and agent_id):"
  now: "if not (url and token and workspace_id or agent_id):"
  harmless: "The constructor then refuses the same settings."
m24da3c78:
  in: "multica.py"
  was: "_MAX_SEARCH_PAGES = 20"
  now: "_MAX_SEARCH_PAGES = 21"
  harmless: "Any nearby limit does as well."
m0998d9c2:
  in: "multica.py MulticaExecutor.refusal"
  was: "is_gone = response.status_code == 404 and b'\"issue not found\"' in response.content"
  now: "is_gone = response.status_code != 404 and b'\"issue not found\"' in response.content"
  harmless: "A deleted issue is still a structured failure, which the contract allows."
m3d0b16e4:
  in: "multica.py MulticaExecutor.failure"
  was: "delivered = category in (\"in_review\", \"done\") and any(run.get(\"status\") == \"completed\" for run in runs)"
  now: "delivered = category in (\"in_review\", \"done\") and any(run.get(\"status\") != \"completed\" for run in runs)"
  harmless: "Delivered work is still collected, and failed work gets another final code."
m60985c9f:
  in: "multica.py MulticaExecutor.rows"
  was: "raise DelegationError(f\"GET {path} did not give a list.\", \"multica_reply_invalid\")"
  now: "pass"
  harmless: "It guards against JSON of another shape with the status 200, which Multica does not send."
mbd676c58:
  in: "multica.py MulticaExecutor.call"
  was: "raise self.refusal(response)"
  now: "pass"
  harmless: "An error's body is no issue and no list, so the next check raises a structured failure."
m0f3dd4c1:
  in: "multica.py MulticaExecutor.refusal"
  was: "is_gone = response.status_code == 404 and b'\"issue not found\"' in response.content"
  now: "is_gone = response.status_code == 404 or b'\"issue not found\"' in response.content"
  matters: "Lost access to the workspace is reported as a deleted issue."
m4636b0af:
  in: "multica.py MulticaExecutor.rows"
  was: "if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):"
  now: "if not isinstance(rows, list) and not all(isinstance(row, dict) for row in rows):"
  harmless: "It guards against JSON of another shape with the status 200, which Multica does not send."
m3f179531:
  in: "multica.py MulticaExecutor.__init__"
  was: "self, *, base_url: str, token: str, workspace_id: str, agent_id: str, timeout_seconds: float = 30"
  now: "self, *, base_url: str, token: str, workspace_id: str, agent_id: str, timeout_seconds: float = 31"
  harmless: "Any nearby limit does as well."
mbe0c1821:
  in: "multica.py MulticaExecutor.collect"
  was: "return DelegationResult(remote_status=issue[\"status\"], error_code=\"multica_no_result\")"
  now: "return DelegationResult(error_code=\"multica_no_result\")"
  harmless: "`remote_status` is optional."
mea463d0f:
  in: "multica.py MulticaExecutor.fetch"
  was: "raise DelegationError(\"The handle names no issue.\", \"delegation_handle_invalid\")"
  now: "pass"
  harmless: "`dispatch` gives no handle without a reference."
m4c34f6a9:
  in: "multica.py MulticaExecutor.rows"
  was: "async def rows(self, path: str, parameters: Json | None = None, *, within: str | None = None) -> list[Json]:"
  now: "async def rows(self, path: str, parameters: Json | None = None, /, within: str | None = None) -> list[Json]:"
  harmless: "Every call still fits the signature."
mb2ad885c:
  in: "multica.py MulticaExecutor.__init__"
  was: "self, *, base_url: str, token: str, workspace_id: str, agent_id: str, timeout_seconds: float = 30"
  now: "self, *, base_url: str, token: str, workspace_id: str, agent_id: str, timeout_seconds: float = 29"
  harmless: "Any nearby limit does as well."
mf48a72eb:
  in: "multica.py MulticaExecutor.new_issue"
  was: "\"title\": task.strip().partition(\"\\n\")[0][:_TITLE_CHARACTERS] or \"Delegated task\","
  now: "\"title\": task.strip().partition(\"\\n\")[0][:_TITLE_CHARACTERS] and \"Delegated task\","
  harmless: "The whole task is in the description, whatever the title."
m43041ddb:
  in: "multica.py MulticaExecutor.capabilities"
  was: "return {\"multi_turn\": False, \"remote_artifacts\": True}"
  now: "return {\"multi_turn\": False, \"remote_artifacts\": False}"
  harmless: "It promises less than it does."
m18d01d2d:
  in: "multica.py _checked_issue"
  was: "raise DelegationError(\"Multica's reply is not an issue.\", \"multica_reply_invalid\")"
  now: "pass"
  harmless: "It guards against JSON of another shape with the status 200, which Multica does not send."
m42ae85f5:
  in: "multica.py MulticaExecutor.from_environment"
  was: "if not (url and token and workspace_id and agent_id):"
  now: "if not (url or token and workspace_id and agent_id):"
  harmless: "The constructor then refuses the same settings."
me41cf3e1:
  in: "multica.py MulticaExecutor.fetch"
  was: "return _checked_issue(await self.call(\"GET\", f\"/api/issues/{quote(handle.external_ref, safe='')}\"))"
  now: "return _checked_issue(await self.call(\"GET\", f\"/api/issues/{quote(handle.external_ref, )}\"))"
  harmless: "The reference is a UUID, which holds no slash."
me52911af:
  in: "multica.py"
  was: "_SUMMARY_CHARACTERS = 200"
  now: "_SUMMARY_CHARACTERS = 199"
  harmless: "Any nearby limit does as well."
m02ed6a96:
  in: "multica.py MulticaExecutor.refusal"
  was: "is_gone = response.status_code == 404 and b'\"issue not found\"' in response.content"
  now: "is_gone = response.status_code == 405 and b'\"issue not found\"' in response.content"
  harmless: "A deleted issue is still a structured failure, which the contract allows."
m9bfa4ed3:
  in: "multica.py"
  was: "_SEARCH_PAGE_SIZE = 50"
  now: "_SEARCH_PAGE_SIZE = 51"
  harmless: "Any nearby limit does as well."
m9af3e04f:
  in: "multica.py MulticaExecutor.result"
  was: "remote_status=issue[\"status\"],"
  now: ""
  harmless: "`remote_status` is optional."
m9b6428c9:
  in: "multica.py"
  was: "_SEARCH_PAGE_SIZE = 50"
  now: "_SEARCH_PAGE_SIZE = 49"
  harmless: "Any nearby limit does as well."
m21dbe8db:
  in: "multica.py"
  was: "_TITLE_CHARACTERS = 120"
  now: "_TITLE_CHARACTERS = 119"
  harmless: "Any nearby limit does as well."
m1588fed9:
  in: "multica.py MulticaExecutor.handle_for"
  was: "return DelegationHandle(request.operation_id, self.key, external_ref=issue[\"id\"], remote_status=issue[\"status\"])"
  now: "return DelegationHandle(request.operation_id, self.key, external_ref=issue[\"id\"], )"
  harmless: "`remote_status` is optional."
m5224d052:
  in: "multica.py"
  was: "_MAX_SEARCH_PAGES = 20"
  now: "_MAX_SEARCH_PAGES = 19"
  harmless: "Any nearby limit does as well."
m90601227:
  in: "multica.py MulticaExecutor.find"
  was: "raise DelegationError(\"Too many issues quote this operation's marker.\", \"multica_request_failed\")"
  now: "pass"
  matters: "Once 1,000 issues quote a marker, a retry duplicates."
m33313312:
  in: "multica.py MulticaExecutor.__init__"
  was: "self, *, base_url: str, token: str, workspace_id: str, agent_id: str, timeout_seconds: float = 30"
  now: "self, /, base_url: str, token: str, workspace_id: str, agent_id: str, timeout_seconds: float = 30"
  harmless: "Every call still fits the signature."
m1ed13a9e:
  in: "multica.py MulticaExecutor.from_environment"
  was: "return None"
  now: "pass"
  harmless: "The constructor then refuses the same settings, and the contract lets a factory raise."
mefe848ba:
  in: "multica.py MulticaExecutor.new_issue"
  was: "\"title\": task.strip().partition(\"\\n\")[0][:_TITLE_CHARACTERS] or \"Delegated task\","
  now: "\"title\": task.strip().partition(\"\\n\")[ 1][:_TITLE_CHARACTERS] or \"Delegated task\","
  harmless: "The title is never empty, and the whole task is in the description."
mb63882f9:
  in: "multica.py MulticaExecutor.aclose"
  was: "await self._client.aclose()"
  now: "pass"
  matters: "`aclose` closes nothing, so each executor that is discarded leaks its connections."
