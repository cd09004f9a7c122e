"""`/v1/file`: reading, writing and downloading."""

import base64
import errno
import posixpath

from delegate_check.fakes.sandbox import bodies
from delegate_check.fakes.sandbox.api import HOME, Refusal, Routes, brief, reply
from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.service import Response

_ERROR_TYPES = {
    errno.ENOENT: "not_found",
    errno.EEXIST: "already_exists",
    errno.EISDIR: "invalid_target",
    errno.ENOTDIR: "invalid_target",
    errno.ENAMETOOLONG: "invalid_path",
}


class FileRoutes:
    def __init__(self, files: MemoryFiles) -> None:
        self.files = files
        self.routes: Routes = {
            "POST /v1/file/read": (bodies.ReadFile, self._read),
            "POST /v1/file/write": (bodies.WriteFile, self._write),
            "GET /v1/file/download": (bodies.Download, self._download),
        }

    async def _read(self, body: bodies.ReadFile) -> Response:
        try:
            content = self.files.read(_path(body.file)).decode().replace("\r\n", "\n").replace("\r", "\n")
        except (OSError, UnicodeDecodeError) as error:
            return _failure("read", body.file, error)
        if (body.start_line, body.end_line) != (None, None):
            content = "\n".join(content.splitlines()[body.start_line : body.end_line])
        return reply({"content": content, "file": body.file}, summary=brief(body.file))

    async def _write(self, body: bodies.WriteFile) -> Response:
        path = _path(body.file)
        if body.encoding == "raw":
            raise NotModelled("writing a file with the encoding `raw`")
        text = "\n" * bool(body.leading_newline) + body.content + "\n" * bool(body.trailing_newline)
        try:
            data = base64.b64decode(body.content) if body.encoding == "base64" else text.encode()
        except ValueError as error:
            raise Refusal(400, f"Invalid base64 content: {error}") from None
        try:
            self.files.make_directories(posixpath.dirname(path))
            self.files.appender(path, truncate=not body.append)(data)
        except OSError as error:
            return _failure("write", body.file, error)
        return reply({"file": body.file, "bytes_written": len(data)}, summary=brief(body.file), changed=True)

    async def _download(self, body: bodies.Download) -> Response:
        try:
            return Response(200, self.files.read(_path(body.path)), [("Content-Type", "application/octet-stream")])
        except OSError as error:
            raise Refusal(400 if error.errno == errno.EISDIR else 404, f"{error.strerror}: {body.path[:200]}") from None


def _path(name: str) -> str:
    if name.startswith(("/proc/", "/dev/")):
        raise NotModelled(f"the file {name[:60]}")
    return posixpath.join(HOME, name)


def _failure(operation: str, path: str, error: OSError | UnicodeDecodeError) -> Response:
    number = error.errno if isinstance(error, OSError) else None
    kind, message = (
        _ERROR_TYPES.get(number, "io_error") if number else "decode_error",
        f"Failed to {operation} file: {error}",
    )
    data = {"path": path, "operation": operation, "message": message, "error_type": kind, "retryable": False}
    details = {"errno": number, "errno_name": errno.errorcode.get(number or 0), "exception_type": type(error).__name__}
    note = "A file that cannot be read or written gives HTTP 200, with `success` false."
    return reply(data | details, message, success=False, summary=f"{brief(path)}: {kind}", notes=[note])
