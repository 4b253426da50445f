"""Our ResNet-18's features against those of timm's PyTorch model. Needs the `bench` extra."""

import numpy as np
import timm
import torch
from common import publish
from sklearn.datasets import load_sample_images

from ital_jax import features, nets

if __name__ == "__main__":
    reference, rows = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval(), []
    for size in (32, 96, 224):
        x = features.normalize_images(np.array(load_sample_images().images)[:, 150 : 150 + size, 200 : 200 + size])
        with torch.no_grad():
            theirs = reference(torch.from_numpy(x).permute(0, 3, 1, 2)).numpy()
        difference = abs(nets.ResNet18(0).apply(features.resnet18_variables(), x) - theirs).max()
        assert difference < 1e-4
        rows.append(
            {"pixels": size, "largest feature": f"{theirs.max():.1f}", "largest difference": f"{difference:.1e}"}
        )
    publish("resnet_check", rows, f"Two photographs, against timm {timm.__version__}.")
