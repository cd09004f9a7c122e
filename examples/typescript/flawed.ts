// A Multica adapter with the mistakes of a first attempt. Do not copy it: run it to see the gate fail.
//
// delegate-check run flawed.ts

import { type DelegatedExecutor, DelegationError, executor, type World } from "delegate-check";

interface Issue {
  identifier: string;
  title: string;
  description: string | null;
  status: string;
}

function flawedExecutor({ multica }: World): DelegatedExecutor {
  // Flaw: a broken connection escapes as fetch's own error, with no code.
  async function issues<Reply>(path: string, query: Record<string, string> = {}, body?: object): Promise<Reply> {
    const search = new URLSearchParams({ ...query, workspace_id: multica.workspaceId });
    const response = await fetch(`${multica.url}/api/issues${path}?${search}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${multica.token}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(20_000),
    });
    if (!response.ok) throw new DelegationError(`Multica said ${response.status}`, "multica_request_failed");
    return (await response.json()) as Reply;
  }

  return {
    key: "multica",
    capabilities: () => ({ multiTurn: false, remoteArtifacts: true }),

    async dispatch({ operationId, task }) {
      const marker = `Operation: ${operationId}`;
      // Flaws: the list ignores `query`, only one page is read, and op-1 is part of op-10.
      const page = await issues<{ issues: Issue[] }>("", { query: operationId, limit: "20" });
      const known = page.issues.find((issue) => issue.description?.includes(marker));
      // Flaws: no agent is assigned, and a second issue with this title is refused.
      const fields = { title: task.trim().split("\n")[0]?.slice(0, 100), description: `${marker}\n\n${task}` };
      const issue = known ?? (await issues<Issue>("", {}, fields));
      // Flaw: the identifier changes with the workspace's prefix.
      return { operationId, executorKey: "multica", externalRef: issue.identifier, remoteStatus: issue.status };
    },

    async status(handle) {
      return (await issues<Issue>(`/${handle.externalRef}`)).status;
    },

    async collect(handle) {
      // Flaw: this is the task, not the result, and it comes back whether or not the work is done.
      const issue = await issues<Issue>(`/${handle.externalRef}`);
      return { summary: issue.title, text: issue.description, remoteStatus: issue.status };
    },
  };
}

export default executor({ backend: "multica" }, flawedExecutor);
