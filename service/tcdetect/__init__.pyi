from .errors import BundleError as BundleError
from .errors import DeviceError as DeviceError
from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .errors import TcdetectError as TcdetectError
from .fields import open_field as open_field
from .inference.detector import Detector as Detector
from .storms import find_detections as find_detections
from .storms import link_tracks as link_tracks

__version__: str
