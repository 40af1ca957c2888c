package docker

import (
	"strings"
	"testing"

	"github.com/moby/buildkit/session/upload"

	. "github.com/paddock/paddock/internal/testenv"
)

type receiver struct {
	upload.Upload_PullServer
	got strings.Builder
}

func (r *receiver) Send(message *upload.BytesMessage) error {
	_, err := r.got.Write(message.GetData())
	return err
}

func TestContextCanBeFetchedTwice(t *testing.T) {
	content := strings.Repeat("0123456789", 250_001)
	server := &contextServer{archive: strings.NewReader(content), size: int64(len(content))}
	for range 2 {
		var r receiver
		Check(t, server.Pull(&r))
		Equal(t, r.got.String() == content, true)
	}
}
