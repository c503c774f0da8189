"""The code that travels in every checkpoint. It imports only torch, transformers, the standard library and itself."""
