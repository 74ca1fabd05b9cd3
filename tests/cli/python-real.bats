#!/usr/bin/env bats
# --app on conda-forge's PyTorch and mpi4py, and on NVIDIA's wheels, which ./bootstrap tools installs.
# shellcheck disable=SC2016,SC2154 # the loader expands $ORIGIN; bats sets output
load common
load python

setup() {
    python_setup
}

@test "conda-forge's PyTorch, old and new, is sound, and warns of having no GPU support" {
    put train.py 'import numpy as np' 'import torch.distributed as dist'
    for name in torch torch21; do
        need_torchrun $name
        launch gpumuster --app "${TORCHRUN%/*}/python" --app train.py
        verdict 0 app-without-gpu:warn:job
        [[ $(loaded libtorch_cpu.so) == "${TORCHRUN%/bin/*}"/* ]]
    done
}

@test "conda-forge's mpi4py brings its own MPI, which Open MPI's launcher cannot start" {
    need_mpi4py
    put train.py 'from mpi4py import MPI'
    node any 2
    hydra -n 2 gpumuster --app "$MPI4PY" --app train.py
    verdict 0
    says "MPICH 4.3"
    openmpi -n 2 gpumuster --app "$MPI4PY" --app train.py
    verdict 1 launcher-mismatch:fail:job
    put train.py 'try: from mpi4py import MPI' 'except ImportError: MPI = None'
    openmpi -n 2 gpumuster --app "$MPI4PY" --app train.py
    same "$status $(finding launcher-mismatch .reason)" "0 launcher-mismatch.optional"
}

@test "an older libnvJitLink on the path hides the one that NVIDIA's cuSPARSE needs" {
    [ -d "$SOURCE/.mpi/old-wheels" ] || skip "NVIDIA's wheels are installed by ./bootstrap tools"
    local wheels old
    wheels=$(realpath "$SOURCE/.mpi/wheels")/nvidia old=$(realpath "$SOURCE/.mpi/old-wheels")/nvidia/nvjitlink/lib
    environment venv
    extension "$SITE/sparse" getpid -Wl,--no-as-needed "$wheels/cusparse/lib/libcusparse.so.12" -Wl,-rpath,"$wheels/cusparse/lib"
    put train.py 'import sparse'
    runs train.py
    launch gpumuster --app train.py
    verdict 0
    LD_LIBRARY_PATH+=:$old
    breaks train.py __nvJitLink
    for app in train.py "$SITE/sparse.abi3.so"; do
        launch gpumuster --app "$app"
        verdict 1 library-version:fail:job
        says "libnvJitLink.so.12 is taken from $old, which hides $wheels/nvjitlink/lib/libnvJitLink.so.12"
    done
}
