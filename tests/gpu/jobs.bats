#!/usr/bin/env bats
# --app and ps with the frameworks of the python3 on PATH. See hardware.bats.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets output
load ../cli/common
load ../cli/python
load gpu

need_module() {
    python3 -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$1'))" || skip "it needs $1"
}

# sound_then_broken MODULE STATEMENT: the check agrees with the real program both times.
sound_then_broken() {
    need_module "$1"
    put train.py "import $1" "$2"
    runs train.py
    launch gpumuster --app train.py --strict
    verdict 0
    same "$(app '.frameworks[0].gpus')" cuda
    library old/libstdc++.so.6 'int nothing;'
    export LD_LIBRARY_PATH=$PWD/old:${LD_LIBRARY_PATH-}
    breaks train.py Error
    launch gpumuster --app train.py
    verdict 1 library-version:fail:job
    says "libstdc++.so.6 is taken from $PWD/old"
}

@test "PyTorch passes, and an older C++ library first on the path is named" {
    sound_then_broken torch 'torch.ones(1, device="cuda")'
}

@test "JAX passes, and an older C++ library first on the path is named" {
    export XLA_PYTHON_CLIENT_PREALLOCATE=false
    sound_then_broken jax 'assert jax.numpy.ones(1).device.platform == "gpu"'
}

@test "CuPy passes, and an older C++ library first on the path is named" {
    sound_then_broken cupy 'cupy.zeros(1)'
}

@test "--fabric loads PyTorch's own NCCL" {
    need_module torch
    put train.py 'import torch'
    # NCCL takes two ranks on one GPU only if they seem to be on two hosts.
    NCCL_SOCKET_IFNAME=lo mpich -n 2 sh -c 'NCCL_HOSTID=host$PMI_RANK exec "$@"' - gpumuster --app train.py --fabric --ranks-per-gpu 2
    same "$status $(fact '[.trials[] | select(.test == "allreduce") | .outcome] | unique')" '0 ["ok"]'
    same "$(fact '[.nodes[0].ranks[].nccl_library | values] | unique | .[]')" "$(loaded libnccl.so.2)"
    [[ $(loaded libnccl.so.2) == *-packages/* ]]
}

# two_ranks_are_seen NAME LAUNCHER...: with PyTorch at work in both.
two_ranks_are_seen() {
    need "$2"
    need_module torch
    put busy.py 'import os, time, torch' 'matrix = torch.ones(8192, 8192, device="cuda")' 'end = time.time() + 40' \
        'print(os.getpid(), file=open("ready", "a"), flush=True)' 'while time.time() < end: float((matrix @ matrix)[0, 0])'
    : >ready && mkfifo silence
    "${@:2}" busy.py 0<>silence >job.log 2>&1 3>&- &
    # shellcheck disable=SC2034 # for teardown
    HOLDER=$!
    timeout 30 sh -c 'until [ "$(wc -l <ready)" = 2 ]; do sleep 0.1; done; sleep 1.5' || { cat job.log && false; }
    launch gpumuster ps --save "$REPORT"
    printf '# %s\n' "${lines[@]}" >&3
    reasons 0 gpu-oversubscribed.undeclared:warn:job
    same "$(fact '[.nodes[0].processes[] | [.launcher, .rank, .memory_bytes > 5e8, .uses[0].share_percent > 10]]')" \
        "[[\"$1\",0,true,true],[\"$1\",1,true,true]]"
    same "$(fact '[.nodes[0].processes[].pid] | sort | .[]')" "$(sort -n ready)"
}

@test "ps shows a PyTorch job under mpiexec" {
    two_ranks_are_seen hydra mpiexec.mpich -n 2 python3
}

@test "ps shows a PyTorch job under torchrun" {
    two_ranks_are_seen torchrun torchrun --standalone --nproc-per-node 2
}
