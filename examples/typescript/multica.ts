// A DelegatedExecutor for Multica.
//
// Multica has no idempotency key. The first line of each issue is a marker, which a dispatch looks for before it
// creates. The host must not run two dispatches of one operation at once.

import { createHash } from "node:crypto";
import type { DelegatedExecutor, DelegationHandle, DelegationRequest, DelegationResult } from "delegate-check";

/** A structured failure: any error with an `errorCode`. */
export class DelegationError extends Error {
  readonly errorCode: string;

  constructor(message: string, errorCode: string) {
    super(message);
    this.errorCode = errorCode;
  }
}

export interface Settings {
  url: string;
  token: string;
  workspaceId: string;
  agentId: string;
}

interface Issue {
  id: string;
  status: string;
  status_category?: string;
  description?: string | null;
}

interface Run {
  id: string;
  status: string;
  error?: string | null;
  result?: { output?: string } | null;
}

interface Comment {
  author_type: string;
  type: string;
  content: string;
  source_task_id?: string | null;
  attachments?: { markdown_url: string }[] | null;
}

const REQUEST_MILLISECONDS = 30_000;
const PAGE_SIZE = 50;
const MAX_SEARCH_HITS = 1_000;
const TOO_LARGE = "This task completed, but its output was too large to post";
const ENDED_RUNS = ["completed", "failed", "cancelled"];

export class MulticaExecutor implements DelegatedExecutor {
  readonly key = "multica";
  // Private, so that logging the executor does not show the token.
  readonly #settings: Settings;

  constructor(settings: Settings) {
    if (!settings.url || !settings.token || !settings.workspaceId || !settings.agentId) {
      throw new DelegationError("Multica needs a URL, a token, a workspace and an agent.", "executor_unavailable");
    }
    this.#settings = { ...settings, url: settings.url.replace(/\/+$/, "") };
  }

  capabilities() {
    return { multiTurn: false, remoteArtifacts: true };
  }

