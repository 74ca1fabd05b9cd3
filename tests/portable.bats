#!/usr/bin/env bats
# What ./bootstrap portable has left in dist/, installed outside the checkout: make check-portable.
# shellcheck disable=SC2016,SC2154 # the inner shell expands its own variables; bats sets status and output
load cli/common

setup_file() {
    export TARBALL="$BATS_FILE_TMPDIR/un packed" WHEEL=$BATS_FILE_TMPDIR/venv
    mkdir "$TARBALL"
    tar xzf "$SOURCE"/dist/gpumuster-*.tar.gz -C "$TARBALL" --strip-components=1
    /usr/bin/python3 -m venv --without-pip "$WHEEL"
    /usr/bin/python3 -m pip --python "$WHEEL/bin/python" install -q --no-index "$SOURCE"/dist/*.whl
}

setup() {
    common_setup
    unset LD_LIBRARY_PATH HWLOC_SYNTHETIC
    PATH=${PATH//"$BUILD/tests/stage:"/}
    export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_DEVICES="pthread pthread"
    ON_POCL=(--backend opencl --device-type all --timeout 90)
}

channels() {
    fact '[.nodes[].ranks[].channel] | join(" ")'
}

# in_glibc_228 COMMAND...: in a root that has nothing but AlmaLinux 8's glibc, the two installs, and
# the folder $WITH.
in_glibc_228() {
    need_root
    mkdir -p root/{lib64,proc,sys,dev,tmp,etc}
    echo "127.0.0.1 localhost $HOSTNAME" >root/etc/hosts
    echo root:x:0:0::/tmp:/bin/false >root/etc/passwd
    cp -a "$SOURCE"/.portable/toolchain/*/sysroot/lib64/{ld-,lib{c,m,dl,rt,pthread,util,resolv,nss_files}[.-]}* root/lib64
    ln -sfn lib64 root/lib
    launch unshare -m sh -ec 'for folder in /proc /sys /dev "$TARBALL" "$WHEEL" $WITH; do
            mkdir -p "root$folder" && mount --rbind "$folder" "root$folder"
        done
        GPUMUSTER_OPTIONS="--save /report.json" HOME=/tmp TMPDIR=/tmp exec chroot root "$@"' - "$@"
    [ ! -f root/report.json ] || mv root/report.json "$REPORT"
}

@test "each is small, and has all that make install gives, with the licences" {
    local file
    for file in "$SOURCE"/dist/*.{tar.gz,whl}; do (($(stat -c %s "$file") < 10000000)); done
    env -u MAKEFLAGS make -s -C "$BUILD" install DESTDIR="$PWD/usual" prefix=/ >/dev/null
    while read -r file; do
        cmp "$TARBALL/$file" "$WHEEL/$file"
        [[ ! -x usual/$file || (-x $TARBALL/$file && -x $WHEEL/$file) ]]
    done < <(cd usual && find . -type f)
    same "$(find "$WHEEL/share/doc/gpumuster/licences" -size +500c -type f -printf '%f\n' | sed 's/-[0-9].*//' | sort | xargs)" \
        "cuda-runtime hwloc inih jansson libelf libzstd smartcols zlib"
    launch /usr/bin/python3 -m zipfile -l "$SOURCE/dist/$(grep -o 'gpumuster-.*\.zip' "$TARBALL/share/doc/gpumuster/NOTICE")"
    says gpumuster- util-linux_ elfutils_
}

@test "it has every back end, code for V100 to Blackwell, and no path of this machine" {
    launch "$WHEEL/bin/gpumuster" --version
    says "MPI: mpich openmpi; CUDA: 12." "NVML: yes; OpenCL: yes; verbs: yes"
    launch "$WHEEL/bin/gpumuster" --gpus-per-rank 0 --app "$WHEEL/libexec/gpumuster/gpumuster-cuda"
    same "$(fact '[.nodes[0].apps[] | .. | strings | select(test("^sm_(70|75|80|90|100|120)$"))] | unique | length')" 6
    same "$(readelf -d "$TARBALL"/bin/* "$TARBALL"/libexec/*/{gpumuster-*,*.so} | grep -E 'RPATH|RUNPATH')" ""
    same "$(grep -rlF -e "$SOURCE/" -e "$(uname -m)-linux-gnu" -e /conda/ -e /.portable "$TARBALL"/{bin,libexec})" ""
}

