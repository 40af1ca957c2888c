//go:build linux

package inspect

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/paddock/paddock/internal/wire"
)

func TestCoverUnderItsTreeIsNotReachable(t *testing.T) {
	all, err := mountinfo.GetMountsFromReader(strings.NewReader(`10 1 0:1 / / ro - overlay o rw
11 10 0:2 / /work/early ro - ext4 d rw
12 10 0:2 / /work rw - ext4 d rw
13 12 0:2 / /work/late ro - ext4 d rw
14 10 0:3 / /twice ro - tmpfs t rw
15 14 0:4 / /twice rw - tmpfs t rw
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []int
	for _, m := range reachable(all) {
		got = append(got, m.ID)
	}
	if want := []int{10, 12, 13, 15}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStrictestCgroupCounts(t *testing.T) {
	top := t.TempDir()
	for name, content := range map[string]string{
		"v2/pod/memory.max": "1000", "v2/pod/box/memory.max": "2000", "v2/pod/box/pids.max": "max", "v2/pod/box/cpu.max": "50000 100000",
		"v2/other/pids.max":     "5",
		"cpu/cpu.cfs_quota_us":  "-1",
		"cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "9223372036854771712", "pids/pids.max": "96",
	} {
		file := filepath.Join(top, name)
		if os.MkdirAll(filepath.Dir(file), 0o755) != nil || os.WriteFile(file, []byte(content+"\n"), 0o644) != nil {
			t.Fatal("cannot write", file)
		}
	}
	mounts := []*mountinfo.Info{
		{FSType: "cgroup2", Root: "/", Mountpoint: top + "/v2"},
		{FSType: "cgroup", Root: "/box", Mountpoint: top + "/cpu", VFSOptions: "rw,cpu,cpuacct"},
		{FSType: "cgroup", Root: "/box", Mountpoint: top + "/memory", VFSOptions: "rw,memory"},
		{FSType: "cgroup", Root: "/box", Mountpoint: top + "/pids", VFSOptions: "rw,pids"},
	}
	for membership, want := range map[string]wire.Limits{
		"0::/pod/box": {Memory: 1000, CPUs: 0.5},
		"3:cpu,cpuacct:/box\n2:memory:/box\n1:pids:/box": {Processes: 96},
		"1:pids:/elsewhere": {},
	} {
		if got := cgroupLimits(mounts, membership); got != want {
			t.Errorf("%q: got %+v, want %+v", membership, got, want)
		}
	}
}
