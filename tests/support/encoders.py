"""A sentence encoder that is made in a moment, and needs no network."""

from string import ascii_lowercase

import pytest

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SIZE = 16


def write_tiny_encoder(folder, seed=0):
    """Save a random BERT of one layer, for which each letter is a token. Skip without the extra."""
    sentence_transformers = pytest.importorskip("sentence_transformers")
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *ascii_lowercase]
    tokens += [f"##{letter}" for letter in ascii_lowercase]
    torch.manual_seed(seed)
    sizes = {"hidden_size": SIZE, "intermediate_size": SIZE, "vocab_size": len(tokens)}
    bert = folder.with_name(f"{folder.name}-bert")
    BertModel(BertConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)).save_pretrained(bert)
    BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(bert)
    model = sentence_transformers.SentenceTransformer(str(bert), device="cpu")
    model.save(str(folder), create_model_card=False)
    return folder
