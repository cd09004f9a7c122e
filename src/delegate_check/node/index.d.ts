// The types of `import ... from "delegate-check"`, which delegate-check provides when it runs a subject.

declare module "delegate-check" {
  type Awaitable<T> = T | PromiseLike<T>;
  type Data = Record<string, unknown>;

  export interface Service {
    url: string;
    token: string;
  }

  /** It has only the backend that the subject declares. */
  export interface World {
    /** A folder that outlives a restart. Nothing else does. */
    stateDir: string;
    a2a: Service;
    model: Service;
    sandbox: Service;
    multica: Service & { workspaceId: string; workspaceSlug: string; projectId: string; agentId: string };
    /** `workdir` is a git repository. */
    cli: { workdir: string };
  }

  export type Backend = Exclude<keyof World, "stateDir">;

  export interface DelegationRequest {
    operationId: string;
    projectId: string;
    task: string;
    initiatorRunId: string | null;
    contextRefs: Data[];
    budget: Data;
    /** For the executor alone. It is never sent on. */
    metadata: Data;
  }

  /** What the host stores to find the work again, possibly from another process. */
  export interface DelegationHandle {
    operationId: string;
    executorKey: string;
    sessionId?: string | null;
    turnId?: string | null;
    externalRef?: string | null;
    externalUrl?: string | null;
    remoteStatus?: string | null;
  }

  export interface DelegationResult {
    summary?: string | null;
    text?: string | null;
    artifacts?: Data[];
    usage?: Data;
    remoteStatus?: string | null;
    /** Set when the remote work failed. */
    errorCode?: string | null;
  }

  /** A structured failure. Any error with a non-empty `errorCode` counts as one. */
  export class DelegationError extends Error {
    constructor(message: string, errorCode?: string);
    errorCode: string;
  }

  export interface DelegatedExecutor {
    readonly key: string;
    capabilities(): { multiTurn: boolean; remoteArtifacts: boolean };
    /** May be called again with the same request. */
    dispatch(request: DelegationRequest): Awaitable<DelegationHandle>;
    /** The remote's own word, or null when there is nothing to read. */
    status?(handle: DelegationHandle): Awaitable<string | null>;
    collect?(handle: DelegationHandle): Awaitable<DelegationResult>;
  }

  /** Export it from the subject's file. */
  export interface Subject {
    readonly kind: "one_call" | "executor" | "subagents";
  }

  export interface OneCallOptions {
    backend: Backend;
    /** Variables to set, such as `{ MY_URL: "{a2a.url}" }`. */
    env?: Record<string, string>;
    /** Every call ends within this, even if the backend never answers. */
    deadlineSeconds?: number;
  }

  /** Take only what you use: each one that is read turns on the claims about it. */
  export interface CallContext {
    /** Aborted to cancel the call. */
    signal: AbortSignal;
    /** Lasts from one turn of a conversation to the next. */
    session: Record<string, any>;
    /** The person's decision. It throws if nobody can be asked. */
    approve(tool: string, args?: unknown): boolean;
  }

  /** A function that hands over a task and returns the answer. To throw means "no answer". */
  export function oneCall(
    options: OneCallOptions,
    call: (world: World, task: string, context: CallContext) => Awaitable<string | DelegationResult>,
  ): Subject;

  export interface ExecutorOptions<E> extends Partial<OneCallOptions> {
    /** Two overlapping dispatches of one operation make one work item. */
    concurrentDispatch?: boolean;
    /** After an unknown outcome it may refuse for good, and never creates again. */
    atMostOnce?: boolean;
    /** There is no `status` or `collect`, on purpose. */
    dispatchOnly?: boolean;
    /** What the host calls once it has stored the handle. */
    enqueue?(executor: E, handle: DelegationHandle): unknown;
    /** Works off queued turns. It runs in the background, and again whenever it returns. */
    worker?(executor: E): unknown;
    followUp?(executor: E, handle: DelegationHandle, text: string): Awaitable<DelegationHandle | void>;
    cancel?(executor: E, handle: DelegationHandle): unknown;
    /** Drops the adapter's own record of the work. */
    forget?(executor: E, handle: DelegationHandle): unknown;
  }

  /** `build` runs at each start of a process. A generator cleans up after its `yield`. */
  export function executor<E extends DelegatedExecutor>(
    options: ExecutorOptions<E>,
    build: (world: World) => Awaitable<E | null | undefined> | Generator<E> | AsyncGenerator<E>,
  ): Subject;

  /** The parent's settings, or what a child asks for. In a child, null means "as the parent". */
  export interface AgentSettings {
    name: string;
    instructions: string;
    model: string | null;
    tools: string[] | null;
    gated: string[];
    autoApprove: boolean;
    readOnly: boolean;
    servers: string[] | null;
    excludedServers: string[];
    skills: string[];
    children: string[];
  }

  export interface Limits {
    depth?: number;
    steps?: number;
    stepCeiling?: number;
    modelRequests?: number;
    concurrency?: number;
    handoffCharacters?: number;
    resultCharacters?: number;
    summaryCharacters?: number;
    seconds?: number;
    statePaths?: string[];
  }

  export type Tool = (path: string) => string;

  /** One run of a parent agent. Nothing here is filtered: narrowing a child's settings is the subject's job. */
  export interface Case {
    /** Without `/v1`. */
    modelUrl: string;
    token: string;
    prompt: string;
    workspace: string;
    stateDir: string;
    parent: AgentSettings & { model: string; tools: string[] };
    children: Record<string, AgentSettings>;
    tools: Record<string, Tool>;
    writingTools: string[];
    servers: Record<string, Record<string, Tool>>;
    skills: Record<string, string>;
    limits: Limits;
    /** It throws if nobody can be asked. */
    approve(tool: string, args: Data | string): boolean;
    observe(...event: unknown[]): void;
  }

  /** How a model writes a call, with placeholders such as `{task}` and `{agent}`. */
  export interface Spelling {
    tool: string;
    arguments: Data;
  }

  export interface SubagentsOptions {
    /** The `subagent` claims that the runtime means to keep. `*` is all. */
    promises: string | string[];
    limits?: Limits;
    delegate?: Spelling;
    batch?: Spelling;
    batchItem?: Data;
    stepsArgument?: string;
    readFile?: Spelling;
    writeFile?: Spelling;
    finalAnswer?: Spelling;
    fixedTools?: boolean;
    textCall?: string;
    textOffer?: string;
    requestHeading?: string;
    env?: Record<string, string>;
    /** The code in a result that a parent was shown, or null for a success. */
    failureCode?(result: string): Awaitable<string | null | undefined>;
    transcripts?(given: Case): unknown;
  }

  /** `run` builds a parent from the case, and runs it to its end. With a second parameter, it can be cancelled. */
  export function subagents(
    options: SubagentsOptions,
    run: (given: Case, context: { signal: AbortSignal }) => unknown,
  ): Subject;
}
