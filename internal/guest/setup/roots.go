//go:build linux

package setup

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// authoritiesFile has the user's certificate authorities, and bundlesFile the paths of the image's.
	authoritiesFile = wire.BuildDir + "/authorities.pem"
	bundlesFile     = wire.BuildDir + "/bundles"
)

// usualBundles are where distributions keep their certificate authorities.
var usualBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// keepAuthorities saves in files what RefreshRoots needs. Apt calls that too, in a process with other variables.
func keepAuthorities(authorities string) error {
	if authorities == "" {
		return nil
	}
	bundles := strings.Join(Bundles(), "\n")
	return errors.Join(filetools.WriteWithParents(authoritiesFile, authorities), filetools.WriteWithParents(bundlesFile, bundles))
}

// Bundles returns the paths at which the image may have its certificate authorities.
func Bundles() []string {
	bundles := slices.Clone(usualBundles)
	for _, name := range wire.RootsVariables {
		bundles = append(bundles, os.Getenv(name))
	}
	return bundles
}

// RefreshRoots joins the user's authorities with those that the image has by now.
func RefreshRoots() error {
	all, err := os.ReadFile(authoritiesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	bundles, errBundles := os.ReadFile(bundlesFile)
	if err := errors.Join(err, errBundles); err != nil {
		return err
	}
	roots, javaRoots := JoinRoots(all, strings.Split(string(bundles), "\n"))
	return errors.Join(os.WriteFile(wire.BuildRoots, roots, 0o644), os.WriteFile(wire.BuildJavaRoots, javaRoots, 0o644))
}

// JoinRoots returns some authorities together with those in the bundles: as PEM, and as a key store for the JVM.
func JoinRoots(all []byte, bundles []string) (roots, javaRoots []byte) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(bundles))) {
		content, _ := os.ReadFile(path) // an image has only some of them
		all = append(append(all, '\n'), content...)
	}
	var certificates [][]byte
	seen := map[string]bool{}
	for block, rest := pem.Decode(all); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
			seen[string(block.Bytes)] = true
			roots = append(roots, pem.EncodeToMemory(block)...)
			certificates = append(certificates, block.Bytes)
		}
	}
	return roots, javaKeyStore(certificates)
}

// javaKeyStore returns a JKS file that trusts the certificates. The image may not have keytool yet.
func javaKeyStore(certificates [][]byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	var store []byte
	addNumber := func(n uint32) { store = binary.BigEndian.AppendUint32(store, n) }
	addText := func(s string) { store = append(binary.BigEndian.AppendUint16(store, uint16(len(s))), s...) }
	addNumber(magic)
	addNumber(version)
	addNumber(uint32(len(certificates)))
	for i, certificate := range certificates {
		addNumber(trustedCertificate)
		addText(strconv.Itoa(i))
		store = binary.BigEndian.AppendUint64(store, 0) // the date
		addText("X.509")
		addNumber(uint32(len(certificate)))
		store = append(store, certificate...)
	}
	// The format's checksum starts with the password in UTF-16, here the JVM's usual one, and a fixed phrase.
	sum := sha1.Sum(append([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"), store...))
	return append(store, sum[:]...)
}
