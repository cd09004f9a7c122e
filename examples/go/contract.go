package main

import "context"

// Request is a task to hand over. Metadata is for the executor alone, and is never sent on.
type Request struct {
	OperationID    string           `json:"operation_id"`
	ProjectID      string           `json:"project_id"`
	Task           string           `json:"task"`
	InitiatorRunID string           `json:"initiator_run_id"`
	ContextRefs    []map[string]any `json:"context_refs"`
	Budget         map[string]any   `json:"budget"`
	Metadata       map[string]any   `json:"metadata"`
}

// Handle is what the host stores to find the work again, possibly from another process.
type Handle struct {
	OperationID  string `json:"operation_id"`
	ExecutorKey  string `json:"executor_key"`
	SessionID    string `json:"session_id,omitempty"`
	TurnID       string `json:"turn_id,omitempty"`
	ExternalRef  string `json:"external_ref,omitempty"`
	ExternalURL  string `json:"external_url,omitempty"`
	RemoteStatus string `json:"remote_status,omitempty"`
}

// Result is what the worker delivered. ErrorCode is set when the remote work failed.
type Result struct {
	Summary      string           `json:"summary,omitempty"`
	Text         string           `json:"text,omitempty"`
	Artifacts    []map[string]any `json:"artifacts,omitempty"`
	Usage        map[string]any   `json:"usage,omitempty"`
	RemoteStatus string           `json:"remote_status,omitempty"`
	ErrorCode    string           `json:"error_code,omitempty"`
}

// Capabilities says whether a session can be continued, and whether artifacts are URL references only.
type Capabilities struct {
	MultiTurn       bool `json:"multi_turn"`
	RemoteArtifacts bool `json:"remote_artifacts"`
}

// Executor hands a task to an outside party, and later reads its result. Calls may overlap.
type Executor interface {
	Key() string
	Capabilities() Capabilities
	// Dispatch may be called again with the same request.
	Dispatch(ctx context.Context, request Request) (Handle, error)
	// Status gives the remote's own word, or nil when there is nothing to read.
	Status(ctx context.Context, handle Handle) (*string, error)
	Collect(ctx context.Context, handle Handle) (Result, error)
}

// Failure is a structured failure.
type Failure struct {
	Code    string
	Message string
}

func (f *Failure) Error() string { return f.Message }
