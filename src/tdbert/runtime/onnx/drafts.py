"""An ONNX model that is being written or rewritten."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from onnx import ModelProto, helper, numpy_helper

# The first opset with an Attention operator. Older ones need separate transposes, which take an eighth of an int8 run.
OPSET = 23


@dataclass
class Draft:
    """A model whose constants are kept beside it, as arrays. As initializers, every step would copy them."""

    model: ModelProto
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def parse(cls, content: bytes) -> Self:
        model = ModelProto.FromString(content)
        constants = {constant.name: numpy_helper.to_array(constant) for constant in model.graph.initializer}
        model.graph.ClearField("initializer")
        return cls(model, constants)

    def serialise(self) -> bytes:
        model = self.copy_model()
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in self.constants.items())
        return model.SerializeToString()

    def copy_model(self) -> ModelProto:
        return ModelProto.FromString(self.model.SerializeToString())

    def add(self, operator: str, *inputs: str | np.ndarray | np.generic, output: str = "", **attributes: Any) -> str:
        """Append a node, and give its output's name. An input is a value's name, or a new constant."""
        names = [value if isinstance(value, str) else self._store(value) for value in inputs]
        output = output or f"{self.model.graph.name}_{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _store(self, value: np.ndarray | np.generic) -> str:
        name = f"{self.model.graph.name}_constant_{len(self.constants)}"
        self.constants[name] = np.asarray(value, order="C")
        return name
