# %% Click-through rates of the quarter's campaigns
# ruff: noqa: B905
import math
from collections import Counter

import numpy as np
from scipy import stats

rng = np.random.default_rng(5)
LEVEL = 0.99
WEEKS = 13
channels = ["mail", "search", "social", "display", "exchange"]
reach = {"mail": 4e3, "search": 9e4, "social": 3e5, "display": 2e6, "exchange": 1.2e12}
base_rate = {"mail": 0.04, "search": 0.03, "social": 0.012, "display": 0.004, "exchange": 0.013}

# %% One row for each channel and week
rows = []
for channel in channels:
    for week in range(WEEKS):
        season = 1 + 0.2 * math.sin(2 * math.pi * week / WEEKS)
        views = int(reach[channel] * season * rng.uniform(0.9, 1.1))
        clicks = int(views * base_rate[channel] * rng.normal(1, 0.05))
        rows.append({"channel": channel, "week": week, "views": views, "clicks": clicks})
print(len(rows), "rows")
print(Counter(row["channel"] for row in rows))

# %% Drop the weeks in which tracking was down
outages = {("mail", 3), ("social", 7), ("social", 8)}
rows = [row for row in rows if (row["channel"], row["week"]) not in outages]
assert all(row["clicks"] <= row["views"] for row in rows)

# %% Matrices of channel by week
views = np.zeros((len(channels), WEEKS))
clicks = np.zeros_like(views)
index = {channel: i for i, channel in enumerate(channels)}
for row in rows:
    views[index[row["channel"]], row["week"]] = row["views"]
    clicks[index[row["channel"]], row["week"]] = row["clicks"]
rates = np.divide(clicks, views, out=np.full_like(views, np.nan), where=views > 0)
mean_rate = np.nanmean(rates, axis=1)
spread = np.nanstd(rates, axis=1)
for channel, mean, deviation in zip(channels, mean_rate, spread):
    print(f"{channel:10} {mean:.4f} +- {deviation:.4f}")

# %% Is there a trend?
trends = {}
for channel in channels:
    series = rates[index[channel]]
    known = ~np.isnan(series)
    fit = stats.linregress(np.arange(WEEKS)[known], series[known])
    trends[channel] = (fit.slope, fit.pvalue)
drifting = sorted(channel for channel, (_, p) in trends.items() if p < 0.05)
print("drifting:", drifting or "none")

# %% Unusual weeks
scores = (rates - mean_rate[:, None]) / spread[:, None]
unusual = [(channels[i], int(week)) for i, week in zip(*np.where(np.abs(scores) > 2))]
if len(unusual) > 10:
    print("too many unusual weeks to list")
else:
    print("unusual:", unusual)

# %% Upper credible bounds
prior = (1, 1)
totals = {c: (clicks[i].sum(), views[i].sum() - clicks[i].sum()) for c, i in index.items()}
bounds = {}
for channel, (hits, misses) in totals.items():
    a, b = prior[0] + hits, prior[1] + misses
    bounds[channel] = {"mean": a / (a + b), "upper": stats.beta.ppf(LEVEL, a, b)}

# %% Ranking
ranking = sorted(bounds, key=lambda channel: -bounds[channel]["upper"])
shares = np.array([bounds[channel]["mean"] for channel in ranking])
shares /= shares.sum()
for place, (channel, share) in enumerate(zip(ranking, shares), start=1):
    print(place, channel, f"{share:.0%} of the budget")
