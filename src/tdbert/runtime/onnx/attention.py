"""A rewrite of traced graphs that lets the Attention operator split its own heads."""

from typing import Any

from onnxscript import ir
from onnxscript.rewriter import RewriteRuleClassBase

_HEADS_FIRST = [0, 2, 1, 3]


class WholeAttention(RewriteRuleClassBase):
    """Removes the reshapes and transposes that torch puts around Attention, which take a quarter of that step's time.

    An encoder that does more between these nodes, as with rotary embeddings, does not match and stays as it is.
    """

    def pattern(self, op: Any, query: ir.Value, key: ir.Value, value: ir.Value, mask: ir.Value) -> ir.Value:
        def split(states: ir.Value) -> ir.Value:
            return op.Transpose(op.Reshape(states, _allow_other_inputs=True), perm=_HEADS_FIRST)

        heads = op.Attention(split(query), split(key), split(value), mask, _outputs=["heads"])
        return op.Reshape(op.Transpose(heads, perm=_HEADS_FIRST), _allow_other_inputs=True, _outputs=["joined"])

    def check(self, context: object, query: Any, heads: Any, joined: Any, **_: object) -> Any:  # type: ignore[override]
        shapes = [value.shape for value in (query, joined, *heads.producer().inputs[:3])]
        return all(shapes) and len(shapes[0]) == len(shapes[1]) == 3 and all(s.is_static(1) for s in shapes[2:])

    def rewrite(
        self, op: Any, query: ir.Value, key: ir.Value, value: ir.Value, mask: ir.Value, heads: Any, **_: object
    ) -> ir.Value:
        node = heads.producer()
        counts = {"q_num_heads": node.inputs[0].shape[1], "kv_num_heads": node.inputs[1].shape[1]}
        return op.Attention(query, key, value, mask, **{**node.attributes, **counts})
