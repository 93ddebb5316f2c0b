import pyarrow as pa
import pyarrow.parquet as pq

pq.write_table(pa.table({}), "empty.parquet")
next(pq.ParquetFile("empty.parquet").iter_batches(0))
