dnl GPUMUSTER_CUDA: finds nvcc, the static runtime and nvml.h, and chooses the architectures.
dnl ./bootstrap puts what a machine lacks in .cuda.
AC_DEFUN([GPUMUSTER_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR], [the CUDA 12 or 13 toolkit, or no])])
AC_ARG_WITH([cuda-arch], [AS_HELP_STRING([--with-cuda-arch=LIST],
  [compute capabilities, such as 80,90 (default: every family that the toolkit knows)])])
AC_ARG_VAR([NVCCFLAGS], [more flags for nvcc, such as -ccbin g++-12])

dnl Prints the first of the folders that holds the file.
gpumuster_folder_with() {
  file=$[]1
  shift
  for folder; do
    if test -f "$folder/$file"; then (cd "$folder" && pwd); return; fi
  done
}

cuda_home= cuda_summary=no have_nvml=no
AC_MSG_CHECKING([for the CUDA toolkit])
dnl A toolkit that is merely found is for the build machine.
AS_IF([test "$cross_compiling" = yes && test -z "$with_cuda"], [with_cuda=no])
case $with_cuda in
  no) ;;
  "" | yes)
    nvcc_on_path=$(readlink -f "$(command -v nvcc)")
    cuda_home=$(gpumuster_folder_with bin/nvcc "${CUDA_HOME:-/nonexistent}" "${nvcc_on_path%/bin/nvcc}/." \
      /usr/local/cuda "$srcdir/.cuda/nvidia/cu13") ;;
  *) cuda_home=$(gpumuster_folder_with bin/nvcc "$with_cuda") ;;
esac
AC_MSG_RESULT([${cuda_home:-no}])
AS_IF([test -z "$cuda_home" && test "${with_cuda:-no}" != no], [AC_MSG_ERROR([no bin/nvcc was found for --with-cuda=$with_cuda])])

AS_IF([test -n "$cuda_home"], [
  NVCC=$cuda_home/bin/nvcc
  cuda_version=$("$NVCC" --version | sed -n 's/.*release \(@<:@0-9.@:>@*\).*/\1/p')
  AS_IF([test "${cuda_version%%.*}" -lt 12],
    [AC_MSG_ERROR([CUDA $cuda_version is too old: give CUDA 12 or later to --with-cuda, or use --without-cuda])])
  cuda_include=$(gpumuster_folder_with cuda_runtime_api.h "$cuda_home/include" "$cuda_home"/targets/*/include)
  cuda_lib=$(gpumuster_folder_with libcudart_static.a "$cuda_home/lib64" "$cuda_home/lib" \
    "$cuda_home"/targets/*/lib "$cuda_home"/lib/*-linux-gnu)
  AS_IF([test -z "$cuda_include" || test -z "$cuda_lib"],
    [AC_MSG_ERROR([$cuda_home lacks cuda_runtime_api.h or libcudart_static.a])])
  AS_IF([test "$cuda_include" != /usr/include], [CUDA_CPPFLAGS="-isystem $cuda_include"])
  CUDA_LIBS="$cuda_lib/libcudart_static.a -lrt"

  AS_IF([test -f "$srcdir/.cuda/nvidia/cu13/include/nvml.h" && test ! -f "$cuda_include/nvml.h"],
    [CUDA_CPPFLAGS="$CUDA_CPPFLAGS -idirafter $(cd "$srcdir/.cuda/nvidia/cu13/include" && pwd)"])
  saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
  AC_CHECK_HEADER([nvml.h], [have_nvml=yes], [AC_MSG_WARN([without nvml.h the health checks are skipped])], [ ])
  CPPFLAGS=$saved_CPPFLAGS

  dnl PTX for the oldest architecture serves any GPU that has no machine code here.
  cuda_archs=$(echo "$with_cuda_arch" | sed 's/sm_//g; s/\.//g; s/@<:@,;@:>@/ /g')
  AS_IF([test -z "$cuda_archs"],
    [cuda_archs=$("$NVCC" --list-gpu-code | sed -nE 's/^sm_(60|70|75|80|90|100|120)$/\1/p' | sort -n | xargs)])
  for arch in $cuda_archs; do
    CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$arch,code=sm_$arch"
  done
  oldest=$(printf '%s\n' $cuda_archs | sort -n | head -n 1)
  CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$oldest,code=compute_$oldest"
  AC_MSG_CHECKING([whether nvcc builds for $cuda_archs])
  echo '__global__ void kernel() {}' > conftest.cu
  AS_IF(["$NVCC" $NVCCFLAGS $CUDA_GENCODE --dryrun -c conftest.cu >&AS_MESSAGE_LOG_FD 2>&1 &&
         "$NVCC" $NVCCFLAGS -arch=sm_$oldest -c conftest.cu >&AS_MESSAGE_LOG_FD 2>&1],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_ERROR([it does not; see config.log, and --with-cuda-arch, NVCCFLAGS or --without-cuda])])
  cuda_summary="$cuda_version for $cuda_archs"
])
GPUMUSTER_DEFINE_PATH([CUDA_LIBRARY_DIR], [$cuda_lib], [Where cuBLAS is sought if the loader does not find it.])
AC_SUBST([NVCC])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_GENCODE])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test -n "$cuda_home"])
AM_CONDITIONAL([HAVE_NVML], [test "$have_nvml" = yes])
])
