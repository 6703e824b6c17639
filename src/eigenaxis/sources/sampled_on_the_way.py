"""Drawing a sample during another reduction, since an iterator allows no second pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import RowFunction, merge
from eigenaxis.sources.sample import Sample, sample_stripe
from eigenaxis.wording import Note

T = TypeVar("T")


class SampledOnTheWay(Dataset):
    """The same rows. After a reduction, `sample` has up to `size` of them."""

    sample: Sample | None = None

    def __init__(self, dataset: Dataset, size: int) -> None:
        self._dataset, self._size, self.dropped = dataset, size, dataset.dropped
        self.n_columns, self.names = dataset.n_columns, dataset.names

    @property
    def notes(self) -> Sequence[Note]:
        return self._dataset.notes

    def parts(self) -> Iterator[Block]:
        return self._dataset.parts()

    def map(self, function: RowFunction, out: Any = None) -> Any:
        return self._dataset.map(function, out)

    def reduce_stripes(
        self, of_stripe: Callable[[Stripe], T | None], products: int = 1, passes: int = 1
    ) -> T | None:
        both = self._dataset.reduce_stripes(
            partial(_Both.of, of_stripe, self._size), products, passes
        )
        self.sample = None if both is None else both.sample
        return None if both is None else both.result


@dataclass(frozen=True)
class _Both:
    result: Any
    sample: Sample | None

    @classmethod
    def of(cls, of_stripe: Callable[[Stripe], Any], size: int, stripe: Stripe) -> "_Both":
        return cls(of_stripe(stripe), sample_stripe(size, stripe))

    def __add__(self, other: "_Both") -> "_Both":
        return _Both(merge([self.result, other.result]), merge([self.sample, other.sample]))
