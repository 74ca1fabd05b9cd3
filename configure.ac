AC_PREREQ([2.69])
AC_INIT([gpumuster], [0.2.0])
AC_CONFIG_SRCDIR([cmd/gpumuster/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG
AC_SEARCH_LIBS([dlopen], [dl])
LIBS="$LIBS -lm"
AC_SEARCH_LIBS([timer_create], [rt])

dnl The oldest versions are those of SLES 15 and EL8.
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.9])
PKG_CHECK_MODULES([SMARTCOLS], [smartcols >= 2.32])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1 hwloc < 3])
PKG_CHECK_MODULES([LIBELF], [libelf])
PKG_CHECK_MODULES([COMPRESSION], [zlib libzstd])
PKG_CHECK_MODULES([INIH], [inih])
dnl Few nodes have inih installed, and it is tiny, so it is linked statically where that is possible.
saved_libs=$LIBS
static_inih=$(echo "$INIH_LIBS" | sed 's/-linih/-l:libinih.a/')
LIBS="$static_inih $LIBS"
AC_CHECK_FUNC([ini_parse_stream], [INIH_LIBS=$static_inih])
LIBS=$saved_libs
PKG_CHECK_MODULES([PMIX], [pmix >= 3], [have_pmix=yes], [have_pmix=no])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_PMIX], [test "$have_pmix" = yes])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([portable], [AS_HELP_STRING([--enable-portable],
  [do not record where this machine has MPI, PMIx and CUDA (default when cross-compiling)])],
  [], [enable_portable=$cross_compiling])
dnl GPUMUSTER_DEFINE_PATH(NAME, PATH, COMMENT): a place to look at run time; empty for another machine.
AC_DEFUN([GPUMUSTER_DEFINE_PATH], [
AS_IF([test "$enable_portable" = yes], [local_path=], [local_path=$2])
AC_DEFINE_UNQUOTED([$1], ["$local_path"], [$3])])
AS_IF([test "$have_pmix" = yes], [pmix_lib=$($PKG_CONFIG --variable=libdir pmix)])
GPUMUSTER_DEFINE_PATH([PMIX_LIBRARY_DIR], [$pmix_lib], [Where the build's PMIx is.])

GPUMUSTER_MPI
GPUMUSTER_CUDA

AC_ARG_WITH([opencl], [AS_HELP_STRING([--without-opencl], [leave out the OpenCL back end])])
have_opencl=no
AS_IF([test "$with_opencl" != no],
  [AC_CHECK_HEADER([CL/cl.h], [have_opencl=yes], [], [#define CL_TARGET_OPENCL_VERSION 120])])
AS_IF([test "$with_opencl$have_opencl" = yesno], [AC_MSG_ERROR([CL/cl.h was not found])])
AM_CONDITIONAL([HAVE_OPENCL], [test "$have_opencl" = yes])

AC_CHECK_HEADER([infiniband/verbs.h], [have_verbs=yes], [have_verbs=no], [ ])
AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])

dnl The command finds its workers by a relative path, so an install can be moved.
expand_folder() (
  test "$prefix" = NONE && prefix=$ac_default_prefix
  test "$exec_prefix" = NONE && exec_prefix=$prefix
  eval "exec_prefix=\"$exec_prefix\""
  eval "realpath -ms \"$[]1\""
)
workers=$(expand_folder "$libexecdir/$PACKAGE")
workers_from_bindir=$(realpath -ms --relative-to="$(expand_folder "$bindir")" "$workers")
AC_DEFINE_UNQUOTED([WORKERS_FROM_BINDIR], ["$workers_from_bindir"], [The way from the command to its workers.])
AC_DEFINE_UNQUOTED([WORKERS_AS_CONFIGURED], ["$workers"], [Where they are unless the install has moved.])
AC_DEFINE_UNQUOTED([BUILD_SUMMARY],
  ["MPI:${mpi_families:- none}; CUDA: $cuda_summary; NVML: $have_nvml; OpenCL: $have_opencl; verbs: $have_verbs"],
  [What this build supports.])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_ECHO(["
$PACKAGE_STRING
  prefix          $prefix
  MPICH worker    ${MPICH_LIBRARY:-no}
  Open MPI worker ${OPENMPI_LIBRARY:-no}
  PMIx            $have_pmix (names silent ranks under Open MPI's launcher)
  CUDA            $cuda_summary${cuda_home:+ in $cuda_home}
  NVML            $have_nvml (health checks)
  OpenCL          $have_opencl
  verbs           $have_verbs (RDMA writes on each rail)
  unit tests      $have_cmocka (cmocka)"])
