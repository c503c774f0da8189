"""Every method, in the order of the paper's tables."""

from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.research.baselines.aen import AEN
from tdbert.research.baselines.aoa import AOA
from tdbert.research.baselines.atae_lstm import ATAELSTM
from tdbert.research.baselines.bert_pt import PostTrained
from tdbert.research.baselines.gcae import GCAE
from tdbert.research.baselines.ian import IAN
from tdbert.research.baselines.memnet import MemNet
from tdbert.research.baselines.method import Method
from tdbert.research.baselines.on_encoder import OnEncoder
from tdbert.research.baselines.on_words import OnWords
from tdbert.research.baselines.ram import RAM
from tdbert.research.baselines.rec_nn import RecNN
from tdbert.research.baselines.svm import FeatureSVM
from tdbert.research.baselines.td_bert import TDBert
from tdbert.research.baselines.td_lstm import TDLSTM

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
