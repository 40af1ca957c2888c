//go:build linux

package process

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/wire"
)

// An Account is whom a command runs as. The zero value is the guest's own.
type Account struct {
	// Credential is nil for the guest's own user.
	Credential *syscall.Credential
	env        []string
}

func (a Account) environment() []string {
	env := os.Environ()
	for _, entry := range a.env {
		name, _, _ := strings.Cut(entry, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		env = append(env, entry)
	}
	return env
}

// FindUser takes a name or a number. One that the image does not list gets root's group.
func FindUser(name string) *user.User {
	if found, err := user.Lookup(name); err == nil {
		return found
	}
	if found, err := user.LookupId(name); err == nil {
		return found
	}
	return &user.User{Uid: name, Gid: "0", HomeDir: "/"}
}

// LookUp reads a user as an engine would: a name or a number, which need not be listed, and perhaps a group.
func LookUp(spec string) (Account, error) {
	name, group, _ := strings.Cut(cmp.Or(spec, "0"), ":")
	found := FindUser(name)
	if named, err := user.LookupGroup(group); err == nil {
		group = named.Gid
	}
	others, _ := found.GroupIds() // an unlisted user has none
	var ids []uint32
	for _, id := range append([]string{found.Uid, cmp.Or(group, found.Gid)}, others...) {
		number, err := strconv.ParseUint(id, 10, 32)
		if err != nil {
			return Account{}, fmt.Errorf("the image has no user %q", spec)
		}
		ids = append(ids, uint32(number))
	}
	a := Account{env: []string{"HOME=" + found.HomeDir}}
	credential := &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	if int(credential.Uid) != os.Getuid() || int(credential.Gid) != os.Getgid() {
		a.Credential = credential
	}
	return a, nil
}

// UnprivilegedUser returns the image's user, or if that is root the owner of its data, to whom its entry point would change.
func UnprivilegedUser(r wire.Unprivileged) string {
	if as, err := LookUp(r.User); err == nil && as.Credential != nil && as.Credential.Uid != 0 {
		return fmt.Sprintf("%d:%d", as.Credential.Uid, as.Credential.Gid)
	}
	for _, dir := range append(r.Volumes, ".") {
		var stat syscall.Stat_t
		if syscall.Stat(dir, &stat) == nil && stat.Uid != 0 {
			return fmt.Sprintf("%d:%d", stat.Uid, stat.Gid)
		}
	}
	return wire.Nobody
}
