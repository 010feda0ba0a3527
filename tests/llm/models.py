"""Tiny language models and their tokenizer. Each file is built once a process."""

import functools
import itertools
import math

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from torch import nn
from torch.nn import functional

from pyjvm_torch.exporter.executorch.installation import exporter
from tests.pte.files import saved

CONTEXT, WIDTH, SIZE = 48, 16, 320
START, END = "<|im_start|>", "<|im_end|>"
END_ID = 2
METADATA = {"get_max_seq_len": CONTEXT, "enable_dynamic_shape": True, "get_eos_ids": [END_ID]}
_CORPUS = (
    "Hello there, how are you? The quick brown fox jumps over the lazy dog, and the rain stays in Spain."
)


@functools.cache
def tokenizer():
    """Byte-level BPE, so that a character outside ASCII takes several tokens."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=SIZE,
        special_tokens=["<|endoftext|>", START, END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator([_CORPUS], trainer)
    assert bpe.get_vocab_size() == SIZE
    return bpe


@functools.cache
def tokenizer_file():
    return saved("tokenizer.json", tokenizer().to_str().encode())


def tokenizer_with_start(folder):
    """As Llama's does, it starts every text with a token."""
    bpe = Tokenizer.from_str(tokenizer().to_str())
    bpe.post_processor = processors.TemplateProcessing(f"{START} $A", special_tokens=[(START, 1)])
    bpe.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def llama2_tokenizer(folder, *, strips):
    """Of letters and bytes, with the decoder of Llama 2's tokenizer.json. A byte's id is its value plus 3."""
    special = ["<unk>", "<s>", "</s>"]
    tokens = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), *"▁abcdefghijklmnopqrstuvwxyz"]
    bpe = Tokenizer(models.BPE({token: at for at, token in enumerate(tokens)}, [], byte_fallback=True))
    bpe.add_special_tokens(special)
    bpe.normalizer = normalizers.Replace(" ", "▁")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    bpe.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)] if strips else steps)
    bpe.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def ids(text):
    return tokenizer().encode(text).ids


@functools.cache
def weights():
    """Of a GPT-2 with one layer and one head, under Hugging Face's names. It says only printable ASCII."""
    generator = torch.Generator().manual_seed(0)
    layers = {"attn.c_attn": 3 * WIDTH, "attn.c_proj": WIDTH, "mlp.c_fc": WIDTH, "mlp.c_proj": WIDTH}
    shapes = {"transformer.wte": (SIZE, WIDTH), "transformer.wpe": (CONTEXT, WIDTH), "lm_head": (SIZE, WIDTH)}
    shapes |= {f"transformer.h.0.{name}": (WIDTH, width) for name, width in layers.items()}
    state = {f"{name}.weight": torch.randn(shape, generator=generator) / 2 for name, shape in shapes.items()}
    texts = [tokenizer().decode([token]) for token in range(SIZE)]
    state["lm_head.weight"][[not (text and text.isascii() and text.isprintable()) for text in texts]] = 0
    return state


def _normalized(x):
    """Written out, since check warns of ExecuTorch's kernel for so narrow a layer norm."""
    centred = x - x.mean(-1, keepdim=True)
    return centred / ((centred * centred).mean(-1, keepdim=True) + 1e-5).sqrt()


def logits_of(tokens):
    """By eager PyTorch, for every position."""
    state = {
        name.removeprefix("transformer.").removesuffix(".weight"): each for name, each in weights().items()
    }
    positions = torch.arange(len(tokens))
    x = functional.embedding(tokens, state["wte"]) + state["wpe"][: len(tokens)]
    query, key, value = (_normalized(x) @ state["h.0.attn.c_attn"]).chunk(3, -1)
    scores = (query @ key.T / math.sqrt(WIDTH)).masked_fill(positions[:, None] < positions, -1e9)
    x = x + scores.softmax(-1) @ value @ state["h.0.attn.c_proj"]
    x = x + (_normalized(x) @ state["h.0.mlp.c_fc"]).relu() @ state["h.0.mlp.c_proj"]
    return _normalized(x) @ state["lm_head"].T


def greedy(prompt, count):
    """The pieces that eager PyTorch gives after a text or a list of ids."""
    tokens = ids(prompt) if isinstance(prompt, str) else list(prompt)
    for _ in range(count):
        tokens.append(int(logits_of(torch.tensor(tokens))[-1].argmax()))
    return [tokenizer().decode([token]) for token in tokens[-count:]]


class _Cached(nn.Module):
    """The simplest cache: it keeps the tokens, and works all of them through again."""

    def __init__(self, takes_all_positions=False):
        super().__init__()
        self.takes_all_positions = takes_all_positions
        self.register_buffer("history", torch.zeros(CONTEXT, dtype=torch.int64))

    def forward(self, tokens, position):
        positions = position if self.takes_all_positions else position + torch.arange(tokens.shape[1])
        self.history.index_put_((positions,), tokens[0])
        return logits_of(self.history).index_select(0, positions)[None]


