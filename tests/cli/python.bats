#!/usr/bin/env bats
# --app on Python programs, held against what the real interpreter does with them.
# shellcheck disable=SC2016,SC2154 # the loader expands $ORIGIN; bats sets output
load common
load python

setup() {
    python_setup
    environment venv
}

# An installed package, mesh, whose extension needs libmesh.so.1 from its own folder.
install_mesh() {
    library "$SITE/mesh.libs/libmesh.so.1" 'int refine(void) { return 0; }'
    extension "$SITE/mesh/_core" refine "$SITE/mesh.libs/libmesh.so.1" -Wl,-rpath,'$ORIGIN/../mesh.libs'
    put "$SITE/mesh/__init__.py" 'from . import _core'
}

# install_torch [FLAG...]: the layout of PyTorch. With flags for nvcc, it is a build for CUDA.
install_torch() {
    local back_end=$SITE/torch/lib/libtorch_cpu.so
    library "$back_end" 'int launch(void) { return 0; }'
    if (($#)); then
        back_end=$SITE/torch/lib/libtorch_cuda.so
        nvcc -x cu - -shared -Xcompiler -fPIC -Xlinker -soname=libtorch_cuda.so -cudart none -o "$back_end" "$@" \
            -Xlinker "$(runtime 13)" -Xlinker -rpath="$PWD/cuda" <<<'__global__ void kernel() {} extern "C" int launch() { return 0; }'
    fi
    extension "$SITE/torch/_C" launch "$back_end" -Wl,-rpath,'$ORIGIN/lib'
    put "$SITE/torch/__init__.py" 'from torch._C import *'
    mkdir -p "$SITE/torch-2.9.0.dist-info"
}

# runtime MAJOR: makes a libcudart that has what nvcc's code calls, and prints its path.
runtime() {
    library "cuda/libcudart.so.$1" "$(printf 'void %s(void) {}\n' __cuda{RegisterFatBinary{,End},UnregisterFatBinary,RegisterFunction} \
        __cuda{InitModule,PopCallConfiguration,GetKernel,LaunchKernel} cudaLaunchKernel)"
    echo "$PWD/cuda/libcudart.so.$1"
}

@test "a script is followed through its own modules, and neither it nor a package is run" {
    install_mesh
    echo 'open("ran", "w")' >>"$SITE/mesh/__init__.py"
    put train.py 'open("ran", "w")' 'import os, model.layers as layers'
    put model/__init__.py 'open("ran", "w")'
    put model/layers.py 'from .grid import (' '  cells,  # import absent' ')'
    put model/grid.py '"""' 'import absent' '"""' 'import mesh; cells = 1'
    put site.py 'open("ran", "w")'
    launch gpumuster --app train.py --require app
    verdict 0
    same "$(loaded libmesh.so.1)" "$SITE/mesh.libs/libmesh.so.1"
    same "$(app .python)" "$PWD/venv/bin/python3"
    skipped app-unseen "what compiled modules import"
    [ ! -e ran ]
    runs train.py
}

@test "the interpreter is that of another --app, else of #!, else of PATH" {
    install_mesh
    put train.py "#!$PWD/venv/bin/python3" 'import mesh'
    cp train.py train && chmod +x train
    put by-env '#!/usr/bin/env python3' 'import mesh' && chmod +x by-env
    environment other
    launch gpumuster --app ./train
    verdict 0
    for script in train.py ./by-env; do
        launch gpumuster --app $script
        reasons 1 module-missing.import:fail:job
        says "the interpreter is $PWD/other/bin/python3" "no module named mesh, for $PWD/${script#./}"
    done
    launch gpumuster --app venv/bin/python --app train.py
    verdict 0
}

@test "a missing library of an extension fails, as the import does" {
    install_mesh
    rm "$SITE/mesh.libs/libmesh.so.1"
    put train.py 'def main():' '    import mesh' 'if __name__ == "__main__":' '    main()'
    breaks train.py libmesh.so.1
    launch gpumuster --app train.py
    reasons 1 library-missing.app:fail:job
    says "train.py needs libmesh.so.1" "$SITE/mesh/_core.abi3.so asks for it"
}

@test "what is not imported, or only under try or a condition, never fails the job" {
    install_mesh
    rm "$SITE/mesh.libs/libmesh.so.1"
    put unused.py 'import json' 'from typing import TYPE_CHECKING' 'if TYPE_CHECKING: import mesh, absent' 'import helper'
    put helper.py 'if __name__ == "__main__":' '    import mesh, absent'
    runs unused.py
    launch gpumuster --app unused.py
    verdict 0
    put tried.py 'try:' '    import absent' '    import mesh' 'except ImportError:' '    pass'
    put unsure.py 'import sys' 'if sys.argv[1:]:' '	import mesh' 'def later():' '	import absent'
    put excused.py 'import contextlib' 'with contextlib.suppress(ImportError): import mesh, absent'
    put returned.py 'def main():' '    if True: return' '    import mesh, absent' 'main()'
    for script in tried.py unsure.py excused.py returned.py; do
        runs $script
        launch gpumuster --app $script
        reasons 0 library-missing.optional:warn:job
        skipped app-unseen "the module absent"
    done
}

@test "an older library first on the path is named with its folder, and a sound one is not" {
    install_mesh
    put train.py 'import mesh'
    library "old libs/libmesh.so.1" 'int coarsen(void) { return 0; }'
    LD_LIBRARY_PATH+=":$PWD/old libs"
    breaks train.py "undefined symbol: refine"
    launch gpumuster --app train.py
    reasons 1 library-version.symbol:fail:job
    says "libmesh.so.1 is taken from $PWD/old libs, which hides $SITE/mesh.libs/libmesh.so.1" "Take '$PWD/old libs' off LD_LIBRARY_PATH"
    launch gpumuster --app "$SITE/mesh/_core.abi3.so"
    reasons 1 library-version.symbol:fail:job
    extension "$SITE/extra" refine "$SITE/mesh.libs/libmesh.so.1"
    put both.py 'import mesh' 'try: import extra' 'except ImportError: pass'
    launch gpumuster --app both.py
    reasons 1 library-version.symbol:fail:job
    library "old libs/libmesh.so.1" 'int refine(void) { return 1; }'
    runs train.py
    launch gpumuster --app train.py --app "$SITE/mesh/_core.abi3.so"
    verdict 0
}

@test "a wheel that loads its libraries itself is not accused" {
    library "$SITE/nvidia/blas/lib/libblas.so.13" 'int gemm(void) { return 0; }'
    extension "$SITE/mesh/_core" gemm "$SITE/nvidia/blas/lib/libblas.so.13"
    put "$SITE/mesh/__init__.py" 'import ctypes' "ctypes.CDLL(__path__[0] + '/../nvidia/blas/lib/libblas.so.13')" 'from . import _core'
    extension "$SITE/addon" gemm "$SITE/nvidia/blas/lib/libblas.so.13"
    put train.py 'import mesh, addon'
    runs train.py
    launch gpumuster --app train.py
    verdict 0
    same "$(loaded libblas.so.13)" "$SITE/nvidia/blas/lib/libblas.so.13"
    put train.py 'import addon, mesh'
    breaks train.py libblas.so.13
    launch gpumuster --app train.py
    reasons 1 library-missing.app:fail:job
}

@test "modules are found through PYTHONPATH, .pth files, namespace packages and sys.path" {
    put listed/one.py 'import two, space.three'
    put linked/two.py '' && echo "$PWD/linked" >"$SITE/linked.pth"
    put "$SITE/space/three.py" ''
    put project/src/four.py 'import _ctypes'
    put project/bin/train.py 'import os, sys, one' 'sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "src"))' 'import four'
    export PYTHONPATH=$PWD/listed
    runs project/bin/train.py
    launch gpumuster --app project/bin/train.py
    verdict 0
    put computed.py 'import sys' 'sys.path.append("".join(["project/s", "rc"]))' 'import four'
    runs computed.py
    launch gpumuster --app computed.py
    reasons 0 module-missing.unsure:warn:job
}

@test "a framework without GPU support warns, unless the rank has no GPU to use" {
    install_torch
    put train.py 'import torch.nn'
    launch gpumuster --app train.py
    reasons 0 app-without-gpu.build:warn:job
    says "torch 2.9.0 in $SITE/torch was built without GPU support"
    launch gpumuster --app python3
    reasons 0 app-without-gpu.build:warn:job
    launch gpumuster --app train.py --gpus-per-rank 0
    verdict 0
    put train.py 'import json'
    launch gpumuster --app train.py
    verdict 0
}

@test "a framework's device code and CUDA version are held against the GPU and the driver" {
    need nvcc
    install_torch -gencode arch=compute_90,code=sm_90
    put train.py 'import torch'
    launch gpumuster --app train.py
    verdict 0
    rejudge '.nodes[0].gpus[0].compute_capability = "10.0"'
    reasons 1 app-arch.code:fail:job
    says "libtorch_cuda.so holds sm_90" "Install a build for this GPU"
    rejudge '.nodes[0].views[0].driver_cuda = 12040'
    reasons 1 app-arch.runtime:fail:job
    says "needs CUDA 13" "Install a build for CUDA 12"
    rejudge '.nodes[0].gpus[0] |= (.vendor = "amd" | del(.compute_capability))'
    reasons 0 app-without-gpu.vendor:warn:job
    put train.py 'try: import torch' 'except ImportError: pass'
    node any 1 cc=10.0
    launch gpumuster --app train.py
    reasons 0 app-arch.library:warn:job
}

@test "PyTorch is taken to prefer the wheels' libraries exactly when it does" {
    local wheel=$SITE/nvidia/jit/lib/libjit.so.12
    install_torch
    library "$wheel" 'int link_4(void) { return 0; }'
    library old/libjit.so.12 'int link_1(void) { return 0; }'
    extension "$SITE/torch/_C" link_4 "$wheel" -Wl,-rpath,"${wheel%/*}"
    library "$SITE/torch/lib/libtorch_global_deps.so" 'int none;'
    local start=('import ctypes' "def preload(): ctypes.CDLL('$wheel')"
        "try: ctypes.CDLL(__path__[0] + '/lib/libtorch_global_deps.so')" 'except OSError: preload()')
    put "$SITE/torch/__init__.py" "${start[@]}" 'import torch._C'
    put train.py 'import torch'
    LD_LIBRARY_PATH+=:$PWD/old GPUMUSTER_OPTIONS+=" --ignore app-without-gpu"
    breaks train.py link_4
    launch gpumuster --app train.py
    verdict 1 library-version:fail:job
    put "$SITE/torch/__init__.py" "${start[@]}" 'if open("/proc/self/maps"): preload()' 'import torch._C'
    runs train.py
    launch gpumuster --app train.py
    verdict 0
    put "$SITE/torch/__init__.py" "${start[@]}" 'import torch._C'
    library "$SITE/torch/lib/libtorch_global_deps.so" 'int link_4(void); int start(void) { return link_4(); }' "$wheel" -Wl,-rpath,"${wheel%/*}"
    runs train.py
    launch gpumuster --app train.py
    verdict 0
}

@test "JAX takes CUDA and NCCL from the wheels, and warns without them" {
    put "$SITE/jax/__init__.py" ''
    extension "$SITE/jaxlib/_jax" getpid
    put train.py 'import jax.numpy as jnp'
    launch gpumuster --app train.py
    reasons 0 app-without-gpu.build:warn:job
    library "$SITE/jax_plugins/xla_cuda11/xla_cuda_plugin.so" 'int plugin;'
    launch gpumuster --app train.py
    reasons 0 app-without-gpu.library:warn:job
    says "finds no libcudart.so.11.0"
    library "$SITE/nvidia/cuda_runtime/lib/libcudart.so.11.0" 'int runtime;'
    library "$SITE/nvidia/nccl/lib/libnccl.so.2" 'int collectives;'
    launch gpumuster --app train.py
    verdict 0
    same "$(loaded libnccl.so.2)" "$SITE/nvidia/nccl/lib/libnccl.so.2"
}

@test "--fabric tests the framework's own NCCL" {
    install_torch
    mkdir -p "$SITE/nvidia/nccl/lib" && cp "$BUILD/tests/stage/nccl/libnccl.so.2" "$SITE/nvidia/nccl/lib/"
    extension "$SITE/torch/_C" getpid -Wl,--no-as-needed,-rpath,'$ORIGIN/../nvidia/nccl/lib',--disable-new-dtags \
        -L"$BUILD/tests/stage/nccl" -l:libnccl.so.2 -l:libcuda.so.1
    put train.py 'import torch'
    node any 2
    LD_LIBRARY_PATH+=:$BUILD/tests/stage/nccl GPUMUSTER_OPTIONS="--save $REPORT --threshold nccl_buffer_mib=4"
    hydra -n 2 gpumuster --app train.py --fabric --ignore app-without-gpu
    verdict 0
    same "$(fact '[.nodes[0].ranks[].nccl_library] | unique')" "[\"$SITE/nvidia/nccl/lib/libnccl.so.2\"]"
}

@test "each rank's own environment is inspected, and builds that differ are named" {
    install_mesh
    put train.py 'import mesh'
    local usual=$PATH
    environment other
    install_mesh
    library "$SITE/mesh.libs/libmesh.so.1" 'int refine(void) { return 2; }'
    PATH=$usual
    hydra_nodes 3 -n 3 "$(on_rank 2 "PATH=$PWD/other/bin:\$PATH")" gpumuster --app train.py
    verdict 0 library-drift:warn:job
    same "$(finding library-drift .nodes)" '["node3"]'
    rm -r "$SITE/mesh"
    hydra -n 2 "$(on_rank 1 "PATH=$PWD/other/bin:\$PATH")" gpumuster --app train.py --ranks-per-gpu 2
    verdict 1 module-missing:fail:job
    same "$(finding module-missing .ranks)" '[1]'
}

@test "an interpreter that is absent, broken or stuck is said to be, and so is a damaged module" {
    put train.py 'import mesh'
    launch gpumuster --app absent.py
    verdict 1 app-missing:fail:job
    PYTHONHOME=/absent launch gpumuster --app train.py
    verdict 1 app-missing:fail:job
    says "Fatal Python error"
    install_mesh
    truncate -s 3000 "$SITE/mesh/_core.abi3.so"
    launch gpumuster --app train.py
    verdict 1 app-missing:fail:job
    says "it imports $SITE/mesh/_core.abi3.so"
    echo 'import os, time; print(os.getpid(), file=open("pid", "w"), flush=True); time.sleep(20)' >"$SITE/slow.pth"
    launch gpumuster --app train.py --timeout 2
    verdict 4 stalled:fail:unknown
    sleep 0.2
    [ ! -e "/proc/$(<pid)/exe" ]
}

@test "a script from Windows, in Latin-1 or in a folder with odd characters is read" {
    mkdir "my runs: [é]"
    extension "my runs: [é]/fast" absent_function
    printf '\xef\xbb\xbfimport os, \\\r\n  fast\r\n' >"my runs: [é]/windows.py"
    printf '# coding: latin-1\nname = "caf\xe9 import absent"\nimport fast\n' >"my runs: [é]/latin.py"
    for script in windows latin; do
        breaks "my runs: [é]/$script.py" absent_function
        launch gpumuster --app "my runs: [é]/$script.py"
        reasons 1 library-version.symbol:fail:job
        says "undefined symbol: absent_function"
    done
}
