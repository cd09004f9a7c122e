// The call that `delegate-check run` checks. Put your own code in at the two marks.
/// <reference path="./delegate-check.d.ts" />

import { oneCall } from "delegate-check";

// 1. If your code reads its settings from the environment, name them: env: { MY_URL: "{a2a.url}" }.
// A third parameter can take any of { signal, session, approve }.
export default oneCall({ backend: "a2a" }, async (world, task) => {
  // 2. Call your own function with the task, and return its answer.
  throw new Error(`Call your own code here. Its settings are ${Object.keys(world.a2a).join(", ")}.`);
});