# What the scripted model says after each of these characters.
SCRIPTS = {"?": "OK €😀" + END, "\n": "Paris." + END, END: "z", "z": "z", "#": "12"}
SCRIPTED_CONTEXT = 200
# After this one it gives a byte that starts no character, and after "2" two tokens tie.
BEFORE_STRAY_BYTE = "$"
BEFORE_NAN = "%"


class _Scripted(nn.Module):
    """Each token has one successor."""

    def __init__(self, dtype):
        super().__init__()
        table = torch.zeros(SIZE, SIZE)
        [stray] = ids("é")[1:]
        chains = [ids(start) + ids(reply) for start, reply in SCRIPTS.items()]
        for chain in [*chains, [*ids(BEFORE_STRAY_BYTE), stray, *ids("z")]]:
            for token, successor in itertools.pairwise(chain):
                table[token, successor] = 10
        assert table.sum(1).max() == 10
        table[ids("2")[0], ids("3") + ids("4")] = 10
        table[ids(BEFORE_NAN)] = math.nan
        self.base = nn.Parameter((table - 1).to(dtype))
        self.adapter = nn.Parameter(torch.ones(SIZE, dtype=dtype))

    def forward(self, tokens, position=None):
        return functional.embedding(tokens, self.base) + self.adapter


class _Successor(nn.Module):
    """It says the token with the next id."""

    def forward(self, tokens, position):
        return (torch.arange(SIZE) == tokens + 1).float()


def _export(name, module, metadata, *, length=CONTEXT - 1, has_cache=True, **settings):
    tokenizer_file()
    example = [torch.ones(1, min(length, 3), dtype=torch.int64), torch.zeros(1, dtype=torch.int64)]
    shapes = [{1: torch.export.Dim("tokens", max=length)} if length > 1 else None, None]
    if getattr(module, "takes_all_positions", False):
        example[1], shapes[1] = torch.arange(3), {0: shapes[0][1]}
    count = 2 if has_cache else 1
    program = torch.export.export(module, tuple(example[:count]), dynamic_shapes=shapes[:count])
    with exporter() as exir:
        edge = exir.to_edge(program, constant_methods=metadata)
        exported = edge.to_executorch(exir.ExecutorchBackendConfig(**settings))
    weights = [saved(f"{tag}.ptd", bytes(content)) for tag, content in (exported._tensor_data or {}).items()]
    return [saved(f"{name}.pte", exported.buffer), *weights]


@functools.cache
def seeded(chunk_length=CONTEXT):
    weights()
    metadata = METADATA | {"get_max_seq_len": chunk_length, "get_max_context_len": CONTEXT}
    return _export(f"seeded{chunk_length}", _Cached(), metadata)[0]


@functools.cache
def with_all_positions():
    """The seeded model with a position for each token, as optimum-executorch exports one."""
    weights()
    return _export("positions", _Cached(takes_all_positions=True), METADATA)[0]


@functools.cache
def scripted():
    """It takes one token at a time."""
    metadata = {"get_max_seq_len": SCRIPTED_CONTEXT, "get_eos_ids": [END_ID]}
    return _export("scripted", _Scripted(torch.float32), metadata, length=1)[0]


@functools.cache
def without_cache():
    """The scripted model, with no end-of-text id either."""
    metadata = {"get_max_seq_len": CONTEXT, "use_kv_cache": False}
    return _export("uncached", _Scripted(torch.float32), metadata, has_cache=False)[0]


@functools.cache
def with_two_methods():
    """The seeded model is prefill, and decode counts on, so that a reply shows which was called."""
    weights(), tokenizer_file()
    tokens, position = torch.ones(1, 3, dtype=torch.int64), torch.zeros(1, dtype=torch.int64)
    shapes = [{1: torch.export.Dim("tokens", max=CONTEXT - 1)}, None]
    programs = {
        "prefill": torch.export.export(_Cached(), (tokens, position), dynamic_shapes=shapes),
        "decode": torch.export.export(_Successor(), (tokens[:, :1].clone(), position)),
    }
    with exporter() as exir:
        return saved("two.pte", exir.to_edge(programs, constant_methods=METADATA).to_executorch().buffer)


@functools.cache
def with_weights_apart():
    """The scripted model in bfloat16, and its two ``.ptd`` files."""
    settings = {"external_constants": lambda node: node.name.removeprefix("p_")}
    return _export("apart", _Scripted(torch.bfloat16), METADATA, **settings)


@functools.cache
def source():
    """The seeded model as Hugging Face keeps it."""
    import transformers

    config = transformers.GPT2Config(
        vocab_size=SIZE,
        n_positions=CONTEXT,
        n_embd=WIDTH,
        n_inner=WIDTH,
        n_layer=1,
        n_head=1,
        activation_function="relu",
        tie_word_embeddings=False,
        bos_token_id=1,
        eos_token_id=END_ID,
    )
    model = transformers.GPT2LMHeadModel(config)
    assert not model.load_state_dict(weights(), strict=False).unexpected_keys
    folder = tokenizer_file().with_name("source")
    model.save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_file=str(tokenizer_file())).save_pretrained(folder)
    return folder
