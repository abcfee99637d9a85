"""Ways to describe a pixel by numbers."""

from segstudio.errors import InputError
from segstudio.features.base import FeatureMap, FeatureSet
from segstudio.features.gabor_bank import Gabor, gabor
from segstudio.features.texture import Texture
from segstudio.features.value import Value

__all__ = ["CHOICES", "FEATURES", "FeatureMap", "FeatureSet", "gabor"]

FEATURES: dict[str, FeatureSet] = {
    features.name: features
    for features in (
        Value(),
        Texture("texture", "Texture", zoom=1),
        Texture("coarse-texture", "Coarse texture", zoom=4),
        Gabor(),
    )
}


# What users may ask for. "deep" is "auto", except that it requires the pretrained backbone.
CHOICES = {
    "auto": "Automatic",
    **{name: features.title for name, features in FEATURES.items()},
    "deep": "Pretrained model",
}


def check_features(name: str) -> None:
    if name not in CHOICES:
        raise InputError(f"There are no features '{name}'. Choose from: {', '.join(CHOICES)}.")
