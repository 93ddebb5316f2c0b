"""Keeps the partitions of a table as Parquet files."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

COMPRESSION = "snappy"


@dataclass
class Partition:
    region: str
    path: Path
    tags: dict = field(default_factory=dict)

    @property
    def label(self):
        return f"{self.region} ({self.path.name})"


class Store(ABC):
    def __init__(self, root):
        self.root = Path(root)
        self.partitions = []

    @abstractmethod
    def write(self, region, rows): ...

    def __iter__(self):
        return iter(sorted(self.partitions, key=lambda partition: partition.region))


class ParquetStore(Store):
    def write(self, region, rows):
        partition = Partition(region, self.root / f"orders-{region}.parquet")
        pq.write_table(pa.Table.from_pylist(rows), partition.path, compression=COMPRESSION)
        self.partitions.append(partition)
        return partition

    def scan(self, partition, batches=1):
        source = pq.ParquetFile(partition.path)
        size = source.metadata.num_rows // batches
        for batch in source.iter_batches(batch_size=size):
            yield from batch.to_pylist()

    def vacuum(self):
        for partition in self.partitions:
            partition.path.unlink()
        self.partitions.clear()
