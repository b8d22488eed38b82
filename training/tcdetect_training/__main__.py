"""`torchrun -m tcdetect_training` starts here."""

from tcdetect_training.cli import main

main()
