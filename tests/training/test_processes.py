import os
import socket
import subprocess
import sys

import pytest
import torch

from tcdetect import InputError
from tcdetect_training.fit.checkpoints import load_checkpoint, samplers_of
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.fit.processes import share_of
from tcdetect_training.recipes import Recipe

CPU = torch.device("cpu")


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_train_one_member_on_batches_of_their_own(samples, tmp_path):
    for file in samples:
        file.save(tmp_path / "prepared")
    samples = sorted(samples, key=lambda file: file.name)
    path = tmp_path / "short.toml"
    path.write_text(
        "hard_negative_ratios = [0.5]\nwidths = [4, 4, 8, 8]\nsteps = 3\nbfloat16 = false\nwide_crops = 2"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    fit = f"fit --device cpu --recipe {path} --prepared {tmp_path}/prepared --run {tmp_path}/two"
    subprocess.run(
        [sys.executable, *f"{launch} -m -- tcdetect_training {fit}".split()],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=300,
    )
    recipe = Recipe.read(path)
    list(fit_member(samples, share_of(recipe, 2), 0, tmp_path / "one", CPU))
    two, one = (load_checkpoint(tmp_path / run / "member-0.pt") for run in ("two", "one"))
    first, second = samplers_of(two)
    # The first process drew what it would have drawn alone, so only the second can have moved the weights.
    assert first["rng"] == one["sampler"]["rng"] != second["rng"]
    assert not torch.allclose(two["network"]["8.weight"], one["network"]["8.weight"], atol=1e-4)
    with pytest.raises(InputError, match="by 2 processes, not 1"):
        next(fit_member(samples, recipe, 0, tmp_path / "two", CPU))


def test_a_batch_must_divide_among_the_processes():
    with pytest.raises(InputError, match="multiple of 6"):
        share_of(Recipe(), 3)
