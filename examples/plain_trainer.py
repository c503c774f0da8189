"""Train TD-BERT with a plain `transformers.Trainer`: python examples/plain_trainer.py OUTPUT_DIR [ENCODER]"""

import sys

from transformers import AutoTokenizer, EvalPrediction, Trainer, TrainingArguments, set_seed

import tdbert


class OneDeviceArguments(TrainingArguments):
    """Keeps `Trainer` from DataParallel, which cannot split these batches. A launcher can use more GPUs."""

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


def compute_metrics(prediction: EvalPrediction) -> dict[str, float]:
    # Logits are [texts, targets, classes], and labels [texts, targets], padded with -100.
    real = prediction.label_ids != -100
    metrics = tdbert.load_metric().compute(
        predictions=prediction.predictions[real].argmax(-1), references=prediction.label_ids[real]
    )
    return {name: metrics[name] for name in ("accuracy", "macro_f1", "num_targets")}


def main(output_dir: str, encoder: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
    set_seed(0)
    corpus = tdbert.load_corpus("sample")
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    model = tdbert.BertForTargetDependentClassification.from_encoder(encoder)
    trainer = Trainer(
        model=model,
        args=OneDeviceArguments(
            output_dir,
            learning_rate=1e-4,
            num_train_epochs=5,
            per_device_train_batch_size=16,
            save_strategy="no",
            remove_unused_columns=False,  # The collator reads `text` and `targets`.
        ),
        train_dataset=corpus["train"],
        data_collator=tdbert.DataCollatorForTargetClassification(tokenizer, model.config),
        compute_metrics=compute_metrics,
    )
    trainer.train()
    print(trainer.evaluate(corpus["test"], metric_key_prefix="test"))
    model.save_pretrained(output_dir)
    tokenizer.save_pretrained(output_dir)


if __name__ == "__main__":
    main(*sys.argv[1:])
