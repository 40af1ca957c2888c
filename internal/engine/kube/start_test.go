package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
)

// The statuses of pods.
const (
	pending     = `{"phase": "Pending"}`
	unscheduled = `{"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]}`
	pulling     = `{"containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull", "message": "slow"}}}]}`
	noImage     = `{"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff", "message": "denied"}}}]}`
	loading     = `{"podIP": "192.0.2.1", "initContainerStatuses": [{"name": "loader", "state": {"running": {}}}]}`
	noAddress   = `{"containerStatuses": [{"name": "sandbox", "state": {"running": {}}}]}`
	running     = `{"podIP": "192.0.2.2", "containerStatuses": [{"name": "sandbox", "state": {"running": {}}}]}`
	initFailed  = `{"phase": "Failed",
		"initContainerStatuses": [{"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137, "message": "full"}}}],
		"containerStatuses": [{"state": {"waiting": {"reason": "PodInitializing"}}}]}`
	evicted = `{"phase": "Failed", "reason": "Evicted", "message": "disk",
		"containerStatuses": [{"state": {"terminated": {"exitCode": 137}}}]}`
	succeeded = `{"phase": "Succeeded", "containerStatuses": [{"state": {"terminated": {"exitCode": 0}}}]}`
)

func podWith(t *testing.T, status string) *core.Pod {
	p := &core.Pod{}
	Check(t, json.Unmarshal([]byte(status), &p.Status))
	return p
}

func TestStateSaysWhyAPodDoesNotRun(t *testing.T) {
	type diagnosis struct {
		why   string
		final bool
	}
	of := func(p *core.Pod) diagnosis {
		why, final := state(p)
		return diagnosis{why, final}
	}
	for status, want := range map[string]diagnosis{
		pending:     {"it is in phase Pending", false},
		unscheduled: {"no node takes it: no room", false},
		pulling:     {"ErrImagePull: slow", false},
		noImage:     {"ImagePullBackOff: denied", true},
		initFailed:  {"OOMKilled, exit code 137 full", true},
		evicted:     {"Evicted disk", true},
		succeeded:   {"it is in phase Succeeded", true},
	} {
		Equal(t, of(podWith(t, status)), want)
	}
	deleted := podWith(t, running)
	deleted.DeletionTimestamp = new(meta.Now())
	Equal(t, of(deleted), diagnosis{"it was deleted or evicted", true})
}

func TestRetryWaitsForRoomButNotForAVerdict(t *testing.T) {
	silence := errors.New("connection refused")
	broken := apierrors.NewInternalError(errors.New("broken"))
	for name, c := range map[string]struct {
		failure  error
		lasts    time.Duration
		succeeds bool
	}{
		"a full quota":          {forbidden("exceeded quota"), 4 * time.Minute, true},
		"a quota that stays so": {forbidden("exceeded quota"), 6 * time.Minute, false},
		"a conflict":            {apierrors.NewConflict(core.Resource("pods"), "p", silence), 4 * time.Minute, true},
		"too many requests":     {apierrors.NewTooManyRequests("later", 0), 4 * time.Minute, true},
		"a short silence":       {silence, maxSilence / 2, true},
		"a long silence":        {silence, 2 * maxSilence, false},
		"a short fault":         {broken, maxSilence / 2, true},
		"a long fault":          {broken, 2 * maxSilence, false},
		"a refusal":             {forbidden("no"), time.Nanosecond, false},
	} {
		t.Run(name, func(t *testing.T) {
			// The clock in here is not the machine's.
			synctest.Test(t, func(t *testing.T) {
				cluster := &Cluster{Settings: Settings{StartTimeout: 5 * time.Minute}}
				start := time.Now()
				err := cluster.retry(t.Context(), func() error {
					if time.Since(start) < c.lasts {
						return c.failure
					}
					return nil
				})
				Equal(t, err == nil, c.succeeds)
				Equal(t, errors.Is(err, c.failure), !c.succeeds)
			})
		})
	}
}

