"""Downloads a dense Granite 4 or a SmolLM3 model: convert.py REPOSITORY GGUF TEMPLATE.

GGUF gets the model in 16 bits, and TEMPLATE its chat template for Ollama.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

import templates


def add_vocabulary(out: gguf.GGUFWriter, tokenizer: dict, config: dict) -> None:
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | {content: token["id"] for content, token in added.items()}
    tokens = sorted(ids, key=ids.get)

    def kind(token: str) -> gguf.TokenType:
        if token not in added:
            return gguf.TokenType.NORMAL
        return gguf.TokenType.CONTROL if added[token]["special"] else gguf.TokenType.USER_DEFINED

    out.add_tokenizer_model("gpt2")
    out.add_token_list(tokens)
    out.add_token_types([kind(token) for token in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    with safe_open(path, framework="numpy") as weights:
        for name in weights.keys():
            tensor = weights.get_tensor(name).astype(np.float32)
            if "shared_mlp.input_linear" in name:
                for part, half in zip(("gate_proj", "up_proj"), np.split(tensor, 2)):
                    yield name.replace("shared_mlp.input_linear", "mlp." + part), half
            else:
                yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


def add_weights(out: gguf.GGUFWriter, path: Path, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in tensors(path):
        # llama.cpp rotates neighbouring rows of a head; the checkpoint pairs its two halves.
        if count := heads.get(name.split(".")[-2]):
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        out.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.astype(np.float16) if tensor.ndim == 2 else tensor)


def add_granite(out: gguf.GGUFWriter, config: dict) -> None:
    out.add_tokenizer_pre("dbrx")
    out.add_attention_scale(config["attention_multiplier"])
    out.add_embedding_scale(config["embedding_multiplier"])
    out.add_residual_scale(config["residual_multiplier"])
    out.add_logit_scale(config["logits_scaling"])


def main(repository: str, output: str, template_output: str) -> None:
    folder = Path(snapshot_download(repository, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    own_template = (folder / "chat_template.jinja").read_text()
    if config["model_type"] == "smollm3":
        out = gguf.GGUFWriter(output, "smollm3")
        out.add_tokenizer_pre("smaug-bpe")
        Path(template_output).write_text(templates.for_ollama(own_template))
    else:
        out = gguf.GGUFWriter(output, "granite")
        add_granite(out, config)
        Path(template_output).write_text(Path(__file__).with_name("granite.tmpl").read_text())
    out.add_name(repository)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    add_vocabulary(out, json.loads((folder / "tokenizer.json").read_text()), config)
    out.add_chat_template(own_template)
    for path in sorted(folder.glob("*.safetensors")):
        add_weights(out, path, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
