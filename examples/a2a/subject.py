"""An adapter on the SDK's streaming client, against our fake and the SDK's real server, and the reference on that."""

from sdk_adapter import StreamingAdapter
from sdk_server import SdkServer

from delegate_check import executor
from delegate_check.references.a2a import A2AExecutor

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


@executor(**DECLARED, server=SdkServer)
def streaming_on_the_real_server(world):
    return StreamingAdapter(world.state_dir)


@executor(**DECLARED, server=SdkServer)
def reference_on_the_real_server(world):
    return A2AExecutor.from_environment()
