import asyncio
import json

import pytest

from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.fakes.sandbox.protocols.peer import MAX_LINE_BYTES, Peer, RpcError
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation


async def converse(handle, *pieces, **options):
    """Sends a piece each second, then closes the input. Gives the exit code, and a message for each write."""
    stdin, writes = asyncio.StreamReader(), []
    peer = Peer(Invocation(["agent"], {}, "/", MemoryFiles(), stdin.read, writes.append, writes.append), **options)
    serving = asyncio.ensure_future(peer.serve(handle, lambda error: peer.send({"bad": error.code})))
    for piece in pieces:
        stdin.feed_data(piece if isinstance(piece, bytes) else json.dumps(piece).encode() + b"\n")
        await asyncio.sleep(1)
    stdin.feed_eof()
    return await serving, [json.loads(data) for data in writes]


async def echo(call):
    await asyncio.sleep(call.params or 0)
    if call.method == "fail":
        raise RpcError(-1, "No.")
    return call.method


def test_a_slow_request_holds_up_no_other_and_a_notification_gets_no_reply(in_virtual_time):
    calls = [{"id": 0, "method": "slow", "params": 1.5}, {"id": "b", "method": "fail"}, {"method": "note"}]
    assert in_virtual_time(converse(echo, *calls)) == (
        0,
        [
            {"jsonrpc": "2.0", "id": "b", "error": {"code": -1, "message": "No."}},
            {"jsonrpc": "2.0", "id": 0, "result": "slow"},
        ],
    )


def test_lines_are_found_however_they_arrive(in_virtual_time):
    pieces = [b'{"id":1,"met', b'hod":"a"}\r\n\nnot json\n[]\n{"id":2,', b'"method":"b"}\n']
    _, sent = in_virtual_time(converse(echo, *pieces, jsonrpc_field=False))
    assert sorted(sent, key=str) == [
        {"bad": -32600},
        {"bad": -32700},
        {"id": 1, "result": "a"},
        {"id": 2, "result": "b"},
    ]


def test_own_requests_count_from_zero_and_only_their_own_id_answers_them(in_virtual_time):
    async def ask_twice(call):
        first = await call.peer.request("first", {})[1]
        with pytest.raises(RpcError, match="Unknown"):
            await call.peer.request("second", {})[1]
        return first

    answers = [{"id": "0", "result": "wrong"}, {"id": 0, "result": "right"}, {"id": 1, "error": {"message": "Unknown"}}]
    _, sent = in_virtual_time(converse(ask_twice, {"id": 0, "method": "go"}, *answers))
    assert [(one["id"], one.get("method") or one["result"]) for one in sent] == [
        (0, "first"),
        (1, "second"),
        (0, "right"),
    ]


def test_the_end_of_input_cancels_what_still_runs(in_virtual_time):
    assert in_virtual_time(converse(echo, {"id": 1, "method": "slow", "params": 60})) == (0, [])


def test_nothing_is_written_after_an_exit(in_virtual_time):
    async def leave(call):
        call.peer.exit(3)

    assert in_virtual_time(converse(leave, {"id": 1, "method": "go"})) == (3, [])


def test_a_line_past_the_limit_is_a_gap(in_virtual_time):
    with pytest.raises(NotModelled, match="16 MiB"):
        in_virtual_time(converse(echo, b"x" * (MAX_LINE_BYTES + 1)))
