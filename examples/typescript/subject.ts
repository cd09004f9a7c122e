// delegate-check run subject.ts

import { executor } from "delegate-check";
import { MulticaExecutor } from "./multica.ts";

export default executor(
  {
    backend: "multica",
    deadlineSeconds: 120,
    env: { MULTICA_URL: "{multica.url}", MULTICA_TOKEN: "{multica.token}" },
  },
  ({ multica }) =>
    new MulticaExecutor({
      url: process.env.MULTICA_URL ?? "",
      token: process.env.MULTICA_TOKEN ?? "",
      workspaceId: multica.workspaceId,
      agentId: multica.agentId,
    }),
);
