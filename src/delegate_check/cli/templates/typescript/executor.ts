// Builds the adapter that `delegate-check run` checks. Put your own code in at the two marks.
/// <reference path="./delegate-check.d.ts" />

import { executor } from "delegate-check";

// 1. If your adapter reads its settings from the environment, name them: env: { MY_URL: "{a2a.url}" }.
export default executor({ backend: "a2a" }, (world) => {
  // 2. Return your adapter, built as your application does. Only `world.stateDir` outlives a restart.
  throw new Error(`Build your adapter here, from ${Object.keys(world.a2a).join(", ")}.`);
});
