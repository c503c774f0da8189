"""The built-in corpora: a `datasets` builder per format, and the table that says which files make which corpus."""

from tdbert.dataset_scripts.corpora import CORPORA, Corpus, load_corpus

__all__ = ["CORPORA", "Corpus", "load_corpus"]
