"""MobileNetV2 from the transformers library."""

from torch import Tensor, nn

from tcdetect.errors import InputError
from tcdetect_training.published.layers import pooled_heads
from tcdetect_training.recipe import Recipe


class MobileNet(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        # Slow to import, and no other network needs it.
        from transformers import MobileNetV2Config, MobileNetV2Model

        super().__init__()
        self.backbone = MobileNetV2Model(MobileNetV2Config(), add_pooling_layer=False)
        norms = [layer for layer in self.backbone.modules() if isinstance(layer, nn.BatchNorm2d)]
        for norm in norms:
            # The library keeps TensorFlow's 0.997, with which torch would remember only the last batch.
            norm.momentum = 0.1
        self.heads = pooled_heads(norms[-1].num_features)

    def load_pretrained(self, model: str) -> None:
        try:
            self.backbone.load_state_dict(self.backbone.from_pretrained(model).state_dict())
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot load the weights '{model}'; expected a MobileNetV2 of width 1.0, as a Hugging Face "
                f'name or folder. Give another, or set pretrained = "" to go without. ({str(error)[:200]})'
            ) from error

    def forward(self, windows: Tensor) -> Tensor:
        # The pretrained weights expect three colours from -1 to 1.
        return self.heads(self.backbone((2 * windows - 1).expand(-1, 3, -1, -1)).last_hidden_state)
