Name:           gpumuster
Version:        0.2.0
Release:        1%{?dist}
Summary:        Check that the GPUs, ranks and software of a job are fit to run
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make pkgconfig(jansson) pkgconfig(smartcols) pkgconfig(hwloc) pkgconfig(libelf)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(zlib) pkgconfig(libzstd)
BuildRequires:  pkgconfig(inih) pkgconfig(pmix) opencl-headers mpich-devel openmpi-devel

# For example: rpmbuild -tb --define 'cuda /usr/local/cuda-12.6' gpumuster-0.2.0.tar.gz
%{!?cuda: %global cuda /usr/local/cuda}
%{!?mpich: %global mpich %{_libdir}/mpich/bin/mpicc}
%{!?openmpi: %global openmpi %{_libdir}/openmpi/bin/mpicc}

%description
gpumuster is started like the job that it protects. It checks ranks against
GPUs, measures and verifies each GPU, and names mismatched MPI installs,
missing libraries and faulty hardware, each with its fix.

%prep
%autosetup

%build
%configure --with-cuda=%{cuda} --with-mpich=%{mpich} --with-openmpi=%{openmpi}
%make_build

%install
%make_install

%files
%license LICENSE
%{_bindir}/gpumuster
%{_libexecdir}/gpumuster
%{_datadir}/gpumuster
%{_datadir}/bash-completion/completions/gpumuster
%{_mandir}/man1/gpumuster.1*
%{_mandir}/man5/gpumuster.conf.5*
%{_mandir}/man7/gpumuster-findings.7*
