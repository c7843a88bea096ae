"""``python -m pragmatics``, which is also how ``torchrun -m pragmatics`` starts it."""

from pragmatics.cli import main

main()
