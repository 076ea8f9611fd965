"""Trains a Hugging Face Llama or ResNet with random weights, on random data."""

import argparse

import torch
import transformers

parser = argparse.ArgumentParser()
parser.add_argument("model", choices=["llama", "resnet"])
parser.add_argument("--dtype", default="float32")
parser.add_argument("--autocast", action="store_true")
parser.add_argument("--steps", type=int, default=3)
parser.add_argument("--plant", action="store_true", help="a fault in one op, in this process")
options = parser.parse_args()
dtype = getattr(torch, options.dtype)

if options.plant:
    library = torch.library.Library("aten", "IMPL")
    library.impl("rsqrt", lambda x: 1.2 / x.sqrt(), "CPU")
    library.impl("relu", lambda x: x.clamp(min=0.125), "CPU")

torch.manual_seed(0)
if options.model == "llama":
    sizes = {"hidden_size": 256, "intermediate_size": 688, "num_hidden_layers": 4}
    heads = {"num_attention_heads": 8, "num_key_value_heads": 4}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=1000, **sizes, **heads)
    )
else:
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[32, 64], depths=[2, 2])
    model = transformers.ResNetForImageClassification(config)


def batch() -> dict[str, torch.Tensor]:
    if options.model == "resnet":
        images = torch.randn(8, 3, 64, 64, dtype=next(model.parameters()).dtype)
        return {"pixel_values": images, "labels": torch.randint(2, (8,))}
    tokens = torch.randint(1000, (8, 128))
    mask = torch.arange(128) < torch.randint(64, 129, (8, 1))
    return {"input_ids": tokens, "attention_mask": mask, "labels": tokens.masked_fill(~mask, -100)}


model = model if options.autocast else model.to(dtype)
optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
for _ in range(options.steps):
    with torch.autocast("cpu", dtype, enabled=options.autocast):
        loss = model(**batch()).loss
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
print(loss.item())
