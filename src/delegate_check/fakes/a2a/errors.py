"""The protocol's errors, with the codes that each binding gives them."""

from typing import Any

Json = dict[str, Any]

_KINDS = {
    "TASK_NOT_FOUND": (-32001, 404, "NOT_FOUND", "Task not found"),
    "TASK_NOT_CANCELABLE": (-32002, 400, "FAILED_PRECONDITION", "Task cannot be canceled"),
    "PUSH_NOTIFICATION_NOT_SUPPORTED": (-32003, 400, "FAILED_PRECONDITION", "Push notifications are not supported"),
    "UNSUPPORTED_OPERATION": (-32004, 400, "FAILED_PRECONDITION", "This operation is not supported"),
    "VERSION_NOT_SUPPORTED": (-32009, 400, "FAILED_PRECONDITION", "Version not supported"),
    "INVALID_REQUEST": (-32600, 400, "INVALID_ARGUMENT", "Invalid Request"),
    "METHOD_NOT_FOUND": (-32601, 404, "NOT_FOUND", "Method not found"),
    "INVALID_PARAMS": (-32602, 400, "INVALID_ARGUMENT", "Invalid params"),
    "INTERNAL_ERROR": (-32603, 500, "INTERNAL", "Internal error"),
    "PARSE_ERROR": (-32700, 400, "INVALID_ARGUMENT", "Invalid JSON payload"),
}


class Refusal(Exception):
    def __init__(self, reason: str, message: str = "", *, malformed: bool = False) -> None:
        """`malformed` means that a value has the wrong type, which HTTP+JSON reports apart from a missing one."""
        self.reason, self.malformed = reason, malformed
        self.code, self.status, self._status_name, default = _KINDS[reason]
        self.message = message or default

    def for_json_rpc(self) -> Json:
        return {"code": self.code, "message": self.message, "data": _details(self.reason)}

    def for_rest(self) -> Json:
        details = _details("INVALID_REQUEST" if self.malformed else self.reason)
        return {"code": self.status, "status": self._status_name, "message": self.message, "details": details}


def _details(reason: str) -> list[Json]:
    kind = "type.googleapis.com/google.rpc.ErrorInfo"
    return [{"@type": kind, "reason": reason, "domain": "a2a-protocol.org", "metadata": {}}]
