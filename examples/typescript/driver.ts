// delegate-check run --command "node dist/driver.js"

import { MulticaExecutor } from "./multica.ts";
import { serve } from "./serve.ts";

serve(
  ({ multica }) =>
    new MulticaExecutor({
      url: multica.url,
      token: multica.token,
      workspaceId: multica.workspace_id,
      agentId: multica.agent_id,
    }),
  { deadline_seconds: 120, checks_settings: true },
);