  async dispatch({ operationId, task }: DelegationRequest): Promise<DelegationHandle> {
    // A digest is safe to search for, and never a prefix of another.
    const marker = `delegation-${createHash("sha256").update(operationId).digest("hex").slice(0, 32)}`;
    const issue = (await this.#find(marker)) ?? (await this.#create(marker, task));
    // The UUID, since the identifier changes with the workspace's prefix.
    return { operationId, executorKey: this.key, externalRef: issue.id, remoteStatus: issue.status };
  }

  async status(handle: DelegationHandle): Promise<string | null> {
    try {
      return (await this.#issue(handle)).status;
    } catch (error) {
      if (error instanceof DelegationError && error.errorCode === "delegation_not_found") return null;
      throw error;
    }
  }

  async collect(handle: DelegationHandle): Promise<DelegationResult> {
    const issue = await this.#issue(handle);
    const remoteStatus = issue.status;
    // Runs before comments: once a run has ended, all that it wrote is there to read.
    const runs = asList<Run>(await this.#call("GET", `/api/issues/${issue.id}/task-runs`));
    const state = stateOf(issue, runs);
    if (state === "working") throw new DelegationError("The agent has not delivered yet.", "delegation_not_ready");

    const comments = asList<Comment>(await this.#call("GET", `/api/issues/${issue.id}/comments`));
    const delivery = deliveryOf(comments, runs);
    if (state !== "delivered") {
      // The last word of an agent that is blocked is its question.
      const summary = state === "blocked" ? delivery?.content : runs[0]?.error;
      return { summary, remoteStatus, errorCode: `multica_work_${state}` };
    }
    if (!delivery) return { remoteStatus, errorCode: "multica_no_result" };
    return {
      summary: headline(delivery.content, 200),
      text: delivery.content,
      // An attachment's `url` is a private storage path, and its `download_url` expires.
      artifacts: (delivery.attachments ?? []).map(({ markdown_url }) => ({ kind: "url", url: markdown_url })),
      remoteStatus,
    };
  }

  /** Throws if it cannot tell: a failed search is not an absence. */
  async #find(marker: string): Promise<Issue | undefined> {
    for (let offset = 0; offset < MAX_SEARCH_HITS; offset += PAGE_SIZE) {
      const query = `q=${marker}&include_closed=true&limit=${PAGE_SIZE}&offset=${offset}`;
      const page = (await this.#call("GET", `/api/issues/search?${query}`)) as { issues?: unknown } | null;
      const hits = asList<Issue>(page?.issues);
      // Search also matches comments and quotations.
      const own = hits.find((issue) => headline(issue.description ?? "", 100) === marker);
      if (own) return asIssue(own);
      if (hits.length < PAGE_SIZE) return undefined;
    }
    throw new DelegationError("Too many issues quote this operation's marker.", "multica_request_failed");
  }

  /** Not retried here. After a failure, only a new search can tell whether the issue was made. */
  async #create(marker: string, task: string): Promise<Issue> {
    const text = task.replaceAll("\0", "\ufffd"); // PostgreSQL refuses NUL.
    const body = {
      title: headline(text, 120) || "Delegated task",
      description: `${marker}\n\n${text}`,
      // Assigned in the same request, so that no crash leaves an issue that nobody works on.
      assignee_type: "agent",
      assignee_id: this.#settings.agentId,
      // Two operations may share a title.
      allow_duplicate: true,
    };
    return asIssue(await this.#call("POST", "/api/issues", body));
  }

  async #issue({ externalRef }: DelegationHandle): Promise<Issue> {
    if (!externalRef) throw new DelegationError("The handle names no issue.", "delegation_handle_invalid");
    return asIssue(await this.#call("GET", `/api/issues/${encodeURIComponent(externalRef)}`));
  }

  /** No error quotes a reply, since a proxy may echo the request and its token. */
  async #call(method: string, target: string, body?: object): Promise<unknown> {
    const { url, token, workspaceId } = this.#settings;
    const what = `${method} ${target.split("?")[0]}`;
    // Unlike that of AbortSignal.timeout, this timer keeps the process alive until the request has ended.
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), REQUEST_MILLISECONDS);
    let response: Response, text: string;
    try {
      response = await fetch(url + target, {
        method,
        headers: { Authorization: `Bearer ${token}`, "X-Workspace-ID": workspaceId, "Content-Type": "application/json" },
        body: body && JSON.stringify(body),
        signal: deadline.signal,
      });
      text = await response.text();
    } catch {
      const cause = deadline.signal.aborted ? "no reply in time" : "the connection failed";
      throw new DelegationError(`${what}: ${cause}`, "multica_request_failed");
    } finally {
      clearTimeout(timer);
    }
    if (!response.ok) {
      // A 404 can also mean lost access to the workspace. Only its text tells.
      const isGone = response.status === 404 && text.includes('"issue not found"');
      const code = isGone ? "delegation_not_found" : "multica_request_failed";
      throw new DelegationError(`${what}: HTTP ${response.status}`, code);
    }
    try {
      return JSON.parse(text);
    } catch {
      throw invalidReply("JSON");
    }
  }
}

/** Runs come newest first. Agents stop at `in_review`, and a run that fails leaves the status as it was. */
function stateOf(issue: Issue, runs: Run[]): "working" | "delivered" | "cancelled" | "failed" | "blocked" {
  const category = issue.status_category || issue.status;
  if (category === "cancelled") return "cancelled";
  if (runs.some((run) => !ENDED_RUNS.includes(run.status))) return "working";
  const handedOver = category === "in_review" || category === "done";
  if (handedOver && runs.some((run) => run.status === "completed")) return "delivered";
  // A run is queued before the create returns, so without one the work never starts.
  if (runs[0]?.status !== "completed") return "failed";
  return category === "blocked" ? "blocked" : "delivered";
}

/** The last word of the newest completed run that has one. An agent's error reports have the type `system`. */
function deliveryOf(comments: Comment[], runs: Run[]): Comment | undefined {
  for (const run of runs.filter(({ status }) => status === "completed")) {
    const own = comments.filter((comment) => comment.source_task_id === run.id);
    const answer = own.findLast((comment) => comment.type === "comment");
    // The server posts a run's output only if the run has posted nothing, and a notice if it is long.
    const standIn = answer ? answer.content.startsWith(TOO_LARGE) && answer : own.at(-1);
    if (standIn && run.result?.output) return { ...standIn, content: run.result.output };
    if (answer) return answer;
  }
  return undefined;
}

/** Cut by code points, so that no emoji is split in two. */
function headline(text: string, maxCharacters: number): string {
  const [line = ""] = text.trim().split("\n", 1);
  return [...line.trim()].slice(0, maxCharacters).join("");
}

function asIssue(value: unknown): Issue {
  const issue = value as Partial<Issue> | null;
  if (typeof issue?.id !== "string" || typeof issue.status !== "string") throw invalidReply("an issue");
  return issue as Issue;
}

function asList<Row>(value: unknown): Row[] {
  if (!Array.isArray(value) || value.some((row) => typeof row !== "object" || !row)) throw invalidReply("a list");
  return value;
}

function invalidReply(expected: string): DelegationError {
  return new DelegationError(`Multica's reply is not ${expected}.`, "multica_reply_invalid");
}
