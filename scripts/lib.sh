# shellcheck shell=bash
# Helpers that the set-up scripts share. Messages go to stderr: stdout carries results.

cache=${PADDOCK_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/paddock-dev}
mkdir -p "$cache"

say() { echo "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# confirm asks on a terminal, and goes ahead where there is nobody to ask.
confirm() {
  [ -t 0 ] || return 0
  local reply
  read -r -p "$1 [y/N] " reply
  [[ $reply == [yY]* ]] || die "declined"
}

# apt_install installs those of the named packages that are missing.
apt_install() {
  have apt-get || die "install $* with your package manager, then try again"
  local missing=() name
  for name; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  confirm "Install ${missing[*]} with apt-get?"
  say "Installing ${missing[*]}"
  # One unreachable third-party source must not stop the installation.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null
}

# conda_install installs packages from conda-forge in a directory of the cache, unless that exists.
conda_install() {
  local prefix=$cache/$1
  shift
  [ ! -d "$prefix/bin" ] || return 0
  have micromamba || die "install micromamba, which fetches $* from conda-forge"
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >&2
}

# debian13 prints a directory that holds Debian 13 with its container engines and its kernel, and makes it if needed.
debian13() {
  local root=$cache/debian13 mirror
  local packages=(docker.io docker-cli docker-buildx podman crun rootlesskit slirp4netns uidmap iproute2 iptables
    ca-certificates apparmor kmod mount "linux-image-$(dpkg --print-architecture)")
  if [ ! -d "$root" ]; then
    apt_install mmdebstrap debian-archive-keyring
    say "Bootstrapping Debian 13 (a few minutes, once)"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | sed -n 1p)
    rm -rf --one-file-system "$root.part"
    mmdebstrap --quiet --variant=apt --include="${packages[*]}" trixie "$root.part" ${mirror:+"$mirror"} >&2 </dev/null || return
    mv "$root.part" "$root"
  fi
  echo "$root"
}

# with_usr ROOT COMMAND... runs a command with the programs of that root, and replaces this shell.
# The command still sees this machine's other files, /usr/local too, and whatever is mounted in them later.
with_usr() {
  # shellcheck disable=SC2016
  exec unshare --mount --propagation slave sh -ec '
    mount --rbind /usr/local "$1/usr/local"
    mount --rbind "$1/usr" /usr
    mount --make-rshared /
    shift
    export PATH=/usr/sbin:/usr/bin
    exec "$@"' sh "$@"
}

# await_engine ADDRESS PID LOG [SECONDS] waits until the engine of that process answers.
await_engine() {
  local deadline=$((SECONDS + ${4:-40}))
  until timeout 20 docker --host "$1" version >/dev/null 2>&1; do
    if ! kill -0 "$2" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
      die "the engine did not start: $(tail -n 10 "$3")"
    fi
    sleep 0.3
  done
}

# copy_images ADDRESS IMAGE... gives that engine the images of the usual one, unless it has the same layers already.
copy_images() {
  local address=$1 image layers='{{.RootFS.Layers}}' missing=()
  shift
  for image; do
    if [ "$(docker image inspect --format "$layers" "$image")" != \
      "$(docker --host "$address" image inspect --format "$layers" "$image" 2>/dev/null)" ]; then
      missing+=("$image")
    fi
  done
  [ ${#missing[@]} = 0 ] || docker save "${missing[@]}" | docker --host "$address" load --quiet >&2
}
