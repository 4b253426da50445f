"""Our pretrained networks against the PyTorch models. Needs the `bench` extra."""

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


def dinov2():
    weights, side, _ = features.PICTURE_MODELS["dinov2"]
    images = np.array(load_sample_images().images)[:, 150 : 150 + side, 200 : 200 + side]
    reference = transformers.AutoModel.from_pretrained(weights.name, revision=weights.revision, use_kernels=False)
    x = torch.from_numpy(features.normalize_images(images)).permute(0, 3, 1, 2)
    return features.picture_features(images, "dinov2"), reference(x).pooler_output


def minilm(name):
    name = f"sentence-transformers/{name}"
    tokenizer, reference = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name, use_kernels=False),
    )
    means = [reference(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in TEXTS]
    return features.sentence_features(TEXTS, name), torch.nn.functional.normalize(torch.cat(means))


if __name__ == "__main__":
    with torch.no_grad():
        pairs = {f"ResNet-18, two photographs at {size} pixels": resnet(size) for size in (32, 96, 224)}
        pairs["DINOv2-small, two photographs"] = dinov2()
        pairs["MiniLM, four texts"] = minilm("all-MiniLM-L6-v2")
        pairs["Multilingual MiniLM, four texts"] = minilm("paraphrase-multilingual-MiniLM-L12-v2")
    differences = {name: abs(ours - theirs.numpy()).max() for name, (ours, theirs) in pairs.items()}
    publish(
        "pretrained_check", [{"features": name, "largest difference": f"{d:.1e}"} for name, d in differences.items()]
    )
    assert max(differences.values()) < 1e-4
