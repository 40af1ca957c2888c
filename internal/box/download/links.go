package download

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// maxListing bounds a registry's list of one package's files.
const maxListing = 64 << 20

// learnLinksTo asks the registries whether they link to an address, and if one does, adds the area of its files.
// A lock file names a file directly, so the tool may never have read the listing itself.
func (r *Route) learnLinksTo(ctx context.Context, address *url.URL) {
	for _, a := range r.snapshot() {
		if !a.isHome() {
			continue
		}
		root := r.rootOfFiles(ctx, a, address)
		if root == nil || !sameOrigin(root, address) || !strings.HasPrefix(address.Path, root.Path) {
			continue
		}
		r.mu.Lock()
		r.areas = append(r.areas, area{root: root, registry: a.registry, home: a.home})
		r.mu.Unlock()
		return
	}
}

var (
	// These have the name of the package whose file a path is.
	pythonFile = text.Pattern(`/([A-Za-z0-9][\w.-]*?)-\d[^/]*\.(whl|tar\.gz|zip|tar\.bz2)(\.metadata)?$`)
	npmFile    = text.Pattern(`/((?:@[\w.~-]+/)?[\w.~-]+)/-/.*\.tgz$`)
	// These have a link in a listing. A package's author cannot choose those.
	pythonLink = text.Pattern(`(?i)<a\s(?:[^>]*\s)?href=["']([^"'#]+)`)
	separators = text.Pattern(`[-_.]+`)
)

// rootOfFiles returns the directory in which a registry has the files of the package that an address seems to be of, or nil.
func (r *Route) rootOfFiles(ctx context.Context, registry area, address *url.URL) *url.URL {
	var links []*url.URL
	switch registry.registry.Kind {
	case wire.CargoRegistry:
		return r.cargoFiles(ctx, registry)
	case wire.PythonRegistry, wire.OtherRegistry:
		links = r.pythonLinks(ctx, registry, address)
	case wire.NPMRegistry:
		links = r.npmLinks(ctx, registry, address)
	default:
	}
	links = slices.DeleteFunc(links, func(link *url.URL) bool { return !sameOrigin(link, address) })
	isAddress := func(link *url.URL) bool { return link.Path == strings.TrimSuffix(address.Path, ".metadata") }
	if !slices.ContainsFunc(links, isAddress) {
		return nil
	}
	dir := path.Dir(address.Path)
	for _, link := range links {
		// The whole of a host is never given, since it may be a store that anyone can rent.
		for !strings.HasPrefix(link.Path, dir+"/") && strings.Count(dir, "/") > 1 {
			dir = path.Dir(dir)
		}
	}
	return &url.URL{Scheme: address.Scheme, Host: address.Host, Path: strings.TrimSuffix(dir, "/") + "/"}
}

func (r *Route) pythonLinks(ctx context.Context, index area, file *url.URL) (links []*url.URL) {
	match := pythonFile().FindStringSubmatch(file.Path)
	if match == nil {
		return nil
	}
	name := strings.ToLower(separators().ReplaceAllString(match[1], "-"))
	page, at := r.read(ctx, index, index.home.JoinPath(name+"/"), "text/html")
	for _, found := range pythonLink().FindAllSubmatch(page, -1) {
		if link, err := at.Parse(html.UnescapeString(string(found[1]))); err == nil {
			links = append(links, link)
		}
	}
	return links
}

func (r *Route) npmLinks(ctx context.Context, registry area, file *url.URL) (links []*url.URL) {
	match := npmFile().FindStringSubmatch(file.Path)
	if match == nil {
		return nil
	}
	page, at := r.read(ctx, registry, registry.home.JoinPath(match[1]), "application/vnd.npm.install-v1+json, application/json")
	var listing struct {
		Versions map[string]struct{ Dist struct{ Tarball string } }
	}
	_ = json.Unmarshal(page, &listing) // what is no listing has no links
	for _, version := range listing.Versions {
		if link, err := at.Parse(version.Dist.Tarball); err == nil {
			links = append(links, link)
		}
	}
	return links
}

// cargoFiles reads where a sparse index has its crates. Its address of them may have placeholders in braces.
func (r *Route) cargoFiles(ctx context.Context, index area) *url.URL {
	page, _ := r.read(ctx, index, index.home.JoinPath("config.json"), "application/json")
	var settings struct{ DL string }
	if json.Unmarshal(page, &settings) != nil || settings.DL == "" {
		return nil
	}
	fixed, _, _ := strings.Cut(settings.DL+"/", "{")
	root, _ := url.Parse(fixed[:strings.LastIndex(fixed, "/")+1]) // nil if it is no address
	return root
}

// read returns a page of a registry and its final address, or no page.
func (r *Route) read(ctx context.Context, owner area, address *url.URL, accept string) (page []byte, at *url.URL) {
	response, err := r.fetch(ctx, owner, http.MethodGet, address, http.Header{"Accept": {accept}, ownRequest: {"yes"}})
	if err != nil {
		return nil, address
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		page, _ = io.ReadAll(io.LimitReader(response.Body, maxListing)) // a part may have the link too
	}
	return page, response.Request.URL
}

func (a area) isCargoSettings(address *url.URL) bool {
	return a.registry.Kind == wire.CargoRegistry && a.isHome() && address.Path == a.home.Path+"config.json"
}

// cargoSettings returns an index's settings without its demand for a login. Cargo would stop for lack of a token.
func (r *Route) cargoSettings(ctx context.Context, index area) (*http.Response, error) {
	response, err := r.fetch(ctx, index, http.MethodGet, index.home.JoinPath("config.json"), http.Header{ownRequest: {"yes"}})
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	var settings map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(response.Body, maxListing)).Decode(&settings); err != nil {
		return nil, fmt.Errorf("its config.json cannot be read: %w", err)
	}
	delete(settings, "auth-required")
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(jsonx.Raw(settings)))}, nil
}
