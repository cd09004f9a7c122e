"""Supports version 0.3 over JSON-RPC, by translating to and from 1.0."""

from typing import Any

from .board import ENDED, Task, without_empty
from .errors import Json, Refusal

METHODS = {
    "message/send": "SendMessage",
    "message/stream": "SendStreamingMessage",
    "tasks/get": "GetTask",
    "tasks/cancel": "CancelTask",
    "tasks/resubscribe": "SubscribeToTask",
    "tasks/pushNotificationConfig/set": "CreateTaskPushNotificationConfig",
    "tasks/pushNotificationConfig/get": "GetTaskPushNotificationConfig",
    "tasks/pushNotificationConfig/list": "ListTaskPushNotificationConfigs",
    "tasks/pushNotificationConfig/delete": "DeleteTaskPushNotificationConfig",
    "agent/getAuthenticatedExtendedCard": "GetExtendedAgentCard",
}
_ROLES = {"user": "ROLE_USER", "agent": "ROLE_AGENT"}
_FILE_FIELDS = {"bytes": "raw", "uri": "url", "name": "filename", "mimeType": "mediaType"}


def upgraded(operation: str, given: Any) -> Any:
    """Translate a call's parameters from 0.3 to 1.0."""
    try:
        if operation.startswith("Send"):
            message, old = given["message"], given.get("configuration") or {}
            push = old.get("pushNotificationConfig")
            configuration = {
                "returnImmediately": old.get("blocking") is False,
                "historyLength": old.get("historyLength") or None,
                "taskPushNotificationConfig": push and _new_push_config(push),
            }
            message = {**message, "role": _ROLES[message["role"]], "parts": list(map(_new_part, message["parts"]))}
            return {**given, "message": message, "configuration": configuration}
        if operation.startswith("Create"):
            return {**_new_push_config(given["pushNotificationConfig"]), "taskId": given["taskId"]}
        if "PushNotification" in operation:
            return {"taskId": given["id"], "id": given.get("pushNotificationConfigId") or given["id"]}
    except (LookupError, TypeError, AttributeError):
        raise Refusal("INVALID_PARAMS") from None
    return given


def downgraded(operation: str, result: Any) -> Any:
    """Translate a result or an event from 1.0 to 0.3."""
    if result is None:
        return None
    if operation == "ListTaskPushNotificationConfigs":
        return [_old_push_config(config) for config in result.get("configs", ())]
    if "PushNotification" in operation:
        return _old_push_config(result)
    [(kind, value)] = [("task", result)] if "id" in result else result.items()
    if kind == "message":
        return _old_message(value)
    if kind == "artifactUpdate":
        flags = {"append": False, "lastChunk": False}
        return {**flags, **value, "kind": "artifact-update", "artifact": _with_old_parts(value["artifact"])}
    status = _old_status(value["status"])
    if kind == "statusUpdate":
        return {**value, "kind": "status-update", "status": status, "final": status["state"] in ENDED}
    history = [_old_message(message) for message in value.get("history", ())]
    artifacts = [_with_old_parts(artifact) for artifact in value.get("artifacts", ())]
    return value | without_empty(kind="task", status=status, history=history, artifacts=artifacts)


def notification(task: Task, event: Json) -> Any:
    """Build a 0.3 notification, which is the whole task. The event is merged in, since a forged one is not stored."""
    [update] = event.values()
    whole = task.as_json() | {"id": update.get("taskId", task.id), "contextId": update["contextId"]}
    if artifact := update.get("artifact"):
        whole["artifacts"] = [
            *task.artifacts.values(),
            *([] if artifact["artifactId"] in task.artifacts else [artifact]),
        ]
    return downgraded("GetTask", whole | without_empty(status=update.get("status")))


def _new_part(part: Json) -> Json:
    kind = part.get("kind") or next((name for name in ("text", "file", "data") if name in part), "")
    if kind == "file":
        content = {new: part["file"].get(old) for old, new in _FILE_FIELDS.items()}
    else:
        content = {kind: {"text": part.get("text"), "data": part.get("data")}[kind]}
    if all(value is None for value in content.values()):
        raise LookupError
    return {**content, "metadata": part.get("metadata")}


def _new_push_config(config: Json) -> Json:
    old = config.get("authentication")
    return {**config, "authentication": old and {**old, "scheme": old["schemes"][0]}}


def _old_push_config(config: Json) -> Json:
    old = {name: value for name, value in config.items() if name != "taskId"}
    if new := config.get("authentication"):
        old["authentication"] = without_empty(schemes=[new["scheme"]], credentials=new.get("credentials"))
    return {"taskId": config["taskId"], "pushNotificationConfig": old}


def _old_status(status: Json) -> Json:
    state = status.get("state", "unknown").removeprefix("TASK_STATE_").lower().replace("_", "-")
    return status | without_empty(state=state, message=status.get("message") and _old_message(status["message"]))


def _old_message(message: Json) -> Json:
    return {**_with_old_parts(message), "kind": "message", "role": message["role"].removeprefix("ROLE_").lower()}


def _with_old_parts(holder: Json) -> Json:
    return {**holder, "parts": [_old_part(part) for part in holder["parts"]]}


def _old_part(part: Json) -> Json:
    metadata = without_empty(metadata=part.get("metadata"))
    if "text" in part:
        return {"kind": "text", "text": part["text"], **metadata}
    if isinstance(part.get("data"), dict):
        return {"kind": "data", "data": part["data"], **metadata}
    if "data" in part:
        return {"kind": "data", "data": {"value": part["data"]}, "metadata": {"data_part_compat": True}}
    return {"kind": "file", "file": {old: part[new] for old, new in _FILE_FIELDS.items() if new in part}, **metadata}
