import datasets
import pytest

import tdbert
from tdbert.modeling.schema import move_spans


@pytest.mark.parametrize("batched", [True, False])
def test_a_dataset_takes_predictions_whose_fields_first_appear_after_many_rows(checkpoint, batched):
    classify, options = tdbert.pipeline(checkpoint), {"top_k": 2, "min_score": 0.5}
    late = ["good food", "no such thing", "the " * 200 + "food"]
    rows = datasets.Dataset.from_dict({"text": [""] * 1001 + late, "targets": [[]] * 1001 + [["food"]] * 3})

    def predict(given):
        inputs = (
            [{"text": t, "targets": targets} for t, targets in zip(*given.values(), strict=True)]
            if batched
            else dict(given)
        )
        return {"predictions": classify(inputs, **options)}

    features = datasets.Features({**rows.features, "predictions": classify.feature(**options)})
    found, absent, far = (
        predictions[0] for predictions in rows.map(predict, batched=batched, features=features)["predictions"][-3:]
    )
    assert (found["start"], found["scores"][found["label"]], found["reason"]) == (5, found["score"], None)
    assert (absent["reason"], far["window"]["end"]) == ("not in the text", 804)


def test_every_span_of_a_record_moves():
    target = {"start": 0, "end": 4, "label": "x", "opinions": [{"start": 5, "end": 9}]}
    record = {"text": "food good", "targets": [target], "ignored": [{"start": None, "end": None}]}
    moved = {"start": 2, "end": 6, "label": "x", "opinions": [{"start": 7, "end": 11}]}
    assert move_spans(record, lambda offset: offset + 2) == record | {"targets": [moved]}
    assert target["start"] == 0
