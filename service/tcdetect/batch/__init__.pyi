from .folder import OutputFolder as OutputFolder
from .job import score as score
from .summary import Summary as Summary
