"""Each head against its paper's equations, worked for one unpadded text at a time."""

import math

import pytest
import torch
from torch.testing import assert_close

from tdbert.research.baselines.heads import AEN, AOA, ATAELSTM, GCAE, IAN, RAM, TDLSTM, MemNet, RecNN
from tdbert.research.baselines.layers import Padded, Tokens, offsets

SIZE, HIDDEN = 4, 6
# Words in the text, and the target's first word and end: inside, first, last, and the whole text.
CASES = [(6, 2, 4), (3, 0, 1), (5, 2, 5), (1, 0, 1)]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def check(head, worked):
    """Batch the cases with a frame and padding of large values, which must not show, and compare each row."""
    texts = [2 * torch.randn(length, SIZE) for length, _, _ in CASES]
    vectors = 50 * torch.randn(len(CASES), 8, SIZE)
    text, target = torch.zeros(2, len(CASES), 8, dtype=torch.bool)
    alone = Padded(50 * torch.randn(len(CASES), 3, SIZE), torch.zeros(len(CASES), 3, dtype=torch.bool))
    for row, (words, (length, start, end)) in enumerate(zip(texts, CASES, strict=True)):
        vectors[row, 1 : length + 1], text[row, 1 : length + 1], target[row, start + 1 : end + 1] = words, True, True
        alone.values[row, : end - start], alone.mask[row, : end - start] = -words[start:end], True
    expected = torch.stack([worked(words, start, end) for words, (_, start, end) in zip(texts, CASES, strict=True)])
    assert expected.shape[1] == head.num_features
    assert_close(head(Tokens(vectors, text, target, alone)), expected, atol=1e-5, rtol=1e-4)


def both_ways(lstm, words):
    """The states of torch's own bidirectional LSTM, with the same weights."""
    stock = torch.nn.LSTM(SIZE, HIDDEN, bidirectional=True)
    backwards = {f"{name}_reverse": weight for name, weight in lstm.backwards.state_dict().items()}
    stock.load_state_dict({**lstm.forwards.state_dict(), **backwards})
    return stock(words)[0]


def attend(keys, score):
    exponentials = [math.exp(score(key)) for key in keys]
    return sum(key * weight / sum(exponentials) for key, weight in zip(keys, exponentials, strict=True))


def additive(layer, keys, query):
    return attend(keys, lambda key: layer.score(torch.tanh(layer.key(key) + layer.query(query))))


def offset(position, start, end):
    return position - start if position < start else max(0, position - end + 1)


def plain(values, target):
    mask = torch.zeros(1, len(values), dtype=torch.bool)
    mask[0, target] = True
    return Tokens(torch.tensor(values)[None, :, None], torch.ones_like(mask), mask)


def test_offsets_count_from_the_nearer_end_of_the_target():
    assert offsets(torch.tensor([[0, 0, 1, 1, 0, 0, 0]]).bool()).tolist() == [[-2, -1, 0, 0, 1, 2, 3]]


def test_td_lstm_reads_towards_the_target_from_both_ends():
    head = TDLSTM(SIZE, HIDDEN)
    check(head, lambda x, start, end: torch.cat([head.left(x[:end])[0][-1], head.right(x[start:].flip(0))[0][-1]]))


def test_atae_lstm_attaches_the_target_to_each_word_and_attends_with_it():
    head = ATAELSTM(SIZE, HIDDEN)

    def worked(x, start, end):
        aspect = x[start:end].mean(0)
        states = head.lstm(torch.stack([torch.cat([word, aspect]) for word in x]))[0]
        of_summary, of_last = head.combine.weight.split(HIDDEN, dim=1)
        return torch.tanh(of_summary @ additive(head.attention, states, aspect) + of_last @ states[-1])

    check(head, worked)


def test_memnet_adds_the_location_weighted_context_at_each_hop():
    head = MemNet(1, hops=2)
    for weight in head.parameters():
        weight.zero_()
    head.carry.weight.fill_(0.5)
    # The context is 4 * 3/4, 8 * 3/4 and 6 * 2/4, whose mean is 4. From the target's 10: 4 + 5, then 4 + 4.5.
    assert_close(head(plain([4.0, 10.0, 8.0, 6.0], 1)), torch.tensor([[8.5]]))


def test_memnet_attends_afresh_with_each_hops_result():
    head = MemNet(SIZE)

    def worked(x, start, end):
        context = [t for t in range(len(x)) if not start <= t < end]
        memory = [x[t] * (1 - abs(offset(t, start, end)) / len(x)) for t in context]
        state = x[start:end].mean(0)
        for _ in range(3):
            query = head.state_score(state)
            state = attend(memory, lambda m, query=query: torch.tanh(head.memory_score(m) + query)) + head.carry(state)
        return state

    check(head, worked)


