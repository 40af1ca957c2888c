package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

const (
	podsPath = "/api/v1/namespaces/work/pods"
	imageID  = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
)

// builder stands in for the Docker engine.
type builder struct {
	engine.Engine
	pushed  []string
	failure error
}

func (*builder) Info() engine.Info {
	return engine.Info{Name: "Docker", Version: "26", Arch: "arm64", SELinux: true}
}

func (b *builder) Push(_ context.Context, _, name string) error {
	b.pushed = append(b.pushed, name)
	return b.failure
}

// A fake is a Cluster, and the API server on loopback that it talks to.
type fake struct {
	*Cluster
	*http.ServeMux
	server  *httptest.Server
	builder *builder

	mu      sync.Mutex
	deleted []string
}

func newFake(t *testing.T, settings Settings) *fake {
	f := &fake{ServeMux: http.NewServeMux(), builder: &builder{}}
	f.server = httptest.NewServer(f.ServeMux)
	t.Cleanup(f.server.Close)
	f.HandleFunc("DELETE "+podsPath+"/{name}", func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.deleted = append(f.deleted, r.PathValue("name"))
		send(w, &core.Pod{})
	})
	kubeconfig := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "work"}}]}`, f.server.URL)
	t.Setenv("KUBECONFIG", Dir(t, Files{"config": kubeconfig})+"/config")
	settings.Registry = "registry.example.com/paddock"
	f.Cluster = Must(settings.Dial(f.builder))(t).(*Cluster)
	return f
}

func (f *fake) deletions() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.deleted)
}

// answer gives one object to each request that matches a pattern.
func (f *fake) answer(pattern string, object any) {
	f.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { send(w, object) })
}

// send writes an object, or an error as the API does.
func send(w http.ResponseWriter, object any) {
	w.Header().Set("Content-Type", "application/json")
	if failure, ok := object.(*apierrors.StatusError); ok {
		status := failure.ErrStatus
		status.TypeMeta = meta.TypeMeta{Kind: "Status", APIVersion: "v1"}
		w.WriteHeader(int(status.Code))
		object = status
	}
	_ = json.NewEncoder(w).Encode(object)
}

func forbidden(why string) *apierrors.StatusError {
	return apierrors.NewForbidden(core.Resource("pods"), "p", errors.New(why))
}

func notFound() *apierrors.StatusError { return apierrors.NewNotFound(core.Resource("pods"), "p") }

func TestDialFillsInTheSettings(t *testing.T) {
	f := newFake(t, Settings{})
	Equal(t, f.Info(), engine.Info{Name: "Kubernetes", Address: f.server.URL + " in namespace work", Arch: "arm64", Remote: true})
	Equal(t, f.RequestShare, 0.25)
	Equal(t, []time.Duration{f.StartTimeout, f.Deadline}, []time.Duration{5 * time.Minute, 24 * time.Hour})
	Equal(t, newFake(t, Settings{Namespace: "other"}).Namespace, "other")

	_, err := Settings{}.Dial(f.builder)
	Fails(t, err, "set registry under [kubernetes]")
	_, err = Settings{Registry: f.Registry, Context: "missing"}.Dial(f.builder)
	Fails(t, err, "missing", "correct context under [kubernetes]")
}

func TestErrorsCarryTheirRemedy(t *testing.T) {
	const compare = "; compare namespace work with Paddock's deploy/kubernetes"
	for want, failure := range map[string]*apierrors.StatusError{
		"list pods: expired; log in to the cluster again":  apierrors.NewUnauthorized("expired"),
		`list pods: pods "p" is forbidden: no` + compare:   forbidden("no"),
		`list pods: pods "p" not found` + compare:          notFound(),
		"list pods: Internal error occurred: it is broken": apierrors.NewInternalError(errors.New("it is broken")),
	} {
		f := newFake(t, Settings{})
		f.answer("GET "+podsPath, failure)
		Equal(t, fmt.Sprint(f.Sweep(t.Context(), "scope", nil)), want)
	}
	f := newFake(t, Settings{})
	f.HandleFunc("GET "+podsPath, func(w http.ResponseWriter, _ *http.Request) { send(w, "not an object") })
	Fails(t, f.Sweep(t.Context(), "scope", nil), "the cluster at "+f.server.URL+" does not answer")
}

func TestSweepSparesWhatMayBeInUse(t *testing.T) {
	pod := func(name, scope, owner string, phase core.PodPhase, age time.Duration) core.Pod {
		return core.Pod{
			ObjectMeta: meta.ObjectMeta{
				Name:              name,
				Labels:            labelsOf(engine.Spec{Scope: scope, Owner: owner}, sandboxRole),
				CreationTimestamp: meta.NewTime(time.Now().Add(-age)),
			},
			Status: core.PodStatus{Phase: phase},
		}
	}
	f := newFake(t, Settings{})
	f.HandleFunc("GET "+podsPath, func(w http.ResponseWriter, r *http.Request) {
		Equal(t, r.URL.Query().Get("labelSelector"), roleLabel)
		send(w, &core.PodList{Items: []core.Pod{
			pod("in-use", "ours", "alive", core.PodRunning, 48*time.Hour),
			pod("owner-will-ask-why", "ours", "alive", core.PodFailed, 0),
			pod("gone-meanwhile", "ours", "dead", core.PodRunning, 0),
			pod("guarded", "ours", "dead", core.PodRunning, 0),
			pod("orphan", "ours", "dead", core.PodRunning, 0),
			pod("theirs-running", "theirs", "dead", core.PodRunning, 48*time.Hour),
			pod("theirs-starting", "theirs", "dead", core.PodPending, time.Minute),
			pod("theirs-stuck", "theirs", "alive", core.PodPending, 2*time.Hour),
			pod("theirs-ended", "theirs", "alive", core.PodSucceeded, 0),
		}})
	})
	f.answer("DELETE "+podsPath+"/gone-meanwhile", notFound())
	f.answer("DELETE "+podsPath+"/guarded", forbidden("no"))
	err := f.Sweep(t.Context(), "ours", func(owner string) bool { return owner == "alive" })
	Fails(t, err, "delete pod guarded")
	Lacks(t, err.Error(), "gone-meanwhile")
	Equal(t, f.deletions(), []string{"orphan", "theirs-stuck", "theirs-ended"})
}

func TestImageIsPushedOnceUnlessThatFails(t *testing.T) {
	const name = "registry.example.com/paddock:0123456789abcdef0123456789abcdef"
	f := newFake(t, Settings{})
	f.builder.failure = errors.New("denied")
	_, err := f.publish(t.Context(), imageID)
	Fails(t, err, "denied; run `docker login`")
	f.builder.failure = nil
	for range 2 {
		Equal(t, Must(f.publish(t.Context(), imageID))(t), name)
	}
	Equal(t, f.builder.pushed, []string{name, name})
}

func TestCheckNamesWhatTheNamespaceLacks(t *testing.T) {
	for want, c := range map[string]struct {
		denied, level          string
		noQuota, noPolicy, lax bool
	}{
		"Pod Security is restricted, there is a quota, and NetworkPolicy denies all": {level: "restricted"},
		"Pod Security is baseline, there is a quota, and the network is NOT checked": {level: "baseline", noPolicy: true, lax: true},

		"error: in namespace work you may not create pods/attach, get pods/attach;": {denied: `"subresource":"attach"`},
		"error: in namespace work you may not list networkpolicies;":                {denied: `"group":"networking.k8s.io"`},
		"error: namespace work enforces no Pod Security level":                      {level: "privileged"},
		"error: namespace work has no ResourceQuota":                                {level: "restricted", noQuota: true},
		"error: namespace work has no NetworkPolicy":                                {level: "restricted", noPolicy: true},
	} {
		f := newFake(t, Settings{AcceptUnenforcedNetwork: c.lax})
		f.HandleFunc("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", func(w http.ResponseWriter, r *http.Request) {
			var review json.RawMessage
			Equal(t, json.NewDecoder(r.Body).Decode(&review), nil)
			Contains(t, string(review), `"namespace":"work"`)
			fmt.Fprintf(w, `{"status": {"allowed": %v}}`, c.denied == "" || !strings.Contains(string(review), c.denied))
		})
		labels := map[string]string{"pod-security.kubernetes.io/enforce": c.level}
		f.answer("GET /api/v1/namespaces/work", &core.Namespace{ObjectMeta: meta.ObjectMeta{Labels: labels}})
		quotas := &core.ResourceQuotaList{Items: []core.ResourceQuota{{}}}
		if c.noQuota {
			quotas.Items = nil
		}
		f.answer("GET /api/v1/namespaces/work/resourcequotas", quotas)
		if c.noPolicy {
			f.hasPolicies(t)
		} else {
			f.hasPolicies(t, denyAll)
		}
		verdict, err := f.Check(t.Context())
		if err != nil {
			verdict = "error: " + err.Error()
		}
		Contains(t, verdict, want)
	}
}
