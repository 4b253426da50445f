"""Our ResNet-18 and MiniLM against the PyTorch models. Needs the `bench` and `text` extras."""

import numpy as np
import timm
import torch
import transformers
from sklearn.datasets import load_sample_images

from experiments.common import publish
from ital_jax import features, nets

TEXTS = ["Where is my parcel?", "", "Ça va très bien, merci.", "A much longer sentence, repeated. " * 9]


def resnet(size):
    x = features.normalize_images(np.array(load_sample_images().images)[:, 150 : 150 + size, 200 : 200 + size])
    reference = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    return nets.ResNet18(0).apply(features.resnet18_variables(), x), reference(torch.from_numpy(x).permute(0, 3, 1, 2))


def minilm():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, reference = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name),
    )
    means = [reference(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in TEXTS]
    return features.sentence_features(TEXTS), torch.nn.functional.normalize(torch.cat(means))


if __name__ == "__main__":
    with torch.no_grad():
        pairs = {f"ResNet-18, two photographs at {size} pixels": resnet(size) for size in (32, 96, 224)}
        pairs["MiniLM, four texts"] = minilm()
    differences = {name: abs(ours - theirs.numpy()).max() for name, (ours, theirs) in pairs.items()}
    publish(
        "pretrained_check", [{"features": name, "largest difference": f"{d:.1e}"} for name, d in differences.items()]
    )
    assert max(differences.values()) < 1e-4
