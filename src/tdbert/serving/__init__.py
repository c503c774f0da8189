"""The demo: a local page and an HTTP API, on Gradio."""
