ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/lib $(JANSSON_CFLAGS)
# Hidden, so that no name of ours can meet one in an MPI library or a driver.
AM_CFLAGS = -std=gnu11 -pthread -fPIC -fvisibility=hidden -Wall -Wextra -Wshadow \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

noinst_LIBRARIES =
pkglibexec_PROGRAMS =
CLEANFILES =
EXTRA_DIST = bootstrap CHANGELOG.md LICENSE README.md debian docs examples scripts contrib/gpumuster.spec \
	contrib/gpumuster.bash-completion contrib/spack/package.py
AM_DISTCHECK_CONFIGURE_FLAGS = CPPFLAGS='$(CUDA_CPPFLAGS)'

dist_man_MANS = man/gpumuster.1 man/gpumuster.conf.5 man/gpumuster-findings.7
dist_pkgdata_DATA = contrib/gpumuster.module contrib/gpumuster.nhc contrib/kubernetes.yaml \
	docs/report.schema.json
dist_pkgdata_SCRIPTS = contrib/checked-job.sbatch contrib/epilog.sh contrib/make-bundle contrib/prolog.sh

# bash-completion loads the file that has the command's name.
completiondir = $(datadir)/bash-completion/completions
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $(srcdir)/contrib/gpumuster.bash-completion '$(DESTDIR)$(completiondir)/gpumuster'
uninstall-local:
	rm -f '$(DESTDIR)$(completiondir)/gpumuster'

include lib/Makemodule.am
include lib/check/Makemodule.am
include lib/search/Makemodule.am
include lib/report/Makemodule.am
include lib/history/Makemodule.am
include lib/net/Makemodule.am
include lib/site/Makemodule.am
include lib/gres/Makemodule.am
include lib/python/Makemodule.am
include lib/gpu/nvml/Makemodule.am
include cmd/gpumuster/Makemodule.am
include cmd/Makemodule.am
include tests/Makemodule.am
include bench/Makemodule.am
