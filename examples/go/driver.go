// A driver for delegate-check, which speaks protocol 1 on standard input and output.
//
//	go build -o driver . && delegate-check run --command ./driver
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
)

type world struct {
	// StateDir outlives a restart. Nothing else does.
	StateDir string `json:"state_dir"`
	Multica  struct {
		URL         string `json:"url"`
		Token       string `json:"token"`
		WorkspaceID string `json:"workspace_id"`
		AgentID     string `json:"agent_id"`
	} `json:"multica"`
}

// To check another adapter, change build and declaration.
func build(w world) (Executor, error) {
	return NewMultica(w.Multica.URL, w.Multica.Token, w.Multica.WorkspaceID, w.Multica.AgentID)
}

var declaration = map[string]any{"protocol": 1, "deadline_seconds": 120, "checks_settings": true}

type call struct {
	ID     int    `json:"id"`
	Method string `json:"method"`
	Params struct {
		World   world   `json:"world"`
		Request Request `json:"request"`
		Handle  Handle  `json:"handle"`
	} `json:"params"`
}

type driver struct {
	executor Executor
	writing  sync.Mutex
}

func main() {
	var d driver
	// A Decoder, because a line can be longer than a Scanner allows.
	calls := json.NewDecoder(os.Stdin)
	for {
		var c call
		if err := calls.Decode(&c); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if c.Method == "start" {
			d.answer(c) // Before any goroutine that reads the executor.
		} else {
			go d.answer(c)
		}
	}
}

func (d *driver) answer(c call) {
	line := map[string]any{"id": c.ID}
	if result, err := d.perform(context.Background(), c); err == nil {
		line["result"] = result
	} else if failure := (*Failure)(nil); errors.As(err, &failure) {
		line["error"] = map[string]string{"message": err.Error(), "error_code": failure.Code}
	} else {
		line["error"] = map[string]string{"message": err.Error(), "type": fmt.Sprintf("%T", err)}
	}
	d.writing.Lock()
	defer d.writing.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(line); err != nil {
		log.Fatal(err)
	}
}

func (d *driver) perform(ctx context.Context, c call) (result any, err error) {
	switch c.Method {
	case "start":
		d.executor, err = build(c.Params.World)
		return declaration, err
	case "describe":
		return map[string]any{"key": d.executor.Key(), "capabilities": d.executor.Capabilities()}, nil
	case "dispatch":
		return d.executor.Dispatch(ctx, c.Params.Request)
	case "status":
		return d.executor.Status(ctx, c.Params.Handle)
	case "collect":
		return d.executor.Collect(ctx, c.Params.Handle)
	case "stop":
		return nil, nil
	}
	return nil, fmt.Errorf("unknown method %q", c.Method)
}
