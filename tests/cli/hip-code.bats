#!/usr/bin/env bats
# --app on programs with device code for AMD's GPUs, as clang makes it.
# shellcheck disable=SC2154 # bats sets output
load common
load amd

# hip_object NAME OPTION...: a kernel of that name in NAME.o. It needs no ROCm.
hip_object() {
    cat >"$1.hip" <<END
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((global)) void $1(int *word) { *word = 1; }
END
    clang -x hip -nogpuinc -nogpulib -fPIC "${@:2}" -c "$1.hip" -o "$1.o"
}

# link_with OUTPUT ARGUMENT...: with stubs in place of the HIP runtime.
link_with() {
    printf 'int %s(void) { return 0; }\n' main hipLaunchKernel __hip{PopCallConfiguration,{Register,Unregister}FatBinary,RegisterFunction} |
        cc -x c - -x none -fPIC "${@:2}" -o "$1"
}

# with_section FILE...: the program "solver", whose device code is these files.
with_section() {
    [ -f bare ] || link_with bare
    cat "$@" >section
    objcopy --add-section .hip_fatbin=section bare solver
}

targets() {
    fact '[.nodes[0].apps[0].hip_code[].targets[]] | join(" ")'
}

setup() {
    other_vendor_setup
    need cc objcopy
    GPUMUSTER_OPTIONS+=" --passive --app ./solver"
    CASES=$SOURCE/tests/fuzz/cases/hip
}

@test "a program with only gfx908 code fails on gfx942, also without OpenCL" {
    need clang ld.lld
    hip_object old --offload-arch=gfx908
    link_with solver old.o
    amd_node 1
    for platforms in 1 0; do
        node_has any platforms=$platforms
        on_node
        reasons 1 app-arch.code:fail:job
        says "holds gfx908" "--offload-arch=gfx942"
    done
    HSA_OVERRIDE_GFX_VERSION=9.0.8 on_node
    verdict 0
    skipped app HSA_OVERRIDE_GFX_VERSION
    amd_node 1 model=738c target=90008
    on_node
    verdict 0
}

@test "every object's bundle counts; another XNACK setting, or a library without code, warns" {
    need clang ld.lld
    hip_object old --offload-arch=gfx908
    hip_object paged --offload-arch=gfx90a:xnack+
    hip_object unpaged --offload-arch=gfx90a:xnack- --offload-arch=gfx906
    amd_node 1 model=740f target=90010
    link_with solver old.o paged.o
    on_node
    reasons 0 app-arch.feature:warn:job
    same "$(targets)" "gfx90a:xnack+ gfx908"
    link_with libold.so -shared old.o
    link_with solver unpaged.o -Wl,--no-as-needed "$PWD/libold.so"
    on_node
    reasons 0 app-arch.library:warn:job
}

# Older clangs cannot compress. These two are from clang 19 and 22, with --offload-compress.
@test "compressed bundles are read, and a generic target runs on its family" {
    amd_node 1
    with_section "$CASES/zstd-version-2" <(head -c 100 /dev/zero) "$CASES/zstd-version-3"
    on_node
    verdict 0
    same "$(targets)" "gfx9-4-generic gfx90a:xnack+ gfx942 gfx1100"
    with_section "$CASES/zstd-version-3"
    on_node
    verdict 0
    amd_node 1 model=740f target=90010
    on_node
    reasons 1 app-arch.code:fail:job
}

@test "the first format of compression is read too, with zlib" {
    need python3
    amd_node 1
    { printf 'CCOB\1\0\0\0' && head -c 12 /dev/zero &&
        python3 -c 'import sys, zlib; sys.stdout.buffer.write(zlib.compress(sys.stdin.buffer.read()))' <"$CASES/plain"; } >bundle
    with_section bundle "$CASES/zstd-version-2"
    on_node
    same "$status $(targets)" "0 gfx90a:xnack+ gfx908 gfx942"
}

@test "device code in an unknown form, or cut short, is listed and never fails" {
    amd_node 1
    head -c 60 "$CASES/zstd-version-2" >short
    LC_ALL=C sed 's/--gfx908/--spirv1/' "$CASES/plain" >other
    for file in short other; do
        with_section $file
        on_node
        verdict 0
        skipped app-unseen "cannot be told"
    done
}
