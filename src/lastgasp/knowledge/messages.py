"""Sorts the C library's last words, whether they come from memory or from a log."""

import re

from lastgasp.record.fault import Failure

_ASSERTION = re.compile(
    r"(?P<location>[^\s:]+:\d+): .*?Assertion [`'](?P<condition>.*)' failed", re.S
)
_ALLOCATOR = re.compile(
    r"\b(?:m|re|c)alloc|free\(\)|double free|corrupted|munmap_chunk|mremap_chunk|tcache|fastbin"
    r"|invalid (?:pointer|next size|chunk)"
)
_FORTIFY = re.compile(r"(?:stack smashing|buffer overflow) detected")


def glibc_failure(text: str) -> Failure:
    assertion = _ASSERTION.search(text)
    if assertion and not assertion["location"].startswith(("malloc.c", "arena.c")):
        message = f"Assertion `{assertion['condition']}' failed"
        return Failure(kind="assertion", message=message, location=assertion["location"])
    if _FORTIFY.search(text):
        return Failure(kind="fortify", message=text)
    return Failure(kind="allocator" if _ALLOCATOR.search(text) else "library", message=text)
