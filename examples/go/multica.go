package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 50
	maxSearchHits  = 1000
	tooLarge       = "This task completed, but its output was too large to post"

	codeNotFound      = "delegation_not_found"
	codeRequestFailed = "multica_request_failed"
	codeReplyInvalid  = "multica_reply_invalid"
)

// Multica is an Executor. Multica has no idempotency key, so the first line of each issue is a marker, which a
// dispatch looks for before it creates. The host must not run two dispatches of one operation at once.
type Multica struct {
	baseURL, token, workspaceID, agentID string
	client                               *http.Client
}

type issue struct {
	ID          string `json:"id"`
	Status      string `json:"status"`
	Category    string `json:"status_category"`
	Description string `json:"description"`
}

type run struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Error  string `json:"error"`
	Result struct {
		Output string `json:"output"`
	} `json:"result"`
}

type comment struct {
	RunID       string `json:"source_task_id"`
	Type        string `json:"type"`
	Content     string `json:"content"`
	Attachments []struct {
		// "url" is a private storage path, and "download_url" expires.
		URL string `json:"markdown_url"`
	} `json:"attachments"`
}

// NewMultica needs every setting. There are no defaults to fall back on.
func NewMultica(baseURL, token, workspaceID, agentID string) (*Multica, error) {
	if baseURL == "" || token == "" || workspaceID == "" || agentID == "" {
		return nil, &Failure{"executor_unavailable", "Multica needs a URL, a token, a workspace and an agent"}
	}
	return &Multica{strings.TrimRight(baseURL, "/"), token, workspaceID, agentID, &http.Client{Timeout: requestTimeout}}, nil
}

func (m *Multica) Key() string { return "multica" }

func (m *Multica) Capabilities() Capabilities { return Capabilities{RemoteArtifacts: true} }

func (m *Multica) Dispatch(ctx context.Context, request Request) (Handle, error) {
	// A digest is safe to search for, and never a prefix of another.
	digest := sha256.Sum256([]byte(request.OperationID))
	marker := fmt.Sprintf("delegation-%x", digest[:16])
	own, err := m.find(ctx, marker)
	if err == nil && own == nil {
		own, err = m.create(ctx, marker, request.Task)
	}
	if err != nil {
		return Handle{}, err
	}
	// The UUID, since the identifier changes with the workspace's prefix.
	return Handle{OperationID: request.OperationID, ExecutorKey: m.Key(), ExternalRef: own.ID, RemoteStatus: own.Status}, nil
}

func (m *Multica) Status(ctx context.Context, handle Handle) (*string, error) {
	own, err := m.fetch(ctx, handle)
	if failure := (*Failure)(nil); errors.As(err, &failure) && failure.Code == codeNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &own.Status, nil
}

func (m *Multica) Collect(ctx context.Context, handle Handle) (Result, error) {
	own, err := m.fetch(ctx, handle)
	if err != nil {
		return Result{}, err
	}
	// Runs before comments: once a run has ended, all that it wrote is there to read.
	var runs []run
	if err := m.call(ctx, http.MethodGet, "/api/issues/"+own.ID+"/task-runs", nil, &runs); err != nil {
		return Result{}, err
	}
	state := stateOf(own, runs)
	if state == "working" {
		return Result{}, &Failure{"delegation_not_ready", "the agent has not delivered yet"}
	}
	var comments []comment
	if err := m.call(ctx, http.MethodGet, "/api/issues/"+own.ID+"/comments", nil, &comments); err != nil {
		return Result{}, err
	}
	last := deliveryOf(comments, runs)
	if state != "delivered" {
		failed := Result{RemoteStatus: own.Status, ErrorCode: "multica_work_" + state}
		if state == "blocked" && last != nil {
			failed.Summary = last.Content // The agent's question.
		} else if len(runs) > 0 {
			failed.Summary = runs[0].Error
		}
		return failed, nil
	}
	if last == nil {
		return Result{RemoteStatus: own.Status, ErrorCode: "multica_no_result"}, nil
	}
	result := Result{Summary: headline(last.Content, 200), Text: last.Content, RemoteStatus: own.Status}
	for _, attachment := range last.Attachments {
		result.Artifacts = append(result.Artifacts, map[string]any{"kind": "url", "url": attachment.URL})
	}
	return result, nil
}

// deliveryOf gives the last word of the newest completed run that has one.
func deliveryOf(comments []comment, runs []run) *comment {
	for _, one := range runs {
		var last *comment
		for i, posted := range comments {
			if one.Status == "completed" && posted.RunID == one.ID && (last == nil || posted.Type == "comment") {
				last = &comments[i]
			}
		}
		if last == nil {
			continue
		}
		// The server posts a run's output only if the run has posted nothing, and a notice if it is long.
		if one.Result.Output != "" && (last.Type != "comment" || strings.HasPrefix(last.Content, tooLarge)) {
			return &comment{Content: one.Result.Output, Attachments: last.Attachments}
		}
		if last.Type == "comment" {
			return last
		}
	}
	return nil
}