def test_ram_joins_rounds_of_attention_over_a_position_weighted_memory_with_a_gru():
    head = RAM(SIZE, HIDDEN)

    def worked(x, start, end):
        shares = [offset(t, start, end) / len(x) for t in range(len(x))]
        states = both_ways(head.lstm, x)
        memory = [torch.cat([h * (1 - abs(u)), torch.tensor([u])]) for h, u in zip(states, shares, strict=True)]
        episode = torch.zeros(HIDDEN)
        for _ in range(3):
            episode = head.gru(additive(head.attention, memory, torch.cat([episode, x[start:end].mean(0)])), episode)
        return episode

    check(head, worked)


def test_ian_lets_the_text_and_the_target_attend_to_each_other():
    head = IAN(SIZE, HIDDEN)
    for layer in (head.text_attention, head.target_attention):
        layer.query.weight.normal_(std=3)
        layer.bias.normal_()

    def attended(layer, keys, others):
        return attend(keys, lambda key: torch.tanh(key @ layer.query.weight @ others.mean(0) + layer.bias))

    def worked(x, start, end):
        text, target = head.text_lstm(x)[0], head.target_lstm(x[start:end])[0]
        return torch.cat([attended(head.text_attention, text, target), attended(head.target_attention, target, text)])

    check(head, worked)


def test_gcae_lets_sentiment_through_only_as_far_as_the_target_opens_the_gate():
    head = GCAE(1, filters=1, widths=[1])
    for name, weight in head.named_parameters():
        weight.fill_("weight" in name)
    head.gates[0].weight.fill_(-1)
    # Each word gives tanh(word) * relu(target - word).
    assert_close(head(plain([1.0, 3.0, 0.5], 1)), torch.tensor([[2 * math.tanh(1)]]))
    assert_close(head(plain([1.0, 3.0, 0.5], 2)), torch.tensor([[0.0]]))


def test_gcae_pools_windows_of_each_width_over_the_text_alone():
    head = GCAE(SIZE, filters=2, widths=[3, 4])

    def windows(filters, x):
        steps = range(filters.kernel_size[0])
        terms = [[filters.weight[..., i] @ x[t + i - 1] for i in steps if 0 < t + i <= len(x)] for t in range(len(x))]
        return torch.stack([sum(step) + filters.bias for step in terms])

    def worked(x, start, end):
        aspect = head.target_gate(windows(head.target_filters, x[start:end]).relu().amax(0))
        pairs = zip(head.sentiments, head.gates, strict=True)
        return torch.cat([(windows(s, x).tanh() * (windows(g, x) + aspect).relu()).amax(0) for s, g in pairs])

    check(head, worked)


def test_aoa_weighs_each_target_words_attention_by_the_texts_attention_to_it():
    head = AOA(SIZE, HIDDEN)

    def worked(x, start, end):
        text, target = both_ways(head.text_lstm, x), both_ways(head.target_lstm, x[start:end])
        importance = sum((target @ word).softmax(0) for word in text) / len(text)
        return sum(share * attend(text, word.dot) for share, word in zip(importance, target, strict=True))

    check(head, worked)


def test_rec_nn_composes_a_tree_from_its_leaves_to_the_target_at_its_root():
    head = RecNN(SIZE, HIDDEN)
    layer = head.compose

    def compose(word, dependent):
        return torch.tanh(
            layer.weight_ih_l0 @ word + layer.weight_hh_l0 @ dependent + layer.bias_ih_l0 + layer.bias_hh_l0
        )

    def subtree(nearest, *further):
        return compose(nearest, subtree(*further) if further else torch.zeros(HIDDEN))

    def worked(x, start, end):
        leaves = head.leaf(x)
        root = leaves[start:end].mean(0)
        for side in (leaves[:start].flip(0), leaves[end:]):
            root = compose(root, subtree(*side)) if len(side) else root
        return root

    check(head, worked)


def test_aen_joins_attention_within_the_text_from_the_target_and_between_the_two():
    head = AEN(SIZE, HIDDEN, heads=2)

    def one_head(layer, keys, query):
        return attend(keys, lambda key: torch.tanh(layer.key_score(key) + layer.query_score(query)))

    def attention(layer, keys, queries):
        keys = layer.key(keys)
        joined = [
            torch.cat([one_head(layer, keys[:, part], query[part]) for part in (slice(3), slice(3, 6))])
            for query in layer.query(queries)
        ]
        return layer.output(torch.stack(joined))

    def worked(x, start, end):
        text = head.text_transform(attention(head.within_text, x, x))
        target = head.target_transform(attention(head.target_to_text, x, -x[start:end]))  # The target encoded alone.
        return torch.cat([text.mean(0), target.mean(0), attention(head.target_specific, text, target).mean(0)])

    check(head, worked)
