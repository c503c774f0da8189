"""Train a small model on the built-in sample, and try it: python examples/quickstart.py [OUTPUT_DIR] [ENCODER]"""

import sys
from pathlib import Path

import tdbert


def main(output_dir: str = "runs/quickstart", encoder: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
    if Path(output_dir, "run.json").exists():
        print(f"Using the model that is already in {output_dir}")
    else:
        tdbert.train(output_dir, model_name_or_path=encoder, dataset_name="sample", resume_from_checkpoint=True)

    classify = tdbert.pipeline(output_dir)
    text = "great food but the service was dreadful"
    print(f"\n{text}")
    for prediction in classify({"text": text, "targets": ["food", "service"]}):
        print(f"  {prediction['target']}: {prediction['label']} ({prediction['score']:.2f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
