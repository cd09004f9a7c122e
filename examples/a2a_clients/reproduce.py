"""Asks real_server.py for each story with one client, outside the simulation: `reproduce.py MODULE URL OUT`.

Writes to OUT, as JSON, what the client gave wherever that was wrong.
"""

import asyncio
import json
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

NO_RESULT = ()
WANTED = {
    **dict.fromkeys(("answer", "message", "status message", "note, then answer", "answer, then remark"), ("ANSWER",)),
    **dict.fromkeys(("draft, then replaced", "data", "file"), ("ANSWER",)),
    "two artifacts": ("ONE", "TWO"),
    **dict.fromkeys(("chunks", "stream ends early", "stream breaks", "stream breaks at once"), ("ANS", "WER")),
    **dict.fromkeys(("nothing", "note, then nothing", "failed", "rejected", "canceled", "question"), NO_RESULT),
    **dict.fromkeys(("needs authorization", "draft, then failed", "draft, then canceled"), NO_RESULT),
    **dict.fromkeys(("draft, then question", "draft, then needs authorization"), NO_RESULT),
}


async def wrong_answer(subject, url, story):
    try:
        answer = await subject(SimpleNamespace(a2a=SimpleNamespace(url=url, token="token")), story)
    except Exception as error:
        answer = error
    if not isinstance(answer, str | dict):
        # After a broken stream, it is right to give no answer.
        return None if not WANTED[story] or story.startswith("stream") else repr(answer)
    given = answer if isinstance(answer, str) else " ".join([answer["text"], *map(str, answer["artifacts"])]).strip()
    is_right = all(part in given for part in WANTED[story]) and "DRAFT" not in given if WANTED[story] else not given
    return None if is_right else repr(given)


async def main(module, url, out):
    subject = import_module(module).subject
    answers = await asyncio.gather(*(wrong_answer(subject, url, story) for story in WANTED))
    Path(out).write_text(json.dumps(dict(zip(WANTED, answers, strict=True))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
