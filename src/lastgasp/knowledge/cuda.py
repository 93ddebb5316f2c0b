"""The names of NVIDIA's libraries."""

from typing import NamedTuple

DRIVER = "libcuda"
RUNTIME = "libcudart"
_PRODUCTS = {
    DRIVER: "NVIDIA's driver",
    RUNTIME: "CUDA",
    "libcudnn": "cuDNN",
    "libcublas": "cuBLAS",
    "libcufft": "cuFFT",
    "libcurand": "cuRAND",
    "libcusolver": "cuSOLVER",
    "libcusparse": "cuSPARSE",
    "libnccl": "NCCL",
    "libnvrtc": "NVRTC",
    "libnvinfer": "TensorRT",
}


class CudaLibrary(NamedTuple):
    stem: str
    version: str

    @property
    def title(self) -> str:
        product = _PRODUCTS[self.stem]
        return product if self.stem == DRIVER else f"{product} {self.version}"


def cuda_library(name: str) -> CudaLibrary | None:
    """What a file name such as `libcudnn.so.8` stands for."""
    stem, _, version = name.partition(".so.")
    return CudaLibrary(stem, version) if stem in _PRODUCTS and version[:1].isdigit() else None
