// The DelegatedExecutor contract. Field names are those on the wire.

export interface DelegationRequest {
  operation_id: string;
  project_id: string;
  task: string;
  initiator_run_id: string | null;
  context_refs: Record<string, unknown>[];
  budget: Record<string, unknown>;
  /** For the executor alone. It is never sent on. */
  metadata: Record<string, unknown>;
}

/** What the host stores to find the work again, possibly from another process. */
export interface DelegationHandle {
  operation_id: string;
  executor_key: string;
  session_id?: string | null;
  turn_id?: string | null;
  external_ref?: string | null;
  external_url?: string | null;
  remote_status?: string | null;
}

export interface DelegationResult {
  summary?: string | null;
  text?: string | null;
  artifacts?: Record<string, unknown>[];
  usage?: Record<string, unknown>;
  remote_status?: string | null;
  /** Set when the remote work failed. */
  error_code?: string | null;
}

export interface DelegatedExecutor {
  readonly key: string;
  capabilities(): { multi_turn: boolean; remote_artifacts: boolean };
  /** May be called again with the same request. */
  dispatch(request: DelegationRequest): Promise<DelegationHandle>;
  /** The remote's own word, or null when there is nothing to read. */
  status(handle: DelegationHandle): Promise<string | null>;
  collect(handle: DelegationHandle): Promise<DelegationResult>;
}

/** A structured failure. */
export class DelegationError extends Error {
  override readonly name = "DelegationError";
  readonly errorCode: string;

  constructor(message: string, errorCode: string) {
    super(message);
    this.errorCode = errorCode;
  }
}
