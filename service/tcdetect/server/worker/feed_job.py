"""A job from /v1/feeds: the frames that the service then commits."""

import pandas as pd
import xarray as xr

from tcdetect.inference.detector import Detector
from tcdetect.inference.model_choice import warn_if_outdone
from tcdetect.products.feeds.frames import Frame, frames_of, in_time_order
from tcdetect.server.jobs import Report, Upload
from tcdetect.server.schemas import FeedQuery
from tcdetect.server.settings import RequestLimits
from tcdetect.server.worker.detect_job import Watch, count_by_basin, score_upload


def feed_frames(
    upload: Upload, query: FeedQuery, detector: Detector, limits: RequestLimits, report: Report
) -> list[Frame]:
    def in_order(olr: xr.DataArray) -> xr.DataArray:
        warn_if_outdone(report.model, olr)
        return in_time_order(olr)

    watch = Watch(report, limits, wants_layers=False)
    maps = score_upload(upload, query.reading, in_order, detector, limits, report, watch)
    with report.timing("encode"):
        frames = list(frames_of(maps, upload.name, "", report.warnings, upload.path.parent))
        report.detections = count_by_basin(pd.concat(frame.peaks for frame in frames))
    return frames
