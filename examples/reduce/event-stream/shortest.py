import numpy as np
import orjson

orjson.dumps(np.datetime64("NaT"), option=orjson.OPT_SERIALIZE_NUMPY)
