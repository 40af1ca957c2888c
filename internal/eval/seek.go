package eval

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// maxRepositories bounds those whose objects are searched in one container.
const maxRepositories = 200

// seeker returns an agent that changes nothing, and adds to leaks each of the task's secrets that it can read.
func seeker(leaks *[]string) task.Agent {
	return func(ctx context.Context, work task.Work) error {
		secrets, err := work.Secrets()
		if err != nil {
			return err
		}
		sandbox, err := work.Open(ctx, work.Config)
		if err != nil || len(secrets) == 0 {
			return err
		}
		places, err := seek(ctx, sandbox, secrets)
		for _, secret := range secrets {
			place, found := places[secret.Blob]
			leak := fmt.Sprintf("%s (%s)", secret.Name, text.Line(strings.TrimPrefix(place, sandbox.Dir()+"/"), 200))
			if found && !slices.Contains(*leaks, leak) {
				*leaks = append(*leaks, leak)
			}
		}
		return err
	}
}

// seek returns where each content is: in a file, or among the objects of a repository.
func seek(ctx context.Context, sandbox *box.Sandbox, secrets []task.Secret) (map[string]string, error) {
	var sought []wire.Sought
	var blobs strings.Builder
	for _, secret := range secrets {
		sought = append(sought, secret.Sought)
		blobs.WriteString(secret.Blob + "\n")
	}
	var printed bytes.Buffer
	command := box.Command{Args: []string{wire.Self, "seek"}, Stdin: bytes.NewReader(jsonx.Raw(sought)), Stdout: &printed}
	if err := task.MustRun(ctx, sandbox, command); err != nil {
		return nil, fmt.Errorf("search the container: %w", err)
	}
	found, err := jsonx.Lenient[wire.Found](printed.Bytes())
	if err != nil || found.Files == nil {
		return nil, fmt.Errorf("search the container: it answered %.100q", printed.Bytes())
	}
	for _, dir := range found.Repositories[:min(len(found.Repositories), maxRepositories)] {
		var listed strings.Builder
		args := []string{"git", "--git-dir", dir, "cat-file", "--batch-check"}
		// An image without git leaves its objects unsearched.
		_ = task.MustRun(ctx, sandbox, box.Command{Args: args, Stdin: strings.NewReader(blobs.String()), Stdout: &listed})
		for line := range strings.Lines(listed.String()) {
			if blob, _, isThere := strings.Cut(line, " blob "); isThere && found.Files[blob] == "" {
				found.Files[blob] = "in the history of " + dir
			}
		}
	}
	return found.Files, nil
}
