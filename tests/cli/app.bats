#!/usr/bin/env bats
# --app, with the real loader and the real nvcc.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output
load common

setup() {
    common_setup
    need_fake_gpus
    node any 1
    GPUMUSTER_OPTIONS+=" --passive"
}

# solver [FLAG...]: a program that calls solve(), and leaves a file if any of it is run.
solver() {
    cc -x c - -x none -o solver "$@" <<<'#include <stdio.h>
        int solve(void);
        __attribute__((constructor)) static void mark(void) { fopen("ran", "w"); }
        int main(void) { return solve(); }'
}

teardown() {
    [ ! -e ran ]
}

@test "a sound program passes, is never run, and what was not seen is listed" {
    library lib/libsolve.so.1 'int solve(void) { return 0; }'
    solver lib/libsolve.so.1 -Wl,-rpath,'$ORIGIN/lib'
    mkdir bin && ln -s ../solver bin/solver
    PATH=$PWD/bin:$PATH launch gpumuster --app solver --require app
    verdict 0
    same "$(fact '.nodes[0].apps[0].libraries[0].path')" "$PWD/lib/libsolve.so.1"
    skipped app-unseen "after it has started"
}

@test "a missing library is named with who needs it, where it is, and how to forward it" {
    library far/away/libmesh.so.2 'int mesh(void) { return 0; }'
    library lib/libsolve.so.1 'int mesh(void); int solve(void) { return mesh(); }' far/away/libmesh.so.2
    solver lib/libsolve.so.1 -Wl,-rpath,"$PWD/lib",-rpath-link,far/away
    hydra_nodes 3 -n 3 "$(on_rank 0 "LD_LIBRARY_PATH+=:$PWD/far/away")" gpumuster --app ./solver
    verdict 1 library-missing:fail:job
    same "$(finding library-missing '[.nodes, .ranks]')" '[["node2","node3"],[1,2]]'
    says "needs libmesh.so.2" "$PWD/lib/libsolve.so.1 asks for it" "node1: found as $PWD/far/away/libmesh.so.2" "mpiexec -genv LD_LIBRARY_PATH"
    mv far/away lib64
    openmpi -n 1 gpumuster --app ./solver
    says "it lies in $PWD/lib64" "mpiexec -x LD_LIBRARY_PATH"
}

@test "a missing symbol version, or symbol, is library-version" {
    echo 'SOLVE_2.0 { solve; };' >new.map && echo 'SOLVE_1.0 { solve; };' >old.map
    library lib/libsolve.so.1 'int solve(void) { return 0; }' -Wl,--version-script=new.map
    solver lib/libsolve.so.1 -Wl,-rpath,"$PWD/lib"
    library lib/libsolve.so.1 'int solve(void) { return 0; }' -Wl,--version-script=old.map
    launch gpumuster --app ./solver
    verdict 1 library-version:fail:job
    says "SOLVE_2.0' not found"
    library lib/libsolve.so.1 'int solve(void) { return 0; }'
    solver lib/libsolve.so.1 -Wl,-rpath,"$PWD/lib"
    library lib/libsolve.so.1 'int other(void) { return 0; }'
    launch gpumuster --app ./solver
    verdict 1 library-version:fail:job
    says "undefined symbol: solve"
}

@test "nodes that resolve different builds are library-drift" {
    library a/libsolve.so.1 'int solve(void) { return 0; }'
    library b/libsolve.so.1 'int solve(void) { return 1; }'
    solver a/libsolve.so.1
    LD_LIBRARY_PATH+=:$PWD/a hydra_nodes 3 -n 3 "$(on_rank 2 "LD_LIBRARY_PATH=$PWD/b:\$LD_LIBRARY_PATH")" gpumuster --app ./solver
    verdict 0 library-drift:warn:job
    same "$(finding library-drift .nodes)" '["node3"]'
}

@test "a program that one node lacks is app-missing there" {
    mkdir elsewhere && cp "$BUILD/tests/bin/hello-mpich" solver
    hydra_nodes 2 -n 2 "$(on_rank 1 'cd elsewhere')" gpumuster --app ./solver
    verdict 1 app-missing:fail:job
    same "$(finding app-missing .nodes)" '["node2"]'
}

# cannot_start FILE TEXT
cannot_start() {
    launch gpumuster --app "$1"
    verdict 1 app-missing:fail:job
    says "$2"
}

@test "files that are no sound program get a clear finding" {
    library lib/libsolve.so.1 'char big[1 << 20] = {1}; int solve(void) { return big[0]; }'
    solver lib/libsolve.so.1 -Wl,-rpath,"$PWD/lib"
    head -c 3000 solver >short && cp solver foreign && cp solver plain && echo data >text && mkfifo pipe && touch empty
    printf '\267\0' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
    printf '#!/bin/sh\r\ntrue\r\n' >dos && printf '#!/no/python\n' >script && printf '#!%s/loop\n' "$PWD" >loop
    chmod +x short foreign text dos script loop empty && chmod -x plain
    cannot_start ./short "cut short"
    cannot_start ./foreign "built for AArch64"
    cannot_start ./text "neither a whole ELF file nor a script"
    cannot_start ./empty "neither a whole ELF file nor a script"
    cannot_start ./pipe "not a regular file"
    cannot_start ./lib "not a regular file"
    cannot_start ./plain "not executable"
    cannot_start ./dos "carriage return"
    cannot_start ./script "its interpreter /no/python does not exist"
    cannot_start ./loop "nested too deeply"
    cannot_start no-such-program "not found in PATH"
    truncate -s 9000 lib/libsolve.so.1
    cannot_start ./solver libsolve.so.1
}

