"""A Spack recipe. In an unpacked release: spack dev-build gpumuster@0.2.0 +cuda."""

from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Gpumuster(AutotoolsPackage, CudaPackage):
    """Checks that the GPUs, ranks and software of a job are fit to run."""

    manual_download = True
    license("BSD-3-Clause")
    version("0.2.0")

    variant("opencl", default=True, description="The OpenCL back end, for AMD and Intel GPUs")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("opencl-c-headers", type="build", when="+opencl")
    depends_on("cuda@12:", when="+cuda")
    depends_on("elfutils")
    depends_on("zlib-api")
    depends_on("zstd")
    depends_on("hwloc@2.1:")
    depends_on("rdma-core", type="build")
    depends_on("jansson@2.9:")
    depends_on("libinih")
    depends_on("mpi")
    depends_on("util-linux@2.32:")

    def configure_args(self) -> list[str]:
        arguments = [f"MPICC={self.spec['mpi'].mpicc}", *self.with_or_without("opencl")]
        if not self.spec.satisfies("+cuda"):
            return [*arguments, "--without-cuda"]
        arguments.append(f"--with-cuda={self.spec['cuda'].prefix}")
        if not self.spec.satisfies("cuda_arch=none"):
            arguments.append(f"--with-cuda-arch={','.join(self.spec.variants['cuda_arch'].value)}")
        return arguments
