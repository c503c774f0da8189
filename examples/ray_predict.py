"""Find and label targets on a Ray cluster: python examples/ray_predict.py MODEL INPUT OUTPUT [WORKERS]

INPUT is a Parquet file or folder with a `text` column, and OUTPUT a new folder. Every machine must be able to reach
them and MODEL. RAY_ADDRESS names the cluster; without one, Ray starts on this machine. Needs the extra `ray`.
"""

import sys

import datasets
import pyarrow as pa
import ray.data

import tdbert


class Classify:
    """Loads the model once in each worker."""

    def __init__(self, model: str) -> None:
        self.classify = tdbert.pipeline(model)
        # Give the Arrow type explicitly: for a batch with no predictions, pyarrow would infer a different one.
        self.type = datasets.Features(predictions=self.classify.feature()).type["predictions"].type

    def __call__(self, batch: pa.Table) -> pa.Table:
        return batch.append_column("predictions", pa.array(self.classify(batch["text"].to_pylist()), self.type))


def main(model: str, source: str, output: str, workers: str = "2") -> None:
    ray.data.read_parquet(source).map_batches(
        Classify,
        fn_constructor_args=(model,),
        batch_format="pyarrow",
        batch_size=512,
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=int(workers)),
        num_cpus=1,  # On GPUs, add num_gpus=1.
    ).write_parquet(output, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main(*sys.argv[1:])
