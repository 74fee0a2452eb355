# Getting build tools, for ./sim and the scripts. Source it with $root set to the checkout.
# What needs no root goes into .tools/, which git ignores.

tools=$root/.tools
PATH=$PATH:$HOME/.cargo/bin

say() { printf 'sim: %s\n' "$*" >&2; }
die() { say "$*"; exit 2; }
have() { command -v "$1" >/dev/null 2>&1; }

# Whether a C program that includes the header $1 links with the flags that follow.
links() {
    header=$1
    shift
    printf '#include <%s>\nint main(void) { return 0; }\n' "$header" | "${CC:-cc}" -x c - -o /dev/null "$@" 2>/dev/null
}

# Installs Debian packages, if that needs no password.
apt_install() {
    have apt-get || return 1
    if [ "$(id -u)" = 0 ]; then as_root=env; elif sudo -n true 2>/dev/null; then as_root="sudo -n env"; else return 1; fi
    say "installing $* with apt-get"
    $as_root apt-get update -qq >&2 || say "could not update the package lists; trying those at hand"
    $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Installs the Python package $2 into .tools/$1.
pip_install() {
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --no-deps --upgrade \
        --target "$tools/$1" "$2" >&2
}

# The bundled HDF5 needs cmake 3.18.
cmake_will_do() {
    "${CMAKE:-cmake}" --version 2>/dev/null | awk 'NR == 1 { split($3, v, "."); ok = v[1] * 100 + v[2] >= 318 } END { exit !ok }'
}

need_build_tools() {
    have cargo || die "Rust is missing: see https://rustup.rs"
    have "${CC:-cc}" || die "a C compiler is missing: install gcc or clang"
    have make || die "make is missing"
    # Once there, our own cmake is preferred: a change of cmake would rebuild HDF5.
    own_cmake=$tools/cmake/cmake/data/bin
    [ -x "$own_cmake/cmake" ] && PATH=$own_cmake:$PATH
    cmake_will_do && return
    say "the bundled HDF5 needs cmake 3.18 or later; installing it into .tools/ with pip"
    if pip_install cmake 'cmake>=3.25,<4'; then
        PATH=$own_cmake:$PATH
    else
        apt_install cmake || true
    fi
    cmake_will_do || die "could not get cmake 3.18 or later: please install it"
}

# An NVIDIA driver comes without NVRTC, which compiles the kernels. It must be no newer than the driver's CUDA, and
# version 13 knows no GPU before compute capability 7.5. Nodes that differ may share this folder, so each has its own.
get_nvrtc_for_gpu() {
    have nvidia-smi || return 0
    libraries=$({ /sbin/ldconfig -p; IFS=:; ls "$tools"/nvrtc*/nvidia/*/lib ${LD_LIBRARY_PATH:-}; } 2>/dev/null || true)
    # Version 12 suits both drivers, and asking the driver takes a while.
    case $libraries in *libnvrtc.so.12*) return 0 ;; esac
    oldest=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d '. ' | sort -n | head -n 1)
    driver=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA [A-Z ]*Version *: *\([0-9]*\).*/\1/p' | head -n 1)
    case $driver:$oldest in
    :* | ?:* | 1[01]:*) return 0 ;;
    12:* | *:[1-6]? | *:7[0-4]) version=12 package=nvidia-cuda-nvrtc-cu12 ;;
    *) version=13 package='nvidia-cuda-nvrtc==13.0.*' ;;
    esac
    case $libraries in *libnvrtc.so.$version*) return 0 ;; esac
    say "there is an NVIDIA GPU but no NVRTC for it; installing $package into .tools/ with pip"
    PIP_RETRIES=1 pip_install "nvrtc-$version" "$package" ||
        say "could not get NVRTC, without which the cuda backend is unavailable; docs/install.md says how to fetch it"
}

use_own_nvrtc() {
    for folder in "$tools"/nvrtc*/nvidia/*/lib; do
        [ ! -d "$folder" ] || export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder"
    done
}

can_build_opencl() { links stddef.h -lOpenCL; }

# The mpi crate reads the MPI headers with libclang.
can_build_mpi() {
    have mpicc || return 1
    [ -n "${LIBCLANG_PATH:-}" ] && return
    for library in /usr/lib/llvm-*/lib/libclang*.so* /usr/lib*/libclang*.so*; do
        case $library in *libclang-cpp*) ;; *) [ -e "$library" ] && return ;; esac
    done
    return 1
}
