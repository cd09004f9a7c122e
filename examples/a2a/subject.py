"""The reference and an adapter on the SDK's streaming client, each against our fake and the SDK's real server."""

from sdk_adapter import StreamingAdapter

from delegate_check import executor

DECLARED = {
    "backend": "a2a",
    "env": {"A2A_URL": "{a2a.url}", "A2A_TOKEN": "{a2a.token}"},
    "cancel": lambda adapter, handle: adapter.cancel(handle),
    "follow_up": lambda adapter, handle, text: adapter.follow_up(handle, text),
    "deadline_seconds": 180,
}


@executor(**DECLARED)
def streaming(world):
    return StreamingAdapter(world.state_dir)