// watches gives each watch its statuses, and then ends it. The last one stays open, and calls then.
func (f *fake) watches(then func(), statuses ...[]string) {
	f.answer("GET "+podsPath+"/{name}", &core.Pod{})
	var count atomic.Int64
	f.HandleFunc("GET "+podsPath, func(w http.ResponseWriter, r *http.Request) {
		n := int(count.Add(1))
		w.Header().Set("Content-Type", "application/json")
		for _, status := range statuses[n-1] {
			fmt.Fprintf(w, `{"type": "MODIFIED", "object": {"kind": "Pod", "apiVersion": "v1", "status": %s}}`, status)
		}
		if n == len(statuses) {
			_ = http.NewResponseController(w).Flush()
			then()
			<-r.Context().Done()
		}
	})
}

func TestAwaitOutlastsAWatchThatEnds(t *testing.T) {
	f := newFake(t, Settings{})
	f.watches(func() {}, []string{pending, unscheduled}, []string{pulling, loading, noAddress, running})
	Equal(t, Must(f.await(t.Context(), "p", sandboxRole))(t).Status.PodIP, "192.0.2.2")
}

func TestAwaitEndsWithItsCallerOrItsTime(t *testing.T) {
	f := newFake(t, Settings{})
	ctx, cancel := context.WithCancelCause(t.Context())
	f.watches(func() { cancel(errors.New("aborted")) }, []string{unscheduled})
	_, err := f.await(ctx, "p", sandboxRole)
	Equal(t, fmt.Sprint(err), "aborted")

	f = newFake(t, Settings{StartTimeout: time.Nanosecond})
	_, err = f.await(t.Context(), "p", sandboxRole)
	Fails(t, err, "pod p did not start in 1ns: nothing is known of it")
}

func TestPodThatCannotStartIsRemoved(t *testing.T) {
	f := newFake(t, Settings{AcceptUnenforcedNetwork: true})
	created := make(chan *core.Pod, 2)
	f.HandleFunc("POST "+podsPath, func(w http.ResponseWriter, r *http.Request) {
		p := &core.Pod{}
		Equal(t, json.NewDecoder(r.Body).Decode(p), nil)
		created <- p
		// The first attempt goes through, although its answer says otherwise.
		if len(created) == 1 {
			send(w, apierrors.NewInternalError(errors.New("lost")))
		} else {
			send(w, apierrors.NewAlreadyExists(core.Resource("pods"), p.Name))
		}
	})
	f.watches(func() {}, []string{pulling, noImage})
	_, err := f.Start(t.Context(), specWith())
	Fails(t, err, "cannot start: ImagePullBackOff: denied")
	Equal(t, len(created), 2)
	p := <-created
	Equal(t, p.Spec.Containers[0].Image, f.builder.pushed[0])
	Equal(t, f.deletions(), []string{p.Name})
}

func TestRefusedPodSaysWhatToDo(t *testing.T) {
	f := newFake(t, Settings{AcceptUnenforcedNetwork: true})
	f.answer("POST "+podsPath, forbidden(`violates PodSecurity "restricted"`))
	asRoot := specWith()
	asRoot.Installs = true
	_, err := f.Start(t.Context(), asRoot)
	Fails(t, err, "needs a namespace at the baseline level")
	Equal(t, errors.Is(err, engine.ErrRootRefused), true)

	f = newFake(t, Settings{})
	f.hasPolicies(t, denyAll)
	f.answer("POST "+podsPath, forbidden("no role"))
	_, err = f.Start(t.Context(), specWith())
	Fails(t, err, "start the pod against which the network is checked: create a pod", "compare namespace work")
}

func TestStderrSaysWhatBecameOfThePod(t *testing.T) {
	f := newFake(t, Settings{})
	f.answer("GET "+podsPath+"/gone", notFound())
	f.answer("GET "+podsPath+"/full", podWith(t, evicted))
	Equal(t, (&pod{cluster: f.Cluster, name: "gone"}).Stderr(), "pod gone was deleted")
	p := &pod{cluster: f.Cluster, name: "full"}
	fmt.Fprintln(&p.stderr, "last words")
	Equal(t, p.Stderr(), "last words\npod full: Evicted disk")
}

func TestOnlyTheLastStreamDeletesItsPod(t *testing.T) {
	f := newFake(t, Settings{})
	for _, container := range []string{loaderRole, sandboxRole} {
		p := &pod{cluster: f.Cluster, name: "of-" + container, container: container, hangUp: func() {}}
		Check(t, errors.Join(p.Close(), p.Close()))
	}
	Equal(t, f.deletions(), []string{"of-sandbox"})
}
