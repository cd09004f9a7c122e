"""The official server of examples/a2a_clients, with a log and some more stories: `a2a_agent.py LOG`."""

import asyncio
import sys
from pathlib import Path

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.tasks import TaskUpdater
from a2a.types import TaskState

sys.path.insert(0, str(Path(__file__).parents[2] / "examples/a2a_clients"))
import real_server

_WORK_SECONDS = {"slow": 40, "endless": 3600, "ends before the answer": 40}


def log(line):
    with open(sys.argv[1], "a") as file:
        print(line, file=file)


class Agent(real_server.Agent):
    async def execute(self, context, queue):
        log("started")
        if context.get_user_input() == "completed at once":
            task = new_task_from_user_message(context.message)
            task.artifacts.add(artifact_id="a", parts=[new_text_part("ANSWER")])
            task.status.state = TaskState.TASK_STATE_COMPLETED
            return await queue.enqueue_event(task)
        if not (seconds := _WORK_SECONDS.get(context.get_user_input())):
            return await super().execute(context, queue)
        await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        await task.start_work()
        if context.get_user_input() == "ends before the answer":
            await task.add_artifact([new_text_part("HALF")])
            await task.start_work(task.new_agent_message([new_text_part("STREAM ENDS EARLY")]))
        await asyncio.sleep(seconds)
        await task.add_artifact([new_text_part("ANSWER")])
        return await task.complete()

    async def cancel(self, context, queue):
        log("cancelled")
        await super().cancel(context, queue)


real_server.Agent = Agent
real_server.main()
