"""Export the day's orders by region, and check the totals by reading them back."""

import enum
import random
import sys
import tempfile
from collections import defaultdict
from dataclasses import asdict, dataclass, field

import storage


class Status(enum.Enum):
    PAID = "paid"
    REFUNDED = "refunded"


@dataclass(frozen=True)
class Settings:
    regions: tuple = ("apac", "emea", "latam", "nordics")
    orders: int = 120
    seed: int = 11
    tolerance: float = 0.01


@dataclass
class Order:
    number: int
    region: str
    amount: float
    status: str = Status.PAID.value

    def __post_init__(self):
        if self.amount < 0:
            raise ValueError(f"order {self.number} has a negative amount")


@dataclass
class Audit:
    expected: dict = field(default_factory=lambda: defaultdict(float))
    problems: list = field(default_factory=list)

    def expect(self, order):
        self.expected[order.region] += order.amount

    def compare(self, partition, total, tolerance):
        if abs(self.expected[partition.region] - total) > tolerance:
            self.problems.append(partition.label)


class OrderBook:
    def __init__(self, settings):
        self.rng = random.Random(settings.seed)
        self.orders = [self.invent(number, settings) for number in range(settings.orders)]

    def invent(self, number, settings):
        region = self.rng.choice(settings.regions)
        refunded = region == "nordics" or self.rng.random() < 0.1
        status = Status.REFUNDED if refunded else Status.PAID
        return Order(number, region, round(self.rng.uniform(5, 400), 2), status.value)

    def paid(self, region):
        return [o for o in self.orders if o.region == region and o.status == Status.PAID.value]


class Export:
    def __init__(self, settings, store):
        self.settings = settings
        self.store = store
        self.audit = Audit()

    @classmethod
    def into(cls, folder, **overrides):
        return cls(Settings(**overrides), storage.ParquetStore(folder))

    def write(self, book):
        for region in self.settings.regions:
            orders = book.paid(region)
            for order in orders:
                self.audit.expect(order)
            self.store.write(region, [asdict(order) for order in orders])

    def verify(self):
        for partition in self.store:
            total = sum(row["amount"] for row in self.store.scan(partition))
            self.audit.compare(partition, total, self.settings.tolerance)
        return not self.audit.problems


def main():
    with tempfile.TemporaryDirectory() as folder:
        export = Export.into(folder, orders=200)
        export.write(OrderBook(export.settings))
        if not export.verify():
            print("totals differ:", ", ".join(export.audit.problems), file=sys.stderr)
            return 1
        export.store.vacuum()
    return 0


if __name__ == "__main__":
    sys.exit(main())
