package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/docker/api/types/build"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth"
	"github.com/moby/buildkit/session/upload"
	"google.golang.org/grpc"
)

// sendToBuildKit builds with a session beside the request, over which BuildKit asks for the context and the
// user's credentials. With the containerd store, Docker 26 cannot read a context from the request itself.
func (d *Engine) sendToBuildKit(
	ctx context.Context, content io.Reader, options build.ImageBuildOptions, file *configfile.ConfigFile, out *output,
) error {
	spooled, err := os.CreateTemp("", "paddock-context-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(spooled.Name()) }()
	defer spooled.Close()
	size, err := io.Copy(spooled, content)
	if err != nil {
		return fmt.Errorf("write the build's context: %w", err)
	}
	s, err := session.NewSession(ctx, "")
	if err != nil {
		return err
	}
	s.Allow(&loginServer{file: file})
	s.Allow(&contextServer{archive: spooled, size: size})
	options.RemoteContext = "http://buildkit-session/" + s.ID()
	dial := func(ctx context.Context, protocol string, headers map[string][]string) (net.Conn, error) {
		return d.client.DialHijack(ctx, "/session", protocol, headers)
	}
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx, dial) }()
	options.Version = build.BuilderBuildKit
	options.SessionID = s.ID()
	err = d.sendBuild(ctx, nil, options, out)
	_ = s.Close() // never fails
	errSession := <-ended
	if err == nil {
		return nil
	}
	return errors.Join(err, errSession)
}

// A contextServer sends the context as often as it is asked.
// BuildKit's own provider sends it once, and a frontend that is newer than the engine asks again.
type contextServer struct {
	archive io.ReaderAt
	size    int64
}

func (c *contextServer) Register(server *grpc.Server) { upload.RegisterUploadServer(server, c) }

func (c *contextServer) Pull(stream upload.Upload_PullServer) error {
	const chunk = 1 << 20
	for sent := int64(0); sent < c.size; sent += chunk {
		data := make([]byte, min(chunk, c.size-sent))
		if _, err := c.archive.ReadAt(data, sent); err != nil {
			return err
		}
		if err := stream.Send(&upload.BytesMessage{Data: data}); err != nil {
			return err
		}
	}
	return nil
}

// A loginServer answers with what `docker login` stored, and leaves the fetching of tokens to the engine.
// BuildKit's own provider would link its whole client, and write to Docker's directory.
type loginServer struct {
	auth.UnimplementedAuthServer
	file *configfile.ConfigFile
}

func (l *loginServer) Register(server *grpc.Server) { auth.RegisterAuthServer(server, l) }

func (l *loginServer) Credentials(_ context.Context, request *auth.CredentialsRequest) (*auth.CredentialsResponse, error) {
	login := loginFor(l.file, request.GetHost())
	if login.IdentityToken != "" {
		return &auth.CredentialsResponse{Secret: login.IdentityToken}, nil
	}
	return &auth.CredentialsResponse{Username: login.Username, Secret: login.Password}, nil
}
