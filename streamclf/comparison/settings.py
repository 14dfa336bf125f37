"""The settings of a comparison."""

from typing import Annotated

from msgspec import Struct

from streamclf.options import option

FEWEST_DOCUMENTS = 10


class ComparisonSettings(Struct, frozen=True):
    sample: Annotated[
        int,
        option(
            "The most labelled documents to use. A larger corpus is sampled.", ge=FEWEST_DOCUMENTS
        ),
    ] = 20_000
    resamples: Annotated[
        int, option("Pairs of replays behind bias and variance. 0 leaves those out.", ge=0)
    ] = 2
