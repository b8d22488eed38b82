import numpy as np
import pytest
import torch

from tcdetect import InputError
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.inference.bundle import Bundle
from tcdetect.lattice import scale_olr
from tcdetect_training.fit.checkpoints import load_members
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.fit.parents import for_distilling, teacher_of
from tcdetect_training.networks.ensemble import Ensemble, run_on
from tcdetect_training.networks.graph import ensemble_of
from tcdetect_training.networks.narrowing import narrowed
from tcdetect_training.recipes import Recipe

CPU = torch.device("cpu")
IMAGES = scale_olr(synthetic_field(steps=2).to_numpy())


@torch.no_grad()
def test_channels_that_repeat_others_are_dropped_without_loss():
    (member,) = ensemble_of(Bundle.load("fast")).members
    for conv, norm, _ in list(member)[4:8]:
        conv.weight[16:32], norm.bias[16:32] = 2 * conv.weight[:16], 2 * norm.bias[:16]
    images, widths = torch.from_numpy(IMAGES[:, None]), (16, 32, *(width - 16 for width in member.widths[2:]))
    narrow = narrowed(member, widths, images)
    assert narrow.widths == widths
    torch.testing.assert_close(narrow(images), member(images), atol=0.02, rtol=0)


def test_each_student_starts_as_its_own_member_and_learns_from_it(samples, tmp_path):
    teacher = Bundle.load("ensemble")
    changes = {"widths": (16, 32, 40, 40), "steps": 2, "batch_size": 16, "bfloat16": False, "wide_crops": 0}
    recipe, parent = for_distilling(teacher, Recipe.read("narrow").model_copy(update=changes))
    for member in range(5):
        list(fit_member(samples, recipe, member, tmp_path, CPU, parent))
    originals, (students, _) = ensemble_of(teacher).members, load_members(tmp_path)
    for index, student in enumerate(students):
        kernels = [member[0][0].weight.flatten().detach() for member in (student, *originals)]
        assert np.corrcoef(torch.stack(kernels))[0, 1:].argmax() == index
    alone = run_on(Ensemble([originals[3]], [1], ["identity"]), IMAGES, False).detach()
    torch.testing.assert_close(teacher_of(teacher, CPU, False, 3)(IMAGES, 0), alone, atol=1e-2, rtol=0)


def test_students_are_one_or_as_many_as_their_teachers_members():
    with pytest.raises(InputError, match="one for each member"):
        for_distilling(Bundle.load("fast"), Recipe.read("narrow"))


def test_the_teachers_share_of_the_wide_crops_loss_is_as_asked(samples, tmp_path):
    def first_loss(share):
        changes = {"steps": 1, "batch_size": 8, "bfloat16": False, "wide_crops_taught": share}
        recipe, parent = for_distilling(Bundle.load("fast"), Recipe.read("fast").model_copy(update=changes))
        return next(fit_member(samples, recipe, 0, tmp_path / str(share), CPU, parent))[1]

    labelled, mixed, taught = map(first_loss, (0, 0.25, 1))
    assert labelled != pytest.approx(taught, rel=1e-3)
    assert mixed == pytest.approx(0.75 * labelled + 0.25 * taught, rel=1e-5)
