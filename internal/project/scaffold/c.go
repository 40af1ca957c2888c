package scaffold

import (
	"cmp"
	"slices"
	"strings"
)

// cRecipe is for C or C++, with CMake, Autotools or a Makefile.
//
// Each run builds from nothing, since the user's own objects may be old, or for another system.
// A compiler's cache makes that quick.
type cRecipe struct{}

// compilers is an image with gcc, make, Autotools and the headers of the common libraries.
const compilers = "buildpack-deps:trixie"

// cLibraries has the Debian package of each library that a build often looks for.
var cLibraries = map[string]string{
	"gtest": "libgtest-dev", "gmock": "libgmock-dev", "catch2": "catch2", "doctest": "doctest-dev", "cmocka": "libcmocka-dev",
	"check": "check", "cunit": "libcunit1-dev", "boost": "libboost-all-dev", "fmt": "libfmt-dev", "spdlog": "libspdlog-dev",
	"nlohmann_json": "nlohmann-json3-dev", "protobuf": "libprotobuf-dev protobuf-compiler", "bison": "bison", "flex": "flex",
	"libpcre2-8": "libpcre2-dev", "libuv": "libuv1-dev", "json-c": "libjson-c-dev", "gettext": "gettext",
}

func (cRecipe) plan(f folder) (part, bool) {
	// In a project of another language, such files are an extension that its own build compiles.
	hasOther := f.has("go.mod", "Cargo.toml", "pyproject.toml", "setup.py", "binding.gyp", "pom.xml")
	if hasOther || len(f.glob("**/*.{c,cc,cpp,cxx}")) == 0 {
		return part{}, false
	}
	p := part{
		images:   []toolchain{{language: "c", image: compilers, need: anyDebian}},
		packages: []string{"ccache", "g++", "make", "pkg-config"},
		caches:   []string{"/cache"},
		env:      map[string]string{"CCACHE_DIR": "/cache/compiler"},
	}
	const cached = `export PATH="/usr/lib/ccache:$PATH"`
	const build = `make -j"$(nproc)"`
	target := testTarget(f)
	switch {
	case strings.Contains(strings.ToLower(f.read("CMakeLists.txt")), "project"):
		p.addCMake(f)
	case f.has("configure.ac"):
		p.name = "a C project with Autotools"
		p.packages = append(p.packages, "autoconf", "automake", "libtool", "autopoint")
		p.before = []string{"autoreconf --install --force", "./configure", "make clean", build}
		p.test = "make check"
		p.hasTests = first(`(?m)^(TESTS|check[_-])`, f.readAll(f.glob("**/Makefile.am")...)) != ""
	case f.makefile() != "":
		p.name = "a C project with Make"
		if f.hasTarget("clean") {
			p.before = []string{"make clean"}
		}
		p.before = append(p.before, build)
		p.test = "make " + cmp.Or(target, "test")
		p.hasTests = target != ""
	default:
		return part{}, false
	}
	p.before = slices.Insert(p.before, 0, cached)
	builds := f.readAll(append(f.glob("**/{CMakeLists.txt,*.cmake}"), "configure.ac", "Makefile")...)
	const lookUp = `(?i)(?:find_package\s*\(\s*|pkg_check_modules\s*\(\[?\w+\]?,?\s+(?:REQUIRED\s+)?\[?|--libs |\s-l)([\w-]+)`
	for _, library := range every(lookUp, builds) {
		p.packages = append(p.packages, strings.Fields(cLibraries[strings.ToLower(library)])...)
	}
	return p, true
}

func (p *part) addCMake(f folder) {
	lists := f.readAll(f.glob("**/{CMakeLists.txt,*.cmake}")...)
	configure := "cmake -S . -B /cache/build -G Ninja"
	for _, option := range unique(every(`(?i)\boption\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_?(?:UNIT_?)?TEST(?:S|ING)?)\s`, lists)) {
		configure += " -D" + option + "=ON"
	}
	if strings.Contains(lists, "FetchContent") {
		configure += " -DFETCHCONTENT_BASE_DIR=/cache/fetched"
		// Only the sources that it fetches are kept. Their builds belong to setup's directory.
		p.install = []string{configure + " && rm -rf /cache/build /cache/fetched/*-build /cache/fetched/*-subbuild"}
		p.sources = true
		configure += " -DFETCHCONTENT_FULLY_DISCONNECTED=ON"
	}
	p.name = "a C or C++ project with CMake"
	p.packages = append(p.packages, "cmake", "ninja-build")
	p.before = []string{"rm -rf /cache/build", configure, `cmake --build /cache/build --parallel "$(nproc)"`}
	p.test = `ctest --test-dir /cache/build --output-on-failure --no-tests=error --output-junit "$PWD/ctest-report.xml"`
	p.reports = []string{f.path("ctest-report.xml")}
	p.hasTests = first(`(?i)\b(add_test|\w+_discover_tests)\s*\(`, lists) != ""
}

// testTarget returns the target of the folder's Makefile that runs tests, or "".
func testTarget(f folder) string {
	for _, target := range []string{"test", "tests", "check"} {
		if f.hasTarget(target) {
			return target
		}
	}
	return ""
}
