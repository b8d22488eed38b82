"""Making a trained member cheaper, by dropping the channels that others can stand in for."""

import copy

import torch
from scipy.linalg import qr
from torch import Tensor

from tcdetect_training.networks.member import Member

Widths = tuple[int, int, int, int]
# The layers after the residual blocks, whose widths are the last two.
_COARSE_LAYER, _HEAD_LAYERS = 4, (5, 6, 7)


def can_narrow(widths: Widths, to: Widths) -> bool:
    """A residual block keeps its width, since its skip cannot mix channels."""
    return widths[:2] == to[:2] and all(new <= old for new, old in zip(to, widths, strict=True))


@torch.no_grad()
def narrowed(member: Member, widths: Widths, windows: Tensor) -> Member:
    """A member of these widths that gives nearly the same outputs, and is ready to be trained further.

    Args:
        member: One that was read back from a bundle, so that its norms only add a bias.
        widths: Of the result. `can_narrow` must hold.
        windows: Scaled (window, 1, y, x) images, on which each dropped channel is regressed on those kept.
    """
    state, features = copy.deepcopy(member.state_dict()), windows
    counts = {_COARSE_LAYER: widths[2]} | dict.fromkeys(_HEAD_LAYERS, widths[3])
    for index, layer in enumerate(list(member)[:-1]):
        features = layer(features)
        if index not in counts:
            continue
        last = index == _HEAD_LAYERS[-1]
        kernel, bias = (
            f"{index + 1}.{name}" for name in (("weight", "bias") if last else ("0.weight", "1.bias"))
        )
        samples = features.transpose(0, 1).flatten(1).T.double()
        kept, mixing, constant = _stand_ins(
            samples, state[kernel].square().sum((0, 2, 3)).sqrt(), counts[index]
        )
        for name, value in state.items():
            if name.startswith(f"{index}.") and value.ndim:
                state[name] = value[kept]
        state[bias] += state[kernel].sum((2, 3)) @ constant
        state[kernel] = torch.einsum("oiyx,ki->okyx", state[kernel], mixing)
    result = Member(widths, member.wind).eval()
    result.load_state_dict(state)
    return result


def _stand_ins(samples: Tensor, influence: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Channels to keep, such that `samples[:, kept] @ mixing + constant` is close to all the samples."""
    mean = samples.mean(dim=0)
    centred = samples - mean
    _, order = qr((centred * influence).numpy(), mode="r", pivoting=True)
    kept = torch.from_numpy(order[:count]).long()
    mixing = torch.linalg.lstsq(centred[:, kept], centred, driver="gelsd").solution
    return kept, mixing.float(), (mean - mean[kept] @ mixing).float()
