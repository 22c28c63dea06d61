# shellcheck shell=bash disable=SC2034,SC2191
# What each job needs, as PROBE=DEBIAN_PACKAGE. A probe is a program, or a header if it has a slash
# or a dot. Sourced by ./run and .ci/run.
for_core=(c++=g++ cmake=cmake make=make)
for_tools=("${for_core[@]}" CLI/CLI.hpp=libcli11-dev nlohmann/json.hpp=nlohmann-json3-dev
  curl/curl.h=libcurl4-openssl-dev openssl/evp.h=libssl-dev sqlite3.h=libsqlite3-dev
  libpq-fe.h=libpq-dev)
for_postgres=('/usr/lib/postgresql/*/bin/initdb=postgresql' /usr/sbin/pgbouncer=pgbouncer)
for_qt=(qt6/QtWidgets=qt6-base-dev)
boost=libboost-dev # Debian 12's default is too old to cancel an operation.
! grep -qs '^12\.' /etc/debian_version || boost=libboost1.81-dev
for_tests=(catch2/=catch2 pkg-config=pkg-config asio.hpp=libasio-dev sqlite3=sqlite3 gdb=gdb
  boost/asio/cancellation_signal.hpp="$boost")
for_portability=(clang++=clang x86_64-w64-mingw32-g++-posix=g++-mingw-w64-x86-64-posix wine=wine
  /usr/lib/wine/wine64=wine64 aarch64-linux-gnu-g++=g++-aarch64-linux-gnu qemu-aarch64=qemu-user
  i686-linux-gnu-g++=g++-i686-linux-gnu
  '/usr/lib/llvm-*/include/c++/v1/vector=libc++-dev' qt5/QtCore=qtbase5-dev X11/Xlib.h=libx11-dev)
for_benchmarks=(benchmark/benchmark.h=libbenchmark-dev asio.hpp=libasio-dev caf/all.hpp=libcaf-dev
  oneapi/tbb.h=libtbb-dev concurrentqueue/=libconcurrentqueue-dev python3=python3 /usr/bin/time=time
  valgrind=valgrind)

jobs=$(getconf _NPROCESSORS_ONLN)
tests_at_once=$((jobs * 2)) # Many spend their time waiting.

has() {
  [[ $1 == *[/.]* ]] || { command -v "$1" >/dev/null; return; }
  local folder
  for folder in /usr/include /usr/include/* /usr/local/include /opt/homebrew/include; do
    [[ ! -e $folder/$1 ]] || return 0
  done
  compgen -G "${1%/}" >/dev/null # With its slash, it would match a folder that is not there.
}

# Installs what is missing on Debian and Ubuntu. Elsewhere it lists it, and goes on in case the
# build finds it in another place.
need() {
  local entry missing=() as_root=()
  for entry in "$@"; do has "${entry%=*}" || missing+=("${entry##*=}"); done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  if ! has apt-get; then
    echo "Please install what Debian calls: ${missing[*]}" >&2
    return
  fi
  echo "Installing with apt: ${missing[*]}" >&2
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_sanitizers() {
  need clang++=clang
  need "$(clang++ -print-resource-dir)/lib/linux/libclang_rt.asan*=libclang-rt-dev"
}

# Installs the official tus server and client, as pinned, into tests/tus/node_modules.
need_tus() {
  local folder=$1/tests/tus
  need node=nodejs openssl=openssl curl=curl
  need npm=npm
  if ! node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2019 ? 1 : 0)'; then
    echo "The tus server needs Node.js 20.19 or later, and this is $(node --version)." >&2
    return 1
  fi
  [[ $folder/node_modules/.package-lock.json -nt $folder/package-lock.json ]] && return
  echo "Installing with npm: the tus server and client" >&2
  npm ci --prefix "$folder" --omit=optional --ignore-scripts --no-audit --no-fund >&2
}

# from_conda_forge FOLDER PACKAGE...: installs programs that Debian lacks into FOLDER/bin, unless
# they are there already. Fails if micromamba, which fetches them, is not installed.
from_conda_forge() {
  [[ ! -e $1/installed ]] || return 0
  if ! has micromamba; then
    echo "Please install micromamba, to get from conda-forge: ${*:2}" >&2
    return 1
  fi
  echo "Installing from conda-forge: ${*:2}" >&2
  micromamba create --quiet --yes --override-channels -c conda-forge -p "$@" >&2
  touch "$1/installed"
}
