# Prints "KIND URL" for each registry that a tool of this image uses when a project names none.
# It runs in an empty directory, with no network.
has() { command -v "$1" >/dev/null 2>&1; }
# say KIND prints each address in its input.
say() { grep -oE "https?://[^][ ,|\"'<>()]+" | sed "s/^/$1 /"; }
export COREPACK_ENABLE_NETWORK=0 npm_config_update_notifier=false GOTOOLCHAIN=local

if has npm; then npm config ls -l | grep -E '^"?(@[^ ]*:)?registry"? = ' | say npm; fi
if has pnpm; then pnpm config get registry | say npm; fi
if has yarn; then
  { yarn config get registry; yarn config get npmRegistryServer; } | say npm
fi

for python in python3 python; do
  has $python || continue
  # The help names the index that is in force.
  COLUMNS=1000 $python -m pip install --help | grep -A1 -e '--index-url <' | say python
  $python -m pip config list | grep -E 'index-url|find-links' | say python
done
if has uv; then COLUMNS=1000 uv pip install --help | grep -A2 -e '--default-index <' | say python; fi

if has go; then
  go env GOPROXY | say go
  go env GOSUMDB | sed -e '/^off$/d' -e '/ /!s|^\([^+]*\).*|https://\1|' | say go-checksums
fi

if has cargo; then
  # Cargo names its own registry only in its log, as the directory in which it misses a crate.
  printf '[package]\nname="a"\nversion="0.0.0"\n[lib]\npath="Cargo.toml"\n[dependencies]\nb="1"\n' >Cargo.toml
  CARGO_HOME=$PWD/cargo CARGO_LOG=debug cargo fetch --offline 2>&1 |
    sed -n 's|.*/registry/index/\([^/]*\)-[0-9a-f]*/\.cache/.*|https://\1/|p' | head -n 1 | say cargo
fi

if has mvn; then
  echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version></project>' >pom.xml
  mvn --batch-mode --offline --debug "-Dmaven.repo.local=$PWD/maven" validate | grep 'Repositories (' | say maven
fi
if has gradle; then
  touch settings.gradle
  echo 'repositories { mavenCentral(); gradlePluginPortal(); google() }; repositories.each { println it.url }' >build.gradle
  GRADLE_USER_HOME=$PWD/gradle gradle --offline --quiet --no-daemon projects | say maven
fi

if has gem; then gem sources | say other; fi
if has dotnet; then HOME=$PWD DOTNET_NOLOGO=1 dotnet nuget list source --format short | sed 's|\(://[^/]*\).*|\1/|' | say other; fi
exit 0
