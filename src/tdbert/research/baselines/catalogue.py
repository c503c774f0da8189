"""Every method, in the order of the paper's tables."""

from tdbert.modeling.configuration_tdbert import TargetDependentConfig

from .heads import AEN, AOA, ATAELSTM, GCAE, IAN, RAM, TDLSTM, MemNet, RecNN
from .method import Method
from .svm import FeatureSVM
from .td_bert import TDBert
from .with_heads import OnEncoder, OnWords, PostTrained

METHODS: dict[str, Method] = {
    method.key: method
    for method in (
        FeatureSVM("svm", "I", "Feature-based SVM", "word windows for a parser; a lexicon induced from the vectors"),
        OnWords("rec-nn", "II", "Rec-NN", "word order for the dependency tree", head=RecNN),
        OnWords("td-lstm", "II", "TD-LSTM", head=TDLSTM),
        OnWords("atae-lstm", "II", "ATAE-LSTM", head=ATAELSTM),
        OnWords("memnet", "II", "MemNet", head=MemNet),
        OnWords("ram", "II", "RAM", head=RAM),
        OnWords("ian", "II", "IAN", head=IAN),
        OnWords("gcae", "II", "GCAE", head=GCAE),
        OnEncoder("aoa-bert", "III", "AOA", head=AOA),
        OnEncoder("ian-bert", "III", "IAN", head=IAN),
        OnEncoder("memnet-bert", "III", "MemNet", head=MemNet),
        OnEncoder("ram-bert", "III", "RAM", head=RAM),
        OnEncoder("bert-fc", "IV", "BERT-FC"),
        OnEncoder("bert-pair-qa-m", "IV", "BERT-pair-QA-M", question=TargetDependentConfig.question),
        OnEncoder("aen-bert", "IV", "AEN-BERT", head=AEN),
        PostTrained("bert-pt", "IV", "BERT-PT", "the training texts for a review corpus", question="{target}"),
        TDBert("td-bert", "V", "TD-BERT"),
        TDBert("td-bert-qa-mul", "V", "TD-BERT-QA-MUL", variant="qa-mul"),
        TDBert("td-bert-qa-con", "V", "TD-BERT-QA-CON", variant="qa-con"),
    )
}
# The systems of group I that only the paper has figures for, and why.
NOT_BUILT = dict.fromkeys(("DCU", "NRC-Canada"), "needs its own parser and lexicons; see Feature-based SVM")
