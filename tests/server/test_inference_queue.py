import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.serving import wait_for
from tcdetect.server.inference_queue import InferenceQueue
from tcdetect.server.jobs import Report


class HeldBackend:
    """Gives each image's first pixel, once it is let go. A run has room for four windows."""

    tile = (25, 25)

    def __init__(self):
        self.batches, self.go = [], threading.Event()

    def run(self, images):
        self.batches.append(images[:, 0, 0].tolist())
        self.go.wait()
        if (images < 0).any():
            raise RuntimeError("the device failed")
        return images[:, 0, 0]


def queue_up(backend, requests):
    turns = InferenceQueue()
    with ThreadPoolExecutor(len(requests)) as clients:
        answers = []
        for values, width in requests:
            images = np.multiply.outer(values, np.ones((64, width)))
            answers.append(clients.submit(turns.run, backend, images, Report()))
            wait_for(lambda: backend.batches and len(turns._waiting) == len(answers) - 1)
        backend.go.set()
    return answers


def test_waiting_requests_of_one_shape_share_a_run_and_get_their_own_scores():
    backend = HeldBackend()
    requests = [([0], 64), ([1, 2], 64), ([3], 72), ([4, 5, 6], 64), ([7], 64)]
    answers = queue_up(backend, requests)
    assert [answer.result().tolist() for answer in answers] == [values for values, _ in requests]
    assert backend.batches == [[0], [1, 2, 7], [3], [4, 5, 6]]


def test_a_failed_run_fails_all_who_shared_it_and_no_other():
    first, *shared, other = queue_up(HeldBackend(), [([0], 64), ([-1], 64), ([2], 64), ([3], 72)])
    assert [first.result(), other.result()] == [0, 3]
    for answer in shared:
        with pytest.raises(RuntimeError, match="device failed"):
            answer.result()
