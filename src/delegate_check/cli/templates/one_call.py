"""The call that `delegate-check run` checks. Put your own code in at the two marks."""

from delegate_check import World, one_call


# 1. If your code reads its settings from the environment, name them: env={"MY_URL": "{a2a.url}"}.
# The function may be async, and may also name `session` and `approve`.
@one_call(backend="a2a")
def subject(world: World, task: str) -> str:
    # 2. Call your own function with the task, and return its answer.
    raise NotImplementedError(f"Call your own code here. Its settings are {', '.join(vars(world.a2a))}.")
