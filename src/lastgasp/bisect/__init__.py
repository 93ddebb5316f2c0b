"""Finds the releases, the combination or the commit that crash, in throw-away environments.

    with open_bisector(runner, baseline) as bisector:
        names = bisector.suspects(baseline.crash)
        remedy = bisector.find_remedy(names)    # quick: the first verified pins, or None
        boundaries = bisector.search(names)     # thorough: goes on from there

Both may raise `OutOfTime`, or `LastgaspError` for an index that is down, a full disk or an
environment that cannot be copied. `boundaries`, `remedies`, `matrix`, `environments` and `notes`
of the bisector hold what is known so far. Of a `Boundary`, `last_good` and `first_fixed` show that
the package's version decides the crash.
"""

from lastgasp.bisect.bisector import Bisector, open_bisector
from lastgasp.bisect.index.releases import Allowed

__all__ = ["Allowed", "Bisector", "open_bisector"]
