"""Everything that depends on the processor. Another one needs only a module like `x86_64`."""

from lastgasp.processor import x86_64 as cpu

__all__ = ["cpu"]
