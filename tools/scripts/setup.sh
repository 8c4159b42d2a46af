# shellcheck shell=bash
# Finds or installs what the build needs. Source it from the top of the checkout.
#
# Debian's packages are used where they can be installed, and otherwise conda-forge's, into .deps/.
# CUTRACE_SETUP=conda chooses conda-forge even so.

deps=$PWD/.deps
toolkit=

say() { printf 'run: %s\n' "$*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }
have_header() { echo "#include <$1>" | "${CXX:-c++}" -x c++ -std=c++20 -E - >/dev/null 2>&1; }
has_gpu() { python3 -c 'import ctypes; assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0' 2>/dev/null; }

# Whether the version $1 is $2 or later.
at_least() { [ "$(printf '%s\n' "$2" "${1:-0}" | sort -V | head -n 1)" = "$2" ]; }

apt_install() {
  local as_root=()
  have apt-get && [ "${CUTRACE_SETUP:-}" != conda ] || return 1
  if [ "$(id -u)" != 0 ]; then
    have sudo && { sudo -n true 2>/dev/null || [ -t 0 ]; } || return 1
    as_root=(sudo)
  fi
  say "installing Debian's packages: $*"
  "${as_root[@]}" apt-get -qq -o Acquire::Retries=0 update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -y --no-install-recommends -o Acquire::Retries=0 install "$@" >/dev/null
}

# conda_install NAME PACKAGE...: makes .deps/NAME, unless that has been done.
conda_install() {
  local prefix=$deps/$1 conda log
  shift
  [ ! -e "$prefix/.complete" ] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    say "getting these from conda-forge needs micromamba, mamba or conda on PATH: $*"
    return 1
  }
  say "installing from conda-forge into $prefix: $*"
  rm -rf "$prefix"
  if ! log=$("$conda" create -y -p "$prefix" --override-channels -c conda-forge "$@" 2>&1); then
    say "that failed: $(tail -n 20 <<<"$log")"
    return 1
  fi
  touch "$prefix/.complete"
}

# Prints Debian's name for each thing that the verb $1 needs and this machine lacks.
missing_packages() {
  have_header span || echo g++
  at_least "$(meson --version 2>/dev/null)" 1.0 || echo meson
  have ninja || echo ninja-build
  have pkg-config || echo pkg-config
  pkg-config --exists spdlog 2>/dev/null || echo libspdlog-dev
  pkg-config --exists fmt 2>/dev/null || echo libfmt-dev
  pkg-config --exists CLI11 2>/dev/null || echo libcli11-dev
  pkg-config --exists nlohmann_json 2>/dev/null || echo nlohmann-json3-dev
  pkg-config --exists zlib 2>/dev/null || echo zlib1g-dev
  pkg-config --exists libutf8proc 2>/dev/null || echo libutf8proc-dev
  [ "$1" != test ] || pkg-config --exists gtest_main 2>/dev/null || echo libgtest-dev
}

# All from one source, since conda-forge's libraries need its own compiler's C++ library.
use_conda_tools() {
  conda_install tools gxx=14 binutils meson ninja pkg-config 'spdlog>=1.12' fmt cli11 \
    nlohmann_json gtest rapidcheck elfutils libsqlite libmicrohttpd zlib libutf8proc liblzma-devel \
    benchmark || return 1
  export PATH=$deps/tools/bin:$PATH CXX=$deps/tools/bin/g++
  export PKG_CONFIG_PATH=$deps/tools/lib/pkgconfig:$deps/tools/share/pkgconfig
}

find_toolkit() {
  local root nvcc
  nvcc=$(readlink -f "$(command -v nvcc)") || true
  for root in "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda "$deps/cuda"; do
    if [ -n "$root" ] && [ -x "$root/bin/nvcc" ] &&
      at_least "$("$root/bin/nvcc" --version | sed -n 's/.*release \([0-9.]*\).*/\1/p')" 12 &&
      [ -n "$(find -L "$root"/{.,targets/*,extras/CUPTI}/include -maxdepth 1 -name cupti.h 2>/dev/null)" ]; then
      toolkit=$root
      return 0
    fi
  done
  return 1
}

install_toolkit() {
  local version=13
  # A driver cannot run programs that were built for a newer major version.
  if [[ $(nvidia-smi 2>/dev/null) == *"CUDA Version: 12."* ]]; then version=12; fi
  conda_install cuda "cuda-version=$version" cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static \
    cuda-cupti-dev || apt_install nvidia-cuda-toolkit libcupti-dev
}

# try_for HEADER PACKAGE WHAT: installs what is nice to have, or says what is lost without it.
try_for() {
  have_header "$1" || apt_install "$2" 2>&1 | sed -n '/^run:/p' >&2 ||
    say "going on without $2, so without $3"
}

set_up() {
  local missing
  mapfile -t missing < <(missing_packages "$1")
  if [ -e "$deps/tools/.complete" ] || [ "${CUTRACE_SETUP:-}" = conda ]; then
    use_conda_tools || die "could not install the build tools"
  elif [ "${#missing[@]}" -gt 0 ]; then
    { apt_install "${missing[@]}" && [ -z "$(missing_packages "$1")" ]; } || use_conda_tools ||
      die "could not install these, so please do: ${missing[*]}"
  fi
  try_for elfutils/libdw.h libdw-dev "functions and lines for native call sites"
  [ "$1" = demo ] || try_for sqlite3.h libsqlite3-dev "the sqlite export"
  [ "$1" = demo ] || try_for microhttpd.h libmicrohttpd-dev "cutrace serve"
  [ "$1" != test ] || try_for rapidcheck.h librapidcheck-dev "the histogram's property tests"
  [ "$1" != bench ] || try_for benchmark/benchmark.h libbenchmark-dev "the recorder's benchmarks"
  find_toolkit || { install_toolkit && find_toolkit; } ||
    die "found no CUDA Toolkit 12 or 13 with CUPTI; install one, or micromamba to fetch it"
}

# configure FOLDER OPTION...
configure() {
  local again=() log
  [ ! -e "$1/build.ninja" ] || again=(--reconfigure)
  log=$(meson setup "${again[@]}" "-Dtoolkit=$toolkit" "${@:2}" "$1" 2>&1) || die "$log"
}

# build_in FOLDER OPTION...
build_in() {
  configure "$@"
  ninja -C "$1"
}