// stateOf takes runs newest first. A run that ends, well or badly, may leave the status as it was.
func stateOf(own *issue, runs []run) string {
	category := own.Category
	if category == "" {
		category = own.Status
	}
	count := map[string]int{}
	for _, one := range runs {
		count[one.Status]++
	}
	handedOver := category == "in_review" || category == "done"
	switch {
	case category == "cancelled":
		return "cancelled"
	case count["completed"]+count["failed"]+count["cancelled"] < len(runs):
		return "working"
	case handedOver && count["completed"] > 0:
		return "delivered"
	case len(runs) == 0 || runs[0].Status != "completed": // A run is queued before the create returns, or never.
		return "failed"
	case category == "blocked":
		return "blocked"
	}
	return "delivered"
}

// find fails if it cannot tell: a failed search is not an absence.
func (m *Multica) find(ctx context.Context, marker string) (*issue, error) {
	for offset := 0; offset < maxSearchHits; offset += pageSize {
		var page struct {
			Issues []issue `json:"issues"`
		}
		target := fmt.Sprintf("/api/issues/search?q=%s&include_closed=true&limit=%d&offset=%d", marker, pageSize, offset)
		if err := m.call(ctx, http.MethodGet, target, nil, &page); err != nil {
			return nil, err
		}
		if page.Issues == nil {
			return nil, &Failure{codeReplyInvalid, "the search gave no list of issues"}
		}
		for i, hit := range page.Issues {
			// Search also matches comments and quotations.
			if headline(hit.Description, 100) == marker {
				return &page.Issues[i], nil
			}
		}
		if len(page.Issues) < pageSize {
			return nil, nil
		}
	}
	return nil, &Failure{codeRequestFailed, "too many issues quote this operation's marker"}
}

// create does not retry. After a failure, only a new search can tell whether the issue was made.
func (m *Multica) create(ctx context.Context, marker, task string) (*issue, error) {
	task = strings.ReplaceAll(task, "\x00", "\ufffd") // PostgreSQL refuses NUL.
	title := headline(task, 120)
	if title == "" {
		title = "Delegated task"
	}
	return m.callForIssue(ctx, http.MethodPost, "/api/issues", map[string]any{
		"title":       title,
		"description": marker + "\n\n" + task,
		// Assigned in the same request, so that no crash leaves an issue that nobody works on.
		"assignee_type": "agent",
		"assignee_id":   m.agentID,
		// Two operations may share a title.
		"allow_duplicate": true,
	})
}

func (m *Multica) fetch(ctx context.Context, handle Handle) (*issue, error) {
	if handle.ExternalRef == "" {
		return nil, &Failure{"delegation_handle_invalid", "the handle names no issue"}
	}
	return m.callForIssue(ctx, http.MethodGet, "/api/issues/"+url.PathEscape(handle.ExternalRef), nil)
}

func (m *Multica) callForIssue(ctx context.Context, method, target string, body any) (*issue, error) {
	var reply issue
	if err := m.call(ctx, method, target, body, &reply); err != nil {
		return nil, err
	}
	if reply.ID == "" || reply.Status == "" {
		return nil, &Failure{codeReplyInvalid, "Multica's reply is not an issue"}
	}
	return &reply, nil
}

// call quotes no reply in its errors, since a proxy may echo the request and its token.
func (m *Multica) call(ctx context.Context, method, target string, body, reply any) error {
	path, _, _ := strings.Cut(target, "?")
	what := method + " " + path
	status, data, err := m.exchange(ctx, method, target, body)
	switch {
	case err != nil:
		return &Failure{codeRequestFailed, what + ": no whole reply"}
	// A 404 can also mean lost access to the workspace. Only its text tells.
	case status == http.StatusNotFound && bytes.Contains(data, []byte(`"issue not found"`)):
		return &Failure{codeNotFound, what + ": HTTP 404"}
	case status/100 != 2:
		return &Failure{codeRequestFailed, fmt.Sprintf("%s: HTTP %d", what, status)}
	case json.Unmarshal(data, reply) != nil:
		return &Failure{codeReplyInvalid, what + ": not the JSON that was expected"}
	}
	return nil
}

func (m *Multica) exchange(ctx context.Context, method, target string, body any) (int, []byte, error) {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return 0, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, m.baseURL+target, &encoded)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+m.token)
	request.Header.Set("X-Workspace-ID", m.workspaceID)
	request.Header.Set("Content-Type", "application/json")
	response, err := m.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, data, err
}

// headline is the first line, cut between characters.
func headline(text string, maxCharacters int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return fmt.Sprintf("%.*s", maxCharacters, strings.TrimSpace(line))
}