@test "every program starts, and a check passes, with nothing but glibc 2.28" {
    local program
    in_glibc_228 /lib64/libc.so.6
    says "version 2.28"
    for program in "$TARBALL"/bin/* "$TARBALL"/libexec/gpumuster/{gpumuster-*,*.so}; do
        in_glibc_228 /lib64/ld-2.28.so --list "$program"
        same "$status" 0
        lacks "not found"
    done
    for program in "$TARBALL" "$WHEEL"; do
        in_glibc_228 "$program/bin/gpumuster" --gpus-per-rank 0 --app "$program/bin/gpumuster" --require app,affinity
        verdict 0
    done
}

@test "on glibc 2.28 it runs under each family of MPI, and with Open MPI's own PMIx" {
    local mpi
    # In this root, the PMIx server cannot map its shared memory at the address that it wants.
    export MPIR_CVAR_CH4_NETMOD=ofi PMIX_MCA_gds=hash
    for mpi in mpich43 openmpi5; do
        need_conda_mpi $mpi
        WITH=$(conda_mpi $mpi) && export WITH
        in_glibc_228 "$WITH/bin/mpiexec" -n 2 -wdir / "$WHEEL/bin/gpumuster" --gpus-per-rank 0 --require mpi
        verdict 0
        same "$(channels)" "mpi mpi"
    done
    in_glibc_228 "$WITH/bin/mpiexec" -n 2 -wdir / "$WHEEL/bin/gpumuster" --gpus-per-rank 0 --mpi mpich
    same "$(count_of '^gpumuster 0') $(channels)" "1 pmix pmix"
}

@test "both check OpenCL devices under this machine's MPICH and Open MPI" {
    local launcher prefix
    for prefix in "$TARBALL" "$WHEEL"; do
        for launcher in hydra openmpi; do
            $launcher -n 2 -wdir / "$prefix/bin/gpumuster" "${ON_POCL[@]}" --require mpi,data
            verdict 0
            same "$(channels)" "mpi mpi"
        done
    done
}

@test "both give one report under torchrun" {
    local prefix
    need_torchrun torch
    need_root
    for prefix in "$TARBALL" "$WHEEL"; do
        launch unshare -nm "$SOURCE/tests/cli/netns-cluster" --each 1 "$TORCHRUN" --standalone --nproc-per-node 2 --no-python \
            --monitor-interval 0.1 "$prefix/bin/gpumuster" "${ON_POCL[@]}" --require data
        verdict 0
        same "$(count_of '^gpumuster 0') $(fact '.nodes[0].ranks | length')" "1 2"
    done
}

@test "its hwloc, which has no libxml2, reads an export as the usual build does" {
    "$SOURCE/tests/tools/topology" 2 4 2 nvlink >clean.xml
    sed -E 's/$/\r/; 2a <!-- saved on Windows -->' clean.xml >saved.xml
    "$BUILD/gpumuster" topo --xml clean.xml --ranks 4 >usual
    "$TARBALL/bin/gpumuster" topo --xml saved.xml --ranks 4 | diff usual -
    grep -q NV6 usual
}

@test "when cross-compiling, configure takes neither this machine's MPI nor its CUDA" {
    [ ! -f "$SOURCE/config.status" ] || skip "the source folder itself has been configured"
    launch "$SOURCE/configure" -q --build="$(uname -m)-linux-gnu" --host=riscv64-linux-gnu CC=gcc
    says "MPICH worker no Open MPI worker no" "CUDA no"
    same "$(grep -E 'LIBRARY(_DIR)? "[^"]' config.h)" ""
}

@test "its hwloc finds the PCI devices of a live machine, as the usual build does" {
    local cpu=root/sys/devices/system/cpu gpu=root/sys/bus/pci/devices/0000:01:00.0 prefix
    mkdir -p root/proc $cpu/cpu0/topology $gpu
    echo 0 >$cpu/online
    echo 1 | tee $cpu/cpu0/topology/{core_cpus,package_cpus} >$gpu/local_cpus
    echo 0x030200 >$gpu/class && echo 0x10de >$gpu/vendor && echo 0x2330 >$gpu/device
    for prefix in "$BUILD" "$TARBALL/bin"; do
        HWLOC_FSROOT=$PWD/root "$prefix/gpumuster" topo --format json >"$REPORT"
        same "$(fact '[.gpus[] | .pci, .model] | join(" ")')" "0000:01:00.0 10de:2330"
    done
    local devices='[.gpus[], .nics[] | {pci, bridges, cpus, numa}]'
    diff <("$BUILD/gpumuster" topo --format json | jq "$devices") <("$TARBALL/bin/gpumuster" topo --format json | jq "$devices")
}
