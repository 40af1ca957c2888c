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