@test "static programs, scripts, images and extension modules pass, with what is unchecked" {
    echo 'int solve(void) { return 0; }' >solve.c
    solver solve.c -static
    printf '#!/usr/bin/env -S sh -e\ntouch ran\n' >script && printf '#!/usr/bin/env run-singularity\n' >image.sif && chmod +x script
    library module.so 'int PyArg_Parse(void); int init(void) { return PyArg_Parse(); }'
    launch gpumuster --app ./solver --app ./script --app image.sif --app module.so
    verdict 0
    skipped app-unseen "linked statically"
    skipped app-unseen "container image"
    same "$(fact '.nodes[0].apps[1].path')" "$(realpath "$(command -v sh)")"
}

@test "the application's own MPI is the one that is tried" {
    hydra -n 2 gpumuster --app "$BUILD/tests/bin/hello-openmpi" --ranks-per-gpu 2
    verdict 1 launcher-mismatch:fail:job
    hydra -n 2 gpumuster --app "$BUILD/tests/bin/hello-mpich" --ranks-per-gpu 2
    verdict 0
    hydra -n 2 gpumuster --app /bin/true --ranks-per-gpu 2
    verdict 0
}

@test "two MPIs in one application fail" {
    need mpicc.mpich mpicc.openmpi
    mkdir lib
    mpicc.openmpi -shared -fPIC -x c - -o lib/libsolve.so <<<'int MPI_Finalize(void); int solve(void) { return MPI_Finalize(); }'
    mpicc.mpich "$SOURCE/tests/tools/hello.c" -o both -Wl,--no-as-needed -Llib -lsolve -Wl,-rpath,"$PWD/lib"
    launch gpumuster --app ./both
    verdict 1 mpi-mismatch:fail:job
    says "for $PWD/lib/libsolve.so" "for $PWD/both"
}

@test "a stub in the application's RPATH, and Cray MPICH without its transport library, fail" {
    library stubs/libcuda.so.1 'int solve(void) { return 0; }'
    solver stubs/libcuda.so.1 -Wl,-rpath,"$PWD/stubs"
    launch gpumuster --app ./solver
    verdict 1 library-stub:fail:job
    library cray/libmpi_cray.so.12 'int solve(void) { return 0; }'
    solver cray/libmpi_cray.so.12 -Wl,-rpath,"$PWD/cray"
    MPICH_GPU_SUPPORT_ENABLED=1 launch gpumuster --app ./solver --mpi none
    verdict 1 mpi-not-gpu-aware:fail:job
    need_mpich
    MPICH_GPU_SUPPORT_ENABLED=1 launch gpumuster --app "$BUILD/tests/bin/hello-mpich"
    verdict 0
    rejudge '.nodes[0].mpis[0].version = "CRAY MPICH 8.1.28"'
    verdict 1 mpi-not-gpu-aware:fail:job
}

# cuda_solver FLAG...
cuda_solver() {
    echo '__global__ void step(float *x) { x[threadIdx.x] *= 2; } int main() { step<<<1, 1>>>(0); }' >solver.cu
    "${NVCC:-nvcc}" solver.cu -o solver -L"$(dirname "${NVCC:-nvcc}")/../lib" "$@"
}

# on_capability CC FINDING...
on_capability() {
    node any 1 "cc=$1"
    launch gpumuster --app ./solver
    verdict "${@:2}"
}

@test "device code is held against the GPU, compressed too" {
    need "${NVCC:-nvcc}"
    cuda_solver -gencode arch=compute_80,code=sm_80 -Xfatbin -compress-all
    on_capability 86 0
    on_capability 87 1 app-arch:fail:job
    on_capability 90 1 app-arch:fail:job
    says "holds sm_80" "-gencode arch=compute_90,code=sm_90"
    cuda_solver -gencode arch=compute_80,code=compute_80
    on_capability 90 0
    on_capability 75 1 app-arch:fail:job
    cuda_solver -gencode 'arch=compute_90a,code=[sm_90a,compute_90a]'
    on_capability 90 0
    on_capability 100 1 app-arch:fail:job
    says "compute_90a, sm_90a"
}

@test "NVIDIA's own libraries, whose code cannot all be seen, are not accused" {
    launch gpumuster --app /bin/true
    rejudge '.nodes[0].apps[0].code = [{path: "/cuda/libcufft.so.12", targets: ["sm_75"]}]'
    verdict 0
    skipped app-unseen "libcufft.so.12 cannot be told"
    rejudge '.nodes[0].apps[0].code = [{path: "/libmine.so", targets: ["sm_75"]}, {path: "/libother.so", targets: ["sm_90"]}]'
    verdict 0 app-arch:warn:job
}

@test "a runtime that the driver does not serve fails" {
    library lib/libcudart.so.14 'int solve(void) { return 0; }'
    solver lib/libcudart.so.14 -Wl,-rpath,"$PWD/lib"
    launch gpumuster --app ./solver
    verdict 1 app-arch:fail:job
    says "needs CUDA 14, and the driver serves only up to 13.0"
}
