dnl GPUMUSTER_MPI: finds at most one MPI of each ABI, by asking each compiler wrapper for its
dnl mpi.h and its library. The modules are then built with the ordinary compiler and link to
dnl neither, so that they serve any library of that ABI.
AC_DEFUN([GPUMUSTER_MPI], [
AC_ARG_VAR([MPICC], [an MPI compiler wrapper, tried before those on PATH (cc on a Cray)])
AC_ARG_WITH([mpich], [AS_HELP_STRING([--with-mpich=MPICC], [the wrapper of an MPICH-ABI library, or no])])
AC_ARG_WITH([openmpi], [AS_HELP_STRING([--with-openmpi=MPICC], [the wrapper of Open MPI, or no])])

cat > conftest-mpi.c <<'END'
#include <mpi.h>
#if defined OPEN_MPI
const char *gpumuster_family = "openmpi";
#elif defined MPICH_VERSION
const char *gpumuster_family = "mpich";
#endif
int main(void) { return MPI_Init(0, 0); }
END
mpi_families=
gpumuster_try_mpi() {
  AC_MSG_CHECKING([which MPI $wrapper belongs to])
  family=
  if $wrapper -E conftest-mpi.c > conftest-mpi.i 2>&AS_MESSAGE_LOG_FD &&
     $wrapper conftest-mpi.c -o conftest-mpi >&AS_MESSAGE_LOG_FD 2>&1; then
    family=$(sed -n 's/.*gpumuster_family = "\(.*\)".*/\1/p' conftest-mpi.i)
    include=$(sed -n 's|^@%:@.* "\(.*\)/mpi\.h".*|\1|p' conftest-mpi.i | head -n 1)
    library=$(LD_LIBRARY_PATH=${include%/*}/lib:${include%/*}/lib64:$LD_LIBRARY_PATH ldd conftest-mpi 2>&AS_MESSAGE_LOG_FD | $AWK '$[]1 ~ /^libmpi/ && $[]1 ~ /so\.(12|40)$/ && $[]3 ~ /^\// && $[]1 !~ /fort|cxx|mpifh|usempi/ { print $[]3; exit }')
  fi
  AC_MSG_RESULT([${family:-none}])
  test -n "$family" || return 1
  case "$mpi_families $with_mpich-mpich $with_openmpi-openmpi " in
    *" $family "* | *" no-$family "*) return 0 ;;
  esac
  mpi_families="$mpi_families $family"
  if test "$family" = mpich; then
    MPICH_CPPFLAGS="-isystem $include" MPICH_LIBRARY=${library:-libmpi.so.12} MPICH_WRAPPER=$wrapper
  else
    OPENMPI_CPPFLAGS="-isystem $include" OPENMPI_LIBRARY=${library:-libmpi.so.40} OPENMPI_WRAPPER=$wrapper
  fi
}
for wrapper in "$with_mpich" "$with_openmpi" "$MPICC"; do
  case $wrapper in
    "" | yes | no) ;;
    *) gpumuster_try_mpi || AC_MSG_ERROR([$wrapper cannot build a program for MPICH's ABI or Open MPI; see config.log]) ;;
  esac
done
dnl Those on PATH are for the build machine.
for wrapper in mpicc mpicc.mpich mpicc.openmpi; do
  if test "$cross_compiling" != yes && command -v $wrapper > /dev/null; then gpumuster_try_mpi; fi
done
rm -f conftest-mpi conftest-mpi.c conftest-mpi.i
AS_IF([test "$with_mpich$MPICH_LIBRARY" = yes], [AC_MSG_ERROR([MPICH was not found])])
AS_IF([test "$with_openmpi$OPENMPI_LIBRARY" = yes], [AC_MSG_ERROR([Open MPI was not found])])

AC_SUBST([MPICH_CPPFLAGS])
AC_SUBST([OPENMPI_CPPFLAGS])
AC_SUBST([MPICH_WRAPPER])
AC_SUBST([OPENMPI_WRAPPER])
GPUMUSTER_DEFINE_PATH([MPICH_LIBRARY], [$MPICH_LIBRARY], [The MPICH library of the build.])
GPUMUSTER_DEFINE_PATH([OPENMPI_LIBRARY], [$OPENMPI_LIBRARY], [The Open MPI library of the build.])
AM_CONDITIONAL([HAVE_MPICH], [test -n "$MPICH_LIBRARY"])
AM_CONDITIONAL([HAVE_OPENMPI], [test -n "$OPENMPI_LIBRARY"])
])
