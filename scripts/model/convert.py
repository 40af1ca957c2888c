"""Downloads a dense Granite 4 model as a 16-bit GGUF file: convert.py REPOSITORY OUTPUT."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open


def add_vocabulary(out: gguf.GGUFWriter, tokenizer: dict, config: dict) -> None:
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | {content: token["id"] for content, token in added.items()}
    tokens = sorted(ids, key=ids.get)

    def kind(token: str) -> gguf.TokenType:
        if token not in added:
            return gguf.TokenType.NORMAL
        return gguf.TokenType.CONTROL if added[token]["special"] else gguf.TokenType.USER_DEFINED

    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("dbrx")
    out.add_token_list(tokens)
    out.add_token_types([kind(token) for token in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def tensors(path: str) -> Iterator[tuple[str, np.ndarray]]:
    with safe_open(path, framework="numpy") as weights:
        for name in weights.keys():
            tensor = weights.get_tensor(name).astype(np.float32)
            if "shared_mlp.input_linear" in name:
                for part, half in zip(("gate_proj", "up_proj"), np.split(tensor, 2)):
                    yield name.replace("shared_mlp.input_linear", "mlp." + part), half
            else:
                yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


def add_weights(out: gguf.GGUFWriter, path: str, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in tensors(path):
        # llama.cpp rotates neighbouring rows of a head; the checkpoint pairs its two halves.
        if count := heads.get(name.split(".")[-2]):
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        out.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.astype(np.float16) if tensor.ndim == 2 else tensor)


def main(repository: str, output: str) -> None:
    def read(name: str) -> str:
        return Path(hf_hub_download(repository, name)).read_text()

    config = json.loads(read("config.json"))
    out = gguf.GGUFWriter(output, "granite")
    out.add_name(repository)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    add_vocabulary(out, json.loads(read("tokenizer.json")), config)
    out.add_attention_scale(config["attention_multiplier"])
    out.add_embedding_scale(config["embedding_multiplier"])
    out.add_residual_scale(config["residual_multiplier"])
    out.add_logit_scale(config["logits_scaling"])
    out.add_chat_template(read("chat_template.jinja"))
    add_weights(out, hf_hub_download(repository, "model.safetensors"), config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
