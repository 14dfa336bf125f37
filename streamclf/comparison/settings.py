"""The settings of a comparison."""

from typing import Annotated

from msgspec import Meta, Struct

FEWEST_DOCUMENTS = 10


class ComparisonSettings(Struct, frozen=True):
    sample: Annotated[
        int,
        Meta(
            ge=FEWEST_DOCUMENTS,
            description="The most labelled documents to use. A larger corpus is sampled.",
        ),
    ] = 20_000
    resamples: Annotated[
        int,
        Meta(ge=0, description="Pairs of replays behind bias and variance. 0 leaves those out."),
    ] = 2
